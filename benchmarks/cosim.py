"""Co-simulation and the host driver: `python benchmarks/cosim.py [PART...]`.

`--against CHECKOUT` times that one beside this in `two-tiles` and `short`. `digit` needs
`--sounds FOLDER`, the Free Spoken Digit Dataset. Installing an HDL simulator is not timed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from common import THEIRS, Process, add_against, add_rounds, cached, hardware, saved, timed

import neurotile as nt
from neurotile.host import Driver, connect
from neurotile.hw.tools import cache_folder, environment
from neurotile.library import workloads
from neurotile.machine import ControlBoard

PUBLISHED_DOWNLOAD = 2e-6  # s, for one switch chip


@contextmanager
def nothing_built():
    """Meanwhile, new processes find the HDL simulators but no builds. What they build is kept."""
    real = cache_folder()
    with tempfile.TemporaryDirectory() as folder:
        for entry in real.glob("*"):
            if entry.name != "builds":
                Path(folder, entry.name).symlink_to(entry)
        os.environ["NEUROTILE_CACHE"] = folder
        try:
            yield
        finally:
            os.environ["NEUROTILE_CACHE"] = str(real)
        if (built := Path(folder, "builds")).exists():
            shutil.copytree(built, real / "builds", dirs_exist_ok=True)


def on_two_tiles(**options):
    """100 ms of 32 neurons with filters, under a sine and a step: the seconds and the gap."""
    rng, net = np.random.default_rng(0), nt.Network()
    x, h, g = net.input("x", 2), net.population("h", 16, threshold=0.25), net.population("g", 16)
    net.connect(x, h, rng.uniform(0.1, 0.7, (16, 2)))
    signs = rng.choice([1, 1, -1], (16, 16))
    net.connect(h, g, signs * rng.uniform(0.03, 0.2, (16, 16)), tau=5e-3)
    config = nt.compile(net)
    assert config.machine.tiles == 2
    inputs = {"x": lambda t: [1 + np.sin(2 * np.pi * 20 * t), 2.0 * (t > 0.0305)]}
    exact = nt.simulate(config, inputs, 0.1)

    def cosimulate():
        with connect(config, "rtl", **options) as chip:
            chip.stimulate(inputs)
            return chip.record(0.1)

    seconds, trace = timed(cosimulate)
    return seconds, max(np.abs(trace[name] - exact[name]).max() for name in "hg")


def two_tiles(options):
    """In Icarus, each time in a new process: from nothing built, again, and through the UART."""

    def afresh(source=None, **choices):
        with nothing_built():
            return Process(source=source).call(on_two_tiles, **choices)

    cases = {
        "nothing built": afresh,
        "with the Verilog cached": lambda: Process().call(on_two_tiles),
        "through the UART, nothing built": partial(afresh, bus="uart"),
    }
    if options.against:
        cases[THEIRS] = partial(afresh, options.against)
    best = {name: min(case() for _ in range(options.rounds)) for name, case in cases.items()}
    print(f"two tiles for 100 ms in Icarus, best of {options.rounds}")
    for name, (seconds, gap) in best.items():
        ratio = seconds / best["nothing built"][0]
        print(f"  {name:34}{seconds:6.1f} s {ratio:5.1f}×, {gap * 1e3:.2f} mV from simulate")


def command(name, config, inputs, duration, *flags, source=None):
    """The seconds of a whole `neurotile` command that reads 160 neurons every 10 ms; its trace."""
    populations = dict(config.symbols.populations)
    neurons = np.concatenate(list(populations.values()))[:160]
    symbols = nt.machine.Symbols(config.symbols.inputs, {"read": neurons}, config.symbols.pads)
    with saved(nt.Configuration(config.machine, config.bits, symbols)) as path:
        stimulus, out = path.with_name("in.csv"), path.with_name("out.csv")
        heads = ["t", *map(symbols.channel_name, range(symbols.channels))]
        times, values = zip(*inputs.values(), strict=True)
        table = np.column_stack([times[0], *values])
        np.savetxt(stimulus, table, "%.6f", ",", header=",".join(heads), comments="")
        line = [sys.executable, "-m", "neurotile", name, path, "--input", stimulus, "--out", out]
        line += ["--duration", str(duration), "--sample", "0.01", *flags]
        env = os.environ | ({"PYTHONPATH": str(source)} if source else {})
        seconds, done = timed(partial(subprocess.run, line, env=env, capture_output=True))
        if done.returncode:
            sys.exit(done.stderr.decode())
        return seconds, np.loadtxt(out, delimiter=",", skiprows=1)


def prototype_case(net, duration=0.5, **options):
    return nt.compile(net, nt.Machine.prototype()), workloads.stimulus(net, duration, **options)


def wandering(inputs, every):
    """The same inputs, each moving to a new random voltage `every` so many seconds."""
    rng, times = np.random.default_rng(1), np.arange(0, 0.5 + every, every)
    sizes = {name: values.shape[1] for name, (_, values) in inputs.items()}
    return {name: (times, rng.uniform(0.5, 3.5, (len(times), n))) for name, n in sizes.items()}


def columns(_):
    """The command on the prototype in Verilator, first from nothing built."""
    config, sines = prototype_case(workloads.columns800())
    print("neurotile cosim --simulator verilator, on the prototype")
    command("run", config, sines, 0.01)  # Numba's compilation is no part of the build
    with nothing_built():
        seconds, _ = command("cosim", config, sines, 0.01, "--simulator", "verilator")
        print(f"  first build, with 10 ms of columns800: {seconds:.0f} s")
        for name, (each, inputs), flags in [
            ("columns800", (config, sines), []),
            ("columns800, typical chips", (config, sines), ["--device", "typical"]),
            ("columns800, random 10 ms ramps", (config, wandering(sines, 10e-3)), []),
            ("columns800, random 2 ms ramps", (config, wandering(sines, 2e-3)), []),
            ("direct800", prototype_case(workloads.direct800(1), seed=1, rate=1e3), []),
            ("reservoir800", prototype_case(workloads.reservoir800(1), seed=1, rate=1e3), []),
        ]:
            seconds, read = command("cosim", each, inputs, 0.5, "--simulator", "verilator", *flags)
            plain, exact = command("run", each, inputs, 0.5, *flags)
            print(
                f"  0.5 s of {name:36}{seconds:6.1f} s, {seconds / plain:4.1f}× run, "
                f"{np.abs(read - exact).max() * 1e3:.2f} mV from it"
            )


def short(options):
    """10 ms of `columns800` in each checkout's default simulator and bus, load included."""
    config, sines = prototype_case(workloads.columns800(), 0.01)
    with nothing_built():
        ours, _ = command("cosim", config, sines, 0.01)
    print(f"neurotile cosim, 10 ms of columns800 in Icarus, nothing built: {ours:.1f} s")
    if options.against:
        theirs, _ = command("cosim", config, sines, 0.01, source=options.against)
        print(f"  the other checkout: {theirs:.1f} s, {theirs / ours:.1f}×")


