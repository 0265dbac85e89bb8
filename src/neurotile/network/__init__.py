"""The network language and its file."""

from neurotile.network.language import Connection, Input, Network, Population

__all__ = ["Connection", "Input", "Network", "Population"]
