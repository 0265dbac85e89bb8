"""Local learning with the chip in the loop: the differential anti-Hebbian rule.

While a memory cell should be still, each of its weights moves against the product of the cell's
change and that weight's own input (Xie and Seung, 1999). That descends the squared drift. The
host sees only ADC readings, keeps the weights as floats, and programs the nearest codes.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats
from neurotile._checks.names import Name, name_of
from neurotile._checks.scalars import choices, finite, whole
from neurotile._display.progress import Progress, reporting
from neurotile.errors import ParameterError
from neurotile.host import Driver
from neurotile.learn.checks import require_driver
from neurotile.machine import Machine, Settings, Symbols
from neurotile.machine.netlist import Netlist, trace_nets
from neurotile.machine.transfer import curve_of, linear_range, name_curves
from neurotile.sim.stimulus import as_vector

_FINE = 1 / 32  # the gain of the relays that feed the trims
_MARGIN = 0.12  # s between a burst and learning (published)
_WINDOW = 0.2  # s
_BURSTS = 2.0, 0.5  # time constants: one to move a cell, and one to correct for its drift meanwhile
_PULL = 0.5  # volts that a volt of burst moves a cell in a time constant
_READINGS = 8  # in a window, after the one at its start
_LEVELS = 1 / 8, 7 / 8  # of a cell's linear range, which leaves room to drift
_GAIN_ERROR = 0.1  # of a curve's linear range: the most that the trims are asked to correct


class MemoryTuner:
    """Tunes the cells of a `library.analog_memory` until they hold their voltages.

    Parameters
    ----------
    driver
        A machine that is configured with the memory. Its other inputs are held at 0 V.
    part
        The memory's name or its `Part`, if it is nested in a macro. Its `up` and `down` must be
        unlinked.
    rate
        The learning rate, per square volt.
    """

    def __init__(self, driver: Driver, *, part: Name = "", rate: float = 0.05) -> None:
        self._driver, self._rate = require_driver(driver), finite("rate", rate, 0, 1)
        config, self._prefix = driver.configuration, f"{name_of(part)}." if part else ""
        symbols = config.symbols
        _check_names(symbols, self._prefix)
        self._range = _linear_volts(config.machine)
        self._cells, self._settings = self._prefix + "y", config.settings()
        self._code, self._size = config.machine.synapse.gains, len(symbols.populations[self._cells])
        netlist = trace_nets(self._settings, symbols)
        tile, neuron = np.divmod(symbols.populations[self._cells], config.machine.neuron.neurons)
        relays = np.array([symbols.populations[self._prefix + k] for k in ("echo", "tonic")])
        # Axes: weight or bias, coarse or fine, cell, line.
        lines = netlist.lines[tile] == netlist.first_neuron + relays.reshape(2, 2, -1, 1)
        if not lines.any(axis=3).all():
            raise ParameterError(
                f"the trims of {self._cells!r} do not reach it directly; compile the memory with "
                "fewer other inputs to its cells"
            )
        gains = self._code.decode(self._settings.weights[tile, :, neuron])
        self._trims: Floats = (gains * lines).sum(axis=(1, 3)) * _FINE
        self._tau = _time_constant(netlist, self._settings, symbols.populations[self._cells][0])
        self._synapses = tile, lines.argmax(axis=3), neuron
        # With `combine`, a relay may reach a cell on several lines. Only the first is kept.
        *_, cell, line = np.nonzero(lines)
        self._settings.weights[tile[cell], line, neuron[cell]] = 0
        self._set_words()
        driver.update(self._settings)
        self._burst(np.zeros(self._size), 0)

    @property
    def weight(self) -> Floats:
        """The feedback gain that each cell is programmed with. On a flawed chip it ends off 1."""
        return np.asarray(1 + self._programmed()[0])

    @property
    def bias(self) -> Floats:
        """The volts of bias that each cell is programmed with."""
        return np.asarray(self._programmed()[1])

    def store(self, volts: ArrayLike) -> None:
        """Move the cells to about the given levels with two bursts of input, and let them rest.

        Parameters
        ----------
        volts
            The volts of each cell, or one value for all.
        """
        wanted = as_vector("the voltage to store", volts, self._size)
        for length in _BURSTS:
            heights = (wanted - self._read(0)[0]) / (_PULL * length)
            self._burst(np.clip(heights, -4, 4), length * self._tau)
            self._driver.wait(length * self._tau + 1e-3)  # until the burst has left the outputs
        self._driver.wait(_MARGIN)

    def watch(self, *, learn: bool = True) -> Floats:
        """Run for 0.2 s without input, and return each cell's drift in V/s.

        Parameters
        ----------
        learn
            Whether to correct each cell's weight and bias for that drift.
        """
        volts = self._read(_WINDOW)
        change, mean = volts[-1] - volts[0], np.trapezoid(volts, axis=0) / _READINGS
        if learn:
            limit = self._code.largest * _FINE
            self._trims -= self._rate * change * np.array([mean, np.ones_like(mean)])
            self._trims = np.clip(self._trims, -limit, limit)
            if self._set_words():
                self._driver.update(self._settings)
        return np.asarray(change / _WINDOW)

    def tune(self, windows: int = 300, *, seed: int = 0, progress: Progress = None) -> Floats:
        """Store random levels and learn from each. Return the drifts `(windows, cells)` in V/s.

        Parameters
        ----------
        windows
            The number of levels, each of which is stored and then watched.
        seed
            Seed of the random levels.
        progress
            Whether to draw a progress bar, or a function of the share of the work done.
        """
        rng = np.random.default_rng(whole("seed", seed))
        drifts = np.empty((whole("windows", windows, 1), self._size))
        with reporting("tuning", progress) as report:
            for k in range(windows):
                self.store(self._range * rng.uniform(*_LEVELS, self._size))
                drifts[k] = self.watch()
                report((k + 1) / windows)
        return drifts

    def _programmed(self) -> Floats:
        gains = self._code.decode(self._settings.weights[self._synapses])
        return np.asarray(gains.sum(axis=1) * _FINE)

    def _set_words(self) -> bool:
        """Round the trims to a coarse word and a fine one. Return whether any changed."""
        coarse = self._code.encode(self._trims / _FINE)
        fine = self._code.encode(self._trims / _FINE - self._code.decode(coarse))
        words = np.stack([coarse, fine], axis=1)
        changed = bool((words != self._settings.weights[self._synapses]).any())
        self._settings.weights[self._synapses] = words
        return changed

    def _read(self, duration: float) -> Floats:
        return self._driver.record(duration, _WINDOW / _READINGS, record=self._cells)[self._cells]

    def _burst(self, volts: Floats, length: float) -> None:
        inputs: dict[str, Any] = dict.fromkeys(self._driver.configuration.symbols.inputs, 0.0)
        end = self._driver.time + length
        for name, sign in (("up", 1), ("down", -1)):
            inputs[self._prefix + name] = [end, end], [np.maximum(sign * volts, 0), 0 * volts]
        self._driver.stimulate(inputs)


def _linear_volts(machine: Machine) -> float:
    """The highest level that a cell can hold. Refuse curves on which it can hold none."""
    linear, curves = linear_range(machine), name_curves(machine)
    if linear is None or (curves and abs(linear.gain - 1) > _GAIN_ERROR):
        found = "no linear range" if linear is None else f"a gain of {linear.gain:.3g}"
        raise ParameterError(
            "a memory cell must pass its own output on with a gain near 1, from 0 V up, but "
            f"with {curves} the machine has {found}; use cells that rectify"
        )
    return min(
        float(curve_of(machine.neuron)(machine.neuron.slope * linear.limit)), machine.adc.full_scale
    )


def _time_constant(netlist: Netlist, settings: Settings, cell: int) -> float:
    """That of the filter through which a cell hears itself."""
    tile, neuron = divmod(cell, settings.machine.neuron.neurons)
    heard = netlist.lines[tile, settings.weights[tile, :, neuron] > 0] - netlist.first_filter
    fed = np.flatnonzero(netlist.filter_sources == netlist.first_neuron + cell)
    if not len(own := np.intersect1d(heard, fed)):
        raise ParameterError("the memory's cells do not hear themselves; compile it again")
    return float(netlist.filter_taus[own[0]])


def _check_names(symbols: Symbols, prefix: str) -> None:
    """Refuse a configuration that lacks a part of the memory."""
    for names, known in (
        (("y", "echo", "tonic"), symbols.populations),
        (("up", "down"), symbols.inputs),
    ):
        for name in (prefix + each for each in names):
            if name not in known:
                raise ParameterError(
                    f"the configuration has no {name!r}, so `part` names no analog_memory "
                    f"with free inputs; {choices(name, known)}"
                )
