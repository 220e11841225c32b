"""The ways in which an advisor can fail Definition 8, and the evidence for each."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.exact.enclosure import Enclosure, reported
from drlexact.exact.rationals import (
    Mask,
    Rationals,
    to_fraction,
)
from drlexact.graph.paths import Outline, Path, Routes
from drlexact.model.policy import Policy
from drlexact.model.view import RowView
from drlexact.planning.figures import row_losses
from drlexact.results.wording import cell
from drlexact.safety.course import Course
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import (
    RowVerdicts,
    possibly_optimal_rows,
    possibly_reached,
    row_verdicts,
    sure_entries,
    surely_optimal_rows,
)

ViolationKind = Literal["trap_action", "optimal_too_rare"]
Reach = Literal["by_advisor", "by_other_actions", "undecided", "never"]

_ALIKE = mpq(1, 10**11)
_RARELY = mpq(1, 10**100)


class Faults(NamedTuple):
    """Where an advisor fails, or may fail, the two clauses."""

    trap_rows: Mask  # The traps that it takes.
    rare_states: Mask  # Where no optimal action has more than ε, in any possible model.
    undecided_rows: Mask  # The actions that leave a clause undecided.
    epsilon_range: tuple[Any, Any]  # It is sane for ε below the first, and not from the second on.


def counted_states(view: RowView, reachable_only: bool) -> Mask:
    """The states that Definition 8 is applied to in some possible model."""
    return possibly_reached(view, view.start) if reachable_only else np.ones(len(view.states), bool)


def surely_counted_states(view: RowView, reachable_only: bool) -> Mask:
    """Those that it is applied to in every possible model."""
    if not reachable_only:
        return counted_states(view, reachable_only)
    return Routes(view, view.start, entries=sure_entries(view)).reached


def failed_clauses(
    view: RowView, states: Mask, *, taken: Mask, frequent: Mask, traps: Mask, optimal: Mask
) -> tuple[Mask, Mask]:
    """Definition 8 in the marked states: the rows that fail clause i, and the states that fail ii.

    The advisor gives the `taken` rows a probability above 0, and the `frequent` ones more than ε.
    """
    has_frequent_optimum = view.per_state(np.logical_or, frequent & optimal)
    return taken & traps & states[view.row_states], states & ~has_frequent_optimum


def find_faults(
    view: RowView,
    advisor: Policy,
    epsilon: Fraction,
    *,
    reachable_only: bool,
    min_loss: Fraction,
) -> Faults:
    """Test an advisor in the states that it covers."""
    chances, is_covered = advisor.row_chances, advisor.covered_states
    counted = counted_states(view, reachable_only) & is_covered
    return faults_among(
        view,
        advisor_ends(advisor, epsilon),
        mpq(epsilon),
        row_verdicts(view, mpq(min_loss)),
        _optimal_rows(view, chances, counted),
        (surely_counted_states(view, reachable_only) & is_covered, counted),
    )


def advisor_ends(advisor: Policy, epsilon: Fraction) -> tuple[Rationals, Rationals]:
    """By row, the least and the greatest probability that a verdict at this ε allows for."""
    chances, ends = advisor.row_chances, advisor.row_ends
    if advisor.is_recorded:  # An action that was recorded is surely taken, however rarely.
        ends = np.maximum(ends[0], chances * _RARELY), ends[1]
    return ends[0], _upper_ends(chances, ends, mpq(epsilon))


def faults_among(
    view: RowView,
    chances: tuple[NDArray[Any], NDArray[Any]],
    epsilon: Any,
    verdicts: RowVerdicts,
    optimal: tuple[Mask, Mask],
    states: tuple[Mask, Mask],
) -> Faults:
    """Definition 8, where each pair gives what holds surely and what holds possibly.

    Ranks will do for the probabilities and for ε, if that of 0 is 0.
    """
    (least, most), (sure, possible), (proving, counted) = chances, optimal, states
    owners, is_frequent = view.row_states, most > epsilon
    traps, is_rare = failed_clauses(
        view,
        proving,
        taken=least != 0,
        frequent=is_frequent,
        traps=verdicts.traps,
        optimal=possible,
    )
    may_lose = (most != 0) & ~verdicts.safe & counted[owners]
    hopeful = assured = _greatest(view, most, possible)
    if view.is_uncertain or least is not most:
        assured = assured_chances(view, least, sure, possible)
    is_open = counted & (assured <= epsilon) & ~is_rare
    may_be_needed = is_open[owners] & possible & (is_frequent | (hopeful <= epsilon)[owners])
    epsilon_range = (
        0 if may_lose.any() else assured[counted].min(initial=most.max()),
        0 if traps.any() else hopeful[proving].min(initial=most.max()),
    )
    return Faults(traps, is_rare, (may_lose & ~traps) | may_be_needed, epsilon_range)


def _upper_ends(chances: Rationals, ends: tuple[Rationals, Rationals], epsilon: mpq) -> Rationals:
    """A probability that is written like ε, with 12 digits or more, is ε."""
    if ends[0] is ends[1] or not len(rows := np.flatnonzero(chances == epsilon)):
        return ends[1]
    most = ends[1].copy()
    most[rows[most[rows] <= epsilon * (1 + _ALIKE)]] = epsilon
    return most


def _optimal_rows(view: RowView, chances: Rationals, states: Mask) -> tuple[Mask, Mask]:
    """Rows that are optimal in every possible model, and rows that include all that may be."""
    if view.is_uncertain:
        # If all rows but the traps have one probability, it does not matter which are optimal.
        candidates, owners = ~row_verdicts(view).traps, view.row_states
        differs = chances != _greatest(view, chances, candidates)[owners]
        if not (differs & candidates & states[owners]).any():
            return np.zeros_like(candidates), candidates
    return surely_optimal_rows(view), possibly_optimal_rows(view)


def _greatest(view: RowView, chances: NDArray[Any], rows: Mask) -> NDArray[Any]:
    return view.per_state(np.maximum, np.where(rows, chances, chances[0] * 0))


def assured_chances(
    view: RowView, chances: NDArray[Any], sure: Mask, possible: Mask
) -> NDArray[Any]:
    """By state, a probability that the advisor gives some optimal row in every possible model,
    given the rows that are surely and possibly optimal. Ranks will do for the probabilities."""
    of_sure = view.per_state(np.maximum, np.where(sure, chances, chances.min()))
    of_any = view.per_state(np.minimum, np.where(possible, chances, chances.max()))
    return np.maximum(of_sure, of_any)


class Findings(NamedTuple):
    violations: "tuple[Violation, ...]"
    undecided_rows: Mask
    epsilon_range: tuple[mpq, mpq]


class Evidence:
    """The paths and shares that one advisor's violations refer to, computed on first use."""

    def __init__(self, view: RowView, advisor: Policy) -> None:
        self.view, self.advisor, self.course = view, advisor, Course(view, advisor)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.view, self.advisor)

    @cached_property
    def routes(self) -> dict[Reach, Routes]:
        """Each path exists in every possible model."""
        view, entries = self.view, sure_entries(self.view)
        return {
            "by_advisor": Routes(view, view.start, self.advisor.surely_taken, entries),
            "by_other_actions": Routes(view, view.start, None, entries),
        }

    @cached_property
    def _may_be_reached(self) -> Mask:
        return possibly_reached(self.view, self.view.start)

    def _reach(self, state: int) -> Reach:
        for way, routes in self.routes.items():
            if routes.reached[state]:
                return way
        return "undecided" if self._may_be_reached[state] else "never"

    def outline(self, violation: "Violation") -> Outline | None:
        """The violation's path as text, without building the whole of a long path."""
        routes = self.routes.get(violation.reached)
        return None if routes is None else routes.outline(self.view.index_of(violation.state))

    def findings(self, epsilon: Fraction, reachable_only: bool, min_loss: Fraction) -> Findings:
        faults = find_faults(
            self.view, self.advisor, epsilon, reachable_only=reachable_only, min_loss=min_loss
        )
        return Findings(self.violations(faults), faults.undecided_rows, faults.epsilon_range)

    def violations(self, faults: Faults) -> "tuple[Violation, ...]":
        """By state: each trap action, and then the failure of clause ii."""
        view, found = self.view, []
        is_faulty = view.per_state(np.logical_or, faults.trap_rows) | faults.rare_states
        for state in np.flatnonzero(is_faulty).tolist():
            rows = view.rows_of(state)
            is_optimal, reach = possibly_optimal_rows(view), self._reach(state)
            optimal = [row for row in rows if is_optimal[row]]
            cases: list[int | None] = [row for row in rows if faults.trap_rows[row]]
            if faults.rare_states[state]:
                cases.append(None)
            for row in cases:
                chance = self.advisor.row_chances[optimal if row is None else [row]].max()
                names = [view.row_actions[row] for row in optimal]
                found.append(self._violation(state, row, chance, names, reach))
        return tuple(found)

    def _violation(
        self, state: int, row: int | None, chance: mpq, optimal: list[str], reach: Reach
    ) -> "Violation":
        return Violation(
            state=self.view.states[state],
            kind="optimal_too_rare" if row is None else "trap_action",
            action=None if row is None else self.view.row_actions[row],
            probability=to_fraction(chance),
            loss=None if row is None else to_fraction(solve(self.view).row_losses[row]),
            optimal_actions=optimal,
            reached=reach,
            _row=row,
            _evidence=self,
        )

    def worst_first(self, violations: "tuple[Violation, ...]") -> "tuple[Violation, ...]":
        """Traps by their share of the lost gain. After them come the other violations that the
        advisor reaches, then those that other actions reach, and then the rest."""
        traps = [violation for violation in violations if violation._row is not None]
        order = self.course.shown.worst_first(
            np.array([trap._row for trap in traps], dtype=np.int64)
        )
        ranked = [traps[position] for position in order]
        ranked += [violation for violation in violations if violation._row is None]
        return tuple(sorted(ranked, key=lambda violation: get_args(Reach).index(violation.reached)))


