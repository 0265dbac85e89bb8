"""How real chips differ from the ideal. docs/devices.md gives each model and figure."""

from neurotile.sim.device.device import Device
from neurotile.sim.device.effects import (
    Bandwidth,
    Compression,
    Converters,
    Corner,
    Effect,
    Faults,
    Mismatch,
    Noise,
    Temperature,
    Wiring,
)

__all__ = [
    "Bandwidth",
    "Compression",
    "Converters",
    "Corner",
    "Device",
    "Effect",
    "Faults",
    "Mismatch",
    "Noise",
    "Temperature",
    "Wiring",
]
