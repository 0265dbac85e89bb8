"""Runs a model on one batch with ONNX's reference evaluator, and notes what one example meets.

Constants are folded on the way, and no node runs until the size of its result is known. Whatever
cannot be imported is refused here, before any weights are built.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from neurotile._checks.arrays import Array, Ints
from neurotile.frontends.trained.onnx_batch import MIXING, Batch
from neurotile.frontends.trained.onnx_forms import check_inference_mode, restated
from neurotile.frontends.trained.onnx_host import Call
from neurotile.frontends.trained.onnx_nodes import (
    EvaluatorFailure,
    Node,
    Operands,
    Tensor,
    check_runnable,
    size,
)
from neurotile.frontends.trained.onnx_ops import MOVES, check_work
from neurotile.frontends.trained.onnx_recurrent import RECURRENT
from neurotile.frontends.trained.onnx_rules import (
    FINAL,
    KNOWN,
    OF_SHAPE,
    before_last_stage,
    check_arithmetic,
    check_operator,
    expected_of,
    shares,
)
from neurotile.frontends.trained.refusals import (
    MAX_WEIGHTS,
    Beyond,
    Malformed,
    Unrunnable,
    Unsupported,
    blaming,
    check_total,
    check_values,
)

_AXES = {"Softmax": -1, "LogSoftmax": -1, "ArgMax": 0}  # those that choose along one; its default
_SHRINKING = {"NonZero", "Unique", "Compress", "Slice"}  # safe to run, though of unknown size
_KEPT = 5  # examples of a batch whose values are noted


class Step(NamedTuple):
    """A node that depends on the input, as one example meets it."""

    call: Call
    results: Array  # [example, ...], from the reference evaluator
    final: bool  # whether it is in the last stage
    beyond: Beyond | None = None  # why its arithmetic is not that of real numbers
    failure: Malformed | None = None  # why the evaluator gave no results; they are then made up


@dataclass
class Constants:
    """The tensors that all trials share: the file's own, and what was folded from them alone."""

    values: dict[str, Array]
    folded: int = 0  # elements


