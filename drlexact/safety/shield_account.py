"""The account that a shield keeps of one episode."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TypeAlias

from gmpy2 import mpq

from drlexact.errors import InputError, Option, quoted
from drlexact.exact.rationals import ZERO, to_fraction
from drlexact.inputs.names import Name
from drlexact.model.view import RowView
from drlexact.questions.deadlines import added_starts
from drlexact.safety.shield_losses import Losses

# What a row takes off a deadline's clock, or that by next state.
Cost: TypeAlias = mpq | dict[int, mpq]


class Account:
    """What is left of a shield's budget, and of a deadline, in one episode.

    `Shield.account` opens one. For a class, each hypothesis has the whole budget and is charged its
    own losses, and an action must fit all.

    >>> import drlexact as dx
    >>> moves = {"s": {"stay": "s", "lean": {"s": "9/10", "pit": "1/10"}}}
    >>> ledge = dx.MDP(moves, absorbing=["pit"], avoid="pit")
    >>> account = dx.shield(ledge, budget="1/8").account()
    >>> account.allowed("s")
    ['stay', 'lean']
    >>> account.take("s", "lean")
    >>> account.budget_left, account.allowed("s")
    (Fraction(1, 40), ['stay'])
    """

    def __init__(
        self, view: RowView, losses: Mapping[str, Losses], costs: Sequence[Cost], budget: mpq
    ) -> None:
        self._view, self._losses, self._costs, self._budget = view, losses, costs, budget
        self._spent: dict[str, mpq] = {}
        deadline = view.objective.deadline
        self._clock = mpq(deadline.allowance) if deadline else None

    @property
    def budget_left(self) -> Fraction:
        """For a class, the least that any hypothesis has left."""
        return to_fraction(min(map(self._left, self._losses)))

    @property
    def clock_left(self) -> Fraction | None:
        """The steps or the cost that a deadline still allows. It is None without one."""
        return None if self._clock is None else to_fraction(max(self._clock, ZERO))

    @property
    def is_over(self) -> bool:
        """Whether the deadline has ended the run. The shield then blocks nothing."""
        if self._clock is None:
            return False
        return self._clock <= 0 if self._view.entry_costs is None else self._clock < 0

    def allowed(self, state: Name) -> list[str]:
        """The actions whose loss fits in what is left. Only for a class can there be none."""
        view = self._view
        return [view.row_actions[r] for r in view.rows_of(view.index_of(state)) if self._fits(r)]

    def loss(self, state: Name, action: Name) -> Fraction:
        """What the action would be charged now. For a class, the most under any hypothesis."""
        return to_fraction(max(self._charges(self._view.row_of(state, action)).values()))

    def take(self, state: Name, action: Name, next_state: Name | None = None) -> None:
        """Pay for an allowed action, and move the clock on.

        Args:
            state: Where the action is taken.
            action: The action. `InputError` is raised if it is not allowed.
            next_state: Where it led. It is needed only if a deadline's cost depends on that.
        """
        row = self._view.row_of(state, action)
        move = f"action {quoted(action)} in state {quoted(state)}"
        if not self._fits(row):
            raise InputError(f"the shield does not allow {move}")
        charges = self._charges(row)
        if self._clock is not None and not self.is_over:
            self._clock -= self._cost(row, next_state, move)
        for hypothesis, charge in charges.items():
            self._spent[hypothesis] = self._spent.get(hypothesis, ZERO) + charge

    def carry_over(self, earlier: "Account") -> None:
        """Go on from another shield's account of this episode, as when the belief has changed."""
        self._spent = dict(earlier._spent)
        if self._view.objective.deadline == earlier._view.objective.deadline:
            self._clock = earlier._clock

    def _left(self, hypothesis: str) -> mpq:
        return max(self._budget - self._spent.get(hypothesis, ZERO), ZERO)

    def _charges(self, row: int) -> dict[str, mpq]:
        if self.is_over:
            return dict.fromkeys(self._losses, ZERO)
        return {name: losses.at(self._clock).at(row) for name, losses in self._losses.items()}

    def _fits(self, row: int) -> bool:
        return all(charge <= self._left(name) for name, charge in self._charges(row).items())

    def _cost(self, row: int, next_state: Name | None, move: str) -> mpq:
        if not isinstance(cost := self._costs[row], dict):
            return cost
        if next_state is None:
            raise InputError(f"the cost of {move} depends on ", Option("next_state"))
        if (target := self._view.index_of(next_state)) not in cost:
            raise InputError(f"in the model, {move} does not lead to {quoted(next_state)}")
        return cost[target]


def clock_costs(views: Sequence[RowView]) -> list[Cost]:
    """What each row takes off a deadline's clock, which all hypotheses share."""
    first = views[0]
    if not first.objective.deadline:
        return []
    if first.entry_costs is None:
        step = mpq(1)
        return [ZERO if is_added else step for is_added in added_starts(first)[first.row_states]]
    costs: list[dict[int, mpq]] = [{} for _ in range(len(first.matrix))]
    for view in views:
        assert view.entry_costs is not None
        matrix, is_end = view.matrix, view.absorbing_states[view.row_states].tolist()
        for row, target, cost in zip(
            matrix.rows.tolist(), matrix.columns.tolist(), view.entry_costs
        ):
            if not is_end[row] and costs[row].setdefault(target, cost) != cost:
                state, action = view.states[view.row_states[row]], view.row_actions[row]
                raise InputError(
                    "a shield has one clock, but the hypotheses differ in the cost of action "
                    f"{quoted(action)} in state {quoted(state)}"
                )
    return [own if len(set(own.values())) > 1 else max(own.values(), default=ZERO) for own in costs]
