"""What every kind of training is asked to do, how that is scored, and what comes of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile._checks.names import Name, name_of
from neurotile._checks.scalars import one_of, positive
from neurotile._display.words import count
from neurotile.errors import ParameterError
from neurotile.learn.examples import Examples
from neurotile.library.layers.wiring import OUTPUT, TRIM
from neurotile.network import Network
from neurotile.network.language import require_network
from neurotile.sim.stimulus import match_inputs

SHARPNESS = 4.0
_OPPOSED = 0.9  # of the weights of neighbouring neurons that are pairs, even after some training


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Training:
    """The outcome of training: the `network`, and the `losses` on the batch of each update.

    The weights are as learnt, before rounding, so that training can go on from them.
    """

    network: Network
    losses: Floats

    def __repr__(self) -> str:
        first, last = self.losses[[0, -1]]
        return f"<Training: loss {first:.3g} to {last:.3g} in {count(len(self.losses), 'update')}>"


class Task:
    """A network, and the population `output` that is to answer: by default the last."""

    def __init__(
        self, network: Network, examples: Examples, output: Name | None, sharpness: float
    ) -> None:
        names = list(require_network(network).populations)
        self.output = names[-1] if output is None else one_of("output", name_of(output), names)
        self._sharpness = positive("sharpness", sharpness)
        _check_not_imported(network, examples, None if output is None else self.output)
        _check_fit(network, examples, self.output)

    def loss(self, xp: Any, volts: Any, targets: Any, ends: Any) -> Any:
        """Cross-entropy or mean square error of `volts[row, (time,) neuron]`, in NumPy or JAX."""
        if targets.ndim == 3:
            samples = xp.arange(volts.shape[1])
            counted = (samples > 0) & (samples <= ends[:, None])  # at first all is at rest
            return (xp.square(volts - targets).mean(axis=2) * counted).sum() / counted.sum()
        rows = xp.arange(len(volts))
        final = volts[rows, ends] if volts.ndim == 3 else volts
        if targets.ndim == 2:
            return xp.square(final - targets).mean()
        scores = self._sharpness * (final - final.max(axis=1, keepdims=True))
        return (xp.log(xp.exp(scores).sum(axis=1)) - scores[rows, targets]).mean()


def _check_not_imported(network: Network, examples: Examples, output: str | None) -> None:
    """In an imported network the last population is no output, and a class may be two neurons."""
    names, links = list(network.populations), network.connections
    if names[-2:] != [OUTPUT, TRIM] or any(each.target.name == TRIM for each in links):
        return
    remedy = "use the ImportedModel's finetune, which knows its chains, pairs and scales"
    if output is None:
        raise ParameterError(
            f"this network was imported: its last population, {TRIM!r}, only holds constants, and "
            f"{OUTPUT!r} is in volts; {remedy}, or give output={OUTPUT!r} and volts as targets"
        )
    size, classes = network[OUTPUT].size, getattr(examples, "targets", np.empty((0, 0))).ndim == 1
    if output == OUTPUT and classes and size % 2 == 0:
        inward = [each.weights for each in links if each.target.name == OUTPUT]
        signs = np.concatenate([x[::2].multiply(x[1::2]).data for x in inward] or [[]])
        if np.count_nonzero(signs < 0) > _OPPOSED * len(signs):
            raise ParameterError(
                f"this network was imported, and each class is a pair of the neurons of "
                f"{OUTPUT!r}, so labels would name the wrong ones; {remedy}"
            )


def _check_fit(network: Network, examples: Examples, output: str) -> None:
    if not isinstance(examples, Examples):
        raise ParameterError(f"expected Examples(inputs, targets), not a {type(examples).__name__}")
    sizes = {name: each.size for name, each in network.inputs.items()}
    for name, volts in match_inputs(sizes, examples.inputs).items():
        if volts.shape[-1] != sizes[name]:
            channels = count(sizes[name], "channel")
            raise ParameterError(f"input {name!r} has {channels}, not {volts.shape[-1]}")
    size, targets = network[output].size, examples.targets
    if targets.ndim > 1:
        if targets.shape[-1] != size:
            needed = count(size, "target voltage")
            raise ParameterError(f"{output!r} needs {needed}, not {targets.shape[-1]}")
    elif size == 1:
        raise ParameterError(
            f"{output!r} has one neuron, which is always the highest; give it one for each class, "
            "or give volts as targets of shape (rows, 1)"
        )
    elif len(bad := targets[(targets < 0) | (targets >= size)]):
        raise ParameterError(f"{output!r} can name the classes 0 to {size - 1}, not {bad[0]}")
