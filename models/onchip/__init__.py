"""The reference algorithms on the machine: compiled, and run through the host driver."""

from neurotile.models.onchip.consensus import Consensus
from neurotile.models.onchip.mixture import MixtureCircuit
from neurotile.models.onchip.readout import ChipReadout
from neurotile.models.onchip.sensors import read_sensors
from neurotile.models.onchip.speech import Transcriber
from neurotile.models.onchip.svm import SVMCircuit

__all__ = [
    "ChipReadout",
    "Consensus",
    "MixtureCircuit",
    "SVMCircuit",
    "Transcriber",
    "read_sensors",
]
