"""Reading a .tra file, and the .sta, .lab, .srew and .trew files beside it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from operator import not_
from pathlib import Path
from typing import Any

import numpy as np

from drlexact.build.source import Source
from drlexact.build.table import RewardColumns, Table
from drlexact.build.uncertain import pair_or_number
from drlexact.errors import InputError, located, quoted
from drlexact.exact.matrix import owners_of, starts_of
from drlexact.exact.rationals import Indices, first_of, objects
from drlexact.files.metadata import apply_comment
from drlexact.files.tra import sidecar
from drlexact.inputs.limits import MAX_EMPTY_ROWS, require_filled
from drlexact.inputs.numbers import Number
from drlexact.inputs.streams import text_chunks, text_lines
from drlexact.model.conditions import INITIAL_LABEL
from drlexact.prism.conventions import action_names, require_discrete, self_loop_note

_GAP = r"[^\S\n]++"
_INTERVAL = re.compile(r"\[ *+([^][,\s]++) *+, *+([^][,\s]++) *+\]")
_TYPE = re.compile(r"Transitions \((\w+)\)", re.IGNORECASE)
_STRUCTURE = re.compile(r'Reward structure:? "([^"]*)"', re.IGNORECASE)


@dataclass
class _Lines:
    """A file as its comments and its other non-empty lines."""

    comments: list[str]
    numbers: list[int]
    texts: list[str]

    @classmethod
    def of(cls, path: Path) -> "_Lines":
        lines = cls([], [], [])
        for number, line in text_lines(path):
            if (text := line.strip())[:1] == "#":
                lines.comments.append(text[1:].strip())
            elif text:
                lines.numbers.append(number)
                lines.texts.append(text)
        if not lines.texts:
            raise InputError("there is nothing but comments")
        return lines

    def extract(self, start: str) -> list[tuple[int, str]]:
        """Remove the lines that begin with the character `start`, and give them with numbers."""
        marks = [text[0] == start for text in self.texts]
        found = list(compress(zip(self.numbers, self.texts), marks))
        if found:
            self.numbers = list(compress(self.numbers, map(not_, marks)))
            self.texts = list(compress(self.texts, map(not_, marks)))
        return found

    def pop(self) -> str:
        """Remove the first line, and give it."""
        self.numbers.pop(0)
        return self.texts.pop(0)

    def columns(self, names: Sequence[str], value: str) -> tuple[Indices, list[Any], list[str]]:
        """Each line's whole numbers for `names`, its `value`, and its action or else nothing."""
        text, indices = "\n".join([*self.texts, ""]), len(names)
        if has_intervals := "[" in text:
            text = _INTERVAL.sub(r"[\1,\2]", text)
        self._require_shape(text, names, value)
        words, width = text.split(), indices + 2
        if len(words) == (width - 1) * len(self.texts):
            width, labels = width - 1, [""] * len(self.texts)
        else:
            if len(words) != width * len(self.texts):
                words = [
                    word for line in text.split("\n")[:-1] for word in [*line.split(), ""][:width]
                ]
            labels = words[width - 1 :: width]
        numbers = [np.array(words[column::width], dtype=np.int64) for column in range(indices)]
        values = words[indices::width]
        values = list(map(pair_or_number, values)) if has_intervals else values
        return np.stack(numbers, axis=1), values, labels

    def _require_shape(self, text: str, names: Sequence[str], value: str) -> None:
        # After a reward, a number is more likely a column too many than an action's name.
        action = r"[A-Za-z]\S*+" if value == "reward" else r"\S++"
        line = rf"(?:[0-9]{{1,9}}+{_GAP}){{{len(names)}}}\S++(?:{_GAP}{action})?+\n"
        well_formed = re.match(rf"(?:{line})*+", text)
        place = text.count("\n", 0, well_formed.end() if well_formed else 0)
        if place < len(self.texts):
            shape, found = " ".join([*names, value]), quoted(self.texts[place])
            raise InputError(f"line {self.numbers[place]}: expected `{shape}`, found {found}")


def _require_count(claimed: int, found: int, what: str) -> None:
    if claimed != found:
        raise InputError(f"the header claims {claimed} {what}, but {found} follow; is it cut off?")


def _is_count(word: str) -> bool:
    return word.isdecimal() and len(word) < 100