def trained_on_digits(folder):
    from neurotile.learn import compile_trainable
    from neurotile.learn.applications import spoken_digits
    from neurotile.learn.applications.recordings import split

    recordings, _ = split(spoken_digits.read(folder))
    training = spoken_digits.fit(recordings)
    with saved(compile_trainable(training.network, nt.Machine.prototype())) as path:
        return path.read_bytes()


def classify(network, sound, *backend, **options):
    """From the files to the answer: the seconds taken, and the digit."""
    from neurotile.learn.applications import spoken_digits

    def work():
        volts = spoken_digits.COCHLEA(nt.sim.Sound.load(sound), tail=0.03)[1]
        with connect(nt.Configuration.load(network), *backend, **options) as chip:
            return spoken_digits.recognise(chip, [spoken_digits.Recording(0, "", 0, volts)])[0]

    return timed(work)


def digit(options):
    """Test recordings of the median and the greatest length, each in a new process."""
    if not options.sounds:
        print("digit: skipped; give --sounds FOLDER")
        return
    tests = sorted(options.sounds.rglob("*_[0-4].wav"), key=lambda p: (p.stat().st_size, p.name))
    with tempfile.TemporaryDirectory() as folder:
        network = Path(folder, "digits.ntc")
        network.write_bytes(cached(trained_on_digits, options.sounds.resolve()))
        connect(nt.Machine.prototype(), "rtl", simulator="verilator").close()  # builds
        print("a spoken digit through the prototype's RTL in Verilator, load included")
        for sound in tests[len(tests) // 2], tests[-1]:
            seconds, heard = Process().call(classify, network, sound, "rtl", simulator="verilator")
            plain, expected = Process().call(classify, network, sound)
            print(
                f"  {sound.name}, {nt.sim.Sound.load(sound).duration:.2f} s: heard {heard} in "
                f"{seconds:.1f} s; the behavioural back end heard {expected} in {plain:.1f} s"
            )


def load(options):
    """Load every chip of the prototype through the UART and through Wishbone, and read it back."""
    from neurotile.host.rtl import RtlTransport, rtl_backend

    config, board = prototype_case(workloads.columns800())[0], ControlBoard()
    settings = config.settings()
    settings.filter_tau[0, 0, 0] ^= 1
    print(f"the prototype's {8 * len(config.bits):,} bits in Icarus, at {board.clock / 1e6:g} MHz")
    for bus in options.bus or ("wishbone", "uart"):
        pins = RtlTransport(config.machine, board, nt.Device.ideal(), 0, bus=bus)
        with Driver(rtl_backend(config.machine, board, pins)) as chip:
            for what, call in (
                ("load", partial(chip.configure, config)),
                ("read-back", chip.read_back),
                ("one switch chip", partial(chip.update, settings)),
            ):
                before = pins.cycles
                seconds, result = timed(call)
                cycles = pins.cycles - before
                print(
                    f"  {bus}, {what}: {cycles:,} cycles, {1e3 * cycles / board.clock:.3g} ms, "
                    f"simulated in {seconds:.1f} s"
                )
                if result not in (None, config):
                    sys.exit("the bits that came back differ")
    print(f"  read back equal; the published download time is {PUBLISHED_DOWNLOAD * 1e6:g} µs")


def driver(_):
    """What the behavioural back end adds to the simulator's own work."""
    config = prototype_case(workloads.columns800())[0]
    rng, count, wait = np.random.default_rng(0), 2000, 200e-6
    rows = {name: rng.uniform(0, 2, (count, n)) for name, n in config.symbols.inputs.items()}
    flat, simulator = np.hstack(list(rows.values())), nt.Simulator(config)

    def by_hand():
        for row in flat:
            simulator.advance(row, wait)
            simulator.outputs.copy()

    with connect(config) as chip:
        calls = partial(chip.measure, rows, wait), by_hand
        driven, bare = np.min([[timed(call)[0] for call in calls] for _ in range(3)], axis=0)
    print(
        f"measure, 800 neurons, {wait * 1e6:g} µs a row: {driven / count * 1e6:.0f} µs a row, "
        f"{driven / bare:.2f}× the bare simulator"
    )


if __name__ == "__main__":
    parts = {
        part.__name__.replace("_", "-"): part
        for part in (two_tiles, columns, short, digit, load, driver)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *parts])
    parser.add_argument("--sounds", type=Path, metavar="FOLDER", help="of DIGIT_SPEAKER_TAKE.wav")
    parser.add_argument("--bus", action="append", help="for `load`: wishbone and uart by default")
    add_against(parser)
    add_rounds(parser, 2)
    arguments = parser.parse_args()
    print(hardware())
    for simulator in ("icarus", "verilator"):
        environment(simulator)
    for part in arguments.parts or parts:
        parts[part](arguments)
