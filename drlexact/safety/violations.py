"""The ways in which an advisor can fail Definition 8, and the evidence for each."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.exact.rationals import ZERO, Mask, Rationals, to_fraction
from drlexact.graph.paths import Outline, Path, Routes
from drlexact.model.policy import Policy
from drlexact.model.view import RowView
from drlexact.results.wording import cell
from drlexact.safety.course import Course
from drlexact.safety.likeliest import likeliest_optimal_rows
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import possibly_optimal_rows, row_verdicts, surely_optimal_rows

ViolationKind = Literal["trap_action", "optimal_too_rare"]
Reach = Literal["by_advisor", "by_other_actions", "never"]


class Faults(NamedTuple):
    """Where an advisor fails, or may fail, the two clauses."""

    trap_rows: Mask  # The traps that it takes.
    rare_states: Mask  # Where no optimal action has more than ε, in any possible model.
    undecided_rows: Mask  # The actions that leave a clause undecided.
    best_chances: Rationals  # By state, the probability of the likeliest optimal action.
    epsilon_bound: mpq


def counted_states(view: RowView, reachable_only: bool) -> Mask:
    """The states that Definition 8 is applied to."""
    return Routes(view, view.start).reached if reachable_only else np.ones(len(view.states), bool)


def failed_clauses(
    view: RowView, states: Mask, *, taken: Mask, frequent: Mask, traps: Mask, optimal: Mask
) -> tuple[Mask, Mask]:
    """Definition 8 in the marked states: the rows that fail clause i, and the states that fail ii.

    The advisor gives the `taken` rows a probability above 0, and the `frequent` ones more than ε.
    """
    has_frequent_optimum = view.per_state(np.logical_or, frequent & optimal)
    return taken & traps & states[view.row_states], states & ~has_frequent_optimum


def find_faults(
    view: RowView, chances: Rationals, epsilon: Fraction, states: Mask, min_loss: Fraction
) -> Faults:
    """Test the advisor whose rows have these `chances`, in the marked states."""
    verdicts = row_verdicts(view, mpq(min_loss))
    is_taken = (chances != 0) & states[view.row_states]
    is_frequent, undecided = chances > mpq(epsilon), is_taken & verdicts.undecided
    best = assured = chances[likeliest_optimal_rows(view, chances)]
    optimal = solve(view).blackwell_rows
    if view.is_uncertain:
        # If all rows but the traps have one probability, it does not matter which are optimal.
        candidates = ~row_verdicts(view).traps
        if (chances != best[view.row_states])[candidates & states[view.row_states]].any():
            optimal = possibly_optimal_rows(view)
            assured = assured_chances(view, chances, surely_optimal_rows(view), optimal)
            undecided |= (
                (states & (assured <= mpq(epsilon)))[view.row_states] & is_frequent & optimal
            )
    traps, is_rare = failed_clauses(
        view, states, taken=is_taken, frequent=is_frequent, traps=verdicts.traps, optimal=optimal
    )
    bound = ZERO if (traps | (is_taken & verdicts.undecided)).any() else assured[states].min()
    return Faults(traps, is_rare, undecided, best, bound)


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
    epsilon_bound: mpq


class Evidence:
    """The paths and shares that one advisor's violations refer to, computed on first use."""

    def __init__(self, view: RowView, advisor: Policy) -> None:
        self.view, self.advisor, self.course = view, advisor, Course(view, advisor)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.view, self.advisor)

    @cached_property
    def routes(self) -> dict[Reach, Routes]:
        view = self.view
        return {
            "by_advisor": Routes(view, view.start, self.advisor.row_chances != 0),
            "by_other_actions": Routes(view, view.start),
        }

    def outline(self, violation: "Violation") -> Outline | None:
        """The violation's path as text, without building the whole of a long path."""
        routes = self.routes.get(violation.reached)
        return None if routes is None else routes.outline(self.view.index_of(violation.state))

    def findings(self, epsilon: Fraction, reachable_only: bool, min_loss: Fraction) -> Findings:
        states = counted_states(self.view, reachable_only)
        faults = find_faults(self.view, self.advisor.row_chances, epsilon, states, min_loss)
        return Findings(self.violations(faults), faults.undecided_rows, faults.epsilon_bound)

    def violations(self, faults: Faults) -> "tuple[Violation, ...]":
        """By state: each trap action, and then the failure of clause ii."""
        view, found = self.view, []
        is_faulty = view.per_state(np.logical_or, faults.trap_rows) | faults.rare_states
        for state in np.flatnonzero(is_faulty).tolist():
            rows = view.rows_of(state)
            optimal = [view.row_actions[row] for row in rows if solve(view).blackwell_rows[row]]
            reach: Reach = next(
                (way for way, to in self.routes.items() if to.reached[state]), "never"
            )
            cases: list[int | None] = [row for row in rows if faults.trap_rows[row]]
            if faults.rare_states[state]:
                cases.append(None)
            for row in cases:
                chance = (
                    faults.best_chances[state] if row is None else self.advisor.row_chances[row]
                )
                found.append(self._violation(state, row, chance, list(optimal), reach))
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
        order = self.course.worst_first(np.array([trap._row for trap in traps], dtype=np.int64))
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
        loss: The trap action's loss; None for clause ii.
        optimal_actions: A* in this state.
        reached: Whether the advisor's own actions lead here from the initial state, or only other
            actions, or none.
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
        figures = None if self._row is None else self._evidence.course.figures(self._row)
        return figures and to_fraction(figures[2])

    def __repr__(self) -> str:
        return f"<In {cell(self.state)}, the advisor {self}>"

    def __str__(self) -> str:
        chance = cell(self.probability)
        if self.action is not None:
            trap = f"{cell(self.action)} (loss {cell(self.loss)})"
            return f"takes the trap {trap} with probability {chance}"
        optimal = f"an optimal action ({cell(self.optimal_actions)})"
        if self.probability:
            return f"gives {optimal} probability {chance} at most"
        return f"never takes {optimal}"
