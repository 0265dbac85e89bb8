"""One step of a block of neurons and of its filters: an exponential integrator.

A unit's sum is taken to move along its chord during a step. Its target is then piecewise linear,
with corners where the sum crosses the threshold or reaches the ceiling, and its response is known
exactly for any step length. So is its mean over the step, which drives its filters. The sum's
*sag* below that chord is then allowed for as a parabola, which makes the step third order.
Filters close the loops: their outputs are predicted before a step and corrected after it.

A function that takes `curves` is compiled twice. Where that is None, Numba keeps only the branch
for the built-in cells, so they pay nothing for the others.
"""

from neurotile._runtime.jit import inline
from neurotile.sim.device.mirrors import LEVEL, SOFTNESS
from neurotile.sim.solver import layout as at
from neurotile.sim.solver.curves import follow_curve, look_up, slope_of
from neurotile.sim.solver.exponential import lag, pull_of, response
from neurotile.sim.solver.layout import Curves, Errors, Lookup, Memory, Program, Step
from neurotile.sim.solver.vector import (
    Lanes,
    any_lane,
    entry,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)

ROUNDING = 1e-6  # volts that single precision leaves open in a sum
_TINY = 1e-30  # a sum of exactly 0 lies below the threshold


@inline
def _transfer(curves: Curves | None, program: Program, row: int, total: Lanes) -> Lanes:
    if curves is not None:
        return look_up(curves.neuron, row, total)
    kind = entry(program.rows, row, at.KIND)
    level = load(program.kinds, kind, at.FLOOR) + minimum(total, load(program.kinds, kind, at.TOP))
    return where(total > 0, level, 0)


@inline
def target(program: Program, row: int, total: Lanes) -> Lanes:
    """The neuron curve, or the sum itself for wires."""
    if entry(program.rows, row, at.FLAGS) & at.LINEAR:
        return total
    return _transfer(program.curves, program, row, total)


@inline
def bounded(program: Program, row: int, value: Lanes) -> Lanes:
    """Keep an error from taking a neuron out of its range."""
    if entry(program.rows, row, at.FLAGS) & at.LINEAR:
        return value
    kinds, kind = program.kinds, entry(program.rows, row, at.KIND)
    return maximum(minimum(value, load(kinds, kind, at.HIGHEST)), load(kinds, kind, at.LOWEST))


@inline
def _publish_heard(
    curves: Curves | None, program: Program, memory: Memory, row: int, value: Lanes
) -> None:
    if program.headroom > 0:
        if any_lane(abs(value) > program.knee):
            within = maximum(minimum(value, program.knee), -program.knee)
            value = within + (value - within) / (1 + abs(value - within) * (1 / program.headroom))
        store(value, memory.signals, row + len(program.rows))
    if curves is not None and curves.bent[row]:
        value = look_up(curves.synapse, row, value)
        store(value, memory.signals, row + len(program.rows))
        if curves.bowed:
            bow = value * (LEVEL - abs(value)) / (abs(value) + SOFTNESS)
            store(bow, memory.signals, row + 2 * len(program.rows))


@inline
def publish(program: Program, memory: Memory, row: int, value: Lanes) -> None:
    """Let other blocks hear a row."""
    store(value, memory.signals, row)
    _publish_heard(program.curves, program, memory, row, value)


@inline
def note_sums(program: Program, memory: Memory, row: int, total: Lanes, value: Lanes) -> None:
    """Remember the highest sums whose outputs have arrived at the limit, to report clipping."""
    kinds, kind = program.kinds, entry(program.rows, row, at.KIND)
    arrived = where(value > load(kinds, kind, at.ARRIVAL), total, 0)
    # Adding 0 keeps LLVM from making a masked store of this, which is very slow on AMD's cores.
    store(maximum(load(memory.highest, row), arrived) + 0, memory.highest, row)


@inline
def _filter_change(program: Program, bank: int, gap: Lanes, rise: Lanes) -> Lanes:
    """A bank's change when its input is `gap` above it on average, and rises by `rise`."""
    kind = entry(program.rows, bank, at.KIND)
    pull = load(program.kinds, kind, at.PULL)
    return pull * gap + (load(program.kinds, kind, at.FOLLOW) - 0.5 * pull) * rise


