import os
import subprocess
import sys
from argparse import _AppendAction, _SubParsersAction

import pytest

import drlexact as dx
from drlexact.cli.main import parser
from tests.families import make


def test_traps_leads_with_the_answer(cli):
    run = cli("traps", "gym:FrozenLake-v1", "--terminal", "hold")
    assert run.out.startswith("Gain 14/17 from 0; 29 trap actions")
    assert run.err.count("rounded numbers") == 1


@pytest.mark.parametrize("name", dx.list_examples().examples)
def test_every_example_has_a_sane_advisor(cli, name):
    extra = ("--constants", "p=2/3") if name == "frozen_lake_slip" else ()
    if not extra and isinstance(loaded := dx.load_any(f"example:{name}"), dx.HypothesisClass):
        extra = ("--hypothesis", next(iter(loaded)))
    assert cli("sanity", f"example:{name}", *extra).status == 0


def test_large_models_print_briefly_and_json_is_whole(cli):
    dx.save(mdp := make("garnet", 300), "big.drn")
    text = cli("analyze", "big.drn").out
    assert len(text) < 3000 and "≈" in text and "280 more" in text
    assert cli("analyze", "big.drn", "--json").json["gain"]["299"] == str(
        dx.analyze(mdp).gain["299"]
    )


def test_names_cannot_steer_the_terminal(cli):
    name = "\x1b[2J[bold]x"
    dx.save(dx.MDP({name: {name: name, "b": "p"}}, {name: 1}, absorbing=["p"]), "m.json")
    for command in (
        ["analyze"],
        ["traps"],
        ["threshold"],
        ["values", "--symbolic"],
        ["traps", "--from", name + "y"],
    ):
        run = cli(*command, "m.json")
        assert "\x1b" not in run.out + run.err
    assert "\\x1b[2J[bold]x" in cli("analyze", "m.json").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("analyze missing.json", "missing.json: cannot read it"),
        ("analyze example:frozen_lak", "did you mean 'frozen_lake'"),
        ("analyze example:two_doors --terminal hold", "--terminal does not apply"),
        ("analyze example:two_doors_class", "--hypothesis"),
        ("analyze gym:CartPole-v1", "not tabular"),
        ("values example:two_doors", "--gamma"),
        ("values example:two_doors --gamma 1", "below 1"),
        ("values example:two_doors --laurent 1e9", "limited to order"),
        ("explain example:two_doors s1 c", "unknown action 'c'"),
        ("sanity example:two_doors --repair -o x.json", "needs --epsilon"),
        ("sanity example:two_doors --repair -o x.json --epsilon 1", "no ε-sane advisor exists"),
        ("regret example:two_doors", "this is one model"),
        (
            "simulate example:two_doors_class --truth a_saf --steps 5 -o t.jsonl",
            "did you mean 'a_safe'",
        ),
        ("convert example:two_doors nowhere/x.json", "cannot write it"),
        ("report example:two_doors -o x.pdf", "must end in"),
    ],
)
def test_bad_usage_exits_2_and_writes_nothing(cli, arguments, cause):
    run = cli(*arguments.split())
    assert (run.status, run.out, os.listdir()) == (2, "", [])
    assert cause in run.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("analyze M --force", "--force goes with -o"),
        ("analyze M --write policy", "--write goes with -o"),
        ("analyze M -o p.json --jobs 2", "--jobs has no effect with -o"),
        ("traps M --jobs 2", "--jobs has no effect on one model"),
        ("analyze gym:FrozenLake-v1 --env-arg a=1 --env-arg a=2", "'a' is given twice"),
        ("traps M --advisor a.json", "--advisor"),
        ("threshold M --advisor a.json", "--advisor"),
        ("sanity M --margin 1/9", "--margin goes with --repair"),
        ("sanity M --confidence 0.9", "--confidence does not apply"),
        ("sanity M --log l.csv --jobs 1", "--jobs has no effect with --log"),
        ("values M --gamma 1/2 --advisor a.json", "--advisor goes with --policy"),
        ("values M --laurent 1 --policy advisor", "--policy has no effect with --laurent"),
        ("values M --latex", "--latex goes with --symbolic"),
        ("values M --symbolic --latex s1 --json", "no effect with --json"),
        ("regions example:frozen_lake_slip --advisor-only --epsilon=", "--epsilon has no effect"),
        ("oracle answers M a.json --gamma 1/2 --require blackwell", "--require has no effect"),
        ("oracle vectors -o=", "name is empty"),
        ("report M -o p.html --seed 0", "--seed has no effect"),
        ("report M -o p.html --allow-insane", "--allow-insane has no effect"),
        ("report M -o p.html --jobs 2", "--jobs or --scheduler has no effect"),
        ("report M -o p.dot --epsilon 1/9", "--epsilon has no effect on the figure 'diagram'"),
        ("report M_class -o p.svg --effort 2", "--effort has no effect on the figure 'beliefs'"),
        ("report M_class -o p.svg --figure regret --steps 9", "--steps has no effect"),
        ("report M_class -o p.html --statistical --budget 9", "--budget has no effect"),
    ],
)
def test_an_option_that_has_no_effect_is_an_error(cli, arguments, cause):
    run = cli(*arguments.replace("M", "example:two_doors").split())
    assert (run.status, run.out, os.listdir()) == (2, "", [])
    assert cause in run.err


