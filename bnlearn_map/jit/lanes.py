"""Values that hold `LANE_COUNT` numbers in SIMD registers. They exist inside kernels only.

Arithmetic, comparisons, `&`, `|`, `~`, `abs`, `min`, `max`, `math.sqrt`, `math.isnan` and
`np.floor` work on each lane. As in NumPy, a scalar operand takes the dtype of the lanes, and
float32 lanes widen to meet float64 ones. So one formula serves either precision, with no loop.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin
from numpy.typing import DTypeLike, NDArray

from bnlearn_map.jit.lane_type import LANE_COUNT, LanesType, call_llvm, find_lanes_type

Lanes: TypeAlias = Any
LaneArray: TypeAlias = NDArray[Any]
"""Shaped (count, `LANE_COUNT`), in either precision."""
Size = TypeVar("Size", int, NDArray[np.int64])

LANE_INDICES = np.arange(LANE_COUNT, dtype=np.float32)
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}
_MASK = LanesType(types.boolean)
_WORD = ir.IntType(32)


def _overload(function: Any, arity: int, emit: Callable[..., Any], result: Any = None) -> None:
    """`emit` gets the IR builder and the operands."""

    def infer_signature(_: Any, kinds: Any, keywords: Any) -> Any:
        kind = find_lanes_type(*kinds)
        return (result or kind)(*[kind] * arity) if kind and len(kinds) == arity else None

    template = type("Template", (AbstractTemplate,), {"key": function, "generic": infer_signature})
    infer_global(function, types.Function(template))
    lower_builtin(function, *[LanesType] * arity)(lambda _, b, __, operands: emit(b, *operands))


def _emit_comparison(symbol: str, builder: Any, one: Any, other: Any) -> Any:
    if isinstance(one.type.element, ir.IntType):
        return builder.icmp_signed(symbol, one, other)
    compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
    return compare(symbol, one, other)


def _emit_extremum(symbol: str, builder: Any, one: Any, other: Any) -> Any:
    return builder.select(_emit_comparison(symbol, builder, other, one), other, one)


def _overload_operators() -> None:
    for name in ("add", "sub", "mul", "truediv"):
        emit = getattr(ir.IRBuilder, "f" + name.removeprefix("true"))
        for prefix in ("", "i"):
            _overload(getattr(operator, prefix + name), 2, partial(emit, flags=["contract"]))
    for function in (operator.and_, operator.iand):
        _overload(function, 2, ir.IRBuilder.and_)
    for function in (operator.or_, operator.ior):
        _overload(function, 2, ir.IRBuilder.or_)
    for name, symbol in _COMPARISONS.items():
        _overload(getattr(operator, name), 2, partial(_emit_comparison, symbol), _MASK)
    _overload(operator.neg, 1, ir.IRBuilder.fneg)
    _overload(operator.invert, 1, ir.IRBuilder.not_)
    _overload(min, 2, partial(_emit_extremum, "<"))
    _overload(max, 2, partial(_emit_extremum, ">"))
    _overload(abs, 1, partial(call_llvm, "fabs"))
    _overload(math.sqrt, 1, partial(call_llvm, "sqrt"))
    _overload(math.isnan, 1, lambda builder, x: builder.fcmp_unordered("uno", x, x), _MASK)
    _overload(np.floor, 1, partial(call_llvm, "floor"))


_overload_operators()


def _get_pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    first = builder.gep(data, [builder.mul(index, index.type(LANE_COUNT))])
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANE_COUNT)
    return builder.bitcast(first, vector.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _load(_: Any, array: Any, index: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_get_pointer(context, builder, array, *arguments), align=1)

    return LanesType(array.dtype)(array, types.int64), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def _store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = context.cast(builder, arguments[2], lanes, LanesType(array.dtype))
        builder.store(value, _get_pointer(context, builder, array, *arguments[:2]), align=1)
        return context.get_dummy_value()

    return types.void(array, types.int64, lanes), generate_code


def _define_gather(array: Any, width: int) -> Any:
    """Each lane loads `width` adjacent elements at once. The result has lanes for each of them."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def shuffle_vectors(pair: list[Any], indices: range) -> Any:
            return builder.shuffle_vector(*pair, ir.VectorType(_WORD, len(indices))([*indices]))

        data = context.make_array(array)(context, builder, arguments[0]).data
        first, runs = builder.gep(data, [arguments[1]]), []
        pointer = ir.VectorType(context.get_data_type(array.dtype), width).as_pointer()
        for lane in map(_WORD, range(LANE_COUNT)):
            index = builder.zext(builder.extract_element(arguments[2], lane), ir.IntType(64))
            runs.append(
                builder.load(builder.bitcast(builder.gep(first, [index]), pointer), align=1)
            )
        while len(runs) > 2:
            joined = range(2 * runs[0].type.count)
            runs = [shuffle_vectors(runs[i : i + 2], joined) for i in range(0, len(runs), 2)]
        parts = [shuffle_vectors(runs, range(i, width * LANE_COUNT, width)) for i in range(width)]
        return context.make_tuple(builder, result, parts) if width > 1 else parts[0]

    kind = LanesType(array.dtype)
    result = types.UniTuple(kind, width) if width > 1 else kind
    return result(array, types.int64, LanesType(types.int32)), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def _gather(_: Any, array: Any, offset: Any, indices: Any) -> Any:
    return _define_gather(array, 1)


