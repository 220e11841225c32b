"""The Markov decision process."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NoReturn

from numpy.typing import NDArray

from drlexact.build.mappings import tabulate
from drlexact.build.table import Table
from drlexact.build.views import WrittenModel, read_models, written_model
from drlexact.errors import InputError, Option, located
from drlexact.exact.rationals import to_fraction
from drlexact.model.conditions import Condition
from drlexact.model.names import Name
from drlexact.model.numbers import Number
from drlexact.model.objective import Objective
from drlexact.model.policy import Policy, PolicyLike, conflicting_draft, policies_read_alike
from drlexact.model.view import RowView, Viewed, row_view
from drlexact.questions.objectives import with_objective
from drlexact.results.result import ByName
from drlexact.results.wording import cell, counted


class MDP(Viewed):
    """A finite Markov decision process with named states and actions. It cannot be changed.

    The arguments have the shape of a native model file. A number is a text such as "1/3", an
    integer, a fraction or a float; a name is any hashable value, and stands for its text.

    Args:
        transitions: `{state: {action: {next state: probability}}}`. A bare next state is certain.
        rewards: `{state: r}`, `{state: {action: r}}` or `{state: {action: {next state: r}}}`. A
            reward that is left out is 0.
        initial: The initial state, or a distribution over states. By default it is the first state.
        absorbing: States that every action stays in. They need no transitions.
        states: The order of the states; by default, that of `transitions` and then `absorbing`.
        actions: The order of the actions; by default, that of first appearance.
        advisor: The model's own advisor, in any shape that `Policy` takes.
        grid: Rows of states, to draw the model as a grid world.
        labels: `{label: states}`, for use in conditions.
        reach: Ask for the probability of ever reaching the states of this condition. A condition
            is a label, a state, a collection of them, or a predicate on states.
        avoid: Ask for the probability of never reaching these states, or with `reach`, of reaching
            those first.
        until: End the run in these states, so as to ask for its total reward.
        minimize: Seek the least value, as for costs.
        literal: Take every decimal and float as exactly what is written.
        normalize: Divide each row of probabilities by its sum, as for counts.

    Attributes:
        notes: What was assumed, or was not read as written.

    >>> mdp = MDP({"ledge": {"wait": "ledge", "jump": {"ledge": "2/3", "pit": "1/3"}}},
    ...           rewards={"ledge": 1}, absorbing=["pit"])
    >>> mdp.transition("ledge", "jump")
    {'ledge': Fraction(2, 3), 'pit': Fraction(1, 3)}
    """

    advisor: Policy | None
    grid: tuple[tuple[str | None, ...], ...] | None
    notes: tuple[str, ...]
    _written: WrittenModel | None  # Kept so that a class can read its models' numbers together.

    def __init__(
        self,
        transitions: Mapping[Any, Any],
        rewards: Mapping[Any, Any] | None = None,
        initial: Name | Mapping[Any, Number] | NDArray[Any] | None = None,
        *,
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
        table = with_objective(table, reach=reach, avoid=avoid, until=until, minimize=minimize)
        built = build_mdp(table, advisor=advisor, literal=literal, normalize=normalize)
        vars(self).update(vars(built))

    @property
    def states(self) -> Sequence[str]:
        """The names of the states, in declared order."""
        return self._view.states

    @property
    def actions(self) -> tuple[str, ...]:
        """The names of all actions, in declared order. A state may have only some of them."""
        return self._view.actions

    @property
    def initial(self) -> str:
        """The initial state."""
        return self._view.states[self._view.start]

    @property
    def labels(self) -> Mapping[str, list[str]]:
        """The states that have each label."""
        names, members = self.states, list(self._view.vocabulary.labels.values())
        positions = {label: k for k, label in enumerate(self._view.vocabulary.labels)}
        return ByName(positions, lambda k: [names[state] for state in members[k].tolist()])

    @property
    def objective(self) -> Objective:
        """The question that this model's gain answers."""
        return self._view.objective

    def with_advisor(
        self, advisor: PolicyLike, *, literal: bool = False, normalize: bool = False
    ) -> "MDP":
        """The same model with this advisor. The keywords are those of `Policy`.

        A decimal that the advisor shows to be rounded, such as 0.333 three times, gets the same
        reading in the model.
        """
        with located("advisor"):
            policy = Policy.of(self, advisor, literal=literal, normalize=normalize)
        view, notes, written = self._view, self.notes, self._written
        if written is not None and (draft := conflicting_draft(policy, written.draft)):
            (read,) = read_models([written], beside=[draft])
            view, notes = read.view, (*written.table.notes, *read.notes)
            (policy,) = policies_read_alike([policy], [view])
        notes = tuple(dict.fromkeys(notes + policy.notes))
        return _assembled(**vars(self) | {"_view": view, "advisor": policy, "notes": notes})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_written": None}

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("an MDP cannot be changed")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("an MDP cannot be changed")

    def __eq__(self, other: object) -> bool:
        """Equality by value. The notes on how a model was read are no part of it."""
        if not isinstance(other, MDP):
            return NotImplemented
        return (self._view, self.advisor, self.grid) == (other._view, other.advisor, other.grid)

    def __hash__(self) -> int:
        return hash(self._view)

    def __repr__(self) -> str:
        return (
            f"<MDP: {counted(len(self.states), 'state')}, "
            f"{counted(len(self._view.matrix), 'state-action pair')}, initial {cell(self.initial)}>"
        )

    def actions_at(self, state: Name) -> tuple[str, ...]:
        """The actions that `state` has, in declared order."""
        return self._view.actions_of(self._view.index_of(state))

    def transition(self, state: Name, action: Name) -> dict[str, Fraction]:
        """The probability of each possible next state."""
        row = self._view.matrix.row(self._view.row_of(state, action))
        return {self.states[target]: to_fraction(chance) for target, chance in row.items()}

    def reward(self, state: Name, action: Name) -> Fraction:
        """R(s, a), expected over the next state."""
        return to_fraction(
            self.objective.signed(self._view.row_rewards[self._view.row_of(state, action)])
        )


