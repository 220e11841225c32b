"""The quantities that the bounds depend on, and the η and T of Corollary 1."""

import math
from dataclasses import dataclass
from fractions import Fraction

from flint import fmpz_poly

from drlexact.errors import InputError, located
from drlexact.exact.balls import ball, bits_for, enclosed, precision
from drlexact.exact.enclosure import DEFAULT_WIDTH, Enclosure
from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.exact.rationals import to_fraction
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view
from drlexact.planning.threshold import blackwell_functions, require_above_threshold, steepest_slope
from drlexact.results.wording import cell

_ETA_DIGITS = 3


@dataclass(frozen=True)
class RewardMap:
    """How a class is brought into the paper's form, which has state rewards in [0, 1].

    Attributes:
        offset: The reward, or the cost, that becomes 0.
        span: A reward r becomes (r − offset)/span, and a cost c becomes (offset − c)/span.
        delayed: Whether rewards depend on actions or next states. Each is then paid a step later,
            in the state (s, last reward).
        costs: Whether the class has costs in place of rewards.
    """

    offset: Fraction
    span: Fraction
    delayed: bool
    costs: bool = False

    def regret_factor(self, gamma: Fraction) -> Fraction:
        """What turns a regret in the class's own units into one in the paper's form."""
        return (gamma if self.delayed else 1) / self.span

    def __str__(self) -> str:
        steps = []
        if self.costs:
            steps.append(f"a cost c becomes the reward ({cell(self.offset)} − c)/{cell(self.span)}")
        elif self.offset != 0 or self.span != 1:
            sign = "+" if self.offset < 0 else "−"
            steps.append(f"r becomes (r {sign} {cell(abs(self.offset))})/{cell(self.span)}")
        if self.delayed:
            steps.append("the state becomes (s, last reward)")
        return " and ".join(steps)


def _transition_rewards(hypotheses: HypothesisClass) -> dict[tuple[int, int], Fraction]:
    """The reward for each row and next state, in the solver's sign."""
    rewards: dict[tuple[int, int], Fraction] = {}
    for name, mdp in hypotheses.items():
        view = row_view(mdp)
        moves = zip(view.matrix.rows.tolist(), view.matrix.columns.tolist())
        for move, reward in zip(moves, map(to_fraction, view.rewards_by_entry())):
            if rewards.setdefault(move, reward) != reward:
                state = view.states[view.row_states[move[0]]]
                with located("hypothesis", name), located("state", state):
                    raise InputError("the bounds need the same rewards in all hypotheses")
    return rewards


def reward_map(hypotheses: HypothesisClass) -> RewardMap:
    view, rewards = row_view(hypotheses.first), _transition_rewards(hypotheses)
    by_state = {(view.row_states[row], reward) for (row, _), reward in rewards.items()}
    low, high = min(rewards.values()), max(rewards.values())
    if low >= 0 and high <= 1:
        low, high = Fraction(0), Fraction(1)
    return RewardMap(
        offset=view.objective.signed(low),
        span=high - low or Fraction(1),
        delayed=len(by_state) > len(view.states),
        costs=view.objective.minimize,
    )


def mean_slope(hypotheses: HypothesisClass, gamma: Fraction, width: Fraction) -> Enclosure:
    """t̄: the mean of t_M(γ) over the hypotheses, in the paper's form."""
    scaling, view = reward_map(hypotheses), row_view(hypotheses.first)
    lowest = view.objective.signed(scaling.offset)
    arrivals = {view.start: {lowest}}  # the rewards with which each state can be entered
    for (_, target), reward in _transition_rewards(hypotheses).items():
        arrivals.setdefault(target, set()).add(reward)

    def values(mdp: MDP) -> list[RationalFunction]:
        functions = row_view(mdp).cached(blackwell_functions)
        if not scaling.delayed:
            return functions.block_values
        # The slope is linear in the last reward, so the least and the largest decide.
        rewards = (arrivals.get(state, {lowest}) for state in range(len(mdp.states)))
        return [
            _after(reward, functions.value(state))
            for state, possible in enumerate(rewards)
            for reward in {min(possible), max(possible)}
        ]

    slopes = []
    for name, mdp in hypotheses.items():
        with located("hypothesis", name):
            require_above_threshold(mdp, gamma)
            slopes.append(steepest_slope(values(mdp), gamma, width * scaling.span))
    return Enclosure.mean(slopes).scaled(1 / scaling.span)


