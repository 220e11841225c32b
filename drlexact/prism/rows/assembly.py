"""From a program to a table: its states, probabilities, labels, rewards and property."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from drlexact.build.source import Options, Source
from drlexact.build.starts import add_start
from drlexact.build.table import RewardColumns, Table
from drlexact.errors import InputError, Option, located, quoted
from drlexact.exact.coded import Coded
from drlexact.exact.rationals import Indices, Mask
from drlexact.model.objective import Objective
from drlexact.model.rewards import UNNAMED
from drlexact.model.world import Rowless
from drlexact.prism.conventions import named_rows, named_states, self_loop_note
from drlexact.prism.language.expressions import FALSE, nesting_limited
from drlexact.prism.language.program import Program, Reward
from drlexact.prism.language.queries import Query
from drlexact.prism.rows.probabilities import put_probabilities
from drlexact.prism.rows.rewards import reward_columns
from drlexact.prism.search.reachable import StateSpace, search
from drlexact.prism.search.steps import SELF_LOOP
from drlexact.prism.states.conditions import StateVariables
from drlexact.prism.states.evaluation import holds_in


def source_of(program: Program, options: Options, query: Query | None) -> Source:
    """The model that a program describes, made to answer `query` if there is one."""
    # The states past a goal do not matter, unless the run is to start among them.
    is_final = query.is_settled if query and options.initial is None else FALSE
    space = search(program, is_final)
    table = _unweighted(program, space)
    # A model checker takes every decimal as written, so for a property they are exact too.
    rounded = () if query else program.scope.long_decimals
    stuck = (space.row_synchronisations[space.first_rows[:-1]] == SELF_LOOP).nonzero()[0]
    if len(stuck):
        table.notes.append(self_loop_note(len(stuck)))
    put_probabilities(table, space, options, program.is_chain, rounded)
    state_labels = {
        "deadlock": stuck,
        **_labels(program, space),
        "init": np.arange(space.initial_count),
    }

    searched = replace(table)  # A start state may be added before a structure is asked for.

    def structure(name: str, reward: Callable[[], Reward]) -> RewardColumns:
        with located("reward structure", name), nesting_limited():
            return reward_columns(searched, space, program, reward(), rounded)

    rewards: dict[str, Callable[[], RewardColumns]] = {
        name: partial(structure, name, own) for name, own in program.rewards.items()
    }
    if query is None:
        return Source(table, rewards, state_labels, is_lazy=True)
    is_cut = holds_in(space.states, is_final)
    is_cut[stuck] = False
    table.rowless = Rowless(is_cut.nonzero()[0], partial(_not_explored, space.states))
    with located("property", options.property):
        if has_start := space.initial_count > 1 and options.initial is None:
            query = _filtered(query, program.is_chain, space.initial_count)
        sets = _asked(table, space, program, query)
    if has_start:
        count = space.initial_count
        name = add_start(table, {table.states[state]: {state: 1} for state in range(count)})
        table.notes.append(
            f"the added state {name!r} chooses among the {count:,} initial states, "
            "as the property's filter does"
        )
        sets = {option: np.append(states, False) for option, states in sets.items()}
        state_labels["init"] = np.array([len(space.states)])
    rewards[UNNAMED] = lambda: table.rewards
    implied = {"minimize": query.minimize, **sets}
    return Source(table, rewards, state_labels, implied=implied, is_lazy=True)


def _not_explored(states: Sequence[str], state: int) -> InputError:
    return InputError(
        f"this question goes on past the state {quoted(states[state])}, where the property ends a "
        "run and the search stopped; load the model without ",
        Option("property"),
    )


def _filtered(query: Query, is_chain: bool, initial_count: int) -> Query:
    """The query for a model in which the first choice is that of the initial state."""
    minimize = query.filter == "min"
    if query.filter not in ("min", "max"):
        cause = "no filter asks for their least or greatest value"
    elif is_chain or minimize == query.minimize:
        return replace(query, minimize=minimize)
    else:
        cause = f"its filter takes the {query.filter} where its policy does the opposite"
    raise InputError(
        f"the model has {initial_count:,} initial states, and {cause}; choose one with ",
        Option("initial"),
    )


def _unweighted(program: Program, space: StateSpace) -> Table:
    """The table without its numbers. In a Markov chain, the rows of each state become one."""
    names = [label for label, _ in program.synchronisations] + [""]
    steps = space.row_synchronisations
    labels = Coded(names, np.where(steps == SELF_LOOP, len(names) - 1, steps))
    first_rows, first_entries = space.first_rows, space.first_entries
    actions, row_actions = (named_states if program.is_chain else named_rows)(labels, first_rows)
    if program.is_chain:
        first_rows, first_entries = np.arange(len(first_rows)), first_entries[first_rows]
    return Table(
        states=space.states,
        initial=0,
        first_rows=first_rows,
        row_actions=row_actions,
        actions=actions,
        first_entries=first_entries,
        targets=space.targets,
        probabilities=(),
        variables=StateVariables(space.states, program.scope),
        notes=list(program.notes),
        distinct_names=not any("#" in name for name in names),  # `go#2` could be a label too.
    )


def _labels(program: Program, space: StateSpace) -> dict[str, Indices]:
    labels = {}
    for name in sorted(program.labels):
        with located("label", name):
            labels[name] = holds_in(space.states, program.scope.label(name)).nonzero()[0]
    return labels


def _asked(table: Table, space: StateSpace, program: Program, query: Query) -> dict[str, Mask]:
    """Put the query's reward into the table, and give its sets of states by their options."""
    goal = None if query.goal is None else holds_in(space.states, query.goal)
    if query.reward is None:
        forbidden = holds_in(space.states, query.forbidden)
        if goal is None:
            return {"avoid": forbidden}
        return {"reach": goal, "avoid": forbidden} if forbidden.any() else {"reach": goal}
    table.set_rewards(reward_columns(table, space, program, query.reward, (), unrewarded=goal))
    if goal is None:
        return {}
    if not query.minimize:
        table.objective = Objective("arrival")
    return {"until": goal}
