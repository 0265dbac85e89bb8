"""What a back end can model, and the warning about what it leaves out."""

import warnings
from typing import NamedTuple

from neurotile.errors import NeurotileWarning
from neurotile.machine import Machine
from neurotile.sim.device import Bandwidth, Device

IN_PARTS = frozenset({"mismatch", "corner", "temperature", "bandwidth", "faults"})
"""Effects that only change figures, so that whatever reads `realise` has them."""
CURVES = frozenset({"neuron curve", "synapse curve"})
IN_CIRCUIT = IN_PARTS | CURVES | {"compression", "slew rate", "wiring", "transistors"}
"""All that shapes the differential equations."""


def features_of(machine: Machine, device: Device) -> list[str]:
    """The names of what sets some chips apart from ideal ones with the built-in cells."""
    features = [effect.name() for effect in device.effects]
    if (device.get(Bandwidth) or Bandwidth()).slew_rate:
        features.append("slew rate")
    curves = {"neuron curve": machine.neuron.curve, "synapse curve": machine.synapse.curve}
    return features + [name for name, curve in curves.items() if curve]


class Support(NamedTuple):
    """The features that a back end models. It lists them, so a new one starts as left out."""

    backend: str
    features: frozenset[str]

    def left_out(self, machine: Machine, device: Device) -> list[str]:
        """The features of some chips that this back end lacks."""
        return [name for name in features_of(machine, device) if name not in self.features]

    def warn(self, machine: Machine, device: Device, stacklevel: int) -> None:
        """Name them, if there are any, to the caller `stacklevel` above."""
        if lost := self.left_out(machine, device):
            warnings.warn(
                f"{self.backend} leaves out the chips' {', '.join(lost)}; simulate to see those",
                NeurotileWarning,
                stacklevel=stacklevel + 1,
            )
