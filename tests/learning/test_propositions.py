"""Propositions 1 to 5 of the paper on seeded instances, in exact or interval arithmetic."""

import math
import random
from collections import Counter
from fractions import Fraction as F

import pytest

import drlexact as dx
from drlexact.exact.balls import ball
from drlexact.learning.regret.theorem import Theorem, information
from tests.families import tiny
from tests.learning.classes import case, lava, random_class
from tests.reference.brute_force import solve

seeds = pytest.mark.parametrize("seed", range(20))


def distribution(rng, outcomes):
    weights = {outcome: rng.randint(1, 5) for outcome in outcomes}
    return {outcome: F(weight, sum(weights.values())) for outcome, weight in weights.items()}


def matrix_of(mdp, policy):
    rows = {state: Counter() for state in mdp.states}
    for state, advice in policy.items():
        for action, share in advice.items():
            rows[state].update({t: share * p for t, p in mdp.transition(state, action).items()})
    return rows


def discounted_total(mdp, rows, gamma, costs):
    system = [[F(s == t) - gamma * rows[s][t] for t in mdp.states] + [costs[s]] for s in mdp.states]
    return solve(system)[0]


def mutual_information(joint):
    left, right = Counter(), Counter()
    for (x, y), chance in joint.items():
        left[x] += chance
        right[y] += chance
    return sum(ball(p) * ball(p / (left[x] * right[y])).log() for (x, y), p in joint.items() if p)


@seeds
def test_1_regret_is_the_discounted_total_of_the_gaps(seed):
    rng, gamma = random.Random(seed), F(4, 5)
    mdp = tiny(rng)
    policy, best = (
        {state: distribution(rng, mdp.actions_at(state)) for state in mdp.states},
        dx.values(mdp, gamma),
    )
    gaps = {
        s: best.value[s] - sum(p * best.action_value[s][a] for a, p in policy[s].items())
        for s in mdp.states
    }
    assert dx.evaluate(mdp, policy, gamma).regret[mdp.initial] == discounted_total(
        mdp, matrix_of(mdp, policy), gamma, gaps
    )


@seeds
def test_2_safe_policies_lose_little_beyond_each_episode(seed):
    rng, mdp = random.Random(seed), random_class(seed).first
    gamma, length = (dx.threshold(mdp).threshold.upper + 1) / 2, rng.randint(1, 4)
    safe = {
        state: distribution(rng, actions) for state, actions in dx.analyze(mdp).safe_actions.items()
    }

    def episode(policy):
        """Its discounted reward, and where it ends, from each state."""
        step, earned, ends = (
            matrix_of(mdp, policy),
            Counter(),
            {s: Counter({s: F(1)}) for s in mdp.states},
        )
        for m in range(length):
            for s, here in ends.items():
                earned[s] += (
                    (1 - gamma) * gamma**m * sum(p * mdp.reward(t, "a") for t, p in here.items())
                )
                ends[s] = Counter(
                    {u: sum(p * step[t][u] for t, p in here.items()) for u in mdp.states}
                )
        return earned, ends

    (own, ends), (best, _) = (
        episode(safe),
        episode({s: {a: 1} for s, a in dx.analyze(mdp).policy.items()}),
    )
    short_term = discounted_total(
        mdp, ends, gamma**length, {s: best[s] - own[s] for s in mdp.states}
    )
    long_term = 2 * dx.slope(mdp, gamma).lower * gamma**length * (1 - gamma) / (1 - gamma**length)
    assert dx.evaluate(mdp, safe, gamma).regret[mdp.initial] <= short_term + long_term


@seeds
def test_3_a_needed_delegation_is_informative(seed):
    rng, eta = random.Random(seed), 0
    epsilon = F(1, rng.randint(4, 9))
    while eta <= 0:  # the largest η that meets (46)
        prior = distribution(rng, range(4))
        advice = {k: distribution(rng, rng.sample("abc", rng.randint(1, 3))) for k in prior}
        masses = (
            sum(
                prior[k]
                for k, own in advice.items()
                if a in own and (a == "a" or own.get("a", 0) <= epsilon)
            )
            for a in "abc"
        )
        eta = 1 - max(masses)
    joint = {(k, action): prior[k] * chance for k in prior for action, chance in advice[k].items()}
    assert mutual_information(joint) >= ball(eta) * information(epsilon, 3)


