"""Builds Verilog and runs cocotb tests on it. A failed test, and no test at all, are errors."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

from neurotile._checks.scalars import whole
from neurotile._files.disk import StrPath, atomic
from neurotile._runtime.scratch import Scratch
from neurotile.errors import FileError, ParameterError, SimulationError, ToolError
from neurotile.hw import launch
from neurotile.hw.folders import check_folder, write_files
from neurotile.hw.tools import environment, usable

Sources = StrPath | Iterable[StrPath]

WAVES = "NEUROTILE_WAVES"
"""An environment variable that is not empty while waveforms are being saved."""

_COUNTS = "coverage.dat"  # where Verilator leaves them


def run_cocotb(
    tests: StrPath,
    sources: Sources,
    top: str,
    *,
    simulator: str = "icarus",
    waves: StrPath | None = None,
    coverage: StrPath | None = None,
    only: str | None = None,
    seed: int = 0,
    folder: StrPath | None = None,
    variables: Mapping[str, str] | None = None,
) -> list[str]:
    """Run cocotb tests on any Verilog.

    It raises `SimulationError` if a test fails or none runs, and `ToolError` if nothing could be
    built or started.

    Parameters
    ----------
    tests
        A `.py` file of cocotb tests.
    sources
        One Verilog file, or several.
    top
        The name of the top module.
    simulator
        `"icarus"` or `"verilator"`.
    waves
        A `.vcd` or `.fst` file to write.
    coverage
        A file to write Verilator's coverage counts to, for `read_coverage`.
    only
        A regular expression for the names of the tests to run.
    seed
        cocotb's random seed.
    folder
        Where the tests run and `log.txt` is kept. By default it is temporary.
    variables
        Further environment variables for the tests, which run in another process.

    Returns
    -------
    list of str
        The names of the tests, which have all passed.
    """
    with working_folder(folder) as place:
        return Simulation(
            Path(tests),
            sources,
            top,
            place,
            simulator=simulator,
            waves=waves,
            coverage=coverage,
            only=only,
            seed=seed,
            variables=variables,
        ).finish()


@contextmanager
def working_folder(folder: StrPath | None) -> Iterator[Path]:
    """`folder`, or else a temporary one."""
    if folder is not None:
        yield check_folder(folder)
        return
    with Scratch() as scratch:
        yield scratch.path


def as_paths(sources: Sources) -> list[Path]:
    """One path or several, as a list."""
    return [Path(sources)] if isinstance(sources, str | os.PathLike) else [*map(Path, sources)]


def check_module_name(what: str, name: object) -> None:
    """Refuse a name that Verilog could write only in its escaped form."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ParameterError(
            f"{what} is {name!r}, which cannot name a Verilog module; "
            "use letters, digits and underscores, with no digit first"
        )


def wave_format(waves: StrPath) -> str:
    """The suffix of a file of waveforms. Refuse one that names no format."""
    if (suffix := Path(waves).suffix.lower()) not in (".fst", ".vcd"):
        raise FileError(f"{waves}: waveforms are saved as .fst or .vcd; choose one")
    return suffix


