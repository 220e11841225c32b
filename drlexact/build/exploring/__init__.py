"""The model that a successor function describes."""

from collections.abc import Hashable, Mapping
from typing import Any, overload

from drlexact.build.exploring.search import Successors, explored_table
from drlexact.build.mappings import add_labels
from drlexact.build.parameters import RangesLike
from drlexact.build.parametric_model import ParametricMDP, build_parametric
from drlexact.build.source import Options, Source
from drlexact.model.conditions import Condition
from drlexact.model.mdp import MDP
from drlexact.model.numbers import Number, count
from drlexact.model.policy import PolicyLike


@overload
def explore(
    start: Hashable | Mapping[Any, Number],
    successors: Successors,
    *,
    ranges: None = None,
    limit: int = 10**6,
    advisor: PolicyLike | None = None,
    labels: Mapping[str, Condition] | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    normalize: bool = False,
    literal: bool = False,
) -> MDP: ...


@overload
def explore(
    start: Hashable | Mapping[Any, Number],
    successors: Successors,
    *,
    ranges: RangesLike,
    limit: int = 10**6,
    advisor: PolicyLike | None = None,
    labels: Mapping[str, Condition] | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    normalize: bool = False,
    literal: bool = False,
) -> ParametricMDP: ...


def explore(
    start: Hashable | Mapping[Any, Number],
    successors: Successors,
    *,
    ranges: RangesLike | None = None,
    limit: int = 10**6,
    advisor: PolicyLike | None = None,
    labels: Mapping[str, Condition] | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    normalize: bool = False,
    literal: bool = False,
) -> MDP | ParametricMDP:
    """The model of all states that can be reached from `start`.

    States and actions are any hashable values, and each is named by its text. Predicates and an
    advisor that is a function get the values. `successors` is called once for each state.
    Integers are listed first, in ascending order, and the others in breadth-first order.

    Args:
        start: The initial state, or `{state: probability}`. A hashable mapping is one state.
        successors: Gives `{action: [(probability, next state, reward), ...]}` for a state, or `{}`
            if it is absorbing. The reward may be left out, and an action may also have
            `{next state: probability}` or just a next state.
        ranges: `{parameter: (low, high)}`, if the numbers are expressions in parameters.
        limit: The most states to accept. One more raises `LimitError`.
        advisor: A policy, in any shape that `Policy` takes.
        labels: `{label: states or a predicate}`, for use in conditions.
        reach: Ask for the probability of reaching these states. See `MDP`, also for the next five.
        avoid: Ask for the probability of never entering these states.
        until: Ask for the total reward up to these states.
        minimize: The rewards are costs.
        normalize: Divide each row of probabilities by its sum.
        literal: Take every number as exact.

    Returns:
        The model, which with `ranges` is a parametric one.

    >>> import drlexact as dx
    >>> def bets(money):
    ...     stakes = range(1, min(money, 4 - money) + 1)
    ...     return {bet: [("2/5", money + bet), ("3/5", money - bet)] for bet in stakes}
    >>> gambler = explore(2, bets, reach=lambda money: money == 4)
    >>> dx.analyze(gambler).gain[2]
    Fraction(2, 5)
    """
    options = Options(
        reach=reach,
        avoid=avoid,
        until=until,
        minimize=minimize,
        normalize=normalize,
        literal=literal,
    )
    table = explored_table(start, successors, count("limit", limit, 1))
    add_labels(table, labels)
    source = Source(table, advisor=advisor)
    return source.build(options) if ranges is None else build_parametric(source, options, ranges)
