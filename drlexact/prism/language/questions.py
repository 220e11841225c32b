"""What the properties of PRISM and JANI share: the kinds that are answered, and the refusals."""

from drlexact.errors import InputError
from drlexact.prism.language.expressions import ONE, ZERO, Expression, apply
from drlexact.prism.language.program import Question, Reward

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


def refusal(cause: str) -> InputError:
    return InputError(
        f"{cause}; only unbounded reachability, until, expected rewards up to a goal "
        "and long-run averages are answered"
    )


def require_plain_filter(function: str) -> None:
    if function not in _PLAIN_FILTERS:
        raise refusal(f"its filter is {function!r}, which does not give the value")


def until(before: Expression, goal: Expression, minimize: bool) -> Question:
    return Question(minimize, goal, forbidden=apply("!", before))


def always(condition: Expression, minimize: bool) -> Question:
    return Question(minimize, forbidden=apply("!", condition))


def share_of_time(condition: Expression, minimize: bool) -> Question:
    return Question(minimize, reward=Reward(apply("?", condition, ONE, ZERO)))
