"""The bounds, and the verdicts that rest on them, fail no more often than the confidence allows."""

import random
from collections import Counter
from fractions import Fraction as F
from math import comb, exp, factorial, log

import numpy as np
import pytest

import drlexact as dx
from drlexact.build.samples import estimates
from drlexact.build.samples.confidence import outcome_bounds, share_of_each, unseen_bounds
from drlexact.build.samples.sampling import GRID

# `left` and `right` tie, `near` loses little, and the fall after `left` is easily never seen.
WORLD = {
    "s": {
        "left": {"t": F(49, 50), "pit": F(1, 50)},
        "right": {"win": F(147, 250), "pit": F(103, 250)},
        "near": {"win": F(29, 50), "pit": F(21, 50)},
        "far": {"win": F(1, 20), "pit": F(19, 20)},
    },
    "t": {"on": {"win": F(3, 10), "t": F(1, 2), "pit": F(1, 5)}},
}
QUESTION = {"reach": "win", "avoid": "pit"}
TRUTH = dx.MDP(WORLD, absorbing=["win", "pit"], **QUESTION)


@pytest.mark.parametrize(("count", "trials"), [(1, 1), (1, 40), (2, 40), (13, 40), (40, 40)])
def test_an_outcome_is_bounded_by_the_exact_interval_rounded_outward(count, trials):
    (low,), (high,) = outcome_bounds(np.array([count]), np.array([trials]), F(1, 50))

    def is_plausible(point):
        p = F(int(point), GRID)
        chance = comb(trials, count) * p ** (count - 1) * (1 - p) ** (trials - count)
        return (trials + 1) * chance > F(1, 50)

    assert (low == 0 or not is_plausible(low)) and is_plausible(low + 10**4)
    assert (high == GRID or not is_plausible(high)) and is_plausible(high - 10**4)


@pytest.mark.parametrize(("kinds", "trials"), [(1, 50), (3, 1000), (40, 10**6)])
def test_the_unseen_probability_has_the_gamma_tail(kinds, trials):
    (bound,) = unseen_bounds(np.array([kinds]), np.array([trials]), F(1, 100))
    total = -(trials - kinds) * log(1 - bound / GRID)
    tail = exp(-total) * sum(total**k / factorial(k) for k in range(kinds))
    assert 0.999 < tail * 100 * kinds * (kinds + 1) < 1


def test_the_shares_of_any_number_of_pairs_fall_and_add_up_to_less_than_all():
    shares = [share_of_each(F(1), count) for count in range(1, 500)]
    assert shares == sorted(shares, reverse=True) and F(3, 4) < sum(shares) < 1


def test_bounds_hold_at_all_times_among_very_many_outcomes():
    rng, length, wrong = np.random.default_rng(0), 60, Counter()
    chances = np.append([0.5, 0.3], np.full(2000, 0.0001))
    trials = np.arange(1, length + 1)
    for _ in range(60):
        draws = rng.choice(len(chances), length, p=chances)
        seen, codes = np.unique(draws, return_inverse=True)
        counts = np.cumsum(np.eye(len(seen), dtype=np.int64)[codes], axis=0)
        times, kinds = np.nonzero(counts)
        low, high = outcome_bounds(counts[times, kinds], trials[times], F(1, 4))
        truth = chances[seen][kinds] * GRID
        wrong["seen"] += ((low > truth) | (high < truth)).any()
        unseen = unseen_bounds((counts > 0).sum(axis=1), trials, F(1, 4))
        wrong["unseen"] += (unseen < (1 - (counts > 0) @ chances[seen]) * GRID).any()
    assert wrong.total() > 0 and max(wrong.values()) <= 60 / 4


def step(rng, state, action):
    outcomes = WORLD[state][action]
    return rng.choices(list(outcomes), list(outcomes.values()))[0]


def even_log(rng):
    pairs = [(state, action) for state in WORLD for action in WORLD[state]]
    return Counter((*pair, step(rng, *pair)) for pair in pairs for _ in range(150))


