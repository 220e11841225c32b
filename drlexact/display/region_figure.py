"""The figure of a parametric model: the best gain and the advisor's, against the parameter."""

import math
from fractions import Fraction
from typing import Any

from drlexact.display.picture import GREEN, GREY, Picture, line_style
from drlexact.errors import wrong_kind
from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.parametric.breakpoints import Interval
from drlexact.parametric.regions import Regions

_POINTS = 240
_MOST_LABELS = 6
_LARGEST = Fraction(10**150)  # Matplotlib's arithmetic on larger numbers can overflow.
_POLE_RATIO = 20  # A curve that ends this many times further out than most of it is cut off.


def region_plot(regions: Regions) -> Picture:
    """Draw the best gain and the advisor's from the initial state, against the parameter.

    Breakpoints are marked, and the values for which the advisor is sane are shaded. Under the
    objective `until` the curves are totals.

    Args:
        regions: The result of `regions`.

    Returns:
        The figure, which is drawn when it is saved or shown.

    >>> import drlexact as dx
    >>> region_plot(dx.regions(dx.load_parametric("example:frozen_lake_slip"))).svg()[:4]
    '<svg'
    """
    if not isinstance(regions, Regions):
        raise wrong_kind("the result of `regions`", regions)
    whole, noun = regions.range, regions._model.view.objective.answer_noun
    pieces = [_curve(cell._answer(), cell.interval, whole) for cell in regions.cells[::2]]
    curves = {"best": [point for piece in pieces for point in piece]}
    if regions.advisor is not None:
        curves["advisor"] = _curve(regions.advisor._answer(), whole, whole)

    def draw(figure: Any) -> None:
        axes = figure.add_subplot(xlabel=regions.parameter, ylabel=noun)
        axes.set_xlim(float(whole.lower), float(whole.upper))
        for number, (name, points) in enumerate(curves.items()):
            axes.plot(*zip(*points), label=name, **line_style(number))
        _cut_off_poles(axes, [height for points in curves.values() for _, height in points])
        marks = list(map(float, regions.breakpoints))
        for number, mark in enumerate(marks):
            axes.axvline(mark, color=GREY, lw=0.6, label=None if number else "breakpoint")
        for number, part in enumerate(regions.sane_for):
            style = {"color": GREEN, "alpha": 0.2, "lw": 5 if part.is_point else 0}
            ends = float(part.lower), float(part.upper)
            axes.axvspan(*ends, label=None if number else "advisor is sane", **style)
        if 0 < len(marks) <= _MOST_LABELS:
            top = axes.secondary_xaxis("top")
            top.set_xticks(marks, list(map(str, regions.breakpoints)), rotation=30, ha="left")
        figure.legend(loc="outside right upper")

    whose = "The best" if regions.advisor is None else "The advisor's and the best"
    caption = f"{whose} {noun} from the initial state, against {regions.parameter}."
    return Picture(f"{caption} {regions.summary()[0]}", draw)


def _curve(function: object, part: Interval, whole: Interval) -> list[tuple[float, float]]:
    """Points of the curve over `part`. An infinite value leaves a gap."""
    low, high, first, last = (
        end._number.approximation() for end in (part.lower, part.upper, whole.lower, whole.upper)
    )
    margin = (last - first) / _POINTS / 8  # The function may have a pole at an end of the range.
    steps = max(1, math.ceil(_POINTS * (high - low) / (last - first)))
    evenly = (low + (high - low) * Fraction(step, steps) for step in range(steps + 1))
    points = [min(max(point, first + margin), last - margin) for point in evenly]
    if not isinstance(function, RationalFunction):
        return [(float(point), math.nan) for point in points]
    heights = (min(max(function(point), -_LARGEST), _LARGEST) for point in points)
    return list(zip(map(float, points), map(float, heights)))


def _cut_off_poles(axes: Any, heights: list[float]) -> None:
    if finite := sorted(height for height in heights if not math.isnan(height)):
        low, high = finite[len(finite) // 10], finite[-1 - len(finite) // 10]
        if 0 < _POLE_RATIO * (high - low) < finite[-1] - finite[0]:
            room = (high - low) / 2
            axes.set_ylim(
                max(low - room, finite[0] - room / 8), min(high + room, finite[-1] + room / 8)
            )
