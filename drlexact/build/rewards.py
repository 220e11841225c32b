"""Adding up the rewards that a table has on its states, its rows and its entries."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from drlexact.build.number_rules.distributions import (
    Amounts,
    Distributions,
)
from drlexact.build.number_rules.given import Parsed, Place, parsed
from drlexact.build.table import RewardColumns, Table
from drlexact.errors import quoted
from drlexact.exact.matrix import Matrix, gather, segment_sums
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Indices, Rationals, distinct, filled, grouped
from drlexact.model.intervals import Intervals, Origin, RewardIntervals
from drlexact.model.objective import Objective
from drlexact.model.rewards import Rewards


class ParsedRewards(NamedTuple):
    """`RewardColumns` whose numbers are parsed. `kinds` names the field that each column was."""

    kinds: list[str]
    numbers: list[Parsed]
    notes: tuple[str, ...]


def reward_places(table: Table) -> dict[str, Place]:
    """For each kind of column, a function that names a position in it."""
    return {
        "by_state": lambda state: f"state {quoted(table.states[state])}, reward",
        "by_row": lambda row: f"{table.place(row)}, reward",
        "by_entry": lambda entry: f"{table.entry_place(entry)}, reward",
    }


def parsed_rewards(table: Table, rewards: RewardColumns, *, literal: bool) -> ParsedRewards:
    places = reward_places(table)
    columns = {kind: column for kind in places if (column := getattr(rewards, kind)) is not None}
    numbers = [parsed(column, places[kind], literal=literal) for kind, column in columns.items()]
    return ParsedRewards(list(columns), numbers, tuple(rewards.notes))


def summed_rewards(
    written: ParsedRewards,
    amounts: Sequence[Amounts],
    numbers: Distributions,
    row_states: Indices,
    objective: Objective,
) -> Rewards:
    """The structure whose columns were read as `amounts`. Equal rewards share one object."""
    matrix, columns = numbers.matrix, dict(zip(written.kinds, amounts))
    by_entry = columns.get("by_entry")
    parts = [columns["by_row"]] if "by_row" in columns else []
    if "by_state" in columns:
        parts.append(columns["by_state"][row_states])
    if by_entry is not None and _is_constant_in_rows(by_entry, matrix):
        parts.append(by_entry[matrix.starts[:-1]])
        by_entry = None
        columns["by_first_entry"] = columns.pop("by_entry")[matrix.starts[:-1]]
    sums = [Pooled(part.values, part.codes) for part in parts if part.values.any()]
    by_row = reduce(Pooled.__add__, sums) if sums else Pooled.constant(len(matrix))
    merged, averaged, intervals = None, None, None
    if by_entry is not None:
        expected, merged, averaged = _expected_and_merged(by_entry, matrix)
        if sums:
            fixed = by_row.expanded()
            expected, merged = expected + fixed, merged + fixed[matrix.tidied().rows]
        by_row = Pooled.regathered(expected)
    is_wide = any(own.lower is not own.upper for own in amounts)
    if is_wide or (by_entry is not None and numbers.intervals is not None):
        intervals = _intervals(columns, numbers, row_states)
    return Rewards(by_row, objective, merged, intervals, written.notes, averaged)


def _intervals(
    columns: Mapping[str, Amounts], numbers: Distributions, row_states: Indices
) -> Intervals | None:
    """The intervals of the probabilities, with those of the rewards that the columns add up to."""
    matrix, is_given = numbers.matrix, any(own.is_given for own in columns.values())
    origin: Origin = "given" if is_given else "rounding"
    origin = origin if numbers.intervals is None else numbers.intervals.origin
    by_entry = "by_entry" in columns
    rows = matrix.rows if by_entry else np.arange(len(matrix))
    places = {"by_state": row_states[rows], "by_entry": np.arange(len(rows))}
    parts = [
        _ends(own, places.get(kind, rows), may_be_alike=origin != "given")
        for kind, own in columns.items()
        if own.lower.any() or own.upper.any()
    ]
    rewards = reduce(_added, parts) if parts else RewardIntervals.exact(filled(len(rows)))
    rewards = replace(rewards, by_entry=by_entry)
    intervals = (numbers.intervals or Intervals.exact(matrix, rewards)).with_rewards(rewards)
    return replace(intervals, origin=origin).where(intervals.upper != 0).if_uncertain()


def _ends(column: Amounts, places: Indices, *, may_be_alike: bool) -> RewardIntervals:
    """The rewards at these places of a column. Every one has a symbol: an exact number that of its
    value, and a short rounded one that of its place, as a state's actions share its reward."""
    count, codes = len(column.values), column.codes[places]
    symbols = column.symbols * may_be_alike
    if len(exact := np.flatnonzero(column.lower == column.upper)):
        symbols[exact] = symbols.max() + 1 + distinct(column.values[exact])[1]
    symbols = np.where(symbols[codes] > 0, symbols[codes], symbols.max() + count + places)
    lower = column.lower[codes]
    upper = lower if column.upper is column.lower else column.upper[codes]
    return RewardIntervals(lower, upper, symbols=symbols)


