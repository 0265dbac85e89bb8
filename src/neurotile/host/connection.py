"""Opens a driver on one of the simulated back ends."""

from typing import Literal

from neurotile._checks import choices, whole
from neurotile._files import StrPath
from neurotile.errors import ParameterError
from neurotile.host.backend import SIMULATED_BOARD, Backend
from neurotile.host.behavioural import BehaviouralBackend
from neurotile.host.driver import Driver
from neurotile.machine import Configuration, Machine
from neurotile.machine.board import ControlBoard
from neurotile.machine.configuration import require_configuration
from neurotile.sim import Device

BACKENDS = ("behavioural", "rtl")


def connect(
    target: Configuration | Machine,
    backend: Literal["behavioural", "rtl"] = "behavioural",
    *,
    device: Device | None = None,
    seed: int = 0,
    board: ControlBoard = SIMULATED_BOARD,
    simulator: str = "icarus",
    waves: StrPath | None = None,
) -> Driver:
    """A driver for a simulated machine, configured if `target` is a configuration.

    `device` and `seed` name the chips, as for `simulate`. `simulator` and `waves` (a `.vcd` or
    `.fst` file, written on closing) are for the `"rtl"` back end.
    """
    machine = target if isinstance(target, Machine) else require_configuration(target).machine
    if backend not in BACKENDS:
        raise ParameterError(f"unknown back end {backend!r}; {choices(backend, BACKENDS)}")
    if not isinstance(device, Device | None):
        raise ParameterError(f"device must be a Device, such as Device.typical(), not {device!r}")
    seed = whole("seed", seed)
    chosen: Backend
    if backend == "rtl":
        from neurotile.host.rtl import RtlBackend, RtlTransport

        transport = RtlTransport(machine, board, device, seed, simulator=simulator, waves=waves)
        chosen = RtlBackend(machine, board, transport)
    elif waves is not None:
        raise ParameterError("only the RTL has waveforms; pass backend='rtl', or drop waves")
    else:
        chosen = BehaviouralBackend(machine, board, device, seed)
    driver = Driver(chosen)
    if isinstance(target, Configuration):
        try:
            driver.configure(target)
        except BaseException:
            driver.close()
            raise
    return driver
