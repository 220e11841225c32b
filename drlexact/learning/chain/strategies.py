"""What can be evaluated exactly: the reference agent, and the baselines to compare it with.

A choice is a number. The model's rows come first. After them, each state has one choice that leaves
the action to a stationary policy: to the advisor, which is a delegation, or to the user's policy.
"""

from typing import Literal, Unpack, get_args

import numpy as np

from drlexact.errors import unknown
from drlexact.exact.rationals import Mask
from drlexact.learning.agent.belief import members_of
from drlexact.learning.agent.setting import (
    AgentParameters,
    Setting,
    prepare,
    prepare_without_belief,
)
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.policy import Policy, PolicyLike

StrategyName = Literal["agent", "imaginary", "never-delegate", "always-delegate"]
Baseline = StrategyName | PolicyLike | None


class Strategy:
    """The reference agent, or the baseline that is named or given as a stationary policy.

    Attributes:
        name: A `StrategyName`, or `"policy"`.
        policy: The stationary policy, if it is one.
        learns: Whether it has a belief, and samples a hypothesis for each episode.
        avoids_traps: Whether it delegates where a hypothesis believed in rules its action out.
        is_imaginary: Whether it is told the truth in place of discarding it.
    """

    def __init__(self, setting: Setting, baseline: Baseline) -> None:
        self.setting, self.policy = setting, None
        self.name = "agent" if baseline is None else "policy"
        if isinstance(baseline, str):
            if baseline not in get_args(StrategyName):
                raise unknown("baseline", baseline, get_args(StrategyName))
            self.name = baseline
        elif baseline is not None:
            self.policy = Policy.of(setting.hypotheses.first, baseline)
        self.avoids_traps = self.name in ("agent", "imaginary")
        self.is_imaginary = self.name == "imaginary"
        self.learns = self.avoids_traps or self.name == "never-delegate"
        self.episode_length = setting.episode_length if self.learns else 1
        self._rows, self._states = len(setting.view.matrix), len(setting.view.states)
        self._possible: dict[tuple[int, bool], Mask] = {}

    @classmethod
    def of(
        cls,
        hypotheses: HypothesisClass | Setting,
        baseline: Baseline,
        **parameters: Unpack[AgentParameters],
    ) -> "Strategy":
        """The strategy, on a class that is prepared for it."""
        if baseline is None or (isinstance(baseline, str) and baseline != "always-delegate"):
            return cls(prepare(hypotheses, **parameters), baseline)
        kind = "the advisor" if isinstance(baseline, str) else "a stationary policy"
        return cls(prepare_without_belief(hypotheses, kind, **parameters), baseline)

    def choice(self, support: int, sample: int, state: int) -> int:
        """What it chooses while it believes in `support` and has sampled `sample`."""
        if self.avoids_traps:
            row = self.setting.rules.decide(support, sample, state)
            return self._rows + state if row is None else row
        return self.setting.rules.policies[sample][state] if self.learns else self._rows + state

    def possible_choices(self, support: int, discarded_sample: int | None) -> Mask:
        """All that it might ever choose while it believes in at most the hypotheses `support`.

        `discarded_sample` is the sample of the present episode, if it is no longer believed in.
        """
        if self.avoids_traps:
            can_lose_sample = discarded_sample is not None or (
                support.bit_count() > 1 and self.episode_length > 1
            )
            key = support, can_lose_sample
        else:
            key = support if discarded_sample is None else support | 1 << discarded_sample, False
        if key not in self._possible:
            self._possible[key] = self._choices_among(*key)
        return self._possible[key]

    def choices_with(self, support: int) -> Mask:
        """All that it chooses while it believes in exactly `support`, and in its sample."""
        possible = np.zeros(self._rows + self._states, dtype=bool)
        for sample in members_of(support):
            possible[[self.choice(support, sample, s) for s in range(self._states)]] = True
        return possible

    def _choices_among(self, support: int, can_lose_sample: bool) -> Mask:
        # A sample's row is taken most freely when it alone is believed in, and is vetoed most
        # often under the whole support. So those two give every choice that it can lead to.
        extremes = {support, *(1 << sample for sample in members_of(support))}
        possible = np.logical_or.reduce([self.choices_with(believed) for believed in extremes])
        if can_lose_sample:
            rules, owners = self.setting.rules, self.setting.view.row_states.tolist()
            for row, objectors in enumerate(rules.objectors):
                # A row is the last safe one for some support exactly if it is for the largest
                # support that allows it.
                if allowing := support & ~objectors:
                    possible[row] |= rules.safe_rows(allowing, owners[row])[-1] == row
        return possible
