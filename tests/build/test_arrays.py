import warnings
from fractions import Fraction as F
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.io import matlab, savemat
from scipy.sparse import coo_array, csr_array, dok_array

import drlexact as dx

# As many actions as states, so that only the name can tell the layout.
P = np.array([[[1 / 3, 2 / 3], [0, 1]], [[0, 1], [0.1, 0.9]]])
R = np.array([[5, 10], [-1, 2.0]])
Q, BY_MOVE = P.transpose(1, 0, 2), np.repeat(R.T[:, :, None], 2, axis=2)
PAIRS = {"s_indices": [1, 0, 0, 1], "a_indices": [1, 0, 1, 0]}
ORDER = [3, 0, 1, 2]


@pytest.mark.parametrize(
    "arrays",
    [
        {"P": P, "R": R},
        {"P": P.astype(np.float32), "R": BY_MOVE},
        {"P": [csr_array(m) for m in P], "R": [csr_array(m) for m in BY_MOVE]},
        {
            "P": [sympy.Matrix(m).applyfunc(sympy.nsimplify).tolist() for m in P],
            "R": R.astype(int).tolist(),
        },
        {"P": {1: dok_array(P[1]), 0: dok_array(P[0])}, "R": dok_array(R)},
        {"P": [dok_array(m) for m in P], "R": {0: {0: 5, 1: 10}, 1: {1: 2, 0: -1}}},
        {"Q": Q, "R": R},
        {"Q": csr_array(Q.reshape(4, 2)[ORDER]), "R": R.ravel()[ORDER], **PAIRS},
    ],
)
def test_layouts(arrays):
    mdp = dx.from_arrays(**arrays)
    assert mdp.transition(0, 0) == {"0": F(1, 3), "1": F(2, 3)}
    assert dx.analyze(mdp).initial_gain == F(30, 11) and mdp.reward(0, 1) == 10


def test_minus_infinity_is_a_missing_action(tmp_path):
    np.savez(tmp_path / "m.npz", Q=Q, R=[[5, 10], [-1, -np.inf]], beta=0.9, actions=["a", "b"])
    np.save(tmp_path / "advisor.npy", [1, 0])
    mdp = dx.load(tmp_path / "m.npz", advisor=tmp_path / "advisor.npy")
    assert mdp.actions_at(1) == ("a",) and mdp.advisor == {"0": {"b": 1}, "1": {"a": 1}}


def test_refusals(tmp_path):
    np.savez(tmp_path / "m.npz", P=np.array([F(1)], dtype=object), R=[1])
    with pytest.raises(dx.InputError, match="pickled"):
        dx.load(tmp_path / "m.npz")
    with pytest.raises(dx.InputError, match=r"does not fit P\[a,s,t\]"):
        dx.from_arrays(np.ones((3, 2, 3)) / 3, np.zeros(3))
    with pytest.raises(dx.InputError, match="state '1', action '1', reward"):
        dx.from_arrays(P, [[0, 0], [0, np.nan]])


def same(left, right):
    """Whether two models have the same numbers, whatever the order of their states."""
    return sorted(left.states) == sorted(right.states) and all(
        (left.transition(s, a), left.reward(s, a)) == (right.transition(s, a), right.reward(s, a))
        for s in left.states
        for a in {*left.actions_at(s), *right.actions_at(s)}
    )


STATES, ACTIONS = ["idle", "busy"], ["wait", "work"]
NAMED = dx.from_arrays(P, R, states=STATES, actions=ACTIONS)
FRAMES = [pd.DataFrame(matrix, STATES, STATES) for matrix in P]
REWARDS = pd.DataFrame(R, STATES, ACTIONS)
STACKED = pd.concat(FRAMES, keys=ACTIONS)


@pytest.mark.parametrize(
    "arrays",
    [
        {"P": [FRAMES[0].iloc[:, ::-1], FRAMES[1].iloc[::-1]], "R": REWARDS.iloc[::-1]},
        {"P": {"work": FRAMES[1], "wait": FRAMES[0].replace(0, np.nan)}, "R": REWARDS},
        {"P": FRAMES, "R": REWARDS.stack().iloc[::-1], "actions": ACTIONS},
        {"P": FRAMES, "R": REWARDS, "states": STATES[::-1]},
        {"P": P, "R": REWARDS},
        {"P": STACKED, "R": [pd.DataFrame(m, STATES, STATES).iloc[::-1] for m in BY_MOVE]},
        {"Q": STACKED.swaplevel().iloc[::-1], "R": REWARDS},
    ],
)
def test_pandas_labels_are_followed(arrays):
    assert same(dx.from_arrays(**arrays), NAMED)


