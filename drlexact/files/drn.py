"""Storm's DRN format, for MDPs and Markov chains."""

import json
import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from drlexact import build
from drlexact.build.listing import WrittenRows
from drlexact.build.source import Options, Source
from drlexact.build.table import RewardColumns, Table
from drlexact.build.uncertain import UncertainNumber, pair_or_number
from drlexact.errors import InputError, quoted, unknown
from drlexact.exact.coded import Coded
from drlexact.exact.rationals import Indices
from drlexact.files.metadata import COMMENT_MARK, apply_comment, export_of, labels_by_state
from drlexact.inputs.names import require_distinct
from drlexact.inputs.streams import NumberedLines, text_lines
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, outline
from drlexact.prism.conventions import action_names, require_discrete

_SECTIONS = (
    "@type", "@value_type", "@parameters", "@placeholders", "@reward_models", "@nr_states",
    "@nr_choices",
)  # fmt: skip
_TARGET = re.compile(r"[ \t]*[0-9]{1,18}[ \t]*")
_LABEL = re.compile(r'"([^"]*)"|(\S+)')
# Rewards are in brackets that start a word. Other brackets belong to a name, as in x[1].
_UP_TO_REWARDS = re.compile(r'((?:\s*+(?:"[^"]*+"|[^\s\["]\S*+))*+)\s*+\[')
_REWARDS = re.compile(r"((?:[^][]++|\[[^][]*+\])*+)\](.*)", re.DOTALL)  # Each may be an interval.
_REWARD_COMMA = re.compile(r",(?![^][,]*+\])")
_ATTACHED_NUMBERS = re.compile(r"\S\[[-+0-9.,/eE $]+\](?!\")")


class _Header(NamedTuple):
    sections: dict[str, list[str]]  # the lines of each, with their spaces
    comments: list[str]

    def words(self, section: str) -> list[str]:
        return " ".join(self.sections.get(section, ())).split()


def read_model(path: Path, options: Options) -> Source:
    """The model in a file. A parametric one gets its values from `options.constants`."""
    source, parameters = read_with_parameters(path)
    if not parameters:
        options.refuse("constants")
        return source
    anywhere = dict.fromkeys(parameters, (-math.inf, math.inf))
    return build.parameters.with_values(source, anywhere, options)


def read_with_parameters(path: Path) -> tuple[Source, list[str]]:
    """The model with its numbers as written, and its parameters. It is read a piece at a time."""
    lines = text_lines(path)
    header = _header(lines)
    body = _Body(lines, has_rewards=bool(header.words("@reward_models")))
    size = len(body.state_rewards)
    for section, found in (("@nr_states", size), ("@nr_choices", len(body.actions))):
        claimed = "".join(header.words(section)) if section in header.sections else str(found)
        if claimed != str(found):
            cause = f"{section} is {quoted(claimed)}, but {found} follow"
            raise InputError(f"line {body.last_line}: {cause}; is the file cut off?")
    definitions = (line.partition(":") for line in header.sections.get("@placeholders", ()))
    placeholders = {name.strip(): value.strip() for name, _, value in definitions}

    def resolved(numbers: Iterable[str]) -> list[Any]:
        texts = (placeholders.get(number, number) for number in map(str.strip, numbers))
        return [pair_or_number(text) if "[" in text else text for text in texts]

    chances = resolved(body.chances)
    if [word.lower() for word in header.words("@value_type")] == ["double"]:
        # In a file of doubles, "1" may be a rounded number, so it must not read as an integer.
        chances = ["1.0" if chance == "1" else chance for chance in chances]
    table = Table(
        states=list(map(str, range(size))),
        initial=0,
        first_rows=np.array(body.first_rows),
        row_actions=action_names(body.actions, body.first_rows),
        first_entries=np.array(body.first_entries),
        targets=np.frombuffer(body.targets, np.int64),
        probabilities=Coded(chances, np.frombuffer(body.chance_codes, np.int64)),
        row_lines=np.frombuffer(body.row_lines, np.int64),
    )
    vectors = [resolved(_REWARD_COMMA.split(text)) if text else [] for text in body.rewards]
    names = _reward_names(header, vectors, body.reward_lines)
    by_state, by_row = np.array(body.state_rewards), np.array(body.row_rewards)

    def structure(place: int) -> RewardColumns:
        return RewardColumns(_column(vectors, place, by_state), _column(vectors, place, by_row))

    structures = {name: partial(structure, place) for place, name in enumerate(names)}
    source = Source(table, structures, dict(body.labels))
    apply_comment(source, header.comments)
    return source, header.words("@parameters")


