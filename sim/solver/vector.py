"""A Numba type for 16 single-precision lanes, with arithmetic operators.

Numba does not keep a tile's 16 sums in registers by itself. With this type a kernel reads like
scalar code, and LLVM lowers it to whatever vectors the processor has. Scalars in an operation
are spread over the lanes. Nothing here checks bounds, or can be called from plain Python.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model
from numpy.typing import NDArray

LANES = 16
Lanes: TypeAlias = Any

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)
_FUSE = ("contract",)  # allows fused multiply-adds, but no reordering


def zeros(*shape: int) -> NDArray[np.float32]:
    """An array `[*shape, LANES]` in which no vector straddles a cache line."""
    size = int(np.prod(shape)) * LANES
    memory = np.zeros(size + LANES, dtype=np.float32)
    skip = -memory.ctypes.data % (4 * LANES) // 4
    return memory[skip : skip + size].reshape(*shape, LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, element: ir.Type) -> None:
        self.element = element
        super().__init__(name)


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, LANES))


register_model(_LanesType)(_LanesModel)
_lanes = _LanesType("lanes", ir.FloatType())
_mask = _LanesType("mask", ir.IntType(1))


class Call:
    """The arguments of one call of a primitive, while its code is generated."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.values = signature.args, values

    def lanes(self, k: int) -> Any:
        """Argument `k` as a vector."""
        if isinstance(self.kinds[k], _LanesType):
            return self.values[k]
        return self.spread(self.cast(k, types.float32))

    def cast(self, k: int, kind: Any) -> Any:
        """Argument `k` as a scalar of a Numba type."""
        return self.context.cast(self.builder, self.values[k], self.kinds[k], kind)

    def spread(self, scalar: Any) -> Any:
        """A vector with `scalar` in every lane."""
        blank = ir.Constant(_VECTOR, ir.Undefined)
        first = self.builder.insert_element(blank, scalar, _INT32(0))
        return self.builder.shuffle_vector(first, blank, ir.VectorType(_INT32, LANES)(None))

    def array(self, k: int) -> Any:
        """Argument `k` as an array structure."""
        return self.context.make_array(self.kinds[k])(self.context, self.builder, self.values[k])

    def row(self, k: int) -> Any:
        """A pointer to the vector that array `k` and the indices after it name."""
        index = [self.cast(j, types.intp) for j in range(k + 1, len(self.values))]
        index.append(self.context.get_constant(types.intp, 0))
        first = cgutils.get_item_pointer(
            self.context, self.builder, self.kinds[k], self.array(k), index
        )
        return self.builder.bitcast(first, _VECTOR.as_pointer())

    def pick(self, comparison: str, one: Any, other: Any) -> Any:
        """`one` where the comparison holds, else `other`."""
        return self.builder.select(self.builder.fcmp_ordered(comparison, one, other), one, other)


def _declare(function: Any, signature_for: Callable[[Any], Any]) -> None:
    """Tell Numba the signature of a function for given argument types, or None if it has none."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, kinds: Any, keywords: Any) -> Any:
            return signature_for(kinds)

    infer_global(function, types.Function(Template))


def primitive(result: Any) -> Callable[[Callable[[Call], Any]], Callable[..., Any]]:
    """Make a function of compiled code out of the function that generates its instructions."""

    def define(generate: Callable[[Call], Any]) -> Callable[..., Any]:
        _declare(generate, lambda kinds: result(*kinds))
        lower_builtin(generate, types.VarArg(types.Any))(lambda *call: generate(Call(*call)))
        return generate

    return define


def _operator(functions: list[Any], result: Any, generate: Callable[[Any, Any, Any], Any]) -> None:
    def signature_for(kinds: Any) -> Any:
        return result(*kinds) if any(isinstance(kind, _LanesType) for kind in kinds) else None

    def lower(*arguments: Any) -> Any:
        call = Call(*arguments)
        return generate(call.builder, call.lanes(0), call.lanes(1))

    for function in functions:
        _declare(function, signature_for)
        for kinds in ((_LanesType,) * 2, (_LanesType, types.Number), (types.Number, _LanesType)):
            lower_builtin(function, *kinds)(lower)


_operator([operator.add, operator.iadd], _lanes, lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_operator([operator.sub, operator.isub], _lanes, lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_operator([operator.mul], _lanes, lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_operator([operator.truediv], _lanes, lambda b, x, y: b.fdiv(x, y))
_operator([operator.gt], _mask, lambda b, x, y: b.fcmp_ordered(">", x, y))
_operator([operator.or_], _mask, lambda b, x, y: b.or_(x, y))
_operator([operator.xor], _mask, lambda b, x, y: b.xor(x, y))


@primitive(_lanes)
def splat(call: Call) -> Any:
    """`splat(scalar)`"""
    return call.lanes(0)


@primitive(_lanes)
def load(call: Call) -> Any:
    """`load(array, *index)`: the last axis of a contiguous array."""
    return call.builder.load(call.row(0), align=4)


@primitive(types.none)
def store(call: Call) -> Any:
    """`store(lanes, array, *index)`"""
    call.builder.store(call.lanes(0), call.row(1), align=4)
    return call.context.get_dummy_value()


@primitive(_lanes)
def fetch(call: Call) -> Any:
    """`fetch(array, slots, k)`: `array.flat[slots[k]]` in every lane."""
    builder = call.builder
    slot = builder.load(builder.gep(call.array(1).data, [call.cast(2, types.intp)]))
    place = builder.gep(call.array(0).data, [builder.zext(slot, cgutils.intp_t)])
    return call.spread(builder.load(place))


@primitive(_lanes)
def where(call: Call) -> Any:
    """`where(mask, yes, no)`"""
    return call.builder.select(call.values[0], call.lanes(1), call.lanes(2))


@primitive(_lanes)
def least(call: Call) -> Any:
    """`least(one, other)`; `other` where `one` is NaN."""
    return call.pick("<", call.lanes(0), call.lanes(1))


@primitive(_lanes)
def most(call: Call) -> Any:
    """`most(one, other)`; `other` where `one` is NaN."""
    return call.pick(">", call.lanes(0), call.lanes(1))


@primitive(_lanes)
def size(call: Call) -> Any:
    """`size(lanes)`: the absolute values."""
    words = ir.VectorType(_INT32, LANES)
    bits = call.builder.bitcast(call.values[0], words)
    return call.builder.bitcast(call.builder.and_(bits, words([0x7FFFFFFF] * LANES)), _VECTOR)


@primitive(types.boolean)
def some(call: Call) -> Any:
    """`some(mask)`: whether any lane is true."""
    bits = call.builder.bitcast(call.values[0], ir.IntType(LANES))
    return call.builder.icmp_unsigned("!=", bits, bits.type(0))


@primitive(types.float32)
def peak(call: Call) -> Any:
    """`peak(lanes)`: the largest lane."""
    values = call.values[0]
    for shift in (8, 4, 2, 1):
        order = ir.VectorType(_INT32, LANES)([(k + shift) % LANES for k in range(LANES)])
        values = call.pick(">", values, call.builder.shuffle_vector(values, values, order))
    return call.builder.extract_element(values, _INT32(0))
