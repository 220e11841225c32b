"""The part of a certificate that is about every possible model.

The checker's own rules judge each step that the solver offers. So the claims are just what the
accepted steps prove, and a verdict that has no proof in those rules is listed as undecided.
"""

from collections.abc import Collection
from fractions import Fraction
from typing import Any

from gmpy2 import mpq

from drlexact.model.mdp import MDP
from drlexact.model.policy import Policy
from drlexact.model.view import RowView, row_view
from drlexact.oracle import checker
from drlexact.results.result import plain
from drlexact.safety.violations import advisor_ends
from drlexact.solver.verdicts import bounds, row_verdicts


class _Recorder(checker.Deduction):
    """A deduction that keeps the steps which it accepts."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.steps: list[list[Any]] = []

    def accepts(self, rule: str, *arguments: Any) -> bool:
        return self._refusal(rule, arguments) is None

    def misfits(self, rule: str, *arguments: Any) -> Collection[int]:
        refusal = self._refusal(rule, arguments)
        return () if refusal is None else getattr(refusal, "states", self.places)

    def _refusal(self, rule: str, arguments: tuple[Any, ...]) -> checker.Refused | None:
        if rule == "potential" and arguments[0] == self.heights:
            return None
        step = [rule, *map(_written, arguments)]
        try:
            self.apply(step)
        except checker.Refused as refusal:
            return refusal
        self.steps.append(step)
        return None


def _written(argument: Any) -> Any:
    if isinstance(argument, dict):
        return {str(state): plain(mpq(value)) for state, value in argument.items()}
    return argument


def possible_models_part(
    view: RowView, model: checker.Model, certificate: dict[str, Any], advisor: Policy | None
) -> dict[str, Any]:
    """For a certificate that has its claims about the nominal model."""
    found, claims = bounds(view), certificate["claims"]
    actions = [[view.states[s], a] for s, a in zip(view.row_states.tolist(), view.row_actions)]
    unit = plain(found.unit)
    judge = _Recorder(checker.read_box(model, claims, actions, unit), unit, certificate)
    ends = None if advisor is None else stated_ends(view, advisor, claims["sanity"]["epsilon"])

    def is_content() -> bool:
        return ends is None or len(set(checker.sanity(judge, ends)["epsilon_range"].values())) == 1

    found.convince(judge, of_totals="total" in claims, is_content=is_content)
    return {
        "claims": plain(checker.conclusions(judge, ends)),
        "proof": {"actions": actions, "unit": unit, "steps": judge.steps},
    }


def stated_ends(view: RowView, advisor: Policy, epsilon: str | None) -> dict[str, dict[str, Any]]:
    """The advisor's probabilities, each as a number or as the two ends of its interval."""
    stated: dict[str, dict[str, Any]] = {state: {} for state in view.states}
    least, most = advisor_ends(advisor, Fraction(*checker.number(epsilon or 0)))
    for state, action, low, high in zip(view.row_states.tolist(), view.row_actions, least, most):
        if high:
            stated[view.states[state]][action] = plain(low if low == high else [low, high])
    return stated


def unproved_actions(mdp: MDP, claims: dict[str, Any]) -> int:
    """How many actions these claims leave undecided, although the solver has a verdict on them."""
    view = row_view(mdp)
    rows = [view.row_of(s, action) for s, own in claims["undecided"].items() for action in own]
    return int((~row_verdicts(view).undecided[rows]).sum())