@dataclass
class Trial:
    """One batch, on its way through a model."""

    path: object
    constants: Constants
    probing: bool
    """Whether each Relu gives fresh random numbers, so that no dead neuron hides what follows."""
    free: bool
    """Whether the file leaves the size of the batch open."""
    reuse: bool
    """Whether the model is to run in passes."""
    steps: list[Step] = field(default_factory=list)
    values: dict[str, Array | Batch] = field(default_factory=dict)
    _final: set[str] = field(default_factory=set)  # the tensors of the last stage
    _live: set[str] = field(default_factory=set)  # the results of nodes that hear the input
    _neurons: int = 0
    _random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def run(
        self, nodes: Sequence[Node], inputs: Mapping[str, Batch], outputs: Sequence[str]
    ) -> None:
        """Fill in `steps`, and leave the outputs in `values`."""
        self.inputs = {name: _examples(batch) for name, batch in inputs.items()}
        self.values.update(inputs)
        self._early = before_last_stage(nodes)
        uses = Counter([*outputs, *(name for node in nodes for name in node.proto.input)])
        for node in nodes:
            with blaming(self.path, node):
                try:
                    self._admit(node, uses)
                except Malformed as error:
                    if node.operator not in KNOWN and node.output in self._live:
                        raise Unrunnable(error.evidence) from None
                    raise Malformed(error.evidence, batch=self.free) from None
            for name in node.proto.input:
                uses[name] -= 1
                if not uses[name]:
                    self.values.pop(name, None)

    def _admit(self, node: Node, uses: Counter[str]) -> None:
        if node.output in self.constants.values and node.output not in self.values:
            return  # an earlier trial folded it
        operands = self._operands(node)
        live = any(isinstance(each, Batch) for each in operands) and node.operator not in OF_SHAPE
        check_inference_mode(node, _whole(operands))
        if live:
            check_operator(node)
            self._live.add(node.output)
        final = node.operator in FINAL and node.output not in self._early
        final |= not self._final.isdisjoint(node.proto.input)
        further = any(uses[name] for name in node.proto.output[1:] if name)
        several = node.operator in (*RECURRENT, "Split")
        if further and not several and (live or node.operator == "Dropout"):
            raise Unsupported("only its first output can be imported; leave the others unused")
        given = _whole([_widened(each) if live else each for each in operands])
        for part in restated(node, given, on_signal=live):
            operands = self._operands(part)
            if part.operator in OF_SHAPE or not any(isinstance(x, Batch) for x in operands):
                self._fold(part, _whole(operands))
                continue
            if final:
                self._final.add(part.output)
            first, *rest = operands
            if part.operator in MOVES and not any(isinstance(each, Batch) for each in rest):
                assert isinstance(first, Batch)
                self._move(part, first, _whole(rest))
            else:
                self._compute(part, [_widened(each) for each in operands])

    def _operands(self, node: Node) -> list[Array | Batch | None]:
        for name in node.proto.input:
            if name and name not in self.values and name not in self.constants.values:
                raise Malformed(f"no input, initializer or earlier node makes {name!r}")
        return [self.values.get(name, self.constants.values.get(name)) for name in node.proto.input]

    def _fold(self, node: Node, operands: Operands) -> None:
        check_runnable(node)
        expected = node.infer(operands)
        if None in expected and node.operator not in _SHRINKING:
            raise Unsupported(
                "the size of its result cannot be told beforehand; export with constant folding"
            )
        check_work(node, operands, 1)
        shared = all(name in self.constants.values for name in node.proto.input if name)
        total = self.constants.folded + size(expected)
        check_total(total, 2 * MAX_WEIGHTS, "computed constants")
        self.constants.folded = total
        try:
            results = node.evaluate(operands)
        except EvaluatorFailure as failure:
            raise Unsupported(
                f"ONNX's reference evaluator cannot compute it ({failure.evidence}); "
                "export with constant folding"
            ) from None
        if not all(isinstance(each, np.ndarray) for each in results):
            raise Unsupported("its result is not a dense tensor; export the weights dense")
        named = zip(filter(None, node.proto.output), results, strict=False)
        (self.constants.values if shared else self.values).update(named)

    def _move(self, node: Node, batch: Batch, constants: Operands) -> None:
        operands = [batch.numbered().values, *constants]
        expected_of(node, operands, len(batch.slots))
        result, places = batch.after_move(node, node.evaluate(operands)[0])
        self._note(node, [node.proto.input[0]], result, places=places)

    def _compute(self, node: Node, operands: list[Array | Batch | None]) -> None:
        place, lead = next((k, x) for k, x in enumerate(operands) if isinstance(x, Batch))
        final, beyond = node.output in self._final, None
        try:
            check_arithmetic(node, operands)
        except Beyond as reason:
            if not (final or self.reuse or node.operator == "Where"):
                raise
            beyond = reason
        shared = shares(node, operands, place, lead)
        expected = expected_of(node, _whole(operands), len(lead.slots))
        check_work(node, _whole(operands), len(lead.slots))
        if node.operator == "Relu":
            self._neurons += size([expected]) // len(lead.slots)
            check_values(self._neurons, reuse=self.reuse)

        def example(number: int) -> Operands:
            return [each.example(number) if isinstance(each, Batch) else each for each in shared]

        try:
            alone = expected_of(node, example(0), 1).shape
        except Malformed:
            raise Unsupported(MIXING) from None
        axis = _AXES.get(node.operator)
        if axis is not None and lead.example(0).shape[node.get("axis", axis)] == 1:
            caveat = f"{node} works along an axis of length 1, so it gives a constant; check that"
            node = replace(node, caveat=caveat)
        failure = None
        try:
            separately = [node.evaluate(example(k))[0] for k in range(min(len(lead.slots), _KEPT))]
        except EvaluatorFailure as error:
            failure = error
        if failure and final:
            raise failure
        if failure:
            result = lead.after(node, self._random.random(expected.shape), alone)
        else:
            together = node.evaluate(_whole(operands))[0] if lead.axis else separately[0]
            result = lead.after(node, together, separately[0].shape)
            if not all(_alike(each, result.example(k)) for k, each in enumerate(separately)):
                raise Unsupported(MIXING)
        if node.operator == "Relu" and self.probing:
            result = replace(result, values=random_like(self._random, expected))
        names = zip(node.proto.input, shared, strict=True)
        self._note(
            node,
            [n if isinstance(x, Batch) else x for n, x in names],
            result,
            failure,
            beyond=beyond,
        )

    def _note(
        self,
        node: Node,
        operands: list[str | Array | None],
        result: Batch,
        failure: Malformed | None = None,
        places: Ints | None = None,
        beyond: Beyond | None = None,
    ) -> None:
        call, self.values[node.output] = Call(node, operands, places), result
        final = node.output in self._final
        self.steps.append(Step(call, _examples(result), final, beyond, failure))


def random_like(random: np.random.Generator, tensor: Tensor) -> Array:
    """Numbers of both signs, where the type has them."""
    if tensor.dtype.kind in "biu":
        low, high = {"b": (0, 2), "u": (0, 100), "i": (-100, 100)}[tensor.dtype.kind]
        return random.integers(low, high, tensor.shape).astype(tensor.dtype)
    return np.asarray(random.normal(size=tensor.shape))


def _examples(batch: Batch) -> Array:
    return np.stack([batch.example(k) for k in range(min(len(batch.slots), _KEPT))])


def _whole(operands: Sequence[Array | Batch | None]) -> Operands:
    return [each.values if isinstance(each, Batch) else each for each in operands]


def _widened(operand: Array | Batch | None) -> Array | Batch | None:
    """A constant of any floating type in double precision, as the signals are."""
    if isinstance(operand, np.ndarray) and "float" in operand.dtype.name:
        return operand.astype(np.float64)
    return operand


def _alike(one: Array, other: Array) -> bool:
    if one.dtype.kind != "f":
        return np.array_equal(one, other)
    scale = np.abs(one[np.isfinite(one)]).max(initial=0)
    return np.allclose(one, other, 0, 1e-6 * scale + 1e-12, equal_nan=True)
