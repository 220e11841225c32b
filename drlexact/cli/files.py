"""The commands that write files, and list what is bundled."""

import json
from argparse import Namespace

import drlexact as dx
from drlexact.cli.arguments import MODEL_HELP, Commands, add_force, add_reading, model_or_class
from drlexact.cli.output import Output, Wrote


def register(commands: Commands) -> None:
    parser = commands.add("convert", "write a model or a class in another format", _convert)
    parser.add_argument(
        "models", metavar="MODEL", nargs="+", help=f"{MODEL_HELP}; several make a class"
    )
    parser.add_argument(
        "output",
        metavar="OUT",
        help="the file to write; its ending, such as .yaml or .drn, decides the format",
    )
    add_force(parser)
    add_reading(parser)

    commands.add("examples", "list the bundled models", _examples)

    parser = commands.add("schema", "print the JSON Schema of native files or of vectors", _schema)
    parser.add_argument(
        "name",
        nargs="?",
        default="model",
        metavar="model|vectors",
        help="which schema (default: model)",
    )


def _convert(options: Namespace) -> Output:
    loaded = model_or_class(options)
    dx.save(loaded, options.output, force=options.force)
    return Output.of(Wrote(options.output), options.json, loaded.notes)


def _examples(options: Namespace) -> Output:
    output = Output.of(dx.list_examples(), options.json)
    if options.json:
        return output
    return Output(f"{output.content}\n\nTry: drlexact traps example:frozen_lake")


def _schema(options: Namespace) -> Output:
    return Output(json.dumps(dx.schema(options.name), indent=2))
