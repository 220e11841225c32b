"""What it costs to find a policy's values as functions of γ, and their roots, before doing so.

Work is counted in steps that take about a nanosecond each on a current core. The weights below
were fitted to runs on sparse, dense, acyclic and cyclic models, and hold within a few times.
"""

from collections.abc import Callable, Hashable
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from drlexact.errors import LimitError
from drlexact.exact.digraph import Digraph
from drlexact.exact.polynomial.resolvent import PRIME_BITS, is_cycle
from drlexact.exact.rationals import Floats, Indices
from drlexact.graph.lumping import Lumped
from drlexact.model.view import RowView
from drlexact.solver.policy_functions import components_of
from drlexact.solver.proposals.discounted import propose
from drlexact.solver.solution import solve

MAX_STEPS = 6e11
MAX_MEMORY = 3 * 2**30
_DISCOUNTS = (1 / 64, 1 / 2, 15 / 16)


class Cost(NamedTuple):
    """An estimate that depends on the model alone, and not on the machine."""

    steps: float
    memory: float  # In bytes.
    slope_steps: float  # What t_M needs beside that.


def function_cost(view: RowView, chain: Lumped) -> Cost:
    """The cost of V, of each V − Q, and of the largest root, for the policy with this chain."""
    matrix = chain.matrix
    row_bits = np.array([(int(scale) - 1).bit_length() for scale in matrix.scales.tolist()])
    reward_bits = max(
        max(map(int.bit_length, map(int, r.as_integer_ratio()))) for r in chain.rewards
    )
    graph, steps = Digraph.of(matrix), 0.0
    degrees = reached_degrees(graph, np.ones_like(row_bits), lambda b: matrix.row(b).get(b))
    for blocks in components_of(graph):
        if len(blocks) > 1 and not is_cycle(matrix.on(blocks)):
            primes = 1 + (row_bits[blocks].sum() + len(blocks) / 2) / PRIME_BITS
            steps += 2.0 * primes * len(blocks) ** 3

    def words(degree: Floats) -> Floats:
        """The machine words in one polynomial."""
        return degree * (1 + (degree * row_bits.mean() + reward_bits) / 64)

    rows = chain.merged(view.matrix)
    own = degrees[chain.blocks[view.row_states]]
    row_degrees = np.maximum(own, 1 + np.maximum.reduceat(degrees[rows.columns], rows.starts[:-1]))
    per_entry = 5000 + 100 * row_degrees + max(3, row_bits.mean() / 32) * words(row_degrees)
    steps += (np.diff(rows.starts) * per_entry).sum()
    rivals = 1 - len(view.states) / len(rows)

    def root_steps(degree: Floats) -> float:
        return float((50_000 + 2000 * degree + 0.5 * np.minimum(degree, 200) * words(degree)).sum())

    memory = 8 * (2 * words(degrees).sum() + rivals * words(row_degrees).sum())
    return Cost(steps + rivals * root_steps(row_degrees), memory, 3 * root_steps(3 * degrees))


def likely_pieces(view: RowView, cost: Cost) -> int:
    """About how many policies are optimal for some γ, where each has this `cost`.

    There is commonly at most one for each state with a choice. If the count decides a refusal,
    floats at a few discounts show which of those states leave their Blackwell optimal actions.
    """
    choosing = int(np.count_nonzero(np.diff(view.first_rows) > 1))
    if not 1 <= min(MAX_STEPS / cost.steps, MAX_MEMORY / cost.memory) <= choosing:
        return 1 + choosing
    kept = [solve(view).blackwell_rows[propose(view, 1 - gamma)] for gamma in _DISCOUNTS]
    return 1 + min(choosing, 2 * int(np.count_nonzero(~np.all(kept, axis=0))))


def reached_degrees(graph: Digraph, own: Indices, divisor: Callable[[int], Hashable]) -> Floats:
    """About the degree of each state's value, if each state adds `own` to it.

    That is at least the sum along the longest path, and at least the sum over the different
    denominators that can be reached. Each larger component has its own. A single state has the one
    that `divisor` names, if any. Those reached are kept as sets of bits, one for each degree.
    """
    successors: list[list[int]] = [[] for _ in range(graph.size)]
    for source, target in zip(graph.sources.tolist(), graph.targets.tolist()):
        successors[source].append(target)
    depths, reached = [0] * graph.size, [0] * graph.size
    kinds: dict[Hashable, int] = {None: 0}
    used_bits = 0
    for component in components_of(graph):
        states, degree = component.tolist(), int(own[component].sum())
        targets = {target for state in states for target in successors[state]}
        if (kind := divisor(states[0]) if len(states) == 1 else (states[0],)) not in kinds:
            kinds[kind] = ((1 << degree) - 1) << used_bits
            used_bits += degree
        bits = reduce(or_, map(reached.__getitem__, targets), kinds[kind])
        depth = degree + max(map(depths.__getitem__, targets))
        for state in states:
            depths[state], reached[state] = depth, bits
    return np.maximum(depths, [bits.bit_count() for bits in reached]).astype(float)


def require_within_limits(job: str, steps: float, memory: float, instead: str) -> None:
    """Refuse a job whose estimated cost is past the limits, and say what can be had `instead`."""
    if steps > MAX_STEPS:
        need = f"{steps:.1e} steps, past the limit of {MAX_STEPS:.0e}".replace("e+", "e")
    elif memory > MAX_MEMORY:
        need = f"{memory / 2**30:,.1f} GiB, past the limit of {MAX_MEMORY / 2**30:.0f} GiB"
    else:
        return
    raise LimitError(f"{job} of this model would take about {need}; ", instead)
