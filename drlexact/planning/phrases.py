"""How results speak of a model's value: as a gain, a cost, a probability or a total."""

from collections.abc import Mapping

from drlexact.errors import Message, Option
from drlexact.model.objective import Objective
from drlexact.model.view import RowView
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell, counted
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import possibly_optimal_rows, row_verdicts, surely_optimal_rows

MISS_NOUN = "probability of never arriving"


def measured_noun(view: RowView) -> str:
    """What people call the value that traps lose."""
    return MISS_NOUN if solve(view).judges_arrival else view.objective.noun


def loss_unit(view: RowView) -> str:
    """The words after a loss that keep it from being taken for a part of the total."""
    if solve(view).judges_arrival:
        return f" in the {MISS_NOUN}"
    return " per step" if view.objective.is_total and not view.objective.deadline else ""


def optimum_phrase(objective: Objective, value: object, noun: str | None = None) -> str:
    """The start of a headline, such as "Gain 1" or "Least total cost 48"."""
    noun, best = noun or objective.answer_noun, "Least" if objective.minimize else "Greatest"
    phrase = f"Gain {cell(value)}" if noun == "gain" else f"{best} {noun} {cell(value)}"
    return objective.with_event(phrase) if noun == objective.noun else phrase


def optimal_names(view: RowView, state: int) -> list[str]:
    """The actions that may be optimal, with a question mark on those that are not proved to be."""
    is_sure, is_possible = surely_optimal_rows(view), possibly_optimal_rows(view)
    rows = (row for row in view.rows_of(state) if is_possible[row])
    return [view.row_actions[row] + ("" if is_sure[row] else "?") for row in rows]


def undecided_lines(count: int, doubt: str = "neither proved safe nor proved a trap") -> list[str]:
    """The line that explains undecided actions, if there are any."""
    if not count:
        return []
    return [f"{counted(count, 'action is', 'actions are')} undecided: at this precision, {doubt}."]


def undecided_table(undecided: Mapping[str, list[str]]) -> ResultTable:
    header = ("state", "undecided actions")
    return ResultTable("Undecided actions", header, undecided.items, len(undecided))


def with_caveat(view: RowView, headline: str) -> Message:
    """The headline, and a warning if the objective probably is not the question that was meant."""
    return Message.joined(
        " ", [headline, *_kind_of_loss(view), *_empty_question(view), *_goal_can_be_left(view)]
    )


def _kind_of_loss(view: RowView) -> list[str]:
    solution = solve(view)
    is_needed = solution.judges_arrival and not solution.safe_rows.all()
    return [f"Losses are{loss_unit(view)}."] if is_needed else []


def _empty_question(view: RowView) -> list[Message]:
    """An episodic model has one gain everywhere if its ends are worth the same as going on."""
    objective, gains = view.objective, solve(view).state_gains
    if objective.is_probability or objective.deadline or objective.goal or len(gains) == 1:
        return []
    if (gains != gains[0]).any() or row_verdicts(view).undecided.any():
        return []
    if objective.kind == "average" and not (objective.episodic or view.absorbing_states.any()):
        return []
    helps: list[object] = ["To ask about the way that a run ends, use ", Option("reach")]
    helps += [" or ", Option("avoid")]
    if objective.episodic:
        helps += [", or another ", Option("terminal")]
    if objective.is_total:
        cause = f"The best total is {'infinite' if gains[0] else 'finite'} from every state"
    else:
        cause = f"Every state has the same {objective.noun}"
        helps += ["; for the total up to the end, use ", Option("until")]
    return [Message(cause, ", so nothing can be a trap. ", *helps, ".")]


def _goal_can_be_left(view: RowView) -> list[Message]:
    if view.objective.goal is None or view.objective.kind != "average" or view.objective.deadline:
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
