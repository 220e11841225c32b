"""The PRISM language and JANI.

`modules` reads the one and `jani` the other, into a program of guarded commands (`language`).
Expressions are evaluated exactly in many `states` at once, `search` finds the reachable ones, and
`rows` fills the table. `properties` reads the questions that come with such a model.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from drlexact.build.source import Options, Source
from drlexact.inputs.streams import read_text
from drlexact.prism.jani.document import objects_in, parse_jani
from drlexact.prism.jani.network import Network
from drlexact.prism.language.constants import define_constants, given_constants
from drlexact.prism.language.expressions import constant, nesting_limited
from drlexact.prism.language.program import deadlock
from drlexact.prism.modules.declarations import PrismFile, parse_prism
from drlexact.prism.modules.translation import prism_program
from drlexact.prism.properties.choosing import ChosenProperties
from drlexact.prism.properties.jani import JaniReader
from drlexact.prism.properties.posing import posed, the_property
from drlexact.prism.rows.assembly import source_of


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
        model, chosen = _parsed(path, options)
        # A model checker takes every decimal as written, so for a property they are exact too.
        model.scope.doubts_decimals = chosen is None and not options.literal
        given = given_constants(options.constants, model.scope)
        given |= {name: constant(symbol) for name, symbol in symbols.items()}
        optional = chosen.open_constants if chosen else ()
        define_constants(model.scope, model.open_constants, given, optional)
        program = model.program() if isinstance(model, Network) else prism_program(model)
        if chosen is None:
            return source_of(program, options)
        program.scope.labels.setdefault("init", program.initial)
        program.scope.labels.setdefault("deadlock", deadlock(program.synchronisations))
        jani = JaniReader(model, program) if isinstance(model, Network) else None
        stated = chosen.read(program.scope, program.is_chain, list(program.rewards), jani)
        if options.property is not None:
            the_property(*stated)  # A refusal need not wait for the model to be built.
        source = source_of(program, options, stated, jani.rewards if jani else {})
        return source if options.property is None else posed(source, options)


def _parsed(path: Path, options: Options) -> tuple[Network | PrismFile, ChosenProperties | None]:
    text = read_text(path)
    model = Network(parse_jani(text)) if path.suffix.lower() == ".jani" else parse_prism(text)
    if options.wanted_properties is None:
        return model, None
    own = objects_in(model.document, "properties") if isinstance(model, Network) else ()
    chosen = ChosenProperties(options, path, model.scope, own)
    model.open_constants |= chosen.open_constants
    return model, chosen
