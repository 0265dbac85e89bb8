"""A network, a device and the choices of how to model them, as one function of arrays."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from neurotile.errors import ParameterError
from neurotile.learn.autodiff.draws import Draws
from neurotile.learn.autodiff.equations import (
    Equations,
    Figures,
    Params,
    Signals,
    draw_figures,
    to_codes,
)
from neurotile.learn.autodiff.graph import Graph
from neurotile.learn.autodiff.steady import steady_state
from neurotile.learn.autodiff.transient import steps_in, transient
from neurotile.machine.transfer import ceiling_of
from neurotile.sim import Device
from neurotile.sim.device import Compression

_MOST_STEPS = 1 << 20  # in a sample


class Model:
    """What `Differentiable` computes, without its checks. The arguments mean what they do there."""

    def __init__(
        self,
        graph: Graph,
        device: Device,
        *,
        sample: float | None,
        step: float | None,
        rounding: bool,
        per_row: bool,
        coarse: bool,
    ) -> None:
        self.graph, self.device, self.sample = graph, device, sample
        self.rounding, self.per_row = rounding, per_row
        with jax.ensure_compile_time_eval():
            median = Draws(device, graph.machine, 1, 1, None)
            lag = float(median.neuron_tau.item())
        self._response = max(lag, ceiling_of(graph.machine.neuron) / median.slew_rate)
        self.steps = 1
        if sample and step:
            self.steps = max(math.ceil(sample / step - 1e-9), 1)
        elif sample:
            self.steps = steps_in(sample, graph, lag, self._response, coarse=coarse)
        if self.steps > _MOST_STEPS:
            raise ParameterError(
                f"a sample of {sample:g} s would take {self.steps:,} steps, past the limit of "
                f"{_MOST_STEPS:,}; give a shorter sample or a longer step"
            )

    @cached_property
    def compiled(self) -> Callable[[Params, Signals, jax.Array | None], Signals]:
        """`run` under `jax.jit`, on the chips that a key names."""
        return jax.jit(self._with_key)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "compiled"}

    def count_numbers(self, params: Params, inputs: Mapping[str, Any]) -> int:
        """How many standard normal numbers `run` takes to draw the chips."""
        counts = []

        def draw() -> None:
            counts.append(self._draw(params, self._rows(_leading_shape(inputs)), None)[0].used)

        jax.eval_shape(draw)
        return counts[0]

    def _with_key(self, params: Params, inputs: Signals, key: jax.Array | None) -> Signals:
        if not (count := self.count_numbers(params, inputs)):
            return self.run(params, inputs, None)
        if key is None:
            raise ParameterError(
                "the chips of this device differ from one set to the next, so apply needs a key "
                "to draw them; give one such as jax.random.key(0), or leave out the device"
            )
        # A key names the same chips in double precision.
        return self.run(params, inputs, jax.random.normal(key, (count,), jnp.float32).astype(float))

    def run(
        self,
        params: Params,
        inputs: Mapping[str, Any],
        numbers: jax.Array | None,
        readings: Mapping[str, Any] | None = None,
        output: str | None = None,
    ) -> Signals:
        """The voltages of each population, for `inputs` whose leading axes broadcast together.

        `readings` of a real machine replace the voltages, but keep their gradients. The
        population `output` learns its way back from a flat end of the neuron's curve.
        """
        graph, lead = self.graph, _leading_shape(inputs)
        rows, times = self._rows(lead), lead[-1:] if self.sample else ()

        def by_element(name: str, volts: Any) -> jax.Array:
            size = graph.network[name].size
            whole = jnp.broadcast_to(jnp.asarray(volts, float), (*lead, size))
            return jnp.moveaxis(whole.reshape(rows, *times, size), 0, -1)

        given = {name: by_element(name, volts) for name, volts in inputs.items()}
        read = {name: by_element(name, volts) for name, volts in (readings or {}).items()}
        chips, figures = self._draw(params, rows, numbers)
        compression = self.device.get(Compression)
        equations = Equations(
            graph,
            chips.machine,
            figures,
            rows,
            compression,
            chips.slew_rate,
            self._response,
            output,
        )
        if self.sample:
            volts = transient(equations, given, read, self.sample, self.steps)
        else:
            volts = steady_state(equations, given, read)
        return {
            name: jnp.moveaxis(volts[name], -1, 0).reshape(*lead, graph.network[name].size)
            for name in graph.neurons
        }

    def _rows(self, lead: tuple[int, ...]) -> int:
        return math.prod(lead[:-1] if self.sample else lead)

    def _draw(self, params: Params, rows: int, numbers: jax.Array | None) -> tuple[Draws, Figures]:
        graph, sets = self.graph, rows if self.per_row else 1
        chips = Draws(self.device, graph.machine, len(graph.floors), sets, numbers)
        lumped = self.per_row and not (self.sample or graph.loops)
        codes = to_codes(graph, params, self.rounding)
        return chips, draw_figures(graph, codes, chips, lumped=lumped)


def _leading_shape(inputs: Mapping[str, Any]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(np.shape(each)[:-1] for each in inputs.values()))
