"""A lightness algorithm learnt from examples (Hurlbert and Poggio, 1987).

The host finds the filter that takes shading out of a scan line, and the chips apply it.
"""

import matplotlib.pyplot as plt
import numpy as np

import neurotile as nt
from neurotile.learn import SignedLayer
from neurotile.models.gallery import Lightness

SEED, PIXELS = 0, 32
rng = np.random.default_rng(SEED)


def scan_lines(count):
    """Brightness, and the patches of reflectance in it, in logarithms."""
    patches = (rng.random((count, PIXELS)) < 0.2).cumsum(axis=1)
    reflectance = np.take_along_axis(rng.uniform(-0.5, 0.5, (count, PIXELS + 1)), patches, axis=1)
    reflectance -= reflectance.mean(axis=1, keepdims=True)
    level, slope = rng.uniform(-1, 1, (2, count, 1))
    return reflectance + level / 2 + slope * np.linspace(-1, 1, PIXELS), reflectance


def on_chips(device):
    with SignedLayer(model.coef_, inputs=2.5, outputs=1.5, device=device, seed=SEED) as layer:
        return layer(seen)


model = Lightness().fit(*scan_lines(1500))
seen, true = scan_lines(2000)
estimates = {
    "reference": model.predict(seen),
    "ideal chips": on_chips(nt.Device.ideal()),
    "typical chips": on_chips(nt.Device.typical()),
}
scores = {name: np.sqrt(np.mean((each - true) ** 2)) for name, each in estimates.items()}

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
field = np.mean([model.coef_[k, k - 12 : k + 13] for k in range(12, PIXELS - 12)], axis=0)
left.axhline(0, color="0.8")
left.plot(range(-12, 13), field, "k.-")
left.set(title="Lightness: the learnt filter", xlabel="pixels from the centre", ylabel="weight")
shaded = np.argsort(np.ptp(seen - true, axis=1))[1500]
right.plot(seen[shaded], color="0.7", drawstyle="steps-mid", label="brightness")
right.plot(true[shaded], "k", drawstyle="steps-mid", label="reflectance")
for name, estimate in estimates.items():
    print(f"{name}: an RMS error of {scores[name]:.3f}, in a reflectance of {true.std():.3f}")
    right.plot(estimate[shaded], ".", label=name)
right.set(title="One scan line", xlabel="pixel", ylabel="logarithm")
right.legend()
figure.savefig("lightness.png")
