"""What `print(model)` says."""

from collections.abc import Iterator

import numpy as np

from neurotile._display.words import count
from neurotile.frontends.trained.fitted import Fitted, which_rows
from neurotile.frontends.trained.graph import Graph
from neurotile.frontends.trained.layers import Computed, Layer, Product
from neurotile.frontends.trained.layout import Layout
from neurotile.frontends.trained.passes.plan import Plan, products
from neurotile.library.layers.wiring import FINE, PARTIAL


def analog_share(graph: Graph) -> float:
    """Of the model's own arithmetic. A multiply-add counts once, as does any other operation."""
    size = graph.layers[-1].size * len(graph.host_nodes)
    if not graph.reuse:
        analog = graph.weights + graph.columns - graph.inputs
        return analog / (analog + size)
    analog = sum(layer.operations for layer in products(graph))
    return analog / (size + sum(x.operations + _summing(x) for x in graph.layers))


def _summing(layer: Layer) -> int:
    """The host's work on the operands of a layer, where it is more than moving them."""
    terms, moves = np.diff(layer.weights.indptr), layer.weights.sum(axis=1) == 1
    return int(terms[~(moves & (terms == 1) & (layer.bias == 0))].sum())


def summary(fitted: Fitted) -> Iterator[str]:
    """The layers, what they cost, and the errors."""
    graph, form, accuracy = fitted.graph, fitted.form, fitted.accuracy
    yield from _unrolled(form) if isinstance(form, Layout) else _in_passes(graph, form)
    yield f"analog share of the arithmetic: {analog_share(graph):.1%}"
    if fitted.measured:
        yield "rounded for one measured set of chips, on which these errors hold"
    if graph.host_nodes:
        yield f"then on the host: {', '.join(graph.host_nodes)}"
        yield "these errors are those of y, before the host's work:"
    yield f"RMS error on the samples: {accuracy.rms:.2%} of the output's range"
    yield f"worst error on one sample: {accuracy.worst:.2%} of the output's range"
    if accuracy.changed is not None:
        yield f"answers changed, as a classifier: {accuracy.changed:.2%}"
    clipped, rows = accuracy.clipped, len(accuracy.severity)
    yield f"samples that clip: {which_rows(clipped, rows) if len(clipped) else 'none'}"
    yield from graph.caveats


def _unrolled(layout: Layout) -> Iterator[str]:
    yield f"{'layer':8}{'neurons':>9}{'partial sums':>14}{'synapses a weight':>19}  from"
    for (name, passes), layer in zip(layout.passes.items(), layout.graph.layers, strict=True):
        parts = (layout.network.populations.get(name + each) for each in (PARTIAL, FINE))
        partial = sum(each.size for each in parts if each)
        yield f"{name:8}{layer.size:9,}{partial:14,}{passes:19}  {layer.node!r}"


def _in_passes(graph: Graph, plan: Plan) -> Iterator[str]:
    yield f"{'weights':>9}{'uses':>8}{'passes':>8}{'copies':>8}{'synapses a weight':>19}  from"
    for number, tiling in enumerate(plan.tilings):
        layers = [x for x, k in zip(products(graph), plan.kernels, strict=True) if k == number]
        uses, loads = sum(x.places.shape[1] for x in layers), len(list(tiling.loads(plan.frame)))
        counts = f"{np.count_nonzero(layers[0].kernel):9,}{uses:8,}{loads:8,}{tiling.copies:8}"
        yield f"{counts}{tiling.scale.shape[1]:19}  {layers[0].node!r}"
    work = plan.workload(graph, 1)
    passes = "1 pass" if work.passes == 1 else f"{work.passes:,} passes"
    yield (
        f"one example on {plan.frame.machine!r}: {passes}, "
        f"{count(work.tiles_rewritten, 'tile')} rewritten, {count(work.settlings, 'settling')}, "
        f"{work.dac_conversions:,} DAC and {work.adc_conversions:,} ADC conversions"
    )
    others = [x for x in graph.layers if type(x) not in (Layer, Product) or x.rectified]
    kinds = {kind for x in others for kind in _kinds(x)}
    yield f"between passes, on the host: {', '.join(['sums and biases', *sorted(kinds)])}"


def _kinds(layer: Layer) -> list[str]:
    if isinstance(layer, Computed):
        return [call.node.kind for call in getattr(layer.function, "calls", ())]
    names = {"Largest": "maxima", "Clipped": "limits", "Rounded": "rounding"}
    return [names.get(type(layer).__name__, "rectifiers")]
