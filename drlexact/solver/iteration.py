"""Policy iteration, as the gain, the Blackwell sets and discounted values all run it."""

from collections.abc import Callable
from itertools import count, repeat
from typing import NamedTuple, Protocol, TypeVar

import gmpy2
import numpy as np

from drlexact.exact.rationals import Indices
from drlexact.progress import announce
from drlexact.solver.advantages import Advantages
from drlexact.solver.improvement import Damper

TIED = np.iinfo(np.int64).max  # The order at which a row loses if it never does.
PRECISIONS = (256, 512, 1024, 2048, 4096, 8192, 16384)
VERY_WIDE = 1024
PATIENCE = 6  # After this many improvements, assume a long chain where each reaches a few states.
CHEAP_ROUNDS = 12  # At most this many policies are refined in machine floats.


class PolicyTest(NamedTuple):
    """The outcome of testing a policy.

    Attributes:
        better: A better policy, or None if there is none.
        test: The advantages that decided it.
        losing_orders: For each row, the first order at which it was found worse than the policy,
            or `TIED`. It is complete only if there is no better policy.
        order: The power of 1 − γ whose coefficients `test` compares.
    """

    better: Indices | None
    test: Advantages
    losing_orders: Indices
    order: int = 0

    def has_false_ties(self, exact: "PolicyTest") -> bool:
        """Whether this test in floats sees many more ties than an exact one did. Ties that the
        exact test left to a higher order are real."""
        seen, real = len(self.test.tied), len(exact.test.tied)
        return exact.order <= self.order and seen > real + len(exact.test.rows) // 4


class Evaluated(Protocol):
    """A policy with its values."""

    @property
    def policy(self) -> Indices: ...

    def refined(self, better: Indices, test: Advantages) -> Indices | None:
        """A policy to try next in place of `better`, if exact rounds cost less than rough ones."""

    def accelerated(self, seeds: Indices) -> Indices | None:
        """A policy with the improvements at the states `seeds` carried further, if it can be."""


Exact = TypeVar("Exact", bound=Evaluated)


def iterate(
    current: Exact,
    evaluate: Callable[[Indices], Exact],
    estimate: Callable[[Indices], Exact],
    test: Callable[[Exact], PolicyTest],
    goal: str,
    *,
    is_costly: bool = False,
    damper: Damper | None = None,
) -> tuple[Exact, Indices]:
    """Improve a policy until `test` proves that impossible. Also gives the losing orders.

    `evaluate` is exact, and mostly costly. So after each failed test, rounds that use `estimate`
    in ever wider floats propose the next policy. Past the last precision every round is exact,
    which must end. Nothing from `estimate` but a policy is kept. If an exact round `is_costly`
    enough to pay for many others, very wide floats go first, for as long as widening them helps.
    """
    precisions = (bits for bits in PRECISIONS if bits >= VERY_WIDE or not is_costly)
    rounds, improvements, cheap_rounds = count(1), count(1), repeat(True, CHEAP_ROUNDS)

    def tested(candidate: Exact, arithmetic: str) -> PolicyTest:
        announce(f"{goal}: round {next(rounds)}, {arithmetic}")
        return test(candidate)

    def hastened(candidate: Exact, better: Indices) -> Indices:
        if next(improvements) <= PATIENCE or (damper and damper.is_active):
            return better
        changed = np.flatnonzero(better != candidate.policy)
        further = candidate.accelerated(changed)
        if further is None or (further != candidate.policy).sum() < len(changed):
            return better
        return further

    def roughly_improved(policy: Indices, precision: int) -> tuple[Indices, PolicyTest]:
        """Also gives the last test."""
        seen = set()
        with gmpy2.context(precision=precision):
            while policy.tobytes() not in seen:  # Noise can lead back to an earlier policy.
                seen.add(policy.tobytes())
                last = tested(rough := estimate(policy), f"in {precision}-bit floats")
                if (better := last.better) is None:
                    break
                policy = hastened(rough, damper.damped(policy, better) if damper else better)
        return policy, last

    if is_costly:
        policy = current.policy
        for precision in precisions:
            earlier, (policy, _) = policy, roughly_improved(policy, precision)
            if (policy == earlier).all():
                break
        if (policy != current.policy).any():
            current = evaluate(policy)
    while True:
        exact = tested(current, "exactly")
        if exact.better is None:
            return current, exact.losing_orders
        policy = hastened(current, exact.better)
        refined = current.refined(policy, exact.test) if next(cheap_rounds, False) else None
        if refined is not None:
            policy = refined
        else:
            for precision in precisions:
                policy, last = roughly_improved(policy, precision)
                if not last.has_false_ties(exact):
                    break
        current = evaluate(policy)
