"""What a shield charges for each action of one model, and what that guarantees.

There is a value for each state that is at most the best one, in every possible model. No action
lowers its expectation by more than the action is charged, and in each state one is free. So if the
charges of a run add up to at most δ, the expectation stays at least the start's value less δ.
"""

from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.errors import LimitError, Option
from drlexact.exact.matrix import starts_of
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ZERO, Mask, Rationals
from drlexact.model.view import RowView
from drlexact.solver.deadlines import Level, Stage, final_values, steps_before
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import bounds, judged_clock, kept_gains

# Under a deadline, each reading of the clock has a loss for each row, until the losses settle.
MOST_PHASES, MOST_LOSSES = 10**5, 10**8


class Phase(NamedTuple):
    """The charge for each row, from this reading of a deadline's clock upward."""

    left: mpq
    losses: Pooled


@dataclass(frozen=True, eq=False)
class Losses:
    """The charges of one model.

    Attributes:
        phases: By rising clock. Without a deadline there is one.
        kept: What stays within reach from the start if nothing is spent, in the solver's sign.
    """

    phases: list[Phase]
    kept: mpq

    def at(self, left: mpq | None) -> Pooled:
        """By row, with this much of a deadline left; by default, all."""
        if left is None:
            return self.phases[-1].losses
        return self.phases[bisect_right(self.phases, left, key=lambda phase: phase.left) - 1].losses


def losses_of(view: RowView, min_loss: mpq) -> Losses:
    """A loss of up to `min_loss` is not charged, and lowers what is kept instead."""
    if view.objective.deadline:
        return _timed_losses(view, min_loss)
    if view.is_uncertain:
        gains, by_row = _worst_case(view)
    else:
        gains, by_row = solve(view).state_gains, solve(view).row_losses
    losses = Pooled.regathered(by_row)
    is_free = _up_to(losses, min_loss)
    if (is_free & losses.nonzero()).any():
        gains = kept_gains(view, is_free)
    return Losses([Phase(ZERO, _waived(losses, is_free))], gains[view.start])


def _worst_case(view: RowView) -> tuple[Rationals, Rationals]:
    """The least gains and the losses from them, made to agree with the verdicts that are proved.

    They can disagree where the least gains are only outer bounds, as for rounded numbers.
    """
    proved = bounds(view)
    gains, policy, losses = proved.worst_case
    is_charged = Pooled.regathered(losses).nonzero()
    if (is_charged & proved.safe_rows).any():
        gains, _, losses = proved.worst_case_under(~is_charged | proved.safe_rows)
        is_charged = Pooled.regathered(losses).nonzero()
    is_hidden = proved.traps & ~is_charged
    has_other = view.per_state(np.logical_or, ~is_charged & ~is_hidden)
    is_hidden[policy[~has_other]] = False
    return gains, np.where(is_hidden, proved.losses.upper, losses) if is_hidden.any() else losses


def _timed_losses(view: RowView, min_loss: mpq) -> Losses:
    assert view.objective.deadline
    clock, allowance = judged_clock(view), mpq(view.objective.deadline.allowance)
    phases, most_waived = [], ZERO
    for stage in clock.stages() if allowance else [clock.whole]:
        losses = Pooled.regathered(stage.worst_case.losses.ends(1))
        is_free = _up_to(losses, min_loss) | _best_rows(stage)
        most_waived = max(most_waived, losses[np.flatnonzero(is_free)].trimmed().values.max())
        phases.append(Phase(stage.left, _waived(losses, is_free)))
        if len(phases) > (most := min(MOST_PHASES, MOST_LOSSES // len(view.matrix))):
            cause = f"a shield for this model can follow at most {most:,} readings of the clock"
            raise LimitError(cause, "; give less to ", Option("within"))
    if most_waived and min_loss and view.entry_costs is None and not view.is_uncertain:
        return Losses(phases, _least_result(view, phases, int(allowance)))
    kept = clock.whole.worst_case.values.ends(-1)[view.start]
    return Losses(phases, kept - _waived_in_all(view, most_waived, allowance))


def _best_rows(stage: Stage) -> Mask:
    """These are free even where long numbers were rounded, so that an action is always left."""
    is_best = stage.safe_rows.copy()
    is_best[stage.worst_case.policy] = True
    return is_best


def _waived_in_all(view: RowView, most_waived: mpq, allowance: mpq) -> mpq:
    """At least the sum of the losses that one run is not charged for."""
    if not most_waived or view.entry_costs is None:
        return most_waived * allowance
    is_running = ~view.absorbing_states[view.row_states[view.matrix.rows]]
    cheapest = view.entry_costs[is_running].min()
    # Moves that cost nothing may go on until all of the probability is lost.
    return most_waived * (allowance // cheapest + 1) if cheapest else mpq(1)


def _least_result(view: RowView, phases: list[Phase], steps: int) -> mpq:
    """The least that a learner can get in these steps, if it takes only the free rows."""
    level, rewards = -Level.of(final_values(view)), -view.row_rewards
    stops = [*(phase.left for phase in phases[1:]), steps + 1]
    for (left, losses), stop in zip(phases, stops):
        rows = np.flatnonzero(~losses.nonzero())
        opposed = replace(
            view,
            first_rows=starts_of(np.bincount(view.row_states[rows])),
            row_actions=("",) * len(rows),
            matrix=view.matrix.take(rows),
            row_rewards=rewards[rows],
            entry_rewards=None,
        )
        level = steps_before(opposed, level, int(stop - left), earning=view.objective.is_total)
    return -level.ends(1)[view.start]


def _up_to(losses: Pooled, most: mpq) -> Mask:
    return (losses.values <= most)[losses.codes]


def _waived(losses: Pooled, is_free: Mask) -> Pooled:
    rows = np.flatnonzero(is_free)
    return losses.replaced(rows, Pooled.constant(len(rows))).trimmed()