def read_model(path: Path) -> Source:
    """The model in a .tra file and the files beside it."""
    lines = _Lines.of(path)
    starts = _initial_states(lines)
    table, choices = _transitions(lines)
    source = Source(table)
    numbered: dict[str, list[Path]] = defaultdict(list)
    for file, number, kind in companions(path):
        with located(file.name):
            if kind == "sta":
                table.states = _state_names(_Lines.of(file), len(table.states))
            elif kind == "lab":
                source.labels = _read_labels(_Lines.of(file), len(table.states))
            else:
                numbered[number].append(file)
    source.rewards = {
        name: partial(_read_rewards, table, choices, files)
        for name, files in _structures(numbered).items()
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


def has_header(path: Path) -> bool:
    """Whether the first line that is not a comment starts with two whole numbers."""
    rows = (line.split(maxsplit=2)[:2] for _, line in text_lines(path))
    words = next((row for row in rows if row and not row[0].startswith("#")), [])
    return len(words) == 2 and all(map(_is_count, words))


def _initial_states(lines: _Lines) -> list[int]:
    """Remove the lines such as `- - 3 -`, with dashes for a source, and give their targets."""
    starts = []
    for number, text in lines.extract("-"):
        if not (match := re.match(r"(?:-\s+){1,2}([0-9]{1,9})(?:\s|$)", text)):
            raise InputError(f"line {number}: expected `- - state -`, found {quoted(text)}")
        starts.append(int(match[1]))
    if not lines.texts:
        raise InputError("there are no transitions")
    return starts


def _layout(lines: _Lines) -> tuple[list[int], bool]:
    """The counts in the header, which is removed; and whether the lines number their choices."""
    for match in filter(None, map(_TYPE.match, lines.comments)):
        require_discrete(match[1])
    words = _INTERVAL.sub("0.5", lines.texts[0]).split()
    if words[0].lower() in ("dtmc", "mdp", "ctmc", "ma", "ctmdp"):
        raise InputError("this is Storm's own explicit format; have Storm export DRN instead")
    if all(map(_is_count, words)) and words[0] != "0":
        if len(words) in (2, 3):
            return list(map(int, lines.pop().split())), len(words) == 3
        if len(words) == 4 and words[3] != "1":
            require_discrete("POMDP")  # its header also counts observations
    return [], len(words) == 5 or (len(words) == 4 and not words[3][0].isalpha())


def _transitions(lines: _Lines) -> tuple[Table, Indices | None]:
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
    require_filled(size, "states", len(chances))
    is_too_high = (highest >= size) | (indices[:, 1] > MAX_EMPTY_ROWS + len(chances))
    if (entry := first_of(is_too_high)) is not None:
        raise InputError(f"line {lines.numbers[entry]}: an index is too high for {size} states")

    idle = np.flatnonzero(np.bincount(indices[:, 0], minlength=size) == 0)
    sources, choices, targets = np.concatenate((indices, np.outer(idle, (1, 0, 1)))).T
    order = np.lexsort((choices, sources))
    is_first = np.diff((sources[order], choices[order]), prepend=-1).any(axis=0)
    firsts = order[is_first]
    if header:
        _require_count(header[-1], len(chances), "transitions")
    if header and is_mdp:
        _require_count(header[1], len(firsts) - len(idle), "choices")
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
        probabilities=objects(chances + ["1"] * len(idle))[order].tolist(),
        row_lines=np.array(lines.numbers + [0] * len(idle))[firsts],
        notes=[self_loop_note(len(idle))] if len(idle) else [],
    )
    return table, choices[firsts] if is_mdp else None


def companions(path: Path) -> Iterator[tuple[Path, str, str]]:
    """The files that belong to a .tra, each with its reward structure's number and its kind."""
    beside = sorted(path.parent.glob("*"), key=lambda file: (len(file.name), file.name))
    # robot2.srew is the second structure of robot.tra, unless there is a robot2.tra.
    other_models = {file.stem for file in beside if file.suffix.lower() == ".tra"} - {path.stem}
    pattern = re.escape(path.stem) + r"(?i:\.(sta|lab)|([0-9]*)\.(srew|trew|rews|rewt))"
    for file in beside:
        if (match := re.fullmatch(pattern, file.name)) and file.stem not in other_models:
            yield file, match[2] or "", (match[1] or match[3]).lower()


def _indexed(lines: _Lines, size: int) -> Iterator[tuple[int, int, str]]:
    """The line number, the state and the rest of each `state: rest` line."""
    for line, text in zip(lines.numbers, lines.texts):
        state, colon, rest = map(str.strip, text.partition(":"))
        if not (colon and _is_count(state) and int(state) < size):
            raise InputError(
                f"line {line}: expected a state below {size} and a colon, found {quoted(text)}"
            )
        yield line, int(state), rest


