"""The value that figures show for each state, and its colour: from light (worst) to dark (best)."""

from textwrap import fill
from typing import TYPE_CHECKING

import gmpy2
import numpy as np

from drlexact.display import possible
from drlexact.display.labels import brief
from drlexact.exact.enclosure import Enclosure
from drlexact.exact.rationals import Floats, Indices, Rationals, distinct, objects
from drlexact.model.view import RowView
from drlexact.planning.figures import best_answers, nominal_title
from drlexact.results.wording import cell
from drlexact.solver.solution import solve

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.figure import Figure

# Black text can be read on both.
_LIGHT, _DARK = np.array([250, 248, 235]), np.array([118, 172, 216])
_BITS = 256
_LETTERS_PER_INCH = 12
_INFINITE_MARGIN = 0.15  # The part of the scale that sets an infinite total apart.


def shade(level: float) -> str:
    return "#" + bytes(np.rint(_LIGHT + (_DARK - _LIGHT) * level).astype(np.uint8)).hex()


def colour_map() -> "Colormap":
    from matplotlib.colors import LinearSegmentedColormap

    colours = LinearSegmentedColormap.from_list("gain", [shade(0), shade(1)])
    return colours.with_extremes(bad="white")


class Shades:
    """What the objective asks of each state: its gain, probability, cost or total.

    Attributes:
        noun: The word for that value.
        scale: What the shades stand for. Bounds have no one shade, so it may be the nominal value.
        scope: What the bounds and verdicts of an uncertain model are true of.
        levels: For each state, from 0 for the worst value to 1 for the best.
    """

    def __init__(self, view: RowView) -> None:
        self._view, self.noun = view, view.objective.answer_noun
        self.scale, self.scope = nominal_title(view, self.noun), possible.scope(view)
        gains = possible.ends_of(view, solve(view).state_gains)[0]
        if view.objective.deadline or not view.objective.is_total:
            self.levels = _spread(gains)
            return
        solve(view).totals.require_all()
        self.levels = (gains > 0).astype(float)
        if (is_finite := gains == 0).any():
            low = _INFINITE_MARGIN if (gains < 0).any() else 0
            high = 1 - _INFINITE_MARGIN if (gains > 0).any() else 1
            self.levels[is_finite] = low + (high - low) * _spread(solve(view).biases[is_finite])

    def label(self, state: int) -> str:
        """The value, or its bounds, in the user's sign."""
        return brief(best_answers(self._view).shown(state))

    def span(self, states: Indices) -> str:
        """The least and the greatest value that any of these states may have."""
        view, answers = self._view, best_answers(self._view)
        if view.is_uncertain:
            lower, upper = (end[states] for end in possible.signed_ends(view, answers.ends()))
            return brief(Enclosure(lower.min(), upper.max()))
        levels = view.objective.signed(self.levels[states])
        ends = (self.label(states[end]) for end in (levels.argmin(), levels.argmax()))
        return " to ".join(dict.fromkeys(ends))

    def add_scale(self, figure: "Figure", axes: "Axes") -> None:
        from matplotlib.cm import ScalarMappable

        if self.scope:
            axes.set_title(fill(self.scope, int(_LETTERS_PER_INCH * figure.get_figwidth())), size=8)
            figure.set_figheight(figure.get_figheight() + 0.3)
        nominal = best_answers(self._view).nominal
        ends = [nominal(int(state)) for state in (self.levels.argmin(), self.levels.argmax())]
        if ends[0] != ends[1]:
            scale = ScalarMappable(cmap=colour_map())
            bar = figure.colorbar(scale, ax=axes, shrink=0.6, label=self.scale)
            texts = list(map(brief, ends))
            bar.set_ticks([0, 1], labels=texts if texts[0] != texts[1] else list(map(cell, ends)))


def _spread(values: Rationals) -> Floats:
    """The values, moved and scaled to fill [0, 1]."""
    different, codes = distinct(values)
    if len(different) == 1:
        return np.ones(len(values))
    # Exact quotients of long fractions are slow, and a float is too short for near-equal ones.
    with gmpy2.context(precision=_BITS):
        rounded = objects(map(gmpy2.mpfr, different))
        if rounded.min() == rounded.max():
            rounded = different
        least = rounded.min()
        return ((rounded - least) / (rounded.max() - least)).astype(float)[codes]
