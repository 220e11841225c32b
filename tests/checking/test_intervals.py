"""Properties of models with given intervals, against answers that are worked out by hand."""

from fractions import Fraction as F

import pytest

import drlexact as dx

BETS = """mdp module m x : [0..2];
[wide] x=0 -> [0.2,0.8]:(x'=1) + [0.2,0.8]:(x'=2);
[narrow] x=0 -> [0.4,0.5]:(x'=1) + [0.5,0.6]:true;
[] x>0 -> true; endmodule rewards x=0 : 1; endrewards"""


@pytest.mark.parametrize(
    ("formula", "values"),
    [
        ("P{}=? [ F x=1 ]", [F(1, 5), F(4, 5), 1, 1]),
        ("P{}=? [ F<=1 x=1 ]", [F(1, 5), F(1, 2), F(2, 5), F(4, 5)]),
        ("P{}=? [ X x=1 ]", [F(1, 5), F(1, 2), F(2, 5), F(4, 5)]),
        ("P{}=? [ F[1,2] x=1 ]", [F(1, 5), F(3, 4), F(16, 25), F(9, 10)]),
        ("P{}=? [ G x!=2 ]", [F(1, 5), F(4, 5), 1, 1]),
        ("R{}=? [ F x>0 ]", [1, 1, 2, F(5, 2)]),
        ("R{}=? [ C ]", [1, 1, 2, F(5, 2)]),
        ("R{}=? [ I=2 ]", [0, 0, F(1, 4), F(9, 25)]),
        ("S{}=? [ x=1 ]", [F(1, 5), F(4, 5), 1, 1]),
    ],
)
def test_the_policy_and_the_numbers_each_have_a_direction(write, formula, values):
    asked = [formula.format(way) for way in ("minmin", "minmax", "maxmin", "maxmax", "min", "max")]
    found = [answer.refused or answer.value for answer in dx.check(write("m.nm", BETS), asked)]
    assert found == [*values, dx.Enclosure(*values[:2]), dx.Enclosure(*values[2:])]


def test_a_bound_must_hold_for_all_the_numbers(write):
    asked = [f"P{bound} [ F x=1 ]" for bound in (">=0.2", ">0.2", "minmax>0.2", "min<0.8", "<=1")]
    found = [answer.value for answer in dx.check(write("m.nm", BETS), asked)]
    assert found == [True, False, True, False, True]


def test_a_delay_meets_the_intervals_of_the_goal():
    chain = dx.MDP({"s": {"go": {"s": ["1/4", "1/2"], "t": ["1/2", "3/4"]}}}, absorbing=["t"])
    answers = dx.check(chain, 'Pmin=? [ F>=2 "s" ]', 'Pmax=? [ F[2,3] "s" ]')
    assert [answer.value for answer in answers] == [F(1, 16), F(1, 4)]
