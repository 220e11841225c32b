import json
import random
from fractions import Fraction as F

import gymnasium
import numpy as np
import pytest
from gmpy2 import mpq

import drlexact as dx
from drlexact.exact.rationals import filled
from drlexact.model.mdp import with_view
from drlexact.safety import shield_losses
from tests.families import tiny
from tests.reference import brute_force
from tests.solver.boxes import with_intervals


@pytest.mark.parametrize("seed", range(15))
def test_the_mask_is_the_safe_sets(seed):
    mdp = tiny(random.Random(seed))
    shield, safe = dx.shield(mdp), brute_force.analysis(mdp)["safe_actions"]
    expected = [[action in safe[state] for action in shield.actions] for state in shield.states]
    shield.mask[...] = True
    assert np.asarray(shield).tolist() == expected and shield.safe_actions == safe


def test_a_class_allows_what_every_believed_hypothesis_allows():
    doors = dx.load_class("example:two_doors_class")
    start = doors.first.initial
    assert dx.shield(doors).safe_actions[start] == []
    assert "No action is safe under every hypothesis" in str(dx.shield(doors))
    for belief in ("a_safe", ["a_safe"], {"a_safe": 1.0, "b_safe": 0}):
        assert dx.shield(doors, belief).safe_actions[start] == ["a"]
    for belief in ([], {"a_safe": 0}, ["c_safe"]):
        with pytest.raises(dx.InputError, match="belief"):
            dx.shield(doors, belief)


@pytest.mark.parametrize("numbered", [True, False])
def test_a_shielded_walker_never_falls_in_a_hole(numbered):
    holes, env = [5, 7, 11, 12], gymnasium.make("FrozenLake-v1")
    mdp = (
        dx.from_gymnasium(env, terminal="absorb", avoid=holes)
        if numbered
        else dx.load("example:frozen_lake", avoid=holes)
    )
    env, rng, replaced = dx.shield(mdp).wrap(env), random.Random(0), 0
    env.reset(seed=0)
    for _ in range(1000):
        action, allowed = rng.randrange(4), env.action_masks()
        state, _, ended, cut, info = env.step(action)
        assert state not in holes and allowed[info["shield"]["taken"]]
        assert info["shield"]["replaced"] == (not allowed[action])
        assert info["shield"]["replaced"] == (info["shield"]["taken"] != action)
        replaced += info["shield"]["replaced"]
        if ended or cut:
            env.reset()
    assert replaced


def test_the_wrapper_stops_where_it_cannot_vouch_for_a_step():
    env = dx.shield(dx.load("example:frozen_lake")).wrap(
        gymnasium.make("FrozenLake-v1"), key=lambda env: "elsewhere"
    )
    with pytest.raises(dx.InputError, match="elsewhere"):
        env.reset(seed=0)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    doors = dx.load_class("example:two_doors_class")
    env = gymnasium.make("CartPole-v1")
    env = dx.shield(doors).wrap(env, key=lambda env: doors.first.initial)
    env.reset(seed=0)
    with pytest.raises(dx.DrlexactError, match="allows no action"):
        env.step(0)
    env.shield = dx.shield(doors, "b_safe")
    assert env.action_masks().tolist() == [0, 1]


def test_numbered_states_and_actions_keep_their_numbers_beside_added_names():
    mdp = dx.MDP({1: {1: 1, 0: "end"}, 0: {1: "end", 0: 1}}, {1: 1}, absorbing=["end"])
    shield = dx.shield(mdp)
    assert (shield.states, shield.actions) == (["0", "1", "end"], ["0", "1", "stay"])
    assert shield.mask[0, 0] and shield.mask[1, 1] and shield.mask.sum() == 3
    assert dx.check_sanity(mdp, shield.mask.astype(int))
    steps = dx.MDP({"s": {-1: "s", 1: "s", 0: "s"}})
    assert dx.shield(steps).actions == ["-1", "1", "0"]


def test_a_belief_vector_is_not_taken_for_names():
    import pandas

    def doors(safe):
        moves = {door: "s" if door == safe else "pit" for door in range(3)}
        return dx.MDP({"s": moves}, {"s": 1}, absorbing=["pit"], advisor={"s": str(safe)})

    hypotheses = dx.HypothesisClass.from_function(doors, range(3))
    for vector in ([0, 0, 1], np.array([0.0, 0.5, 0.5])):
        with pytest.raises(dx.InputError, match="give probabilities as"):
            dx.shield(hypotheses, vector)
    for belief in (pandas.Series([0, 0, 1]), [2], 2):
        assert dx.shield(hypotheses, belief).safe_actions["s"] == ["2"]
    assert dx.shield(hypotheses, [2, 1, 0]) == dx.shield(hypotheses)


