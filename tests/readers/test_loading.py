"""Tables of other libraries."""

import numpy as np
import polars
import pyarrow
import pytest

import bnlearn_map as bm
from tests.support.models import make_binary_frame

FRAME = make_binary_frame("abc").assign(d=lambda frame: frame["a"])
CONVERSIONS = {
    "polars": polars.from_pandas,
    "polars categorical": lambda frame: polars.from_pandas(frame).cast(polars.Categorical),
    "arrow": pyarrow.Table.from_pandas,
    "structured": lambda frame: frame.to_records(index=False),
}


@pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)
def test_a_table_gives_the_result_of_its_dataframe(convert):
    expected, posterior = bm.learn(FRAME), bm.learn(convert(FRAME))
    assert posterior.edges.equals(expected.edges)
    assert posterior.predict_proba(convert(FRAME), "d").equals(expected.predict_proba(FRAME, "d"))


def test_the_columns_of_an_array_are_numbered():
    array = FRAME.to_numpy(str)
    assert bm.fit(array, [(0, 3)]).predict(array, 3).tolist() == FRAME["d"].tolist()


@pytest.mark.parametrize("data", [np.zeros(3), polars.Series([1]), FRAME["a"], [[1]]])
def test_what_is_no_table_is_refused(data):
    with pytest.raises(bm.InputError):
        bm.learn(data)
