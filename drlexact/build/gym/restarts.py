"""Restarts into a start distribution, whose probabilities are products of two numbers.

A product hides how its factors were rounded. So the numbers are read first, in a table where a
restart leads to the added start state, and that state is then bypassed in exact arithmetic.
"""

from dataclasses import replace

import numpy as np

from drlexact.build.source import Options
from drlexact.build.table import Table
from drlexact.exact.coded import Coded
from drlexact.exact.matrix import gather, ratios
from drlexact.exact.rationals import distinct, filled
from drlexact.model.mdp import build_mdp
from drlexact.model.view import RowView, row_view


def bypassing_start(table: Table, options: Options) -> Table:
    """`table` with each move to its initial state replaced by the moves of that state's one row."""
    mdp = build_mdp(table, literal=options.literal, normalize=options.normalize)
    view = row_view(mdp)
    matrix, start_row = view.matrix, view.rows_of(view.start).start
    # An entry is followed by the start's row or by one entry of probability 1, put after the rest.
    count, restarts = len(matrix.columns), matrix.columns == view.start
    sequels = np.where(restarts, start_row, len(matrix))
    second, bounds = gather(np.append(matrix.starts, count + 1), sequels)
    first = np.repeat(np.arange(count), np.diff(bounds))
    levels, codes = distinct(np.append(matrix.entries(), filled(1) + 1))
    pairs, products = np.unique(codes[first] * len(levels) + codes[second], return_inverse=True)
    by_entry = view.row_rewards[matrix.rows] if view.entry_rewards is None else view.entry_rewards
    amounts, amount_codes = distinct(by_entry)
    table = replace(
        table,
        first_entries=bounds[matrix.starts],
        targets=matrix.columns[np.where(restarts[first], second, first)],
        probabilities=Coded(levels[pairs // len(levels)] * levels[pairs % len(levels)], products),
        entry_rewards=Coded(amounts, amount_codes[first]),
        notes=list(mdp.notes),
    )
    if view.rounding is not None:
        sizes = np.append(ratios(matrix.weights, matrix.scales[matrix.rows]), 1)
        radii = np.append(view.rounding.entries, 0)
        table.entry_radii = radii[first] * (sizes + radii)[second] + sizes[first] * radii[second]
        table.stated_rounding = {"rewards": _reward_radii(view)}
    return table


def _reward_radii(view: RowView) -> dict[str, dict[str, float]]:
    by_name: dict[str, dict[str, float]] = {}
    radii = () if view.rounding is None else view.rounding.rewards.tolist()
    for state, action, radius in zip(view.row_states.tolist(), view.row_actions, radii):
        if radius:
            by_name.setdefault(view.states[state], {})[action] = radius
    return by_name
