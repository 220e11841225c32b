import math
from fractions import Fraction as F

import gmpy2
import pytest

import drlexact as dx
from drlexact.exact.balls import ball, enclosed, precision
from drlexact.learning.regret.bounds import Comparison
from tests.learning.classes import CASES, case, random_class, with_prior


def test_terms_and_tuning_agree_with_the_formulas_in_floats():
    result = dx.bounds(case("two_door"), gamma="0.9999", eta="1/20", episode_length=3)
    kept, c, entropy = 0.9999**3, math.log(1 + 0.25 * 0.75**3), math.log(2)
    expected = [0.05, 0, math.sqrt((1 - kept) * entropy / 0.1), (1 - kept) * entropy / (0.0025 * c)]
    assert [float(term.lower) for term in result.terms.values()] == pytest.approx(expected)
    assert float(result.delegations[3].bound.lower) == pytest.approx(
        0.05 + entropy / (4 * 0.05 * c)
    )
    tuned = result.corollary
    assert float(tuned.xi.lower) == pytest.approx((64 * entropy * 6) ** 0.25)
    assert float(tuned.ideal_eta.lower) == pytest.approx((1e-4 * entropy * 6 / 4) ** 0.25)
    assert (tuned.eta, tuned.episode_length, tuned.applies) == (F(1, 10), 5, True)
    assert result.regret.verdict == "holds"
    assert dx.bounds(case("two_door")).regret.verdict == "vacuous"


def test_verdicts():
    def verdict(bound, computed):
        return Comparison.of(dx.Enclosure(*map(F, bound)), dx.Enclosure(*map(F, computed))).verdict

    assert verdict(("1/4", "1/3"), ("1/2", "1/2")) == "violated"
    assert verdict(("1/4", "1/3"), ("0", "1/2")) == "undecided"


def test_tuning_falls_back_where_the_corollary_does_not_apply():
    doors = dx.HypothesisClass(dx.load_class("example:two_doors_class"), epsilon="49/100")
    setting = dx.prepare(doors, gamma="5/6")
    assert (setting.eta, setting.episode_length) == (F(1, 2), 1) and "does not apply" in str(
        setting
    )


@pytest.mark.parametrize("seed", range(12))
def test_no_bound_is_violated(seed):
    hypotheses = random_class(seed, on_actions=seed % 2)
    result = dx.bounds(hypotheses, gamma=1 - F(1, 10**6), eta="1/20", episode_length=30)
    assert result and result.regret.verdict == "holds"
    tails = dx.bounds(hypotheses, gamma="0.999", eta="1/6", max_delegations=150).delegations
    assert tails[150].verdict == "holds"


def test_the_bound_on_delegations_holds_once_it_says_something():
    result = dx.bounds(case("endless_delegation"), eta="1/8", max_delegations=200)
    assert [result.delegations[k].verdict for k in (0, 200)] == ["vacuous", "holds"]
    assert result.delegations[200].computed.lower > F(1, 12)


def test_action_rewards_have_the_slope_of_the_augmented_model():
    hypotheses, gamma = random_class(1, on_actions=True), F(999, 1000)
    result = dx.bounds(hypotheses, gamma=gamma)
    scaling, slopes = result.reward_map, []
    moves = [
        (s, a, t)
        for mdp in hypotheses.values()
        for s in mdp.states
        for a in "ab"
        for t in mdp.transition(s, a)
    ]
    pairs = {("s", scaling.offset)} | {(t, hypotheses.first.reward(s, a)) for s, a, t in moves}
    for mdp in hypotheses.values():
        rows = {
            f"{s} {r}": {
                a: {f"{t} {mdp.reward(s, a)}": p for t, p in mdp.transition(s, a).items()}
                for a in "ab"
            }
            for s, r in pairs
        }
        slopes.append(
            dx.slope(
                dx.MDP(rows, {f"{s} {r}": (r - scaling.offset) / scaling.span for s, r in pairs}),
                gamma,
            )
        )
    assert abs(result.mean_slope.lower - dx.Enclosure.mean(slopes).lower) < F(1, 10**11)


def test_gamma_below_a_threshold_is_reported():
    lake = dx.load("example:frozen_lake")
    result = dx.bounds(
        dx.HypothesisClass({"a": lake, "b": lake}),
        gamma="0.9",
        eta="1/2",
        episode_length=1,
        epsilon="1/5",
    )
    assert not result and not result.gamma_above_threshold and "does not apply" in str(result)


def test_without_sanity_the_bounds_are_neither_kept_nor_violated(cli):
    path = CASES.parent / "learning/insane.yaml"
    result = dx.bounds(dx.load_class(path), allow_insane=True)
    assert result.regret.computed.lower > result.regret.bound.upper and not result
    assert {check.verdict for check in (result.regret, *result.delegations.values())} == {
        "inapplicable"
    }
    run = cli("bounds", path, "--allow-insane")
    assert run.status == 1 and "does not apply" in run.out and "violated" not in run.out


def test_the_bounds_need_a_uniform_prior():
    uneven, even = (dx.bounds(with_prior(case("two_door"), k, 1, eta="1/10")) for k in (3, 1))
    assert not uneven and uneven.unmet_premises == ["the prior is not uniform"] and even.applies


def test_a_discount_too_tiny_to_write_is_enclosed():
    result = dx.bounds(case("bernoulli_bandit"), episode_length=10**15, budget=20)
    assert (
        0 == result.terms["episode_ends"].lower < result.terms["episode_ends"].upper < F(1, 10**12)
    )


def test_logarithms_are_rounded_outward():
    with precision(60):
        logarithms = {n: enclosed(ball(n).log()) for n in range(2, 200)}
    with gmpy2.context(precision=400):
        assert all(F(*gmpy2.log(n).as_integer_ratio()) in found for n, found in logarithms.items())
