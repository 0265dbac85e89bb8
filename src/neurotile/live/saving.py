"""Saves the workbench's work in files that the user names, and says how to use each."""

import re
import shlex
from pathlib import Path

from neurotile._checks.scalars import instance, one_of
from neurotile.errors import FileError, ParameterError
from neurotile.live.designs import Routed
from neurotile.live.workbench import Workbench
from neurotile.sim import Trace

SUFFIXES = {
    "bits": ".ntc",
    "network": ".toml",
    "constraints": ".toml",
    "inputs": ".csv",
    "trace": ".csv",
}
_PLAIN_NAME = re.compile(r"\w[\w .+()-]{0,99}")
_LONGEST = 200  # bytes in a name: file systems take 255


class ExistsError(FileError):
    """A file would be replaced, and the user has not yet agreed."""


def offered(bench: Workbench) -> list[str]:
    """What there is to save."""
    design = bench.setup.design
    absent = {"network": not isinstance(design, Routed), "inputs": not design.config.symbols.inputs}
    return [what for what in SUFFIXES if not absent.get(what)]


def save(
    bench: Workbench, folder: Path, what: object, name: object, replace: object, hold: object
) -> Path:
    """Write one of `offered` to a file directly in `folder`. `hold` is as for the pins."""
    what, design = one_of("what to save", what, offered(bench)), bench.setup.design
    path = _path(folder, instance("name", name, str), what)
    if not instance("replace", replace, bool) and path.exists():
        raise ExistsError(f"{name} exists already; replace it, or choose another name")
    if what == "bits":
        design.config.save(path)
    elif what == "constraints":
        (design.held(design.pins) if instance("hold", hold, bool) else design.pins).save(path)
    elif what == "trace":
        bench.trace.save(path)
    elif what == "inputs":
        inputs = bench.inputs()
        times = next(iter(inputs.values()))[0]
        Trace(times, {each: volts for each, (_, volts) in inputs.items()}).save(path)
    elif isinstance(design, Routed):
        design.network.save(path)
    return path


def run_command(bench: Workbench, source: str, stimulus: list[str]) -> str:
    """The command that repeats the workbench's run from a file. `stimulus` holds flags."""
    setup = bench.setup
    words = ["neurotile", "run", source, *stimulus, "--duration", f"{bench.duration:.12g}"]
    words += ["--sample", f"{bench.sample:.12g}"]
    if setup.device != "ideal":
        words += ["--device", setup.device, "--seed", str(setup.seed)]
    return shlex.join(words)


def _path(folder: Path, name: str, what: str) -> Path:
    suffix = SUFFIXES[what]
    if not _PLAIN_NAME.fullmatch(name) or Path(name).suffix.lower() != suffix:
        raise ParameterError(
            f"the {what} cannot be saved as {name!r:.120}; give a plain name with no folder, "
            f"such as tuned{suffix}"
        )
    if len(name.encode()) > _LONGEST:
        raise ParameterError(f"the name {name} takes over {_LONGEST} bytes; shorten it")
    if (path := folder / name).is_symlink() or (path.exists() and not path.is_file()):
        raise FileError(f"{name} is a link, a folder or a device; choose another name")
    return path
