"""The least and the greatest gain and total in a box: exact, or outer bounds that cost less."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Floats, Indices, Integers, Mask, Rationals
from drlexact.model.objective import Objective
from drlexact.solver.bounds.box import Box, ranks
from drlexact.solver.bounds.ceiling import Total, outer_bound
from drlexact.solver.bounds.corners import Extreme, extreme, in_order, rough_keys
from drlexact.solver.bounds.fixed_point import FixedPoint, zeros
from drlexact.solver.bounds.gains import WHOLE, gain_bound, near_nominal, relative_error
from drlexact.solver.optimality import STATES_PER_VALUE
from drlexact.solver.proposals.discounted import propose
from drlexact.solver.solution import solve

# Relative errors. Below the first, a bound is right to the ten digits that are shown. Below the
# second, the nominal policy is as good as any against the worst model.
_NEGLIGIBLE, _SMALL = WHOLE >> 38, WHOLE >> 20
_UNBEATEN = WHOLE >> 31  # A search in floats that has no nominal values comes about this near.
_LONGEST_RUN = 2**64

Totals = NDArray[Any]  # of mpq and ±math.inf


class Nominal(NamedTuple):
    """One possible model's gains, a policy that earns them, and its totals if those are asked."""

    gains: Pooled
    policy: Indices
    totals: Pooled | None


class Guarantee(NamedTuple):
    """In every possible model `policy` earns at least `gains`, and keeps them on average."""

    gains: Rationals
    policy: Indices


