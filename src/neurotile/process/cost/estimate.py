"""From a configuration and a run to its `Bill`."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import expect, finite, instance, one_of, whole
from neurotile.errors import NeurotileWarning, ParameterError
from neurotile.machine import Configuration, ControlBoard, Converter, Machine
from neurotile.machine.bus_map import BUSES, Bus
from neurotile.machine.configuration import require_configuration
from neurotile.machine.registers import layout_of
from neurotile.machine.settings import SWITCHES
from neurotile.process.cells import Cells
from neurotile.process.cost import laws, transfers
from neurotile.process.cost.bill import Bill, Item
from neurotile.process.cost.digital import digital_array
from neurotile.process.cost.imported import model_bill
from neurotile.process.cost.settling import settling_time
from neurotile.process.supply import supply_power
from neurotile.sim import Device
from neurotile.sim.clock import LONGEST
from neurotile.sim.device import Transistors
from neurotile.sim.device.device import as_device
from neurotile.sim.probes import Probes, Record, check_memory
from neurotile.sim.stimulus import Inputs, Stimulus

if TYPE_CHECKING:
    from neurotile.frontends.trained.model import ImportedModel

Run = tuple[Inputs | None, float]
"""Inputs, and for how many seconds."""
_Parts = dict[str, tuple[float, float, str, str]]  # area, energy, and the basis of each

_CONVERSION = 100e-15  # J for each code of a converter, in each conversion: assumed
_DURATION = 0.1  # s
_INSTANTS = 256  # the fewest at which the supply current is taken, in a run
_VALUES = 1 << 22  # the most instants × neurons
_SIMULATED = 20  # the most runs whose activity is simulated, of many
_CELLS = {  # each analog part's cell, and its name in `supply_power`
    "line converters": ("converter", "converters"),
    "synapses": ("synapse", "synapses"),
    "neurons": ("neuron", "neurons"),
    "filters": ("filter", "filters"),
    "switches": ("switch", ""),
    "bias": ("bias", "bias"),
}


def cost(
    config: "Configuration | ImportedModel",
    inputs: Any = None,
    duration: float = _DURATION,
    sample: float = 1e-3,
    *,
    cells: Cells | None = None,
    record: Record = None,
    device: Device | None = None,
    seed: int = 0,
    board: ControlBoard | None = None,
    bus: Bus = "uart",
    after: Configuration | None = None,
) -> Bill:
    """The area of a machine, and the energy and time that a run on it takes.

    The figures are of schematics, with no layout and no silicon behind them.

    Parameters
    ----------
    config
        The result of `compile`, or an `ImportedModel`.
    inputs
        Volts for each input, as for `simulate`. For an `ImportedModel`, rows for its `predict`.
    duration
        Seconds, from rest. An `ImportedModel` takes none: each evaluation lasts one `sample`.
    sample
        Seconds between the host's readings, between its updates of the inputs, and between the
        updates of the digital array that is priced beside the machine.
    cells
        The cells, at the corner and temperature to be costed: `Cells.gf180()` by default.
    record
        The populations that the host reads, or a map from each to some indices. All by default.
    device, seed
        The chips whose activity is simulated: by default those of `cells.device()`.
    board, bus
        The control board, and the host's interface to it: `"uart"`, `"wishbone"`, `"axi4-lite"` or
        `"spi"`.
    after
        The configuration that the chips already hold. Only those that differ are then rewritten,
        and that counts in the bill's `duration` and `energy`. Without it, blank chips are loaded
        beforehand, which shows only in `loading` and `loading_energy`.

    Returns
    -------
    Bill
        Its `area` is in m², `power` in W, `energy` in J, and `settling` and `readout` in seconds.
    """
    if not isinstance(config, Configuration) and hasattr(config, "workload"):
        if inputs is None or duration != _DURATION or record is not None:
            raise ParameterError(
                "an imported model is priced for some rows, as in cost(model, x); give those, "
                "and no duration or record"
            )
        shared = partial(
            cost, sample=sample, cells=cells, device=device, seed=seed, board=board, bus=bus
        )
        return model_bill(
            config, inputs, finite("sample (s)", sample, 1e-6, LONGEST), after, shared
        )
    config = require_configuration(config)
    machine = config.machine
    if after is not None and instance("after", after, Configuration).machine != machine:
        raise ParameterError(
            f"after is a configuration of {after.machine!r}, not of {machine!r}; "
            "compile both networks for the same machine"
        )
    cells = Cells.gf180() if cells is None else require_cells(cells)
    device = device_of(cells, device)
    one_of("bus", bus, BUSES)
    return Costing(
        config=config,
        cells=cells,
        device=device,
        sample=finite("sample (s)", sample, 1e-9, LONGEST),
        record=record,
        seed=whole("seed", seed),
        board=ControlBoard() if board is None else instance("board", board, ControlBoard),
        bus=bus,
        after=after,
    ).bill([(inputs, finite("duration (s)", duration, 1e-6, LONGEST))])


def require_cells(value: object) -> Cells:
    """Return `value`, or refuse what is not a set of cells."""
    return expect(value, Cells, "Cells.gf180() or Cells.load(path)")


def device_of(cells: Cells, device: Device | None) -> Device:
    """`device`, or else that of the cells. Warn if it was made from other cells than these."""
    own = cells.device()
    device = own if device is None else as_device(device)
    if device.get(Transistors) not in (None, own.get(Transistors)):
        warnings.warn(
            f"device has the transistors of other cells or of another condition, but area and "
            f"power are those of {cells!r}; give the matching cells, such as "
            "cells=Cells.gf180().at('ss', 125)",
            NeurotileWarning,
            stacklevel=3,
        )
    return device


@dataclass(frozen=True, kw_only=True)
class Costing:
    """The checked arguments of `cost`, apart from the run."""

    config: Configuration
    cells: Cells
    device: Device
    sample: float
    record: Record = None
    seed: int = 0
    board: ControlBoard = ControlBoard()  # noqa: RUF009  # it is immutable
    bus: Bus = "uart"
    after: Configuration | None = None

    def bill(self, runs: Sequence[Run]) -> Bill:
        """The bill of the mean run. Its settling is for the strongest inputs that are met."""
        config, machine, board = self.config, self.config.machine, self.board
        probes = np.unique(Probes(config.symbols.populations, self.record).neurons)
        seconds = float(np.mean([duration for _, duration in runs]))
        scans, writes = np.mean([self._traffic(*run) for run in runs], axis=0).tolist()
        some = runs[:: math.ceil(len(runs) / _SIMULATED)]
        powers, peaks = zip(*(self._activity(*run) for run in some), strict=True)
        lengths = [duration for _, duration in some]
        joules = {
            name: seconds * float(np.average([each[name] for each in powers], weights=lengths))
            for name in powers[0]
        }

        scanning = scans * transfers.scan_energy(machine, probes)
        parts = self._analog(joules) | _logic(machine, seconds, scanning)
        parts["ADC"] = 0.0, scans * len(probes) * _conversion(machine.adc), "", "assumed"
        parts["DACs"] = 0.0, writes * _conversion(machine.dac), "", "assumed"

        pages = list(transfers.pages_of(config, self.after))
        loading = transfers.load_time(pages, board, self.bus)
        loading_energy, total = transfers.load_energy(machine, pages), seconds
        if self.after is not None:  # the analog cells stay on meanwhile
            idle = sum(joules.values()) / seconds * loading
            parts["reloading"] = 0.0, loading_energy + idle, "", "computed"
            total += loading
        strongest = max(peaks, key=lambda volts: np.abs(volts).sum())
        return Bill(
            machine=machine,
            duration=total,
            parts={k: Item(a, e / total, e, one, other) for k, (a, e, one, other) in parts.items()},
            settling=settling_time(config, strongest, probes, self.device, self.seed),
            readout=transfers.readout_time(probes, board, self.bus),
            loading=loading,
            loading_energy=loading_energy,
            conversions=scans * len(probes) + writes,
            digital=digital_array(config, scans, seconds, board.clock),
        )

    def _scans(self, duration: float) -> int:
        return max(math.floor(duration / self.sample + 1e-9), 1)

    def _traffic(self, inputs: Inputs | None, duration: float) -> tuple[int, int]:
        """The count of scans, and of new codes for a DAC. A code lasts until the next scan."""
        symbols, scans = self.config.symbols, self._scans(duration)
        check_memory(scans, symbols.channels)
        middles = (np.arange(scans) + 0.5) * min(self.sample, duration)
        codes = self.config.machine.dac.encode(Stimulus(symbols.inputs, inputs).at(middles))
        return scans, symbols.channels + int(np.count_nonzero(codes[1:] != codes[:-1]))

    def _activity(self, inputs: Inputs | None, duration: float) -> tuple[dict[str, float], Floats]:
        """The mean watts of each analog part, and the channels' volts at their strongest."""
        # With one instant more, a signal that is in step with the samples is seen in every phase.
        most = _VALUES // self.config.machine.neurons
        instants = max(min(self._scans(duration), most), _INSTANTS) + 1
        run = supply_power(
            self.config, inputs, duration, duration / instants,
            cells=self.cells, device=self.device, seed=self.seed,
        )  # fmt: skip
        volts = Stimulus(self.config.symbols.inputs, inputs).at(run.trace.t)
        means = {name: float(np.trapezoid(w)) / (len(w) - 1) for name, w in run.watts.items()}
        return means, volts[np.abs(volts).sum(axis=1).argmax()]

    def _analog(self, joules: dict[str, float]) -> _Parts:
        machine, known = self.config.machine, self.cells.provenance
        areas, counts = self.cells.areas(machine), cell_counts(machine)
        return {
            name: (
                counts[cell] * areas[cell],
                joules.get(supplied, 0.0),
                known[f"{cell} area"],
                known.get(f"{supplied} power", ""),
            )
            for name, (cell, supplied) in _CELLS.items()
        }


