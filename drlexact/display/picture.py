"""A figure that can be saved as SVG, PNG or DOT, and that shows in a notebook."""

import io
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, NamedTuple

from drlexact.errors import InputError, require_extra
from drlexact.exact.rationals import Floats
from drlexact.files.kinds import DOT_ENDING, FIGURE_MARK, SVG_ENDING
from drlexact.files.replacing import replacing, require_writable
from drlexact.inputs.streams import FilePath

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FIGURE_SUFFIXES = (".svg", ".png", ".dot")
_POINTS_PER_INCH = 72

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart. Shape or
# dashes repeat whatever a colour says.
BLUE, VERMILION, GREEN = "#0072B2", "#D55E00", "#009E73"
ORANGE, PURPLE, SKY = "#E69F00", "#CC79A7", "#56B4E9"
GREY = "#777777"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
_LINES = list(zip((BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY), _DASHES))
MOST_LINES = len(_LINES)
_STYLE: Any = {
    "text.parse_math": False,  # A name with $ in it stays text.
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "drlexact",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_DRAWING = RLock()


def line_style(number: int) -> dict[str, Any]:
    return dict(zip(("color", "linestyle"), _LINES[number % MOST_LINES]))


class Spots(NamedTuple):
    """Where a figure shows the states, so that a page can let the reader choose one."""

    axes: "Axes"
    places: Floats  # A point of `axes` for each state; NaN for one that is not shown.
    radius: float  # Half the width of a state, in the same units.


@dataclass(frozen=True, repr=False)
class Picture:
    """A figure that can be saved, and that shows in a notebook. All but DOT needs the `plot` extra.

    Attributes:
        caption: What the figure shows, in a sentence or two.
        draw: A function that draws it onto a Matplotlib figure.
        graphviz: A function that gives it in Graphviz's DOT language, or None.

    >>> import drlexact as dx
    >>> dx.diagram(dx.load("example:two_doors")).dot()[:9]
    'digraph {'
    """

    caption: str
    draw: Callable[["Figure"], Spots | None]
    graphviz: Callable[[], str] | None = None

    def svg(self) -> str:
        """The figure as SVG, in which names stay text."""
        return drawing_of(self).svg + SVG_ENDING

    def png(self) -> bytes:
        """The figure as a PNG image."""
        return _rendered(self, "png", {"Software": FIGURE_MARK})[0]

    def dot(self) -> str:
        """A diagram of states in Graphviz's DOT language."""
        if self.graphviz is None:
            raise InputError("only a diagram has a DOT form; save this figure as .svg or .png")
        return self.graphviz() + DOT_ENDING

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Write a .svg, .png or .dot file. Without `force`, it replaces only one of its own."""
        require_writable(path, "figure", force=force)
        forms: list[Callable[[], str | bytes]] = [self.svg, self.png, self.dot]
        if (suffix := Path(path).suffix.lower()) not in FIGURE_SUFFIXES:
            raise InputError(f"{path}: the name must end in one of {', '.join(FIGURE_SUFFIXES)}")
        content = forms[FIGURE_SUFFIXES.index(suffix)]()
        with replacing(path, "figure", force=force, binary=isinstance(content, bytes)) as file:
            file.write(content)

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        return f"<Picture: {self.caption}>"


class Drawing(NamedTuple):
    """A picture as a page shows it."""

    svg: str
    caption: str
    width_in_ems: float  # Its width, in units of its smallest text.
    spots: dict[str, Any] | None  # The `x`, `y` and `radius` of its states, in the SVG's units.


def drawing_of(picture: Picture) -> Drawing:
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    image, figure, spots = _rendered(picture, "svg", no_metadata)
    from matplotlib.text import Text

    least = min(float(text.get_fontsize()) for text in figure.findobj(Text))
    return Drawing(
        image[image.index(b"<svg") :].decode(),
        picture.caption,
        round(figure.get_figwidth() * _POINTS_PER_INCH / least, 1),
        None if spots is None else _in_points(spots),
    )


def _in_points(spots: Spots) -> dict[str, Any]:
    figure: Any = spots.axes.figure
    to_inches = spots.axes.transData + figure.dpi_scale_trans.inverted()
    across, up = to_inches.transform(spots.places).T * _POINTS_PER_INCH
    left, right = to_inches.transform([(0, 0), (spots.radius, 0)])[:, 0] * _POINTS_PER_INCH
    down = figure.get_figheight() * _POINTS_PER_INCH - up
    x, y = (
        [None if math.isnan(z) else round(z, 1) for z in axis.tolist()] for axis in (across, down)
    )
    return {"x": x, "y": y, "radius": round(right - left, 1)}


def _rendered(
    picture: Picture, form: str, metadata: dict[str, Any]
) -> tuple[bytes, "Figure", Spots | None]:
    require_extra("matplotlib", "plot")
    from matplotlib.figure import Figure

    with _styled():
        figure = Figure(figsize=(7.5, 3.6), layout="constrained")
        spots = picture.draw(figure)
        figure.savefig(image := io.BytesIO(), format=form, dpi=130, metadata=metadata)
    return image.getvalue(), figure, spots


@contextmanager
def _styled() -> Iterator[None]:
    """Matplotlib has one set of settings for the whole process, so threads draw one at a time."""
    from matplotlib import rcParams

    # A glyph that the font lacks, or a crowded layout, is no reason to print anything.
    with _DRAWING, warnings.catch_warnings(action="ignore", category=UserWarning):
        # `rc_context` would also undo whatever else another thread sets in the meantime.
        earlier: Any = {key: rcParams[key] for key in _STYLE}
        rcParams.update(_STYLE)
        try:
            yield
        finally:
            rcParams.update(earlier)
