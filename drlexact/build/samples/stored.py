"""How a model's file states its samples."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from gmpy2 import mpq

from drlexact.build.samples.sampling import GRID, MAX_RECORDS, Sampling, read_range
from drlexact.build.table import Table
from drlexact.errors import InputError, described, located, pair_place, quoted, unknown
from drlexact.exact.rationals import Indices
from drlexact.inputs.names import named
from drlexact.inputs.numbers import parameter, proportion
from drlexact.model.mdp import MDP, has_recorded_advisor
from drlexact.model.view import RowView

SAMPLING_KEYS = ("confidence", "reward_range", "records", "unseen", "advisor")
_RECORDED = "recorded"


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


def read_sampling(entries: Mapping[str, Any], table: Table) -> Sampling:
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
                    place = pair_place(state, action)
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
