import shlex
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import neurotile as nt
from neurotile.cli import main
from neurotile.library import acoustic_network
from neurotile.sim import Cochlea, Sound

EXAMPLES = Path(__file__).parents[2] / "examples"
PNG = b"\x89PNG"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def neurotile(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def table(path):
    header = Path(path).read_text().partition("\n")[0].split(",")
    return dict(zip(header, np.loadtxt(path, delimiter=",", skiprows=1).T, strict=True))


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_compile_then_run_gives_the_closed_form():
    report = neurotile("compile on_off.toml --out net.ntc --plot plan.png").stdout
    assert str(nt.compile(nt.Network.load("on_off.toml")).report) in report
    flags = "--input flash.csv --duration 0.4 --sample 0.002 --device ideal --seed 0"
    neurotile(f"run net.ntc {flags} --out new/a.csv --plot a.png")
    neurotile(f"run on_off.toml {flags} --out b.csv")
    assert Path("new/a.csv").read_text() == Path("b.csv").read_text()
    assert Path("a.png").read_bytes()[:4] == Path("plan.png").read_bytes()[:4] == PNG
    trace = table("b.csv")
    assert list(trace) == ["t", "on[0]", "off[0]"]
    np.testing.assert_allclose(trace["t"], np.linspace(0, 0.4, 201))
    decay = 3 * np.exp(-(trace["t"][26:125] - 0.05) / (5e-3 * 100**0.4))
    np.testing.assert_allclose(trace["on[0]"][26:125], decay, atol=4e-3)


def test_input_columns_say_what_a_file_holds():
    Path("scope.csv").write_text("U;Zeit\n0;0\n0;50\n3000;50\n3000;200\n")
    assert "--input-columns" in neurotile("run on_off.toml --input scope.csv", status=1).stderr
    name = next(iter(nt.Network.load("on_off.toml").inputs))
    flags = f"--input scope.csv --input-columns t=Zeit:ms --input-columns {name}=1:mV"
    neurotile(f"run on_off.toml {flags} --out a.csv")
    neurotile("run on_off.toml --input flash.csv --duration 0.2 --out b.csv")
    np.testing.assert_allclose(table("a.csv")["on[0]"], table("b.csv")["on[0]"], atol=1e-6)
    assert "give --input" in neurotile("view on_off.toml --input-columns t:ms", status=2).stderr


def test_every_command_with_an_input_takes_its_columns():
    flags = [{flag for each in c.params for flag in each.opts} for c in main.commands.values()]
    taking = [each for each in flags if "--input" in each]
    assert taking
    assert all("--input-columns" in each for each in taking)


def test_record_step_and_the_duration_of_the_stimulus():
    neurotile(
        "run on_off.toml --input flash.csv --record off --sample 10ms --step 10us --out a.csv"
    )
    assert list(table("a.csv")) == ["t", "off[0]"]
    assert len(table("a.csv")["t"]) == 51


def test_a_numpy_file_is_streamed():
    for name in ("a.csv", "a.npy"):
        assert (
            f"Wrote {name}" in neurotile(f"run on_off.toml --input flash.csv --out {name}").stdout
        )
    np.testing.assert_allclose(np.load("a.npy")["on"][:, 0], table("a.csv")["on[0]"], atol=1e-6)


def test_without_input_or_output_it_says_so_and_sums_up():
    result = neurotile("run on_off.toml --duration 10ms")
    assert result.stderr == "Warning: no --input was given, so light will be held at 0 V\n"
    assert result.stdout.splitlines()[2].split() == ["on", "1", "0", "0.000", "0.000", "0.000"]


def test_the_seed_picks_the_device_and_the_oscillator_oscillates():
    for name, seed in zip("abc", (1, 1, 2), strict=True):
        neurotile(f"run oscillator.toml --duration 0.4 --device typical --seed {seed} --out {name}")
    assert Path("a").read_text() == Path("b").read_text() != Path("c").read_text()
    assert np.ptp(table("a")["ring[1]"][200:]) > 2


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--rows 2 --columns 1 --seed 3 --combine 2", (2, 1, 32)),
        ("--machine prototype", (10, 5, 32)),
        ("--machine wide_machine.toml --rows 3", (3, 2, 48)),
    ],
)
def test_choosing_the_machine(flags, expected):
    neurotile(f"compile on_off.toml {flags} --out net.ntc")
    machine = nt.Configuration.load("net.ntc").machine
    assert (machine.rows, machine.columns, machine.switch.tracks) == expected


def test_a_machine_that_is_too_small_names_the_flags_or_the_file_of_another():
    net = nt.Network()
    net.connect(net.input("x", 1), net.population("h", 40), np.ones((40, 1)))
    net.save("tall.toml")
    flags = neurotile("compile tall.toml --rows 1 --columns 1", 1).stderr.rpartition("; give ")[2]
    assert flags.split() == ["--rows", "3", "--columns", "1"]
    neurotile(f"compile tall.toml {flags}")

    net.connect(net.input("y", 300), net.population("g", 200), np.full((200, 300), 1 / 32))
    net.save("dense.toml")
    error = neurotile("compile dense.toml --machine prototype", 1).stderr
    Path("wider.toml").write_text(error.partition("the file holds:")[2])
    neurotile("compile dense.toml --machine wider.toml")


