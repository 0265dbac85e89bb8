"""Committee finds the three sub-experts that matter, of 32 (Mesterharm, 1999).

A neuron weighs the votes for each class. The host picks the highest, and updates after a mistake.
"""

import matplotlib.pyplot as plt
import numpy as np

import neurotile as nt
from neurotile.learn import SignedLayer
from neurotile.models.gallery import Committee

SEED, TRIALS, EXPERTS, MARGIN = 0, 2000, 32, 1 / 3
BOUND = 2 * np.log(EXPERTS) / MARGIN**2

votes = np.eye(3)[np.random.default_rng(SEED).integers(3, size=(2 * TRIALS, EXPERTS))]
votes = votes[votes[:, :3].sum(axis=1).max(axis=1) > 1][:TRIALS]  # without three-way ties
truths = votes[:, :3].sum(axis=1).argmax(axis=1)


def learn(layer=None):
    """The committee, and its mistakes so far at each trial."""
    committee, mistakes = Committee(alpha=(1 - MARGIN) ** -0.5), [0]
    for vote, truth in zip(votes, truths, strict=True):
        committee.partial_fit([vote], [truth], scores=layer(vote.T).T if layer else None)
        if layer and committee.mistakes_ > mistakes[-1]:
            layer.write([committee.coef_])
        mistakes.append(committee.mistakes_)
    return committee, mistakes


def on_chips(device):
    equal = np.full((1, EXPERTS), 1 / EXPERTS)
    with SignedLayer(equal, inputs=(0, 1), outputs=(0, 1), device=device, seed=SEED) as layer:
        return learn(layer)


runs = {
    "reference": learn(),
    "ideal chips": on_chips(nt.Device.ideal()),
    "typical chips": on_chips(nt.Device.typical()),
}
scores = {name: committee.mistakes_ for name, (committee, _) in runs.items()}

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
for name, (committee, mistakes) in runs.items():
    print(f"{name}: {scores[name]} mistakes in {TRIALS} trials; the bound is {BOUND:.0f}")
    left.semilogx(range(1, TRIALS + 1), mistakes[1:], label=name)
    right.plot(committee.coef_, "o", markersize=4)
left.axhline(BOUND, color="k", linestyle=":", label="the bound")
left.set(title="Committee", xlabel="trials", ylabel="mistakes")
left.legend(loc="center left")
right.set(title="The final weights", xlabel="sub-expert", ylabel="weight")
figure.savefig("committee.png")
