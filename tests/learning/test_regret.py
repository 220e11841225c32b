import math
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction as F

import pytest

import drlexact as dx
from drlexact.learning.chain import totals, unfolding, work
from drlexact.learning.regret import narrowing
from tests.learning.classes import case, coins, current, lava, noisy_class, random_class, with_prior
from tests.reference.plain_agent import PlainAgent

FIGURES = ("regret", "expected_delegations", "truth_discarded", "trap_action")


@pytest.mark.parametrize("seed", range(24))
def test_finite_chains_agree_with_a_dense_solve(seed):
    hypotheses = random_class(seed, count=2 + (seed % 3 == 0), on_actions=seed % 2)
    result = dx.regret(hypotheses).hypotheses["0"]
    assert result.finite and result.regret == dx.Enclosure.exactly(
        PlainAgent(hypotheses).finite_regret("0")
    )


@pytest.mark.parametrize("seed", range(30))
def test_a_short_budget_gives_wider_enclosures_that_are_still_true(seed):
    setting = dx.prepare(random_class(seed))
    for baseline in (None, "never-delegate"):
        exact, cut = (
            dx.regret(setting, baseline=baseline, budget=nodes) for nodes in (10**5, 1 + seed % 7)
        )
        for whole, part in zip(exact.hypotheses.values(), cut.hypotheses.values()):
            assert all(getattr(whole, key).lower in getattr(part, key) for key in FIGURES)
            assert all(
                p.lower in part.delegations_exceed[k] for k, p in whole.delegations_exceed.items()
            )
            assert part.within_width or part.nodes == 1 + seed % 7


def test_an_endless_chain_meets_the_plain_bracket():
    hypotheses = case("endless_beliefs")
    low, high = PlainAgent(hypotheses).bracketed_regret("a_better", F(1, 50))
    result = dx.regret(hypotheses, width="1e-15").hypotheses["a_better"]
    assert low <= result.regret.lower < result.regret.upper <= high
    assert result.regret.width <= F(1, 10**15) and not result.finite
    assert "budget ended first" in str(dx.regret(hypotheses, budget=50))


def test_a_sweep_takes_lists_and_single_values():
    points = dx.sweep(case("two_door"), gamma=["1/2", "2/3"], episode_length="12").points
    assert [(p.setting.gamma, p.setting.episode_length) for p in points] == [
        (F(1, 2), 12),
        (F(2, 3), 12),
    ]


def test_a_sweep_is_drawn_as_a_line_for_each_value_of_the_other_parameters():
    from matplotlib.figure import Figure

    gammas = ["1/2", "3/4", "9/10"]
    result = dx.sweep(case("two_door"), gamma=gammas, eta=["1/4", "1/5"], baseline="never-delegate")
    dx.regret_plot(result).draw(figure := Figure())
    curves = figure.axes[0].containers
    assert [curve.get_label() for curve in curves] == ["η = 1/4", "η = 1/5"]
    assert curves[0][0].get_xydata().tolist() == [[0.1, 0.45], [0.25, 0.375], [0.5, 0.25]]


def test_two_doors_and_the_baselines():
    doors = case("two_door")
    agent = dx.regret(doors)
    assert (agent.mean_regret.upper, agent.mean_expected_delegations.upper) == (0, 1)
    for gamma in (F(1, 3), F(999, 1000)):
        alone = dx.regret(doors, gamma=gamma, baseline="never-delegate")
        assert alone.mean_regret == dx.Enclosure.exactly(
            gamma / 2
        ) and alone.mean_trap_action.lower == F(1, 2)
    assert dx.regret(doors, baseline="always-delegate").mean_expected_delegations.lower == math.inf


@pytest.mark.parametrize("seed", range(5))
def test_stationary_baselines_agree_with_policy_evaluation(seed):
    hypotheses, policy = (
        random_class(seed, on_actions=True),
        {state: {"a": "1/3", "b": "2/3"} for state in "stu"},
    )
    for baseline, same in ((policy, policy), ("always-delegate", None)):
        for name, part in dx.regret(hypotheses, baseline=baseline).hypotheses.items():
            assert part.regret == dx.Enclosure.exactly(
                dx.evaluate(hypotheses[name], same, "9/10").regret["s"]
            )


def test_a_chain_of_ten_thousand_nodes_is_solved_exactly():
    result = dx.regret(case("bernoulli_bandit"), episode_length=650).hypotheses["a_better"]
    assert result.nodes >= 9000 and result.regret.is_exact
    assert result.truth_discarded == dx.Enclosure.exactly(F(1, 17))  # gambler's ruin at odds of 16


@pytest.mark.parametrize("seed", range(8))
def test_priors_and_the_imaginary_agent_agree_with_a_dense_solve(seed):
    hypotheses = with_prior(random_class(seed, count=2), 2, 1 + seed % 2 * 2)
    switches = ["imaginary"] if seed % 4 < 2 else []
    result, plain = (
        dx.regret(hypotheses, baseline=[*switches, None][0]),
        PlainAgent(hypotheses, *switches),
    )
    assert result.mean_regret == sum(
        p * plain.finite_regret(k) for k, p in hypotheses.prior.items()
    )


