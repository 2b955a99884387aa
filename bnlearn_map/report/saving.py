"""Writing a model or a study in the format that a file's extension names."""

import json
from collections.abc import Callable

import pandas as pd

from bnlearn_map.formats.csv_text import format_csv_bytes
from bnlearn_map.formats.exchange import format_bif, format_net, format_xmlbif
from bnlearn_map.formats.files import STUDY_EXTENSIONS, FilePath, check_output, write_atomically
from bnlearn_map.formats.graph_files import encode_graphml, format_dot
from bnlearn_map.formats.labelled import build_edge_frame
from bnlearn_map.formats.saved import Kind, encode_saved_model
from bnlearn_map.formats.study_json import encode_study
from bnlearn_map.model import Model, StudyResult
from bnlearn_map.report.graph_plot import plot_graph
from bnlearn_map.report.page import render_report, render_study_report
from bnlearn_map.report.reproduce import Invocation
from bnlearn_map.report.study_plot import plot_study


def save_model(model: Model, kind: Kind, path: FilePath) -> None:
    writers: dict[str, Callable[[], bytes]] = {
        ".json": lambda: encode_saved_model(model, kind),
        ".html": lambda: render_report(model, model.study),
        ".svg": lambda: plot_graph(model).svg.encode(),
        ".png": lambda: plot_graph(model).png,
        ".csv": lambda: format_csv_bytes(build_edge_frame(model)),
        ".dot": lambda: format_dot(model).encode(),
        ".graphml": lambda: encode_graphml(model),
        ".bif": lambda: format_bif(model).encode(),
        ".xmlbif": lambda: format_xmlbif(model).encode(),
        ".bifxml": lambda: format_xmlbif(model).encode(),
        ".net": lambda: format_net(model).encode(),
    }
    write_atomically(path, writers[check_output(path)]())


def _join_tables(result: StudyResult) -> pd.DataFrame:
    """`sizes` repeats the rows of `table`."""
    rows = pd.concat([result.table, result.sizes])
    return rows.drop_duplicates(None if result.sizes is None else list(result.sizes))


def save_study(
    result: StudyResult,
    path: FilePath,
    model: Model | None = None,
    invocation: Invocation | None = None,
) -> None:
    """With a `model`, the HTML report shows it as well; with `invocation`, how to rerun."""
    writers: dict[str, Callable[[], bytes]] = {
        ".json": lambda: f"{json.dumps(encode_study(result), indent=2)}\n".encode(),
        ".html": lambda: render_study_report(result, model, invocation),
        ".svg": lambda: plot_study(result).svg.encode(),
        ".png": lambda: plot_study(result).png,
        ".csv": lambda: format_csv_bytes(_join_tables(result)),
    }
    write_atomically(path, writers[check_output(path, STUDY_EXTENSIONS)]())
