"""A model with numbered states and rows, for the algorithms. Users see the `MDP` that holds it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import compress, count, islice
from threading import RLock
from types import MappingProxyType
from typing import Any, Protocol

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.errors import InputError, Message, located, pair_place, unknown, wrong_kind
from drlexact.exact.matrix import Matrix, owners_of
from drlexact.exact.rationals import Indices, Mask, Rationals, distinct
from drlexact.exact.sharing import read_only
from drlexact.inputs.names import Name, name_of
from drlexact.model.conditions import ADDED_START_LABEL, Condition, Selection, Vocabulary
from drlexact.model.intervals import Intervals
from drlexact.model.objective import Objective, refuse_deadline
from drlexact.results.columns import ByState
from drlexact.results.result import ByName, Value, plain

_INDEXES = ("row_states", "state_index", "_row_bounds")


class Rows(Protocol):
    """States and their actions, laid out as in a `RowView`."""

    @property
    def states(self) -> Sequence[str]: ...
    @property
    def first_rows(self) -> Indices: ...
    @property
    def row_actions(self) -> tuple[str, ...]: ...


@dataclass(frozen=True, eq=False)
class RowView:
    """States are numbers, and each state-action pair is a row of `matrix`. Nothing here changes.

    State s has the rows from `first_rows[s]` up to `first_rows[s + 1]`. Rewards are always to be
    maximised, so costs are held negated; `objective.signed` gives values back in the user's sign.
    """

    states: Sequence[str]  # A reader may give a sequence that builds each name on access.
    actions: tuple[str, ...]  # in declared order
    start: int  # the initial state
    first_rows: Indices
    row_actions: tuple[str, ...]
    matrix: Matrix
    row_rewards: Rationals  # expected over the next state
    entry_rewards: Rationals | None  # by entry of `matrix`, if they depend on the next state
    objective: Objective = field(default_factory=Objective)
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    coarseness: float = 0.0  # How coarsely decimals were rounded, judging by the rows' sums.
    refusal: Message | None = None  # Why nothing can be computed, if no rewards were chosen.
    intervals: Intervals | None = None  # None for a model of exact numbers
    entry_costs: Rationals | None = None  # What each move uses of a deadline that is not in steps.

    def __post_init__(self) -> None:
        for array in (*vars(self).values(), *vars(self.matrix).values()):
            if isinstance(array, np.ndarray):
                read_only(array)
        vars(self).update(lock=RLock(), _cache={})

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the model alone; what is derived from it is made again on demand."""
        return RowView, tuple(getattr(self, name) for name in self.__dataclass_fields__)

    def __eq__(self, other: object) -> bool:
        """Whether both have the same names, numbers, labels and objective."""
        if not isinstance(other, RowView):
            return NotImplemented
        return self is other or (
            self._names() == other._names()
            and all(map(np.array_equal, self._numbers(), other._numbers()))
            and self._possibilities() == other._possibilities()
        )

    def __hash__(self) -> int:
        return hash((len(self.states), self.start, self.row_actions))

    def _names(self) -> tuple[object, ...]:
        labels = {label: states.tolist() for label, states in self.vocabulary.labels.items()}
        return (
            tuple(self.states),
            self.actions,
            self.start,
            self.row_actions,
            self.objective,
            labels,
        )

    def _numbers(self) -> Iterator[NDArray[Any]]:
        yield from (self.first_rows, self.matrix.starts, self.matrix.columns)
        yield self.matrix.entries()
        yield self.rewards_by_entry()
        if self.entry_costs is not None:
            yield self.entry_costs

    def _possibilities(self) -> object:
        """How numbers were rounded is no part of a model's value, but any other interval is."""
        own = self.intervals
        return None if own is None or own.origin == "rounding" else own.contents()

    def with_same_rows(self, **changes: Any) -> "RowView":
        """A copy with other numbers for the same states and actions, which shares their indexes."""
        copy = replace(self, **changes)
        vars(copy).update({name: vars(self)[name] for name in _INDEXES if name in vars(self)})
        return copy

    def has_rows_of(self, other: "Rows") -> bool:
        """Whether both have the same states and actions, in the same order."""
        return self.first_rows is other.first_rows or (
            tuple(self.states) == tuple(other.states)
            and self.row_actions == other.row_actions
            and np.array_equal(self.first_rows, other.first_rows)
        )

    def require_rewards(self) -> None:
        if self.refusal is not None:
            raise InputError(self.refusal)

    def require_endless(self, job: str) -> None:
        """Refuse a job that has no meaning for a run that ends at a deadline."""
        if self.objective.deadline:
            refuse_deadline(self.objective, job)

    @property
    def is_uncertain(self) -> bool:
        """Whether other models than this one are possible."""
        return self.intervals is not None

    @property
    def is_sampled(self) -> bool:
        """Whether the numbers are estimates from counted samples."""
        return self.intervals is not None and self.intervals.trials is not None

    @cached_property
    def choosing_states(self) -> Mask:
        """The states in which a policy has a say: those with several actions; or in a model from
        samples, all that were sampled, since there may be actions that were never tried."""
        if self.intervals is None or self.intervals.trials is None:
            return read_only(np.diff(self.first_rows) > 1)
        chooses = self.per_state(np.add, self.intervals.trials) > 0
        chooses[self.vocabulary.labels.get(ADDED_START_LABEL, [])] = False
        return read_only(chooses)

    @property
    def untried_pairs(self) -> int:
        """How many actions the `choosing_states` lack, of those that any of them has."""
        actions = list(compress(self.row_actions, self.choosing_states[self.row_states]))
        return int(self.choosing_states.sum()) * len(set(actions)) - len(actions)

    @property
    def possible_moves(self) -> Matrix:
        """An entry for each listed move that some possible model has. Its weight may be 0."""
        return self.matrix if self.intervals is None else self.intervals.lower

    @property
    def unknown_rows(self) -> Mask:
        """The rows that only stand in for the future of a state that no record leaves."""
        own = self.intervals
        if own is None or own.trials is None or own.unseen is None:
            return np.zeros(len(self.matrix), dtype=bool)
        return (own.trials == 0) & (own.unseen != 0)

    @property
    def unknown_states(self) -> list[str]:
        """The states that samples reach and never leave, and in which the run does not end."""
        return [self.states[state] for state in self.row_states[self.unknown_rows].tolist()]

    def cached(self, derive: Callable[["RowView"], Value]) -> Value:
        """`derive(self)`, computed once, so that all calls on one model share its solution."""
        with vars(self)["lock"]:
            cache = vars(self)["_cache"]
            if derive not in cache:
                cache[derive] = derive(self)
            return cache[derive]

    @cached_property
    def row_states(self) -> Indices:
        """The state that each row belongs to."""
        return read_only(owners_of(self.first_rows))

    @cached_property
    def state_index(self) -> Mapping[str, int]:
        if (own := getattr(self.states, "positions", None)) is not None:
            return own  # States that are named on access can also be found without their names.
        return MappingProxyType(dict(zip(self.states, range(len(self.states)))))

    @cached_property
    def reward_levels(self) -> tuple[Rationals, Indices]:
        """The different rewards in ascending order, and which one each row has."""
        levels, codes = distinct(self.row_rewards)
        order = np.argsort(levels)
        return read_only(levels[order]), read_only(np.argsort(order)[codes])

    @cached_property
    def absorbing_states(self) -> Mask:
        """The states that no action leaves."""
        sources = self.row_states[self.matrix.rows]
        leaving = sources[sources != self.matrix.columns]
        return read_only(np.bincount(leaving, minlength=len(self.states)) == 0)

    def rewards_by_entry(self) -> Rationals:
        """The reward of each entry of `matrix`."""
        return (
            self.row_rewards[self.matrix.rows] if self.entry_rewards is None else self.entry_rewards
        )

    def reward_of_move(self, row: int, target: int) -> mpq:
        """The reward for taking `row` and landing in the state `target`."""
        if self.entry_rewards is None:
            return self.row_rewards[row]
        first, stop = self.matrix.starts[row : row + 2]
        return self.entry_rewards[first + np.searchsorted(self.matrix.columns[first:stop], target)]

    def per_state(self, reduction: np.ufunc, by_row: NDArray[Any]) -> NDArray[Any]:
        """Reduce each state's rows to one value: with `np.maximum`, the best over its actions."""
        firsts = self.first_rows[:-1]
        if reduction not in (np.maximum, np.minimum) or not self._are_few_numbers(by_row):
            return reduction.reduceat(by_row, firsts)
        extremes = by_row[firsts]
        with np.errstate(invalid="ignore"):
            reduction.at(extremes, self.row_states, by_row)
        return extremes

    def _are_few_numbers(self, by_row: NDArray[Any]) -> bool:
        """Whether states have so few rows that `reduceat` would mostly be starting anew."""
        is_plain = by_row.ndim == 1 and by_row.dtype.kind in "if"
        return is_plain and 1000 < len(by_row) < 4 * len(self.first_rows)

    def first_best_rows(self, scores: NDArray[Any]) -> Indices:
        """For each state, the first row in declared order that has the state's highest score."""
        is_best = scores == self.per_state(np.maximum, scores)[self.row_states]
        return self.per_state(np.minimum, np.where(is_best, np.arange(len(scores)), len(scores)))

    def select(self, condition: Condition) -> Selection:
        return self.vocabulary.select(condition, self.states)

    def where(self, condition: Condition) -> Mask:
        """The states that meet `condition`."""
        return self.select(condition).states

    def index_of(self, state: Name) -> int:
        if (index := self.state_index.get(name_of(state))) is None:
            raise unknown("state", state, self.states)
        return index

    def rows_of(self, state: int) -> range:
        return range(self._row_bounds[state], self._row_bounds[state + 1])

    @cached_property
    def _row_bounds(self) -> list[int]:
        return self.first_rows.tolist()

    def actions_of(self, state: int) -> tuple[str, ...]:
        rows = self.rows_of(state)
        return self.row_actions[rows.start : rows.stop]

    def row_of(self, state: Name, action: Name) -> int:
        actions = self.actions_of(index := self.index_of(state))
        if name_of(action) not in actions:
            with located("state", state):
                raise unknown("action", action, actions)
        return self.rows_of(index)[actions.index(name_of(action))]

    def place_of(self, row: int) -> str:
        return pair_place(self.states[self.row_states[row]], self.row_actions[row])

    def by_state(self, make: Callable[[int], Value]) -> ByState[Value]:
        """`{state: make(its number)}`, made on access."""
        return ByState(self.state_index, make, self.states, self.actions)

    def by_action(self, make: Callable[[int], Value]) -> ByState[Mapping[str, Value]]:
        """`{state: {action: make(its row)}}`, made on access."""
        return _ByAction(self, make)

    def action_sets(self, chosen: Mask) -> ByState[list[str]]:
        """`{state: the actions whose rows are marked}`."""
        marks = chosen.tolist()
        return self.by_state(
            lambda state: [self.row_actions[row] for row in self.rows_of(state) if marks[row]]
        )


