"""The properties in the `.props` file beside a PRISM model."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from drlexact.errors import InputError, located, unknown
from drlexact.inputs.streams import read_text
from drlexact.inputs.syntax import OPERANDS, Grammar, Syntax, SyntaxParser, Token
from drlexact.prism.language import queries
from drlexact.prism.language.expressions import ONE, TRUE, Expression
from drlexact.prism.language.grammar import PRISM
from drlexact.prism.language.program import Program, Reward
from drlexact.prism.language.queries import Query
from drlexact.prism.language.scope import FUNCTIONS
from drlexact.prism.modules.declarations import PrismFile, parse_definition

_SUFFIXES = (".props", ".pctl", ".prctl")
_OPERATORS = {
    kind + way: (kind, way)
    for kind in ("P", "R", "T", "S", "LRA")
    for way in ("", "min", "max", "minmin", "minmax", "maxmin", "maxmax")
}
_UNARY_PATHS, _BINARY_PATHS = ("X", "F", "G"), ("U", "W", "R")
_COMPARISONS = ("<", "<=", ">", ">=")
_CALLS = (*FUNCTIONS, "func", "filter", "multi")
_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class PrismProperty:
    """The property with a given name, or at a given place in the file, counted from 1.

    The constants, formulas and labels of its file are added to `model`. Its `open_constants` need
    values only if this property uses them.
    """

    def __init__(self, model_path: Path, model: PrismFile, name: str) -> None:
        self._path = _path_beside(model_path)
        with located(self._path.name):
            self._parser = parser = _PropertyParser(read_text(self._path), PRISM)
            known = set(model.open_constants)
            with parser.locating():
                found = list(_properties(parser, model))
            self.open_constants = model.open_constants.keys() - known
            spans = {str(number): span for number, (_, span) in enumerate(found, 1)}
            names = [own or number for (own, _), number in zip(found, spans)]
            if names.count(name) > 1:
                raise InputError(f"two properties are named {name}")
            if (span := (spans | dict(found)).get(name)) is None:
                raise unknown("property", name, names)
        self._span, self._names = span, names

    def query(self, program: Program) -> Query:
        parser = self._parser.within(self._span, _grammar(program.scope.names))
        with located(self._path.name), parser.locating():
            syntax = parser.expression()
            parser.expect("")
            return _Reading(program, self._names).query(syntax)


def _path_beside(model: Path) -> Path:
    """For `coin.2.nm`, that is `coin.2.props`, `coin.2.nm.props`, or a family's `coin.props`."""
    stems = dict.fromkeys((model.stem, model.name, model.name.partition(".")[0]))
    for path in (model.with_name(stem + suffix) for stem in stems for suffix in _SUFFIXES):
        if path.exists():
            return path
    raise InputError(f"its properties belong in {model.stem}.props beside it, which does not exist")


def _properties(parser: SyntaxParser, model: PrismFile) -> Iterator[tuple[str, slice]]:
    """The name and the tokens of each, found without parsing, so that one fault spoils no other."""
    while parser.peek().kind != "end":
        if parse_definition(parser, model) or parser.accept(";"):
            continue
        name = ""
        if parser.peek().kind == "label" and parser.peek(1).text == ":":
            name = parser.take("label")
            parser.next()
        first, first_line, depth = parser.position, parser.peek().line, 0
        while parser.peek().text not in ("", ";"):
            depth += _BRACKETS.get((last := parser.next()).text, 0)
            if not depth and _is_between_properties(last, parser.peek()):
                break
        # An open bracket may have swallowed later properties, which would change their numbers.
        if depth and parser.peek(-1).line > first_line:
            raise InputError(f"the brackets of the property on line {first_line} do not match")
        yield name, slice(first, parser.position)


def _is_between_properties(last: Token, following: Token) -> bool:
    """Semicolons are optional: a property also ends where one operand follows another."""
    ends = last.text in ("]", ")") or (last.kind in OPERANDS and following.line > last.line)
    if following.text == "(":
        return ends and last.text not in _CALLS
    if last.text in _OPERATORS and following.text in ("min", "max"):
        return False
    return ends and (following.kind in OPERANDS or following.text == "!")


def _grammar(declared: Collection[str]) -> Grammar:
    """PRISM's grammar with its path operators. Storm allows a variable named F, which stays one."""
    unary = [symbol for symbol in _UNARY_PATHS if symbol not in declared]
    return replace(
        PRISM,
        levels=(_BINARY_PATHS, unary, *PRISM.levels),
        prefixes={**PRISM.prefixes, **{symbol: symbol for symbol in unary}},
    )


class _Operator(NamedTuple):
    """What a P, R, T, S or LRA operator has before its square brackets."""

    kind: str
    way: str  # "min", "max" or empty
    structure: Syntax | None  # the name or number of a reward structure


