"""What following the advisor earns and risks, as rational functions of the parameter."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from drlexact.build.parametric_model import ParametricMDP, Values
from drlexact.errors import InputError, Option, located
from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.exact.polynomial.signs import Place
from drlexact.model.conditions import Condition
from drlexact.model.policy import PolicyLike
from drlexact.parametric.chain import ONE, ZERO, FunctionChain, FunctionRow, graph_of
from drlexact.parametric.function_model import FunctionModel, Total, function_model
from drlexact.parametric.limits import require_affordable_chain
from drlexact.results.result import Result, plain
from drlexact.results.wording import cell
from drlexact.solver.solution import may_miss

if TYPE_CHECKING:
    import sympy


def missing_advisor() -> InputError:
    return InputError("there is no advisor: put one in the model, or give ", Option("advisor"))


class AdvisorChain:
    """The chain that the advisor follows. A model with no choices needs no advisor."""

    def __init__(self, model: FunctionModel) -> None:
        view, chances = model.view, model.advisor
        if chances is None and len(view.matrix) > len(view.states):
            raise missing_advisor()
        self._model, self._chances = model, chances or [ONE] * len(view.matrix)
        self.taken_rows = [row for row, chance in enumerate(self._chances) if chance]
        self.rows = [self._mixture(state, ()) for state in range(len(view.states))]

    def _mixture(self, state: int, diverted: Collection[int]) -> FunctionRow:
        """The advisor's row in `state`, where the rows `diverted` lead to one new state instead."""
        view, rows = self._model.view, self._model.rows
        elsewhere = FunctionRow.certain(len(view.states), ZERO)
        taken = (row for row in view.rows_of(state) if self._chances[row])
        return FunctionRow.mixture(
            [(self._chances[row], elsewhere if row in diverted else rows[row]) for row in taken]
        )

    @cached_property
    def chain(self) -> FunctionChain:
        """The chain, in which only the values of the states that the advisor reaches hold."""
        return self._from_start(self.rows)

    @cached_property
    def _whole(self) -> FunctionChain:
        return self._affordable(self.rows)

    def gain(self, state: int) -> RationalFunction:
        is_reached = self.chain.rows[state] is self.rows[state]
        return (self.chain if is_reached else self._whole).term(0)[state]

    def _from_start(self, rows: Sequence[FunctionRow]) -> FunctionChain:
        reached = graph_of(rows).reachable(np.array([self._model.view.start])).tolist()
        return self._affordable(
            [r if reached[s] else FunctionRow.certain(s, ZERO) for s, r in enumerate(rows)]
        )

    def _affordable(self, rows: Sequence[FunctionRow]) -> FunctionChain:
        require_affordable_chain(chain := FunctionChain(rows), totals=False)
        return chain

    @cached_property
    def _chain_for_totals(self) -> FunctionChain:
        """`chain`, once its totals are known to be affordable: the graph alone never gives them."""
        require_affordable_chain(self.chain, totals=True)
        return self.chain

    def initial_bias(self) -> RationalFunction:
        return self._chain_for_totals.term(1)[self._model.view.start]

    def probability_of_taking(self, rows: Collection[int]) -> RationalFunction:
        """The probability of ever taking one of these rows, from the initial state."""
        view = self._model.view
        states = {int(view.row_states[row]) for row in rows if self._chances[row]}
        if not states:
            return ZERO
        diverted = [
            (self._mixture(state, rows) if state in states else row)._replace(reward=ZERO)
            for state, row in enumerate(self.rows)
        ]
        diverted.append(FunctionRow.certain(len(diverted), ONE))
        return self._from_start(diverted).term(0)[view.start]

    def expected_loss(self, losses: Mapping[int, RationalFunction]) -> RationalFunction:
        """Σ expected visits × loss over these trap rows, from the initial state."""
        view, by_state = self._model.view, dict[int, RationalFunction]()
        for row, loss in losses.items():
            state = int(view.row_states[row])
            by_state[state] = by_state.get(state, ZERO) + self._chances[row] * loss
        return self._chain_for_totals.transient_total(by_state)[view.start] if losses else ZERO


