"""The forecast command."""

from typing import Any

import pandas as pd

from bnlearn_map.api.loading import load
from bnlearn_map.cli import parsing
from bnlearn_map.cli.compiling import announce_compiling
from bnlearn_map.cli.guards import check_outputs
from bnlearn_map.cli.model_commands import print_csv
from bnlearn_map.data.options import TableOptions
from bnlearn_map.readers.reader import read_chunks


def print_forecast(
    path: str, history: str, steps: int, level: float, seed: int, reading: dict[str, Any]
) -> None:
    check_outputs([path, history])
    model = load(path)
    options = TableOptions(**parsing.parse_options(reading))
    rows: pd.DataFrame = next(read_chunks(history, options, model.settings))  # lags: one chunk
    with announce_compiling():
        forecast = model.forecast(rows, steps, level, seed=seed)
    print_csv([forecast])
