"""A model whose numbers are rational expressions in parameters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np

from drlexact.build.mappings import tabulate
from drlexact.build.parameters import (
    Ranges,
    RangesLike,
    advisor_with_numbers,
    evaluator,
    expression_reader,
    read_ranges,
    read_values,
    with_expressions,
    with_numbers,
)
from drlexact.build.positions import choices_by_state
from drlexact.build.source import Options, Source
from drlexact.build.table import Table
from drlexact.errors import InputError, listed, located
from drlexact.exact.coded import Coded
from drlexact.model.conditions import Condition
from drlexact.model.mdp import MDP, build_mdp
from drlexact.model.names import Name
from drlexact.model.numbers import Number
from drlexact.model.objective import Objective
from drlexact.model.policy import PolicyLike
from drlexact.model.view import row_view
from drlexact.results.wording import cell, counted

Values = str | Mapping[Any, Number]


class ParametricMDP:
    """A family of MDPs, one for each value of some parameters. It cannot be changed.

    The arguments are those of `MDP`, except that a probability, a reward or an advisor's
    probability may be a rational expression: a text such as "1 - p^2", or a SymPy formula.

    Args:
        transitions: `{state: {action: {next state: probability}}}`.
        rewards: `{state: r}`, `{state: {action: r}}` or `{state: {action: {next state: r}}}`.
        initial: The initial state; by default, the first.
        ranges: `{parameter: (lower, upper)}`, each an open interval. A parameter is a name or a
            SymPy symbol.
        absorbing, states, actions, advisor, grid, labels: As for `MDP`.
        reach, avoid, until, minimize, literal, normalize: As for `MDP`.

    >>> bet = ParametricMDP({"s": {"bet": {"win": "p", "pit": "1-p"}}}, {"win": 1},
    ...                     ranges={"p": (0, 1)}, absorbing=["win", "pit"])
    >>> bet.at(p="2/3").transition("s", "bet")
    {'win': Fraction(2, 3), 'pit': Fraction(1, 3)}
    """

    _table: Table  # Its numbers are as written, or else an `Expression`; so are the advisor's.
    _advisor: Mapping[str, Any] | None
    _outline: MDP  # It has the same states, actions, labels and objective.
    _options: Options
    _ranges: Ranges  # Of all parameters, whether or not they have a value.
    _given: Mapping[str, Fraction]
    _symbols: Mapping[str, Any]  # Each parameter as the user gave it: a name or a SymPy symbol.

    def __init__(
        self,
        transitions: Mapping[Any, Any],
        rewards: Mapping[Any, Any] | None = None,
        initial: Name | None = None,
        *,
        ranges: RangesLike,
        absorbing: Iterable[Name] | None = None,
        states: Iterable[Name] | None = None,
        actions: Iterable[Name] | None = None,
        advisor: PolicyLike | None = None,
        grid: Sequence[Sequence[Name | None]] | None = None,
        labels: Mapping[str, Iterable[Name]] | None = None,
        reach: Condition | None = None,
        avoid: Condition | None = None,
        until: Condition | None = None,
        minimize: bool = False,
        literal: bool = False,
        normalize: bool = False,
    ) -> None:
        table = tabulate(
            transitions, rewards, initial, absorbing, states, actions, grid, labels=labels
        )
        options = Options(
            reach=reach,
            avoid=avoid,
            until=until,
            minimize=minimize,
            literal=literal,
            normalize=normalize,
        )
        vars(self).update(vars(build_parametric(Source(table, advisor=advisor), options, ranges)))

    @property
    def ranges(self) -> Ranges:
        """The open interval of each parameter that has no value yet."""
        return MappingProxyType({k: r for k, r in self._ranges.items() if k not in self._given})

    @property
    def states(self) -> Sequence[str]:
        """The names of the states, in declared order."""
        return self._outline.states

    @property
    def initial(self) -> str:
        """The initial state."""
        return self._outline.initial

    @property
    def objective(self) -> Objective:
        """The question that this model's gain answers."""
        return self._table.objective

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed in reading the model."""
        return tuple(self._table.notes)

    def at(self, values: Values | None = None, /, **by_name: Number) -> MDP:
        """The ordinary model at these values, as in `at(p="2/3")` or `at({p: 0.5})`."""
        given = self.fixing(values, **by_name)
        if given.ranges:
            raise InputError(f"no value is given for {listed(given.ranges)}")
        value, options = evaluator(given._given), self._options
        return build_mdp(
            with_numbers(self._table, value),
            advisor=advisor_with_numbers(self._advisor, value),
            literal=options.literal,
            normalize=options.normalize,
        )

    def fixing(self, values: Values | None = None, /, **by_name: Number) -> "ParametricMDP":
        """The family in which these parameters have these values, and the others still vary."""
        given = read_values(values, self.ranges) | read_values(by_name, self.ranges)
        return _assembled(vars(self) | {"_given": {**self._given, **given}})

    def with_advisor(self, advisor: PolicyLike) -> "ParametricMDP":
        """The same family with this advisor, whose probabilities may be expressions."""
        read = expression_reader(self._ranges, self._options.literal)
        with located("advisor"):
            advisor = choices_by_state(row_view(self._outline), advisor)
        return _assembled(vars(self) | {"_advisor": advisor_with_numbers(advisor, read)})

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a ParametricMDP cannot be changed")

    def _contents(self) -> tuple[object, ...]:
        table = self._table
        rewards = (table.state_rewards, table.row_rewards, table.entry_rewards)
        columns = [
            None if c is None else list(c) for c in (table.targets, table.probabilities, *rewards)
        ]
        return self._outline, columns, self._advisor, self._ranges, self._given, self._options

    def __eq__(self, other: object) -> bool:
        """Whether both have the same names, ranges and objective, and numbers written alike."""
        if not isinstance(other, ParametricMDP):
            return NotImplemented
        return self is other or self._contents() == other._contents()

    def __hash__(self) -> int:
        return hash((self._outline, tuple(self.ranges.items())))

    def __repr__(self) -> str:
        ranges = (f"{cell(low)} < {k} < {cell(high)}" for k, (low, high) in self.ranges.items())
        return f"<ParametricMDP: {', '.join([counted(len(self._table.states), 'state'), *ranges])}>"


def build_parametric(source: Source, options: Options, ranges: RangesLike) -> ParametricMDP:
    """The parametric model that a reader has found, with the options applied but `constants`."""
    checked = read_ranges(ranges)
    read = expression_reader(checked, options.literal)
    # What an objective discards is parsed too, so that a faulty file is refused with any options.
    with_numbers(source.table, read)
    symbols = {
        str(symbol): symbol for symbol in (ranges if isinstance(ranges, Mapping) else checked)
    }
    table = with_expressions(source.prepared(options), read)
    model = _assembled(
        {
            "_table": table,
            "_outline": _outline(table),
            "_advisor": None,
            "_options": Options(literal=options.literal, normalize=options.normalize),
            "_ranges": checked,
            "_given": {},
            "_symbols": symbols,
        }
    )
    return model if source.advisor is None else model.with_advisor(source.advisor)


def _outline(table: Table) -> MDP:
    """The model with equal probabilities and no rewards, which checks all but the numbers."""
    lengths = np.diff(table.first_entries).astype(np.int64)
    different, codes = np.unique(np.repeat(lengths, lengths), return_inverse=True)
    equal = Coded([Fraction(1, length) for length in different.tolist()], codes)
    return build_mdp(
        replace(
            table, probabilities=equal, state_rewards=None, row_rewards=None, entry_rewards=None
        )
    )


def _assembled(attributes: Mapping[str, object]) -> ParametricMDP:
    model = ParametricMDP.__new__(ParametricMDP)
    vars(model).update(attributes)
    return model