@dataclass(frozen=True, repr=False, eq=False)
class AdvisorFunctions(Result):
    """What following one policy gives, as SymPy functions that hold on the whole range."""

    _model: FunctionModel
    _bad_states: tuple[int, ...] | None

    @cached_property
    def _followed(self) -> AdvisorChain:
        return AdvisorChain(self._model)

    def _gain(self, state: int) -> RationalFunction:
        return self._model.signed(self._followed.gain(state))

    def _total(self) -> Total:
        model, followed, view = self._model, self._followed, self._model.view
        taken = followed.taken_rows
        if view.objective.must_arrive and may_miss(view, np.array(taken))[view.start]:
            return "inf"
        gain = followed.gain(view.start)
        model.require_settling(taken, gain, Place(model.ends[0], above=True))
        return model.total(gain, followed.initial_bias, *model.ends)

    def _answer(self) -> Total:
        """What the objective asks for: the total under `until`, and otherwise the gain."""
        view = self._model.view
        return self._total() if view.objective.is_total else self._gain(view.start)

    @cached_property
    def _bad_probability(self) -> RationalFunction | None:
        if self._bad_states is None:
            return None
        rows_of = self._model.view.rows_of
        return self._followed.probability_of_taking(
            {r for s in self._bad_states for r in rows_of(s)}
        )

    @property
    def gain(self) -> Mapping[str, "sympy.Expr"]:
        """The policy's gain from each state."""
        return self._model.view.by_state(lambda state: self._model.formula(self._gain(state)))

    @property
    def initial_gain(self) -> "sympy.Expr":
        """The policy's gain from the initial state."""
        return self._model.formula(self._gain(self._model.view.start))

    @property
    def initial_total(self) -> "sympy.Expr | None":
        """The expected total reward from the initial state, which may be ±∞.

        It is None if the gain is 0 at only some values of the parameter.
        """
        return self._model.formula(self._total())

    @property
    def bad_probability(self) -> "sympy.Expr | None":
        """The probability of ever being in a bad state, if `bad` was given."""
        chance = self._bad_probability
        return None if chance is None else self._model.formula(chance)

    def to_json(self) -> dict[str, Any]:
        view = self._model.view
        data = {"initial_gain": self._gain(view.start), "gain": view.by_state(self._gain)}
        found = {key: plain(value) for key, value in data.items()}
        if view.objective.is_total:
            found["initial_total"] = plain(self._total())
        if self._bad_states is not None:
            found["bad_probability"] = plain(self._bad_probability)
        return found

    def summary(self) -> list[str]:
        model, objective, answer = self._model, self._model.view.objective, self._answer()
        noun, value = objective.answer_noun, model.text(answer)
        start = cell(model.view.states[model.view.start])
        lines = [f"From {start} the advisor's own {objective.with_event(noun)} is {value}."]
        if (chance := self._bad_probability) is not None:
            lines.append(f"Its probability of reaching a bad state is {model.text(chance)}.")
        return lines


def advisor_functions_of(model: FunctionModel, bad: Condition | None) -> AdvisorFunctions:
    with located(Option("bad")):
        states = None if bad is None else tuple(np.flatnonzero(model.view.where(bad)).tolist())
    result = AdvisorFunctions(model, states)
    # Building the chain solves nothing, but reports a missing advisor or too large a job at once.
    _ = result._followed.chain
    return result


def advisor_functions(
    model: ParametricMDP,
    advisor: PolicyLike | None = None,
    *,
    vary: object = None,
    constants: Values | None = None,
    bad: Condition | None = None,
) -> AdvisorFunctions:
    """The gain of one stationary policy as a rational function of the parameter.

    It needs no optimal policy, so it reaches far larger models than `regions` does.

    Args:
        model: A parametric model.
        advisor: The policy, whose probabilities may be expressions; by default, the model's own.
        vary: The parameter that varies. It can be left out if only one has no value.
        constants: Values for the other parameters.
        bad: A condition. If given, the probability of ever meeting it is found too.

    Returns:
        The gain from each state, the total, and the probability of `bad`.

    >>> twice = ParametricMDP({"s": {"go": {"t": "p", "pit": "1-p"}},
    ...                        "t": {"go": {"win": "p", "pit": "1-p"}}},
    ...                       {"win": 1}, ranges={"p": (0, 1)}, absorbing=["win", "pit"])
    >>> advisor_functions(twice).initial_gain
    p**2
    """
    return advisor_functions_of(function_model(model, advisor, vary, constants), bad)
