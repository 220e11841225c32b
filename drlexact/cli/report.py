"""The command that writes a report, or one of its figures."""

from argparse import Namespace

import drlexact as dx
from drlexact.cli.arguments import (
    MODEL_HELP,
    QUESTION_FLAGS,
    Commands,
    add_agent,
    add_output,
    add_reading,
    add_workers,
    agent_parameters,
    given_keywords,
    model_or_class,
    reading,
)
from drlexact.cli.output import Output, Wrote
from drlexact.cli.parametric import add_parameters, ordinary_or_parametric
from drlexact.cli.tradeoff import add_constraint
from drlexact.errors import InputError, located
from drlexact.parallel import workers

_SETTINGS = ("figure", "truth", "steps", "seed", "budget", "effort", "statistical", "vary", "force")
_FRONT = ("bad", "cost", "at_most", "corners")
_QUESTION = (*QUESTION_FLAGS, "advisor")


def register(commands: Commands) -> None:
    parser = commands.add("report", "write a page to explore, or one picture", _report)
    add = parser.add_argument
    add("models", metavar="MODEL_OR_CLASS", nargs="+", help=f"{MODEL_HELP}; several make a class")
    add_output(parser, ".html; or .svg, .png or .dot for one figure", required=True)
    add(
        "--figure",
        metavar="NAME",
        help="diagram, map or values; with parameters, regions; for a class, beliefs or regret",
    )
    add("--truth", metavar="NAME", help="the true hypothesis in the run that is plotted")
    add("--steps", metavar="N", help="the length of that run")
    add("--seed", metavar="S", type=int, help="the seed of that run")
    add("--budget", metavar="NODES", help="nodes to expand for each hypothesis, at most")
    add("--effort", metavar="X", help="for a class, allow this many times the default work")
    add("--statistical", action="store_true", help="for a large class, estimate by simulation")
    add("--check", action="store_true", help="answer all properties; --properties alone implies it")
    add_constraint(parser, "mark the best policy of the front whose cost is at most C")
    add("--corners", metavar="N", help="find at most N corners of the front")
    add_agent(parser)
    add_parameters(parser)
    add_workers(parser)
    add_reading(parser)


def _subject(options: Namespace) -> "dx.MDP | dx.ParametricMDP | dx.HypothesisClass":
    if len(options.models) > 1:
        return model_or_class(options)
    return ordinary_or_parametric(options.models[0], options, lambda *_: model_or_class(options))


def _answers(options: Namespace) -> "dx.Answers | None":
    if not (options.check or (options.properties and options.property is None)):
        return None
    if len(options.models) > 1:
        raise InputError("properties are answered for one model, and not for a class")
    keywords = {name: own for name, own in reading(options).items() if name not in _QUESTION}
    return dx.check(options.models[0], **keywords)


def _report(options: Namespace) -> Output:
    keywords = given_keywords(options, *_SETTINGS, *_FRONT) | agent_parameters(options)
    subject: dx.MDP | dx.ParametricMDP | dx.HypothesisClass | dx.Answers
    answers = _answers(options)
    if answers is not None and not any(map(vars(options).get, (*_QUESTION, *_FRONT, "epsilon"))):
        subject = answers
    else:
        if options.property is None:
            options.properties = None  # The file is then no part of the model's question.
        subject, keywords["answers"] = _subject(options), answers
    with located(", ".join(options.models)), workers(options.jobs, options.scheduler) as executor:
        dx.report(subject, options.output, executor=executor, **keywords)
    return Output.of(Wrote(options.output), options.json, subject.notes)
