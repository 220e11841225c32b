"""What every reader hands over, and the options that then apply to all formats alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from drlexact.build.table import Positions, Table
from drlexact.errors import InputError, Message, Option, listed, located, unknown
from drlexact.model.conditions import INITIAL_LABEL, Condition, Exactly
from drlexact.model.mdp import MDP, build_mdp
from drlexact.model.names import Name
from drlexact.model.policy import PolicyLike
from drlexact.questions.objectives import rewarding, states_where, with_objective
from drlexact.results.naming import text_of

_CONTRADICTIONS = (
    ("goal", "reward"),
    ("goal", "reach"),
    ("goal", "avoid"),
    ("reward", "reach"),
    ("reward", "avoid"),
)


@dataclass(frozen=True)
class Options:
    """How to read a model. `load` documents each field."""

    reward: str | None = None
    goal: Condition | None = None
    reach: Condition | None = None
    avoid: Condition | None = None
    until: Condition | None = None
    minimize: bool = False
    property: str | None = None
    initial: Name | None = None
    hypothesis: Name | None = None
    constants: str | Mapping[str, Any] | None = None
    terminal: Any = None
    env_args: Mapping[str, Any] | None = None
    columns: str | Sequence[str] | Mapping[str, Any] | None = None
    axes: str | None = None
    literal: bool = False
    normalize: bool = False

    def refuse(self, *names: str) -> None:
        """An option that would be ignored is more likely a mistake than a wish."""
        for name in names:
            if getattr(self, name):
                raise InputError(Option(name), " does not apply to this kind of model")


@dataclass
class Source:
    """A model as a reader found it, before the options are applied and its numbers are read.

    Attributes:
        table: The model.
        rewards: For each reward structure, a function that puts it into `table`. It is None if the
            table has its rewards already.
        labels: Labels in the sense of PRISM, where "init" marks the initial states.
        advisor: The file's own advisor.
        implied: The options that a property stands for, with conditions as masks.
    """

    table: Table
    rewards: Mapping[str, Callable[[], None]] | None = None
    labels: Mapping[str, Positions] = field(default_factory=dict)
    advisor: PolicyLike | None = None
    implied: Mapping[str, Any] = field(default_factory=dict)

    def build(self, options: Options) -> MDP:
        table = self.prepared(options)
        try:
            return build_mdp(
                table, advisor=self.advisor, literal=options.literal, normalize=options.normalize
            )
        except InputError as error:  # What was left out or assumed may be the cause.
            raise type(error)(Message.joined("; ", [error.message, *table.notes])) from None

    def prepared(self, options: Options) -> Table:
        """The table with its initial state, rewards and objective. No number is read yet."""
        if not self.implied:
            options.refuse("property")
        implied: dict[str, Any] = {
            name: Exactly(value) if isinstance(value, np.ndarray) else value
            for name, value in self.implied.items()
        }
        options = replace(options, **implied)
        for first, second in _CONTRADICTIONS:
            if getattr(options, first) is not None and getattr(options, second) is not None:
                raise InputError("give ", Option(first), " or ", Option(second), ", not both")
        self._choose_initial(options.initial)
        if options.goal is None and options.reach is None and options.avoid is None:
            self._choose_rewards(options.reward)
        table = self.table
        objective = replace(table.objective, episodic=options.terminal is not None)
        if options.goal is not None:
            table = rewarding(table, states_where(table, "goal", options.goal))
            goal = "the goal" if callable(options.goal) else text_of(options.goal)
            objective = replace(objective, kind="average", minimize=False, goal=goal)
        return with_objective(
            replace(table, objective=objective),
            reach=options.reach,
            avoid=options.avoid,
            until=options.until,
            minimize=options.minimize,
        )

    def _choose_initial(self, initial: Condition | None) -> None:
        table, starts = self.table, self.labels.get(INITIAL_LABEL, ())
        table.labels |= self.labels
        if len(starts):
            table.initial = int(starts[0])
        if initial is not None:
            chosen = np.flatnonzero(states_where(table, "initial", initial))
            if len(chosen) > 1:
                with located(Option("initial")):
                    raise InputError(f"this holds in {len(chosen):,} states, and not in one")
            table.initial = int(chosen[0])
        elif len(starts) > 1:
            table.notes.append(f"of {len(starts)} initial states, the first is taken")
        if len(starts):  # From here on the label means the one state that was chosen.
            del table.labels[INITIAL_LABEL]

    def _choose_rewards(self, name: str | None) -> None:
        structures = self.rewards
        if name is not None:
            if structures is None or name not in structures:
                raise unknown("reward structure", name, structures or ())
            structures[name]()
        elif structures is None:
            return
        elif len(structures) > 1:
            raise InputError(
                "choose a reward structure with ", Option("reward"), f": {listed(structures)}"
            )
        elif structures:
            next(iter(structures.values()))()
        else:
            labels = f" (labels: {listed(self.table.labels)})" if self.table.labels else ""
            ways = (Option("reach"), ", ", Option("avoid"), " or ", Option("goal"))
            cause = Message("there are no rewards; give ", *ways, f" a label or a state{labels}")
            raise InputError(Message.joined("; ", [cause, *self.table.notes]))
