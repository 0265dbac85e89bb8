"""The network language and its file."""

from neurotile.network.language import Connection, Input, Network, Population
from neurotile.network.macro import Macro, Part

__all__ = ["Connection", "Input", "Macro", "Network", "Part", "Population"]
