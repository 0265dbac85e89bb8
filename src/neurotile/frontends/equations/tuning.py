"""Tunes a design to the chips behind a driver, from ADC readings alone.

A neuron in its linear range is a weighted sum of lines that the ADC can also read. So a regression
over a few hundred readings gives the true gain of every synapse in use. The design is then worked
out again from those gains, with the coarsest words left as they are. Each pass settles finer ones.
"""

import warnings

import numpy as np
from scipy.signal import lfilter

from neurotile._checks.arrays import Floats, Ints
from neurotile.errors import NeurotileWarning
from neurotile.frontends.equations.design import HOLD
from neurotile.frontends.equations.routing import Routes
from neurotile.host.driver import Driver
from neurotile.library.analog.codes import REFERENCE, Codes

_ROWS = 250  # of readings, in each experiment
_CARE = 5  # times as many, when the finest words are chosen
_STARTS = 100
_SETTLING = 80  # time constants of a neuron
_SCATTER = 0.09  # of the volts: how far from the solution the variables are held
_EDGE = 1 / 700  # of the volts: a reading so near to an end may have clipped
_LOWEST_CEILING = 0.92  # of the volts
_DOUBT = 0.05  # of a gain, and of the reference: how far off they are expected to be
_SPAN = 8  # time constants that a filter is watched for, at least
_TAU_ROUNDS = 5


def tune(routes: Routes, driver: Driver) -> Codes:
    """The words for the chips behind `driver`."""
    tuner, patch = _Tuner(routes, driver), routes.design.patch
    codes = tuner.codes
    with warnings.catch_warnings(action="ignore", category=NeurotileWarning):
        tuner.measure_filters(_ROWS)  # a first look, which keeps the later ones in range
        for codes.settled in range(1, patch.depth + 2):
            rows = _ROWS * (_CARE if codes.settled >= patch.depth else 1)
            tuner.measure_sums(rows)
            tuner.measure_filters(rows)
            patch.program(codes)
        tuner.measure_start()
        patch.program(codes)
    return codes


