import re
import tomllib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import neurotile as nt
from neurotile.fpga import Board, Emulator, Standalone, build
from neurotile.hw import run_cocotb
from support import curves, words
from support.clocked import hand_over, run_clocked
from support.netlists import simulable
from support.racks import Tapped

ROOT = Path(__file__).parents[3]
BENCH = Path(__file__).with_name("board_bench.py")
ICEBREAKER = Board.named("icebreaker")
WIRING = ROOT / "examples" / "servo_wiring.toml"
HARNESS = """
module harness(input clk, adc_cipo,
               output adc_cs_n, adc_sck, adc_copi, lost, output [1:0] motor_out);
  wire dark;
  wire cipo = adc_cipo;
  assign lost = ~dark;
  neurotile_top top(.CLOCK(clk), .led_0__io(dark), .adc_cipo_0__io(cipo),
                    .adc_cs_n_0__io(adc_cs_n), .adc_sck_0__io(adc_sck), .adc_copi_0__io(adc_copi),
                    .motor_out_0__io(motor_out[0]), .motor_out_1__io(motor_out[1]));
endmodule
"""


def servo():
    return nt.compile(nt.Network.load(ROOT / "examples" / "servo.toml"))


def simulate(only, config, board, wiring, folder, simulator="verilator", **variables):
    make = partial(Tapped, config, board, wiring)
    run_clocked(BENCH, make, board.clock, folder, variables, only=only, simulator=simulator)


def test_words_at_the_microphones_pins_light_the_leds_as_the_model_says(tmp_path):
    np.savez(speech := tmp_path / "speech.npz", pcm=words.say(7, 0), digits=[7, 0])
    board = replace(ICEBREAKER, clock=5_000_000, emulator=Emulator(rate=10_000))  # to be quick
    simulate("microphone", words.recogniser(), board, None, tmp_path, SPEECH=str(speech))


def test_the_servo_holds_an_unstable_plant_with_the_latency_that_the_manual_gives(tmp_path):
    manual = (ROOT / "docs" / "standalone.md").read_text(encoding="utf-8")
    latency = re.search(r"latency is \*\*(\d+) µs", manual)[1]
    simulate("servo", servo(), ICEBREAKER, WIRING, tmp_path, LATENCY=latency)


def test_several_devices_and_a_host_share_a_core_of_signed_voltages(tmp_path):
    net = nt.Network()
    y = net.population("y", 3)
    net.connect(net.input("a", 2), y, [[1, 0], [0, 0.5], [0.25, 0.25]])
    net.connect(net.input("b", 1), y, [[0.5], [-1], [0.25]])
    devices = {
        "adc": {"kind": "mcp3008", "serves": "b"},
        "level": {"kind": "constant", "serves": "a[1]", "volts": -1.5},
        "mic": {"kind": "i2s", "serves": "a[0]"},
        "motor": {"kind": "pwm", "serves": ["y[2]", "y[0]"]},
        "dac": {"kind": "sigma-delta", "serves": "y[1]"},
        "host": {"kind": "host"},
    }
    config = nt.compile(net, curves.machine(curves.NEURONS["signed"]))
    board = replace(ICEBREAKER, clock=15_000_000)
    simulate("several", config, board, {"devices": devices}, tmp_path, simulator="icarus")


def crowd():
    """The servo's inputs and outputs, with a recurrent layer between that fills every memory."""
    rng, net = np.random.default_rng(0), nt.Network()
    inputs = [net.input(name, 1) for name in ("target", "position")]
    cells = net.population("cells", 30, threshold=-rng.choice([0.5, 1], 30))
    for source in inputs:
        net.connect(source, cells, rng.choice([-0.25, 0.375, 0.75], (30, 1)))
    net.connect(cells, cells, rng.choice([-0.5, -0.125, 0.125, 0.5], (30, 30)), tau=5e-3)
    for name in ("push", "pull"):
        signs = rng.permutation(np.resize([-0.25, 0.25], 30))
        net.connect(cells, net.population(name, 1, threshold=-2.0), [signs])
    return nt.compile(net)


@pytest.mark.build
@pytest.mark.parametrize(
    ("name", "make", "clock"),
    [
        ("icebreaker", servo, "clk12"),
        pytest.param("ulx3s", crowd, "clk25", marks=pytest.mark.long),
        pytest.param("tang_nano_9k", crowd, "clock", marks=pytest.mark.long),
    ],
)
def test_a_build_meets_timing_and_its_netlist_runs_from_power_up(name, make, clock, tmp_path):
    board, wiring = Board.named(name), tomllib.loads(WIRING.read_text(encoding="utf-8"))
    for device in wiring["devices"].values():
        del device["pins"]
    report = build(make(), board, tmp_path, standalone=True, wiring=wiring)
    assert report.max_clock >= report.clock == board.clock
    assert report.bitstream.stat().st_size > 100_000
    harness = HARNESS.replace("CLOCK", f"{clock}_0__io")
    if name == "ulx3s":  # whose LEDs light when high
        harness = harness.replace("~dark", "dark")
    (source := tmp_path / "simulated.v").write_text(simulable(tmp_path, board.family) + harness)
    variables = hand_over(partial(Standalone, make(), board, wiring=wiring), tmp_path)
    run_cocotb(BENCH.with_name("netlist_bench.py"), source, "harness", variables=variables)
