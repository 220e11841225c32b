"""The command that answers a model checker's properties."""

from argparse import Namespace
from dataclasses import replace

import drlexact as dx
from drlexact.cli.arguments import MODEL_HELP, Commands, add_reading, reading
from drlexact.cli.output import Output
from drlexact.errors import as_flags


def register(commands: Commands) -> None:
    parser = commands.add("check", "answer properties written for PRISM or Storm", _check)
    add = parser.add_argument
    add("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_rest(
        "asked",
        metavar="PROPERTY",
        help="a name, a number, or a formula such as 'Pmax=? [ F \"goal\" ]'; by default, all",
    )
    add("--properties", metavar="FILE", help="a file of properties, in place of the model's own")
    add_reading(parser, advised=False, asking=False)


def _check(options: Namespace) -> Output:
    answers = dx.check(options.model, *options.asked, **reading(options))
    spelt = [replace(own, refused=own.refused and as_flags(own.refused)) for own in answers]
    output = Output.of(replace(answers, properties=spelt), options.json)
    return replace(output, is_complete=answers.is_complete)
