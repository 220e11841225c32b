import bisect
import math
from collections import Counter
from fractions import Fraction as F

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.utils import categorical_sample

import drlexact as dx
from drlexact.model.view import row_view


class Once(gymnasium.Env):
    """One step, to the state that the action's function draws."""

    def __init__(self, *draws):
        self.draws, self.action_space = draws, gymnasium.spaces.Discrete(len(draws))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = "before"
        return 0, {}

    def step(self, action):
        self.s = self.draws[action](self.np_random)
        return 0, 0, True, False, {}


def state(env):
    return env.unwrapped.s


def distribution(draw, **options):
    return dx.from_simulator(Once(draw), state, terminal="absorb", **options).transition(
        "before", 0
    )


def shuffled(rng, items):
    rng.shuffle(items)
    return int(items[0] + 2 * items[1])


def twice(rng):
    u = rng.random()
    return int(u < 0.1 + 0.2) + int(u < 0.3) + 10 * int(u >= 0.5)


@pytest.mark.parametrize(
    ("draw", "chances"),
    [
        (lambda rng: int(rng.random() < 1e-20), [1 - F(1, 10**20), F(1, 10**20)]),
        (lambda rng: int(1 - 3 * rng.random() > -1), [F(1, 3), F(2, 3)]),
        (lambda rng: int(np.float32(0.1) >= rng.random()), [F(9, 10), F(1, 10)]),
        (lambda rng: int(abs(rng.uniform(-1, 3)) < 0.5), [F(3, 4), F(1, 4)]),
        (lambda rng: int(rng.random() < math.inf), [0, 1]),
        (lambda rng: int(rng.random() * 2.5), [F(2, 5), F(2, 5), F(1, 5)]),
        (lambda rng: int(rng.uniform(-0.5, 1.5)), [F(3, 4), F(1, 4)]),
        (lambda rng: round(rng.uniform(0, 2)), [F(1, 4), F(1, 2), F(1, 4)]),
        (lambda rng: int((rng.random(2) < 1 / 3).sum()), [F(4, 9), F(4, 9), F(1, 9)]),
        (lambda rng: categorical_sample([0.1] * 10, rng), [F(1, 10)] * 10),
        (lambda rng: categorical_sample([1 / 300] * 300, rng), [F(1, 300)] * 300),
        (lambda rng: np.searchsorted([0.2, 0.9], rng.random()), [F(1, 5), F(7, 10), F(1, 10)]),
        (lambda rng: bisect.bisect([1, 3], rng.random() * 4), [F(1, 4), F(1, 2), F(1, 4)]),
        (lambda rng: rng.choice(3, p=[1 / 3, 0, 2 / 3]), [F(1, 3), 0, F(2, 3)]),
        (lambda rng: rng.binomial(2, 0.1), [F(81, 100), F(18, 100), F(1, 100)]),
        (twice, [F(1, 5), 0, F(3, 10), *[0] * 7, F(1, 2)]),
    ],
)
def test_draws_have_their_exact_probabilities(draw, chances):
    assert distribution(draw) == {str(k): p for k, p in enumerate(chances) if p}


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: int(rng.integers(1, 3, size=2, endpoint=True).sum()),
        lambda rng: int(rng.integers([2, 3]) @ [1, 2]),
        lambda rng: str(rng.choice(["a", "b", "a"])),
        lambda rng: tuple(rng.choice([(0, 1), (2, 3)]).tolist()),
        lambda rng: tuple(rng.choice(3, 2, replace=False, p=[0.5, 0.3, 0.2]).tolist()),
        lambda rng: tuple(rng.permutation(3).tolist()),
        lambda rng: shuffled(rng, [0, 1, 1]),
        lambda rng: shuffled(rng, np.arange(3)),
        lambda rng: tuple(rng.multinomial(2, [0.5, 0.2, 0.3, 0]).tolist()),
        lambda rng: int(rng.hypergeometric(3, 2, 3)),
        lambda rng: int(np.floor(np.clip(rng.uniform(-2, 4), -1, 2))),
        lambda rng: int((rng.uniform([0, 1], 2) > np.array([0.5, 1.5])) @ [1, 2]),
    ],
)
def test_draws_fall_as_numpy_lets_them(draw):
    rng, runs = np.random.default_rng(0), 2000
    counts, chances = Counter(str(draw(rng)) for _ in range(runs)), distribution(draw)
    assert counts.keys() == chances.keys()
    assert all(abs(counts[s] - runs * p) < 4 * math.sqrt(runs * p) for s, p in chances.items())


def swallowing(rng):
    try:
        return rng.normal() > 0
    except Exception:
        return 0