def test_numbers_as_labels_are_followed():
    shuffled = [pd.DataFrame(matrix).iloc[::-1, ::-1] for matrix in P]
    assert dx.from_arrays(shuffled, pd.DataFrame(R)) == dx.from_arrays(P, R)


def test_labels_that_do_not_fit_are_refused():
    with pytest.raises(dx.InputError, match="R: unknown state 'bussy'"):
        dx.from_arrays(FRAMES, pd.Series({"bussy": 1}))
    with pytest.raises(dx.InputError, match=r"R\[s,a\] or R\[s,t\]"):
        dx.from_arrays(FRAMES, FRAMES[0])


def test_repeated_sparse_entries_add_up():
    twice = [coo_array((values, ([0, 0], [0, 0]))) for values in ([0.5, 0.5], [1.0, 2.0])]
    assert dx.from_arrays([twice[0]], [twice[1]]).reward(0, 0) == 3
    assert dx.from_arrays([twice[0]], twice[1]).reward(0, 0) == 3 and twice[1].nnz == 2


@pytest.mark.parametrize("axes", ["".join(order) for order in permutations("ast")])
def test_every_order_of_axes(axes):
    rng = np.random.default_rng(0)
    chances, rewards = rng.multinomial(8, [1 / 3] * 3, (2, 3)) / 8, rng.integers(9, size=(2, 3, 3))
    mdp = dx.from_arrays(*(np.einsum(f"ast->{axes}", x) for x in (chances, rewards)), axes=axes)
    for action, state in np.ndindex(2, 3):
        assert mdp.reward(state, action) == chances[action, state] @ rewards[action, state]
    if axes != "ast":
        with pytest.raises(dx.InputError, match=f"`axes='{axes}'`"):
            dx.from_arrays(np.einsum(f"ast->{axes}", chances), np.zeros(3))


def test_object_arrays_and_rewards_by_transition_beside_q():
    matrices, rewards = np.empty(2, dtype=object), np.empty(2, dtype=object)
    matrices[:], rewards[:] = list(P), list(BY_MOVE)
    assert dx.from_arrays(matrices, rewards) == dx.from_arrays(P, R)
    assert dx.from_arrays(Q=Q, R=BY_MOVE.transpose(1, 0, 2)) == dx.from_arrays(P, R)


def test_rows_of_zeros():
    mdp = dx.from_arrays([[[0.5, 0.5], [1, 0]], [[1, 0], [0, 0]]], [[0, 1], [4, 0]])
    assert mdp.actions_at(1) == ("0",) and dx.analyze(mdp).initial_gain == F(4, 3)
    assert dx.from_arrays([[[0, 1], [0, 0]]], [1, 0]).transition(1, 0) == {"1": 1}
    with pytest.raises(dx.InputError, match="state '1' has a reward, but all its rows are 0"):
        dx.from_arrays([[[0, 1], [0, 0]]], [0, 1])


def test_an_infinite_cost_is_a_missing_action():
    assert dx.from_arrays(P, [[1, np.inf], [1, 2]], minimize=True).actions_at(0) == ("0",)


def test_a_start_distribution_leaves_room_for_an_array_of_advice():
    mdp = dx.from_arrays(
        [np.eye(2)] * 2, [1, 0], initial=np.array([0.25, 0.75]), advisor=np.full((2, 2), 0.5)
    )
    assert dx.analyze(mdp).initial_gain == F(1, 4) and mdp.advisor[1] == {"0": 0.5, "1": 0.5}


