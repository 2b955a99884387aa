"""How a posterior and a network show in a notebook."""

from bnlearn_map.formats.links import DEFAULT_THRESHOLD
from bnlearn_map.model import Model
from bnlearn_map.report import summary
from bnlearn_map.report.graph_plot import plot_graph
from bnlearn_map.report.templating import render_template

_MAX_LINKS = 15
_MAX_DRAWN_VARIABLES = 200
"""A larger graph is slow to lay out and unreadable in a cell."""


def render_notebook_html(model: Model) -> str:
    """A fragment with no script or style sheet, which notebooks would strip."""
    rows = summary.build_link_rows(model, DEFAULT_THRESHOLD)
    is_drawn = len(model.schema.columns) <= _MAX_DRAWN_VARIABLES
    return render_template(
        "notebook.html",
        sentences=summary.build_summary_sentences(model),
        warnings=model.diagnostics["warnings"],
        graph=plot_graph(model).svg if is_drawn else "",
        headings=summary.LINK_HEADINGS,
        rows=rows[:_MAX_LINKS] if model.diagnostics["posterior"] != "none" else [],
        omitted_count=max(0, len(rows) - _MAX_LINKS),
    )