@inline
def _targets_ahead(
    curves: Curves | None, program: Program, row: int, s0: Lanes, halfway: Lanes, climb: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """A row's targets now, in the middle and at the end, given how far its sums rise by then."""
    f0 = target(program, row, s0)
    if curves is not None and not entry(program.rows, row, at.FLAGS) & at.LINEAR:
        slope = slope_of(curves.neuron, row)  # the tangent spares two searches
        middle, f1 = f0 + slope * halfway, f0 + slope * climb
        return f0, bounded(program, row, middle), bounded(program, row, f1)
    return f0, target(program, row, s0 + halfway), target(program, row, s0 + climb)


@inline
def predict(
    program: Program, memory: Memory, step: Step, row: int, kink: Lanes, sag: Lanes
) -> None:
    """Publish where a row's filters will be, given the inputs' part of its sums' way."""
    store(kink, memory.state, step.new, row, at.KINK)
    store(sag, memory.state, step.new, row, at.SAG)
    bank, end = entry(program.rows, row, at.FIRST_BANK), entry(program.rows, row, at.END_BANK)
    if bank == end:
        return
    value = load(memory.state, step.old, row, at.VALUE)
    if not entry(program.rows, row, at.FLAGS) & at.LOOP:  # the sums foresee corners
        s0 = load(memory.state, step.old, row, at.SUM)
        turn = load(memory.state, step.old, row, at.TURN)
        climb = (load(memory.state, step.old, row, at.SUM_SLOPE) + turn * step.span) * step.h + kink
        halfway = 0.5 * climb - sag - turn * (step.h * step.h / 8)
        f0, middle, f1 = _targets_ahead(program.curves, program, row, s0, halfway, climb)
        rise = response(program, row, value, f0, f1)
        mean = (f0 + 4 * middle + f1) * (1 / 6) - lag(program, row, rise)  # Simpson's rule
    else:
        rise = load(memory.state, step.old, row, at.SLOPE) * step.h
        mean = value + 0.5 * rise
    while bank < end:
        value = load(memory.state, step.old, bank, at.VALUE)
        publish(program, memory, bank, value + _filter_change(program, bank, mean - value, rise))
        bank += 1


@inline
def accumulate(memory: Memory, step: Step, bank: int, before: Lanes, change: Lanes) -> Lanes:
    """Add to a bank's value, by compensated summation.

    In plain single precision a 500 ms filter at 10 µs steps would stall 6 mV short of its input.
    """
    change += load(memory.state, step.old, bank, at.RESIDUE)
    after = before + change
    store(after, memory.state, step.new, bank, at.VALUE)
    store(change - (after - before), memory.state, step.new, bank, at.RESIDUE)
    return after


@inline
def finish(
    program: Program, memory: Memory, step: Step, row: int, value: Lanes, rise: Lanes, mean: Lanes
) -> Lanes:
    """Take a row to `value` and correct its filters. Return the error of their prediction."""
    state = memory.state
    store(value, state, step.new, row, at.VALUE)
    publish(program, memory, row, value)
    prediction = splat(0)
    bank = entry(program.rows, row, at.FIRST_BANK)
    while bank < entry(program.rows, row, at.END_BANK):
        before = load(state, step.old, bank, at.VALUE)
        change = _filter_change(program, bank, mean - before, rise)
        after = accumulate(memory, step, bank, before, change)
        prediction = maximum(prediction, abs(after - load(memory.signals, bank)))
        bank += 1
    return prediction


@inline
def sag_of(memory: Memory, step: Step, row: int) -> tuple[Lanes, Lanes]:
    """How far a block's sums lie below their chord mid-step, and how wrong that may be.

    The inputs' part is known. The rest is judged by the step before, and its error by the two.
    """
    state, eighth = memory.state, step.h * step.h / 8
    slope = (load(state, step.new, row, at.SUM) - load(state, step.old, row, at.SUM)) * step.per_h
    change = slope - load(state, step.old, row, at.SUM_SLOPE)
    turn = (change - load(state, step.new, row, at.KINK) * step.per_h) * (1 / step.span)
    sag = turn * eighth + load(state, step.new, row, at.SAG)
    store(slope, state, step.new, row, at.SUM_SLOPE)
    store(turn, state, step.new, row, at.TURN)
    return sag, abs(turn - load(state, step.old, row, at.TURN)) * (eighth / 2)


@inline
def _on_edge(program: Program, memory: Memory, step: Step, row: int) -> Lanes:
    """The floors of neurons whose sums stay within rounding of the threshold after they were on.

    A sum that dies away towards the threshold never reaches it, but single precision does.
    """
    if not program.floored:
        return splat(0)
    state, kind = memory.state, entry(program.rows, row, at.KIND)
    floor, dwell = load(program.kinds, kind, at.EDGE), load(state, step.old, row, at.DWELL)
    s0, s1 = load(state, step.old, row, at.SUM), load(state, step.new, row, at.SUM)
    was_on = (dwell > 0) | (load(state, step.old, row, at.VALUE) > 0.5 * floor)
    dwell = where(was_on & (splat(ROUNDING) > maximum(abs(s0), abs(s1))), dwell + step.h, 0)
    store(dwell, state, step.new, row, at.DWELL)
    return where(dwell * load(program.kinds, kind, at.RATE) > 2, floor, 0)


@inline
def lag_error(program: Program, step: Step, row: int, gap: Lanes, rise: Lanes) -> Lanes:
    """The error in the lag of a neuron that hears this row and takes it for a straight line.

    `gap` is the row's distance from its target at the end, which gives its true slope there.
    """
    if not entry(program.rows, row, at.FLAGS) & at.HEARD:
        return splat(0)
    brevity = load(program.kinds, entry(program.rows, row, at.KIND), at.LAG)
    return abs(gap - brevity * rise) / maximum(brevity * brevity, 1)


@inline
def no_errors() -> Errors:
    """Where `larger` starts."""
    return Errors(splat(0), splat(0), splat(0), splat(0), splat(0))


@inline
def larger(one: Errors, other: Errors) -> Errors:
    """The larger of each error, lane by lane."""
    return Errors(
        maximum(one.shape, other.shape),
        maximum(one.lag, other.lag),
        maximum(one.prediction, other.prediction),
        maximum(one.jump, other.jump),
        maximum(one.edge, other.edge),
    )


@inline
def _across_corners(
    program: Program, step: Step, row: int, s0: Lanes, s1: Lanes, f0: Lanes, f1: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """For a target that is flat, then sloping, then flat: the response to it, and its mean.

    The target is a sum of jumps and ramps that start where it enters and leaves the slope. The
    third result is the part of a parabola's area that lies on the slope.
    """
    kinds, kind = program.kinds, entry(program.rows, row, at.KIND)
    floor, top = load(kinds, kind, at.FLOOR), load(kinds, kind, at.TOP)
    climb = s1 - s0
    reach = 1 / climb
    since_threshold = maximum(minimum(s1 * reach, 1), 0)  # as parts of the step
    since_ceiling = maximum(minimum((s1 - top) * reach, 1), 0)
    entered, left = maximum(since_threshold, since_ceiling), minimum(since_threshold, since_ceiling)
    jump_in = floor + maximum(minimum(s0, top), 0) - f0
    jump_out = f1 - floor - maximum(minimum(s1, top), 0)
    x = load(kinds, kind, at.RATE) * step.h
    early, late = pull_of(x * entered), pull_of(x * left)
    ramp = climb * (entered - left - lag(program, row, early - late))
    area = jump_in * entered + jump_out * left + 0.5 * climb * (entered * entered - left * left)
    sloping = entered * entered * (3 - 2 * entered) - left * left * (3 - 2 * left)
    return jump_in * early + jump_out * late + ramp, f0 + area, sloping


@inline
def _step_on_curve(
    lookup: Lookup, program: Program, memory: Memory, step: Step, row: int
) -> Errors:
    """As `step_block`, for neurons with a user's curve."""
    s0, s1 = load(memory.state, step.old, row, at.SUM), load(memory.state, step.new, row, at.SUM)
    v0, kind = load(memory.state, step.old, row, at.VALUE), entry(program.rows, row, at.KIND)
    passage = follow_curve(lookup, program, step, row, s0, s1)
    sag, shape = sag_of(memory, step, row)
    rise = load(program.kinds, kind, at.PULL) * (passage.first - v0) + passage.response
    rise -= load(program.kinds, kind, at.BOW) * slope_of(lookup, row) * sag
    v1 = bounded(program, row, v0 + rise)
    note_sums(program, memory, row, s1, v1)
    mean = passage.mean - passage.slope * sag * (2 / 3) - lag(program, row, rise)
    prediction = finish(program, memory, step, row, v1, rise, mean)

    steepest = maximum(maximum(abs(passage.slope), abs(slope_of(lookup, row))), 1)
    shape = maximum(shape, 0.25 * abs(sag)) * steepest  # the sag meets corners everywhere
    if entry(program.rows, row, at.FLAGS) & at.HEARD:  # its listeners would miss a hump
        shape = maximum(shape, abs(passage.mean - 0.5 * (passage.first + passage.last)))
    behind = lag_error(program, step, row, passage.last - v1, rise)
    return Errors(shape, behind, prediction, splat(0), _on_edge(program, memory, step, row))


@inline
def step_block(
    curves: Curves | None, program: Program, memory: Memory, step: Step, row: int
) -> Errors:
    """Step a block that is in no loop, given its new sums."""
    if curves is not None and not entry(program.rows, row, at.FLAGS) & at.LINEAR:
        return _step_on_curve(curves.neuron, program, memory, step, row)
    kinds, kind = program.kinds, entry(program.rows, row, at.KIND)
    s0, s1 = load(memory.state, step.old, row, at.SUM), load(memory.state, step.new, row, at.SUM)
    v0 = load(memory.state, step.old, row, at.VALUE)
    f0, f1 = target(program, row, s0), target(program, row, s1)
    rise, mean = response(program, row, v0, f0, f1), 0.5 * (f0 + f1)
    (sag, shape), jump = sag_of(memory, step, row), splat(0)
    if entry(program.rows, row, at.FLAGS) & at.LINEAR:
        rise, mean = rise - load(kinds, kind, at.BOW) * sag, mean - sag * (2 / 3)
        v1 = v0 + rise
    else:
        top, band = load(kinds, kind, at.TOP), abs(sag) + step.ripple
        felt = where(minimum(s1, top - s1) > 0, sag, 0)
        mean -= felt * (2 / 3)
        low, high = minimum(s0, s1), maximum(s0, s1)
        threshold = minimum(_TINY - low, high)  # how far the sums reach on both sides of it
        across = maximum(threshold, minimum(top - low, high - top))
        if any_lane(across + band > 0):
            if any_lane(across > 0):
                answer, cornered, sloping = _across_corners(program, step, row, s0, s1, f0, f1)
                rise = where(across > 0, load(kinds, kind, at.PULL) * (f0 - v0) + answer, rise)
                mean = where(across > 0, cornered - sloping * sag * (2 / 3), mean)
            # For this part of the step the chord may lie on the wrong side of a corner.
            heard = minimum(across + band, maximum(-1 * low, high)) > 0
            unsure = where(heard, maximum(band - ROUNDING, 0) / (high - low + band), 0)
            shape, mean = maximum(shape, 0.5 * band * unsure), mean + step.bias * unsure
            jump = where(threshold + band > 0, load(kinds, kind, at.FLOOR) * unsure, 0)
        rise -= load(kinds, kind, at.BOW) * felt
        v1 = bounded(program, row, v0 + rise)
        note_sums(program, memory, row, s1, v1)

    prediction = finish(program, memory, step, row, v1, rise, mean - lag(program, row, rise))
    behind = lag_error(program, step, row, f1 - v1, rise)
    return Errors(shape, behind, prediction, jump, _on_edge(program, memory, step, row))
