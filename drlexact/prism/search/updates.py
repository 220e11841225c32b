"""What the branches of a program do to states that are packed into words."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from drlexact.errors import InputError, located
from drlexact.exact.matrix import gather, owners_of, starts_of
from drlexact.exact.rationals import Indices, first_of
from drlexact.prism.language.expressions import Expression
from drlexact.prism.language.program import Command, Variable
from drlexact.prism.search.guards import numbered, run_starts
from drlexact.prism.states.evaluation import Evaluator
from drlexact.prism.states.valuations import BitLayout, Slot


class Updates:
    """The assignments of all branches, which are numbered through the whole program.

    A branch clears the bits of the variables that it assigns, and sets those of its constants. Each
    different one of the other assignments is computed once for all the branches that have it.
    """

    def __init__(self, commands: Sequence[Command], layout: BitLayout) -> None:
        self._places = [command.place for command in commands for _ in command.branches]
        cleared, constants, counts = [], [], []
        computed: list[tuple[Slot, Expression]] = []
        for branch in (branch for command in commands for branch in command.branches):
            bits, values, before = [0] * layout.width, [0] * layout.width, len(computed)
            for name, expression in branch.assignments:
                variable, word, shift, mask = slot = layout.slots[name]
                bits[word] |= mask << shift
                if _is_constant_in_range(expression, variable):
                    values[word] |= (int(expression.value) - variable.low) << shift
                else:
                    computed.append((slot, expression))
            cleared.append(bits)
            constants.append(values)
            counts.append(len(computed) - before)
        self._cleared, self._constants = np.array(cleared), np.array(constants)
        self._first_computed = starts_of(np.array(counts))
        self._assignments, self._computed = numbered(computed)
        slots = [(s.variable.low, s.variable.high, s.word, s.shift) for s, _ in self._assignments]
        self._slots = np.array(slots, dtype=np.int64).reshape(-1, 4).T.copy()

    def changes(self, evaluator: Evaluator, states: Indices, branches: Indices) -> Indices:
        """What each branch adds to the words of the state that stands beside it."""
        words = evaluator.states.words.take(states, axis=0, mode="clip")
        changes = self._constants.take(branches, axis=0)
        changes -= words & self._cleared.take(branches, axis=0)
        positions, starts = gather(self._first_computed, branches)
        order = stable_order(self._computed[positions], len(self._assignments))
        assignments, owners = self._computed[positions[order]], owners_of(starts)[order]
        values = self._values(evaluator, assignments, states[owners], branches[owners])
        low, high, word, shift = self._slots.take(assignments, axis=1)
        if (bad := first_of((values < low) | (values > high))) is not None:
            variable = self._assignments[assignments[bad]][0].variable
            cause = variable.out_of_range(int(values[bad]))
            with located(self._places[branches[owners[bad]]]):
                raise evaluator.error(int(states[owners[bad]]), cause)
        np.add.at(changes.ravel(), owners * changes.shape[1] + word, (values - low) << shift)
        return changes

    def _values(
        self, evaluator: Evaluator, assignments: Indices, states: Indices, branches: Indices
    ) -> Indices:
        """The value of each assignment in the state beside it. Equal assignments are adjacent."""
        values = np.empty_like(states)
        for first, stop in pairwise(run_starts(assignments).tolist()):
            slot, expression = self._assignments[assignments[first]]
            try:
                values[first:stop] = evaluator.stored(slot.variable, expression, states[first:stop])
            except InputError:  # Go through its branches in turn, to name the one at fault.
                for branch in np.unique(branches[first:stop]):
                    own = states[first:stop][branches[first:stop] == branch]
                    with located(self._places[branch]):
                        evaluator.stored(slot.variable, expression, own)
                raise
        return values


def stable_order(keys: Indices, greatest: int) -> Indices:
    """NumPy sorts short integers in linear time."""
    return keys.astype(np.min_scalar_type(greatest)).argsort(kind="stable")


def _is_constant_in_range(expression: Expression, variable: Variable) -> bool:
    is_whole = expression.is_constant and expression.is_word
    return is_whole and variable.low <= expression.value <= variable.high
