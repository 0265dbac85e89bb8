"""A trace as the page holds it: thinned without losing its peaks, at 16 bits a value."""

from typing import Any

import numpy as np

from neurotile._checks.arrays import Floats, Ints
from neurotile._checks.names import lookup
from neurotile.errors import ParameterError
from neurotile.machine import Symbols
from neurotile.sim.stimulus import Inputs, Stimulus
from neurotile.sim.trace import Trace

_MAX_VALUES = 2_000_000
_MAX_FRAMES = 20_001
_LEVELS = 65535


def activity(trace: Trace, inputs: Inputs | None, symbols: Symbols) -> dict[str, Any]:
    """The frames of a trace, and of the inputs that caused it."""
    if not isinstance(trace, Trace) or not len(trace.t) or not trace.names:
        raise ParameterError(f"trace must be a Trace with samples, from simulate, not {trace!r}")
    neurons = np.concatenate([_neurons(trace, name, symbols) for name in trace.names])
    channels = 0 if inputs is None else symbols.channels
    frames = min(max(_MAX_VALUES // max(len(neurons) + channels, 1), 2), _MAX_FRAMES)
    stride = 1 if len(trace.t) <= frames else -(-len(trace.t) // (frames // 2))
    outputs = np.hstack([thinned(trace[name], stride) for name in trace.names])
    np.nan_to_num(outputs, False, 0, 0, 0)
    applied = None
    if channels:
        applied = _levels(thinned(Stimulus(symbols.inputs, inputs).at(trace.t), stride))
    return {
        "times": thinned(trace.t[:, None], stride).ravel().tolist(),
        "stride": stride,
        "busiest": len(outputs) - 1 - int(np.abs(outputs).sum(axis=1)[::-1].argmax()),
        "neurons": neurons,
        "outputs": _levels(outputs),
        "inputs": applied,
    }


def thinned(values: Floats, stride: int) -> Floats:
    """Two rows for every `stride`: the lowest and the highest, in the order of their trend."""
    if stride == 1:
        return values
    firsts = np.arange(0, len(values), stride)
    lasts = np.minimum(firsts + stride, len(values)) - 1
    low, high = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
    rising = values[firsts] <= values[lasts]
    pairs = np.stack([np.where(rising, low, high), np.where(rising, high, low)], axis=1)
    return pairs.reshape(2 * len(firsts), values.shape[1])


def _neurons(trace: Trace, name: str, symbols: Symbols) -> Ints:
    """The machine's number for each column of one population's trace."""
    known = symbols.populations
    lookup(name, known, "the trace holds {}, which is no population of the configuration")
    places = np.array(known[name])
    elements = trace.elements.get(name, np.arange(len(places)))
    if trace[name].shape[1:] != elements.shape or elements.max(initial=0) >= len(places):
        raise ParameterError(
            f"the trace of {name!r} has shape {trace[name].shape}, but the population has "
            f"{len(places)} neurons; give a trace of this configuration"
        )
    return np.asarray(places[elements])


def _levels(volts: Floats) -> dict[str, Any]:
    low, high = float(volts.min(initial=0)), float(volts.max(initial=1e-3))
    levels = np.rint((volts - low) * (_LEVELS / (high - low))).astype(np.uint16)
    return {"low": low, "high": high, "columns": volts.shape[1], "levels": levels}
