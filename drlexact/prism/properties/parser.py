"""The syntax of PRISM's properties, with Storm's bounds on rewards."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from drlexact.errors import InputError
from drlexact.inputs.syntax import Grammar, Syntax, SyntaxParser
from drlexact.prism.language.grammar import PRISM
from drlexact.prism.language.scope import FUNCTIONS
from drlexact.prism.properties import forms

OPERATORS = {
    kind + way: (kind, way)
    for kind in ("P", "R", "T", "S", "LRA")
    for way in ("", "min", "max", "minmin", "minmax", "maxmin", "maxmax")
}
CALLS = (*FUNCTIONS, "func", "filter", "multi")
_UNARY_PATHS, _BINARY_PATHS = ("X", "F", "G"), ("U", "W", "R")
PATHS = (*_UNARY_PATHS, *_BINARY_PATHS)
_ORDERS = ("<", "<=", ">", ">=")
# A bound ends where a condition starts, so it has no operator that a condition could have.
_ARITHMETIC = replace(PRISM, levels=PRISM.levels[-4:], prefixes={"-": "neg"})


def grammar_of(declared: Collection[str]) -> Grammar:
    """PRISM's grammar with its path operators. Storm allows a variable named F, which stays one."""
    spellings = {symbol + unit: symbol for symbol in _UNARY_PATHS for unit in ("", "steps")}
    unary = {text: symbol for text, symbol in spellings.items() if text not in declared}
    return replace(
        PRISM,
        levels=(_BINARY_PATHS, list(unary.values()), *PRISM.levels),
        prefixes={**PRISM.prefixes, **unary},
    )


class WrittenBound(NamedTuple):
    symbol: str
    limit: Syntax
    structure: Syntax | None = None


class Operator(NamedTuple):
    """What a P, R, T, S or LRA operator has beside its path formula."""

    kind: str
    way: str  # "min", "maxmin" and so on, or empty
    structure: Syntax | None  # the name or number of a reward structure
    comparison: WrittenBound | None
    bounds: list[WrittenBound]  # of the path
    braces: list[Syntax]  # the old form of a filter: its states, and then its function


class PropertyParser(SyntaxParser):
    """`Pmax=? [ … ]` and its kin become an "operator", whose operand is the path formula."""

    _bounds: list[WrittenBound] | None = None  # of the path that is being read, if one is

    def operator(self) -> str:
        text = super().operator()
        if self._bounds is not None and self.grammar.prefixes.get(text, text) in PATHS:
            self._bounds += self._path_bounds()
        return text

    def operand(self, depth: int) -> Syntax:
        first, following = self.peek(), self.peek(1).text
        if self.grammar is _ARITHMETIC:
            if first.kind == "name" and first.text not in CALLS:  # `F<=k (x=1)` has no call.
                return Syntax("name", value=self.next().text)
            return super().operand(depth)
        if first.text in ("A", "E") and following == "[":
            raise InputError(forms.PATHS_ONLY)
        if (first.text, following) == ("<", "<"):
            raise InputError("it names a coalition, which is for games")
        return self._value_operator(depth + 1) if self._is_at_operator() else super().operand(depth)

    def _is_at_operator(self) -> bool:
        """A constant may be called T or S, so the name alone does not tell."""
        first, second, third = (self.peek(ahead).text for ahead in range(3))
        if first not in OPERATORS:
            return False
        if second in _ORDERS:
            ahead = 2
            while self.peek(ahead).text not in ("", "[", "]", "&", "|", *_BINARY_PATHS):
                ahead += 1
            return self.peek(ahead).text == "["
        if second == "{":
            return first == "R"
        return second.startswith(("min", "max")) or (second, third) == ("=", "?")

    def _value_operator(self, depth: int) -> Syntax:
        if self._bounds is not None:
            raise InputError(forms.NESTED)
        kind, way = OPERATORS[self.next().text]
        structure = self._in_braces(depth) if self.peek().text == "{" else None
        if not way and kind + self.peek().text in OPERATORS:
            way = self.next().text
        comparison = None if self.accept("=", "?") else self._bound()
        self.expect("[")
        bounds = self._bounds = []
        path = self._reward_path(depth) if kind in ("R", "T") else self.expression(depth)
        braces = []
        while self.peek().text == "{":
            braces.append(self._in_braces(depth))
        self.expect("]")
        self._bounds = None
        return Syntax(
            "operator", [path], Operator(kind, way, structure, comparison, bounds, braces)
        )

    def _reward_path(self, depth: int) -> Syntax:
        assert self._bounds is not None
        if self.accept("C") or self.accept("Csteps"):
            self._bounds += self._path_bounds()
            return Syntax("total")
        if self.accept("I", "="):
            return Syntax("instant", [self._number()])
        if self.accept("S") or self.accept("LRA"):
            return Syntax("average")
        return self.expression(depth)

    def _path_bounds(self) -> list[WrittenBound]:
        """`<=3`, `=3` or `[1,3]`; or of a reward, `{"r"}<=3` or `^{rew{"r"}<=3}`."""
        is_enclosed = self.accept("^", "{")
        if not is_enclosed and self.peek().text == "{" and self.peek(1).text in ("rew", "steps"):
            is_enclosed = self.accept("{")
        if is_enclosed or self.peek(1).text == "{":
            _ = self.accept("steps") or self.accept("rew")
        structure = self._in_braces(0) if self.peek().text == "{" and self._names_reward() else None
        if self.accept("["):
            first = self._number()
            self.expect(",")
            bounds = [WrittenBound(">=", first), WrittenBound("<=", self._number())]
            self.expect("]")
        elif self.accept("="):
            step = self._number()
            bounds = [WrittenBound(">=", step), WrittenBound("<=", step)]
        elif is_enclosed or structure or self.peek().text in _ORDERS:
            bounds = [self._bound()]
        else:
            return []
        if self.peek().text == ",":
            raise InputError("it has bounds on several quantities, and only one is answered")
        if is_enclosed:
            self.expect("}")
        return [bound._replace(structure=structure) for bound in bounds]

    def _names_reward(self) -> bool:
        """After `C`, braces may also hold a filter."""
        return self.peek(2).text == "}" and self.peek(3).text not in ("]", "{")

    def _bound(self) -> WrittenBound:
        if self.peek().text not in _ORDERS:
            raise self.unexpected("a comparison such as '<='")
        return WrittenBound(self.next().text, self._number())

    def _number(self) -> Syntax:
        grammar, self.grammar = self.grammar, _ARITHMETIC
        number = self.expression()
        self.grammar = grammar
        return number

    def _in_braces(self, depth: int) -> Syntax:
        self.expect("{")
        inside = self.expression(depth)
        self.expect("}")
        return inside
