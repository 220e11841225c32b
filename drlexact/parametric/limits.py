"""The work of finding functions of a parameter, and the refusal of jobs that are too large.

The count follows the elimination on the graph alone, with a polynomial's degree in place of it.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from itertools import compress, pairwise

import numpy as np

from drlexact.errors import Message, Option
from drlexact.exact.polynomial.lu import elimination_order
from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.exact.polynomial.work import Work, reached_degrees
from drlexact.exact.rationals import Floats, Indices, Mask
from drlexact.model.view import row_view
from drlexact.parametric.chain import FunctionChain, FunctionRow
from drlexact.parametric.function_model import FunctionModel
from drlexact.solver.solution import propose, solve

_SAMPLES = 5
_POLYNOMIALS_PER_RIVAL = 4  # Q − V is summed, made square-free, and searched for roots.
_POLYNOMIALS_PER_UNKNOWN = 8  # Its right-hand side is summed, and its value found and reduced.
_INSTEAD = Message("with ", Option("constants"), ", any one value can still be analysed")


def require_affordable_chain(chain: FunctionChain, *, totals: bool) -> None:
    """Refuse to find one policy's gain, or its expected `totals`, if that is past the limits."""
    solved = [True] * len(chain.rows) if totals else _gains_from_graph(chain)[1]
    job = "the advisor's total" if totals else "the advisor's gain"
    _chain_work(chain, solved).require(job, _INSTEAD)


def require_affordable_sweep(model: FunctionModel) -> None:
    """Refuse to find the regions if that is past the limits."""
    # A policy that floats propose has a typical structure, and takes no exact work to find.
    policy = propose(model.view).tolist()
    chain = FunctionChain([model.rows[row] for row in policy])
    (gains, solved), everywhere = _gains_from_graph(chain), [True] * len(policy)
    if all(
        row == policy[state] or _is_evident_trap(model.rows[row], gains, state)
        for row, state in enumerate(model.view.row_states.tolist())
    ):
        solved = everywhere if model.view.objective.is_total else solved
        _chain_work(chain, solved).require("the regions", _INSTEAD)
        return
    rivals = np.diff(model.view.first_rows) - 1
    work = _chain_work(chain, everywhere, rivals)
    # Few models need more policies than they have states with a choice.
    policies = 1 + int(np.count_nonzero(rivals))
    if not work.fits(policies):
        # One breakpoint can take three policies. Solving to rule it out would delay the refusal.
        policies = _likely_policies(model, work) if work.fits(3) else min(policies, 3)
    work.require("the regions", _INSTEAD, policies)


def _gains_from_graph(chain: FunctionChain) -> tuple[list[object], list[bool]]:
    """Each state's gain if the graph gives it, or else the component whose equations give it;
    and for each state, whether its own component's equations must be solved."""
    gains: list[object] = [None] * len(chain.rows)
    solved = [False] * len(chain.rows)
    for component in chain.components:
        gain = component.evident_gain(gains)
        for state in component.states:
            gains[state], solved[state] = (component, True) if gain is None else (gain, False)
    return gains, solved


def _is_evident_trap(row: FunctionRow, gains: Sequence[object], state: int) -> bool:
    """Whether constant gains show that the row loses gain for every value of the parameter."""
    levels = []
    for gain in map(gains.__getitem__, (state, *row.weights)):
        if not isinstance(gain, RationalFunction) or gain.top.degree() > 0 or gain.bottom.degree():
            return False
        levels.append(gain(Fraction()))
    return min(levels) < max(levels) == levels[0]


