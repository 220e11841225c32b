"""What follows the end of an episode, which may differ from one end state to another."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, get_args

from drlexact.errors import InputError, Option, listed, quoted, unknown

Ending = Literal["absorb", "hold", "restart"]
# One ending for all ends; `{condition: ending}`; or texts such as "goal=restart".
Terminal = Ending | Mapping[Any, Ending] | Sequence[str]

ENDINGS: tuple[Ending, ...] = get_args(Ending)
END = "end"  # the label of all end states
_AFTER_AN_ENDING = re.compile("(?:" + "|".join(f"(?<={ending})" for ending in ENDINGS) + r")\s*,")


def ending_rules(terminal: Terminal | None) -> list[tuple[Any, Ending]]:
    """Each condition in `terminal` with its ending. A bare ending has the condition `end`."""
    rules = []
    for condition, text in _pairs(terminal):
        ending = next((e for e in ENDINGS if e == str(text).strip().lower()), None)
        if ending is None:
            raise InputError(Option("terminal"), ": ", unknown("ending", text, ENDINGS).message)
        rules.append((condition, ending))
    return rules


def _pairs(terminal: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(terminal, Mapping):
        terminal = list(terminal.items())
    for rule in terminal if isinstance(terminal, list | tuple) else filter(None, [terminal]):
        if isinstance(rule, tuple) and len(rule) == 2:
            yield rule
            continue
        for part in _AFTER_AN_ENDING.split(str(rule)):
            condition, _, ending = part.rpartition("=")
            yield condition.strip() or END, ending


def is_fallback(condition: Any) -> bool:
    """Whether a rule is for all the ends that no other rule names."""
    return isinstance(condition, str) and condition == END


def add_ending(endings: dict[str, Ending], states: Collection[str], ending: Ending) -> None:
    """Give `states` this ending, unless one of them has been given another."""
    for state in states:
        if (earlier := endings.setdefault(state, ending)) != ending:
            raise InputError(f"the end {quoted(state)} is given both {earlier} and {ending}")


def no_ending(states: Collection[str], labels: Collection[str]) -> InputError:
    """The error for end states that `terminal` says nothing about."""
    example = next((label for label in labels if label != END), next(iter(states)))
    return InputError(
        f"episodes end in {listed(states)}, and what follows decides the answer: give ",
        Option("terminal", "absorb"),
        " (stay with reward 0), hold (stay and repeat the last reward) or restart. ",
        "Ends can differ, as in ",
        Option("terminal", f"{example}=restart"),
        f" (labels: {listed(labels)})",
    )