def commands_of(command):
    groups = [action for action in command._actions if isinstance(action, _SubParsersAction)]
    if not groups:
        return [command]
    return [leaf for child in groups[0].choices.values() for leaf in commands_of(child)]


def test_no_command_takes_an_option_with_one_value_twice(capsys):
    options = [
        (command, action.option_strings[0], next(iter(action.choices or "1")))
        for command in commands_of(parser())
        for action in command._actions
        if action.option_strings and action.nargs != 0 and not isinstance(action, _AppendAction)
    ]
    assert len(options) > 100
    for command, flag, value in options:
        with pytest.raises(SystemExit):
            command.parse_args([flag, value, flag, value])
        assert "given twice" in capsys.readouterr().err, (command.prog, flag)


def test_repair_then_certify_then_verify(cli):
    model = "example:cliff_walk"
    assert cli("sanity", model, "--epsilon", "1/3").status == 1
    assert cli("sanity", model, "--epsilon", "1/3", "--repair", "-o", "fixed.csv").status == 0
    assert (
        cli("certify", model, "--advisor", "fixed.csv", "--epsilon", "1/3", "-o", "c.json").status
        == 0
    )
    assert cli("verify", model, "c.json", "--advisor", "fixed.csv", "--json").json["valid"]
    assert cli("verify", "example:frozen_lake", "c.json").status == 1


def test_a_small_job_imports_nothing_heavy():
    script = (
        "import sys; from drlexact.cli.main import main; main(['analyze', 'example:frozen_lake']);"
        "heavy = 'sympy', 'mpmath', 'networkx', 'rich', 'jinja2', 'matplotlib';"
        "sys.exit(any(module in sys.modules for module in heavy))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_a_check_imports_no_other_reader_or_command(tmp_path):
    model = tmp_path / "coin.pm"
    model.write_text("dtmc module m x : [0..2]; [] x=0 -> 0.5:(x'=1) + 0.5:(x'=2); endmodule")
    command = [sys.executable, "-X", "importtime", "-m", "drlexact", "check", model, "P=? [F x=1]"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0 and "1/2" in run.stdout and "drlexact.solver.chain" in run.stderr
    unused = "build.gym", "files.csv", "build.mappings", "learning", "deadlines.", "numpy.testing."
    assert [name for name in unused if name in run.stderr] == []


def test_an_unexpected_exception_is_no_verdict(cli, monkeypatch):
    monkeypatch.setattr(dx, "load", lambda *arguments, **options: 1 / 0)
    run = cli("sanity", "example:two_doors")
    assert run.status == 2 and "unexpected ZeroDivisionError" in run.err


@pytest.mark.parametrize(
    "usage",
    [
        "certify -o FILE MODEL [options]",
        "oracle COMMAND ...",
        "oracle fuzz (--command 'PROGRAM ARGS' | --python MODULE:FUNCTION) [options]",
    ],
)
def test_the_usage_shows_only_what_is_required(cli, usage):
    command = [word for word in usage.split() if word.isalpha() and word.islower()]
    assert cli(*command, "--help").out.startswith(f"usage: drlexact {usage}\n")
