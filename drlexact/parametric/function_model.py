"""A parametric model as rational functions of the parameter that varies, checked on its range."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from drlexact.build.columns import Column
from drlexact.build.expressions import RationalExpression
from drlexact.build.parameters import advisor_with_numbers, with_numbers
from drlexact.build.parametric_model import ParametricMDP, Values
from drlexact.errors import (
    InputError,
    LimitError,
    Option,
    listed,
    located,
    quoted,
    unknown,
    wrong_kind,
)
from drlexact.exact.polynomial.algebraic import Algebraic, to_fmpq
from drlexact.exact.polynomial.rational_functions import RationalFunction, over_one_denominator
from drlexact.exact.polynomial.signs import Place, SignChart, vanishes
from drlexact.exact.rationals import to_fraction
from drlexact.inputs.numbers import Written, parameter
from drlexact.model.policy import PolicyLike
from drlexact.model.view import outline, row_view
from drlexact.parametric.chain import ONE, ZERO, FunctionRow, Functions, summed_weights
from drlexact.results.naming import text_of
from drlexact.results.wording import cell
from drlexact.solver.solution import can_miss_cheaply, refuse_discounting, require_limit

if TYPE_CHECKING:
    import sympy

MAX_TRANSITIONS = 500_000
_VARIABLE = RationalFunction(ONE.top.left_shift(1), ONE.top)
_SAMPLE_SHARE = Fraction(1, 64)  # The sweep starts at the lower end, from the sample's best policy.
# A total is infinite where the gain is not 0. It is None if the gain is 0 at only some values.
Total = RationalFunction | Literal["inf", "-inf"] | None


class FunctionModel:
    """The rows of a model with one open parameter. No probability is 0 anywhere in the range.

    Attributes:
        variable: The parameter's name.
        low, high: The ends of its open range.
        ends: The same two, as algebraic numbers.
        sample: A value in the range.
        view: The ordinary model at `sample`, which has the same states, rows and graph.
        rows: Each state-action pair, with its reward in the solver's sign.
        advisor: The advisor's probability of each row, if there is an advisor.
    """

    def __init__(self, model: ParametricMDP, vary: object = None) -> None:
        outline(model._outline).require_endless("a function of a parameter")
        self.model, self.variable = model, _varying(model, vary)
        if len(model._table.targets) > MAX_TRANSITIONS:
            raise LimitError(
                f"functions of a parameter are limited to {MAX_TRANSITIONS:,} transitions, "
                f"and this model has {len(model._table.targets):,}"
            )
        self.low, self.high = model.ranges[self.variable]
        self.ends = tuple(Algebraic.rational(to_fmpq(end)) for end in (self.low, self.high))
        self.sample = self.low + (self.high - self.low) * _SAMPLE_SHARE
        self._function = cache(self._function_of)
        self._distributions: dict[tuple[int, ...], Functions] = {}
        # Converting each expression once, here, lets an error name its place.
        with_numbers(model._table, self._function_if_any)
        advisor_with_numbers(model._advisor, self._function_if_any)
        varying, advice = self._varying_rows(), self._varying_advice()
        self.mdp = model.at({self.variable: self.sample})
        self.view = row_view(self.mdp)
        if self.view.intervals is not None:
            raise self._rounded(int(np.argmax(self.view.intervals.uncertain_rows())))
        self.rows = self._rows(varying)
        self.advisor = self._advisor(advice)

    def __reduce__(self) -> tuple[Any, ...]:
        return FunctionModel, (self.model, self.variable)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FunctionModel) and self.model == other.model

    def chart(self, function: RationalFunction) -> SignChart:
        return SignChart.of(function, to_fmpq(self.low), to_fmpq(self.high))

    def signed(self, function: RationalFunction) -> RationalFunction:
        return self.view.objective.signed(function)

    def total(
        self,
        gain: RationalFunction,
        bias: Callable[[], RationalFunction],
        lower: Algebraic,
        upper: Algebraic,
    ) -> Total:
        """In the user's sign, on an open interval, or at a point if the ends are equal."""
        chart = self.chart(self.signed(gain))
        if not (sign := chart.sign(Place(lower, lower < upper))):
            return self.signed(bias())
        if (root := chart.next_root(lower)) is not None and root < upper:
            return None
        return "inf" if sign > 0 else "-inf"

    def require_costly_misses(self) -> None:
        """Refuse a total that must arrive, if for some value a run could miss the goal for free."""
        if not self.view.objective.must_arrive:
            return
        charts = [self.chart(self.signed(row.reward)) for row in self.rows]
        is_zero = np.array([bool(chart.roots) or 0 in chart.signs for chart in charts])
        if can_miss_cheaply(self.view, is_zero, np.array([-1 in chart.signs for chart in charts])):
            refuse_discounting("the analysis of a parameter")

    def require_settling(self, rows: list[int], gain: RationalFunction, place: Place) -> None:
        """Refuse the total of the policy that takes `rows`, if its partial sums have no limit."""
        view = self.view
        if not vanishes(gain.top, place):
            return
        differs = view.rewards_by_entry() != view.row_rewards[view.matrix.rows]
        is_paying = ~view.matrix.where(differs).is_empty
        is_paying[rows] |= [not vanishes(self.rows[row].reward.top, place) for row in rows]
        require_limit(view, np.array(rows), is_paying)

    def formula(self, function: Total) -> "sympy.Expr":
        """The function in SymPy, in the user's own symbol if there is one."""
        import sympy

        if isinstance(function, RationalFunction):
            return function.to_sympy(self.model._symbols[self.variable])
        return {"inf": sympy.oo, "-inf": -sympy.oo, None: None}[function]

    def text(self, function: Total) -> str:
        if isinstance(function, RationalFunction):
            return function.text(self.variable)
        return function or "infinite, except where the gain is 0"

    def _function_if_any(self, number: Any) -> Any:
        return self._function(number) if isinstance(number, RationalExpression) else number

    def _function_of(self, number: Any) -> RationalFunction:
        """A plain number beside an expression is read as it would be inside one."""
        if isinstance(number, Written):
            number = number.value if self.model._options.literal else number.intended()
        if not isinstance(number, RationalExpression):
            parameter("a number", number)
            if hasattr(number, "denominator"):
                return RationalFunction.constant(number)
            number = RationalExpression.parse(str(number), (), literal=self.model._options.literal)

        def divide(top: RationalFunction, bottom: RationalFunction) -> RationalFunction:
            if not bottom:
                raise InputError(f"{quoted(number)} divides by zero")
            self._require_no_root(bottom, f"a denominator in {quoted(number)}")
            return top / bottom

        values = {name: RationalFunction.constant(x) for name, x in self.model._given.items()}
        return number.evaluate(
            values | {self.variable: _VARIABLE}, RationalFunction.constant, divide
        )

    def _require_no_root(self, function: RationalFunction, subject: str) -> None:
        if not function.top.is_constant() and (roots := self.chart(function).roots):
            raise InputError(
                f"{subject} is 0 at {self.variable} {roots[0].equation}, inside the range "
                f"{cell(self.low)} < {self.variable} < {cell(self.high)}; "
                "end or split the range there"
            )

    def _distribution(self, numbers: Sequence[Any]) -> Functions:
        # Numbers that are written alike are one object, and most rows repeat a few patterns.
        if (key := tuple(map(id, numbers))) not in self._distributions:
            self._distributions[key] = self._checked_distribution(numbers)
        return self._distributions[key]

    def _checked_distribution(self, numbers: Sequence[Any]) -> Functions:
        """Probabilities that sum to 1, each of which is 0 either nowhere or everywhere."""
        chances = list(map(self._function, numbers))
        for number, chance in zip(numbers, chances):
            self._require_no_root(chance, f"the probability {quoted(number)}")
            if chance(self.sample) < 0:
                raise InputError(f"the probability {quoted(number)} is negative")
        if (total := sum(chances, ZERO)) == ONE:
            return chances
        if self.model._options.normalize and total:
            return [chance / total for chance in chances]
        raise InputError(
            f"the probabilities sum to {total.text(self.variable)}, "
            f"which is not 1 for every {self.variable}"
        )

    def _varying_rows(self) -> dict[int, Functions]:
        """The probabilities of each row that holds an expression, entry for entry."""
        table, found = self.model._table, {}
        numbers, bounds = list(table.probabilities), list(table.first_entries)
        for row in range(len(bounds) - 1):
            if _has_expression(own := numbers[bounds[row] : bounds[row + 1]]):
                try:
                    found[row] = self._distribution(own)
                except InputError:
                    with located(table.place(row)):
                        raise
        return found

    def _varying_advice(self) -> dict[str, dict[str, RationalFunction]]:
        found = {}
        for state, choice in (self.model._advisor or {}).items():
            if isinstance(choice, Mapping) and _has_expression(numbers := list(choice.values())):
                with located("advisor"), located("state", state):
                    found[state] = dict(zip(map(text_of, choice), self._distribution(numbers)))
        return found

    def _rows(self, varying: Mapping[int, Functions]) -> list[FunctionRow]:
        """Rows of plain numbers are taken from `view`, so the usual number rules apply to them."""
        table, view = self.model._table, self.view
        targets, bounds = list(map(int, table.targets)), list(table.first_entries)
        by_state = _filled(table.state_rewards, len(view.states))
        by_row = _filled(table.row_rewards, len(view.matrix))
        by_entry = _filled(table.entry_rewards, len(targets))
        numbers, rows = list(table.probabilities), []
        ends = self.model._ends.tolist()  # The question has replaced the rows of these states.
        for row, state in enumerate(view.row_states.tolist()):
            span = slice(bounds[row], bounds[row + 1])
            reward, paid = RationalFunction.constant(view.row_rewards[row]), by_entry[span]
            if not ends[state] and (
                _has_expression([by_state[state], by_row[row], *paid])
                or (row in varying and any(paid))
            ):
                chances = varying.get(row) or self._distribution(numbers[span])
                parts = (chance * self._function(amount) for chance, amount in zip(chances, paid))
                fixed = self._function(by_state[state]) + self._function(by_row[row])
                reward = self.signed(sum(parts, fixed))
                if reward(self.sample) != to_fraction(view.row_rewards[row]):
                    raise self._rounded(row)
            if row in varying and not ends[state]:
                rows.append(_row(targets[span], varying[row], reward))
            else:
                plain = view.matrix.row(row)
                rows.append(
                    _row(list(plain), list(map(RationalFunction.constant, plain.values())), reward)
                )
        return rows

    def _rounded(self, row: int) -> InputError:
        return InputError(
            f"{self.model._table.place(row)}: a probability or a reward may have been rounded, "
            "which could move or invent a breakpoint; write fractions, or take all numbers as "
            "exact with ",
            Option("literal"),
        )

    def _advisor(self, varying: Mapping[str, Mapping[str, RationalFunction]]) -> Functions | None:
        if self.mdp.advisor is None:
            return None
        chances = list(map(RationalFunction.constant, self.mdp.advisor.row_chances))
        for state, choice in varying.items():
            for row in self.view.rows_of(self.view.index_of(state)):
                chances[row] = choice.get(self.view.row_actions[row], ZERO)
        return chances


