"""Stationary policies, such as an advisor's."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drlexact.build.columns import coded
from drlexact.build.number_rules.distributions import Distributions, Draft, read_drafts
from drlexact.build.number_rules.spellings import Spellings, spellings_of
from drlexact.build.positions import choices_by_state
from drlexact.errors import InputError, located, quoted, unknown
from drlexact.exact.matrix import Matrix, segment_sums
from drlexact.exact.rationals import ZERO, Floats, Rationals, filled, size_of, to_fraction
from drlexact.exact.sharing import read_only
from drlexact.model.mixing import mixed_rows
from drlexact.model.names import weighted
from drlexact.model.numbers import Number, parse, proportion
from drlexact.model.view import RowView, Viewed, row_view
from drlexact.results.result import key_of
from drlexact.results.wording import cell

PolicyLike = Mapping[Any, Any] | Sequence[Any] | NDArray[Any] | Callable[[Any], Any]


class Policy(Mapping[str, Mapping[str, Fraction]]):
    """υ(a|s) for one model, as a read-only `{state: {action: probability}}`.

    Args:
        mdp: The model whose states and actions the policy is for.
        choices: An action or `{action: probability}` for each state: as a mapping, as a list in the
            order of the states, or as a function of the state. A state with one action may be left
            out of a mapping. A two-dimensional array has a row per state and a column per action.
        literal: Take every decimal and float as exactly what is written.
        normalize: Divide each state's probabilities by their sum, as for counts.

    >>> from drlexact import MDP
    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, absorbing=["pit"])
    >>> Policy(doors, {"s": {"a": "3/4", "b": 0.25}})["s"]
    {'a': Fraction(3, 4), 'b': Fraction(1, 4)}
    """

    _notes: tuple[str, ...]
    _readings: tuple[Floats, Rationals] | None  # Each probability as written, and as read.

    def __init__(
        self, mdp: Viewed, choices: PolicyLike, *, literal: bool = False, normalize: bool = False
    ) -> None:
        self._view = view = row_view(mdp)
        draft = _draft(view, choices, normalize)
        self._take(draft, read_drafts([draft], literal=literal, coarseness=view.coarseness)[0])
        if isinstance(choices, Policy):  # Keep the record of how its numbers were first read.
            self._notes, self._readings = choices._notes, choices._readings

    def _take(self, draft: Draft, read: Distributions) -> None:
        entries, chances = read.matrix.entries(), filled(len(self._view.matrix))
        chances[draft.columns] = entries
        self._chances, self._notes = read_only(chances), read.notes
        self._coarseness = read.coarseness
        self._draft = draft if read.could_change else None
        written = read.sizes[draft.probabilities.codes]
        self._readings = (written, entries) if read.notes and not draft.normalize else None

    @classmethod
    def of(
        cls, mdp: Viewed, choices: PolicyLike, *, literal: bool = False, normalize: bool = False
    ) -> "Policy":
        """`choices` as a policy for `mdp`, checked unless it already is one."""
        if isinstance(choices, Policy) and choices._view is row_view(mdp):
            return choices
        return cls(mdp, choices, literal=literal, normalize=normalize)

    @property
    def actions(self) -> tuple[str, ...]:
        """All the model's actions, in declared order."""
        return self._view.actions

    @property
    def notes(self) -> tuple[str, ...]:
        """What was not read as written."""
        return self._notes

    @property
    def row_chances(self) -> Rationals:
        """The probability of each state-action pair of the model, as a read-only array."""
        return self._chances

    def chain(self) -> tuple[Matrix, Rationals]:
        """The transition matrix and the expected rewards of the model's rows under this policy."""
        view = self._view
        rows = np.flatnonzero(self._chances)
        starts = np.searchsorted(view.row_states[rows], np.arange(len(view.states) + 1))
        rewards = segment_sums(self._chances[rows] * view.row_rewards[rows], starts)
        return mixed_rows(view, self._chances), rewards

    def reading_of(self, name: str, number: Number) -> Fraction:
        """A threshold such as ε, read like this policy's own numbers.

        A probability that is written as no more than the threshold is also read as no more.
        """
        exact = proportion(name, number)
        written = parse(number)
        meant = exact if (intended := written.intended()) == 1 else to_fraction(intended)
        if self._readings is None:  # Every probability is read as it is written.
            return exact if (self._chances == written.value).any() else meant
        sizes, readings = self._readings
        size = size_of(written.value)
        if written.places is None and not written.epsilon:
            return exact
        below = to_fraction(readings[sizes <= size].max(initial=ZERO))
        if below == 1:  # A threshold is below 1.
            return meant
        return below if (sizes == size).any() else max(meant, below)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_draft": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        read_only(self._chances)

    def __getitem__(self, state: Hashable) -> dict[str, Fraction]:
        view = self._view
        rows = view.rows_of(view.state_index[key_of(state)])
        chances = ((view.row_actions[row], self._chances[row]) for row in rows)
        return {action: to_fraction(chance) for action, chance in chances if chance}

    def __iter__(self) -> Iterator[str]:
        return iter(self._view.states)

    def __len__(self) -> int:
        return len(self._view.states)

    def __repr__(self) -> str:
        return f"<Policy {cell(self)}>"


