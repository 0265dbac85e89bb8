"""Gradient descent with Adam: on simulated mismatch, or with one machine in the loop."""

import warnings
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from neurotile._checks.arrays import Array, Floats
from neurotile._checks.names import Name
from neurotile._checks.scalars import positive, whole
from neurotile._display.progress import Progress, reporting
from neurotile._display.words import count
from neurotile._runtime.lazy import optional
from neurotile.errors import NeurotileWarning, ParameterError
from neurotile.host import Driver
from neurotile.learn.differentiable import Differentiable, Params
from neurotile.learn.examples import Augment, Examples, Volts, batches
from neurotile.learn.loop import Loop
from neurotile.learn.synapses import gains_of
from neurotile.learn.task import SHARPNESS, Task, Training
from neurotile.machine import Machine
from neurotile.network import Network
from neurotile.sim import Device

_DRAWS = 1 << 16  # overlapping stretches of one random vector, far cheaper than fresh ones
_WARM_UP = 0.05  # of the updates


def train(
    network: Network,
    examples: Examples,
    *,
    output: Name | None = None,
    updates: int = 1000,
    batch: int = 128,
    rate: float = 0.003,
    device: Device | None = None,
    machine: Machine | None = None,
    train_taus: bool = False,
    augment: Augment | None = None,
    sharpness: float = SHARPNESS,
    seed: int = 0,
    progress: Progress = None,
) -> Training:
    """Learn every non-zero weight and every threshold, for the gain codes of `machine`.

    It runs Adam on a `Differentiable`, with another random set of chips for each example.

    Parameters
    ----------
    network, examples
        The initial network, and the data in volts. Sequences are trained through time.
    output
        The population that is compared with the targets: by default the last.
    updates, batch
        The number of steps, and of rows in each.
    rate
        The peak learning rate, in units of gain. It warms up, and then falls as a cosine.
    device, machine, train_taus
        As for `Differentiable`.
    augment
        A function `(batch, rng)` that returns varied `Examples` of the same shapes.
    sharpness
        Logits per volt, where the targets are classes.
    seed
        Seed of the order of the batches, and of the random chips.
    progress
        Whether to draw a progress bar, or a function of the share of the work done.

    Returns
    -------
    Training
        The `network` before rounding, and the `losses` of each update.
    """
    task = Task(network, examples, output, sharpness)
    rng = np.random.default_rng(whole("seed", seed))
    model = _Trainer(
        network,
        device=device,
        machine=machine,
        sample=examples.sample,
        train_taus=train_taus,
        per_row=True,
    )
    stream = batches(examples, batch, augment, rng)
    return model.descend(task, stream, _schedule(updates, rate), rng, None, progress)


def train_in_loop(
    driver: Driver,
    network: Network,
    examples: Examples,
    *,
    output: Name | None = None,
    updates: int = 100,
    batch: int = 128,
    rate: float = 0.001,
    wait: float | None = None,
    augment: Augment | None = None,
    sharpness: float = SHARPNESS,
    seed: int = 0,
    progress: Progress = None,
) -> Training:
    """As `train`, but measure every forward pass on a machine, which is left holding the result.

    The host reads all neurons, propagates the error back through the nominal weights, and writes
    the nearest codes.

    Parameters
    ----------
    driver
        A machine that is configured with `compile_trainable(network)`.
    network, examples, output, updates, batch, augment, seed
        As for `train`.
    rate, sharpness
        As for `train`: the peak learning rate in units of gain, and the logits per volt.
    wait
        Seconds from setting a constant input to reading. By default, ten time constants for each
        population and each stage of filters.
    progress
        Whether to draw a progress bar, or a function of the share of the work done.

    Returns
    -------
    Training
        The `network` before rounding, and the `losses` of each update.
    """
    task = Task(network, examples, output, sharpness)
    rng = np.random.default_rng(whole("seed", seed))
    loop = Loop(driver, network, wait)
    loop.require_readable("the gradient needs every neuron's voltage")
    model = _Trainer(network, machine=loop.machine, sample=examples.sample, step=examples.sample)
    model.require_filtered_loops()
    stream = batches(examples, batch, augment, rng)
    return model.descend(task, stream, _schedule(updates, rate), rng, loop, progress)


