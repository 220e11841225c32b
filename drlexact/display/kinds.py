"""The kinds of action that pictures and pages tell apart."""

from typing import Literal, get_args

import numpy as np

from drlexact.exact.rationals import Indices
from drlexact.model.view import RowView
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import possibly_optimal_rows, row_verdicts, surely_optimal_rows

ActionKind = Literal["trap", "undecided", "safe", "perhaps optimal", "optimal"]
KINDS: tuple[ActionKind, ...] = get_args(ActionKind)


def row_kinds(view: RowView) -> Indices:
    """Each row's position in `KINDS`. All but `"undecided"` hold in every possible model."""
    verdicts = row_verdicts(view)
    tests = verdicts.traps, verdicts.undecided, ~possibly_optimal_rows(view)
    return np.select([*tests, ~surely_optimal_rows(view)], range(4), default=4)


def kind_labels(view: RowView) -> dict[ActionKind, str]:
    """What people call each kind. Some questions have no discount, and so no Blackwell sets."""
    is_plain = view.objective.deadline or solve(view).judges_arrival
    return {
        "optimal": "optimal" if is_plain else "Blackwell optimal",
        "perhaps optimal": "safe, perhaps optimal",
        "safe": "safe, not optimal",
        "undecided": "undecided",
        "trap": "trap",
    }
