"""The voltages from which a circuit starts: as a user names them, or as earlier bits left them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats
from neurotile._checks.names import by_name, lookup
from neurotile._checks.scalars import finite
from neurotile.machine import Configuration, Symbols
from neurotile.machine.transfer import span_of
from neurotile.sim.circuit import Circuit
from neurotile.sim.stimulus import as_vector

Volts = Mapping[Any, ArrayLike]
"""Constant volts for some inputs or populations, by name or by handle."""

_PASSES = 8  # longer than any routed chain of wires, buffers and filters


def named_volts(
    argument: str, given: Volts, symbols: Symbols
) -> Iterator[tuple[str, list[int], Floats]]:
    """For each population in an argument: what messages call it, its neurons, and their volts."""
    for name, volts in by_name(argument, given, "populations to volts").items():
        lookup(name, symbols.populations, f"{argument} names {{}}, which is no population")
        what, neurons = f"{argument}[{name!r}]", list(symbols.populations[name])
        yield what, neurons, as_vector(what, volts, len(neurons))


def initial_values(config: Configuration, circuit: Circuit, initial: Volts) -> Floats:
    """The volts of each unit. Filters and wires are charged by the neurons, with inputs at 0 V."""
    values = np.zeros(circuit.units)
    chips = values[: circuit.neurons].reshape(-1, config.machine.neurons)
    for what, neurons, volts in named_volts("initial", initial, config.symbols):
        for extreme in (volts.min(), volts.max()):
            finite(f"{what} (V)", float(extreme), *span_of(config.machine.neuron))
        chips[:, neurons] = volts
    passive = circuit.gains[circuit.neurons :, circuit.channels :]
    for _ in range(_PASSES):
        values[circuit.neurons :] = passive @ values
    return values


def carried_over(old: Circuit, before: Floats, new: Circuit) -> Floats:
    """The volts of each unit of `new`, on the machine where those of `old` were `before`."""
    values = np.zeros(new.units)
    values[: new.neurons] = before[: old.neurons]
    _, were, are = np.intersect1d(old.filter_sites, new.filter_sites, return_indices=True)
    values[new.filters][are] = before[old.filters][were]
    if (old.filters, old.units) == (new.filters, new.units):
        values[new.filters.stop :] = before[old.filters.stop :]
    return values