def all_figures(part):
    return [*(getattr(part, key) for key in FIGURES), *part.delegations_exceed.values()]


@pytest.mark.parametrize("seed", range(10))
def test_enclosures_of_an_endless_chain_contain_the_narrow_ones(seed):
    setting = dx.prepare(noisy_class(seed, count=2 + seed % 2))
    long, short = (dx.regret(setting, budget=nodes) for nodes in (2000, 3 + seed))
    for narrow, wide in zip(long.hypotheses.values(), short.hypotheses.values()):
        for inner, outer in zip(all_figures(narrow), all_figures(wide)):
            assert outer.lower <= inner.upper and inner.lower <= outer.upper


@pytest.mark.parametrize("name", ["truth_discarded", "endless_delegation", "bernoulli_bandit"])
def test_the_proof_from_floats_encloses_the_exact_figures(name, monkeypatch):
    exact = dx.regret(case(name))
    monkeypatch.setattr(totals, "RECORD", 10**12)
    enclosed = dx.regret(case(name), width="1e-40")
    assert enclosed.within_width and enclosed != dx.regret(case(name), width="1e-40", budget=10**5)
    for whole, part in zip(exact.hypotheses.values(), enclosed.hypotheses.values()):
        assert all(a.lower in b for a, b in zip(all_figures(whole), all_figures(part)))


def test_a_leak_too_slow_for_machine_floats_is_still_enclosed(monkeypatch):
    def world(p):
        leak = F(1, 10**30)
        rows = {"s": {"a": {"t": 1 - leak, "x": leak * p, "y": leak * (1 - p)}}, "t": {"a": "s"}}
        return dx.MDP(rows, {"x": 1}, absorbing=["x", "y"])

    hypotheses = dx.HypothesisClass.from_function(world, [F(1, 5), F(4, 5)], epsilon="1/4")
    monkeypatch.setattr(totals, "RECORD", 10**12)  # No exact solve is affordable.
    result = dx.regret(hypotheses, gamma="1/2", eta="1/4", episode_length=1)
    assert result.within_width and F(1, 5) in result.mean_truth_discarded != F(1, 5)


def test_a_stochastic_advisor_reaches_the_width_with_finitely_many_delegations():
    part = dx.regret(lava(3, 5), width="1e-4").hypotheses["h1"]
    assert F("0.00363106") in part.regret and part.regret.width <= F(1, 10**4)
    assert F("4.2363") in part.expected_delegations and part.expected_delegations.upper < math.inf


def test_the_rest_of_a_run_is_exact_once_the_choices_are_forced():
    rivers = current(3, 6)
    result = dx.regret(rivers, only=[])
    swimming = [dx.evaluate(m, dict.fromkeys(m.states, "swim"), "99/100") for m in rivers.values()]
    assert result.mean_regret == sum(each.regret["0"] for each in swimming) / 3
    assert result.mean_truth_discarded is None and result.hypotheses["h0"].nodes == 0


def test_the_budget_of_work_ends_a_large_class_alike_for_any_workers():
    setting = dx.prepare(lava(6, 6))
    result = dx.regret(setting, effort="0.02")
    with ThreadPoolExecutor(1) as executor:
        assert dx.regret(setting, effort="0.02", executor=executor) == result
    assert not result.within_width and "`estimate`" in str(result)
    assert result.mean_expected_delegations.upper == math.inf and "No upper bound" in str(result)


def test_an_infinite_upper_end_is_not_within_the_width():
    cut = dx.regret(case("endless_delegation"), budget=1, width=10)
    assert cut.mean_expected_delegations.upper == math.inf and not cut.within_width


@pytest.mark.parametrize("size", [10**8, 10**400, F(1, 10**400)])
def test_rewards_and_widths_of_any_size(size):
    plain = case("endless_beliefs")
    scaled = {
        name: dx.MDP(
            {s: {a: m.transition(s, a) for a in "ab"} for s in m.states},
            {"win": size},
            advisor=dict(m.advisor),
        )
        for name, m in plain.items()
    }
    hypotheses = dx.HypothesisClass(scaled, **vars(plain.parameters))
    expected = F("0.01599613867") * size
    assert expected in dx.regret(hypotheses, budget=200).mean_regret
    assert expected in dx.regret(hypotheses, width="1e400", budget=200).mean_regret
    assert expected in dx.estimate(hypotheses, precision="0.5").mean_regret
    assert F("0.00282") * size in dx.optimum(hypotheses, effort="1e-3").mean_regret


def test_an_interruption_gives_the_enclosure_so_far():
    seen = []

    def interrupt(activity):
        seen.append(activity)
        if sum("width" in line for line in seen) == 3:
            raise KeyboardInterrupt

    with dx.on_progress(interrupt), pytest.raises(dx.Interrupted) as caught:
        dx.regret(case("endless_beliefs"))
    assert F("0.01599613867") in caught.value.result.mean_regret and seen[-1].startswith("a_better")
    assert "interrupted" in str(caught.value.result)


def interrupting(word, times):
    seen = []

    def interrupt(activity):
        seen.extend([activity] * (word in activity))
        if len(seen) == times:
            raise KeyboardInterrupt

    return dx.on_progress(interrupt)


