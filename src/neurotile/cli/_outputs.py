"""A command's output files: checked before the work starts, and written when all of it is done."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from neurotile._files.disk import atomic
from neurotile.errors import FileError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILE = click.Path(path_type=Path, readable=False)
"""Any path: the readers and `check_outputs` word the errors."""
_SUFFIXES = {
    *(".toml", ".ntc", ".ntcal", ".ntm", ".onnx", ".nir", ".cir", ".py", ".v"),
    *(".csv", ".npy", ".npz", ".json", ".xls", ".xlsx"),
    *(".wav", ".html", ".png", ".svg", ".pdf", ".jpg", ".jpeg"),
}
"""Those that promise a kind of file. Any other suffix is the user's own affair."""


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse files that cannot be written, or that would replace an input or each other."""
    taken = [(path, "an input") for path in inputs if path]
    for path in filter(None, outputs):
        if str(path) == "-":
            raise FileError("'-' names no file; give /dev/stdout for standard output")
        if path.is_dir():
            raise FileError(f"{path}: this is a folder; name a file")
        for other, role in taken:
            if _same(path, other):
                raise FileError(f"{path}: writing it would replace {role}; choose another name")
        taken.append((path, "another output"))
        if path.exists() and not os.access(path, os.W_OK):
            raise FileError(f"{path}: it is read-only; choose another name")
        if path.is_file() or not path.exists():
            folder = next(parent for parent in path.resolve().parents if parent.exists())
            if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
                raise FileError(f"{path}: cannot make a file in {folder}; choose another folder")


def check_kind(path: Path | None, what: str, *suffixes: str) -> None:
    """Refuse a name whose suffix promises another kind of file than `what`."""
    if path and path.suffix.lower() in _SUFFIXES - set(suffixes):
        raise FileError(f"{path}: {what} cannot be saved as {path.suffix}; use {suffixes[0]}")


def check_picture(path: Path | None) -> None:
    """Refuse a name that asks for no known picture format."""
    if path:
        from neurotile.plot._figure import check_format

        check_format(path)


def check_trace(path: Path | None) -> None:
    """Refuse a name that promises something other than a trace."""
    if path:
        from neurotile.sim.trace_file import check_suffix

        check_suffix(path)


def write_outputs(
    out: Path | None, save: Callable[[Path], None], plot: Path | None, draw: Callable[[], "Figure"]
) -> None:
    """Save a result and its picture. If either cannot be written, no file changes."""
    with ExitStack() as stack:
        if plot:
            from neurotile.plot._figure import render

            picture = render(draw(), plot)
            stack.enter_context(atomic(plot)).write_bytes(picture)
        if out:
            save(out)
    announce(out, plot)


def announce(*written: Path | None) -> None:
    """Say which files were written, unless that would spoil one."""
    paths = [path for path in written if path]
    if paths and not any(map(is_stream, paths)):
        click.echo(f"Wrote {' and '.join(map(click.format_filename, paths))}")


def _same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)
    return one.resolve() == other.resolve()


def is_stream(path: Path) -> bool:
    """Whether the file may be standard output, where a message would spoil the data."""
    return not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd"))
