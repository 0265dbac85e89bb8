"""What a board cannot do is refused before any tool runs."""

from dataclasses import replace

import pytest

from neurotile.errors import ParameterError
from neurotile.fpga import Board, Emulator, build, largest_emulator
from neurotile.fpga.board import controller_of, with_curves
from neurotile.fpga.capacity import needs_of
from support.hardware import two_layers

ICEBREAKER, ULX3S, TANG, ARTY = map(Board.named, ("icebreaker", "ulx3s", "tang_nano_9k", "arty_a7"))


def taken(board, divisors):
    """The rates that a board takes, among those that its clock makes."""
    rates = set()
    for divisor in divisors:
        try:
            rates.add(round(controller_of(replace(board, baud=board.clock // divisor)).baud))
        except ParameterError as error:
            assert "USB bridge" in str(error)  # noqa: PT017
    return rates


def test_only_the_rates_of_the_usb_bridge_are_taken():
    assert taken(replace(ULX3S, clock=60_000_000), range(4, 41)) == {3e6, 2e6, 1.5e6}
    # 12 Mbaud divided by 3⅝ and by 4⅜ come within 1% of the last two.
    assert taken(ICEBREAKER, range(4, 13)) == {6e6, 3e6, 3_333_333, 2_727_273}
    assert len(taken(replace(ULX3S, bridge=None), range(4, 41))) == 37
    for baud in (9600, 115_200, 921_600, 1_000_000, 1_250_000):
        assert controller_of(replace(ULX3S, baud=baud)).baud == pytest.approx(baud, rel=0.01)
    with pytest.raises(ParameterError, match=r"FT231X, and its clock .* 1,442,308 baud"):
        controller_of(replace(ULX3S, baud=1_442_308))
    with pytest.raises(ParameterError, match="such as 1415094 or 1500000"):
        controller_of(replace(ULX3S, baud=2_000_000))  # which the clock misses by 1.3%
    with pytest.raises(ParameterError, match="did you mean 'FT231X'"):
        replace(ULX3S, bridge="FT231")


def test_the_cells_are_counted_as_nextpnr_counts_them():
    assert needs_of(ICEBREAKER) == (8, 30)
    assert needs_of(ULX3S) == (90, 154)
    assert needs_of(TANG) == (18, 26)
    assert needs_of(with_curves(ICEBREAKER)) == (8, 30)
    assert needs_of(with_curves(ULX3S)) == (95, 174)


@pytest.mark.parametrize(
    ("board", "change", "words"),
    [
        (ICEBREAKER, {"emulator": Emulator(depth=2)}, "16 multipliers, but the iCE40UP5K .* 8;"),
        (ICEBREAKER, {"soft_multipliers": False}, "needs 10 multipliers"),
        (ICEBREAKER, {"samples": 1024}, "31 block RAMs, but the iCE40UP5K .* 30;"),
        (ICEBREAKER, {"emulator": Emulator(depth=8, lanes=8, rate=25_000)}, "block RAMs"),
        (ULX3S, {"platform": "amaranth_boards.ulx3s.ULX3S_45F_Platform"}, "90 multipliers.* 72;"),
        (ULX3S, {"emulator": Emulator(engines=7, depth=10)}, "block RAMs, but the LFE5U-85F"),
        (TANG, {"samples": 2048}, "27 block RAMs, but the GW1NR-LV9QN88PC6/I5 .* 26;"),
        (TANG, {"emulator": Emulator(depth=12, rate=25_000)}, "27 block RAMs"),  # as nextpnr says
        (TANG, {"emulator": Emulator(engines=2)}, "36 multipliers, but .* 20;"),
        (ULX3S, {"family": "ice40"}, "is LFE5U-85F; write family='ecp5'"),
        (ICEBREAKER, {"family": "ecp5"}, "is iCE40UP5K; write family='ice40'"),
        (ARTY, {"emulator": Emulator(engines=6)}, "108 multipliers, but the xc7a35ti .* 90;"),
        (ARTY, {"samples": 32768}, "block RAMs, but the xc7a35ti .* 100;"),
        (ARTY, {"family": "gowin"}, "is xc7a35ti; write family='xc7'"),
        (
            ULX3S,
            {"platform": "amaranth_boards.atlys.AtlysPlatform", "pins": ()},
            "is xc6slx45; builds are for the ice40, ecp5",
        ),
        (ULX3S, {"pins": ("gpio_0:1+", "gpio_0:1+")}, "holds 'gpio_0:1.' twice"),
    ],
)
def test_an_export_that_could_not_be_built_is_refused(board, change, words, tmp_path):
    with pytest.raises(ParameterError, match=words):
        build(two_layers(), replace(board, **change), tmp_path, synthesise=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("board", "step", "neurons", "lanes", "samples"),
    [
        (ICEBREAKER, 10e-6, 16, 8, 768),
        (ICEBREAKER, 50e-6, 80, 4, 768),  # 1,500 cycles, and a tile takes 256
        (ICEBREAKER, 1e-3, 256, 4, 256),  # the lines' sources and filters fill the block RAM
        (with_curves(ICEBREAKER), None, 64, 8, 768),
        (with_curves(TANG), None, 80, 8, 1024),  # the tables take the block RAM of four lanes
    ],
)
def test_the_largest_emulator_is_held_by_time_or_by_memory(board, step, neurons, lanes, samples):
    largest = largest_emulator(board, step=step)
    emulator = largest.emulator
    assert (emulator.neurons, emulator.lanes, largest.samples) == (neurons, lanes, samples)
    assert emulator.step == (step or board.emulator.step)
