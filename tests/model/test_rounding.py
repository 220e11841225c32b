"""Rounding the numbers of a model invents no trap, and hides none that it could not explain."""

import random
from fractions import Fraction as F

import numpy as np
import pytest

import drlexact as dx

P = 0.7310585786300049
# How each kind of file writes a number, and a loss that its rounding cannot explain here.
STYLES = {
    "float": (float, 1e-12),
    "float32": (np.float32, 1e-3),
    "printed float32": (lambda x: str(np.float32(x)), 1e-3),
    "widened": (lambda x: float(np.float32(x)), 1e-3),
    "6 digits": (lambda x: f"{float(x):#.6g}", 1e-3),
    **{f"{k} places": (lambda x, k=k: f"{float(x):.{k}f}", 500 / 10**k) for k in (4, 6, 9, 10, 12)},
    "round to 5": (lambda x: round(float(x), 5), 5e-3),
}


def tied_model(seed):
    """Each state has a twin, and each row has copies that split it otherwise among the twins."""
    rng = random.Random(seed)

    def shares(count):
        weights = [rng.randint(10**14, 10**15) for _ in range(count)]
        return [F(weight, sum(weights)) for weight in weights]

    def split(row):
        return {
            f"{target}{twin}": chance * share
            for target, chance in row.items()
            for twin, share in zip("xy", shares(rng.randint(1, 2)))
        }

    inner, ends = range(rng.randint(2, 5)), ["win", "pit", "up", "down"]
    rows = {"win": [{"win": 1}], "pit": [{"pit": 1}]}
    rows |= {state: [dict(zip(("up", "down"), shares(2)))] for state in ("up", "down")}
    for state in inner:
        choices = ([*rng.sample([*inner], 2), *rng.sample(ends, 2)] for _ in range(2))
        rows[state] = [dict(zip(targets, shares(4))) for targets in choices]
    transitions = {
        f"{state}{twin}": {f"{k}{copy}": split(row) for k, row in enumerate(own) for copy in "ab"}
        for state, own in rows.items()
        for twin in "xy"
    }
    earned = {"win": 1, "up": shares(2)[0]}
    return transitions, {f"{state}{twin}": r for state, r in earned.items() for twin in "xy"}


def losses(mdp):
    return {
        (s, a): loss for s, row in dx.traps(mdp).trap_actions.items() for a, loss in row.items()
    }


def written(transitions, rewards, write):
    rows = {
        state: {action: {t: write(p) for t, p in row.items()} for action, row in own.items()}
        for state, own in transitions.items()
    }
    return dx.MDP(rows, {state: write(reward) for state, reward in rewards.items()})


@pytest.mark.parametrize("style", STYLES)
def test_no_trap_is_false_and_no_real_one_is_lost(style):
    write, visible = STYLES[style]
    undecided = 0
    for seed in range(12):
        model = tied_model(seed)
        mdp, true = written(*model, write), losses(dx.MDP(*model))
        found = losses(mdp)
        assert found.keys() <= true.keys(), seed
        assert {pair for pair, loss in true.items() if loss > visible} <= found.keys(), seed
        undecided += len(dx.traps(mdp).undecided)
    assert undecided


@pytest.mark.parametrize("style", ["float", "6 places"])
def test_an_optimal_advisor_is_never_called_insane(style):
    for seed in range(8):
        model = tied_model(seed)
        advisor = {
            s: actions[-1] for s, actions in dx.analyze(dx.MDP(*model)).blackwell_actions.items()
        }
        assert dx.check_sanity(written(*model, STYLES[style][0]), advisor).sane is not False


def test_an_idle_advisor_is_still_insane():
    rows = {"s": {"wait": "s", "go": {"win": P, "pit": 1 - P}}}
    mdp = dx.MDP(rows, {"win": 1}, absorbing=["win", "pit"])
    assert dx.check_sanity(mdp, {"s": "wait"}).sane is False


def test_a_detour_to_a_noisy_best_exit_decides_nothing():
    exits = {"near": {"win": P - 2e-16, "pit": 1 - P + 2e-16}, "far": {"win": P, "pit": 1 - P}}
    rows = {
        "s": {"left": "near", "right": "hall"},
        "hall": {"on": "far", "back": "s"},
        **{name: {"leave": row, "back": "s"} for name, row in exits.items()},
    }
    mdp = dx.MDP(rows, {"win": 1}, absorbing=["win", "pit"])
    advisor = {"s": "left", "hall": "on", "near": "leave", "far": "leave"}
    assert dx.check_sanity(mdp, advisor).sane is None


@pytest.mark.parametrize("fall", [1e-20, 3e-200])
def test_a_rare_fall_is_a_trap_beside_rounded_numbers(fall):
    rows = {
        "s": {"a": "bet", "b": {"bet": 1.0, "pit": fall}, "c": "ledge"},
        "ledge": {"go": {"bet": 1.0, "pit": fall}},
        "bet": {"go": {"win": P, "pit": 1 - P}},
    }
    found = losses(dx.MDP(rows, {"win": 1}, absorbing=["win", "pit"]))
    assert ("s", "b") in found and (("s", "c") in found or fall < 1e-30)


