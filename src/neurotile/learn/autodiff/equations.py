"""From parameters and drawn chips to the voltage that each neuron moves towards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from neurotile.learn.autodiff.draws import Draws
from neurotile.learn.autodiff.graph import Graph, Link
from neurotile.learn.autodiff.surrogates import straight_through, sums_behind, unstick
from neurotile.machine import Machine
from neurotile.machine.gains import nearest_level
from neurotile.machine.transfer import transfer
from neurotile.sim.device import Compression
from neurotile.sim.device.effects import synapse_input
from neurotile.sim.device.mirrors import bow_of

Params = Mapping[str, Mapping[str, Any]]
Signals = dict[str, jax.Array]

_TINY = 1e-12  # V²: keeps the gradient of a square root finite


class Codes(NamedTuple):
    """Parameters as the chips hold them."""

    gains: jax.Array  # in the order of `gains_of`
    levels: jax.Array | None  # the place of each in `GainCode.levels`, if they are rounded
    taus: dict[str, Any]  # s, by filter


def to_codes(graph: Graph, params: Params, rounding: bool) -> Codes:
    """Add up the weights that share a synapse, and round if asked, as the compiler does."""
    machine, chip = graph.machine, graph.machine.switch
    parts = [params["weights"][link.name].ravel() for link in graph.links]
    parts += [-params["thresholds"][name] / machine.reference for name in graph.neurons]
    gains = jnp.concatenate(parts)
    taus: dict[str, Any] = {name: each.tau for name, each in graph.filters.items()}
    codes: dict[str | None, Any] = {}
    for name in taus if graph.train_taus else ():
        taus[name] = tau = jnp.exp(params["log_taus"][name])
        codes[name] = nearest_level(chip.taus, tau)
        if rounding:
            taus[name] = straight_through(tau, jnp.asarray(chip.taus)[codes[name]])
    if not rounding:
        return Codes(gains, None, taus)
    for first, second, *places in graph.overlaps:
        kept, added = map(jnp.asarray, places)
        moved = gains[added] * (codes.get(first.filter) == codes.get(second.filter))
        gains = gains.at[kept].add(moved).at[added].add(-moved)
    levels = nearest_level(machine.synapse.gains.levels, gains)
    nearest = jnp.sign(gains) * jnp.asarray(machine.synapse.gains.levels)[levels]
    return Codes(straight_through(gains, nearest), levels, taus)


class _Synapses(NamedTuple):
    """A value for each synapse in use."""

    blocks: Signals  # by link
    reference: jax.Array  # [neuron, 1]

    @classmethod
    def of(cls, graph: Graph, values: jax.Array) -> Self:
        blocks = {link.name: link.blocks.fill(values[link.gains]) for link in graph.links}
        return cls(blocks, values[-len(graph.floors) :, None])


class _Neurons(NamedTuple):
    """The figures `[neuron, set]` of one population."""

    slopes: Any
    offsets: Any
    floors: Any
    ceilings: Any
    errors: Any  # of the sum of its synapses, in standard deviations


class Figures(NamedTuple):
    """The true figures of a network's parts, as a tree of arrays."""

    gains: _Synapses
    variances: _Synapses | None  # where the errors of the gains are left to each sum
    bows: _Synapses | None  # where they are not
    bow: Any  # for each unit of those errors; None without bows
    gain_scale: Any
    neurons: dict[str, _Neurons]
    neuron_tau: Any
    filter_taus: Signals


