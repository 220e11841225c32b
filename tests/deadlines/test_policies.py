"""Policies that follow the clock: their values, risk and sanity, and their files."""

import pickle
import random
from fractions import Fraction
from functools import cache

import pytest

import drlexact as dx
from tests.deadlines.test_values import QUESTIONS
from tests.reference.unrolled import by_steps, random_model, random_parts, with_fuel

TRIP = {"s": {"walk": "t", "run": {"home": "1/2", "pit": "1/2"}}, "t": {"on": "home"}}


def trip(within):
    return dx.MDP(TRIP, absorbing=["home", "pit"], reach="home", within=within)


def random_policy(mdp, seed, lefts):
    """A policy whose choices change at these readings, and the same as a function."""
    rng = random.Random(seed)

    def choice(state):
        actions = rng.sample(
            mdp.actions_at(state), min(rng.randint(1, 2), len(mdp.actions_at(state)))
        )
        return dict.fromkeys(actions, Fraction(1, len(actions)))

    first, *later = lefts
    entries = {first: {state: choice(state) for state in mdp.states}}
    entries |= {
        left: {state: choice(state) for state in rng.sample(mdp.states, 2)} for left in later
    }

    def choose(state, left):
        return entries[max(k for k in entries if k <= left and state in entries[k])][state]

    return dx.Policy(mdp, dx.Timetable(entries)), choose


@pytest.mark.parametrize("seed", list(range(18)))
def test_risk_in_steps(seed):
    mdp = random_model(
        seed, 250 if seed == 6 else 5, **QUESTIONS[seed % 6], minimize=seed > 11, within=6
    )
    policy, choose = random_policy(mdp, seed, [1, 3, 4, 9])
    (best, action_value), (own, _) = by_steps(mdp), by_steps(mdp, choose)
    shares, visits = {}, {}

    def loss(state, action, left):
        return abs(best(state, left) - action_value(state, action, left))

    @cache
    def chance(state, left, is_trap, least=0):
        """Of taking a trap, or else of being in state 3, before `least` steps are left."""
        if (met := not is_trap and state == "3") or left == least:
            return int(met)
        return sum(
            p
            * q
            * (1 if is_trap and loss(state, a, left) else chance(to, left - 1, is_trap, least))
            for a, p in choose(state, left).items()
            for to, q in mdp.transition(state, a).items()
        )

    where = {mdp.initial: 1}
    for left in range(6, 0, -1):
        where, earlier = {}, where
        for state, mass in earlier.items():
            for action, p in choose(state, left).items():
                if lost := loss(state, action, left):
                    visits[state, action] = visits.get((state, action), 0) + mass * p
                    shares[state, action] = shares.get((state, action), 0) + mass * p * lost
                for to, q in mdp.transition(state, action).items():
                    where[to] = where.get(to, 0) + mass * p * q

    found = dx.risk(mdp, policy, bad="3")
    assert dict(dx.evaluate(mdp, policy).gain) == {state: own(state, 6) for state in mdp.states}
    assert found.gain == own("0", 6)
    assert (found.trap_probability, found.bad_probability) == (
        chance("0", 6, True),
        chance("0", 6, False),
    )
    assert dx.risk(mdp, policy, bad="3", horizon=2).bad_probability == chance("0", 6, False, 4)
    parts = {(part.state, part.action): (part.visits, part.share) for part in found.contributions}
    assert parts == {pair: (visits[pair], shares[pair]) for pair in shares}
    assert (found.trap_loss, found.idle_loss) == (sum(shares.values()), 0)
    assert pickle.loads(pickle.dumps(found)).to_json() == found.to_json()

    faults = {
        (state, action)
        for state in mdp.states
        for left in range(1, 7)
        for action in choose(state, left)
        if loss(state, action, left)
    }
    violations = [v for v in dx.check_sanity(mdp, policy).violations if v.kind == "trap_action"]
    assert {(v.state, v.action) for v in violations} == faults
    assert all(v.loss == loss(v.state, v.action, int(v.left)) for v in violations)
    assert {(v.state, v.action) for v in violations if v.reached == "by_advisor"} == set(shares)


@pytest.mark.parametrize("seed", range(18))
def test_risk_in_costs(seed):
    question = QUESTIONS[seed % 3] | {"minimize": seed % 4 > 1}
    mdp = random_model(seed, **question, within="fuel=5/2")
    policy, choose = random_policy(mdp, seed, [0, Fraction(2, 3), 2])
    moves, _, fuel = random_parts(seed)
    unrolled = with_fuel(moves, fuel, Fraction(5, 2), **question, initial="0,5")
    lefts = {f"{state},{k}": (state, Fraction(k, 2)) for state in moves for k in range(6)}
    right = dx.risk(unrolled, {name: choose(*pair) for name, pair in lefts.items()})
    found = dx.risk(mdp, policy)
    for key in ("gain", "best_gain", "trap_probability", "trap_loss", "idle_loss"):
        assert getattr(found, key) == getattr(right, key)


