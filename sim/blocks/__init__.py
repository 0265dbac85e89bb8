"""Continuous-time blocks: sensors, plants and chips that run alone or wired to the machine."""

from typing import TYPE_CHECKING

from neurotile._lazy import lazy_exports

if TYPE_CHECKING:
    from neurotile.sim.blocks.block import Block, Run, parameter
    from neurotile.sim.blocks.diagram import Branch, Diagram, bifurcations
    from neurotile.sim.blocks.machine import MachineBlock
    from neurotile.sim.blocks.measures import frequency, phase_lag, rises, sweep
    from neurotile.sim.blocks.ports import Port, Ports
    from neurotile.sim.blocks.rest import Equilibrium, equilibria
    from neurotile.sim.blocks.system import System

__all__ = [
    "Block",
    "Branch",
    "Diagram",
    "Equilibrium",
    "MachineBlock",
    "Port",
    "Ports",
    "Run",
    "System",
    "bifurcations",
    "equilibria",
    "frequency",
    "parameter",
    "phase_lag",
    "rises",
    "sweep",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    block=["Block", "Run", "parameter"],
    diagram=["Branch", "Diagram", "bifurcations"],
    machine=["MachineBlock"],
    measures=["frequency", "phase_lag", "rises", "sweep"],
    ports=["Port", "Ports"],
    rest=["Equilibrium", "equilibria"],
    system=["System"],
)