def has_header(path: Path) -> bool:
    """Whether the first line that is not a comment gives a model's type."""
    texts = (line.strip() for _, line in text_lines(path))
    return next((t for t in texts if t and not t.startswith("//")), "").startswith("@type")


def _column(vectors: list[list[str]], place: int, codes: Indices) -> Coded:
    """One reward from each vector. A vector that is left out is all zeros."""
    used, codes = np.unique(codes, return_inverse=True)
    return Coded([vectors[code][place] if vectors[code] else "0" for code in used.tolist()], codes)


def _reward_names(header: _Header, vectors: list[list[str]], lines: list[int]) -> list[str]:
    names = header.words("@reward_models")
    width = next((len(vector) for vector in vectors if vector), 0)
    if len(names) + 1 == width:
        # Storm writes a structure that has no name as nothing, and a space after each name.
        parts = [*" ".join(header.sections.get("@reward_models", ())).split(" "), ""]
        names.insert(min(parts.index(""), len(names)), "default")
    elif not names:
        names = [f"rew{place}" for place in range(width)]  # as Storm calls them
    require_distinct("reward model", names)
    for vector, line in zip(vectors, lines):
        if vector and len(vector) != len(names):
            raise InputError(f"line {line}: {len(vector)} rewards for {len(names)} reward models")
    return names


def _header(lines: NumberedLines) -> _Header:
    """Take the lines up to `@model`."""
    header, section = _Header({}, []), None
    for number, line in lines:
        text = line.strip()
        if text.startswith("//"):
            header.comments.append(text[2:].strip())
        elif text.lower() == "@model":
            break
        elif text.startswith("@"):
            name, _, rest = text.partition(":")
            if (name := name.strip().lower()) not in _SECTIONS:
                raise InputError(f"line {number}: {unknown('section', name, _SECTIONS)}")
            section = header.sections[name] = rest.split()
        elif text and section is not None:
            section.append(line)
    else:
        raise InputError("there is no @model line; is this a DRN file, and is it whole?")
    if not header.words("@type"):
        raise InputError("there is no @type line before @model")
    require_discrete(header.words("@type")[0])
    return header


