"""What a given stationary policy earns, such as the advisor's."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

from gmpy2 import mpq

from drlexact.exact.enclosure import Enclosure
from drlexact.exact.rationals import Rationals
from drlexact.inputs.numbers import Number, proportion
from drlexact.model.mdp import MDP, advisor_of
from drlexact.model.memory import MixedPolicy, unfolded
from drlexact.model.policy import Policy, PolicyLike
from drlexact.model.view import RowView, row_view
from drlexact.planning.by_state import (
    Total,
    shown_totals,
    signed_fractions,
    total_text,
    totals_by_state,
)
from drlexact.planning.figures import Bounded, nominal_title, policy_gains, policy_total
from drlexact.planning.scope import ModelResult
from drlexact.planning.timetables import policy_values
from drlexact.results.columns import ByState
from drlexact.results.rendering import ResultTable
from drlexact.results.result import Result, Value, fractions_of
from drlexact.results.wording import cell
from drlexact.solver.solution import clock_of, evaluate_chain, policy_totals, solve


@dataclass(frozen=True, repr=False, eq=False)
class PolicyValues(ModelResult):
    """What a stationary policy earns from each state.

    Values are in the user's sign. The shortfalls `gain_loss` and `regret` are never negative.
    On uncertain numbers they are those of the nominal model, and have bounds beside them.

    Attributes:
        initial: The initial state.
        gamma: The discount γ, if one was given.
        gain: The policy's long-run average reward.
        gain_loss: How far that falls short of V⁰.
        value: The policy's value at γ, normalised by 1 − γ; None without a γ.
        regret: How far that falls short of V, which is equation (11); None without a γ.
        total: Under the objective `until`, the policy's expected total; otherwise None. It is ∞
            if the run must arrive and may not.
        notes: The policy's numbers that were not read as written.
    """

    initial: str
    gamma: Fraction | None
    gain: ByState[Fraction]
    gain_loss: ByState[Fraction]
    value: ByState[Fraction] | None
    regret: ByState[Fraction] | None
    total: ByState[Total] | None
    notes: tuple[str, ...] = field(compare=False)
    _mdp: MDP
    _policy: Policy = field(compare=False)
    _own_gains: Rationals = field(compare=False)  # In the solver's sign.
    _shown_totals: ByState[Total | str] | None = field(compare=False)
    _as_written: MDP | None = field(default=None, compare=False)

    @cached_property
    def gain_bounds(self) -> ByState[Enclosure]:
        """The policy's gain over all possible models."""
        return self._by_state(self._gains.bounds)

    @cached_property
    def total_bounds(self) -> ByState[Enclosure] | None:
        """Its total over all possible models, if it has a `total`."""
        return None if self._totals is None else self._by_state(self._totals.bounds)

    def _by_state(self, make: Callable[[int], Value]) -> ByState[Value]:
        """For the states of `gain`, which leaves out those that hold a policy's memory."""
        view = self._view
        positions = {state: view.state_index[state] for state in self.gain}
        return ByState(positions, make, list(positions), self.gain.actions)

    @property
    def _view(self) -> RowView:
        return row_view(self._mdp)

    @cached_property
    def _gains(self) -> Bounded:
        return policy_gains(self._view, self._policy, self._own_gains)

    @cached_property
    def _totals(self) -> Bounded | None:
        view, shown = self._view, self._shown_totals
        if shown is None:
            return None
        return policy_total(view, self._policy, lambda state: shown[view.states[state]])

    def _json(self) -> dict[str, Any]:
        shown = self._shown_totals
        totals = shown and {state: total_text(total) for state, total in shown.items()}
        data = Result.to_json(replace(self, total=None)) | {"total": totals}
        return data | self._bounds_json("gain_bounds", "total_bounds", policy=self._policy)

    def _columns(self) -> dict[str, Mapping[str, object]]:
        view, noun = self._view, self._view.objective.noun
        loss = (
            "loss per step" if view.objective.is_total and not view.objective.deadline else "loss"
        )
        totals = None if self._totals is None else self._by_state(self._totals.shown)
        title = partial(nominal_title, view, policy=self._policy)
        columns = {
            title("value"): self.value,
            title("regret"): self.regret,
            view.objective.total_noun: totals,
            noun: self._by_state(self._gains.shown),
            title("gain loss" if noun == "gain" else loss): self.gain_loss,
        }
        return {name: column for name, column in columns.items() if column is not None}

    def _summary(self) -> list[str]:
        at = "" if self.gamma is None else f", at γ = {cell(self.gamma)}"
        at += f", {deadline}" if (deadline := self._view.objective.deadline) else ""
        parts = (f"{name} {cell(column[self.initial])}" for name, column in self._columns().items())
        return [f"The policy has {', '.join(parts)} from {cell(self.initial)}{at}."]

    def tables(self) -> list[ResultTable]:
        columns = self._columns()

        def rows() -> Iterable[list[object]]:
            return ([state, *(column[state] for column in columns.values())] for state in self.gain)

        return [ResultTable("The policy's values", ("state", *columns), rows, len(self.gain))]


