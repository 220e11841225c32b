"""V and Q over all of [0, 1), piece by piece.

Starting from the Blackwell optimal policy, each policy stays optimal down to the next root of any
V − Q. There, policy iteration finds the one that is optimal just below.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, product
from typing import TYPE_CHECKING, Any

import numpy as np
from flint import fmpq, fmpz_poly

from drlexact.errors import LimitError, Option
from drlexact.exact.polynomial.algebraic import Algebraic, to_fmpq
from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.exact.polynomial.roots import largest_root
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import Number, proportion
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.planning.function_limits import require_affordable
from drlexact.planning.scope import NominalResult
from drlexact.planning.threshold import blackwell_functions
from drlexact.progress import announce
from drlexact.results.rendering import ROWS_SHOWN, ResultTable
from drlexact.results.result import Result, plain
from drlexact.results.wording import cell, counted
from drlexact.solver.policy_functions import PolicyFunctions
from drlexact.solver.verdicts import undecided_optimal_rows

if TYPE_CHECKING:
    import sympy

MAX_JSON_DIGITS = 10**9


@dataclass(frozen=True, repr=False, eq=False)
class Piece(Result):
    """An interval of γ on which V and Q are rational functions and the optimal actions are fixed.

    The functions hold at its ends too; there, more actions are optimal.
    """

    _functions: PolicyFunctions
    _lower: Algebraic
    _upper: Algebraic
    _worse_rows: tuple[int, ...]  # The rows that are not optimal between the ends.
    _tied_at_lower: tuple[int, ...]  # The worse rows that are optimal at the lower end.

    @property
    def lower(self) -> "sympy.Expr":
        """The lower end, as a SymPy number."""
        return self._lower.to_sympy()

    @property
    def upper(self) -> "sympy.Expr":
        """The upper end, as a SymPy number."""
        return self._upper.to_sympy()

    def _value(self, state: int) -> RationalFunction:
        return self._functions.view.objective.signed(self._functions.value(state))

    def _action_value(self, row: int) -> RationalFunction:
        return self._functions.view.objective.signed(self._functions.action_value(row))

    @cached_property
    def value(self) -> Mapping[str, "sympy.Expr"]:
        """V(s, ·), in the SymPy symbol `gamma`."""
        return self._functions.view.by_state(lambda state: self._value(state).to_sympy())

    @cached_property
    def action_value(self) -> Mapping[str, Mapping[str, "sympy.Expr"]]:
        """Q(s, a, ·), in the SymPy symbol `gamma`."""
        return self._functions.view.by_action(lambda row: self._action_value(row).to_sympy())

    @cached_property
    def optimal_actions(self) -> Mapping[str, list[str]]:
        """The actions that are optimal strictly between the ends."""
        return self._all_but(self._worse_rows)

    @cached_property
    def optimal_at_lower(self) -> Mapping[str, list[str]]:
        """The actions that are optimal at the lower end."""
        return self._all_but(set(self._worse_rows) - set(self._tied_at_lower))

    def _all_but(self, rows: Iterable[int]) -> Mapping[str, list[str]]:
        view = self._functions.view
        return view.action_sets(~np.isin(np.arange(len(view.matrix)), list(rows)))

    def to_json(self) -> dict[str, Any]:
        view = self._functions.view
        return {
            "lower": plain(self._lower),
            "upper": plain(self._upper),
            "value": plain(view.by_state(self._value)),
            "action_value": plain(view.by_action(self._action_value)),
            "optimal_actions": dict(self.optimal_actions),
            "optimal_at_lower": dict(self.optimal_at_lower),
        }

    def formula(self, state: Name) -> str:
        """V(state, ·) for people, if it is short."""
        return self._value(self._functions.view.index_of(state)).text("γ")

    def summary(self) -> list[str]:
        return [f"For {self._lower} < γ < {self._upper}:"]

    def tables(self) -> list[ResultTable]:
        states = self._functions.view.states
        return [
            ResultTable(
                "Values",
                ("state", "optimal actions", "V"),
                lambda: ((s, self.optimal_actions[s], self.formula(s)) for s in states),
                len(states),
            )
        ]


@dataclass(frozen=True, repr=False, eq=False)
class Piecewise(NominalResult):
    """V and Q on all of [0, 1).

    Attributes:
        pieces: The intervals of γ, from 0 up to 1, each with its functions and optimal actions.
    """

    pieces: tuple[Piece, ...]
    _mdp: MDP

    def piece_at(self, gamma: Number) -> Piece:
        """The piece with lower ≤ γ < upper."""
        point = Algebraic.rational(to_fmpq(proportion("gamma", gamma, zero=True)))
        return next(piece for piece in self.pieces if point < piece._upper)

    def value(self, state: Name) -> "sympy.Expr":
        """V(state, ·) on [0, 1), as a SymPy `Piecewise` in the symbol `gamma`."""
        import sympy

        cases = [
            (function.to_sympy(), sympy.Lt(sympy.Symbol("gamma"), upper.to_sympy(), evaluate=False))
            for function, _, upper in self._cases(state)
        ]
        return sympy.Piecewise(*cases[:-1], (cases[-1][0], True), evaluate=len(cases) == 1)

    def latex(self, state: Name | None = None) -> str:
        """V(state, ·), by default of the initial state. Irrational breakpoints are marked ≈."""
        lines = []
        for function, *ends in self._cases(self._mdp.initial if state is None else state):
            lower, upper = (repr(end).replace("≈", r"{\approx}") for end in ends)
            lines.append(rf"{function.latex()} & {lower} \le \gamma < {upper}")
        return "\\begin{cases}\n" + " \\\\\n".join(lines) + "\n\\end{cases}"

    def _cases(self, state: Name) -> list[tuple[RationalFunction, Algebraic, Algebraic]]:
        index, cases = row_view(self._mdp).index_of(state), []
        for function, run in groupby(self.pieces, lambda piece: piece._value(index)):
            pieces = list(run)
            cases.append((function, pieces[0]._lower, pieces[-1]._upper))
        return cases

    def _json(self) -> dict[str, Any]:
        size = len(row_view(self._mdp).matrix) * sum(
            piece._functions.digits for piece in self.pieces
        )
        if size > MAX_JSON_DIGITS:
            raise LimitError(
                f"all the functions would take about {size:,} digits, past the limit of "
                f"{MAX_JSON_DIGITS:,}; ",
                Option("latex"),
                " gives those of one state",
            )
        return super()._json() | {"latex": {state: self.latex(state) for state in self._mdp.states}}

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def _is_only_nominal(self, view: RowView) -> bool:
        """The least noise that breaks a tie moves γ_M."""
        return super()._is_only_nominal(view) or bool(undecided_optimal_rows(view).any())

    def _summary(self) -> list[str]:
        pieces, last = counted(len(self.pieces), "piece"), self.pieces[-1]._lower
        return [f"V has {pieces} on [0, 1); γ_M is {last}."]

    def tables(self) -> list[ResultTable]:
        """Each state's value on each piece if they are few, and else the initial state's."""
        states, start = self._mdp.states, self._mdp.initial

        def every_state() -> Iterator[tuple[object, ...]]:
            for piece, state in product(self.pieces, states):
                actions = piece.optimal_actions[state]
                yield piece._lower, piece._upper, state, actions, piece.formula(state)

        def changes() -> Iterator[tuple[object, ...]]:
            for before, piece in zip((None, *self.pieces), self.pieces):
                now = piece.optimal_actions.items()
                changed = {s: a for s, a in now if a != before.optimal_actions[s]} if before else ""
                yield piece._lower, piece._upper, piece.formula(start), changed

        if (count := len(self.pieces) * len(states)) <= ROWS_SHOWN:
            header = ("from", "to", "state", "optimal actions", "V")
            return [ResultTable("Pieces", header, every_state, count)]
        brief = ("from", "to", f"V({cell(start)})", "now optimal")
        return [ResultTable("Pieces", brief, changes, len(self.pieces))]


def symbolic(mdp: MDP) -> Piecewise:
    """V and Q as rational functions of γ on all of [0, 1), with exact breakpoints.

    A breakpoint is a discount at which the set of optimal actions changes.

    Args:
        mdp: The model.

    Returns:
        The pieces between the breakpoints, each with its functions and optimal actions.

    >>> cycle = MDP({"a": {"go": "b"}, "b": {"go": "a"}}, {"a": 1})
    >>> symbolic(cycle).value("a")
    1/(gamma + 1)
    """
    view = row_view(mdp)
    require_affordable(view, "the piecewise form", all_pieces=True)
    functions, upper = view.cached(blackwell_functions), Algebraic.rational(fmpq(1))
    gaps, pieces = functions.gaps(), []
    while True:
        lower, cause = largest_root(gaps, upper)
        tied = tuple(row for row, gap in gaps.items() if lower.is_root_of(gap))
        pieces.append(Piece(functions, lower, upper, tuple(gaps), tied))
        if cause is None:
            return Piecewise(tuple(reversed(pieces)), mdp)
        upper = lower
        announce(f"finding the pieces of V: {len(pieces):,} so far")
        while better := [row for row, gap in gaps.items() if _fails_below(gap, upper)]:
            policy = functions.policy.copy()
            policy[view.row_states[better]] = better
            functions = PolicyFunctions(view, policy)
            gaps = functions.gaps()


def _fails_below(gap: fmpz_poly, point: Algebraic) -> bool:
    """Whether a gap that is not negative at `point` is negative just below it."""
    if not point.is_root_of(gap):
        return False
    lower = largest_root({None: gap}, point)[0]
    return lower < point and gap(lower.fraction_before(point)) < 0