@pytest.mark.parametrize("seed", list(range(12)))
def test_an_exported_policy_is_optimal(seed, tmp_path):
    within = "fuel=7/2" if seed % 6 < 3 else 7
    mdp = random_model(seed, **QUESTIONS[seed % 6], minimize=seed > 5, within=within)
    analysis, path = (
        dx.analyze(mdp),
        tmp_path / f"policy.{('yaml', 'json', 'csv', 'tsv')[seed % 4]}",
    )
    dx.save(analysis.safe_actions, path)
    assert dx.check_sanity(mdp, dx.load_advisor(path, mdp))
    dx.save(analysis.policy, path)
    policy = dx.load_advisor(path, mdp)
    assert dict(dx.evaluate(mdp, policy).gain) == dict(analysis.gain)
    assert dx.risk(mdp, analysis.policy).trap_probability == 0
    assert {state: next(iter(policy[state])) for state in mdp.states} == dict(analysis.policy)


def test_a_timetable_needs_its_kind_of_deadline(tmp_path):
    dx.save(dx.analyze(trip(5)).policy, path := tmp_path / "policy.yaml")
    assert dx.load_advisor(path, trip(1))["s"] == {"run": 1}
    with pytest.raises(dx.InputError, match="follows the clock"):
        dx.load_advisor(path, trip(None))
    with pytest.raises(dx.InputError, match="goes by steps_left"):
        dx.load_advisor(path, trip("default=3"))
    with pytest.raises(dx.InputError, match="must start with"):
        dx.Policy(trip(5), dx.Timetable({2: {"s": "walk"}}))


def test_only_the_readings_that_a_run_can_have_are_reachable():
    (violation, _) = dx.check_sanity(trip(5), {"s": "walk"}).violations
    assert (violation.left, violation.loss, violation.reached) == (1, Fraction(1, 2), "never")
    assert dx.check_sanity(trip(5), {"s": "walk"}, reachable_only=True)
    assert not dx.check_sanity(trip(1), {"s": "walk"}, reachable_only=True)


def test_a_far_deadline_gives_enclosures():
    risky = {
        "s": {"a": {"s": "1/3", "home": "2/3"}, "b": {"s": "1/3", "home": "1/3", "pit": "1/3"}}
    }
    mdp = dx.MDP(risky, absorbing=["home", "pit"], reach="home", within=10**9)
    found = dx.risk(mdp, {"s": {"a": "1/2", "b": "1/2"}}, bad="pit")
    assert Fraction(3, 4) in found.gain
    assert Fraction(1, 4) in found.trap_loss
    assert Fraction(3, 5) in found.trap_probability
    assert "too far off" in str(found)
    assert dx.explain(mdp, "s", "b").verdict == "trap"


def test_explain_shows_what_is_left_after_the_step():
    found = dx.explain(trip(1), "s", "walk")
    assert (found.verdict, found.loss, found.leads_to["t"].gain) == ("trap", Fraction(1, 2), 0)
    assert "within 1 step by 1/2" in str(found)


@pytest.mark.parametrize("suffix", ["yaml", "drn", "tra"])
@pytest.mark.parametrize("question", QUESTIONS[::3])
def test_a_saved_model_keeps_its_deadline(suffix, question, tmp_path):
    mdp = random_model(1, **question, within=4, initial={"0": "1/3", "2": "2/3"})
    dx.save(mdp, path := tmp_path / f"model.{suffix}")
    assert dx.analyze(dx.load(path)).initial_gain == dx.analyze(mdp).initial_gain
    assert dx.load(path).objective.deadline == dx.Deadline(4)


@pytest.mark.parametrize(
    ("within", "name"), [(4, "m.csv"), ("fuel=2", "m.yaml"), ("fuel=2", "m.drn")]
)
def test_a_file_that_cannot_keep_a_deadline_is_refused(within, name, tmp_path):
    with pytest.raises(dx.InputError, match="cannot keep"):
        dx.save(random_model(1, reach="1", within=within), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_an_ignored_time_limit_is_named():
    lake = dx.load("gym:FrozenLake-v1", reach="goal")
    assert any("after 100 steps" in note and "within" in note for note in lake.notes)
    assert not any("100 steps" in note for note in lake.ask(reach="goal", within=100).notes)


def test_a_deadline_is_about_one_episode():
    assert dx.analyze(dx.load("gym:CliffWalking-v1", within=20)).initial_total == -13
    lake = dx.load("gym:FrozenLake-v1", within=100)
    assert round(float(dx.analyze(lake).initial_total), 4) == 0.7442
