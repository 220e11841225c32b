import random
from collections import namedtuple
from fractions import Fraction as F

import numpy as np
import pytest
import sympy

import drlexact as dx
from drlexact.progress import on_progress


def bets(money):
    stakes = range(1, min(money, 4 - money) + 1)
    return {bet: [("2/5", money + bet, 0), ("3/5", money - bet, 0)] for bet in stakes}


def test_bold_play_is_the_only_safe_bet():
    result = dx.analyze(dx.explore(2, bets, reach=lambda money: money == 4))
    assert result.initial_gain == F(2, 5) and result.safe_actions[2] == ["2"]


@pytest.mark.parametrize("seed", range(5))
def test_it_builds_the_reachable_part_of_a_table(seed):
    rng = random.Random(seed)
    states = [(x, y) for x in range(3) for y in range(3)]
    table = {
        state: {
            action: [(F(1, 2), rng.choice(states), rng.randrange(5)) for _ in range(2)]
            for action in "ab"
        }
        for state in states
    }
    mdp, asked = dx.explore((0, 0), table.get), []
    dx.explore((0, 0), lambda state: asked.append(state) or table[state])
    assert list(map(str, asked)) == list(mdp.states)
    for state in asked:
        for action, row in table[state].items():
            targets = [str(target) for _, target, _ in row]
            assert mdp.transition(state, action) == {t: F(targets.count(t), 2) for t in targets}
            assert mdp.reward(state, action) == sum(p * reward for p, _, reward in row)


@pytest.mark.parametrize(
    "row",
    [
        lambda: [(0.25, "abc"), (0.75, "end")],
        lambda: [[0.25, "abc", 0], [0.75, "end", 0]],
        lambda: [(0.25, "abc", 0), (0.75, "end")],
        lambda: ((0.25, "abc"), (0.75, "end")),
        lambda: {"abc": 0.25, "end": 0.75},
        lambda: zip([0.25, 0.75], ["abc", "end"]),
        lambda: [(0.25, "abc", 0), ("0", "never", 0), (0.0, "nor", 0), (0.75, "end", 0)],
    ],
)
def test_shapes_of_outcomes(row):
    mdp = dx.explore("abc", lambda state: {"go": row()} if state == "abc" else {})
    assert list(mdp.states) == ["abc", "end"]
    assert mdp.transition("abc", "go") == {"abc": F(1, 4), "end": F(3, 4)}


def test_functions_get_values_and_results_take_them():
    Cell = namedtuple("Cell", "x keys")

    def successors(cell):
        onward = Cell(np.int64(min(cell.x + 1, 2)), frozenset("ba"))
        return {(1, 0): onward, (0, 0): cell}

    mdp = dx.explore(
        Cell(0, frozenset("ab")),
        successors,
        labels={"far": lambda cell: cell.x == 2},
        reach="far",
        advisor=lambda cell: (1, 0) if cell.x < 2 else (0, 0),
    )
    assert mdp.labels["far"] == ["Cell(x=2, keys=frozenset({'a', 'b'}))"]
    assert mdp.advisor[Cell(1, frozenset("ab"))] == {"(1, 0)": 1}
    assert dx.analyze(mdp).gain[Cell(1, frozenset("ab"))] == 1
    assert dx.explore(2, bets, advisor=lambda money: min(money, 4 - money)).advisor[2] == {"2": 1}


def test_a_start_distribution():
    mdp = dx.explore({1: "1/2", 2: "1/2", 9: 0}, bets, reach=lambda money: money > 3)
    assert dx.analyze(mdp).initial_gain == (F(4, 25) + F(2, 5)) / 2


def test_the_limit_is_exact_and_progress_is_reported():
    def chain(n):
        return {"on": [(1, n + 1, 0)]} if n < 10_000 else {}

    lines = []
    with on_progress(lines.append):
        assert len(dx.explore(0, chain, limit=10_001).states) == 10_001
    assert any("10,000 states" in line for line in lines)
    with pytest.raises(dx.LimitError, match=r"more than 10,000 states.*`limit`"):
        dx.explore(0, chain, limit=10_000)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        (None, "state '1'.*mapping by action"),
        ({"a": []}, "state '1', action 'a': there is no next state"),
        ({"a": [(1, [1], 0)]}, "action 'a'.*cannot be hashed"),
        ({"a": [(1, 1, 0, True)]}, "found 4 items"),
        ({"a": (1, 1, 0)}, "not clear whether"),
        ({"a": [(0.5, 1, 0)]}, "state '1', action 'a'.*sum to"),
        ({"a": [(1, "1", 0)]}, "two different values have this text, of types int and str"),
        ({0: 1, "0": 1}, "the action '0' is given twice"),
    ],
)
def test_refusals(choices, cause):
    with pytest.raises(dx.InputError, match=cause):
        dx.explore(1, lambda state: choices)


