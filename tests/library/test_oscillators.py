import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest

import neurotile as nt
from neurotile import library
from neurotile.machine import GainCode, SwitchChip, SynapseChip
from neurotile.sim.blocks import frequency

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "ctln.py"))
CYCLE = np.roll(np.eye(3), 1, axis=0)


def period(t, y):
    return 1 / frequency(t, y)


def three_cycle(tau, gains=None):
    synapse = SynapseChip(gains=gains or GainCode.exponent())
    macro = library.ctln(CYCLE, tau=tau)
    macro.link("y", macro.population("x", 3), tau=tau)
    machine = nt.Machine(1, 1, switch=SwitchChip(tau_min=tau), synapse=synapse)
    trace = nt.simulate(
        nt.compile(macro, machine), None, 500 * tau, tau / 50, initial={"y": [0.2, 0.1, 0]}
    )
    late = trace.t > 200 * tau
    return period(trace.t[late], trace["y"][late, 0]) / tau, trace["x"][late], trace["y"][late]


@pytest.mark.parametrize(("tau", "expected"), [(5e-3, 11.277), (20e-3, 11.252), (0.4, 11.244)])
def test_the_three_cycle(tau, expected):
    found, x, y = three_cycle(tau)
    assert found == pytest.approx(expected, abs=0.01)
    assert (x.min(), x.max(), y.max()) == pytest.approx((0.012, 0.671, 0.737), abs=0.003)


def test_rounded_gains_slow_the_three_cycle():
    found, *_ = three_cycle(20e-3, GainCode.from_table(np.geomspace(1 / 32, 10, 31)))
    assert found == pytest.approx(13.69, rel=0.01)


def test_a_symmetric_start_does_not_oscillate():
    y = nt.simulate(nt.compile(library.ctln(CYCLE)), None, 0.1)["y"]
    np.testing.assert_allclose(y[-1], 1 / 3.25, atol=1e-3)


def test_a_graph_without_sinks_or_two_way_edges_never_rests():
    rng, macro = np.random.default_rng(0), nt.Macro()
    while len(macro.populations) < 12:
        way = np.triu(rng.integers(-1, 2, (7, 7)), 1)
        edges = (way > 0) | (way.T < 0)
        if edges.any(axis=0).all():
            macro.add(f"g{len(macro.populations)}", library.ctln(edges))
    initial = {name: rng.uniform(0, 1, 7) for name in macro}
    trace = nt.simulate(nt.compile(macro), None, 2.0, initial=initial)
    for name in trace:
        assert trace[name].max() <= 1.004
        assert np.ptp(trace[name][-200:], axis=0).max() > 0.05


def supports(edges):
    """By trying every subset: its cells must be active, and all others silent."""
    weights = np.where(edges, -0.75, -1.5) * (1 - np.eye(len(edges)))
    for mask in map(np.array, itertools.product([False, True], repeat=len(edges))):
        x = np.linalg.solve(np.eye(len(edges)) - weights * mask[:, None], mask)
        if ((weights @ x + 1 > 1e-9) == mask).all():
            yield np.flatnonzero(mask).tolist()


def assert_agreement(graphs):
    counts = BENCHMARK["check"](graphs, starts=2)
    assert counts["left"] == counts["unlisted"] == 0
    assert min(counts["stable fixed points"], counts["settled"] / 2) > len(graphs) / 2


def test_fixed_points_of_random_graphs():
    drawn = np.random.default_rng(0).integers(0, 2, (40, 6, 6)) * (1 - np.eye(6))
    assert_agreement([{"adjacency": edges, "supports": list(supports(edges))} for edges in drawn])


def test_the_check_notices_a_wrong_list():
    counts = BENCHMARK["check"]([{"adjacency": [[0, 0], [1, 0]], "supports": [[0]]}], starts=1)
    assert counts["left"] == counts["unlisted"] == 1


def test_fixed_points_of_published_graphs(data):
    graphs = BENCHMARK["read_graphs"](data("ctln") / "n5_digraphs.jsonl.gz")
    assert_agreement(list(np.random.default_rng(0).choice(graphs, 150, replace=False)))


@pytest.mark.parametrize("size", [3, 5, 8])
def test_the_ring_oscillator_starts_by_itself_and_fires_in_turn(size):
    trace = nt.simulate(nt.compile(library.ring_oscillator(size)), {"drive": 2.0}, 2.0)
    t, y = trace.t[1000:], trace["cycle.y"][1000:]
    assert set(np.diff(y.argmax(axis=1)) % size) == {0, 1}
    assert period(t, y[:, 0]) == pytest.approx(3.75 * size * 5e-3, rel=0.05)


def test_the_half_centre_alternates_at_a_rate_that_drive_does_not_change():
    config, periods = nt.compile(library.half_centre()), []
    for drive in (1.0, 3.0):
        trace = nt.simulate(config, {"drive": drive}, 5.0)
        t, y = trace.t[2000:], trace["y"][2000:]
        assert np.corrcoef(y.T)[0, 1] < -0.7
        periods.append(period(t, y[:, 0]))
    assert periods[0] == pytest.approx(periods[1], rel=0.01)
