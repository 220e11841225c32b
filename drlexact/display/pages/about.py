"""What a page is about: the model's source, every option that was given, and the advisor."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import drlexact
from drlexact.build.parametric_model import ParametricMDP
from drlexact.checking.answers import Answers
from drlexact.display.possible import scope
from drlexact.errors import Message, Option, as_flags
from drlexact.model.history import History, given_options
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view
from drlexact.results.wording import counted

_MADE_IN_PYTHON = "made in Python"
_ORIGINS = {"given": "Some are given as intervals.", "rounding": "Some are rounded."}


class About(NamedTuple):
    title: str
    facts: dict[str, str]

    def long_name(self, name: str) -> str:
        """A page has room for whole names. That of the initial state is given once, as a fact."""
        return "the initial state" if name == self.facts.get("Initial state") else name


def about(
    subject: MDP | ParametricMDP | HypothesisClass | Answers,
    settings: Mapping[str, object],
    title: str | None,
) -> About:
    """`settings` are the report's own keywords. Options are written as flags, whoever gave them."""
    models: Mapping[str, MDP | ParametricMDP | Answers]
    models = subject if isinstance(subject, HypothesisClass) else {"": subject}
    first = next(iter(models.values()))
    options = {name: _options(model) for name, model in models.items()}
    shared = [o for o in _options(first) if all(o in own for own in options.values())]
    sources = list(dict.fromkeys(model._history.source for model in models.values()))
    kind = "Class" if isinstance(subject, HypothesisClass) else "Model"
    facts = {
        kind: ", ".join(source or _MADE_IN_PYTHON for source in sources),
        "Options": _flags([*shared, *given_options(settings)]) or "none",
    }
    for name, own in options.items():
        named = (*shared, Option("hypothesis", name))
        if particular := [option for option in own if option not in named]:
            facts[f"Options of {name}"] = _flags(particular)
    advised = [model for model in models.values() if not isinstance(model, Answers)]
    advisors = dict.fromkeys(map(_advisor, advised))
    if advised:
        facts["Advisor"] = Message.joined(
            ", ", (own if isinstance(own, str) else described(own) for own in advisors)
        )
        facts["Initial state"] = advised[0].initial
    if numbers := _numbers(subject):
        facts["Numbers"] = numbers
    facts["Version"] = f"drlexact {drlexact.__version__}"
    files = [own.source for own in advisors if isinstance(own, History)]
    shared += [Option("advisor", file) for file in files]
    shared = list(map(_without_folder, shared))
    name = ", ".join(map(os.path.basename, filter(None, sources))) or "drlexact report"
    return About(title or f"{name} {as_flags(_flags(shared))}".strip(), facts)


def _without_folder(option: Option) -> Option:
    is_file = option.name in ("advisor", "properties")
    return Option(option.name, os.path.basename(option.value or "")) if is_file else option


def described(history: History) -> Message:
    """A source with all its options."""
    parts = history.source or f"a model {_MADE_IN_PYTHON}", _flags(history.options)
    return Message.joined(" ", filter(None, parts))


def _numbers(subject: object) -> str:
    """If they are uncertain: where they come from, and what the page is then true of."""
    if isinstance(subject, HypothesisClass):
        is_uncertain = any(row_view(mdp).is_uncertain for mdp in subject.values())
        return "Some are uncertain. The figures are those of the nominal models." * is_uncertain
    if not isinstance(subject, MDP) or (view := row_view(subject)).intervals is None:
        return ""
    if (trials := view.intervals.trials) is None:
        return f"{_ORIGINS[view.intervals.origin]} {scope(view)}"
    records = int(trials[view.choosing_states[view.row_states]].sum())
    return f"The question uses {counted(records, 'record')}. {scope(view)}"


def _options(model: MDP | ParametricMDP | Answers) -> Sequence[Option]:
    if not isinstance(model, ParametricMDP):
        return model._history.options
    ranges = {name: f"{low}:{high}" for name, (low, high) in model.ranges.items()}
    return (*given_options({"ranges": ranges}), *model._history.options)


def _advisor(model: MDP | ParametricMDP) -> str | History:
    """The history of an advisor that was read apart from its model; or else a phrase."""
    if isinstance(model, MDP) and model.advisor and model.advisor.is_recorded:
        return "the policy that the log records"
    if isinstance(model, MDP):
        history = None if model.advisor is None else model.advisor._chances.history
    else:
        history = model._advisor_history
    if history is None or not history.source:
        return "none" if history is None else _MADE_IN_PYTHON
    particular = tuple(o for o in history.reading if o not in model._history.reading)
    if history.source == model._history.source and not particular:
        return "the model's own"
    return History(history.source, particular)


def _flags(options: Iterable[Option]) -> Message:
    """The options as they would be typed in a shell."""
    typed = (o if o.value is None else Option(o.name, shlex.quote(o.value)) for o in options)
    return Message.joined(" ", typed)
