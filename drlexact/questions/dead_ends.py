"""The states in which a run has arrived, under an objective that asks for a total.

Such an objective makes its states absorbing and free of reward. A model may have other states of
that kind, its dead ends. They get a label, so that every file format keeps the difference.
"""

from dataclasses import replace

import numpy as np

from drlexact.exact.rationals import Mask
from drlexact.model.view import RowView

DEAD_END_LABEL = "never_arrives"


def with_dead_ends(view: RowView, ends: Mask) -> RowView:
    """The view, labelled so that its `arrived_states` are the `ends`."""
    labels = dict(view.vocabulary.labels)
    labels.pop(DEAD_END_LABEL, None)
    if len(dead_ends := np.flatnonzero(_resting_states(view) & ~ends)):
        labels[DEAD_END_LABEL] = dead_ends
    return view.with_same_rows(vocabulary=replace(view.vocabulary, labels=labels))


def arrived_states(view: RowView) -> Mask:
    """The states up to which the total is taken."""
    has_arrived = _resting_states(view)
    has_arrived[view.vocabulary.labels.get(DEAD_END_LABEL, [])] = False
    return has_arrived


def _resting_states(view: RowView) -> Mask:
    """The states in which every action stays put, and earns nothing."""
    rests = view.absorbing_states[view.row_states]
    rests[rests] = view.row_rewards[rests] == 0
    return view.per_state(np.logical_and, rests)