def _chain_work(
    chain: FunctionChain, solved: Sequence[bool], rivals: Indices | None = None
) -> Work:
    """For one term of a policy's series, if the equations of the states `solved` must be solved.

    Given how many `rivals` each state has, it is for the bias and for every Q − V.
    """
    if not any(solved):
        return Work(0)
    row_degrees = np.array([_degree(row) if own else 0 for row, own in zip(chain.rows, solved)])
    work = Work(sum(map(_bits, compress(chain.rows, solved))) / max(1, row_degrees.sum()))
    degrees = _value_degrees(chain, row_degrees)
    if rivals is not None:
        degrees *= 2  # The bias has the gain's denominator twice.
        for degree, count in zip(degrees.tolist(), rivals.tolist()):
            work.compute(2 * degree, _POLYNOMIALS_PER_RIVAL * count)
    work.hold(degrees[list(solved)])
    for component in chain.components:
        if len(component.states) == 1 or not solved[component.states[0]]:
            continue
        value_degree = float(degrees[component.states[0]])
        determinant_degree = min(value_degree, int(row_degrees[component.states].sum()))
        unknowns = len(component.states)
        work.compute(value_degree + determinant_degree, _POLYNOMIALS_PER_UNKNOWN * unknowns)
        # As in `PolynomialLU`, each row has the degree of the eliminated clusters next to it.
        clusters = [{k: int(row_degrees[state])} for k, state in enumerate(component.states)]
        for unknown, neighbours in elimination_order(component.matrix(), component.last):
            if not work.fits():  # Counting to the end could itself be slow.
                return work
            merged = clusters[unknown]
            degree = sum(merged.values())
            work.compute(2 * degree, len(neighbours) ** 2)
            work.compute(degree + value_degree, 3 * len(neighbours))  # Substituting, both ways.
            for index in neighbours:
                own = {k: d for k, d in clusters[index].items() if k not in merged}
                clusters[index] = own | {unknown: degree}
    return work


def _value_degrees(chain: FunctionChain, row_degrees: Indices) -> Floats:
    """About the degree of each state's gain, if each row adds at most its own."""
    row_degrees = row_degrees.copy()
    # These denominators count once, however many states have them.
    shared: dict[str | None, int] = {
        str(row.reward.bottom): row.reward.bottom.degree() for row in chain.rows
    }
    for component in chain.components:
        state, *others = component.states
        if (
            row_degrees[state]
            and not others
            and len(chain.rows[state].weights.keys() - {state}) == 1
        ):
            # A state that waits for its only exit adds nothing but its mean time of waiting.
            shared[_loop(chain.rows, state)], row_degrees[state] = row_degrees[state], 0
    degrees = reached_degrees(
        chain.graph, row_degrees, lambda s: _loop(chain.rows, s) if row_degrees[s] else None
    )
    return degrees + sum(shared.values())


def _degree(row: FunctionRow) -> int:
    if len(row.weights) == 1:
        return 0
    return max(part.degree() for part in (row.scale, *row.weights.values()))


def _bits(row: FunctionRow) -> float:
    """About how many bits the row adds to each coefficient of a determinant."""
    largest = max(int(abs(c)) for part in (row.scale, *row.weights.values()) for c in part)
    return math.log2(largest) + _degree(row) / 4


def _loop(rows: Sequence[FunctionRow], state: int) -> str | None:
    """What a single state adds to the denominator of each value that depends on it."""
    row = rows[state]
    divisor = row.scale - row.weights.get(state, 0)
    return None if divisor.is_constant() else str(divisor)


def _likely_policies(model: FunctionModel, work: Work) -> int:
    """About how many policies the sweep will meet, from the ordinary solver at a few values.

    If many states change their action between two values, but all on one side of the middle, they
    are taken to change at one breakpoint.
    """

    @cache
    def optimal_rows(share: Fraction) -> Mask:
        value = model.low + (model.high - model.low) * share
        return solve(row_view(model.model.at({model.variable: value}))).blackwell_rows

    # The shares avoid simple fractions, which are often breakpoints.
    shares = (Fraction(1 + 50 * k, 50 * _SAMPLES + 3) for k in range(_SAMPLES + 1))
    count = 1
    # The middle comes first, because the solver is slowest where probabilities are near 0.
    for left, right in sorted(pairwise(shares), key=lambda ends: abs(ends[0] + ends[1] - 1)):
        before, after = optimal_rows(left), optimal_rows(right)
        if (changed := before != after).any():
            middle = optimal_rows((left + right) / 2)
            is_one = np.array_equal(middle, before) or np.array_equal(middle, after)
            count += 2 if is_one else len(np.unique(model.view.row_states[changed]))
        if not work.fits(count):
            break
    return count
