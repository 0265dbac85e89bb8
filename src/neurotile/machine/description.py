"""The machine description: one immutable value holds every figure of a machine."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

from neurotile._checks.fields import check_fields, integer, parameter, part
from neurotile._checks.names import lookup
from neurotile._display import html
from neurotile._files.disk import StrPath
from neurotile._files.toml import check_format, read_toml, write_toml
from neurotile.errors import FileError, ParameterError
from neurotile.machine.chips import Converter, NeuronChip, SwitchChip, SynapseChip
from neurotile.machine.curve import Curve

FORMAT = 2
"""The newest version of every file that holds a machine. See `format_for`."""
MAX_NEURONS = 1 << 20
MAX_CELLS = 1 << 28  # crosspoints and synapses together


@dataclass(frozen=True)
class Machine:
    """Tiles of neurons and synapses, between rows of switch chips.

    Parameters
    ----------
    rows, columns
        The size of the grid of tiles. There are `rows + 1` rows of switch chips.
    neuron, synapse, switch
        The three kinds of chip.
    synapse_chips, line_modules
        From west to east a tile is `synapse_chips` synapse chips, a neuron chip, as many synapse
        chips again, and `line_modules` plain modules that only add vertical tracks.
    reference
        Volts on the line from which thresholds are made.
    adc, dac
        The converters through which the host reads neurons and drives inputs.
    """

    rows: int = integer(low=1, high=4096)
    columns: int = integer(low=1, high=4096)
    _: KW_ONLY
    neuron: NeuronChip = part(NeuronChip, NeuronChip)
    synapse: SynapseChip = part(SynapseChip, SynapseChip)
    switch: SwitchChip = part(SwitchChip, SwitchChip)
    synapse_chips: int = integer(1, low=1, high=32)  # on each side, published
    line_modules: int = integer(0, low=0, high=32)  # assumed
    reference: float = parameter(1.0, "V")  # assumed
    adc: Converter = part(Converter, Converter)
    dac: Converter = part(Converter, Converter)

    def __post_init__(self) -> None:
        check_fields(self)
        if self.neuron.neurons > self.synapse.lines:
            raise ParameterError(
                f"a chip of {self.neuron.neurons} neurons needs as many vertical tracks, but "
                f"SynapseChip.lines is {self.synapse.lines}; raise it"
            )
        switch_chips = (self.rows + 1) * self.chip_columns
        cells = switch_chips * self.switch.tracks * self.synapse.lines + self.synapses
        if self.neurons > MAX_NEURONS or cells > MAX_CELLS:
            raise ParameterError(
                f"a machine of {self.neurons:,} neurons and {cells:,} crosspoints and synapses is "
                f"past the limit of {MAX_NEURONS:,} and {MAX_CELLS:,}; use fewer rows or columns"
            )

    @classmethod
    def prototype(cls) -> Self:
        """The paper's prototype: 800 neurons (published) as 10 × 5 tiles (assumed)."""
        return cls(rows=10, columns=5)

    @property
    def tiles(self) -> int:
        """How many tiles. They are numbered row by row from the north-west."""
        return self.rows * self.columns

    @property
    def neurons(self) -> int:
        """How many neurons. They are numbered tile by tile."""
        return self.tiles * self.neuron.neurons

    @property
    def lines(self) -> int:
        """Lines that the neurons of one tile share. They are numbered from the west."""
        return 2 * self.synapse_chips * self.synapse.lines

    @property
    def synapses(self) -> int:
        """How many synapses."""
        return self.neurons * self.lines

    @property
    def tile_width(self) -> int:
        """Chips across one tile."""
        return 2 * self.synapse_chips + 1 + self.line_modules

    @property
    def chip_columns(self) -> int:
        """Chips across the machine."""
        return self.columns * self.tile_width

    def to_dict(self) -> dict[str, Any]:
        """The description as plain values, for JSON or TOML."""
        values = asdict(self)
        for chip in ("neuron", "synapse"):
            if curve := values[chip].pop("curve"):
                values[chip]["curve"] = {"x": curve.x.tolist(), "y": curve.y.tolist()}
        return values

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`. Absent keys take their defaults.

        Parameters
        ----------
        values
            The fields by name, with a nested mapping for each chip and converter.
        """
        machine: Self = _build(cls, values)
        return machine

    def save(self, path: StrPath) -> None:
        """Write a TOML file, as `--machine` reads it.

        Parameters
        ----------
        path
            The file to write.
        """
        write_toml(path, {"format": format_for(self), **figures_of(self)})

    @staticmethod
    def load(path: StrPath) -> "Machine":
        """Read a TOML file. Figures that it leaves out take their defaults.

        Parameters
        ----------
        path
            The file to read. A curve's file that it names is looked for beside it.
        """
        return read_machine(path)

    def __repr__(self) -> str:
        plain = Machine(1, 1)
        shown = [
            f"{name}={getattr(self, name)!r}"
            for name in (each.name for each in fields(self))
            if name in ("rows", "columns") or getattr(self, name) != getattr(plain, name)
        ]
        return f"Machine({', '.join(shown)})"

    def _repr_html_(self) -> str:
        neuron, switch, gains = self.neuron, self.switch, self.synapse.gains
        switches = (self.rows + 1) * self.chip_columns
        taus = f"{switch.tau_min:g} to {switch.tau_max:g} s in {switch.tau_bits} bits"
        output = str(neuron.curve or f"0 to {neuron.ceiling:g} V")
        bend = f", of {self.synapse.curve}" if self.synapse.curve else ""
        rows = [
            ("tiles", self.tiles, f"{neuron.neurons} neurons that share {self.lines} lines"),
            ("neurons", self.neurons, f"{output}, with a lag of {neuron.tau:g} s"),
            (
                "synapses",
                self.synapses,
                f"a sign, and up to {gains.largest:g} in {gains.bits} bits{bend}",
            ),
            ("switch chips", switches, f"{switch.tracks} × {self.synapse.lines} tracks"),
            ("filters", switches * switch.filters, taus),
        ]
        return html.table(repr(self), ("part", "count", "each"), rows)


def _build(kind: Any, values: object, place: str = "") -> Any:
    """A machine or a part of it, from plain values."""
    if isinstance(values, kind) or (values is None and kind is Curve):
        return values
    known: dict[str, Any] = dict.fromkeys("xy")
    if kind is not Curve:
        known = {each.name: each.metadata.get("kind") for each in fields(kind)}
    try:
        if not isinstance(values, Mapping):
            raise ParameterError(f"a {kind.__name__} must be a table of values, not {values!r}")
        kinds = {k: known[lookup(k, known, f"a {kind.__name__} has no {{}}")] for k in values}
        parts = {k: _build(kinds[k], v, f"{place}.{k}") for k, v in values.items() if kinds[k]}
        return kind(**{**values, **parts})
    except (ParameterError, TypeError) as error:
        fault = f"incomplete or malformed {kind.__name__}: " if isinstance(error, TypeError) else ""
        where = f"{place[1:]}: " if kind is Curve else ""  # a machine has two curves
        raise ParameterError(f"{where}{fault}{error}") from None


def format_for(machine: Machine) -> int:
    """The oldest version of a file that can hold a machine: curves came with version 2."""
    return 2 if machine.neuron.curve or machine.synapse.curve else 1


def figures_of(machine: Machine) -> dict[str, Any]:
    """A machine's size, and the figures that are not defaults.

    Unlike `Machine.to_dict`, this stays the same when a later release adds a figure.
    """
    size = {"rows": machine.rows, "columns": machine.columns}
    return size | _changes(machine.to_dict(), Machine(1, 1).to_dict())


def _changes(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    changed = {key: value for key, value in values.items() if value != defaults.get(key)}
    for key, value in changed.items():
        if isinstance(value, dict) and key not in ("gains", "curve"):  # those are kept whole
            changed[key] = _changes(value, defaults[key])
    return changed


def read_machine(path: StrPath, opened: list[Path] | None = None, **size: int) -> Machine:
    """Read a machine file. `rows` and `columns` take the place of the file's own.

    The files of curves that it names are added to `opened`.
    """
    values = read_toml(path)
    check_format(path, values.pop("format", FORMAT), FORMAT)
    for chip in (values.get("neuron"), values.get("synapse")):
        if isinstance(chip, dict) and isinstance(chip.get("curve"), str):
            table = Path(path).parent / chip["curve"]
            chip["curve"] = Curve.load(table)
            if opened is not None:
                opened.append(table)
    try:
        machine = Machine.from_dict({"rows": 1, "columns": 1} | values | size)
    except ParameterError as error:
        raise FileError(f"{path}: {error}") from None
    if not {"rows", "columns"} <= {*values, *size}:
        raise FileError(f"{path}: it gives no size; add rows and columns, such as `rows = 2`")
    return machine