class _Body:
    """What follows `@model`. Each different number is kept once, and referred to by its code.

    Attributes:
        first_rows: As in `Table`, and so are `first_entries`, `targets` and `row_lines`.
        actions: The label of each row, which may be empty.
        labels: The states with each label.
        chances: The code of each different probability.
        chance_codes: The code of each transition's probability.
        rewards: The code of each different text in brackets, which has a reward for each structure.
        reward_lines: The line on which each of those texts is first found.
        state_rewards: The code of each state's rewards; `row_rewards` has that of each row.
    """

    def __init__(self, lines: NumberedLines, has_rewards: bool) -> None:
        self.first_rows, self.first_entries, self.row_lines = array("q"), array("q"), array("q")
        self.targets, self.chance_codes = array("q"), array("q")
        self.state_rewards, self.row_rewards = array("q"), array("q")
        self.actions: list[str] = []
        self.labels: dict[str, list[int]] = defaultdict(list)
        self.chances: dict[str, int] = {}
        self.rewards: dict[str, int] = {}
        self.reward_lines: list[int] = []
        self.last_line = 0
        self._has_rewards = has_rewards
        # Most lines repeat but for their numbers, and are taken apart only once.
        self._known_actions: dict[str, tuple[str, int]] = {}
        self._known_states: dict[str, tuple[list[list[int]], int]] = {}
        self._scan(lines)
        self.first_rows.append(len(self.actions))
        self.first_entries.append(len(self.targets))

    def _scan(self, lines: NumberedLines) -> None:
        targets, chances, known_actions = self.targets, self.chances, self._known_actions
        add_target, add_chance = targets.append, self.chance_codes.append
        has_row, number = False, 0
        for number, line in lines:
            target, colon, chance = line.partition(":")
            if colon and has_row and _TARGET.fullmatch(target):
                add_target(int(target))
                if (code := chances.get(chance)) is None:
                    code = chances[chance] = len(chances)
                add_chance(code)
            elif row := known_actions.get(line) or self._other(line, number):
                self.actions.append(row[0])
                self.row_rewards.append(row[1])
                self.first_entries.append(len(targets))
                self.row_lines.append(number)
                has_row = True
            elif has_row:
                has_row = self.first_rows[-1] < len(self.actions)
        self.last_line = number

    def _other(self, line: str, number: int) -> tuple[str, int] | None:
        """Read any line but a transition. For an action, give its label and its rewards' code."""
        word, _, rest = line.strip().replace("\t", " ").partition(" ")
        try:
            if word.lower() == "state":
                self._state(rest, number)
            elif word.lower() == "action":
                if not self.first_rows:
                    raise InputError("an action comes before any state")
                label, code, _ = self._split(rest, number)
                self._known_actions[line] = "" if label == "__NOLABEL__" else label, code
                return self._known_actions[line]
            elif word and not word.startswith("//"):
                raise InputError(
                    "expected a state, an action, or `target : probability` after an action, "
                    f"found {quoted(line.strip())}"
                )
        except InputError as error:
            raise InputError(f"line {number}: ", error.message) from None
        return None

    def _state(self, text: str, number: int) -> None:
        state = len(self.first_rows)
        name, _, rest = text.lstrip().partition(" ")
        if name != str(state):
            raise InputError(f"expected state {state}, found {quoted(name)}")
        if rest not in self._known_states:
            before, code, after = self._split(rest, number)
            labels = dict.fromkeys(a or b for a, b in _LABEL.findall(f"{before} {after}"))
            self._known_states[rest] = [self.labels[label] for label in labels], code
        members, code = self._known_states[rest]
        self.first_rows.append(len(self.actions))
        self.state_rewards.append(code)
        for states in members:
            states.append(state)

    def _split(self, text: str, number: int) -> tuple[str, int, str]:
        """What stands before the rewards, their code, and what stands after them."""
        before, inside, after = text, "", ""
        if match := _UP_TO_REWARDS.match(text):
            before = match[1]
            if not (rewards := _REWARDS.match(text, match.end())):
                raise InputError("a ] is missing; is the file cut off?")
            inside, after = rewards.groups()
        elif self._has_rewards and _ATTACHED_NUMBERS.search(text):
            raise InputError(
                f"is the bracket in {quoted(text)} a reward, or part of a name? "
                "Put a space before a reward, or else write the rewards too"
            )
        if (inside := inside.strip()) not in self.rewards:
            self.rewards[inside] = len(self.rewards)
            self.reward_lines.append(number)
        return before.strip(), self.rewards[inside], after


def model_files(mdp: MDP, path: Path) -> dict[Path, Iterable[str]]:
    """The lines of the file."""
    return {path: _model_lines(mdp)}


def _model_lines(mdp: MDP) -> Iterator[str]:
    view, export = outline(mdp), export_of(mdp, for_prism=False)
    written, structures = WrittenRows(view), map(_reward_texts, export.rewards.values())
    by_state, by_row = (list(map(", ".join, zip(*columns))) for columns in zip(*structures))
    has_intervals = written.has_intervals or any("[" in text for text in (*by_state, *by_row))
    labels = labels_by_state(export.labels)
    labels.setdefault(view.start, []).insert(0, "init")
    yield f"// {COMMENT_MARK} {json.dumps(export.metadata)}\n@type: MDP\n"
    yield f"@value_type: rational{'-interval' * has_intervals}\n"
    yield f"@parameters\n\n@reward_models\n{' '.join(export.rewards)}\n"
    yield f"@nr_states\n{len(view.states)}\n@nr_choices\n{len(view.matrix)}\n@model\n"
    targets, chances, bounds = written.targets.tolist(), written.chances(), written.starts.tolist()
    for state in range(len(view.states)):
        yield " ".join([f"state {state} [{by_state[state]}]", *labels.get(state, ())]) + "\n"
        for row in view.rows_of(state):
            yield f"\taction {export.row_actions[row]} [{by_row[row]}]\n"
            for entry in range(bounds[row], bounds[row + 1]):
                yield f"\t\t{targets[entry]} : {chances[entry]}\n"


def _reward_texts(view: RowView) -> tuple[list[str], list[str]]:
    """By state and by row. An interval that a state's actions share is written once."""
    by_state, by_row = ["0"] * len(view.states), WrittenRows(view).row_rewards().tolist()
    for state, first in enumerate(view.first_rows[:-1].tolist()):
        if type(shared := by_row[first]) is UncertainNumber:
            span = slice(first, view.rows_of(state).stop)
            if all(earned == shared for earned in by_row[span]):
                by_state[state], by_row[span] = str(shared), [0] * len(by_row[span])
    return by_state, list(map(str, by_row))
