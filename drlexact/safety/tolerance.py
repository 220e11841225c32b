"""What a tolerance on the loss of each step can cost in all."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.exact.rationals import to_fraction
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.planning.phrases import measured_noun
from drlexact.results.wording import cell
from drlexact.safety.shield import shield
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import kept_gains, least_gains, row_verdicts


class ToleranceCost(NamedTuple):
    """What policies can come to from the initial state, if each action may lose up to `min_loss`.

    Both are in the user's sign, and for the worst possible model.
    """

    worst_gain: Fraction | None  # The least gain of any such policy; None under a deadline.
    guarantee: Fraction  # The gain that stays within its reach. The difference is idling.


def tolerance_cost(mdp: MDP, min_loss: Fraction) -> ToleranceCost | None:
    """Where no action is proved to be within the tolerance, the undecided ones stand in."""
    if not min_loss:
        return None
    if (view := row_view(mdp)).objective.deadline:
        return ToleranceCost(None, shield(mdp, min_loss=min_loss).guarantee)
    verdicts = row_verdicts(view, mpq(min_loss))
    is_stuck = ~view.per_state(np.logical_or, verdicts.safe)[view.row_states]
    allowed = verdicts.safe | (is_stuck & verdicts.undecided)
    gains = (find(view, allowed)[view.start] for find in (least_gains, kept_gains))
    return ToleranceCost(*(to_fraction(view.objective.signed(gain)) for gain in gains))


def with_cost(view: RowView, headline: str, min_loss: Fraction, cost: ToleranceCost | None) -> str:
    """A headline with the cost of its tolerance, as small losses can repeat without limit."""
    if cost is None:
        return headline
    noun, (worst, kept) = measured_noun(view), map(cell, cost)
    noun = noun if solve(view).judges_arrival else view.objective.with_event(noun)
    where = " in the worst possible model" if view.is_uncertain else ""
    lead = f"{headline} Allowing losses up to {cell(min_loss)}"
    if cost.worst_gain is None:
        return f"{lead} lets the best {noun} come to {kept}{where}."
    rest = "" if worst == kept else f", though {kept} stays within reach"
    return f"{lead} permits a policy whose {noun} is {worst}{where}{rest}."
