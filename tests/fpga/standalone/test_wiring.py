import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import neurotile as nt
from neurotile.cli import main
from neurotile.errors import ParameterError
from neurotile.fpga import Board, Standalone, build
from neurotile.fpga.core.export import register_table
from neurotile.library import workloads
from neurotile.machine import Symbols
from support import curves, words
from support.hardware import two_layers

ROOT = Path(__file__).parents[3]
ADC, LEDS = {"kind": "mcp3208", "serves": "x"}, {"kind": "leds", "serves": "g"}
WIRING = (ROOT / "examples" / "servo_wiring.toml").read_text()


def neurotile(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture
def no_synthesis(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("neurotile.fpga.flow.run_tool", lambda *_: pytest.fail("a tool was run"))
    nt.compile(nt.Network.load(ROOT / "examples" / "servo.toml")).save("servo.ntc")


@pytest.mark.usefixtures("no_synthesis")
def test_an_unmapped_input_a_pin_used_twice_and_too_large_a_design_never_reach_synthesis():
    def refusal(network, wiring, flags=""):
        Path("w.toml").write_text(wiring)
        line = f"build {network} --board icebreaker --standalone --wiring w.toml {flags} --out out"
        return neurotile(line, 1)

    unmapped = WIRING.replace('["target", "position"]', '"target"')
    assert "w.toml: nothing drives the input position[0]" in refusal("servo.ntc", unmapped)
    said = refusal("servo.ntc", WIRING.replace("pmod_1:2", "pmod_0:3"))
    assert (
        "[devices.motor]: the pin pmod_0:3 is used twice, by adc_cipo and by motor_out[1]" in said
    )

    large = nt.compile(workloads.grid(9))
    large.save("large.ntc")
    held, shown = json.dumps(list(large.symbols.inputs)), next(iter(large.symbols.populations))
    wiring = f"""format = 1
        devices.held = {{ kind = "constant", serves = {held} }}
        devices.leds = {{ kind = "leds", serves = "{shown}[0]" }}"""
    assert "multipliers, but the iCE40UP5K has room for 8" in refusal("large.ntc", wiring)
    assert "block RAMs, but the iCE40UP5K has" in refusal("large.ntc", wiring, "--step 100us")
    assert "cycles, but 2 µs is 60 at 30 MHz" in refusal("large.ntc", wiring, "--step 2us")
    assert not Path("out").exists()


@pytest.mark.usefixtures("no_synthesis")
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--standalone", "nothing drives the input target[0], position[0]; give --wiring"),
        ("--standalone --wiring absent.toml", "absent.toml"),
        ("--wiring w.toml", "give --standalone too"),
        ("--standalone --logic control", "leave out --logic control"),
        ("--standalone --baud 9600", "that a host loads"),
        ("--rate 0", "are for --logic core"),
        ("--logic core --program", "makes no bitstream"),
        ("--logic core --rate 0", "rate must be a finite number above 0"),
    ],
)
def test_flags_that_would_be_passed_over_are_refused(flags, words):
    result = CliRunner().invoke(main, f"build servo.ntc --board icebreaker {flags} --out out")
    assert result.exit_code
    assert words in result.stderr


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"devices": [ADC]}, "devices must be a table"),
        ({"rates": 5}, "unknown key 'rates'; did you mean 'rate'"),
        ({"rate": 7000}, "a frame lasts 7.143 steps"),
        ({"rate": 50_000}, r"\[devices.adc\]: its channels take 40 µs, but a frame lasts 20"),
        ({"lost": "led_2"}, "no free pin 'led_2' for lost"),
        ({"a;b": LEDS}, "'a;b' cannot name a device's ports"),
        ({"adc": ADC | {"kind": "mcp3028"}}, "kind cannot be 'mcp3028'; did you mean"),
        ({"adc": ADC | {"gain": 2}}, "unknown key 'gain'"),
        ({"adc": ADC | {"serves": "g"}}, "there is no input 'g'"),
        ({"adc": ADC | {"serves": 3}}, "3 names no input"),
        ({"more": ADC | {"serves": "x[1]"}}, r"x\[1\] is driven twice"),
        ({"adc": ADC | {"pins": {"miso": "pmod_0:1"}}}, "it has no signal 'miso'"),
        ({"adc": ADC | {"pins": {"cipo": "led_0"}}}, "no free pin 'led_0' for adc_cipo"),
        ({"adc": ADC | {"kind": "i2s"}}, "a microphone drives 1 signal, or 16"),
        ({"adc": ADC | {"kind": "constant", "volts": [1]}}, "give one, or 2"),
        ({"adc": ADC | {"kind": "constant", "volts": 5}}, "from 0 to 4.096, not 5"),
        ({"leds": {"kind": "leds"}}, "it serves nothing"),
        ({"leds": LEDS | {"pins": {"out": "led_0"}}}, "leds_out is given 1 pin; give 2"),
        (
            {"leds": LEDS | {"serves": ["h"] * 7}},
            "it needs 21 pins, but the iCEBreaker has 20 left",
        ),
        ({"leds": LEDS | {"kind": "pwm", "frequency": 3e6}}, "frequency must be"),
        ({"leds": LEDS | {"kind": "digit"}}, "among 10 neurons, not 2"),
        ({"devices": {"adc": ADC}}, "nothing shows an output"),
        ({"a": {"kind": "host"}, "b": {"kind": "host"}}, "a, b are all hosts"),
    ],
)
def test_a_wrong_wiring_is_refused_with_its_place(tables, words):
    devices = {"adc": ADC, "leds": LEDS}
    general = {*tables} & {"devices", "rate", "rates", "lost"}
    wiring = {"devices": devices} | tables if general else {"devices": devices | tables}
    with pytest.raises(ParameterError, match=words):
        Standalone(two_layers(), "icebreaker", wiring=wiring)