def test_matlab_files(tmp_path):
    def loaded(**variables):
        savemat(tmp_path / "m.mat", variables)
        return dx.load(tmp_path / "m.mat")

    cells, names = np.empty(2, dtype=object), np.array(STATES, dtype=object)
    cells[:] = [csr_array(matrix) for matrix in P]
    assert loaded(P=cells, R=R, states=names, actions=ACTIONS, discount=0.9) == NAMED
    last = loaded(P=P.transpose(1, 2, 0), R=BY_MOVE.transpose(1, 2, 0), p=3, V=[1, 2])
    assert last == dx.from_arrays(P, R) and "not read: 'p', 'V'" in "".join(last.notes)
    assert loaded(P=P[0], R=[3, 4]) == dx.from_arrays(P[:1], [3, 4])
    savemat(tmp_path / "advisor.mat", {"policy": [1, 0]})
    assert dx.load_advisor(tmp_path / "advisor.mat", NAMED)["idle"] == {"work": 1}
    with pytest.raises(dx.InputError, match="initial: these numbers may count from 1"):
        loaded(P=cells, R=R, initial=1)
    (tmp_path / "m.mat").write_bytes((tmp_path / "m.mat").read_bytes()[:200])
    with pytest.raises(dx.InputError, match="cannot be read as a MATLAB file"):
        dx.load(tmp_path / "m.mat")


def cell_array(matrices):
    cells = np.empty(len(matrices), dtype=object)
    cells[:] = list(map(csr_array, matrices))
    return cells


@pytest.mark.parametrize("axes", [None, "sta", "ast", "tas"])
@pytest.mark.parametrize("cell", ["P", "R"])
def test_a_cell_array_beside_an_array_with_three_axes(tmp_path, cell, axes):
    arrays = {"P": P, "R": np.arange(8.0).reshape(2, 2, 2)}
    stored = {key: np.einsum(f"ast->{axes or 'sta'}", array) for key, array in arrays.items()}
    savemat(tmp_path / "m.mat", stored | {cell: cell_array(arrays[cell])})
    assert dx.load(tmp_path / "m.mat", axes=axes) == dx.from_arrays(**arrays)


def test_matlab_drops_the_axis_of_the_only_action(tmp_path):
    savemat(tmp_path / "m.mat", {"P": P[0], "R": R})
    assert dx.load(tmp_path / "m.mat") == dx.from_arrays([P[0]], [R])


def test_a_deprecation_in_scipy_does_not_stop_a_file(tmp_path, monkeypatch):
    def warning_loadmat(file, loadmat=matlab.loadmat):
        warnings.warn("a default will change", DeprecationWarning, stacklevel=1)
        return loadmat(file)

    monkeypatch.setattr(matlab, "loadmat", warning_loadmat)
    savemat(tmp_path / "m.mat", {"P": cell_array(P), "R": R})
    assert dx.load(tmp_path / "m.mat") == dx.from_arrays(P, R)


@pytest.mark.parametrize("seed", range(30))
def test_pivots_keep_their_integer_labels(seed):
    rng = np.random.default_rng(seed)
    numbers = (np.arange(4) + seed % 2).tolist()
    rows = {
        s: {a: dict.fromkeys(rng.choice(numbers, 2, replace=False).tolist(), 0.5) for a in "xy"}
        for s in numbers[: rng.integers(1, 5)]
    }
    records = [(s, a, t, 0.5) for s in rows for a in "xy" for t in rows[s][a]]
    by_action = pd.DataFrame(records, columns=list("satp")).groupby("a")
    pivots = {a: part.pivot(index="s", columns="t", values="p") for a, part in by_action}
    mdp = dx.from_arrays(pivots, goal=numbers[0])
    for s, a in product(rows, "xy"):
        assert mdp.transition(s, a) == {str(t): F(1, 2) for t in rows[s][a]}


def test_default_labels_beside_other_numbers_are_ambiguous():
    frame = pd.DataFrame([[0.5, 0.5], [0, 1]], columns=[1, 2])
    with pytest.raises(dx.InputError, match="labels or positions"):
        dx.from_arrays([frame], goal=1)
    assert dx.from_arrays([frame], goal=1, states=[1, 2]).transition(2, 0) == {"2": 1}
    assert dx.from_arrays([frame], goal=1, states=[0, 1, 2]).transition(1, 0) == {"2": 1}


def test_repeated_sparse_rewards_do_not_wrap_round():
    R = coo_array((np.array([100, 100], dtype=np.int8), ([0, 0], [0, 0])))
    assert dx.from_arrays([np.eye(1)], [R]).reward(0, 0) == 200
