"""A picture that shows in a notebook and saves as SVG or PNG."""

import io
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from bnlearn_map.formats.files import PICTURE_EXTENSIONS, FilePath, check_output, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PIXELS = 30_000_000
_MAX_SIDE_PIXELS = 30_000


class Picture:
    """Each form is rendered on first use."""

    def __init__(self, svg: Callable[[], str], figure: Callable[[], "Figure"]) -> None:
        self._svg = svg
        self._figure = figure

    @cached_property
    def svg(self) -> str:
        return self._svg()

    @cached_property
    def png(self) -> bytes:
        figure = self._figure()
        width, height = figure.get_size_inches()
        dpi = min(
            144, (_MAX_PIXELS / (width * height)) ** 0.5, _MAX_SIDE_PIXELS / max(width, height)
        )
        stream = io.BytesIO()
        figure.savefig(stream, format="png", dpi=dpi, facecolor="white")
        return stream.getvalue()

    def save(self, path: FilePath) -> None:
        """Write the picture as .svg or .png."""
        is_svg = check_output(path, PICTURE_EXTENSIONS) == ".svg"
        write_atomically(path, self.svg.encode() if is_svg else self.png)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<Picture: it shows in a notebook; .save(path) writes .svg or .png>"