@pytest.mark.parametrize(
    ("mic", "rate", "clock", "words"),
    [
        ({"kind": "i2s"}, 5000, 30e6, "I2S clock is 0.32 MHz"),
        ({"kind": "i2s"}, 50_000, 30e6, "I2S clock is 3.2 MHz"),
        ({"kind": "i2s", "gain": 3}, 10_000, 30e6, "a power of two"),
        ({"kind": "pdm"}, 25_000, 30e6, "PDM clock is 6.4 MHz"),
        ({"kind": "pdm"}, 10_000, 24e6, "too coarse"),
    ],
)
def test_a_microphone_is_never_clocked_outside_its_data_sheet(mic, rate, clock, words):
    devices = {"mic": mic | {"serves": "x[0]"}, "adc": ADC | {"serves": "x[1]"}, "leds": LEDS}
    board = replace(Board.named("icebreaker"), clock=int(clock))
    with pytest.raises(ParameterError, match=words):
        Standalone(two_layers(), board, wiring={"rate": rate, "devices": devices})


def test_a_recogniser_needs_no_wiring_and_keeps_its_rate_and_scale(tmp_path):
    build(words.recogniser(), "ulx3s", tmp_path, standalone=True, synthesise=False)
    table = (tmp_path / "wiring.md").read_text(encoding="utf-8")
    assert "| `mic_sd` | `gpio_0:1+` | in |" in table
    assert "| `digit_out[3]` | `led_3` | out | adds 8 to the digit |" in table
    sites = (tmp_path / "neurotile_top.lpf").read_text()
    assert 'COMP "mic_sd_0__io" SITE "A10"' in sites
    assert "uart" not in sites

    devices = {"mic": {"kind": "pdm", "serves": "cochlea"}, "h": {"kind": "host"}}
    with pytest.raises(ParameterError, match=r"work at 62\.5 frames a second"):
        Standalone(words.recogniser(), "ulx3s", wiring={"rate": 100, "devices": devices})
    net = nt.Network()
    net.connect(net.input("cochlea", 16), net.population("word", 10), np.eye(10, 16))
    with pytest.raises(ParameterError, match="the cochlea and the spotter span"):
        Standalone(nt.compile(net, curves.machine(curves.NEURONS["signed"])), "ulx3s")


def test_a_signals_name_stays_text_in_the_table():
    config, name = two_layers(), "a|b`\n# c"
    symbols = Symbols({"x": 2}, {name: config.symbols.populations["g"]}, config.symbols.pads)
    wiring = {"devices": {"adc": ADC, "leds": LEDS | {"serves": name}}}
    design = Standalone(
        nt.Configuration(config.machine, config.bits, symbols), "ulx3s", wiring=wiring
    )
    assert r"| out | shows `a\|b' # c[1]` |" in design.wiring_table


def test_the_model_refuses_what_no_sensor_could_give():
    design = Standalone(two_layers(), "icebreaker", wiring={"devices": {"adc": ADC, "leds": LEDS}})
    for sensed, words_ in [
        ({}, "nothing for 'adc'"),
        ({"dac": []}, "no sensor 'dac'"),
        ({"adc": [[0.5, 1]]}, "whole numbers from 0 to 4095"),
        ({"adc": [[4096, 1]]}, "whole numbers from 0 to 4095"),
        ({"adc": [1, 2, 3]}, r"the shape \(frames, 2\)"),
    ]:
        with pytest.raises(ParameterError, match=words_):
            design.predict(sensed)


@pytest.mark.usefixtures("no_synthesis")
def test_the_command_writes_a_core_for_a_design_in_verilog():
    neurotile("build servo.ntc --board ulx3s --logic core --bus spi --record pull --out out")
    ports = Path("out/neurotile_core.v").read_text().partition("module neurotile_core(")[2]
    assert {"i_valid", "o_payload", "spi_cipo", "lost"} < set(ports.split(");")[0].split(", "))
    page = Path("out/neurotile_core.md").read_text(encoding="utf-8")
    assert "| 1 | `position[0]` |" in page
    assert "| 0 | `pull[0]` |\n\n## Registers" in page


def test_the_manual_gives_the_registers_as_they_are():
    assert register_table() in (ROOT / "docs" / "core.md").read_text(encoding="utf-8")


def test_a_wiring_in_python_may_hold_tuples():
    held = {"kind": "constant", "serves": "x", "volts": (1, 2)}
    shown = {"kind": "pwm", "serves": "g", "pins": {"out": ("pmod_1:2", "pmod_1:1")}}
    design = Standalone(two_layers(), "icebreaker", wiring={"devices": {"a": held, "b": shown}})
    assert design.pins["b_out[0]"] == "pmod_1:2"
    assert "`x[0]` at 1 V, `x[1]` at 2 V" in design.wiring_table
    with pytest.raises(ParameterError, match="no sensor sets the length"):
        design.predict()
