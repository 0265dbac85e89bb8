"""The power that a configuration's analog cells draw from the supply."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from neurotile._checks.arrays import Floats, Ints
from neurotile.errors import NeurotileWarning
from neurotile.machine import Configuration, Machine, NeuronChip
from neurotile.machine.fabric import fabric_of
from neurotile.machine.netlist import FIRST_CHANNEL, trace_nets
from neurotile.machine.transfer import name_curves
from neurotile.process.cells import Cells
from neurotile.process.reference import BIAS_CURRENT, FLOOR_RATIO
from neurotile.sim import Device, Simulator, Trace
from neurotile.sim.clock import to_ticks
from neurotile.sim.device import Converters
from neurotile.sim.device.mirrors import at_ratios, units_of
from neurotile.sim.stimulus import Inputs

PARTS = ("converters", "synapses", "neurons", "filters", "bias")


def unlike_cells(machine: Machine) -> str:
    """Why the cells cannot make a machine's neurons and synapses, or nothing if they can."""
    chip, curves = machine.neuron, name_curves(machine)
    if not curves and chip.slope == 1 and chip.ceiling <= NeuronChip.ceiling:
        return ""
    has = curves or f"a slope of {chip.slope:g} and a ceiling of {chip.ceiling:g} V"
    return (
        f"the cells make a neuron of slope 1, up to {NeuronChip.ceiling:g} V, with their own "
        f"curves, but this machine has {has}"
    )


class Usage:
    """The cells that a configuration uses. The rest are taken to be powered down.

    A neuron is in use if it has a name or drives a wire. Lines are counted through all tiles.
    """

    def __init__(self, config: Configuration) -> None:
        machine, settings = config.machine, config.settings()
        fabric, code, per_tile = fabric_of(machine), machine.synapse.gains, machine.neuron.neurons
        self.netlist = trace_nets(settings, config.symbols)
        used = np.isin(fabric.outputs, np.concatenate(fabric.links(settings)))
        used[[neuron for each in config.symbols.populations.values() for neuron in each]] = True
        self.neurons = np.flatnonzero(used)
        self.floors = machine.neuron.floors[settings.floors][self.neurons // per_tile]  # V
        self.chips, first = np.unique(self.neurons // per_tile, return_index=True)
        self.chip_floors = self.floors[first]

        live = (code.decode(settings.weights) != 0) & used.reshape(-1, 1, per_tile)
        tile, line, place = np.nonzero(live)
        words, (units, ratios) = settings.weights[live].astype(np.int64), units_of(code)
        # For each synapse:
        self.listeners: Ints = tile * per_tile + place
        self.lines: Ints = tile * machine.lines + line
        self.signs: Ints = words >> code.bits
        self.ranges: Ints = words % (1 << code.bits) >> len(code.mirrors)
        self.ratios, self.units = ratios[self.ranges], units[words % len(units)]
        rails = (2 * self.lines + self.signs) * len(ratios) + self.ranges
        self.rails = np.unique(rails, return_index=True)[1]  # the first synapse on each


class Supply:
    """The power of a configuration's cells, as a function of its signals. Mismatch is left out."""

    def __init__(self, cells: Cells, config: Configuration) -> None:
        self._cells, self._reference = cells, config.machine.reference
        self._usage = usage = Usage(config)
        found, count = cells._data.figures, usage.netlist.signals
        source, every = usage.netlist.lines.ravel(), np.arange(len(usage.lines))
        heard, lines = source[usage.lines], np.unique(usage.lines)
        tables = [
            at_ratios(each, usage.ratios) for each in (found.excite_draws, found.inhibit_draws)
        ]
        idle, feed, own = np.array(tables)[usage.signs, :, every].T
        gains = usage.ratios * usage.units

        self._idle = len(lines) * found.converter_idle + idle[usage.rails].sum()
        self._converters = np.bincount(heard[usage.rails], feed[usage.rails], count) + (
            np.bincount(source[lines], minlength=count) * found.converter_draw
        )
        self._synapses = np.bincount(heard, gains * own, count)
        entries = (
            gains * (1 - 2 * usage.signs),
            (usage.neurons.searchsorted(usage.listeners), heard),
        )
        self._gains = csr_array(entries, shape=(len(usage.neurons), count))

        idle, feed, _ = at_ratios(found.excite_draws, np.array(FLOOR_RATIO))
        floors = usage.chip_floors[usage.chip_floors > 0]
        each = found.converter_idle + idle + floors * (found.converter_draw + feed) * found.unit
        self._bias = len(usage.chips) * BIAS_CURRENT + each.sum()

    def watts(self, signals: Floats) -> dict[str, Floats]:
        """The power of each of `PARTS`, for each row of volts.

        A row holds the host's channels, all of the machine's neurons, and the filters in use.
        """
        found, usage = self._cells._data.figures, self._usage
        heard = np.zeros((len(signals), usage.netlist.signals))
        heard[:, FIRST_CHANNEL:] = found.transistors.synapse_curve(np.asarray(signals))
        heard[:, FIRST_CHANNEL - 1] = self._reference
        sums = (self._gains @ heard.T).T
        raised, (x, y) = sums + usage.floors * (sums > 0), np.array(found.neuron_draws).T
        beyond = np.maximum(raised - x[-1], 0) * (y[-1] - y[-2]) / (x[-1] - x[-2])
        draws = np.interp(raised, x, y) + beyond + usage.floors * (sums <= 0) * found.floor_draw
        amperes = (
            self._idle + heard @ self._converters * found.unit,
            heard @ self._synapses * found.unit,
            len(usage.neurons) * found.neuron_idle + draws.sum(axis=1) * found.unit,
            np.full(
                len(heard),
                len(usage.netlist.filter_sites) * self._cells._data.assumed.filter_current,
            ),
            np.full(len(heard), self._bias),
        )
        return {part: each * self._cells.supply for part, each in zip(PARTS, amperes, strict=True)}


class PoweredRun(NamedTuple):
    """The populations' voltages, and the watts of each part at the same samples."""

    trace: Trace
    watts: dict[str, Floats]


def supply_power(
    config: Configuration,
    inputs: Inputs | None = None,
    duration: float = 0.1,
    sample: float = 1e-3,
    *,
    cells: Cells,
    device: Device | None = None,
    seed: int = 0,
) -> PoweredRun:
    """As `simulate`, by default on `cells.device()`, with the power. `Converters` are left out."""
    device = (cells.device() if device is None else device).without(Converters)
    trace, signals = _Watched(config, device=device, seed=seed).watch(inputs, duration, sample)
    if why := unlike_cells(config.machine):
        warnings.warn(
            f"{why}; the voltages are the machine's, but power and area are those of the cells",
            NeurotileWarning,
            stacklevel=2,
        )
    return PoweredRun(trace, Supply(cells, config).watts(signals))


class _Watched(Simulator):
    def watch(self, inputs: Inputs | None, duration: float, sample: float) -> tuple[Trace, Floats]:
        """As `run`, with the rows that `Supply.watts` takes."""
        stimulus, probes, times = self._plan(inputs, duration, sample, None)
        run = self._whole(stimulus, np.arange(self._circuit.filters.stop), times, None)
        trace = self._trace(probes, times, run._replace(table=run.table[:, probes.neurons]), 0)
        channels = stimulus.table(0, times.end).at(to_ticks(trace.t))
        return trace, np.hstack([channels, run.table])
