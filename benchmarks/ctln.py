"""The machine's fixed points, against the published ones of all 9,608 directed graphs on 5 nodes.

    python benchmarks/ctln.py n5_digraphs.jsonl.gz

The file has a JSON object a line, with `adjacency` and `supports`, converted from Curto and
Morrison's n5-graphs-package. Many graphs share one machine.
"""

import argparse
import gzip
import json
import sys
import time
from collections import Counter

import numpy as np

import neurotile as nt
from neurotile import library

NEAR = 0.01  # V
STILL = 1e-4  # V over the last tenth of a run
DURATION = 2.0  # s: 400 time constants


def read_graphs(path):
    with gzip.open(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def fixed_points(graph):
    """The voltages of each listed support, and whether it is stable, by linear algebra."""
    size = len(graph["adjacency"])
    matrix = np.where(graph["adjacency"], 0.75, 1.5) - 0.5 * np.eye(size)  # I - W
    points, stable = np.zeros((len(graph["supports"]), size)), []
    for point, support in zip(points, graph["supports"], strict=True):
        part = matrix[np.ix_(support, support)]
        point[support] = np.linalg.solve(part, np.ones(len(support)))
        stable.append(np.linalg.eigvals(part).real.min() > 1e-9)
    return points, points[stable]


def check(graphs, starts, seed=0):
    """Count what one machine that holds all of `graphs` does."""
    macro, rng, counts = nt.Macro(), np.random.default_rng(seed), Counter()
    names = [
        macro.add(f"g{k}", library.ctln(g["adjacency"]))["y"].name for k, g in enumerate(graphs)
    ]
    config = nt.compile(macro)
    known = {name: fixed_points(graph) for name, graph in zip(names, graphs, strict=True)}

    def run(initial):
        return nt.simulate(config, None, DURATION, DURATION / 200, initial=initial, progress=False)

    for turn in range(max(len(stable) for _, stable in known.values())):
        goals = {name: stable[turn] for name, (_, stable) in known.items() if turn < len(stable)}
        # A nudge makes sure that it stays because the point attracts.
        trace = run({name: x + rng.uniform(0, NEAR / 10, len(x)) for name, x in goals.items()})
        counts["stable fixed points"] += len(goals)
        counts["left"] += sum(np.abs(trace[name] - x).max() > NEAR for name, x in goals.items())

    for _ in range(starts):
        trace = run({name: rng.uniform(0, 1, macro[name].size) for name in names})
        for name, (points, _) in known.items():
            counts["random starts"] += 1
            if np.ptp(trace[name][-20:], axis=0).max() < STILL:
                counts["settled"] += 1
                counts["unlisted"] += np.abs(points - trace[name][-1]).max(axis=1).min() > NEAR
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path")
    parser.add_argument("--starts", type=int, default=4, help="random starts for each graph")
    parser.add_argument("--pack", type=int, default=300, help="graphs in each machine")
    arguments = parser.parse_args()
    graphs, counts, started = read_graphs(arguments.path), Counter(), time.process_time()
    for first in range(0, len(graphs), arguments.pack):
        counts.update(check(graphs[first : first + arguments.pack], arguments.starts, first))
    print(f"{len(graphs):,} graphs in {time.process_time() - started:.0f} s of CPU time")
    print(
        "{stable fixed points:,} stable fixed points; the machine left {left:,}".format_map(counts)
    )
    print(
        "{random starts:,} random starts; {settled:,} settled, "
        "{unlisted:,} of them at an unlisted point".format_map(counts)
    )
    return int(counts["left"] + counts["unlisted"] > 0)


if __name__ == "__main__":
    sys.exit(main())
