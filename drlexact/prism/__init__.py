"""The PRISM language and JANI.

`modules` reads the one and `jani` the other, into a program of guarded commands (`language`).
Expressions are evaluated exactly in many `states` at once, `search` finds the reachable ones, and
`rows` fills the table.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from drlexact.build.source import Options, Source
from drlexact.errors import InputError, Option, located
from drlexact.inputs.streams import read_text
from drlexact.prism.jani.document import parse_jani
from drlexact.prism.jani.network import Network
from drlexact.prism.jani.properties import JaniProperty
from drlexact.prism.language.constants import define_constants, given_constants
from drlexact.prism.language.expressions import constant, nesting_limited
from drlexact.prism.language.program import deadlock
from drlexact.prism.modules.declarations import PrismFile, parse_prism
from drlexact.prism.modules.properties import PrismProperty
from drlexact.prism.modules.translation import prism_program
from drlexact.prism.rows.assembly import source_of

_SET_BY_A_PROPERTY = ("reward", "goal", "reach", "avoid", "until", "minimize", "within")


def read(path: Path, options: Options) -> Source:
    """The model in a PRISM or JANI file."""
    return read_open(path, options, {})


def open_constants(path: Path, options: Options) -> list[str]:
    """The real constants that have no value, in the file or in `options.constants`."""
    with nesting_limited():
        model, _ = _parsed(path, options)
        given = given_constants(options.constants, model.scope)
    return [
        name for name, kind in model.open_constants.items() if kind == "real" and name not in given
    ]


def read_open(path: Path, options: Options, symbols: Mapping[str, Any]) -> Source:
    """The model with some constants left open, each as one of the `symbols`.

    A symbol must be hashable, and do arithmetic with rationals. It may occur only in probabilities
    and rewards, which are then expressions of its own type.
    """
    with nesting_limited():
        model, asked = _parsed(path, options)
        given = given_constants(options.constants, model.scope)
        given |= {name: constant(symbol) for name, symbol in symbols.items()}
        optional = asked.open_constants if isinstance(asked, PrismProperty) else ()
        define_constants(model.scope, model.open_constants, given, optional)
        program = model.program() if isinstance(model, Network) else prism_program(model)
        if asked is None:
            return source_of(program, options, None)
        program.scope.labels.setdefault("init", program.initial)
        program.scope.labels.setdefault("deadlock", deadlock(program.synchronisations))
        with located("property", options.property):
            query = asked.query(program)
        return source_of(program, options, query)


def _parsed(
    path: Path, options: Options
) -> tuple[Network | PrismFile, JaniProperty | PrismProperty | None]:
    name = None if options.property is None else str(options.property)
    for other in _SET_BY_A_PROPERTY:
        if (
            name is not None
            and (value := getattr(options, other)) is not None
            and value is not False
        ):
            raise InputError("give ", Option("property"), " or ", Option(other), ", not both")
    if path.suffix.lower() == ".jani":
        network = Network(parse_jani(read_text(path)))
        return network, None if name is None else JaniProperty(network, name)
    file = parse_prism(read_text(path))
    return file, None if name is None else PrismProperty(path, file, name)
