"""Tables as spreadsheets, R, pandas and NumPy write them."""

import gzip
import io
from fractions import Fraction as F
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import drlexact as dx

TITLES = ["state", "action", "next_state", "probability", "reward"]
HEADER = ",".join(TITLES) + "\n"
ROWS = [(0, 0, 0, 1 / 3, 6), (0, 0, 1, 2 / 3, 0), (0, 1, 0, 1, 1), (1, 0, 0, 1, 1.5)]
FRAME = pd.DataFrame(ROWS, columns=TITLES)
MODEL = dx.MDP({0: {0: {0: "1/3", 1: "2/3"}, 1: 0}, 1: {0: 0}}, {0: {0: {0: 6}, 1: 1}, 1: "3/2"})


def savetxt(**options):
    np.savetxt(text := io.StringIO(), np.array(ROWS), **options)
    return text.getvalue()


def as_r_writes(separator):
    text = FRAME.set_axis(["1", "2", "7", "9"]).to_csv(sep=separator, quoting=2)
    return text.removeprefix('""' + separator)


SPELLINGS = {
    "pandas": FRAME.to_csv(),
    "concatenated": FRAME.set_axis([0, 1, 0, 1]).to_csv(),
    "saved twice": pd.read_csv(io.StringIO(FRAME.to_csv())).to_csv(),
    "float names": FRAME.astype({"next_state": float}).to_csv(index=False),
    "savetxt": savetxt(header=" ".join(TITLES), footer="the end"),
    "savetxt with commas": savetxt(header=HEADER.strip(), delimiter=","),
    "write.table": as_r_writes(" "),
    "write.table with tabs": as_r_writes("\t"),
    "merged names": HEADER + "0,0,0,1/3,6\n,,1,2/3,0\n,1,0,1,1\n1,0,0,1,1 1/2\n",
    "comments": FRAME.to_csv(index=False).replace("\n", "\n# next, a row\n"),
    "markdown": "|s|a|s'|p|r|\n|---|:--|--:|---|---|\n|0|0|0|1/3|6|\n|0|0|1|2/3|0|\n"
    "|0|1|0|1|1|\n|1|0|0|1|1.5|\n",
    "title": "The probability and reward from state to next state by action\n" + FRAME.to_csv(),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_of_one_table(write, name):
    assert dx.load(write("m.csv", SPELLINGS[name])) == MODEL


def test_a_data_frame():
    assert dx.load(FRAME) == dx.load(FRAME.astype({"probability": "float32"})) == MODEL
    assert dx.load(FRAME.rename(columns={"action": "move"}), columns={"action": "move"}) == MODEL


def test_a_packed_table(write):
    assert dx.load(write("m.csv.gz", gzip.compress(FRAME.to_csv().encode()))) == MODEL


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (FRAME.rename(columns={"state": "Von"}).assign(s=7).to_csv(), "state=von"),
        (FRAME.rename(columns={"reward": "Lohn, netto"}).to_csv(), {"reward": "Lohn, netto"}),
        (FRAME.to_csv(header=False), "-,state,action,next_state,probability,reward"),
        (FRAME.to_csv(header=list("vwxyz"), index=False), TITLES),
        (savetxt(), TITLES),
    ],
)
def test_columns_can_be_named_or_ordered(write, text, columns):
    assert dx.load(write("m.csv", text), columns=columns) == MODEL


def test_columns_describe_the_advisor_if_the_model_is_no_table(write):
    advisor = write("a.csv", "where,what\ns1,b\ns2,a\n")
    mdp = dx.load("example:two_doors", advisor=advisor, columns="state=where,action=what")
    assert mdp.advisor["s1"] == {"b": 1}


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        (HEADER + "a,x,a,0.5,10\na,x,a,0.5,\n", None, "line 3: the reward is empty"),
        (HEADER + "a,x,b,1,0\nb,x,c,1,5\nc,x,a,1,\n", None, "line 4: the reward is empty"),
        (HEADER + "a,x,a,1,1\n*,reset,a,1,0\n", None, "line 3: '\\*' cannot stand for every state"),
        (HEADER + "a,x,a,1/2,1\na,*,a,1/2,0\n", None, "not as every action"),
        (HEADER + "a,x,a,1,1\nb,,a,1,0\n", None, "line 3: the action is empty"),
        (HEADER + "a,x,a,1,1\n", "reward=pay", "no column 'pay'"),
        (HEADER + "a,x,a,1,1\n", "stat=state", "did you mean 'state'"),
        ("cost," + HEADER + "2,a,x,a,1,1\n", None, "choose a reward structure"),
        (HEADER + "A.,x,a,1,1\na,y,a,1,0\n", None, "did you mean 'a'"),
        (HEADER + "Go,x,a,1,.5\ngo,y,a,1,0\na,x,a,1,0\n", None, "line 3: .* did you mean 'Go'"),
        (HEADER + "#old,x,a,1,1\na,y,a,1,0\n", None, "line 2: .* commented out"),
        (HEADER + "#1,x,#1,1,1\n##1,y,#1,1,0\n", None, "line 3: .* commented out"),
        ("a,x,a,1,1\n", None, "no header"),
    ],
)
def test_what_is_ambiguous_is_refused(write, text, columns, cause):
    with pytest.raises(dx.InputError, match=cause):
        dx.analyze(dx.load(write("m.csv", text), columns=columns))


