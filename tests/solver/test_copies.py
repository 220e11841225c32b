"""Leaving out the rows that repeat another changes no answer."""

import random
from fractions import Fraction as F

import pytest

import drlexact as dx
from drlexact.exact import pooled
from drlexact.model.view import row_view
from drlexact.solver.copies import shortened
from drlexact.solver.verdicts import possible_moves, sure_entries

ENDS = ["win", "pit"]


def always(patch):
    for name, value in (("FEWEST_ROWS", 1), ("LEAST_MEAN_LENGTH", 0), ("MOST_ORIGINAL", 1)):
        patch.setattr(pooled, name, value)


def with_copies(rng, number, **question):
    """Each state has a few rows, of which the actions take one at random. Rewards may differ."""
    states, transitions, rewards = list(range(5)), {}, {}

    def row():
        weights = [rng.randint(1, 10**6) for _ in range(3)]
        chances = (number(F(weight, sum(weights))) for weight in weights)
        return dict(zip(rng.sample(states + ENDS, 3), chances))

    for state in states:
        rows = [row() for _ in range(2)]
        transitions[state] = {action: rng.choice(rows) for action in range(5)}
        rewards[state] = {action: rng.choice([0, 0, 0, 1]) for action in range(5)}
    return dx.MDP(transitions, rewards, absorbing=ENDS, **question)


def answers(mdp):
    keys = "gain,total,action_gain,safe_actions,undecided,blackwell_actions,undecided_blackwell"
    advised = mdp.with_advisor(dx.analyze(mdp).policy)
    rows, graph = possible_moves(row_view(mdp))
    return (
        row_view(mdp).intervals and row_view(mdp).intervals.contents(),
        dx.analyze(mdp, only=keys + ",policy").to_json(),
        {key: dx.traps(mdp).to_json()[key] for key in ("trap_actions", "trap_states")},
        list(sure_entries(row_view(mdp))),
        list(zip(rows, graph.sources, graph.targets)),
        dx.check_sanity(advised).sane,
    )


@pytest.mark.parametrize("question", [{}, {"reach": "win"}, {"until": ENDS}])
@pytest.mark.parametrize("number", [F, float])
@pytest.mark.parametrize("seed", range(5))
def test_answers_are_those_of_the_whole_model(seed, number, question, monkeypatch):
    whole = with_copies(random.Random(seed), number, **question)
    expected = answers(whole)
    always(monkeypatch)
    mdp = with_copies(random.Random(seed), number, **question)
    assert shortened(row_view(mdp)) and not shortened(row_view(whole))
    assert mdp == whole
    assert answers(mdp) == expected
    assert dx.verify(mdp, dx.certify(mdp))


@pytest.mark.parametrize(
    "row",
    [{"win": "0.333", "pit": "0.667"}, {"win": ["1/4", "1/2"], "pit": ["1/2", "3/4"]}],
)
def test_uncertain_rows_that_only_look_alike_are_no_copies(row, monkeypatch):
    always(monkeypatch)
    mdp = dx.MDP({"s": {"a": row, "b": row}}, absorbing=ENDS, reach="win")
    assert dx.analyze(mdp).undecided == {"s": ["a", "b"]}


def test_messages_count_and_name_the_rows_as_written(monkeypatch):
    always(monkeypatch)
    row = {"s": 0.7, "win": 0.3, "pit": 1 - 0.7 - 0.3}
    (note,) = dx.MDP({"s": dict.fromkeys("abc", row)}, absorbing=ENDS).notes
    assert "action 'a'" in note
    assert "2 more like it" in note
    with pytest.raises(dx.InputError, match="action 'c': the probabilities sum to 1/2"):
        dx.MDP({"s": {"a": row, "b": row, "c": {"s": "1/2"}}}, absorbing=ENDS)
