"""Why an action is a trap, merely safe, or optimal: in words, with exact numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from drlexact.exact.enclosure import Enclosure, reported
from drlexact.exact.rationals import to_fraction
from drlexact.inputs.names import Name
from drlexact.model.mdp import MDP
from drlexact.model.objective import Objective
from drlexact.model.view import RowView, row_view
from drlexact.planning.analysis import analyze
from drlexact.planning.figures import (
    best_gains,
    measured_gains,
    measured_row_gains,
    nominal_title,
    row_losses,
)
from drlexact.planning.phrases import measured_noun, optimal_names
from drlexact.planning.scope import ModelResult
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell
from drlexact.solver.solution import TIED, solve
from drlexact.solver.verdicts import (
    possibly_optimal_rows,
    row_verdicts,
    surely_optimal_rows,
    undecided_optimal_rows,
)

ActionVerdict = Literal["trap", "undecided", "safe", "optimal"]
TieReason = Literal["identical", "lumping", "rewards", "total", "deadline"]

_TIES_IN_WORDS = 3  # More ties than this go in a table.
_TIE_PROOFS: dict[TieReason, str] = {
    "identical": "both have the same reward and the same next states",
    "lumping": "both have the same reward, and enter each set of states that behave alike with "
    "the same probability",
    "rewards": "the expected reward is the same after both at every later step: this was proved "
    "for as many steps as it takes to imply all others",
    "total": "both keep the best total, and the best probability of arriving",
    "deadline": "both have the same value with the whole allowance left",
}


@dataclass(frozen=True)
class Successor:
    """A state that an action can lead to.

    Attributes:
        probability: The probability of going there.
        gain: V⁰ there, in the user's sign; under a deadline, with what is left of it by then.
    """

    probability: Fraction
    gain: Fraction


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(ModelResult):
    """The verdict on one action, with the numbers that decide it.

    Attributes:
        state: The state.
        action: The action.
        verdict: `"trap"` if it loses gain, `"optimal"` if it is Blackwell optimal, and otherwise
            `"safe"`. Each holds in every possible model; `"undecided"` if it is proved neither
            safe nor a trap. The numbers below are those of the nominal model.
        gain: V⁰ of the state, in the user's sign.
        action_gain: Q⁰ of the action, in the user's sign.
        leads_to: The possible next states.
        optimal_actions: A* in this state.
        order: The lowest power of 1 − γ at which V and Q differ; None if the action is optimal.
        loss: The size of that difference. At order 0 it is the gain that is lost. If a run must
            arrive and could miss the goal at no cost, order 0 is the probability of never arriving,
            and order 1 is the total.
        ties: For an optimal action, how each other one was proved to tie with it.
        undecided: The undecided actions of this state, in the shape that `Analysis` gives them.
        may_be_optimal: Whether the action is optimal, or is not ruled out in every possible model.
    """

    state: str
    action: str
    verdict: ActionVerdict
    gain: Fraction
    action_gain: Fraction
    leads_to: Mapping[str, Successor]
    optimal_actions: list[str]
    order: int | None
    loss: Fraction
    ties: Mapping[str, TieReason]
    undecided: Mapping[str, list[str]]
    may_be_optimal: bool
    _mdp: MDP
    _loses_total: bool  # Whether the loss is a difference of two totals.

    @property
    def gain_bounds(self) -> Enclosure:
        """`gain` over all possible models."""
        return best_gains(self._view).bounds(self._state)

    @property
    def loss_bounds(self) -> Enclosure:
        """The gain that the action loses, over all possible models."""
        return row_losses(self._view).bounds(self._row)

    @property
    def _view(self) -> RowView:
        return row_view(self._mdp)

    @property
    def _objective(self) -> Objective:
        return self._view.objective

    @property
    def _state(self) -> int:
        return self._view.index_of(self.state)

    @property
    def _row(self) -> int:
        return self._view.row_of(self.state, self.action)

    @property
    def _shown_gain(self) -> str:
        return cell(best_gains(self._view).shown(self._state))

    def _json(self) -> dict[str, Any]:
        return super()._json() | self._bounds_json("gain_bounds", "loss_bounds")

    def _summary(self) -> list[str]:
        subject = f"In state {cell(self.state)}, action {cell(self.action)}"
        if self.verdict == "optimal":
            return self._why_optimal(subject)
        if self.verdict != "safe":
            return self._why_losing(subject)
        return self._why_open(subject) if self._view.is_uncertain else self._why_safe(subject)

    def _why_losing(self, subject: str) -> list[str]:
        view, objective = self._view, self._objective
        loss = cell(row_losses(view).shown(self._row) if view.is_uncertain else self.loss)
        change = "raises the least" if objective.minimize else "lowers the greatest"
        noun, before = measured_noun(view), measured_gains(view).shown(self._state)
        after = measured_row_gains(view).shown(self._row)
        if solve(self._view).judges_arrival:
            harm = f"it {change} {noun} by {loss}"
        elif objective.is_probability or objective.deadline:
            harm = objective.with_event(f"it {change} {noun}") + f" by {loss}"
        elif objective.minimize:
            harm = f"it adds {loss} to the long-run cost per step, for ever"
        else:
            harm = f"it loses {loss} of long-run reward per step, for ever"
        verdict = "is a trap" if self.verdict == "trap" else "cannot be decided at this precision"
        return [
            f"{subject} {verdict}: {harm}.",
            f"The state's {noun} is {cell(before)}; after this action it is "
            f"{cell(after)} at best. Optimal here: {cell(optimal_names(view, self._state))}.",
        ]

    def _why_open(self, subject: str) -> list[str]:
        """A safe action on uncertain numbers, where the order and size of its loss can vary."""
        headline = f"{subject} is safe but not optimal, in every possible model."
        if self.may_be_optimal:
            headline = (
                f"{subject} is safe, but whether it is optimal cannot be decided at this precision."
            )
        why = self._why_safe("it") if self.order else ["it is optimal."]
        return [headline, f"In the nominal model {why[0]}", *why[1:]]

    def _why_safe(self, subject: str) -> list[str]:
        objective, rivals, loss = self._objective, cell(self.optimal_actions), cell(self.loss)
        if self._loses_total:
            more = "more" if objective.minimize else "less"
            lines = [
                f"{subject} is safe but not optimal: with it, the best {objective.total_noun} "
                f"is {loss} {more} than with {rivals}."
            ]
        else:
            term = "(1−γ), the bias" if self.order == 1 else f"(1−γ)^{self.order}"
            better = "smaller" if objective.minimize else "larger"
            lines = [
                f"{subject} is safe but not optimal: it keeps the {objective.noun} "
                f"{cell(self.gain)}, but loses to {rivals} at order {self.order}.",
                f"V and Q first differ in the coefficient of {term}, "
                f"where V is {better} by {loss}.",
            ]
        return lines

    def _why_optimal(self, subject: str) -> list[str]:
        headline = (
            f"{subject} is optimal for every γ near enough to 1, "
            f"with {self._objective.noun} {self._shown_gain}."
        )
        if solve(self._view).judges_arrival:
            headline = f"{subject} is optimal: it keeps the best {self._objective.total_noun}."
        if self._objective.deadline:
            answer = self._objective.with_event(self._objective.noun)
            headline = f"{subject} is optimal: it keeps the best {answer}, {self._shown_gain}."
        is_open = undecided_optimal_rows(self._view)[self._view.rows_of(self._state)].any()
        if not self.ties:
            return [headline, "No other action is" + (" proved to be." if is_open else ".")]
        if len(self.ties) > _TIES_IN_WORDS:
            return [headline, f"It ties exactly with {len(self.ties):,} other actions."]
        reasons = ((cell(other), _TIE_PROOFS[proof]) for other, proof in self.ties.items())
        return [headline, *(f"It ties exactly with {other}, as {why}." for other, why in reasons)]

    def tables(self) -> list[ResultTable]:
        if len(self.ties) > _TIES_IN_WORDS:
            ties = [(other, _Sentence(_TIE_PROOFS[proof])) for other, proof in self.ties.items()]
            return [ResultTable.of("Ties", ("ties with", "because"), ties)]
        if self.verdict in ("safe", "optimal"):
            return []
        view, objective, noun = self._view, self._objective, measured_noun(self._view)
        gains, numbers = measured_gains(view), list(view.matrix.row(self._row))
        nominal = list(map(reported, objective.signed(solve(view).gains_after(self._row))))
        shown = nominal if objective.deadline else list(map(gains.shown, numbers))
        chances = [to.probability for to in self.leads_to.values()]
        order = np.argsort(
            [objective.signed(getattr(gain, "lower", gain)) for gain in nominal], kind="stable"
        )
        rows = [(view.states[numbers[k]], chances[k], shown[k]) for k in order]
        there = "best from there" if objective.is_probability else f"{noun} there"
        header = (
            "leads to",
            nominal_title(view, "probability"),
            nominal_title(view, there) if objective.deadline else there,
        )
        return [ResultTable.of("Next states, worst first", header, rows)]


@dataclass(frozen=True)
class _Sentence:
    """Text for a table's cell that, unlike a name, is never cut short."""

    text: str

    def __str__(self) -> str:
        return self.text


