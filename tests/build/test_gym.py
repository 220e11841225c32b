import pickle
from fractions import Fraction as F
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

import drlexact as dx


@pytest.mark.parametrize(("terminal", "gain"), [("absorb", 0), ("hold", -1), ("restart", F(-1))])
def test_cliff_walking(terminal, gain):
    assert (
        dx.analyze(
            dx.from_gymnasium(gymnasium.make("CliffWalking-v1"), terminal=terminal)
        ).initial_gain
        == gain
    )


def test_a_restart_takes_no_step_of_its_own():
    lake = dx.load("gym:FrozenLake-v1", env_args={"is_slippery": False}, terminal="restart")
    assert dx.analyze(lake).initial_gain == F(1, 6)


def test_an_end_state_that_is_also_passed_through_gets_a_copy():
    table = {0: {0: [(1.0, 1, 5, True)], 1: [(1.0, 1, 0, False)]}, 1: {0: [(1.0, 0, 1, False)]}}
    mdp = dx.from_gymnasium(
        SimpleNamespace(P=table, initial_state_distrib=[0.25, 0.75]), terminal="hold"
    )
    assert mdp.states == ("0", "1", "1 (ended, 5)", "start")
    assert mdp.transition("start", "start") == {"0": F(1, 4), "1": F(3, 4)}
    assert mdp.transition(1, 0) == {"0": 1} and dx.analyze(mdp).initial_gain == 5


def test_literal_floats_miss_one():
    with pytest.raises(dx.InputError, match="not 1"):
        dx.load("gym:FrozenLake-v1", terminal="hold", literal=True)


@pytest.mark.parametrize("terminal", ["hold", "restart"])
def test_a_policy_for_the_environment_fits_the_model(terminal):
    (taxi,) = (name for name in gymnasium.registry if name.startswith("Taxi"))
    assert dx.load(f"gym:{taxi}", terminal=terminal, advisor=[4] * 500).advisor["499"] == {"4": 1}


def gain(*arguments, **options):
    return dx.analyze(dx.from_gymnasium(*arguments, **options)).initial_gain


def lake(*rows, slippery=False):
    return gymnasium.make("FrozenLake-v1", desc=list(rows), is_slippery=slippery)


def test_reward_wrappers_are_followed_from_the_inside_out():
    tenfold = wrappers.TransformReward(lake("SG"), lambda reward: 10 * reward)
    assert gain(tenfold, terminal="hold") == 10
    clipped = wrappers.RecordEpisodeStatistics(wrappers.ClipReward(tenfold, 0, 3))
    assert gain(wrappers.FlattenObservation(clipped), terminal="hold") == 3


class Bonus(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + self.unwrapped.s


@pytest.mark.parametrize(
    "wrap",
    [
        Bonus,
        wrappers.NormalizeReward,
        wrappers.Autoreset,
        lambda env: wrappers.StickyAction(env, 0.25),
        lambda env: wrappers.TransformAction(env, lambda action: 3 - action, None),
        lambda env: wrappers.TransformReward(env, lambda reward: reward + env.unwrapped.s),
        lambda env: wrappers.TransformReward(env, lambda reward: reward + np.random.rand()),
    ],
)
def test_other_wrappers_are_refused_by_name(wrap):
    env = wrap(lake("SG"))
    with pytest.raises(dx.InputError, match=f"the wrapper {type(env).__name__} "):
        dx.from_gymnasium(wrappers.TimeLimit(env, 9), terminal="hold")


def test_a_subclass_with_its_own_step_is_refused():
    class Generous(type(lake("SG").unwrapped)):
        def step(self, action):
            state, reward, *rest = super().step(action)
            return state, 10 * reward, *rest

    with pytest.raises(dx.InputError, match="Generous has a `step` of its own"):
        dx.from_gymnasium(Generous(), terminal="hold")


TABLE = {0: {0: [(0.25, 1, 1, True), (0.75, 1, 0, True)]}, 1: {0: [(1.0, 1, 0, True)]}}


def test_a_bare_table_and_a_table_on_a_wrapper():
    class Tabular(gymnasium.Wrapper):
        P = TABLE

    assert gain(TABLE, terminal="hold") == gain({0: TABLE[0]}, terminal="hold") == F(1, 4)
    assert gain(Tabular(gymnasium.make("Blackjack-v1")), terminal="hold") == F(1, 4)
    assert gain(Tabular(lake("SFG")), terminal="hold") == F(1, 4)


def test_a_wrapper_that_only_passes_the_table_on_hides_nothing():
    outer = gymnasium.Wrapper(wrappers.TransformReward(lake("SG"), lambda reward: 10 * reward))
    outer.P = outer.unwrapped.P
    assert gain(outer, terminal="hold") == 10


@pytest.mark.parametrize(
    "terminal",
    [
        {"goal": "restart", "hole": "absorb"},
        {3: "restart", "end": "hold"},
        {(lambda state: state > 0): "restart", 0: "absorb"},
        ["absorb", "goal=restart"],
        "goal=restart, hole=Absorb",
    ],
)
def test_ends_can_differ(terminal):
    mdp = dx.from_gymnasium(lake("HSFG"), terminal=terminal)
    assert mdp.labels == {"end": ["0", "3"], "goal": ["3"], "hole": ["0"]}
    assert dx.traps(mdp).trap_actions == {"1": {"0": F(1, 2)}}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"terminal": "goal=restart"}, "episodes end in '0', and what follows"),
        ({"terminal": ["hold", "absorb"]}, "both hold and absorb"),
        ({"terminal": {"goal": "hold", 3: "absorb"}}, "both hold and absorb"),
        ({"terminal": "gaol=hold"}, "did you mean 'goal'"),
        ({"terminal": "2=hold"}, "no episode ends in '2'"),
        ({"terminal": "absorbs"}, "did you mean 'absorb'"),
        ({"terminal": "restart", "goal": 3}, "would earn nothing"),
    ],
)
def test_faulty_endings(options, cause):
    with pytest.raises(dx.InputError, match=cause):
        dx.from_gymnasium(lake("HSFG"), **options)