def function_model(
    model: ParametricMDP, advisor: PolicyLike | None, vary: object, constants: Values | None
) -> FunctionModel:
    """The functions of a model, from the arguments that the public calls share."""
    if not isinstance(model, ParametricMDP):
        raise wrong_kind("a parametric model (see `load_parametric`)", model)
    model = model.fixing(constants)
    return FunctionModel(model if advisor is None else model.with_advisor(advisor), vary)


def _varying(model: ParametricMDP, vary: object) -> str:
    """The name of the one parameter that has no value."""
    if not model.ranges:
        raise InputError("every parameter has a value, so none is left to vary")
    name = next(iter(model.ranges)) if vary is None else str(vary)
    if name not in model.ranges:
        with located(Option("vary")):
            raise unknown("open parameter", name, model.ranges)
    if others := [other for other in model.ranges if other != name]:
        raise InputError(
            f"only one of {listed(model.ranges)} can vary; give the others values, as in ",
            Option("constants", ",".join(f"{other}=…" for other in others)),
        )
    return name


def _row(targets: Sequence[int], chances: Functions, reward: RationalFunction) -> FunctionRow:
    tops, scale = over_one_denominator(chances)
    moves = ((target, top) for target, top in zip(targets, tops) if not top.is_zero())
    return FunctionRow(summed_weights(moves), scale, reward)


def _has_expression(numbers: Sequence[Any]) -> bool:
    return any(isinstance(number, RationalExpression) for number in numbers)


def _filled(column: Column | None, size: int) -> list[Any]:
    return [0] * size if column is None else list(column)
