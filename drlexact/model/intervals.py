"""Uncertainty: an interval round each number of a model, whether given, rounded or sampled.

The *possible models* are those within the intervals whose rows sum to 1. The row view that holds
the intervals has the numbers of one of them, the *nominal* model.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from gmpy2 import mpq

from drlexact.exact.matrix import Matrix, gather, segment_sums, starts_of
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ZERO, Indices, Integers, Mask, Rationals

Origin = Literal["given", "rounding", "samples"]


@dataclass(frozen=True, eq=False)
class RewardIntervals:
    """The ends of each reward, in the solver's sign. An exact reward has equal ends.

    Attributes:
        by_entry: Whether there is a reward for each entry of the intervals, and not for each row.
        symbols: Rewards with the same positive symbol are the same number; 0 says nothing.
    """

    lower: Rationals
    upper: Rationals
    by_entry: bool = False
    symbols: Indices | None = None

    @classmethod
    def exact(cls, by_row: Rationals) -> "RewardIntervals":
        return cls(by_row, by_row)

    @property
    def is_wide(self) -> Mask:
        """The rewards that are uncertain."""
        if self.lower is self.upper:
            return np.zeros(len(self.lower), dtype=bool)
        return self.lower != self.upper

    def __neg__(self) -> "RewardIntervals":
        return replace(self, lower=-self.upper, upper=-self.lower)

    def taken(self, places: Indices) -> "RewardIntervals":
        """The rewards at these places, and an exact 0 where a place is −1."""
        lower = np.append(self.lower, ZERO)[places]
        upper = lower if self.upper is self.lower else np.append(self.upper, ZERO)[places]
        symbols = None if self.symbols is None else np.append(self.symbols, 0)[places]
        return RewardIntervals(lower, upper, self.by_entry, symbols)


@dataclass(frozen=True, eq=False)
class Intervals:
    """The ends of every probability and reward, for the same rows as the nominal model's.

    A row lists every next state that it may have, so it can have more entries than the nominal
    row. They may be in any order, and a next state may be listed twice. No row is empty.

    Attributes:
        lower: The lower end of each probability, which may be 0.
        upper: The upper end of each, as a weight over the same scale as its lower end.
        origin: Bounds are exact if the intervals were `"given"`. Otherwise they may be wider.
        symbols: Probabilities with the same positive symbol are the same number; 0 says nothing.
            That only ever proves ties: bounds let each row vary on its own.
        unseen: For each row, the most weight that may go to outcomes which it does not list, and
            which may be the best or the worst there are. If all of it may, the future is unknown.
        reward_range: The least and the greatest reward after an unseen outcome, where those are
            beyond the model's own rewards.
        confidence: For samples, the probability that the true model is a possible one.
        trials: For samples, their number in each row. It is 0 where the run has ended.
    """

    lower: Matrix
    upper: Integers
    rewards: RewardIntervals
    origin: Origin = "given"
    symbols: Indices | None = None
    unseen: Integers | None = None
    reward_range: tuple[mpq, mpq] | None = None
    confidence: mpq | None = None
    trials: Indices | None = None

    @classmethod
    def between(
        cls,
        starts: Indices,
        columns: Indices,
        ends: tuple[Rationals, Rationals],
        rewards: RewardIntervals,
        width: int,
        unseen: Rationals | None = None,
    ) -> "Intervals":
        """From the lower and upper end of each entry. `replace` sets the other attributes."""
        count, rows = len(columns), len(starts) - 1
        owners = np.repeat(np.arange(rows), np.diff(starts))
        parts = [*ends] if unseen is None else [*ends, unseen]
        owners = np.concatenate([owners, owners, np.arange(rows)][: len(parts)])
        # All the ends of one row go into one row of a matrix, which gives them a common scale.
        order, values = np.argsort(owners, kind="stable"), Pooled.regathered(np.concatenate(parts))
        bounds, codes = starts_of(np.bincount(owners)), values.codes[order]
        joint = Matrix.from_codes(bounds, order, codes, values.values, 0)
        weights = np.empty_like(joint.weights)
        weights[order] = joint.weights
        lower, upper, rest = np.split(weights, [count, 2 * count])
        least = Matrix(starts, columns, lower, joint.scales, width)
        return cls(least, upper, rewards, unseen=None if unseen is None else rest)

    @classmethod
    def exact(cls, matrix: Matrix, rewards: RewardIntervals) -> "Intervals":
        """Probabilities with no width."""
        return cls(matrix, matrix.weights, rewards, "rounding")

    @property
    def is_wide(self) -> Mask:
        """The entries whose probability is uncertain."""
        return self.lower.weights != self.upper

    def if_uncertain(self) -> "Intervals | None":
        """These intervals, unless they allow only one model and rest on no samples."""
        if self.confidence is not None:
            return self
        has_unseen = self.unseen is not None and self.unseen.any()
        return self if has_unseen or self.is_wide.any() or self.rewards.is_wide.any() else None

    @property
    def upper_matrix(self) -> Matrix:
        """The upper ends, laid out as `lower` is."""
        return replace(self.lower, weights=self.upper)

    def ends(self) -> tuple[Rationals, Rationals]:
        """The lower and the upper end of each probability."""
        return self.lower.entries(), self.upper_matrix.entries()

    def uncertain_rows(self) -> Mask:
        """The rows that list an uncertain probability or reward."""
        earns = self.rewards.is_wide
        is_wide = self.is_wide | (earns if self.rewards.by_entry else earns[self.lower.rows])
        return np.logical_or.reduceat(is_wide, self.lower.starts[:-1])

    def contents(self) -> tuple[object, ...]:
        """A value that is equal for the same intervals, however their entries are listed."""
        rewards, lower = self.rewards, self.lower
        earned = rewards if rewards.by_entry else rewards.taken(lower.rows)
        keys = zip(lower.rows.tolist(), lower.columns.tolist(), earned.lower, earned.upper)
        sums: dict[object, tuple[mpq, mpq]] = {}
        for key, least, most in zip(keys, *self.ends()):
            before = sums.get(key, (ZERO, ZERO))
            sums[key] = before[0] + least, before[1] + most
        return sums, self.unseen_chances(), self.reward_range, self.confidence

    def unseen_chances(self) -> list[mpq]:
        """`unseen` as probabilities; none if all outcomes are listed."""
        unseen = [] if self.unseen is None else self.unseen.tolist()
        return list(map(mpq, unseen, self.lower.scales.tolist()))

    def where(self, kept: Mask) -> "Intervals":
        """Only these entries."""
        if kept.all():
            return self
        return replace(
            self,
            lower=self.lower.where(kept),
            upper=self.upper[kept],
            rewards=self.rewards.taken(np.flatnonzero(kept))
            if self.rewards.by_entry
            else self.rewards,
            symbols=None if self.symbols is None else self.symbols[kept],
        )

    def impossible_rows(self) -> Mask:
        """The rows whose intervals hold no distribution."""
        lower = self.lower
        least, most = (segment_sums(ends, lower.starts) for ends in (lower.weights, self.upper))
        most = most if self.unseen is None else most + self.unseen
        is_empty = (lower.weights < 0) | (lower.weights > self.upper)
        has_empty = np.logical_or.reduceat(is_empty, lower.starts[:-1])
        return has_empty | (least > lower.scales) | (most < lower.scales)

    def rearranged(self, rows: Indices, owners: Indices) -> "Intervals":
        """The intervals of a model that has these `rows`, each in the state that `owners` gives.

        Where a row is −1, the new one surely stays in its state and earns 0.
        """
        old, is_loop = self.lower, rows < 0
        chosen = np.where(is_loop, len(old), rows)
        entries, starts = gather(np.append(old.starts, old.starts[-1] + 1), chosen)
        columns = np.append(old.columns, 0)[entries]
        columns[starts[:-1][is_loop]] = owners[is_loop]
        weights, scales = np.append(old.weights, 1)[entries], np.append(old.scales, 1)[rows]
        return replace(
            self,
            lower=Matrix(starts, columns, weights, scales, max(old.width, int(owners.max()) + 1)),
            upper=np.append(self.upper, 1)[entries],
            rewards=self.rewards.taken(entries if self.rewards.by_entry else rows),
            symbols=None if self.symbols is None else np.append(self.symbols, 0)[entries],
            unseen=None if self.unseen is None else np.append(self.unseen, 0)[rows],
            trials=None if self.trials is None else np.append(self.trials, 0)[rows],
        )

    def renumbered(self, numbers: Indices) -> "Intervals":
        """The same intervals where state s has the number `numbers[s]`."""
        columns, width = numbers[self.lower.columns], int(numbers.max()) + 1
        return replace(self, lower=replace(self.lower, columns=columns, width=width))

    def with_rewards(
        self, rewards: RewardIntervals, reward_range: tuple[mpq, mpq] | None = None
    ) -> "Intervals":
        """The same probabilities with other rewards."""
        return replace(self, rewards=rewards, reward_range=reward_range)
