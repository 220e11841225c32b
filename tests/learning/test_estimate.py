import json
import math
import random
import types
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction as F

import numpy as np
import pytest

import drlexact as dx
from drlexact.learning.chain import future_bounds
from drlexact.learning.sampling import built_in, own_agent, runs
from drlexact.learning.sampling.built_in import AliasTable
from drlexact.learning.sampling.confidence import Bracketed
from drlexact.learning.sampling.rounds import truth_source
from tests.learning.classes import (
    CASES,
    case,
    coins,
    in_place,
    lava,
    noisy_class,
    pits,
    random_class,
    rare_trap,
    with_prior,
)

FIGURES = ("regret", "expected_delegations", "truth_discarded", "trap_action")


def pairs(estimate, exact):
    """Each interval beside the enclosure of its figure."""
    yield from ((getattr(estimate, f"mean_{k}"), getattr(exact, f"mean_{k}")) for k in FIGURES)
    yield from zip(
        estimate.mean_delegations_exceed.values(), exact.mean_delegations_exceed.values()
    )


def meet(interval, enclosure):
    return interval.lower <= enclosure.upper and enclosure.lower <= interval.upper


@pytest.mark.parametrize(
    "hypotheses", [rare_trap(), case("truth_discarded")], ids=["rare", "often"]
)
def test_intervals_cover_at_their_stated_rate(hypotheses):
    setting, seeds = dx.prepare(hypotheses), 40
    exact = dx.regret(setting)
    results = (
        dx.estimate(setting, confidence="0.9", precision="0.5", seed=s) for s in range(seeds)
    )
    misses = np.sum([[not meet(*pair) for pair in pairs(each, exact)] for each in results], axis=0)
    assert misses.max() <= seeds / 10


def test_runs_that_never_meet_a_rare_trap_do_not_rule_it_out():
    setting = dx.prepare(rare_trap())
    exact = dx.regret(setting).mean_regret.lower
    short = [dx.estimate(setting, effort="1e-9", seed=seed) for seed in range(20)]
    assert sum(each.mean_trap_action.estimate == 0 for each in short) > 10
    assert all(exact in each.mean_regret and not each.within_precision for each in short)


def test_the_interval_holds_for_a_rule_that_stops_as_soon_as_it_misses():
    source, chance, misses = np.random.default_rng(0), 0.02, 0
    for _ in range(100):
        evidence = Bracketed()
        for size in (20, 40, 80, 160, 320, 640, 1280, 2560):
            values = 1.0 * (source.random(size) < chance)
            evidence = evidence.with_round(values, values)
            low, high = evidence.ends(0.2)
            if not low <= chance <= high:
                misses += 1
                break
    assert misses <= 20 and high - low < chance


@pytest.mark.parametrize("seed", range(8))
def test_estimates_meet_the_proved_figures(seed):
    hypotheses = noisy_class(seed) if seed % 2 else with_prior(random_class(seed), 3, 2, 2)
    baseline = (None, "imaginary", "never-delegate")[seed % 3]
    found = dx.estimate(hypotheses, baseline=baseline, confidence="0.9999", effort="0.01")
    exact = dx.regret(hypotheses, baseline=baseline, width="1e-4", budget=3000)
    assert all(meet(*pair) for pair in pairs(found, exact))


def test_a_stochastic_advisor_reaches_the_precision():
    found = dx.estimate(lava(3, 5), precision="0.1")
    assert found.within_precision and F("0.002869618") in found.mean_regret
    assert found.mean_regret.upper - found.mean_regret.lower <= found.mean_regret.estimate / 5
    assert (
        4 in found.delegation_quantiles["50%"] and found.mean_expected_delegations.upper < math.inf
    )


def test_alias_tables_draw_with_the_given_probabilities():
    chances, count = np.array([0.7, 0.05, 0.25, 1, 0.1, 0.2, 0.3, 0.4]), 100_000
    table = AliasTable(chances, np.array([0, 3, 4, 8]))
    drawn = table.draw(np.repeat([0, 1, 2], count), np.random.default_rng(0))
    assert np.bincount(drawn) / count == pytest.approx(chances, abs=0.006)


