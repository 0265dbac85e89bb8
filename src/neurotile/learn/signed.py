"""A matrix on the chips, in the user's own units, whose weights a host rewrites at every step.

Lines carry only positive voltages, so each input rides on an offset. The reference and one more
line, held at the ceiling, cancel that offset roughly and lift each output to the middle of its
range. The host takes away the rest: it reads the outputs for an input of 0 after each write.
"""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, floats
from neurotile.errors import ClippingWarning, ParameterError
from neurotile.host import Driver, connect
from neurotile.learn.checks import chips_of
from neurotile.learn.synapses import Synapses, compile_trainable
from neurotile.library.layers.gains import Gains
from neurotile.machine import Machine
from neurotile.machine.transfer import name_curves
from neurotile.network import Network

_MARGIN = 0.08  # of the neurons' range, left free at each end for the chips' offsets
_END = 0.005  # of that range: a reading this near to an end may have clipped
_STRONGEST = 0.2  # of the largest code: the gain that the largest weight gets, if it can
_LIFT = 0.5  # of what the two constant lines can give
_LIFTS = 2049  # for which their gains are worked out beforehand
_SETTLING = 20  # time constants of a neuron, for each reading


class SignedLayer:
    """Computes `x @ weights.T` on the chips, through the host driver. Close it after use.

    A weight is rounded to the codes of two synapses, or of one if a tile lacks the lines for two.

    Parameters
    ----------
    weights
        The initial matrix `(outputs, inputs)`, in your own units. The default chips take 62 inputs.
    inputs, outputs
        The range of each, in your own units: `(low, high)`, or one number for as much either side
        of 0. Tight ranges give the finest results. A value beyond them may clip, with a warning.
    machine
        By default, the smallest that fits.
    **options
        For `connect`, such as `device`, `seed` and `backend`.

    Attributes
    ----------
    driver : Driver
        The connection to the machine.
    """

    def __init__(
        self,
        weights: ArrayLike,
        *,
        inputs: float | tuple[float, float],
        outputs: float | tuple[float, float],
        machine: Machine | None = None,
        **options: Any,
    ) -> None:
        first, chips = floats("weights", weights), chips_of(machine)
        if first.ndim != 2 or not first.size:
            raise ParameterError(f"weights has shape {first.shape}; give (outputs, inputs)")
        if first.shape[1] > chips.lines - 2:
            raise ParameterError(
                f"weights has {first.shape[1]} inputs, but a tile has lines for {chips.lines - 2}; "
                "pass a machine with more synapse_chips, or add up several layers"
            )
        if curves := name_curves(chips):
            raise ParameterError(f"a layer needs linear cells; leave out {curves}")
        self._shape, self._inputs = first.shape, _range("inputs", inputs)
        self._outputs, self._slope = _range("outputs", outputs), chips.neuron.slope
        self._top = min(chips.neuron.ceiling, chips.adc.full_scale)
        self._drive = min(chips.neuron.ceiling, chips.dac.full_scale - chips.dac.step)
        self._code, self._warned = chips.synapse.gains, set[str]()
        self._wait = _SETTLING * chips.neuron.tau

        gains = Gains(chips, np.array([self._drive, chips.reference]))
        self._reach = _LIFT * gains.largest * gains.constants.sum()
        lifts = np.linspace(-self._reach, self._reach, _LIFTS)
        self._lifting = gains.for_bias(lifts) / self._slope

        self._copies = min(2, (chips.lines - 2) // first.shape[1])
        net, ones = Network(), np.ones((len(first), self._copies * first.shape[1] + 1))
        net.connect(net.input("x", ones.shape[1]), net.population("y", len(ones)), ones)
        config = compile_trainable(net, machine)
        self._synapses = Synapses(config, net)
        self.driver: Driver = connect(config, **options)
        self.write(first)

    @property
    def weights(self) -> Floats:
        """What the codes hold, `(outputs, inputs)`, on chips without flaws."""
        gains = self._gains.reshape(self._shape[0], self._copies, -1).sum(axis=1) * self._slope
        return np.asarray(gains * self._volts_in / self._volts_out[:, None])

    def write(self, weights: ArrayLike) -> None:
        """Replace the weights, by giving the synapses their nearest codes.

        Parameters
        ----------
        weights
            The new matrix, in the same shape and the same units as the first.
        """
        new = floats("weights", weights)
        if new.shape != self._shape:
            raise ParameterError(f"weights has shape {new.shape}; give {self._shape}")
        (low, high), (bottom, top) = self._inputs, self._outputs
        largest, sizes = self._code.largest * self._slope, np.abs(new).max(axis=1) + 1e-300

        # Volts for each unit. Quieter inputs need larger gains, whose codes reach further down.
        scale = (1 - 2 * _MARGIN) * self._top / (top - bottom)
        volts_in = min(self._drive / (high - low), sizes.max() * scale / (_STRONGEST * largest))
        # A row shrinks if its gains, or the offset that they bring, are out of reach.
        offsets = np.abs(low * new.sum(axis=1)) + 1e-300
        volts_out = np.minimum(largest * volts_in / sizes, (self._reach - self._top) / offsets)
        volts_out = np.minimum(volts_out, scale)

        wanted = new * (volts_out / (volts_in * self._slope))[:, None]
        gains = self._code.nearest(wanted)
        if self._copies == 2:
            gains = np.hstack([gains, self._code.nearest(wanted - gains)])
        carried = -low * volts_in * self._slope * gains.sum(axis=1)
        lifts = _MARGIN * self._top - bottom * scale - carried
        steps = np.rint((lifts / self._reach + 1) * (_LIFTS // 2)).astype(int).clip(0, _LIFTS - 1)
        line, reference = self._lifting[steps].T
        values = np.concatenate([np.column_stack([gains, line]).ravel(), reference])
        self.driver.update(self._synapses.write(values))
        self._gains, self._volts_in, self._volts_out = gains, volts_in, volts_out
        self._zero: Floats | None = None

    def __call__(self, x: ArrayLike) -> Floats:
        """Run the layer, and return the outputs that the ADC reads, in your own units.

        Parameters
        ----------
        x
            One vector `(inputs,)` or several `(rows, inputs)`, in your own units.
        """
        given, (low, high) = floats("x", x), self._inputs
        if given.ndim not in (1, 2) or given.shape[-1] != self._shape[1]:
            raise ParameterError(f"x has shape {given.shape}; give rows of {self._shape[1]}")
        rows = given.reshape(-1, self._shape[1])
        if rows.size and not low <= rows.min() <= rows.max() <= high:
            worst = rows.flat[np.abs(rows - (low + high) / 2).argmax()]
            self._warn("inputs", f"an input of {worst:g} is clipped to ({low:g}, {high:g})")
        extra = int(self._zero is None)
        volts = np.full((extra + len(rows), self._gains.shape[1] + 1), self._drive)
        volts[:extra, :-1] = -low * self._volts_in
        volts[extra:, :-1] = np.tile((rows.clip(low, high) - low) * self._volts_in, self._copies)
        readings = self.driver.measure({"x": volts}, max(self._wait, self.driver.tick))["y"]
        if self._zero is None:
            self._zero = readings[0]
        if np.abs(readings / self._top - 0.5).max(initial=0) > 0.5 - _END:
            row = int(np.abs(readings / self._top - 0.5).max(axis=0).argmax())
            self._warn(
                "outputs", "output {} is clipped, beyond ({:g}, {:g})".format(row, *self._outputs)
            )
        outputs = (readings[extra:] - self._zero) / self._volts_out
        return np.reshape(outputs, (*given.shape[:-1], self._shape[0]))

    def _warn(self, side: str, what: str) -> None:
        if side not in self._warned:
            self._warned.add(side)
            warnings.warn(f"{what}; widen the layer's {side}", ClippingWarning, stacklevel=3)

    def close(self) -> None:
        """End the connection."""
        self.driver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _range(name: str, given: object) -> tuple[float, float]:
    """Two ends, widened if need be to hold 0."""
    ends = floats(name, given)
    ends = np.array([-ends, ends]) if not ends.ndim else ends
    if ends.shape != (2,) or ends[0] >= ends[1]:
        raise ParameterError(f"{name} is {given!r:.60}; give (low, high), or a number above 0")
    return min(float(ends[0]), 0.0), max(float(ends[1]), 0.0)