def test_the_wrapper_can_be_made_again_and_takes_an_action_in_an_array():
    shield = dx.shield(dx.load("example:frozen_lake", avoid=[5, 7, 11, 12]))
    env = gymnasium.make(shield.wrap(gymnasium.make("FrozenLake-v1")).spec)
    env.reset(seed=0)
    assert env.step(np.array([3]))[4]["shield"] == {"replaced": False, "proposed": 3, "taken": 3}
    with pytest.raises(dx.InputError, match="not in Discrete"):
        env.step(np.array([1, 2]))


def test_a_shield_says_whether_it_allows_one_action():
    doors = dx.shield(dx.MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"]))
    assert doors.allows("s", "a") and not doors.allows("s", "b")


def place(env):
    return (*env.unwrapped.agent_pos, env.unwrapped.agent_dir)


def crossing():
    pytest.importorskip("minigrid")
    return gymnasium.make("MiniGrid-LavaCrossingS9N1-v0")


def walk(env, seed, actions, steps=100):
    """The last reward of a random episode, or None if it does not end."""
    rng = random.Random(seed)
    env.reset(seed=seed)
    for _ in range(steps):
        _, reward, ended, _, _ = env.step(rng.choice(actions))
        if ended:
            return reward
    return None


def observed(name):
    wrappers = pytest.importorskip("minigrid.wrappers")
    return {
        "plain": lambda env: env,
        "image": wrappers.ImgObsWrapper,
        "frames": lambda env: gymnasium.wrappers.FrameStackObservation(
            wrappers.ImgObsWrapper(env), 2
        ),
    }[name](crossing())


@pytest.mark.parametrize(
    ("built", "used"),
    [("plain", "plain"), ("plain", "frames"), ("image", "plain"), ("frames", "frames")],
)
def test_another_layout_is_noticed_before_the_lava(built, used):
    mdp = dx.from_simulator(observed(built), place, seed=0, actions=range(3), avoid="lava")
    env = dx.shield(mdp).wrap(observed(used), key=place)
    assert walk(env, 0, [0, 1, 2, 2]) != 0
    for seed in range(1, 6):
        with pytest.raises(dx.InputError, match="another observation"):
            walk(env, seed, [0, 1, 2, 2])
        assert env.unwrapped.grid.get(*env.unwrapped.agent_pos) is None


def test_a_class_needs_one_hypothesis_that_fits():
    models = {
        seed: dx.from_simulator(crossing(), place, seed=seed, actions=range(3), avoid="lava")
        for seed in (0, 1)
    }
    env = dx.shield(dx.HypothesisClass(models)).wrap(crossing(), key=place)
    assert walk(env, 0, [0, 1, 2, 2]) != 0 and walk(env, 1, [0, 1, 2, 2]) != 0
    with pytest.raises(dx.InputError, match="contradicts"):
        walk(env, 2, [0, 1, 2, 2])
    dx.shield(models[0]).wrap(crossing(), key=place, check_observations=False).reset(seed=2)


def lake(*rows, slippery=False):
    return gymnasium.make("FrozenLake-v1", desc=list(rows), is_slippery=slippery)


def test_a_clock_in_the_observation_is_no_contradiction():
    def timed():
        env = lake("SFF", "FFG", slippery=True)
        return gymnasium.wrappers.TransformObservation(
            env, lambda s: np.array([s, env._elapsed_steps]), None
        )

    def square(env):
        return env.unwrapped.s

    env = dx.shield(dx.from_simulator(timed(), square, reach=5)).wrap(timed(), key=square)
    assert all(walk(env, seed, range(4), 1000) == 1 for seed in range(5))


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize("terminal", ["hold", "restart"])
def test_only_a_move_that_the_model_lacks_stops_the_wrapper(terminal, is_saved, tmp_path):
    mdp = dx.from_gymnasium(lake("SFS", "FFG"), terminal=terminal)
    if is_saved:
        dx.save(mdp, tmp_path / "lake.json")
        mdp = dx.load(tmp_path / "lake.json")
    env = dx.shield(mdp).wrap(gymnasium.wrappers.Autoreset(lake("SFS", "FFG")))
    env.reset(seed=0)
    assert sum(env.step(action)[1] for action in [1, 2] * 20) > 1
    with pytest.raises(dx.InputError, match="no move of the model"):
        walk(dx.shield(mdp).wrap(lake("SFS", "FFG", slippery=True)), 0, [0, 3])


def test_an_end_that_the_model_lacks_stops_the_wrapper():
    env = dx.shield(dx.from_gymnasium(lake("SFG"), reach="goal")).wrap(lake("SHG"))
    with pytest.raises(dx.InputError, match="ended the episode in '1'"):
        walk(env, 0, [2])


def test_masks_have_the_shape_and_the_type_that_the_environment_takes():
    (name,) = (name for name in gymnasium.registry if name.startswith("Taxi"))
    shield = dx.shield(dx.from_gymnasium(name, terminal="hold"))
    assert shield.mask.shape == (500, 6) == (len(shield.states), len(shield.actions))
    env = shield.wrap(gymnasium.make(name))
    state, _ = env.reset(seed=0)
    assert shield.mask[state, env.action_space.sample(env.action_masks())]


def slippery_lake(**options):
    return gymnasium.make("FrozenLake-v1", **options)


@pytest.mark.parametrize("resets_itself", [False, True])
def test_each_episode_has_the_budget_and_shows_what_is_left(resets_itself):
    mdp, budget = dx.from_gymnasium(slippery_lake(), reach="goal"), F(3, 10)
    traps, rng, spent, ends = dx.traps(mdp).trap_actions, random.Random(0), 0, 0
    env = gymnasium.wrappers.Autoreset(slippery_lake()) if resets_itself else slippery_lake()
    env = dx.shield(mdp, budget=budget).wrap(env, observe_budget=True)
    seen, info = env.reset(seed=0)
    for _ in range(500):
        assert seen in env.observation_space and seen["budget_left"] == float(budget - spent)
        assert info["shield"]["budget_left"] == env.account.budget_left == budget - spent >= 0
        losses = traps.get(seen["observation"], {})
        seen, _, ended, cut, info = env.step(rng.randrange(4))
        loss = losses.get(str(info["shield"]["taken"]), 0)
        assert not (info["shield"]["replaced"] and loss)
        spent += loss
        if ended or cut:
            seen, *_, info = env.step(0) if resets_itself else env.reset()
            spent, ends = 0, ends + 1
    assert ends > 5


def test_stepping_past_a_time_limit_does_not_renew_the_budget():
    shield = dx.shield(dx.from_gymnasium(slippery_lake(), reach="goal"), budget="3/10")
    env = shield.wrap(slippery_lake(max_episode_steps=1))
    env.reset(seed=0)
    left = [env.step(1)[4]["shield"]["budget_left"] for _ in range(20)]
    assert left == sorted(left, reverse=True) and left[-1] < shield.budget


def test_under_a_deadline_the_wrapper_counts_steps():
    mdp = dx.from_gymnasium(lake("SFFG"), reach="goal", within=4)
    env = dx.shield(mdp).wrap(lake("SFFG"), observe_budget=True)
    for _ in range(2):
        assert env.reset(seed=0)[1]["shield"] == {"steps_left": 4}
        steps = [env.step(0) for _ in range(4)]
        assert [info["shield"]["taken"] for *_, info in steps] == [0, 2, 2, 2]
        assert [seen["steps_left"] for seen, *_ in steps] == [3, 2, 1, 0]
    env = dx.shield(dx.from_gymnasium(lake("SFFG"), reach="goal", within=2)).wrap(lake("SFFG"))
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(2)] == [False, True]


