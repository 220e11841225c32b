"""The numbers and bounds that the page's script shows, each different one stored once."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from drlexact.display.pages.cells import fraction_text
from drlexact.exact.rationals import ZERO, Indices, Rationals, distinct
from drlexact.planning.figures import Ends, Figure

_MAX_DIGITS = 4_000_000  # Of all the long fractions together. The shortest are kept.


def pooled(columns: Mapping[str, Ends]) -> dict[str, Any]:
    """The texts as `numbers`, and each column as positions in those. Ends may be ±`math.inf`."""
    lower, upper = map(np.concatenate, zip(*columns.values()))
    pairs = _codes(lower) * (len(upper) + 2) + _codes(upper)
    _, firsts, codes = np.unique(pairs, return_index=True, return_inverse=True)
    order = np.argsort(firsts)  # That of `distinct` depends on addresses, which vary between runs.
    stops = np.cumsum([len(ends[0]) for ends in columns.values()])
    coded = (part.tolist() for part in np.split(np.argsort(order)[codes], stops))
    return {
        "numbers": _texts(lower[firsts[order]], upper[firsts[order]]),
        **dict(zip(columns, coded)),
    }


def _codes(ends: Rationals) -> Indices:
    """Equal ends get the same code. The infinities get 0 and 1."""
    is_infinite = np.array([isinstance(end, float) for end in ends], dtype=bool)
    codes = distinct(np.where(is_infinite, ZERO, ends))[1] + 2
    codes[is_infinite] = ends[is_infinite] > 0
    return codes


def _texts(lower: Rationals, upper: Rationals) -> list[list[str]]:
    """A short text for each; and if that is marked ≈, the exact one while there is room."""
    texts = [[_text(*ends)] for ends in zip(lower, upper)]
    rounded = {
        position: [lower[position]] + [upper[position]] * (lower[position] != upper[position])
        for position, (text,) in enumerate(texts)
        if text.startswith("≈")
    }
    sizes = {
        position: sum(end.numerator.num_digits() + end.denominator.num_digits() for end in ends)
        for position, ends in rounded.items()
    }
    room = _MAX_DIGITS
    for position in sorted(sizes, key=sizes.__getitem__):
        if (room := room - sizes[position]) < 0:
            break
        ends = rounded[position]
        texts[position].append(str(ends[0]) if len(ends) == 1 else f"[{ends[0]}, {ends[1]}]")
    return texts


def _text(lower: Any, upper: Any) -> str:
    if lower != upper:
        return Figure(lower, upper).brief()
    return str(lower) if isinstance(lower, float) else fraction_text(lower)
