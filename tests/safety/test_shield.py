import random

import gymnasium
import numpy as np
import pytest

import drlexact as dx
from tests.families import tiny
from tests.reference import brute_force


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
