"""Lays a circuit out in rows for the kernels."""

from dataclasses import astuple
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from neurotile.machine.curve import steepest
from neurotile.machine.transfer import ceiling_of, curve_of, span_of
from neurotile.sim.circuit import ARRIVED, Circuit
from neurotile.sim.solver import layout as at
from neurotile.sim.solver.curves import new_lookup
from neurotile.sim.solver.layout import Curves, Floats, Integers, Program
from neurotile.sim.solver.vector import COLUMNS, LANES, zeros
from neurotile.sim.stability import margins
from neurotile.sim.structure import Structure, analyse, masked, owners

_BLOCK_COST = 24  # lines that take as long as the rest of a block's step
_STEEPEST = 100.0  # a steeper piece of a curve counts as a jump
_THREAD_WORK = 30_000  # lines a level from which a thread gains more than its waiting costs


class Plan(NamedTuple):
    """A program, and what is needed to talk to it."""

    program: Program
    slots: Integers  # row * LANES + lane, for each signal of the circuit
    direct: Structure  # of the units, leaving out what they hear from filters
    margins: NDArray[np.float64]  # [unit], as `stability` gives them
    carries: bool  # whether a step's error can last: a unit drives a filter, or is in a loop
    foresees: bool  # whether the blocks have their lines from `FIRST_INPUT` on


