"""The meaning of a property in PRISM's syntax."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from gmpy2 import mpq

from drlexact.errors import InputError, located, unknown
from drlexact.inputs.syntax import Syntax
from drlexact.model.rewards import UNNAMED
from drlexact.prism.language.expressions import TRUE, Expression
from drlexact.prism.language.scope import Scope
from drlexact.prism.properties import forms
from drlexact.prism.properties.listing import Formula
from drlexact.prism.properties.parser import PATHS, Operator, grammar_of
from drlexact.questions.properties import Measure, Property


@dataclass(frozen=True)
class FormulaReader:
    """Reads formulas about one model.

    Attributes:
        structures: The names of its reward structures.
        property_names: These may be met where a label is expected.
    """

    scope: Scope
    is_chain: bool
    structures: Sequence[str]
    property_names: Collection[str] = ()

    def read(self, formula: Formula) -> Property[Expression]:
        parser = formula.parser.within(formula.span, grammar_of(self.scope.names))
        with located(formula.file), parser.locating() if formula.file else nullcontext():
            syntax = parser.expression()
            parser.expect("")
            return self._filtered(syntax)

    def _filtered(self, syntax: Syntax) -> Property[Expression]:
        """A filter is a call, or stands in braces after the path, as in `[ F a {x=1}{max} ]`."""
        operators = (node.value for node in syntax.nodes() if node.symbol == "operator")
        braces = [part for operator in operators for part in operator.braces]
        if _is_call(syntax, "filter"):
            if braces:
                raise InputError(forms.NESTED)
            if len(syntax.operands) not in (2, 3) or syntax.operands[0].symbol != "name":
                raise InputError("a filter takes a function, a property and a set of states")
            function, syntax, states = (*syntax.operands, Syntax("bool", value=True))[:3]
        elif len(braces) > 2:
            raise InputError("its braces ask for a range of values; ask for each end on its own")
        elif braces:
            states, function = (*braces, Syntax("name", value="state"))[:2]
        else:
            return self._unfiltered(syntax)
        is_initial = (states.symbol, states.value) == ("label", "init")
        over = None if is_initial else self._condition(states)
        return forms.filtered(self._unfiltered(syntax), str(function.value), over)

    def _unfiltered(self, syntax: Syntax) -> Property[Expression]:
        if not _is_call(syntax, "multi"):
            return Property((self._compared(syntax),))
        return forms.multi([self._compared(own) for own in syntax.operands])

    def _compared(self, syntax: Syntax) -> Measure[Expression]:
        if syntax.symbol == "operator":
            return self._measure(syntax.value, syntax.operands[0])
        if not any(map(self._is_property, syntax.nodes())):
            raise InputError("it has no P, R, T, S or LRA operator")
        if self._is_property(syntax):
            raise InputError(forms.NESTED)
        if (symbol := syntax.symbol) in forms.MIRRORED:
            left, right = syntax.operands
            for value, order, bound in (
                (left, symbol, right),
                (right, forms.MIRRORED[symbol], left),
            ):
                if value.symbol == "operator" and not any(map(self._is_property, bound.nodes())):
                    return forms.compared(self._compared(value), order, self._number(bound))
        raise InputError(forms.COMBINES)

    def _measure(self, operator: Operator, path: Syntax) -> Measure[Expression]:
        policy, nature, comparison = operator.way[:3], operator.way[3:], operator.comparison
        if self.is_chain:
            if nature:
                raise InputError(f"a Markov chain has no policy, so write {nature} alone")
            nature = policy
        elif not policy:
            if comparison is None:
                raise InputError("it says neither min nor max, which an MDP needs")
            policy = "min" if comparison.symbol.startswith(">") else "max"  # the worst policy
        bounds = [
            forms.Bound(symbol, self._number(limit), self._structure(of) if of else None)
            for symbol, limit, of in operator.bounds
        ]
        if operator.kind == "P":
            measure = self._probability(path, policy == "min")
        elif operator.kind in ("S", "LRA"):
            measure = Measure("share", policy == "min", goal=self._condition(path))
        else:
            reward = self._structure(operator.structure) if operator.kind == "R" else None
            measure = self._expectation(path, reward, policy == "min")
        if bounds and (path.symbol == "X" or measure.kind == "until"):
            raise InputError(f"its {path.symbol} cannot have a bound here")
        measure = replace(forms.bounded(measure, bounds) if bounds else measure, nature=nature)
        if comparison is None:
            return measure
        return forms.compared(measure, comparison.symbol, self._number(comparison.limit))

    def _probability(self, path: Syntax, minimize: bool) -> Measure[Expression]:
        if path.symbol == "!" and (inner := path.operands[0]).symbol in ("F", "G"):
            path = Syntax("G" if inner.symbol == "F" else "F", [Syntax("!", inner.operands)])
        if path.symbol not in ("F", "G", "U", "X"):
            raise InputError(forms.LTL)
        *before, last = map(self._condition, path.operands)
        if path.symbol == "G":
            return forms.always(last, minimize)
        if path.symbol == "X":
            return forms.next_step(last, minimize)
        return forms.until(before[0] if before else TRUE, last, minimize)

    def _expectation(self, path: Syntax, reward: str | None, minimize: bool) -> Measure[Expression]:
        if path.symbol == "F":
            return Measure("until", minimize, goal=self._condition(path.operands[0]), reward=reward)
        if path.symbol == "instant":
            return forms.instant(reward, self._number(path.operands[0]), minimize)
        if path.symbol in ("total", "average"):
            return Measure(
                "total" if path.symbol == "total" else "average", minimize, reward=reward
            )
        raise InputError("it sums rewards along a formula of LTL, and not over one F, C, I or S")

    def _structure(self, written: Syntax | None) -> str:
        """Without a name or a number, a property is about the first structure."""
        names = [name or "default" for name in self.structures]
        if written is not None and written.symbol == "label":
            known, name = dict(zip(names, self.structures)), written.value
        elif written is None and UNNAMED in self.structures:
            return UNNAMED
        else:
            known = {str(number): key for number, key in enumerate(self.structures, 1)}
            name = "1" if written is None else str(self.scope.integer(written))
        if name not in known:
            raise unknown("reward structure", name, names)
        return known[name]

    def _number(self, syntax: Syntax) -> mpq:
        return forms.rational_of(self.scope.resolve(syntax))

    def _condition(self, syntax: Syntax) -> Expression:
        nodes = syntax.nodes()
        if any(map(self._is_property, nodes)):
            raise InputError(forms.NESTED)
        if any(node.symbol in PATHS for node in nodes):
            raise InputError(forms.LTL)
        return self.scope.condition(syntax)

    def _is_property(self, syntax: Syntax) -> bool:
        if syntax.symbol == "label":
            return syntax.value in self.property_names
        return (
            syntax.symbol == "operator" or _is_call(syntax, "filter") or _is_call(syntax, "multi")
        )


def _is_call(syntax: Syntax, function: str) -> bool:
    return (syntax.symbol, syntax.value) == ("call", function)
