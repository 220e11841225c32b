"""The .sta, .lab, .srew and .trew files that stand beside a PRISM .tra file."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from drlexact.build.table import Table
from drlexact.errors import InputError, located, quoted
from drlexact.exact.matrix import owners_of
from drlexact.exact.rationals import Indices, first_of
from drlexact.files.tra.lines import Lines, is_count, require_count
from drlexact.inputs.streams import read_text
from drlexact.model.numbers import Number

_STRUCTURE = re.compile(r'Reward structure:? "([^"]*)"', re.IGNORECASE)


def companions(path: Path) -> Iterator[tuple[Path, str, str]]:
    """The files that belong to a .tra, each with its reward structure's number and its kind."""
    beside = sorted(path.parent.glob("*"), key=lambda file: (len(file.name), file.name))
    # robot2.srew is the second structure of robot.tra, unless there is a robot2.tra.
    other_models = {file.stem for file in beside if file.suffix.lower() == ".tra"} - {path.stem}
    pattern = re.escape(path.stem) + r"(?i:\.(sta|lab)|([0-9]*)\.(srew|trew|rews|rewt))"
    for file in beside:
        if (match := re.fullmatch(pattern, file.name)) and file.stem not in other_models:
            yield file, match[2] or "", (match[1] or match[3]).lower()


def _indexed(lines: Lines, size: int) -> Iterator[tuple[int, int, str]]:
    """The line number, the state and the rest of each `state: rest` line."""
    for line, text in zip(lines.numbers, lines.texts):
        state, colon, rest = map(str.strip, text.partition(":"))
        if not (colon and is_count(state) and int(state) < size):
            raise InputError(
                f"line {line}: expected a state below {size} and a colon, found {quoted(text)}"
            )
        yield line, int(state), rest


def state_names(lines: Lines, size: int) -> list[str]:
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


def read_labels(lines: Lines, size: int) -> dict[str, list[int]]:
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


def structures(numbered: dict[str, list[Path]]) -> dict[str, list[Path]]:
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
        match = _STRUCTURE.search(read_text(file), 0, 10_000)
    return match[1] if match else None


def _is_on_states(file: Path) -> bool:
    return file.suffix.lower() in (".srew", ".rews")


def add_rewards(table: Table, choices: Indices | None, files: list[Path]) -> None:
    """`choices` has each row's number within its state; it is None for a Markov chain."""
    size, rows = len(table.states), owners_of(np.asarray(table.first_entries))
    places = {"state": owners_of(np.asarray(table.first_rows))[rows]}
    places |= {} if choices is None else {"choice": choices[rows]}
    places["target"] = np.asarray(table.targets)
    for file in files:
        with located(file.name):
            if _is_on_states(file):
                table.state_rewards = _rewards_at({"state": np.arange(size)}, Lines.of(file), size)
            else:
                table.entry_rewards = _rewards_at(places, Lines.of(file), size)


def _rewards_at(places: dict[str, Indices], lines: Lines, size: int) -> list[Number]:
    first = lines.texts[0].split()
    is_header = first[0] == str(size) and all(map(is_count, first))  # no state has that number
    claimed = int(lines.pop().split()[-1]) if is_header else len(lines.texts)
    require_count(claimed, len(lines.texts), "rewards")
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
    rewards[by_key[np.isin(keys[by_key], given)]] = np.array(values, dtype=object)[by_given]
    return rewards.tolist()


def _occurrences(keys: Indices, ascending: Indices) -> Indices:
    return np.searchsorted(ascending, keys, side="right") - np.searchsorted(ascending, keys)


def _mismatch(transitions: int, rewards: int) -> str:
    if not transitions:
        return "is not in the model"
    if rewards > transitions:
        return "has another reward further down"
    return f"could belong to any of {transitions} parallel transitions; give a reward for each"