def conflicting_draft(policy: Policy, model: Draft) -> Draft | None:
    """The policy as written, if it shows that a number which the model shares is rounded."""
    if policy._draft is None or policy._readings is None:
        return None
    if policy._coarseness <= policy._view.coarseness:
        return None
    sizes, readings = policy._readings
    columns = [model.probabilities, *(column for column, _ in model.others)]
    numbers = Spellings.joined([spellings_of(column, str) for column in columns])
    is_shared = np.isin(sizes, numbers.sizes[numbers.is_decimal])
    is_read_otherwise = list(map(size_of, readings[is_shared])) != sizes[is_shared].tolist()
    return policy._draft if is_read_otherwise else None


def amended(policy: Policy, mdp: Viewed, changes: Mapping[str, Any]) -> Policy:
    """`policy` for a model with more states, which still knows how its numbers were read."""
    changed = Policy(mdp, {**policy, **changes})
    changed._notes, changed._readings = policy._notes, policy._readings
    return changed


def policies_read_alike(policies: Sequence[Policy], views: Sequence[RowView]) -> list[Policy]:
    """The policies for these views of their models, with one reading of each number in all."""
    drafts = {k: policy._draft for k, policy in enumerate(policies) if policy._draft is not None}
    coarseness = max((view.coarseness for view in views), default=0.0)
    read = read_drafts(list(drafts.values()), coarseness=coarseness) if drafts else []
    copies = [Policy.__new__(Policy) for _ in policies]
    for copy, policy, view in zip(copies, policies, views):
        vars(copy).update(vars(policy), _view=view)
    for (index, draft), numbers in zip(drafts.items(), read):
        copies[index]._take(draft, numbers)
    return copies


def _draft(view: RowView, choices: PolicyLike, normalize: bool) -> Draft:
    """A row for each state, whose columns are rows of the model."""
    by_state = choices_by_state(view, choices)
    for state in by_state:
        view.index_of(state)
    rows: list[int] = []
    numbers: list[Number] = []
    starts = [0]
    for index, state in enumerate(view.states):
        own = dict(zip(view.actions_of(index), view.rows_of(index)))
        with located("state", state):
            if state not in by_state and len(own) > 1:
                raise InputError("no action is given, and there is more than one")
            given = weighted("action", by_state.get(state, view.actions_of(index)[0]))
            for action, number in given.items():
                if action in own:
                    rows.append(own[action])
                    numbers.append(number)
                elif action not in view.actions or parse(number).value:
                    raise unknown("action", action, own)
            if len(rows) == starts[-1]:
                raise InputError("the probabilities sum to 0, not 1")
        starts.append(len(rows))

    def place(state: int) -> str:
        return f"state {quoted(view.states[state])}"

    return Draft(
        coded(numbers),
        np.array(starts),
        np.array(rows),
        len(view.matrix),
        place,
        lambda entry: place(view.row_states[rows[entry]]),
        lambda entry: quoted(view.row_actions[rows[entry]]),
        normalize=normalize,
    )
