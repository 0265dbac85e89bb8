"""Measures every synapse's gains and every neuron's offset, a few words at a time.

A gain is a sum of mirrors times a range, in each sign path. So each mirror is measured in one
range, and each range with all mirrors on. The reading that this leaves over, and that of the word
zero, check for stuck mirrors. A stuck range shows in two ranges that read alike.
"""

import numpy as np

from neurotile._checks.arrays import Floats, Ints, Mask
from neurotile._display.progress import Report
from neurotile.learn.calibration.method import Gains, Measurements, Method
from neurotile.learn.calibration.rig import median
from neurotile.machine import GainCode

_OUTLIER = 2.0  # a gain this many times off, and far beyond the general spread, is a fault
_USUAL = 10.0  # times the median error, within which a reading is sound
_STUCK = 0.2  # short of what the weakest of three mirrors adds when it is stuck on


def measure_synapses(method: Method, usable: Mask, report: Report) -> Measurements:
    """Measure all synapses at once, with each line of a tile on a channel of its own."""
    rig = method.rig
    machine, code = rig.machine, rig.machine.synapse.gains
    basis, lines = _basis(code), np.arange(machine.lines)
    forest, fed = rig.feed_lines(usable)
    method.fit_neurons(forest, fed)
    settings = rig.wire(forest)
    found = np.empty((machine.tiles, machine.lines, machine.neuron.neurons, len(basis)), np.float32)
    offsets = np.empty((len(basis), machine.neurons))
    for turn in range(len(basis)):
        # The lines take the words in turn, so that half of them can always bias the neurons.
        which = (turn + lines) % len(basis)
        settings.weights[:] = basis[which, None] * fed[:, :, None]
        rig.load(forest, settings, machine.lines)
        nominal = rig.gains[basis[which]]
        slopes, offsets[turn] = method.slopes(nominal, fed), method.offsets(nominal)
        found[:, lines, :, which] = slopes.reshape(machine.lines, machine.tiles, -1)
        report((turn + 1) / len(basis))
    found /= machine.neuron.slope
    gains = _all_words(code, found)
    working = _working(method, basis, found, gains) & fed[:, :, None]
    # The line of a broken synapse is left idle, where a mirror that is stuck on still hears it.
    stuck = np.nansum(found[..., basis == 0] * ~working[..., None], axis=(1, 3)).ravel()
    offsets = _sound_mean(offsets) / machine.neuron.slope + method.idle * stuck
    return Measurements(gains, working, fed, offsets)


def _sound_mean(offsets: Floats) -> Floats:
    """The mean over the turns, without outliers.

    Each line takes each word in both signs, so a mean cancels the lines' own offsets, which the
    large words magnify. A median does not.
    """
    middle = median(offsets, 0)
    errors = offsets - middle
    sound = np.abs(errors) <= _USUAL * median(np.abs(errors), 0)
    return np.asarray(middle + np.where(sound, errors, 0).sum(0) / np.maximum(sound.sum(0), 1))


def _unit_range(code: GainCode) -> int:
    """The range in which single mirrors are measured: their gains there are nearest to 1."""
    middle = np.exp(np.log(code.mirrors).mean())
    return int(np.abs(np.log(np.maximum(np.array(code.ranges) * middle, 1e-12))).argmin())


def _basis(code: GainCode) -> Ints:
    """The words to measure, with alternating signs: whole ranges, single mirrors, and zero."""
    count = len(code.mirrors)
    words = [which << count | (1 << count) - 1 for which in range(len(code.ranges))]
    words += [_unit_range(code) << count | 1 << bit for bit in range(count)] + [0] * bool(count)
    return np.array([word | sign << code.bits for word in words for sign in (0, 1)], np.int64)


def _all_words(code: GainCode, found: Gains) -> Gains:
    """The gain of every word, from those of the basis."""
    paths = found.reshape(*found.shape[:-1], -1, 2).swapaxes(-1, -2)  # [..., sign, basis]
    gains, count = paths[..., : len(code.ranges), None], len(code.mirrors)
    if count:
        bits = (np.arange(1 << count) >> np.arange(count)[:, None] & 1).astype(np.float32)
        sums = paths[..., len(code.ranges) : -1] @ bits
        with np.errstate(invalid="ignore", divide="ignore"):
            gains = gains * (sums / sums[..., -1:])[..., None, :]
    gains = gains.reshape(*found.shape[:-1], -1)
    return np.where(np.tile(code.table, 2) > 0, gains, np.float32(0))


def _working(method: Method, basis: Ints, found: Gains, gains: Gains) -> Mask:
    """Which synapses behave as mismatched copies of the design, with no bit stuck."""
    machine, code = method.rig.machine, method.rig.machine.synapse.gains
    nominal = code.decode(basis).astype(np.float32)
    # The gain that two codes of the ADC stand for, and the relative error of a measurement.
    resolution = 2 * max(method.sum_step, 1e-3) / (method.swing * machine.neuron.slope)
    tolerance = 0.03 + 8 * max(method.sum_step, machine.dac.step) / method.span

    def alike(one: Gains, other: Gains, part: float = tolerance) -> Mask:
        return np.asarray(np.abs(one - other) < part * np.abs(other) + 8 * resolution)

    resolved = np.abs(nominal) > 4 * resolution
    working = _within_spread(found[..., resolved] / nominal[resolved])
    working &= alike(found[..., ~resolved], nominal[~resolved]).all(axis=-1)
    # The mirrors add up, but only roughly where their mismatch depends on the signal.
    with np.errstate(invalid="ignore", divide="ignore"):
        excess = np.abs(gains[..., basis] / found - 1)[..., resolved].max(axis=-1, initial=0)
    usual = float(np.fmin(_USUAL * median(excess.ravel(), 0), _STUCK))
    working &= alike(gains[..., basis], found, max(tolerance, usual)).all(axis=-1)
    # Wide mismatch can hide a gain from the wrong range, but not that a bit changes nothing.
    ranged = np.arange(2 * len(code.ranges))  # the start of the basis: [range, sign]
    for bit in range(code.bits - len(code.mirrors)):
        flipped = ranged ^ 2 << bit
        if (resolved[ranged] & (nominal[ranged] ** 2 > (_OUTLIER * nominal[flipped]) ** 2)).any():
            working &= ~alike(found[..., ranged], found[..., flipped]).all(axis=-1)
    return working


def _within_spread(ratios: Gains) -> Mask:
    """Which synapses have no outlier among their gains over the nominal ones."""
    with np.errstate(invalid="ignore", divide="ignore"):
        errors = np.log(ratios)
    errors -= median(errors, (1, 3))[:, None, :, None]  # the neuron's slope, and the corner
    spread = 1.4826 * float(median(np.abs(errors[..., ::3]).ravel(), 0))  # a robust σ
    return np.asarray((np.abs(errors) < np.fmax(np.log(_OUTLIER), 6 * spread)).all(axis=-1))
