"""The automata of a JANI model, and their edges as commands.

A destination's assignments run in the order of their indices, each group seeing the results of
those before it. Substitution turns them into one simultaneous update.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, product
from math import prod
from operator import attrgetter
from typing import Any, NamedTuple

from drlexact.errors import InputError, LimitError, located, unknown
from drlexact.inputs.documents import Numeral
from drlexact.inputs.names import require_distinct
from drlexact.prism.conventions import require_discrete
from drlexact.prism.jani.document import Json, expression_in, member, objects_in, wrapped_in
from drlexact.prism.jani.storm_order import storm_order
from drlexact.prism.jani.variables import Declared, declare_functions
from drlexact.prism.language.expressions import (
    TRUE,
    ZERO,
    Expression,
    apply,
    constant,
    fault,
    substituted,
)
from drlexact.prism.language.program import Branch, Command, Variable
from drlexact.prism.language.scope import Scope, out_of_bounds

_MAX_COMBINATIONS = 100_000
_index = attrgetter("index_")


class Assignment(NamedTuple):
    index_: int
    name: str
    value: Expression
    applies: Expression  # An assignment to `a[i]` applies to the element that `i` picks.


class JaniEdge(NamedTuple):
    place: str
    guard: Expression
    destinations: Sequence[tuple[Expression, list[Assignment]]]  # each with its probability


def assignments_in(owner: Json, key: str, scope: Scope, declared: Declared) -> list[Assignment]:
    found: list[Assignment] = []
    for item in objects_in(owner, key):
        index = scope.integer(expression_in(item, "index")) if "index" in item else 0
        target = scope.resolve(expression_in(item, "ref"))
        read = scope.resolve if target.variables & declared.defaults.keys() else scope.stored
        parts = _scalar_assignments(target, read(expression_in(item, "value")), TRUE, declared)
        found += (Assignment(index, *part) for part in parts)
    return found


def _scalar_assignments(
    target: Expression, value: Expression, applies: Expression, declared: Declared
) -> Iterator[tuple[str, Expression, Expression]]:
    value.expect(target.kind)
    if target.symbol == "variable":
        yield target.value, value, applies
    elif target.symbol == "array":
        if len(value.operands) > len(target.operands):
            raise InputError("an array can grow only by being assigned a list of its elements")
        blanks = map(declared.blank, target.operands[len(value.operands) :])
        for element, own in zip(target.operands, (*value.operands, *blanks)):
            yield from _scalar_assignments(element, own, applies, declared)
    elif target.symbol == "?":
        conditions, elements = target.operands[:-1:2], target.operands[1::2]
        # An index outside the array must be an error, so the first element's condition checks that.
        picks_any = apply("?", apply("|", *conditions), constant(True), out_of_bounds(applies))
        for place, (condition, element) in enumerate(zip(conditions, elements)):
            picks = condition if place else apply("=", condition, picks_any)
            yield from _scalar_assignments(element, value, apply("&", applies, picks), declared)
    else:
        raise InputError(
            target.value if target.symbol == "fault" else "only a variable can be assigned"
        )


def participants(edges: Sequence[Sequence[JaniEdge]], declared: Declared) -> list[list[Command]]:
    """Commands for automata that move together. Those that affect each other become one."""
    found = []
    for group in _groups(edges):
        count = prod(sum(len(edge.destinations) for edge in own) for own in group)
        if len(group) > 1 and count > _MAX_COMBINATIONS:
            raise LimitError(
                f"automata that pass values have over {_MAX_COMBINATIONS:,} joint destinations"
            )
        found.append([_command(joined, declared) for joined in product(*group)])
    return found


def _groups(edges: Sequence[Sequence[JaniEdge]]) -> Iterator[Sequence[Sequence[JaniEdge]]]:
    """Groups of automata that affect no other group. Each is consecutive, to keep Storm's order."""
    made = [[a for edge in own for _, some in edge.destinations for a in some] for own in edges]
    first_writes = [
        {a.name: a.index_ for a in sorted(own, key=_index, reverse=True)} for own in made
    ]

    def affects(writer: int, other: int) -> bool:
        writes = first_writes[writer]
        return any(
            a.name in writes
            or any(
                writes[v] < a.index_
                for v in (a.value.variables | a.applies.variables) & writes.keys()
            )
            for a in made[other]
        )

    start = end = 0
    for this in range(len(edges)):
        later = range(end + 1, len(edges))
        end = max((k for k in later if affects(this, k) or affects(k, this)), default=end)
        if this == end:
            yield edges[start : end + 1]
            start = end = end + 1


def _command(edges: Sequence[JaniEdge], declared: Declared) -> Command:
    branches = []
    for destinations in product(*(edge.destinations for edge in edges)):
        values = _results([a for _, made in destinations for a in made], declared)
        branches.append(
            Branch(
                apply("*", *(probability for probability, _ in destinations)),
                tuple(item for item in values.items() if item[0] not in declared.defaults),
                tuple(item for item in values.items() if item[0] in declared.defaults),
            )
        )
    guard = apply("&", *(edge.guard for edge in edges))
    return Command(" with ".join(edge.place for edge in edges), guard, branches)


def _results(assignments: list[Assignment], declared: Declared) -> dict[str, Expression]:
    """The last value of each assigned variable, in terms of the state before the step."""
    results: dict[str, Expression] = {}
    for _, group in groupby(sorted(assignments, key=_index), _index):
        before = declared.defaults | results
        taken: dict[str, Expression] = {}
        for _, name, value, applies in group:
            value, applies = substituted(value, before), substituted(applies, before)
            if applies is TRUE and name not in taken:
                results[name], taken[name] = value, TRUE
                continue
            old = results.get(name) or before.get(name) or declared.by_name[name].expression
            clash = apply("&", applies, taken.get(name, constant(False)), apply("!=", value, old))
            twice = fault(f"one step assigns two values to {name}", value.kind)
            results[name] = apply("?", clash, twice, applies, value, old)
            taken[name] = apply("|", applies, taken.get(name, applies))
    return results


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
    ) -> dict[str, list[JaniEdge]]:
        """By action. The silent one has the empty name."""
        ranks = {action: rank for rank, action in enumerate(("", *actions))}
        by_location: dict[str, list[tuple[str, JaniEdge]]] = {name: [] for name in self._locations}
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
                by_location[item["location"]].append((action, JaniEdge(place, guard, destinations)))
        found: dict[str, list[JaniEdge]] = {action: [] for action in ranks}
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
