"""The names of the rows of a large model, worked out once for each pattern of labels."""

import numpy as np

from drlexact.exact.coded import Coded, ranked
from drlexact.exact.matrix import gather
from drlexact.exact.rationals import Indices, objects
from drlexact.prism.conventions import action_names


def named_rows(labels: Coded, first_rows: Indices) -> tuple[list[str], list[str]]:
    """The actions in the order of their first appearance, and the action of each row."""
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
