"""What pictures and pages show of an uncertain model, where a nominal figure would mislead."""

import numpy as np

from drlexact.exact.enclosure import end_of
from drlexact.exact.matrix import Matrix, segment_sums
from drlexact.exact.rationals import ONE, ZERO, Mask, Rationals, objects, positions_in, to_fraction
from drlexact.model.view import RowView
from drlexact.planning.figures import Ends
from drlexact.results.wording import cell


def scope(view: RowView) -> str:
    """The sentence that says what the bounds and verdicts are true of. Exact models need none."""
    if (own := view.intervals) is None:
        return ""
    if own.confidence is None:
        return "Bounds and verdicts hold in every possible model."
    assert own.unseen is not None and own.trials is not None
    assumed = "" if own.unseen[own.trials > 0].any() else ", if every outcome was seen"
    level = cell(to_fraction(own.confidence))
    tried = " They are about the actions that were tried." if view.untried_pairs else ""
    return f"Statistical: bounds and verdicts hold with confidence {level}{assumed}.{tried}"


def ends_of(view: RowView, values: Rationals) -> Ends:
    """Of the solver's values, which under a far deadline may be enclosures."""
    if not view.objective.deadline:
        return values, values
    return objects(end_of(own, -1) for own in values), objects(end_of(own, 1) for own in values)


def signed_ends(view: RowView, ends: Ends) -> Ends:
    """In the user's sign."""
    return (-ends[1], -ends[0]) if view.objective.minimize else ends


def listed_moves(view: RowView) -> Matrix:
    """Each next state that a row lists, once, with the upper end of its probability."""
    own = view.intervals
    return view.matrix if own is None else own.upper_matrix.tidied()


def chance_ends(view: RowView, moves: Matrix) -> Ends:
    """Of the probability of each of these `listed_moves`."""
    most = moves.entries()
    if view.intervals is None:
        return most, most
    return entries_at(view.intervals.lower, moves), np.minimum(most, ONE)


def entries_at(matrix: Matrix, places: Matrix) -> Rationals:
    """The matrix's number at each entry of another, which is 0 where it has none."""
    tidy = matrix.tidied()
    own, wanted = (part.rows * places.width + part.columns for part in (tidy, places))
    return np.append(tidy.entries(), ZERO)[positions_in(own, wanted)]


def surely_absorbing(view: RowView) -> Mask:
    """The states that no action leaves, in any possible model."""
    if view.intervals is None:
        return view.absorbing_states
    lower = view.intervals.lower
    is_move = lower.columns != view.row_states[lower.rows]
    may_leave = segment_sums(np.where(is_move, view.intervals.upper, 0), lower.starts) != 0
    if view.intervals.unseen is not None:
        may_leave |= view.intervals.unseen != 0
    return ~view.per_state(np.logical_or, may_leave)
