"""What the workbench edits: bare bits, or a network together with its bits.

Both are immutable, and list a neuron's settings in the same form. A change keeps the routes
wherever it can, so that on flawed chips everything else stays on the same transistors.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, Ints
from neurotile._checks.scalars import finite
from neurotile.compiler import Constraints, FitError, compile
from neurotile.compiler.constraints import constraints_on, element_of
from neurotile.compiler.quantise import nearest_words, split
from neurotile.errors import CompileError, ParameterError
from neurotile.live.lines import DIRECT, Lines
from neurotile.machine import Configuration
from neurotile.machine.chips import nearest_tau_code
from neurotile.machine.netlist import VREF
from neurotile.network import Connection, Network, Population

_LISTED = 16  # of a source up to this size, the weights of zero are offered too
_SUMMED = 4  # the most synapses that share a threshold in bare bits, as with `combine`
_REROUTE = "that needs new routes, so open the network's TOML file in place of its bits"


class Link(NamedTuple):
    """One source that a neuron hears: the gain and filter asked for, and those on the chips."""

    source: str
    path: int  # the number of a network's connection, or of a tile's line
    gain: float
    tau: float | None
    held_gain: float
    held_tau: float | None


@dataclass(frozen=True, eq=False)
class Bits:
    """A configuration. Its pins are wishes, which only a compiler can meet."""

    config: Configuration
    pins: Constraints
    opened: "Bits | None"  # as it was before any change: a gain that is set to 0 stays listed

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self.config)

    def threshold(self, name: str) -> tuple[float, float]:
        """A neuron's threshold in volts: as it was asked for, and on the chips."""
        neuron = self._neuron(name)
        gain = self._lines.gains(neuron)[self._lines.carrying(neuron, VREF, DIRECT)].sum()
        return (0 - float(gain) * self.config.machine.reference,) * 2

    def links(self, name: str) -> list[Link]:
        """What a neuron hears, but for the reference."""
        neuron, lines = self._neuron(name), self._lines
        gains, first = lines.gains(neuron), (self.opened or self)._lines.gains(neuron)
        listed = np.flatnonzero((gains != 0) | (first != 0))
        found = []
        for line in np.setdiff1d(listed, lines.carrying(neuron, VREF, DIRECT)).tolist():
            values = float(gains[line]), self._tau_of(int(lines.filters(neuron)[line]))
            found.append(Link(lines.name_of(int(lines.sources(neuron)[line])), line, *values * 2))
        return found

    def with_gain(self, name: str, link: Link, gain: object) -> Self:
        """With another gain on one of a neuron's `links`."""
        words = self._words(self._gain(name, link, gain, 1))
        return self._next(self._lines.with_words(self._neuron(name), np.array([link.path]), words))

    def with_threshold(self, name: str, volts: object) -> Self:
        """With another threshold for one neuron."""
        neuron = self._neuron(name)
        lines = self._lines.carrying(neuron, VREF, DIRECT)
        if not len(lines):
            raise ParameterError(f"no line brings the reference to the tile of {name}; {_REROUTE}")
        machine, count = self.config.machine, min(len(lines), _SUMMED)
        gain = -self._threshold(name, volts, count) / machine.reference
        words = nearest_words(machine.synapse.gains, np.array([gain]), count)[0].astype(np.int64)
        return self._next(self._lines.with_words(neuron, lines, words))

    def with_tau(self, name: str, link: Link, seconds: object) -> Self:
        """With another time constant on a link, and for whatever shares its filter."""
        if seconds is None or link.tau is None:
            raise ParameterError(f"a filter cannot be added or removed here; {_REROUTE}")
        code = self._code_of(self._tau(name, link, seconds))
        return self._next(self._lines.with_filter(self._neuron(name), link.path, code))

    def with_pins(self, pins: Constraints, *, hold: bool) -> Self:
        """With other pins. With `hold`, neurons that have none stay in their tiles."""
        return self._next(self.config, pins=constraints_on(self.config, pins))

    def held(self, pins: Constraints) -> Constraints:
        """Some pins, and one for every other named neuron in its present tile."""
        machine = self.config.machine
        tiles = {
            f"{name}[{k}]": divmod(neuron // machine.neuron.neurons, machine.columns)
            for name, neurons in self.config.symbols.populations.items()
            for k, neuron in enumerate(neurons)
        }
        return Constraints(machine, {**tiles, **pins.neurons}, pins.pads)

    def _next(self, config: Configuration, **more: Any) -> Self:
        return replace(self, config=config, opened=self.opened or self, **more)

    def _element(self, name: str) -> tuple[str, int]:
        sizes = {owner: len(each) for owner, each in self.config.symbols.populations.items()}
        return element_of(name, "population", sizes, "the change is to")

    def _neuron(self, name: str) -> int:
        owner, index = self._element(name)
        return self.config.symbols.populations[owner][index]

    def _gain(self, name: str, link: Link, gain: object, synapses: int) -> float:
        most = synapses * self.config.machine.synapse.gains.largest
        return finite(f"the gain from {link.source} to {name}", gain, -most, most)

    def _threshold(self, name: str, volts: object, synapses: int) -> float:
        machine = self.config.machine
        most = synapses * machine.synapse.gains.largest * machine.reference
        return finite(f"the threshold of {name}, in volts,", volts, -most, most)

    def _tau(self, name: str, link: Link, seconds: object) -> float:
        chip = self.config.machine.switch
        what = f"the time constant from {link.source} to {name}, in seconds,"
        return finite(what, seconds, chip.tau_min, chip.tau_max)

    def _words(self, gain: float) -> Ints:
        """The words that the compiler makes of a gain."""
        return split(self.config.machine.synapse.gains, np.array([gain]), 1)[0].astype(np.int64)

    def _code_of(self, tau: float | None) -> int:
        return DIRECT if tau is None else nearest_tau_code(self.config.machine.switch, tau)

    def _tau_of(self, code: int) -> float | None:
        return None if code == DIRECT else float(self.config.machine.switch.taus[code])


@dataclass(frozen=True, eq=False)
class Routed(Bits):
    """A network, and bits that compute it and meet the pins."""

    network: Network

    def threshold(self, name: str) -> tuple[float, float]:
        owner, index = self._element(name)
        volts = float(self.network.populations[owner].threshold[index])
        reference = self.config.machine.reference
        return volts, 0 - self._rounded(-volts / reference).item() * reference

    def links(self, name: str) -> list[Link]:
        owner, index = self._element(name)
        first = self.opened if isinstance(self.opened, Routed) else self
        found = []
        for path, each in enumerate(self.network.connections):
            if each.target.name != owner:
                continue
            gains, tau = each.weights[[index]].toarray()[0], self._tau_of(self._code_of(each.tau))
            listed = first.network.connections[path].weights[[index]].indices
            listed = np.arange(len(gains)) if len(gains) <= _LISTED else listed
            rest = self._added_to(each, index)[listed]
            on_chips = self._rounded(gains[listed] + rest) - rest
            for k, held in zip(listed, on_chips.tolist(), strict=True):
                source = f"{each.source.name}[{k}]"
                found.append(Link(source, path, float(gains[k]), each.tau, held, tau))
        return found

    def with_gain(self, name: str, link: Link, gain: object) -> Self:
        gain = self._gain(name, link, gain, self.config.machine.lines)
        old, index = self.network.connections[link.path], self._element(name)[1]
        column = element_of(link.source, "source", {old.source.name: old.source.size}, "")[1]
        weights = old.weights.tolil()
        weights[index, column] = gain
        rest = float(self._added_to(old, index)[column])
        signal, neuron = self._lines.signals[old.source.name][column], self._neuron(name)
        lines = self._lines.carrying(neuron, int(signal), self._code_of(old.tau))
        network = _with(self.network, old, replace(old, weights=weights))
        return self._changed(network, self._turned(neuron, lines, rest + link.gain, rest + gain))

    def with_threshold(self, name: str, volts: object) -> Self:
        volts = self._threshold(name, volts, self.config.machine.lines)
        (owner, index), neuron = self._element(name), self._neuron(name)
        old = self.network.populations[owner]
        thresholds = old.threshold.copy()
        thresholds[index] = volts
        gains = -np.array([old.threshold[index], volts]) / self.config.machine.reference
        config = self._turned(neuron, self._lines.carrying(neuron, VREF, DIRECT), *gains)
        return self._changed(_with(self.network, old, replace(old, threshold=thresholds)), config)

    def with_tau(self, name: str, link: Link, seconds: object) -> Self:
        """With another time constant for the whole of a link's connection, or with none."""
        tau = None if seconds is None else self._tau(name, link, seconds)
        old, config = self.network.connections[link.path], None
        codes = self._code_of(old.tau), self._code_of(tau)
        shared = self._sharing(old, old.tau) or self._sharing(old, tau)
        if codes[0] == codes[1]:
            config = self.config
        elif DIRECT not in codes and not shared and not self._lines.has_relays():
            config = self._lines.with_filters(old.source.name, *codes)
        return self._changed(_with(self.network, old, replace(old, tau=tau)), config)

    def with_pins(self, pins: Constraints, *, hold: bool) -> Self:
        config = _compiled(self.network, self.held(pins) if hold else pins)
        return self._next(config, pins=pins)

    def _sharing(self, one: Connection, tau: float | None) -> list[Connection]:
        """The other connections that have the same source, behind the filters for `tau`."""
        others = (each for each in self.network.connections if each is not one)
        code = self._code_of(tau)
        return [k for k in others if k.source is one.source and self._code_of(k.tau) == code]

    def _added_to(self, one: Connection, index: int) -> Floats:
        """What connections with the same ends and filter add to a row, in the same synapses."""
        alike = (each for each in self._sharing(one, one.tau) if each.target is one.target)
        return sum((k.weights[[index]].toarray()[0] for k in alike), np.zeros(one.source.size))

    def _rounded(self, gains: ArrayLike) -> Floats:
        """What the compiler makes of some gains."""
        code, asked = self.config.machine.synapse.gains, np.array(gains, np.float64, ndmin=1)
        words, owners = split(code, asked, 1)
        return np.bincount(owners, code.decode(words), len(asked)).astype(np.float64)

    def _turned(self, neuron: int, lines: Ints, old: float, new: float) -> Configuration | None:
        """The bits with a new gain on some lines, if those hold the old one and have room."""
        words, held = self._words(new), self._lines.gains(neuron)[lines].sum()
        if len(words) > len(lines) or not np.isclose(held, self._rounded(old).item()):
            return None
        return self._lines.with_words(neuron, lines, words)

    def _changed(self, network: Network, config: Configuration | None) -> Self:
        """Without `config`, route again, with every neuron in its tile if that is possible."""
        if config is None:
            with suppress(CompileError):
                config = compile(network, constraints=self.held(self.pins))
        return self._next(config or _compiled(network, self.pins), network=network)


def _compiled(network: Network, pins: Constraints) -> Configuration:
    """`compile`, with advice that can be followed from the workbench."""
    try:
        return compile(network, constraints=pins)
    except FitError as error:
        raise CompileError(
            f"{error}. The workbench keeps its machine: for a larger one, save the network and "
            "open it with more --rows and --columns"
        ) from None


def _with(network: Network, old: object, new: Population | Connection) -> Network:
    """A copy of a network, in which one population or connection is replaced."""
    copy = Network()
    for source in network.inputs.values():
        copy.input(source.name, source.size)
    for cells in network.populations.values():
        cells = new if cells is old and isinstance(new, Population) else cells
        copy.population(cells.name, cells.size, threshold=cells.threshold, floor=cells.floor)
    for link in network.connections:
        link = new if link is old and isinstance(new, Connection) else link
        copy.connect(link.source.name, link.target.name, link.weights, tau=link.tau)
    return copy
