"""The properties in a JANI file."""

from dataclasses import replace
from typing import Any

from drlexact.errors import InputError, unknown
from drlexact.prism.jani.document import (
    Json,
    UnknownOperatorError,
    expression,
    member,
    objects_in,
)
from drlexact.prism.jani.network import Network
from drlexact.prism.language import queries
from drlexact.prism.language.expressions import TRUE, Expression
from drlexact.prism.language.program import Program, Reward, deadlock
from drlexact.prism.language.queries import Query
from drlexact.prism.language.scope import Scope

_QUERIES = ("Pmin", "Pmax", "Emin", "Emax", "Smin", "Smax")
_PATHS = ("U", "F", "G", "W", "R", "X")
_ACCUMULATIONS = ("steps", "exit", "time")
_BOUNDS = ("step-bounds", "time-bounds", "reward-bounds")
_INSTANTS = ("step-instant", "time-instant", "reward-instants")


class JaniProperty:
    """The property with a given name."""

    def __init__(self, network: Network, name: str) -> None:
        items = objects_in(network.document, "properties")
        names = [member(item, "name", str) for item in items]
        if name not in names:
            raise unknown("property", name, names)
        if names.count(name) > 1:
            raise InputError(f"two properties are named {name}")
        self._network, self._written = network, items[names.index(name)]

    def query(self, program: Program) -> Query:
        self._scope = Scope(self._network.scope)
        self._scope.labels["initial"] = program.initial
        self._scope.labels["deadlock"] = deadlock(program.synchronisations)
        query: Any = member(self._written, "expression", dict)
        function = "values"
        if query.get("op") == "filter":
            states, function = member(query, "states", object), member(query, "fun", str)
            query = member(query, "values", object)
            if not isinstance(query, dict):
                raise queries.refusal("it asks for no probability or expectation")
            if query.get("op") in _QUERIES:
                queries.require_plain_filter(function)
            if not (isinstance(states, dict) and states.get("op") == "initial"):
                raise queries.refusal(queries.OTHER_STATES)
        return replace(self._unfiltered(query), filter=function)

    def _unfiltered(self, query: Json) -> Query:
        if (symbol := str(query.get("op"))) not in _QUERIES:
            if symbol in ("<", "≤", ">", "≥", "=", "≠"):
                raise queries.refusal(queries.COMPARES)
            if symbol == "Multi":
                raise queries.refusal(queries.MULTIPLE)
            raise queries.refusal("it is not one P, E or S operator")
        if _has_any(query, _INSTANTS):
            is_summed = query.get("accumulate")
            raise queries.refusal(queries.BOUNDED if is_summed else queries.INSTANT)
        _require_unbounded(query)
        minimize = symbol.endswith("min")
        if symbol.startswith("P"):
            return self._probability(member(query, "exp", object), minimize)
        value = self._resolved(member(query, "exp", object))
        if symbol.startswith("S"):
            if value.kind == "bool":
                return queries.share_of_time(self._network.in_state(value), minimize)
            return Query(minimize, reward=self._reward(value, query, ["exit", "steps"]))
        if "reach" not in query:
            raise queries.refusal(queries.NO_GOAL)
        reward = self._reward(value, query, [])
        return Query(minimize, self._condition(query, "reach"), reward=reward)

    def _probability(self, path: Any, minimize: bool) -> Query:
        if not isinstance(path, dict) or path.get("op") not in ("U", "F", "G"):
            raise queries.refusal(queries.OTHER_PATH)
        _require_unbounded(path)
        if path["op"] == "G":
            return queries.always(self._condition(path, "exp"), minimize)
        if path["op"] == "F":
            return queries.until(TRUE, self._condition(path, "exp"), minimize)
        before, goal = self._condition(path, "left"), self._condition(path, "right")
        return queries.until(before, goal, minimize)

    def _reward(self, value: Expression, query: Json, default: list[str]) -> Reward:
        """No time passes in an untimed model, so accumulating over "time" adds nothing."""
        kinds = member(query, "accumulate", list) if query.get("accumulate") else default
        if not kinds:
            raise queries.refusal("it accumulates nothing, and asks for a value at the goal")
        for kind in kinds:
            if kind not in _ACCUMULATIONS:
                raise unknown("way to accumulate", kind, _ACCUMULATIONS)
        return self._network.reward(
            value.expect("number"), on_exit="exit" in kinds, on_steps="steps" in kinds
        )

    def _condition(self, owner: Json, key: str) -> Expression:
        return self._network.in_state(self._resolved(member(owner, key, object)).expect("bool"))

    def _resolved(self, written: Any) -> Expression:
        try:
            return self._scope.resolve(expression(written))
        except UnknownOperatorError as error:
            if error.symbol in (*_QUERIES, "filter", "∀", "∃"):
                raise queries.refusal(queries.NESTED) from None
            if error.symbol in _PATHS:
                raise queries.refusal(queries.OTHER_PATH) from None
            raise


def _has_any(written: Json, keys: tuple[str, ...]) -> bool:
    return any(written.get(key) not in (None, []) for key in keys)


def _require_unbounded(written: Json) -> None:
    if _has_any(written, _BOUNDS):
        raise queries.refusal(queries.BOUNDED)