def test_a_run_stops_once_its_belief_can_never_change():
    """Most runs never come near most of the pits. Cut off, they might yet have delegated."""
    found = dx.estimate(pits(10, 5, in_place), effort="0.1")
    assert found.delegation_quantiles["50%"].upper < math.inf


@pytest.mark.parametrize("seed", range(6))
def test_stopping_at_a_steady_belief_keeps_the_intervals_true(seed, monkeypatch):
    monkeypatch.setattr(built_in, "_STEADY_STEPS", 1)
    monkeypatch.setattr(future_bounds, "_FEW_HYPOTHESES", 0)
    monkeypatch.setattr(future_bounds, "_FEW_ROWS_IN_ALL", 0)
    setting = dx.prepare(random_class(seed + 20))
    found = dx.estimate(setting, confidence="0.9999", effort="0.02")
    assert all(meet(*pair) for pair in pairs(found, dx.regret(setting)))


def test_runs_that_the_budget_cannot_cover_are_cut_off(monkeypatch):
    monkeypatch.setattr(runs, "DEFAULT_WORK", 10**8)
    found = dx.estimate(case("two_door"), baseline="always-delegate", horizon=10**9, effort="1e-3")
    assert 10**9 in found.mean_expected_delegations and found.horizon == 10**9
    assert dx.estimate(coins(5), gamma=1 - F(1, 10**12), effort="1e-3").runs >= 4


def test_endless_delegation_is_not_given_a_finite_bound():
    found = dx.estimate(case("endless_delegation"), effort="0.02")
    assert (
        found.mean_expected_delegations.upper == found.delegation_quantiles["99%"].upper == math.inf
    )
    within = dx.estimate(case("two_door"), baseline="always-delegate", horizon=7)
    assert within.horizon == 7 and 7 in within.mean_expected_delegations
    assert within.mean_expected_delegations.lower > 6


def test_the_result_depends_on_the_seed_and_not_on_the_workers(cli):
    setting = dx.prepare(case("endless_beliefs"))
    alone = dx.estimate(setting, precision="0.3", seed=3)
    with ThreadPoolExecutor(2) as executor:
        assert dx.estimate(setting, precision="0.3", seed=3, executor=executor) == alone
    assert dx.estimate(setting, precision="0.3", seed=4).mean_regret != alone.mean_regret
    options = "--precision", "0.3", "--seed", 3, "--jobs", 2, "--json"
    shared = cli("estimate", CASES / "endless_beliefs.json", *options).json
    assert shared == json.loads(json.dumps(alone.to_json() | {"notes": []}))


def test_the_truths_are_drawn_independently_of_the_first_runs():
    assert truth_source(5).random() != np.random.default_rng((5, 0, 0, 0)).random()


def test_whatever_rests_on_an_estimate_says_so(cli):
    path = CASES / "truth_discarded.json"
    for command in (["estimate"], ["estimate", "--eta", "1/4,1/5"], ["estimate", "--compare"]):
        assert "Statistical, not proved" in cli(*command, path, "--effort", "0.002").out
    assert "99% confidence" in cli("bounds", path, "--statistical").out
    assert [dx.bounds(case("two_door"), statistical=s).statistical for s in (0, 1)] == [False, True]


class Gambler:
    """It picks a door at random, and keeps to it."""

    def __init__(self, source):
        self.source, self.door = source, None

    def act(self):
        self.door = self.door or "ab"[self.source.random() < 0.5]
        return self.door

    def observe(self, next_state, advisor_action):
        assert advisor_action is None


