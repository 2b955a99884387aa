"""Writing imputed values into a column."""

from typing import Any

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import Bools


def fill_missing(column: "pd.Series[Any]", is_missing: Bools, values: Any) -> Any:
    """`column` with `values` in its missing cells. The dtype is kept if that changes no value."""
    cells: Any = column.array.copy()
    listed = pd.Series(values).tolist()
    if isinstance(cells, pd.Categorical):
        declared = set(cells.categories)
        cells = cells.add_categories([v for v in dict.fromkeys(listed) if v not in declared])
    elif is_missing.all():
        return values
    try:
        cells[is_missing] = listed
        if cells[is_missing].tolist() == listed:
            return pd.Series(cells, column.index, column.dtype if column.dtype == object else None)
    except (TypeError, ValueError, OverflowError, NotImplementedError):
        pass
    objects = column.to_numpy(object, copy=True)
    objects[is_missing] = np.fromiter(listed, object)
    return pd.Series(objects, column.index, object).infer_objects()