@pytest.mark.parametrize("rewards", [{"t": 0.1 + 0.2 - 0.3}, {"t": 100.1 - 100, "u": 0.1}])
def test_a_reward_from_a_cancellation_makes_no_trap(rewards):
    mdp = dx.MDP({"s": {"a": "t", "b": "u"}}, rewards, absorbing=["t", "u"])
    assert not losses(mdp)


@pytest.mark.parametrize("rare", [1e-12, 1e-20])
def test_short_rare_probabilities_are_taken_at_their_word(rare):
    rows = {"s": {"a": {"s": 1.0, "win": rare, "pit": rare}, "b": {"win": 0.6, "pit": 0.4}}}
    rows["t"] = {"a": {"win": rare, "pit": 1.0}, "b": {"win": 2 * rare, "pit": 1.0}}
    rows["u"] = {"a": {"win": P, "pit": 1 - P}}
    assert losses(dx.MDP(rows, {"win": 1}, absorbing=["win", "pit"])).keys() == {
        ("s", "a"),
        ("t", "a"),
    }


def test_a_small_decimal_is_as_rounded_as_a_large_one():
    rows = {
        "lazy": {"s": "0.9900000000", "win": "0.0057388218", "pit": "0.0042611782"},
        "brisk": {"win": "0.5738821788", "pit": "0.1657691001", "hole": "0.2603487212"},
    }
    assert not losses(dx.MDP({"s": rows}, {"win": 1}, absorbing=["win", "pit", "hole"]))


def test_a_slow_leak_keeps_its_rounding():
    rows = {
        "s": {"a": "t", "b": {"win": "1/3", "pit": "2/3"}},
        "t": {"go": "u"},
        "u": {"go": {"t": 1.0, "win": P * 1e-20, "pit": 2.0000000000000004 * P * 1e-20}},
    }
    found = dx.traps(dx.MDP(rows, {"win": 1}, absorbing=["win", "pit"]))
    assert not found.trap_actions and list(found.undecided) == ["s"]


def test_rounding_off_the_optimal_policy_counts():
    rows = {
        "s": {"a": "good", "b": "u"},
        "u": {"sure": "fair", "bet": {"win": "0.41234567890", "pit": "0.58765432110"}},
    }
    rewards = {"win": 1, "fair": F("0.412345678901"), "good": F("0.412345678902")}
    assert not losses(dx.MDP(rows, rewards, absorbing=["win", "pit", "fair", "good"]))


@pytest.mark.parametrize("suffix", [".json", ".yaml", ".drn", ".tra", ".csv"])
def test_a_saved_model_keeps_its_undecided_actions(tmp_path, suffix):
    mdp = written(*tied_model(0), float)
    dx.save(mdp, path := tmp_path / f"model{suffix}")
    assert losses(dx.load(path)) == losses(mdp) and dx.traps(dx.load(path)).undecided


def test_seven_places_are_not_taken_for_float32():
    rows = {
        "a": {"win": "0.0000512", "s": "0.4864866", "pit": "0.5134623"},
        "b": {"win": "1.0000000", "pit": "0.0000000"},
    }
    mdp = dx.MDP({"s": rows}, absorbing=["win", "pit"])
    assert F(5124, 10**8) in mdp.transition_bounds("s", "a")["win"]
    assert F(4, 10**8) in mdp.transition_bounds("s", "b")["pit"]


def test_significant_digits_that_lost_a_zero():
    rows = {
        "a": {"win": "0.02689", "pit": "0.9731"},
        "b": {"win": "0.471", "s": "0.3215", "pit": "0.2075"},
    }
    mdp = dx.MDP({"s": rows}, absorbing=["win", "pit"])
    assert F("0.47096") in mdp.transition_bounds("s", "b")["win"]


def test_a_large_widened_float32_reward():
    mdp = dx.MDP({"s": {"a": "s"}}, {"s": float(np.float32(8.303312030988874))})
    assert F("8.303312030988874") in dx.analyze(mdp).initial_gain_bounds


def test_rewards_of_a_rounded_prism_model(tmp_path):
    (tmp_path / "m.prism").write_text(
        "mdp module m x:[0..2]; [] true -> 0.4907:(x'=0) + 0.2396:(x'=1) + 0.2696:(x'=2); "
        "endmodule rewards true: 6.9147; endrewards"
    )
    assert F("6.91474") in dx.analyze(dx.load(tmp_path / "m.prism")).initial_gain_bounds


def test_an_eighth_stays_exact_among_many_small_floats():
    moves = np.zeros((1, 12, 12))
    moves[0, :, :2] = [(p, 1 - p) for p in np.exp(-np.arange(1, 13))]
    moves[0, 0, :2] = 0.125, 0.875
    assert dx.from_arrays(moves).transition_bounds(0, 0)["0"] == F(1, 8)