def plan(circuit: Circuit, threads: int, *, exactly: bool) -> Plan:
    """Lay out a circuit for `threads` threads, or fewer if not `exactly` and it is small."""
    channels, gains, filters = circuit.channels, circuit.gains, circuit.filters
    fast = np.r_[0 : filters.start, filters.stop : circuit.units]
    is_fast = np.zeros(channels + circuit.units, dtype=bool)
    is_fast[channels + fast] = True
    hears = masked(gains, is_fast[gains.indices] & is_fast[channels:][owners(gains)])[:, channels:]
    direct = analyse(hears)

    first_block = -(-channels // LANES)
    slots = np.arange(channels + circuit.units)
    place, group, flags = _blocks(circuit, fast, hears, direct)
    slots[channels + fast] = first_block * LANES + place
    first_bank = first_block + len(group)
    place, owner = _banks(slots[gains.indices[gains.indptr[filters]]])
    slots[channels:][filters] = first_bank * LANES + place

    rows = np.zeros((first_bank + len(owner), COLUMNS), dtype=np.int32)
    blocks, row_of = rows[first_block:first_bank], slots[channels:] // LANES
    banks = first_bank + np.searchsorted(owner, np.arange(len(rows) + 1))
    rows[:, at.FIRST_BANK], rows[:, at.END_BANK] = banks[:-1], banks[1:]
    blocks[:, at.END_GROUP] = first_block + np.searchsorted(group, group, "right")
    blocks[:, at.FLAGS] = flags
    rows[row_of[filters.stop :], at.FLAGS] |= at.LINEAR
    outward = direct.level[owners(hears)] != direct.level[hears.indices]
    rows[row_of[hears.indices[outward]], at.FLAGS] |= at.HEARD

    offsets = zeros(len(rows))
    offsets.flat[slots[channels:]] = circuit.offsets
    kinds = _kinds(circuit, slots[channels:], rows)
    carries = bool((flags & at.LOOP).any() or (owner >= first_block).any())
    foreseen = _from_inputs(circuit) if carries else None
    lines, weights = _lines(circuit, slots, is_fast, direct, rows, foreseen)

    level = np.zeros(len(rows), dtype=np.int64)
    level[row_of] = direct.level
    shares = first_block + _shares(blocks, group, level[first_block:first_bank], threads, exactly)
    stable, least = margins(circuit, direct), np.ones(len(rows), np.float32)
    if (flags & at.LOOP).any():
        np.minimum.at(least, row_of, stable * ~_slewing(circuit))
    knee, headroom = astuple(circuit.compression) if circuit.compression else (0.0, 0.0)
    weights, paired = _paired(weights)
    program = Program(
        rows=rows,
        lines=lines,
        weights=weights,
        paired=paired,
        offsets=offsets,
        kinds=kinds,
        margins=least,
        shares=shares,
        knee=knee,
        headroom=headroom,
        slew_rate=min(circuit.slew_rate, 1e30),
        curves=_curves(circuit, slots[channels:], lines, len(rows)),
        steepness=min(max(steepest(circuit.machine.neuron.curve), 1.0), _STEEPEST),
        floored=bool(kinds[:, at.EDGE].any()),
    )
    return Plan(program, slots, direct, stable, carries, foreseen is not None)


def _from_inputs(circuit: Circuit) -> csr_array | None:
    """The gains `[unit, channel]` of the sums, straight or through a wire, if they are linear."""
    if circuit.machine.synapse.curve:
        return None
    channels, wires = circuit.channels, circuit.filters.stop
    gains = circuit.gains[:, :channels]
    if wires < circuit.units:
        gains = gains + circuit.gains[:, channels + wires :] @ gains[wires:]
    listener = owners(gains)
    return masked(gains, (listener < circuit.neurons) | (listener >= wires))


def _runs(*keys: NDArray[np.generic]) -> Integers:
    """Number the runs of equal keys."""
    change = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return np.append(0, np.cumsum(change))[: len(keys[0])]


def _rank(run: NDArray[np.integer]) -> Integers:
    """The place of each element within its run."""
    return np.arange(len(run)) - np.searchsorted(run, run)


def _slewing(circuit: Circuit) -> NDArray[np.bool_]:
    """The units whose slew rate can bind."""
    chip, found = circuit.machine.neuron, np.zeros(circuit.units, bool)
    if circuit.slew_rate < np.inf:
        swings = circuit.ceilings * np.ptp(span_of(chip)) / ceiling_of(chip)
        found[: circuit.neurons] = circuit.slew_rate * circuit.taus[: circuit.neurons] < swings
    return found


def _blocks(
    circuit: Circuit, fast: Integers, hears: csr_array, direct: Structure
) -> tuple[Integers, Integers, Integers]:
    """Put the units of one level, tile and sort together, since they share their lines.

    Return each unit's slot counted from the first block, and for each block its group (a
    loop, a quad or itself) and its flags.
    Blocks come in order of level, with the loops of each last.
    """
    short = direct.looped | _slewing(circuit)
    tile = np.minimum(fast, circuit.neurons) // circuit.machine.neuron.neurons  # wires come last
    if short.any():  # tiles are split in two, so join the parts of those that share their lines
        tile = _alike(circuit, fast, tile, np.zeros(tile.max() + 1, np.int64))[tile]
    keys = tile, short[fast], direct.level[fast]
    order = np.lexsort(keys)
    run = _runs(*(key[order] for key in keys))
    rank = _rank(run)
    block, lane = np.zeros((2, circuit.units), dtype=np.int64)
    block[fast[order]], lane[fast[order]] = _runs(run, rank // LANES), rank % LANES

    count = int(block.max()) + 1
    listener, source = owners(hears), hears.indices
    inner = direct.component[listener] == direct.component[source]
    joined = (np.ones(inner.sum(), bool), (block[listener[inner]], block[source[inner]]))
    _, group = connected_components(csr_array(joined, shape=(count, count)), directed=False)
    level, looped = np.zeros(count, np.int64), np.zeros(count, bool)
    level[block[fast]], looped[block[fast]] = direct.level[fast], short[fast]
    group = np.where(looped, count + group, _alike(circuit, fast, block[fast], level))
    order = np.lexsort((group, level))
    run, looped = _runs(group[order]), looped[order]
    rank = _rank(run)
    in_quad = ~looped & (rank < np.bincount(run)[run] // 4 * 4)
    group = _runs(run, np.where(looped, 0, np.where(in_quad, rank // 4, rank)))
    flags = at.LOOP * looped + at.QUAD * (in_quad & (rank % 4 == 0))
    return np.argsort(order)[block[fast]] * LANES + lane[fast], group, flags


def _alike(circuit: Circuit, fast: Integers, block: Integers, level: Integers) -> Integers:
    """For each block, the first of its level that hears the same signals.

    They are compared by a random fingerprint. A false match would only cost time.
    """
    members = csr_array((np.ones(len(fast), bool), (block, fast)), (len(level), circuit.units))
    heard = members @ circuit.gains.astype(bool)
    heard.sort_indices()
    prints = heard @ np.random.default_rng(0).random(heard.shape[1]) + 1j * level
    _, first, which = np.unique(prints, return_index=True, return_inverse=True)
    return first[which]


def _banks(sources: Integers) -> tuple[Integers, Integers]:
    """Each filter's slot counted from the first bank, and the row that owns each bank."""
    order = np.argsort(sources, kind="stable")
    copy = np.empty_like(sources)
    copy[order] = _rank(sources[order])
    copies = int(copy.max(initial=0)) + 1
    banks, bank = np.unique(sources // LANES * copies + copy, return_inverse=True)
    return bank * LANES + sources % LANES, banks // copies


def _kinds(circuit: Circuit, slots: Integers, rows: NDArray[np.int32]) -> Floats:
    """The distinct sets of parameters. Few of them means less to fetch in every step."""
    fields = np.zeros((len(rows), at.EDGE + 1, LANES), dtype=np.float32)
    fields[:, at.RATE], fields[:, at.TOP] = 1 / circuit.machine.neuron.tau, 1
    row, lane = np.divmod(slots, LANES)
    fields[row[circuit.filters], at.RATE] = 0  # a bank's spare lanes never move
    fields[row, at.RATE, lane] = 1 / circuit.taus
    row, lane = row[: circuit.neurons], lane[: circuit.neurons]
    fields[row, at.FLOOR, lane] = np.minimum(circuit.floors, circuit.ceilings)
    if circuit.floors.any():
        hears = np.diff(circuit.gains[: circuit.neurons, circuit.channels :].indptr) > 0
        fields[row, at.EDGE, lane] = fields[row, at.FLOOR, lane] * hears
    fields[row, at.TOP, lane] = np.maximum(circuit.limits.sums, 0)
    fields[row, at.ARRIVAL, lane] = circuit.limits.outputs - ARRIVED
    chip = circuit.machine.neuron
    span = np.outer(span_of(chip), circuit.ceilings / ceiling_of(chip))
    fields[row, at.LOWEST, lane], fields[row, at.HIGHEST, lane] = span
    whole = fields.reshape(len(rows), -1).view(f"V{fields[0].nbytes}").ravel()
    _, first, kind = np.unique(whole, return_index=True, return_inverse=True)
    order = np.argsort(first)  # in the order of use
    rows[:, at.KIND] = np.argsort(order)[kind]
    kinds = zeros(len(first), at.EDGE + 1)
    kinds[:] = fields[first[order]]
    return kinds


def _curves(
    circuit: Circuit, slots: Integers, lines: NDArray[np.uint32], rows: int
) -> Curves | None:
    """The look-ups of a machine with a curve. Its other cell may still be the built-in one."""
    chip, bend = circuit.machine.neuron, circuit.machine.synapse.curve
    if not (chip.curve or bend):
        return None
    floors, scales, neurons = zeros(rows), zeros(rows), slots[: circuit.neurons]
    floors.flat[neurons], scales.flat[neurons] = circuit.floors, circuit.ceilings / ceiling_of(chip)
    heard = np.zeros((3, rows, LANES), np.float32)
    heard.flat[lines] = bool(bend)
    synapse = new_lookup(bend or curve_of(chip), zeros(rows), heard[1])
    neuron = new_lookup(curve_of(chip), floors, scales)
    return Curves(neuron, synapse, heard[1].any(axis=1), circuit.bows is not None)


def _lines(
    circuit: Circuit,
    slots: Integers,
    is_fast: NDArray[np.bool_],
    direct: Structure,
    rows: NDArray[np.int32],
    foreseen: csr_array | None,
) -> tuple[NDArray[np.uint32], Floats]:
    """The signals that each block hears and its dense weights: first from outside its loop.

    The gains that are `foreseen` follow those of all blocks.
    """
    channels = circuit.channels
    gains = masked(circuit.gains, is_fast[channels:][owners(circuit.gains)])
    listener, signal, values = owners(gains), gains.indices, gains.data
    if (bows := circuit.bows) is not None:
        listener, signal = np.append(listener, owners(bows)), np.append(signal, bows.indices)
        values = np.append(values, bows.data)
    component = np.append(np.full(channels, -1, dtype=np.int32), direct.component)
    inner = component[channels:][listener] == component[signal]
    slots = slots.astype(np.int32)
    source = slots[signal]
    if circuit.bent.any():
        source[(listener < circuit.neurons) & circuit.bent[signal]] += len(rows) * LANES
        source[gains.nnz :] += len(rows) * LANES
    row, lane = np.divmod(slots[channels:][listener], LANES)
    count = len(rows)
    member, width = np.zeros(count, np.int32), np.ones(3 * count, np.int32)
    quads = np.flatnonzero(rows[:, at.FLAGS] & at.QUAD)
    member[quads[:, None] + np.arange(4)], width[2 * quads] = np.arange(4), 4
    member = member[row]
    part = 2 * (row - member) + inner
    if foreseen is not None:
        row, lanes = np.divmod(slots[channels:][owners(foreseen)], LANES)
        part, member = np.append(part, 2 * count + row), np.append(member, 0 * row)
        source, lane = np.append(source, foreseen.indices), np.append(lane, lanes)
        values = np.append(values, foreseen.data)

    heard = csr_array((np.ones(len(part), bool), (part, source)), (3 * count, 3 * count * LANES))
    starts = np.append(0, np.cumsum(-(-np.diff(heard.indptr) * width // 4) * 4))
    for column, first in ((at.FIRST_LINE, 0), (at.LOOP_LINE, 1), (at.END_LINE, 2)):
        rows[:, column] = starts[first::2][:count]
    rows[:, at.FIRST_INPUT], rows[:, at.END_INPUT] = starts[2 * count : -1], starts[-count:]
    owner = owners(heard)
    heard.data = (starts[owner] + _rank(owner) * width[owner]).astype(np.int32)
    lines = np.zeros(starts[-1], dtype=np.uint32)  # padding hears slot 0, with no weight
    lines[heard.data] = heard.indices
    weights = zeros(len(lines))
    if heard.nnz:
        weights[heard[part, source] + member, lane] = values
    return lines, weights


def _paired(weights: Floats) -> tuple[Floats, bool]:
    """Halve the memory that each step reads, if that rounds no weight."""
    words = weights.view(np.uint32)
    if (words & 0xFFFF).any():
        return weights, False
    pairs = zeros(len(weights) // 2)
    np.bitwise_or(words[::2], words[1::2] >> 16, out=pairs.view(np.uint32))
    return pairs, True


def _shares(
    blocks: NDArray[np.int32], group: Integers, level: Integers, threads: int, exactly: bool
) -> Integers:
    """Divide each level among the threads, evenly by work and never inside a group."""
    work = np.append(0, np.cumsum(blocks[:, at.END_LINE] - blocks[:, at.FIRST_LINE] + _BLOCK_COST))
    bounds = np.append(np.unique(level, return_index=True)[1], len(level))
    if not exactly:
        threads = max(1, min(threads, int(work[-1]) // (len(bounds) * _THREAD_WORK // 2)))
    cuts = np.searchsorted(work, np.linspace(work[bounds[:-1]], work[bounds[1:]], threads + 1).T)
    return np.ascontiguousarray(np.searchsorted(group, np.append(group, len(group))[cuts]))
