"""The states that meet a program's initial condition."""

import numpy as np

from drlexact.errors import InputError, LimitError
from drlexact.prism.language.expressions import Expression
from drlexact.prism.language.program import Program, Variable
from drlexact.prism.language.ranges import range_test
from drlexact.prism.states.evaluation import Evaluator
from drlexact.prism.states.valuations import BitLayout, Valuations

_MAX_CANDIDATES = 20_000_000


def initial_states(program: Program) -> Valuations:
    """They come in the order of their values, with the first declared variable changing slowest."""
    layout = BitLayout(program.variables)
    states = Valuations(layout, _solutions(program.initial, program, layout))
    if not len(states):
        raise InputError("no state meets the initial condition")
    columns = [states.column(variable.name) for variable in reversed(program.variables)]
    states = states.take(np.lexsort(columns)) if columns else states
    is_new = np.append(True, (states.words[1:] != states.words[:-1]).any(axis=1))
    return states.take(is_new.nonzero()[0])


def _solutions(condition: Expression, program: Program, layout: BitLayout) -> np.ndarray:
    """Try one variable after another, and test each conjunct as soon as it has its variables."""
    if condition.symbol == "|":
        return np.concatenate([_solutions(part, program, layout) for part in condition.operands])
    places = {variable.name: place for place, variable in enumerate(program.variables)}
    tests: list[list[Expression]] = [[] for _ in range(len(places) + 1)]
    for part in condition.operands if condition.symbol == "&" else [condition]:
        tests[max((places[name] + 1 for name in part.variables), default=0)].append(part)
    states = _passing(layout.packed([], 1), tests[0])
    for variable, own_tests in zip(program.variables, tests[1:]):
        values = _candidates(variable, own_tests)
        if len(states) * len(values) > _MAX_CANDIDATES:
            raise LimitError(
                f"with {variable.name}, there are more candidates than the limit of "
                f"{_MAX_CANDIDATES:,}; give it an initial value"
            )
        added = layout.packed([(variable.name, np.arange(values.start, values.stop))], len(values))
        words = (states.words[:, None] + added.words).reshape(-1, layout.width)
        states = _passing(Valuations(layout, words), own_tests)
    return states.words


def _passing(states: Valuations, tests: list[Expression]) -> Valuations:
    for test in tests:
        states = states.take(Evaluator(states).holds(test).nonzero()[0])
    return states


def _candidates(variable: Variable, tests: list[Expression]) -> range:
    """The variable's range, narrowed by those tests that compare it with a whole number."""
    low, high = variable.low, variable.high
    for test in tests:
        if (found := range_test(test)) and not found.is_negated:
            low, high = max(low, found.low), min(high, found.high)
    return range(low, max(low, high + 1))