def build_mdp(
    table: Table,
    *,
    advisor: PolicyLike | None = None,
    literal: bool = False,
    normalize: bool = False,
) -> MDP:
    """The model in a table that a reader has filled."""
    written = written_model(table, normalize=normalize)
    (read,) = read_models([written], literal=literal)
    mdp = wrap_view(read.view, notes=(*table.notes, *read.notes), grid=table.grid)
    vars(mdp).update(_written=written if read.could_change else None)
    if advisor is None:
        return mdp
    return mdp.with_advisor(advisor, literal=literal, normalize=normalize)


def read_alike(models: Sequence[MDP]) -> list[MDP]:
    """The same models, read again so that a number has one reading in all, advisors included."""
    views, notes = list(map(row_view, models)), [mdp.notes for mdp in models]
    written = {k: mdp._written for k, mdp in enumerate(models) if mdp._written is not None}
    if len(written) > 1 and any(view.rounding or view.coarseness for view in views):
        for (index, own), read in zip(written.items(), read_models(list(written.values()))):
            views[index], notes[index] = read.view, (*own.table.notes, *read.notes)
    advised = {k: mdp.advisor for k, mdp in enumerate(models) if mdp.advisor is not None}
    policies = policies_read_alike(list(advised.values()), [views[k] for k in advised])
    alike = [
        _assembled(**vars(mdp) | {"_view": view, "notes": own, "advisor": None})
        for mdp, view, own in zip(models, views, notes)
    ]
    for index, policy in zip(advised, policies):
        alike[index] = alike[index].with_advisor(policy)
    return alike


def wrap_view(
    view: RowView, *, notes: Iterable[str] = (), grid: Sequence[Sequence[str | None]] | None = None
) -> MDP:
    """The model that has this row view, and no advisor."""
    cells = tuple(map(tuple, grid)) if grid else None
    return _assembled(_view=view, advisor=None, grid=cells, notes=tuple(notes), _written=None)


def _assembled(**attributes: object) -> MDP:
    mdp = MDP.__new__(MDP)
    vars(mdp).update(attributes)
    return mdp


def advisor_of(mdp: MDP, advisor: PolicyLike | None = None) -> Policy:
    """`advisor` as a checked policy; by default, the model's own."""
    view = row_view(mdp)
    if advisor is None and mdp.advisor is not None:
        return mdp.advisor
    if advisor is None and len(view.matrix) > len(view.states):
        raise InputError(
            "there is no advisor: put one in the model or, for one model, give ", Option("advisor")
        )
    with located("advisor"):
        return Policy.of(mdp, {} if advisor is None else advisor)
