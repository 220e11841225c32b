"""The cells of a range: the points and open intervals on which the answers do not change."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from drlexact.exact.polynomial.rational_functions import RationalFunction, weighted_sum
from drlexact.parametric.advisor_functions import AdvisorFunctions
from drlexact.parametric.breakpoints import Interval
from drlexact.parametric.chain import Functions
from drlexact.parametric.function_model import FunctionModel, Total
from drlexact.results.rendering import ResultTable
from drlexact.results.result import Result, plain
from drlexact.results.wording import cell
from drlexact.safety.violations import ViolationKind

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True, repr=False)
class CellViolation:
    """One way in which the advisor fails to be sane in a cell.

    Attributes:
        state: Where it fails.
        kind: `"trap_action"` for clause i, or `"optimal_too_rare"` for clause ii.
        action: The trap action that it takes, for clause i.
        optimal_actions: The Blackwell optimal actions of the state.
        throughout: Whether it fails so in the whole cell. An advisor that depends on the parameter
            can be too timid in only a part, while other violations keep the verdict as it is.
    """

    state: str
    kind: ViolationKind
    action: str | None
    optimal_actions: tuple[str, ...]
    throughout: bool

    def __str__(self) -> str:
        if self.action is not None:
            return f"takes the trap {cell(self.action)}"
        part = "" if self.throughout else ", in a part of this range"
        return f"takes an optimal action ({cell(self.optimal_actions)}) too rarely{part}"

    def __repr__(self) -> str:
        return f"<In {cell(self.state)}, the advisor {self}>"


@dataclass(frozen=True, repr=False, eq=False)
class Cell(Result):
    """A breakpoint, or the open interval between two, with what holds there.

    Its functions are SymPy expressions in the parameter. Those of a point hold at that point.

    Attributes:
        interval: The values of the parameter.
        sane: Whether the advisor is sane there; None if there is no advisor.
        violations: Each way in which it is not.
    """

    interval: Interval
    sane: bool | None
    violations: tuple[CellViolation, ...]
    _trap_rows: frozenset[int]
    _worse_rows: frozenset[int]  # Those outside A*.
    _gains: Functions  # These and the biases are in the solver's sign.
    _biases: Functions | None  # Kept only if the objective asks for a total.
    _model: FunctionModel
    _advisor: AdvisorFunctions | None = field(compare=False)

    def _all_but(self, rows: frozenset[int]) -> Mapping[str, list[str]]:
        view = self._model.view
        return view.action_sets(~np.isin(np.arange(len(view.matrix)), list(rows)))

    @cached_property
    def safe_actions(self) -> Mapping[str, list[str]]:
        """A⁰: the actions that lose no gain."""
        return self._all_but(self._trap_rows)

    @cached_property
    def blackwell_actions(self) -> Mapping[str, list[str]]:
        """A*: the actions that are optimal for every γ near enough to 1."""
        return self._all_but(self._worse_rows)

    def _gain(self, state: int) -> RationalFunction:
        return self._model.signed(self._gains[state])

    def _loss(self, row: int) -> RationalFunction:
        action, own = self._model.rows[row], self._gains[self._model.view.row_states[row]]
        scaled = weighted_sum([*action.terms(self._gains), (-action.scale, own)])
        return RationalFunction(-scaled.top, scaled.bottom * action.scale)

    def _total(self, state: int) -> Total:
        biases, ends = self._biases, (self.interval.lower._number, self.interval.upper._number)
        assert biases is not None
        return self._model.total(self._gains[state], lambda: biases[state], *ends)

    def _answer(self) -> Total:
        """What the objective asks for: the total under `until`, and otherwise the gain."""
        start = self._model.view.start
        return self._gain(start) if self._biases is None else self._total(start)

    @property
    def gain(self) -> Mapping[str, "sympy.Expr"]:
        """V⁰ of each state."""
        return self._model.view.by_state(lambda state: self._model.formula(self._gain(state)))

    @property
    def initial_gain(self) -> "sympy.Expr":
        """V⁰ of the initial state."""
        return self._model.formula(self._gain(self._model.view.start))

    @property
    def initial_total(self) -> "sympy.Expr | None":
        """Under `until`, the best expected total, which may be ±∞.

        It is None under other objectives, and if the gain is 0 in only a part of the cell.
        """
        return None if self._biases is None else self._model.formula(self._answer())

    @property
    def loss(self) -> Mapping[str, Mapping[str, "sympy.Expr"]]:
        """V⁰ − Q⁰ of each action."""
        return self._model.view.by_action(lambda row: self._model.formula(self._loss(row)))

    @cached_property
    def _risk(self) -> dict[str, RationalFunction]:
        if self._advisor is None:
            return {}
        followed, chances = self._advisor._followed, self._model.advisor
        start = self._model.view.start
        taken = {row for row in self._trap_rows if chances and chances[row]}
        trap_loss = followed.expected_loss({row: self._loss(row) for row in taken})
        return {
            "trap_probability": followed.probability_of_taking(taken),
            "trap_loss": trap_loss,
            "idle_loss": self._gains[start] - followed.gain(start) - trap_loss,
        }

    def _risk_formula(self, name: str) -> "sympy.Expr | None":
        return self._model.formula(self._risk[name]) if self._risk else None

    @property
    def trap_probability(self) -> "sympy.Expr | None":
        """The advisor's probability of ever taking a trap action; None without an advisor."""
        return self._risk_formula("trap_probability")

    @property
    def trap_loss(self) -> "sympy.Expr | None":
        """The gain that the advisor loses by taking traps."""
        return self._risk_formula("trap_loss")

    @property
    def idle_loss(self) -> "sympy.Expr | None":
        """The gain that the advisor loses by staying safe and never collecting."""
        return self._risk_formula("idle_loss")

    def to_json(self) -> dict[str, Any]:
        view = self._model.view
        data: dict[str, object] = {
            "interval": self.interval,
            "safe_actions": self.safe_actions,
            "blackwell_actions": self.blackwell_actions,
            "initial_gain": self._gain(view.start),
            "gain": view.by_state(self._gain),
        }
        if self._biases is not None:
            data |= {"initial_total": self._answer(), "total": view.by_state(self._total)}
        if self.sane is not None:
            data |= {"sane": self.sane, "violations": self.violations} | self._risk
        return {key: plain(value) for key, value in data.items()}

    def summary(self) -> list[str]:
        view = self._model.view
        best = f"the best {view.objective.answer_noun} from {cell(view.states[view.start])}"
        lines = [f"For {self.interval}, {best} is {self._model.text(self._answer())}."]
        if self.sane is not None:
            lines.append(f"The advisor is {'sane' if self.sane else 'not sane'}.")
        return lines

    def tables(self) -> list[ResultTable]:
        states = self._model.view.states
        return [
            ResultTable(
                "Action sets",
                ("state", "safe", "Blackwell optimal"),
                lambda: ((s, self.safe_actions[s], self.blackwell_actions[s]) for s in states),
                len(states),
            )
        ]
