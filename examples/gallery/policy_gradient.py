"""Policy gradient in a corridor whose cells look alike (Sutton and others, 1999).

One neuron gives the preference for stepping right. The host draws the moves, and is the critic.
"""

import matplotlib.pyplot as plt
import numpy as np

import neurotile as nt
from neurotile.learn import SignedLayer
from neurotile.models.gallery import PolicyGradient

SEED, STEPS, EPISODES = 0, 200, 50
FEATURES = np.array([[[0], [1]]] * 3)  # in each of three cells: left, and right
NEXT = [[0, 1], [2, 0], [1, None]]  # the middle cell swaps the two
BEST = 2 - 2**0.5


def episode(policy, rng):
    """Rows of cell, action and reward, up to the way out."""
    rows, cell = [], 0
    while cell is not None and len(rows) < 1000:
        rows.append((cell, action := int(rng.random() < policy[cell, 1]), -1))
        cell = NEXT[cell][action]
    return rows


def learn(preferences_for):
    """The chance of stepping right, in each batch."""
    agent, rng, chances = PolicyGradient(FEATURES, [-2]), np.random.default_rng(SEED), []
    for _ in range(STEPS):
        preferences = preferences_for(agent.weights)
        policy = agent.policy(preferences=preferences)
        agent.partial_fit([episode(policy, rng) for _ in range(EPISODES)], preferences=preferences)
        chances.append(policy[0, 1])
    return chances


def on_chips(device):
    def preferences_for(weights):
        layer.write([weights])
        return layer(FEATURES.reshape(6, 1)).reshape(3, 2)

    with SignedLayer([[0]], inputs=(0, 1), outputs=4, device=device, seed=SEED) as layer:
        return learn(preferences_for)


curves = {
    "reference": learn(lambda weights: FEATURES @ weights),
    "ideal chips": on_chips(nt.Device.ideal()),
    "typical chips": on_chips(nt.Device.typical()),
}
scores = {name: np.mean(curve[STEPS // 2 :]) for name, curve in curves.items()}

figure, (left, right) = plt.subplots(1, 2, sharey=True, figsize=(9, 4), layout="constrained")
for name, curve in curves.items():
    print(f"{name}: steps right with a chance of {scores[name]:.3f}; the best is {BEST:.3f}")
    left.plot(curve, label=name)
left.axhline(BEST, color="k", linestyle=":", label="the best")
left.set(title="Policy gradient", xlabel="batches", ylabel="chance of stepping right")
left.legend()
p = np.linspace(0.1, 0.9)
right.plot(-2 * (2 - p) / (p * (1 - p)), p, "k")
right.axhline(BEST, color="k", linestyle=":")
right.set(title="The exact return", xlabel="return")
figure.savefig("policy_gradient.png")
