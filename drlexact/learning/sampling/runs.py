"""What all simulated runs have in common, whoever acts in them.

A run adds up V − Q, which varies far less than the reward does. Only the random draws and the sums
are in floats.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.exact.matrix import Matrix, gather, starts_of
from drlexact.exact.rationals import Floats, Indices, Mask
from drlexact.learning.chain.bellman import CostProcess, cost_unit, rounded_down
from drlexact.learning.chain.delegated_model import DelegatedModel
from drlexact.learning.chain.work import DEFAULT_WORK
from drlexact.progress import announce

_UNLUCKY = 16  # A run is cut off once it has lost this many times the most that can be expected.


class Runs(NamedTuple):
    """What each run gave. Where a run was cut off, a figure has a lower and an upper end.

    Attributes:
        regret: The two ends, as rows, in units of the reward span.
        delegations: How many were seen.
        may_delegate: Whether more could have followed.
        trap: The two ends of the probability that the run ever takes a trap action.
        discard: The same for discarding the truth.
    """

    regret: Floats
    delegations: Indices
    may_delegate: Mask
    trap: Floats
    discard: Floats

    @classmethod
    def empty(cls, count: int) -> "Runs":
        regret, trap, discard = np.zeros((3, 2, count))
        return cls(regret, np.zeros(count, np.int64), np.zeros(count, bool), trap, discard)

    @classmethod
    def joined(cls, parts: list["Runs"]) -> "Runs":
        return cls._make(np.concatenate(arrays, axis=-1) for arrays in zip(*parts))

    def first(self, count: int) -> "Runs":
        return Runs._make(array[..., :count] for array in self)

    def exceeding(self, count: int) -> Floats:
        """The two ends of whether each run has more than `count` delegations."""
        has_more = self.delegations > count
        return np.array([has_more, has_more | self.may_delegate], dtype=float)


class Job(NamedTuple):
    """Some runs, of which `first` is the number of the first. Each has its own true hypothesis."""

    first: int
    truths: Indices


class Cost(NamedTuple):
    """The work of a job: the part that any number of runs would have, and the rest."""

    fixed: float
    of_runs: float


class Sampler(ABC):
    """Makes runs of at most `steps` steps, in which only the `possible` choices are made.

    Attributes:
        horizon: If it is not None, events after this many steps do not count.
        cutoff: A run that has lost more than this is cut off.
        highest: The most regret that a run can then have. A confidence interval needs this.
        job_size: The most runs that a job should have.
    """

    def __init__(
        self,
        models: list[DelegatedModel],
        possible: Mask,
        steps: int,
        horizon: int | None,
        seed: int,
        limit: float,
    ) -> None:
        self.steps, self.horizon, self.seed = steps, horizon, seed
        self.job_size = 2**15
        # A small budget buys fewer runs, but not shorter ones.
        self._limit = max(limit, DEFAULT_WORK / 5)
        worst = max(model.worst_regrets.max() for model in models)
        largest_gap = max(model.gaps.max() for model in models)
        self.cutoff = float(_UNLUCKY * worst)
        unluckiest = max(_unluckiest(model, possible) for model in models)
        self.highest = float(min(unluckiest, _UNLUCKY * worst + largest_gap + worst))

    @abstractmethod
    def pilot(self, truths: Indices) -> Cost:
        """Lower `steps` until the budget covers a few runs. Gives the cost of these few.

        These runs are not kept, so that the length of the others does not depend on how they go.
        """

    @abstractmethod
    def run(self, job: Job) -> tuple[Runs, Cost]:
        """The runs, and their work. If a limit is met, only the first few, or none."""


def _unluckiest(model: DelegatedModel, possible: Mask) -> mpq:
    """The regret of the worst path: that of the worst policy if it also chose the outcomes."""
    announce("bounding the regret of a single run")
    choices, firsts = model.by_state(possible)
    moves, starts = gather(model.matrix.starts, choices)
    ones, unit = np.ones(len(moves), dtype=np.int64), cost_unit(model.gamma)
    paths = Matrix(starts_of(ones), model.matrix.columns[moves], ones, ones, model.matrix.width)
    costs = np.repeat(rounded_down(model.gaps[choices], unit), np.diff(starts))
    process = CostProcess(paths, starts[firsts], costs, model.gamma, np.maximum)
    return mpq(process.bound(process.guess(1), 1)[0][model.view.start], unit)
