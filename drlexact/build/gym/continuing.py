"""From a task in episodes to a model that goes on for ever."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from drlexact.build.columns import coded
from drlexact.build.gym.episodes import EndStates, EpisodicTask, StepOutcome, once_per_row
from drlexact.build.mappings import STAY, add_labels
from drlexact.build.source import Options
from drlexact.build.starts import set_start, unused_name
from drlexact.build.table import Table
from drlexact.build.uncertain import UncertainNumber
from drlexact.build.worlds import with_numbers_read
from drlexact.errors import InputError, Option, located, pair_place, quoted
from drlexact.exact.coded import Coded, zipped
from drlexact.exact.matrix import gather, starts_of
from drlexact.exact.rationals import ONE, ZERO
from drlexact.inputs.names import state_values
from drlexact.inputs.numbers import Number, parameter
from drlexact.model.world import Rowless

# A probability, a next state and a reward. The next state of a restart is None.
_Move = tuple[Number | UncertainNumber, str | None, Number]


def continuing_table(episodes: EpisodicTask, options: Options) -> Table:
    """The table in which each end of an episode is followed by what `options.terminal` says."""
    ends = EndStates(episodes)
    endings, overruled, notes = ends.endings(options)
    # A state that is entered only by ending an episode can itself stand for the time after it.
    unused = (
        ends.states.keys()
        - episodes.starts.keys()
        - {outcome.target for outcome in episodes.outcomes() if not outcome.ends}
    )
    # Such a state can absorb for every question, and not only for the one that names it.
    endings |= {state: "absorb" for state in unused - overruled if endings[state] is None}
    replaced = {state for state in unused if endings[state] in ("absorb", "hold")}
    resting: dict[tuple[str, Fraction | int], tuple[str, Number]] = {}

    def after(outcome: StepOutcome) -> _Move:
        chance, target, reward, is_last = outcome
        ending = endings[target] if is_last else None
        if ending is None or ending == "restart":
            return chance, target if ending is None else None, reward
        kept = reward if ending == "hold" else 0
        if (key := (target, parameter("reward", kept) if ending == "hold" else 0)) not in resting:
            copy = f"{target} (ended, {key[1]})" if ending == "hold" else f"{target} (ended)"
            resting[key] = target if target in unused else unused_name(copy, episodes.rows), kept
            unused.discard(target)
        return chance, resting[key][0], reward

    moves = once_per_row(lambda row: list(map(after, row)))
    transitions: dict[str, dict[str, list[_Move]]] = {}
    for state, choices in episodes.rows.items():
        transitions[state] = {action: [(1, state, 0)] for action in choices or [STAY]}
        for action, row in choices.items() if state not in replaced else ():
            with located(pair_place(state, action)):
                transitions[state][action] = moves(row)
    originals = {state: state for state in episodes.rows}
    for (original, _), (state, kept) in resting.items():
        # A copy has one action, so that it needs no advice.
        actions = list(episodes.rows[original])[: None if state == original else 1]
        transitions[state] = {action: [(1, state, kept)] for action in actions or ends.first_action}
        originals[state] = original
    copies = {state: original for state, original in originals.items() if state != original}
    ends.require_goal_is_entered(options.goal, endings, set(copies.values()))
    table = _table(transitions, episodes, options)
    add_labels(table, ends.labels(originals, {state for state, _ in resting.values()}))
    table.state_values = state_values(episodes.values[state] for state in originals.values())
    table.recording = replace(episodes.recording, copies=episodes.recording.copies | set(copies))
    provisional = {state for state, ending in endings.items() if ending is None}
    provisional |= {state for (end, _), (state, _) in resting.items() if end in overruled}
    if provisional:
        numbers = np.flatnonzero([state in provisional for state in table.states])
        table.rowless = Rowless(numbers, partial(_left_to_the_question, table.states))
    table.notes += notes
    return table


def _left_to_the_question(states: Sequence[str], state: int) -> InputError:
    return InputError(
        f"episodes end in {quoted(states[state])}, and what follows was left to the question that "
        "the environment was loaded with; load it again, with this question or with ",
        Option("terminal"),
        " alone",
    )


def _table(
    transitions: dict[str, dict[str, list[_Move]]], episodes: EpisodicTask, options: Options
) -> Table:
    rows = [row for choices in transitions.values() for row in choices.values()]
    different = list({id(row): row for row in rows}.values())
    codes = coded(list(map(id, rows))).codes
    moves = list(chain.from_iterable(different))
    places, first_entries = gather(starts_of(np.array(list(map(len, different)))), codes)
    index = {None: -1} | {state: number for number, state in enumerate(transitions)}
    table = Table(
        states=list(transitions),
        initial=0,
        first_rows=starts_of(np.array(list(map(len, transitions.values())))),
        row_actions=list(chain.from_iterable(transitions.values())),
        first_entries=first_entries,
        targets=np.array([index[target] for _, target, _ in moves], dtype=np.int64)[places],
        probabilities=coded([_value(chance) for chance, _, _ in moves])[places],
        entry_rewards=coded([reward for _, _, reward in moves])[places],
    )
    set_start(table, {state: _value(chance) for state, chance in episodes.starts.items()})
    restarts = np.less(table.targets, 0)
    table.targets = np.where(restarts, table.initial, table.targets)
    if options.initial is not None:  # The note on the added start state would then mislead.
        table.notes.clear()
    has_added_start = len(table.states) > len(transitions)
    return _bypassing_start(table, options) if has_added_start and restarts.any() else table


def _value(chance: Number | UncertainNumber) -> Any:
    """A difference of thresholds may reach below 0, which a probability cannot."""
    if not isinstance(chance, UncertainNumber):
        return chance
    return replace(chance, lower=max(chance.lower, ZERO)) if chance.is_wide else chance.value


def _bypassing_start(table: Table, options: Options) -> Table:
    """`table` with each move to its initial state replaced by the moves of that state's one row.

    A restart's probability is then a product, which hides how its factors were rounded. So the
    numbers are read first, and are multiplied in exact arithmetic.
    """
    table = with_numbers_read(table, literal=options.literal, normalize=options.normalize)
    starts, targets = np.asarray(table.first_entries), np.asarray(table.targets)
    # An entry is followed by the start's row or by one entry of probability 1, put after the rest.
    count, restarts = len(targets), targets == table.initial
    sequels = np.where(restarts, table.first_rows[table.initial], len(table.row_actions))
    second, bounds = gather(np.append(starts, count + 1), sequels)
    first = np.repeat(np.arange(count), np.diff(bounds))
    chances = coded([*table.probabilities, ONE])
    pairs = zipped([chances[first], chances[second]])
    assert isinstance(table.entry_rewards, Coded)
    return replace(
        table,
        first_entries=bounds[starts],
        targets=targets[np.where(restarts[first], second, first)],
        probabilities=Coded([own * then for own, then in pairs.values], pairs.codes),
        entry_rewards=table.entry_rewards[first],
    )
