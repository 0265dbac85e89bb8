"""The flows of Gowin's and AMD's parts, through the real tools where those are open."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from neurotile.errors import ParameterError
from neurotile.fpga import Board, Emulator, build, flow
from neurotile.fpga.board import controller_of
from neurotile.fpga.capacity import needs_of
from neurotile.fpga.toolchain import run_tool
from neurotile.fpga.vivado import project_script
from support.hardware import two_layers

TANG, ARTY = Board.named("tang_nano_9k"), Board.named("arty_a7")


class Echo(wiring.Component):
    """It stands for the emulator, which takes the Gowin router minutes."""

    rx: In(1)
    tx: Out(1)
    running: Out(1)

    def __init__(self, board):
        super().__init__()
        self.board = controller_of(board)

    def elaborate(self, platform):
        m = Module()
        m.d.sync += [self.tx.eq(self.rx), self.running.eq(~self.running)]
        return m


def parameters(verilog):
    """The numbers that a top level gives to its cells."""
    return {name: int(value) for name, value in re.findall(r"\.(\w+)\(32'd(\d+)\)", verilog)}


def test_the_gowin_tools_make_a_bitstream_of_the_tang_nanos_top_level(tmp_path, monkeypatch):
    monkeypatch.setattr(flow, "logic_of", Echo)
    report = build(two_layers(), "tang_nano_9k", tmp_path)
    assert report.max_clock > report.clock
    assert [report.resources[name][1] for name in ("multipliers", "block RAMs")] == [20, 26]
    assert "is incomplete" in str(report)
    assert "PASS at 36.00 MHz" in (tmp_path / "place_and_route.log").read_text()
    assert f"{0x1100481B:032b}" in report.bitstream.read_text()  # the GW1NR-9C's IDCODE

    advice = run_tool("gowin_pll", ["-d", "GW1NR-LV9QN88PC6/I5", "-i", "27", "-o", "36"], tmp_path)
    ours = parameters((tmp_path / "neurotile_top.v").read_text())
    for name in ("IDIV_SEL", "FBDIV_SEL"):
        assert f".{name}({ours[name]})" in advice
    with pytest.raises(ParameterError, match="PLL cannot make 50 MHz from 27"):
        build(two_layers(), replace(TANG, clock=50_000_000, baud=10**6), tmp_path)


@pytest.mark.build
def test_yosys_maps_the_artys_project_to_the_cells_that_were_counted(tmp_path):
    board = replace(ARTY, emulator=Emulator(depth=2, lanes=1, rate=25_000), samples=2048)
    report = build(two_layers(), board, tmp_path)
    assert (report.bitstream, report.max_clock) == (None, None)
    assert "timing is unknown" in json.loads((tmp_path / "report.json").read_text())["caveat"]
    assert (report.resources["multipliers"][0], report.resources["block RAMs"][0]) == needs_of(
        board
    )
    pll = parameters((tmp_path / "neurotile_top.v").read_text())
    oscillator = 100e6 * pll["CLKFBOUT_MULT"] / pll["DIVCLK_DIVIDE"]
    assert 800e6 <= oscillator == board.clock * pll["CLKOUT0_DIVIDE"] <= 1600e6
    constraints = (tmp_path / "neurotile_top.xdc").read_text()
    assert 'set_property LOC E3 [get_ports "clk100_0__io"]' in constraints
    assert "-period 10.0" in constraints
    named = set(re.findall(r"\w+\.(?:v|xdc)\b", (tmp_path / "build.tcl").read_text()))
    assert len(named) == 3
    assert all((tmp_path / name).exists() for name in named)


@pytest.mark.skipif(not shutil.which("tclsh"), reason="Tcl is not installed")
@pytest.mark.parametrize(("slack", "written"), [("0.4", True), ("-0.1", False), ("{}", False)])
def test_the_vivado_script_writes_a_bitstream_only_if_timing_is_met(slack, written, tmp_path):
    script = project_script(flow.platform_of(ARTY), "top", ["top.v"])
    stand_in = f"proc unknown args {{puts $args}}\nproc get_property args {{return {slack}}}\n"
    (tmp_path / "build.tcl").write_text(stand_in + script)
    done = subprocess.run(["tclsh", tmp_path / "build.tcl"], capture_output=True, text=True)
    assert "-part xc7a35ticsg324-1L" in done.stdout
    assert ("write_bitstream -force top.bit" in done.stdout) == written == (not done.returncode)
    assert ("timing is missed" in done.stderr) != written
