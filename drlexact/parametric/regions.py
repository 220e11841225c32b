"""For which values of a parameter an advisor is sane, and where the action sets change."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from operator import itemgetter
from typing import Any

from drlexact.build.parametric_model import ParametricMDP, Values
from drlexact.errors import InputError
from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.exact.polynomial.signs import Place, vanishes
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import Number
from drlexact.model.conditions import Condition
from drlexact.model.policy import PolicyLike
from drlexact.parametric.advisor_functions import (
    AdvisorFunctions,
    advisor_functions_of,
    missing_advisor,
)
from drlexact.parametric.breakpoints import (
    Breakpoint,
    Interval,
    Text,
    in_words,
    intervals_where,
    spanned,
)
from drlexact.parametric.cells import Cell, CellViolation
from drlexact.parametric.function_model import FunctionModel, function_model
from drlexact.parametric.partition import partition
from drlexact.parametric.range_explanation import RangeExplanation, explanation_of
from drlexact.results.rendering import ResultTable
from drlexact.results.result import Result
from drlexact.results.wording import cell, counted


@dataclass(frozen=True, repr=False, eq=False)
class Regions(Result):
    """The range of one parameter, split wherever an answer changes.

    It is falsy if there is an advisor, and that advisor is not sane throughout.

    Attributes:
        parameter: The name of the parameter that varies.
        range: Its range.
        sane: Whether the advisor is sane in the whole range; None if there is no advisor.
        epsilon: The ε of the verdicts; None means "for some ε > 0".
        sane_for: The longest intervals on which the advisor is sane.
        breakpoints: The values at or across which A⁰, A* or the verdict changes.
        cells: The interval below the first breakpoint, that point, the next interval, and so on.
        advisor: The advisor's own gain, as a function on the whole range.
    """

    parameter: str
    range: Interval
    sane: bool | None
    epsilon: Fraction | None
    sane_for: tuple[Interval, ...]
    breakpoints: tuple[Breakpoint, ...]
    cells: tuple[Cell, ...]
    advisor: AdvisorFunctions | None
    _model: FunctionModel

    def __bool__(self) -> bool:
        return self.sane is not False

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, or was not read as written."""
        return tuple(note for note in self._model.mdp.notes if note not in self._model.model.notes)

    def cell_at(self, value: Number) -> Cell:
        """The cell that holds this value of the parameter."""
        if value not in self.range:
            raise InputError(f"{cell(value)} is outside the range {self.range}")
        return next(found for found in self.cells if value in found.interval)

    def explain(self, state: Name, action: Name) -> RangeExplanation:
        """For which values this action is a trap, merely safe, or Blackwell optimal."""
        return explanation_of(self._model, self.cells, self._model.view.row_of(state, action))

    def to_json(self) -> dict[str, Any]:
        data = super().to_json()
        if self.sane is None:
            for key in ("sane", "epsilon", "sane_for", "advisor"):
                del data[key]
        return data

    def summary(self) -> list[str]:
        name, count = self.parameter, counted(len(self.breakpoints), "breakpoint")
        changes = f"The range {self.range} has {count}: {cell(self.breakpoints)}."
        if not self.breakpoints:
            changes = f"The safe and the optimal actions are the same for all {self.range}."
        if self.advisor is None:
            return [changes]
        at = "" if self.epsilon is None else f" at ε = {cell(self.epsilon)}"
        if self.sane:
            verdict = f"Sane{at} for all {self.range}."
        elif self.sane_for:
            verdict = f"Sane{at} for {in_words(self.sane_for)}, and for no other {name}."
        else:
            verdict = f"Not sane{at} anywhere in {self.range}."
        return [verdict, changes, *self.advisor.summary()]

    def tables(self) -> list[ResultTable]:
        view, name = self._model.view, self.parameter
        best = f"best {view.objective.answer_noun} from {cell(view.states[view.start])}"
        header = (name, "state", "what changes", "below", "at", "above")
        return [
            ResultTable.of("What changes at each breakpoint", header, self._changes()),
            ResultTable.of("Violations", ("for", "state", "the advisor"), self._violations()),
            ResultTable.of("The best value", ("for", best), self._formulas()),
        ]

    def _changes(self) -> Iterator[tuple[object, ...]]:
        view = self._model.view
        for position, point in enumerate(self.breakpoints):
            around = self.cells[2 * position : 2 * position + 3]
            if len({part.sane for part in around}) > 1:
                yield point, "", "the verdict", *map(_verdict, around)
            for kind, excluded in (
                ("safe actions", [part._trap_rows for part in around]),
                ("optimal actions", [part._worse_rows for part in around]),
            ):
                changed = frozenset.union(*excluded) - frozenset.intersection(*excluded)
                for state in sorted(set(view.row_states[list(changed)].tolist())):
                    sets = (
                        [view.row_actions[row] for row in view.rows_of(state) if row not in rows]
                        for rows in excluded
                    )
                    yield point, view.states[state], kind, *sets

    def _formulas(self) -> Iterator[tuple[Interval, Text]]:
        """The longest intervals on which one formula gives the initial state's best value."""
        answers = [part._answer() for part in self.cells]
        for position in range(1, len(answers), 2):
            own = answers[position]
            place = Place(self.cells[position].interval.lower._number, False)
            for beside in answers[position - 1 : position + 2 : 2]:
                if (
                    isinstance(own, RationalFunction)
                    and isinstance(beside, RationalFunction)
                    and vanishes((own - beside).top, place)
                ):
                    answers[position] = beside
        for answer, run in groupby(zip(answers, self.cells), itemgetter(0)):
            yield spanned([part for _, part in run]), Text(self._model.text(answer))

    def _violations(self) -> Iterator[tuple[object, ...]]:
        """Each violation once, with the values for which it holds."""
        positions: dict[CellViolation, list[int]] = {}
        for position, part in enumerate(self.cells):
            for violation in part.violations:
                positions.setdefault(violation, []).append(position)
        for violation, own in positions.items():
            runs = groupby(enumerate(own), lambda pair: pair[1] - pair[0])
            where = [spanned([self.cells[position] for _, position in run]) for _, run in runs]
            yield Text(in_words(where)), violation.state, violation


