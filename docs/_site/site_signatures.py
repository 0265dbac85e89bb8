"""Signatures and types, short enough to read."""

import inspect
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
from numpy.typing import ArrayLike

ARRAY_LIKE = get_args(ArrayLike)


def type_name(kind: Any) -> str:
    """An annotation without its modules, and with NumPy's long aliases by their names."""
    origin, parts = get_origin(kind), get_args(kind)
    if isinstance(kind, str):
        return kind
    if isinstance(kind, list):
        return f"[{', '.join(map(type_name, kind))}]"
    if origin in (Union, UnionType):
        whole = set(ARRAY_LIKE) <= set(parts)
        names = ["ArrayLike" if whole and each in ARRAY_LIKE else type_name(each) for each in parts]
        return " | ".join(dict.fromkeys(names))
    if origin is Literal:
        return " | ".join(map(repr, parts))
    if origin and parts and origin is not np.ndarray:
        return f"{origin.__name__}[{', '.join(map(type_name, parts))}]"
    special = {NoneType: "None", None: "None", ...: "..."}
    return special.get(kind) or getattr(kind, "__forward_arg__", None) or kind.__name__


def default_text(value: Any) -> str:
    text = repr(float(f"{value:.6g}") if isinstance(value, float) else value)
    return text if len(text) <= 30 and "<" not in text else "..."


class Text(str):
    """Stands in a signature as it is, without quotes."""

    __repr__ = str.__str__


def signature(function: Any) -> str:
    """The arguments with their defaults, and the type of the result."""
    whole = inspect.signature(function)
    arguments = [
        each.replace(
            annotation=each.empty,
            default=each.empty if each.default is each.empty else Text(default_text(each.default)),
        )
        for each in whole.parameters.values()
        if each.name != "self"
    ]
    silent = inspect.isclass(function) or whole.return_annotation in (None, whole.empty, Any)
    result = "" if silent else f" -> {type_name(whole.return_annotation)}"
    return f"{inspect.Signature(arguments)}{result}"
