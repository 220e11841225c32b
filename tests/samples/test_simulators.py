"""Sampling a simulator whose draws cannot be followed."""

import pickle
import random
from fractions import Fraction as F
from operator import attrgetter

import gymnasium as gym
import pytest

import drlexact as dx


class Stairs(gym.Env):
    """Each of three steps is climbed with probability `chance`; otherwise the episode ends."""

    action_space, observation_space = gym.spaces.Discrete(1), gym.spaces.Discrete(4)

    def __init__(self, chance, own=None, reseeds=False):
        self.chance, self.own, self.reseeds, self.steps = chance, own, reseeds, 0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        if self.reseeds:
            self.own.seed(0)
        self.at = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        climbs = (self.own or self.np_random).random() < self.chance
        self.at = self.at + 1 if climbs else -1
        return self.at, float(self.at == 3), self.at in (-1, 3), False, {}


def sampled(env, samples, **options):
    return dx.from_simulator(env, lambda env: env.at, terminal="hold", samples=samples, **options)


@pytest.mark.parametrize("own", [None, random.Random(0)], ids=["np_random", "another generator"])
def test_each_pair_gets_its_samples_and_the_bounds_hold(own):
    mdp = sampled(Stairs(0.8, own), 500, seed=3, confidence="0.9")
    assert {pair.records for pair in dx.collect(mdp).pairs} == {500}
    found = dx.analyze(mdp)
    assert (
        0.2 < found.initial_gain_bounds.lower < F(4, 5) ** 3 < found.initial_gain_bounds.upper < 0.8
    )
    assert (found.confidence, mdp.advisor, mdp.observations["2"]) == (F(9, 10), None, 2)


def test_a_rare_state_costs_no_more_than_the_way_there():
    mdp = sampled(env := Stairs(0.02), 400)
    assert "2" in mdp.states and env.steps < 7 * 400


def test_draws_that_repeat_after_each_reset_are_no_samples():
    with pytest.raises(dx.InputError, match=r"every reset seeds `Stairs.own` again"):
        sampled(Stairs(0.8, random.Random(), reseeds=True), 100)


class FaceDown(gym.Env):
    """Half of the cards win. One is dealt at the start, and each action turns it over."""

    action_space, observation_space = gym.spaces.Discrete(2), gym.spaces.Discrete(30)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.card = map(int, self.np_random.integers([20, 2]))
        return self.at, {}

    def step(self, action):
        wins = self.card == action
        self.at = 20 + wins
        return self.at, float(wins), True, False, {}


def test_a_card_that_the_key_leaves_out_is_dealt_again_for_each_sample():
    mdp = sampled(FaceDown(), 100)
    found = dx.analyze(mdp)
    assert not dx.traps(mdp).trap_actions
    assert all(found.gain_bounds[s].lower < 0.5 < found.gain_bounds[s].upper for s in range(20))
    assert {pair.records for pair in dx.collect(mdp).pairs} == {100}


def test_frozen_lake_has_no_false_trap():
    def lake(**options):
        return dx.from_simulator("FrozenLake-v1", lambda env: env.unwrapped.s, reach=15, **options)

    exact, found = dx.traps(lake()), dx.traps(lake(samples=300, support="seen"))
    assert found.trap_actions
    assert all(own.keys() <= exact.trap_actions[s].keys() for s, own in found.trap_actions.items())
    with pytest.raises(dx.InputError, match="`support` goes with `samples`"):
        lake(support="seen")


@pytest.mark.parametrize("terminal", ["absorb", "hold", "restart"])
@pytest.mark.parametrize("question", [{"reach": 3}, {"until": "end"}])
def test_asking_later_gives_what_sampling_with_the_question_does(terminal, question):
    def stairs(**question):
        key = attrgetter("at")
        return dx.from_simulator(Stairs(0.8), key, terminal=terminal, samples=50, **question)

    later, at_once = pickle.loads(pickle.dumps(stairs())).ask(**question), stairs(**question)
    assert dx.traps(later).to_json() == dx.traps(at_once).to_json()
