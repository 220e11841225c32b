"""A DRN file with parameters, laid out as Storm writes one."""

from fractions import Fraction as F

import pytest

import drlexact as dx

TEXT = """@type: MDP
@value_type: parametric
@parameters
p q
@placeholders
$0 : (p)/(1)
$1 : (-1 * (p+(-1)))/(1)
$2 : (2*q+1)/(3)
@reward_models
r
@model
state 0 [$2] init
    action bet [0]
        1 : $0
        2 : $1
    action twice [(q)^2]
        1 : 2*(p)^2/(p^2+1)
        2 : (-1 * (p^2+(-1)))/(p^2+1)
state 1 [0] goal
    action 0 [0]
        1 : 1
state 2 [0]
    action 0 [0]
        2 : 1
"""


def test_constants_give_an_ordinary_model(write):
    path = write("m.drn", TEXT)
    answers = dx.check(path, 'Pmin=? [ F "goal" ]', "Rmax=? [ C ]", constants="p=1/2,q=4")
    assert [answer.value for answer in answers] == [F(2, 5), 19]
    with pytest.raises(dx.InputError, match=r"parametric: give .*q="):
        dx.load(path, constants="p=1/2")


def test_a_parameter_stays_open(cli, write):
    path, formula = write("m.drn", TEXT), 'Pmin=? [ F "goal" ]'
    family = dx.load_parametric(path, constants="q=1/2", property=formula)
    assert dx.analyze(family.at({"p": "1/3"})).initial_gain == F(1, 5)
    run = cli("regions", path, "--constants", "q=1/2", "--reach", "goal")
    assert run.status == 0 and "assumed 0 < p < 1" in run.err


def test_a_file_without_parameters_takes_no_constants(tmp_path):
    dx.save(dx.load("example:two_doors"), path := tmp_path / "m.drn")
    with pytest.raises(dx.InputError, match="`constants` does not apply"):
        dx.load(path, constants="p=1")
    with pytest.raises(dx.InputError, match="this model has no parameter"):
        dx.load_parametric(path)
