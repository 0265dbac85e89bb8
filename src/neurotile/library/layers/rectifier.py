"""The range over which a machine's neurons and synapses make a linear rectifier."""

from dataclasses import replace

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.errors import ParameterError
from neurotile.machine import Machine
from neurotile.machine.transfer import ceiling_of, curve_of, linear_range, name_curves, transfer

_HELD = 0.95  # of its output at the end of the range: a neuron that falls lower hides its clipping


class Rectifier:
    """A neuron and the synapses that hear it.

    Signals are in volts as synapses hear them: `synapse_gain` times the volts on the line. The
    host drives synapses without a neuron and reads neurons without a synapse, so each of the two
    must be linear by itself.
    """

    def __init__(self, machine: Machine) -> None:
        self._chip, self._bend = chip, bend = machine.neuron, machine.synapse.curve
        plain = replace(chip, curve=None, slope=1.0, ceiling=ceiling_of(chip) or 1.0)
        both = linear_range(machine)
        neuron = linear_range(replace(machine, synapse=replace(machine.synapse, curve=None)))
        synapse = linear_range(replace(machine, neuron=plain))
        if not (both and neuron and synapse):
            raise _refusal(machine, "no range that is 0 V below 0 V and straight above it")
        self.slope, self.synapse_gain = both.gain, synapse.gain
        """From a sum to what the next synapse hears, and from a line to that."""
        limit = min(both.limit, neuron.limit, synapse.limit / neuron.gain) * chip.slope
        self.ceiling = limit * (self.slope / chip.slope)
        """The largest signal that is still linear."""
        self.input_limit = min(machine.dac.full_scale, synapse.limit if bend else np.inf)
        """The most volts that a DAC may give."""
        self.input_step = machine.dac.step
        curve = curve_of(chip)
        beyond = curve(np.r_[limit, curve.x[curve.x > limit]])
        self.output_limit = float(beyond.min())
        """A neuron whose output is below so many volts is in its linear range."""
        if self.output_limit < _HELD * beyond[0]:
            raise _refusal(machine, "a neuron whose output falls again, so clipping cannot be told")

    def output(self, sums: Floats) -> Floats:
        """The volts on a neuron's line, where a straight rectifier would be heard as `sums`."""
        chip = self._chip
        return np.asarray(transfer(chip, sums * (chip.slope / self.slope), 0, ceiling_of(chip)))

    def heard(self, volts: Floats) -> Floats:
        """The signal that synapses make of the volts on a line."""
        return np.asarray(self._bend(volts)) if self._bend else volts


def _refusal(machine: Machine, fault: str) -> ParameterError:
    return ParameterError(
        f"the model's layers need linear rectifiers, but the machine's {name_curves(machine)} "
        f"gives {fault}; leave out the curve, or train a network for it with neurotile.learn"
    )
