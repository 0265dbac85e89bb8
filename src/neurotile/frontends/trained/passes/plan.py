"""A whole model in passes: a tiling for each kernel, with as many slices as the outputs need."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neurotile._checks.arrays import Floats, Mask
from neurotile._display.progress import Report
from neurotile.errors import ParameterError
from neurotile.frontends.trained.accuracy import Accuracy, Ranges, measure
from neurotile.frontends.trained.graph import Graph
from neurotile.frontends.trained.layers import Product
from neurotile.frontends.trained.passes.bench import Bench
from neurotile.frontends.trained.passes.frame import Frame
from neurotile.frontends.trained.passes.tiling import Tiling, tile
from neurotile.frontends.trained.samples import blocks
from neurotile.frontends.trained.workload import Workload
from neurotile.host import Driver
from neurotile.host.steady import SteadyBackend
from neurotile.machine import Calibration, Configuration
from neurotile.sim import Device

_HELD = 1 << 25  # values of all the layers, for the rows that share each load
_PATCHES = 2000  # to which a kernel's scales are fitted
_TRIED = 1 << 22  # values of all the layers, for the rows on which slices are chosen
_MOST_SLICES = 4
_WORTHWHILE = 0.8  # a further slice must leave less than this of the error


@dataclass(frozen=True, eq=False)
class Plan:
    """`kernels` gives the tiling of each `Product` of a graph, in order."""

    frame: Frame
    tilings: list[Tiling]
    kernels: list[int]

    def run(
        self, graph: Graph, rows: Floats, driver: Driver, report: Report = lambda _: None
    ) -> tuple[Floats, Mask]:
        """Rows of the last layer, and in which of them a neuron clipped."""
        bench, step = Bench(driver, self.frame), batch_of(graph)
        out, clipped = np.empty((len(rows), graph.layers[-1].size)), np.zeros(len(rows), np.bool_)
        for first in range(0, len(rows), step):
            some, tilings = slice(first, first + step), (self.tilings[k] for k in self.kernels)
            columns = graph.padded(rows[some].T)
            for layer in graph.layers:
                if isinstance(layer, Product):
                    values, stuck = bench.multiply(
                        next(tilings), layer.patches(_heard(layer, columns, first))
                    )
                    columns[layer.span] = values.reshape(layer.size, -1)
                    clipped[some] |= stuck.reshape(-1, columns.shape[1]).any(axis=0)
                else:
                    columns[layer.span] = layer.evaluate(columns)
                report((first + columns.shape[1] * layer.span.stop / graph.columns) / len(rows))
            out[some] = columns[layer.span].T
        return out, clipped

    def configurations(self) -> Iterator[Configuration]:
        """What the machine holds in each pass."""
        for tiling in (self.tilings[k] for k in self.kernels):
            for load in tiling.loads(self.frame):
                yield self.frame.holding(load.sites, tiling.words[load.blocks])

    def workload(self, graph: Graph, rows: int) -> Workload:
        """For so many rows, which share each load as far as the host's memory allows."""
        whole, rest = divmod(rows, step := batch_of(graph))
        batches = [step] * whole + [rest] * (rest > 0)
        settlings = dac = adc = 0
        for layer, number in zip(products(graph), self.kernels, strict=True):
            tiling = self.tilings[number]
            steps = sum(1 - (-layer.places.shape[1] * size // tiling.copies) for size in batches)
            settlings += steps * sum(1 for _ in tiling.loads(self.frame))
            dac += steps * int(np.count_nonzero(tiling.gain))
            adc += steps * int(np.count_nonzero(tiling.scale))
        weights = [config.settings().weights for config in self.configurations()]
        changed = [
            int((new != old).any(axis=(1, 2)).sum())
            for new, old in zip(weights, weights[-1:] + weights, strict=False)
        ]
        return Workload(
            passes=len(batches) * sum(map(bool, changed)) or 1,
            tiles_rewritten=len(batches) * sum(changed),
            settlings=settlings,
            dac_conversions=dac,
            adc_conversions=adc,
        )


def _heard(layer: Product, columns: Floats, first: int) -> Floats:
    """The sums of a layer, for the rows from number `first` on, if the DACs can be set to them."""
    sums = layer.sums(columns)
    if len(wrong := np.flatnonzero(~np.isfinite(sums).all(axis=0))):
        raise ParameterError(
            f"for row {first + wrong[0]} the model gives node {layer.node!r} a value that is not "
            "finite, as from the root of a negative number; leave out that row"
        )
    return sums


def products(graph: Graph) -> list[Product]:
    """The layers that the machine computes."""
    return [layer for layer in graph.layers if isinstance(layer, Product)]


def batch_of(graph: Graph) -> int:
    """How many rows go through each pass together."""
    return max(_HELD // (graph.columns + max(3 * x.places.size for x in products(graph))), 1)


def steady(frame: Frame, device: Device, seed: int) -> Driver:
    """A driver on simulated chips, which reads their steady state."""
    return Driver(SteadyBackend(frame.machine, device, seed))


def plan(
    graph: Graph,
    samples: Floats,
    frame: Frame,
    tolerance: float,
    chips: Calibration | Driver | None,
) -> tuple[Plan, Accuracy]:
    """Fit `graph` to nominal chips, to measured ones, or to those behind a driver."""
    given, most = len(samples), max(2 * _HELD // graph.columns, 16)
    samples = samples[taken := np.linspace(0, given - 1, min(given, most)).astype(np.int64)]
    kernels, patches, ranges = _survey(graph, samples)
    layers = dict(zip(kernels, products(graph), strict=True))

    def accuracy(graph: Graph, rows: Floats) -> Accuracy:
        if isinstance(chips, Driver):
            driver = chips
        else:
            driver = Driver(SteadyBackend(frame.machine, Device.ideal(), 0, chips))

        def run(rows: Floats) -> tuple[Floats, Floats]:
            out, clipped = tried.run(graph, rows, driver)
            return out.T, clipped.astype(np.float64)

        return measure(graph, rows, ranges, run, batch_of(graph))

    # The samples at large are never quite as kind as a few. And a small error can take a quantised
    # signal to its next step, which magnifies the error.
    smooth = graph.unrounded()
    aim = tolerance / (2 if smooth.layers == graph.layers else 10)
    source = Bench(chips, frame).gains if isinstance(chips, Driver) else chips
    count = min(max(_TRIED // graph.columns, 16), 300)
    few, least = samples[np.random.default_rng(0).permutation(len(samples))[:count]], np.inf
    for slices in range(1, min(_MOST_SLICES, frame.shape[1]) + 1):
        tilings = [
            tile(frame, layer.kernel, patches[k], slices, layer.places.shape[1], source)
            for k, layer in sorted(layers.items())
        ]
        tried = Plan(frame, tilings, kernels)
        if (error := accuracy(smooth, few).rms) > _WORTHWHILE * least:
            break
        least, best = error, tried
        if error <= aim:
            break
    tried = best
    found, severity = accuracy(graph, samples), np.zeros(given)
    severity[taken] = found.severity
    return best, found._replace(clipped=taken[found.clipped], severity=severity)


def _survey(graph: Graph, samples: Floats) -> tuple[list[int], list[Floats], Ranges]:
    """Number the distinct kernels, draw some patches that each meets, and range the outputs."""
    numbers: dict[object, int] = {}
    keys = ((layer.kernel.shape, layer.kernel.tobytes()) for layer in products(graph))
    kernels = [numbers.setdefault(key, len(numbers)) for key in keys]
    rng, outputs, drawn = np.random.default_rng(0), [], [list[Floats]() for _ in numbers]
    for block in blocks(len(samples), graph.columns):
        outputs.append(graph.complete(columns := graph.padded(samples[block].T), 0))
        for layer, number in zip(products(graph), kernels, strict=True):
            share = columns.shape[1] / len(samples) / kernels.count(number)
            count = layer.places.shape[1] * columns.shape[1]
            chosen = rng.permutation(count)[: int(_PATCHES * share) + 1]
            position, row = np.divmod(chosen, columns.shape[1])
            sums = np.pad(_heard(layer, columns, block.start), ((0, 1), (0, 0)))
            drawn[number].append(
                sums[layer.places[:, position], row].reshape(*layer.kernel.shape[::2], -1)
            )
    patches = [rng.permutation(np.concatenate(each, axis=2), axis=2) for each in drawn]
    return kernels, patches, Ranges.of(np.hstack(outputs), len(samples))