RUN = "run on_off.toml --input flash.csv --duration 0.1"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run absent.toml --duration 1", "absent.toml: cannot read"),
        ("run damaged.ntc --duration 1 --out old.csv", "not a neurotile configuration"),
        ("run on_off.toml", "Give --duration"),
        ("run on_off.toml --duration nan", "not a time above 0"),
        ("run oscillator.toml --input flash.csv", "has no inputs"),
        ("run model.ntm --duration 1", "import it again with --out NET.toml"),
        ("run empty.toml --duration 1", "has no neurons"),
        (f"{RUN} --sample 1", "within the 0.1 s run"),
        (f"{RUN} --record of", "did you mean 'off'"),
        (f"{RUN} --device typcal", "did you mean 'typical'"),
        (f"{RUN} --out ./flash.csv", "replace an input"),
        (f"{RUN} --out old.csv --plot a.xyz", "no picture format"),
        (f"{RUN} --out old.csv --plot old.csv/a.png", "cannot make a file"),
        (f"{RUN} --out a.png", "use .csv, .npz or .npy"),
        (f"{RUN} --out .", "this is a folder"),
        (f"{RUN} --durations 1", "--duration"),
        ("run linked.toml --duration 1 --out old.csv", "replace an input"),
        ("compile on_off.toml --out on_off.toml", "replace an input"),
        ("compile on_off.toml --rows 2", "together"),
        ("compile on_off.toml --machine oscillator.toml", "has no 'populations'"),
        ("compile on_off.toml --machine empty.toml", "gives no size"),
        ("compile slow.toml --out damaged.ntc", "7 s"),
        ("compile slow.toml", "slow.toml: the connection"),
        ("run slow.toml --input flash.csv", "slow.toml: the connection"),
        ("run flash.csv --duration 1", "a stimulus with --input"),
        (f"{RUN} --out -", "/dev/stdout"),
        ("listen flash.csv --out old.csv", "cannot read it as sound"),
        ("listen slow.wav", "slow.wav: a sample rate of 300 Hz"),
        ("demo --out old.csv", "cannot make a file"),
    ],
)
def test_failure_is_one_line_and_changes_no_file(line, message):
    text = Path("on_off.toml").read_text()
    Path("old.csv").write_text("1\n")
    Path("empty.toml").write_text("format = 1")
    Path("damaged.ntc").write_text("damaged")
    Path("slow.toml").write_text(text.replace("0.0316", "7"))
    Path("linked.toml").write_text(text.replace("[[1]]", '"old.csv"'))
    Sound(np.zeros(9), 300).save("slow.wav")
    before = files()
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code in (1, 2)
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert files() == before


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(KeyboardInterrupt, 130, "Interrupted."), (ZeroDivisionError, 1, "NEUROTILE_DEBUG")],
)
def test_a_failure_while_drawing_keeps_the_old_trace(monkeypatch, error, status, message):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("neurotile.plot.traces", fail)
    Path("old.csv").write_text("old")
    assert message in neurotile(f"{RUN} --out old.csv --plot a.png", status).stderr
    assert Path("old.csv").read_text() == "old"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "neurotile", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "scipy", "matplotlib", "numba", "rich", "amaranth"}


def test_the_demo_and_listening_to_its_sound():
    assert not neurotile("demo --out here").stderr
    assert Path("here/demo.png").read_bytes()[:4] == PNG
    neurotile("listen here/demo.wav --out a.csv")
    trace = table("a.csv")
    peaks = [trace["t"][trace[f"{name}[14]"].argmax()] for name in ("rising", "falling")]
    np.testing.assert_allclose(peaks, [0.75, 0.96], atol=0.03)


@pytest.mark.parametrize("suffix", ["csv", "npz", "npy"])
def test_listening_in_pieces_gives_the_trace_of_one_run(suffix):
    samples = Sound.demo().samples
    soundfile.write("a.wav", np.c_[samples[::-1], samples], 16_000, "FLOAT")
    neurotile(f"listen a.wav --channel 1 --bands 6 --out a.{suffix}")
    times, volts = Cochlea(bands=6)(Sound(np.float32(samples), 16_000), tail=0.15)
    whole = nt.simulate(nt.compile(acoustic_network(6)), {"cochlea": (times, volts)}, times[-1])
    with Path(f"a.{suffix}").open("rb") as file:
        saved = table("a.csv") if suffix == "csv" else np.load(file)
        np.testing.assert_allclose(saved["t"], whole.t)
        on = saved["on[3]"] if suffix == "csv" else saved["on"][:, 3]
    np.testing.assert_allclose(on, whole["on"][:, 3], atol=1e-5)
    assert on.max() > 1


def test_the_memory_of_listening_does_not_grow_with_the_recording(monkeypatch):
    monkeypatch.setattr("neurotile.sim.simulator._CHUNK_VALUES", 1 << 17)
    peaks = []
    for seconds in (1, 5, 25):  # the first loads the libraries
        Sound.sweep(300, 3000, seconds).save("a.wav")
        if seconds > 1:
            tracemalloc.start()
        neurotile("listen a.wav --bands 4 --out a.npz")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 500_000  # 20 s more are 2.5 MB of samples, and 3 MB of trace


def test_listening_to_one_frame_of_silence():
    Sound([0.0], 8000).save("a.wav")
    assert not neurotile("listen a.wav --bands 4 --out a.csv --plot a.png").stderr
    assert not any(volts.any() for name, volts in table("a.csv").items() if name != "t")


def test_listening_to_real_recordings(data):
    for path in [*sorted(data("wav").glob("*.wav")), data("fsdd") / "7_theo_3.wav"]:
        neurotile(f"listen {shlex.quote(str(path))} --out a.npz")
        with np.load("a.npz") as trace:
            assert trace["on"].max() > 0.1, path