def _verdict(part: Cell) -> str:
    return "sane" if part.sane else "not sane"


def regions(
    model: ParametricMDP,
    advisor: PolicyLike | None = None,
    epsilon: Number | None = None,
    *,
    vary: object = None,
    constants: Values | None = None,
    reachable_only: bool = False,
    bad: Condition | None = None,
) -> Regions:
    """Split a parameter's range wherever A⁰, A* or the advisor's sanity changes.

    Every interval and every breakpoint is proved by algebra. Nothing rests on sampled values.

    Args:
        model: A parametric model.
        advisor: The advisor, whose probabilities may be expressions; by default, the model's own.
        epsilon: The ε of Definition 8. Without it, "sane" means ε-sane for some ε > 0.
        vary: The parameter that varies. It can be left out if only one has no value.
        constants: Values for the other parameters.
        reachable_only: Whether to judge the advisor only in states that some actions can reach.
        bad: A condition. If given, the advisor's probability of ever meeting it is found too.

    Returns:
        The breakpoints, and for each cell the action sets, the verdict and the gain.

    >>> bet = ParametricMDP({"s": {"keep": "half", "bet": {"win": "p", "pit": "1-p"}}},
    ...                     {"half": "1/2", "win": 1}, ranges={"p": (0, 1)},
    ...                     absorbing=["half", "win", "pit"], advisor={"s": "bet"})
    >>> regions(bet).sane_for
    (1/2 ≤ p < 1,)
    """
    functions = function_model(model, advisor, vary, constants)
    own = level = None
    if (policy := functions.mdp.advisor) is not None:
        level = None if epsilon is None else policy.reading_of("epsilon", epsilon)
        own = advisor_functions_of(functions, bad)
    elif epsilon is not None or bad is not None or reachable_only:
        raise missing_advisor()
    cells = partition(functions, own, level, reachable_only)
    return Regions(
        functions.variable,
        spanned(cells),
        None if own is None else all(part.sane for part in cells),
        level,
        intervals_where(cells, lambda part: part.sane),
        tuple(part.interval.lower for part in cells[1::2]),
        cells,
        own,
        functions,
    )
