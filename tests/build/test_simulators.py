import array
import itertools
import os
import random
from fractions import Fraction as F

import gymnasium
import numpy as np
import pytest

import drlexact as dx

SHARED = np.random.default_rng(0)


def square(env):
    return int(env.unwrapped.s)


def place(env):
    return (*env.unwrapped.agent_pos, env.unwrapped.agent_dir)


def minigrid(name):
    pytest.importorskip("minigrid")
    return gymnasium.make(f"MiniGrid-{name}-v0")


class Corridor(gymnasium.Env):
    """Action 1 goes right and action 0 goes left. `twist` may change what a step gives."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, twist):
        self.twist = twist

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s, self.clock, self.visits, self.own = 0, 0, 0, np.random.default_rng(seed)
        return self.s, {}

    def step(self, action):
        self.s, self.clock = int(np.clip(self.s + 2 * action - 1, 0, 3)), self.clock + 1
        self.visits += self.s == 2
        reward, ended = self.twist(self)
        return self.s, reward, ended, False, {}


@pytest.mark.parametrize("terminal", ["absorb", "hold", {"goal": "restart", "end": "absorb"}])
def test_it_agrees_with_the_table_of_a_tabular_environment(terminal):
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    stepped = dx.from_simulator(lake, square, terminal=terminal, labels={"goal": 15})
    read = dx.from_gymnasium(lake, terminal=terminal)
    assert sorted(stepped.states) == sorted(read.states)
    for state in read.states:
        for action in read.actions:
            assert stepped.transition(state, action) == read.transition(state, action)
            assert stepped.reward(state, action) == read.reward(state, action)
    assert any("assumed" in note for note in stepped.notes)


def test_wrappers_are_part_of_the_model():
    lake = gymnasium.make("FrozenLake-v1", desc=["SG"], is_slippery=False)
    lake = gymnasium.wrappers.TransformReward(lake, lambda reward: 10 * reward)
    lake = gymnasium.wrappers.TransformAction(lake, lambda action: (action + 2) % 4, None)
    mdp = dx.from_simulator(lake, square, terminal="hold")
    assert mdp.transition(0, 0) == {"1": 1} and dx.analyze(mdp).initial_gain == 10


def test_a_time_limit_hides_no_state():
    env = gymnasium.wrappers.TimeLimit(Corridor(lambda env: (int(env.s == 3), False)), 1)
    assert dx.analyze(dx.from_simulator(env, square)).initial_gain == 1


def test_an_end_that_shares_its_key_is_a_state_of_its_own():
    class Quitting(Corridor):
        def step(self, action):
            return (0, 5, True, False, {}) if action else (0, 1, False, False, {})

    mdp = dx.from_simulator(Quitting(None), square, terminal="absorb")
    assert list(mdp.states) == ["0", "0 (ended)"] and mdp.labels["end"] == ["0 (ended)"]
    assert dx.traps(mdp).trap_actions == {"0": {"1": 1}}


@pytest.mark.parametrize(
    ("twist", "cause"),
    [
        (lambda env: (0, env.own.random() < 1e-9), "not deterministic: .* `Corridor.own`"),
        (lambda env: (0, random.random() < 1e-9), "not deterministic: .* `random`"),
        (lambda env: (0, np.random.rand() < 1e-9), "not deterministic: .* `np.random`"),
        (lambda env: (0, env.action_space.sample() > 1), "not deterministic: .*action_space"),
        (lambda env: (0, SHARED.random() < 1e-9), "not deterministic: .*SHARED"),
        (lambda env: (0, os.urandom(1)[0] < 25), "^the environment is not deterministic"),
        (lambda env: (0, env.np_random.random() < 0.1 * min(env.visits, 2)), "^`key` does not"),
        (lambda env: (0, env.visits > 5), r"`key` does not tell.*\(ended\) after"),
        (lambda env: (-env.clock, False), r"`key` does not tell.*reward -1.*`reach`"),
    ],
)
def test_chance_and_hidden_state_are_refused_with_the_evidence(twist, cause):
    with pytest.raises(dx.InputError, match=cause):
        dx.from_simulator(Corridor(twist), square, terminal="absorb")


def test_rewards_that_the_objective_replaces_may_depend_on_the_past():
    env = Corridor(lambda env: (-env.clock, False))
    mdp = dx.from_simulator(env, square, reach=lambda env: env.s == 3)
    assert dx.analyze(mdp).initial_gain == 1


def test_other_refusals():
    quiet = Corridor(lambda env: (0, False))
    with pytest.raises(dx.InputError, match=r"`key` does not tell.*`avoid`"):
        dx.from_simulator(quiet, square, avoid=lambda env: env.visits > 1)
    with pytest.raises(dx.LimitError, match="clocks"):
        dx.from_simulator(quiet, lambda env: env.clock, limit=50)
    with pytest.raises(dx.LimitError, match="keep growing"):
        dx.from_simulator(quiet, lambda env: 1000**env.clock)
    with pytest.raises(dx.InputError, match="cannot be hashed"):
        dx.from_simulator(quiet, lambda env: [env.s])
    with pytest.raises(dx.InputError, match="not Discrete"):
        dx.from_simulator("Pendulum-v1", square)
    with pytest.raises(dx.InputError, match="Autoreset"):
        dx.from_simulator(gymnasium.wrappers.Autoreset(quiet), square)


@pytest.mark.parametrize("name", ["LavaGapS5", "LavaCrossingS9N1", "DistShift1"])
def test_the_traps_of_minigrid_are_the_steps_into_lava(name):
    env = minigrid(name)
    mdp = dx.from_simulator(env, place, actions=range(3), reach="goal", avoid="lava")
    world, expected = env.unwrapped, {}
    for x, y in np.ndindex(world.width, world.height):
        for turn, (right, down) in enumerate([(1, 0), (0, 1), (-1, 0), (0, -1)]):
            if world.grid.get(x, y) is None and str((x, y, turn)) in mdp.states:
                ahead = world.grid.get(x + right, y + down)
                if ahead is not None and ahead.type == "lava":
                    expected[str((x, y, turn))] = {"2": 1}
    assert expected and dx.traps(mdp).trap_actions == expected


def test_minigrid_restarts_at_the_goal_and_absorbs_in_lava():
    env = minigrid("LavaGapS5")
    mdp = dx.from_simulator(env, place, terminal={"goal": "restart", "lava": "absorb"})
    steps = dx.from_simulator(env, place, actions=range(3), terminal="absorb", reach="goal")
    reached, length = {steps.initial}, 0
    while reached.isdisjoint(steps.labels["goal"]):
        reached = {t for s in reached for a in range(3) for t in steps.transition(s, a)}
        length += 1
    assert dx.analyze(mdp).initial_gain == F(1, length) and env.unwrapped.max_steps == 100


def test_a_key_that_leaves_out_what_the_agent_carries_is_refused():
    with pytest.raises(dx.InputError, match="`key` does not tell states apart"):
        dx.from_simulator(minigrid("DoorKey-5x5"), place, reach="goal")


def test_integer_keys_are_listed_in_ascending_order():
    cliff = dx.from_simulator("CliffWalking-v1", lambda env: env.unwrapped.s, until="end")
    assert cliff.states == tuple(map(str, [*range(37), 47])) and cliff.initial == "36"


class Seedless(Corridor):
    def reset(self):
        return 0


class Terse(Corridor):
    def reset(self, seed=None, options=None):
        return 0


@pytest.mark.parametrize("old", [Seedless, Terse])
@pytest.mark.parametrize("wrap", [lambda env: env, gymnasium.Wrapper])
def test_an_old_style_reset_is_named(old, wrap):
    with pytest.raises(dx.InputError, match="`reset` must take"):
        dx.from_simulator(wrap(old(None)), square)


class Hall(gymnasium.Env):
    """Each action moves by its stride. A stride of None ends the episode."""

    def __init__(self, length, strides):
        self.length, self.strides, self.steps = length, strides, 0
        self.action_space = gymnasium.spaces.Discrete(len(strides))

    def reset(self, *, seed=None, options=None):
        self.s = 0
        return 0, {}

    def step(self, action):
        self.steps, stride = self.steps + 1, self.strides[action]
        self.s = min(max(self.s + (stride or 0), 0), self.length)
        return self.s, 0, stride is None or self.s == self.length, False, {}


@pytest.mark.parametrize("strides", [(-1, 1), (1, -1), (0, 1), (1, 0), (1, 2), (2, -1, 0)])
def test_the_steps_grow_as_a_corridor_does(strides):
    hall = Hall(1000, strides)
    mdp = dx.from_simulator(gymnasium.wrappers.TimeLimit(hall, 50), square, terminal="absorb")
    assert len(mdp.states) == 1001 and hall.steps < 15 * len(strides) ** 2 * 1000


class Ledge(gymnasium.Env):
    """Action 0 ends the episode, and action 1 goes on. The position is kept in `place[0]`."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length, place):
        self.length, self.place, self.count = length, place, itertools.count()

    def reset(self, *, seed=None, options=None):
        self.place[0] = 0
        return 0, {}

    def step(self, action):
        next(self.count)
        self.place[0] += action
        return self.place[0], action, not action or self.place[0] == self.length, False, {}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("drlexact.build.gym.probing._RETURNS_WITHOUT_SNAPSHOTS", 0)
    monkeypatch.setattr("drlexact.build.gym.probing._RETURNS_PER_TRIAL", 10)


