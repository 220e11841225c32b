"""The constants, functions and variables that a JANI model declares."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from drlexact.errors import InputError, described, located, quoted
from drlexact.prism.jani.document import Json, expression_in, member, objects_in
from drlexact.prism.language.expressions import (
    FALSE,
    ZERO,
    Expression,
    apply,
    array,
    constant,
    value_of,
    variable,
)
from drlexact.prism.language.program import UNBOUNDED, Variable
from drlexact.prism.language.scope import Definition, Scope


def declare_constants(document: Json, scope: Scope) -> dict[str, str | None]:
    """Declare those that have a value. Gives the others, with their types."""
    types = {}
    for item in objects_in(document, "constants"):
        name = member(item, "name", str)
        with located(f"the constant {name}"):
            type_name = _basic_type(item.get("type"))
            if "value" in item:
                scope.declare(name, Definition(expression_in(item, "value"), None, type_name))
            else:
                types[name] = type_name
    return types


def declare_functions(owner: Json, scope: Scope) -> None:
    for item in objects_in(owner, "functions"):
        name = member(item, "name", str)
        with located(f"the function {name}"):
            parameters = tuple(member(p, "name", str) for p in objects_in(item, "parameters"))
            scope.declare(name, Definition(expression_in(item, "body"), None, None, parameters))


def _basic_type(declared: Any) -> str | None:
    """The type's name, "bool", "int" or "real"; or None for an array."""
    if isinstance(declared, dict) and declared.get("kind") == "array":
        return None
    name = declared.get("base") if isinstance(declared, dict) else declared
    if name not in ("bool", "int", "real"):
        raise InputError(f"expected the type bool, int or real, found {described(name)}")
    return name


def _assigned_values(automata: Iterable[Json]) -> dict[str, list[Any]]:
    """The variables that edges assign, with their values. An array's element adds no value."""
    values: dict[str, list[Any]] = {}
    for edge in (edge for automaton in automata for edge in objects_in(automaton, "edges")):
        for owner in (edge, *objects_in(edge, "destinations")):
            for item in objects_in(owner, "assignments"):
                target = item.get("ref")
                while isinstance(target, dict):
                    target = target.get("exp")
                own = values.setdefault(str(target), [])
                if target is item.get("ref"):
                    own.append(item.get("value"))
    return values


def _length(value: Any, scope: Scope) -> int:
    """The length of an array that is written out, and 0 for any other value."""
    match value:
        case {"op": "av", "elements": list(elements)}:
            return len(elements)
        case {"op": "ac"}:
            return scope.length(expression_in(value, "length"))
    return 0


@dataclass
class Declared:
    """The variables of the whole network. An array is one variable for each element."""

    by_name: dict[str, Variable] = field(default_factory=dict)
    initial: list[Expression] = field(default_factory=list)  # conditions on the initial states
    # A transient variable is no part of the state, and has its default unless it is assigned.
    defaults: dict[str, Expression] = field(default_factory=dict)

    def declare(self, owner: Json, scope: Scope, prefix: str, automata: Iterable[Json]) -> None:
        """A variable that these automata never assign becomes a constant, as in Storm."""
        assigned = _assigned_values(automata)
        for item in objects_in(owner, "variables"):
            name = member(item, "name", str)
            with located(f"the variable {name}"):
                is_transient, start = item.get("transient") is True, None
                if is_transient or item.get("initial-value") is not None:
                    start = scope.resolve(expression_in(item, "initial-value"))
                if start is not None and not is_transient and name not in assigned:
                    scope.declare(name, start)
                    continue
                length = max((_length(value, scope) for value in assigned.get(name, ())), default=0)
                full_name, declared = prefix + name, item.get("type")
                new = self._made(full_name, declared, start, is_transient, scope, length)
                scope.declare(name, new)

    def add(self, new: Variable, start: Expression | None) -> Expression:
        self._require_new(new.name)
        self.by_name[new.name] = new
        if start is not None:
            self.initial.append(new.starts_at(start))
        return new.expression

    def blank(self, element: Expression) -> Expression:
        """What an element holds while its array is too short to have it."""
        if element.symbol != "variable":
            raise InputError("an array of arrays must keep its length")
        if element.kind == "bool":
            return FALSE
        own = self.by_name.get(element.value)
        return constant(own.low if own and own.low != UNBOUNDED[0] else 0)

    def _require_new(self, name: str) -> None:
        if name in self.by_name or name in self.defaults:
            raise InputError(f"two variables have the name {quoted(name)}")

    def _made(
        self,
        name: str,
        declared: Any,
        start: Expression | None,
        is_transient: bool,
        scope: Scope,
        length: int = 0,
    ) -> Expression:
        """An array gets at least `length` elements."""
        if (type_name := _basic_type(declared)) is None:
            if start is None and not length:
                raise InputError("an array needs an initial value, which gives its length")
            starts = () if start is None else start.expect("array").operands
            elements = []
            for place, value in zip_longest(range(max(length, len(starts))), starts):
                own = f"{name}_at_{place}"
                if value is None and is_transient:
                    value = FALSE if _basic_type(declared.get("base")) == "bool" else ZERO
                elements.append(self._made(own, declared.get("base"), value, is_transient, scope))
                if value is None and start is not None:
                    self.initial.append(apply("=", elements[-1], self.blank(elements[-1])))
            return array(elements)
        if is_transient and start is not None:
            start.expect("bool" if type_name == "bool" else "number")
            self._require_new(name)
            self.defaults[name] = constant(value_of(start))
            return variable(name, start.kind)
        if type_name == "real":
            raise InputError("a real variable can be read only if it is transient")
        if type_name == "bool":
            return self.add(Variable(name, is_bool=True), start)
        bounds = declared if isinstance(declared, dict) else {}
        low, high = (
            scope.integer(expression_in(bounds, key)) if key in bounds else default
            for key, default in zip(("lower-bound", "upper-bound"), UNBOUNDED)
        )
        return self.add(Variable(name, low, high), start)
