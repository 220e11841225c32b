"""The states, actions and transitions of a DRN file, read in one pass into compact arrays."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator

from drlexact.errors import InputError, quoted

NumberedLines = Iterator[tuple[int, str]]
_TARGET = re.compile(r"[ \t]*[0-9]{1,18}[ \t]*")
_LABEL = re.compile(r'"([^"]*)"|(\S+)')
# Rewards are in brackets that start a word. Other brackets belong to a name, as in x[1].
_UP_TO_REWARDS = re.compile(r'((?:\s*+(?:"[^"]*+"|[^\s\["]\S*+))*+)\s*+\[')
_ATTACHED_NUMBERS = re.compile(r"\S\[[-+0-9.,/eE $]+\](?!\")")


class Body:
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
            inside, closing, after = text[match.end() :].partition("]")
            if not closing:
                raise InputError("a ] is missing; is the file cut off?")
        elif self._has_rewards and _ATTACHED_NUMBERS.search(text):
            raise InputError(
                f"is the bracket in {quoted(text)} a reward, or part of a name? "
                "Put a space before a reward, or else write the rewards too"
            )
        if (inside := inside.strip()) not in self.rewards:
            self.rewards[inside] = len(self.rewards)
            self.reward_lines.append(number)
        return before.strip(), self.rewards[inside], after
