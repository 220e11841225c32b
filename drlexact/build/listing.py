"""An uncertain model's rows as lists of outcomes, for what rearranges them or writes them down."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.build.uncertain import UncertainNumber, symbols_of
from drlexact.errors import InputError
from drlexact.exact.matrix import owners_of, starts_of
from drlexact.exact.rationals import Indices, Rationals, objects
from drlexact.model.intervals import Intervals, Origin, RewardIntervals
from drlexact.model.view import RowView


class Outcome(NamedTuple):
    target: int
    chance: UncertainNumber
    reward: UncertainNumber  # in the solver's sign


def outcomes_by_row(view: RowView) -> list[list[Outcome]]:
    """Every outcome that a possible model has. A next state may be listed twice."""
    if view.is_sampled:
        raise InputError("this needs every possible outcome, and samples may have missed some")
    return listed_outcomes(view)


def listed_outcomes(view: RowView) -> list[list[Outcome]]:
    """The same, but for the outcomes that samples have not shown."""
    own = listed_intervals(view)
    rewards = _numbers(own.rewards.lower, own.rewards.upper, own.rewards.symbols)
    rewards = rewards if own.rewards.by_entry else rewards[own.lower.rows]
    chances = _numbers(*own.ends(), own.symbols)
    outcomes = list(map(Outcome, own.lower.columns.tolist(), chances, rewards))
    return [outcomes[first:stop] for first, stop in pairwise(own.lower.starts.tolist())]


def listed_intervals(view: RowView) -> Intervals:
    """The view's intervals. Those of an exact model have no width."""
    by_entry = view.entry_rewards is not None
    earned = view.rewards_by_entry() if by_entry else view.row_rewards
    return view.intervals or Intervals.exact(view.matrix, RewardIntervals(earned, earned, by_entry))


def _numbers(lower: Rationals, upper: Rationals, symbols: Indices | None) -> NDArray[Any]:
    names = [0] * len(lower) if symbols is None else symbols.tolist()
    return objects(map(UncertainNumber.between, lower, upper, names))


def intervals_of(rows: Sequence[Sequence[Outcome]], width: int, origin: Origin) -> Intervals | None:
    """The inverse of `outcomes_by_row`."""
    targets, chances, rewards = zip(*chain.from_iterable(rows))
    by_entry = not all(map(has_one_reward, rows))
    rewards = rewards if by_entry else tuple(row[0].reward for row in rows)
    earned = RewardIntervals(*_ends(rewards), by_entry, symbols_of(rewards))
    starts = starts_of(np.array(list(map(len, rows))))
    found = Intervals.between(starts, np.array(targets), _ends(chances), earned, width)
    return replace(found, origin=origin, symbols=symbols_of(chances)).if_uncertain()


def _ends(numbers: Sequence[UncertainNumber]) -> tuple[Rationals, Rationals]:
    return objects(own.lower for own in numbers), objects(own.upper for own in numbers)


def has_one_reward(row: Sequence[Outcome]) -> bool:
    return all(outcome.reward == row[0].reward for outcome in row)


def by_target(row: Sequence[Outcome]) -> dict[int, list[Outcome]]:
    groups: dict[int, list[Outcome]] = {}
    for outcome in row:
        groups.setdefault(outcome.target, []).append(outcome)
    return groups


class WrittenRows:
    """The numbers that a file shows, in the user's sign: given intervals, or else the nominal ones.

    Unless `merged`, a next state that was given with several intervals keeps them apart.
    """

    def __init__(self, view: RowView, *, merged: bool = True) -> None:
        self._view, self._signed = view, view.objective.signed
        self.has_intervals = view.intervals is not None and view.intervals.origin == "given"
        self.starts, self.targets = view.matrix.starts, view.matrix.columns
        if self.has_intervals:
            self._rows = outcomes_by_row(view)
            if merged:
                self._rows = list(map(self._merged, range(len(self._rows))))
            self.starts = starts_of(np.array(list(map(len, self._rows))))
            self.targets = np.array([own.target for row in self._rows for own in row])
        self.rows = owners_of(self.starts)

    def chances(self) -> NDArray[Any]:
        if not self.has_intervals:
            return self._view.matrix.entries()
        return objects(own.chance.plain() for row in self._rows for own in row)

    @property
    def rewards_vary(self) -> bool:
        """Whether the reward may depend on the next state."""
        if not self.has_intervals:
            return self._view.entry_rewards is not None
        return not all(map(has_one_reward, self._rows))

    def entry_rewards(self) -> NDArray[Any]:
        if not self.has_intervals:
            return self._signed(self._view.rewards_by_entry())
        return self._signed(objects(own.reward.plain() for row in self._rows for own in row))

    def row_rewards(self) -> NDArray[Any]:
        """For a format that has only the expected reward of each row."""
        if not self.has_intervals:
            return self._signed(self._view.row_rewards)
        cause = "this format cannot keep rewards that depend on which uncertain outcome occurs"
        means = (self._mean(row, own, cause) for row, own in enumerate(self._rows))
        return self._signed(objects(mean.plain() for mean in means))

    def _merged(self, row: int) -> list[Outcome]:
        cause = "only a table can keep two uncertain outcomes with one next state and two rewards"
        return [
            Outcome(target, _total(own), self._mean(row, own, cause)) if len(own) > 1 else own[0]
            for target, own in sorted(by_target(self._rows[row]).items())
        ]

    def _mean(self, row: int, outcomes: Sequence[Outcome], refusal: str) -> UncertainNumber:
        if not has_one_reward(outcomes) and any(own.chance.is_wide for own in outcomes):
            raise InputError(f"{self._view.place_of(row)}: {refusal}")
        return mean_reward(outcomes)


def mean_reward(outcomes: Sequence[Outcome]) -> UncertainNumber:
    """The expected reward, given that one of these outcomes occurs."""
    if has_one_reward(outcomes):
        return outcomes[0].reward
    earned = sum((own.chance * own.reward for own in outcomes), UncertainNumber.of(mpq(0)))
    return earned / _total(outcomes)


def _total(outcomes: Sequence[Outcome]) -> UncertainNumber:
    return sum((own.chance for own in outcomes), UncertainNumber.of(mpq(0)))
