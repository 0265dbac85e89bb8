"""The host driver and its back ends, and mixed-signal testbenches."""

from typing import TYPE_CHECKING

from neurotile._lazy import lazy_exports

if TYPE_CHECKING:
    from neurotile.host.backend import Backend, Schedule
    from neurotile.host.bridge import AnalogBridge
    from neurotile.host.connection import connect
    from neurotile.host.driver import Driver
    from neurotile.host.link import Link, Transport
    from neurotile.host.serial_port import connect_serial
    from neurotile.host.testbench import Bench, run_testbench
    from neurotile.host.wired import WiredBackend

__all__ = [
    "AnalogBridge",
    "Backend",
    "Bench",
    "Driver",
    "Link",
    "Schedule",
    "Transport",
    "WiredBackend",
    "connect",
    "connect_serial",
    "run_testbench",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    backend=["Backend", "Schedule"],
    bridge=["AnalogBridge"],
    connection=["connect"],
    driver=["Driver"],
    link=["Link", "Transport"],
    serial_port=["connect_serial"],
    testbench=["Bench", "run_testbench"],
    wired=["WiredBackend"],
)
