"""One square hides another: which side of each edge is the figure? (Liu and Wang, 1999)

The host builds the graph of edges, and its dynamics are compiled as differential equations.
"""

import matplotlib.pyplot as plt
import numpy as np

import neurotile as nt
from neurotile.models.gallery import FigureGround

SEED, DURATION = 0, 3
EDGES = {"a": "X against the ground", "b": "X against Y", "c": "Y against the ground"}
OWNERS = np.array(["X", "ground", "X", "Y", "Y", "ground"])  # of the two sides of each edge

neighbours = (OWNERS[:, None] == OWNERS) & ~np.eye(6, dtype=bool)
turns = np.where(OWNERS == "X", 0, np.pi / 2)  # only X runs straight through the two junctions
scene = FigureGround(neighbours, [turns, turns], holes=OWNERS == "ground")

chances = [side for edge in EDGES for side in (edge, f"(1 - {edge})")]
rates = [
    f"({chances[row.argmax()]} - {own} + {drive} * (1 - {own}))"
    for own, row, drive in zip(chances, neighbours, scene.drives, strict=True)
]
equations = {
    p: f"(1 - {p}) * {rates[2 * k]} - {p} * {rates[2 * k + 1]}" for k, p in enumerate(EDGES)
}
program = nt.import_ode(equations, initial=dict.fromkeys(EDGES, 0.5), duration=DURATION)


def on_chips(device, *, tune=False):
    with nt.connect(program.configuration, device=device, seed=SEED) as driver:
        ready = program.tune(driver) if tune else program
        result = ready.solve(duration=DURATION, sample=0.01, driver=driver)
    return np.column_stack([result[edge] for edge in EDGES])


curves = {
    "reference": scene.simulate(100 * DURATION)[:, ::2],
    "ideal chips": on_chips(nt.Device.ideal()),
    "typical chips": on_chips(nt.Device.typical(), tune=True),
}
scores = {name: curve[-1] for name, curve in curves.items()}

figure, (left, right) = plt.subplots(
    1, 2, figsize=(9, 4), width_ratios=[1, 2], layout="constrained"
)
for name, corner, shade in (("Y", 0.8, "0.6"), ("X", 0, "0.85")):
    left.add_patch(plt.Rectangle((corner, corner), 1.6, 1.6, facecolor=shade, edgecolor="k"))
    left.text(0.7 + 1.5 * corner, 0.7 + 1.5 * corner, name, size=16)
left.set(
    title="Figure and ground", xlim=(-0.3, 2.7), ylim=(-0.3, 2.7), aspect=1, xticks=[], yticks=[]
)
t = np.linspace(0, DURATION, 100 * DURATION + 1)
for k, (name, curve) in enumerate(curves.items()):
    print(f"{name}: the nearer side of each edge is the figure by {scores[name].round(3)}")
    right.plot(t, np.column_stack([curve, 1 - curve]), f"C{k}", linewidth=3 - k)[0].set_label(name)
for words, chance in zip(EDGES.values(), scores["reference"], strict=True):
    right.text(DURATION, chance + 0.004, words, ha="right")
right.set(xlabel="time", ylabel="chance of being the figure", ylim=(0.35, 0.65))
right.legend(loc="center right")
figure.savefig("figure_ground.png")
