"""The digital control logic in Amaranth, its Verilog, and cocotb drivers for its pins."""

from typing import TYPE_CHECKING

from neurotile._lazy import lazy_exports

if TYPE_CHECKING:
    from neurotile.hw.array import BoardLogic
    from neurotile.hw.chips import NeuronLogic, SwitchLogic, SynapseLogic
    from neurotile.hw.controller import Controller
    from neurotile.hw.pins import ConfigDriver, Monitor, SerialPort, start_board
    from neurotile.hw.ports import AdcPort, ConfigOp, ConfigPort, DacPort, TimePort
    from neurotile.hw.runner import Simulation
    from neurotile.hw.swim import SwimChain
    from neurotile.hw.verilog import convert, write_hdl

__all__ = [
    "AdcPort",
    "BoardLogic",
    "ConfigDriver",
    "ConfigOp",
    "ConfigPort",
    "Controller",
    "DacPort",
    "Monitor",
    "NeuronLogic",
    "SerialPort",
    "Simulation",
    "SwimChain",
    "SwitchLogic",
    "SynapseLogic",
    "TimePort",
    "convert",
    "start_board",
    "write_hdl",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    array=["BoardLogic"],
    chips=["NeuronLogic", "SwitchLogic", "SynapseLogic"],
    controller=["Controller"],
    pins=["ConfigDriver", "Monitor", "SerialPort", "start_board"],
    ports=["AdcPort", "ConfigOp", "ConfigPort", "DacPort", "TimePort"],
    runner=["Simulation"],
    swim=["SwimChain"],
    verilog=["convert", "write_hdl"],
)
