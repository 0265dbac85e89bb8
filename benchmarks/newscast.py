"""Gossip from 10³ to 10⁶ nodes, and Newscast EM beside scikit-learn's GaussianMixture.

python benchmarks/newscast.py
"""

import time

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.mixture import GaussianMixture

from neurotile.models import Gossip, NewscastEM


def timed(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def python_cycle(values, rng):
    """The same cycle as a plain loop: contacts depend on each other, so NumPy cannot do it."""
    peers = rng.integers(len(values), size=len(values)).tolist()
    for i, j in zip(rng.permutation(len(values)).tolist(), peers, strict=True):
        values[i] = values[j] = (values[i] + values[j]) / 2


def gossip():
    rng = np.random.default_rng(0)
    print("peers        nodes  variance a cycle  ms a cycle  against a Python loop")
    for peers, nodes, runs, cycles in [
        *(("uniform", 10**power, 10 ** max(5 - power, 0), 20) for power in range(3, 7)),
        ("cache", 10**4, 3, 20),
        ("cache", 10**6, 1, 3),
    ]:
        rates, seconds = [], []
        for _ in range(runs):
            network, values = Gossip(nodes, peers=peers, random_state=rng), rng.normal(size=nodes)
            before = values.var()
            seconds += [timed(network.cycle, values) for _ in range(cycles)]
            rates.append((values.var() / before) ** (1 / cycles))
        each, ratio = np.median(seconds), ""
        if peers == "uniform":
            ratio = f"{timed(python_cycle, values.tolist(), rng) / each:.0f}x"
        print(f"{peers:7}  {nodes:9,}  {np.mean(rates):16.4f}  {1e3 * each:10.2f}  {ratio:>8}")


def mixture():
    X, _ = make_blobs(200_000, 4, centers=5, cluster_std=3, random_state=0)
    NewscastEM(2).fit(X[:50])
    central = GaussianMixture(5, random_state=0)
    base = timed(central.fit, X)
    print(f"\n5 Gaussians on {len(X):,} points in 4 dimensions: GaussianMixture takes {base:.2f} s")
    print("  nodes  seconds  speed-up  largest difference of a parameter")
    for nodes in (1000, 20_000):
        model = NewscastEM(5, n_nodes=nodes, random_state=0)
        seconds = timed(model.fit, X)
        names = ("weights_", "means_", "covariances_")
        error = max(np.abs(getattr(model, name) - getattr(central, name)).max() for name in names)
        print(f"{nodes:7,}  {seconds:7.2f}  {base / seconds:7.1f}x  {error:.1e}")


if __name__ == "__main__":
    gossip()
    mixture()
