"""For which values of a parameter one action is a trap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

from drlexact.build.parametric_model import ParametricMDP, Values
from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.inputs.names import Name
from drlexact.parametric.breakpoints import Interval, Text, in_words, intervals_where, spanned
from drlexact.parametric.cells import Cell
from drlexact.parametric.function_model import FunctionModel, function_model
from drlexact.parametric.partition import partition
from drlexact.results.rendering import ResultTable
from drlexact.results.result import Result, plain
from drlexact.results.wording import cell

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True, repr=False, eq=False)
class RangeExplanation(Result):
    """What one action is, for each value of the parameter. The three sets make up its range.

    Attributes:
        state, action: The action, and the state in which it is taken.
        trap_for: The longest intervals on which it loses gain.
        safe_for: Those on which it loses no gain, but is not Blackwell optimal.
        optimal_for: Those on which it is Blackwell optimal.
    """

    state: str
    action: str
    trap_for: tuple[Interval, ...]
    safe_for: tuple[Interval, ...]
    optimal_for: tuple[Interval, ...]
    _losses: tuple[tuple[Interval, RationalFunction], ...]
    _model: FunctionModel

    @property
    def losses(self) -> list[tuple[Interval, "sympy.Expr"]]:
        """V⁰ − Q⁰ as a SymPy function, piece by piece, wherever the action is a trap."""
        return [(interval, self._model.formula(loss)) for interval, loss in self._losses]

    def to_json(self) -> dict[str, Any]:
        losses = [{"interval": interval, "loss": loss} for interval, loss in self._losses]
        return super().to_json() | {"losses": plain(losses)}

    def summary(self) -> list[str]:
        subject = f"In {cell(self.state)}, {cell(self.action)} is"
        lines = [f"{subject} a trap for no {self._model.variable} in its range."]
        if self.trap_for:
            lines = [f"{subject} a trap for {in_words(self.trap_for)}."]
        if self.safe_for:
            lines.append(f"It is safe, but not optimal, for {in_words(self.safe_for)}.")
        if self.optimal_for:
            lines.append(f"It is Blackwell optimal for {in_words(self.optimal_for)}.")
        return lines

    def tables(self) -> list[ResultTable]:
        def rows() -> Iterator[tuple[object, ...]]:
            return ((interval, Text(self._model.text(loss))) for interval, loss in self._losses)

        return [ResultTable("Losses", ("for", "loss"), rows, len(self._losses))]


def explanation_of(model: FunctionModel, cells: Sequence[Cell], row: int) -> RangeExplanation:
    def loss(part: Cell) -> RationalFunction | None:
        return part._loss(row) if row in part._trap_rows else None

    runs = groupby(cells, loss)
    return RangeExplanation(
        model.view.states[model.view.row_states[row]],
        model.view.row_actions[row],
        intervals_where(cells, lambda part: row in part._trap_rows),
        intervals_where(cells, lambda part: row in part._worse_rows and row not in part._trap_rows),
        intervals_where(cells, lambda part: row not in part._worse_rows),
        tuple((spanned(list(run)), lost) for lost, run in runs if lost),
        model,
    )


def explain_range(
    model: ParametricMDP,
    state: Name,
    action: Name,
    *,
    vary: object = None,
    constants: Values | None = None,
) -> RangeExplanation:
    """The values of the parameter for which an action is a trap, merely safe, or optimal.

    Args:
        model: A parametric model.
        state: The state in which the action is taken.
        action: The action.
        vary: The parameter that varies. It can be left out if only one has no value.
        constants: Values for the other parameters.

    Returns:
        The three sets of values, and the action's loss as a function wherever it is a trap.

    >>> bet = ParametricMDP({"s": {"keep": "half", "bet": {"win": "p", "pit": "1-p"}}},
    ...                     {"half": "1/2", "win": 1}, ranges={"p": (0, 1)},
    ...                     absorbing=["half", "win", "pit"])
    >>> explain_range(bet, "s", "bet").losses
    [(0 < p < 1/2, 1/2 - p)]
    """
    functions = function_model(model, None, vary, constants)
    row = functions.view.row_of(state, action)
    return explanation_of(functions, partition(functions), row)