def flattering_log(rng):
    """Each pair is sampled until it looks as unlike itself as it is likely to."""
    log = Counter()
    for state, rows in WORLD.items():
        for action, row in rows.items():
            first, chance = next(iter(row.items()))
            sign = -1 if action == "right" else 1
            for trials in range(1, 600):
                log[state, action, step(rng, state, action)] += 1
                lead = sign * (log[state, action, first] - trials * float(chance))
                if trials > 20 and lead > 2 * (trials * float(chance * (1 - chance))) ** 0.5:
                    break
    return log


RUNS = 40


def outcomes_of_logs(collected, **options):
    """How many of the logs gave a false verdict or bound, and how many proved the worst trap."""
    rng, false, proved_worst = random.Random(0), 0, 0
    best, traps = dx.analyze(TRUTH).initial_gain, set(dx.traps(TRUTH).trap_actions["s"])
    assert traps == {"near", "far"}
    for _ in range(RUNS):
        found = dx.traps(dx.from_samples(collected(rng), confidence="0.9", **QUESTION, **options))
        proved, open_ = set(found.trap_actions.get("s", ())), set(found.undecided.get("s", ()))
        gain = found.start_gain_bounds
        false += not (proved <= traps <= proved | open_ and gain.lower <= best <= gain.upper)
        proved_worst += "far" in proved
    return false, proved_worst


@pytest.mark.parametrize("collected", [even_log, flattering_log])
def test_verdicts_are_false_no_more_often_than_allowed(collected):
    false, proved_worst = outcomes_of_logs(collected)
    assert false <= RUNS / 10 and proved_worst > RUNS / 2


def test_the_same_logs_expose_intervals_for_a_fixed_number_of_trials(monkeypatch):
    def textbook(successes, trials, failure):
        mean = successes / trials
        radius = 1.645 * np.sqrt(mean * (1 - mean) / trials)
        ends = np.floor((mean - radius) * GRID), np.ceil((mean + radius) * GRID)
        return tuple(np.clip(end, 0, GRID).astype(np.int64) for end in ends)

    monkeypatch.setattr(estimates, "outcome_bounds", textbook)
    assert outcomes_of_logs(flattering_log)[0] > RUNS / 10


def test_bounds_on_a_recorded_policy_hold_for_the_policy_itself():
    policy = {"s": {"left": F(1, 2), "far": F(49, 100), "near": F(1, 100)}, "t": {"on": 1}}
    rng, truth = random.Random(1), dx.risk(TRUTH, policy)
    for _ in range(8):
        log = []
        for _ in range(400):
            state = "s"
            while state in WORLD:
                (action,) = rng.choices(list(policy[state]), list(policy[state].values()))
                log.append((state, action, state := step(rng, state, action)))
        mdp = dx.from_samples(log, **QUESTION)
        found, as_exact = dx.risk(mdp).gain_bounds, dx.risk(mdp, dict(mdp.advisor)).gain_bounds
        assert found.lower < as_exact.lower <= truth.gain <= as_exact.upper < found.upper < 0.9


def test_a_mean_reward_is_bounded_within_its_range():
    rng = np.random.default_rng(0)
    records = [("s", "a", r, "s") for r in rng.uniform(-1, 2, 5000)]
    records += [("s", "b", r, "pit") for r in rng.uniform(-1, 3, 50)] + [
        ("pit", "a", -1, "pit")
    ] * 2000
    with pytest.raises(dx.InputError, match=r"varies.*reward_range"):
        dx.from_samples(records)
    with pytest.raises(dx.InputError, match="outside `reward_range`"):
        dx.from_samples(records, reward_range=(0, 3))
    found = dx.traps(dx.from_samples(records, reward_range="-1:3", support="seen"))
    assert 0.3 < found.start_gain_bounds.lower < 0.5 < found.start_gain_bounds.upper < 0.7
    assert list(found.trap_actions["s"]) == ["b"]
    costs = dx.analyze(dx.from_samples(records[:5000], reward_range=(-1, 3), minimize=True))
    assert costs.initial_gain_bounds == dx.Enclosure(F(-1), F(3))  # One day it may leave.