def _on_states_of(mdp: MDP, values: PolicyValues) -> PolicyValues:
    """The values on an unfolded model, for the states that `mdp` has too."""
    view = row_view(mdp)

    def narrowed(table: ByState[Any]) -> Any:
        return view.by_state(lambda state: table[view.states[state]])

    tables = {key: narrowed(own) for key, own in vars(values).items() if isinstance(own, ByState)}
    return replace(values, _as_written=mdp, **tables)


def evaluate(
    mdp: MDP, policy: PolicyLike | MixedPolicy | None = None, gamma: Number | None = None
) -> PolicyValues:
    """What a stationary policy earns from each state, and how far that is from the best.

    Args:
        mdp: The model.
        policy: Anything that `Policy` takes, or a `MixedPolicy`; by default, the advisor.
        gamma: A discount in [0, 1), at which the value and the regret are given too.

    Returns:
        The `PolicyValues`.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> print(evaluate(doors, {"s": "b"}, "9/10").summary()[0])
    The policy has value 1/10, regret 9/10, gain 0, gain loss 1 from s, at γ = 9/10.
    """
    if isinstance(policy, MixedPolicy):
        return _on_states_of(mdp, evaluate(*unfolded(mdp, policy)[:2], gamma))
    followed = advisor_of(mdp, policy, partial=True)
    view = row_view(mdp)
    if gamma is not None:
        view.require_endless("a value at a discount γ")
    if view.objective.deadline:
        return _up_to_deadline(mdp, followed)
    discount = None if gamma is None else proportion("gamma", gamma, zero=True)
    chain = evaluate_chain(*followed.chain())

    def with_shortfall(own: Rationals, best: Rationals) -> tuple[ByState[Fraction], ...]:
        return view.by_state(signed_fractions(view, own)), view.by_state(fractions_of(best - own))

    gain, loss = with_shortfall(chain.term(0), solve(view).as_written.state_gains)
    value = regret = None
    if discount is not None:
        best = solve(view).discounted(mpq(discount)).state_values
        value, regret = with_shortfall(chain.discounted(mpq(discount)), best)
    total = shown = None
    if view.objective.is_total:
        totals = policy_totals(view, followed.row_chances != 0, chain.term)
        total, shown = totals_by_state(view, totals), shown_totals(view, totals)
    return PolicyValues(
        mdp.initial,
        discount,
        gain,
        loss,
        value,
        regret,
        total,
        followed.notes,
        mdp,
        followed,
        chain.term(0),
        shown,
    )


def _up_to_deadline(mdp: MDP, policy: Policy) -> PolicyValues:
    """The gain and the total are both the answer with the whole allowance."""
    view = row_view(mdp)
    own = policy_values(view, policy)
    gain: ByState[Any] = view.by_state(signed_fractions(view, own.entries()))
    loss = view.by_state(fractions_of((clock_of(view).values - own).entries()))
    total = gain if view.objective.is_total else None
    return PolicyValues(
        mdp.initial,
        None,
        gain,
        loss,
        None,
        None,
        total,
        policy.notes,
        mdp,
        policy,
        own.entries(),
        total,
    )
