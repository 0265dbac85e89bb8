"""One step of a block of neurons and of its filters: an exponential integrator.

A unit's sum is taken to move in a straight line during a step. Its target is then piecewise
linear, with corners where the sum crosses the threshold or reaches the ceiling, and its response
is known exactly for any step length. So is its mean over the step, which drives its filters.
Filters close the loops: their outputs are predicted before a step and corrected after it.
"""

from neurotile._jit import inline
from neurotile.sim.circuit import OVERDRIVE
from neurotile.sim.solver import layout as at
from neurotile.sim.solver.layout import Drive, Memory, Program, Step
from neurotile.sim.solver.vector import (
    Lanes,
    fetch,
    least,
    load,
    most,
    size,
    some,
    splat,
    store,
    where,
)


@inline
def lag_response(x: Lanes) -> tuple[Lanes, Lanes]:
    """`PULL` and `FOLLOW` for a step of `x` time constants."""
    x = most(x, 1e-12)
    y = least(x, 20.0) * (1 / 64)
    pull = y * (1 - y * (1 / 2 - y * (1 / 6 - y * (1 / 24 - y * (1 / 120)))))
    for _ in range(6):  # each doubles the step
        pull = pull * (2 - pull)
    return pull, 1 - pull / x


@inline
def prepare(program: Program, first: int, end: int, h: float) -> None:
    """Set the coefficients of some kinds for steps of `h` seconds."""
    for kind in range(first, end):
        x = load(program.kinds, kind, at.RATE) * h
        pull, follow = lag_response(x)
        store(pull, program.kinds, kind, at.PULL)
        store(follow, program.kinds, kind, at.FOLLOW)
        store(1 / most(x, 1e-12), program.kinds, kind, at.LAG)


@inline
def weighted_sum(program: Program, memory: Memory, first: int, end: int, total: Lanes) -> Lanes:
    """Add some lines to `total`. Four running sums hide the latency of the multiply-add."""
    weights, lines, signals = program.weights, program.lines, memory.signals
    second = third = fourth = splat(0)
    while first < end:
        total += load(weights, first) * fetch(signals, lines, first)
        second += load(weights, first + 1) * fetch(signals, lines, first + 1)
        third += load(weights, first + 2) * fetch(signals, lines, first + 2)
        fourth += load(weights, first + 3) * fetch(signals, lines, first + 3)
        first += 4
    return (total + second) + (third + fourth)


@inline
def outer_sum(program: Program, memory: Memory, drive: Drive, step: Step, row: int) -> Lanes:
    """A block's sums at the end of the step, without the lines from its own loop."""
    total = load(program.offsets, row)
    if step.noise_knot >= 0:
        before = load(drive.noise, step.noise_knot, row)
        total += before + (load(drive.noise, step.noise_knot + 1, row) - before) * step.noise_share
    first, end = program.rows[row, at.FIRST_LINE], program.rows[row, at.LOOP_LINE]
    return weighted_sum(program, memory, first, end, total)


@inline
def target(program: Program, row: int, total: Lanes) -> Lanes:
    """The neuron curve, or the sum itself for wires."""
    if program.rows[row, at.FLAGS] & at.LINEAR:
        return total
    kind = program.rows[row, at.KIND]
    level = load(program.kinds, kind, at.FLOOR) + least(total, load(program.kinds, kind, at.TOP))
    return where(total > 0, level, 0)


@inline
def publish(program: Program, memory: Memory, row: int, value: Lanes) -> None:
    """Let other blocks hear a row."""
    store(value, memory.signals, row)
    if program.headroom > 0:
        within = most(least(value, program.knee), -program.knee)
        beyond = value - within
        squeezed = within + beyond / (1 + size(beyond) * (1 / program.headroom))
        store(squeezed, memory.signals, row + len(program.rows))


@inline
def note_clipping(program: Program, memory: Memory, row: int, total: Lanes) -> None:
    """Remember the neurons whose sums are past their ceilings."""
    over = total - load(program.kinds, program.rows[row, at.KIND], at.TOP)
    if some(over > OVERDRIVE):
        store(most(over - OVERDRIVE, load(memory.clipped, row)), memory.clipped, row)


@inline
def _filter_change(program: Program, bank: int, gap: Lanes, rise: Lanes) -> Lanes:
    """A bank's change when its input is `gap` above it on average, and rises by `rise`."""
    kind = program.rows[bank, at.KIND]
    pull = load(program.kinds, kind, at.PULL)
    return pull * gap + (load(program.kinds, kind, at.FOLLOW) - 0.5 * pull) * rise


@inline
def _flushed(value: Lanes) -> Lanes:
    """Stop a decay before it reaches the denormal numbers, which are very slow."""
    return where(size(value) > 1e-18, value, 0)


@inline
def predict(program: Program, memory: Memory, step: Step, row: int) -> None:
    """Publish where a row's filters will be if the row keeps its slope."""
    for bank in range(program.rows[row, at.FIRST_BANK], program.rows[row, at.END_BANK]):
        rise = load(memory.state, step.old, row, at.SLOPE) * step.h
        mean = load(memory.state, step.old, row, at.VALUE) + 0.5 * rise
        value = load(memory.state, step.old, bank, at.VALUE)
        publish(program, memory, bank, value + _filter_change(program, bank, mean - value, rise))