def test_a_long_deadline_is_refused_only_if_its_losses_do_not_settle(monkeypatch):
    monkeypatch.setattr(shield_losses, "MOST_PHASES", 20)
    doors = dx.MDP({"s": {"a": "s", "b": "pit"}}, absorbing=["pit"], avoid="pit", within=10**9)
    assert dx.shield(doors).guarantee == 1
    with pytest.raises(dx.LimitError, match="20 readings"):
        dx.shield(dx.load("example:frozen_lake", reach=15, within=50)).account()


def test_a_new_belief_keeps_what_was_spent():
    def ledge(risk):
        moves = {0: {0: 0, 1: {0: 1 - risk, 1: risk}}}
        return dx.MDP(moves, absorbing=[1], avoid=1)

    hypotheses = dx.HypothesisClass({"firm": ledge(F(1, 100)), "loose": ledge(F(1, 10))})
    env = gymnasium.make("CartPole-v1")
    env = dx.shield(hypotheses, budget="1/10").wrap(env, key=lambda env: 0)
    env.reset(seed=0)
    assert [env.step(1)[4]["shield"]["taken"] for _ in range(2)] == [1, 0]
    env.shield = dx.shield(hypotheses, "firm", budget="1/10")
    assert env.account.budget_left == F(9, 100) and env.action_masks().all()
    env.shield = dx.shield(hypotheses, budget="1/10")
    with pytest.raises(dx.InputError, match="does not allow action '1' in state '0'"):
        env.account.take(0, 1)