class ValueBounds:
    """Bounds on the values of the best policy, each computed on first use.

    Args:
        is_exact: Whether the bounds must be attained.
    """

    def __init__(self, box: Box, nominal: Nominal | None, *, is_exact: bool) -> None:
        self.box, self.is_exact, self._nominal = box, is_exact, nominal
        self._extremes: dict[tuple[int, bool], Extreme] = {}

    @cached_property
    def scale(self) -> FixedPoint:
        values = [self._nominal.gains.values] if self._nominal else []
        if self.is_exact:
            values += [self.exact_gains(side) for side in (-1, 1)]
        return FixedPoint.resolving(self.box.reward_ends, *values)

    def extreme(self, side: int, *, total: bool = False) -> Extreme:
        """Where totals are asked for, one iteration serves the gain too."""
        total = total or (self._nominal is not None and self._nominal.totals is not None)
        if (side, total) not in self._extremes:
            self._extremes[side, total] = extreme(
                self.box, side, self._first_keys(side), total=total
            )
        return self._extremes[side, total]

    def _first_keys(self, side: int) -> Indices | Floats:
        box, nominal = self.box, self._nominal
        if nominal is None:
            return rough_keys(box, side, np.zeros(len(box.widths)))
        terms = [nominal.gains] if nominal.totals is None else [nominal.gains, nominal.totals]
        keys = in_order(*(side * ranks(term)[box.lower.columns] for term in terms))
        # With few different values, an exact round costs no more than one in floats.
        is_cheap = 1 < len(terms[-1].values) <= box.size / STATES_PER_VALUE
        return keys if is_cheap else rough_keys(box, side, keys)

    def exact_gains(self, side: int) -> Rationals:
        return solve(self.extreme(side).model).state_gains

    def gains(self, side: int) -> Integers:
        """In fixed point. The cheapest method that is precise enough is used."""
        least, most = self.box.reward_ends
        # The relative error would double the width of coarse rewards, such as means of samples.
        if self._error <= _NEGLIGIBLE and (most - least).max() * 1000 <= np.abs(most).max():
            return self._near_nominal(side)
        if (bound := self.outer(side)[0]) is not None:
            return bound
        if self._error <= _SMALL:
            return self._near_nominal(side)
        return self.scale.rounded(Pooled.regathered(self.exact_gains(side)), side)

    @cached_property
    def guarantee(self) -> Guarantee:
        bound, policy = self.outer(-1)
        if bound is None:
            return Guarantee(self.exact_gains(-1), self.extreme(-1).policy)
        return Guarantee(self.scale.exact(bound), policy)

    @cached_property
    def ceiling(self) -> Rationals:
        """At least the greatest gain. No row of any possible model leads above it, on average."""
        bound = self.outer(1)[0]
        return self.exact_gains(1) if bound is None else self.scale.exact(bound)

    @cached_property
    def lasting_rows(self) -> Indices:
        """The rows that some possible model can repeat for ever."""
        return self.box.end_components()[0]

    @cached_property
    def _error(self) -> float:
        """As a multiple of 1 / WHOLE; infinite where it is of no use."""
        error = None if self.is_exact or self._nominal is None else relative_error(self.box)
        return math.inf if error is None else error

    def policy_error(self, own: int | None) -> int | None:
        """The `relative_error` of a policy's gain, given its `own` part, if a search would hardly
        do better."""
        return None if own is None or self._error + own > _UNBEATEN else int(self._error) + own

    def near(self, gains: Pooled, side: int, error: int) -> Integers:
        """A bound from the relative `error`, given some policy's `gains` in the nominal model."""
        lasting, rounded = self.box.take(self.lasting_rows), self.scale.rounded(gains, side)
        return near_nominal(lasting, self.scale, error, rounded, side)

    def _near_nominal(self, side: int) -> Integers:
        assert self._nominal is not None
        return self.near(self._nominal.gains, side, int(self._error))

    def outer(self, side: int) -> tuple[Integers | None, Indices]:
        """A bound if one is wanted and floats find it, and the rows that it holds for."""
        box, nominal, rows = self.box, self._nominal, np.arange(len(self.box))
        if self.is_exact:
            return None, rows
        if nominal is None:
            return gain_bound(box, self.scale, side), rows
        if side < 0:
            rows = nominal.policy if self._error <= _SMALL else self._cautious_policy
        gains = self.scale.rounded(nominal.gains, side)
        return gain_bound(box.take(rows), self.scale, side, gains), rows

    @cached_property
    def _cautious_policy(self) -> Indices:
        """It is likely to have the best worst case."""
        assert self._nominal is not None
        keys = rough_keys(self.box, -1, -ranks(self._nominal.gains)[self.box.lower.columns])
        return propose(self.box.model(keys, -1, Objective()))

    def totals(self, side: int, known: Callable[[int], tuple[Integers, Integers, Mask]]) -> Totals:
        """`known(side)` gives the bounds on the gain, and rows. For the upper side they include
        those of an optimal policy. For the lower, they include a policy's that keeps the gain."""
        if not self.is_exact and (found := self._outer_totals(side, *known(side))) is not None:
            return found
        solution = solve(self.extreme(side, total=True).model)
        return with_infinities(solution.biases, solution.state_gains)

    def _outer_totals(
        self, side: int, least: Integers, most: Integers, rows: Mask
    ) -> Totals | None:
        """None if the sign of some gain is in doubt, or if floats find no bound."""
        box = self.box.take(np.flatnonzero(rows))
        is_finite = (least <= 0) & (most >= 0)
        if box.reaching((least != 0) | (most != 0))[is_finite].any():
            return None
        box = box.take(np.flatnonzero(is_finite[box.owners]))
        rewards = [self.scale.rounded(box.rewards(end), end) for end in (side, -side)]
        total = Total(
            rewards[0],
            np.zeros(len(box.widths), dtype=bool),
            ~box.some((rewards[0] != 0) | (rewards[1] != 0)),
            zeros(box.size),
            zeros(box.size),
            -_LONGEST_RUN * np.abs(rewards[0]).max(initial=0),
        )
        bounds, is_proved = outer_bound(box, total, side)
        if not is_proved[is_finite].all():
            return None
        return with_infinities(self.scale.exact(bounds), least)


def with_infinities(totals: Rationals, gains: Rationals | Integers) -> Totals:
    """A total is infinite where the gain is not 0."""
    return np.where(gains == 0, totals, np.where(gains > 0, math.inf, -math.inf))
