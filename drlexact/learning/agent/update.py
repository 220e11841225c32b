"""How the belief changes with an observation: lines 2 and 29–38 of the paper's Appendix A.

The update is a pure function of the belief and the observation, and knows nothing of the policy.
The live agent, exact regret, the estimates and the oracle all call this one copy of it.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.exact.rationals import ZERO, Mask, whole_weights
from drlexact.learning.agent.belief import Belief, members_of
from drlexact.model.mdp import MDP, advisor_of
from drlexact.model.view import row_view

_CACHED_LIKELIHOODS = 2**16


class Observation(NamedTuple):
    """What the agent sees of one step. An action is its row in the model."""

    row: int  # the action taken, by the agent or by the advisor
    delegated: bool
    target: int  # the next state


class Updater:
    """Bayes' rule over the hypotheses `models`, followed by discarding below `eta`."""

    def __init__(self, models: Sequence[MDP], prior: Belief, eta: Fraction) -> None:
        self.prior = prior  # line 2
        self._models, self._eta = models, eta.as_integer_ratio()
        self._advice = [advisor_of(mdp).row_chances for mdp in models]
        self._likelihoods = lru_cache(_CACHED_LIKELIHOODS)(self._whole_likelihoods)
        self._differences = lru_cache(len(models) * 16)(self._differences_of)
        self._outcomes = lru_cache(_CACHED_LIKELIHOODS)(
            lambda k, row: row_view(models[k]).matrix.row(row)
        )

    def __reduce__(self) -> tuple[object, ...]:
        return Updater, (self._models, self.prior, Fraction(*self._eta))

    def update(self, belief: Belief, observation: Observation) -> tuple[Belief, bool]:
        """The next belief, and whether the observation was impossible, which resets the belief."""
        posterior = self.posterior(belief, observation)  # lines 29–32
        if posterior is None:
            return self.prior, True  # Lines 33–38 keep all of it, since no prior is below η.
        return belief if posterior is belief else self.pruned(posterior), False

    def posterior(self, belief: Belief, observation: Observation) -> Belief | None:
        """Lines 29–32. None if no hypothesis still believed in allows the observation."""
        likelihoods, multiple = self._likelihoods(belief.support, observation)
        if multiple == 1:
            return belief  # The hypotheses agree, so there is nothing to learn.
        if multiple:
            return belief.times(likelihoods, multiple)
        return self.posterior(belief.only(likelihoods), observation) if any(likelihoods) else None

    def pruned(self, belief: Belief) -> Belief:
        """Lines 33–38: discard each hypothesis whose probability is below η."""
        top, bottom = self._eta
        least = -(-top * sum(belief.weights) // bottom)
        if min(belief.weights) >= least:
            return belief
        return belief.only([weight >= least for weight in belief.weights])

    def likelihood(self, hypothesis: int, observation: Observation) -> mpq:
        """The probability of the observation under one hypothesis, given the agent's choice."""
        row, delegated, target = observation
        chance = self._outcomes(hypothesis, row).get(target, ZERO)
        return chance * self._advice[hypothesis][row] if delegated else chance

    def disagreements(self, support: int) -> tuple[Mask, Mask]:
        """The rows where these hypotheses differ in transitions, and where in advice."""
        members = members_of(support)
        in_transitions, in_advice = np.any([self._differences(members[0], k) for k in members], 0)
        return in_transitions, in_advice

    def _differences_of(self, one: int, other: int) -> tuple[Mask, Mask]:
        change = row_view(self._models[one]).matrix - row_view(self._models[other]).matrix
        return ~change.is_empty, self._advice[one] != self._advice[other]

    def can_surprise(self, truth: int, hypothesis: int) -> bool:
        """Whether `truth` allows an observation that is impossible under `hypothesis`."""
        return not self._allowed[truth] <= self._allowed[hypothesis]

    @cached_property
    def _allowed(self) -> list[frozenset[int]]:
        """For each hypothesis, its transitions and its advisor's rows, each as a number."""
        allowed = []
        for mdp, advice in zip(self._models, self._advice):
            matrix = row_view(mdp).matrix
            transitions = matrix.rows * matrix.width + matrix.columns
            allowed.append(frozenset([*transitions.tolist(), *(~np.flatnonzero(advice)).tolist()]))
        return allowed

    def _whole_likelihoods(self, support: int, observation: Observation) -> tuple[list[int], int]:
        """The members' likelihoods in lowest integers, and the least common multiple of those."""
        integers = whole_weights(self.likelihood(k, observation) for k in members_of(support))
        common = math.gcd(*integers) or 1
        lowest = [integer // common for integer in integers]
        return lowest, math.lcm(*lowest)


def told(belief: Belief, truth: int) -> Belief:
    """The imaginary agent's belief after an update: it is told the truth if it has discarded it."""
    return belief if belief.believes(truth) else Belief.certain(truth)
