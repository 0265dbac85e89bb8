"""The staircase and the assembler, against the simulator and a naive interpreter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotile as nt
from neurotile.host import connect
from neurotile.host.backend import Schedule
from neurotile.host.program import assemble, split
from support.hardware import largest_gap, two_layers

WAVES = {
    "slow": lambda t: [2 + np.sin(60 * t), 2],
    "faster than the samples": lambda t: [2 + np.sin(9000 * t), 2 + np.cos(700 * t)],
    "pulses between samples": lambda t: [1 + 3 * (300e-6 < t % 1e-3 < 420e-6), 2],
    "edges just before samples": ([0, 0.00498, 0.00498], [[1, 2], [1, 2], [3, 1]]),
    "ramp": ([0, 0.02], [[0.5, 4], [4, 1]]),
}


@pytest.mark.parametrize("name", WAVES)
@pytest.mark.parametrize("sample", [1e-3, 70e-6, 0.007])
def test_a_staircase_does_what_the_smooth_input_does(name, sample):
    config, inputs = two_layers(), {"x": WAVES[name]}
    with connect(config) as chip:
        chip.stimulate(inputs)
        trace = chip.record(0.02, sample)
    exact = nt.Simulator(config, tolerance=1e-4).run(inputs, 0.02, sample)
    assert largest_gap(trace, exact) < 5e-3


def interpret(words):
    """What a sequencer would do: the DACs over each span, and the times of the scans."""
    now, dacs, held, scans = 0, {}, {}, []
    for word in map(int, words):
        kind, operand = divmod(word, 1 << 30)
        if kind == 0:
            dacs[operand >> 16] = operand & 0xFFFF
        elif kind == 1:
            held[now] = [dacs[k] for k in sorted(dacs)]
            now += operand
        elif kind == 2:
            scans.append(now)
    return now, held, scans


@given(st.data(), st.sampled_from([50, 1 << 32]), st.integers(2, 9), st.integers(1, 4))
def test_programs_fit_the_board_and_add_up_to_the_schedule(data, end, most_words, most_scans):
    steps = sorted(data.draw(st.sets(st.integers(0, end - 1), max_size=8)) | {0})
    scans = sorted(data.draw(st.sets(st.integers(0, end), max_size=8)))
    row = st.lists(st.sampled_from([0, 1, 65535]), min_size=3, max_size=3)
    codes = [data.draw(row) for _ in steps]
    schedule = Schedule(
        end=end,
        steps=np.array(steps),
        codes=np.array(codes, np.uint16),
        scans=np.array(scans, np.int64),
        probes=np.arange(2),
    )
    programs = list(split(assemble(schedule), most_words=most_words, most_scans=most_scans))
    assert all(len(p.words) <= most_words and p.scans <= most_scans for p in programs)
    assert sum(p.ticks for p in programs) == end
    assert sum(p.scans for p in programs) == len(scans)
    last, held, scanned = interpret(np.concatenate([p.words for p in programs]))
    assert (last, scanned) == (end, scans)
    assert set(steps) <= set(held)
    for time, dacs in held.items():
        assert dacs == codes[np.searchsorted(steps, time, "right") - 1]


TIMES = st.sets(st.integers(0, 12)).map(lambda times: np.array(sorted(times), np.int64))


@given(steps=TIMES, scans=TIMES, discharges=TIMES, at=st.integers(0, 12))
def test_cutting_a_schedule_loses_and_moves_nothing(steps, scans, discharges, at):
    steps = np.union1d([0], steps)
    whole = Schedule(
        end=12, steps=steps, codes=steps[:, None], scans=scans, probes=scans, discharges=discharges
    )
    before, after = whole.cut(at)
    assert [*before.scans, *after.scans + at] == [*scans]
    assert [*before.discharges, *after.discharges + at] == [*discharges]

    def held(it):
        return [it.codes[np.searchsorted(it.steps, t, "right") - 1, 0] for t in range(it.end)]

    assert held(before) + held(after) == held(whole)
