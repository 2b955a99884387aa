"""The templates of the page and the graph. Every value put into them is escaped."""

from functools import cache
from typing import TYPE_CHECKING

from bnlearn_map.report.summary import shorten_text

if TYPE_CHECKING:
    from jinja2 import Environment


def render_template(template: str, **values: object) -> str:
    return _get_environment().get_template(template).render(values)


@cache
def _get_environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bnlearn_map.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["points"] = _format_points
    environment.filters["shorten"] = shorten_text
    return environment


def _format_points(points: list[complex]) -> str:
    return " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in points)
