"""The policy that made a log. Its frequencies are samples too."""

import numpy as np
from gmpy2 import mpq

from drlexact.build.samples.confidence import (
    ADVISOR_PART,
    outcome_bounds,
    share_of_each,
    unseen_bounds,
)
from drlexact.build.samples.sampling import GRID
from drlexact.exact.rationals import Indices, Rationals, objects, to_fraction
from drlexact.model.policy import Chances
from drlexact.model.view import RowView


def recorded_chances(view: RowView) -> Chances:
    """How often each action of a sampled world was taken, with bounds that hold together with the
    model's, if the policy is stationary. A state with no records takes its first action."""
    own, owners = view.intervals, view.row_states
    assert own and own.trials is not None and own.confidence is not None
    counts = own.trials * view.choosing_states[owners]
    visits = view.per_state(np.add, counts)
    rows, states = np.flatnonzero(counts), np.flatnonzero(visits)
    failure = share_of_each(to_fraction(1 - own.confidence) * ADVISOR_PART, max(len(states), 1))
    unseen, kinds = np.zeros_like(visits), view.per_state(np.add, np.sign(counts))
    unseen[states] = unseen_bounds(kinds[states], visits[states], failure / 4)
    counts[view.first_rows[:-1][visits == 0]] = 1
    lower, upper = GRID * np.sign(counts), GRID * np.sign(counts)
    lower[rows], upper[rows] = outcome_bounds(counts[rows], visits[owners[rows]], failure * 3 / 4)
    lower = np.where(counts == visits[owners], GRID - unseen[owners], lower)
    # An action that was never recorded is then no likelier than any that was may be.
    upper = np.maximum(upper, unseen[owners])
    by_row = objects(map(mpq, counts.tolist(), np.maximum(visits, 1)[owners].tolist()))
    return Chances(by_row, ends=(_exact(lower), _exact(upper)), unrecorded=_exact(unseen))


def _exact(units: Indices) -> Rationals:
    return objects(mpq(number, GRID) for number in units.tolist())