def _state_names(lines: _Lines, size: int) -> list[str]:
    variables = lines.pop().strip("()").replace(" ", "").split(",")
    names = {}
    for line, state, rest in _indexed(lines, size):
        values = rest.strip("()").replace(" ", "").split(",")
        if len(values) != len(variables):
            raise InputError(f"line {line}: {len(values)} values for {len(variables)} variables")
        names[state] = ",".join(map("=".join, zip(variables, values)))
    if len(names) != size:
        raise InputError(f"it lists {len(names)} of the {size} states; is it cut off?")
    return [names[state] for state in range(size)]


def _read_labels(lines: _Lines, size: int) -> dict[str, list[int]]:
    declared = dict(re.findall(r'(?<![0-9])([0-9]+)\s*=\s*"([^"]*)"', lines.pop()))
    if not declared:
        raise InputError('the first line must declare the labels, as in 0="init"')
    labels: dict[str, list[int]] = {name: [] for name in declared.values()}
    for line, state, rest in _indexed(lines, size):
        for number in rest.split():
            if number not in declared:
                raise InputError(f"line {line}: the label {quoted(number)} is not declared")
            labels[declared[number]].append(state)
    return labels


def _structures(numbered: dict[str, list[Path]]) -> dict[str, list[Path]]:
    """Reward files by name: from their header or the matching .srew or .trew, else their number."""
    by_name: dict[str, list[Path]] = {}
    for number, files in numbered.items():
        names = list(map(_structure_name, files))
        for file, name in zip(files, names):
            group = by_name.setdefault(name or next(filter(None, names), number or "default"), [])
            for other in group:
                if _is_on_states(other) == _is_on_states(file):
                    raise InputError(f"{other.name} and {file.name} are the same reward structure")
            group.append(file)
    return by_name


def _structure_name(file: Path) -> str | None:
    with located(file.name):
        match = _STRUCTURE.search(next(text_chunks(file)), 0, 10_000)
    return match[1] if match else None


def _is_on_states(file: Path) -> bool:
    return file.suffix.lower() in (".srew", ".rews")


def _read_rewards(table: Table, choices: Indices | None, files: list[Path]) -> RewardColumns:
    """`choices` has each row's number within its state; it is None for a Markov chain."""
    size, rows = len(table.states), owners_of(np.asarray(table.first_entries))
    places = {"state": owners_of(np.asarray(table.first_rows))[rows]}
    places |= {} if choices is None else {"choice": choices[rows]}
    places["target"] = np.asarray(table.targets)
    by_state = by_entry = None
    for file in files:
        with located(file.name):
            if _is_on_states(file):
                by_state = _rewards_at({"state": np.arange(size)}, _Lines.of(file), size)
            else:
                by_entry = _rewards_at(places, _Lines.of(file), size)
    return RewardColumns(by_state, by_entry=by_entry)


def _rewards_at(places: dict[str, Indices], lines: _Lines, size: int) -> list[Number]:
    first = lines.texts[0].split()
    is_header = first[0] == str(size) and all(map(_is_count, first))  # no state has that number
    claimed = int(lines.pop().split()[-1]) if is_header else len(lines.texts)
    _require_count(claimed, len(lines.texts), "rewards")
    indices, values, _ = lines.columns(list(places), "reward")
    # Each place as one number; an index that is too high gets a value that no place has.
    ranges = [int(own.max()) + 2 for own in places.values()]
    keys = np.ravel_multi_index(tuple(places.values()), ranges)
    given = np.ravel_multi_index(tuple(indices.T), ranges, mode="clip")
    # Parallel transitions share a place. They take its rewards in order, and need one each.
    by_key, by_given = np.argsort(keys, kind="stable"), np.argsort(given, kind="stable")
    transitions, written = _occurrences(given, keys[by_key]), _occurrences(given, given[by_given])
    if (line := first_of(transitions != written)) is not None:
        cause = _mismatch(transitions[line], written[line])
        raise InputError(f"line {lines.numbers[line]}: {quoted(lines.texts[line])} {cause}")
    rewards = np.full(len(keys), "0", dtype=object)
    rewards[by_key[np.isin(keys[by_key], given)]] = objects(values)[by_given]
    return rewards.tolist()


def _occurrences(keys: Indices, ascending: Indices) -> Indices:
    return np.searchsorted(ascending, keys, side="right") - np.searchsorted(ascending, keys)


def _mismatch(transitions: int, rewards: int) -> str:
    if not transitions:
        return "is not in the model"
    if rewards > transitions:
        return "has another reward further down"
    return f"could belong to any of {transitions} parallel transitions; give a reward for each"
