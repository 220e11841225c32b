"""The command that writes a report, or one of its figures."""

from argparse import Namespace

import drlexact as dx
from drlexact.cli.arguments import (
    MODEL_HELP,
    Commands,
    add_agent,
    add_output,
    add_reading,
    add_workers,
    agent_parameters,
    given_keywords,
    model_or_class,
)
from drlexact.cli.output import Output, Wrote
from drlexact.cli.parametric import add_parameters, ordinary_or_parametric
from drlexact.errors import located
from drlexact.parallel import workers

_SETTINGS = ("figure", "truth", "steps", "seed", "budget", "effort", "statistical", "vary", "force")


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
    add_agent(parser)
    add_parameters(parser)
    add_workers(parser)
    add_reading(parser)


def _subject(options: Namespace) -> "dx.MDP | dx.ParametricMDP | dx.HypothesisClass":
    if len(options.models) > 1:
        return model_or_class(options)
    return ordinary_or_parametric(options.models[0], options, lambda *_: model_or_class(options))


def _report(options: Namespace) -> Output:
    subject = _subject(options)
    keywords = given_keywords(options, *_SETTINGS) | agent_parameters(options)
    with located(", ".join(options.models)), workers(options.jobs, options.scheduler) as executor:
        dx.report(subject, options.output, executor=executor, **keywords)
    return Output.of(Wrote(options.output), options.json, subject.notes)
