"""Mixed-signal simulation of a configured machine, its sensors and its device physics."""

from typing import TYPE_CHECKING

from neurotile._lazy import lazy_exports

if TYPE_CHECKING:
    from neurotile.sim.device import Device
    from neurotile.sim.runs import simulate, simulate_batch
    from neurotile.sim.simulator import Simulator
    from neurotile.sim.snapshot import Snapshot
    from neurotile.sim.steady import settle
    from neurotile.sim.trace import Trace

__all__ = ["Device", "Simulator", "Snapshot", "Trace", "settle", "simulate", "simulate_batch"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    device=["Device"],
    runs=["simulate", "simulate_batch"],
    simulator=["Simulator"],
    snapshot=["Snapshot"],
    steady=["settle"],
    trace=["Trace"],
)