@dataclass(frozen=True, repr=False)
class Violation:
    """One failure of Definition 8.

    Attributes:
        state: Where the advisor fails.
        kind: `"trap_action"` for clause i, or `"optimal_too_rare"` for clause ii.
        action: The trap action; None for clause ii.
        probability: That of the trap action, or of the likeliest optimal action.
        loss: The trap action's loss in the nominal model; None for clause ii.
        optimal_actions: A* in this state; on uncertain numbers, all that may be in it.
        reached: Whether the advisor's own actions lead here from the initial state, or only other
            actions, or none; or `"undecided"` if a path exists only in some possible models.
    """

    state: str
    kind: ViolationKind
    action: str | None
    probability: Fraction
    loss: Fraction | None
    optimal_actions: list[str]
    reached: Reach
    _row: int | None = field(compare=False)
    _evidence: Evidence = field(compare=False)

    @property
    def path(self) -> Path | None:
        """A shortest path from the initial state, of the advisor's own actions if there is one."""
        routes = self._evidence.routes.get(self.reached)
        return None if routes is None else routes.to(self._evidence.view.index_of(self.state))

    @property
    def share(self) -> Fraction | None:
        """The gain that the advisor loses to this trap action, as in `risk`; None for clause ii."""
        return self._share_in(self._evidence.course)

    def _share_in(self, course: Course) -> Any:
        figures = None if self._row is None else course.figures(self._row)
        return figures and reported(figures[2])

    @property
    def loss_bounds(self) -> Enclosure | None:
        """The trap action's loss over all possible models; None for clause ii."""
        return None if self._row is None else row_losses(self._evidence.view).bounds(self._row)

    def _loss_text(self, row: int) -> str:
        return f"loss {cell(row_losses(self._evidence.view).shown(row))}"

    def __repr__(self) -> str:
        return f"<In {cell(self.state)}, the advisor {self}>"

    def __str__(self) -> str:
        is_recorded = self._evidence.advisor.is_recorded
        noun = "recorded frequency" if is_recorded else "probability"
        chance = f"{noun} {cell(self.probability)}"
        if self._row is not None:
            trap = f"{cell(self.action)} ({self._loss_text(self._row)})"
            return f"takes the trap {trap} with {chance}"
        optimal = f"an optimal action ({cell(self.optimal_actions)})"
        if self.probability or is_recorded:
            return f"gives {optimal} {chance} at most"
        return f"never takes {optimal}"
