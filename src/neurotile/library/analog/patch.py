"""A patch: computing elements wired together, as on an analog computer's panel. Units are volts.

A signal is a number: that of an input's channel or of a neuron. Every weight is one synapse with
an exact code, so a patch compiles without rounding, alone or inside a larger network.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from scipy import sparse

from neurotile._checks.arrays import Floats
from neurotile.errors import ParameterError
from neurotile.library.analog.codes import REFERENCE, Codes, Neuron, Synapse
from neurotile.library.analog.elements import Constant, Element, Function, Integrator, Ramp, Sum
from neurotile.library.analog.sizing import chain_depth, fitted_points, loop_gains, rectifier_slopes
from neurotile.library.layers.functions import Hinges
from neurotile.machine import Machine
from neurotile.machine.transfer import name_curves
from neurotile.network import Macro

INNER = "inner"
"""The prefix of the populations that are no ports."""
_TRIMS = (1, 1 / 4)  # of the reference: lines for the rest of a bias. Lower ones would add noise
_RAMP = (1 / 16, 3 / 4)  # of the volts: where a ramp starts, and how far it rises
_OWN_LINES = 6  # three constants, a link, a ramp, and one to spare for tuning
_START_STEPS = 4  # to a neuron's time constant


class Patch:
    """Elements for the chips of `machine`.

    Each precise sum takes as many fine neurons as the gain code needs, and `finer` more.
    """

    def __init__(self, machine: Machine | None = None, finer: int = 0) -> None:
        self.machine = machine = machine or Machine(1, 1)
        if curves := name_curves(machine):
            raise ParameterError(
                f"equations need the built-in threshold-linear cells, but the machine has a "
                f"{curves}; leave out the curve"
            )
        self.top = min(machine.neuron.ceiling, machine.adc.full_scale, machine.dac.full_scale)
        """The volts that neurons, inputs and readings all reach."""
        self.fan_in = machine.lines - _OWN_LINES
        """The most signals that one element may hear."""
        self.names = [""]
        """Of the input or the population that holds each signal."""
        self.inputs: list[str] = []
        self.synapses: list[Synapse] = []
        self.integrators: list[Integrator] = []
        self.ramps: dict[float, Ramp] = {}
        self._elements: list[Element] = []
        self._levels = machine.synapse.gains.levels * machine.neuron.slope
        self.depth = chain_depth(self._levels) + finer
        self.largest = float(self._levels[-1])
        self._constants = [REFERENCE]
        self._constants += [self._constant(part * machine.reference) for part in _TRIMS]

    def input(self, name: str) -> int:
        """A further channel of the input `name`."""
        self.inputs += [name] * (name not in self.inputs)
        return self.signal(name)

    def signal(self, name: str) -> int:
        """A further neuron of the population `name`, for an element to take."""
        self.names.append(name)
        return len(self.names) - 1

    def connect(self, source: int, target: int, rank: int = 0, tau: float = 0.0) -> int:
        """A further synapse."""
        self.synapses.append(Synapse(target, source, tau, rank))
        return len(self.synapses) - 1

    def sum(self, weights: Mapping[int, float], bias: float, name: str = f"{INNER}.sums") -> int:
        """A weighted sum of signals, plus `bias` volts."""
        chain = self._chain(name, list(weights))
        self._elements.append(Sum(chain, np.array(list(weights.values())), bias))
        return chain[0].signal

    def function(
        self,
        source: int,
        function: Callable[[Floats], Floats],
        fit: Hinges,
        span: tuple[float, float],
        visited: Floats | None = None,
        name: str = f"{INNER}.functions",
    ) -> int:
        """A `function` of a signal within `span`, from rectifiers at the knots of `fit`.

        It is truest where most of the voltages `visited` lie.
        """
        slopes = rectifier_slopes(fit, self._levels, self.top, self.machine.reference)
        rectifiers = [self._neuron(self.signal(f"{INNER}.rectifiers"), [source]) for _ in slopes]
        chain = self._chain(name, [source, *(each.signal for each in rectifiers)])
        points, shares = fitted_points(fit.knots, span, visited)
        values = function(points)
        self._elements.append(
            Function(chain, rectifiers, slopes, fit.knots, points, values, shares)
        )
        return chain[0].signal

    def integrate(
        self,
        state: int,
        initial: float,
        rate: Mapping[int, float],
        bias: float,
        span: tuple[float, float],
        rates: tuple[float, float],
    ) -> int:
        """Start the signal `state` at `initial`, and move it at a sum of signals plus `bias`, V/s.

        The state stays within `span`, and its rate within `rates`. Returns the signal that drives
        its filter, and raises `TooFast` if that could not stay in range.
        """
        rise = _RAMP[1] * self.top
        tau, gain, cancel = loop_gains(self.machine, self.top, rise, initial, span, rates)
        ramp = self._ramp(tau)
        weights = {state: 0.0, ramp.neuron.signal: 0.0, **rate}
        drive = self._chain(f"{INNER}.drives", list(weights))
        trim = self._neuron(self.signal(f"{INNER}.fine"), [], self.depth)
        neuron = self._neuron(state, [ramp.neuron.signal])
        neuron = neuron._replace(link=self.connect(trim.signal, state))
        neuron.lines.insert(0, self.connect(drive[0].signal, state, tau=tau))
        wanted = np.array(list(weights.values()))
        self.integrators.append(
            Integrator(neuron, trim, drive, ramp, gain, cancel, initial, wanted, bias)
        )
        return drive[0].signal

    def codes(self) -> Codes:
        """The words for ideal chips."""
        codes = Codes(self.machine, self.top, len(self.names), self.synapses)
        self.program(codes)
        if self.integrators:
            first, lost = self._start_up(codes)
            for each in self.integrators:
                each.allow_for_start(codes, first[each.drive[0].signal], lost[each.drive[0].signal])
            self.program(codes)
        return codes

    def program(self, codes: Codes) -> None:
        """Choose every word that is not settled."""
        for element in (*self._elements, *self.integrators):
            element.program(codes)

    def macro(self, gains: Floats, without: Collection[str] = ()) -> Macro:
        """The network in which the synapses have `gains`, but for some inputs."""
        macro, names = Macro(), np.array(self.names)
        targets, sources, taus, _ = map(np.array, zip(*self.synapses, strict=True))
        members = {name: np.flatnonzero(names == name) for name in dict.fromkeys(self.names[1:])}
        place = np.zeros(len(names), np.int64)
        biases = np.bincount(targets, gains * (sources == REFERENCE), len(names))
        for name, signals in members.items():
            place[signals] = np.arange(len(signals))
            if name not in self.inputs:
                threshold = 0 - biases[signals] * self.machine.reference
                population = macro.population(name, len(signals), threshold=threshold)
                if not name.startswith(f"{INNER}."):
                    macro.output(population)
            elif name not in without:
                macro.input(name, len(signals))
        groups: dict[tuple[str, str, float], list[int]] = {}
        for k in np.flatnonzero((gains != 0) & (sources != REFERENCE)).tolist():
            key = self.names[sources[k]], self.names[targets[k]], float(taus[k])
            groups.setdefault(key, []).append(k)
        for (source, target, tau), each in groups.items():
            entries = gains[each], (place[targets[each]], place[sources[each]])
            weights = sparse.csr_array(entries, (len(members[target]), len(members[source])))
            macro.connect(source, target, weights, tau=tau or None)
        return macro

    def network(self, codes: Codes | None = None, without: Collection[str] = ()) -> Macro:
        """The network of some words: by default, those for ideal chips."""
        return self.macro(self.machine.synapse.gains.decode((codes or self.codes()).words), without)

    def _constant(self, volts: float) -> int:
        signal = self.signal(f"{INNER}.constants")
        neuron = Neuron(signal, [], [self.connect(REFERENCE, signal)])
        self._elements.append(Constant(neuron, volts))
        return signal

    def _ramp(self, tau: float) -> Ramp:
        if tau not in self.ramps:
            if not self.ramps:
                self._step = self._constant(_RAMP[1] * self.top)
            signal = self.signal(f"{INNER}.ramps")
            line, bias = self.connect(self._step, signal, tau=tau), self.connect(REFERENCE, signal)
            self.ramps[tau] = Ramp(Neuron(signal, [line], [bias]), _RAMP[0] * self.top)
            self._elements.append(self.ramps[tau])
        return self.ramps[tau]

    def _neuron(self, signal: int, sources: Sequence[int], rank: int = 0) -> Neuron:
        lines = [self.connect(source, signal, rank) for source in sources]
        bias = [self.connect(line, signal, rank + k) for k, line in enumerate(self._constants)]
        return Neuron(signal, lines, bias)

    def _chain(self, name: str, sources: Sequence[int]) -> list[Neuron]:
        signals = [self.signal(name), *(self.signal(f"{INNER}.fine") for _ in range(self.depth))]
        chain = [self._neuron(signal, sources, rank) for rank, signal in enumerate(signals)]
        for k in range(self.depth):
            chain[k] = chain[k]._replace(link=self.connect(signals[k + 1], signals[k], k + 1))
        return chain

    def _start_up(self, codes: Codes) -> tuple[Floats, Floats]:
        """Where each neuron settles while the filters are empty, and the volt-seconds it lacks."""
        count, direct = len(self.names), codes.taus == 0
        entries = codes.gains()[direct], (codes.targets[direct], codes.sources[direct])
        gains = sparse.csr_array(entries, (count, count))
        held = np.isin(self.names, ["", *self.inputs])
        volts, history = np.where(held, self.top / 2, 0), list[Floats]()
        volts[REFERENCE] = self.machine.reference
        while not history or np.abs(volts - history[-1]).max() > 1e-6:
            history.append(volts)
            target = np.where(held, volts, np.clip(gains @ volts, 0, self.top))
            volts = volts + (target - volts) / _START_STEPS
        step = self.machine.neuron.tau / _START_STEPS
        return volts, (volts - np.array(history)).sum(axis=0) * step
