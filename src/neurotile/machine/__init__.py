"""The machine: its description, its registers, its wires and its configuration."""

from neurotile.machine.configuration import Configuration
from neurotile.machine.description import Converter, Machine, NeuronChip, SwitchChip, SynapseChip
from neurotile.machine.gains import GainCode
from neurotile.machine.settings import Settings
from neurotile.machine.symbols import Symbols

__all__ = [
    "Configuration",
    "Converter",
    "GainCode",
    "Machine",
    "NeuronChip",
    "Settings",
    "SwitchChip",
    "Symbols",
    "SynapseChip",
]
