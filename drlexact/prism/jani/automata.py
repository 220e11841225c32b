"""One automaton of a JANI model: its locations, variables and edges."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from drlexact.errors import InputError, located, unknown
from drlexact.inputs.documents import Numeral
from drlexact.model.names import require_distinct
from drlexact.prism.conventions import require_discrete
from drlexact.prism.jani.edges import (
    Assignment,
    Edge,
    assignments_in,
)
from drlexact.prism.jani.order import storm_order
from drlexact.prism.jani.syntax import Json, member, objects_in, wrapped_in
from drlexact.prism.jani.variables import Declared, declare_functions
from drlexact.prism.language.expressions import (
    TRUE,
    ZERO,
    Expression,
    apply,
    constant,
)
from drlexact.prism.language.program import (
    Variable,
)
from drlexact.prism.language.scope import Scope


class Automaton:
    """One element of the system, with variables of its own."""

    def __init__(self, written: Json, name: str, scope: Scope, declared: Declared) -> None:
        self._written, self._name, self._scope = written, name, Scope(scope)
        self._declared = declared
        self._locations = [member(item, "name", str) for item in objects_in(written, "locations")]
        require_distinct("location", self._locations)
        self._numbers = {location: number for number, location in enumerate(self._locations)}
        self._location = ZERO
        if len(self._locations) > 1:
            location = Variable(f"_loc_{name}", 0, len(self._locations) - 1)
            self._location = declared.add(location, None)
        declare_functions(written, self._scope)
        declared.declare(written, self._scope, f"{name}_", [written])
        starts = map(self._is_at, member(written, "initial-locations", list))
        restriction = self._scope.condition(wrapped_in(written, "restrict-initial", True))
        declared.initial += [apply("|", *starts), restriction]

    def _number(self, location: Any) -> Expression:
        if not isinstance(location, str) or location not in self._numbers:
            raise unknown("location", location, self._locations)
        return constant(self._numbers[location])

    def _is_at(self, location: Any) -> Expression:
        return apply("=", self._location, self._number(location))

    def location_values(self) -> Iterator[Assignment]:
        """The values that locations give to transient variables."""
        for item in objects_in(self._written, "locations"):
            with located(f"automaton {self._name}, location {item['name']}"):
                for made in assignments_in(item, "transient-values", self._scope, self._declared):
                    yield made._replace(applies=apply("&", self._is_at(item["name"]), made.applies))

    def edges(
        self, actions: Sequence[str], before_step: Callable[[Expression], Expression]
    ) -> dict[str, list[Edge]]:
        """By action. The silent one has the empty name."""
        ranks = {action: rank for rank, action in enumerate(("", *actions))}
        by_location: dict[str, list[tuple[str, Edge]]] = {name: [] for name in self._locations}
        for number, item in enumerate(objects_in(self._written, "edges"), 1):
            with located(place := f"automaton {self._name}, edge {number}"):
                if (action := member(item, "action", str) if "action" in item else "") not in ranks:
                    raise unknown("action", action, actions)
                if "rate" in item:
                    require_discrete("ma")
                if "priority" in item:
                    raise InputError("the JANI feature 'edge-priorities' cannot be read")
                guard = self._scope.condition(wrapped_in(item, "guard", True))
                guard = apply("&", self._is_at(item.get("location")), before_step(guard))
                shared = assignments_in(item, "assignments", self._scope, self._declared)
                destinations = [
                    (before_step(self._probability(own)), shared + self._assignments(own))
                    for own in objects_in(item, "destinations")
                ]
                if not destinations:
                    raise InputError("there is no destination")
                by_location[item["location"]].append((action, Edge(place, guard, destinations)))
        found: dict[str, list[Edge]] = {action: [] for action in ranks}
        for own in by_location.values():
            for position in storm_order([ranks[action] for action, _ in own]):
                action, edge = own[position]
                found[action].append(edge)
        return found

    def _probability(self, destination: Json) -> Expression:
        return self._scope.number(wrapped_in(destination, "probability", Numeral(1)))

    def _assignments(self, item: Json) -> list[Assignment]:
        made = assignments_in(item, "assignments", self._scope, self._declared)
        target = self._number(item.get("location"))
        if not self._location.is_constant:
            made.append(Assignment(0, self._location.value, target, TRUE))
        return made
