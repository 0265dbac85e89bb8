"""Blind deconvolution of a mixture with no causal inverse (Zhang, Amari and Cichocki, 1999).

The machine has no pure delay, so the host presents all 26 taps, and the chips weigh them.
"""

import matplotlib.pyplot as plt
import numpy as np

import neurotile as nt
from neurotile.learn import SignedLayer
from neurotile.models.gallery import BlindDeconvolution

SEED, STEPS, BATCH = 0, 600, 200
NOW, BEFORE = np.array([[1, 0.3], [0.2, 0.4]]), np.diag([0.4, 1])

sources = np.random.default_rng(SEED).uniform(-(3**0.5), 3**0.5, (STEPS * BATCH + 1, 2))
batches = (sources[1:] @ NOW.T + sources[:-1] @ BEFORE.T).reshape(STEPS, BATCH, 2)


def paths(weights):
    """The filter from each source to each output, as (output, delay and source)."""
    taps = weights.reshape(2, -1, 2)
    early, late = np.pad(taps, [(0, 0), (0, 1), (0, 0)]), np.pad(taps, [(0, 0), (1, 0), (0, 0)])
    return (early @ NOW + late @ BEFORE).reshape(2, -1)


def interference(weights):
    """The power in all paths to an output but the strongest, as a part of that."""
    power = paths(weights) ** 2
    return np.mean(power.sum(axis=1) / power.max(axis=1) - 1)


def on_chips(device):
    rule, weights = BlindDeconvolution(), []
    with SignedLayer(np.eye(2, 26, 12), inputs=3, outputs=4, device=device, seed=SEED) as layer:
        for x in batches:
            layer.write(rule.partial_fit(x, outputs=layer(rule.taps(x))).components_)
            weights.append(layer(np.eye(26)).T)  # as measured, with the chips' flaws
    return weights


reference = BlindDeconvolution()
filters = {
    "reference": [reference.partial_fit(x).components_ for x in batches],
    "ideal chips": on_chips(nt.Device.ideal()),
    "typical chips": on_chips(nt.Device.typical()),
}
scores = {name: interference(history[-1]) for name, history in filters.items()}

figure, (top, bottom) = plt.subplots(2, height_ratios=[3, 2], layout="constrained")
for name, history in filters.items():
    print(f"{name}: interference of {scores[name]:.4f}")
    top.semilogy([interference(weights) for weights in history], label=name)
top.set(title="Blind deconvolution", xlabel="batches", ylabel="interference")
top.legend()
final = paths(filters["typical chips"][-1]).reshape(2, -1, 2)
for k, (output, source) in enumerate(np.ndindex(2, 2)):
    label = f"source {source} to output {output}"
    bottom.plot(range(-6, 8), final[output, :, source], ".-", color=f"C{k + 3}", label=label)
bottom.set(xlabel="delay (samples)", ylabel="on typical chips")
bottom.legend(fontsize="small")
figure.savefig("deconvolution.png")
