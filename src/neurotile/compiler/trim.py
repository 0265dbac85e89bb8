"""Chooses words and time constant codes from a calibration, once every part has its place."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.compiler.assemble import filters_of, synapse_places
from neurotile.compiler.balance import balance
from neurotile.compiler.design import REFERENCE_SOURCE, Design, Ints, ints, starts_of
from neurotile.compiler.fit import Fit
from neurotile.compiler.lower import Lowered
from neurotile.machine import Calibration, Settings

_CANCELLING = 2e-3  # large words that cancel also magnify the error of their measurement
_FIRST_WORDS = 64  # how many words are tried for the first synapse of a pair
_TRIALS = 1 << 20  # held in memory at once


class Taus(NamedTuple):
    """Time constants in seconds, as they were asked for and as the machine has them."""

    wanted: Floats
    actual: Floats


class Trimmed(NamedTuple):
    """A design with its final words, and what the machine will really do with them."""

    design: Design
    gains: Floats  # of each synapse; a neuron's offset counts with its threshold
    taus: Taus  # of each filter


def trim(settings: Settings, fit: Fit, lowered: Lowered, calibration: Calibration) -> Trimmed:
    """Rewrite the weights and time constants of `settings` to suit the measured parts."""
    design, machine = fit.packing.design, fit.machine
    synapses, places = design.synapses, synapse_places(fit)
    offsets = calibration.offsets[fit.places]
    threshold = (synapses.source == REFERENCE_SOURCE) & (synapses.copy == 0)
    offset = threshold * offsets[synapses.neuron] / machine.reference

    # The synapses that bring one signal to one neuron are consecutive, and are chosen together.
    keys = np.column_stack([synapses.neuron, synapses.source, synapses.tau])
    first = np.flatnonzero(np.diff(keys, axis=0, prepend=-2).any(axis=1))
    sizes = np.diff(first, append=len(synapses))
    wanted = np.add.reduceat(synapses.wanted - offset, first)
    words, gains = synapses.word.copy(), np.zeros(len(synapses))
    for size in np.unique(sizes):
        groups = np.flatnonzero(sizes == size)
        trials = calibration.gains.shape[-1] * (_FIRST_WORDS if size > 1 else 1)
        for batch in np.array_split(groups, min(len(groups), len(groups) * trials // _TRIALS + 1)):
            rows = first[batch, None] + np.arange(size)
            measured = calibration.gains[tuple(axis[rows] for axis in places)].astype(float)
            words[rows] = _nearest(measured, words[rows], wanted[batch])
            gains[rows] = _gains_of(measured, words[rows])

    # One synapse alone is coarse, so its neuron's other errors decide which way it rounds.
    errors = np.add.reduceat(gains, first) - wanted
    others, changes = words[first], np.zeros(len(first))
    lone = np.flatnonzero((sizes == 1) & (calibration.gains_ok[places] & ~threshold)[first])
    for batch in np.array_split(lone, len(lone) * calibration.gains.shape[-1] // _TRIALS + 1):
        at = first[batch]
        measured = calibration.gains[tuple(axis[at] for axis in places)].astype(float)
        others[batch] = _other_side(measured, words[at], wanted[batch])
        changes[batch] = _gains_of(measured, others[batch]) - gains[at]
    starts = starts_of(synapses.neuron[first], design.neurons)
    flipped = balance(errors, errors + changes, starts, ints(threshold[first]), machine)
    words[first[flipped]] = others[flipped]
    gains[first] += changes * flipped

    settings.weights[places] = words
    trimmed = replace(design, synapses=replace(synapses, word=words))
    return Trimmed(trimmed, gains + offset, _trim_taus(settings, fit, lowered, calibration))


def _gains_of(measured: Floats, words: Ints) -> Floats:
    return np.take_along_axis(measured, words[..., None], axis=-1)[..., 0]


def _nearest(measured: Floats, words: Ints, wanted: Floats) -> Ints:
    """The words of [group, synapse] whose `measured` gains add up nearest to `wanted`.

    Every two synapses of a group in turn are searched together, starting from `words`.
    """
    group = np.arange(len(words))
    if words.shape[1] == 1:
        error = np.abs(measured[:, 0] - wanted[:, None])
        error[group, words[:, 0]] -= 1e-6  # a tie keeps the nominal word
        return ints(error.argmin(axis=1))[:, None]
    for one, other in combinations(range(words.shape[1]), 2):
        gains = _gains_of(measured, words)
        rest = wanted - gains.sum(axis=1) + gains[:, one] + gains[:, other]
        options = np.argsort(np.abs(measured[:, one] - gains[:, one, None]))[:, :_FIRST_WORDS]
        firsts = np.take_along_axis(measured[:, one], options, axis=1)[:, :, None]
        seconds = measured[:, other, None]
        error = np.abs(firsts + seconds - rest[:, None, None])
        error += _CANCELLING * (np.abs(firsts) + np.abs(seconds) - np.abs(firsts + seconds))
        option, words[:, other] = np.divmod(error.reshape(len(words), -1).argmin(1), error.shape[2])
        words[:, one] = options[group, option]
    return words


def _other_side(measured: Floats, words: Ints, wanted: Floats) -> Ints:
    """The nearest word past `wanted`, as seen from `words`; where there is none, `words`."""
    errors = measured - wanted[:, None]
    past = (errors * _gains_of(errors, words)[:, None] < 0) & (measured != 0)
    past &= measured * wanted[:, None] >= 0
    nearest = np.where(past, np.abs(errors), np.inf).argmin(axis=1)
    return ints(np.where(past.any(axis=1), nearest, words))


def _trim_taus(settings: Settings, fit: Fit, lowered: Lowered, calibration: Calibration) -> Taus:
    """Give each filter the code nearest to what the connections that use it asked for."""
    taus, firsts = fit.machine.switch.taus, list(lowered.first_source.values())
    total, count = np.zeros((2, len(firsts), len(taus)))  # [source, code]
    for connection, code in zip(lowered.network.connections, lowered.tau_codes, strict=True):
        if connection.tau is not None:
            origin = firsts.index(lowered.first_source[connection.source.name])
            total[origin, code] += connection.tau
            count[origin, code] += 1
    filters = filters_of(fit)
    at = np.searchsorted(firsts, filters.source, "right") - 1, filters.tau
    wanted, measured = total[at] / count[at], np.outer(calibration.taus[filters.site], taus)
    codes = ints(np.abs(measured - wanted[:, None]).argmin(axis=1))
    settings.filter_tau[filters.site] = codes
    return Taus(wanted, _gains_of(measured, codes))
