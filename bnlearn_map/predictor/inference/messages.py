"""A store of one row's factors and messages, and the sum-product step that makes a message."""

import math
from typing import Any

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints, UInt32s, UInt64s
from bnlearn_map.jit.compiler import inline, inline_ir
from bnlearn_map.jit.functions import compute_exp, compute_log
from bnlearn_map.jit.random import mix_bits
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.cpds.packed import PackedTables
from bnlearn_map.predictor.inference.elimination import fill_cell_map
from bnlearn_map.predictor.inference.factors import CELLS, START, STOP, Factors, fill_factor_logs
from bnlearn_map.predictor.inference.state import InferenceState

FAILED = -2
"""Returned for a message that is too large, or so small that it may have lost digits."""
_MAX_CELLS, _MAX_WIDTH = 2**12, 12
_MAX_VALUES = 2**18
_MIN_VALUE = 1e-150
_NO_RECEIVER = 2**31
_COUNT, _VALUE_COUNT, _FREE_SLOT = range(3)


@struct
class Messages:
    """A message's values are scaled to at most 1, and its first variable runs fastest."""

    n_states: Ints
    steps: UInt32s
    """By missing variable: when it is eliminated."""
    slots: UInt32s
    """A hash table of the buckets' messages, counted from 1."""
    family_messages: Ints
    """By family; -1 until it is needed."""
    keys: UInt64s
    """This and the next six fields are by message."""
    hashes: UInt64s
    receivers: UInt32s
    logs: Floats
    """The log of the scale that was taken out, of it and of the families in its bucket."""
    widths: UInt32s
    scopes: UInt32s
    offsets: UInt32s
    values: Floats
    counters: Ints
    clique: Floats
    clique_scope: UInt32s
    strides: Ints
    cell_map: UInt32s


def allocate_messages(n_states: Ints, family_count: int) -> Messages:
    n = len(n_states)
    capacity = min(4 * family_count, 2**14) + 4 * n
    receivers, widths, offsets = np.empty((3, capacity), np.uint32)
    keys, hashes = np.empty((2, capacity), np.uint64)
    return Messages(
        n_states,
        np.empty(n, np.uint32),
        np.empty(2 << capacity.bit_length(), np.uint32),
        np.empty(family_count, np.int64),
        keys,
        hashes,
        receivers,
        np.empty(capacity),
        widths,
        np.empty((capacity, _MAX_WIDTH), np.uint32),
        offsets,
        np.empty(_MAX_VALUES + _MAX_CELLS),
        np.zeros(3, np.int64),
        np.empty(_MAX_CELLS),
        np.empty(n, np.uint32),
        np.zeros(n, np.int64),
        np.empty(_MAX_CELLS, np.uint32),
    )


@inline_ir
def clear_messages(messages: Messages) -> None:
    for slot in range(len(messages.slots)):
        messages.slots[slot] = 0
    for family in range(len(messages.family_messages)):
        messages.family_messages[family] = -1
    messages.counters[_COUNT] = messages.counters[_VALUE_COUNT] = 0


@inline
def is_nearly_full(messages: Messages) -> bool:
    """Whether another network's factors and messages might not fit."""
    has_entries = messages.counters[_COUNT] + 2 * len(messages.steps) <= len(messages.keys)
    return not has_entries or 2 * messages.counters[_VALUE_COUNT] > _MAX_VALUES


@inline
def find_message(messages: Messages, key: np.uint64) -> int:
    """The message of the bucket with this key, or -1."""
    slots, mask = messages.slots, np.uint64(len(messages.slots) - 1)
    slot = key & mask
    while slots[slot] and messages.keys[np.uint64(slots[slot] - 1)] != key:
        slot = (slot + np.uint64(1)) & mask
    messages.counters[_FREE_SLOT] = slot
    return int(slots[slot]) - 1


@inline
def _append_message(messages: Messages, scope: UInt32s, cell_count: Any, log: float) -> np.uint64:
    """Its values have been written at the end of `values`."""
    message, receiver = np.uint64(messages.counters[_COUNT]), np.uint32(_NO_RECEIVER)
    for index in range(len(scope)):
        messages.scopes[message, index] = scope[index]
        receiver = min(receiver, messages.steps[scope[index]])
    messages.widths[message], messages.receivers[message] = len(scope), receiver
    messages.logs[message], messages.offsets[message] = log, messages.counters[_VALUE_COUNT]
    messages.counters[_COUNT] += 1
    messages.counters[_VALUE_COUNT] += cell_count
    return message


