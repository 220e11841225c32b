"""The true environment and its advisor, which a run samples exactly."""

from functools import cache
from random import Random
from typing import Self

from drlexact.exact.rationals import whole_weights
from drlexact.inputs.names import Name
from drlexact.learning.agent.belief import draw
from drlexact.learning.agent.update import Observation
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP, advisor_of
from drlexact.model.view import row_view


class TrueEnvironment:
    """One hypothesis as the true environment, together with its advisor."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self.outcomes = cache(self._outcomes)

    @classmethod
    def of(cls, hypotheses: HypothesisClass, truth: Name) -> Self:
        return cls(list(hypotheses.values())[hypotheses.position_of(truth)])

    def __reduce__(self) -> tuple[object, ...]:
        return TrueEnvironment, (self.mdp,)

    def step(self, source: Random, state: int, row: int | None) -> Observation:
        """Take `row`, or let the advisor act if it is None."""
        observations, weights = self.outcomes(state, row)
        return observations[draw(source, weights)]

    def _outcomes(self, state: int, row: int | None) -> tuple[list[Observation], list[int]]:
        view, advice = row_view(self.mdp), advisor_of(self.mdp).row_chances
        taken_rows = {r: advice[r] for r in view.rows_of(state)} if row is None else {row: 1}
        chances = {
            Observation(taken, row is None, target): weight * chance
            for taken, weight in taken_rows.items()
            if weight
            for target, chance in view.matrix.row(taken).items()
        }
        return list(chances), whole_weights(chances.values())
