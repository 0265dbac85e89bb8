"""Calibration and training, through the host driver."""

from typing import TYPE_CHECKING

from neurotile._lazy import lazy_exports

if TYPE_CHECKING:
    from neurotile.learn.calibration import calibrate
    from neurotile.learn.local import MemoryTuner

__all__ = [
    "MemoryTuner",
    "calibrate",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    calibration=["calibrate"],
    local=["MemoryTuner"],
)
