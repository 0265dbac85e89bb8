"""`neurotile import`: a trained model to a network file, or to a file of the whole model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurotile._files.disk import atomic, read_bytes, write_text
from neurotile.cli._loading import load_machine
from neurotile.cli._outputs import FILE, announce, check_kind, check_outputs, is_stream
from neurotile.cli._program import working
from neurotile.errors import FileError, ParameterError

if TYPE_CHECKING:
    from neurotile.frontends.trained.model import ImportedModel

_LEGEND = """
# Voltages and the model's own units: volts = gain * value + offset.
# A signed output is the difference of two neurons.
# y is the output before any final softmax, sigmoid or label stage.
"""
_ADVICE = "x and y are in volts, not in the model's units: --scaling saves the conversion."


@click.command("import")
@click.argument("source", type=FILE, metavar="MODEL.onnx|MODEL.nir")
@click.option("--samples", type=FILE, metavar="X.npy", help="Typical inputs, as .npy, .npz or CSV.")
@click.option(
    "--out", type=FILE, metavar="NET.toml|MODEL.ntm", help="Save the network, or the whole model."
)
@click.option("--scaling", type=FILE, metavar="TABLE.csv", help="Save the scales of x and y.")
@click.option(
    "--tolerance",
    type=click.FloatRange(0, min_open=True),
    default=0.01,
    metavar="SHARE",
    help="RMS error to allow, of each output's range: 0.01.",
)
@click.option(
    "--machine", metavar="prototype|FILE.toml", help="Round for the chips of this machine."
)
@click.option("--reuse", is_flag=True, help="Run in passes, on that machine or the prototype.")
@click.option("--calibration", type=FILE, metavar="CHIPS.ntcal", help="Suit one measured machine.")
def command(
    source: Path,
    samples: Path | None,
    out: Path | None,
    scaling: Path | None,
    tolerance: float,
    machine: str | None,
    reuse: bool,
    calibration: Path | None,
) -> None:
    """Turn an ONNX or NIR model into a network.

    The samples set the voltage of every signal. The network's input is x and its output is y;
    comments at the end of the file relate both to the model's own units. A .ntm file holds the
    scales and the host's work too, for `neurotile score`.
    """
    from neurotile.frontends.trained.importers import import_nir, import_onnx
    from neurotile.machine import Calibration

    opened = [source, *filter(None, [samples, calibration])]
    chips = load_machine(machine, None, None, opened)
    check_outputs([out, scaling], opened)
    whole = bool(out and out.suffix.lower() == ".ntm")
    check_kind(out, "a network", ".toml", ".ntm")
    if (reuse or calibration) and out and not whole:
        which = "passes" if reuse else "calibrated codes"
        raise click.UsageError(f"A network file cannot hold {which}; give --out MODEL.ntm.")
    if reuse and scaling:
        raise click.UsageError("Each pass has its own scales; leave out --scaling.")
    check_kind(scaling, "the scaling", ".csv")
    is_nir = source.suffix.lower() == ".nir" or read_bytes(source).startswith(b"\x89HDF")
    rows = read_rows(samples) if samples else None
    measured = Calibration.load(calibration) if calibration else None
    with working("Importing"):
        try:
            load = import_nir if is_nir else import_onnx
            model = load(
                source, rows, machine=chips, tolerance=tolerance, reuse=reuse, calibration=measured
            )
        except ParameterError as error:
            culprit = samples if str(error).startswith("samples") else source
            raise FileError(f"{culprit}: {error}") from None
    table = [] if reuse else _scaling_table(model)
    if out and whole:
        with working("Placing and routing"):
            model.save(out)
    elif out:
        with atomic(out) as scratch:
            model.network.save(scratch)
            with scratch.open("a", encoding="utf-8", newline="\n") as file:
                file.write(_LEGEND + "".join(f"# {line}\n" for line in table))
    if scaling:
        write_text(scaling, "\n".join(table) + "\n")
    said = str(model) if whole or reuse or scaling else f"{model}\n{_ADVICE}"
    click.echo(said, err=any(is_stream(path) for path in (out, scaling) if path))
    announce(out, scaling)


def read_rows(path: Path) -> Any:
    """Examples from a `.npy` file or a table, or by the name of each input from a `.npz` file."""
    from neurotile._files.archive import read_named, read_npy
    from neurotile._files.tables import read_table

    if path.suffix.lower() == ".npz":
        arrays = read_named(path)
        return arrays if len(arrays) != 1 else arrays.popitem()[1]
    return read_npy(path) if path.suffix.lower() == ".npy" else read_table(path).values


def _scaling_table(model: "ImportedModel") -> list[str]:
    lines = ["signal,gain,offset"]
    for name, each in (("x", model.inputs), ("y", model.outputs)):
        for k, (gain, offset) in enumerate(zip(each.gain, each.offset, strict=True)):
            signal = f"{name}[{2 * k}]-{name}[{2 * k + 1}]" if each.paired else f"{name}[{k}]"
            lines.append(f"{signal},{gain:.9g},{offset:.9g}")
    return lines