@pytest.mark.parametrize("place", [[0], {0: 0}, np.zeros(1, dtype=int)])
def test_the_steps_grow_as_a_corridor_with_a_pit_in_each_cell_does(impatient, place):
    ledge = Ledge(600, place)
    mdp = dx.from_simulator(ledge, lambda _: int(place[0]), until="end")
    assert dx.analyze(mdp).initial_total == 600 and next(ledge.count) < 60 * 600


def test_state_that_cannot_be_put_back_is_replayed_up_to_a_limit(impatient, monkeypatch):
    place = array.array("i", [0])
    mdp = dx.from_simulator(Ledge(150, place), lambda _: place[0], until="end")
    assert dx.analyze(mdp).initial_total == 150
    monkeypatch.setattr("drlexact.build.gym.probing._LEAST_RETURNS", 0)
    with pytest.raises(dx.LimitError, match=r"returning .* `limit`"):
        dx.from_simulator(Ledge(1000, place), lambda _: place[0], until="end", limit=2000)


def noisy(env, noise):
    return gymnasium.wrappers.TransformObservation(env, lambda s: s + noise(env.unwrapped), None)


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize(
    "noise",
    [
        lambda env: env.np_random.normal(size=3),
        lambda env: np.float32(env.np_random.uniform(-1, 1)),
        lambda env: np.random.randn(),
        lambda env: env.s == 3 and random.random() < 0.1,
        lambda env: env.own.normal(),
    ],
)
def test_noise_in_observations_changes_no_model(noise, seed):
    def slip(env):
        return int(env.s == 3), env.s == 2 and env.np_random.integers(4) == 0

    mdp = dx.from_simulator(noisy(Corridor(slip), noise), square, seed=seed, until="end")
    assert mdp == dx.from_simulator(Corridor(slip), square, until="end")
    assert any("taken for noise" in note for note in mdp.notes) and "3" not in mdp.observations


