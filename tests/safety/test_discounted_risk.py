"""A risk beside a discounted value, against the same model with the time in its states."""

import random
from fractions import Fraction as F

import pytest

import drlexact as dx

GAMMA, STEPS = F(2, 5), 18


def best_total(moves, rewards, minimize, limit):
    """Of the discounted rewards of the first steps. Later ones still have their risk."""
    sign, timed, earned = -1 if minimize else 1, {}, {}
    for step in range(STEPS + 1):
        weight, then = sign * (1 - GAMMA) * GAMMA**step * (step < STEPS), min(step + 1, STEPS)
        for s, own in moves.items():
            timed[s, step] = {a: {(t, then): p for t, p in row.items()} for a, row in own.items()}
            earned[s, step] = {a: weight * reward for a, reward in rewards[s].items()}
    mdp = dx.MDP(timed, earned, absorbing=["never"], until="never")
    return sign * dx.tradeoff(mdp, bad=[(3, n) for n in range(STEPS + 1)], at_most=limit).value


@pytest.mark.parametrize("seed", range(24))
def test_the_best_value_under_a_limit(seed):
    rng, minimize = random.Random(seed), seed % 3 == 0

    def row():
        weights = {t: rng.randint(1, 4) for t in rng.sample(range(5), rng.choice([1, 2, 2]))}
        return {t: F(weight, sum(weights.values())) for t, weight in weights.items()}

    moves = {s: {action: row() for action in "abc"} for s in range(4)} | {4: {"a": {4: 1}}}
    moves[0]["a"] = {3: F(1, 5), 0: F(4, 5)}
    rewards = {s: {action: rng.randint(0, 4) for action in own} for s, own in moves.items()}
    mdp = dx.MDP(moves, rewards, minimize=minimize)
    whole = dx.tradeoff(mdp, bad=3, gamma=GAMMA)
    least, most = whole.front[0].cost, whole.front[-1].cost
    for limit in {least, (2 * least + most) / 3, (least + 9 * most) / 10, 1}:
        best = dx.tradeoff(mdp, bad=3, gamma=GAMMA, at_most=limit)
        total = best_total(moves, rewards, minimize, limit)
        assert abs(best.value - total) <= 4 * GAMMA**STEPS and best.cost == min(limit, most)
        if best.policy is not None:
            marked = dx.tradeoff(mdp, bad=3, gamma=GAMMA, at_most=limit, policy=best.policy).marked
            assert marked == (best.cost, best.value)


def test_a_policy_that_is_bold_for_some_steps(cli, monkeypatch):
    moves = {"s": {"dig": {"s": "1/2", "pit": "1/2"}, "stop": "home"}}
    dx.save(mine := dx.MDP(moves, {"s": {"dig": 1}}, absorbing=["home", "pit"]), "mine.yaml")
    found = dx.tradeoff(mine, bad="pit", gamma="1/2", corners=5)
    digs = [(1 - F(1, 2) ** n, F(2, 3) * (1 - F(1, 4) ** n)) for n in range(9)]
    assert set(found.front) <= {*digs, (1, F(2, 3))} and found.outer
    run = cli("tradeoff", "mine.yaml", "--bad", "pit", "--gamma", "1/2", "--at-most", "3/4")
    assert "is 5/8. No policy is given" in run.out
    monkeypatch.setattr("drlexact.safety.tradeoff.discounted_risk._MOST_WORK", 100)
    with pytest.raises(dx.LimitError, match="depends on the time for more than"):
        dx.tradeoff(mine, bad="pit", gamma="1/2", at_most="0.99")
