"""The properties in a file of PRISM's, found without parsing, so that a fault spoils no other."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from drlexact.errors import InputError, Option, located
from drlexact.inputs.streams import note_input, read_text
from drlexact.inputs.syntax import OPERANDS, Token
from drlexact.prism.language.grammar import PRISM
from drlexact.prism.modules.declarations import PrismFile, parse_definition
from drlexact.prism.properties.parser import CALLS, OPERATORS, PropertyParser

_SUFFIXES = (".props", ".pctl", ".prctl")
_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class Formula(NamedTuple):
    """A property in PRISM's syntax, not yet parsed."""

    name: str  # empty if it has none
    text: str
    parser: PropertyParser
    span: slice  # its tokens
    file: str = ""  # empty if it was typed

    @classmethod
    def typed(cls, text: str) -> "Formula":
        parser = PropertyParser(text, PRISM)
        while parser.peek().kind != "end":
            parser.next()
        return cls(text, "", parser, slice(0, parser.position - (parser.peek(-1).text == ";")))


def path_beside(model: Path | None) -> Path:
    """For `coin.2.nm`, that is `coin.2.props`, `coin.2.nm.props`, or a family's `coin.props`."""
    where = ""
    if model is not None:
        stems = dict.fromkeys((model.stem, model.name, model.name.partition(".")[0]))
        for path in (model.with_name(stem + suffix) for stem in stems for suffix in _SUFFIXES):
            if path.exists():
                return path
        where = f", as there is no {model.stem}.props beside it"
    raise InputError(
        f"the model has no properties{where}; give a formula such as 'Pmax=? [ F \"goal\" ]', "
        "or name a file with ",
        Option("properties"),
    )


def formulas_in(path: Path, definitions: PrismFile) -> list[Formula]:
    """The file's properties. Its constants, formulas and labels are added to `definitions`."""
    note_input(path)
    with located(path.name):
        parser = PropertyParser(read_text(path), PRISM)
        with parser.locating():
            return list(_formulas(parser, definitions, path.name))


def _formulas(parser: PropertyParser, definitions: PrismFile, file: str) -> Iterator[Formula]:
    while parser.peek().kind != "end":
        if parse_definition(parser, definitions) or parser.accept(";"):
            continue
        name = ""
        if parser.peek().kind == "label" and parser.peek(1).text == ":":
            name = parser.take("label")
            parser.next()
        first, first_line, depth, tokens = parser.position, parser.peek().line, 0, []
        while parser.peek().text not in ("", ";"):
            tokens.append(last := parser.next())
            depth += _BRACKETS.get(last.text, 0)
            if not depth and _is_between_properties(last, parser.peek()):
                break
        # An open bracket may have swallowed later properties, which would change their numbers.
        if depth and parser.peek(-1).line > first_line:
            raise InputError(f"the brackets of the property on line {first_line} do not match")
        yield Formula(name, _text_of(tokens), parser, slice(first, parser.position), file)


def _is_between_properties(last: Token, following: Token) -> bool:
    """Semicolons are optional: a property also ends where one operand follows another."""
    ends = last.text in ("]", ")") or (last.kind in OPERANDS and following.line > last.line)
    if following.text == "(":
        return ends and last.text not in CALLS
    if last.text in OPERATORS and following.text in ("min", "max"):
        return False
    return ends and (following.kind in OPERANDS or following.text == "!")


def _text_of(tokens: list[Token]) -> str:
    """The formula on one line, without its comments."""

    def gap(last: Token, following: Token) -> str:
        is_set_off = {last.text, following.text} & {"[", "&", "|"} or following.text == "]"
        ends = last.kind in OPERANDS or last.text == ")"
        starts = following.kind in OPERANDS or following.text == "!"
        return " " if is_set_off or last.text == "," or (ends and starts) else ""

    gaps = ["", *(gap(*pair) for pair in pairwise(tokens))]
    return "".join(before + token.text for before, token in zip(gaps, tokens))
