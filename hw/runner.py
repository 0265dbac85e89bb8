"""Builds Verilog and runs cocotb tests on it. A failed test, and no test at all, are errors.

cocotb's runner reads the environment, prints and exits, so it gets a process of its own.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from neurotile._files import StrPath, atomic
from neurotile.errors import FileError, SimulationError, ToolError
from neurotile.hw.tools import environment

__all__ = ["Simulation"]

_VERILATOR = [
    "-Wno-fatal",
    *("--expand-limit", "4"),  # wide operations stay calls, which compile many times faster
    *("-CFLAGS", "-DVL_VALUE_STRING_MAX_WORDS=65536"),  # a chip's outputs are read whole
]


class Simulation:
    """Starts the cocotb tests in `module` on `top`, working in `folder`. Then call `finish`.

    `module` is a dotted name or the path of a `.py` file. `only` is a pattern for test names.
    `waves` is where to put the waveforms: FST if its name ends in `.fst`, else VCD.
    """

    def __init__(
        self,
        sources: Iterable[StrPath],
        top: str,
        module: StrPath,
        folder: StrPath,
        *,
        simulator: str = "icarus",
        waves: StrPath | None = None,
        only: str | None = None,
        seed: int = 0,
        variables: Mapping[str, str] | None = None,
        stdin: int = subprocess.DEVNULL,
    ) -> None:
        self.folder, self.waves = Path(folder).resolve(), waves
        files, search = [Path(source).resolve() for source in sources], list(sys.path)
        script = Path(module).resolve() if os.fspath(module).endswith(".py") else None
        for file in [*files, script] if script else files:
            if not file.is_file():
                raise FileError(f"{file}: there is no such file; check the path")
        if script:
            search, module = [str(script.parent), *search], script.stem
        self._dump = None
        if waves is not None:
            self._dump = "waves.fst" if Path(waves).suffix.lower() == ".fst" else "waves.vcd"
        job = {"sources": [*map(str, files)], "top": top, "module": os.fspath(module)}
        options = {"simulator": simulator, "dump": self._dump, "only": only, "seed": seed}
        env = environment(simulator) | dict(variables or {})
        env["PYTHONPATH"] = os.pathsep.join(str(Path(entry).resolve()) for entry in search)
        # By default cocotb has pytest rewrite every module imported, NumPy and SciPy included.
        env.setdefault("COCOTB_REWRITE_ASSERTION_FILES", script.name if script else "")
        env.pop("PYTEST_CURRENT_TEST", None)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "results.xml").unlink(missing_ok=True)
        with (self.folder / "log.txt").open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, json.dumps(job | options)],
                cwd=self.folder,
                env=env,
                stdin=stdin,
                stdout=log,
                stderr=log,
                start_new_session=True,  # so that `kill` reaches the simulator too
            )

    def finish(self) -> list[str]:
        """Wait for the end, and return the names of the tests, which have all passed."""
        try:
            status = self._process.wait()
        finally:
            self.kill()
        if self.waves is not None and self._dump and (self.folder / self._dump).exists():
            with atomic(self.waves) as scratch:
                shutil.copyfile(self.folder / self._dump, scratch)
        try:
            cases = list(ElementTree.parse(self.folder / "results.xml").iter("testcase"))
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
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    @property
    def log(self) -> str:
        """What the tools and the tests have printed."""
        return (self.folder / "log.txt").read_text(errors="replace")

    def _tail(self) -> str:
        return "\n".join(line.strip()[:200] for line in self.log.splitlines()[-12:])


def _launch(job: dict[str, Any]) -> None:
    """Build and run, in the child process."""
    from cocotb_tools.runner import get_runner

    top, dump = job["top"], job["dump"]
    sources = [source for source in job["sources"] if not source.endswith(".vlt")]
    build, test, after = [], [], []
    if job["simulator"] == "verilator":
        build += _VERILATOR
        # Verilator has no X. Starting what has no initial value at random shows the same faults.
        test += ["+verilator+rand+reset+2", f"+verilator+seed+{job['seed'] % 2**30 + 1}"]
        if rules := [source for source in job["sources"] if source.endswith(".vlt")]:
            # They say what is visible of the generated modules. The user's own stay visible whole.
            own = [Path(file) for file in sources if not Path(file).name.startswith("neurotile_")]
            text = "".join(file.read_text(errors="replace") for file in own)
            names = re.findall(r"^\s*module\s+(\w+)", text, re.MULTILINE)
            lines = [f'public_flat_rw -module "{name}" -var "*"\n' for name in names]
            Path("own.vlt").write_text("`verilator_config\n" + "".join(lines))
            sources, build = [*rules, "own.vlt", *sources], [*build, "--no-public-flat-rw"]
        if dump:
            build += ["--trace-fst" if dump.endswith(".fst") else "--trace"]
            test += ["--trace", "--trace-file", dump]
    elif dump:
        text = f'module dump; initial begin $dumpfile("{dump}"); $dumpvars(0, {top}); end endmodule'
        Path("dump.v").write_text(text)
        sources, build = [*sources, "dump.v"], ["-s", "dump"]
        after = [f"-{dump[-3:]}"]  # the last format on vvp's command line wins
    if after:
        os.environ["SIM_CMD_SUFFIX"] = " ".join(after)
    runner = get_runner(job["simulator"])
    runner.build(
        sources=sources,
        includes=sorted({Path(source).parent for source in sources}),
        hdl_toplevel=top,
        build_dir=".",
        build_args=build,
        timescale=("1ns", "1ps"),
        always=True,
    )
    runner.test(job["module"], top, seed=job["seed"], test_filter=job["only"], test_args=test)


if __name__ == "__main__":
    try:
        _launch(json.loads(sys.argv[1]))
    except (RuntimeError, ValueError, OSError) as error:
        sys.exit(str(error))