def _after(reward: Fraction, value: RationalFunction) -> RationalFunction:
    """(1−γ)·reward + γ·value."""
    top, bottom = reward.as_integer_ratio()
    total = fmpz_poly([top, -top]) * value.bottom + fmpz_poly([0, bottom]) * value.top
    return RationalFunction(total, value.bottom * bottom)


@dataclass(frozen=True)
class Corollary:
    """The tuning of Corollary 1, and whether its conditions on the numbers hold.

    Attributes:
        xi: Ξ of equation (22).
        ideal_eta: The corollary's η, which is irrational.
        ideal_episode_length: The corollary's T, before it is rounded up.
        condition_21: Whether condition (21) holds, or None if the enclosures cannot tell.
        eta_fits: Whether the ideal η is proved to be at most 1/N.
        eta: The ideal η rounded down to three digits if it fits, and otherwise 1/N.
        episode_length: The ideal T, rounded up.
    """

    xi: Enclosure
    ideal_eta: Enclosure
    ideal_episode_length: Enclosure
    condition_21: bool | None
    eta_fits: bool
    eta: Fraction
    episode_length: int

    @property
    def applies(self) -> bool:
        return self.eta_fits and bool(self.condition_21)


def corollary(
    hypotheses: HypothesisClass,
    gamma: Fraction,
    epsilon: Fraction,
    slope: Enclosure,
    width: Fraction,
) -> Corollary:
    """Corollary 1 for a class of two or more hypotheses, whose t̄ is `slope`."""
    count, actions = len(hypotheses), len(hypotheses.first.actions)
    with precision(bits_for(width, gamma, epsilon)):
        entropy, difficulty = ball(count).log(), ball(1 / epsilon + actions)
        one_minus_gamma, slope_plus_one = ball(1 - gamma), ball(slope) + 1
        product = entropy * difficulty * slope_plus_one
        xi = enclosed((count**6 * product).root(4))
        eta = enclosed((one_minus_gamma * product / count**2).root(4))
        length = enclosed(slope_plus_one / (one_minus_gamma * count**2 * product).root(4))
        least = ball(min(epsilon, Fraction(1, actions)))
        room = enclosed(slope_plus_one**3 / (count**2 * entropy) * least - one_minus_gamma)
    fits = eta.upper <= Fraction(1, count)
    scale = Fraction(10) ** _ETA_DIGITS
    while eta.lower * scale < 10 ** (_ETA_DIGITS - 1):
        scale *= 10
    return Corollary(
        xi=xi.rounded(width),
        ideal_eta=eta.rounded(width),
        ideal_episode_length=length.rounded(width),
        condition_21=None if room.lower < 0 <= room.upper else room.lower >= 0,
        eta_fits=fits,
        eta=math.floor(eta.lower * scale) / scale if fits else Fraction(1, count),
        episode_length=math.ceil(length.upper),
    )


def tune(
    hypotheses: HypothesisClass,
    gamma: Fraction,
    epsilon: Fraction,
    eta: Fraction | None,
    length: int | None,
) -> tuple[Fraction, int, str]:
    """η and T, from Corollary 1 for each that is None; and a sentence that says so."""
    if len(hypotheses) == 1:
        return eta or Fraction(1, 2), length or 1, "With one hypothesis, η and T have no effect."
    slope = mean_slope(hypotheses, gamma, DEFAULT_WIDTH)
    tuned = corollary(hypotheses, gamma, epsilon, slope, DEFAULT_WIDTH)
    least = min(hypotheses.prior.values()) if hypotheses.prior else Fraction(1, len(hypotheses))
    taken = " and ".join(name for name, given in (("η", eta), ("T", length)) if given is None)
    note = f"Corollary 1 gives {taken}."
    if least * len(hypotheses) < 1:
        note = f"Corollary 1 does not apply with a prior, but its formulas give {taken}"
        note += "; η is lowered to the least prior." if eta is None and tuned.eta > least else "."
    elif eta is None and not tuned.eta_fits:
        note = "Corollary 1 does not apply, as its η is above 1/N; η is 1/N"
        note += " and T is the corollary's." if length is None else "."
    return eta or min(tuned.eta, least), length or tuned.episode_length, note
