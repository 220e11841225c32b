"""Budgets count work and not time, so that every result can be reproduced.

Work is the amount of data handled: 1 for each float, and for each bit of a long number. The three
other sizes are orders of magnitude. Whatever is kept is counted, so a budget limits memory too.
"""

from dataclasses import dataclass

from drlexact.errors import LimitError
from drlexact.inputs.numbers import Number, positive

INTEGER = 2**6  # an entry in a pass over exact integers, or in a search of a graph
RECORD = 2**10  # something that is made and kept: a node, an edge, a belief, a run
BATCH = 2**15  # a series of array operations, however short the arrays are

DEFAULT_WORK = 6 * 10**9
MAX_EFFORT = 10**6


@dataclass
class Budget:
    """How much work is allowed, and how much is done."""

    limit: float
    spent: float = 0

    def add(self, amount: float) -> None:
        self.spent += amount

    @property
    def left(self) -> float:
        return self.limit - self.spent


def allowed_work(effort: Number) -> float:
    """The budget for `effort` times the default."""
    if (factor := positive("effort", effort)) > MAX_EFFORT:
        raise LimitError(f"effort is limited to {MAX_EFFORT:,}")
    return float(factor * DEFAULT_WORK)
