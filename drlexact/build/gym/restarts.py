"""Restarts into a start distribution, whose probabilities are products of two numbers.

A product hides how its factors were rounded. So the numbers are read first, in a table where a
restart leads to the added start state, and that state is then bypassed in exact arithmetic.
"""

from dataclasses import replace

import numpy as np

from drlexact.build.columns import coded
from drlexact.build.source import Options
from drlexact.build.table import Table
from drlexact.build.worlds import with_numbers_read
from drlexact.exact.coded import Coded, zipped
from drlexact.exact.matrix import gather
from drlexact.exact.rationals import ONE


def bypassing_start(table: Table, options: Options) -> Table:
    """`table` with each move to its initial state replaced by the moves of that state's one row."""
    table = with_numbers_read(table, literal=options.literal, normalize=options.normalize)
    starts, targets = np.asarray(table.first_entries), np.asarray(table.targets)
    # An entry is followed by the start's row or by one entry of probability 1, put after the rest.
    count, restarts = len(targets), targets == table.initial
    sequels = np.where(restarts, table.first_rows[table.initial], len(table.row_actions))
    second, bounds = gather(np.append(starts, count + 1), sequels)
    first = np.repeat(np.arange(count), np.diff(bounds))
    chances = coded([*table.probabilities, ONE])
    pairs = zipped([chances[first], chances[second]])
    assert isinstance(table.entry_rewards, Coded)
    return replace(
        table,
        first_entries=bounds[starts],
        targets=targets[np.where(restarts[first], second, first)],
        probabilities=Coded([own * then for own, then in pairs.values], pairs.codes),
        entry_rewards=table.entry_rewards[first],
    )
