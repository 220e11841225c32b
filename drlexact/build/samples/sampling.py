"""What a model from samples has beyond the intervals of its numbers, and how a file states it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.build.positions import is_list
from drlexact.errors import InputError, described, located, quoted, unknown
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import Indices, multiplied, narrowed
from drlexact.model.intervals import Intervals, RewardIntervals
from drlexact.model.mdp import MDP, has_recorded_advisor
from drlexact.model.names import named
from drlexact.model.numbers import parameter, proportion
from drlexact.model.view import RowView

if TYPE_CHECKING:
    from drlexact.build.table import Table

GRID = 10**12  # Bounds from samples are whole multiples of 1/GRID.
MAX_RECORDS = 10**12
SAMPLING_KEYS = ("confidence", "reward_range", "records", "unseen", "advisor")
_RECORDED = "recorded"


class Sampling(NamedTuple):
    """See `Intervals` for the first four attributes. `unseen` is in units of 1/GRID.

    Attributes:
        has_policy: Whether the numbers of trials show how often a policy took each action.
        ends: The ends of the table's probabilities in the same units, unless a file states them.
    """

    confidence: mpq
    reward_range: tuple[mpq, mpq] | None
    trials: Indices
    unseen: Indices
    has_policy: bool = False
    ends: tuple[Indices, Indices] | None = None

    def intervals_round(self, matrix: Matrix, rewards: RewardIntervals) -> Intervals:
        """The intervals with these `ends`, for the table's rows."""
        assert self.ends is not None
        lower = replace(matrix, weights=self.ends[0], scales=np.full(len(matrix), GRID))
        return Intervals(lower, self.ends[1], rewards)

    def completed(self, own: Intervals) -> Intervals:
        """The same intervals as those of samples.

        The rewards are then by entry, as an unseen outcome need not earn what the seen ones do.
        """
        lower, rewards = own.lower, own.rewards
        factors = narrowed(GRID // np.gcd(lower.scales, GRID))
        scales, by_entry = multiplied(lower.scales, factors), factors[lower.rows]
        return Intervals(
            replace(lower, weights=multiplied(lower.weights, by_entry), scales=scales),
            multiplied(own.upper, by_entry),
            rewards if rewards.by_entry else replace(rewards.taken(lower.rows), by_entry=True),
            origin="samples",
            unseen=multiplied(self.unseen, narrowed(scales // GRID)),
            reward_range=self.reward_range,
            confidence=self.confidence,
            trials=self.trials,
        )


def sampling_entries(view: RowView) -> dict[str, Any]:
    """The plain data that `read_sampling` takes."""
    own = view.intervals
    assert own and own.trials is not None and own.unseen is not None
    entries: dict[str, Any] = {"confidence": str(own.confidence)}
    if own.reward_range:
        entries["reward_range"] = list(
            map(str, sorted(map(view.objective.signed, own.reward_range)))
        )
    for key, numbers in (("records", own.trials.tolist()), ("unseen", own.unseen_chances())):
        by_state = entries[key] = {}
        for state, action, number in zip(view.row_states.tolist(), view.row_actions, numbers):
            if number:
                by_state.setdefault(view.states[state], {})[action] = str(number)
    return entries


def with_recorded_advisor(entries: dict[str, Any], mdp: MDP) -> dict[str, Any]:
    """A file's entries. A recorded policy is not written as fractions, which would be exact."""
    if not has_recorded_advisor(mdp):
        return entries
    kept = {key: value for key, value in entries.items() if key != "advisor"}
    return kept | {"samples": entries["samples"] | {"advisor": _RECORDED}}


def read_sampling(entries: Mapping[str, Any], table: "Table") -> Sampling:
    rows = {
        state: dict(zip(table.row_actions[first:stop], range(first, stop)))
        for state, (first, stop) in zip(table.states, pairwise(table.first_rows))
    }

    def by_row(key: str, unit: int, most: int) -> Indices:
        numbers = np.zeros(len(table.row_actions), dtype=np.int64)
        with located(key):
            for state, by_action in named("state", entries.get(key, {})).items():
                if state not in rows:
                    raise unknown("state", state, rows)
                for action, number in named("action", by_action).items():
                    if action not in rows[state]:
                        raise unknown("action", action, rows[state])
                    place = f"state {quoted(state)}, action {quoted(action)}"
                    if not 0 <= (value := parameter(place, number) * unit) <= most:
                        raise InputError(f"{place}: {quoted(number)} is out of range")
                    numbers[rows[state][action]] = math.ceil(value)
        return numbers

    if entries.get("advisor", _RECORDED) != _RECORDED:
        raise InputError(f"advisor: expected {_RECORDED}, found {described(entries['advisor'])}")
    return Sampling(
        mpq(proportion("confidence", entries.get("confidence", ""))),
        read_range(entries.get("reward_range")),
        by_row("records", 1, MAX_RECORDS),
        by_row("unseen", GRID, GRID),
        "advisor" in entries,
    )


def read_range(given: Any) -> tuple[mpq, mpq] | None:
    """Two ends, as a pair or as `LOW:HIGH`."""
    if given is None:
        return None
    ends = given.strip("[]").replace(",", ":").split(":") if isinstance(given, str) else given
    if not is_list(ends) or len(ends) != 2:
        raise InputError(f"expected two ends, such as 0:1, found {described(given)}")
    least, most = (mpq(parameter("an end", end)) for end in ends)
    if least >= most:
        raise InputError("the first end must be below the second")
    return least, most
