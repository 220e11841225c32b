"""Deterministic models, given by the next state of each state and action."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import drlexact as dx

MOVES = {"hall": {"s": "pit", "r": "door"}, "pit": {"s": "pit"}, "door": {"s": "hall", "r": "door"}}
TABLE = [[1, 2], [1, -1], [0, 2]]


def assert_is_corridor(model):
    assert {s: {a: model.transition(s, a) for a in model.actions_at(s)} for s in model.states} == {
        state: {action: {target: 1} for action, target in own.items()}
        for state, own in MOVES.items()
    }
    assert dict(dx.analyze(model).gain) == {"hall": 1, "pit": 0, "door": 1} and not model.notes


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("state,s,r,reward\nhall,pit,door,0\npit,pit,,0\ndoor,hall,door,1\n", None),
        (
            "A corridor\n\nState;s;r;Rewards\nhall;pit;door;0\npit;pit;;0\n\ndoor;hall;door;1\n",
            None,
        ),
        ("pay,room,s,r\n0,hall,pit,door\n0,pit,pit,\n1,door,hall,door\n", "state=room,reward=pay"),
    ],
)
def test_a_table(write, text, columns):
    assert_is_corridor(dx.load(write("m.csv", text), columns=columns))


def test_a_frame_in_which_a_gap_has_made_floats():
    frame = pd.DataFrame({"state": [0, 1], "a": [1, 1], "b": [0, None]})
    model = dx.load(frame, reach=1)
    assert (list(model.states), model.actions_at(0), model.actions_at(1)) == (
        ["0", "1"],
        ("a", "b"),
        ("a",),
    )


def test_an_end_needs_no_row(write):
    path = write("m.csv", "state,go,stay\nx,out,x\n")
    assert dx.analyze(dx.load(path, reach="out")).initial_gain == 1
    with pytest.raises(dx.InputError, match="line 2: unknown next state 'out'"):
        dx.load(path, goal="x")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("state,action\nx,x\n", "no column 'next_state'"),
        ("state,next_state,probability\n0,1,1\n1,1,1\n", "no column 'action'"),
        ("state,left,right\nx,0.5,0.5\n", "no header"),
        ("s,go,t,1\nt,go,t,1\n", "no header|no column"),
        ("state,go,go\nx,x,x\n", "'go'"),
        ("state,go\nx,y\ny,\n", "line 3: state 'y' has no next state"),
    ],
)
def test_other_tables_are_not_taken_for_one(write, text, cause):
    with pytest.raises(dx.InputError, match=cause):
        dx.load(write("m.csv", text))


def test_an_array(tmp_path):
    names = {"states": list(MOVES), "actions": ["s", "r"]}
    assert_is_corridor(dx.from_arrays(next_states=TABLE, R=[0, 0, 1], **names))
    np.savez(tmp_path / "m.npz", next_states=TABLE, R=[[0, 0], [0, 0], [1, 1]], **names)
    savemat(tmp_path / "m.mat", {"next_states": np.array(TABLE, float), "R": [0, 0, 1], **names})
    for name in ("m.npz", "m.mat"):
        assert_is_corridor(dx.load(tmp_path / name))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"next_states": [[0, 2], [1, 1]]}, r"\[0, 1\] is 2, but the states are 0 to 1"),
        ({"next_states": [[0.5]]}, "expected integers"),
        ({"next_states": pd.DataFrame(TABLE, index=list(MOVES))}, "by position"),
        ({"P": TABLE}, "next_states"),
    ],
)
def test_a_faulty_array(arrays, cause):
    with pytest.raises(dx.InputError, match=cause):
        dx.from_arrays(**arrays)


def test_a_log_with_the_same_titles_stays_a_log(tmp_path):
    np.savez(tmp_path / "log.npz", states=[0, 1, 0], actions=[0, 0, 0], next_states=[1, 0, 1])
    assert dx.load(tmp_path / "log.npz").advisor.is_recorded