class _Trainer(Differentiable):
    """The model as the trainers use it."""

    _TRAINING = True

    def require_filtered_loops(self) -> None:
        """Refuse a loop that is too quick to be seen in the samples of a sequence."""
        if self._model.sample and (links := self._graph.direct_loops):
            raise ParameterError(
                f"readings of a sequence cannot follow the direct loop from {links[0].source!r} "
                f"to {links[0].target!r}; put a filter in it, or use train or perturb"
            )

    def descend(
        self,
        task: Task,
        stream: Iterator[Examples],
        sizes: Floats,
        rng: np.random.Generator,
        loop: Loop | None,
        progress: Progress,
    ) -> Training:
        """Take a step of each size. With `loop`, its readings replace the model's voltages."""
        jax, adam = optional("jax", "learn"), optional("optax", "learn").scale_by_adam()

        model, populations = self._model, list(self._graph.neurons)
        params, first = self.params, next(stream)
        needed = model.count_numbers(params, first.inputs)
        pool = jax.numpy.asarray(rng.standard_normal(needed + _DRAWS, np.float32), float)

        def cost(params: Params, batch: _Batch, pool: Any) -> Any:
            numbers = jax.lax.dynamic_slice_in_dim(pool, batch.shift, needed)
            volts = model.run(params, batch.inputs, numbers, batch.readings, task.output)
            return task.loss(jax.numpy, volts[task.output], batch.targets, batch.ends)

        def update(params: Params, state: Any, size: Any, batch: _Batch, pool: Any) -> Any:
            value, gradient = jax.value_and_grad(cost)(params, batch, pool)
            direction, state = adam.update(gradient, state)
            return self._moved(params, direction, size), state, value

        state, compiled, losses = adam.init(params), jax.jit(update), np.empty(len(sizes))
        with reporting("training", progress) as report:
            for k, some in enumerate(islice(chain([first], stream), len(sizes))):
                readings = {}
                if loop:
                    loop.write(self._gains(params))
                    readings = loop.measure(some, populations)
                batch = _Batch(some.inputs, some.targets, some.ends, readings, rng.integers(_DRAWS))
                params, state, losses[k] = compiled(params, state, sizes[k], batch, pool)
                report((k + 1) / len(sizes))
        if loop:
            loop.write(self._gains(params))
        if restless := int(np.isnan(losses).sum()):
            warnings.warn(
                f"in {count(restless, 'update')} some rows never came to rest, so they taught "
                "nothing and the loss is NaN; weaken the loops, or train on sequences",
                NeurotileWarning,
                stacklevel=3,
            )
        return Training(network=self._network(params, rounding=False), losses=losses)

    def _moved(self, params: Params, direction: Params, size: Any) -> Params:
        """One step, of `size` in gains and in the logarithm of time, within the chips' range."""
        machine = self._graph.machine
        largest, chip = machine.synapse.gains.largest, machine.switch
        scales = {"weights": 1, "thresholds": machine.reference, "log_taus": 1}
        ranges = {group: (-largest * scale, largest * scale) for group, scale in scales.items()}
        ranges["log_taus"] = np.log(chip.tau_min), np.log(chip.tau_max)
        return {
            group: {
                name: (values - size * scales[group] * direction[group][name]).clip(*ranges[group])
                for name, values in arrays.items()
            }
            for group, arrays in params.items()
        }

    def _gains(self, params: Params) -> Floats:
        return gains_of(self._network(params, rounding=False), self._graph.machine)


class _Batch(NamedTuple):
    inputs: dict[str, Volts]
    targets: Array
    ends: Array
    readings: dict[str, Volts]
    shift: Any  # into the pool of random numbers


def _schedule(updates: int, rate: float) -> Floats:
    """The size of each step: it warms up to about `rate`, then falls as a cosine."""
    done = (np.arange(whole("updates", updates, 1)) + 0.5) / updates
    shape = np.minimum(done / _WARM_UP, np.cos(np.pi / 2 * done) ** 2)
    return np.asarray(positive("rate", rate) * shape)
