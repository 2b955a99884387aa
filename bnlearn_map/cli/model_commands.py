"""The commands that use a saved model. Rows stream through, a chunk at a time."""

import io
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bnlearn_map.api.learned import Learned
from bnlearn_map.api.loading import load
from bnlearn_map.api.queries import compute_tail_levels
from bnlearn_map.cli import parsing
from bnlearn_map.cli.compiling import announce_compiling
from bnlearn_map.cli.guards import check_outputs
from bnlearn_map.cli.terminal import print_lines, print_message
from bnlearn_map.core.checks import check_integer
from bnlearn_map.data.options import TableOptions
from bnlearn_map.data.schema import UnseenWarning
from bnlearn_map.data.text_format import FILE_METADATA, format_unambiguous_number
from bnlearn_map.formats.csv_text import write_csv
from bnlearn_map.predictor.mixture import find_most_probable_state
from bnlearn_map.readers.reader import read_chunks

CELLS_PER_SAMPLE_CHUNK = 4_000_000
"""How many cells are drawn at a time."""


def predict(path: str, rows: str, target: str, level: float, reading: dict[str, Any]) -> None:
    check_outputs([path, rows])
    model = load(path)
    schema = model._model.schema
    variable = schema.columns[schema.index(target)]  # refused before any row is read
    compute_tail_levels(level)

    def estimate_chunk(chunk: pd.DataFrame) -> pd.DataFrame:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UnseenWarning)  # `predict` counts the same cells
            interval = model.predict_interval(chunk, target, level)
        return pd.concat([model.predict(chunk, target), interval], axis=1)

    def answer_chunk(chunk: pd.DataFrame) -> pd.DataFrame:
        table = model.predict_proba(chunk, target)
        name, states = table.columns.name, table.columns
        table.columns = pd.Index([f"P({name}={state})" for state in states])
        table.insert(0, name, states.take(find_most_probable_state(table.to_numpy())))
        return table

    answer = estimate_chunk if variable.is_numeric else answer_chunk
    print_csv(_answer_chunks(model, rows, reading, answer))


def impute(path: str, rows: str, reading: dict[str, Any]) -> None:
    check_outputs([path, rows])
    model = load(path)

    def answer_chunk(chunk: pd.DataFrame) -> pd.DataFrame:
        filled, file = model.impute(chunk), chunk.attrs.get(FILE_METADATA)
        if file is not None:
            format_cell = partial(_format_cell, decimal=file.text_format.decimal or ".")
            for name in filled.columns[filled.dtypes != chunk.dtypes]:
                filled[name] = filled[name].map(format_cell)
            filled.attrs[FILE_METADATA] = file
        return filled

    print_csv(_answer_chunks(model, rows, reading, answer_chunk))


def _format_cell(cell: object, decimal: str) -> object:
    """An imputed number takes the file's decimal mark."""
    return format_unambiguous_number(cell, decimal) if isinstance(cell, float) else cell


def sample(path: str, rows: int, seed: int, texts: Sequence[str], settings: Sequence[str]) -> None:
    check_integer("--rows", rows, 0)
    check_integer("--seed", seed, 0)
    check_outputs([path])
    model = load(path)
    given, do = (parsing.parse_conditions(own, model._model.schema) for own in (texts, settings))
    step = max(1, CELLS_PER_SAMPLE_CHUNK // len(model.columns))

    def draw_chunks() -> Iterator[pd.DataFrame]:
        yield (first := model.sample(min(rows, step), seed, given=given, do=do))
        for note in first.attrs.get("notes", ()):
            print_message(note)
        seeds = np.random.default_rng(seed)
        for start in range(step, rows, step):
            yield model.sample(
                min(rows - start, step), int(seeds.integers(2**62)), given=given, do=do
            )

    print_csv(draw_chunks())


def find_anomalies(path: str, rows: str, top: int, reading: dict[str, Any]) -> None:
    check_integer("--top", top, 1)
    check_outputs([path, rows])
    model, least_likely = load(path), None
    with announce_compiling():
        for found in _answer_chunks(model, rows, reading, model.find_anomalies):
            joined = pd.concat([least_likely, found.head(top)])
            least_likely = joined.sort_values("log_likelihood", kind="stable").head(top)
    if least_likely is not None:
        least_likely.index += 1
        print_csv([least_likely.rename_axis("row").reset_index()])


def _answer_chunks(
    model: Learned,
    rows: str,
    reading: dict[str, Any],
    answer: Callable[[pd.DataFrame], pd.DataFrame],
) -> Iterator[pd.DataFrame]:
    """`answer` of each chunk. Unseen values are counted over the file and reported once."""
    unseen = Counter[Hashable]()
    for chunk in read_chunks(rows, TableOptions(**parsing.parse_options(reading)), model.settings):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UnseenWarning)
            result = answer(chunk)
        for warning in caught:
            if isinstance(warning.message, UnseenWarning):
                unseen.update(warning.message.counts)
            else:
                warnings.warn(warning.message, stacklevel=1)
        yield result
    if unseen:
        warnings.warn(UnseenWarning(unseen), stacklevel=1)


def print_csv(chunks: Iterable[pd.DataFrame]) -> None:
    """A file or a pipe gets each cell as it is; a terminal gets no control characters."""
    with announce_compiling():
        for number, chunk in enumerate(chunks):
            # Beside commas, an unparsed cell such as 1,654 would be read back as 1654.
            file = chunk.attrs.get(FILE_METADATA)
            separator = "," if file is None or file.text_format.decimal == "." else ";"
            if sys.stdout.isatty():
                write_csv(chunk, text := io.StringIO(), number == 0, separator)
                print_lines(*text.getvalue().split("\n")[:-1])
            else:
                write_csv(chunk, sys.stdout, number == 0, separator)
