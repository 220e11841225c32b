"""The one parser of expressions. A `Grammar` gives it the tokens and operators of a language."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

from drlexact.errors import InputError, LimitError, located, quoted

MAX_DEPTH = 100
NUMBER = r"(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
OPERANDS = ("number", "bool", "name", "label")  # the kinds of token that stand for a value
ASSOCIATIVE = ("&", "|", "+", "*", "min", "max")


def too_deep() -> LimitError:
    return LimitError(f"an expression is nested past the limit of {MAX_DEPTH} levels")


@dataclass(frozen=True)
class Grammar:
    """The tokens and operators of a language. Operators group to the left, except for `? :`."""

    token: re.Pattern[str]  # with a group for "skipped", for "sign", and for each kind of operand
    levels: Sequence[Sequence[str]]  # the operators, from the loosest to the tightest
    prefixes: Mapping[str, str]  # for each sign before an operand, its symbol in `levels`
    synonyms: Mapping[str, str]  # for a sign between operands, its symbol in `Syntax`
    ambiguous: Collection[tuple[str, str]]  # operators that need brackets to follow each other

    @cached_property
    def precedence(self) -> dict[str, int]:
        return {symbol: level for level, symbols in enumerate(self.levels) for symbol in symbols}

    @cached_property
    def infixes(self) -> set[str]:
        return self.precedence.keys() - {":", *self.prefixes.values()}


@dataclass(eq=False)
class Syntax:
    """An expression as written: an operator, a "call", or one of the `OPERANDS`."""

    symbol: str
    operands: list["Syntax"] = field(default_factory=list)
    value: Any = None
    depth: int = 0

    def __post_init__(self) -> None:
        self.depth = 1 + max((operand.depth for operand in self.operands), default=0)

    def nodes(self) -> list["Syntax"]:
        """All its parts, each after its operands."""
        found, waiting = [], [self]
        while waiting:
            found.append(node := waiting.pop())
            waiting += node.operands
        return found[::-1]


def combined(symbol: str, operands: list[Syntax]) -> Syntax:
    """An operator on operands, which it may reuse. A long chain stays flat, and is no nesting."""
    if symbol == "-":
        symbol, operands = "+", [operands[0], Syntax("neg", operands[1:])]
    if symbol == "?" and operands[2].symbol == "?":
        chain, added = operands[2], operands[:2]
        chain.operands[:0] = added
    elif symbol in ASSOCIATIVE and symbol in (operands[0].symbol, operands[1].symbol):
        is_left = operands[0].symbol == symbol
        chain, added = (operands[0], operands[1:]) if is_left else (operands[1], operands[:1])
        chain.operands.insert(len(chain.operands) if is_left else 0, added[0])
    else:
        return Syntax(symbol, operands)
    chain.depth = max(chain.depth, Syntax(symbol, added).depth)
    return chain


class Token(NamedTuple):
    kind: str
    text: str
    line: int


class SyntaxParser:
    """A text that is being parsed, and the position reached in it."""

    def __init__(self, text: str, grammar: Grammar) -> None:
        self.grammar = grammar
        self._tokens: list[Token] = []
        self.position, line = 0, 1
        for match in grammar.token.finditer(text):
            if match.lastgroup == "skipped":
                line += match[0].count("\n")
            else:
                self._tokens.append(Token(str(match.lastgroup), match[0], line))
        self._end = Token("end", "", self._tokens[-1].line if self._tokens else line)

    def within(self, span: slice, grammar: Grammar) -> Self:
        """A parser for the tokens in a range of positions."""
        part = type(self)("", grammar)
        part._tokens = self._tokens[span]
        part._end = self._end._replace(line=self._tokens[span.stop - 1].line)
        return part

    def peek(self, ahead: int = 0) -> Token:
        position = self.position + ahead
        return self._tokens[position] if position < len(self._tokens) else self._end

    def next(self) -> Token:
        self.position += 1
        return self.peek(-1)

    def accept(self, *texts: str) -> bool:
        """Pass over these tokens, if they come next."""
        for ahead, text in enumerate(texts):
            if self.peek(ahead).text != text:
                return False
        self.position += len(texts)
        return True

    def expect(self, *texts: str) -> None:
        for text in texts:
            if not self.accept(text):
                raise self.unexpected(quoted(text) if text else "the end")

    def take(self, kind: str) -> str:
        """The next token, which must be a "name" or a "label". A label loses its quotes."""
        if self.peek().kind != kind:
            raise self.unexpected("a name" if kind == "name" else "a name in quotes")
        return self.next().text.strip('"')

    def unexpected(self, expected: str) -> InputError:
        found = quoted(self.peek().text) if self.peek().text else "the end"
        after = f" after {quoted(self.peek(-1).text)}" if self.position else ""
        return InputError(f"expected {expected}{after}, found {found}")

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Put the line that has been reached in front of any input error."""
        try:
            yield
        except InputError:
            with located(f"line {self.peek().line}"):
                raise

    def expression(self, depth: int = 0) -> Syntax:
        """Parse by operator precedence. Brackets need no recursion, so any number may be open."""
        if depth > MAX_DEPTH:
            raise too_deep()
        grammar, precedence = self.grammar, self.grammar.precedence
        operands: list[Syntax] = []
        pending: list[str] = []
        unclosed: list[str] = []  # the "(" and "?" that still wait for their ")" and ":"

        def reduce(level: int, following: str = "") -> None:
            """Apply the pending operators of this level and of tighter ones."""
            while pending and (symbol := pending[-1]) not in ("(", "?"):
                if (symbol, following) in grammar.ambiguous:
                    raise needs_brackets(symbol, following)
                if precedence[symbol] < level:
                    return
                count = 3 if pending.pop() == ":" else 2 if symbol in grammar.infixes else 1
                symbol = "?" if symbol == ":" else grammar.synonyms.get(symbol, symbol)
                operands[-count:] = [combined(symbol, operands[-count:])]

        while True:
            while (text := self.peek().text) == "(" or text in grammar.prefixes:
                pending.append(grammar.prefixes.get(self.operator(), text))
                if text == "(":
                    unclosed.append(text)
            operands.append(self.operand(depth))
            while unclosed[-1:] == ["("] and self.accept(")"):
                reduce(0)
                del pending[-1], unclosed[-1]
            text = self.peek().text
            if text == ":" and unclosed[-1:] == ["?"]:
                reduce(0)
                del pending[-1], unclosed[-1]
            elif text == "?" and text in grammar.infixes:
                reduce(precedence[text] + 1)
                unclosed.append(text)
            elif text in grammar.infixes:
                reduce(precedence[text], text)
            elif unclosed:
                raise self.unexpected("')'" if unclosed[-1] == "(" else "':'")
            else:
                reduce(0)
                return operands[0]
            pending.append(self.operator())

    def operator(self) -> str:
        """Pass over an operator. A language whose operators carry more, as `F<=3`, extends this."""
        return self.next().text

    def operand(self, depth: int) -> Syntax:
        """A value or a call. A language with other operands extends this."""
        if self.peek().kind not in OPERANDS:
            raise self.unexpected("a number, a name or '('")
        kind, text, _ = self.next()
        if kind != "name" or not self.accept("("):
            return Syntax(kind, value=text == "true" if kind == "bool" else text.strip('"'))
        arguments = [self.expression(depth + 1)]
        while self.accept(","):
            arguments.append(self.expression(depth + 1))
        self.expect(")")
        return Syntax("call", arguments, text)


def needs_brackets(first: str, second: str) -> InputError:
    return InputError(
        f"a{first}b{second}c needs brackets, since tools group it differently: "
        f"write (a{first}b){second}c or a{first}(b{second}c)"
    )
