"""The meaning of a property in a JANI file."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gmpy2 import mpq

from drlexact.build.starts import unused_name
from drlexact.errors import InputError, unknown
from drlexact.prism.jani.document import (
    Json,
    UnknownOperatorError,
    expression,
    member,
    objects_in,
)
from drlexact.prism.jani.network import Network
from drlexact.prism.language.expressions import ONE, TRUE, Expression
from drlexact.prism.language.program import Program, Reward
from drlexact.prism.language.scope import Scope
from drlexact.prism.properties import forms
from drlexact.questions.properties import Measure, Property

_OPERATORS = ("Pmin", "Pmax", "Emin", "Emax", "Smin", "Smax")
_PATHS = ("U", "F", "G", "W", "R", "X")
_ACCUMULATIONS = ("steps", "exit", "time")
_COMPARISONS = {"<": "<", "≤": "<=", ">": ">", "≥": ">=", "=": "=", "≠": "!="}
_FILTERS = {"values": "state", "∀": "forall", "∃": "exists"}
_TIMED = "it is bounded in time, and no time passes in this model; count steps instead"


class JaniReader:
    """Reads the properties of one network.

    Attributes:
        rewards: The reward structures that those properties have defined.
    """

    def __init__(self, network: Network, program: Program) -> None:
        self._network, self._program = network, program
        labels = program.scope.labels
        self._scope = Scope(network.scope)
        self._scope.labels |= {"initial": program.initial, "deadlock": labels["deadlock"]}
        self.rewards: dict[str, Callable[[], Reward]] = {}

    def read(self, written: Json) -> Property[Expression]:
        query: Any = member(written, "expression", object)
        if _symbol(query) != "filter":
            return self._unfiltered(query)
        function, inner = (
            member(query, "fun", str),
            self._unfiltered(member(query, "values", object)),
        )
        is_initial = _symbol(member(query, "states", object)) == "initial"
        states = None if is_initial else self._condition(query, "states")
        return forms.filtered(inner, _FILTERS.get(function, function), states)

    def _unfiltered(self, query: Any) -> Property[Expression]:
        if _symbol(query) != "Multi":
            return Property((self._compared(query),))
        if member(query, "type", str) != "tradeoff":
            raise InputError("its objectives are ranked, and only a tradeoff is answered")
        return forms.multi(list(map(self._objective, objects_in(query, "properties"))))

    def _objective(self, written: Json) -> Measure[Expression]:
        measure = self._compared(member(written, "exp", object))
        return replace(measure, minimize=written["opt"] == "min") if "opt" in written else measure

    def _compared(self, query: Any) -> Measure[Expression]:
        if (symbol := _symbol(query)) in _OPERATORS:
            return self._measure(query, symbol.endswith("min"))
        if symbol in ("∀", "∃"):
            raise InputError(forms.PATHS_ONLY)
        if order := _COMPARISONS.get(symbol):
            for value, bound in (("left", "right"), ("right", "left")):
                if _symbol(member(query, value, object)) in _OPERATORS:
                    measure = self._compared(query[value])
                    return forms.compared(measure, order, self._number(query, bound))
                order = forms.MIRRORED[order]
        raise InputError("it is not one P, E or S operator, or a comparison of one with a number")

    def _measure(self, query: Json, minimize: bool) -> Measure[Expression]:
        if query["op"].startswith("P"):
            return self._probability(member(query, "exp", object), minimize)
        if query["op"].startswith("E"):
            return self._expectation(query, minimize)
        if self._resolved(query, "exp").kind == "bool":
            return Measure("share", minimize, goal=self._condition(query, "exp"))
        return Measure("average", minimize, reward=self._structure(query, ["exit", "steps"]))

    def _probability(self, path: Any, minimize: bool) -> Measure[Expression]:
        match _symbol(path):
            case "X":
                return forms.next_step(self._condition(path, "exp"), minimize)
            case "G":
                measure = forms.always(self._condition(path, "exp"), minimize)
            case "F":
                measure = forms.until(TRUE, self._condition(path, "exp"), minimize)
            case "U":
                before, goal = self._condition(path, "left"), self._condition(path, "right")
                measure = forms.until(before, goal, minimize)
            case _:
                raise InputError(forms.LTL)
        if path.get("time-bounds"):
            raise InputError(_TIMED)
        bounds = self._bounds(path, "step-bounds", None) if path.get("step-bounds") else []
        for own in objects_in(path, "reward-bounds"):
            bounds += self._bounds(own, "bounds", self._counted(own))
        return forms.bounded(measure, bounds)

    def _expectation(self, query: Json, minimize: bool) -> Measure[Expression]:
        if "time-instant" in query:
            raise InputError(_TIMED)
        bounds = [
            forms.Bound("<=", self._number(own, "instant"), self._counted(own))
            for own in objects_in(query, "reward-instants")
        ]
        if "step-instant" in query:
            bounds.append(forms.Bound("<=", self._number(query, "step-instant")))
        if bounds and "reach" in query:
            raise InputError(
                "it has both a goal and an instant, and tools differ on what that means"
            )
        if not query.get("accumulate"):
            if [own.structure for own in bounds] != [None]:
                raise InputError("it accumulates nothing, and asks for a value at no given step")
            return forms.instant(self._structure(query, ["exit"]), bounds[0].limit, minimize)
        reward = self._structure(query, [])
        if "reach" in query:
            return Measure("until", minimize, goal=self._condition(query, "reach"), reward=reward)
        return forms.bounded(Measure("total", minimize, reward=reward), bounds)

    def _bounds(self, owner: Json, key: str, structure: str | None) -> list[forms.Bound]:
        ends = member(owner, key, dict)
        return [
            forms.Bound(
                symbol if ends.get(f"{end}-exclusive") else f"{symbol}=",
                self._number(ends, end),
                structure,
            )
            for end, symbol in (("lower", ">"), ("upper", "<"))
            if end in ends
        ]

    def _counted(self, bound: Json) -> str | None:
        """The reward structure that a bound counts; None if that is 1 for each step."""
        is_each_step = member(bound, "accumulate", list) in (["steps"], ["exit"])
        is_one = self._resolved(bound, "exp") is ONE
        return None if is_each_step and is_one else self._structure(bound, [])

    def _structure(self, owner: Json, default: list[str]) -> str:
        """No time passes in an untimed model, so accumulating over "time" adds nothing."""
        kinds = member(owner, "accumulate", list) if owner.get("accumulate") else default
        for kind in kinds:
            if kind not in _ACCUMULATIONS:
                raise unknown("way to accumulate", kind, _ACCUMULATIONS)
        value = self._resolved(owner, "exp").expect("number")
        reward = self._network.reward(value, on_exit="exit" in kinds, on_steps="steps" in kinds)
        noun = value.value if value.symbol == "variable" else "rewards"
        name = unused_name(f"{noun} ({', '.join(kinds)})", {*self.rewards, *self._program.rewards})
        self.rewards[name] = lambda: reward
        return name

    def _number(self, owner: Json, key: str) -> mpq:
        return forms.rational_of(self._resolved(owner, key))

    def _condition(self, owner: Json, key: str) -> Expression:
        return self._network.in_state(self._resolved(owner, key).expect("bool"))

    def _resolved(self, owner: Json, key: str) -> Expression:
        try:
            return self._scope.resolve(expression(member(owner, key, object)))
        except UnknownOperatorError as error:
            if error.symbol in (*_OPERATORS, "filter", "∀", "∃"):
                raise InputError(forms.NESTED) from None
            if error.symbol in _PATHS:
                raise InputError(forms.LTL) from None
            raise


def _symbol(written: Any) -> str:
    return str(written.get("op")) if isinstance(written, dict) else ""
