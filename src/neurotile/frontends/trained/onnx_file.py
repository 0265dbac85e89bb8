"""Reads an ONNX model, and checks it against ONNX's own reference evaluator.

The evaluator runs first, on a few batches. That shows what one example meets at each node, and
what it should give. Those nodes then run symbolically, and each result is compared.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from neurotile._checks.arrays import Array
from neurotile._files.disk import StrPath, read_bytes
from neurotile.errors import FileError
from neurotile.frontends.trained.graph import Graph
from neurotile.frontends.trained.onnx_batch import MIXING, Batch
from neurotile.frontends.trained.onnx_build import Builder
from neurotile.frontends.trained.onnx_nodes import FLOATS, Node, Tensor
from neurotile.frontends.trained.onnx_recurrent import RECURRENT
from neurotile.frontends.trained.onnx_trial import Constants, Trial, random_like
from neurotile.frontends.trained.refusals import (
    MAX_WEIGHTS,
    Beyond,
    Malformed,
    Unsupported,
    blaming,
    check_size,
)
from neurotile.frontends.trained.samples import Rows, rows_for

_BATCHES = (2, 5)  # where the size is free. Two sizes show a node that depends on it.


def read_onnx(path: StrPath, samples: Rows | None = None, *, reuse: bool = False) -> Graph:
    """The layers of an ONNX file, checked on random inputs and on some of `samples`."""
    try:
        return _read(path, samples, reuse=reuse)
    except FileError as error:
        if isinstance(error.__cause__, Beyond) and not reuse:
            _read(path, samples, reuse=True)  # if its remedy would fail, that is the news
        raise


def _read(path: StrPath, samples: Rows | None, *, reuse: bool) -> Graph:
    try:
        model = onnx.load_model_from_string(read_bytes(path))
    except DecodeError:
        model = None
    if model is None or not (model.graph.node and model.graph.output):
        raise FileError(f"{path}: it is damaged, or is not an ONNX model; export it again")
    constants = Constants({})
    for tensor in model.graph.initializer:
        with blaming(path, f"tensor {tensor.name!r}"):
            constants.values[tensor.name] = _load(path, tensor)
    with blaming(path, "the input"):
        entries, batch = _inputs(model.graph, constants)
        graph = Graph.of({name: x.shape for name, x in entries.items()}, -1.0, 1.0, reuse=reuse)
    rows = None if samples is None else rows_for(graph, "samples", samples)
    nodes, outputs = _needed(path, model), [each.name for each in model.graph.output]

    def trials(sizes: Sequence[int]) -> list[Trial]:
        """The first probes with random numbers, and the others run on samples."""
        made: list[Trial] = []
        random = np.random.default_rng(0)
        for size in sizes:
            inputs, first, chosen = {}, 0, None
            if rows is not None and len(rows):
                chosen = rows[random.permutation(max(size, len(rows)))[:size] % len(rows)]
            for name, (shape, dtype) in entries.items():
                values = random_like(random, Tensor((size * shape[0], *shape[1:]), dtype))
                columns = slice(first, first := first + values.size // size)
                if chosen is not None and (made or dtype.kind != "f"):  # they may be indices
                    values = chosen[:, columns].reshape(values.shape).astype(dtype)
                elif reuse and dtype.kind in "iu":
                    values %= 2
                inputs[name] = Batch.along_first_axis(values, size)
            made.append(Trial(path, constants, probing=not made, free=batch is None, reuse=reuse))
            made[-1].run(nodes, inputs, outputs)
        return made

    try:
        runs = trials(_BATCHES if batch is None else [batch] * (2 + 3 // batch))
    except FileError as error:
        if batch or not isinstance(error.__cause__, Malformed):
            raise
        runs = trials([1] * 5)  # exporters often leave the axis free, but build a 1 into the nodes
    with blaming(path, "the output"):
        graph.caveats += _check_outputs(runs[0], outputs, fixed=batch is not None)
    Builder(path, graph, runs).build(outputs)
    return graph


def _needed(path: StrPath, model: onnx.ModelProto) -> list[Node]:
    """The nodes on which an output depends."""
    opsets = {each.domain: each.version for each in model.opset_import}
    opsets[""] = max(opsets.get("", 1), opsets.get("ai.onnx", 1))
    wanted, nodes = {each.name for each in model.graph.output}, []
    for proto in reversed(model.graph.node):
        if not wanted.intersection(proto.output):
            continue
        wanted.update(filter(None, proto.input))
        names = [proto.op_type, proto.domain, *proto.input, *proto.output]
        if not all(isinstance(name, str) for name in names):  # bytes that are not UTF-8
            raise FileError(f"{path}: it is damaged, as a name in it is not text; export it again")
        proto.domain = "" if proto.domain == "ai.onnx" else proto.domain
        name = proto.name or next(filter(None, proto.output))
        node = Node(name, "", proto, opsets.get(proto.domain, 1))
        nodes.append(node := replace(node, kind=node.operator))
        with blaming(path, node):
            for tensor in (each.t for each in proto.attribute if each.HasField("t")):
                _load(path, tensor)
    return nodes[::-1]


def _inputs(graph: onnx.GraphProto, constants: Constants) -> tuple[dict[str, Tensor], int | None]:
    """Each input for one example, and the size of the batch if that was fixed on export."""
    if graph.sparse_initializer:
        raise Unsupported("the model has sparse initializers; export its weights dense")
    declared = {x.name: x.type.tensor_type for x in graph.input if x.name not in constants.values}
    if not declared:
        raise Unsupported("the model has none; export it with an input")
    shapes = {name: [max(d.dim_value, 0) for d in x.shape.dim] for name, x in declared.items()}
    batches = {shape[0] if len(shape) > 1 else 1 for shape in shapes.values()}
    for node in (each for each in graph.node if each.op_type in RECURRENT):
        time_first = not any(each.name == "layout" and each.i for each in node.attribute)
        if time_first and len(series := shapes.get(next(iter(node.input), ""), [])) == 3:
            batches = {1}
            for shape in (each for each in shapes.values() if len(each) == 3):
                shape[1] = shape[1] or 1
            if not series[0]:
                raise Unsupported("its sequences have no fixed length; export it with one")
    entries, batch = {}, min(batches) if len(batches) == 1 else 1
    for name, shape in shapes.items():
        code = onnx.TensorProto.DOUBLE if (code := declared[name].elem_type) in FLOATS else code
        known = code in onnx.helper.get_all_tensor_dtypes()
        dtype = onnx.helper.tensor_dtype_to_np_dtype(code) if known else np.dtype(object)
        if dtype.kind not in "biu" and dtype != np.float64:
            raise Unsupported(f"{name!r} is not a tensor of ordinary numbers; export it as floats")
        if len(shape) > 1 and shape[0] in (0, batch):  # inputs that disagree have no batch axis
            shape[0] = 1
        if min(shape, default=0) < 1:
            raise Unsupported(
                f"{name!r} has no fixed size, or no axes; export it with only the batch axis free"
            )
        if batch * check_size(shape) > MAX_WEIGHTS:
            raise Unsupported(f"its batch of {batch:,} is too large to check; export it with 1")
        entries[name] = Tensor(tuple(shape), dtype)
    return entries, batch or None


def _load(path: StrPath, tensor: onnx.TensorProto) -> Array:
    """A tensor's values. Any external data moves into the tensor."""
    folder = Path(path).parent.resolve()
    try:
        for name in (each.value for each in tensor.external_data if each.key == "location"):
            if not (folder / name).resolve().is_relative_to(folder):
                raise Unsupported(
                    f"its data is in {name!r}, outside the model's folder; "
                    "save the model as one file, or with its data beside it"
                )
            if not (folder / name).is_file():
                raise Unsupported(f"its data file {name!r} is missing; copy it here too")
        array = onnx.numpy_helper.to_array(tensor, str(folder))
    except (ValueError, TypeError, LookupError, OSError, onnx.checker.ValidationError) as error:
        raise Malformed(error) from None
    if tensor.external_data:
        tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
    return array


def _check_outputs(trial: Trial, outputs: list[str], *, fixed: bool) -> list[str]:
    """Refuse outputs that are not a row for each example. Give what is worth a warning."""
    caveats = []
    for name in outputs:
        if not isinstance(batch := trial.values.get(name), Batch):
            raise Unsupported(f"{name!r} does not depend on the input's values; export it again")
        if batch.moved_by and fixed:  # nothing shows that the first axis was a batch at all
            raise Unsupported(MIXING, batch.moved_by)
        if batch.moved_by:
            caveats.append(
                f"after {batch.moved_by}, the batch is not the first axis of the output {name!r}; "
                "predict still gives a row for each example"
            )
    return caveats
