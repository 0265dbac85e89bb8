"""Lays a model out for one measured set of chips.

Codes are too far apart for a better choice of code to undo a few per cent of mismatch. So the
chains are routed first, and then rounded again from what each of their synapses really gives. What
a first pass gets wrong, the finer passes make up.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from neurotile._checks.arrays import Array, Floats, Ints
from neurotile.compiler import FitError, RoutingError, compile
from neurotile.frontends.trained.accuracy import Accuracy
from neurotile.frontends.trained.fitter import Fitter, Placed
from neurotile.frontends.trained.layout import Layout
from neurotile.learn.synapses import Synapses, gains_of, with_gains
from neurotile.library.layers.builder import Measured, Stage
from neurotile.library.layers.gains import nearest_word
from neurotile.machine import Calibration, Configuration

_SEEDS = 3  # placements to try
_UNIT = 2.0**-40  # a gain of so many stands for the number of a synapse


def lay_out_measured(
    fitter: Fitter, calibration: Calibration, tolerance: float
) -> tuple[Layout, Accuracy, Configuration]:
    """The layout in nominal codes, its accuracy on those chips, and its bits."""
    most: dict[str, int] = {}
    while True:
        nominal, _ = fitter.lay_out(tolerance, most)
        try:
            chips = _Chips(nominal, calibration)
            break
        except FitError as error:  # the machine is given, so the least useful pass must go
            if not (spare := [name for name, passes in nominal.passes.items() if passes > 1]):
                error.args = (f"{error}; or import with reuse=True (--reuse), to run in passes",)
                raise
            name = min(spare, key=fitter.worth.__getitem__)
            most = nominal.passes | {name: nominal.passes[name] - 1}
    layout, accuracy = fitter.lay_out(tolerance, placed=Placed(nominal, chips.measured))
    layout, config = chips.written(layout)
    return layout, accuracy, config


class _Chips:
    """Routes on which every synapse of a layout's chains has a place, even if it is zero now."""

    def __init__(self, layout: Layout, calibration: Calibration) -> None:
        machine, gains, total = calibration.machine, layout.builder.gains, 0

        def numbers(shape: tuple[int, ...]) -> Array:
            nonlocal total
            first, total = total + 1, total + int(np.prod(shape))
            return _UNIT * np.arange(first, total + 1).reshape(shape)

        self._numbered = _mapped(layout, lambda stage: [numbers(x.shape) for x in _arrays(stage)])
        values = gains_of(network := self._numbered.network, machine)
        network = with_gains(
            network, machine, np.full(len(values), machine.synapse.gains.levels[1])
        )
        for seed in range(_SEEDS):
            try:
                self._routes = plain = compile(network, seed=seed, calibration=calibration)
                break
            except RoutingError:
                if seed == _SEEDS - 1:
                    raise
        if any(each.tau for each in network.connections):  # lines are found by their nominal codes
            nominal = replace(calibration, taus=calibration.taus**0)
            plain = compile(network, seed=seed, calibration=nominal)
        sites, self._trims = np.split(Synapses(plain, network).places, [-len(gains.trims)])
        self._slope, self._sites = gains.rectifier.slope, np.zeros(total + 1, np.int64)
        self._sites[_whole(values[: len(sites)] * self._slope)] = sites
        self._gains: Array = calibration.gains.reshape(machine.synapses, -1)
        self._offsets, self._machine = calibration.offsets / machine.reference, machine

        choices = self._with_offsets(self._trims) * machine.reference
        self._trim_words = nearest_word(choices, gains.trims)
        sums = choices[range(len(choices)), self._trim_words]
        self._trim_levels = (
            gains.rectifier.heard(gains.rectifier.output(sums)) / gains.constants[1:]
        )

    def measured(self, layer: str, group: int) -> list[Measured]:
        """For each stage of a group."""
        return [self._of(each) for each in self._numbered.layers[layer][group].chains.stages]

    def written(self, layout: Layout) -> tuple[Layout, Configuration]:
        """Find the word of each measured gain in `layout`."""
        settings, numbered = self._routes.settings(), _stages(self._numbered)
        settings.weights[...] = 0
        settings.weights.flat[self._trims] = self._trim_words
        code = self._machine.synapse.gains

        def nominal(stage: Stage) -> list[Floats]:
            own = next(numbered)
            words = list(map(nearest_word, self._of(own), _arrays(stage)))
            for numbers, each in zip(_arrays(own), words, strict=True):
                used = each != 0
                settings.weights.flat[self._sites[_whole(numbers)][used]] = each[used]
            return [code.decode(each) * self._slope for each in words]

        return _mapped(layout, nominal), self._routes.with_settings(settings)

    def _of(self, numbered: Stage) -> Measured:
        weights, link, constants = (self._sites[_whole(each)] for each in _arrays(numbered))
        trims = self._gains[constants[:, 1:]] * self._slope * self._trim_levels[:, None]
        lines = np.concatenate([self._with_offsets(constants[:, :1]), trims], axis=1)
        return Measured(self._gains[weights] * self._slope, self._gains[link] * self._slope, lines)

    def _with_offsets(self, sites: Ints) -> Floats:
        """The gains of synapses on the reference, each with its neuron's offset."""
        per_tile = self._machine.neuron.neurons
        neurons = sites // (self._machine.lines * per_tile) * per_tile + sites % per_tile
        return np.asarray((self._gains[sites] + self._offsets[neurons, None]) * self._slope)


def _whole(numbers: Floats) -> Ints:
    return np.rint(numbers / _UNIT).astype(np.int64)


def _arrays(stage: Stage) -> list[Array]:
    return [stage.weights, stage.link, stage.constants]


def _stages(layout: Layout) -> Iterator[Stage]:
    return (x for groups in layout.layers.values() for each in groups for x in each.chains.stages)


def _mapped(layout: Layout, arrays: Callable[[Stage], list[Floats]]) -> Layout:
    """With other `_arrays` in each of its `_stages`."""

    def changed(stage: Stage) -> Stage:
        weights, link, constants = arrays(stage)
        return Stage(stage.window, weights, link, constants, stage.paired)

    layers = {
        name: [
            x._replace(chains=x.chains._replace(stages=list(map(changed, x.chains.stages))))
            for x in groups
        ]
        for name, groups in layout.layers.items()
    }
    return replace(layout, layers=layers)
