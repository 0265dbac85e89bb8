"""Gradient descent with Adam: on simulated mismatch, or with one machine in the loop."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from neurotile._checks import positive, whole
from neurotile._lazy import optional
from neurotile._progress import Progress, reporting
from neurotile.errors import ParameterError
from neurotile.host import Driver
from neurotile.learn.examples import (
    Augment,
    Examples,
    Training,
    Volts,
    batches,
    check_task,
    loss,
    measure,
    require_driver,
    settling_time,
)
from neurotile.learn.synapses import Array, Synapses, gains_of, with_gains
from neurotile.machine import Machine
from neurotile.network import Network
from neurotile.sim import Device

SHARPNESS = 4.0
_CHIPS = 1 << 16  # different sets of flaws, as overlapping stretches of one random vector
_WARM_UP = 0.05  # of the updates


def train(
    network: Network,
    examples: Examples,
    *,
    output: str | None = None,
    updates: int = 1000,
    batch: int = 128,
    rate: float = 0.003,
    device: Device | None = None,
    machine: Machine | None = None,
    augment: Augment | None = None,
    sharpness: float = SHARPNESS,
    seed: int = 0,
    progress: Progress = None,
) -> Training:
    """Learn every non-zero weight and every threshold, for the gain codes of `machine`.

    Each example meets other chips, drawn from the mismatch and the corner of `device`. Sequences
    are followed through time. `rate` is the peak step in units of gain, and `sharpness` turns the
    volts of `output` into the logits of classes.
    """
    if not (isinstance(device, Device | None) and isinstance(machine, Machine | None)):
        raise ParameterError(f"expected a Device and a Machine, not {device!r} and {machine!r}")
    descent = _Descent(network, examples, output, machine or Machine(1, 1), device, sharpness)
    rng = np.random.default_rng(whole("seed", seed))
    stream = batches(examples, whole("batch", batch, 1), augment, rng)
    return descent.run(stream, updates, rate, rng, None, progress)


def train_in_loop(
    driver: Driver,
    network: Network,
    examples: Examples,
    *,
    output: str | None = None,
    updates: int = 100,
    batch: int = 128,
    rate: float = 0.001,
    wait: float | None = None,
    augment: Augment | None = None,
    sharpness: float = SHARPNESS,
    seed: int = 0,
    progress: Progress = None,
) -> Training:
    """As `train`, but measure every forward pass on the machine behind `driver`.

    It must be configured with `compile_trainable(network)`. The host reads all neurons `wait`
    seconds after each input, propagates the error back through the nominal weights, and writes
    the nearest codes. The machine is left holding the result.
    """
    machine = require_driver(driver).machine
    descent = _Descent(network, examples, output, machine, None, sharpness)
    synapses = Synapses(driver.configuration, network)
    seconds, names = settling_time(driver, network, wait), list(network.populations)

    def forward(gains: Array, some: Examples) -> dict[str, Volts]:
        driver.update(synapses.write(gains))
        return measure(driver, some, names, seconds)

    rng = np.random.default_rng(whole("seed", seed))
    stream = batches(examples, whole("batch", batch, 1), augment, rng)
    result = descent.run(stream, updates, rate, rng, forward, progress)
    driver.update(synapses.write(gains_of(result.network, machine)))
    return result


class _Descent:
    def __init__(
        self,
        network: Network,
        examples: Examples,
        output: str | None,
        machine: Machine,
        device: Device | None,
        sharpness: float,
    ) -> None:
        self.output = check_task(network, examples, output)
        self.sharpness = positive("sharpness", sharpness)
        self.jax, self.optax = optional("jax", "learn"), optional("optax", "learn")
        from neurotile.learn.differentiable import Differentiable

        self.model = Differentiable(network, machine, device, examples.step)

    def run(
        self,
        stream: Iterator[Examples],
        updates: int,
        rate: float,
        rng: np.random.Generator,
        forward: Callable[[Array, Examples], dict[str, Volts]] | None,
        progress: Progress,
    ) -> Training:
        model, jax, adam = self.model, self.jax, self.optax.scale_by_adam()
        trainable, largest = model.pad(np.ones(1)), model.machine.synapse.gains.largest

        def cost(gains: Any, inputs: Any, targets: Any, ends: Any, flaws: Any, read: Any) -> Any:
            volts = model.run(gains, inputs, self.output, flaws, read)
            return loss(jax.numpy, volts, targets, ends, self.sharpness)

        def update(gains: Any, state: Any, size: Any, *data: Any) -> Any:
            value, gradient = jax.value_and_grad(cost)(gains, *data)
            direction, state = adam.update(gradient * trainable, state)
            return jax.numpy.clip(gains - size * direction, -largest, largest), state, value

        done = (np.arange(whole("updates", updates, 1)) + 0.5) / updates
        sizes = positive("rate", rate) * np.minimum(done / _WARM_UP, np.cos(np.pi / 2 * done) ** 2)
        noise = np.empty(0, np.float32)
        gains = model.pad(gains_of(model.network, model.machine))
        state, compiled, losses = adam.init(gains), jax.jit(update), np.empty(updates)
        with reporting("training", progress) as report:
            for k, some in enumerate(islice(stream, updates)):
                read = forward(np.asarray(gains, float)[model.places], some) if forward else {}
                inputs = {
                    name: volts.reshape(len(some), some.times, -1)
                    for name, volts in some.inputs.items()
                }
                if len(noise) < (count := model.flaws(len(some))) + _CHIPS:
                    noise = rng.standard_normal(count + _CHIPS, np.float32)
                flaws = noise[rng.integers(_CHIPS) :][:count]
                data = inputs, some.targets, some.ends, flaws, read
                gains, state, losses[k] = compiled(gains, state, sizes[k], *data)
                report((k + 1) / updates)
        learnt = np.asarray(gains, float)[model.places]
        return Training(with_gains(model.network, model.machine, learnt), losses)
