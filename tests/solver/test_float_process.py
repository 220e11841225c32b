import itertools

import numpy as np
import pytest
from scipy.sparse import csr_array

from drlexact.exact.linear.inverses import Unstable
from drlexact.solver.solution import FloatProcess


@pytest.mark.parametrize("one_minus_gamma", [0, 0.1])
@pytest.mark.parametrize("seed", range(5))
def test_policy_iteration_finds_the_best_of_all_policies(seed, one_minus_gamma):
    """Four states have two rows each. A fifth, which they all can reach, ends the run."""
    rng = np.random.default_rng(seed)
    moves = np.vstack((rng.dirichlet(np.ones(5), 8), np.zeros(5)))
    rewards, first_rows = rng.normal(size=9), np.array([0, 2, 4, 6, 8, 9])
    totals = [
        np.linalg.solve(np.eye(5) - (1 - one_minus_gamma) * moves[[*rows]], rewards[[*rows]])
        for rows in itertools.product(*map(range, first_rows, first_rows[1:]))
    ]
    process = FloatProcess(csr_array(moves), first_rows, one_minus_gamma)
    *_, (_, values) = process.iterate(rewards, first_rows[:-1])
    assert values == pytest.approx(np.max(totals, axis=0))


def test_without_a_discount_a_policy_must_end_its_runs():
    process = FloatProcess(csr_array([[0.0, 1.0], [1.0, 0.0]]), np.arange(3))
    with pytest.raises(Unstable):
        process.evaluate(np.ones(2), np.arange(2))
