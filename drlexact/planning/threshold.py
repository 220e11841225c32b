"""The Blackwell threshold γ_M (Definition 6), and the slope t_M(γ) (Definition 10)."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from flint import fmpq

from drlexact.errors import InputError
from drlexact.exact.enclosure import DEFAULT_WIDTH, Enclosure
from drlexact.exact.polynomial.algebraic import Algebraic, from_fmpq, to_fmpq
from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.exact.polynomial.roots import largest_root, roots_between
from drlexact.exact.rationals import approximate_text, exact_text
from drlexact.inputs.numbers import Number, enclosure_width, proportion
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.planning.function_limits import require_affordable
from drlexact.planning.scope import NominalResult
from drlexact.progress import announce
from drlexact.results.wording import cell
from drlexact.solver.policy_functions import PolicyFunctions
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import undecided_optimal_rows

if TYPE_CHECKING:
    import mpmath
    import sympy

_QUICK_DEGREE = 100  # Up to this degree, factoring costs little beside finding the polynomial.


def blackwell_functions(view: RowView) -> PolicyFunctions:
    """V and Q near γ = 1, in the solver's sign."""
    require_affordable(view, "the threshold")
    return PolicyFunctions(view, solve(view).policy, solve(view).lumped)


def _largest_root(view: RowView) -> tuple[Algebraic, int | None]:
    return largest_root(view.cached(blackwell_functions).gaps(), Algebraic.rational(fmpq(1)))


@dataclass(frozen=True, repr=False, eq=False)
class Threshold(NominalResult):
    """The discount γ_M above which the optimal actions are the Blackwell optimal ones.

    Attributes:
        threshold: An enclosure of γ_M, whose ends are equal if γ_M is rational.
        state: A state in which an action outside A* is optimal at γ_M; None if γ_M is 0.
        action: That action.
        gamma: The discount at which the slope was asked for, if any.
        slope: An enclosure of t_M(`gamma`).
    """

    threshold: Enclosure
    state: str | None
    action: str | None
    gamma: Fraction | None
    slope: Enclosure | None
    _number: Algebraic
    _mdp: MDP

    @property
    def polynomial(self) -> tuple[int, ...]:
        """The minimal polynomial of γ_M, constant first. It is found on first use."""
        return self._number.polynomial

    @property
    def exact(self) -> "sympy.Expr":
        """γ_M as a SymPy number."""
        return self._number.to_sympy()

    @property
    def text(self) -> str:
        """`= 1/2` or `≈ 0.7071067812`."""
        return self._number.equation

    def to_mpmath(self) -> "mpmath.mpf":
        """γ_M to as many digits as mpmath's working precision has."""
        return self._number.to_mpmath()

    def _json(self) -> dict[str, Any]:
        return super()._json() | {"polynomial": list(map(exact_text, self.polynomial))}

    def _is_only_nominal(self, view: RowView) -> bool:
        """The least noise that breaks a tie moves γ_M."""
        return super()._is_only_nominal(view) or bool(undecided_optimal_rows(view).any())

    def _summary(self) -> list[str]:
        if self.threshold.is_exact:
            kind = ""
        elif self._number.degree_bound <= _QUICK_DEGREE:
            kind = f", an algebraic number of degree {len(self.polynomial) - 1}"
        else:
            kind = ", an irrational algebraic number"
        lines = [
            f"γ_M {self.text}{kind}.",
            "For every γ above it, the optimal actions are the Blackwell optimal ones.",
        ]
        if self.state is not None:
            lines.append(
                f"At γ_M, action {cell(self.action)} in state {cell(self.state)} is optimal too."
            )
        if self.slope is not None:
            lines.append(f"t_M({cell(self.gamma)}): {self.slope}")
        return lines