class _ByAction(ByState[Mapping[str, Value]]):
    """`{state: {action: make(its row)}}`. As JSON it is made in one pass over the rows."""

    def __init__(self, view: RowView, make: Callable[[int], Value]) -> None:
        @lru_cache(maxsize=1)  # A loop over one state's actions asks for the state each time.
        def actions(state: int) -> Mapping[str, Value]:
            return ByName(dict(zip(view.actions_of(state), view.rows_of(state))), make)

        super().__init__(view.state_index, actions, view.states, view.actions)
        self._view, self._make_row = view, make

    def to_json(self) -> dict[str, Any]:
        view = self._view
        pairs = zip(view.row_actions, map(plain, map(self._make_row, count())))
        lengths = np.diff(view.first_rows).tolist()
        return {state: dict(islice(pairs, length)) for state, length in zip(self, lengths)}


class Viewed:
    """The base class of `MDP`. It lets `Policy` refer to a model without a circular import."""

    _view: RowView


def row_view(mdp: Viewed) -> RowView:
    """The rows to compute with. Every public call starts here, so each mistake has one error."""
    view = outline(mdp)
    view.require_rewards()
    return view


def outline(mdp: Viewed) -> RowView:
    """The model's rows, for a use that does not need their rewards to have been chosen."""
    if not isinstance(mdp, Viewed):
        raise wrong_kind("a model", mdp)
    return mdp._view