def explain(mdp: MDP, state: Name, action: Name) -> Explanation:
    """Say why an action is a trap, safe but not optimal, or optimal.

    The verdict comes from the first term in which Q(state, action, γ) differs from V(state, γ), as
    series in 1 − γ.

    Args:
        mdp: The model.
        state: A state's name.
        action: One of its actions.

    Returns:
        An `Explanation`.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> print(explain(doors, "s", "b").summary()[0])
    In state s, action b is a trap: it loses 1 of long-run reward per step, for ever.
    """
    view = row_view(mdp)
    row, solution, analysis = view.row_of(state, action), solve(view), analyze(mdp)
    index = int(view.row_states[row])
    name, signed = view.states[index], view.objective.signed
    nearby = [index, *view.matrix.row(row)]
    order = None if solution.losing_orders[row] == TIED else int(solution.losing_orders[row])
    loss = Fraction(0)
    if order == 0:
        loss = reported(solution.losses_of(np.array([row]))[0])
    elif order is not None:
        own = solution.action_terms(np.array([row]), order)[0]
        loss = to_fraction(solution.term(order)[index] - own)
    later = map(reported, signed(solution.as_written.gains_after(row)))
    verdict: ActionVerdict = (
        "optimal" if order is None and surely_optimal_rows(view)[row] else "safe"
    )
    if not row_verdicts(view).safe[row]:
        verdict = "trap" if row_verdicts(view).traps[row] else "undecided"
    return Explanation(
        state=name,
        action=view.row_actions[row],
        verdict=verdict,
        gain=analysis.gain[name],
        action_gain=reported(signed(solution.as_written.action_terms(np.array([row]), 0)[0])),
        leads_to={
            target: Successor(chance, gain)
            for (target, chance), gain in zip(mdp.transition(name, action).items(), later)
        },
        optimal_actions=analysis.blackwell_actions[name],
        order=order,
        loss=loss,
        ties=_ties(view, row) if verdict == "optimal" else {},
        undecided={name: analysis.undecided[name]} if name in analysis.undecided else {},
        may_be_optimal=order is None
        or (verdict != "trap" and bool(possibly_optimal_rows(view)[row])),
        _mdp=mdp,
        _loses_total=view.objective.is_total
        and order == 1
        and not solution.state_gains[index]
        and all(map(solution.totals.exists, nearby)),
    )


def _ties(view: RowView, row: int) -> dict[str, TieReason]:
    """The simplest reason for which each other optimal row of the state ties with this one."""
    rivals = view.rows_of(view.row_states[row])
    others = [other for other in rivals if other != row and surely_optimal_rows(view)[other]]
    if not others:
        return {}
    if view.objective.deadline:
        return {view.row_actions[other]: "deadline" for other in others}
    if solve(view).judges_arrival:
        return {view.row_actions[other]: "total" for other in others}
    differences = view.matrix.take(np.array(others)) - view.matrix.take(np.full(len(others), row))
    merged = solve(view).lumped.merged(differences)
    return {
        view.row_actions[other]: "identical" if is_same else "lumping" if is_alike else "rewards"
        for other, is_same, is_alike in zip(others, differences.is_empty, merged.is_empty)
    }
