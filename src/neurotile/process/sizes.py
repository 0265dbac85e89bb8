"""The sizes and currents of the reference cells, and the figures that are only assumed."""

from dataclasses import dataclass

from neurotile._checks.fields import check_fields, parameter


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """The parameters of the reference cells."""

    supply: float = parameter(5.0, "V", low=5, high=6)
    unit_current: float = parameter(0.5e-6, "A for 1 V at a gain of 1", low=2e-8, high=1e-5)
    n_width: float = parameter(2.5e-6, "m", low=3e-7, high=1e-4)  # of a mirror's unit NMOS
    n_length: float = parameter(8e-6, "m", low=7e-7, high=5e-5)
    p_width: float = parameter(4e-6, "m", low=3e-7, high=1e-4)  # and of its unit PMOS
    p_length: float = parameter(5e-6, "m", low=7e-7, high=5e-5)
    converter_width: float = parameter(10e-6, "m", low=1e-6, high=1e-4)  # of its input pair
    converter_bias: float = parameter(0.125e-6, "A", low=1e-9, high=1e-4)
    converter_capacitance: float = parameter(1.5e-12, "F", low=5e-14, high=2e-11)
    buffer_width: float = parameter(30e-6, "m", low=1e-6, high=1e-4)  # of its input pair
    buffer_bias: float = parameter(0.5e-6, "A", low=1e-8, high=1e-4)
    output_bias: float = parameter(3e-6, "A", low=1e-8, high=1e-3)
    buffer_capacitance: float = parameter(1.2e-12, "F", low=5e-14, high=2e-11)
    output_resistance: float = parameter(20e3, "Ω", low=3e3, high=1e6)
    switch_n_width: float = parameter(2e-6, "m", low=3e-7, high=1e-4)
    switch_p_width: float = parameter(6e-6, "m", low=3e-7, high=1e-4)

    def __post_init__(self) -> None:
        check_fields(self, "sizes")


@dataclass(frozen=True, kw_only=True)
class Assumed:
    """Figures of what has no transistors here: the filters, and the metal of the wires."""

    filter_area: float = parameter(6000e-12, "m²", low=0, high=1e-4)  # 10 pF and two amplifiers
    filter_current: float = parameter(1e-6, "A", low=0, high=1)
    filter_spread: float = parameter(0.02, "relative", low=0, high=1)  # of its time constant
    wire_capacitance: float = parameter(50e-15, "F", low=0, high=1e-9)  # across one chip

    def __post_init__(self) -> None:
        check_fields(self, "assumed")
