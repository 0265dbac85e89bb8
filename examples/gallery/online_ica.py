"""Online ICA tracks a mixture that keeps changing (Schraudolph and Giannakopoulos, 1999).

The chips unmix each batch, and the host updates their weights from what its ADC reads.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import ortho_group

import neurotile as nt
from neurotile.learn import SignedLayer
from neurotile.models.gallery import OnlineICA

SEED, STEPS, BATCH = 0, 3000, 10
rng = np.random.default_rng(SEED)

phases = 2 * np.pi * np.arange(STEPS * BATCH)[:, None, None] / [6e3, 24e3, 96e3, 384e3]
sway = rng.normal(0, 0.2, (2, 4, 4))
mixing = ortho_group.rvs(4, random_state=rng) + sway[0] * np.sin(phases) + sway[1] * np.cos(phases)
sources = rng.laplace(scale=0.5**0.5, size=(STEPS * BATCH, 4, 1))
batches = (mixing @ sources).reshape(STEPS, BATCH, 4)
mixing = mixing[BATCH - 1 :: BATCH]


def error_index(weights):
    """At each step, 0 if every output holds one source and every source reaches one output."""
    paths = np.abs(np.array(weights) @ mixing)
    return sum((paths.sum(axis) / paths.max(axis) - 1).sum(axis=1) for axis in (1, 2)) / 24


def in_software(ica):
    return error_index([ica.partial_fit(x).components_ for x in batches])


def on_chips(device):
    ica, weights = OnlineICA(), []
    with SignedLayer(np.eye(4), inputs=12, outputs=12, device=device, seed=SEED) as layer:
        for x in batches:
            layer.write(ica.partial_fit(x, outputs=layer(x)).components_)
            weights.append(layer.weights)
    return error_index(weights)


curves = {
    "reference": in_software(OnlineICA()),
    "ideal chips": on_chips(nt.Device.ideal()),
    "typical chips": on_chips(nt.Device.typical()),
    "reference at a fixed rate": in_software(OnlineICA(meta_rate=0)),
}
scores = {name: curve[STEPS // 2 :].mean() for name, curve in curves.items()}

figure, (top, bottom) = plt.subplots(2, sharex=True, height_ratios=[2, 1], layout="constrained")
samples = BATCH * np.arange(STEPS)
for name, curve in curves.items():
    print(f"{name}: a mean error index of {scores[name]:.3f} in the second half")
    top.plot(samples[15::30], curve.reshape(-1, 30).mean(axis=1), label=name)
top.set(title="Online ICA of a moving mixture", ylabel="error index", ylim=0)
top.legend()
bottom.plot(samples, np.linalg.cond(mixing), "k")
bottom.set(xlabel="samples", ylabel="condition number")
figure.savefig("online_ica.png")
