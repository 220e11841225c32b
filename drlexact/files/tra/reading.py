"""Reading a .tra file, and finding what belongs to it."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from drlexact.build.source import Source
from drlexact.build.table import Table
from drlexact.errors import InputError, LimitError, located, quoted
from drlexact.exact.matrix import starts_of
from drlexact.exact.rationals import Indices, first_of
from drlexact.files.metadata import apply_comment
from drlexact.files.tra import sidecar
from drlexact.files.tra.companions import (
    add_rewards,
    companions,
    read_labels,
    state_names,
    structures,
)
from drlexact.files.tra.lines import Lines, is_count, require_count
from drlexact.model.conditions import INITIAL_LABEL
from drlexact.prism.conventions import action_names, require_discrete, self_loop_note

MAX_UNMENTIONED = 100_000  # states that a header claims, beyond two for each transition
_TYPE = re.compile(r"Transitions \((\w+)\)", re.IGNORECASE)


def read_model(path: Path) -> Source:
    """The model in a .tra file and the files beside it."""
    lines = Lines.of(path)
    starts = _initial_states(lines)
    table, choices = _transitions(lines)
    source = Source(table)
    numbered: dict[str, list[Path]] = defaultdict(list)
    for file, number, kind in companions(path):
        with located(file.name):
            if kind == "sta":
                table.states = state_names(Lines.of(file), len(table.states))
            elif kind == "lab":
                source.labels = read_labels(Lines.of(file), len(table.states))
            else:
                numbered[number].append(file)
    source.rewards = {
        name: partial(add_rewards, table, choices, files)
        for name, files in structures(numbered).items()
    }
    if starts:
        if (start := max(starts)) >= len(table.states):
            raise InputError(f"there is no state {start}, which is given as initial")
        if set(source.labels.get(INITIAL_LABEL, starts)) != set(starts):
            raise InputError("it gives other initial states than the .lab file does")
        source.labels = {**source.labels, INITIAL_LABEL: starts}
    apply_comment(source, lines.comments)
    if sidecar.path_of(path).exists():
        sidecar.apply(source, path)
    return source


def _initial_states(lines: Lines) -> list[int]:
    """Remove the lines such as `- - 3 -`, with dashes for a source, and give their targets."""
    starts = []
    for number, text in lines.extract("-"):
        if not (match := re.match(r"(?:-\s+){1,2}([0-9]{1,9})(?:\s|$)", text)):
            raise InputError(f"line {number}: expected `- - state -`, found {quoted(text)}")
        starts.append(int(match[1]))
    if not lines.texts:
        raise InputError("there are no transitions")
    return starts


def _layout(lines: Lines) -> tuple[list[int], bool]:
    """The counts in the header, which is removed; and whether the lines number their choices."""
    for match in filter(None, map(_TYPE.match, lines.comments)):
        require_discrete(match[1])
    words = lines.texts[0].split()
    if words[0].lower() in ("dtmc", "mdp", "ctmc", "ma", "ctmdp"):
        raise InputError("this is Storm's own explicit format; have Storm export DRN instead")
    if all(map(is_count, words)) and words[0] != "0":
        if len(words) in (2, 3):
            return list(map(int, lines.pop().split())), len(words) == 3
        if len(words) == 4 and words[3] != "1":
            require_discrete("POMDP")  # its header also counts observations
    return [], len(words) == 5 or (len(words) == 4 and not words[3][0].isalpha())


def _transitions(lines: Lines) -> tuple[Table, Indices | None]:
    """The table, and for an MDP each row's number among its state's choices."""
    header, is_mdp = _layout(lines)
    names = ("state", "choice", "target") if is_mdp else ("state", "target")
    if not lines.texts:
        raise InputError("nothing follows the counts; is the file cut off?")
    indices, chances, labels = lines.columns(names, "probability")
    if not is_mdp:  # each state has one choice, though its transitions may have several actions
        indices, labels = np.insert(indices, 1, 0, axis=1), [""] * len(labels)
    highest = indices[:, [0, 2]].max(axis=1)
    size = header[0] if header else int(highest.max()) + 1
    if size > 2 * len(chances) + MAX_UNMENTIONED:
        raise LimitError(f"it claims {size:,} states, but has only {len(chances):,} transitions")
    if (
        entry := first_of((highest >= size) | (indices[:, 1] > MAX_UNMENTIONED + len(chances)))
    ) is not None:
        raise InputError(f"line {lines.numbers[entry]}: an index is too high for {size} states")

    idle = np.flatnonzero(np.bincount(indices[:, 0], minlength=size) == 0)
    sources, choices, targets = np.concatenate((indices, np.outer(idle, (1, 0, 1)))).T
    order = np.lexsort((choices, sources))
    is_first = np.diff((sources[order], choices[order]), prepend=-1).any(axis=0)
    firsts = order[is_first]
    if header:
        require_count(header[-1], len(chances), "transitions")
    if header and is_mdp:
        require_count(header[1], len(firsts) - len(idle), "choices")
    actions = np.array(labels + [""] * len(idle), dtype=object)
    if (entry := first_of(actions[order] != actions[firsts][np.cumsum(is_first) - 1])) is not None:
        raise InputError(f"line {lines.numbers[order[entry]]}: one choice has two action names")
    first_rows = starts_of(np.bincount(sources[firsts], minlength=size)).tolist()
    table = Table(
        states=list(map(str, range(size))),
        initial=0,
        first_rows=first_rows,
        row_actions=action_names(actions[firsts].tolist(), first_rows),
        first_entries=np.append(np.flatnonzero(is_first), len(order)),
        targets=targets[order],
        probabilities=np.array(chances + ["1"] * len(idle), dtype=object)[order].tolist(),
        row_lines=np.array(lines.numbers + [0] * len(idle))[firsts],
        notes=[self_loop_note(len(idle))] if len(idle) else [],
    )
    return table, choices[firsts] if is_mdp else None
