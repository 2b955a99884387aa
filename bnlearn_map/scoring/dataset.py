"""The training rows as counting needs them: weighted, and usually distinct."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Bools, Codes, Floats, Int32s, Ints, UInt64s
from bnlearn_map.jit.compiler import kernel
from bnlearn_map.jit.random import mix_bits
from bnlearn_map.jit.structs import struct

_MAX_VECTORIZED_STATES = 24
"""Up to this, a pass for each state in vector registers is faster than one scalar pass."""
_ROWS_PER_COUNT = 2**13
"""Their counts fit in 16 bits."""


@struct
class Dataset:
    """Complete rows, in descending order of weight."""

    codes: Codes
    """A numeric variable's codes are its bins."""
    weights: Ints
    n_states: Ints
    intervention_masks: Bools
    """(masks, rows): the rows in which some variable was intervened on. Mask 0 is all false."""
    mask_indices: Ints
    """The mask of each variable."""
    values: Floats
    """(numeric variables, rows). The numeric variables are the last ones."""


class RowGroups(NamedTuple):
    firsts: Ints
    """The first row of each set of equal rows."""
    totals: Ints
    """The weight of each set."""
    digests: UInt64s
    """A hash of each row."""
    group_indices: Int32s
    """The set of each row."""


def hash_rows(codes: Codes) -> tuple[UInt64s, UInt64s]:
    """Each row's hash; and its cells packed without loss, shaped (words, rows)."""
    variable_count, row_count = codes.shape
    digests = np.empty(row_count, np.uint64)
    keys = np.empty((variable_count // 4 + 1, row_count), np.uint64)
    return digests, keys[: _pack_keys(codes, keys, digests)]


def group_equal_rows(codes: Codes, weights: Ints | None = None) -> RowGroups:
    (digests, keys), n_rows = hash_rows(codes), codes.shape[1]
    totals = np.ones(n_rows, np.int64) if weights is None else weights.copy()
    firsts, slots = np.empty(n_rows, np.int64), np.zeros(2 << n_rows.bit_length(), np.int32)
    found = RowGroups(firsts, totals, digests, np.empty(n_rows, np.int32))
    count = _merge_equal(keys, slots, *found)
    return found._replace(firsts=firsts[:count], totals=totals[:count])


def find_distinct_rows(codes: Codes, weights: Ints | None) -> tuple[Ints, Ints]:
    """One of each set of equal rows and its total weight, in an order set by their cells alone."""
    firsts, totals, digests, _ = group_equal_rows(codes, weights)
    order = np.argsort(digests[firsts])
    return firsts[order], totals[order]


def build_row_keys(codes: Codes, intervened: Bools | None, values: Floats) -> Codes:
    """Codes that are equal for two rows just if all that is known of them is."""
    masks = codes[:0] if intervened is None else intervened[intervened.any(axis=1)]
    if not len(masks) + len(values):
        return codes
    bits = np.ascontiguousarray(values + 0.0)[..., None].view(np.int16).transpose(0, 2, 1)
    return np.vstack([codes, masks, *bits])


def sort_canonically(rows: Ints, codes: Codes, values: Floats, digests: UInt64s) -> Ints:
    """A permutation of `rows` that depends neither on their order nor on `values`' units."""
    if not len(values):
        return np.argsort(digests[rows])
    code_digests = hash_rows(codes)[0]
    return np.lexsort((digests[rows], values[-1, rows], values[0, rows], code_digests[rows]))


def build_dataset(
    codes: Codes,
    n_states: Ints,
    weights: Ints | None,
    intervened: Bools | None,
    values: Floats | None = None,
) -> Dataset:
    """Merge equal rows."""
    values = np.empty((0, codes.shape[1])) if values is None else values
    kept, totals, digests, _ = group_equal_rows(build_row_keys(codes, intervened, values), weights)
    if len(values):  # sums of floats depend on their order
        order = sort_canonically(kept, codes, values, digests)
        kept, totals = kept[order], totals[order]
    max_weight = totals.max()
    if max_weight > 1 or len(values):
        # numpy sorts 16-bit keys in linear time.
        sort_keys = (max_weight - totals).astype(np.uint16 if max_weight < 2**16 else np.int64)
        order = np.argsort(sort_keys, kind="stable")
        kept, totals = kept[order], totals[order]
        codes, given = np.empty((len(codes), len(kept)), np.int16), codes
        _take_rows(given, kept, codes)
    masks = index_masks(None if intervened is None else intervened[:, kept], codes.shape)
    return Dataset(codes, totals, n_states, *masks, values.take(kept, axis=1))


def select_categorical(dataset: Dataset) -> Dataset:
    """The dataset of the categorical variables alone."""
    if not len(dataset.values):
        return dataset
    kept = slice(-len(dataset.values))
    masks = dataset.intervention_masks[dataset.mask_indices[kept]]
    return build_dataset(dataset.codes[kept], dataset.n_states[kept], dataset.weights, masks)


def concatenate_datasets(parts: Sequence[Dataset]) -> Dataset:
    """The rows of several datasets that have the same variables."""
    if len(parts) == 1:
        return parts[0]
    masks = [
        part.intervention_masks[part.mask_indices] for part in parts if part.mask_indices.any()
    ]
    return build_dataset(
        np.hstack([part.codes for part in parts]),
        parts[0].n_states,
        np.concatenate([part.weights for part in parts]),
        np.hstack(masks) if masks else None,
        np.hstack([part.values for part in parts]),
    )


def index_masks(intervened: Bools | None, shape: tuple[int, ...]) -> tuple[Bools, Ints]:
    """`Dataset.intervention_masks` and `Dataset.mask_indices`, for codes of that `shape`."""
    mask_indices, masks = np.zeros(shape[0], np.int64), {bytes(shape[1]): 0}
    for column, mask in enumerate(() if intervened is None else intervened):
        mask_indices[column] = masks.setdefault(mask.tobytes(), len(masks))
    return np.array([np.frombuffer(mask, np.bool_) for mask in masks]), mask_indices


@kernel
def _take_rows(codes: Codes, kept: Ints, taken: Codes) -> None:
    for column in range(len(codes)):
        source, target = codes[column], taken[column]
        for index in range(len(kept)):
            target[index] = source[np.uint64(kept[index])]


@kernel
def _pack_keys(codes: Codes, keys: UInt64s, digests: UInt64s) -> int:
    """Pack each row, without loss, into as few keys as hold it, and hash those."""
    variable_count, n_rows = codes.shape
    key = used = 0
    for column in range(variable_count):
        union = np.int16(0)
        for row in range(n_rows):
            union = np.int16(union | codes[column, row])
        width = 1
        while np.uint16(union) >> width:
            width += 1
        if used + width > 64:
            key, used = key + 1, 0
        for row in range(n_rows):
            bits = np.uint64(np.uint16(codes[column, row])) << np.uint64(used)
            keys[key, row] = keys[key, row] | bits if used else bits
        used += width
    for row in range(n_rows):
        digests[row] = 0
    for filled in range(key + 1 if used else 0):
        for row in range(n_rows):
            digests[row] = mix_bits(digests[row] + keys[filled, row])
    return key + 1 if used else 0


@kernel
def _merge_equal(
    keys: UInt64s,
    slots: Int32s,
    firsts: Ints,
    totals: Ints,
    digests: UInt64s,
    group_indices: Int32s,
) -> int:
    """Fill the fields of `RowGroups` through a hash table. Returns the number of sets."""
    count, wrap = 0, np.uint64(len(slots) - 1)
    for row in range(len(digests)):
        slot, same = digests[row] & wrap, False
        while slots[slot] and not same:
            first = firsts[slots[slot] - 1]
            same = digests[first] == digests[row]
            for key in range(len(keys) if same else 0):
                same &= keys[key, row] == keys[key, first]
            slot = slot if same else (slot + np.uint64(1)) & wrap
        if same:
            totals[slots[slot] - 1] += totals[row]
        else:
            firsts[count], totals[count] = row, totals[row]
            count += 1
            slots[slot] = count
        group_indices[row] = slots[slot] - 1
    return count


def count_states(dataset: Dataset, offsets: Ints) -> Floats:
    """(masks, states of all variables): how often each state occurs outside each mask."""
    counts = np.zeros((len(dataset.intervention_masks), offsets[-1]))
    for mask, mask_counts in zip(dataset.intervention_masks, counts, strict=True):
        weights = np.where(mask, 0, dataset.weights)
        _count_states(dataset.codes, weights, np.flatnonzero(weights != 1), offsets, mask_counts)
    return counts


def select_own_counts(dataset: Dataset, counts: Floats) -> Floats:
    """From `count_states`, each variable's counts outside its own mask."""
    return counts[np.repeat(dataset.mask_indices, dataset.n_states), np.arange(counts.shape[1])]


@kernel
def _count_states(
    codes: Codes, weights: Ints, weighted_rows: Ints, offsets: Ints, counts: Floats
) -> None:
    """`weighted_rows` are those whose weight is not 1."""
    for column in range(len(codes)):
        own, states = counts[offsets[column] : offsets[column + 1]], codes[column]
        if len(own) > _MAX_VECTORIZED_STATES or 2 * len(weighted_rows) > len(weights):
            for row in range(len(weights)):
                own[np.uint16(states[row])] += weights[row]
            continue
        for row in weighted_rows:
            own[np.uint16(states[np.uint64(row)])] += weights[np.uint64(row)] - 1
        for start in range(0, len(states), _ROWS_PER_COUNT):
            block = states[start : start + _ROWS_PER_COUNT]
            for state in range(len(own)):
                total = np.int16(0)
                for row in range(len(block)):
                    total = np.int16(total + (block[row] == np.int16(state)))
                own[state] += total