@inline
def finish(
    program: Program, memory: Memory, step: Step, row: int, value: Lanes, mean: Lanes
) -> Lanes:
    """Take a row to `value` and correct its filters. Return how far their prediction missed."""
    state = memory.state
    value = _flushed(value)
    rise = value - load(state, step.old, row, at.VALUE)
    store(value, state, step.new, row, at.VALUE)
    store(rise * step.per_h, state, step.new, row, at.SLOPE)
    publish(program, memory, row, value)
    miss = splat(0)
    for bank in range(program.rows[row, at.FIRST_BANK], program.rows[row, at.END_BANK]):
        # Compensated summation: in single precision alone, a 500 ms filter at 10 µs steps
        # would stall 6 mV short of its input.
        before = load(state, step.old, bank, at.VALUE)
        residue = load(state, step.old, bank, at.RESIDUE)
        change = _filter_change(program, bank, mean - before, rise) + residue
        after = before + change
        store(_flushed(after), state, step.new, bank, at.VALUE)
        store(change - (after - before), state, step.new, bank, at.RESIDUE)
        if step.careful:
            miss = most(miss, size(after - load(memory.signals, bank)))
    return miss


@inline
def track_sum(memory: Memory, step: Step, row: int, total: Lanes) -> tuple[Lanes, Lanes]:
    """Store a block's new sums. Return the old ones, and their sag below the chord mid-step."""
    state = memory.state
    before = load(state, step.old, row, at.SUM)
    store(total, state, step.new, row, at.SUM)
    if not step.careful:
        return before, splat(0)
    slope = (total - before) * step.per_h
    store(slope, state, step.new, row, at.SUM_SLOPE)
    return before, (slope - load(state, step.old, row, at.SUM_SLOPE)) * step.bend


@inline
def twist(program: Program, step: Step, row: int, gap: Lanes, rise: Lanes) -> Lanes:
    """The error in the lag of a neuron that hears this row and takes it for a straight line.

    `gap` is the row's distance from its target at the end, which gives its true slope there.
    """
    if not (step.careful and program.rows[row, at.FLAGS] & at.HEARD):
        return splat(0)
    lag = load(program.kinds, program.rows[row, at.KIND], at.LAG)
    return size(gap - lag * rise) / most(lag * lag, 1)


@inline
def _across_corners(
    x: Lanes, floor: Lanes, top: Lanes, s0: Lanes, s1: Lanes, f0: Lanes, f1: Lanes, value: Lanes
) -> tuple[Lanes, Lanes]:
    """The end value and the mean target when the target is flat, then sloping, then flat."""
    reach = 1 / (s1 - s0)
    at_threshold = most(least((0 - s0) * reach, 1), 0)
    at_ceiling = most(least((top - s0) * reach, 1), 0)
    enter, leave = least(at_threshold, at_ceiling), most(at_threshold, at_ceiling)
    g0, g1 = floor + most(least(s0, top), 0), floor + most(least(s1, top), 0)
    value += lag_response(x * enter)[0] * (f0 - value)
    pull, follow = lag_response(x * (leave - enter))
    value += pull * (g0 - value) + follow * (g1 - g0)
    value += lag_response(x * (1 - leave))[0] * (f1 - value)
    return value, enter * f0 + (leave - enter) * 0.5 * (g0 + g1) + (1 - leave) * f1


@inline
def step_block(
    program: Program, memory: Memory, drive: Drive, step: Step, row: int
) -> tuple[Lanes, Lanes, Lanes]:
    """Step a block that is in no loop. Return its errors: sag, twist and miss."""
    kinds, kind = program.kinds, program.rows[row, at.KIND]
    s1 = outer_sum(program, memory, drive, step, row)
    s0, sag = track_sum(memory, step, row, s1)
    f0, f1 = target(program, row, s0), target(program, row, s1)
    v0 = load(memory.state, step.old, row, at.VALUE)
    v1 = v0 + load(kinds, kind, at.PULL) * (f0 - v0) + load(kinds, kind, at.FOLLOW) * (f1 - f0)
    mean = 0.5 * (f0 + f1)

    # Allowing for the sag makes the mean, and so the filters, accurate to third order.
    if program.rows[row, at.FLAGS] & at.LINEAR:
        mean -= sag * (2 / 3)
    else:
        top = load(kinds, kind, at.TOP)
        if step.careful:
            mean -= where((s1 > 0) ^ (s1 > top), sag * (2 / 3), 0)
        crossed = ((s0 > 0) ^ (s1 > 0)) | ((s0 > top) ^ (s1 > top))
        if some(crossed):
            x, floor = load(kinds, kind, at.RATE) * step.h, load(kinds, kind, at.FLOOR)
            cornered, cornered_mean = _across_corners(x, floor, top, s0, s1, f0, f1, v0)
            v1, mean = where(crossed, cornered, v1), where(crossed, cornered_mean, mean)
        note_clipping(program, memory, row, s1)

    mean -= load(kinds, kind, at.LAG) * (v1 - v0)  # integrate tau dv/dt = f - v over the step
    miss = finish(program, memory, step, row, v1, mean)
    return size(sag), twist(program, step, row, f1 - v1, v1 - v0), miss