def rejecting(rng):
    while rng.integers(3) != 2:
        pass
    return 0


@pytest.mark.parametrize(
    ("draw", "name"),
    [
        (lambda rng: rng.poisson(2), "poisson"),
        (lambda rng: rng.choice(3, shuffle=False), "choice"),
        (swallowing, "normal"),
        (rejecting, "integers"),
        (lambda rng: rng.integers(2**31), "integers"),
        (lambda rng: rng.random(), "random"),
        (lambda rng: math.sin(rng.uniform()) > 0.5, "uniform"),
        (lambda rng: np.log(rng.random()) > -1, "random"),
        (lambda rng: rng.random() ** 2 > 0.5, "random"),
        (lambda rng: rng.random() < rng.random(), "random"),
    ],
)
def test_a_draw_that_cannot_be_followed_is_named(draw, name):
    with pytest.raises(dx.InputError, match=rf"'before'.*`np_random.{name}`.*`samples=N`"):
        distribution(draw)


def test_a_draw_that_is_kept_for_a_later_step_is_refused():
    class Fated(Once):
        def reset(self, **options):
            self.luck = self.np_random.random()
            return super().reset(**options)

    env = Fated(lambda rng: env.luck < 0.5)
    with pytest.raises(dx.InputError, match="kept beyond the step"):
        dx.from_simulator(env, state, terminal="absorb")
    assert isinstance(env.np_random, np.random.Generator)


def test_the_rounding_of_thresholds_makes_no_trap():
    p = 0.7310585786300049
    limits = (p, p - 2e-16, p - 1e-9)
    env = Once(*(lambda rng, limit=limit: rng.random() < limit for limit in limits))
    found = dx.traps(dx.from_simulator(env, state, reach="True"))
    assert list(found.trap_actions["before"]) == ["2"] and "1" in found.undecided["before"]
    assert distribution(lambda rng: rng.random() < 1 / 3, literal=True)["True"] == F(str(1 / 3))


def assert_same_rows(stepped, read):
    for name in stepped.states:
        for action in stepped.actions_at(name):
            assert stepped.transition(name, action) == read.transition(name, action)
            assert stepped.reward(name, action) == read.reward(name, action)


@pytest.mark.parametrize("terminal", ["hold", "restart"])
def test_a_slippery_lake_with_a_random_start_is_its_table(terminal):
    lake = gymnasium.make("FrozenLake-v1", desc=["SFS", "HSG"], success_rate=0.7)
    stepped = dx.from_simulator(lake, state, terminal=terminal)
    assert len(stepped.states) == 7
    assert_same_rows(stepped, dx.from_gymnasium(lake, terminal=terminal))
    fixed = dx.from_simulator(lake, state, terminal=terminal, seed=3)
    assert fixed.initial == str(lake.reset(seed=3)[0])


def test_sticky_actions():
    lake = gymnasium.make("FrozenLake-v1", desc=["SFFG"], is_slippery=False)
    sticky = gymnasium.wrappers.StickyAction(lake, 0.25)
    mdp = dx.from_simulator(sticky, lambda env: (state(env), env.last_action), reach="end")
    assert mdp.transition((1, 2), 0) == {"(0, 0)": F(3, 4), "(2, 2)": F(1, 4)}
    with pytest.raises(dx.InputError, match="`key` does not tell"):
        dx.from_simulator(sticky, state, reach="end")


def test_a_fickle_passenger():
    (name,) = (name for name in gymnasium.registry if name.startswith("Taxi"))
    taxi = gymnasium.make(name, fickle_passenger=True)
    with pytest.raises(dx.InputError, match="`key` does not tell"):
        dx.from_simulator(taxi, state, until="end")
    mdp = dx.from_simulator(taxi, lambda env: (state(env), env.unwrapped.fickle_step), until="end")
    assert Counter(mdp.transition("start", "start").values()) == {F(1, 1000): 300, F(7, 3000): 300}
    encode = taxi.unwrapped.encode
    changed = {str((encode(1, 0, 4, goal), False)): F(1, 3) for goal in (0, 2, 3)}
    assert mdp.transition((encode(0, 0, 4, 1), True), 0) == changed


def test_a_restart_keeps_the_rounding_of_thresholds():
    class Twofold(Once):
        def reset(self, **options):
            answer = super().reset(**options)
            self.s = int(self.np_random.integers(2))
            return answer

        def step(self, action):
            return 0, int(self.draws[action](self.np_random)), True, False, {}

    p = 0.7310585786300049
    env = Twofold(lambda rng: rng.random() < p)
    assert row_view(dx.from_simulator(env, state, terminal="restart")).is_uncertain
