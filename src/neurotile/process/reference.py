"""The reference cells: each is a list of devices, which gives both its subcircuit and its area.

A line's voltage becomes a current in the `converter`. A range mirror scales that current and
offers it, as a gate voltage, on a rail. A synapse is some unit transistors on one rail. Excitation
sinks current from a neuron's sum, and inhibition sources it. docs/cells.md has the reasons.
"""

from typing import NamedTuple

from neurotile.process.sizes import Sizes

PORTS = {
    "converter": ("in", "drive", "vdd"),
    "excite_range": ("drive", "rail", "vdd"),
    "inhibit_range": ("drive", "rail", "vdd"),
    "excite": ("rail", "sum", "vdd"),
    "inhibit": ("rail", "sum", "vdd"),
    "neuron": ("sum", "floor", "ceiling", "out", "vdd"),
    "switch": ("a", "b", "on", "off", "vdd"),
}
PARAMETERS = {
    "excite_range": "ratio",
    "inhibit_range": "ratio",
    "excite": "units",
    "inhibit": "units",
    "neuron": "tau",
}
SIGNS = ("excite", "inhibit")
FLOOR_RATIO = 1 / 8  # the floor comes through a synapse of gain 1, in this range

BIAS_CURRENT = 1e-6  # A, of the diode on each neuron chip that the amplifiers' currents copy
SHARED = ("pbias", "low", "mid", "top")

_BIAS = 0.25e-6  # A in a unit of a bias mirror
_MASTER = 4  # unit transistors that carry the converter's own current
_SHEET = 3140.0  # Ω for each square of a 1 µm strip of ppolyf_u_3k, with its narrowing
_MIM = 2e-3  # F/m²
_STRIP = 1e-6  # m
# Assumed: what contacts and spacing add to the width and the length of a device.
_MARGINS = 0.6e-6, 1.2e-6
_DIFFUSION = 0.5e-6  # m: the length of a source or a drain


class Count(NamedTuple):
    """A number that depends on its cell's parameter `x`, as `factor * x ** power`."""

    factor: float
    power: float = 0.0

    def text(self, parameter: str) -> str:
        """As SPICE reads it."""
        return (
            f"{{{self.factor:.9g}*{parameter}**({self.power:g})}}"
            if self.power
            else f"{self.factor:.9g}"
        )


_ONE = Count(1)


class Part(NamedTuple):
    """Some equal devices side by side. For a capacitor, `copies` multiplies the length."""

    model: str
    nodes: str
    width: float
    length: float
    copies: Count = _ONE

    @property
    def area(self) -> Count:
        """Square metres."""
        each = (self.width + _MARGINS[0]) * (self.length + _MARGINS[1])
        return Count(each * self.copies.factor, self.copies.power)

    def card(self, parameter: str) -> str:
        """Its line in a subcircuit, but for its name."""
        start, width, length = f"{self.nodes} {self.model}", self.width, self.length
        if self.model.startswith("cap"):
            stretched = self.copies._replace(factor=self.copies.factor * length)
            return f"{start} c_width={width:.6g} c_length={stretched.text(parameter)}"
        if self.model.startswith("ppoly"):
            return f"{start} r_width={width:.6g} r_length={length:.6g}"
        area, edge = width * _DIFFUSION, 2 * (width + _DIFFUSION)
        card = f"{start} w={width:.6g} l={length:.6g}"
        card += f" ad={area:.3g} as={area:.3g} pd={edge:.3g} ps={edge:.3g}"
        # The kit's m multiplies the current, and its par averages the mismatch.
        count = self.copies.text(parameter)
        return card if count == "1" else f"{card} m={count} par={count}"


def _n(nodes: str, width: float, length: float, count: Count = _ONE) -> Part:
    return Part("nfet_06v0", f"{nodes} 0", width, length, count)


def _p(nodes: str, width: float, length: float, count: Count = _ONE, well: str = "vdd") -> Part:
    return Part("pfet_06v0", f"{nodes} {well}", width, length, count)


def _resistor(nodes: str, ohms: float) -> Part:
    return Part("ppolyf_u_3k", f"{nodes} 0", _STRIP, _STRIP * ohms / _SHEET)


def _capacitor(nodes: str, farads: float, count: Count = _ONE) -> Part:
    side = (farads / _MIM) ** 0.5
    return Part("cap_mim_2f0fF", nodes, side, side, count)


def _biased(drain: str, amperes: float) -> Part:
    return _p(f"{drain} pbias vdd", 4e-6, 2e-6, Count(amperes / _BIAS))


