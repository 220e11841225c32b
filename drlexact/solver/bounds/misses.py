"""Whether a run that must arrive can miss the goal at no cost, in some possible model."""

import numpy as np

from drlexact.exact.rationals import Mask
from drlexact.model.view import RowView
from drlexact.questions.dead_ends import arrived_states
from drlexact.solver.bounds.box import Box, model_box


def goal_states(view: RowView, box: Box) -> Mask:
    """By state of the view's box. An unseen outcome may be an arrival, if it earns nothing more."""
    rewards = box.rewards(1)[box.lower.starts[len(view.matrix) : -1]]
    is_goal = ~rewards.nonzero() & (np.array([-1, 1])[: len(rewards)] != view.objective.signed(1))
    return np.append(arrived_states(view), is_goal)


def may_miss_cheaply(view: RowView) -> bool:
    """Whether some possible model may let a run miss the goal without an infinite total."""
    box, miss = view.cached(model_box), view.objective.signed(1)
    running = box.take(np.flatnonzero(~goal_states(view, box)[box.owners]))
    costs = miss * running.rewards(-miss).values
    pays = running.some((costs < 0)[running.kinds])
    if pays.any() and pays[running.end_components()[0]].any():
        return True
    return len(running.end_components((costs <= 0)[running.kinds])[0]) > 0
