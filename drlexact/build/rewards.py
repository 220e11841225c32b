"""Adding up the rewards that a table has on its states, its rows and its entries."""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from drlexact.build.number_rules.distributions import Amounts, Distributions
from drlexact.build.table import Table
from drlexact.exact.matrix import Matrix, gather, ratios, segment_sums
from drlexact.exact.rationals import Floats, Indices, Rationals, distinct, filled, size_of


class Rewards(NamedTuple):
    by_row: Rationals  # Expected over the next state.
    by_entry: Rationals | None  # For the entries of the tidied matrix, if they differ within a row.
    radii: Floats  # How far rounding may have moved each row's expected reward.


def read_rewards(table: Table, numbers: Distributions, row_states: Indices) -> Rewards:
    """The rewards in the solver's sign. Equal ones share an object, which the solver relies on."""
    matrix, signed = numbers.matrix, table.objective.signed
    amounts = (replace(other, values=signed(other.values)) for other in numbers.others)
    by_state, by_row, by_entry = (
        None if column is None else next(amounts)
        for column in (table.state_rewards, table.row_rewards, table.entry_rewards)
    )
    parts = [] if by_row is None else [by_row]
    if by_state is not None:
        parts.append(by_state[row_states])
    if by_entry is not None and _is_constant_in_rows(by_entry, matrix):
        parts.append(by_entry[matrix.starts[:-1]])
        by_entry = None
    parts = [part for part in parts if part.values.any()]
    rewards, radii = filled(len(matrix)), np.zeros(len(matrix))
    if parts:
        total = reduce(_added, parts)
        rewards, radii = total.values[total.codes], total.radii[total.codes]
    if by_entry is None:
        return Rewards(rewards, None, radii)
    if numbers.radii is not None:
        radii += _expected_radii(by_entry, matrix, numbers.radii)
    expected, merged = _expected_and_merged(by_entry, matrix)
    if not parts:
        return Rewards(expected, merged, radii)
    return Rewards(rewards + expected, merged + rewards[matrix.tidied().rows], radii)


def _added(left: Amounts, right: Amounts) -> Amounts:
    """The sum of two columns, with each different pair of numbers added once."""
    pairs, codes = np.unique(left.codes * len(right.values) + right.codes, return_inverse=True)
    first, second = np.divmod(pairs, len(right.values))
    values = left.values[first] + right.values[second]
    return Amounts(values, codes, left.radii[first] + right.radii[second])


def _is_constant_in_rows(amounts: Amounts, matrix: Matrix) -> bool:
    levels = distinct(amounts.values)[1][amounts.codes]
    return bool((levels == levels[matrix.starts[matrix.rows]]).all())


def _expected_and_merged(amounts: Amounts, matrix: Matrix) -> tuple[Rationals, Rationals]:
    """The expected reward of each row, and the reward of each next state that it can have."""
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
    return expected, merged


def _expected(amounts: Amounts, matrix: Matrix) -> Rationals:
    """The expected reward of each row."""
    pays = amounts.values.astype(bool)[amounts.codes]
    paying, codes = matrix.where(pays), amounts.codes[pays]
    rows = np.flatnonzero(~paying.is_empty)
    earned = segment_sums(amounts.values[codes] * paying.weights, paying.starts)
    expected = filled(len(matrix))
    expected[rows] = earned[rows] / matrix.scales[rows]
    return expected


def _expected_radii(amounts: Amounts, matrix: Matrix, radii: Floats) -> Floats:
    """The rewards are uncertain, and so are the probabilities that weigh them."""
    firsts, chances = matrix.starts[:-1], ratios(matrix.weights, matrix.scales[matrix.rows])
    sizes = np.nan_to_num(np.array(list(map(size_of, amounts.values))))[amounts.codes]
    spread = np.abs(sizes - np.add.reduceat(chances * sizes, firsts)[matrix.rows])
    return np.add.reduceat(chances * amounts.radii[amounts.codes] + radii * spread, firsts)
