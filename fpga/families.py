"""What differs between FPGA families: the PLL, the tools and the names in their reports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import Any

from amaranth import Const, Instance, Module, Signal
from amaranth.lib import io

from neurotile.errors import ParameterError

_MHZ = 10**6


@dataclass(frozen=True, kw_only=True)
class Family:
    """`pll(m, port, source, clock, output)` drives `output` at `clock` Hz, and returns its lock."""

    pll: Callable[[Module, Any, int, int, Signal], Signal]
    tools: tuple[str, ...]
    synthesis: str  # options of Yosys's script
    bitstream: str  # suffixes of files
    constraints: str
    resources: Mapping[str, str]  # what to call the cells in nextpnr's report


def _ice40_pll(m: Module, port: Any, source: int, clock: int, output: Signal) -> Signal:
    locked = Signal(name="locked")
    for reference, feedback, post in product(range(1, 17), range(1, 129), range(1, 7)):
        compared = Fraction(source, reference)
        oscillator = compared * feedback
        if (
            10 * _MHZ <= compared <= 133 * _MHZ
            and 533 * _MHZ <= oscillator <= 1066 * _MHZ
            and oscillator == clock << post >= 16 * _MHZ << post
        ):
            m.submodules.pll = Instance(
                "SB_PLL40_PAD",
                p_FEEDBACK_PATH="SIMPLE",
                p_DIVR=Const(reference - 1, 4),
                p_DIVF=Const(feedback - 1, 7),
                p_DIVQ=Const(post, 3),
                p_FILTER_RANGE=Const(
                    sum(compared >= f * _MHZ for f in (0, 17, 26, 44, 66, 101)), 3
                ),
                i_PACKAGEPIN=port.io,
                i_RESETB=1,
                i_BYPASS=0,
                o_PLLOUTGLOBAL=output,
                o_LOCK=locked,
            )
            return locked
    raise _unreachable(source, clock, "icepll")


def _ecp5_pll(m: Module, port: Any, source: int, clock: int, output: Signal) -> Signal:
    locked, ratio, post = Signal(name="locked"), Fraction(clock, source), round(600 * _MHZ / clock)
    if (
        source / ratio.denominator < 3.125 * _MHZ
        or max(ratio.numerator, post) > 80
        or not 400 * _MHZ <= clock * post <= 800 * _MHZ
    ):
        raise _unreachable(source, clock, "ecppll")
    m.submodules.oscillator = pin = io.Buffer("i", port)
    idle = ("RST", "STDBY", "PHASESEL0", "PHASESEL1", "PLLWAKESYNC", "ENCLKOP")
    m.submodules.pll = Instance(
        "EHXPLLL",
        a_FREQUENCY_PIN_CLKI=f"{source / _MHZ:g}",
        a_FREQUENCY_PIN_CLKOP=f"{clock / _MHZ:g}",
        # The loop filter that ecppll gives every design.
        a_ICP_CURRENT="12",
        a_LPF_RESISTOR="8",
        a_MFG_ENABLE_FILTEROPAMP="1",
        a_MFG_GMCREF_SEL="2",
        p_FEEDBK_PATH="CLKOP",
        p_CLKI_DIV=ratio.denominator,
        p_CLKFB_DIV=ratio.numerator,
        p_CLKOP_DIV=post,
        p_CLKOP_CPHASE=post // 2,
        i_CLKI=pin.i,
        i_CLKFB=output,
        o_CLKOP=output,
        o_LOCK=locked,
        **{f"i_{name}": 0 for name in idle},
        **{f"i_PHASE{name}": 1 for name in ("DIR", "STEP", "LOADREG")},
    )
    return locked


def _unreachable(source: int, clock: int, calculator: str) -> ParameterError:
    return ParameterError(
        f"the PLL cannot make {clock / _MHZ:g} MHz from {source / _MHZ:g} MHz; "
        f"choose a clock that `yowasp-{calculator}` meets exactly"
    )


# No memory is read at an address that is being written and then used, so Yosys need not spend
# logic on that case.
_ICE40 = Family(
    pll=_ice40_pll,
    tools=("yosys", "nextpnr-ice40", "icepack"),
    synthesis="-dsp -no-rw-check",
    bitstream=".bin",
    constraints=".pcf",
    resources={
        "ICESTORM_LC": "logic cells",
        "ICESTORM_RAM": "block RAMs",
        "ICESTORM_DSP": "multipliers",
    },
)
_ECP5 = Family(
    pll=_ecp5_pll,
    tools=("yosys", "nextpnr-ecp5", "ecppack"),
    synthesis="-no-rw-check",
    bitstream=".bit",
    constraints=".lpf",
    resources={
        "TRELLIS_COMB": "LUTs",
        "TRELLIS_FF": "flip-flops",
        "DP16KD": "block RAMs",
        "MULT18X18D": "multipliers",
    },
)

FAMILIES = {"ice40": _ICE40, "ecp5": _ECP5}
