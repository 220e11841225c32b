"""The intervals round a model's numbers."""

import numpy as np
import pytest
from gmpy2 import mpq

from drlexact.exact.rationals import objects
from drlexact.model.intervals import Intervals, RewardIntervals


def intervals(rows, unseen=None):
    """Each row is a list of (next state, lower, upper). Entry k earns between k and k + 1."""
    targets, lower, upper = zip(*(entry for row in rows for entry in row))
    starts = np.cumsum([0, *map(len, rows)])
    earned = objects(map(mpq, range(len(targets))))
    ends = objects(map(mpq, lower)), objects(map(mpq, upper))
    rewards = RewardIntervals(earned, earned + 1, by_entry=True)
    return Intervals.between(
        starts, np.array(targets), ends, rewards, 2, unseen and objects(map(mpq, unseen))
    )


@pytest.mark.parametrize(
    ("row", "unseen", "is_possible"),
    [
        ([(0, "0", "1/3"), (1, "1/7", "2/3")], "0", True),
        ([(0, "0", "1/3"), (1, "1/7", "1/2")], "0", False),
        ([(0, "0", "1/3"), (1, "1/7", "1/2")], "1/6", True),
        ([(0, "2/3", "1"), (1, "1/2", "1")], "0", False),
        ([(0, "1/2", "1/3"), (1, "0", "1")], "0", False),
        ([(0, "-1/2", "1/3"), (1, "0", "1")], "0", False),
    ],
)
def test_a_row_must_hold_a_distribution(row, unseen, is_possible):
    found = intervals([[(0, 1, 1)], row], ["0", unseen])
    assert found.impossible_rows().tolist() == [False, not is_possible]


def test_rows_are_kept_or_made_absorbing():
    before = intervals([[(1, 0, 1)], [(0, "1/5", "1/3"), (1, "1/2", "1")]], ["1", "1/7"])
    after = before.rearranged(np.array([1, -1]), np.array([0, 1]))
    scales = after.lower.scales.tolist()
    assert [after.lower.row(0), after.lower.row(1)] == [{0: mpq(1, 5), 1: mpq(1, 2)}, {1: 1}]
    assert after.upper.tolist() == [scales[0] // 3, scales[0], 1]
    assert after.unseen.tolist() == [scales[0] // 7, 0]
    assert after.rewards.upper.tolist() == [2, 3, 0]
    assert (-after.rewards).upper.tolist() == [-1, -2, 0]
