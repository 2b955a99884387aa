"""Python values as strict JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def to_json_value(value: object) -> Any:
    """`value` in JSON's own types: NaN and infinities become None, anything unusual its text."""
    if isinstance(value, np.bool_ | np.integer | np.floating | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or value is pd.NA:
        return None
    if isinstance(value, pd.DataFrame):
        return to_json_value(value.to_dict("records"))
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    return value if isinstance(value, str | int) else str(value)


def format_compact_json(data: object) -> str:
    """ASCII on one line. `data` must be plain already."""
    return json.dumps(data, allow_nan=False, separators=(",", ":"))
