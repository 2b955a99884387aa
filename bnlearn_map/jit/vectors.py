"""The two steps of counting that numba cannot vectorise by itself, spelt in LLVM's vectors."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bnlearn_map.core.arrays import Floats, UInt64s
from bnlearn_map.jit.lane_type import broadcast_value

WORDS_PER_VECTOR = 4
MAX_ROWS_PER_COUNT = 255
"""`count_bits` counts in bytes."""

_ROWS_IN_NIBBLES = 15
_SET_BITS = (
    np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable")
    .astype(np.uint32)
    .tobytes()
)
"""For each byte, eight numbers that start with the positions of its set bits."""
_LONG, _BYTE = ir.IntType(64), ir.IntType(8)
_WORDS = ir.VectorType(_LONG, WORDS_PER_VECTOR)


def _get_vector_pointer(builder: Any, data: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())


def _emit_minimum(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.icmp_signed("<", one, other), one, other)


def _add_field(builder: Any, total: Any, words: Any, shift: int, mask: int) -> None:
    """total += words >> shift & mask"""
    shifted = builder.lshr(words, _WORDS([shift] * WORDS_PER_VECTOR))
    field = builder.and_(shifted, _WORDS([mask] * WORDS_PER_VECTOR))
    builder.store(builder.add(builder.load(total), field), total)


def _allocate_zeros(builder: Any, count: int) -> list[Any]:
    totals = [cgutils.alloca_once(builder, _WORDS) for _ in range(count)]
    for total in totals:
        builder.store(_WORDS(None), total)
    return totals


def _count_in_bytes(
    builder: Any, first_word: Any, width: Any, rows: Any, start: Any, stop: Any
) -> Any:
    """Eight vectors: byte b of each word of vector k counts that word's bit 8 b + k."""
    in_bytes, step = _allocate_zeros(builder, 8), _LONG(_ROWS_IN_NIBBLES)
    with cgutils.for_range_slice(builder, start, stop, step) as (first, _):
        in_nibbles, last = (
            _allocate_zeros(builder, 4),
            _emit_minimum(builder, builder.add(first, step), stop),
        )
        with cgutils.for_range(builder, last, start=first) as loop:
            row = builder.zext(builder.load(builder.gep(rows, [loop.index])), _LONG)
            address = _get_vector_pointer(builder, first_word, builder.mul(row, width), _WORDS)
            words = builder.load(address, align=8)
            for k, total in enumerate(in_nibbles):
                _add_field(builder, total, words, k, 0x1111111111111111)
        for k, total in enumerate(in_bytes):
            _add_field(builder, total, builder.load(in_nibbles[k % 4]), k & 4, 0x0F0F0F0F0F0F0F0F)
    return [builder.load(total) for total in in_bytes]


@intrinsic  # type: ignore[untyped-decorator]
def _count_bits(
    _: Any, packed: Any, rows: Any, counts: Any, span: Any, words: Any, weight: Any
) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packed, rows, counts = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args[:3], arguments, strict=False)
        )
        start, stop = cgutils.unpack_tuple(builder, arguments[3])
        word, last_word = cgutils.unpack_tuple(builder, arguments[4])
        first_word, width = builder.gep(packed.data, [word]), builder.extract_value(packed.shape, 1)
        in_bytes = _count_in_bytes(builder, first_word, width, rows.data, start, stop)
        eight = ir.VectorType(ir.DoubleType(), 8)
        weights = broadcast_value(builder, arguments[5], 8)
        for lane_index in range(WORDS_PER_VECTOR):
            offset = builder.add(word, _LONG(lane_index))
            with builder.if_then(builder.icmp_signed("<", offset, last_word)):
                for k, vector in enumerate(in_bytes):
                    counts_in_word = builder.extract_element(vector, _LONG(lane_index))
                    counts_in_word = builder.bitcast(counts_in_word, ir.VectorType(_BYTE, 8))
                    added = builder.fmul(builder.uitofp(counts_in_word, eight), weights)
                    index = builder.add(builder.mul(offset, _LONG(64)), _LONG(8 * k))
                    target = _get_vector_pointer(builder, counts.data, index, eight)
                    builder.store(builder.fadd(builder.load(target, align=8), added), target, 8)
        return context.get_dummy_value()

    pair = types.UniTuple(types.int64, 2)
    return types.void(packed, rows, counts, pair, pair, types.float64), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def _list_equal(_: Any, keys: Any, listed: Any, start: Any, key: Any, filled: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        keys, listed = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args[:2], arguments, strict=False)
        )
        start, key, filled = arguments[2:]
        some_keys = builder.load(
            _get_vector_pointer(builder, keys, start, ir.VectorType(_BYTE, 64)), align=1
        )
        equal = builder.bitcast(
            builder.icmp_unsigned("==", some_keys, broadcast_value(builder, key, 64)), _LONG
        )
        indices = ir.VectorType(ir.IntType(32), 8)
        table = context.insert_const_bytes(builder.module, _SET_BITS, "set_bits")
        first = broadcast_value(builder, builder.trunc(start, indices.element), 8)
        for shift in range(0, 64, 8):
            byte = builder.and_(builder.lshr(equal, _LONG(shift)), _LONG(255))
            entry = _get_vector_pointer(builder, table, builder.mul(byte, _LONG(32)), indices)
            found = builder.add(
                builder.load(entry, align=1), builder.add(first, indices([shift] * 8))
            )
            builder.store(found, _get_vector_pointer(builder, listed, filled, indices), 4)
            filled = builder.add(filled, builder.ctpop(byte))
        return filled

    return types.int64(keys, listed, types.int64, types.uint8, types.int64), generate_code


count_bits = cast(
    Callable[[UInt64s, Any, Floats, tuple[int, int], tuple[int, int], float], None], _count_bits
)
"""(packed, rows, counts, (start, stop), (word, last), weight): count bits down a list of rows.

For `WORDS_PER_VECTOR` words from `word`, but none from `last` on: add `weight` to
`counts[64 * word + 8 * k + byte]` for each of `rows[start:stop]` whose `packed[row, word]` has bit
`8 * byte + k` set. It reads all those words, so `packed` needs padding after its last row.
"""
list_equal = cast(Callable[[Any, Any, int, int, int], int], _list_equal)
"""(keys, listed, start, key, filled): list which of the 64 bytes from `keys[start]` are `key`.

Their indices go to `listed` from `filled` on, and the new `filled` is returned. It writes up to
eight entries past that.
"""
