"""One ONNX node, and what ONNX's own shape inference and reference evaluator make of it."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from neurotile._checks.arrays import Array
from neurotile.frontends.trained.refusals import Malformed, Unsupported

Operands = Sequence[Array | None]

FLOATS = {onnx.TensorProto.DataType.Value(n) for n in ("FLOAT", "FLOAT16", "DOUBLE", "BFLOAT16")}
_RETIRED = {"broadcast", "consumed_inputs", "is_test", "spatial"}
_RANDOM = ("Random", "Bernoulli", "Multinomial")
_SHAPES = 1 << 12  # elements of the largest operand that can decide a shape


class Tensor(NamedTuple):
    """What is known of a result before it is computed."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class EvaluatorFailure(Malformed):
    """The reference evaluator raised an error. Either the node or the evaluator is at fault."""


@dataclass(frozen=True, eq=False)
class Node:
    """A node of the file, or one of the nodes that it is restated as."""

    name: str
    kind: str  # the operator that the file names
    proto: onnx.NodeProto
    opset: int  # of the operator's domain
    caveat: str = ""  # what a user should know of how it was read

    def __str__(self) -> str:
        return f"node {self.name!r} ({self.kind[:80]})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Node, (self.name, self.kind, self.proto, self.opset)  # without the evaluator

    @property
    def operator(self) -> str:
        """What it computes. An operator from outside ONNX has its domain in front."""
        known = self.proto.domain in ("", "ai.onnx.ml")
        return self.proto.op_type if known else f"{self.proto.domain}.{self.proto.op_type}"

    @property
    def output(self) -> str:
        """The name of its first result."""
        return str(next(filter(None, self.proto.output), ""))

    def get(self, name: str, default: Any = None) -> Any:
        """An attribute."""
        found = (each for each in self.proto.attribute if each.name == name)
        try:
            return next(map(helper.get_attribute_value, found), default)
        except ValueError as error:
            raise Malformed(error) from None

    def axes(self, operand: Array | None) -> tuple[int, ...] | None:
        """The axes, which moved from an attribute to an operand in later opsets."""
        axes = self.get("axes") if operand is None else operand
        return None if axes is None else tuple(int(axis) for axis in np.ravel(axes))

    def infer(self, operands: Operands) -> list[Tensor | None]:
        """Each result's shape and type, without computing it; None where ONNX cannot tell."""
        types, data = {}, {}
        try:
            for name, array in self._named(operands).items():
                if self.operator == "Pad" and name == "in3" and array.dtype == np.int32:
                    array = array.astype(np.int64)  # valid axes, which the inference cannot read
                code = helper.np_dtype_to_tensor_dtype(array.dtype)
                types[name] = helper.make_tensor_type_proto(code, array.shape)
                if array.size <= _SHAPES:
                    data[name] = numpy_helper.from_array(array)
            schema = onnx.defs.get_schema(self.proto.op_type, self.opset, self.proto.domain)
            found = onnx.shape_inference.infer_node_outputs(
                schema, self._alone, types, data, opset_imports=self._opsets
            )
        except Exception as error:  # all of it is ONNX's verdict on the file
            shapes = [each.shape for each in operands if each is not None]
            raise Malformed(f"its attributes and shapes {shapes} do not fit: {error}") from None
        return [_tensor(found.get(name)) for name in self._alone.output if name]

    def evaluate(self, operands: Operands) -> list[Any]:
        """Its results, from ONNX's reference evaluator."""
        if self.operator == "MaxPool" and any(pads := self.get("pads", ())):  # it misplaces them
            data, widths = np.asarray(operands[0]), np.reshape(pads, (2, -1)).T
            padded = np.pad(data, [(0, 0), (0, 0), *widths], constant_values=data.min())
            (form := Form(self, self.opset)).changes["pads"] = None
            form.add_amended()
            return form.nodes[0].evaluate([padded])
        try:
            with warnings.catch_warnings(action="ignore"):
                results = self._evaluator.run(None, self._named(operands))
        except MemoryError:
            raise
        except Exception as error:
            raise EvaluatorFailure(f"ONNX says: {error.__cause__ or error}") from None
        return [np.asarray(each) if np.isscalar(each) else each for each in results]

    def _named(self, operands: Operands) -> dict[str, Array]:
        return {f"in{k}": each for k, each in enumerate(operands) if each is not None}

    @property
    def _opsets(self) -> list[onnx.OperatorSetIdProto]:
        return [helper.make_opsetid(self.proto.domain, self.opset)]

    @cached_property
    def _alone(self) -> onnx.NodeProto:
        """The node with its operands named by place, as one tensor may fill two places."""
        proto = onnx.NodeProto()
        proto.CopyFrom(self.proto)
        proto.input[:] = [name and f"in{k}" for k, name in enumerate(self.proto.input)]
        proto.output[:] = [name and f"out{k}" for k, name in enumerate(self.proto.output)]
        return proto

    @cached_property
    def _evaluator(self) -> Any:
        inputs, outputs = (
            [helper.make_empty_tensor_value_info(name) for name in names if name]
            for names in (self._alone.input, self._alone.output)
        )
        graph = helper.make_graph([self._alone], "node", inputs, outputs)
        return ReferenceEvaluator(graph, opsets={self.proto.domain: self.opset})


