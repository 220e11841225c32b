"""The tokens and expressions of the PRISM language, which conditions are also written in."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from drlexact.errors import InputError, located, quoted
from drlexact.prism.language.expressions import ASSOCIATIVE, MAX_DEPTH, too_deep

_TOKEN = re.compile(
    r"""(?P<skipped>\s+|//[^\n]*|/\*.*?\*/)
    |(?P<number>(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<name>[A-Za-z_][A-Za-z0-9_]*)
    |(?P<label>"[^"\n]*")
    |(?P<sign><=>|=>|->|<=|>=|!=|\.\.|.)""",
    re.VERBOSE | re.DOTALL,
)
# From the loosest to the tightest, as in PRISM's manual. ":" stands for a complete "? :".
_LEVELS = (
    ("?", ":"), ("=>",), ("<=>",), ("|",), ("&",), ("!",), ("=", "!="), ("<", "<=", ">", ">="),
    ("+", "-"), ("*", "/", "%"), ("^",), ("neg",),
)  # fmt: skip
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols}
_PREFIXES = {"!": "!", "-": "neg"}
_SYNONYMS = {"^": "pow", "%": "mod"}


@dataclass(eq=False)
class Syntax:
    """An expression as written: an operator, or a "number", "bool", "name", "label" or "call"."""

    symbol: str
    operands: list["Syntax"] = field(default_factory=list)
    value: Any = None
    depth: int = 0

    def __post_init__(self) -> None:
        self.depth = 1 + max((operand.depth for operand in self.operands), default=0)
        if self.depth > MAX_DEPTH:
            raise too_deep()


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


class Tokens:
    """A text that is being parsed, and the position reached in it."""

    def __init__(self, text: str) -> None:
        self._tokens: list[Token] = []
        self.position, line = 0, 1
        for match in _TOKEN.finditer(text):
            if match.lastgroup == "skipped":
                line += match[0].count("\n")
            else:
                self._tokens.append(Token(str(match.lastgroup), match[0], line))
        self._end = Token("end", "", self._tokens[-1].line if self._tokens else line)

    def within(self, span: slice) -> "Tokens":
        """The tokens in a range of positions, from their start."""
        part = Tokens("")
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
        if found := all(self.peek(ahead).text == text for ahead, text in enumerate(texts)):
            self.position += len(texts)
        return found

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
        operands: list[Syntax] = []
        pending: list[str] = []
        unclosed: list[str] = []  # the "(" and "?" that still wait for their ")" and ":"

        def reduce(level: int) -> None:
            while pending and pending[-1] not in ("(", "?") and _PRECEDENCE[pending[-1]] >= level:
                count = {":": 3, "!": 1, "neg": 1}.get(symbol := pending.pop(), 2)
                symbol = "?" if symbol == ":" else _SYNONYMS.get(symbol, symbol)
                operands[-count:] = [combined(symbol, operands[-count:])]

        while True:
            while (text := self.peek().text) in ("(", *_PREFIXES):
                pending.append(_PREFIXES.get(self.next().text, text))
                if text == "(":
                    unclosed.append(text)
            operands.append(self._operand(depth))
            while unclosed[-1:] == ["("] and self.accept(")"):
                reduce(0)
                del pending[-1], unclosed[-1]
            text = self.peek().text
            if text == ":" and unclosed[-1:] == ["?"]:
                reduce(0)
                del pending[-1], unclosed[-1]
            elif text in _PRECEDENCE and text not in (":", "!", "neg"):
                reduce(_PRECEDENCE[text] + (text in ("?", "=>")))  # These two group to the right.
                if text == "?":
                    unclosed.append(text)
            elif unclosed:
                raise self.unexpected("')'" if unclosed[-1] == "(" else "':'")
            else:
                reduce(0)
                return operands[0]
            pending.append(self.next().text)

    def _operand(self, depth: int) -> Syntax:
        if self.peek().kind not in ("number", "name", "label"):
            raise self.unexpected("a number, a name or '('")
        kind, text, _ = self.next()
        if text in ("true", "false"):
            return Syntax("bool", value=text == "true")
        if kind != "name" or not self.accept("("):
            return Syntax(kind, value=text.strip('"'))
        if text == "func":
            text = self.take("name")
            self.expect(",")
        arguments = [self.expression(depth + 1)]
        while self.accept(","):
            arguments.append(self.expression(depth + 1))
        self.expect(")")
        return Syntax("call", arguments, text)
