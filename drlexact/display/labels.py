"""Names of states that fit in a picture, and that still tell the states apart."""

import re
from collections import Counter
from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING, NamedTuple

from drlexact.errors import printable
from drlexact.exact.enclosure import Enclosure, outward_text
from drlexact.exact.rationals import approximate_text, decimal_text, short_text
from drlexact.planning.by_state import Total

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAME_LENGTH, _NUMBER_LENGTH = 16, 7
_KEY_LETTERS_PER_INCH = 14
_VALUATION = re.compile(r"[^=,]+=[^=,]+(,[^=,]+=[^=,]+)*")


class Labels(NamedTuple):
    """A label for each state, and a sentence on how to read them if that is needed."""

    texts: list[str]
    key: str = ""


def brief(value: str | Total | Enclosure) -> str:
    """A name, a number or bounds that fit in a node. A long name keeps both of its ends."""
    if isinstance(value, Enclosure):
        return brief(value.lower) if value.is_exact else _bounds(value)
    if isinstance(value, str):
        half = _NAME_LENGTH // 2
        is_short = len(value) <= _NAME_LENGTH
        return printable(value if is_short else f"{value[:half]}…{value[1 - half :]}")
    if isinstance(value, float):
        return str(value)
    return text if len(text := short_text(value)) <= _NUMBER_LENGTH else approximate_text(value, 4)


def _bounds(value: Enclosure) -> str:
    """One number only if the ends agree in its digits."""
    ends = value.lower, value.upper
    texts = {str(end) if isinstance(end, float) else decimal_text(end, 4) for end in ends}
    if len(texts) == 1:
        return f"≈{texts.pop()}"
    return f"[{outward_text(value.lower, -1, 3)}, {outward_text(value.upper, 1, 3)}]"


def valuation(name: str) -> dict[str, str]:
    """The value of each variable in a name such as `x=1,y=2`. Any other name has none."""
    parts = name.split(",") if _VALUATION.fullmatch(name) else []
    return dict(part.split("=") for part in parts)


def state_labels(names: Sequence[str]) -> Labels:
    """Long names with variables keep the values that differ. Others keep their ends if they can.

    >>> state_labels(["battery=3,position=1,sealed=false", "battery=2,position=7,sealed=false"])
    Labels(texts=['(3, 1)', '(2, 7)'], key='States are labelled (battery, position).')
    """
    valuations = {name: own for name in names if (own := valuation(name))}
    settings = dict.fromkeys(item for own in valuations.values() for item in own.items())
    counts = Counter(variable for variable, _ in settings)
    varying = [variable for variable, count in counts.items() if count > 1]
    texts, key = {name: brief(name) for name in names}, ""
    if varying and max(map(len, valuations)) > _NAME_LENGTH:
        key = printable(f"States are labelled ({', '.join(varying)}).")
        for name, own in valuations.items():
            texts[name] = _wrapped(f"({', '.join(own.get(variable, '') for variable in varying)})")
    uses = Counter(texts.values())
    return Labels(
        [texts[name] if uses[texts[name]] == 1 else _wrapped(name) for name in names], key
    )


def add_key(figure: "Figure", key: str) -> None:
    """Write the key above the figure, which grows to make room for it."""
    if key:
        text = fill(key, int(_KEY_LETTERS_PER_INCH * figure.get_figwidth()))
        figure.suptitle(text, size=8)
        figure.set_figheight(figure.get_figheight() + 0.15 * len(text.splitlines()))


def _wrapped(text: str) -> str:
    return fill(printable(text), _NAME_LENGTH)
