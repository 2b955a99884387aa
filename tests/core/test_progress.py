import pandas as pd
import pytest

import bnlearn_map as bm


def test_progress_must_be_callable():
    with pytest.raises(bm.InputError, match="progress"):
        bm.learn(pd.DataFrame({"a": [0, 1]}), progress=3)
