"""A model whose numbers are rational expressions in parameters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np

from drlexact.build.mappings import mapping_source
from drlexact.build.parameters import (
    Ranges,
    RangesLike,
    advisor_with_numbers,
    changed_structures,
    evaluator,
    expression_reader,
    read_ranges,
    read_values,
    with_expressions,
    with_numbers,
)
from drlexact.build.positions import choices_by_state
from drlexact.build.source import Options, Source, build_models
from drlexact.build.table import RewardColumns, Table
from drlexact.build.worlds import WrittenWorld, read_worlds
from drlexact.errors import InputError, listed, located
from drlexact.exact.coded import Coded
from drlexact.exact.rationals import Mask
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import Number
from drlexact.model.conditions import Condition
from drlexact.model.history import History
from drlexact.model.mdp import MDP, mdp_of, with_history
from drlexact.model.objective import Objective, Within
from drlexact.model.policy import PolicyLike
from drlexact.model.rewards import Structures
from drlexact.model.view import outline
from drlexact.model.world import World
from drlexact.questions.asking import Question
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
        absorbing, states, actions, advisor, grid, labels, reward_structures: As for `MDP`.
        reward, goal, reach, avoid, until, minimize, within, literal, normalize: As for `MDP`.

    >>> bet = ParametricMDP({"s": {"bet": {"win": "p", "pit": "1-p"}}}, {"win": 1},
    ...                     ranges={"p": (0, 1)}, absorbing=["win", "pit"])
    >>> bet.at(p="2/3").transition("s", "bet")
    {'win': Fraction(2, 3), 'pit': Fraction(1, 3)}
    """

    # Numbers are as written, or else a `RationalExpression`.
    _table: Table  # It has the reward structure that the question is about, if any.
    _rewards: Structures[RewardColumns]
    _advisor: Mapping[str, Any] | None
    _world: World  # It has all but the numbers.
    _outline: MDP  # That world, asked the question.
    _question: Question  # Its conditions are resolved.
    _options: Options
    _ranges: Ranges  # Of all parameters, whether or not they have a value.
    _given: Mapping[str, Fraction]
    _symbols: Mapping[str, Any]  # Each parameter as the user gave it: a name or a SymPy symbol.
    _history: History
    _advisor_history: History | None = None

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
        reward_structures: Mapping[str, Mapping[Any, Any]] | None = None,
        reward: str | None = None,
        goal: Condition | None = None,
        reach: Condition | None = None,
        avoid: Condition | None = None,
        until: Condition | None = None,
        minimize: bool = False,
        within: Within | None = None,
        literal: bool = False,
        normalize: bool = False,
    ) -> None:
        arguments = locals()
        source, options = mapping_source(arguments), Options.among(arguments, but="initial")
        vars(self).update(vars(build_parametric(source, options, ranges)))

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
        return self._outline.objective

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed in reading the model."""
        return self._outline.notes

    @property
    def _ends(self) -> Mask:
        return self._question.ends(len(self.states))

    def ask(
        self,
        *,
        reward: str | None = None,
        goal: Condition | None = None,
        reach: Condition | None = None,
        avoid: Condition | None = None,
        until: Condition | None = None,
        minimize: bool = False,
        within: Within | None = None,
    ) -> "ParametricMDP":
        """The family for this question, in place of any earlier one, as by `MDP.ask`."""
        question = Question.among(locals())
        history = self._history.asked(vars(question))
        return _assembled(vars(self._asked(question)) | {"_history": history})

    def _asked(self, question: Question) -> "ParametricMDP":
        world = self._world
        with located(world.origin):
            question = Question.among(vars(question)).resolved(world.view.select)
            name = question.structure(world)
            table = self._table.with_rewards(
                RewardColumns() if name is None else self._rewards[name]
            )
        asked = mdp_of(world, question, table.grid)
        return _assembled(vars(self) | {"_table": table, "_outline": asked, "_question": question})

    def at(self, values: Values | None = None, /, **by_name: Number) -> MDP:
        """The ordinary model at these values, as in `at(p="2/3")` or `at({p: 0.5})`."""
        given = self.fixing(values, **by_name)
        if given.ranges:
            raise InputError(f"no value is given for {listed(given.ranges)}")
        value, table, world = evaluator(given._given), self._table, self._world
        evaluated = partial(with_numbers, convert=value)
        makers = {name: partial(self._rewards.__getitem__, name) for name in self._rewards}
        written = WrittenWorld(
            evaluated(table.with_rewards(RewardColumns())),
            changed_structures(table, makers, evaluated),
            world.default,
            is_lazy=self._question.structure(world) is None,
        )
        advisor = advisor_with_numbers(self._advisor, value)
        mdp = build_models([written], [self._question], [advisor], self._options)[0]
        return with_history(mdp, given._history, self._advisor_history)

    def fixing(self, values: Values | None = None, /, **by_name: Number) -> "ParametricMDP":
        """The family in which these parameters have these values, and the others still vary."""
        given = read_values(values, self.ranges) | read_values(by_name, self.ranges)
        history = self._history.read_with({"constants": given})
        return _assembled(vars(self) | {"_given": {**self._given, **given}, "_history": history})

    def with_advisor(self, advisor: PolicyLike) -> "ParametricMDP":
        """The same family with this advisor, whose probabilities may be expressions."""
        return self._advised(advisor, History())

    def _advised(self, advisor: PolicyLike, history: History) -> "ParametricMDP":
        read = expression_reader(self._ranges, self._options.literal)
        with located("advisor"):
            advisor = choices_by_state(outline(self._outline), advisor)
        choices = advisor_with_numbers(advisor, read)
        return _assembled(vars(self) | {"_advisor": choices, "_advisor_history": history})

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
    parsed = partial(with_expressions, read=read)
    # Rewards that the question does not use are parsed too, so that no option hides a faulty file.
    with_numbers(source.table, read)
    symbols = {
        str(symbol): symbol for symbol in (ranges if isinstance(ranges, Mapping) else checked)
    }
    world, question = source.world(options), source.question(options)
    table = parsed(world.table.with_rewards(RewardColumns()))
    rewards = Structures(changed_structures(table, world.rewards, parsed))
    model = _assembled(
        {
            "_table": table,
            "_rewards": rewards,
            "_world": _without_numbers(world._replace(table=table), rewards),
            "_advisor": None,
            "_options": Options(literal=options.literal, normalize=options.normalize),
            "_ranges": checked,
            "_given": {},
            "_symbols": symbols,
            "_history": options.added_to(source.history),
        }
    )._asked(question)
    return model if source.advisor is None else model._advised(source.advisor, model._history)


def _without_numbers(world: WrittenWorld, rewards: Structures[RewardColumns]) -> World:
    """The world with equal probabilities and rewards of 0, which checks all but the numbers."""

    def zeros(name: str) -> RewardColumns:
        return RewardColumns(notes=rewards[name].notes)

    lengths = np.diff(world.table.first_entries).astype(np.int64)
    different, codes = np.unique(np.repeat(lengths, lengths), return_inverse=True)
    equal = Coded([Fraction(1, length) for length in different.tolist()], codes)
    table = replace(world.table, probabilities=equal)
    makers = {name: partial(zeros, name) for name in rewards}
    return read_worlds([world._replace(table=table, rewards=makers, is_lazy=True)])[0]


def _assembled(attributes: Mapping[str, object]) -> ParametricMDP:
    model = ParametricMDP.__new__(ParametricMDP)
    vars(model).update(attributes)
    return model
