"""The time loop: choosing steps, taking them on every thread, and recording.

Each thread runs the whole loop on its own share of the blocks, and reaches the same decisions
from the same numbers. The result therefore does not depend on the number of threads.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotile._jit import inline, kernel
from neurotile.sim.clock import NANOSECOND, TICK
from neurotile.sim.solver import layout as at
from neurotile.sim.solver.barrier import meet
from neurotile.sim.solver.blocks import finish, outer_sum, predict, prepare, publish, step_block
from neurotile.sim.solver.layout import Drive, Integers, Memory, Program, Step
from neurotile.sim.solver.loops import step_loop
from neurotile.sim.solver.vector import LANES, Lanes, load, most, peak, size, splat, store

_SAG, _TWIST, _MISS = 0, 1, 2


class Control(NamedTuple):
    """How steps are chosen. `tuning` sets these from the structure of a circuit.

    An error in what a neuron hears does two things: it shows in the neuron's output for a
    moment, and the part `h / filter_tau` of it stays in the filters.
    """

    careful: bool  # False for fixed steps
    longest: int  # ticks
    passing: float  # volts of error allowed in an output
    lasting: float  # volts of error allowed into a filter in one step
    neuron_tau: float
    filter_tau: float  # the shortest
    input_gain: float  # from an error in such a signal to the output that feels it most
    unit_gain: float
    filter_gain: float
    forgetting: int  # ticks after which the neurons keep no trace of an error


class Samples(NamedTuple):
    """Where to stop, and what to record there."""

    stops: Integers
    rows: Integers  # the row of `out` for each stop, or -1
    slots: Integers  # row * LANES + lane, for each column of `out`
    out: NDArray[np.float64]


@inline
def _input_at(drive: Drive, knot: int, row: int, t: int) -> Lanes:
    """A row of inputs at time `t`, which lies between `knot` and the next."""
    share = (t - drive.knots[knot]) / (drive.knots[knot + 1] - drive.knots[knot])
    before = load(drive.volts, knot, row)
    return before + (load(drive.volts, knot + 1, row) - before) * share


@inline
def _knot_before(drive: Drive, knot: int, t: int) -> int:
    while knot + 2 < len(drive.knots) and drive.knots[knot + 1] < t:
        knot += 1
    return knot


@inline
def _ratio(control: Control, h: float, passing: float, lasting: float) -> float:
    """Two errors as a part of what is allowed."""
    return max(passing / control.passing, lasting * h / (control.filter_tau * control.lasting))


@inline
def _fit_inputs(control: Control, drive: Drive, knot: int, t: int, h: int) -> tuple[int, float]:
    """Cut a step at the knot furthest from its chord, until no pulse or corner hides in it."""
    while True:
        last = _knot_before(drive, knot, t + h)
        stray, furthest = 0.0, last
        for row in range(drive.volts.shape[1] if last > knot else 0):
            start = _input_at(drive, knot, row, t)
            slope = (_input_at(drive, last, row, t + h) - start) * (1 / h)
            for k in range(knot + 1, last + 1):
                off = peak(size(load(drive.volts, k, row) - start - slope * (drive.knots[k] - t)))
                if off > stray:
                    stray, furthest = off, k
        stray *= control.input_gain
        ratio = _ratio(control, h * TICK, stray, stray)
        if ratio <= 1:
            return h, ratio
        h = drive.knots[furthest] - t


@inline
def _step_inputs(
    program: Program, memory: Memory, drive: Drive, step: Step, knot: int, t: int, end: int
) -> None:
    """Step the rows of inputs. They are known ahead, so their filters need no prediction."""
    last = _knot_before(drive, knot, end)
    for row in range(drive.volts.shape[1]):
        value = mean = _input_at(drive, last, row, end)
        banks = range(program.rows[row, at.FIRST_BANK], program.rows[row, at.END_BANK])
        if len(banks):
            before, since, area = _input_at(drive, knot, row, t), t, splat(0)
            for k in range(knot + 1, last + 1):
                area += (before + load(drive.volts, k, row)) * (drive.knots[k] - since)
                before, since = load(drive.volts, k, row), drive.knots[k]
            mean = (area + (before + value) * (end - since)) * (0.5 / (end - t))
        finish(program, memory, step, row, value, mean)
        for bank in banks:
            publish(program, memory, bank, load(memory.state, step.new, bank, at.VALUE))


@inline
def _new_step(drive: Drive, h: int, last: int, end: int, side: int, careful: bool) -> Step:
    knot, share = -1, 0.0
    if drive.noise_period:
        knot = max(end - drive.noise_start - 1, 0) // drive.noise_period
        share = (end - drive.noise_start) / drive.noise_period - knot
    seconds = h * TICK
    return Step(
        seconds, 1 / seconds, seconds * h / (4 * (h + last)), side, 1 - side, knot, share, careful
    )


@inline
def _step_blocks(
    program: Program, memory: Memory, drive: Drive, step: Step, barrier: Integers, thread: int
) -> None:
    """Step this thread's blocks, level by level, and leave its errors in `memory.errors`."""
    shares = program.shares
    for level in range(len(shares)):
        for row in range(shares[level, thread], shares[level, thread + 1]):
            predict(program, memory, step, row)
    sags = twists = misses = splat(0)
    for level in range(len(shares)):
        meet(barrier)
        row = shares[level, thread]
        while row < shares[level, thread + 1]:
            end = program.rows[row, at.END_GROUP]
            if program.rows[row, at.FLAGS] & at.LOOP:
                errors = step_loop(program, memory, drive, step, row, end)
                sag, twist, miss = splat(errors[0]), splat(errors[1]), splat(errors[2])
            else:
                sag, twist, miss = step_block(program, memory, drive, step, row)
            if step.careful:
                sags, twists, misses = most(sags, sag), most(twists, twist), most(misses, miss)
            row = end
    memory.errors[thread, _SAG] = peak(sags)
    memory.errors[thread, _TWIST] = peak(twists)
    memory.errors[thread, _MISS] = peak(misses)
    meet(barrier)


