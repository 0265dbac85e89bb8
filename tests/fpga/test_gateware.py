import json
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from neurotile.fpga import Board, Emulator
from neurotile.fpga.control import ControlLogic
from neurotile.fpga.gateware import EmulatorCore
from neurotile.hw import run_cocotb
from neurotile.hw.verilog import convert
from neurotile.machine import Machine
from neurotile.machine.board import ControlBoard


@pytest.mark.parametrize(
    ("emulator", "soft"),
    [
        (Emulator(lanes=4), False),
        (Emulator(depth=2, lanes=8), True),
        (Emulator(engines=3, depth=1), False),
        (Emulator(lanes=8, curves=True), True),
        pytest.param(Emulator(engines=2, curves=True), False, marks=pytest.mark.long),
    ],
    ids=["four lanes", "two tiles", "three engines", "curves", "curves in two engines"],
)
def test_the_core_equals_its_model(emulator, soft, tmp_path):
    simulate(emulator, emulator.cycles + 20, soft, tmp_path, "bit_for_bit")


def test_the_core_equals_its_model_with_the_gains_in_single_port_ram(tmp_path):
    emulator = Emulator(lanes=4)
    simulate(emulator, emulator.cycles + 20, False, tmp_path, "bit_for_bit", spram=True)
    assert (tmp_path / "core.v").read_text().count('ram_style = "huge"') == 4


@pytest.mark.parametrize("curves", [False, True])
@pytest.mark.parametrize(
    ("name", "neurons", "step"),
    [("icebreaker", 64, 20e-6), pytest.param("ulx3s", 800, 10e-6, marks=pytest.mark.long)],
)
def test_each_board_keeps_real_time_by_counted_cycles(name, neurons, step, curves, tmp_path):
    board = Board.named(name)
    assert (board.emulator.neurons, board.emulator.step) == (neurons, step)
    simulate(
        replace(board.emulator, curves=curves),
        round(board.clock * step),
        board.soft_multipliers,
        tmp_path,
        "keeps_time",
    )


def simulate(emulator, period, soft, folder, only, spram=False):
    source = folder / "core.v"
    source.write_text(
        convert(EmulatorCore(emulator, period=period, soft=soft, spram=spram), "core")
    )
    variables = {"EMULATOR": json.dumps(asdict(emulator)), "PERIOD": str(period)}
    bench = Path(__file__).with_name("core_bench.py")
    run_cocotb(bench, source, "core", variables=variables, only=only)


def test_the_control_logic_works_through_shift_registers(tmp_path):
    logic = ControlLogic(Machine(1, 2), ControlBoard(clock=600_000, program=8, samples=8))
    source = tmp_path / "control.v"
    source.write_text(convert(logic, "control"))
    run_cocotb(Path(__file__).with_name("control_bench.py"), source, "control")
