"""Properties of a model that is not a program: a table, a native file, an environment."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from drlexact.build.source import Options, Source
from drlexact.exact.rationals import Indices, Mask
from drlexact.model.conditions import ADDED_START_LABEL, INITIAL_LABEL, Vocabulary
from drlexact.model.rewards import UNNAMED
from drlexact.prism.language.constants import define_constants
from drlexact.prism.language.expressions import Expression
from drlexact.prism.language.scope import Scope
from drlexact.prism.properties.choosing import ChosenProperties
from drlexact.prism.properties.posing import posed
from drlexact.prism.states.conditions import StateVariables, flag
from drlexact.questions.properties import Stated


def with_properties(source: Source, path: Path | None, options: Options) -> Source:
    """The source with the properties that the options ask for."""
    table = replace(source.table, labels={**source.table.labels, **source.labels})
    structures = [UNNAMED] if source.rewards is None else list(source.rewards)
    is_chain = len(table.row_actions) == len(table.states)
    stated = read_properties(table.vocabulary(), table.states, structures, is_chain, options, path)
    source = replace(source, properties=stated)
    return source if options.property is None else posed(source, options)


def read_properties(
    vocabulary: Vocabulary,
    states: Sequence[str],
    structures: Sequence[str],
    is_chain: bool,
    options: Options,
    path: Path | None = None,
) -> list[Stated[Mask]]:
    """A name in quotes is a label, or else a state. No condition holds in an added start."""
    variables = vocabulary.variables
    if not isinstance(variables, StateVariables):
        variables = StateVariables.none(len(states))
    labels: dict[str, Indices] = {INITIAL_LABEL: np.array([vocabulary.start]), **vocabulary.labels}
    scope = Scope(named := Scope(variables.scope))
    chosen = ChosenProperties(options, path, scope)
    define_constants(scope, chosen.open_constants, {}, chosen.open_constants)
    for name in chosen.quoted_names() - labels.keys():
        if name in states:
            labels[name] = np.array([states.index(name)])
    named.labels |= {label: flag(label).expression for label in labels}

    def where(condition: Expression) -> Mask:
        holds = np.zeros(len(states), dtype=bool)
        holds[: len(variables.states)] = variables.holds(condition, labels)
        holds[labels.get(ADDED_START_LABEL, [])] = False
        return holds

    return [
        stated.then(lambda found: found.evaluated(where))
        for stated in chosen.read(scope, is_chain, structures)
    ]
