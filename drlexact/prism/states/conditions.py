"""Conditions on a model that has been built, such as `"done" & x<3`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from threading import Lock

import numpy as np

from drlexact.errors import InputError, located, quoted
from drlexact.exact.rationals import Indices, Mask
from drlexact.inputs.syntax import SyntaxParser
from drlexact.prism.language.expressions import Expression, nesting_limited
from drlexact.prism.language.grammar import PRISM
from drlexact.prism.language.program import Variable
from drlexact.prism.language.scope import Scope
from drlexact.prism.states.evaluation import holds_in
from drlexact.prism.states.valuations import BitLayout, Valuations

_VALUE = re.compile(r"=(?:-?[0-9]+|true|false)(?=,|$)")
_resolving = Lock()  # A scope keeps what it has worked out, and models are shared among threads.


def flag(label: str) -> Variable:
    """Each label that a condition uses becomes one more Boolean variable."""
    return Variable(f'"{label}"', is_bool=True)


@dataclass(frozen=True, eq=False)
class StateVariables:
    """The values of the variables in each state, and the names that the model's file defines.

    `is_cut` says that the search stopped at a property's goal, so that there may be more states.
    """

    states: Valuations
    scope: Scope
    is_cut: bool = False

    @classmethod
    def none(cls, count: int) -> "StateVariables":
        """For a model that has only labels."""
        return cls(BitLayout([]).packed((), count), Scope())

    def where(self, expression: str, labels: Mapping[str, Indices]) -> Mask:
        """The states in which an expression in PRISM's syntax holds."""
        scope = Scope(self.scope, labels={label: flag(label).expression for label in labels})
        with located(quoted(expression)):
            with _resolving, nesting_limited():
                parser = SyntaxParser(expression, PRISM)
                syntax = parser.expression()
                if parser.peek().text == ",":
                    raise InputError("no state has this name; to join conditions, write & or |")
                parser.expect("")
                condition = scope.condition(syntax)
            return self.holds(condition, labels)

    def may_lie_past_goal(self, name: str) -> bool:
        return self.is_cut and _VALUE.sub("", name).split(",") == list(self.states.layout.slots)

    def holds(self, condition: Expression, labels: Mapping[str, Indices]) -> Mask:
        """The states that meet a condition in which each label stands as its `flag`."""
        used = {flag(k): labels[k] for k in labels if flag(k).name in condition.variables}
        return holds_in(self._with(used), condition)

    def _with(self, flags: Mapping[Variable, Indices]) -> Valuations:
        if not flags:
            return self.states
        count, slots = len(self.states), self.states.layout.slots
        layout = BitLayout([*(slot.variable for slot in slots.values()), *flags])
        # A label may also hold in an added start state, which has no values.
        columns = [
            (f.name, np.bincount(states, minlength=count)[:count]) for f, states in flags.items()
        ]
        return layout.packed(chain(columns, ((n, self.states.column(n)) for n in slots)), count)
