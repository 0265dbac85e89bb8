"""Two memories see A, B and A: one holds the last, and one the first (Renart and others, 1999).

The whole model runs on the chips, whose neurons have the paper's curve. The host only stimulates.
"""

import matplotlib.pyplot as plt
import numpy as np

import neurotile as nt
from neurotile.machine import Curve, NeuronChip
from neurotile.models.gallery import CoupledAttractors

SEED, VOLTS, RELAY = 0, 4.0, 1 / 32  # VOLTS stand for a rate or a current of 1
model, times = CoupledAttractors(), np.arange(900) / 100
A, B = [0, 1, 0, 1, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1, 1, 1]  # and every prefrontal cell


def stimulus(t):
    return 0.13 * np.array(B if 3 <= t < 6 else A) * (t % 3 < 0.5)


sums = np.linspace(0, 8, 161)
neuron = NeuronChip(curve=Curve(sums, VOLTS * model.rate(sums / VOLTS + model.threshold)))
tau = min(nt.Machine(1, 1).switch.taus, key=lambda each: abs(each - model.tau))
coarse = np.round(32 * model.weights) / 32  # what three synapses hold; relays carry the rest

net = nt.Network()
cells, relays = net.population("cells", 8), net.population("relays", 8)
net.connect(net.input("stimulus", 8), cells, np.eye(8), tau=tau)
net.connect(net.input("threshold", 1), cells, -np.ones((8, 1)))  # finer than a threshold's codes
net.connect(cells, cells, coarse, tau=tau)
net.connect(cells, relays, RELAY * np.eye(8))
net.connect(relays, cells, (model.weights - coarse) / (RELAY * model.gain), tau=tau)
config = nt.compile(net, nt.Machine(2, 2, neuron=neuron), combine=3)


def on_chips(device):
    with nt.connect(config, device=device, seed=SEED) as driver:
        shown = np.array([stimulus(t) for t in times])
        driver.stimulate({"stimulus": (times, VOLTS * shown), "threshold": VOLTS * model.threshold})
        return driver.record(times[-1], sample=times[1])["cells"] / VOLTS


curves = {
    "reference": model.simulate(stimulus, times) @ model.pooling.T,
    "ideal chips": on_chips(nt.Device.ideal()) @ model.pooling.T,
    "typical chips": on_chips(nt.Device.typical()) @ model.pooling.T,
}
scores = {name: rates[times < 5.995][-1] for name, rates in curves.items()}

figure, panels = plt.subplots(
    2, 3, sharex=True, sharey=True, figsize=(9, 4.5), layout="constrained"
)
for (name, rates), column in zip(curves.items(), panels.T, strict=True):
    print(f"{name}: after B, the rates of A and B are {scores[name].round(3)} in IT and in PF")
    for axes, module in zip(column, np.hsplit(rates, 2), strict=True):
        axes.plot(times, module, label=["cells of A", "cells of B"])
        for start, colour in ((0, "C0"), (3, "C1"), (6, "C0")):
            axes.axvspan(start, start + 0.5, color=colour, alpha=0.15, linewidth=0)
    column[0].set_title(name)
    column[1].set_xlabel("time (s)")
panels[0, 0].set_ylabel("inferotemporal rate")
panels[1, 0].set_ylabel("prefrontal rate")
figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
figure.savefig("attractors.png")