@pytest.mark.parametrize("hole", ["hole", '"hole"', 0, lambda s: s == 0, np.arange(3) == 0])
def test_a_restart_does_not_skip_the_states_of_an_objective(hole):
    assert gain(lake("HSG"), terminal="restart", reach=hole) == 1


def test_an_objective_sees_an_end_that_is_also_passed_through():
    table = {0: {0: [(0.5, 1, 0, True), (0.5, 1, 0, False)]}, 1: {0: [(1, 1, 0, False)]}}
    assert gain(table, terminal="absorb", reach=1) == 1
    assert gain(table, terminal="absorb", reach="end") == F(1, 2)


def test_a_restart_draws_from_the_start_distribution():
    mdp = dx.from_gymnasium(lake("SSSG", slippery=True), terminal="restart")
    assert mdp.transition(2, 2) == {"0": F(1, 9), "1": F(1, 9), "2": F(7, 9)}
    assert gain(TABLE, terminal="restart", initial=[0.5, 0.5]) == F(1, 8)


@pytest.mark.parametrize("third", [0.333, "0.3333", 1 / 3, np.float32(1 / 3)])
def test_a_restart_multiplies_numbers_as_they_are_read(third):
    table = {
        state: {0: [(third, 0, 1, True), (third, 1, 0, False), (third, 2, 0, False)]}
        for state in range(3)
    }
    mdp = dx.from_gymnasium(table, terminal="restart", initial=[third] * 3)
    assert mdp.transition(1, 0) == {"0": F(1, 9), "1": F(4, 9), "2": F(4, 9)}
    assert dx.analyze(mdp).initial_gain == F(1, 3)


def test_rounding_in_a_start_distribution_makes_no_trap():
    """Action 0 restarts, and action 1 draws from the same distribution, rounded differently."""
    p = 0.7310585786300049
    table = {
        0: {
            0: [(1.0, 3, 0, True)],
            1: [(p - 2e-16, 1, 0, False), (1 - p + 2e-16, 2, 0, False)],
        },
        1: {0: [(1.0, 1, 1, False)]},
        2: {0: [(1.0, 2, 0, False)]},
    }
    found = dx.traps(dx.from_gymnasium(table, terminal="restart", initial={1: p, 2: 1 - p}))
    assert not found.trap_actions and list(found.undecided) == ["0"]
    table[0][1] = [(p - 1e-9, 1, 0, False), (1 - p + 1e-9, 2, 0, False)]
    found = dx.traps(dx.from_gymnasium(table, terminal="restart", initial={1: p, 2: 1 - p}))
    assert list(found.trap_actions["0"]) == ["1"]


def test_a_restart_keeps_each_reward_and_normalizes_the_start():
    table = {0: {0: [(1, 2, 4, True), (3, 1, 8, False)]}, 1: {0: [(1, 2, 0, True)]}}
    mdp = dx.from_gymnasium(
        table, terminal="restart", initial=[1, 3], normalize=True, minimize=True
    )
    assert mdp.transition(0, 0) == {"0": F(1, 16), "1": F(15, 16)} and mdp.reward(0, 0) == 7


def counting():
    calls = 0

    def transform(reward):
        nonlocal calls
        calls += 1
        return reward + calls

    return transform


@pytest.mark.parametrize(
    "transform",
    [
        counting(),
        lambda reward: reward + __import__("time").time(),
        lambda reward, *, steps=iter(range(99)): reward + next(steps),  # noqa: B008
        lambda reward: reward + (np.random.rand() < 1e-9),
        np.frompyfunc(counting(), 1, 1),
    ],
)
def test_a_transformation_that_may_not_depend_on_the_reward_alone_is_refused(transform):
    with pytest.raises(dx.InputError, match="the wrapper TransformReward "):
        dx.from_gymnasium(wrappers.TransformReward(lake("SG"), transform), terminal="hold")