@inline_ir
def get_family_message(
    tables: PackedTables,
    inference: InferenceState,
    factors: Factors,
    messages: Messages,
    family: int,
) -> int:
    if messages.family_messages[family] < 0:
        scope = factors.columns[factors.fields[family, START] : factors.fields[family, STOP]]
        cell_count, offset = factors.fields[family, CELLS], messages.counters[_VALUE_COUNT]
        if cell_count > _MAX_CELLS or len(scope) > _MAX_WIDTH or offset > _MAX_VALUES:
            return FAILED
        values, peak = messages.values[offset : offset + cell_count], -math.inf
        fill_factor_logs(tables, inference, family, scope, values)
        for value in values:
            peak = max(peak, value)
        for cell in range(cell_count):
            values[cell] = compute_exp(values[cell] - peak)
        messages.family_messages[family] = _append_message(messages, scope, cell_count, peak)
    return int(messages.family_messages[family])


@inline_ir
def _list_clique(messages: Messages, column: int, inputs: UInt32s) -> tuple[int, int]:
    """The variables of `inputs`, with `column` first. Returns their number and their cells'."""
    scope, is_listed = messages.clique_scope, messages.strides
    scope[0], is_listed[column], width, cell_count = column, 1, 1, messages.n_states[column]
    for message in inputs:
        for index in range(messages.widths[message]):
            other = messages.scopes[message, index]
            if not is_listed[other]:
                scope[np.uint64(width)], is_listed[other], width = other, 1, width + 1
                cell_count = min(cell_count * messages.n_states[other], _MAX_CELLS + 1)
    for index in range(width):
        is_listed[scope[index]] = 0
    return width, cell_count


@inline_ir
def _multiply_inputs(messages: Messages, inputs: UInt32s, width: int, cell_count: int) -> None:
    clique, scope, values = messages.clique, messages.clique_scope[:width], messages.values
    size = np.uint64(messages.n_states[scope[0]])
    for state in range(size):
        clique[state] = 1.0
    for message in inputs:  # most are over the first variable alone
        for state in range(size if messages.widths[message] == 1 else np.uint64(0)):
            clique[state] *= values[messages.offsets[message] + state]
    for cell in range(size, np.uint64(cell_count)):
        clique[cell] = clique[cell - size]
    for message in inputs:
        if messages.widths[message] > 1:
            own, offset = (
                messages.scopes[message, : messages.widths[message]],
                messages.offsets[message],
            )
            fill_cell_map(scope, own, messages.n_states, messages.strides, messages.cell_map)
            for cell in range(cell_count):
                clique[cell] *= values[offset + messages.cell_map[cell]]


@inline_ir
def compute_message(
    messages: Messages, bucket: tuple[np.uint64, int, bool], inputs: UInt32s, log: float
) -> int:
    """Make the message that `find_message` has just missed.

    `bucket` is its key, its variable, and whether that is kept. If so, the values add up to 1.
    """
    key, column, is_kept = bucket
    width, cell_count = _list_clique(messages, column, inputs)
    offset = messages.counters[_VALUE_COUNT]
    if cell_count > _MAX_CELLS or width > _MAX_WIDTH or offset > _MAX_VALUES:
        return FAILED
    _multiply_inputs(messages, inputs, width, cell_count)
    size, values = np.uint64(1 if is_kept else messages.n_states[column]), messages.values[offset:]
    cell, count, total, least = np.uint64(0), np.uint64(0), 0.0, math.inf
    while cell < np.uint64(cell_count):
        value = 0.0
        for state in range(size):
            value += messages.clique[cell + state]
        values[count], total, least = value, total + value, min(least, value)
        cell, count = cell + size, count + np.uint64(1)
    if least < _MIN_VALUE:
        return FAILED
    for index in range(count):
        values[index] *= 1 / total
    scope = messages.clique_scope[1:width]
    message = _append_message(messages, scope, np.int64(count), log + compute_log(total))
    messages.keys[message], messages.hashes[message] = key, mix_bits(key)
    messages.slots[messages.counters[_FREE_SLOT]] = message + np.uint64(1)
    return int(messages.counters[_COUNT]) - 1
