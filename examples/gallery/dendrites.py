"""Active dendrites store more than a linear cell (Poirazi and Mel, 1999).

Each branch is a neuron, and so is the soma. The host rewires the cell, and the chips run it.
"""

import matplotlib.pyplot as plt
import numpy as np

import neurotile as nt
from neurotile.models.gallery import DendriticCell

SEED = 0
rng = np.random.default_rng(SEED)

patterns = np.eye(4)[rng.integers(4, size=(200, 10))].reshape(200, 40)
labels = rng.choice([-1, 1], 200)
linear = DendriticCell(linear=True, random_state=SEED).fit(patterns, labels)
cell = DendriticCell(random_state=SEED).fit(patterns, labels)

net = nt.Network()  # a unit of a branch's sum is 0.5 V there, and 0.125 V in the soma
branches = net.population("branches", 32, threshold=1.0)
net.connect(net.input("x", 40), branches, cell.contacts_ / 2)
net.connect(branches, net.population("soma", 1, threshold=-2.0), [np.repeat([-0.25, 0.25], 16)])
config = nt.compile(net)


def on_chips(device):
    with nt.connect(config, device=device, seed=SEED) as driver:
        volts = driver.measure({"x": np.vstack([np.zeros(40), patterns])}, wait=3e-4)["soma"][:, 0]
    return np.rint((volts[1:] - volts[0]) / 0.125)


answers = {
    "linear cell": linear.decision_function(patterns),
    "reference": cell.decision_function(patterns),
    "ideal chips": on_chips(nt.Device.ideal()),
    "typical chips": on_chips(nt.Device.typical()),
}
scores = {name: np.mean(each * labels <= 0) for name, each in answers.items()}  # a tie is wrong
for name, score in scores.items():
    print(f"{name}: {score:.1%} of the patterns are wrong")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
counts = [m for m in range(1, 10_001) if not 10_000 % m]
for features in (400, 200, 100):
    bits = [DendriticCell(m, 10_000 // m).capacity(features) for m in counts]
    left.semilogx(counts, np.divide(bits, 1000), ".-", label=f"{features} features")
    print(f"{features} features: {max(bits) / bits[0]:.1f} times a linear cell's capacity")
left.set(title="Capacity of 10,000 synapses a channel", xlabel="branches", ylabel="kilobits")
left.legend()
right.bar(
    scores.keys(), [100 * score for score in scores.values()], color=["0.6", "C0", "C1", "C2"]
)
right.set(title="200 random patterns, on 160 synapses", ylabel="errors (%)")
figure.savefig("dendrites.png")