def _added(left: RewardIntervals, right: RewardIntervals) -> RewardIntervals:
    """The sum of two columns, with each different pair of numbers added once."""
    assert left.symbols is not None and right.symbols is not None
    samples, codes = grouped(left.symbols * (right.symbols.max() + 1) + right.symbols)
    lower, upper = (
        left.lower[samples] + right.lower[samples],
        left.upper[samples] + right.upper[samples],
    )
    return RewardIntervals(lower[codes], upper[codes], symbols=1 + codes)


def _is_constant_in_rows(amounts: Amounts, matrix: Matrix) -> bool:
    firsts = matrix.starts[matrix.rows]
    if (amounts.codes == amounts.codes[firsts]).all():
        return True
    ends = [amounts.values] if amounts.lower is amounts.upper else [amounts.lower, amounts.upper]
    levels = (distinct(own)[1][amounts.codes] for own in ends)
    return all((own == own[firsts]).all() for own in levels)


def _expected_and_merged(
    amounts: Amounts, matrix: Matrix
) -> tuple[Rationals, Rationals, int | None]:
    """The expected reward of each row, the reward of each next state that it can have, and the
    first row in which that is a mean of different ones."""
    rewards, expected = amounts.values[amounts.codes], _expected(amounts, matrix)
    possible = np.flatnonzero(matrix.weights != 0)
    keys = (matrix.rows * matrix.width + matrix.columns)[possible]
    order = possible[np.argsort(keys, kind="stable")]
    firsts = np.flatnonzero(np.diff(np.sort(keys), prepend=-1))
    merged, codes = rewards[order[firsts]], amounts.codes[order]
    # A next state that is given twice, with different rewards, gets their weighted mean.
    is_mixed = np.minimum.reduceat(codes, firsts) < np.maximum.reduceat(codes, firsts)
    places, bounds = gather(np.append(firsts, len(order)), np.flatnonzero(is_mixed))
    weights = matrix.weights[order[places]]
    earned = segment_sums(rewards[order[places]] * weights, bounds)
    merged[is_mixed] = earned / segment_sums(weights, bounds)
    differs = rewards[order[places]] != np.repeat(merged[is_mixed], np.diff(bounds))
    averaged = matrix.rows[order[places[differs]]]
    return expected, merged, int(averaged[0]) if len(averaged) else None


def _expected(amounts: Amounts, matrix: Matrix) -> Rationals:
    """The expected reward of each row."""
    pays = amounts.values.astype(bool)[amounts.codes]
    paying, codes = matrix.where(pays), amounts.codes[pays]
    rows = np.flatnonzero(~paying.is_empty)
    earned = segment_sums(amounts.values[codes] * paying.weights, paying.starts)
    expected = filled(len(matrix))
    expected[rows] = earned[rows] / matrix.scales[rows]
    return expected
