"""A testbench that fails, does not build or runs nothing is never a success."""

import pytest

from neurotile.errors import FileError, ParameterError, SimulationError, ToolError
from neurotile.hw import Simulation, tools

GOOD = "module top (input a, output b); assign b = ~a; endmodule"
TEST = """
import cocotb
from cocotb.triggers import Timer

@cocotb.test({options})
async def inverts(dut):
    dut.a.value = 0
    await Timer(1, "ns")
    assert dut.b.value == 1
"""


@pytest.mark.parametrize(
    ("design", "test", "error", "words"),
    [
        (GOOD.replace("~", ""), TEST.format(options=""), SimulationError, "(?s)inverts failed.*b"),
        (GOOD, TEST.format(options="skip=True"), SimulationError, "no test ran"),
        (GOOD, "", ToolError, "No tests were discovered"),
        (GOOD.replace(";", ""), TEST.format(options=""), ToolError, r"top\.v:1: syntax error"),
    ],
    ids=["wrong", "skipped", "empty", "unbuildable"],
)
def test_no_false_success(tmp_path, design, test, error, words):
    (tmp_path / "top.v").write_text(design)
    (tmp_path / "checks.py").write_text(test)
    with pytest.raises(error, match=words):
        Simulation([tmp_path / "top.v"], "top", tmp_path / "checks.py", tmp_path / "a b").finish()


def test_a_missing_file_or_simulator_is_named(tmp_path):
    with pytest.raises(FileError, match=r"absent\.v: there is no such file"):
        Simulation([tmp_path / "absent.v"], "top", "tests", tmp_path)
    with pytest.raises(ParameterError, match="did you mean 'icarus'"):
        Simulation([], "top", "tests", tmp_path, simulator="ikarus")


@pytest.mark.parametrize(("version", "used"), [("5.006", False), ("5.052", True)])
def test_a_simulator_on_the_path_is_used_if_new_enough(tmp_path, monkeypatch, version, used):
    def offline(tool, prefix):
        raise OSError("no network")

    (program := tmp_path / "verilator").write_text(f"#!/bin/sh\necho Verilator {version} 2024\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("NEUROTILE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tools, "_install", offline)
    if used:
        assert tools.environment("verilator")["PATH"] == str(tmp_path)
    else:
        with pytest.raises(ToolError, match=r"5\.036 or newer .*no network.*package manager"):
            tools.environment("verilator")