@intrinsic  # type: ignore[untyped-decorator]
def _gather_pairs(_: Any, array: Any, offset: Any, indices: Any) -> Any:
    return _define_gather(array, 2)


@intrinsic  # type: ignore[untyped-decorator]
def _select(_: Any, mask: Any, one: Any, other: Any) -> Any:
    kind = find_lanes_type(one, other) or LanesType(types.float32)
    return kind(_MASK, kind, kind), lambda _, builder, __, operands: builder.select(*operands)


@intrinsic  # type: ignore[untyped-decorator]
def _pack_mask(_: Any, mask: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(LANE_COUNT)), ir.IntType(64))

    return types.int64(_MASK), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def _convert(_: Any, lanes: Any, dtype: Any) -> Any:
    kind = LanesType(dtype.instance_type)
    return kind(lanes, dtype), lambda context, b, _, x: context.cast(b, x[0], lanes, kind)


def allocate_lanes(count: int, dtype: DTypeLike) -> LaneArray:
    """Zeros. They are aligned, since a store that crosses a cache line is much slower."""
    padded = np.zeros((count + 1) * LANE_COUNT, dtype)
    start = -(padded.ctypes.data // padded.itemsize) % LANE_COUNT
    return padded[start : start + count * LANE_COUNT].reshape(count, LANE_COUNT)


def count_vectors(size: Size) -> Size:
    """How many values of `Lanes` hold `size` numbers."""
    return -(-size // LANE_COUNT)


load = cast(Callable[[Any, int], Lanes], _load)
"""(array, index): the `index`-th run of `LANE_COUNT` elements of a C-contiguous array."""
store = cast(Callable[[Any, int, Lanes], None], _store)
"""(array, index, lanes): the inverse of `load`. It converts to the array's dtype."""
gather = cast(Callable[[Any, int, Lanes], Lanes], _gather)
"""(array, offset, indices): the elements at `offset` plus each non-negative int32 index."""
gather_pairs = cast(Callable[[Any, int, Lanes], tuple[Lanes, Lanes]], _gather_pairs)
"""As `gather`, and also the elements that follow those."""
select = cast(Callable[[Lanes, Lanes, Lanes], Lanes], _select)
"""(mask, one, other): as `np.where`. Two scalars give float32."""
pack_mask = cast(Callable[[Lanes], int], _pack_mask)
"""An integer whose bit i is lane i."""
convert = cast(Callable[[Lanes, Any], Lanes], _convert)
"""(lanes, dtype): floats, or a scalar, to `np.float32`, `np.float64` or `np.int32`."""