def parts_of(sizes: Sizes) -> dict[str, list[Part]]:
    """The devices of each cell. A transistor's nodes are its drain, gate and source."""
    ohms, pair = 1 / sizes.unit_current, (sizes.buffer_width, 1e-6)
    n_unit, p_unit = (sizes.n_width, sizes.n_length), (sizes.p_width, sizes.p_length)

    def sink(gate: str, out: str, count: Count) -> list[Part]:
        return [_n(f"n{out} {gate} 0", *n_unit, count), _n(f"{out} low n{out}", 2e-6, 1e-6, count)]

    def source(gate: str, out: str, count: Count) -> list[Part]:
        return [
            _p(f"p{out} {gate} vdd", *p_unit, count),
            _p(f"{out} mid p{out}", 3e-6, 7e-7, count),
        ]

    # A range's ratio is shared between a smaller current and a wider diode.
    feed, diode, units = Count(_MASTER * 2**0.5, 0.5), Count(2**0.5, -0.5), Count(1, 1)
    load, slim = (1e-6, 6e-6), (sizes.converter_width, 1.5e-6)
    return {
        "converter": [
            _biased("tail", sizes.converter_bias),
            _p("a in tail", *slim),
            _p("a top tail", *slim),  # a line above `top` counts as `top`
            _p("b back tail", *slim),
            _n("a a 0", *load),
            _n("b b 0", *load),
            _n("c a 0", *load),
            _n("drive b 0", *load),
            _p("c c vdd", 2e-6, 4e-6),
            _p("drive c vdd", 2e-6, 4e-6),
            *source("drive", "back", Count(_MASTER)),
            _resistor("back 0", ohms),
            _capacitor("drive back", sizes.converter_capacitance / 6),
            _capacitor("drive vdd", sizes.converter_capacitance),
        ],
        "excite_range": [*source("drive", "rail", feed), _n("rail rail 0", *n_unit, diode)],
        "inhibit_range": [
            *source("drive", "turn", feed),
            _n("turn turn 0", *n_unit, feed),
            *sink("turn", "rail", feed),
            _p("rail rail vdd", *p_unit, diode),
        ],
        "excite": sink("rail", "sum", units),
        "inhibit": source("rail", "sum", units),
        "neuron": [
            # The rectifier: net excitation is drawn from the mirror, and net inhibition is dumped.
            _n("copy mid sum", 20e-6, 7e-7),
            _p("0 mid sum", 30e-6, 5e-7, well="sum"),
            # The sum's node is low only above the threshold, and so steers the floor's current.
            _n("copy mid floor", 2e-6, 7e-7),
            _n("vdd sum floor", 2e-6, 7e-7),
            _p("copy copy vdd", 24e-6, 14e-6),
            _p("pstate copy vdd", 24e-6, 14e-6),
            _p("state mid pstate", 12e-6, 7e-7),
            _resistor("state 0", ohms),
            _capacitor("state 0", 1e-5 / ohms, Count(1e5, 1)),
            # The buffer follows the lower of the state and the ceiling.
            _biased("tail", sizes.buffer_bias),
            _p("a buffered tail", *pair),
            _p("b state tail", *pair),
            _p("b ceiling tail", *pair),
            _n("a a 0", 3e-6, 3e-6),
            _n("b a 0", 3e-6, 3e-6),
            _n("buffered b 0", 3e-6, 3e-6, Count(2 * sizes.output_bias / sizes.buffer_bias)),
            _biased("buffered", sizes.output_bias),
            _capacitor("b buffered", sizes.buffer_capacitance),
            _resistor("buffered out", sizes.output_resistance),
        ],
        "switch": [
            _n("a on b", sizes.switch_n_width, 7e-7),
            _p("a off b", sizes.switch_p_width, 5e-7),
        ],
    }


def heading(cell: str) -> str:
    """The first line of a cell's subcircuit. The prefix keeps it apart from a user's."""
    parameter = f" {PARAMETERS[cell]}=1" if cell in PARAMETERS else ""
    return f".subckt nt_{cell} {' '.join(PORTS[cell])}{parameter}"


def _guesses(cell: str, supply: float) -> list[str]:
    """Where nodes rest, roughly. ngspice then finds the operating point ten times sooner."""
    gate, cascode = supply - 0.8, supply - 1.3
    amplifier = {"tail": 1.8, "a": 0.75, "b": 0.75}
    rectifier = {"sum": supply - 3.3, "floor": supply - 3.2, "copy": gate, "pstate": cascode}
    volts = {
        "converter": amplifier | {"c": supply - 1, "drive": gate, "pback": cascode, "back": 0.05},
        "excite_range": {"prail": cascode, "rail": 0.6},
        "inhibit_range": {"pturn": cascode, "turn": 0.6, "nrail": 0.8, "rail": gate},
        "excite": {"nsum": 0.8},
        "inhibit": {"psum": cascode},
        "neuron": rectifier | {"state": 0.05} | amplifier | {"a": 0.7, "b": 0.7, "buffered": 0.05},
    }.get(cell, {})
    return [".nodeset " + " ".join(f"v({k})={v:g}" for k, v in volts.items())] if volts else []


def subcircuits(sizes: Sizes) -> dict[str, str]:
    """The text of each cell."""
    texts = {}
    for name, parts in parts_of(sizes).items():
        parameter = PARAMETERS.get(name, "")
        head = heading(name)
        cards = (f"X{k} {part.card(parameter)}" for k, part in enumerate(parts, 1))
        texts[name] = "\n".join([head, *cards, *_guesses(name, sizes.supply), ".ends"])
    return texts


def bias_cards(supply: float, vdd: str, chips: int = 1) -> list[str]:
    """The nodes that all cells share, as one circuit for all `chips`. Their sources are ideal."""
    diode = _p(f"pbias pbias {vdd}", 4e-6, 2e-6, Count(chips * BIAS_CURRENT / _BIAS), vdd)
    return [
        f".global {' '.join(SHARED)}",
        f"Xbias {diode.card('')}",
        f"Ibias pbias 0 {chips * BIAS_CURRENT:g}",
        "Vlow low 0 1.7",
        f"Vmid mid 0 {supply - 2.4:g}",
        f"Vtop top 0 {supply - 0.75:g}",
    ]
