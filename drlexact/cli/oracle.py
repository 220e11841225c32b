"""The commands that test another program."""

import importlib
import os
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import drlexact as dx
from drlexact.cli.arguments import Commands, add_output, agent_parameters, listed_names
from drlexact.cli.output import Output, Wrote
from drlexact.cli.tradeoff import add_constraint
from drlexact.errors import InputError, quoted
from drlexact.oracle import options as library


def register(top: Commands) -> None:
    commands = top.group("oracle", "test your own solver or agent")

    answers = commands.on_models("answers", "judge another program's answers", _answers, many=False)
    answers.add_argument("file", metavar="FILE", help="JSON with any of the keys in docs/oracle.md")
    answers.add_argument("--epsilon", metavar="E", help="the ε of a sanity verdict")
    add_constraint(answers, "judge a solver that keeps the cost at most C")
    answers.excludes("--at-most", "--epsilon", "--require")

    trace = commands.on_class("trace", "replay another agent's runs", _trace, parallel=False)
    add = trace.add_argument
    add("traces", metavar="TRACE", nargs="+", help="JSON Lines; several must be independent runs")
    add("--strict", action="store_true", help="demand the reference's own choices")
    about = "how often the test of sampling may blame a correct agent"
    _add_setting(trace, "--false-alarm-rate", "P", library.DEFAULT_FALSE_ALARM_RATE, about)

    vectors = commands.add("vectors", "list or write the suite of test vectors", _vectors)
    add_output(vectors, "write the suite here, and its JSON Schema beside it")

    fuzz = commands.add("fuzz", "run a solver on hard models, and shrink a failure", _fuzz)
    add = fuzz.add_mutually_exclusive_group(required=True).add_argument
    about = "a solver that reads and writes JSON Lines; it is run without a shell"
    add("--command", metavar="'PROGRAM ARGS'", help=about)
    add("--python", metavar="MODULE:FUNCTION", help="a function from a Problem to its answers")
    about = f"test only on models that are: {', '.join(library.ASSUMPTIONS)}"
    fuzz.add_argument("--assume", metavar="A,B", action="append", default=[], help=about)
    fuzz.add_argument("--seed", metavar="S", type=int, default=0, help="the seed of the search")
    _add_setting(fuzz, "--examples", "N", library.DEFAULT_EXAMPLES, "how many models to try")
    _add_setting(
        fuzz, "--max-states", "N", library.DEFAULT_MAX_STATES, "the most states in a model"
    )
    _add_setting(
        fuzz, "--timeout", "SECONDS", library.DEFAULT_TIMEOUT, "how long one answer may take"
    )
    add_output(fuzz, "for a finding's model (default: the first free of finding.json, finding-2…)")

    for parser in (answers, fuzz):
        parser.add_argument("--gamma", metavar="G", help="the γ that the solver works at")
        grades, about = "|".join(library.GRADES[1:]), "what a policy must be, if there is no γ"
        _add_setting(parser, "--require", grades, library.DEFAULT_GRADE, about)
        parser.excludes("--gamma", "--require")
    for parser in (answers, trace, fuzz):
        about = "how far a float may be from the exact value"
        _add_setting(parser, "--tolerance", "T", library.DEFAULT_TOLERANCE, about)


def _add_setting(
    parser: ArgumentParser, flag: str, metavar: str, default: object, about: str
) -> None:
    shown = float(default) if isinstance(default, Fraction) else default
    parser.add_argument(flag, metavar=metavar, default=default, help=f"{about} (default: {shown})")


def _chosen(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("tolerance", *names)}


def _answers(mdp: "dx.MDP", options: Namespace) -> object:
    names = ("gamma", "epsilon", "require", "bad", "cost", "at_most")
    return dx.judge(mdp, options.file, **_chosen(options, *names))


def _trace(hypotheses: "dx.HypothesisClass", options: Namespace) -> object:
    keywords = _chosen(options, "strict", "false_alarm_rate") | agent_parameters(options)
    return dx.check_trace(hypotheses, *options.traces, **keywords)


def _vectors(options: Namespace) -> Output:
    suite = dx.vectors()
    if options.output:
        suite.write(options.output, force=options.force)
    return Output.of(Wrote(options.output) if options.output else suite, options.json)


def _fuzz(options: Namespace) -> Output:
    from drlexact.files.replacing import unused_name
    from drlexact.oracle.fuzzing import ANSWER_SUFFIX, require_process_groups

    require_process_groups()
    solver = options.command if options.python is None else _imported(options.python)
    assumed = listed_names(options.assume)
    output = options.output or unused_name("finding.json", ANSWER_SUFFIX)
    names = ("gamma", "require", "examples", "seed", "max_states", "timeout", "force")
    with tempfile.TemporaryDirectory() as scratch:
        # Otherwise Hypothesis would leave a folder in the working directory.
        os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = scratch
        result = dx.fuzz(solver, assume=assumed, output=output, **_chosen(options, *names))
    return Output.of(result, options.json)


def _imported(reference: str) -> Callable[..., Any]:
    module, _, name = reference.partition(":")
    folder, module = os.path.split(module.removesuffix(".py"))
    sys.path.insert(0, os.path.abspath(folder))
    try:
        function = getattr(importlib.import_module(module), name)
    except Exception as error:  # The user's module can raise anything.
        raise InputError(
            f"--python: cannot load {quoted(reference)}: {type(error).__name__}: {error}"
        ) from None
    if not callable(function):
        raise InputError(f"--python: {quoted(reference)} is not a function")
    return function
