"""From a program to a table: its states, probabilities, labels, rewards and property."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import MappingProxyType

import numpy as np

from drlexact.build.source import Options, Source
from drlexact.build.starts import unused_name
from drlexact.build.table import RewardColumns, Table
from drlexact.errors import InputError, Option, located, quoted
from drlexact.exact.coded import Coded
from drlexact.exact.rationals import Indices, Mask
from drlexact.model.rewards import UNNAMED
from drlexact.model.world import Rowless
from drlexact.prism.conventions import named_rows, named_states, self_loop_note
from drlexact.prism.language.expressions import FALSE, Expression, apply, nesting_limited
from drlexact.prism.language.program import Program, Reward
from drlexact.prism.rows.probabilities import put_probabilities
from drlexact.prism.rows.rewards import reward_columns
from drlexact.prism.search.reachable import StateSpace, search
from drlexact.prism.search.steps import SELF_LOOP
from drlexact.prism.states.conditions import StateVariables
from drlexact.prism.states.evaluation import holds_in
from drlexact.questions.properties import Measure, Property, Stated


def source_of(
    program: Program,
    options: Options,
    stated: Sequence[Stated[Expression]] = (),
    defined: Mapping[str, Callable[[], Reward]] = MappingProxyType({}),
) -> Source:
    """The model that a program describes, or as much of it as these properties need.

    `defined` has the reward structures that the properties define themselves.
    """
    # The states past a goal do not matter, unless the run is to start among them.
    is_final = _settled(stated) if stated and options.initial is None else FALSE
    space = search(program, is_final)
    table = _unweighted(program, space)
    stuck = (space.row_synchronisations[space.first_rows[:-1]] == SELF_LOOP).nonzero()[0]
    if len(stuck):
        table.notes.append(self_loop_note(len(stuck)))
    put_probabilities(table, space, options, program.is_chain)
    state_labels = {
        "deadlock": stuck,
        **_labels(program, space),
        "init": np.arange(space.initial_count),
    }

    searched = replace(table)  # A start state may be added before a structure is asked for.

    def structure(
        name: str, unrewarded: Mask | None = None, of_states: bool = False
    ) -> RewardColumns:
        with located("reward structure", name), nesting_limited():
            reward = (program.rewards.get(name) or defined[name])()
            reward = Reward(reward.of_state) if of_states else reward
            return reward_columns(searched, space, program, reward, unrewarded)

    rewards: dict[str, Callable[[], RewardColumns]] = {
        name: partial(structure, name) for name in program.rewards
    }
    if not stated:
        return Source(table, rewards, state_labels, is_lazy=True)
    is_cut = holds_in(space.states, is_final)
    is_cut[stuck] = False
    table.variables = StateVariables(space.states, program.scope, bool(is_cut.any()))
    table.rowless = Rowless(is_cut.nonzero()[0], partial(_not_explored, space.states))

    def with_own_rewards(measure: Measure[Mask]) -> Measure[Mask]:
        """The rewards of a goal need not even be defined, and an instant has only a state's."""
        for bound in (measure.after, measure.within):
            if bound and bound.structure is not None:
                rewards[bound.structure] = partial(structure, bound.structure)
        if measure.reward is None:
            return measure
        key = unused_name(UNNAMED, rewards)
        rewards[key] = partial(structure, measure.reward, measure.goal, measure.kind == "instant")
        return replace(measure, reward=key)

    def evaluated(found: Property[Expression]) -> Property[Mask]:
        masked = found.evaluated(partial(holds_in, space.states))
        return replace(masked, measures=tuple(map(with_own_rewards, masked.measures)))

    properties = [own.then(evaluated) for own in stated]
    return Source(
        table, rewards, state_labels, properties=properties, has_default=False, is_lazy=True
    )


def _settled(stated: Sequence[Stated[Expression]]) -> Expression:
    """The states after which nothing changes any of the answers."""
    found = [own.meaning for own in stated if isinstance(own.meaning, Property)]
    if any(own.states is not None for own in found):
        return FALSE
    settled = apply("&", *(apply("|", *measure.ends) for own in found for measure in own.measures))
    # A fault would stop the search, and so spoil the other properties.
    return FALSE if len(found) > 1 and settled.can_fail else settled


def _not_explored(states: Sequence[str], state: int) -> InputError:
    return InputError(
        f"this question goes on past the state {quoted(states[state])}, where the property ends a "
        "run and the search stopped; load the model without ",
        Option("property"),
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
