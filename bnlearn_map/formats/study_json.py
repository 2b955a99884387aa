"""A study as JSON data, alone or inside a saved model."""

from typing import Any

import pandas as pd

from bnlearn_map.formats.json_text import to_json_value
from bnlearn_map.formats.saved_types import SavedStudy
from bnlearn_map.model import StudyResult

_CORE_COLUMNS = ("strength", "train_map", "heldout_map", "heldout_average", "edges")


def encode_study(result: StudyResult) -> dict[str, Any]:
    return {key: to_json_value(getattr(result, key)) for key in SavedStudy.__struct_fields__}


def decode_study(saved: SavedStudy) -> StudyResult:
    sizes = None if saved.sizes is None else _decode_frame(saved.sizes)
    return StudyResult(_decode_frame(saved.table), sizes, saved.best, saved.summary, saved.settings)


def _decode_frame(records: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(records)
    for name in {*frame.columns, *_CORE_COLUMNS} - {"likelihood"}:
        frame[name] = pd.to_numeric(frame[name])
    return frame.astype({"likelihood": str})
