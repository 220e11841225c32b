"""Policies, such as an advisor's. They are stationary, unless they follow a deadline's clock."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact import build  # Only to read the constructor's arguments.
from drlexact.errors import InputError, Option, located
from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import Matrix, segment_sums
from drlexact.exact.rationals import (
    ZERO,
    Floats,
    Indices,
    Mask,
    Rationals,
    multiplied,
    narrowed,
    size_of,
    to_fraction,
)
from drlexact.exact.sharing import read_only
from drlexact.inputs.numbers import Number, parameter, parse, proportion
from drlexact.model.history import History
from drlexact.model.timetable import ClockName, Timetable, clock_name
from drlexact.model.view import RowView, Viewed, outline
from drlexact.results.result import key_of
from drlexact.results.wording import cell, counted

PolicyLike = Mapping[Any, Any] | Sequence[Any] | NDArray[Any] | Callable[[Any], Any] | Timetable


class Change(NamedTuple):
    """With `left` or more of a deadline to go, these rows have these probabilities."""

    left: mpq
    rows: Indices
    chances: Rationals
    ends: tuple[Rationals, Rationals] | None  # As in `Chances`.

    def end(self, side: int) -> Rationals:
        """The least (−1) or the greatest (1) that the probabilities may be, or as read (0)."""
        return self.ends[side > 0] if side and self.ends else self.chances


class Chances(NamedTuple):
    """The numbers of a policy.

    Attributes:
        by_row: The probability of each state-action pair.
        notes: What was not read as written.
        readings: Each probability as written and as read, if some differ.
        blank_states: The states that were given only zeros, and so take their first action. That
            is sound only under a question for which all their actions are equal.
        history: Where the numbers came from.
        changes: A timetable, if there is one. `by_row` is then for the whole allowance.
        clock: What the timetable counts.
        ends: The least and the greatest that each probability may be, if some were rounded or are
            recorded frequencies.
        unrecorded: For recorded frequencies, the most that each state may give to other actions.
        omitted_states: The states that were given no action that they have, and so take their
            first. That is sound only if the policy never reaches them.
    """

    by_row: Rationals
    notes: tuple[str, ...] = ()
    readings: tuple[Floats, Rationals] | None = None
    blank_states: tuple[int, ...] = ()
    history: History = History()
    changes: tuple[Change, ...] = ()
    clock: ClockName | None = None
    ends: tuple[Rationals, Rationals] | None = None
    unrecorded: Rationals | None = None
    omitted_states: tuple[int, ...] = ()


class Policy(Mapping[str, Mapping[str, Fraction]]):
    """υ(a|s) for one model, as a read-only `{state: {action: probability}}`.

    Args:
        mdp: The model whose states and actions the policy is for.
        choices: An action, `{action: probability}` or a set of equally likely actions for each
            state: as a mapping, as a list in the order of the states, or as a function of the
            state. A mapping may leave out a state with one action, in which the question ends
            the run, or that the policy never reaches. A two-dimensional array has a row per state
            and a column per action. Under a deadline it may be a `Timetable`; the mapping is for
            the whole allowance.
        literal: Take every decimal and float as exactly what is written.
        normalize: Divide each state's probabilities by their sum, as for weights.

    >>> from drlexact import MDP
    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, absorbing=["pit"])
    >>> Policy(doors, {"s": {"a": "3/4", "b": 0.25}})["s"]
    {'a': Fraction(3, 4), 'b': Fraction(1, 4)}
    """

    def __init__(
        self, mdp: Viewed, choices: PolicyLike, *, literal: bool = False, normalize: bool = False
    ) -> None:
        view = outline(mdp)
        if isinstance(choices, Policy) and view.has_rows_of(choices._view):
            self._hold(view, choices._chances)
        else:
            self._hold(view, build.read_policy(view, choices, literal=literal, normalize=normalize))

    def _hold(self, view: RowView, chances: Chances) -> None:
        self._view, self._chances = view, chances
        self._gaps = _gaps(view, chances)
        if self._gaps and chances.changes:
            self.require_complete()
        elif self._gaps:
            self._refuse_gaps(_reached(view, chances.by_row))
        if chances.changes:
            by_row = self._chances_at(allowance_for(view, chances.clock))
            self._chances = chances._replace(by_row=by_row)
        read_only(self.row_chances)

    def _refuse_gaps(self, states: Mask) -> None:
        for state in sorted(self._gaps):
            if states[state]:
                with located("state", self._view.states[state]):
                    raise InputError(self._gaps[state])

    def require_complete(self) -> None:
        """Refuse a policy that leaves out states, for a use that needs it in all of them."""
        self._refuse_gaps(np.ones(len(self._view.states), dtype=bool))

    @property
    def covered_states(self) -> Mask:
        """All states but those that are left out, which the policy never reaches."""
        is_covered = np.ones(len(self._view.states), dtype=bool)
        is_covered[list(self._gaps)] = False
        return is_covered

    @property
    def is_recorded(self) -> bool:
        """Whether the probabilities are frequencies in a log, and so only estimates."""
        return self._chances.unrecorded is not None

    @property
    def is_rounded(self) -> bool:
        """Whether some probabilities were rounded, and so may differ from their readings."""
        own = self._chances
        return not self.is_recorded and any(part.ends for part in own.changes or (own,))

    def require_known(self, how: str) -> None:
        """Refuse a recorded policy, for a use that would take its frequencies as exact."""
        if self.is_recorded:
            cause = f"the recorded policy is known only from samples, and cannot be judged {how}; "
            raise InputError(cause, "give a policy of your own")

    @property
    def surely_taken(self) -> Mask:
        """The rows whose probability is above 0, however it was rounded or sampled."""
        return (self.row_chances if self.is_recorded else self.row_ends[0]) != 0

    @property
    def unrecorded_chances(self) -> Rationals | None:
        """By state, the most that a recorded policy may give to actions that were never seen."""
        return self._chances.unrecorded

    @classmethod
    def of(
        cls, mdp: Viewed, choices: PolicyLike, *, literal: bool = False, normalize: bool = False
    ) -> "Policy":
        """`choices` as a policy for `mdp`, checked unless it already is one."""
        if isinstance(choices, Policy) and choices._view is outline(mdp):
            return choices
        return cls(mdp, choices, literal=literal, normalize=normalize)

    @property
    def actions(self) -> tuple[str, ...]:
        """All the model's actions, in declared order."""
        return self._view.actions

    @property
    def notes(self) -> tuple[str, ...]:
        """What was not read as written, or was left out."""
        if not self._gaps:
            return self._chances.notes
        left_out = (
            f"the policy leaves out {counted(len(self._gaps), 'state')} that it never reaches; a "
            "figure for a run from elsewhere than the start assumes their first action"
        )
        return (*self._chances.notes, left_out)

    @property
    def row_chances(self) -> Rationals:
        """The probability of each state-action pair of the model, as a read-only array."""
        return self._chances.by_row

    @property
    def row_ends(self) -> tuple[Rationals, Rationals]:
        """The least and the greatest that each of `row_chances` may be, if rounded or sampled."""
        return self._chances.ends or (self.row_chances, self.row_chances)

    @property
    def timetable(self) -> Timetable | None:
        """The choices by what is left of the deadline; None for a stationary policy."""
        view, entries = self._view, dict[Fraction, dict[str, dict[str, Fraction]]]()
        for left, rows, chances, _ in self._chances.changes:
            entry = entries[to_fraction(left)] = {}
            for row, chance in zip(rows[chances != 0].tolist(), chances[chances != 0]):
                choice = entry.setdefault(view.states[view.row_states[row]], {})
                choice[view.row_actions[row]] = to_fraction(chance)
        return Timetable(entries, self._chances.clock) if entries else None

    def at(self, left: Number) -> "Policy":
        """The choices with this much of the deadline left, as a stationary policy."""
        return policy_with(self._view, Chances(self._chances_at(parameter("left", left))))

    def ends_at(self, left: Fraction) -> tuple[Rationals, Rationals]:
        """The `row_ends` with this much of the deadline left."""
        return self._chances_at(left, -1), self._chances_at(left, 1)

    def _chances_at(self, left: Fraction, side: int = 0) -> Rationals:
        ((_, by_row),) = deque(self.phases(left, side), maxlen=1)
        return by_row

    def phases(self, most: Fraction, side: int = 0) -> Iterator[tuple[mpq, Rationals]]:
        """The `row_chances` from each reading of the clock upward, up to `most`. The first is 0.

        With the `side` −1 or 1, it gives their lower or their upper ends."""
        changes = self._chances.changes
        stationary = self.row_ends[side > 0] if side else self.row_chances
        by_row = changes[0].end(side) if changes else stationary
        yield ZERO, by_row
        for change in takewhile(lambda change: change.left <= most, changes[1:]):
            by_row = by_row.copy()
            by_row[change.rows] = change.end(side)
            yield change.left, by_row

    def chain(self) -> tuple[Matrix, Rationals]:
        """The transition matrix and the expected rewards of the model's rows under this policy."""
        view, chances = self._view, self.row_chances
        view.require_rewards()
        view.require_endless("the long-run value of a policy")
        rows = np.flatnonzero(chances)
        starts = np.searchsorted(view.row_states[rows], np.arange(len(view.states) + 1))
        rewards = segment_sums(chances[rows] * view.row_rewards[rows], starts)
        return mixed_rows(view, chances), rewards

    def reading_of(self, name: str, number: Number) -> Fraction:
        """A threshold such as ε, read like this policy's own numbers.

        A probability that is written as no more than the threshold is also read as no more.
        """
        exact = proportion(name, number)
        written = parse(number)
        meant = exact if (intended := written.intended()) == 1 else to_fraction(intended)
        if self._chances.readings is None:  # Every probability is read as it is written.
            return exact if (self.row_chances == written.value).any() else meant
        sizes, readings = self._chances.readings
        size = size_of(written.value)
        if written.places is None and not written.epsilon:
            return exact
        below = to_fraction(readings[sizes <= size].max(initial=ZERO))
        if below == 1:  # A threshold is below 1.
            return meant
        return below if (sizes == size).any() else max(meant, below)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        read_only(self.row_chances)

    def __getitem__(self, state: Hashable) -> dict[str, Fraction]:
        view = self._view
        rows = (
            () if (index := view.state_index[key_of(state)]) in self._gaps else view.rows_of(index)
        )
        chances = ((view.row_actions[row], self.row_chances[row]) for row in rows)
        return {action: to_fraction(chance) for action, chance in chances if chance}

    def __iter__(self) -> Iterator[str]:
        return iter(self._view.states)

    def __len__(self) -> int:
        return len(self._view.states)

    def __repr__(self) -> str:
        return f"<Policy {cell(self)}>"


