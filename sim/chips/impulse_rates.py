"""The impulse neuron's firing rate, and the paper's back-propagation through it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, floats
from neurotile._checks.fields import check_fields, parameter
from neurotile._checks.scalars import finite, positive, whole
from neurotile.errors import ParameterError, SimulationError


@dataclass(frozen=True, eq=False, kw_only=True)
class Trained:
    """Two layers of weights `[start, to, from]`, whose last column is a bias.

    A row is the `weights` of an `ImpulseNeuron`, which scales it to transconductances.
    """

    hidden: Floats
    """From the inputs."""
    output: Floats
    """From the hidden neurons."""
    errors: Floats
    """The largest error of each start, over all examples and outputs."""


@dataclass(frozen=True, kw_only=True)
class RateModel:
    """`rate = 1 / (width + pulses / net)`, where `net` is the weighted sum of the input rates.

    Parameters
    ----------
    width
        The paper's T0: the seconds that a pulse lasts.
    pulses
        The paper's K: the count of pulses through a weight of 1 that makes the neuron fire.
    """

    width: float = parameter(1.0, "s")
    pulses: float = parameter(1.0, "1")

    def __post_init__(self) -> None:
        check_fields(self)

    @classmethod
    def fit(cls, net: ArrayLike, rates: ArrayLike) -> Self:
        """The model nearest to measured rates, by least squares on the intervals between pulses.

        Parameters
        ----------
        net
            Two or more net inputs, in hertz.
        rates
            The firing rate at each, in hertz.
        """
        x, y = floats("net", net).ravel(), floats("the rates", rates).ravel()
        if x.shape != y.shape or len(np.unique(x)) < 2 or min(x.min(), y.min()) <= 0:
            raise ParameterError("give a rate above 0 for each of two or more net inputs above 0")
        pulses, width = np.polyfit(1 / x, 1 / y, 1)
        if min(width, pulses) <= 0:
            raise ParameterError(
                "these rates do not rise and then level off, so no rate model fits them; "
                "measure over a wider range of net inputs"
            )
        return cls(width=float(width), pulses=float(pulses))

    def rate(self, net: ArrayLike) -> Floats:
        """The firing rate, in hertz.

        Parameters
        ----------
        net
            The weighted sum of the input rates, in hertz.
        """
        drive = np.maximum(net, 0)
        return np.asarray(drive / (self.width * drive + self.pulses))

    def slope(self, net: ArrayLike, *, epsilon: float = 0.0) -> Floats:
        """The derivative of `rate` by `net`.

        Parameters
        ----------
        net
            The weighted sum of the input rates, in hertz.
        epsilon
            The slope to give where the neuron is silent, without a unit.
        """
        drive = np.maximum(net, 0)
        return np.where(drive > 0, self.pulses / (self.width * drive + self.pulses) ** 2, epsilon)

    def train(
        self,
        inputs: ArrayLike,
        targets: ArrayLike,
        hidden: int,
        *,
        epsilon: float = 0.05,
        rate: float = 0.5,
        epochs: int = 5000,
        starts: int = 1,
        seed: int = 0,
    ) -> Trained:
        """Train two layers of such neurons by batch gradient descent on half the squared error.

        The defaults suit firing rates below 1 and a `width` of 1.

        Parameters
        ----------
        inputs, targets
            Firing rates in hertz, with a row for each example.
        hidden
            How many hidden neurons.
        epsilon
            As for `slope`, without a unit. It lets a silent neuron go on learning.
        rate
            The learning rate: the factor from the gradient to a step.
        epochs
            How many steps.
        starts, seed
            How many random sets of weights to train side by side, and the seed that draws them.

        Returns
        -------
        Trained
            The weights `hidden` and `output`, and the largest of the `errors`, for each start.
        """
        x, y = floats("the inputs", inputs), floats("the targets", targets)
        if x.ndim != 2 or y.ndim != 2 or len(x) != len(y) or not min(x.size, y.size):
            raise ParameterError(
                f"the inputs have shape {x.shape} and the targets {y.shape}; "
                "give a row of each for every example"
            )
        rng, starts = np.random.default_rng(whole("seed", seed)), whole("starts", starts, 1)
        epsilon, rate = finite("epsilon", epsilon, 0), positive("rate", rate)
        first = rng.uniform(-1, 1, (starts, whole("hidden", hidden, 1), x.shape[1] + 1))
        second = rng.uniform(-1, 1, (starts, y.shape[1], hidden + 1))
        x, middle = np.column_stack([x, np.ones(len(x))]), np.ones((starts, len(x), hidden + 1))
        with np.errstate(all="ignore"):
            for left in range(whole("epochs", epochs), -1, -1):
                inner = x @ first.mT
                middle[..., :-1] = self.rate(inner)
                outer = middle @ second.mT
                errors = self.rate(outer) - y
                if left:
                    blame = errors * self.slope(outer, epsilon=epsilon)
                    deeper = blame @ second[..., :-1] * self.slope(inner, epsilon=epsilon)
                    first -= rate * deeper.mT @ x
                    second -= rate * blame.mT @ middle
        if not np.isfinite(errors).all():
            raise SimulationError(f"training diverged with a learning rate of {rate:g}; lower it")
        return Trained(hidden=first, output=second, errors=np.abs(errors).max(axis=(1, 2)))
