"""What travels beside the bits: names for probing, and what the host puts on the pads."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from neurotile._checks.names import name_of
from neurotile._checks.scalars import whole
from neurotile.errors import ParameterError
from neurotile.machine.description import MAX_NEURONS, Machine
from neurotile.machine.fabric import fabric_of

REFERENCE = -1
"""In `Symbols.pads`: the pad is held at the reference voltage."""


@dataclass(frozen=True)
class Symbols:
    """The symbol table of a configuration.

    Parameters
    ----------
    inputs
        The size of each input, by name. Their elements, in order, are the host's channels.
    populations
        For each population, the machine's number of each of its neurons.
    pads
        For each pad in use, the channel that drives it, or −1 for the reference.
    """

    inputs: Mapping[str, int] = field(default_factory=dict)
    populations: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    pads: Mapping[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in map(name_of, (*self.inputs, *self.populations)):
            if not isinstance(name, str) or not name:
                raise ParameterError(f"a name must be text, not {name!r}")
        inputs = {
            name_of(name): whole(f"the size of input {name!r}", size, 1, MAX_NEURONS)
            for name, size in self.inputs.items()
        }
        object.__setattr__(self, "inputs", inputs)
        populations = {
            name_of(name): tuple(whole("a neuron's number", neuron) for neuron in neurons)
            for name, neurons in self.populations.items()
        }
        object.__setattr__(self, "populations", populations)
        last = self.channels - 1
        pads = {
            whole("a pad's number", pad): whole("a pad's channel", channel, REFERENCE, last)
            for pad, channel in self.pads.items()
        }
        object.__setattr__(self, "pads", pads)

    @property
    def channels(self) -> int:
        """How many voltages the host supplies."""
        return sum(self.inputs.values())

    def channel_name(self, channel: int) -> str:
        """A channel as the user knows it, such as `x[1]`.

        Parameters
        ----------
        channel
            Its number, from 0, or −1 for the reference.
        """
        if channel == REFERENCE:
            return "the reference"
        channel = whole("channel", channel, 0, self.channels - 1)
        for name, size in self.inputs.items():
            if channel < size:
                return f"{name}[{channel}]"
            channel -= size
        raise AssertionError("the sizes add up to `channels`")

    def neuron_name(self, neuron: int) -> str:
        """A neuron as the user knows it, such as `h[2]`, or else by its number.

        Parameters
        ----------
        neuron
            Its number on the machine.
        """
        for name, neurons in self.populations.items():
            if neuron in neurons:
                return f"{name}[{neurons.index(neuron)}]"
        return f"neuron {neuron}"


def check_symbols(machine: Machine, symbols: Symbols) -> None:
    """Refuse symbols that point outside a machine."""
    for name, neurons in symbols.populations.items():
        whole(f"each neuron of {name!r}", max(neurons, default=0), 0, machine.neurons - 1)
    whole("each pad", max(symbols.pads, default=0), 0, fabric_of(machine).pads - 1)
