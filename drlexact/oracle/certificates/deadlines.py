"""The deadlines that a certificate can have. The checker repeats the induction to prove it."""

from drlexact.errors import InputError, LimitError, Option
from drlexact.model.mdp import MDP
from drlexact.model.timetable import timetable_in
from drlexact.model.view import row_view

MAX_STEPS = 100_000


def require_checkable(mdp: MDP) -> None:
    view = row_view(mdp)
    deadline = view.objective.deadline
    assert deadline
    if deadline.structure is not None:
        raise InputError(f"a certificate can have a deadline in steps, but not {deadline}")
    if deadline.is_instant:
        raise InputError(f"a certificate cannot be about the state {deadline}")
    if view.is_uncertain:
        raise InputError("a certificate with ", Option("within"), " needs exact numbers")
    if deadline.allowance > MAX_STEPS:
        raise LimitError(
            f"the checker takes every step, so a certificate has at most {MAX_STEPS:,}"
        )
    if timetable_in(mdp.advisor):
        raise InputError("a certificate's advisor cannot follow the clock")
