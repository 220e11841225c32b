"""An output replaces an earlier one of its kind, and nothing else unless it is forced to."""

import os
from pathlib import Path

import pytest

import drlexact as dx

REPAIR = "sanity m.yaml --repair --epsilon 1/10 -o"
SIMULATE = "simulate class.yaml --truth a_safe --steps 2 -o"


@pytest.fixture
def folder(cli):
    for name in ("m.yaml", "n.yaml", "other.json", "m.csv"):
        dx.save(dx.load("example:river_swim"), name)
    dx.save(dx.load_class("example:two_doors_class"), "class.yaml")
    for name in ("notes.txt", "p.lab", "index.html", "finding.json", "prism.lab"):
        Path(name).write_text("mine")
    Path("mine.dot").write_text("digraph {\n  a -> b\n}\n")
    Path("mine.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    Path("mine.svg").write_text("<svg><svg/><!-- Drawn by drlexact -->\n</svg>\n")
    Path("prism.tra").write_text("1 1\n0 0 1\n")
    Path("log.csv").write_text("state,action\n0,left\n0,left\n")
    Path("slides.json").write_text('{"transitions": ["fade", "wipe"]}')
    dx.save(dx.load("example:river_swim"), "edited.tra")
    Path("edited.lab").write_text('0="init" 1="mine"\n0: 0 1\n')
    os.symlink("m.yaml", "link.yaml")
    os.chmod("other.json", 0o444)
    return contents()


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{REPAIR} n.yaml", "holds a model"),
        (f"{REPAIR} m.csv", "holds a model"),
        (f"{REPAIR} log.csv", "something else"),
        (f"{SIMULATE} ./class.yaml", "holds a class"),
        ("certify m.yaml -o n.yaml", "holds a model"),
        ("report m.yaml -o index.html", "something else"),
        *((f"report m.yaml -o mine.{end}", "something else") for end in ("dot", "png", "svg")),
        ("convert m.yaml n.yaml other.json", "holds a model"),
        ("convert m.yaml link.yaml", "input"),
        ("convert m.yaml other.json", "read-only"),
        ("convert m.yaml notes.txt", "something else"),
        ("convert m.yaml p.tra", "p.lab"),
        ("convert m.yaml prism.tra", "prism.lab"),
        ("convert m.yaml edited.tra", "edited.lab"),
        ("convert m.yaml slides.json", "something else"),
    ],
)
def test_only_force_destroys_a_file(cli, folder, command, cause):
    run = cli(*command.split())
    assert run.status == 2 and cause in run.err and "--force" in run.err
    assert contents() == folder
    assert cli(*command.split(), "--force").status == 0


@pytest.mark.parametrize(
    "command",
    [
        *(f"convert m.yaml out{suffix}" for suffix in (".json", ".drn", ".tra", ".csv", ".txt")),
        *(f"{REPAIR} out{suffix}" for suffix in (".yaml", ".tsv")),
        *(f"{SIMULATE} out{suffix}" for suffix in (".jsonl", ".json", "")),
        *(f"report m.yaml -o out{suffix}" for suffix in (".html", ".svg", ".png", ".dot")),
        "analyze m.yaml -o out.npy",
        "convert m.yaml n.yaml out.yaml",
        "certify m.yaml -o out.json",
        "oracle vectors -o out.json",
    ],
)
def test_a_command_can_be_run_again(cli, folder, command):
    assert cli(*command.split()).status == 0
    first = contents()
    assert cli(*command.split()).status == 0 and contents().keys() == first.keys()


@pytest.mark.parametrize(
    ("name", "before", "advisor", "after"),
    [
        (
            "m.yaml",
            "# é\nAdvisor",
            ":\n  s:\n    a: 1",
            " # mine\n# too\ntransitions: {s: {a: s, b: s}}",
        ),
        ("m.yaml", "transitions: {s: {a: s, b: s}}\nadvisor", ": {s: a}", "\n"),
        ("m.json", '{"advisor"', ': {"s": "a"}', ', "transitions": {"s": {"a": "s", "b": "s"}}}'),
    ],
)
def test_updating_an_advisor_leaves_the_rest_of_the_file(write, name, before, advisor, after):
    mdp = dx.load(path := write(name, before + advisor + after))
    dx.update_advisor(policy := dx.Policy(mdp, {"s": {"a": "1/3", "b": "2/3"}}), path)
    text = path.read_text(encoding="utf-8")
    assert text.startswith(before) and text.endswith(after)
    assert dx.load(path) == mdp.with_advisor(policy)


def test_a_repair_in_place_changes_only_the_advisor(cli, folder):
    before, epsilon = dx.load("m.yaml"), ("--epsilon", "9/10")
    assert cli("sanity", "m.yaml", *epsilon).status == 1
    assert cli("sanity", "m.yaml", *epsilon, "--repair", "-o", "./m.yaml").status == 0
    assert cli("sanity", "m.yaml", *epsilon).status == 0
    assert dx.load("m.yaml").with_advisor(before.advisor) == before


def test_a_file_that_starts_with_many_names_is_recognised(tmp_path):
    mdp = dx.MDP({"s" * 2**21: {"a": "t"}}, absorbing=["t"])
    dx.save(mdp, path := tmp_path / "m.drn")
    dx.save(mdp, path)
    assert dx.load(path) == mdp


def test_an_empty_file_is_free(cli):
    Path("made-by-mktemp.json").touch()
    assert cli("convert", "example:two_doors", "made-by-mktemp.json").status == 0