def test_a_cost_is_minimised_but_a_goal_is_not(write):
    path = write("m.csv", "s,a,next,p,cost\nu,stay,u,1,5\nu,go,v,1,9\nv,stay,v,1,1/2\n")
    assert dx.analyze(dx.load(path)).initial_gain == F(1, 2)
    assert dx.analyze(dx.load(path, goal="v")).initial_gain == 1


def test_empty_rewards_are_zero_where_nothing_can_be_merged(write):
    mdp = dx.load(write("m.csv", HEADER + "a,x,a,1/2,\na,x,b,1/2,4\nb,x,a,1,\n"))
    assert (mdp.reward("a", "x"), mdp.reward("b", "x")) == (2, 0)
    assert mdp.notes == ("an empty reward was read as 0, and not as the one above it",)


@pytest.mark.parametrize("names", [("<start>", "<end>"), ("#1", "#2"), ("?", "!")])
def test_odd_names_are_no_slips(write, names):
    text = HEADER + "{0},x,{1},1,0\n{1},x,{1},1,1\n".format(*names)
    assert tuple(dx.load(write("m.csv", text)).states) == names


def test_actions_that_look_alike_get_a_note(write):
    mdp = dx.load(write("m.csv", HEADER + "a,wait,b,1,0\nb,WAIT,a,1,1\n"))
    assert mdp.notes == ("'wait' and 'WAIT' were read as two different actions",)


def test_names_that_look_like_slips_survive_an_export(tmp_path):
    mdp = dx.MDP(
        {"#old": {"*": "a", "x": "a"}, "Go": {"x": "a"}, "go": {"x": "a"}, "a": {"x": "a"}}
    )
    dx.save(mdp, tmp_path / "m.csv")
    (tmp_path / "m.csv").write_bytes((tmp_path / "m.csv").read_bytes().replace(b"\r", b""))
    assert dx.load(tmp_path / "m.csv") == mdp
    with pytest.raises(dx.InputError, match="carriage return"):
        dx.save(dx.MDP({"a\rb": {"x": "a\rb"}}), tmp_path / "m.csv")


def test_a_twin_of_the_initial_state_survives_an_export(tmp_path):
    rows = {"Go": {"x": "a"}, "go": {"x": "a"}, "a": {"x": "a"}}
    dx.save(dx.MDP(rows, initial="go", labels={"end": ["a"]}), tmp_path / "m.csv")
    assert tuple(dx.load(tmp_path / "m.csv").states) == ("go", "Go", "a")


def test_an_export_keeps_a_name_that_looks_like_a_float(tmp_path):
    name = f"{1:.18e}"
    dx.save(dx.MDP({name: {"x": name}}), tmp_path / "m.csv")
    assert dx.load(tmp_path / "m.csv").initial == name


@pytest.mark.parametrize("ending", ["\n", "\r"])
@pytest.mark.parametrize(
    "text",
    [
        (Path(__file__).parents[1] / "stored/names-1.csv").read_text(encoding="utf-8"),
        HEADER + "Go,x,a,1,1\ngo,x,a,1,0\na,x,a,1,0\n",
        HEADER + "a,x,a,1,0.5\na,*,a,1,0\n",
    ],
    ids=range(3),
)
def test_line_endings_change_nothing(write, text, ending):
    windows = dx.load(write("a.csv", text.replace("\n", "\r\n").encode()))
    other = dx.load(write("b.csv", text.replace("\n", ending).encode()))
    assert other == windows and other.notes == windows.notes
