"""The picture of a model's graph."""

import warnings
from typing import TYPE_CHECKING

from bnlearn_map.formats.links import DEFAULT_THRESHOLD, rank_links
from bnlearn_map.model import Model
from bnlearn_map.report import drawing as style
from bnlearn_map.report.drawing import Drawing, build_drawing
from bnlearn_map.report.picture import Picture
from bnlearn_map.report.templating import render_template

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDE_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Hiragino Sans", "Arial Unicode MS")


def plot_graph(model: Model, threshold: float = DEFAULT_THRESHOLD) -> Picture:
    """The links with at least this support; with no posterior, the best network."""
    drawing = build_drawing(model, rank_links(model, threshold), [])
    return Picture(lambda: render_graph_svg(drawing), lambda: _build_figure(drawing))


def render_graph_svg(drawing: Drawing) -> str:
    return render_template("graph.svg", drawing=drawing, style=style)


def _build_figure(drawing: Drawing) -> "Figure":
    """matplotlib brings its own font, so labels show on a machine that has none."""
    from matplotlib.figure import Figure
    from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
    from matplotlib.path import Path

    figure = Figure(figsize=(drawing.size.real / 72, drawing.size.imag / 72))
    near, far = drawing.corner, drawing.corner + drawing.size
    axes = figure.add_axes((0, 0, 1, 1), xlim=(near.real, far.real), ylim=(far.imag, near.imag))
    axes.set_axis_off()
    for line in reversed(drawing.lines):
        path = Path(
            _to_coordinates(line.points), [Path.MOVETO] + [Path.CURVE4] * (len(line.points) - 1)
        )
        colour = (style.STROKE, line.opacity)
        axes.add_artist(PathPatch(path, fill=False, edgecolor=colour, linewidth=line.width))
        if line.head:
            axes.add_artist(Polygon(_to_coordinates(line.head), facecolor=colour, linewidth=0))
        if line.label:
            axes.text(
                line.label_centre.real,
                line.label_centre.imag,
                line.label,
                ha="center",
                va="center",
                color=style.STROKE,
                fontsize=style.FONT_SIZE - 2,
                bbox={"fc": "white", "lw": 0, "pad": 1},
            )
    fonts, replacements = _select_fonts(
        "".join(text for box in drawing.boxes for text in box.lines)
    )
    for box in drawing.boxes:
        corner, size, centre = _to_coordinates([box.corner, box.size, box.centre])
        axes.add_artist(
            FancyBboxPatch(
                corner, *size, "round,pad=0,rounding_size=6", fc=style.BOX_FILL, ec=style.BOX_EDGE
            )
        )
        axes.text(
            *centre,
            "\n".join(box.lines).translate(replacements),
            ha="center",
            va="center",
            color=style.TEXT_COLOUR,
            fontsize=style.FONT_SIZE - 1,
            fontfamily=fonts,
            parse_math=False,
            usetex=False,
        )
    return figure


def _select_fonts(text: str) -> tuple[list[str], dict[int, str]]:
    """The fonts to try, and a replacement for each character of `text` that none of them has."""
    from matplotlib.font_manager import findfont, get_font, get_font_names

    installed = get_font_names()
    fonts = ["DejaVu Sans", *(font for font in _WIDE_FONTS if font in installed)]
    missing = set(map(ord, text))
    for font in fonts:
        missing -= get_font(findfont(font)).get_charmap().keys()
    if missing:
        warnings.warn(
            "The PNG shows □ for characters that its fonts lack. An SVG keeps them.", stacklevel=2
        )
    return fonts, dict.fromkeys(missing, "□")


def _to_coordinates(points: list[complex]) -> list[tuple[float, float]]:
    return [(point.real, point.imag) for point in points]
