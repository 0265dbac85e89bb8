"""One kernel, cut into blocks that fit a bank, with a scale and a word for every weight.

A neuron gives one window of one row's sum, riding on half its range. One code holds a weight to
about 10%, so a row takes several neurons, its *slices*. Each holds, magnified, what the ones before
it left over, and the host adds them up. A kernel that leaves room is held several times, and the
copies share the positions.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurotile._checks.arrays import Array, Floats, Ints
from neurotile.frontends.trained.passes.frame import Frame
from neurotile.library.layers.gains import Gains, nearest_word
from neurotile.machine import Calibration

_VALUES = 1 << 23  # of the examples that scales are fitted to
_TYPICAL_GAIN = 4  # of the smallest
# Shares of the neurons' range:
_MIDDLE = 0.47  # where a neuron rests
_SWING = 0.3  # how far the samples take it from there
_CANCELLED = 0.35  # the most that the resting inputs may add, which mismatch would multiply
_MARGIN = 0.04  # the least room that an input has on each side
_STIR = 0.05  # each input is taken to move by this much, even if it never did


class Load(NamedTuple):
    """The blocks that the machine holds at one time, and their places."""

    blocks: slice
    channels: Ints  # [block, term]
    neurons: Ints  # [block, slice, row], of the frame's population
    sites: Ints  # [block, slice, row, term]; the last term is the reference


@dataclass(frozen=True, eq=False, kw_only=True)
class Tiling:
    """Inputs are `rest + gain * (value - mean)` volts. `scale` turns readings back into values."""

    copies: int
    mean: Floats  # [group and term]
    base: Floats  # [group and row]: the product for that mean
    columns: Ints  # [block, term]: which of [copy, group, term]
    rows: Ints  # [block, row]: which of [copy, group, row]
    gain: Floats  # [block, term]; 0 for padding
    rest: Floats  # [block, term]
    words: Array  # as `Load.sites`
    scale: Floats  # [block, slice, row]; 0 for padding

    def loads(self, frame: Frame) -> Iterator[Load]:
        """In order."""
        (banks, neurons, lines), (count, slices, rows) = frame.shape, self.scale.shape
        terms = self.columns.shape[1]
        most = banks * min(lines // terms, neurons // (slices * rows))
        for first in range(0, count, most):
            seat, bank = np.divmod(np.arange(min(most, count - first))[:, None], banks)
            line = seat * terms + np.arange(terms)
            neuron = seat * slices * rows + np.arange(slices * rows)
            heard = np.column_stack([line, np.full(len(line), lines)])
            sites = frame.sites[bank[..., None], neuron[..., None], heard[:, None]]
            yield Load(
                slice(first, first + len(bank)),
                bank * lines + line,
                (bank * neurons + neuron).reshape(-1, slices, rows),
                sites.reshape(-1, slices, rows, terms + 1),
            )


Probe = Callable[[Tiling, Load], Floats]
"""Measures the volts that each volt on a line gives: `[block, slice, row, term]`."""


def tile(
    frame: Frame,
    kernel: Floats,
    patches: Floats,
    slices: int,
    positions: int,
    chips: Calibration | Probe | None,
) -> Tiling:
    """For `kernel[group, row, term]`, which meets inputs like `patches[group, term, example]`."""
    gains, (banks, neurons, lines) = Gains(frame.machine), frame.shape
    (groups, height, width), mean = kernel.shape, patches.mean(axis=2)
    terms, rows = _pieces(width, lines), _pieces(height, neurons // slices)
    room = banks * min(lines // terms.shape[1], neurons // (slices * rows.shape[1]))
    copies = int(np.clip(room // (groups * len(rows) * len(terms)), 1, positions))
    copy, group, across, down = np.indices((copies, groups, len(rows), len(terms))).reshape(4, -1)
    rows, terms, group = rows[across], terms[down], group[:, None]
    left = kernel[group[..., None], rows[..., None], terms[:, None]]
    left = left * ((rows >= 0)[..., None] & (terms >= 0)[:, None])
    examples = max(_VALUES // max(rows.size, terms.size), 64)
    moves = (patches[..., :examples] - mean[..., None])[group, terms]
    gain, rest = _input_scales(gains, left, moves)
    first = copy[:, None] * groups + group
    tiling = Tiling(
        copies=copies,
        mean=mean.ravel(),
        base=(kernel @ mean[..., None]).ravel(),
        columns=first * width + terms.clip(0),
        rows=first * height + rows.clip(0),
        gain=gain,
        rest=rest,
        words=np.zeros((len(left), slices, rows.shape[1], terms.shape[1] + 1), np.uint16),
        scale=np.zeros((len(left), slices, rows.shape[1])),
    )
    left = np.divide(left, gain[:, None], np.zeros_like(left), where=gain[:, None] > 0)
    for load in tiling.loads(frame):
        volts = moves[load.blocks] * gain[load.blocks, :, None]
        _round(gains, frame, tiling, load, left[load.blocks], volts, chips)
    return tiling


def _pieces(size: int, most: int) -> Ints:
    """The numbers up to `size`, in rows of at most `most`. -1 fills the last."""
    count = -(-size // most)
    return np.pad(np.arange(size), (0, -size % count), constant_values=-1).reshape(count, -1)


def _input_scales(gains: Gains, weights: Floats, moves: Floats) -> tuple[Floats, Floats]:
    """As many volts as fit, short of making the weights too small to hold; and the rest."""
    rectifier, step = gains.rectifier, gains.rectifier.input_step
    top, swing = rectifier.input_limit, _SWING * rectifier.output_limit
    reach = np.abs(weights @ moves).max(axis=2, keepdims=True)
    moving = reach > 1e-9 * reach.max()
    scaled = np.divide(weights * swing, reach, np.zeros_like(weights), where=moving)
    heard = np.count_nonzero(scaled, axis=1)
    wanted = np.sqrt(np.square(scaled).sum(axis=1) / heard.clip(1)) / (
        _TYPICAL_GAIN * gains.smallest
    )
    low, span = moves.min(axis=2), np.ptp(moves, axis=2)
    usual = np.median(span[span > 0]) if span.any() else 1.0
    most = (1 - 4 * _MARGIN) * top / np.where(span > 0, span, np.where(heard, 1e-30, usual))
    gain = np.where(heard, np.minimum(wanted, most), most) * weights.any(axis=1)
    return gain, np.rint((_MARGIN * top - 1.1 * gain * low.clip(None, 0)) / step) * step


def _round(
    gains: Gains,
    frame: Frame,
    tiling: Tiling,
    load: Load,
    left: Floats,
    volts: Floats,
    chips: Calibration | Probe | None,
) -> None:
    """Fill in the words and scales of one load, for the weights `left` on the `volts`."""
    machine, rectifier, rest = frame.machine, gains.rectifier, tiling.rest[load.blocks, None]
    code, top, slope = machine.synapse.gains, rectifier.output_limit, rectifier.slope
    reference = machine.reference / rectifier.synapse_gain

    def nearest(sites: Ints, wanted: Floats) -> tuple[Array, Floats]:
        if not isinstance(chips, Calibration):
            words: Array = code.encode(wanted / slope)
            return words, code.decode(words) * slope
        table: Array = chips.gains.reshape(machine.synapses, -1)[sites] * slope
        words = nearest_word(table, wanted)
        return words, np.take_along_axis(table, words[..., None], axis=-1)[..., 0]

    for number in range(tiling.scale.shape[1]):
        stirred = _STIR * rectifier.input_limit * np.linalg.norm(left, axis=2)
        resting = np.maximum(np.abs((left * rest).sum(axis=2)), np.linalg.norm(left * rest, axis=2))
        scale = np.maximum(np.abs(left @ volts).max(axis=2), stirred) / (_SWING * top)
        scale = np.maximum(scale, resting / (_CANCELLED * top))
        scale = np.maximum(scale, np.abs(left).max(axis=2) / gains.largest)
        words, sites = tiling.words[load.blocks, number], load.sites[:, number]
        wanted = left / np.where(scale > 0, scale, 1)[..., None]
        words[..., :-1], held = nearest(sites[..., :-1], wanted)
        bias = _MIDDLE * top - (held * rest).sum(axis=2)
        words[..., -1] = nearest(sites[..., -1], bias / reference)[0]
        if callable(chips):
            held = chips(tiling, load)[:, number]
        if chips:  # a neuron's slope errs for all its weights alike, so the host can undo that
            power, along = np.square(held).sum(axis=2), (held * left).sum(axis=2)
            scale = np.divide(along, power, 0 * along, where=power > gains.smallest**2 / 4)
        tiling.scale[load.blocks, number] = scale
        left = left - held * scale[..., None]
