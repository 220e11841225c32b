"""What the names in an expression stand for: constants, variables, formulas, functions, labels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from gmpy2 import mpq

from drlexact.build.number_rules.readings import lone_number
from drlexact.errors import InputError, LimitError, located, quoted, unknown
from drlexact.inputs.numbers import parse
from drlexact.inputs.syntax import MAX_DEPTH, Syntax, too_deep
from drlexact.prism.language.arithmetic import whole
from drlexact.prism.language.expressions import (
    ONE,
    ZERO,
    Expression,
    apply,
    array,
    constant,
    fault,
    value_of,
)

_DEFINING = "in the definition of "
_MAX_LENGTH = 100_000
# With the number of arguments, where that is fixed.
FUNCTIONS = {
    "min": None, "max": None, "floor": 1, "ceil": 1, "round": 1, "abs": 1, "pow": 2, "mod": 2,
    "log": 2, "atLeastOneOf": None, "atMostOneOf": None, "exactlyOneOf": None,
}  # fmt: skip
_COUNTS = {"atLeastOneOf": ">=", "atMostOneOf": "<=", "exactlyOneOf": "="}  # Storm has these.


@dataclass(frozen=True, eq=False)
class Definition:
    """A constant, formula, function or label, which is worked out when it is first used."""

    body: Syntax
    line: int | None
    type: str | None = None  # "int", "real" or "bool", where one is declared
    parameters: tuple[str, ...] | None = None  # of a function


@dataclass(eq=False)
class Scope:
    """Names that may be used in any order. Those that it lacks are looked for in `parent`."""

    parent: "Scope | None" = None
    names: dict[str, Expression | Definition] = field(default_factory=dict)
    labels: dict[str, Expression | Definition] = field(default_factory=dict)
    renaming: Mapping[str, str] = field(default_factory=dict)  # in a renamed PRISM module
    doubts_decimals: bool = False  # whether one that looks rounded is an interval, here or below
    _resolved: dict[tuple[object, ...], Expression | None] = field(default_factory=dict)

    def declare(self, name: str, meaning: Expression | Definition) -> None:
        if name in self.names:
            raise InputError(f"{quoted(name)} is declared twice")
        self.names[name] = meaning

    def declare_label(self, name: str, meaning: Definition) -> None:
        if name in self.labels:
            raise InputError(f"the label {quoted(name)} is declared twice")
        self.labels[name] = meaning

    def condition(self, syntax: Syntax) -> Expression:
        return self.resolve(syntax).expect("bool")

    def number(self, syntax: Syntax) -> Expression:
        return self.resolve(syntax).expect("number")

    def integer(self, syntax: Syntax) -> int:
        return whole(value_of(self.number(syntax)))

    def length(self, syntax: Syntax) -> int:
        if (length := self.integer(syntax)) > _MAX_LENGTH:
            raise LimitError(f"an array is longer than the limit of {_MAX_LENGTH:,}")
        return length

    def stored(self, syntax: Syntax) -> Expression:
        """The value for a variable of the state. A quotient of integers is cut off, as in Storm."""
        if syntax.symbol == "/":
            operands = list(map(self.number, syntax.operands))
            if all(operand.magnitude is not None for operand in operands):
                return _operator("trc", [apply("/", *operands)])
        return self.resolve(syntax)

    def resolve(self, syntax: Syntax) -> Expression:
        """The expression, with every name but those of variables replaced by its meaning."""
        symbol, value = syntax.symbol, syntax.value
        if syntax.depth > MAX_DEPTH:
            raise too_deep()
        if symbol == "bool":
            return constant(value)
        if symbol == "number":
            exact, doubted = _number(value)
            is_doubted = doubted is not exact and any(s.doubts_decimals for s in self.chain())
            return doubted if is_doubted else exact
        if symbol == "name":
            return self.meaning(value)
        if symbol == "label":
            return self.label(value)
        if symbol == "comprehension":
            length = self.length(syntax.operands[0])
            scopes = (Scope(self, {value: constant(index)}) for index in range(length))
            return array([scope.resolve(syntax.operands[1]) for scope in scopes])
        if symbol == "call":
            return self._call(value, syntax.operands)
        return _operator(symbol, [self.resolve(operand) for operand in syntax.operands])

    def meaning(self, name: str) -> Expression:
        name = self.renaming.get(name, name)
        for scope in self.chain():
            if name in scope.names:
                meaning = scope.names[name]
                # PRISM renames inside the formulas that a module uses, but not inside constants.
                is_renamed = self.renaming and isinstance(meaning, Definition) and not meaning.type
                return (self if is_renamed else scope)._worked_out(name, meaning)
        if any(name in scope.labels for scope in self.chain()):
            return self.label(name)
        known = [known for scope in self.chain() for known in (*scope.names, *scope.labels)]
        raise unknown("variable, formula, constant or label", name, known)

    def label(self, name: str) -> Expression:
        for scope in self.chain():
            if name in scope.labels:
                return scope._worked_out(name, scope.labels[name])
        raise unknown("label", name, [known for scope in self.chain() for known in scope.labels])

    def chain(self) -> Iterable["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def _worked_out(
        self, name: str, meaning: Expression | Definition, *arguments: Expression
    ) -> Expression:
        if isinstance(meaning, Expression):
            return meaning
        if len(parameters := meaning.parameters or ()) != len(arguments):
            raise InputError(f"{name} takes {len(parameters)} arguments, not {len(arguments)}")
        if (key := (meaning, *arguments)) not in self._resolved:
            self._resolved[key] = None
            scope = Scope(self, dict(zip(parameters, arguments))) if arguments else self
            try:
                self._resolved[key] = typed(scope.resolve(meaning.body), meaning.type)
            except InputError as error:
                if str(error).startswith(_DEFINING):  # Only the innermost definition is named.
                    raise
                line = f", on line {meaning.line}" if meaning.line else ""
                with located(f"{_DEFINING}{quoted(name)}{line}"):
                    raise
            finally:
                if self._resolved[key] is None:
                    del self._resolved[key]
        if (found := self._resolved[key]) is None:
            raise InputError(f"{quoted(name)} is defined in terms of itself")
        return found

    def _call(self, name: str, written: list[Syntax]) -> Expression:
        if name == "func" and len(written) > 1 and written[0].symbol == "name":
            name, written = written[0].value, written[1:]  # PRISM's old form, func(max, x, y)
        name, arguments = self.renaming.get(name, name), list(map(self.resolve, written))
        for scope in self.chain():
            meaning = scope.names.get(name)
            if isinstance(meaning, Definition) and meaning.parameters is not None:
                return scope._worked_out(name, meaning, *arguments)
        if name not in FUNCTIONS:
            raise unknown("function", name, FUNCTIONS)
        if FUNCTIONS[name] not in (None, len(arguments)):
            raise InputError(f"{name} takes {FUNCTIONS[name]} arguments, not {len(arguments)}")
        return _operator(name, arguments)


def typed(expression: Expression, type_name: str | None) -> Expression:
    """The expression, once it is known to fit the type that was declared for it."""
    if type_name is not None:
        expression.expect("bool" if type_name == "bool" else "number")
    if type_name == "int" and expression.is_constant:
        whole(expression.value)
    return expression


@lru_cache(maxsize=4096)
def _number(text: str) -> tuple[Expression, Expression]:
    """As it is written, and as an interval if it may have been rounded."""
    written = parse(text)
    return constant(written.value), constant(lone_number(written))


def _operator(symbol: str, operands: list[Expression]) -> Expression:
    """Any operator of PRISM or JANI, rewritten with the few that `arithmetic` defines."""
    if symbol == "array":
        return array(operands)
    if symbol in _COUNTS:
        return apply(
            _COUNTS[symbol], apply("+", *(apply("?", o, ONE, ZERO) for o in operands)), ONE
        )
    if not operands:
        return apply(symbol)
    first, last = operands[0], operands[-1]
    match symbol:
        case "=>":
            return apply("|", apply("!", first), last)
        case "<=>":
            return apply("=", first.expect("bool"), last)
        case "round":
            return apply("floor", apply("+", first, constant(mpq(1, 2))))
        case "abs":
            return apply("max", first, apply("neg", first))
        case "sgn":
            signs = apply(">", first, ZERO), constant(1), apply("<", first, ZERO), constant(-1)
            return apply("?", *signs, ZERO)
        case "trc":
            return apply("?", apply("<", first, ZERO), apply("ceil", first), apply("floor", first))
        case "element":
            return _element(first.expect("array").operands, last.expect("number"))
    return apply(symbol, *operands)


def _element(elements: tuple[Expression, ...], index: Expression) -> Expression:
    if index.is_constant and 0 <= whole(index.value) < len(elements):
        return elements[whole(index.value)]
    cases = [(apply("=", index, constant(place)), value) for place, value in enumerate(elements)]
    beyond = out_of_bounds(elements[0] if elements else ZERO)
    return apply("?", *(part for case in cases for part in case), beyond)


def out_of_bounds(like: Expression) -> Expression:
    """What an array holds past its ends, in the shape of one of its elements."""
    if like.kind == "array":
        return array(list(map(out_of_bounds, like.operands)))
    return fault("an index lies outside its array", like.kind)
