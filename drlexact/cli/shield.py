"""The command that writes a shield's table of losses."""

from argparse import Namespace

import drlexact as dx
from drlexact.cli.arguments import (
    MODEL_HELP,
    Commands,
    add_output,
    add_reading,
    given_keywords,
    model_or_class,
)
from drlexact.cli.output import Output
from drlexact.errors import located


def register(commands: Commands) -> None:
    parser = commands.add("shield", "what a learner may do, and what that guarantees", _shield)
    add = parser.add_argument
    add("models", metavar="MODEL_OR_CLASS", nargs="+", help=f"{MODEL_HELP}; several make a class")
    add("--budget", metavar="D", help="let the losses of an episode add up to D (default: 0)")
    add("--min-loss", metavar="D", help="in place of a budget, let every step lose up to D")
    add("--belief", metavar="NAME", action="append", help="shield only for these hypotheses")
    add_output(parser, "write the table of losses and its rule, as .json or .yaml")
    add_reading(parser, advised=False)
    parser.excludes("--budget", "--min-loss")


def _shield(options: Namespace) -> Output:
    subject = model_or_class(options)
    with located(", ".join(options.models)):
        shield = dx.shield(subject, **given_keywords(options, "belief", "budget", "min_loss"))
        output = Output.of(shield, options.json, subject.notes)
    if options.output is not None:
        dx.save(shield.to_json(), options.output, force=options.force)
    return output
