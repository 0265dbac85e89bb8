"""Reads the NIR graphs that have a rate equivalent.

An integrate-and-fire neuron obeys `dv/dt = r I`, so it fires `max(r I, 0) / (threshold - reset)`
times a second: a rectifier. A leaky integrator is a low-pass filter. The HDF5 file is read here
and not by the `nir` package, which would follow links to other files and gives up on a faulty
graph without naming the node.
"""

import graphlib
import io
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial, reduce
from typing import Any

import numpy as np

from neurotile._checks.arrays import Array
from neurotile._files.disk import StrPath, read_bytes
from neurotile._runtime.lazy import optional
from neurotile.errors import FileError
from neurotile.frontends.trained.graph import Graph
from neurotile.frontends.trained.refusals import (
    MAX_WEIGHTS,
    Malformed,
    Unsupported,
    blaming,
    check_size,
)
from neurotile.frontends.trained.signals import Signal
from neurotile.frontends.trained.windows import Window, convolve, pool

Fields = dict[str, Any]

_KINDS = {"Input", "Output", "Affine", "Linear", "Scale", "Flatten", "IF", "LI", "CubaLI"}
_KINDS |= {"Conv1d", "Conv2d", "SumPool2d", "AvgPool2d"}
_JOINT = "joint"  # the Input or Output of a nested graph
_DEEPEST = 32


def read_nir(path: StrPath, *, reuse: bool = False) -> Graph:
    """The layers of a NIR file. Spikes become rates, in spikes a second."""
    h5py = optional("h5py", "nir")
    nodes: dict[str, Fields] = {}
    edges: list[tuple[str, str]] = []
    try:
        with h5py.File(io.BytesIO(read_bytes(path)), "r") as file:
            _unnest(_fields(h5py, file, 0)["node"], "", nodes, edges)
    except Unsupported as reason:
        raise FileError(f"{path}: {reason}") from None
    except (RuntimeError, OSError, ValueError, TypeError, LookupError, AttributeError):
        raise FileError(f"{path}: it is damaged, or is not a NIR graph; export it again") from None

    def at(name: str) -> AbstractContextManager[None]:
        return blaming(path, f"node {name!r} ({nodes[name]['type']})")

    for name, node in nodes.items():
        with at(name):
            if node["type"] not in {*_KINDS, _JOINT}:
                raise Unsupported(
                    "it has no exact rate equivalent; of the neurons, only IF, LI and CubaLI can "
                    "be imported"
                )
    first, last = (_only(path, nodes, kind) for kind in ("Input", "Output"))
    with at(first):
        graph = Graph.of({first: _integers(nodes[first], "shape")}, 0.0, 1.0, reuse=reuse)
    signals = {first: graph.input}
    for name, sources in _in_order(path, nodes, edges, last):
        with at(name):
            if name == first:
                continue
            if not sources:
                raise Unsupported("nothing leads to it; connect it or remove it")
            heard = reduce(Signal.plus, (signals[source] for source in sources))
            signals[name] = _apply(graph, name, nodes[name], heard)
    with at(last):
        graph.end(signals[last])
    return graph


def _fields(h5py: Any, group: Any, depth: int) -> Fields:
    """A group as nested dictionaries, if all its data is in the file itself."""
    fields: Fields = {}
    for key in group:
        if key == "metadata":
            continue
        item = group[key] if isinstance(group.get(key, getlink=True), h5py.HardLink) else None
        if isinstance(item, h5py.Group) and depth < _DEEPEST:
            fields[key] = _fields(h5py, item, depth + 1)
        elif isinstance(item, h5py.Dataset) and not (item.is_virtual or item.external):
            check_size([max(item.size, 1)], MAX_WEIGHTS)
            fields[key] = item.asstr()[()] if h5py.check_string_dtype(item.dtype) else item[()]
        else:
            raise Unsupported(
                f"{group.name.rstrip('/')}/{key} is a link, or keeps its data in another file; "
                "write the graph as one plain file"
            )
    return fields


def _unnest(
    graph: Fields, prefix: str, nodes: dict[str, Fields], edges: list[tuple[str, str]]
) -> None:
    """Add a graph's nodes and edges, with those of nested graphs under dotted names."""

    def port(name: str, kind: str) -> str:
        inner = graph["nodes"].get(name, {}).get("nodes", {})
        ports = [key for key, node in inner.items() if node["type"] == kind]
        return prefix + (f"{name}.{ports[0]}" if len(ports) == 1 else name)

    for name, node in graph["nodes"].items():
        if node["type"] == "NIRGraph":
            _unnest(node, f"{prefix}{name}.", nodes, edges)
        elif prefix and node["type"] in ("Input", "Output"):
            nodes[prefix + name] = {"type": _JOINT}
        else:
            nodes[prefix + name] = {**node, "type": str(node["type"])}
    edges += [(port(source, "Output"), port(target, "Input")) for source, target in graph["edges"]]


