"""Every step that can be taken from a block of states, worked out exactly."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.errors import LimitError, located
from drlexact.exact.coded import zipped
from drlexact.exact.matrix import gather, owners_of, starts_of
from drlexact.exact.rationals import Indices
from drlexact.prism.language.expressions import ONE, TRUE, Expression
from drlexact.prism.language.program import Branch, Command, Synchronisation
from drlexact.prism.search.guards import Guards, run_starts
from drlexact.prism.search.outcomes import OutcomeTable
from drlexact.prism.search.updates import Updates, stable_order
from drlexact.prism.states.evaluation import Evaluator
from drlexact.prism.states.valuations import BitLayout, Valuations

MAX_TRANSITIONS = 50_000_000
_FEW_DISTRIBUTIONS = 4096  # Past this many in a block, looking for repeats does not pay.
SELF_LOOP = -1  # in place of a synchronisation, for the row that is added to a state without any
_IDLE = Command("", TRUE, [Branch(ONE, ())])
_UNKNOWN = -2  # in place of an outcome that depends on the state, or has not been needed yet


def require_few(count: int) -> None:
    if count > MAX_TRANSITIONS:
        raise LimitError(f"it has more transitions than the limit of {MAX_TRANSITIONS:,}")


class Steps(NamedTuple):
    """The rows of some states, and the entries of those rows, in order."""

    row_counts: Indices  # by state
    row_synchronisations: Indices
    entry_counts: Indices  # by row
    outcomes: Indices
    targets: Valuations


class _Branches(NamedTuple):
    """The possible branches of some commands, each in one state."""

    starts: Indices  # by command
    changes: Indices  # what each adds to the words of its state
    outcomes: Indices


class StepFinder:
    """Finds the steps of a program.

    A state without a step gets a self-loop. In a state that `is_final`, every step is one.
    """

    def __init__(
        self, synchronisations: Sequence[Synchronisation], is_final: Expression, layout: BitLayout
    ) -> None:
        self._is_final, self._guards = is_final, Guards(synchronisations, layout)
        self.block_size, self.outcomes = self._guards.block_size, OutcomeTable()
        # One more command, the last, runs alone and changes nothing.
        self._commands = commands = [*self._guards.commands, _IDLE]
        self._idle = len(commands) - 1
        self._participants = np.append(self._guards.participants, self._idle)
        self._synchronisations = np.append(self._guards.synchronisations, SELF_LOOP)
        self._participant_counts = np.append(self._guards.participant_counts, 1)
        self._updates = Updates(commands, layout)
        self._first_branches = starts_of(np.array([len(own.branches) for own in commands]))
        self._branch_outcomes = np.append(np.full(self._first_branches[-2], _UNKNOWN), 0)

    def steps(self, block: Valuations) -> Steps:
        evaluator = Evaluator(block)
        is_final = np.append(evaluator.holds(self._is_final), True)
        states, commands = self._runnable(evaluator)
        entries = self._entries(evaluator, states, np.where(is_final[states], self._idle, commands))
        row_parts = self._rows(states, commands)
        rows, parts = _combinations(entries.starts, row_parts)
        row_states = states[row_parts[0]]
        targets = block.words.take(row_states[rows], axis=0)
        for part in parts:
            targets += entries.changes.take(part, axis=0)
        return Steps(
            np.bincount(row_states),
            self._synchronisations[commands[row_parts[0]]],
            np.bincount(rows),
            reduce(self.outcomes.joint, (entries.outcomes[part] for part in parts)),
            Valuations(block.layout, targets),
        )

    def _runnable(self, evaluator: Evaluator) -> tuple[Indices, Indices]:
        """The pairs of a state and a command that can run there, in the order of the states.

        A state without any gets the idle command. So does one more state, past the end.
        """
        states, commands = self._guards.enabled(evaluator)
        stuck = (np.bincount(states, minlength=len(evaluator.states) + 1) == 0).nonzero()[0]
        states = np.concatenate((states, stuck))
        commands = np.concatenate((commands, np.full(len(stuck), self._idle)))
        order = stable_order(states, len(evaluator.states))
        return states[order], commands[order]

    def _rows(self, states: Indices, commands: Indices) -> list[Indices]:
        """For each participant in turn, the pair that it runs in each row.

        A row with fewer participants than others is filled up with the last pair, which is idle.
        """
        places = states * len(self._commands)
        first_pairs = run_starts(places + self._participants[commands])
        synchronisations = self._synchronisations[commands[first_pairs[:-1]]]
        firsts = run_starts(places[first_pairs[:-1]] + synchronisations)[:-1]
        firsts, idle = firsts[:-1], firsts[-1]
        counts = self._participant_counts[synchronisations[firsts]]
        participants = [np.where(k < counts, firsts + k, idle) for k in range(counts.max())]
        return _combinations(first_pairs, participants)[1]

    def _entries(self, evaluator: Evaluator, states: Indices, commands: Indices) -> _Branches:
        branches, starts = gather(self._first_branches, commands)
        outcomes, owners = self._branch_outcomes[branches], owners_of(starts)
        if outcomes.min() < 0:
            pairs = (outcomes[starts[:-1]] == _UNKNOWN).nonzero()[0]
            pairs = pairs[stable_order(commands[pairs], self._idle)]
            for first, stop in pairwise(run_starts(commands[pairs]).tolist()):
                own = pairs[first:stop]
                found = self._outcomes_of(evaluator.among(states[own]), commands[own[0]])
                outcomes[starts[own, None] + np.arange(found.shape[1])] = found
            kept = (outcomes >= 0).nonzero()[0]
            branches, outcomes, owners = branches[kept], outcomes[kept], owners[kept]
            starts = run_starts(owners)
        changes = self._updates.changes(evaluator, states[owners], branches)
        return _Branches(starts, changes, outcomes)

    def _outcomes_of(self, evaluator: Evaluator, number: int) -> Indices:
        """For each state, the outcome of each branch of a command."""
        command = self._commands[number]
        with located(command.place):
            columns = [evaluator.numbers(branch.probability) for branch in command.branches]
            chances = zipped(columns)
            if len(chances.values) > max(_FEW_DISTRIBUTIONS, len(chances) // 2) and all(
                type(value) is mpq and value > 0 for own in columns for value in own.values
            ):
                return self.outcomes.of_different(command, chances.values)[chances.codes]
            found = evaluator.mapped(lambda c: self.outcomes.of_branches(command, c), chances)
        if all(branch.probability.is_constant for branch in command.branches):
            first, stop = self._first_branches[number : number + 2]
            self._branch_outcomes[first:stop] = found.values[0]
        return np.array(found.values)[found.codes]


def _combinations(starts: Indices, factors: Sequence[Indices]) -> tuple[Indices, list[Indices]]:
    """Many Cartesian products at once. Product k is of the segment `factor[k]` of each factor.

    Gives the product that each combination belongs to, and the positions that it has, factor by
    factor. The first factor changes slowest.
    """
    owners, chosen = np.arange(len(factors[0])), list[Indices]()
    for factor in factors:
        segments = factor[owners]
        positions = starts[segments]
        sizes = starts[1:][segments] - positions
        if (count := int(sizes.sum())) > len(owners):
            require_few(count)
            copies = np.arange(len(owners)).repeat(sizes)
            positions = (positions + sizes - sizes.cumsum())[copies] + np.arange(count)
            owners, chosen = owners[copies], [own[copies] for own in chosen]
        chosen.append(positions)
    return owners, chosen
