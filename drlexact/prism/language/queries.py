"""What the properties of PRISM and JANI share: the kinds that are answered, and the refusals."""

from dataclasses import dataclass

from drlexact.errors import InputError
from drlexact.prism.language.expressions import FALSE, ONE, ZERO, Expression, apply
from drlexact.prism.language.program import Reward

BOUNDED = "it is bounded in steps, time or reward"
COMPARES = "it compares a value with a bound, where it should ask for the value"
INSTANT = "it asks for the reward at one instant"
MULTIPLE = "it has several objectives"
NESTED = "it is nested: it has one property inside another"
NO_GOAL = "it asks for a total reward without a goal"
OTHER_STATES = "its filter is over other states than the initial ones"
OTHER_PATH = "its path formula is not one F, G or U between conditions on states"
# Over one state, each of these filters gives that state's value.
_PLAIN_FILTERS = ("values", "min", "max", "avg", "sum", "first", "state", "print", "printall")


@dataclass(frozen=True)
class Query:
    """What a property asks for.

    With a `goal` and no `reward`, it is the probability of reaching the goal before a state that
    is `forbidden`. With both, it is the total reward up to the goal. With only a reward, it is the
    long-run average; and with neither, the probability of never being in a forbidden state.
    """

    minimize: bool
    goal: Expression | None = None
    forbidden: Expression = FALSE
    reward: Reward | None = None
    filter: str = "values"  # how the values of several initial states are to be combined

    @property
    def is_settled(self) -> Expression:
        """The states after which nothing changes the answer."""
        return apply("|", self.goal or FALSE, self.forbidden)


def refusal(cause: str) -> InputError:
    return InputError(
        f"{cause}; only unbounded reachability, until, expected rewards up to a goal "
        "and long-run averages are answered"
    )


def require_plain_filter(function: str) -> None:
    if function not in _PLAIN_FILTERS:
        raise refusal(f"its filter is {function!r}, which does not give the value")


def until(before: Expression, goal: Expression, minimize: bool) -> Query:
    return Query(minimize, goal, forbidden=apply("!", before))


def always(condition: Expression, minimize: bool) -> Query:
    return Query(minimize, forbidden=apply("!", condition))


def share_of_time(condition: Expression, minimize: bool) -> Query:
    return Query(minimize, reward=Reward(apply("?", condition, ONE, ZERO)))
