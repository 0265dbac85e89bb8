"""Training examples, and how a machine is asked for its answers to them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotile._checks import choices, positive
from neurotile.errors import ParameterError
from neurotile.host import Driver
from neurotile.network import Network
from neurotile.sim.stimulus import match_inputs

Volts = NDArray[np.float32]

_SETTLING = 10  # time constants for each stage that a signal may pass


class Examples:
    """Input voltages, and what one population should make of them.

    Each input is `(rows, size)`. With `step` it is `(rows, times, size)`: sequences from rest,
    sampled every `step` seconds, of which `ends` may give each one's last sample.

    `targets` are class numbers `(rows,)`, where the neuron of that number is to be the highest;
    or volts `(rows, size)`. Both apply at the end of a sequence. Volts `(rows, times, size)` apply
    to every sample after the first.
    """

    def __init__(
        self,
        inputs: Mapping[str, ArrayLike],
        targets: ArrayLike,
        *,
        step: float | None = None,
        ends: ArrayLike | None = None,
    ) -> None:
        if not isinstance(inputs, Mapping) or not inputs:
            raise ParameterError("inputs must map each input's name to its rows of voltages")
        self.step = None if step is None else positive("step", step)
        self.inputs: dict[str, Volts] = {
            name: _numbers(f"input {name!r}", volts).astype(np.float32, copy=False)
            for name, volts in inputs.items()
        }
        rank, axes = (2, "(rows, size)") if step is None else (3, "(rows, times, size)")
        lead = next(iter(self.inputs.values())).shape[:-1]
        for name, volts in self.inputs.items():
            if volts.ndim != rank or volts.shape[:-1] != lead or not volts.size:
                raise ParameterError(
                    f"input {name!r} has shape {volts.shape}; give {axes}, as many for each input"
                    + (", or give step for sequences" if volts.ndim > rank else "")
                )
        self.times = 1 if step is None else lead[1]
        given = _numbers("targets", targets)
        self.labelled = given.ndim == 1
        """Whether the targets are class numbers."""
        if given.shape[: max(given.ndim - 1, 1)] not in (lead, lead[:1]) or (
            self.labelled and (given != np.rint(given)).any()
        ):
            raise ParameterError(
                f"targets of shape {given.shape} do not suit {lead[0]} rows; give a whole class "
                "number for each, or a row of voltages"
            )
        self.targets: NDArray[Any] = given.astype(np.int32 if self.labelled else np.float32)
        first = int(step is not None)
        last = np.full(lead[0], self.times - 1) if ends is None else _numbers("ends", ends)
        if last.shape != lead[:1] or not np.isin(last, np.arange(first, self.times)).all():
            raise ParameterError(
                f"ends must give each row a sample from {first} to {self.times - 1}; "
                "a sequence needs at least two samples"
            )
        self.ends = last.astype(np.int32)

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: Any) -> "Examples":
        """Some of the rows, by a slice, a mask or a list."""
        inputs = {name: volts[rows] for name, volts in self.inputs.items()}
        return Examples(inputs, self.targets[rows], step=self.step, ends=self.ends[rows])


Augment = Callable[[Examples, np.random.Generator], Examples]
"""Makes a varied copy of a batch, of the same shape."""


class Training(NamedTuple):
    """The outcome of training."""

    network: Network
    """With weights as learnt, before rounding, so that training can go on from it."""
    losses: NDArray[np.float64]
    """The loss on the batch of each update."""


def check_task(network: Network, examples: Examples, output: str | None) -> str:
    """The population that answers: by default the last. Refuse examples that do not fit."""
    if not isinstance(network, Network) or not network.populations:
        raise ParameterError(f"expected a Network with neurons, not {network!r}")
    if not isinstance(examples, Examples):
        raise ParameterError(f"expected Examples(inputs, targets), not a {type(examples).__name__}")
    name = list(network.populations)[-1] if output is None else output
    if name not in network.populations:
        raise ParameterError(
            f"no population is named {name!r}; {choices(name, network.populations)}"
        )
    sizes = {key: each.size for key, each in network.inputs.items()}
    for key in match_inputs(sizes, examples.inputs):
        if (width := examples.inputs[key].shape[-1]) != sizes[key]:
            raise ParameterError(f"input {key!r} has {sizes[key]} channels, not {width}")
    size, targets = network[name].size, examples.targets
    if examples.labelled and len(bad := targets[(targets < 0) | (targets >= size)]):
        raise ParameterError(f"{name!r} can name the classes 0 to {size - 1}, not {bad[0]}")
    if not examples.labelled and targets.shape[-1] != size:
        raise ParameterError(f"{name!r} needs {size} target voltages, not {targets.shape[-1]}")
    return name


def require_driver(value: object) -> Driver:
    """Return `value`, or refuse what is not a driver."""
    if not isinstance(value, Driver):
        raise ParameterError(
            f"expected a Driver, not a {type(value).__name__}; "
            "get one from neurotile.host.connect(learn.compile_trainable(network), device=...)"
        )
    return value


def batches(
    examples: Examples, size: int, augment: Augment | None, rng: np.random.Generator
) -> Iterator[Examples]:
    """Batches of equal size without end, shuffled anew on each pass."""
    size = min(size, len(examples))
    while True:
        order = rng.permutation(len(examples))
        for first in range(0, len(order) - size + 1, size):
            batch = examples[order[first : first + size]]
            yield augment(batch, rng) if augment else batch


def loss(xp: Any, volts: Any, targets: Any, ends: Any, sharpness: float) -> Any:
    """Cross-entropy or mean square error of `volts[row, time, neuron]`, in NumPy or JAX (`xp`)."""
    rows = xp.arange(len(volts))
    if targets.ndim == 3:
        samples = xp.arange(volts.shape[1])
        counted = (samples > 0) & (samples <= ends[:, None])  # at first all is at rest
        return (xp.square(volts - targets).mean(axis=2) * counted).sum() / counted.sum()
    final = volts[rows, ends]
    if targets.ndim == 2:
        return xp.square(final - targets).mean()
    scores = sharpness * (final - final.max(axis=1, keepdims=True))
    return (xp.log(xp.exp(scores).sum(axis=1)) - scores[rows, targets]).mean()


def settling_time(driver: Driver, network: Network, wait: float | None) -> float:
    """`wait`, or else long enough for a signal to pass every population and filter."""
    if wait is not None:
        return positive("wait", wait)
    filters = {each.target.name: 0.0 for each in network.connections}
    for each in network.connections:
        filters[each.target.name] = max(filters[each.target.name], each.tau or 0)
    stages = len(network.populations) * driver.machine.neuron.tau + sum(filters.values())
    return max(_SETTLING * stages, 1 / driver.backend.rate)


def measure(driver: Driver, examples: Examples, names: list[str], wait: float) -> dict[str, Volts]:
    """ADC readings `[row, time, neuron]` of the named populations."""
    if examples.step is None:
        readings = driver.measure(examples.inputs, wait, record=names)
        return {name: readings[name][:, None].astype(np.float32) for name in names}
    times, traces = np.arange(examples.times) * examples.step, []
    for row in range(len(examples)):
        driver.discharge()
        driver.stimulate({name: (times, volts[row]) for name, volts in examples.inputs.items()})
        traces.append(driver.record(times[-1], examples.step, record=names))
    return {name: np.array([trace[name] for trace in traces], np.float32) for name in names}


def _numbers(what: str, values: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.empty(0, object)
    if array.dtype.kind not in "biuf" or not array.ndim or not np.isfinite(array).all():
        raise ParameterError(f"{what} must be a regular array of finite numbers")
    return array