def _only(path: StrPath, nodes: dict[str, Fields], kind: str) -> str:
    names = [name for name, node in nodes.items() if node["type"] == kind]
    if len(names) != 1:
        raise FileError(f"{path}: its {kind} nodes are {names}; export it with exactly one")
    return names[0]


def _in_order(
    path: StrPath, nodes: dict[str, Fields], edges: list[tuple[str, str]], last: str
) -> list[tuple[str, list[str]]]:
    """The nodes that lead to `last`, each after its sources."""
    for edge in edges:
        if missing := [name for name in edge if name not in nodes]:
            raise FileError(f"{path}: the edge {edge} names no node {missing[0]!r}; correct it")
    sources: dict[str, list[str]] = {}
    pending = [last]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name] = [source for source, target in edges if target == name]
            pending += sources[name]
    try:
        return [
            (name, sources[name]) for name in graphlib.TopologicalSorter(sources).static_order()
        ]
    except graphlib.CycleError as error:
        raise FileError(
            f"{path}, node {error.args[1][0]!r}: it is in a loop, whose rates depend on the timing "
            "of spikes; only feed-forward graphs can be imported"
        ) from None


def _numbers(node: Fields, key: str, default: float | None = None) -> Array:
    value = np.asarray(node.get(key, default))
    if value.dtype.kind not in "biuf" or not value.size:
        raise Malformed(f"its {key} is missing, or is not numbers")
    return value.astype(np.float64)


def _integers(node: Fields, key: str, default: int | None = None, count: int = 0) -> list[int]:
    """A field's whole numbers. With `count` there must be that many, or one for all."""
    values = _numbers(node, key, default).ravel()
    if (values % 1 != 0).any() or len(values) not in (1, count or len(values)):
        raise Malformed(f"its {key} is {values.tolist()}")
    return [int(each) for each in np.resize(values, count or len(values))]


def _apply(graph: Graph, name: str, node: Fields, heard: Signal) -> Signal:
    field, weigh = partial(_numbers, node), partial(graph.weigh, name)

    def lag(signal: Signal, key: str) -> Signal:
        taus = Signal.constant(np.zeros(signal.shape)).plus(field(key)).bias
        if len(taus) != len(signal.bias):
            raise Malformed(f"it has {len(taus)} of {key} for {len(signal.bias)} neurons")
        return graph.add(name, signal, taus=taus)

    match kind := node["type"]:
        case "Affine" | "Linear":
            return heard.dense(field("weight"), weigh).plus(field("bias", 0))
        case "Scale":
            return heard.times(field("scale"))
        case "Flatten":
            shape, rank = heard.shape, len(heard.shape)
            (start,), (end,) = _integers(node, "start_dim", 1, 1), _integers(node, "end_dim", -1, 1)
            start, end = min(start, rank - 1) % rank, end % rank
            if start > end:
                raise Malformed("its start_dim is after its end_dim")
            return heard.take(heard.places.reshape(*shape[:start], -1, *shape[end + 1 :]))
        case "Conv1d" | "Conv2d":
            if (weights := field("weight")).ndim < 3:
                raise Malformed(f"its weight of shape {weights.shape} has no kernel")
            window = _window(node, heard, weights.shape[2:])
            result = convolve(heard, weights, window, _integers(node, "groups", 1, 1)[0], weigh)
            return result.plus(field("bias", 0).reshape((-1,) + (1,) * (weights.ndim - 2)))
        case "SumPool2d" | "AvgPool2d":
            kernel = _integers(node, "kernel_size", count=2)
            total = pool(heard, _window(node, heard, kernel), mean=False)
            return total.times(1 / np.prod(kernel)) if kind == "AvgPool2d" else total
        case "IF":
            climb = Signal.constant(field("v_threshold")).plus(-field("v_reset", 0))
            if not (climb.bias > 0).all():
                raise Unsupported("a threshold is not above its reset voltage; raise it")
            rates = heard.times(field("r")).times(1 / climb.bias.reshape(climb.shape))
            return graph.add(name, rates, rectified=True)
        case "LI":
            return lag(heard.times(field("r")).plus(field("v_leak")), "tau")
        case "CubaLI":
            current = lag(heard.times(field("w_in", 1)), "tau_syn")
            return lag(current.times(field("r")).plus(field("v_leak")), "tau_mem")
    return heard


def _window(node: Fields, heard: Signal, kernel: Sequence[int]) -> Window:
    rank, padding = len(kernel), node.get("padding")
    named = isinstance(padding, str)
    pads = [(each, each) for each in ([0] * rank if named else _integers(node, "padding", 0, rank))]
    steps = _integers(node, "stride", count=rank), _integers(node, "dilation", 1, rank)
    window = Window(kernel, *steps, pads)
    return window.same(heard.shape[-rank:]) if named and padding == "same" else window