def draw_figures(graph: Graph, codes: Codes, chips: Draws, *, lumped: bool) -> Figures:
    """The parts that hold `codes` on some sets of chips.

    For one constant input, the errors of a neuron's synapses add up to a nearly normal error in
    its sum (Kingma, Salimans and Welling, 2015). `lumped` draws that for each set, at the cost of
    a second product. Otherwise the sets share their synapses.
    """
    gains, variances, errors = codes.gains, None, jnp.zeros((len(graph.floors), 1))
    bows, bow = None, chips.typical_bow or None
    if codes.levels is not None and (shifts := chips.gain_shifts) is not None:
        gains *= jnp.asarray(shifts)[(gains < 0).astype(int), codes.levels]
    if (table := chips.gain_spreads).any():
        spreads = table[1:].mean() if codes.levels is None else jnp.asarray(table)[codes.levels]
        if lumped:
            variances = _Synapses.of(graph, jnp.square(gains * spreads))
            errors = chips.normal(len(errors), chips.sets)
        else:
            factors = chips.log_normal(chips.normal(len(gains)), spreads)
            bows = _Synapses.of(graph, gains * (factors - 1) * bow) if bow else None
            gains *= factors
    floors = chips.floors(graph.floors[:, None])
    synapses, offsets = _Synapses.of(graph, gains), chips.offsets
    if chips.line_offset:
        offsets = offsets + _from_line_offsets(graph, synapses, chips)
    every = _Neurons(chips.slopes, offsets, floors, chips.ceilings, errors)
    neurons = {k: _Neurons(*(each[own] for each in every)) for k, own in graph.neurons.items()}
    sites = max((each.sites.stop for each in graph.filters.values()), default=0)
    factors = chips.filter_factors(np.arange(sites)[:, None])
    taus = {name: codes.taus[name] * factors[each.sites] for name, each in graph.filters.items()}
    return Figures(
        synapses, variances, bows, bow, chips.gain_scale, neurons, chips.neuron_tau, taus
    )


def _from_line_offsets(graph: Graph, gains: _Synapses, chips: Draws) -> jax.Array:
    """What the offsets of the lines' converters add to each sum `[neuron, set]`."""
    sums = gains.reference * chips.normal(1, chips.sets)
    for link in graph.links:
        lines = chips.normal(graph.network[link.source].size, chips.sets)
        heard = link.blocks.multiply(gains.blocks[link.name], lines)
        sums = sums.at[graph.neurons[link.target]].add(heard)
    return chips.line_offset * sums


@dataclass(frozen=True, eq=False)
class Equations:
    """A network on drawn chips, for a batch of `rows`.

    The population `output`, if any, learns its way back from a flat end of the neuron's curve.
    """

    graph: Graph
    machine: Machine  # with the curves that the device gives it
    figures: Figures
    rows: int
    compression: Compression | None
    slew_rate: float
    response: float  # s: about how long a neuron takes to follow its target
    output: str | None = None

    def target(
        self, name: str, line: Callable[[Link], jax.Array], reading: jax.Array | None = None
    ) -> jax.Array:
        """Where a population is heading, given the voltage on the `line` of each link into it.

        With a `reading` of its output, the gradient is that of the curve where the reading is.
        """
        machine, neurons = self.machine, self.figures.neurons[name]
        sums, floors = self._sums(name, line), neurons.floors
        if reading is not None or name == self.output:
            sums, floors = sums + floors * (sums > 0), 0.0
        if reading is not None:
            sums = straight_through(sums, sums_behind(machine, reading, sums))
        volts: jax.Array = transfer(machine.neuron, sums, floors, neurons.ceilings)
        if name == self.output:
            volts = unstick(machine.neuron, volts, sums, neurons.ceilings)
        return volts if reading is None else straight_through(volts, reading)

    def _sums(self, name: str, line: Callable[[Link], jax.Array]) -> jax.Array:
        graph, figures, neurons = self.graph, self.figures, self.figures.neurons[name]
        own, machine = graph.neurons[name], self.machine
        heard = {
            link.name: synapse_input(machine.synapse, self.compression, line(link))
            for link in graph.into[name]
        }

        def total(synapses: _Synapses, shape: Callable[[Any], Any]) -> jax.Array:
            sums = synapses.reference[own] * shape(machine.reference)
            for link in graph.into[name]:
                sums += link.blocks.multiply(synapses.blocks[link.name], shape(heard[link.name]))
            return jnp.broadcast_to(sums, (len(sums), self.rows))

        def squared_error(volts: Any) -> Any:
            return (volts if figures.bow is None else volts + figures.bow * bow_of(volts)) ** 2

        sums = total(figures.gains, lambda volts: volts)
        if figures.bows is not None:
            sums += total(figures.bows, bow_of)
        if figures.variances is not None:
            sums += neurons.errors * jnp.sqrt(total(figures.variances, squared_error) + _TINY)
        return jnp.multiply(neurons.slopes, figures.gain_scale * sums + neurons.offsets)

    def frozen(self) -> Self:
        """The same equations, with no gradients."""
        return replace(self, figures=jax.lax.stop_gradient(self.figures), output=None)
