"""The values that the user gives to the constants that a file leaves open."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gmpy2 import mpq

from drlexact import build
from drlexact.errors import InputError, Option, located, unknown
from drlexact.inputs.assignments import assignments
from drlexact.inputs.numbers import parameter
from drlexact.inputs.syntax import SyntaxParser
from drlexact.prism.language.expressions import Expression, constant, fault, value_of
from drlexact.prism.language.grammar import PRISM
from drlexact.prism.language.scope import Scope, typed


def given_constants(
    constants: str | Mapping[str, Any] | None, scope: Scope
) -> dict[str, Expression]:
    """The values in a mapping, or in a text such as `K=2,reset=false`, for the model of `scope`."""
    with located(Option("constants")):
        pairs = assignments(constants or {}, "constant").items()
    return {name: _value(f"the constant {name}", value, scope) for name, value in pairs}


def _value(place: str, value: Any, scope: Scope) -> Expression:
    if isinstance(value, bool | np.bool_):
        return constant(bool(value))
    if not isinstance(value, str):
        return constant(mpq(parameter(place, value)))
    with located(place):
        parser = SyntaxParser(value.lower(), PRISM)
        expression = Scope(doubts_decimals=scope.doubts_decimals).resolve(parser.expression())
        parser.expect("")
        return constant(value_of(expression))


def define_constants(
    scope: Scope,
    types: Mapping[str, str | None],
    given: Mapping[str, Expression],
    optional: Collection[str],
) -> None:
    """Declare the open constants, which have these `types`. The `optional` may lack a value."""
    for name in given:
        if name not in types:
            raise unknown("open constant", name, types)
    if missing := [name for name in types if name not in given and name not in optional]:
        hint = ",".join(f"{name}=…" for name in missing)
        cause = "the file leaves constants without a value: give ", Option("constants", hint)
        if all(types[name] == "real" for name in missing):
            raise build.parameters.OpenParametersError(
                *cause, ", or ask about a whole range with `regions`"
            )
        raise InputError(*cause)
    for name in optional:
        if name not in given:
            lack = f"the constant {name} of the properties has no value"
            scope.declare(name, fault(lack, "bool" if types[name] == "bool" else "number"))
    for name, value in given.items():
        with located(f"the constant {name}"):
            scope.declare(name, typed(value, types[name]))
