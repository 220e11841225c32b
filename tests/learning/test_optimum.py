import copy
from fractions import Fraction as F

import numpy as np
import pytest
from scipy.sparse import coo_array, eye_array
from scipy.sparse.linalg import spsolve

import drlexact as dx
from tests.learning.classes import CASES, case, lava, noisy_class, random_class, with_prior
from tests.reference.plain_optimum import least_regret


@pytest.mark.parametrize("seed", list(range(12)))
def test_agrees_with_backward_induction(seed):
    if seed % 2:
        hypotheses, gamma, steps = noisy_class(seed), F(1, 8), 4
    else:
        hypotheses, gamma, steps = random_class(seed, on_actions=seed % 4), F(1, 3), 9
    if seed % 3 == 0:
        hypotheses = with_prior(hypotheses, *range(1, len(hypotheses) + 1))
    delegations = (None, 0, 1)[seed // 2 % 3]
    low, high = least_regret(hypotheses, gamma, delegations, steps)
    result = dx.optimum(hypotheses, gamma=gamma, delegations=delegations, width="1e-7")
    assert result.within_width and result.mean_regret.width <= F(1, 10**7)
    assert low <= result.mean_regret.upper and result.mean_regret.lower <= high


@pytest.mark.parametrize("gamma", [F(9, 10), 1 - F(1, 10**30)])
def test_two_doors_need_one_delegation(gamma):
    found = [dx.optimum(case("two_door"), gamma=gamma, delegations=k) for k in (0, 1, 10**30, None)]
    assert [each.mean_regret for each in found] == [gamma / 2, 0, 0, 0]


@pytest.mark.parametrize("seed", range(4))
def test_a_short_budget_is_still_true_and_no_agent_does_better(seed):
    hypotheses = noisy_class(seed)
    short, long = (dx.optimum(hypotheses, effort=e).mean_regret for e in ("1e-9", "0.02"))
    assert short.lower <= long.upper and long.lower <= short.upper and long.width <= short.width
    assert long.lower <= dx.regret(hypotheses, only=[], width="1e-4").mean_regret.upper


def test_it_needs_no_sane_advisor_and_no_other_parameter():
    models = {k: m.with_advisor({"s1": "a", "s2": "a"}) for k, m in case("two_door").items()}
    assert dx.optimum(dx.HypothesisClass(models), gamma="9/10").mean_regret == F(9, 20)


def test_a_grid_with_a_stochastic_advisor():
    result = dx.optimum(lava(3, 5), width="3e-4")
    assert result.within_width and result.mean_regret.lower < F("0.00036")
    assert result.mean_regret.upper > F("0.00029")
    assert "wider than asked" in str(dx.optimum(lava(3, 5), effort="1e-3"))


def test_a_regret_too_small_for_a_float_is_not_taken_for_zero():
    def hypothesis(right):
        rows = {"start": {a: "prize" if a == right else "end" for a in "ab"}, "prize": {"a": "end"}}
        advice = {"start": right, "prize": "a", "end": "a"}
        return dx.MDP(rows, {"prize": 1}, absorbing=["end"], actions=["a", "b"], advisor=advice)

    gamma = 1 - F(1, 10**400)
    found = dx.optimum(
        dx.HypothesisClass.from_function(hypothesis, "ab"), gamma=gamma, delegations=0
    )
    assert found.mean_regret == dx.Enclosure.exactly(gamma * (1 - gamma) / 2)


def regret_of(agent, mdp, gamma, most_delegations):
    """The regret of an agent under one model, from its whole chain, solved in floats."""
    agents, numbers, entries, rewards = [(agent, 0)], {}, [], []
    for number, (agent, asked) in enumerate(agents):
        state, action = agent.state, agent.act()
        asked += action is None and most_delegations is not None
        assert asked <= (most_delegations or 0)
        taken = mdp.advisor[state] if action is None else {action: 1}
        rewards.append(float(sum(p * mdp.reward(state, a) for a, p in taken.items())))
        for advised, chance in taken.items():
            for target, p in mdp.transition(state, advised).items() if chance else ():
                later = copy.copy(agent)
                later.observe(target, advised if action is None else None)
                key = later._node, target, later.weights.support, asked
                if key not in numbers:
                    numbers[key] = len(agents)
                    agents.append((later, asked))
                entries.append((float(gamma * chance * p), number, numbers[key]))
    chances, *places = zip(*entries)
    system = eye_array(len(agents)) - coo_array((chances, places), (len(agents),) * 2)
    value = np.atleast_1d(spsolve(system.tocsc(), np.array(rewards) * float(1 - gamma)))[0]
    return float(dx.values(mdp, gamma).value[mdp.initial]) - value


@pytest.mark.parametrize("seed", list(range(18)))
def test_the_true_regret_of_the_best_agent_is_within_the_enclosure(seed):
    hypotheses = (
        noisy_class(seed, 2 + seed % 2) if seed % 3 else random_class(seed, on_actions=True)
    )
    hypotheses = with_prior(hypotheses, *range(1, len(hypotheses) + 1))
    delegations, effort = (None, 0, 2)[seed // 3 % 3], ("1e-9", "0.003", "0.01")[seed // 6]
    best = dx.optimum(hypotheses, delegations=delegations, effort=effort)
    regret = sum(
        chance * regret_of(best.agent(), hypotheses[name], best.gamma, delegations)
        for name, chance in hypotheses.prior.items()
    )
    assert best.mean_regret.lower - 1e-12 <= regret <= best.mean_regret.upper + 1e-12


def test_the_best_agent_can_be_estimated_like_any_other():
    bandit = case("bernoulli_bandit")
    best = dx.optimum(bandit, gamma="1/2")
    for agent in (best.agent, best.agent()):
        found = dx.estimate(bandit, agent=agent, gamma="1/2", precision="0.2")
        assert best.mean_regret.lower in found.mean_regret and found.within_precision


def test_a_run_of_the_best_agent_shows_when_it_asks(cli):
    run = cli("optimum", CASES / "two_door.json", "--truth", "b_safe", "--steps", 9, "--json").json
    assert run["asked"] == [
        {"step": 1, "state": "s1", "advisor_action": "b", "belief_in_truth": "1/2"}
    ]
    assert (run["mean_reward"], run["optimum"]["mean_regret"]["upper"]) == ("1", "0")
    alone = dx.optimum(case("two_door"), delegations=0)
    runs = [alone.simulate(truth, 9) for truth in ("a_safe", "b_safe")]
    assert sorted((run.trap_actions, run.asked) for run in runs) == [(0, ()), (1, ())]


def test_the_best_agent_refuses_an_impossible_observation():
    agent = dx.optimum(case("two_door")).agent()
    agent.act()
    with pytest.raises(dx.InputError, match="no hypothesis"):
        agent.observe("s2", "a")
