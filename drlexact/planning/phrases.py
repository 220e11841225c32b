"""How results speak of a model's value: as a gain, a cost, a probability or a total."""

from collections.abc import Callable, Mapping

import numpy as np
from gmpy2 import mpq

from drlexact.errors import Message, Option
from drlexact.exact.rationals import Mask, to_fraction
from drlexact.model.objective import Objective
from drlexact.model.view import RowView
from drlexact.planning.by_state import Total, total_of
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell, counted
from drlexact.solver.solution import solve

_EVENTS = {"reach": "reaching the target", "avoid": "avoiding the bad states"}


def total_noun(objective: Objective) -> str:
    return "total cost" if objective.minimize else "total reward"


def answer_noun(objective: Objective) -> str:
    """The word for what the objective asks: the total under `until`, and otherwise the gain."""
    return total_noun(objective) if objective.kind == "until" else objective.noun


def answer_of(view: RowView, gain: mpq, bias: Callable[[], mpq]) -> Total:
    """The value that `answer_noun` names, in the user's sign."""
    if view.objective.kind == "until":
        return total_of(view, gain, bias)
    return to_fraction(view.objective.signed(gain))


def best_answer(view: RowView, state: int) -> Total:
    solution = solve(view)
    return answer_of(view, solution.state_gains[state], lambda: solution.biases[state])


def with_event(objective: Objective, phrase: str) -> str:
    """The phrase, followed by the event if the objective is a probability."""
    return f"{phrase} of {_EVENTS[objective.kind]}" if objective.is_probability else phrase


def optimum_phrase(objective: Objective, value: Total, noun: str | None = None) -> str:
    """The start of a headline, such as "Gain 1" or "Least total cost 48"."""
    noun, best = noun or answer_noun(objective), "Least" if objective.minimize else "Greatest"
    phrase = f"Gain {cell(value)}" if noun == "gain" else f"{best} {noun} {cell(value)}"
    return with_event(objective, phrase) if noun == objective.noun else phrase


def undecided_lines(count: int) -> list[str]:
    """The line that explains undecided actions, if there are any."""
    if not count:
        return []
    return [
        f"{counted(count, 'action is', 'actions are')} undecided: the rounding of the input "
        "could explain the difference from the best."
    ]


def undecided_table(undecided: Mapping[str, list[str]]) -> ResultTable:
    header = ("state", "undecided actions")
    return ResultTable("Undecided actions", header, undecided.items, len(undecided))


def with_caveat(view: RowView, headline: str) -> Message:
    """The headline, and a warning if the objective probably is not the question that was meant."""
    return Message.joined(" ", [headline, *_empty_question(view), *_goal_can_be_left(view)])


def _empty_question(view: RowView) -> list[Message]:
    """An episodic model has one gain everywhere if its ends are worth the same as going on."""
    objective, gains = view.objective, solve(view).state_gains
    if objective.is_probability or objective.goal is not None or len(gains) == 1:
        return []
    if (gains != gains[0]).any():
        return []
    if objective.kind == "average" and not (objective.episodic or absorbing_states(view).any()):
        return []
    helps: list[object] = ["To ask about the way that a run ends, use ", Option("reach")]
    helps += [" or ", Option("avoid")]
    if objective.episodic:
        helps += [", or another ", Option("terminal")]
    if objective.kind == "until":
        cause = f"The best total is {'infinite' if gains[0] else 'finite'} from every state"
    else:
        cause = f"Every state has the same {objective.noun}"
        helps += ["; for the total up to the end, use ", Option("until")]
    return [Message(cause, ", so nothing can be a trap. ", *helps, ".")]


def _goal_can_be_left(view: RowView) -> list[Message]:
    if view.objective.goal is None or view.objective.kind != "average":
        return []
    is_goal, matrix = view.row_rewards[view.first_rows[:-1]] != 0, view.matrix
    if not (is_goal[view.row_states[matrix.rows]] & ~is_goal[matrix.columns]).any():
        return []
    return [
        Message(
            "The goal can be left, so this is the share of time spent there. ",
            "For the probability of getting there, use ",
            Option("reach"),
            ".",
        )
    ]


def absorbing_states(view: RowView) -> Mask:
    """The states that no action leaves."""
    sources = view.row_states[view.matrix.rows]
    return np.bincount(sources[sources != view.matrix.columns], minlength=len(view.states)) == 0