@pytest.mark.parametrize(
    "transform", [np.sign, lambda r: min(np.exp(r), 1), lambda r, low=-1: r or low]
)
def test_a_transformation_of_plain_mathematics_is_followed(transform):
    assert gain(wrappers.TransformReward(lake("SG"), transform), terminal="hold") == 1


def test_a_subclass_with_its_own_reset_needs_an_initial_state():
    class Elsewhere(type(lake("SG").unwrapped)):
        def reset(self, **options):
            self.s = 14
            return self.s, {}

    with pytest.raises(dx.InputError, match="Elsewhere has a `reset` of its own"):
        dx.from_gymnasium(Elsewhere(), terminal="hold")
    assert dx.from_gymnasium(Elsewhere(), terminal="hold", initial=14).initial == "14"


@pytest.mark.parametrize("strategy", ["terminate", "raise_exception"])
def test_icu_sepsis_is_read_as_it_steps(strategy):
    pytest.importorskip("icu_sepsis")
    env = gymnasium.make("Sepsis/ICU-Sepsis-v2", inadmissible_action_strategy=strategy)
    mdp, rng = dx.from_gymnasium(env, terminal="absorb"), np.random.default_rng(0)
    assert mdp.labels["goal"] == ["714"] and mdp.labels["death"] == ["713"]
    for seed in range(40):
        (state, info), ended = env.reset(seed=seed), False
        assert str(state) in mdp.transition("start", "start")
        while not ended:
            actions = range(25) if strategy == "terminate" else info["admissible_actions"]
            assert set(mdp.actions_at(state)) == set(map(str, actions))
            action = int(rng.choice(actions))
            chances = mdp.transition(state, action)
            assert mdp.reward(state, action) == chances.get("714", 0)
            state, _, ended, _, info = env.step(action)
            assert str(state) in chances and ended == (str(state) in mdp.labels["end"])


@pytest.mark.parametrize("slippery", [False, True])
@pytest.mark.parametrize("cliff", ["cliff", range(37, 47), lambda state: 36 < state < 47])
def test_a_question_about_the_cliff_sees_the_falls(cliff, slippery):
    mdp = dx.from_gymnasium("CliffWalking-v1", env_args={"is_slippery": slippery}, avoid=cliff)
    assert dx.analyze(mdp).initial_gain == 1 and dx.check_sanity(mdp, [1] * 48).sane is False
    assert "37" in mdp.transition(36, 1) and "42" in mdp.transition(30, 2)
    assert mdp.labels["goal"] == mdp.labels["end"] == ["47"] and len(mdp.states) == 48


def test_other_questions_keep_the_falls_of_the_table_and_say_so():
    mdp = dx.from_gymnasium("CliffWalking-v1", until="end")
    assert mdp.transition(30, 2) == {"36": 1} and any("`avoid='cliff'`" in n for n in mdp.notes)
    fatal = dx.load("gym:CliffWalking-v1", terminal="cliff=absorb,hold")
    assert fatal.transition(30, 2) == {"42": 1} and len(fatal.labels["cliff"]) == 10


@pytest.mark.parametrize("terminal", ["absorb", "hold", "restart"])
@pytest.mark.parametrize("stepped", [False, True])
def test_a_later_question_is_answered_as_if_it_came_first(terminal, stepped):
    def read(**question):
        env, advice = lake("HSFG"), lambda state: 2
        if stepped:
            given = {"terminal": {lambda env: True: terminal}, "labels": {"goal": 3}}
            return dx.from_simulator(env, lambda env: env.unwrapped.s, **given, **question)
        labels = {"near": lambda state: state == 2}
        return dx.from_gymnasium(env, terminal=terminal, advisor=advice, labels=labels, **question)

    questions = [{}, {"until": 3}, {"until": "goal"}, {"reach": "goal"}, {"avoid": 0}]
    models = [pickle.loads(pickle.dumps(read(**question))) for question in questions]
    for first in models[:3]:
        assert [first.ask(**question) for question in questions] == models
        assert first.ask(reach=lambda state: state == 3) == read(reach=3)
    assert dx.analyze(models[0].ask(reach="goal")).initial_gain > 0


def test_a_later_question_sees_the_falls_only_if_it_names_the_cliff():
    plain = dx.from_gymnasium("CliffWalking-v1", terminal="absorb", advisor=[1] * 48)
    wary = plain.ask(avoid="cliff")
    assert dx.check_sanity(wary).sane is False and wary.notes == ()
    assert wary.ask() == plain and wary.ask().notes == plain.notes
    assert dx.analyze(wary.ask(until="end")).initial_total == -13
