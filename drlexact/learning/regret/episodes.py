"""The quantities of the paper's proof, episode by episode: (29), (30), (32) and Iₙ."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Unpack

from gmpy2 import mpq

from drlexact.errors import LimitError
from drlexact.exact.balls import ball, enclosed, precision
from drlexact.exact.enclosure import DEFAULT_WIDTH, Enclosure
from drlexact.exact.rationals import ONE, ZERO, to_fraction
from drlexact.inputs.numbers import count
from drlexact.learning.agent.belief import Belief
from drlexact.learning.agent.information import BITS, entropy_of
from drlexact.learning.agent.setting import (
    AgentParameters,
    AgentResult,
    Setting,
    prepare,
    prior_chances,
)
from drlexact.learning.agent.truth import TrueEnvironment
from drlexact.learning.agent.update import told
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.view import row_view
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import counted

MAX_MOVES = 10**6  # A move whose probability is long counts as several.
Distribution = dict[tuple[Belief, int], mpq]  # the probability of each belief and state


@dataclass(frozen=True)
class Utilities:
    """The expected discounted mean reward, or cost, of one episode under one true hypothesis.

    The imaginary agent acts until the episode begins. Each figure has another policy in it.

    Attributes:
        optimal: EU*ₙ of (29), with π* of the truth.
        informed: EU♯ₙ of (32), with the imaginary agent when it samples the truth.
        imaginary: EU!ₙ of (30), with the imaginary agent itself.
    """

    optimal: Fraction
    informed: Fraction
    imaginary: Fraction


@dataclass(frozen=True, repr=False, eq=False)
class Episodes(AgentResult):
    """The imaginary agent's first episodes, computed exactly.

    Attributes:
        utilities: For each true hypothesis, the utilities of each episode.
        information: Iₙ for each episode: the expected fall in the entropy of the belief, in nats.
        setting: The class and the parameters.
    """

    utilities: Mapping[str, tuple[Utilities, ...]]
    information: tuple[Enclosure, ...]
    setting: Setting

    def _summary(self) -> list[str]:
        first = counted(len(self.information), "episode")
        return [f"The imaginary agent's first {first}, on average.", *self.setting.summary()]

    def tables(self) -> list[ResultTable]:
        def rows() -> Iterator[tuple[object, ...]]:
            prior = prior_chances(self.setting.hypotheses)
            for n, parts in enumerate(zip(*self.utilities.values())):
                columns = zip(*(vars(part).values() for part in parts))
                means = (sum(p * u for p, u in zip(prior, column)) for column in columns)
                yield n, *means, self.information[n].brief()

        header = ("n", "EU*", "EU♯", "EU!", "information")
        return [ResultTable("Episodes", header, rows, len(self.information))]


def episodes(
    hypotheses: HypothesisClass | Setting,
    number: int,
    **parameters: Unpack[AgentParameters],
) -> Episodes:
    """Compute the utilities and the information gain that the proof of Theorem 1 sums over.

    It follows every possible run, so it is for small classes.

    Args:
        hypotheses: The class, or a prepared setting.
        number: How many episodes to follow.
        **parameters: γ, η, T, ε and `allow_insane`, as for `prepare`.

    Returns:
        EU*ₙ, EU♯ₙ, EU!ₙ and Iₙ for each n below `number`.

    >>> from drlexact import load_class
    >>> result = episodes(load_class("example:two_doors_class"), 2)
    >>> result.utilities["a_safe"][0].imaginary, [gain.brief() for gain in result.information]
    (Fraction(1, 1), ['≈0.6931471806', '0'])
    """
    setting = prepare(hypotheses, **parameters)
    total, prior = count("number", number, 1), prior_chances(setting.hypotheses)
    followers = {name: _Follower(setting, name) for name in setting.hypotheses}
    utilities: dict[str, list[Utilities]] = {name: [] for name in followers}
    gains = []
    for _ in range(total):
        # Under the prior, the probability of each belief before the episode, less that after it.
        change: dict[Belief, mpq] = defaultdict(mpq)
        for (name, follower), chance in zip(followers.items(), prior):
            before = follower.distribution
            utilities[name].append(follower.episode())
            for sign, distribution in ((1, before), (-1, follower.distribution)):
                for (belief, _state), mass in distribution.items():
                    change[belief] += sign * mpq(chance) * mass
        with precision(BITS):
            terms = (ball(to_fraction(mass)) * entropy_of(b) for b, mass in change.items())
            gains.append(enclosed(sum(terms, ball(0))).rounded(DEFAULT_WIDTH))
    return Episodes({name: tuple(own) for name, own in utilities.items()}, tuple(gains), setting)


class _Follower:
    """The distribution of the imaginary agent's belief and state, under one true hypothesis."""

    def __init__(self, setting: Setting, truth: str) -> None:
        self._setting, self._environment = setting, TrueEnvironment(setting.hypotheses[truth])
        self._truth = setting.hypotheses.position_of(truth)
        self._view = row_view(self._environment.mdp)
        self._gamma = mpq(setting.require_gamma())
        self._moves_left = MAX_MOVES // len(setting.hypotheses)
        self.distribution: Distribution = {(setting.updater.prior, self._view.start): ONE}

    def episode(self) -> Utilities:
        """The utilities of the next episode. `distribution` moves on to its end."""
        rules, truth = self._setting.rules, self._truth
        optimal = self._run(self.distribution, lambda _, state: rules.policies[truth][state])[0]
        informed = self._sampling(truth, self.distribution)[0]
        by_sample: dict[int, Distribution] = defaultdict(dict)
        for (belief, state), mass in self.distribution.items():
            for member, weight in zip(belief.members, belief.weights):
                by_sample[member][belief, state] = mass * weight / sum(belief.weights)
        imaginary, self.distribution = ZERO, defaultdict(mpq)
        for sample, start in by_sample.items():
            utility, end = self._sampling(sample, start)
            imaginary += utility
            for place, mass in end.items():
                self.distribution[place] += mass
        figures = optimal, informed, imaginary
        return Utilities(*(to_fraction(self._view.objective.signed(each)) for each in figures))

    def _sampling(self, sample: int, distribution: Distribution) -> tuple[mpq, Distribution]:
        decide = self._setting.rules.decide
        return self._run(distribution, lambda belief, state: decide(belief.support, sample, state))

    def _run(
        self, distribution: Distribution, choose: Callable[[Belief, int], int | None]
    ) -> tuple[mpq, Distribution]:
        """One episode of a policy: its utility, and the distribution at its end."""
        earned, discount, update = ZERO, ONE, self._setting.updater.update
        for _ in range(self._setting.episode_length):
            onward: Distribution = defaultdict(mpq)
            for (belief, state), mass in distribution.items():
                observations, weights = self._environment.outcomes(state, choose(belief, state))
                bits = mass.denominator.bit_length() + discount.denominator.bit_length()
                self._moves_left -= len(weights) * (1 + bits // 1000)
                if self._moves_left < 0:
                    raise LimitError("there are too many runs to follow; ask for fewer episodes")
                for seen, weight in zip(observations, weights):
                    flow = mass * weight / sum(weights)
                    earned += discount * flow * self._view.row_rewards[seen.row]
                    onward[told(update(belief, seen)[0], self._truth), seen.target] += flow
            distribution, discount = onward, discount * self._gamma
        return earned * (1 - self._gamma) / (1 - discount), distribution
