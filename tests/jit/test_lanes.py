import math

import numpy as np
import pytest

from bnlearn_map.jit.compiler import kernel
from bnlearn_map.jit.functions import compute_exp32, compute_log32
from bnlearn_map.jit.lane_type import LANE_COUNT
from bnlearn_map.jit.lanes import (
    allocate_lanes,
    convert,
    gather,
    gather_pairs,
    load,
    pack_mask,
    select,
    store,
)


@kernel
def evaluate_operations(operands, table, results):
    x, y = load(operands, 0), load(operands, 1)
    indices, single = convert(np.floor(abs(x)), np.int32), convert(abs(x), np.float32)
    store(results, 0, 2 - x * y / 3 + -x)
    store(results, 1, min(x, 0.5) + max(y, x) + math.sqrt(abs(y)))
    store(results, 2, select((x < y) & ~(x >= 1) | (y > 4) | math.isnan(x), x, 7))
    store(results, 3, gather(table, 2, indices))
    store(results, 4, gather_pairs(table, 2, indices)[1] - gather_pairs(table, 1, indices)[0])
    store(results, 5, compute_exp32(-single) + compute_log32(single) * y)
    return pack_mask(x <= y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lanes_compute_what_numpy_does(dtype):
    rng = np.random.default_rng(0)
    x, y = operands = rng.uniform(-6, 6, (2, LANE_COUNT)).astype(dtype)
    table, results = rng.normal(size=9).astype(dtype), allocate_lanes(6, dtype)
    mask, indices = evaluate_operations(operands, table, results), abs(x).astype(int)
    expected = [
        2 - x * y / 3 - x,
        np.minimum(x, 0.5) + np.maximum(x, y) + np.sqrt(abs(y)),
        np.where((x < y) & (x < 1) | (y > 4), x, 7),
        table[indices + 2],
        table[indices + 3] - table[indices + 1],
    ]
    assert results[:5] == pytest.approx(np.array(expected), abs=100 * float(np.finfo(dtype).eps))
    assert results[5] == pytest.approx(np.exp(-abs(x)) + np.log(abs(x)) * y, abs=1e-5)
    assert mask == sum(2**lane for lane in range(LANE_COUNT) if x[lane] <= y[lane])
    assert results.ctypes.data % results[0].nbytes == 0
