"""Each quantity in its three forms: in the nominal model, as bounds, and as text shows it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from drlexact.exact.enclosure import Enclosure, End, outward_text, reported
from drlexact.exact.rationals import Rationals, decimal_text, short_text, to_fraction
from drlexact.model.policy import Policy
from drlexact.model.view import RowView
from drlexact.planning.by_state import UNDEFINED, Total, shown_total, signed_fractions, signed_total
from drlexact.planning.timetables import departure_chances
from drlexact.solver.solution import as_written, solve
from drlexact.solver.verdicts import bounds, deadline_bounds, policy_bounds

Ends = tuple[Rationals, Rationals]

_DIGITS, _LEAST_DIGITS, _LONGEST_FRACTION = 10, 6, 11


class Figure(Enclosure):
    """Bounds as text shows them: one number only if they agree in all the digits shown.

    >>> from fractions import Fraction
    >>> Figure(Fraction(3, 5), Fraction(7, 10)), Figure(Fraction(1), 1 + Fraction(1, 10**15))
    ([3/5, 7/10], ≈1)
    """

    def brief(self) -> str:
        ends = self.lower, self.upper
        texts = [str(end) if isinstance(end, float) else short_text(end) for end in ends]
        if self.is_exact:
            return texts[0]
        if _agree(ends, _DIGITS):
            return f"≈{_decimal(self.lower, _DIGITS)}"
        if any(text.startswith("≈") or len(text) > _LONGEST_FRACTION for text in texts):
            digits = _DIGITS if _agree(ends, _LEAST_DIGITS - 2) else _LEAST_DIGITS
            texts = [outward_text(end, side, digits) for end, side in zip(ends, (-1, 1))]
        return f"[{texts[0]}, {texts[1]}]"

    def __repr__(self) -> str:
        return self.brief()


def _agree(ends: tuple[End, End], digits: int) -> bool:
    return _decimal(ends[0], digits) == _decimal(ends[1], digits)


def _decimal(end: End, digits: int) -> str:
    return str(end) if isinstance(end, float) else decimal_text(end, digits)


@dataclass(frozen=True)
class Bounded:
    """A value for each state or row, in the user's sign. Nothing is computed until it is read.

    Attributes:
        nominal: Gives the value in the nominal model.
        ends: Gives the bounds of an uncertain model, in the solver's sign.
        is_signed: False for losses and probabilities, which are the same in both signs.
        policy: The policy whose value this is. If it is rounded, the bounds allow for that.
    """

    view: RowView
    nominal: Callable[[int], Any]
    ends: Callable[[], Ends]
    is_signed: bool = True
    policy: Policy | None = None

    @cached_property
    def _is_rounded(self) -> bool:
        return self.policy is not None and self.policy.is_rounded

    def bounds(self, position: int) -> Enclosure:
        """Over all possible models. On exact numbers the ends are equal."""
        found = self._from_ends(position)
        if not (self._is_rounded and self.view.objective.deadline):
            return found
        # Under a deadline, the ends are those of the policy as read.
        least, most = self._span
        margin = to_fraction(self._departures[position]) * (most - least)
        return Enclosure(max(found.lower - margin, least), min(found.upper + margin, most))

    @cached_property
    def _departures(self) -> Rationals:
        assert self.policy is not None
        return departure_chances(self.view, self.policy)

    @cached_property
    def _span(self) -> tuple[Fraction, Fraction]:
        """The least and the most that one run can have by the deadline."""
        if not self.is_signed:
            return Fraction(0), Fraction(1)
        ends = map(self.view.objective.signed, deadline_bounds(self.view).span)
        least, most = sorted(map(to_fraction, ends))
        return least, most

    def _from_ends(self, position: int) -> Enclosure:
        view = self.view
        if view.is_uncertain or (self._is_rounded and not view.objective.deadline):
            ends = (side[position] for side in self.ends())
            found = Enclosure(*(end if isinstance(end, float) else reported(end) for end in ends))
            return view.objective.signed(found) if self.is_signed else found
        if (value := self.nominal(position)) is UNDEFINED:
            return Enclosure(-math.inf, math.inf)
        return value if isinstance(value, Enclosure) else Enclosure.exactly(value)

    def shown(self, position: int) -> Any:
        """What text says: the value if that is certain, and otherwise its bounds."""
        if not (self.view.is_uncertain or self._is_rounded):
            return self.nominal(position)
        found = self.bounds(position)
        return found.lower if found.is_exact else Figure(found.lower, found.upper)


class _Totals(Bounded):
    def shown(self, position: int) -> Any:
        """Bounds would suggest that a total exists."""
        return UNDEFINED if self.nominal(position) is UNDEFINED else super().shown(position)


def nominal_title(view: RowView, title: str, policy: Policy | None = None) -> str:
    """What text calls a figure that has no bounds."""
    is_uncertain = view.is_uncertain or (policy is not None and policy.is_rounded)
    return f"nominal {title}" if is_uncertain else title


def measured_gains(view: RowView) -> Bounded:
    """The best value of the kind that traps lose."""
    return Bounded(
        view,
        lambda state: reported(view.objective.signed(solve(view).state_gains[state])),
        lambda: bounds(view).gains,
    )


def best_gains(view: RowView) -> Bounded:
    """V⁰."""
    return measured_gains(as_written(view))


def policy_gains(view: RowView, policy: Policy, gains: Rationals, outer: bool = False) -> Bounded:
    """A policy's own gain, given its nominal `gains` in the solver's sign."""
    ends = cache(lambda: policy_bounds(as_written(view), outer=outer).gains_under(policy, gains))
    return Bounded(view, signed_fractions(view, gains), ends, policy=policy)


def policy_total(
    view: RowView, policy: Policy, nominal: Callable[[int], Any], outer: bool = False
) -> Bounded:
    """A policy's own total."""
    ends = cache(lambda: policy_bounds(view, outer=outer).totals_under(policy))
    return _Totals(view, nominal, ends, policy=policy)


def best_totals(view: RowView) -> Bounded:
    return _Totals(view, partial(_best_total, view), lambda: bounds(view).totals)


def _best_total(view: RowView, state: int) -> Total | str:
    """Noise in a cycle's rewards can make the nominal total infinite. Unless every possible model
    agrees, that of a model in which it is finite stands in."""
    totals = solve(view).totals
    if view.is_uncertain and totals.drifts[state]:
        for side in bounds(view).totals:
            if not isinstance(side[state], float):
                return signed_total(view, side[state])
    return shown_total(view, totals, state)


def best_answers(view: RowView) -> Bounded:
    """The value that the objective's `answer_noun` names."""
    return best_totals(view) if view.objective.is_total else measured_gains(view)


def row_losses(view: RowView) -> Bounded:
    """V⁰ − Q⁰."""
    return Bounded(
        view, lambda row: reported(solve(view).row_losses[row]), lambda: bounds(view).losses, False
    )


def measured_row_gains(view: RowView) -> Bounded:
    """The expectation of `measured_gains` after each row."""

    def nominal(row: int) -> Any:
        return reported(view.objective.signed(solve(view).action_terms(np.array([row]), 0)[0]))

    return Bounded(view, nominal, lambda: bounds(view).row_gains)


def row_gains(view: RowView) -> Bounded:
    """Q⁰."""
    return measured_row_gains(as_written(view))
