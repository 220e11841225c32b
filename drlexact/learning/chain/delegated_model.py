"""One hypothesis with the choice to delegate, the paper's M[υ], as arrays."""

from fractions import Fraction

import numpy as np
from gmpy2 import mpq

from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import Matrix, segment_sums, starts_of
from drlexact.exact.rationals import ONE, Indices, Mask, to_fraction
from drlexact.learning.agent.update import Observation
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP, advisor_of
from drlexact.model.policy import Policy
from drlexact.model.view import row_view
from drlexact.progress import announce
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import row_verdicts


def reward_span(hypotheses: HypothesisClass) -> Fraction:
    """The unit in which regret is computed. No regret is above it."""
    levels = [row_view(mdp).reward_levels[0] for mdp in hypotheses.values()]
    return to_fraction(max(own[-1] - own[0] for own in levels) or ONE)


class DelegatedModel:
    """A move is one outcome of one choice: the action that is taken, and the next state.

    Choices are numbered as in `strategies`. Those after the rows follow `policy` if there is one,
    and otherwise they delegate.

    Attributes:
        matrix: Has a row for each choice and an entry for each move. A column is the next state,
            and may occur several times in a row.
        rows: The action of each move.
        owners: The state of each choice.
        delegates: Which choices are delegations.
        is_trap: Which moves take a trap action.
        gaps: V − Q for each choice, in units of the span. Regret is its discounted total.
        worst_regrets: For each state, a regret that no agent exceeds from there, in those units.
    """

    def __init__(self, mdp: MDP, gamma: Fraction, span: Fraction, policy: Policy | None) -> None:
        announce("solving a hypothesis at γ")
        self.view = view = row_view(mdp)
        self.gamma = mpq(gamma)
        advice = (advisor_of(mdp) if policy is None else policy).row_chances
        own, states = view.matrix, np.arange(len(view.states))
        mixed = np.flatnonzero(advice.astype(bool)[own.rows])
        self.rows = np.concatenate((own.rows, own.rows[mixed]))
        self.owners = np.concatenate((view.row_states, states))
        self.delegates = (np.arange(len(self.owners)) >= len(own)) & (policy is None)
        chances = own.entries()
        chances = np.concatenate((chances, chances[mixed] * advice[own.rows[mixed]]))
        choices = np.concatenate((own.rows, len(own) + view.row_states[own.rows[mixed]]))
        starts = starts_of(np.bincount(choices))
        targets = np.concatenate((own.columns, own.columns[mixed]))
        self.matrix = Matrix.from_codes(
            starts, targets, np.arange(len(chances)), chances, len(states)
        )
        self.is_trap = row_verdicts(view).traps[self.rows]
        best = solve(view).discounted(self.gamma)
        by_row = (best.state_values[view.row_states] - best.row_values) / mpq(span)
        self.gaps = np.concatenate((by_row, segment_sums(by_row * advice, view.first_rows)))
        self.worst_regrets = (best.state_values - view.reward_levels[0][0]) / mpq(span)

    def observation(self, move: int) -> Observation:
        delegated = bool(self.delegates[self.matrix.rows[move]])
        return Observation(int(self.rows[move]), delegated, int(self.matrix.columns[move]))

    def choices_with(self, marked: Mask) -> Mask:
        """The choices of which some move is marked."""
        return np.logical_or.reduceat(marked, self.matrix.starts[:-1])

    def by_state(self, possible: Mask) -> tuple[Indices, Indices]:
        """The possible choices in the order of their states, and where each state's begin."""
        choices = np.flatnonzero(possible)
        choices = choices[np.argsort(self.owners[choices], kind="stable")]
        return choices, starts_of(np.bincount(self.owners[choices], minlength=self.matrix.width))

    def leading_to(self, possible: Mask, marked: Mask) -> Mask:
        """The states from which possible choices can lead to one that is possible and marked."""
        if not (possible & marked).any():
            return np.zeros(self.matrix.width, dtype=bool)
        graph = Digraph.of(self.matrix.where(possible[self.matrix.rows]), self.owners)
        return graph.reversed().reachable(np.unique(self.owners[possible & marked]))