def policy_with(view: RowView, chances: Chances) -> Policy:
    """The policy for these rows whose numbers have been read already."""
    policy = Policy.__new__(Policy)
    policy._hold(view, chances)
    return policy


def traced_to(policy: Policy, history: History, notes: tuple[str, ...] = ()) -> Policy:
    """The same policy, with a record of where it came from, and any notes on reading it there."""
    chances = policy._chances._replace(history=history, notes=(*policy.notes, *notes))
    return policy_with(policy._view, chances)


def allowance_for(view: RowView, clock: ClockName | None) -> Fraction:
    """The allowance of the model's deadline, which a timetable on this clock must fit."""
    deadline = view.objective.deadline
    if deadline is None:
        raise InputError("this policy follows the clock of a deadline; give ", Option("within"))
    if clock not in (None, clock_name(deadline)):
        raise InputError(f"this policy goes by {clock}, but the deadline is {deadline}")
    return deadline.allowance


def with_note(policy: Policy, note: str) -> Policy:
    return policy_with(policy._view, policy._chances._replace(notes=(*policy._chances.notes, note)))


def _gaps(view: RowView, chances: Chances) -> dict[int, str]:
    """The states in which the choice matters and is not given, each with what is wrong there."""
    missing = "no action is given, and there is more than one"
    if view.is_sampled:
        missing = "the policy gives no action, or takes one that was never tried there"
    gaps = dict.fromkeys(chances.omitted_states, missing)
    for state in chances.blank_states:
        if view.refusal is None and not _has_equal_actions(view, state):
            gaps[state] = "the probabilities sum to 0, not 1"
    return gaps


