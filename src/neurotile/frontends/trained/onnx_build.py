"""Turns the steps of some trials into layers, and compares every signal with the trials."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neurotile._checks.arrays import Array, Floats
from neurotile._files.disk import StrPath
from neurotile.frontends.trained.graph import Graph
from neurotile.frontends.trained.layers import Computed, Elementwise, Rounded
from neurotile.frontends.trained.onnx_bends import BENDS
from neurotile.frontends.trained.onnx_host import Call, Formula, HostStage, Nodes
from neurotile.frontends.trained.onnx_nodes import Node
from neurotile.frontends.trained.onnx_ops import ELEMENTWISE, LINEAR, WEIGHTED
from neurotile.frontends.trained.onnx_trial import Step, Trial
from neurotile.frontends.trained.refusals import Beyond, Unrunnable, Unsupported, blaming
from neurotile.frontends.trained.signals import Signal, concatenate

_AGREEMENT = 1e-6  # of a tensor's largest term


class _Origin(NamedTuple):
    """How a tensor is one function of each element of another, such as `x * sigmoid(x)`."""

    name: str
    signal: Signal  # in the shape of the result
    calls: dict[str, Call]


class Builder:
    """Builds `graph`. A function of one signal becomes a layer only when something hears it."""

    def __init__(self, path: StrPath, graph: Graph, trials: list[Trial]) -> None:
        self.path, self.name, self.graph, self.trials = path, Path(path).name, graph, trials
        self.signals: dict[str, Signal] = {}
        self.origins: dict[str, _Origin] = {}
        self.expected = {
            name: _table([trial.inputs[name] for trial in trials]) for name in graph.shapes
        }
        self.types = {name: values.dtype.name for name, values in trials[0].inputs.items()}
        first, whole = 0, graph.input
        for name, shape in graph.shapes.items():
            places = first + np.arange(len(self.expected[name])).reshape(shape)
            self.signals[name], first = whole.take(places), first + places.size
        self.columns = np.vstack(list(self.expected.values()))  # as the evaluator had them
        self.infinite: dict[str, Node] = {}  # for a signal that is not finite: since which node
        self.checking = True

    def build(self, outputs: list[str]) -> None:
        """Add every layer, and the host's last stage."""
        steps = self.trials[0].steps
        final = [step.call for step in steps if step.final]
        uses = Counter([*outputs, *(name for step in steps for name in step.call.names)])
        for step, *again in zip(*(trial.steps for trial in self.trials), strict=True):
            node = step.call.node
            with blaming(self.path, node):
                if not all(_same(step, each) for each in again):
                    raise Unsupported(
                        "what it does depends on the size of the batch, but the machine computes "
                        "each example alone; export the model with a batch of 1"
                    )
                self.graph.caveats += filter(None, [node.caveat])
                if step.final:
                    continue
                self.expected[node.output] = _table([each.results for each in (step, *again)])
                self.types[node.output] = step.results.dtype.name
                self._admit(step)
            for name in step.call.names:
                uses[name] -= 1
                if not uses[name]:
                    for known in (self.signals, self.expected, self.origins):
                        known.pop(name, None)
        read = dict.fromkeys([*(name for call in final for name in call.names), *outputs])
        with blaming(self.path, "the output"):
            given = {name: self._signal(name) for name in read if name in self.expected}
            self._end(given)
        shapes = {name: signal.shape for name, signal in given.items()}
        self.graph.last_stage = HostStage(Nodes(self.name, shapes, {}, final), outputs)
        self.graph.host_nodes = list({call.node.name: call.node.kind for call in final}.values())

    def _end(self, signals: dict[str, Signal]) -> None:
        graph = self.graph
        self._check_finite(signals, "the output")
        graph.end(whole := concatenate(list(signals.values()), None))
        if any(isinstance(layer, Rounded | Computed) for layer in graph.layers):
            return  # a step may fall the other way, so only the single nodes can be compared
        # The examples from here on ran through true Relus.
        real = len(next(iter(self.trials[0].inputs.values())))
        got = graph.evaluate(self.columns[: graph.inputs, real:])
        expected = np.vstack([self.expected[name] for name in signals])
        self._compare(got, expected[:, real:], whole.terms(self.columns))

    def _admit(self, step: Step) -> None:
        node, origin = step.call.node, self._origin(step)
        if origin:
            self.origins[node.output] = origin
        try:
            if step.beyond:
                raise step.beyond
            if origin and not all(name in self.signals for name in step.call.names):
                return
            signal = self._on_machine(step)
        except Beyond:
            if origin:
                return
            if not self.graph.reuse:
                raise
            signal = self._on_host(step)
        self.signals[node.output] = replace(signal, shape=step.results.shape[1:])

    def _origin(self, step: Step) -> _Origin | None:
        node, operands, names = *step.call[:2], step.call.names
        if node.operator not in ELEMENTWISE or node.kind == "QuantizeLinear" or step.failure:
            return None
        if any(map(_varies, operands)):
            return None
        first, *others = (self.origins.get(x) or _Origin(x, self.signals[x], {}) for x in names)
        if any(each.name != first.name for each in others):
            return None
        if step.results[0].size != len(first.signal.bias):
            return None
        single = [x.reshape(-1)[0, ...] if isinstance(x, np.ndarray) else x for x in operands]
        calls = {name: call for each in (first, *others) for name, call in each.calls.items()}
        signal = replace(first.signal, shape=step.results.shape[1:])
        return _Origin(first.name, signal, calls | {node.output: Call(node, single)})

    def _signal(self, name: str) -> Signal:
        if name not in self.signals:
            source, signal, calls = self.origins[name]
            formula = Formula(self.name, {source: ()}, self._types([source]), [*calls.values()])
            self.signals[name] = self._computed(calls[name].node, signal, Elementwise, formula)
        return self.signals[name]

    def _on_machine(self, step: Step) -> Signal:
        (node, _, places), graph = step.call, self.graph
        known = node.operator in (*LINEAR, *WEIGHTED, *BENDS, "Relu")
        rounding = (node.operator, node.kind) == ("Round", "QuantizeLinear")
        if not (known or rounding or places is not None):
            raise Beyond("it is no weighted sum, and no function of one value at a time")
        constants = (x for x in step.call.operands if isinstance(x, np.ndarray))
        if node.operator == "Add" and any(np.isneginf(each).any() for each in constants):
            raise Beyond("it masks a signal with minus infinity")
        operands: Any = [self._signal(x) if isinstance(x, str) else x for x in step.call.operands]
        if node.operator in (*BENDS, "Relu") or rounding:
            self._check_finite(step.call.names, node)
        if node.operator == "Relu" or rounding:
            self.columns = np.vstack([self.columns, self.expected[node.output]])
            if rounding:
                return graph.add(node.name, operands[0], Rounded)
            return graph.add(node.name, operands[0], rectified=True)
        before, signal = len(graph.layers), operands[0]
        try:
            if places is not None:
                signal = signal.take(places)
            elif node.operator in WEIGHTED:
                signal = WEIGHTED[node.operator](partial(graph.weigh, node.name), node, *operands)
            elif node.operator in BENDS:
                signal = BENDS[node.operator](graph, node, *operands)
            else:
                signal = LINEAR[node.operator](node, *operands)
        except (ValueError, LookupError, TypeError):
            if step.failure:  # ONNX cannot run it either
                raise step.failure from None
            raise
        for layer in graph.layers[before:]:
            self.columns = np.vstack([self.columns, layer.evaluate(self.columns)])
        self._check(step, signal)
        assert isinstance(signal, Signal)
        return signal

    def _on_host(self, step: Step) -> Signal:
        if step.failure:
            raise Unrunnable(step.failure.evidence)
        call, shape = step.call, step.results.shape[1:]
        self._check_finite(call.names, call.node)
        signals = {name: self._signal(name) for name in call.names}
        kind, nodes = Computed, Nodes
        if call.node.operator in ELEMENTWISE and len(call.names) == len(call.operands):
            kind, nodes = Elementwise, Formula
            signals = {name: each.plus(np.zeros(shape)) for name, each in signals.items()}
        shapes = {name: each.shape for name, each in signals.items()}
        function = nodes(self.name, shapes, self._types(shapes), [call])
        return self._computed(call.node, concatenate([*signals.values()], None), kind, function)

    def _computed(self, node: Node, signal: Signal, kind: type[Computed], nodes: Nodes) -> Signal:
        expected = self.expected[node.output]
        self.columns = np.vstack([self.columns, expected])
        return self.graph.add(node.name, signal, kind, function=nodes, results=len(expected))

    def _types(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self.types[name] for name in names}

    def _check(self, step: Step, signal: Signal) -> None:
        node, names = step.call.node, step.call.names
        if step.failure:
            if len(signal.bias) != step.results[0].size:
                raise step.failure
            self.checking = False
            self.graph.caveats.append(
                f"the import is unchecked from {node} on, as ONNX's reference evaluator cannot "
                f"run that node ({step.failure.evidence}); compare predict with another runtime"
            )
        if not signal.is_finite():
            causes = (self.infinite[name] for name in names if name in self.infinite)
            self.infinite[node.output] = next(causes, node)
        else:
            inputs = max(np.abs(_finite(self.expected[name])).max() for name in names)
            scale = signal.terms(_finite(self.columns))
            expected = self.expected[node.output]
            self._compare(signal.at(self.columns), expected, scale + _AGREEMENT * inputs)

    def _check_finite(self, names: Iterable[str], user: object) -> None:
        for name in names:
            if name in self.infinite:
                reason = f"it gives {user} weights that are not all finite; train the model again"
                raise Unsupported(reason, self.infinite[name])

    def _compare(self, got: Floats, expected: Floats, scale: float) -> None:
        if not self.checking:
            return
        if got.shape != expected.shape:
            detail = f"has {len(got):,} elements for {len(expected):,}"
        elif (wrong := np.abs(got - expected) > _AGREEMENT * scale).any():
            detail = f"gives {got[wrong][0]:.6g} for {expected[wrong][0]:.6g}"
        else:
            return
        raise Unsupported(
            f"the import disagrees with ONNX's reference evaluator: it {detail}; unless whole "
            "numbers overflow here, this is a bug in neurotile or in onnx, so please report it"
        )


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0)


def _varies(operand: object) -> bool:
    """Whether it is a constant that is not one number throughout."""
    return isinstance(operand, np.ndarray) and np.unique(operand).size != 1


def _table(results: list[Array]) -> Floats:
    """The examples of several trials, as `[element, example]`."""
    return np.vstack([each.reshape(len(each), -1) for each in results]).T.astype(np.float64)


def _same(one: Step, other: Step) -> bool:
    ours, theirs = ([each.call.places, *each.call.operands] for each in (one, other))
    return one.results.shape[1:] == other.results.shape[1:] and all(
        a is b or np.array_equal(a, b, equal_nan=np.asarray(a).dtype.kind == "f")  # type: ignore[arg-type]
        for a, b in zip(ours, theirs, strict=True)
    )
