"""The optimal values at one rational γ: equations (2) and (3) of the paper."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from gmpy2 import mpq

from drlexact.exact.rationals import Rationals, to_fraction
from drlexact.inputs.numbers import Number, proportion
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view
from drlexact.planning.scope import NominalResult
from drlexact.results.columns import ByState
from drlexact.results.rendering import ResultTable
from drlexact.results.result import Value, plain
from drlexact.results.wording import cell
from drlexact.solver.solution import DiscountedSolution, solve

# All of Q can take gigabytes, so it is computed in batches of rows, of which only some are kept.
_BATCH_ROWS, _MOST_BATCHES, _BATCHES_KEPT = 512, 500, 40


@dataclass(frozen=True, repr=False, eq=False)
class Values(NominalResult):
    """The optimal values at one γ, normalised by 1 − γ. Each part is computed on first use.

    If the model minimises, they are its least discounted costs.

    Attributes:
        mdp: The model.
        gamma: The discount factor.
    """

    mdp: MDP
    gamma: Fraction

    @cached_property
    def value(self) -> ByState[Fraction]:
        """V(s, γ) for each state."""
        return row_view(self.mdp).by_state(self._of_state(to_fraction))

    @cached_property
    def action_value(self) -> ByState[Mapping[str, Fraction]]:
        """Q(s, a, γ) for each state and action."""
        return row_view(self.mdp).by_action(self._of_row(to_fraction))

    @cached_property
    def optimal_actions(self) -> ByState[list[str]]:
        """The actions with Q(s, a, γ) = V(s, γ), for each state."""
        return row_view(self.mdp).action_sets(self._solution.optimal_rows)

    @cached_property
    def _solution(self) -> DiscountedSolution:
        return solve(row_view(self.mdp)).discounted(mpq(self.gamma))

    def _of_state(self, convert: Callable[[mpq], Value]) -> Callable[[int], Value]:
        signed, values = row_view(self.mdp).objective.signed, self._solution.state_values
        return lambda state: convert(signed(values[state]))

    def _of_row(self, convert: Callable[[mpq], Value]) -> Callable[[int], Value]:
        view, solution = row_view(self.mdp), self._solution
        size = max(_BATCH_ROWS, len(view.matrix) // _MOST_BATCHES)

        @lru_cache(maxsize=_BATCHES_KEPT)
        def batch(number: int) -> Rationals:
            stop = min((number + 1) * size, len(view.matrix))
            return solution.action_values(np.arange(number * size, stop))

        signed = view.objective.signed
        return lambda row: convert(signed(batch(row // size)[row % size]))

    def _json(self) -> dict[str, Any]:
        view, is_optimal = row_view(self.mdp), self._solution.optimal_rows
        texts = list(map(self._of_state(str), range(len(view.states))))
        other_text = self._of_row(str)

        def row_text(row: int) -> str:
            return texts[view.row_states[row]] if is_optimal[row] else other_text(row)

        return {
            "gamma": plain(self.gamma),
            "value": dict(zip(view.states, texts)),
            "action_value": plain(view.by_action(row_text)),
            "optimal_actions": dict(self.optimal_actions),
        }

    def _summary(self) -> list[str]:
        initial = self.mdp.initial
        return [
            f"{self._noun.capitalize()} {cell(self.value[initial])} from the initial state "
            f"{cell(initial)}, at γ = {cell(self.gamma)}."
        ]

    def tables(self) -> list[ResultTable]:
        return [
            ResultTable(
                "Optimal values",
                ("state", self._noun, "optimal actions"),
                lambda: ((s, self.value[s], self.optimal_actions[s]) for s in self.value),
                len(self.value),
            )
        ]

    @property
    def _noun(self) -> str:
        objective = row_view(self.mdp).objective
        return "cost" if objective.minimize and not objective.is_probability else "value"


def values(mdp: MDP, gamma: Number) -> Values:
    """V, Q and every optimal action at one discount factor, exactly.

    V(s, γ) is the greatest expected value of (1 − γ)·Σ γⁿRₙ from the state s, and Q(s, a, γ) is the
    same after first taking the action a. If the model minimises, read "least" for "greatest".

    Args:
        mdp: The model.
        gamma: A rational discount factor in [0, 1), such as `"9/10"`.

    Returns:
        The values, which are computed when they are first read.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> values(doors, "9/10").action_value["s"]["b"]
    Fraction(1, 10)
    """
    row_view(mdp)
    return Values(mdp, proportion("gamma", gamma, zero=True))


def bracketed_values(mdp: MDP, gamma: Fraction) -> tuple[Rationals, mpq]:
    """Values near V in the solver's sign, and a proved bound on their error."""
    return solve(row_view(mdp)).discounted(mpq(gamma)).bracket()
