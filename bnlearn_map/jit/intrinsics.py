"""Machine instructions that numba does not expose. They work inside kernels only."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bnlearn_map.jit.lane_type import call_llvm, find_lanes_type, match_shape

Number = TypeVar("Number")


def _define_instruction(signature: Any, emit_instructions: Callable[[Any, Any], Any]) -> Any:
    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return emit_instructions(builder, arguments)

    return signature, generate_code


@intrinsic  # type: ignore[untyped-decorator]
def _reinterpret_as_int(_: Any, number: Any) -> Any:
    return _define_instruction(
        types.int64(types.float64), lambda b, x: b.bitcast(x[0], ir.IntType(64))
    )


@intrinsic  # type: ignore[untyped-decorator]
def _reinterpret_as_float(_: Any, bits: Any) -> Any:
    return _define_instruction(
        types.float64(types.int64), lambda b, x: b.bitcast(x[0], ir.DoubleType())
    )


@intrinsic  # type: ignore[untyped-decorator]
def _find_lowest_bit(_: Any, word: Any) -> Any:
    return _define_instruction(types.int64(word), lambda b, x: b.cttz(x[0], ir.IntType(1)(0)))


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    scalar = types.float32 if a == b == c == types.float32 else types.float64
    kind = find_lanes_type(a, b, c) or scalar
    return _define_instruction(kind(kind, kind, kind), lambda b, x: call_llvm("fmuladd", b, *x))


@intrinsic  # type: ignore[untyped-decorator]
def _select_maximum(_: Any, a: Any, b: Any) -> Any:
    return _define_instruction(a(a, a), lambda b, x: call_llvm("maxnum", b, *x))


@intrinsic  # type: ignore[untyped-decorator]
def _raise_two_to(_: Any, exponent: Any) -> Any:
    def emit_instructions(builder: Any, arguments: Any) -> Any:
        word = match_shape(ir.IntType(32), arguments[0])
        biased = builder.add(builder.fptosi(arguments[0], word), word(127))
        return builder.bitcast(builder.shl(biased, word(23)), arguments[0].type)

    kind = find_lanes_type(exponent) or types.float32
    return _define_instruction(kind(kind), emit_instructions)


@intrinsic  # type: ignore[untyped-decorator]
def _get_exponent32(_: Any, number: Any) -> Any:
    def emit_instructions(builder: Any, arguments: Any) -> Any:
        word = match_shape(ir.IntType(32), arguments[0])
        biased = builder.lshr(builder.bitcast(arguments[0], word), word(23))
        return builder.sitofp(builder.sub(biased, word(127)), arguments[0].type)

    kind = find_lanes_type(number) or types.float32
    return _define_instruction(kind(kind), emit_instructions)


@intrinsic  # type: ignore[untyped-decorator]
def _call_address(_: Any, address: Any, arguments: Any) -> Any:
    def generate_code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, list(arguments)
        shape = convention.get_function_type(types.int64, kinds)
        function = builder.inttoptr(values[0], shape.as_pointer())
        passed = cgutils.unpack_tuple(builder, values[1])
        return convention.call_function(builder, function, types.int64, kinds, passed)[1]

    return types.int64(address, arguments), generate_code


call_address = cast(Callable[[int, tuple[Any, ...]], int], _call_address)
"""Call the kernel at an address from `compiled.get_address`, with exactly its argument types."""
reinterpret_as_int = cast(Callable[[float], int], _reinterpret_as_int)
reinterpret_as_float = cast(Callable[[int], float], _reinterpret_as_float)
find_lowest_bit = cast(Callable[[Any], int], _find_lowest_bit)
"""The position of the lowest set bit of a 64-bit word; 64 if there is none."""
raise_two_to = cast(Callable[[Any], Any], _raise_two_to)
"""2 to a whole power from -126 to 127. Both are float32."""
get_exponent32 = cast(Callable[[Any], Any], _get_exponent32)
"""The floor of the base-2 logarithm of a positive number. Both are float32."""
select_maximum = cast(Callable[[Number, Number], Number], _select_maximum)
"""Of two floats. `x[i] = max(x[i], y)` compiles to a masked store, which is slow on AMD cores."""
multiply_add = cast(Callable[[Number, Number, Number], Number], _multiply_add)
"""a · b + c; in single precision if all three are."""
