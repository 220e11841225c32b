"""The figures of one model."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from gmpy2 import mpfr, mpq

from drlexact.display import grid, sketch, sketch_drawing, tiles
from drlexact.display.labels import add_key, state_labels
from drlexact.display.picture import GREY, MOST_LINES, Picture, line_style
from drlexact.display.shades import Shades
from drlexact.exact.rationals import Rationals, decimal_text, objects, to_fraction
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view
from drlexact.planning.discounted import bracketed_values, values
from drlexact.planning.figures import nominal_title
from drlexact.planning.function_limits import threshold_words
from drlexact.planning.threshold import Threshold, threshold
from drlexact.progress import announce
from drlexact.results.wording import cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_THRESHOLD_WORDS = 5 * 10**6  # A figure that was asked for by name may spend some seconds on γ_M.
_DOT_STATES = 300
_EXACT_POINTS, _BRACKETED_POINTS, _LEAST_DECADES = 40, 13, 3


def diagram(mdp: MDP) -> Picture:
    """The states shaded by their value under the objective, with trap and optimal actions marked.

    A grid world is drawn as its grid, and a model of more than 24 states as its components.

    Args:
        mdp: The model.

    Returns:
        The picture, which also has a DOT form.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> diagram(doors).dot().count("->")
    3
    """
    view = row_view(mdp)
    shades = Shades(view)

    def outline(most_states: int) -> sketch.Sketch:
        draft = sketch.of_states if len(view.states) <= most_states else sketch.of_components
        return draft(view, shades)

    def dot() -> str:
        return sketch_drawing.to_dot(outline(_DOT_STATES), shades.scope)

    if (cells := grid.cells_of(mdp)) is not None:
        return replace(grid.picture(view, cells, shades), graphviz=dot)
    drawn = outline(sketch.MOST_NODES)
    return Picture(drawn.caption, partial(sketch_drawing.draw, drawn, shades), dot)


def state_map(mdp: MDP) -> Picture:
    """A tile for every state, shaded by its value, with a mark where there is a trap action.

    States with names such as `(3, 1, 0)` are placed by their first two numbers. Others are grouped
    by their distance from the initial state.

    Args:
        mdp: The model.

    Returns:
        The picture.

    >>> state_map(MDP({"s": {"a": "s", "b": "pit"}}, absorbing=["pit"])).caption[:21]
    'Every state is a tile'
    """
    view = row_view(mdp)
    cells, caption = tiles.arrangement(view, shades := Shades(view))
    return Picture(caption, partial(tiles.draw, view, cells, shades))


def value_curves(mdp: MDP) -> Picture:
    """V against γ, for the initial state and a few others of different gains, with γ_M marked.

    Where γ_M would take more than a few seconds it is left out, and the points of the curves come
    from floats, with a proved bound on their error.

    Args:
        mdp: The model.

    Returns:
        The picture.

    >>> value_curves(MDP({"s": {"a": "s"}}, {"s": 1})).caption[:35]
    'V against γ, through exact points. '
    """
    return curves_with(mdp, affordable_threshold(mdp, _THRESHOLD_WORDS))


def affordable_threshold(mdp: MDP, words: int) -> Threshold | None:
    """γ_M, unless it takes more work than this."""
    return threshold(mdp, width="1e-60") if threshold_words(row_view(mdp)) <= words else None


def curves_with(mdp: MDP, root: Threshold | None) -> Picture:
    """The figure of `value_curves`, given γ_M if it is known."""
    view = row_view(mdp)
    order = np.argsort(Shades(view).levels, kind="stable")
    if len(order) > MOST_LINES:
        order = order[np.linspace(0, len(order) - 1, MOST_LINES - 1).round().astype(int)]
    states = list(dict.fromkeys([view.start, *order.tolist()]))
    mark = _decades(Fraction(root.threshold.lower)) if root else 0
    reach = max(mark * 1.3, _LEAST_DECADES) if root else _LEAST_DECADES + 1
    decades = np.linspace(0, reach, _EXACT_POINTS if root else _BRACKETED_POINTS).tolist()
    # Each 1 − γ has few digits, which keeps the exact values short.
    gammas = sorted({1 - Fraction(decimal_text(mpq(mpfr(10) ** -x), 2)) for x in decades})
    curves, error = _points(mdp, states, gammas, exact=root is not None)
    # Values beyond the range of floats are drawn as multiples of the largest.
    unit = np.abs(curves).max()
    unit = mpq(1) if not unit or 1e-100 < unit < 1e100 else unit
    name = nominal_title(view, "V(s, γ), a cost" if view.objective.minimize else "V(s, γ)")

    def draw(figure: "Figure") -> None:
        label = name if unit == 1 else f"{name} / {cell(to_fraction(unit))}"
        axes, across = figure.add_subplot(xlabel="γ", ylabel=label), list(map(_decades, gammas))
        heights = (curves / unit).astype(float).T
        lines = [axes.plot(across, own, **line_style(k))[0] for k, own in enumerate(heights)]
        labels = state_labels([view.states[state] for state in states])
        figure.legend(lines, [f"state {text}" for text in labels.texts], loc="outside right center")
        add_key(figure, labels.key)
        ticks = range(0, int(reach) + 1, int(reach) // 7 + 1)
        axes.set_xticks(ticks, [f"1−1e-{k}" if k > 5 else f"{1 - 10**-k:.{k}f}" for k in ticks])
        if root:
            axes.axvline(mark, color=GREY, lw=1)
            place, side = ("data", "axes fraction"), "center" if mark else "left"
            axes.annotate(f"γ_M {root.text}", (mark, 1), xycoords=place, va="bottom", ha=side)

    if root:
        caption = "V against γ, through exact points. Right of γ_M, the optimal actions are A*."
    else:
        bound = decimal_text(2 * error, 1)
        caption = f"V against γ, through points proved to lie within {bound} of it."
    return Picture(f"In the nominal model only: {caption}" if view.is_uncertain else caption, draw)


def _points(
    mdp: MDP, states: list[int], gammas: list[Fraction], exact: bool
) -> tuple[Rationals, mpq]:
    """V in the user's sign, by γ and then by state; and a bound on its error."""
    view, points, error = row_view(mdp), list[Rationals](), mpq(0)
    for gamma in gammas:
        announce(f"drawing V: {len(points)} of {len(gammas)} points")
        if exact:
            value = values(mdp, gamma).value
            points.append(objects(mpq(value[view.states[state]]) for state in states))
        else:
            guess, bound = bracketed_values(mdp, gamma)
            points.append(view.objective.signed(guess[states]))
            error = max(error, bound)
    return np.array(points), error


def _decades(gamma: Fraction) -> float:
    """−log₁₀(1 − γ), which spreads out the discounts near 1."""
    return math.log10((1 - gamma).denominator) - math.log10((1 - gamma).numerator)