def test_an_interrupted_sweep_keeps_the_combinations_that_it_started():
    bandit = case("endless_beliefs")
    with interrupting("proving", 3), pytest.raises(dx.Interrupted) as caught:
        dx.sweep(bandit, eta=["1/3", "1/4", "1/5"], budget=300)
    first, second = caught.value.result.points
    assert first.mean_regret == dx.regret(bandit, eta="1/3", budget=300).mean_regret
    assert dx.regret(bandit, eta="1/4", budget=300).mean_regret.lower in second.mean_regret
    assert "not started are left out" in str(caught.value.result)


def test_an_interruption_of_workers_gives_a_narrowed_enclosure():
    with (
        ThreadPoolExecutor(1) as pool,
        interrupting("parts done", 3),
        pytest.raises(dx.Interrupted) as caught,
    ):
        dx.regret(case("endless_beliefs"), executor=pool)
    found = caught.value.result.mean_regret
    assert found.width < F(1, 10**6) and abs(found.lower - F("0.015996")) < F(1, 10**6)


def test_a_sweep_says_when_its_least_regret_is_not_shown_to_be_the_least():
    bandit, etas = case("endless_beliefs"), ["1/3", "1/4"]
    assert "overlaps" in str(dx.sweep(bandit, eta=etas, budget=2))
    assert "overlaps" not in str(dx.sweep(bandit, eta=etas, budget=300))


def test_many_hypotheses_do_not_overrun_their_budgets(monkeypatch):
    budgets = []
    monkeypatch.setattr(
        narrowing, "Budget", lambda limit: budgets.append(work.Budget(limit)) or budgets[-1]
    )
    dx.regret(coins(30), only=[], effort="0.03")
    assert sum(each.spent for each in budgets) < 2 * work.allowed_work("0.03")


def wide_row_class(count):
    def hypothesis(chance):
        rows = {
            s: {"a": {1: chance, 2: 1 - chance}, "b": {1: "1/2", 2: "1/2"}} for s in range(3000)
        }
        rows |= {0: {"a": dict.fromkeys(range(3, 3000), F(1, 2997))}, 1: {"a": 0}, 2: {"a": 0}}
        advice = {s: dict.fromkeys(row, F(1, len(row))) for s, row in rows.items()}
        return dx.MDP(rows, {1: 1}, advisor=advice)

    chances = [F(k + 1, count + 1) for k in range(count)]
    parameters = {"gamma": "9/10", "eta": F(1, 2 * count), "episode_length": 1, "epsilon": "1/4"}
    return dx.HypothesisClass.from_function(hypothesis, chances, **parameters)


def test_one_wide_row_does_not_make_every_batch_small(monkeypatch):
    monkeypatch.setattr(unfolding, "BATCH", work.DEFAULT_WORK / 1000)  # 500 batches end a budget.
    result = dx.regret(wide_row_class(2), only=[])
    assert all(part.finite for part in result.hypotheses.values())


def test_a_node_past_the_budget_is_not_expanded(monkeypatch):
    monkeypatch.setattr(unfolding, "_EDGES_AT_ONCE", 1000)
    result = dx.regret(wide_row_class(2), only=[], effort="0.001")
    assert [part.nodes for part in result.hypotheses.values()] == [0, 0]
    assert result.mean_regret.upper > 0 and not result.within_width


def test_hypotheses_give_the_same_figures_in_turns_or_one_by_one(monkeypatch):
    in_turns = dx.regret(lava(3, 5), effort="0.01")
    monkeypatch.setattr(narrowing, "_ENTRIES_AT_ONCE", 0)
    assert dx.regret(lava(3, 5), effort="0.01") == in_turns
    with interrupting("proving", 1), pytest.raises(dx.Interrupted) as caught:
        dx.regret(lava(3, 5), effort="0.01")
    assert caught.value.result.hypotheses["h2"].regret == dx.Enclosure(F(0), F(1))


def test_costs_have_the_regret_of_their_negatives_and_keep_their_sign():
    def bandit(sign, **objective):
        models = {
            name: dx.MDP(
                {s: {a: m.transition(s, a) for a in "ab"} for s in m.states},
                {"lose": 3 * sign, "win": sign},
                advisor=dict(m.advisor),
                **objective,
            )
            for name, m in case("bernoulli_bandit").items()
        }
        return dx.HypothesisClass(models, **vars(case("bernoulli_bandit").parameters))

    costs, rewards = bandit(1, minimize=True), bandit(-1)
    assert dx.regret(costs).mean_regret == dx.regret(rewards).mean_regret == 2 * F(14439, 172400)
    assert dx.optimum(costs).mean_regret == dx.optimum(rewards).mean_regret
    runs = [dx.simulate(each, "a_better", 50) for each in (costs, rewards)]
    assert runs[0].mean_reward == -runs[1].mean_reward >= 1 and "Mean cost" in str(runs[0])
    limits = [dx.bounds(each) for each in (costs, rewards)]
    assert limits[0].regret == limits[1].regret and "(3 − c)/2" in str(limits[0])
