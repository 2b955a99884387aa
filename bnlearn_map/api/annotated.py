"""pandas results that print the sentences in `attrs["notes"]` below their numbers."""

from html import escape
from typing import Any

import pandas as pd


class AnnotatedSeries(pd.Series):
    def __repr__(self) -> str:
        return "\n".join([repr(pd.Series(self)), *self.attrs.get("notes", ())])


class AnnotatedFrame(pd.DataFrame):
    def __repr__(self) -> str:
        return "\n".join([repr(pd.DataFrame(self)), *self.attrs.get("notes", ())])

    def _repr_html_(self) -> str:
        notes = (f"<p>{escape(note)}</p>" for note in self.attrs.get("notes", ()))
        return "".join([pd.DataFrame(self).to_html(), *notes])


def attach_notes(result: "pd.Series[Any] | pd.DataFrame", notes: list[str]) -> Any:
    if not notes:
        return result
    annotated = AnnotatedSeries(result) if isinstance(result, pd.Series) else AnnotatedFrame(result)
    annotated.attrs["notes"] = notes
    return annotated
