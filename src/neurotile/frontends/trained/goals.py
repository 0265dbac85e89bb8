"""What finetuning is to achieve, as the gradient of a loss by the model's last layer."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from neurotile._checks.arrays import Array, Floats, Ints, floats
from neurotile._display.words import some
from neurotile.errors import ParameterError
from neurotile.frontends.trained.graph import Graph
from neurotile.frontends.trained.samples import blocks

Goal = Callable[[Array, Ints], Array]
"""The gradient for outputs `[output, example]`, given which rows those examples are."""
_FEW = 1000  # rows
_LOGITS = 4.0  # the deviation that outputs are scaled to, before a softmax
_DECISIVE = 30.0  # a logit that leaves no doubt
_VALUES = 0.1  # the weight of the squared error beside the cross-entropy, when imitating


def goal_for(graph: Graph, rows: Floats, labels: ArrayLike | None) -> Goal:
    """To give the `labels`, which may be classes or values, or else what `graph` gives."""
    given = None if labels is None else as_labels(graph, labels, rows)
    if given is not None:  # the outputs then only give a scale
        rows = rows[:: len(rows) // _FEW + 1]
    parts = (graph.evaluate(rows[block].T) for block in blocks(len(rows), graph.columns))
    outputs = np.hstack(list(parts))
    variance = outputs.var(axis=1, keepdims=True)
    variance = np.maximum(variance, variance.max() / 1e4) + 1e-30
    sharpness = _LOGITS / np.sqrt(variance.mean())

    def chances(values: Array) -> Array:
        logits = values if len(values) > 1 else np.vstack([0 * values, values])
        return np.asarray(softmax(sharpness * logits, axis=0))[-len(values) :]

    def squared(targets: Floats) -> Goal:
        return lambda got, chosen: (got - targets[:, chosen]) / variance / len(got)

    def entropy(targets: Floats) -> Goal:
        return lambda got, chosen: sharpness * (chances(got) - targets[:, chosen])

    if given is None:
        values, classes = squared(outputs), entropy(chances(outputs))
        if not graph.has_classes:
            return values
        return lambda got, chosen: classes(got, chosen) + _VALUES * values(got, chosen)
    if given.ndim == 2:
        if graph.host_nodes:
            raise ParameterError(
                f"the model ends in {graph.host_nodes[0]}, so labels must be one class for each "
                "row; for rows of 0 and 1, give labels.argmax(axis=1)"
            )
        return squared(given.T)
    return entropy(1.0 * (given == _classes(graph)[-len(outputs) :, None]))


def as_labels(graph: Graph, labels: ArrayLike, examples: Floats) -> Array:
    """One of the model's classes for each example, or else a row of values for each."""
    given, rows = np.asarray(labels), len(examples)
    width = graph.finish(np.zeros((1, graph.layers[-1].size))).values.shape[1]
    classes = given.size == rows and (
        graph.has_classes or _is_logit(graph, given.ravel(), examples)
    )
    if given.shape[:1] != (rows,) or not (classes or given.size == rows * width):
        raise ParameterError(
            f"labels has shape {given.shape}, but there are {rows:,} rows; give each "
            f"{'a class, or ' if graph.has_classes else ''}the {width:,} value(s) wanted"
        )
    if not classes:
        return floats("labels", given).reshape(rows, width)
    given, known = given.ravel(), _classes(graph)
    given = given.astype(str) if known.dtype.kind == "U" else given
    if len(wrong := np.flatnonzero(~np.isin(given, known))):
        raise ParameterError(
            f"labels[{wrong[0]}] is {given.tolist()[wrong[0]]!r}, but the model's classes are "
            f"{some(map(str, known))}; give one of those, or a row of values"
        )
    return given


def _is_logit(graph: Graph, labels: Array, examples: Floats) -> bool:
    """Whether a single output stands for labels of 0 and 1 by its sign, and not by its value.

    As a value it would then be further from them than a constant 0.5 is.
    """
    if labels.dtype.kind not in "biuf" or not np.isin(labels, (0, 1)).all():
        return False
    few = slice(None, None, len(examples) // _FEW + 1)
    return bool(np.square(graph.evaluate(examples[few].T)[0] - labels[few]).mean() > 0.25)


def _classes(graph: Graph) -> Array:
    """The class that each output stands for. A single output has one for each sign."""
    size = graph.layers[-1].size
    decided = _DECISIVE * (np.eye(size) if size > 1 else np.array([[-1.0], [1.0]]))
    if (known := graph.classify(decided)).ndim > 1 or len(set(known.tolist())) < len(known):
        raise ParameterError(
            "the model does not give one class for each of its outputs, so labels cannot be "
            "classes; leave them out"
        )
    return known
