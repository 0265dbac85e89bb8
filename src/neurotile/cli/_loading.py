"""What the options name, read and checked. Each file that is read is added to `opened`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurotile._checks.scalars import choices
from neurotile._files.disk import read_bytes
from neurotile.cli._program import warn, working
from neurotile.errors import CompileError, FileError, ParameterError

if TYPE_CHECKING:
    from neurotile import Cells, Configuration, Device, Machine, Network
    from neurotile.compiler import Compiled


def load_machine(
    machine: str | None, rows: int | None, columns: int | None, opened: list[Path]
) -> "Machine | None":
    """The machine that the options ask for, if any."""
    from neurotile.machine.description import Machine, read_machine

    size: dict[str, Any] = {
        k: value for k, value in (("rows", rows), ("columns", columns)) if value
    }
    if machine is None:
        if len(size) == 1:
            raise click.UsageError("Give --rows and --columns together.")
        return Machine(**size) if size else None
    if machine == "prototype":
        return replace(Machine.prototype(), **size)
    return read_machine(_named_file("machine", machine, ["prototype"], opened), opened, **size)


def load_device(device: str, opened: list[Path]) -> "Device":
    """The device that `--device` asks for."""
    from neurotile.sim import Device

    known = {"ideal": Device.ideal, "typical": Device.typical}
    if device in known:
        return known[device]()
    if names_cells(device):
        return load_cells(device, opened).device()
    return Device.load(_named_file("device", device, [*known, "gf180"], opened))


def names_cells(device: str) -> bool:
    """Whether `--device` asks for characterised cells. Their file is JSON, whatever its name."""
    name = _split_condition(device)[0]
    if name == "gf180" or Path(name).suffix.lower() == ".json":
        return True
    return Path(name).is_file() and read_bytes(name).startswith(b"{")


def load_cells(cells: str, opened: list[Path]) -> "Cells":
    """`gf180` or a file of `neurotile characterise`, perhaps with a condition: `gf180:ss:125`."""
    from neurotile.process import Cells

    name, *condition = _split_condition(cells)
    if name == "gf180":
        found = Cells.gf180()
    else:
        found = Cells.load(_named_file("set of cells", name, ["gf180"], opened))
    for word in condition:
        is_number = re.fullmatch(r"[-+]?\d+(\.\d*)?", word)
        found = found.at(temperature=float(word)) if is_number else found.at(word)
    return found


def _split_condition(text: str) -> list[str]:
    found = re.fullmatch(r"(..+?)((?::[-+.\w]+){1,2})", text)
    if not found or Path(text).exists():
        return [text]
    return [found[1], *found[2].split(":")[1:]]


def _named_file(kind: str, name: str, known: list[str], opened: list[Path]) -> Path:
    if not Path(name).suffix and not Path(name).exists():
        raise ParameterError(f"{name!r} is neither a {kind} nor a file; {choices(name, known)}")
    opened.append(Path(name))
    return opened[-1]


def load_source(path: Path, opened: list[Path]) -> "Network | Configuration":
    """A network file or a configuration file."""
    from neurotile.machine import Configuration, ntc

    opened.append(path)
    if path.suffix.lower() == ".ntc" or (path.is_file() and read_bytes(path).startswith(ntc.MAGIC)):
        return Configuration.load(path)
    if path.suffix.lower() == ".csv":
        raise FileError(
            f"{path}: a table is no network; name NET.toml, and a stimulus with --input"
        )
    if path.suffix.lower() == ".ntm":
        raise FileError(
            f"{path}: an imported model is for `neurotile score`; for a network, "
            "import it again with --out NET.toml"
        )
    from neurotile.network import Network, file

    file.load(network := Network(), path, opened)
    if not network.populations:
        raise FileError(f"{path}: the network has no neurons; add a [populations.NAME] table")
    return network


def load_inputs(
    source: "Network | Configuration",
    stimulus: Path | None,
    duration: float | None,
    sample: float,
    columns: tuple[str, ...] = (),
) -> tuple[dict[str, Any], float]:
    """The inputs of a run, and its duration. Without a stimulus they are held at 0 V."""
    from neurotile.machine import Configuration
    from neurotile.sim import read_stimulus

    if isinstance(source, Configuration):
        sizes = source.symbols.inputs
    else:
        sizes = {name: each.size for name, each in source.inputs.items()}
    inputs: dict[str, Any] = {name: [0.0] * size for name, size in sizes.items()}
    if stimulus:
        inputs = read_stimulus(stimulus, sizes, columns=",".join(columns))
        duration = duration or max(float(times[-1]) for times, _ in inputs.values())
        if duration <= 0:
            raise click.UsageError(f"{stimulus} ends at {duration:g} s, so give --duration.")
    elif columns:
        raise click.UsageError("--input-columns describes a file, so give --input too.")
    elif duration is None:
        raise click.UsageError("Give --duration, such as --duration 0.2.")
    if sample > duration:
        raise click.UsageError(f"Give a --sample within the {duration:g} s run, not {sample:g} s.")
    if sizes and not stimulus:
        warn(f"no --input was given, so {', '.join(sizes)} will be held at 0 V")
    return inputs, duration


def configuration_of(
    source: "Network | Configuration", path: Path | None = None, **options: Any
) -> "Configuration":
    """A configuration as it is, or a network compiled with `options`."""
    from neurotile.machine import Configuration

    return source if isinstance(source, Configuration) else compiled(source, path, **options)


def compiled(network: "Network", path: Path | None, **options: Any) -> "Compiled":
    """`compile`, with errors that name the network's file."""
    from neurotile.compiler import FitError, compile

    with working("Placing and routing"):
        try:
            return compile(network, **options)
        except CompileError as error:
            error.args = (f"{path}: {error}",) if path else error.args
            if isinstance(error, FitError) and (flags := _advice(error.alternative, options)):
                error.args = (f"{error}; {flags}",)
            raise


def _advice(alternative: "Machine | None", options: dict[str, Any]) -> str:
    """What to type when a network does not fit the machine that the options gave."""
    if alternative:
        return _asking_for(alternative, options["machine"])
    if options.get("constraints"):
        return f"enlarge the [machine] in {options['constraints']}, or leave --constraints out"
    if options.get("machine") and not options.get("calibration"):
        return "raise --rows and --columns, or leave them and --machine out"
    return ""


def _asking_for(machine: "Machine", given: "Machine") -> str:
    """The options that name `machine` in place of `given`."""
    import tomli_w

    from neurotile.machine.description import figures_of

    if machine == replace(given, rows=machine.rows, columns=machine.columns):
        return f"give --rows {machine.rows} --columns {machine.columns}"
    text = tomli_w.dumps(figures_of(machine)).rstrip()
    return f"give --machine FILE.toml, without --rows or --columns, where the file holds:\n{text}"
