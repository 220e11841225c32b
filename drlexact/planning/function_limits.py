"""The work of finding values as functions of γ, and the refusal of jobs that are too large."""

import numpy as np

from drlexact.errors import LimitError
from drlexact.exact.digraph import Digraph
from drlexact.exact.polynomial.resolvent import PRIME_BITS, is_cycle
from drlexact.exact.polynomial.work import Work, reached_degrees
from drlexact.model.view import RowView
from drlexact.solver.solution import propose, require_blackwell, solve

MAX_STATES = 50_000
_PRODUCTS_PER_WORD = 64  # Products modulo a prime are that much cheaper than words of a polynomial.
_DISCOUNTS = (1 / 64, 1 / 2, 15 / 16)
_INSTEAD = "the gain, the Blackwell sets, and values at one γ or as a series can still be computed"


def threshold_words(view: RowView) -> float:
    """The work of finding γ_M once the model is solved; infinite if that would be refused."""
    if len(view.states) > MAX_STATES or solve(view).judges_arrival:
        return np.inf
    work = view.cached(_policy_work)
    return work.computed if work.fits() else np.inf


def require_affordable(view: RowView, job: str, *, all_pieces: bool = False) -> None:
    """Refuse a job on the Blackwell policy's functions, or on `all_pieces`, if it is too large."""
    require_blackwell(view, job)
    if len(view.states) > MAX_STATES:
        raise LimitError(f"{job} is limited to {MAX_STATES:,} states; {_INSTEAD}")
    work = view.cached(_policy_work)
    work.require(job, _INSTEAD, _likely_pieces(view, work) if all_pieces else 1)


def _policy_work(view: RowView) -> Work:
    """For V under the Blackwell policy, and for each V − Q."""
    chain = solve(view).lumped
    matrix, graph = chain.matrix, Digraph.of(chain.matrix)
    row_bits = np.array([(int(scale) - 1).bit_length() for scale in matrix.scales.tolist()])
    parts = (part for reward in chain.rewards for part in reward.as_integer_ratio())
    work = Work(row_bits.mean(), max(part.bit_length() for part in parts))
    for blocks in graph.component_nodes():
        if len(blocks) > 1 and not is_cycle(matrix.on(blocks)):
            # Its determinant takes a characteristic polynomial modulo each of these primes.
            primes = 1 + (row_bits[blocks].sum() + len(blocks) / 2) / PRIME_BITS
            work.computed += primes * len(blocks) ** 3 / _PRODUCTS_PER_WORD
    degrees = reached_degrees(graph, np.ones_like(row_bits), lambda b: matrix.row(b).get(b))
    work.hold(np.repeat(degrees, 2))  # A numerator and a denominator.
    rivals = np.setdiff1d(np.arange(len(view.matrix)), solve(view).policy)
    rows = chain.merged(view.matrix.take(rivals))
    own = degrees[chain.blocks[view.row_states[rivals]]]
    work.hold(np.maximum(own, 1 + np.maximum.reduceat(degrees[rows.columns], rows.starts[:-1])))
    return work


def _likely_pieces(view: RowView, work: Work) -> int:
    """About how many policies are optimal for some γ.

    There is commonly at most one for each state with a choice. If the count decides a refusal,
    floats at a few discounts show which of those states leave their Blackwell optimal actions.
    """
    choosing = int(np.count_nonzero(np.diff(view.first_rows) > 1))
    if work.fits(1 + choosing) or not work.fits():
        return 1 + choosing
    kept = [solve(view).blackwell_rows[propose(view, 1 - gamma)] for gamma in _DISCOUNTS]
    return 1 + min(choosing, 2 * int(np.count_nonzero(~np.all(kept, axis=0))))
