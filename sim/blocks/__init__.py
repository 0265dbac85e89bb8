"""Continuous-time blocks: sensors, plants and chips that run alone or wired to the machine."""

from typing import TYPE_CHECKING

from neurotile._lazy import lazy_exports

if TYPE_CHECKING:
    from neurotile.sim.blocks.block import Block, Run, parameter
    from neurotile.sim.blocks.machine import MachineBlock
    from neurotile.sim.blocks.ports import Port, Ports
    from neurotile.sim.blocks.system import System

__all__ = ["Block", "MachineBlock", "Port", "Ports", "Run", "System", "parameter"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    block=["Block", "Run", "parameter"],
    machine=["MachineBlock"],
    ports=["Port", "Ports"],
    system=["System"],
)
