"""One property as the question of a model, for `analyze`, `traps` and the rest."""

from dataclasses import replace

import numpy as np

from drlexact.build.source import Options, Source
from drlexact.build.starts import add_start
from drlexact.errors import CommandName, InputError, Message, Option, located
from drlexact.exact.rationals import Indices, Mask
from drlexact.model.conditions import ADDED_START_LABEL, INITIAL_LABEL
from drlexact.questions.properties import (
    PRINTING_FILTERS,
    Measure,
    Property,
    Stated,
    States,
    question_of,
)


def the_property(stated: Stated[States]) -> Property[States]:
    """Its meaning, which must be that of one question."""
    with located("property", stated.name):
        found = stated.required()
        if len(found.measures) > 1:
            raise InputError("it has two objectives, so only ", CommandName("check"), " answers it")
        if (measure := found.measures[0]).starts_late or measure.allowance:
            cause = "bounds a total by a reward" if measure.allowance else "starts to count late"
            raise InputError(f"it {cause}, so only ", CommandName("check"), " answers it")
        return found


def posed(source: Source, options: Options) -> Source:
    """The source with the question of its one property, starting where its filter says."""
    (stated,), table = source.properties, source.table
    found, labels = the_property(stated), dict(source.labels)
    (measure,), size = found.measures, len(table.states)
    with located("property", stated.name):
        starts = _starts(source, found, options)
        if len(starts) > 1:
            is_chain = len(table.row_actions) == size
            measure = _directed(measure, found.filter, is_chain, len(starts))
    if len(starts) > 1:
        name = add_start(table, {table.states[state]: {state: 1} for state in starts.tolist()})
        table.notes.append(
            f"the added state {name!r} chooses among {len(starts):,} initial states, "
            "as the property's filter does"
        )
        (measure,) = Property((measure,)).evaluated(lambda own: np.append(own, False)).measures
        starts = np.array([size])
    if len(starts):
        labels[INITIAL_LABEL] = starts
    if measure.comparison:
        table.notes.append(Message(CommandName("check"), " decides the property's comparison"))
    if measure.kind == "total" and not measure.within:
        cause = " gives the property's total; the gain is the long-run average of its rewards"
        table.notes.append(Message(CommandName("check"), cause))
    is_real = np.ones(len(table.states), dtype=bool)
    is_real[list((table.labels | labels).get(ADDED_START_LABEL, ()))] = False
    return replace(source, labels=labels, implied=question_of(measure, is_real))


def _starts(source: Source, found: Property[Mask], options: Options) -> Indices:
    """The states that the property is about; none if that is the model's one initial state."""
    if found.states is None or found.filter in PRINTING_FILTERS:
        return source.initial_states(options)
    if options.initial is not None:
        raise InputError("its filter says where a run starts, so ", Option("initial"), " cannot")
    if not found.states.any():
        raise InputError("its filter holds in no state")
    return np.flatnonzero(found.states)


def _directed(measure: Measure[Mask], function: str, is_chain: bool, count: int) -> Measure[Mask]:
    """The measure for a model in which the first choice is that of the initial state."""
    if function not in ("min", "max"):
        cause = "no filter asks for their least or greatest value"
    elif is_chain or measure.minimize == (function == "min"):
        return replace(measure, minimize=function == "min")
    else:
        cause = f"its filter takes the {function} where its policy does the opposite"
    raise InputError(
        f"it is about {count:,} initial states, and {cause}; choose one with ", Option("initial")
    )