class Simulation:
    """`run_cocotb` in the background, until `finish`.

    `tests` may also be a module's name, and `sources` a function that writes them while cocotb
    starts.
    """

    def __init__(
        self,
        tests: Path | str,
        sources: Sources | Callable[[], Sources],
        top: str,
        folder: Path,
        *,
        simulator: str = "icarus",
        waves: StrPath | None = None,
        coverage: StrPath | None = None,
        only: str | None = None,
        seed: int = 0,
        variables: Mapping[str, str] | None = None,
        stdin: int = subprocess.DEVNULL,
    ) -> None:
        check_module_name("top", top)
        _check_pattern(only)
        files, seed = [] if callable(sources) else _sources(sources, simulator), whole("seed", seed)
        script = _script(tests) if isinstance(tests, Path) else None
        self._folder = folder.resolve()
        dump = None if waves is None else f"waves{wave_format(waves)}"
        wanted = ((dump, waves), (_COUNTS, coverage))
        self._outputs = {name: Path(path).absolute() for name, path in wanted if name and path}

        simulator = usable(simulator)
        if coverage is not None and simulator != "verilator":
            raise ParameterError(f'{simulator} counts no coverage; pass simulator="verilator"')
        env = environment(simulator) | dict(variables or {})
        search = [str(script.parent), *sys.path] if script else sys.path
        env["PYTHONPATH"] = os.pathsep.join(str(Path(entry).resolve()) for entry in search)
        # By default cocotb has pytest rewrite every module imported, NumPy and SciPy included.
        env.setdefault("COCOTB_REWRITE_ASSERTION_FILES", script.name if script else "")
        env[WAVES] = dump or ""
        env.pop("PYTEST_CURRENT_TEST", None)

        write_files(self._folder, {"log.txt": b""})
        (self._folder / "results.xml").unlink(missing_ok=True)
        self._stale = {name: _stamp(self._folder / name) for name in self._outputs}
        # The build has a folder of its own, since make cannot work in one with a space in its name.
        self._build = Scratch()
        theirs, mine = os.pipe()
        with (
            (self._folder / "log.txt").open("w") as log,
            os.fdopen(theirs),
            os.fdopen(mine, "w") as pipe,
        ):
            self._process = self._build.start(
                [sys.executable, "-m", launch.__name__, str(theirs)],
                cwd=self._folder,
                env=env,
                stdin=stdin,
                stdout=log,
                stderr=log,
                pass_fds=[theirs],
            )
            try:
                files = _sources(sources(), simulator) if callable(sources) else files
            except BaseException:
                self.kill()
                raise
            job = launch.Job(
                simulator=simulator,
                sources=[file for file in files if not file.endswith(".vlt")],
                rules=[file for file in files if file.endswith(".vlt")],
                top=top,
                module=script.stem if script else str(tests),
                build=str(self._build.path),
                dump=dump,
                coverage=coverage is not None,
                only=only,
                seed=seed,
            )
            json.dump(asdict(job), pipe)

    def finish(self) -> list[str]:
        """Wait for the end, and return the names of the tests, which have all passed."""
        try:
            status = self._process.wait()
        finally:
            self.kill()
        for name, path in self._outputs.items():
            if _stamp(self._folder / name) != self._stale[name]:
                with atomic(path) as scratch:
                    shutil.copyfile(self._folder / name, scratch)
        try:
            cases = list(ElementTree.parse(self._folder / "results.xml").iter("testcase"))
        except (OSError, ElementTree.ParseError):
            raise ToolError(f"the HDL simulation did not build or run:\n{self._tail()}") from None
        failures = [
            f"{case.attrib['name']} failed:\n{(outcome.text or str(outcome.attrib)).strip()}"
            for case in cases
            for outcome in case
            if outcome.tag in ("failure", "error")
        ]
        ran = [case.attrib["name"] for case in cases if case.find("skipped") is None]
        if failures or status:
            raise SimulationError("\n".join(failures) or f"the simulator failed:\n{self._tail()}")
        if not ran:
            raise SimulationError("no test ran; mark one with @cocotb.test(), and check `only`")
        return ran

    def kill(self) -> None:
        """End the simulation now."""
        self._build.close()

    @property
    def log(self) -> str:
        """What the tools and the tests have printed."""
        return (self._folder / "log.txt").read_text(errors="replace")

    def _tail(self) -> str:
        return "\n".join(line.strip()[:200] for line in self.log.splitlines()[-12:])


def _stamp(path: Path) -> int | None:
    """Tells a file from the one that an earlier run left."""
    return path.stat().st_mtime_ns if path.exists() else None


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise FileError(f"{path}: there is no such file; check the path")
    return path.resolve()


def _sources(sources: Sources, simulator: str) -> list[str]:
    return [_source(path, simulator) for path in as_paths(sources)]


def _source(path: Path, simulator: str) -> str:
    file = str(_existing(path))
    for mark in '"$' if simulator == "verilator" else '"':
        if mark in file:
            raise FileError(f"{file}: {simulator} cannot read a path with {mark} in it; rename it")
    return file


def _script(path: Path) -> Path:
    """A file of tests. cocotb imports it by name, from a list that commas separate."""
    script = _existing(path)
    if script.suffix != ".py" or {".", ","} & set(script.stem):
        raise FileError(
            f"{path}: cocotb cannot import it; name it NAME.py, with no dot or comma in NAME"
        )
    if script.stem in sys.stdlib_module_names:
        raise FileError(f"{path}: it would hide Python's own {script.stem} module; rename it")
    if os.pathsep in str(script.parent):
        raise FileError(f"{script}: cocotb cannot import from a path with {os.pathsep!r}; move it")
    return script


def _check_pattern(only: str | None) -> None:
    try:
        re.compile("" if only is None else only)
    except (re.error, TypeError) as error:
        raise ParameterError(f"only must be a regular expression, not {only!r} ({error})") from None