@inline
def _judge(control: Control, memory: Memory, h: float, until_sample: int) -> float:
    """The error of the step just taken, as a part of what is allowed."""
    sag = twist = miss = 0.0
    for thread in range(len(memory.errors)):
        sag = max(sag, memory.errors[thread, _SAG])
        twist = max(twist, memory.errors[thread, _TWIST] * control.unit_gain)
        miss = max(miss, memory.errors[thread, _MISS] * control.filter_gain)
    # A sag costs a neuron the wrong slope over its last time constant, or over a shorter step.
    passing = max(miss, sag * min(4 * control.neuron_tau / h, h / control.neuron_tau))
    if until_sample < control.forgetting:
        passing = max(passing, twist)
    return _ratio(control, h, passing, max(sag, twist, miss))


@inline
def _restart(program: Program, memory: Memory, drive: Drive, knot: int) -> None:
    """Forget all slopes and compute the sums afresh, after a jump in the inputs or the state."""
    t, side, state = memory.clock[at.NOW], memory.clock[at.SIDE], memory.state
    blocks = range(drive.volts.shape[1], program.shares[-1, -1])
    for row in range(blocks.start):
        store(_input_at(drive, knot, row, t), state, side, row, at.VALUE)
    for row in range(len(program.rows)):
        publish(program, memory, row, load(state, side, row, at.VALUE))
    step = _new_step(drive, memory.clock[at.LAST], 0, t, side, False)
    for row in blocks:
        store(outer_sum(program, memory, drive, step, row), state, side, row, at.SUM)
        store(0, state, side, row, at.SLOPE)
        store(0, state, side, row, at.SUM_SLOPE)


@kernel
def run(
    program: Program,
    memory: Memory,
    control: Control,
    drive: Drive,
    samples: Samples,
    restart: bool,
    barrier: Integers,
    thread: int,
) -> None:
    """Advance to each stop in turn."""
    clock, threads = memory.clock, program.shares.shape[1] - 1
    t, wanted, last, side = clock[at.NOW], clock[at.WANTED], clock[at.LAST], clock[at.SIDE]
    prepared, steps, stale = clock[at.PREPARED], clock[at.STEPS], True
    knot = _knot_before(drive, 0, t + 1)
    if restart and thread == 0:
        _restart(program, memory, drive, knot)

    for index in range(len(samples.stops)):
        stop = samples.stops[index]
        while t < stop:
            knot = _knot_before(drive, knot, t + 1)
            room = stop - t
            if control.careful and drive.noise_period:
                room = min(room, drive.noise_period - (t - drive.noise_start) % drive.noise_period)
            h, ratio = room // math.ceil(room / wanted * (1 - 1e-7)), 0.0
            if control.careful:
                h, ratio = _fit_inputs(control, drive, knot, t, h)
            if abs(h - prepared) > 1 + h // 10**7:
                prepared, stale = h, True
            if stale:
                kinds, stale = len(program.kinds), False
                mine = kinds * thread // threads, kinds * (thread + 1) // threads
                prepare(program, mine[0], mine[1], prepared * TICK)
                meet(barrier)

            step = _new_step(drive, prepared, last, t + h, side, control.careful)
            if thread == 0:
                _step_inputs(program, memory, drive, step, knot, t, t + h)
            _step_blocks(program, memory, drive, step, barrier, thread)
            steps += 1

            if control.careful:
                ratio = max(ratio, _judge(control, memory, step.h, stop - t - h))
                growth = 0.85 * (ratio + 1e-9) ** (-1 / 2 if ratio > 1 else -1 / 3)
                wanted = max(int(min(h * min(max(growth, 0.1), 4.0), control.longest)), NANOSECOND)
                if ratio > 1 and h > 2 * NANOSECOND:
                    continue
            t, last, side = t + h, h, 1 - side

        if samples.rows[index] >= 0:
            out, columns = samples.out[samples.rows[index]], len(samples.slots)
            for column in range(columns * thread // threads, columns * (thread + 1) // threads):
                slot = np.uint64(samples.slots[column])
                row, lane = slot // np.uint64(LANES), slot % np.uint64(LANES)
                out[column] = memory.state[side, row, at.VALUE, lane]

    meet(barrier)
    if thread == 0:
        clock[at.NOW], clock[at.WANTED], clock[at.LAST], clock[at.SIDE] = t, wanted, last, side
        clock[at.PREPARED], clock[at.STEPS] = max(prepared, 1), steps
