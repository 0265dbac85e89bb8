"""Turns single synapses and filters of a routed configuration, and leaves the routes alone."""

from functools import cached_property

import numpy as np

from neurotile._checks.arrays import Floats, Ints
from neurotile.machine import Configuration
from neurotile.machine.netlist import FIRST_CHANNEL, UNDRIVEN, VREF, trace_nets

DIRECT = -1
"""The code of the filter on a line that has none."""


class Lines:
    """The lines of every tile, with the source and the filter of each. Sources are signals."""

    def __init__(self, config: Configuration) -> None:
        self.config, self._settings = config, config.settings()
        self._nets = nets = trace_nets(self._settings, config.symbols)
        codes = self._settings.filter_tau.ravel()[nets.filter_sites].astype(np.int64)
        self._codes = np.append(np.full(nets.first_filter, DIRECT), codes)
        self._origins = nets.origins()

    @cached_property
    def signals(self) -> dict[str, Ints]:
        """The signals of each input and population."""
        symbols, found, first = self.config.symbols, {}, FIRST_CHANNEL
        for name, size in symbols.inputs.items():
            found[name], first = first + np.arange(size), first + size
        for name, neurons in symbols.populations.items():
            found[name] = self._nets.first_neuron + np.array(neurons, np.int64)
        return found

    def name_of(self, signal: int) -> str:
        """A source as the page names it."""
        for name, signals in self.signals.items():
            for element in np.flatnonzero(signals == signal):
                return f"{name}[{element}]"
        unnamed = {UNDRIVEN: "no driver", VREF: "reference"}
        return unnamed.get(signal, f"relay {signal - self._nets.first_neuron}")

    def sources(self, neuron: int) -> Ints:
        """The source of each line that passes a neuron."""
        return np.asarray(self._origins[self._beside(neuron)])

    def filters(self, neuron: int) -> Ints:
        """The code of the last filter before each of those lines, or `DIRECT`."""
        return np.asarray(self._codes[self._beside(neuron)])

    def gains(self, neuron: int) -> Floats:
        """A neuron's gain on each of those lines."""
        tile, place = divmod(neuron, self.config.machine.neuron.neurons)
        return self.config.machine.synapse.gains.decode(self._settings.weights[tile, :, place])

    def carrying(self, neuron: int, source: int, code: int) -> Ints:
        """Those of the lines that carry a source through one filter."""
        return np.flatnonzero((self.sources(neuron) == source) & (self.filters(neuron) == code))

    def has_relays(self) -> bool:
        """Whether a synapse hears a neuron that has no name."""
        heard = self._origins[self._nets.lines[self._settings.weights.any(axis=2)]]
        named = np.concatenate(list(self.signals.values()))
        return not np.isin(heard[heard > VREF], named).all()

    def with_words(self, neuron: int, lines: Ints, words: Ints) -> Configuration:
        """The bits in which a neuron has `words` on the first of `lines`, and 0 on the rest."""
        tile, place = divmod(neuron, self.config.machine.neuron.neurons)
        settings = self.config.settings()
        settings.weights[tile, lines, place] = np.pad(words, (0, len(lines) - len(words)))
        return self.config.with_settings(settings)

    def with_filter(self, neuron: int, line: int, code: int) -> Configuration:
        """The bits in which the last filter before a line has another code."""
        return self._retuned(self._beside(neuron)[[line]] - self._nets.first_filter, code)

    def with_filters(self, source: str, old: int, code: int) -> Configuration:
        """The bits in which all of a source's filters of the code `old` have another."""
        nets = self._nets
        fed = np.isin(nets.filter_sources, self.signals[source])
        return self._retuned(np.flatnonzero(fed & (self._codes[nets.first_filter :] == old)), code)

    def _retuned(self, filters: Ints, code: int) -> Configuration:
        settings = self.config.settings()
        settings.filter_tau.flat[self._nets.filter_sites[filters]] = code
        return self.config.with_settings(settings)

    def _beside(self, neuron: int) -> Ints:
        return np.asarray(self._nets.lines[neuron // self.config.machine.neuron.neurons])
