"""Runs a mixed-signal testbench of the user's own, and hands it a board and a configuration."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict

from neurotile._files.disk import StrPath
from neurotile.errors import ParameterError
from neurotile.host.backend import SIMULATED_BOARD
from neurotile.host.connection import machine_of
from neurotile.hw.fixture import BENCH, bench_files, top_module, write_sources
from neurotile.hw.runner import Sources, as_paths, run_cocotb, working_folder
from neurotile.hw.verilog import TOP
from neurotile.machine import Configuration, ControlBoard, Machine
from neurotile.machine.bus_map import Bus

# The tests run in another process, and learn these from its environment.
_BOARD, _CONFIGURATION = "NEUROTILE_BENCH_BOARD", "NEUROTILE_BENCH_CONFIGURATION"


def run_testbench(
    tests: StrPath,
    target: Configuration | Machine,
    *,
    sources: Sources = (),
    top: str = TOP,
    bus: Bus | None = None,
    back_door: bool = False,
    board: ControlBoard | None = None,
    simulator: str = "icarus",
    waves: StrPath | None = None,
    coverage: StrPath | None = None,
    only: str | None = None,
    seed: int = 0,
    folder: StrPath | None = None,
    variables: Mapping[str, str] | None = None,
) -> list[str]:
    """Run cocotb tests on a machine's Verilog.

    It raises `SimulationError` if a test fails or none runs, and `ToolError` if nothing could be
    built or started.

    Parameters
    ----------
    tests
        A `.py` file of cocotb tests.
    target
        A configuration, which `Bench.start(dut)` then loads; or a machine, if each test brings its
        own.
    sources
        Further Verilog files.
    top
        The name of the top module.
    bus
        `"wishbone"`, `"axi4-lite"`, `"spi"` or `"uart"`. It adds a `neurotile_fixture` for that
        bus, and the default top module then holds the fixture and the machine. Without it, Python
        drives the machine's UART pins.
    back_door
        Lets Verilator expose the registers that `Bench.start(dut, back_door=True)` writes.
    board
        The controller's clock and buffers. The default has a clock of 1 MHz.
    simulator, waves, coverage, only, seed, folder, variables
        As for `neurotile.hw.run_cocotb`.

    Returns
    -------
    list of str
        The names of the tests, which have all passed.
    """
    machine, board = machine_of(target), SIMULATED_BOARD if board is None else board
    texts = bench_files(
        machine,
        board,
        "uart" if bus is None else bus,
        fixture=bus is not None,
        volts=waves is not None,
        symbols=target.symbols if isinstance(target, Configuration) else None,
        back_door=back_door,
    )
    if bus is not None and top == TOP:
        top, texts[f"{BENCH}.sv"] = BENCH, top_module(BENCH, bus)
    with working_folder(folder) as place:
        files = [*write_sources(place, texts), *as_paths(sources)]
        given = {_BOARD: json.dumps(asdict(board), default=float), _CONFIGURATION: ""}
        if isinstance(target, Configuration):
            target.save(saved := place.absolute() / "neurotile.ntc")
            given[_CONFIGURATION] = str(saved)
        return run_cocotb(
            tests,
            files,
            top,
            simulator=simulator,
            waves=waves,
            coverage=coverage,
            only=only,
            seed=seed,
            folder=place,
            variables={**(variables or {}), **given},
        )


def given_board() -> ControlBoard:
    """In a test: the board of `run_testbench`, or else the default of `write_hdl`."""
    return ControlBoard(**json.loads(os.environ.get(_BOARD, "{}")))


def given_configuration() -> Configuration:
    """In a test: the configuration of `run_testbench`."""
    if not (path := os.environ.get(_CONFIGURATION)):
        raise ParameterError(
            "the bench has no configuration; pass one to Bench.start, or to run_testbench"
        )
    return Configuration.load(path)
