"""Learning without gradients, by simultaneous perturbation (Spall, 1992) of the codes."""

from itertools import islice

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile._checks.names import Name
from neurotile._checks.scalars import positive, whole
from neurotile._display.progress import Progress, reporting
from neurotile.host import Driver
from neurotile.learn.examples import Examples, batches
from neurotile.learn.loop import Loop
from neurotile.learn.synapses import gains_of, with_gains
from neurotile.learn.task import SHARPNESS, Task, Training
from neurotile.network import Network

_MEMORY = 0.9  # of the running mean square of the loss's response


def perturb(
    driver: Driver,
    network: Network,
    examples: Examples,
    *,
    output: Name | None = None,
    updates: int = 300,
    batch: int = 32,
    rate: float = 0.3,
    wait: float | None = None,
    sharpness: float = SHARPNESS,
    seed: int = 0,
    progress: Progress = None,
) -> Training:
    """As `train_in_loop`, but with no model of the machine, reading only `output`.

    Each update moves every weight a code up or down at random and measures the loss, then does
    the opposite and measures again. All weights then move towards the better side. Any network
    will do, but the updates needed grow with its weights.

    Parameters
    ----------
    driver
        A machine that is configured with `compile_trainable(network)`.
    network, examples, output, updates, batch, seed
        As for `train`.
    rate
        The size of the first steps, in codes. It falls linearly to 0.
    wait
        Seconds from setting a constant input to reading. By default, ten time constants for each
        population and each stage of filters.
    sharpness
        Logits per volt, where the targets are classes.
    progress
        Whether to draw a progress bar, or a function of the share of the work done.

    Returns
    -------
    Training
        The `network` before rounding, and the `losses` of each update.
    """
    task, rate = Task(network, examples, output, sharpness), positive("rate", rate)
    loop, rng = Loop(driver, network, wait), np.random.default_rng(whole("seed", seed))
    machine, stream = loop.machine, batches(examples, batch, None, rng)
    targets = examples.targets
    if targets.ndim > 1 and not 0 <= targets.min() <= targets.max() <= machine.adc.full_scale:
        loop.require_readable("some targets lie outside that")

    # Weights are learnt as fractional positions in the ordered list of gains.
    levels = machine.synapse.gains.levels
    levels = np.r_[-levels[:0:-1], levels]
    ranks = np.arange(len(levels))
    position = np.interp(gains_of(network, machine), levels, ranks)

    def cost(trial: Floats, some: Examples) -> float:
        loop.write(np.interp(trial, ranks, levels))
        volts = loop.measure(some, [task.output])[task.output]
        return float(task.loss(np, volts, some.targets, some.ends))

    losses, power = np.empty(whole("updates", updates, 1)), 0.0
    with reporting("perturbing", progress) as report:
        for k, some in enumerate(islice(stream, updates)):
            signs = rng.choice([-1.0, 1.0], len(position))
            one, other = cost(position + signs, some), cost(position - signs, some)
            losses[k] = (one + other) / 2
            power = _MEMORY * power + (1 - _MEMORY) * (one - other) ** 2
            if power:
                response = (one - other) / np.sqrt(power / (1 - _MEMORY ** (k + 1)))
                step = rate * (1 - k / updates) * response
                position = np.clip(position - step * signs, 0, ranks[-1])
            report((k + 1) / updates)
    gains = np.interp(position, ranks, levels)
    loop.write(gains)
    return Training(network=with_gains(network, machine, gains), losses=losses)
