"""The memory that the kernels work on.

Signals lie in rows of 16 lanes: rows of host channels, then *blocks* of up to 16 units of one
tile, then *banks* of filters. A bank belongs to a row above it, and its filters lie in the lanes
of the signals that they hear, so that filtering needs no gathering.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

# Columns of `Program.rows`.
FIRST_LINE = 0  # where the block's lines start in `lines` and `weights`
LOOP_LINE = 1  # where its lines from within its own loop start
END_LINE = 2
FIRST_BANK = 3
END_BANK = 4
KIND = 5  # its entry in `kinds`
FLAGS = 6
END_GROUP = 7  # the row after the last block that must be stepped together with it
FIRST_INPUT = 8  # its gains from the host's channels once more, with any wires between left out
END_INPUT = 9

# Bits of FLAGS.
LINEAR = 1  # wires, not neurons
LOOP = 2  # needs short steps of its own
HEARD = 4  # some unit outside its loop hears it without a filter
QUAD = 8  # its lines serve the next three blocks too

# Fields of `Program.kinds`. Four are for the current step length, h.
RATE = 0  # 1 / tau
FLOOR = 1
TOP = 2  # the sum past which a neuron clips
PULL = 3  # 1 - exp(-h / tau): how much of the gap to a steady target closes
FOLLOW = 4  # how much of a target's even change during the step is followed
LAG = 5  # tau / h
ARRIVAL = 6  # the output above which a sum past TOP counts as clipping
LOWEST = 7  # of the output
HIGHEST = 8
BOW = 9  # how much of a parabola's height mid-step is left in the output at its end
EDGE = 10  # the floor, if the neuron hears other units

# Fields of `Memory.state`.
VALUE = 0
SLOPE = 1  # of an input or a loop, over the last step
RESIDUE = 1  # for a bank: what rounding left out of VALUE
DWELL = 1  # for other blocks: seconds for which the sum has lain on a floor's edge
SUM = 2
MEAN = 2  # of an input, over the last step
SUM_SLOPE = 3
TURN = 4  # the sum's second derivative, but for the inputs' part in it
AHEAD = 1  # in short steps: the mean expected over the next
TARGET = 2  # in short steps
# Until a block is stepped, its new side holds the inputs' part of what is to come.
KINK = SUM_SLOPE
SAG = TURN

# Entries of `Memory.clock`, in ticks where they are times.
NOW = 0
WANTED = 1  # the step to try next
LAST = 2  # the step before
PREPARED = 3  # the step that `kinds` is for
PENDING = 4  # how far the twin is behind; negative if it must catch up at once
STOPPED = 5  # the last stop
STEPS = 6
SIDE = 7  # which half of `state` is the present

# Entries of `Memory.account`, in volts.
CARRIED = 0  # the error that earlier steps have left
PASSING = 1  # the error that the last step adds, and the neurons soon forget
RIPPLE = 2  # the largest `Step.ripple` that the twin has yet to take
CARE = 3  # not in volts: the most that `twin.slack` gives
WATCH = 4  # and on: the fields of `watch.Watch`

# Columns of `Memory.errors`, after the fields of `Errors`.
WORK = 5  # rows stepped within loops
APART = 6  # from the twin: the neurons, and then the units that carry errors
FIT = 8  # five of how well parabolas fit the inputs


class Lookup(NamedTuple):
    """A curve, as `curves` reads it."""

    table: Floats  # for each straight piece: where it starts and ends, its first value, its slope
    pieces: Floats  # [row, field, lane]: where on the curve each lane last was


class Curves(NamedTuple):
    """A user's cells."""

    neuron: Lookup
    synapse: Lookup
    bent: NDArray[np.bool_]  # [row]: whether a synapse with a curve hears it
    bowed: bool  # whether synapses have bows


class Passage(NamedTuple):
    """The targets of some neurons during a step."""

    first: Any
    last: Any
    response: Any  # how far their change takes a neuron that rested at `first`
    mean: Any
    slope: Any  # the mean slope of the curve