class _PropertyParser(SyntaxParser):
    """`Pmax=? [ … ]` and its kin become an "operator", whose operand is the path formula."""

    _is_in_operator = False

    def operator(self) -> str:
        symbol = super().operator()
        is_path = symbol in (*_UNARY_PATHS, *_BINARY_PATHS)
        if is_path and self.peek().text in (*_COMPARISONS, "=", "[", "{", "^"):
            raise queries.refusal(queries.BOUNDED)
        return symbol

    def operand(self, depth: int) -> Syntax:
        word, following = self.peek().text, self.peek(1).text
        if word in ("A", "E") and following == "[":
            raise queries.refusal(f"it uses {word}, which asks about paths and not probabilities")
        if (word, following) == ("multi", "("):
            raise queries.refusal(queries.MULTIPLE)
        return self._value_operator(depth + 1) if self._is_at_operator() else super().operand(depth)

    def _is_at_operator(self) -> bool:
        """A constant may be called T or S, so the name alone does not tell."""
        first, second, third = (self.peek(ahead).text for ahead in range(3))
        if first not in _OPERATORS:
            return False
        if second in _COMPARISONS:
            ahead = 2
            while self.peek(ahead).text not in ("", "[", "]", "&", "|", *_BINARY_PATHS):
                ahead += 1
            return self.peek(ahead).text == "["
        return second in ("{", "min", "max") or (second, third) == ("=", "?")

    def _value_operator(self, depth: int) -> Syntax:
        if self._is_in_operator:
            raise queries.refusal(queries.NESTED)
        (kind, way), structure = _OPERATORS[self.next().text], None
        if kind == "R" and self.accept("{"):
            structure = self.expression(depth)
            self.expect("}")
        if not way and self.peek().text.startswith(("min", "max")):
            way = self.next().text
        if way not in ("", "min", "max"):
            raise queries.refusal(f"it asks for {way}, which is for interval models")
        if self.peek().text in _COMPARISONS:
            raise queries.refusal(queries.COMPARES)
        self._is_in_operator = True
        self.expect("=", "?", "[")
        path = self._reward_path(depth) if kind in ("R", "T") else self.expression(depth)
        if self.peek().text == "{":
            raise queries.refusal("it has a filter in braces")
        self.expect("]")
        self._is_in_operator = False
        return Syntax("operator", [path], _Operator(kind, way, structure))

    def _reward_path(self, depth: int) -> Syntax:
        word, following = self.peek().text, self.peek(1).text
        if word == "C":
            raise queries.refusal(queries.NO_GOAL if following == "]" else queries.BOUNDED)
        if (word, following) == ("I", "="):
            raise queries.refusal(queries.INSTANT)
        if self.accept("S") or self.accept("LRA"):
            return Syntax("average")
        return self.expression(depth)


class _Reading:
    """Turns a parsed property into a query about a program."""

    def __init__(self, program: Program, property_names: Collection[str]) -> None:
        self._program = program
        self._other_properties = set(property_names) - program.scope.labels.keys()

    def query(self, syntax: Syntax) -> Query:
        if (syntax.symbol, syntax.value) != ("call", "filter"):
            return self._unfiltered(syntax)
        if len(syntax.operands) not in (2, 3) or syntax.operands[0].symbol != "name":
            raise InputError("a filter takes a function, a property and a set of states")
        function, inner, *states = syntax.operands
        queries.require_plain_filter(function.value)
        if [(own.symbol, own.value) for own in states] != [("label", "init")]:
            raise queries.refusal(queries.OTHER_STATES)
        return replace(self._unfiltered(inner), filter=function.value)

    def _unfiltered(self, syntax: Syntax) -> Query:
        if syntax.symbol != "operator":
            if not any(map(self._is_property, syntax.nodes())):
                raise queries.refusal("it has no P, R, T, S or LRA operator")
            if syntax.symbol in _COMPARISONS:
                raise queries.refusal(queries.COMPARES)
            if self._is_property(syntax):
                raise queries.refusal(queries.NESTED)
            raise queries.refusal("it combines a value with something else")
        (kind, way, structure), (path,) = syntax.value, syntax.operands
        if not (way or self._program.is_chain):
            raise queries.refusal("it says neither min nor max, which an MDP needs")
        minimize = way == "min"
        if kind == "P":
            return self._probability(path, minimize)
        if kind in ("S", "LRA"):
            return queries.share_of_time(self._condition(path), minimize)
        reward = self._reward(structure) if kind == "R" else Reward(ONE)
        if path.symbol == "average":
            return Query(minimize, reward=reward)
        if path.symbol != "F":
            raise queries.refusal("its reward is not summed up to a goal with one F")
        return Query(minimize, self._condition(path.operands[0]), reward=reward)

    def _probability(self, path: Syntax, minimize: bool) -> Query:
        if path.symbol == "!" and (inner := path.operands[0]).symbol in ("F", "G"):
            path = Syntax("G" if inner.symbol == "F" else "F", [Syntax("!", inner.operands)])
        if path.symbol not in ("F", "G", "U"):
            raise queries.refusal(queries.OTHER_PATH)
        conditions = list(map(self._condition, path.operands))
        if path.symbol == "G":
            return queries.always(conditions[0], minimize)
        before = conditions[0] if path.symbol == "U" else TRUE
        return queries.until(before, conditions[-1], minimize)

    def _reward(self, structure: Syntax | None) -> Reward:
        """Without a name or a number, a property is about the first structure."""
        rewards = self._program.rewards
        if structure is not None and structure.symbol == "label":
            known, name = rewards, structure.value
        else:
            known = {str(number): reward for number, reward in enumerate(rewards.values(), 1)}
            name = "1" if structure is None else str(self._program.scope.integer(structure))
        if name not in known:
            raise unknown("reward structure", name, rewards)
        with located("its reward structure"):
            return known[name]()

    def _condition(self, syntax: Syntax) -> Expression:
        nodes = syntax.nodes()
        if any(map(self._is_property, nodes)):
            raise queries.refusal(queries.NESTED)
        if any(node.symbol in (*_UNARY_PATHS, *_BINARY_PATHS) for node in nodes):
            raise queries.refusal(queries.OTHER_PATH)
        return self._program.scope.condition(syntax)

    def _is_property(self, syntax: Syntax) -> bool:
        if syntax.symbol == "label":
            return syntax.value in self._other_properties
        return syntax.symbol == "operator" or (syntax.symbol, syntax.value) == ("call", "filter")
