"""Leaving out the actions that only repeat an earlier one of their state.

A copy has the values and verdicts of its original, so the smaller model answers for both.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drlexact.exact.matrix import gather, starts_of
from drlexact.exact.pooled import Originals, originals
from drlexact.exact.rationals import Indices, Mask
from drlexact.model.intervals import Intervals
from drlexact.model.view import RowView


class Shortened(NamedTuple):
    """A model without copies, the rows that it has kept, and which of its own stands for each."""

    view: RowView
    rows: Indices
    images: Indices


def shortened(view: RowView) -> Shortened | None:
    """None if that would save little. It is shared by all calls on one model."""
    return view.cached(_shortened)


def _shortened(view: RowView) -> Shortened | None:
    if view.objective.deadline or view.objective.must_arrive or view.is_sampled:
        return None
    keys = view.row_states, view.reward_levels[1]
    if (found := originals(view.matrix, *keys)) and view.intervals:
        is_copy = _are_surely_equal(view.intervals, found.rows[found.images])
        found = _among(found, is_copy)
    if not found:
        return None
    rows, owners = found.rows, view.row_states[found.rows]
    entries = gather(view.matrix.starts, rows)[0]
    smaller = replace(
        view,
        first_rows=starts_of(np.bincount(owners)),
        row_actions=tuple(view.row_actions[row] for row in rows.tolist()),
        matrix=view.matrix.take(rows),
        row_rewards=view.row_rewards[rows],
        entry_rewards=None if view.entry_rewards is None else view.entry_rewards[entries],
        intervals=view.intervals and view.intervals.rearranged(rows, owners),
    )
    return Shortened(smaller, *found)


def _among(found: Originals, is_copy: Mask) -> Originals | None:
    """Only the marked rows remain copies."""
    firsts = np.where(is_copy, found.rows[found.images], np.arange(len(is_copy)))
    rows, images = np.unique(firsts, return_inverse=True)
    return Originals(rows, images) if len(rows) < len(images) else None


def _are_surely_equal(intervals: Intervals, peers: Indices) -> Mask:
    """Whether each row is the same as its peer in every possible model."""
    lower, rewards, rows = intervals.lower, intervals.rewards, np.arange(len(peers))
    lengths = np.diff(lower.starts)
    is_equal = (lengths == lengths[peers]) & (lower.scales == lower.scales[peers])
    peers = np.where(is_equal, peers, rows)
    twins = gather(lower.starts, peers)[0]
    differs = _may_differ(lower.weights, intervals.upper, intervals.symbols, twins)
    differs |= lower.columns != lower.columns[twins]
    others = twins if rewards.by_entry else peers
    earns_other = _may_differ(rewards.lower, rewards.upper, rewards.symbols, others)
    differs |= earns_other if rewards.by_entry else earns_other[lower.rows]
    return is_equal & ~np.logical_or.reduceat(differs, lower.starts[:-1])


def _may_differ(
    lower: NDArray[Any], upper: NDArray[Any], symbols: Indices | None, others: Indices
) -> Mask:
    """Two uncertain numbers are equal only if they share a symbol."""
    is_linked = False if symbols is None else (symbols > 0) & (symbols == symbols[others])
    has_same_ends = (lower == lower[others]) & (upper == upper[others])
    return ~(has_same_ends & (is_linked | (lower == upper)))
