"""What every reader hands over, and the options that then apply to all formats alike."""

import builtins
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from drlexact import build
from drlexact.build.table import Positions, RewardColumns, Table
from drlexact.build.worlds import WrittenWorld, read_worlds
from drlexact.errors import InputError, Message, Option, located, not_both
from drlexact.exact.rationals import Indices, Mask
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import Number
from drlexact.inputs.streams import FilePath
from drlexact.model.conditions import INITIAL_LABEL, Condition
from drlexact.model.history import History, given_options
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP, mdp_of, with_history
from drlexact.model.policy import PolicyLike, policy_with
from drlexact.model.rewards import UNNAMED
from drlexact.model.view import outline
from drlexact.questions.asking import Question
from drlexact.questions.properties import Stated

Support = Literal["open", "seen"]
RewardRange = str | tuple[Number, Number]


@dataclass(frozen=True, kw_only=True)
class Options(Question):
    """How to read a model, and the question to ask of it then. `load` documents each field."""

    property: str | int | None = None
    properties: FilePath | None = None
    checked: tuple[str, ...] | None = None  # The properties given to `check`; none means all.
    initial: Name | None = None
    hypothesis: Name | None = None
    constants: str | Mapping[str, Any] | None = None
    terminal: Any = None
    env_args: Mapping[str, Any] | None = None
    columns: str | Sequence[str] | Mapping[str, Any] | None = None
    axes: str | None = None
    confidence: Number | None = None
    support: Support | None = None
    reward_range: RewardRange | None = None
    literal: bool = False
    normalize: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.property is not None:
            for other in given_options(vars(Question.among(vars(self)))):
                raise not_both("property", other.name)
        elif self.properties is not None and self.checked is None:
            raise InputError(Option("properties"), " goes with ", Option("property"))

    @builtins.property
    def wanted_properties(self) -> tuple[str, ...] | None:
        """The names, numbers or formulas of those that are asked for, if any are."""
        return self.checked if self.property is None else (str(self.property),)

    def refuse(self, *names: str) -> None:
        """An option that would be ignored is more likely a mistake than a wish."""
        for name in names:
            if getattr(self, name):
                raise InputError(Option(name), " does not apply to this kind of model")

    def added_to(self, history: History) -> History:
        """The history of a model that is read with these options."""
        question = vars(Question.among(vars(self)))
        question |= {"property": self.property, "properties": self.properties}
        reading = {name: value for name, value in vars(self).items() if name not in question}
        del reading["checked"]  # The answers name these.
        return history.read_with(reading).asked(question)


@dataclass
class Source:
    """A model as a reader found it, before its numbers are read and a question is asked.

    Attributes:
        table: The model.
        rewards: For each reward structure, a function that gives it. The key `UNNAMED` is for
            rewards that apply unless another structure is chosen. If this is None, the table has
            those, and there are no others.
        labels: Labels in the sense of PRISM, where "init" marks the initial states.
        advisor: The file's own advisor.
        properties: Those that the options ask for.
        implied: The question that the option `property` stands for.
        has_default: False if the `UNNAMED` rewards are that property's, and apply to nothing else.
        is_lazy: Whether a structure is made only once it is asked for. Otherwise all are made at
            once, and their numbers are read together with the probabilities.
        origin: What errors call the model.
        history: Where the model came from.
    """

    table: Table
    rewards: Mapping[str, Callable[[], RewardColumns]] | None = None
    labels: Mapping[str, Positions] = field(default_factory=dict)
    advisor: PolicyLike | None = None
    properties: Sequence[Stated[Mask]] = ()
    implied: Question | None = None
    has_default: bool = True
    is_lazy: bool = False
    origin: str = ""
    history: History = field(default_factory=History)

    def build(self, options: Options) -> MDP:
        return build_together([self], options)[0]

    def world(self, options: Options) -> WrittenWorld:
        """The world, with the initial state that the options choose. No number is read yet."""
        table = replace(self.table, notes=list(self.table.notes))
        table.objective = replace(table.objective, episodic=options.terminal is not None)
        with located(self.origin):
            _choose_initial(table, self.labels, options.initial)
        rewards = {UNNAMED: lambda: table.rewards} if self.rewards is None else self.rewards
        names = [name for name in rewards if name != UNNAMED]
        default = names[0] if len(names) == 1 else None
        if UNNAMED in rewards and self.has_default:
            default = UNNAMED
        return WrittenWorld(table, rewards, default, self.is_lazy, self.origin)

    def initial_states(self, options: Options) -> Indices:
        """Those that the file marks, unless the options choose one. It may mark none."""
        marked = self.labels.get(INITIAL_LABEL, ()) if options.initial is None else ()
        return np.asarray(marked, dtype=np.int64)

    def question(self, options: Options) -> Question:
        """The question in the options, or the one that their property stands for."""
        return self.implied or options


