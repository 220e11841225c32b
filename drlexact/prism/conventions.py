"""What the formats of PRISM and Storm share: the names of actions, and the types of model."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from drlexact.errors import InputError, quoted
from drlexact.exact.coded import Coded, ranked
from drlexact.exact.matrix import gather
from drlexact.exact.rationals import Indices, objects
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
    "its uncertainty is not given by intervals": ("UMDP",),
    "it is a game": ("SMG", "CSG", "S2PG"),
    "it is parametric; give each parameter a value first": ("PMDP", "PDTMC"),
    "it is a continuous-time model": ("CTMC", "CTMDP", "MA", "MARKOV", "PTA", "STA", "TA"),
}


def require_discrete(model_type: str) -> None:
    """Refuse, with the cause, every type of model but MDPs and discrete-time Markov chains."""
    if (kind := model_type.upper()) not in ("MDP", "DTMC", "LTS", "IMDP", "IDTMC"):
        causes = (cause for cause, kinds in _UNSUPPORTED.items() if kind in kinds)
        cause = next(causes, f"its type is {quoted(model_type)}")
        raise InputError(f"{cause}; only MDPs and DTMCs can be read")


def named_rows(labels: Coded, first_rows: Indices) -> tuple[list[str], list[str]]:
    """The actions in the order of their first appearance, and the action of each row.

    The names are worked out once for each sequence of labels that a state has.
    """
    samples, patterns = _patterns(labels, first_rows)
    rows, starts = gather(first_rows, samples)
    names = action_names([labels.values[code] for code in labels.codes[rows]], starts.tolist())
    return list(dict.fromkeys(names)), objects(names)[gather(starts, patterns)[0]].tolist()


def named_states(labels: Coded, first_rows: Indices) -> tuple[list[str], list[str]]:
    """The same for a Markov chain, whose one action in a state is named by all its labels."""
    samples, patterns = _patterns(labels, first_rows)
    spans = (labels.codes[first_rows[state] : first_rows[state + 1]] for state in samples)
    names = ["".join(sorted({labels.values[code] for code in span})) or "0" for span in spans]
    return list(dict.fromkeys(names)), objects(names)[patterns].tolist()


def _patterns(labels: Coded, first_rows: Indices) -> tuple[Indices, Indices]:
    """The first state with each sequence of labels, and which of them each state is like."""
    counts = np.diff(first_rows)
    states = np.arange(len(counts))
    keys, used = np.zeros_like(counts), 1
    for place in range(counts.max()):
        states = states[counts[states] > place]
        longer = keys[states] * len(labels.values) + labels.codes[first_rows[states] + place]
        found, codes = ranked(longer)
        keys[states] = used + codes
        used += len(found)
    firsts = np.full(used, len(counts))
    np.minimum.at(firsts, keys, np.arange(len(counts)))
    samples, patterns = ranked(firsts[keys])
    return np.array(samples), patterns
