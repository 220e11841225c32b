"""The figure of a front: the best value against the cost."""

import math
from collections.abc import Iterable
from typing import Any

from drlexact.display.picture import BLUE, GREEN, GREY, VERMILION, Picture
from drlexact.errors import wrong_kind
from drlexact.exact.rationals import size_of
from drlexact.model.view import row_view
from drlexact.planning.by_state import Total
from drlexact.planning.figures import nominal_title
from drlexact.results.wording import cell
from drlexact.safety.tradeoff.result import Point, Tradeoff

_MOST_DOTS = 60
_LARGEST = 1e150  # Matplotlib's arithmetic on larger numbers can overflow.


def tradeoff_plot(tradeoff: Tradeoff) -> Picture:
    """Draw the front, with the best policy under the limit, and the advisor or the given policy.

    Args:
        tradeoff: The result of `tradeoff`.

    Returns:
        The figure, which is drawn when it is saved or shown.

    >>> import drlexact as dx
    >>> tradeoff_plot(dx.tradeoff(dx.load("example:frozen_lake"), bad=[5, 7, 11, 12])).svg()[:4]
    '<svg'
    """
    if not isinstance(tradeoff, Tradeoff):
        raise wrong_kind("the result of `tradeoff`", tradeoff)
    front, outer, slope = tradeoff.front, tradeoff.outer, tradeoff.final_slope
    names = tradeoff.cost_name, tradeoff.value_name
    across, up = (nominal_title(row_view(tradeoff.mdp), name) for name in names)

    def draw(figure: Any) -> None:
        axes = figure.add_subplot(xlabel=across, ylabel=up)
        dots = {"marker": "o" if len(front) <= _MOST_DOTS else None, "markersize": 4}
        axes.plot(*_places(front), color=BLUE, label="achieved" if outer else "front", **dots)
        if outer:
            axes.plot(*_places(outer), color=GREY, linestyle="--", label="not exceeded")
        if slope is not None:
            cost, value = front[-1]
            more = max(cost - front[0].cost, (tradeoff.at_most or 0) - cost) or 1
            beyond = front[-1], Point(cost + more, value + more * slope)
            axes.plot(*_places(beyond), color=BLUE, linestyle="-.", label="and so on")
        if front and isinstance(front[-1].value, float):
            label = "the value is infinite from here on"
            axes.axvline(_place(front[0].cost), color=BLUE, linestyle="-.", label=label)
        if tradeoff.at_most is not None:
            axes.axvline(_place(tradeoff.at_most), color=GREY, linestyle=":", label="limit")
        if tradeoff.cost is not None and tradeoff.value is not None:
            _mark(axes, Point(tradeoff.cost, tradeoff.value), "best within it", GREEN, "D")
        if tradeoff.marked:
            _mark(axes, tradeoff.marked, tradeoff.marked_name, VERMILION, "X")
        figure.legend(loc="outside right upper")

    return Picture(" ".join(tradeoff.summary()), draw)


def _mark(axes: Any, point: Point, label: str, color: str, marker: str) -> None:
    """A point at infinity cannot be drawn, so its label says where it is."""
    if any(isinstance(amount, float) for amount in point):
        label += f", at ({cell(list(point))})"
    axes.plot(*_places([point]), marker, color=color, markersize=8, label=label)


def _places(points: Iterable[Point]) -> tuple[list[float], list[float]]:
    points = list(points)
    return [_place(own.cost) for own in points], [_place(own.value) for own in points]


def _place(amount: Total) -> float:
    if isinstance(amount, float):
        return math.nan
    return min(abs(size_of(amount)), _LARGEST) * (-1 if amount < 0 else 1)
