"""Reading UMB files that are put together here, byte by byte."""

import io
import json
import struct
import tarfile
from fractions import Fraction as F

import pytest

import drlexact as dx


def words(*values, kind="q"):
    return struct.pack(f"<{len(values)}{kind}", *values)


INDEX = {
    "format-version": 1,
    "transition-system": {
        "time": "discrete", "#players": 1, "#states": 3, "#choices": 3, "#branches": 4,
        "#choice-actions": 1, "branch-probability-type": {"type": "rational"},
    },
    "annotations": {
        "rewards": {"r": {
            "alias": "pay", "type": {"type": "double"},
            "applies-to": ["states", "choices", "branches"],
        }},
        "aps": {"end": {"applies-to": ["states"], "type": {"type": "bool"}}},
    },
    "valuations": {"states": {"classes": [{"variables": [
        {"name": "b", "type": {"type": "bool"}},
        {"name": "x", "type": {"type": "int", "size": 64}},
        {"name": "y", "type": {"type": "uint", "size": 2}, "offset": -1},
        {"padding": 5},
    ]}]}},
}  # fmt: skip
FILES = {
    "state-to-choices.bin": words(0, 2, 2, 3),  # The second state has no choice.
    "choice-to-branches.bin": words(0, 2, 3, 4),
    "branch-to-target.bin": words(1, 2, 0, 0),
    "branch-to-probability.bin": words(1, 3, 2, 3, 1, 1, 1, 1),
    "state-is-initial.bin": words(0b100),
    "actions/choices/string-mapping.bin": words(0, 2),
    "actions/choices/strings.bin": b"go",
    "annotations/aps/end/states/values.bin": words(0b010),
    "annotations/rewards/r/states/values.bin": words(100, 0.1, 0, kind="d"),
    "annotations/rewards/r/choices/values.bin": words(10, 20, 30, kind="d"),
    "annotations/rewards/r/branches/values.bin": words(3, 6, 0, 1, kind="d"),
    "valuations/states/valuations.bin": b"".join(
        (b | (x % 2**64) << 1 | y << 65).to_bytes(9, "little")
        for b, x, y in [(0, -7, 0), (1, 0, 1), (1, 5, 3)]
    ),
}


def archive(index=None, changes=(), mode="w:xz"):
    files = {"index.json": (index or json.dumps(INDEX)).encode(), **FILES, **dict(changes)}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=mode) as tar:
        for name, content in files.items():
            (info := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return data.getvalue()


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz"])
def test_everything_in_the_file_arrives(write, mode):
    path = write("m.umb", archive(mode=mode))
    mdp = dx.load(path, reward="pay")
    first, stuck, last = mdp.states
    assert (first, stuck, last) == ("b=false,x=-7,y=-1", "b=true,x=0,y=0", "b=true,x=5,y=2")
    assert mdp.initial == last and mdp.transition(first, "go") == {stuck: F(1, 3), last: F(2, 3)}
    rewards = [mdp.reward(s, a) for s in mdp.states for a in mdp.actions_at(s)]
    assert rewards == [115, 120, F(1, 10), 31] and "self-loop" in mdp.notes[0]
    assert dx.analyze(dx.load(path, avoid='"end" & x=0', minimize=True)).initial_gain == 0


@pytest.mark.parametrize("entry", [{}, {"applies-to": []}, {"applies-to": ["states"]}])
def test_a_reward_structure_with_no_values_is_zero(write, entry):
    rewards = INDEX["annotations"]["rewards"] | {"none": entry}
    path = write("m.umb", archive(json.dumps(INDEX | {"annotations": {"rewards": rewards}})))
    assert dx.analyze(dx.load(path, reward="none")).initial_gain == 0


def test_states_with_equal_values_go_by_number(write):
    path = write("m.umb", archive(changes={"valuations/states/valuations.bin": bytes(27)}))
    assert list(dx.load(path).states) == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"discrete"', '"stochastic"', "continuous-time"),
        ('"#players": 1', '"#players": 2', "game"),
        ('"#branches": 4', '"#branches": 4000000000000', "has 32 bytes"),
        ('"#states": 3', '"#states": "many"', "'many' states"),
        ('"time"', '"tim"', "lacks 'time'"),
        ('"#players": 1', '"#players": []', "wrong type"),
        ('"alias"', '"probability-type"', "random"),
        ('"format-version": 1', '"format-version": 2', "version"),
        ("}", "", "not JSON"),
    ],
)
def test_faulty_indices(write, old, new, cause):
    with pytest.raises(dx.InputError, match=cause):
        dx.load(write("m.umb", archive(json.dumps(INDEX).replace(old, new))))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"mdp", "not a UMB file"),
        (archive(mode="w:gz")[:400], "cut off"),
        (archive(mode="w")[:8192], "cut off"),
        (archive(changes={"branch-to-target.bin": words(1, 2, 0, 7)}), "no state 7"),
        (archive(changes={"choice-to-branches.bin": words(0, 3, 2, 4)}), "does not rise"),
        (archive(changes={"branch-to-probability.bin": bytes(64)}), "denominator 0"),
    ],
    ids=range(6),
)
def test_faulty_archives(write, content, cause):
    with pytest.raises(dx.InputError, match=cause):
        dx.load(write("m.umb", content))
