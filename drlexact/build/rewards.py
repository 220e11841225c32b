"""Adding up the rewards that a table has on its states, its rows and its entries."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from drlexact.build.columns import coded
from drlexact.build.number_rules.distributions import (
    Amounts,
    Distributions,
    Parsed,
    Place,
)
from drlexact.build.number_rules.spellings import spellings_of
from drlexact.build.table import RewardColumns, Table
from drlexact.errors import quoted
from drlexact.exact.matrix import Matrix, gather, ratios, segment_sums
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Floats, Indices, Rationals, distinct, filled, size_of
from drlexact.model.objective import Objective
from drlexact.model.rewards import Rewards


class ParsedRewards(NamedTuple):
    """`RewardColumns` whose numbers are parsed. `kinds` names the field that each column was."""

    kinds: list[str]
    numbers: list[Parsed]
    radii: Floats | None
    notes: tuple[str, ...]


def reward_places(table: Table) -> dict[str, Place]:
    """For each kind of column, a function that names a position in it."""
    return {
        "by_state": lambda state: f"state {quoted(table.states[state])}, reward",
        "by_row": lambda row: f"{table.place(row)}, reward",
        "by_entry": lambda entry: f"{table.entry_place(entry)}, reward",
    }


def parsed_rewards(table: Table, rewards: RewardColumns) -> ParsedRewards:
    places = reward_places(table)
    columns = {k: coded(column) for k in places if (column := getattr(rewards, k)) is not None}
    numbers = [Parsed(spellings_of(own, places[kind]), own.codes) for kind, own in columns.items()]
    notes = tuple(rewards.notes)
    return ParsedRewards(list(columns), numbers, rewards.radii, notes)


def summed_rewards(
    parsed: ParsedRewards,
    amounts: Sequence[Amounts],
    numbers: Distributions,
    row_states: Indices,
    objective: Objective,
    known_radii: Sequence[Floats],
) -> Rewards:
    """The structure whose columns were read as `amounts`. Equal rewards share one object."""
    matrix, columns = numbers.matrix, dict(zip(parsed.kinds, amounts))
    by_entry = columns.get("by_entry")
    parts = [columns["by_row"]] if "by_row" in columns else []
    if "by_state" in columns:
        parts.append(columns["by_state"][row_states])
    if by_entry is not None and _is_constant_in_rows(by_entry, matrix):
        parts.append(by_entry[matrix.starts[:-1]])
        by_entry = None
    parts = [part for part in parts if part.values.any()]
    by_row, merged, radii = Pooled.constant(len(matrix)), None, np.zeros(len(matrix))
    averaged = None
    if parts:
        total = reduce(_added, parts)
        by_row, radii = Pooled(total.values, total.codes), total.radii[total.codes]
    if by_entry is not None:
        if numbers.radii is not None or by_entry.radii.any():
            radii += _expected_radii(by_entry, matrix, numbers.radii)
        expected, merged, averaged = _expected_and_merged(by_entry, matrix)
        if parts:
            fixed = by_row.expanded()
            expected, merged = expected + fixed, merged + fixed[matrix.tidied().rows]
        by_row = Pooled.regathered(expected)
    for known in known_radii:
        radii += known * by_row.nonzero()
    return Rewards(
        by_row, objective, merged, radii if radii.any() else None, parsed.notes, averaged
    )


def _added(left: Amounts, right: Amounts) -> Amounts:
    """The sum of two columns, with each different pair of numbers added once."""
    pairs, codes = np.unique(left.codes * len(right.values) + right.codes, return_inverse=True)
    first, second = np.divmod(pairs, len(right.values))
    values = left.values[first] + right.values[second]
    return Amounts(values, codes, left.radii[first] + right.radii[second])


def _is_constant_in_rows(amounts: Amounts, matrix: Matrix) -> bool:
    levels = distinct(amounts.values)[1][amounts.codes]
    return bool((levels == levels[matrix.starts[matrix.rows]]).all())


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


def _expected_radii(amounts: Amounts, matrix: Matrix, radii: Floats | None) -> Floats:
    """The rewards are uncertain, and so are the probabilities that weigh them."""
    firsts, chances = matrix.starts[:-1], ratios(matrix.weights, matrix.scales[matrix.rows])
    sizes = np.nan_to_num(np.array(list(map(size_of, amounts.values))))[amounts.codes]
    spread = np.abs(sizes - np.add.reduceat(chances * sizes, firsts)[matrix.rows])
    of_chances = 0 if radii is None else radii * spread
    return np.add.reduceat(chances * amounts.radii[amounts.codes] + of_chances, firsts)