@pytest.mark.parametrize(
    "agent",
    [
        Gambler(random.Random(0)),
        Gambler(np.random.default_rng(0)),
        lambda seed: Gambler(random.Random(seed)),
        lambda: Gambler(random.Random(1)),
    ],
)
def test_your_own_agent_is_fresh_in_each_run(agent):
    doors = case("two_door")
    found = dx.estimate(doors, agent=agent, gamma="1/2", precision="0.2")
    assert F(1, 4) in found.mean_regret and F(1, 2) in found.mean_trap_action
    assert found.within_precision and found.mean_truth_discarded is None


def test_copies_of_an_agent_do_not_repeat_its_draws():
    one = dx.HypothesisClass({"h": case("two_door")["a_safe"]}, gamma="1/2", epsilon="1/4")
    found = dx.estimate(one, agent=Gambler(random.Random(0)), precision="0.2")
    assert F(1, 2) in found.mean_trap_action and found.mean_trap_action.upper < 1


@pytest.mark.parametrize("made", ["class", "object"])
def test_the_reference_agent_as_your_own_has_its_exact_regret(made):
    setting = dx.prepare(case("bernoulli_bandit"), gamma="1/2")
    agent = dx.Agent(setting) if made == "object" else dx.Agent
    found = dx.estimate(setting, agent=agent, precision="0.1")
    assert found.within_precision and dx.regret(setting).mean_regret.lower in found.mean_regret


def test_one_call_compares_it_with_the_others():
    class Asker:
        def act(self, state):
            return None if state == "s1" else "a"

        def observe(self, next_state, advisor_action):
            pass

    result = dx.compare(case("two_door"), Asker, gamma="1/2", effort="0.01")
    assert list(result.estimates) == [
        "own",
        "agent",
        "imaginary",
        "never-delegate",
        "always-delegate",
    ]
    own = result.estimates["own"]
    assert own.mean_expected_delegations.estimate == own.horizon and "below never" in str(result)


@pytest.fixture
def slow_agent(monkeypatch):
    """An agent whose every step takes `seconds`, on a clock that nothing else moves."""

    class Slow:
        now, seconds = 0, 0.01

        def act(self):
            Slow.now += Slow.seconds

        def observe(self, next_state, advisor_action):
            pass

    monkeypatch.setattr(own_agent, "time", types.SimpleNamespace(time=lambda: Slow.now))
    return Slow


@pytest.mark.parametrize(("gamma", "horizon"), [("1/2", None), ("0.999999", None), ("1/2", 10**9)])
def test_a_slow_agent_keeps_to_the_limit_and_shows_progress(slow_agent, gamma, horizon):
    setting, times = dx.prepare(case("bernoulli_bandit"), gamma=gamma), []
    with dx.on_progress(lambda activity: times.append(slow_agent.now)):
        found = dx.estimate(setting, agent=slow_agent, horizon=horizon, precision="1e-3")
    assert 29 < slow_agent.now < 31 and max(np.diff(times)) < 1 and found.runs >= 25
    exact = dx.regret(setting, baseline="always-delegate").mean_regret.lower
    assert exact in found.mean_regret and found.horizon in found.mean_expected_delegations


def test_an_agent_too_slow_for_one_run_is_refused(slow_agent):
    slow_agent.seconds = 100
    with pytest.raises(dx.LimitError, match="before the first runs"):
        dx.estimate(case("two_door"), agent=slow_agent)


def test_misuse_is_named():
    doors = case("two_door")
    wrong = Gambler(None)
    wrong.door = "c"
    for keywords, cause in [
        ({"agent": wrong}, "the agent's choice: state 's1': unknown action 'c'"),
        ({"agent": 3}, "expected an agent with `act` and `observe`"),
        ({"agent": lambda: 3}, "expected an agent with `act` and `observe`"),
        ({"agent": lambda a, b: 3}, "made from a `seed`"),
        ({"agent": wrong, "baseline": "imaginary"}, "not both"),
        ({"confidence": 99}, "confidence must be above 0 and below 1"),
        ({"precision": "1e-400"}, "at least 1e-100"),
    ]:
        with pytest.raises(dx.InputError, match=cause):
            dx.estimate(doors, **keywords)