def test_an_error_in_the_function_stays_its_own_and_names_the_state():
    with pytest.raises(ZeroDivisionError) as caught:
        dx.explore(1, lambda n: {"down": [(1, n - 1, 1 / n)]})
    assert "state '0'" in caught.value.__notes__[0]


def test_expressions_in_parameters_pass_through():
    p, earns = sympy.Symbol("p"), {"half": "1/2", "win": 1, "pit": 0}

    def successors(state):
        if state in earns:
            return {"stay": [(1, state, earns[state])]}
        return {"keep": "half", "bet": [(p, "win"), ("1 - p", "pit")]}

    (crossing,) = dx.regions(dx.explore("s", successors, ranges={p: (0, 1)})).to_json()[
        "breakpoints"
    ]
    assert crossing["lower"] == crossing["upper"] == "1/2"


@pytest.mark.parametrize(
    "row",
    [
        [(0.25, (0, 0), 0), (0.75, (1, 1), 0)],
        [(F(1, 4), (0, 0)), (F(3, 4), (1, 1)), (0, (9, 9))],
        [("1/4", (0, 0)), ("3/4", (1, 1), 0), ("0", (9, 9), 0)],
        [[0.25, (0, 0)], ["3/4", (1, 1)]],
        {(0, 0): 0.25, (9, 9): 0.0, (1, 1): F(3, 4)},
    ],
)
def test_every_shape_of_a_row_gives_the_same_model(row):
    mdp = dx.explore((0, 0), lambda state: {"go": row, "back": (0, 0)})
    assert mdp.states == ("(0, 0)", "(1, 1)") and mdp.transition((1, 1), "back") == {"(0, 0)": 1}
    assert mdp.transition((1, 1), "go") == {"(0, 0)": F(1, 4), "(1, 1)": F(3, 4)}


def test_a_list_of_names_is_not_taken_apart_into_outcomes():
    with pytest.raises(dx.InputError, match="expected outcomes"):
        dx.explore("1a", lambda state: {"go": ["1a"]})


@pytest.mark.parametrize("start", [2, {2: 0.5, 1: F(1, 2)}])
def test_integers_come_first_so_that_arrays_can_be_indexed_by_them(start):
    def moves(n):
        return {} if n == "done" else {1: [(1, "done", n + 0.5)], 0: [(1, max(n - 1, 0), n)]}

    mdp = dx.explore(start, moves)
    assert mdp.states[:4] == ("0", "1", "2", "done") and mdp.actions[:3] == ("0", "1", "stay")
    assert mdp.initial == ("2" if start == 2 else "start")
    for n in range(3):
        assert (mdp.reward(n, 0), mdp.reward(n, 1)) == (n, n + F(1, 2))
        assert mdp.transition(n, 0) == {str(max(n - 1, 0)): 1}


class Place(dict):
    def __hash__(self):
        return hash(frozenset(self.items()))


def test_a_hashable_mapping_is_a_state():
    mdp = dx.explore(Place(x=0, y=1), lambda at: {"on": Place(x=min(at["x"] + 1, 2), y=1)})
    assert list(mdp.states) == [str({"x": x, "y": 1}) for x in range(3)]


@pytest.mark.parametrize(
    ("start", "grow"),
    [
        (1, lambda n: 2 * n),
        (2, lambda n: n * n),
        (F(1), lambda x: x / 3),
        ((), lambda s: (s,)),
        ((), lambda s: (*s, 0)),
        ("a", lambda s: s + s),
    ],
)
def test_states_that_keep_growing_are_refused(start, grow):
    with pytest.raises(dx.LimitError, match="keep growing"):
        dx.explore(start, lambda state: {"on": [(1, grow(state))]})