def check_runnable(node: Node) -> None:
    """Refuse a node that neither the machine nor the host will run."""
    if node.operator.startswith(_RANDOM):
        raise Unsupported("it draws random numbers; export the model without its noise")
    graphs = (onnx.AttributeProto.GRAPH, onnx.AttributeProto.GRAPHS)
    if any(each.type in graphs for each in node.proto.attribute):
        raise Unsupported("it holds a subgraph, which is never run; export with no If or Loop")
    if not onnx.defs.has(node.proto.op_type, node.proto.domain):
        raise Unsupported(
            f"ONNX does not define {node.operator}; export the model with standard operators"
        )


def _tensor(found: onnx.TypeProto | None) -> Tensor | None:
    if found is None or not found.tensor_type.HasField("shape"):
        return None
    dims = found.tensor_type.shape.dim
    if not (found.tensor_type.elem_type and all(each.HasField("dim_value") for each in dims)):
        return None
    dtype = helper.tensor_dtype_to_np_dtype(found.tensor_type.elem_type)
    return Tensor(tuple(each.dim_value for each in dims), dtype)


def size(results: Sequence[Tensor | None]) -> int:
    """The elements of those results whose shapes are known."""
    return sum(math.prod(each.shape) for each in results if each)


class Form:
    """A node restated: the nodes so far, and what is to change in the original."""

    def __init__(self, node: Node, opset: int) -> None:
        self.node, self.inputs, self.caveat = node, list(node.proto.input), ""
        self.opset = max(node.opset, opset)
        self.changes: dict[str, Any] = dict.fromkeys(_RETIRED if self.opset > node.opset else ())
        """New values of attributes. None takes one away."""
        self.nodes: list[Node] = []

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        """Add a node, and give the name of its result."""
        output = output or f"{self.node.output}\n{len(self.nodes)}"
        proto = helper.make_node(operator, inputs, [output], **attributes)
        self.nodes.append(replace(self.node, proto=proto, opset=15))
        return output

    def add_amended(self) -> None:
        """Add the original, with its new inputs and attributes."""
        old = self.node.proto
        proto = helper.make_node(old.op_type, self.inputs, old.output, None, None, old.domain)
        proto.attribute.extend(each for each in old.attribute if each.name not in self.changes)
        added = {name: value for name, value in self.changes.items() if value is not None}
        proto.attribute.extend(map(helper.make_attribute, added, added.values()))
        self.nodes.append(replace(self.node, proto=proto, opset=self.opset, caveat=self.caveat))

    def constant(self, integers: Any) -> str:
        """Add some whole numbers."""
        if (array := np.asarray(integers)).size and array.dtype.kind != "i":
            raise Malformed(f"it has {integers!r} in place of whole numbers")
        return self.add("Constant", value=numpy_helper.from_array(array.astype(np.int64)))

    def reals(self, values: Any) -> str:
        """Add some real numbers."""
        return self.add("Constant", value=numpy_helper.from_array(np.asarray(values, np.float64)))

    def integer(self, name: str, default: int | None = None) -> int:
        """An attribute that must be a whole number."""
        if not isinstance(value := self.node.get(name, default), int):
            raise Malformed(f"its {name} is {value!r}")
        return value