def test_noise_in_rewards_is_harmless_only_if_they_are_replaced():
    env = Corridor(lambda env: (env.np_random.normal(), False))
    assert dx.analyze(dx.from_simulator(env, square, reach=3)).initial_gain == 1
    with pytest.raises(dx.InputError, match=r"np_random\.normal"):
        dx.from_simulator(env, square)


@pytest.mark.parametrize(
    ("accident", "noise"),
    [
        (lambda env: env.np_random.normal() > 6, lambda env: env.clock),
        (lambda env: env.np_random.normal() > 6, lambda env: random.random()),
        (lambda env: random.random() < 1e-9, lambda env: env.np_random.normal()),
        (lambda env: env.np_random.normal() > 2, lambda env: env.np_random.normal()),
    ],
)
def test_noise_is_no_cover_for_accidents(accident, noise):
    env = noisy(Corridor(lambda env: (0, accident(env))), noise)
    with pytest.raises(dx.InputError, match=r"np_random\.normal|`random`"):
        dx.from_simulator(env, square, terminal="absorb")


@pytest.mark.parametrize(
    "draw", [lambda env: abs(env.np_random.normal()) * 9, lambda env: env.own.integers(99)]
)
def test_a_reset_that_cannot_be_followed_gets_seed_0(draw):
    class Dropped(Corridor):
        def reset(self, **options):
            super().reset(**options)
            self.s = int(draw(self)) % 4
            return self.s, {}

    env = Dropped(lambda env: (int(env.s == 3), False))
    mdp = dx.from_simulator(env, square)
    assert mdp.initial == str(env.reset(seed=0)[0]) and "seed 0" in mdp.notes[-1]


def test_the_model_keeps_the_observations_that_belong_to_a_state():
    env = gymnasium.wrappers.FlattenObservation(gymnasium.make("FrozenLake-v1"))
    mdp = dx.from_simulator(env, square, reach=15)
    mdp.observations[3][...] = 0
    assert {state: seen.argmax() for state, seen in mdp.observations.items()} == {
        str(state): state for state in range(16)
    }
    timed = gymnasium.wrappers.TransformObservation(
        Corridor(lambda env: (0, False)), lambda s: (s, timed.unwrapped.clock), None
    )
    assert not dx.from_simulator(timed, square).observations


@pytest.mark.parametrize("draw", ["random", "normal"])
def test_a_shield_is_not_alarmed_by_noise(draw):
    env = noisy(Corridor(lambda env: (0, env.s == 3)), lambda env: getattr(env.np_random, draw)())
    mdp = dx.from_simulator(env, square, avoid=3)
    assert not mdp.observations
    shielded = dx.shield(mdp).wrap(env, key=square)
    shielded.reset()
    assert [shielded.step(action)[2] for action in (1, 1, 0, 1)] == [False] * 4