class Program(NamedTuple):
    """A circuit laid out in rows."""

    rows: NDArray[np.int32]
    lines: NDArray[np.uint32]  # slots of `Memory.signals`, padded to fours
    weights: Floats  # [line, lane], or if `paired`, [line // 2, lane]
    paired: bool  # two lines share each word, as bfloat16 numbers
    offsets: Floats  # [row, lane]
    kinds: Floats  # [kind, field, lane]; rows with equal parameters share an entry
    margins: Floats  # [row]: by how much its loop contracts, or 0
    shares: Integers  # [level, thread]: the first block of each thread, then the end
    knee: float  # the start of `Compression`; the headroom is 0 without compression
    headroom: float
    slew_rate: float
    curves: Curves | None
    steepness: float  # the greatest slope of the neurons' curve, from 1 to 100
    floored: bool  # whether any neuron has an EDGE
    # In time constants. A neuron that inhibits itself directly across its floor chatters for ever,
    # and short steps of this length leave a ripple of a thousandth of the floor.
    shortest: float = 1e-3


class Memory(NamedTuple):
    """Everything that a run changes."""

    state: Floats  # [side, row, field, lane]; a step writes the other side, so it can be refused
    signals: Floats  # [row, lane] as others hear them, as synapses take them, and their bows
    kinks: Floats  # [row, lane]: how far the inputs end from where their last slopes led
    sags: Floats  # [row, lane]: how far they lie below their chords mid-step
    stages: Floats  # [row, stage, lane]: scratch for loops
    highest: Floats  # [row, lane]: of the sums so far
    errors: Floats  # [thread, column]
    clock: Integers
    account: NDArray[np.float64]


class Drive(NamedTuple):
    """What comes from outside during one call: piecewise-linear inputs and noise."""

    knots: Integers
    volts: Floats  # [knot, row, lane]
    noise: Floats  # [knot, row, lane], added to the sums
    noise_start: int
    noise_period: int  # 0 without noise


class Step(NamedTuple):
    """One attempt at a step."""

    h: float  # seconds
    per_h: float
    span: float  # from the middle of the step before to its own
    old: int  # the side of `state` to read
    new: int
    start: int  # ticks
    end: int
    noise_knot: int  # the last one before the end of the step, or -1
    noise_share: float
    sagging: bool  # whether the inputs leave their chords
    ripple: float  # volts by which they may take a sum off its parabola
    bias: float  # what the twin supposes that a corner makes of that ripple
    short_error: float  # volts allowed in each short step of a direct loop


class Errors(NamedTuple):
    """The local errors of a step, in volts, for each lane or as the largest of them."""

    shape: Any  # how far the sums lie, mid-step, from what they were taken for
    lag: Any  # in a neuron that hears a unit, and takes it for a straight line
    prediction: Any  # how far the filters ended from where they were expected
    jump: Any  # in the mean alone: from the moment of crossing a floor, or the corners in a leap
    edge: Any  # the floor of a neuron that rounding alone has turned on or off


class Control(NamedTuple):
    """How steps are chosen. `tuning` sets these from the structure of a circuit.

    An error in what a neuron hears does two things: it shows in the neuron's output for a
    moment, and the part `h / filter_tau` of it stays in the filters.
    """

    adaptive: bool
    longest: int  # ticks
    budget: float  # rows to step before a time loop returns, so that Python can see an interrupt
    short_error: float  # volts allowed in each short step of a direct loop
    tolerance: float = 1.0
    wary: float = 0.0  # the part of it from which steps grow stricter
    passing: float = 1.0  # volts of error allowed in an output
    lasting: float = 1.0  # volts of error allowed into a filter in one step
    neuron_tau: float = 1.0
    filter_tau: float = 1.0  # the shortest
    input_gain: float = 1.0  # from an error in such a signal to the output that feels it most
    relayed_gain: float = 1.0  # the same for inputs, on paths that `FIRST_INPUT` leaves out
    unit_gain: float = 1.0
    filter_gain: float = 1.0
    carried_gain: float = 1.0  # from filters and loops, if all their errors should add up
    forgetting: int = 0  # ticks after which the neurons keep no trace of an error
    twinned: bool = False
    gap: float = 1.0  # errors that the gap to the twin is taken to hold
    turn: float = np.inf  # seconds: the unit of the twin's watches and rests
    looped: bool = False
    jumps: bool = False  # whether any neuron has a floor
    loud: bool = False  # whether steps must stop at each knot of the noise


class Samples(NamedTuple):
    """Where to stop, and what to record there."""

    stops: Integers
    rows: Integers  # the row of `out` for each stop, or -1
    places: NDArray[np.uint32]  # in a side of `Memory.state`, for each column of `out`
    out: NDArray[np.float64]
    errors: NDArray[np.float64]  # [stop]: the estimate, in volts