def _reached(view: RowView, chances: Rationals) -> Mask:
    """The states that a policy reaches from the start, in some possible model."""
    rows, moves = np.flatnonzero(chances), view.possible_moves
    return Digraph.of(moves.take(rows), view.row_states[rows]).reachable(np.array([view.start]))


def _has_equal_actions(view: RowView, state: int) -> bool:
    """Whether all actions of a state have the same transitions and the same reward."""
    first, *others = ((view.matrix.row(row), view.row_rewards[row]) for row in view.rows_of(state))
    return all(other == first for other in others)


def mixed_rows(view: RowView, chances: Rationals, kept: Mask | None = None) -> Matrix:
    """The transition matrix of the policy that takes each row with its probability in `chances`.

    With `kept`, the probability of the other rows is lost, so a state's row may sum to less than 1.
    """
    rows = np.flatnonzero(chances)
    taken, owners = view.matrix.take(rows), view.row_states[rows]
    starts = np.searchsorted(owners, np.arange(len(view.states) + 1))
    shares = chances[rows] / taken.scales
    mixture = Matrix.from_codes(starts, rows, np.arange(len(rows)), shares, len(view.matrix))
    if kept is not None:
        taken = taken.where(kept[rows][taken.rows])
    weights = multiplied(taken.weights, mixture.weights[taken.rows])
    return Matrix.from_entries(
        owners[taken.rows], taken.columns, narrowed(weights), mixture.scales, taken.width
    )
