"""JANI's JSON: its objects with their checked members, and its expressions."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from drlexact.errors import InputError, described, quoted
from drlexact.inputs.documents import Numeral, parse_json
from drlexact.inputs.syntax import Syntax, combined

Json = dict[str, Any]
_Member = TypeVar("_Member")
# Tools write a conjunction of a thousand terms as a thousand levels of JSON.
_MAX_JSON_DEPTH = 10_000
_NOUNS = {str: "a name", list: "a list", dict: "an object", object: "a value"}
_OPERANDS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((*"∧∨⇒=≠<≤>≥+-*/%", "pow", "log", "min", "max"), ("left", "right")),
    **dict.fromkeys(("¬", "floor", "ceil", "abs", "sgn", "trc", "sin", "cos"), ("exp",)),
    **dict.fromkeys(("initial", "deadlock"), ()),
    "ite": ("if", "then", "else"),
    "aa": ("exp", "index"),
    "ac": ("length", "exp"),
}  # fmt: skip
_SYMBOLS = {
    "∧": "&", "∨": "|", "⇒": "=>", "¬": "!", "≠": "!=", "≤": "<=", "≥": ">=", "%": "mod",
    "ite": "?", "aa": "element",
}  # fmt: skip
_IRRATIONALS = ("e", "π")
# These extensions add only operators, types and properties, which are read or refused where they
# are used. Any other may change what the rest of the file means.
_FEATURES = (
    "arrays", "datatypes", "derived-operators", "functions", "hyperbolic-functions",
    "multi-objective-properties", "named-expressions", "nondet-selection", "quantile-properties",
    "state-exit-rewards", "tradeoff-properties", "trigonometric-functions",
)  # fmt: skip


class UnknownOperatorError(InputError):
    """An operator that no expression can have. A property may have it elsewhere."""

    symbol = ""


def parse_jani(text: str) -> Json:
    with _deep_recursion():
        document = parse_json(text, Numeral)
    if not (isinstance(document, dict) and "jani-version" in document):
        raise InputError("there is no 'jani-version'; is this a JANI file?")
    for feature in member(document, "features", list) if "features" in document else ():
        if feature not in _FEATURES:
            raise InputError(f"it needs the JANI feature {quoted(feature)}, which cannot be read")
    return document


@contextmanager
def _deep_recursion() -> Iterator[None]:
    """Up to Python 3.11, the JSON parser is held to the limit for Python's own calls."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _MAX_JSON_DEPTH))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def member(owner: Any, key: str, kind: type[_Member]) -> _Member:
    if not isinstance(owner, dict):
        raise InputError(f"expected an object with {key!r}, found {described(owner)}")
    if not isinstance(found := owner.get(key), kind) or found is None:
        raise InputError(f"expected {_NOUNS[kind]} as {key!r}, found {described(found)}")
    return found


def objects_in(owner: Json, key: str) -> list[Json]:
    """A list of objects, which is empty if it is left out."""
    items = member(owner, key, list) if key in owner else []
    for item in items:
        if not isinstance(item, dict):
            raise InputError(f"expected objects in {key!r}, found {described(item)}")
    return items


def expression_in(owner: Any, key: str) -> Syntax:
    return expression(member(owner, key, object))


def wrapped_in(owner: Json, key: str, default: Any) -> Syntax:
    """The expression in an optional member of the form `{"exp": …}`."""
    return expression_in(owner[key], "exp") if key in owner else expression(default)


def expression(root: Any) -> Syntax:
    """Convert without recursion, since a long chain of one operator is deep in JSON."""
    if isinstance(root, bool | str):
        return _leaf(root)
    nodes, waiting = [], [root]
    while waiting:
        operands = _operands(node := waiting.pop())
        nodes.append((node, len(operands)))
        waiting += operands
    done: list[Syntax] = []
    for node, count in reversed(nodes):
        first = len(done) - count
        done[first:] = [_converted(node, done[first:])]
    return done[0]


def _operands(node: Any) -> list[Any]:
    if isinstance(node, bool | str):
        return []
    if isinstance(node, dict) and node.get("constant") in _IRRATIONALS:
        return []
    if (symbol := member(node, "op", str)) in ("call", "av"):
        return member(node, "args" if symbol == "call" else "elements", list)
    if symbol not in _OPERANDS:
        error = UnknownOperatorError(f"the operator {quoted(symbol)} cannot be read")
        error.symbol = symbol
        raise error
    return [member(node, key, object) for key in _OPERANDS[symbol]]


@lru_cache(maxsize=4096, typed=True)
def _leaf(node: bool | str) -> Syntax:
    """Generated models repeat the same few names and numbers a great many times."""
    if isinstance(node, bool):
        return Syntax("bool", value=node)
    return Syntax("number" if isinstance(node, Numeral) else "name", value=str(node))


def _converted(node: Any, operands: list[Syntax]) -> Syntax:
    if not isinstance(node, dict):
        return _leaf(node)
    if node.get("constant") in _IRRATIONALS:
        return Syntax(node["constant"])
    match symbol := str(node["op"]):
        case "call":
            return Syntax("call", operands, member(node, "function", str))
        case "ac":
            return Syntax("comprehension", operands, member(node, "var", str))
        case "initial" | "deadlock":
            return Syntax("label", value=symbol)
        case "av":
            return Syntax("array", operands)
    return combined(_SYMBOLS.get(symbol, symbol), operands)
