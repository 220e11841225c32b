"""`check`: the answers to a model's properties, from one build of the model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from gmpy2 import mpq

from drlexact.build.source import Options, RewardRange, Support
from drlexact.build.worlds import read_worlds
from drlexact.checking.filters import Value, combined
from drlexact.checking.values import StateValues, values_of
from drlexact.errors import InputError, Message, Option, printable, quoted
from drlexact.exact.enclosure import Enclosure
from drlexact.exact.rationals import Indices, Mask, to_fraction
from drlexact.files.dispatch import open_source
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import Number
from drlexact.inputs.streams import FilePath
from drlexact.model.conditions import INITIAL_LABEL
from drlexact.model.history import History
from drlexact.model.mdp import MDP, world_of
from drlexact.model.world import World
from drlexact.planning.scope import ModelResult
from drlexact.prism.properties.explicit import read_properties
from drlexact.progress import announce
from drlexact.questions.properties import PRINTING_FILTERS, Property, Stated
from drlexact.results.rendering import ResultTable
from drlexact.results.result import plain
from drlexact.results.wording import cell, counted

if TYPE_CHECKING:
    from pandas import DataFrame

    from drlexact.build.gym.endings import Terminal
    from drlexact.files.csv.header import Columns

AnswerValue = Fraction | float | bool | Enclosure  # The only floats are math.inf and -math.inf.
# A model, its properties, all of its initial states, and where it came from.
_Subject = tuple[World, Sequence[Stated[Mask]], Indices, History]


@dataclass(frozen=True)
class Answer:
    """What `check` found for one property.

    Attributes:
        name: The property's own name, or else its number in its file, or else its formula.
        formula: Its text in a file of PRISM's. Otherwise this is empty.
        value: A fraction, ±`math.inf`, the verdict of a comparison, or an enclosure. It is None if
            the property is refused.
        bounds: If the model's numbers are rounded or sampled, the value is that of the nominal
            model, and this encloses the values in all possible models.
        refused: Why there is no value, if there is none.
        values: The value in each state that a filter `print` or `printall` lists.
    """

    name: str
    formula: str = ""
    value: AnswerValue | None = None
    bounds: Enclosure | None = None
    refused: str | None = None
    values: Mapping[str, AnswerValue] | None = None

    def to_json(self) -> dict[str, Any]:
        """The fields that are set, with each number as exact text."""
        data: dict[str, Any] = {
            "name": self.name,
            "formula": self.formula or None,
            "refused": self.refused,
        }
        listed = self.values and {state: _json_of(own) for state, own in self.values.items()}
        data |= {"value": _json_of(self.value), "bounds": plain(self.bounds), "values": listed}
        return {key: item for key, item in data.items() if item is not None}


@dataclass(frozen=True, repr=False, eq=False)
class Answers(ModelResult):
    """The answers to a model's properties. It is true if none is false or refused.

    Attributes:
        properties: The answers in order. `answers[name]` gives one by its name.
        notes: What was assumed in reading the model, and any condition that no run can meet.
    """

    properties: list[Answer]
    notes: tuple[str, ...] = field(default=(), compare=False)
    _model_confidence: Fraction | None = None
    _history: History = field(default=History(), compare=False)

    def _models(self) -> Iterable[MDP]:
        return ()  # Each property has a model of its own, and none is kept.

    @property
    def is_complete(self) -> bool:
        """Whether no property is refused."""
        return all(answer.refused is None for answer in self.properties)

    def __bool__(self) -> bool:
        return self.is_complete and all(answer.value is not False for answer in self.properties)

    def __getitem__(self, name: str | int) -> Answer:
        return {answer.name: answer for answer in reversed(self.properties)}[str(name)]

    def __iter__(self) -> Iterator[Answer]:
        return iter(self.properties)

    def _summary(self) -> list[str]:
        refused = [answer for answer in self if answer.refused is not None]
        false_count = sum(answer.value is False for answer in self)
        count = counted(len(self.properties), "property", "properties")
        share = f"{len(self.properties) - len(refused):,} of " if refused else ""
        headline = f"Answered {share}{count}"
        if false_count:
            headline += f"; {false_count:,} {'is' if false_count == 1 else 'are'} false"
        causes = (Message(f"Refused {quoted(own.name)}: ", own.refused) for own in refused)
        return [f"{headline}.", *causes]

    def tables(self) -> list[ResultTable]:
        has_formulas = any(answer.formula for answer in self)
        header = ["property", *["formula"] * has_formulas, "value"]
        rows = [[a.name, *[a.formula] * has_formulas, _shown(a.value, a.bounds)] for a in self]
        listings = [_listing(answer.name, answer.values) for answer in self if answer.values]
        return [ResultTable("Properties", header, lambda: rows, len(rows), len(rows)), *listings]


def _listing(name: str, values: Mapping[str, AnswerValue]) -> ResultTable:
    return ResultTable(
        f"Property {name} by state",
        ["state", f"property {cell(name)}"],
        lambda: ((state, _shown(value)) for state, value in values.items()),
        len(values),
    )


def _shown(value: AnswerValue | None, bounds: Enclosure | None = None) -> object:
    if isinstance(ends := bounds or value, Enclosure):
        from drlexact.planning.figures import Figure  # Most answers are exact.

        return Figure(ends.lower, ends.upper)
    if isinstance(value, bool):
        return str(value).lower()
    return "refused" if value is None else value


def _json_of(value: AnswerValue | None) -> Any:
    return str(value) if isinstance(value, float) else plain(value)


def check(
    model: "FilePath | DataFrame | MDP",
    *asked: str | int | Sequence[str | int],
    properties: FilePath | None = None,
    initial: Name | None = None,
    hypothesis: Name | None = None,
    constants: str | Mapping[str, object] | None = None,
    terminal: "Terminal | None" = None,
    env_args: Mapping[str, object] | None = None,
    columns: "Columns | None" = None,
    axes: str | None = None,
    confidence: Number | None = None,
    support: Support | None = None,
    reward_range: RewardRange | None = None,
    normalize: bool = False,
    literal: bool = False,
) -> Answers:
    """Answer properties in the language of a model checker, exactly, from one build of the model.

    A property is one `P`, `R` or `S` operator, which may have bounds, a comparison and a filter; or
    a `multi` of two. One that is refused spoils no other.

    Args:
        model: Anything that `load` takes, or a model, whose own question then plays no part.
        *asked: Each a property's name, its number from 1, a formula in PRISM's syntax, or a list
            of these. With none, all of the model's properties are answered.
        properties: A file of properties, in place of the one beside the model or those within it.
        initial, hypothesis, constants, terminal, env_args: As for `load`.
        columns, axes, confidence, support, reward_range, normalize, literal: As for `load`.

    Returns:
        The answers.

    >>> import drlexact as dx
    >>> answers = dx.check("example:frozen_lake", 'Pmax=? [ F "15" ]', 'P>0 [ F "15" ]')
    >>> [answer.value for answer in answers]
    [Fraction(14, 17), False]
    """
    groups = (own if isinstance(own, list | tuple) else [own] for own in asked)
    checked = tuple(str(one) for group in groups for one in group)
    options = Options.among(locals() | {"checked": checked})
    world, stated, starts, history = (
        _of_model(model, options) if isinstance(model, MDP) else _read(model, options)
    )
    answers, notes = [], list(world.notes)
    for one in stated:
        announce(f"checking {printable(one.name)}")
        try:
            answer, own_notes = _answer(world, one, starts)
        except InputError as error:
            answer, own_notes = Answer(one.name, one.formula, refused=error.message), ()
        answers.append(answer)
        notes += (_about(one.name, note) for note in own_notes)
    level = world.view.intervals.confidence if world.view.intervals else None
    confidence = level and to_fraction(level)
    return Answers(answers, tuple(dict.fromkeys(notes)), confidence, options.added_to(history))


def _read(model: Any, options: Options) -> _Subject:
    source = open_source(model, options)
    starts = source.initial_states(options)
    if len(starts):
        source = replace(source, labels={**source.labels, INITIAL_LABEL: starts[:1]})
    rules = {"literal": options.literal, "normalize": options.normalize}
    (world,) = read_worlds([source.world(options)], **rules)
    starts = starts if len(starts) else np.array([world.view.start])
    return replace(world, origin=""), source.properties, starts, source.history


def _of_model(mdp: MDP, options: Options) -> _Subject:
    for name, value in vars(options).items():
        if name not in ("checked", "properties") and value is not None and value is not False:
            raise InputError(Option(name), " is for reading a model, and this one has been read")
    world = world_of(mdp)
    view, is_chain = world.view, len(world.view.matrix) == len(world.view.states)
    stated = read_properties(view.vocabulary, view.states, list(world.rewards), is_chain, options)
    return replace(world, origin=""), stated, np.array([view.start]), mdp._history


def _answer(world: World, stated: Stated[Mask], starts: Indices) -> tuple[Answer, tuple[str, ...]]:
    found = stated.required()
    states = starts if found.states is None else np.flatnonzero(found.states)
    only_start = found.states is None and len(starts) == 1
    at, bounds_at, notes = _values(world, found, only_start)
    function, listed, bounds = found.filter, None, None
    if function in PRINTING_FILTERS:
        pairs = ((state, (bounds_at or at)(state)) for state in states.tolist())
        listed = {
            world.view.states[state]: _reported(value)
            for state, value in pairs
            if function == "printall" or value != 0
        }
        function, states = "state", starts
    if function == "state" and states is starts and all(own.comparison for own in found.measures):
        function = "forall"  # A model meets a bound if every initial state does.
    value = _reported(combined(function, list(map(at, states.tolist()))))
    if bounds_at:
        enclosed: Any = _reported(combined(function, list(map(bounds_at, states.tolist()))))
        bounds = enclosed if isinstance(enclosed, Enclosure) else Enclosure.exactly(enclosed)
    answer = Answer(stated.name, stated.formula, value, bounds, values=listed)
    return answer, notes if only_start else ()  # A note is about the runs from the start.


def _values(world: World, found: Property[Mask], only_start: bool) -> StateValues:
    if len(found.measures) == 1:
        return values_of(world, *found.measures, only_start=only_start)
    from drlexact.checking.objectives import best_of_two  # Few properties need a front.

    return StateValues(partial(best_of_two, world, found.measures))


def _reported(value: Value | bool) -> AnswerValue:
    return to_fraction(value) if isinstance(value, mpq) else value


def _about(name: str, note: str) -> str:
    """The note, without the options of a question, which `check` does not have."""

    def spelt(part: str | Option) -> str | Option:
        if isinstance(part, Option) and part.name == "within":
            return f"the bound in F<={part.value}"
        return f"property {quoted(name)}" if part == Option("property") else part

    return Message(*map(spelt, Message(note).parts))
