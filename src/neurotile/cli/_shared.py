"""Options and steps that several commands have in common."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from neurotile._checks import choices
from neurotile._files import read_bytes
from neurotile._toml import check_format, read_toml
from neurotile.cli._outputs import FILE, check_outputs, check_picture, check_trace, write_outputs
from neurotile.cli._program import warn, working
from neurotile.errors import FileError, ParameterError

if TYPE_CHECKING:
    from neurotile import Configuration, Device, Machine, Network, Trace

F = TypeVar("F", bound=Callable[..., Any])


def seconds(value: str | float) -> float:
    """A time above zero, written as `0.005` or `5ms`."""
    number, unit = re.split(r"\s*([muµn]?s|)$", str(value), maxsplit=1)[:2]
    try:
        time = float(number) / {"ms": 1e3, "us": 1e6, "µs": 1e6, "ns": 1e9}.get(unit, 1)
    except ValueError:
        time = math.nan
    if not 0 < time < math.inf:
        raise ValueError(f"{value!r} is not a time above 0, such as 0.2 or 5ms.")
    return time


def options(*each: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(each):
            command = option(command)
        return command

    return decorate


def seed_option(purpose: str) -> Callable[[F], F]:
    """`--seed`."""
    return click.option(
        "--seed", type=click.IntRange(0), default=0, metavar="N", help=f"Seed for {purpose}."
    )


device_options = options(
    click.option(
        "--device",
        default="ideal",
        metavar="ideal|typical|FILE.toml",
        help="The chips' physics: ideal by default.",
    ),
    seed_option("the device's mismatch and noise"),
)
result_options = options(
    click.option("--out", type=FILE, metavar="TRACE.csv", help="Save the trace, as CSV or .npz."),
    click.option("--plot", type=FILE, metavar="PICTURE.png", help="Draw it, as PNG, SVG or PDF."),
)
run_options = options(
    click.argument("source", type=FILE, metavar="NET.toml|NET.ntc"),
    click.option("--input", "stimulus", type=FILE, metavar="STIM.csv", help="Input voltages."),
    click.option("--duration", type=seconds, help="How long: by default, to the stimulus's end."),
    click.option("--sample", type=seconds, default=1e-3, help="Time between samples: 1ms."),
    click.option(
        "--record", multiple=True, metavar="NAME,...", help="Keep only these populations."
    ),
    device_options,
    result_options,
)
"""The arguments of `prepare_run`."""
machine_options = options(
    click.option("--machine", metavar="prototype|FILE.toml", help="The machine's description."),
    click.option("--rows", type=click.IntRange(1), metavar="R", help="Rows of tiles."),
    click.option("--columns", type=click.IntRange(1), metavar="C", help="Columns of tiles."),
)
"""The arguments of `load_machine`."""


def load_machine(
    machine: str | None, rows: int | None, columns: int | None, opened: list[Path]
) -> "Machine | None":
    """The machine that the options ask for, if any. Files read are added to `opened`."""
    from neurotile.machine import Machine

    size = {key: value for key, value in (("rows", rows), ("columns", columns)) if value}
    if machine is None:
        if len(size) == 1:
            raise click.UsageError("Give --rows and --columns together.")
        return Machine.from_dict(size) if size else None
    if machine == "prototype":
        return Machine.from_dict(Machine.prototype().to_dict() | size)
    values = read_toml(_named_file("machine", machine, ["prototype"], opened))
    check_format(machine, values.pop("format", 1), 1)
    try:
        described = Machine.from_dict({"rows": 1, "columns": 1} | values | size)
    except ParameterError as error:
        raise FileError(f"{machine}: {error}") from None
    if not {"rows", "columns"} <= {*values, *size}:
        raise FileError(f"{machine}: it gives no size; add rows and columns, or use those flags")
    return described


def load_device(device: str, opened: list[Path]) -> "Device":
    """The device that `--device` asks for."""
    from neurotile.sim import Device

    known = {"ideal": Device.ideal, "typical": Device.typical}
    if device in known:
        return known[device]()
    return Device.load(_named_file("device", device, list(known), opened))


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
    from neurotile.network.file import load

    network = load(path, opened)
    if not network.populations:
        raise FileError(f"{path}: the network has no neurons; add a [populations.NAME] table")
    return network


def configuration_of(source: "Network | Configuration", **options: Any) -> "Configuration":
    """A configuration as it is, or a network compiled with `options`."""
    from neurotile.machine import Configuration

    if isinstance(source, Configuration):
        return source
    from neurotile.compiler import compile

    with working("Placing and routing"):
        return compile(source, **options)


@dataclass(frozen=True)
class Run:
    """What `run_options` asked for, loaded and checked."""

    config: "Configuration"
    inputs: dict[str, Any] = field(repr=False)
    duration: float
    sample: float
    record: list[str] | None
    device: "Device"
    seed: int
    title: str
    out: Path | None
    plot: Path | None

    def finish(self, trace: "Trace", *, saved: bool = False) -> None:
        """Write the files that were asked for, and a summary unless the trace is one of them."""

        def draw() -> Any:
            from neurotile.plot import traces
            from neurotile.sim import Trace
            from neurotile.sim.stimulus import Stimulus

            driven = {
                name: Stimulus({name: size}, {name: self.inputs[name]}).at(trace.t)
                for name, size in self.config.symbols.inputs.items()
            }
            return traces(trace, inputs=Trace(trace.t, driven), title=self.title)

        if not self.out:
            click.echo(summary(trace))
        write_outputs(self.out, (lambda _: None) if saved else trace.save, self.plot, draw)


def prepare_run(
    *,
    source: Path,
    stimulus: Path | None,
    duration: float | None,
    sample: float,
    record: tuple[str, ...],
    device: str,
    seed: int,
    out: Path | None,
    plot: Path | None,
) -> Run:
    """Read and check everything that is quick to refuse, and only then compile."""
    if duration is None and stimulus is None:
        raise click.UsageError("Give --duration, such as --duration 0.2.")
    from neurotile.machine import Configuration
    from neurotile.sim.stimulus_file import read_stimulus

    check_trace(out)
    check_picture(plot)
    opened = [stimulus] if stimulus else []
    loaded = load_source(source, opened)
    if isinstance(loaded, Configuration):
        sizes, populations = dict(loaded.symbols.inputs), list(loaded.symbols.populations)
    else:
        sizes = {name: each.size for name, each in loaded.inputs.items()}
        populations = list(loaded.populations)
    names = list(dict.fromkeys(",".join(record).replace(",", " ").split()))
    for name in names:
        if name not in populations:
            remedy = choices(name, populations)
            raise ParameterError(f"--record: {source} has no population {name!r}; {remedy}")
    physics = load_device(device, opened)
    check_outputs([out, plot], opened)

    inputs: dict[str, Any] = dict.fromkeys(sizes, 0.0)
    if stimulus:
        inputs = read_stimulus(stimulus, sizes)
    if duration is None:
        duration = max(float(times[-1]) for times, _ in inputs.values())
        if duration <= 0:
            raise click.UsageError(f"{stimulus} ends at {duration:g} s, so give --duration.")
    if sample > duration:
        raise click.UsageError(f"Give a --sample within the {duration:g} s run, not {sample:g} s.")
    config = configuration_of(loaded)
    if sizes and not stimulus:
        warn(f"no --input was given, so {', '.join(sizes)} will be held at 0 V")
    title = click.format_filename(source.name)
    return Run(config, inputs, duration, sample, names or None, physics, seed, title, out, plot)


def summary(trace: "Trace") -> str:
    """A table of what each population did."""
    width = max(map(len, ["population", *trace.names]))
    lines = [
        f"{trace.t[-1]:g} s in {len(trace.t):,} samples",
        f"{'population':{width}}  neurons   active   mean V   peak V   final V",
    ]
    for name in trace.names:
        volts = trace[name]
        last = volts[-1]
        if len(last) <= 4:
            final = " ".join(f"{value:.3f}" for value in last)
        else:
            final = " to ".join(dict.fromkeys([f"{last.min():.3f}", f"{last.max():.3f}"]))
        active = (volts.max(axis=0) > 0.01).sum()
        lines.append(
            f"{name:{width}}  {len(last):7,}  {active:7,}  {volts.mean():7.3f}  "
            f"{volts.max():7.3f}   {final}"
        )
    return "\n".join(lines)