@seeds
def test_4_delegations_are_bounded_while_no_belief_is_below_eta(seed):
    """Each advisor keeps to one action, so beliefs stay uniform and conditions i to iv hold.

    An agent that delegated at every step would exceed the bound.
    """
    rng, states, count, steps = random.Random(seed), range(4), 3, 100
    rows = {s: {a: (s + 1) % len(states) for a in "ab"} for s in states}
    models = {k: dx.MDP(rows, advisor={s: rng.choice("ab") for s in states}) for k in range(count)}
    setting = dx.prepare(
        dx.HypothesisClass(models), eta=F(1, count), episode_length=2, epsilon="1/2"
    )
    delegations = F(sum(dx.simulate(setting, k, steps, seed).delegations for k in models), count)
    bound = ball(count).log() * count / information(F(49, 100), 2)
    assert ball(delegations) <= bound < steps


@seeds
def test_5_information_bounds_the_squared_regret(seed):
    """In each episode, where the utility is observed and no belief is below η."""
    setting = dx.prepare(random_class(seed), episode_length=3)
    found = dx.episodes(setting, 3)
    for gain, parts in zip(found.information, zip(*found.utilities.values())):
        gap = sum(part.informed - part.imaginary for part in parts) / len(parts)
        assert 2 * setting.eta * gap**2 <= gain.upper


FINITE = [
    *map(case, ["two_door", "truth_discarded", "fallback", "endless_delegation"]),
    *map(case, ["bernoulli_bandit", "deterministic_bandit"]),
    *map(random_class, range(6)),
]
finite_classes = pytest.mark.parametrize("hypotheses", FINITE)


def imaginary(hypotheses):
    return dx.regret(hypotheses, baseline="imaginary")


@finite_classes
def test_34_delegations_bound_what_sampling_the_truth_loses(hypotheses):
    """The terms are not negative, so the first episodes give a lower bound on the left side."""
    found, eta = dx.episodes(hypotheses, 12), hypotheses.parameters.eta
    for name, part in imaginary(hypotheses).hypotheses.items():
        left = sum(abs(each.optimal - each.informed) for each in found.utilities[name])
        assert part.expected_delegations.is_exact and left <= part.expected_delegations.lower / eta


def test_34_has_a_left_side_above_zero():
    assert any(u.optimal != u.informed for u in dx.episodes(lava(2, 3), 1).utilities["h0"])


@finite_classes
def test_36_and_37_information_bounds_what_exploring_loses(hypotheses):
    setting, count = dx.prepare(hypotheses), 40
    found, power = dx.episodes(setting, count), setting.gamma**setting.episode_length
    gaps = (
        (n, u.informed - u.imaginary) for own in found.utilities.values() for n, u in enumerate(own)
    )
    left = (1 - power) * sum(power**n * gap for n, gap in gaps) / len(hypotheses)
    factor, entropy = ball((1 - power) / (2 * setting.eta)), ball(len(hypotheses)).log()
    learned = sum(ball(power**n) * ball(gain) for n, gain in enumerate(found.information))
    assert not ball(max(left, 0) ** 2) > factor * learned
    # The later episodes add at most their weight, since utilities lie in [0, 1].
    assert ball(left + power**count) <= (factor * entropy).sqrt()
    assert not sum(map(ball, found.information)) > entropy


@finite_classes
def test_39_the_imaginary_agent_delegates_boundedly_often(hypotheses):
    result = imaginary(hypotheses)
    # The bound on Pr[D > 0] is that of (39), plus the chance of discarding the truth.
    bound = Theorem(result.setting, F(1, 10**9)).tail(0).lower
    discarding = result.setting.eta * (len(hypotheses) - 1)
    assert result.mean_expected_delegations.upper <= bound - discarding
    assert result.mean_trap_action == 0 == result.mean_truth_discarded


def test_39_fails_for_the_real_agent():
    assert dx.regret(case("endless_delegation")).mean_expected_delegations.lower == math.inf


@pytest.mark.parametrize("name", ["truth_discarded", "bernoulli_bandit"])
def test_the_episodes_add_up_to_the_imaginary_agents_regret(name):
    setting, count = dx.prepare(case(name)), 40
    power = setting.gamma**setting.episode_length
    for truth, own in dx.episodes(setting, count).utilities.items():
        mdp = setting.hypotheses[truth]
        earned = (1 - power) * sum(power**n * each.imaginary for n, each in enumerate(own))
        left = dx.values(mdp, setting.gamma).value[mdp.initial] - earned
        assert left - power**count <= imaginary(setting).hypotheses[truth].regret.lower <= left