class ClassSource(NamedTuple):
    """A class as it was read: its hypotheses by name, and the keywords for `HypothesisClass`."""

    sources: dict[str, Source]
    parameters: dict[str, Any]

    def build(self, options: Options) -> HypothesisClass:
        models = build_together(list(self.sources.values()), options)
        return HypothesisClass(dict(zip(self.sources, models)), **self.parameters)


def build_together(sources: Sequence[Source], options: Options) -> list[MDP]:
    """The models, in all of which a number has one reading. So it has in all their advisors."""
    written = [source.world(options) for source in sources]
    models = build_models(
        written,
        [source.question(options) for source in sources],
        [source.advisor for source in sources],
        options,
    )
    histories = [options.added_to(source.history) for source in sources]
    return [with_history(mdp, own, of_advisor=own) for mdp, own in zip(models, histories)]


def build_models(
    written: Sequence[WrittenWorld],
    questions: Sequence[Question],
    advisors: Sequence[PolicyLike | None],
    options: Options,
) -> list[MDP]:
    """Read each world, ask its question, and give it its advisor."""
    if not written:
        return []
    rules = {"literal": options.literal, "normalize": options.normalize}
    try:
        worlds = read_worlds(written, **rules)
    except InputError as error:  # What was left out or assumed may be the cause.
        notes = dict.fromkeys(note for world in written for note in world.table.notes)
        raise type(error)(Message.joined("; ", [error.message, *notes])) from None
    models = list(map(mdp_of, worlds, questions, (world.table.grid for world in written)))
    for k, world in enumerate(worlds):
        if world.recorded_policy is not None and advisors[k] is None:
            recorded = policy_with(outline(models[k]), world.recorded_policy)
            models[k] = models[k].with_advisor(recorded)
    policies = {
        k: build.policies.WrittenPolicy(
            outline(mdp), advisor, f"{own.origin}: advisor".removeprefix(": ")
        )
        for k, (mdp, advisor, own) in enumerate(zip(models, advisors, written))
        if advisor is not None
    }
    read = build.policies.read_policies(list(policies.values()), **rules) if policies else []
    for (k, policy), chances in zip(policies.items(), read):
        with located(policy.origin):
            models[k] = models[k].with_advisor(policy_with(policy.view, chances))
    return models


def _choose_initial(
    table: Table, labels: Mapping[str, Positions], initial: Condition | None
) -> None:
    starts = labels.get(INITIAL_LABEL, ())
    table.labels = {**table.labels, **labels}
    if len(starts):
        table.initial = int(starts[0])
    if initial is not None:
        with located(Option("initial")):
            chosen = np.flatnonzero(table.vocabulary().where(initial, table.states))
            if len(chosen) > 1:
                raise InputError(f"this holds in {len(chosen):,} states, and not in one")
        table.initial = int(chosen[0])
    elif len(starts) > 1:
        table.notes.append(f"of {len(starts)} initial states, the first is taken")
    if len(starts):  # From here on the label means the one state that was chosen.
        del table.labels[INITIAL_LABEL]