def cell_counts(machine: Machine) -> dict[str, int]:
    """How many of each analog cell a machine has."""
    chips, fields = (machine.rows + 1) * machine.chip_columns, layout_of(machine).switch.fields
    switches = sum(field.bits for field in fields if field.name in SWITCHES)
    return {
        "converter": machine.tiles * machine.lines,
        "synapse": machine.synapses,
        "neuron": machine.neurons,
        "filter": chips * machine.switch.filters,
        "switch": chips * switches + machine.neurons,  # with the multiplexer's
        "bias": machine.tiles,
    }


def _logic(machine: Machine, seconds: float, scanning: float) -> _Parts:
    """Each part of the logic. It leaks, and the multiplexer spends `scanning` joules."""
    chips = {kind: offsets.size for kind, offsets in layout_of(machine).offsets.items()}
    neuron = laws.store_terms(machine, "neuron") | laws.token_terms(machine)
    parts = {
        "synapse storage": (chips["synapse"], laws.store_terms(machine, "synapse")),
        "synapse decoders": (chips["synapse"], laws.decoder_terms(machine)),
        "switch storage": (chips["switch"], laws.store_terms(machine, "switch")),
        "neuron logic": (chips["neuron"], neuron),
    }
    return {
        name: (
            count * laws.price("area", terms),
            count * laws.price("leakage", terms) * seconds + scanning * (terms is neuron),
            "computed",
            "computed",
        )
        for name, (count, terms) in parts.items()
    }


def _conversion(converter: Converter) -> float:
    return _CONVERSION * (1 << converter.bits)