def test_an_outcome_that_may_be_unseen_is_no_contradiction():
    mdp = dx.from_gymnasium(lake("SFF", "FFG"), reach="goal")
    unseen = filled(24, mpq(1, 10))
    sampled = with_view(mdp, with_intervals(mdp, lambda p: F(1, 10), "samples", unseen), ())
    assert walk(dx.shield(sampled).wrap(lake("SFF", "FFG", slippery=True)), 0, range(4)) == 1


def test_a_cost_that_depends_on_the_outcome_needs_the_next_state():
    moves, costs = {"s": {"go": {"s": "1/2", "home": "1/2"}}}, {"s": {"go": {"s": "3/2"}}}
    trip = dx.MDP(moves, costs, absorbing=["home"]).ask(reach="home", within="default=2")
    account = dx.shield(trip).account()
    with pytest.raises(dx.InputError, match="next_state"):
        account.take("s", "go")
    account.take("s", "go", "s")
    assert account.clock_left == F(1, 2) and not account.is_over
    clock = dx.shield(trip).to_json()["clock"]
    assert (clock["start"], clock["costs"]["s"]["go"]) == (4, {"s": 3, "home": 0})


@pytest.mark.parametrize(
    ("question", "claim"),
    [
        ({"avoid": "pit"}, "the probability of avoiding the bad states is at least 9/10."),
        ({"reach": "home"}, "that stays within reach is at least 9/10 in expectation."),
        ({"reach": "pit", "minimize": True}, "of reaching the target is at most 1/10."),
        ({"until": "home", "minimize": True}, "never arriving that stays within reach is at most"),
        ({"within": 2, "minimize": True}, "expected total cost within 2 steps is at most 1/10."),
    ],
)
def test_the_headline_states_the_guarantee(question, claim):
    moves = {"s": {"wait": "s", "walk": "home", "jump": "pit"}}
    trip = dx.MDP(moves, {"s": {"walk": 3}}, absorbing=["home", "pit"], **question)
    lines = dx.shield(trip, budget="1/10").summary()
    assert claim in lines[0]
    assert any("bounds no total" in line for line in lines) == ("until" in question)


def test_the_command_writes_the_table(cli, write):
    command = "shield", "gym:FrozenLake-v1", "--reach", "goal", "--budget", "3/10"
    for _ in range(2):
        assert "89/170" in cli(*command, "-o", "shield.json").out.splitlines()[0]
    with open("shield.json") as file:
        (table,) = json.load(file)["accounts"][0]["tables"]
    assert (table["losses"]["4"]["1"], table["loss_units"]["4"]["1"]) == ("14/51", 915_032_680)
    assert "something else" in cli(*command, "-o", write("mine.json", '{"a": 1}')).err
    assert cli(*command, "--min-loss", "1/10").status == 2
    assert "--budget must be at least 0" in cli("shield", "example:two_doors", "--budget=-1").err
    believed = cli("shield", "example:two_doors_class", "--belief", "a_safe", "--json").json
    assert [account["hypothesis"] for account in believed["accounts"]] == ["a_safe"]


@pytest.mark.parametrize("flag", ["--budget", "--min-loss"])
def test_a_limit_that_is_no_number_is_named_by_its_flag(cli, flag):
    assert f"{flag}: expected a number" in cli("shield", "example:frozen_lake", flag, "nan").err
