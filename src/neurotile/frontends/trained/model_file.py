"""The `.ntm` file: a zip archive of one JSON tree and its arrays. docs/formats.md has the layout.

The names in `_RECORDS` and the fields of those classes are the format. A change to one needs a new
version, and a way to read the old.
"""

import io
import json
import math
import pkgutil
import zipfile
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from scipy import sparse

from neurotile._files.archive import own_archive, read_member
from neurotile._files.disk import StrPath, atomic, check_version
from neurotile._runtime.lazy import optional
from neurotile.errors import FileError
from neurotile.frontends.trained.fitted import Fitted
from neurotile.frontends.trained.refusals import Unsupported
from neurotile.library.layers.builder import Coding
from neurotile.machine import Machine

FORMAT = 1
REMEDY = "restore it from a copy, or import the model again"
_TREE, _ARRAYS = "model.json", "arrays.bin"
_LARGEST = 1 << 31  # bytes of either
_HERE, _LAYERS = "neurotile.frontends.trained", "neurotile.library.layers"
_RECORDS = {
    name: f"{module}:{name}"
    for module, names in {
        f"{_HERE}.accuracy": "Accuracy",
        f"{_HERE}.fitted": "Fitted",
        f"{_HERE}.graph": "Graph",
        f"{_HERE}.layers": "Layer Leaky Clipped Rounded Largest Computed Elementwise Product",
        f"{_HERE}.layout": "Layout",
        f"{_HERE}.onnx_host": "Call Nodes Formula HostStage",
        f"{_HERE}.onnx_nodes": "Node",
        f"{_HERE}.passes.frame": "Frame",
        f"{_HERE}.passes.plan": "Plan",
        f"{_HERE}.passes.tiling": "Tiling",
        f"{_LAYERS}.builder": "Chains Stage",
        f"{_LAYERS}.scaling": "Scaling",
        f"{_LAYERS}.wiring": "Group",
        "neurotile.machine": "Configuration Symbols",
    }.items()
    for name in names.split()
}


def write(path: StrPath, fitted: Fitted) -> None:
    """Store a model."""
    arrays = io.BytesIO()
    tree = json.dumps({"format": FORMAT, "model": _encoded(fitted, arrays)}, separators=(",", ":"))
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_TREE, tree)
        archive.writestr(_ARRAYS, arrays.getbuffer(), compresslevel=1)


def read(path: StrPath) -> Fitted:
    """Load a model. The archive's checksums guard it."""
    foreign = FileError(
        f"{path}: not an imported model; make one with `neurotile import --out MODEL.ntm`"
    )
    damage = LookupError, AttributeError, Unsupported
    with own_archive(path, _TREE, foreign, REMEDY, *damage) as archive:
        tree = json.loads(read_member(archive, _TREE, _LARGEST))
        check_version(path, tree["format"], FORMAT)
        fitted = _decoded(tree["model"], read_member(archive, _ARRAYS, _LARGEST))
        if not isinstance(fitted, Fitted):
            raise foreign
        fitted.graph.finish(fitted.graph.evaluate(np.zeros((fitted.graph.inputs, 1))).T)
    return fitted


def _encoded(value: Any, arrays: io.BytesIO) -> Any:
    """JSON's own values as they are, and any other as `{kind: content}`."""

    def each(*values: Any) -> list[Any]:
        return [_encoded(one, arrays) for one in values]

    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.generic():
            return value.item()
        case np.ndarray() if value.dtype.kind in "OSU":
            return {"text": [value.astype(str).ravel().tolist(), value.shape]}
        case np.ndarray():
            kind, start = value.dtype.newbyteorder("<"), arrays.tell()
            arrays.write(value.astype(kind).tobytes())
            return {"array": [kind.str, value.shape, start]}
        case bytes():
            return {"bytes": each(np.frombuffer(value, np.uint8))}
        case sparse.csr_array():
            return {"csr": each(value.data, value.indices, value.indptr, *value.shape)}
        case Machine():
            return {"machine": value.to_dict()}
        case Coding():
            return {"coding": [value.name]}
        case slice():
            return {"slice": each(value.start, value.stop)}
        case dict():
            return {"dict": each(*map(list, value.items()))}
        case list():
            return each(*value)
    if type(value) is tuple:
        return {"tuple": each(*value)}
    if type(value).__name__ == "NodeProto":
        return {"onnx": each(value.SerializeToString())}
    names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
    return {type(value).__name__: {x: _encoded(getattr(value, x), arrays) for x in names}}


def _decoded(tree: Any, arrays: bytes) -> Any:
    if isinstance(tree, list):
        return [_decoded(each, arrays) for each in tree]
    if not isinstance(tree, dict):
        return tree
    ((kind, content),) = tree.items()
    if kind == "machine":
        return Machine.from_dict(content)
    if kind in _RECORDS:
        if "onnx" in _RECORDS[kind]:
            optional("onnx", "onnx")
        parts = {name: _decoded(each, arrays) for name, each in content.items()}
        record = pkgutil.resolve_name(_RECORDS[kind])(**parts)
        if kind == "Node":
            pkgutil.resolve_name(f"{_HERE}.onnx_nodes:check_runnable")(record)
        return record
    match kind, _decoded(content, arrays):
        case "array", [code, shape, start] if np.dtype(code).kind in "biuf":
            return np.frombuffer(arrays, code, math.prod(shape), start).reshape(shape).copy()
        case "text", [words, shape]:
            return np.array(words, object).reshape(shape)
        case "bytes", [array]:
            return array.tobytes()
        case "csr", [data, indices, starts, *shape]:
            (matrix := sparse.csr_array((data, indices, starts), tuple(shape))).check_format()
            return matrix
        case "coding", [name]:
            return Coding[name]
        case "slice", [start, stop]:
            return slice(start, stop)
        case "dict", pairs:
            return dict(pairs)
        case "tuple", items:
            return tuple(items)
        case "onnx", [data]:
            from google.protobuf.message import DecodeError

            try:
                return optional("onnx", "onnx").NodeProto.FromString(data)
            except DecodeError as error:
                raise ValueError(error) from None
    raise ValueError(f"it holds a {kind!r:.40} that cannot be read")