def threshold(mdp: MDP, gamma: Number | None = None, *, width: Number = DEFAULT_WIDTH) -> Threshold:
    """The least γ_M above which the optimal actions are the Blackwell optimal ones (Definition 6).

    It is the largest root in (0, 1) of any V − Q that is not 0 throughout, or 0 if there is none.

    Args:
        mdp: The model.
        gamma: If given, t_M(`gamma`) is found too, as by `slope`.
        width: The greatest width of each enclosure.

    Returns:
        γ_M as an enclosure and as an exact number, with the state and action that set it.

    >>> slow = MDP({"s": {"a": "s", "b": "y"}, "y": {"go": "z"}, "z": {"go": "good"}},
    ...            {"s": "1/2", "good": 1}, absorbing=["good"])
    >>> threshold(slow).exact
    sqrt(2)/2
    """
    view, tolerance = row_view(mdp), enclosure_width(width)
    discount = None if gamma is None else proportion("gamma", gamma, zero=True)
    steepest = None if discount is None else slope(mdp, discount, width=tolerance)
    root, row = view.cached(_largest_root)
    state = None if row is None else view.states[view.row_states[row]]
    action = None if row is None else view.row_actions[row]
    return Threshold(root.enclosure(tolerance), state, action, discount, steepest, root, mdp)


def is_above_threshold(mdp: MDP, gamma: Fraction) -> bool:
    return row_view(mdp).cached(_largest_root)[0] < Algebraic.rational(to_fmpq(gamma))


def require_above_threshold(mdp: MDP, gamma: Fraction) -> None:
    """Check that t_M(`gamma`) is defined, and that its cost is within the limits."""
    view = row_view(mdp)
    require_affordable(view, "the slope t_M")
    if not is_above_threshold(mdp, gamma):
        root = view.cached(_largest_root)[0]
        near = approximate_text(root.approximation())
        shown = near if root.fraction is None else f"{root} ({near})"
        raise InputError(f"t_M needs γ above γ_M, which is {shown}; {cell(gamma)} is not")


def slope(mdp: MDP, gamma: Number, *, width: Number = DEFAULT_WIDTH) -> Enclosure:
    """t_M(γ): the largest |dV/dθ| over all states and all discounts θ in (γ, 1) (Definition 10).

    Args:
        mdp: The model.
        gamma: The discount, which must be above γ_M.
        width: The greatest width of the enclosure.

    Returns:
        An enclosure of t_M(`gamma`).

    >>> cycle = MDP({"a": {"go": "b"}, "b": {"go": "a"}}, {"a": 1})
    >>> slope(cycle, "1/2")
    4/9
    """
    view = row_view(mdp)
    discount, tolerance = proportion("gamma", gamma, zero=True), enclosure_width(width)
    require_above_threshold(mdp, discount)
    return steepest_slope(view.cached(blackwell_functions).block_values, discount, tolerance)


def steepest_slope(values: list[RationalFunction], gamma: Fraction, width: Fraction) -> Enclosure:
    """The supremum is at γ, at 1, or at a root of the second derivative between them."""
    ends = (abs(_slope_at(value, end)) for value in values for end in (to_fmpq(gamma), fmpq(1)))
    lower = upper = max(ends)
    for done, value in enumerate(values):
        announce(f"finding the steepest slope: {done:,} of {len(values):,} states")
        derivative = value.derivative()
        top, bottom = derivative.top, value.bottom
        curvature = top.derivative() * bottom - 2 * top * bottom.derivative()
        for root in roots_between(curvature, to_fmpq(gamma), fmpq(1)):
            low, high = _magnitude_at(root, derivative, lower, to_fmpq(width) / 2)
            lower, upper = max(lower, low), max(upper, high)
    return Enclosure(from_fmpq(lower), from_fmpq(upper)).rounded(width)


def _slope_at(function: RationalFunction, point: fmpq) -> fmpq:
    top, bottom = function.top, function.bottom
    rise = top.derivative()(point) * bottom(point) - top(point) * bottom.derivative()(point)
    return rise / bottom(point) ** 2


def _magnitude_at(
    root: Algebraic, function: RationalFunction, to_beat: fmpq, width: fmpq
) -> tuple[fmpq, fmpq]:
    """Bounds on |function(root)| that are within `width`, or else no more than `to_beat`."""
    while True:
        bounds = function.magnitude_between(root.low, root.high)
        if bounds and bounds[1] <= to_beat:
            return bounds
        if bounds and bounds[1] - bounds[0] <= width:
            root.snap()
            return function.magnitude_between(root.low, root.high) or bounds
        root.refine()
