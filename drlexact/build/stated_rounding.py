"""The intervals round a rounded model's fractions, as its file states them by name.

A statement is `LOWER..UPPER`, with `#SYMBOL` after it if other numbers may be the same. A next
state that is listed several times has one for each, joined by ` + `. A single number is a radius.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from gmpy2 import mpq

from drlexact.build.listing import Outcome, by_target, has_one_reward, intervals_of, listed_outcomes
from drlexact.build.uncertain import LONG, UNRELATED, Interval
from drlexact.errors import InputError, located, quoted
from drlexact.exact.rationals import ZERO
from drlexact.model.intervals import Intervals
from drlexact.model.names import named
from drlexact.model.numbers import ALIKE_DIGITS, parse
from drlexact.model.view import RowView

RANGE = ".."
_STATEMENT = re.compile(r"([^#]+?)\.\.([^#]+)(?:#([0-9]{1,18}))?")
_RADIUS_MARGIN = mpq(101, 100)  # A radius is written with three digits.
_CHANGED = "its number is outside these ends; if that was changed, delete this entry"


def statements(view: RowView) -> dict[str, Any]:
    """For the probabilities and the rewards of a model. There are none for given intervals."""
    transitions: dict[str, Any] = {}
    rewards: dict[str, Any] = {}
    if view.intervals is not None and view.intervals.origin != "given":
        signed, states, owners = view.objective.signed, view.states, view.row_states.tolist()
        for row, outcomes in enumerate(listed_outcomes(view)):
            state, action, groups = states[owners[row]], view.row_actions[row], by_target(outcomes)
            if chances := {
                states[target]: _text([own.chance for own in group])
                for target, group in groups.items()
                if any(own.chance.is_wide for own in group)
            }:
                transitions.setdefault(state, {})[action] = chances
            if has_one_reward(outcomes):
                if outcomes[0].reward.is_wide:
                    rewards.setdefault(state, {})[action] = _text([signed(outcomes[0].reward)])
            elif chances or any(own.reward.is_wide for own in outcomes):
                rewards.setdefault(state, {})[action] = {
                    states[target]: _text([signed(own.reward) for own in _in_file(group)])
                    for target, group in groups.items()
                }
    return {"transitions": transitions, "rewards": rewards}


def _text(numbers: Sequence[Interval]) -> str:
    marks = (f"#{symbol}" if (symbol := min(own.symbols, default=0)) else "" for own in numbers)
    return " + ".join(f"{own.lower}{RANGE}{own.upper}{mark}" for own, mark in zip(numbers, marks))


def _in_file(group: Sequence[Outcome]) -> Sequence[Outcome]:
    """Outcomes with one next state and exact probabilities are one outcome in a file."""
    if len(group) == 1 or any(own.chance.is_wide for own in group):
        return group
    total = sum((own.chance for own in group), Interval.of(ZERO))
    earned = sum((own.chance * own.reward for own in group), Interval.of(ZERO)) / total
    mean = (
        group[0].reward if has_one_reward(group) else Interval.between(earned.lower, earned.upper)
    )
    return [Outcome(group[0].target, total, mean)]


def with_statements(view: RowView, transitions: object, rewards: object) -> Intervals | None:
    """The intervals that a file states, for a view whose rewards are in the user's sign."""
    rows = listed_outcomes(view)
    for row, stated in _by_row(transitions, view):
        with located(view.place_of(row)):
            rows[row] = _with_chances(view, row, rows[row], named("next state", stated))
    for row, stated in _by_row(rewards, view):
        with located(view.place_of(row)):
            rows[row] = _with_rewards(view, row, rows[row], stated)
    origin = "rounding" if view.intervals is None else view.intervals.origin
    return intervals_of(rows, len(view.states), origin)


def _by_row(by_state: object, view: RowView) -> list[tuple[int, Any]]:
    return [
        (view.row_of(state, action), value)
        for state, by_action in named("state", by_state).items()
        for action, value in named("action", by_action).items()
    ]


def _with_chances(
    view: RowView, row: int, outcomes: list[Outcome], stated: Mapping[str, Any]
) -> list[Outcome]:
    groups, nominal = by_target(outcomes), view.matrix.row(row)
    for name, statement in stated.items():
        value = nominal.get(target := view.index_of(name), ZERO)
        chances = _read(statement, value, least=ZERO)
        if not sum(own.lower for own in chances) <= value <= sum(own.upper for own in chances):
            raise InputError(f"next state {quoted(name)}: {_CHANGED}")
        reward = groups[target][0].reward if target in groups else outcomes[0].reward
        groups[target] = [Outcome(target, chance, reward) for chance in chances if chance.upper]
    return [outcome for group in groups.values() for outcome in group]


def _with_rewards(view: RowView, row: int, outcomes: list[Outcome], stated: Any) -> list[Outcome]:
    found = []
    for target, group in by_target(outcomes).items():
        own = stated.get(view.states[target]) if isinstance(stated, Mapping) else stated
        rewards = [outcome.reward for outcome in group]
        rewards = rewards if own is None else _read(own, rewards[0].value)
        if len(rewards) not in (1, len(group)):
            raise InputError(f"there are {len(rewards)} rewards for {len(group)} outcomes")
        found += [o._replace(reward=r) for o, r in zip(group, rewards * len(group))]
    least, most = min(own.reward.lower for own in found), max(own.reward.upper for own in found)
    if not least <= view.row_rewards[row] <= most:
        raise InputError(f"reward: {_CHANGED}")
    return found


def _read(statement: Any, value: mpq, least: mpq | None = None) -> list[Interval]:
    """The intervals that a statement gives to the number `value`, none of them below `least`."""
    if isinstance(statement, str) and RANGE in statement:
        numbers = list(map(_interval, statement.split(" + ")))
        if least is not None and any(number.lower < least for number in numbers):
            raise InputError(f"{quoted(statement)} reaches below {least}")
        return numbers
    if (radius := parse(statement).value * _RADIUS_MARGIN) < 0:
        raise InputError(f"{quoted(statement)} is no radius")
    if not radius:
        return [Interval.of(value)]
    lower = value - radius if least is None else max(value - radius, least)
    is_long = radius * 10 ** (ALIKE_DIGITS - 1) < abs(value)
    return [Interval(lower, value, value + radius, LONG if is_long else UNRELATED)]


@lru_cache(maxsize=4096)
def _interval(text: str) -> Interval:
    if not (match := _STATEMENT.fullmatch(text.strip())):
        raise InputError(f"expected two ends such as 1/4..1/3, found {quoted(text)}")
    return Interval.between(parse(match[1]).value, parse(match[2]).value, int(match[3] or 0))
