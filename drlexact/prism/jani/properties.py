"""The properties in a JANI file."""

from dataclasses import replace
from typing import Any

from drlexact.errors import InputError, unknown
from drlexact.prism.jani.program import Network
from drlexact.prism.jani.syntax import (
    Json,
    UnknownOperatorError,
    expression,
    member,
    objects_in,
)
from drlexact.prism.language import questions
from drlexact.prism.language.expressions import TRUE, Expression
from drlexact.prism.language.program import Program, Question, Reward
from drlexact.prism.language.scope import Scope

_QUERIES = ("Pmin", "Pmax", "Emin", "Emax", "Smin", "Smax")
_PATHS = ("U", "F", "G", "W", "R", "X")
_BOUNDS = (
    "step-bounds", "time-bounds", "reward-bounds", "step-instant", "time-instant", "reward-instants"
)  # fmt: skip
_STATE_SETS = {"initial": "init", "deadlock": "deadlock"}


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

    def question(self, program: Program) -> Question:
        self._scope = Scope(self._network.scope, labels=program.scope.labels)
        query: Any = member(self._written, "expression", dict)
        function = "values"
        if query.get("op") == "filter":
            states, function = member(query, "states", object), member(query, "fun", str)
            query = member(query, "values", object)
            if not isinstance(query, dict):
                raise questions.refusal("it asks for no probability or expectation")
            if query.get("op") in _QUERIES:
                questions.require_plain_filter(function)
            if not (isinstance(states, dict) and states.get("op") == "initial"):
                raise questions.refusal("its filter is over other states than the initial ones")
        return replace(self._query(query), filter=function)

    def _query(self, query: Json) -> Question:
        if (symbol := str(query.get("op"))) not in _QUERIES:
            is_comparison = symbol in ("<", "≤", ">", "≥", "=", "≠")
            cause = questions.COMPARES if is_comparison else "it is not one P, E or S operator"
            raise questions.refusal(cause)
        _require_unbounded(query)
        minimize = symbol.endswith("min")
        if symbol.startswith("P"):
            return self._probability(member(query, "exp", object), minimize)
        value = self._resolved(member(query, "exp", object))
        if symbol.startswith("S"):
            if value.kind == "bool":
                return questions.share_of_time(self._network.in_state(value), minimize)
            return Question(minimize, reward=self._reward(value, query, is_average=True))
        if "reach" not in query:
            raise questions.refusal(questions.NO_GOAL)
        reward = self._reward(value, query, is_average=False)
        return Question(minimize, self._condition(query, "reach"), reward=reward)

    def _probability(self, path: Any, minimize: bool) -> Question:
        if not isinstance(path, dict) or path.get("op") not in ("U", "F", "G"):
            raise questions.refusal(questions.OTHER_PATH)
        _require_unbounded(path)
        if path["op"] == "G":
            return questions.always(self._condition(path, "exp"), minimize)
        if path["op"] == "F":
            return questions.until(TRUE, self._condition(path, "exp"), minimize)
        before, goal = self._condition(path, "left"), self._condition(path, "right")
        return questions.until(before, goal, minimize)

    def _reward(self, value: Expression, query: Json, *, is_average: bool) -> Reward:
        kinds = member(query, "accumulate", list) if "accumulate" in query else []
        if any(kind not in ("steps", "exit") for kind in kinds):
            raise questions.refusal(
                "it accumulates a reward over time, and the model has only steps"
            )
        if not (kinds or is_average):
            raise questions.refusal("it accumulates nothing, and asks for a value at the goal")
        on_exit = "exit" in kinds or not kinds
        return self._network.reward(
            value.expect("number"), on_exit=on_exit, on_steps="steps" in kinds
        )

    def _condition(self, owner: Json, key: str) -> Expression:
        return self._network.in_state(self._resolved(member(owner, key, object)).expect("bool"))

    def _resolved(self, written: Any) -> Expression:
        if isinstance(written, dict) and str(written.get("op")) in _STATE_SETS:
            return self._scope.label(_STATE_SETS[written["op"]])
        try:
            return self._scope.resolve(expression(written))
        except UnknownOperatorError as error:
            if error.symbol in (*_QUERIES, "filter", "∀", "∃"):
                raise questions.refusal(questions.NESTED) from None
            if error.symbol in _PATHS:
                raise questions.refusal(questions.OTHER_PATH) from None
            raise


def _require_unbounded(written: Json) -> None:
    if any(written.get(key) not in (None, []) for key in _BOUNDS):
        raise questions.refusal(questions.BOUNDED)
