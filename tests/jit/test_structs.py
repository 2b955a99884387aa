"""Structs, which kernels receive as one pointer."""

import copy
import pickle

import numpy as np
import pytest

from bnlearn_map.jit.structs import get_struct_address
from bnlearn_map.scoring.dataset import build_dataset


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_points_to_its_own_arrays(clone):
    original = build_dataset(np.eye(3, dtype=np.int16), np.full(3, 2), None, None)
    get_struct_address(original)
    copied = clone(original)
    assert np.array_equal(copied.codes, original.codes)
    assert copied._words[0] == copied.codes.ctypes.data != original.codes.ctypes.data
