"""The agent's choice of action: lines 6–26 of the paper's Appendix A.

The live agent, exact regret, the estimates and the oracle all call this one copy of it. States and
hypotheses are numbers here, and an action is its row in the model. The choice depends on a belief
only through its `support`, which has a bit for each hypothesis that is still believed in.
"""

from collections.abc import Sequence

import numpy as np

from drlexact.model.mdp import MDP, advisor_of
from drlexact.model.view import row_view


class Rules:
    """The policy of the agent, where `policies[k][state]` is the row of π* for hypothesis k."""

    def __init__(self, models: Sequence[MDP], policies: list[list[int]]) -> None:
        self.policies, self._view = policies, row_view(models[0])
        never = np.array([~advisor_of(mdp).row_chances.astype(bool) for mdp in models])
        packed = np.packbits(never, axis=0, bitorder="little").T
        # For each row, the hypotheses whose advisor never takes it, as bits.
        self.objectors = [int.from_bytes(bits.tobytes(), "little") for bits in packed]

    def is_safe(self, support: int, row: int) -> bool:
        """Lines 9 and 18: no hypothesis still believed in has υ(action | state) = 0."""
        return not support & self.objectors[row]

    def vetted(self, support: int, row: int) -> int | None:
        """Lines 8–12: the row if it is safe, and otherwise None, to delegate."""
        return row if self.is_safe(support, row) else None

    def safe_rows(self, support: int, state: int) -> list[int]:
        return [row for row in self._view.rows_of(state) if self.is_safe(support, row)]

    def decide(self, support: int, hypothesis: int, state: int) -> int | None:
        """The row to take when `hypothesis` was sampled, or None to delegate."""
        if support >> hypothesis & 1:  # line 6
            return self.vetted(support, self.policies[hypothesis][state])  # line 7
        safe = self.safe_rows(support, state)  # lines 15–25
        return safe[-1] if safe else None  # line 14
