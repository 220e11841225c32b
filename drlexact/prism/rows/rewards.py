"""A reward structure, evaluated in each state and on each step."""

from collections.abc import Collection

import numpy as np
from gmpy2 import mpq

from drlexact.build.table import RewardColumns, Table
from drlexact.exact.coded import Coded, compacted, merged, ranked, zipped
from drlexact.exact.matrix import owners_of
from drlexact.exact.rationals import Floats, Indices, Mask, size_of
from drlexact.model.numbers import parse
from drlexact.prism.language.expressions import ZERO
from drlexact.prism.language.program import Program, Reward
from drlexact.prism.rows.probabilities import has_long_denominator, with_decimal_places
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
    rounded: Collection[str],
    unrewarded: Mask | None = None,
) -> RewardColumns:
    """`rounded` has the program's decimals that are long enough to have been rounded.

    The `unrewarded` states earn nothing, so their rewards need not even be defined.
    """

    def column(found: Coded) -> Coded | None:
        values = [rational(value) for value in found.values]
        if all(value == 0 for value in values):
            return None
        return Coded(
            [with_decimal_places([v])[0] for v in values] if rounded else values, found.codes
        )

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
    if rounded:
        owners = owners_of(np.asarray(table.first_rows))
        radii = _inherited_radii(by_state, rounded)[owners] + np.maximum.reduceat(
            _inherited_radii(by_entry, rounded), starts[:-1]
        )
        found = found._replace(radii=radii)
    return found


def _inherited_radii(rewards: Coded, rounded: Collection[str]) -> Floats:
    """A reward such as 100*p/7 has the relative error of the long decimal p, and 1-p its radius."""
    decimals = {abs(number.value): number.half_digit for number in map(parse, rounded)}
    absolute = max(decimals.values())
    relative = max((radius / value for value, radius in decimals.items() if value), default=0)
    radii = [
        size_of(max(absolute, relative * abs(value)))
        if has_long_denominator(value) and abs(value) not in decimals
        else 0.0
        for value in rewards.values
    ]
    return np.array(radii)[rewards.codes]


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
