"""An option that has no effect is an error."""

import pytest

import drlexact as dx
from tests.learning.classes import CASES, case

SIMULATE = "simulate --truth a_safe --steps 3"


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        *(("optimum", f"--{name} banana") for name in ("eta", "episode-length", "epsilon")),
        ("optimum", "--allow-insane"),
        ("optimum", "--jobs 2"),
        (SIMULATE, "--no-beliefs"),
        (SIMULATE, "--force"),
        (SIMULATE, "--jobs 2"),
        (f"{SIMULATE} --information", "--runs 2"),
        ("regret --baseline always-delegate", "--eta 1/5"),
        ("regret --baseline always-delegate", "--episode-length 1,2"),
        ("estimate --baseline always-delegate", "--eta 1/5,1/6"),
        ("regret --only trap_action", "--max-delegations 4"),
        ("regret --budget 5", "--effort 1"),
        ("bounds", "--seed 0"),
        ("bounds", "--confidence 0.99"),
        ("bounds --statistical", "--budget 5"),
    ],
)
def test_a_flag_without_effect_is_refused(cli, command, unused):
    name, *flags = command.split()
    run = cli(name, CASES / "two_door.json", *flags, *unused.split())
    assert run.status == 2 and unused.split()[0] in run.err


class Asker:
    def act(self):
        return None

    def observe(self, next_state, advisor_action):
        pass


def test_a_keyword_without_effect_is_refused():
    doors = case("two_door")
    for call in (
        lambda: dx.estimate(doors, agent=Asker, eta="1/5"),
        lambda: dx.regret(doors, baseline={"s1": "a", "s2": "a"}, episode_length=3),
        lambda: dx.simulate(doors, "a_safe", 3, beliefs=False),
        lambda: dx.simulate(doors, "a_safe", 3, force=True),
    ):
        with pytest.raises(dx.InputError, match="has no effect"):
            call()
    with pytest.raises(dx.InputError, match="has its parameters already"):
        dx.regret(dx.prepare(doors), allow_insane=True)


def test_eta_and_the_episode_length_are_not_tuned_for_a_strategy_that_ignores_them():
    rows = {"s": {"now": "poor", "later": "wait"}, "wait": {"now": "rich"}}
    advice = {"s": "later", "wait": "now"}
    mdp = dx.MDP(rows, {"poor": "1/2", "rich": 1}, absorbing=["poor", "rich"], advisor=advice)
    impatient = dx.HypothesisClass(dict.fromkeys("gh", mdp), gamma="1/4", epsilon="1/4")
    with pytest.raises(dx.InputError, match="to tune η and T"):
        dx.regret(impatient)
    # Taking "now" earns γ/2, and the advisor earns γ².
    assert dx.regret(impatient, baseline="always-delegate").mean_regret.lower * 16 == 1
