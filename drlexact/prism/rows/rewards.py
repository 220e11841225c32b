"""A reward structure, evaluated in each state and on each step."""

import numpy as np
from gmpy2 import mpq

from drlexact.build.columns import coded
from drlexact.build.table import RewardColumns, Table
from drlexact.build.uncertain import UncertainNumber
from drlexact.exact.coded import Coded, compacted, merged, ranked, zipped
from drlexact.exact.matrix import owners_of
from drlexact.exact.rationals import Indices, Mask
from drlexact.inputs.numbers import Written, parse
from drlexact.prism.language.arithmetic import Value
from drlexact.prism.language.expressions import ZERO
from drlexact.prism.language.program import Program, Reward
from drlexact.prism.rows.probabilities import is_typed, with_decimal_places
from drlexact.prism.search.outcomes import rational
from drlexact.prism.search.reachable import StateSpace
from drlexact.prism.search.steps import SELF_LOOP
from drlexact.prism.states.evaluation import numbers_in
from drlexact.prism.states.valuations import Valuations


def reward_columns(
    table: Table,
    space: StateSpace,
    program: Program,
    reward: Reward,
    unrewarded: Mask | None = None,
) -> RewardColumns:
    """The `unrewarded` states earn nothing, so their rewards need not even be defined."""

    is_rounded = Written in map(type, coded(table.probabilities).values)

    def column(found: Coded) -> Coded | None:
        values = [rational(value) for value in found.values]
        if all(value == 0 for value in values):
            return None
        return Coded([_as_typed(value, is_rounded) for value in values], found.codes)

    states = np.arange(len(space.states))
    is_skipped = np.zeros(len(states), dtype=np.int64) if unrewarded is None else unrewarded * 1
    by_state = _each(Coded([reward.of_state, ZERO], is_skipped), space.states, states)
    found = RewardColumns(column(by_state))
    rows, row_states = owners_of(space.first_entries), owners_of(space.first_rows)
    steps = np.where(is_skipped[row_states], SELF_LOOP, space.row_synchronisations)
    effects = {own: number for number, own in enumerate(dict.fromkeys(space.outcomes.effects))}
    by_outcome = np.fromiter(map(effects.__getitem__, space.outcomes.effects), np.int64)
    kinds = zipped(
        [
            Coded(*ranked(steps[rows])),
            Coded(list(effects), by_outcome[space.entry_outcomes]),
        ]
    )
    expressions = [
        ZERO if step == SELF_LOOP else reward.of_step(program.synchronisations[step].label, own)
        for step, own in kinds.values
    ]
    by_entry = _each(Coded(expressions, kinds.codes), space.states, row_states[rows])
    starts = np.asarray(table.first_entries)
    if np.array_equal(
        (by_row := by_entry[starts[:-1]]).codes.repeat(np.diff(starts)), by_entry.codes
    ):
        found = found._replace(by_row=column(by_row))
    else:
        found = found._replace(by_entry=column(by_entry))
    return found


def _as_typed(reward: Value, is_rounded: bool) -> Value:
    """A long decimal is left to the number rules, which may find the fraction behind it. So is any
    decimal, if the probabilities were rounded."""
    if is_rounded and type(reward) is mpq:
        return with_decimal_places([reward])[0]
    if type(reward) is UncertainNumber and is_typed(reward):
        (typed,) = with_decimal_places([reward.value])
        return typed if parse(typed).is_long else reward
    return reward


def _each(expressions: Coded, states: Valuations, owners: Indices) -> Coded:
    """The value of each item's own expression in the state that owns the item."""
    expressions = merged(expressions)
    listed, kinds = expressions.values, expressions.codes
    values = [expression.value if expression.is_constant else mpq(0) for expression in listed]
    codes = kinds.copy()
    for kind, expression in enumerate(listed):
        if not expression.is_constant:
            items = (kinds == kind).nonzero()[0]
            found = numbers_in(states.take(owners[items]), expression)
            codes[items] = found.codes + len(values)
            values += found.values
    return compacted(Coded(values, codes))