class _Tuner:
    def __init__(self, routes: Routes, driver: Driver) -> None:
        self._routes, self._driver, self._design = routes, driver, routes.design
        self._patch, self.codes = routes.design.patch, routes.codes()
        self._rng, self._names = np.random.default_rng(0), np.array(self._patch.names)
        self._states = [each.state.signal for each in self._patch.integrators]
        self._drives = [each.drive[0].signal for each in self._patch.integrators]
        self._ramps = [each.neuron.signal for each in self._patch.ramps.values()]
        self._holds = np.array(routes.design.holds, np.int64).reshape(-1, 2).T
        self._through = np.ones(len(self._states))  # a drive's volts for each volt that holds it

    def measure_sums(self, count: int) -> None:
        """Hold the variables about the solution, and fit every neuron that hears no filter."""
        top, visited = self._patch.top, self._design.visited
        rows = self._rng.choice(visited, count)
        rows = (rows + self._rng.normal(0, _SCATTER * top, rows.shape)).clip(top / 40, top * 0.975)
        wait = _SETTLING * self._patch.machine.neuron.tau
        volts = self._read(self._states, self._holds[0], rows, wait)
        for neuron in np.setdiff1d(self.codes.targets, self._states + self._ramps):
            synapses = self._heard_by(neuron)
            self._fit(neuron, synapses, volts[:, self.codes.sources[synapses]], volts[:, neuron])

    def measure_filters(self, count: int) -> None:
        """Step the drives at random from a discharge, and fit the neurons that hear the filters."""
        if not self._states:
            return
        codes, top, parts = self.codes, self._patch.top, self._patch.integrators
        taus = codes.taus[[each.state.lines[0] for each in parts]]
        step, tick = min(taus.min() / 3, _SPAN * taus.max() / _ROWS), self._driver.tick
        step = max(round(step / tick), 1) * tick
        count = max(round(_SPAN * taus.max() / step), count)
        rows = np.tile(self._design.visited[0], (count, 1))
        for k, (each, tau) in enumerate(zip(parts, taus, strict=True)):
            gain, cancel = codes.gains(each.state.lines)
            start, rise, _ = each.ramp.course(codes)
            centre = (top / 2 - codes.biases[each.state.signal] - cancel * (start + rise)) / gain
            dwell = max(round(tau / 3 / step), 1)
            levels = self._rng.uniform(-1, 1, count)[np.arange(count) // dwell]
            rows[:, k] = (centre + levels * top * min(0.55 / gain, 0.3)).clip(top / 20, top * 0.9)
        rows[:, : len(parts)] /= self._through
        volts = self._read(self._drives, self._holds[1], rows.clip(0, top), step)
        through = volts[:, self._drives].mean(axis=0) / rows[:, : len(parts)].mean(axis=0)
        self._through = through.clip(0.5, 2)
        for neuron in self._ramps + self._states:
            self._fit_filter(neuron, volts, step)

    def measure_start(self) -> None:
        """Read the variables just after many discharges, and carry the readings back to them."""
        patch, lead = self._patch, self._design.lead
        self._driver.configure(self._routes.configuration(self.codes.words, held=True))
        rows = {
            k: np.full((_STARTS, self._patch.names.count(k)), patch.top / 2) for k in patch.inputs
        }
        volts = np.zeros((2, len(self._names)))
        for later, wait in enumerate((lead, 2 * lead) if self._states else ()):
            for name, readings in self._driver.measure(rows, wait, discharge=True).items():
                volts[later, self._names == name] = readings.mean(axis=0)
        wanted = [each.initial for each in patch.integrators]
        self.codes.kicks[self._states] += (2 * volts[0] - volts[1])[self._states] - wanted

    def _read(self, neurons: list[int], holds: Ints, rows: Floats, wait: float) -> Floats:
        """Every signal `[row, signal]`, while some neurons hear nothing but their `holds`."""
        codes, machine = self.codes, self._routes.machine
        words = np.where(np.isin(codes.targets, neurons), 0, codes.words)
        words[holds] = np.abs(codes.table[holds] - 1).argmin(axis=1)
        self._driver.configure(self._routes.configuration(words, held=True))
        volts = np.zeros((len(rows), len(self._names)))
        given = dict.fromkeys([HOLD, *self._patch.inputs])  # the order of the rows' columns
        channels = [k for name in given for k in np.flatnonzero(self._names == name)]
        volts[:, REFERENCE] = machine.reference
        volts[:, channels] = machine.dac.decode(machine.dac.encode(rows))
        inputs = {name: volts[:, self._names == name] for name in self._patch.inputs}
        for name, readings in self._driver.measure(inputs, wait).items():
            volts[:, self._names == name] = readings
        return volts

    def _heard_by(self, neuron: int) -> Ints:
        return np.flatnonzero((self.codes.targets == neuron) & (self.codes.gains() != 0))

    def _fit_filter(self, neuron: int, volts: Floats, step: float) -> None:
        """The time constant is one more unknown, which Gauss-Newton steps find."""
        codes, synapses = self.codes, self._heard_by(neuron)
        lag, lines = self._patch.machine.neuron.tau, volts[:, codes.sources[synapses]]
        (at,) = np.flatnonzero(codes.taus[synapses])
        heard, synapse = lines[:, at].copy(), synapses[at]
        lines -= lag * np.gradient(lines, step, axis=0, edge_order=2)

        def filtered(tau: float) -> Floats:
            kept = np.exp(-step / tau)
            charge = lfilter([1 - kept], [1, -kept], heard)
            return np.asarray(charge - 2 * lag * (heard - charge) / tau)  # two neurons late

        for _ in range(_TAU_ROUNDS):
            lines[:, at] = filtered(tau := codes.taus[synapse])
            change = codes.gains(synapse) * (filtered(tau * 1.001) - lines[:, at]) / 0.001
            stretch = self._fit(neuron, synapses, lines, volts[:, neuron], change)
            codes.taus[synapse] *= np.exp(np.clip(stretch, -0.3, 0.3))

    def _fit(
        self, neuron: int, synapses: Ints, lines: Floats, read: Floats, extra: Floats | None = None
    ) -> float:
        """Correct a neuron's gains and offset. Return the coefficient of an `extra` column.

        What the readings cannot tell apart is shared out by how far off each is expected to be.
        """
        codes, top, machine = self.codes, self._patch.top, self._patch.machine
        ceiling = max(_LOWEST_CEILING * top, read.max() - 4 * _EDGE * top)
        gains, linear = codes.gains(synapses), (read > _EDGE * top) & (read < ceiling)
        errors = read - lines @ gains - codes.offsets[neuron]
        columns = np.column_stack([lines, np.ones(len(read)), 0 * read if extra is None else extra])
        doubts = _DOUBT * np.r_[np.abs(gains), machine.reference, 1]
        scaled = columns[linear] * doubts
        normal = scaled.T @ scaled + machine.adc.step**2 * np.eye(len(doubts))
        *changes, offset, coefficient = doubts * np.linalg.solve(normal, errors[linear] @ scaled)
        codes.table[synapses, codes.words[synapses]] += changes
        codes.offsets[neuron] += offset
        return float(coefficient)
