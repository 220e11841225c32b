"""What the formats of PRISM and Storm share."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from drlexact.errors import InputError, quoted
from drlexact.results.wording import counted


def self_loop_note(count: int) -> str:
    """The note for a model with `count` deadlock states."""
    return f"{counted(count, 'state')} without transitions got a self-loop, as in PRISM"


def action_names(labels: list[str], first_rows: Sequence[int]) -> list[str]:
    """A choice with no label is named by its place in its state, and a repeat gets `#2`, `#3`…"""
    names = list(labels)
    patterns: dict[tuple[str, ...], list[str]] = {}
    for first, stop in pairwise(first_rows):
        if (pattern := tuple(labels[first:stop])) not in patterns:
            seen: Counter[str] = Counter()
            patterns[pattern] = []
            for place, label in enumerate(pattern):
                seen[name := label or str(place)] += 1
                patterns[pattern].append(name if seen[name] == 1 else f"{name}#{seen[name]}")
        names[first:stop] = patterns[pattern]
    return names


_UNSUPPORTED = {
    "it is partially observable (a POMDP)": ("POMDP", "POPTA", "IPOMDP"),
    "it has interval probabilities": ("IMDP", "IDTMC", "UMDP"),
    "it is a game": ("SMG", "CSG", "S2PG"),
    "it is parametric; give each parameter a value first": ("PMDP", "PDTMC"),
    "it is a continuous-time model": ("CTMC", "CTMDP", "MA", "MARKOV", "PTA", "STA", "TA"),
}


def require_discrete(model_type: str) -> None:
    """Refuse, with the cause, every type of model but MDPs and discrete-time Markov chains."""
    if (kind := model_type.upper()) not in ("MDP", "DTMC", "LTS"):
        causes = (cause for cause, kinds in _UNSUPPORTED.items() if kind in kinds)
        cause = next(causes, f"its type is {quoted(model_type)}")
        raise InputError(f"{cause}; only MDPs and DTMCs with exact probabilities can be read")
