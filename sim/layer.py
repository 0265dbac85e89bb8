"""Closed forms for one layer: neurons whose synapses are fed only by pads, under held inputs.

A learning rule rewrites such a layer's weights at every step. Its routes then stay as they are,
so only the synapses that changed are worked out again.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neurotile._checks.arrays import Array, Floats, Ints, Mask
from neurotile.machine import Configuration, Settings
from neurotile.machine.netlist import VREF, trace_nets
from neurotile.machine.registers import layout_of
from neurotile.machine.settings import read_weights
from neurotile.machine.transfer import transfer
from neurotile.sim.circuit import Circuit
from neurotile.sim.clock import TICK
from neurotile.sim.device import Device, Noise, Wiring
from neurotile.sim.device.mirrors import bow_of
from neurotile.sim.device.noise import NoiseStream
from neurotile.sim.device.silicon import Silicon
from neurotile.sim.extract import extract
from neurotile.sim.parts import realise
from neurotile.sim.routes import routes_of
from neurotile.sim.support import CURVES, Support

_SUPPORT = Support(
    "a layer",
    CURVES
    | {"mismatch", "corner", "temperature", "bandwidth", "slew rate"}
    | {"compression", "wiring", "noise", "converters"},
)
_SLOW_NOISE = 20  # time constants of a neuron between knots, from which noise is a ramp to it
_OFTEN, _TABLE = 32, 1 << 20  # rewrites that earn a table of gains, and its most entries
_KNOTS = 64  # of noise, drawn at a time


def steady_outputs(circuit: Circuit, rows: Floats, neurons: Ints) -> Floats | None:
    """Where some neurons come to rest `[row, neuron]`, under each row of the channels' volts.

    None if one of them is fed by anything but the channels and the reference.
    """
    gains, channels = circuit.gains[neurons], slice(circuit.channels)
    if gains.indices.max(initial=0) >= circuit.channels:
        return None
    heard = circuit.heard(rows.T, channels).T
    sums = heard @ gains[:, channels].toarray().T + circuit.offsets[neurons]
    if circuit.bows is not None:
        sums += bow_of(heard) @ circuit.bows[neurons][:, channels].toarray().T
    limits = circuit.floors[neurons], circuit.ceilings[neurons]
    return np.asarray(transfer(circuit.machine.neuron, sums, *limits))


class _Lines(NamedTuple):
    """What the pads bring to each `[tile, line]`: `gains * heard[channels] + offsets`."""

    channels: Ints
    gains: Floats
    offsets: Floats
    delays: Floats  # s
    circuit: Circuit  # for its curves and limits alone
    biases: Floats  # [neuron], V
    tau: float  # s


class Layer:
    """One set of chips with the switches of `config`. `take` gives it weights, if it can hold them.

    It has the `advance`, `outputs` and `discharge` of a `Simulator`. Unlike `steady_outputs` it
    follows time and noise.
    """

    def __init__(self, config: Configuration, device: Device, seed: int) -> None:
        self._config, self._device, self._seed = config, device, seed
        machine, self._bits = config.machine, np.frombuffer(config.bits, np.uint8)
        self._fixed = np.ones(len(self._bits), bool)
        self._fixed[layout_of(machine).weight_bytes] = False
        shape = machine.tiles, machine.lines, machine.neuron.neurons
        self._words: Array = np.zeros(shape, np.uint16)  # those in `_gains`
        self._gains, self._takes = np.zeros(shape), 0
        self._page, self._knots = -1, np.empty(0, np.float32)  # of noise
        self.now, self.outputs = 0, np.zeros(machine.neurons)

    def has_switches_of(self, config: Configuration) -> bool:
        """Whether a configuration differs in nothing but its weights."""
        same = config.symbols is self._config.symbols or config.symbols == self._config.symbols
        return (
            same and not ((np.frombuffer(config.bits, np.uint8) != self._bits) & self._fixed).any()
        )

    def take(self, config: Configuration) -> bool:
        """Latch the weights of a configuration with these switches. False if it needs a solver."""
        if self._fed is None:
            return False
        words = read_weights(config.machine, config.bits)
        if words[~self._fed].any() or not (lines := self._lines):
            return False
        changed, self._words = np.flatnonzero(words != self._words), words
        self._takes += 1
        if self._takes > _OFTEN and self._table is not None:
            self._gains.ravel()[changed] = self._table[changed, words.ravel()[changed]]
        else:
            self._gains.ravel()[changed] = self._true_gains(changed, words.ravel()[changed])
        self._taus: Floats | float = lines.tau
        if self._device.get(Wiring):  # as in `extract`
            sizes = np.abs(self._gains)
            moving = np.maximum(_through(sizes, np.sign(lines.gains)), 1e-300)
            self._taus = lines.tau + _through(sizes, lines.delays) / moving
        return True

    def _true_gains(self, synapses: Ints, words: Array) -> Floats:
        _, lines, width = self._words.shape
        slopes = self._silicon.slopes[synapses // (lines * width) * width + synapses % width]
        return np.asarray(self._silicon.synapse_gains(synapses, words) * slopes)

    @cached_property
    def _table(self) -> Floats | None:
        """The gain of each `[synapse, word]`, unless there are too many."""
        words = 2 << self._config.machine.synapse.gains.bits
        if (size := self._words.size * words) > _TABLE:
            return None
        return self._true_gains(*np.divmod(np.arange(size), words)).reshape(-1, words)

    @cached_property
    def _settings(self) -> Settings:
        return self._config.settings()

    @cached_property
    def _fed(self) -> Mask | None:
        """The lines that a pad drives. None if the chips or the switches rule a layer out."""
        if _SUPPORT.left_out(self._config.machine, self._device) or self._settings.filter_on.any():
            return None
        netlist = trace_nets(self._settings, self._config.symbols)
        return (netlist.lines >= VREF) & (netlist.lines < netlist.first_neuron)

    @cached_property
    def _lines(self) -> _Lines | None:
        """None if a wire needs a state of its own, or the neurons meet slewing or quick noise."""
        settings, fed = self._settings, self._fed
        assert fed is not None
        settings.weights[:] = 0
        settings.weights[fed, 0] = 1
        parts = realise(self._config.with_settings(settings), self._device, self._seed)
        routes, tau = routes_of(parts), parts.neuron_tau
        circuit = extract(parts, routes)
        quick = self._noise and self._noise.period * TICK < _SLOW_NOISE * tau
        slews = parts.slew_rate * tau < 2 * parts.ceilings.max()
        if circuit.units > circuit.neurons or quick or slews:
            return None
        gains, offsets, delays = np.zeros((3, *settings.weights.shape[:2]))
        channels, moves = np.zeros(gains.shape, np.int64), np.diff(routes.gains.indptr) > 0
        offsets[fed], delays[fed] = routes.offsets, routes.delays * moves
        moving = np.flatnonzero(fed)[moves]
        channels.flat[moving], gains.flat[moving] = routes.gains.indices, routes.gains.data
        return _Lines(channels, gains, offsets, delays, circuit, parts.offsets, tau)

    @cached_property
    def _silicon(self) -> Silicon:
        return Silicon(self._device, self._config.machine, self._seed)

    @cached_property
    def _noise(self) -> NoiseStream | None:
        noise = self._device.get(Noise)
        return NoiseStream(noise, self._config.machine.neurons, [self._seed]) if noise else None

    def advance(self, volts: Floats, duration: float) -> None:
        """Hold the host's channels at `volts` for `duration` seconds."""
        if duration >= TICK:
            self.run(volts[None], duration)

    def run(self, rows: Floats, duration: float, *, discharge: bool = False) -> Floats:
        """The outputs `[row, neuron]` after each row of volts has been held for `duration`."""
        lines, ticks = self._lines, round(duration / TICK)
        assert lines, "`take` comes first"
        circuit, width = lines.circuit, rows.shape[1]
        heard = circuit.heard(rows.T, slice(width)).T if width else np.zeros((len(rows), 1))
        sums = _through(self._gains, lines.gains * heard[:, lines.channels] + lines.offsets)
        sums += lines.biases
        if self._noise:  # a neuron's answer to a ramp is its answer to the ramp a little earlier
            lag = lines.tau - duration / math.expm1(min(duration / lines.tau, 100))
            ends = self.now + ticks * np.arange(1, len(rows) + 1)
            sums += self._noise_at(self._noise, ends - lag / TICK)
        kept = np.exp(-duration / self._taus)
        outputs = transfer(circuit.machine.neuron, sums, circuit.floors, circuit.ceilings)
        outputs *= 1 - kept
        if not discharge:  # each row starts where the one before ended
            for row in outputs:
                row += kept * self.outputs
                self.outputs = row
        self.now, self.outputs = self.now + len(rows) * ticks, outputs[-1].copy()
        return np.asarray(outputs)

    def _noise_at(self, noise: NoiseStream, ticks: Array) -> Floats:
        knots, parts = np.divmod(ticks / noise.period, 1)
        values = np.empty((len(ticks), len(self.outputs)))
        pages, rows = np.divmod(knots.astype(np.int64), _KNOTS)
        for page in dict.fromkeys(pages.tolist()):
            if page != self._page:
                self._page, self._knots = page, np.empty((_KNOTS + 1, values.shape[1]), np.float32)
                noise.fill(page * _KNOTS, np.arange(values.shape[1]), self._knots)
            own = pages == page
            before, after = self._knots[rows[own]], self._knots[rows[own] + 1]
            values[own] = before + parts[own, None] * (after - before)
        return values

    def discharge(self) -> None:
        """Bring every neuron to 0 V."""
        self.outputs = np.zeros_like(self.outputs)


def _through(gains: Floats, lines: Floats) -> Floats:
    """Sums `[..., neuron]` of gains `[tile, line, neuron]` times values `[..., tile, line]`."""
    sums = lines.reshape(-1, *gains.shape[:2]).swapaxes(0, 1) @ gains
    return np.asarray(sums.swapaxes(0, 1).reshape(*lines.shape[:-2], -1))
