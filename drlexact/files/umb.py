"""UMB, the binary format in which PRISM and Storm exchange the models that they have built."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from drlexact.build.source import Source
from drlexact.build.table import RewardColumns, Table
from drlexact.errors import InputError, located, quoted
from drlexact.exact.coded import Coded
from drlexact.exact.matrix import starts_of
from drlexact.inputs.names import require_distinct
from drlexact.prism.conventions import named_rows, require_discrete, self_loop_note
from drlexact.prism.language.scope import Scope
from drlexact.prism.states.conditions import StateVariables
from drlexact.prism.states.valuations import BitLayout
from drlexact.prism.umb_archive import Archive

_REWARD_COLUMNS = {"states": "by_state", "choices": "by_row", "branches": "by_entry"}


def read_umb(path: Path) -> Source:
    archive = Archive(path)
    try:
        return _Reader(archive).source()
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        cause = (
            f"lacks {error}" if isinstance(error, KeyError) else "has an entry of the wrong type"
        )
        raise InputError(f"its index.json {cause}") from None


class _Reader:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._system = archive, archive.index["transition-system"]
        if (version := archive.index["format-version"]) != 1:
            raise InputError(f"its format has version {quoted(version)}, and only 1 can be read")
        if self._system["time"] != "discrete":
            require_discrete("ctmc")
        if self._system["#players"] > 1 or self._system.get("#observations"):
            require_discrete("smg" if self._system["#players"] > 1 else "pomdp")
        self._counts = {entities: archive.count(entities) for entities in _REWARD_COLUMNS}
        states, choices, branches = self._counts.values()
        self._targets = archive.integers("branch-to-target.bin", branches)
        self._first_entries = archive.starts("choice-to-branches.bin", choices, branches)
        self._first_rows = archive.starts("state-to-choices.bin", states, choices)
        self._stuck = np.flatnonzero(np.diff(self._first_rows) == 0)
        rows = self._first_rows[self._stuck]
        # Where a self-loop goes for each state that has no choice.
        self._added = {"states": rows[:0], "choices": rows, "branches": self._first_entries[rows]}

    def source(self) -> Source:
        archive, count = self._archive, self._counts["states"]
        first_rows = starts_of(np.maximum(np.diff(self._first_rows), 1))
        actions, row_actions = named_rows(self._filled("choices", self._labels(), ""), first_rows)
        table = Table(
            states=(),
            initial=0,
            first_rows=first_rows,
            row_actions=row_actions,
            actions=actions,
            first_entries=starts_of(
                np.insert(np.diff(self._first_entries), self._added["choices"], 1)
            ),
            targets=np.insert(self._targets, self._added["branches"], self._stuck),
            probabilities=self._filled("branches", self._probabilities(), 1),
            notes=[self_loop_note(len(self._stuck))] if len(self._stuck) else [],
        )
        self._name_states(table)
        labels = {
            name: archive.bits(f"annotations/aps/{key}/states/values.bin", count).nonzero()[0]
            for name, (key, _) in self._annotations("aps").items()
        }
        labels["init"] = archive.bits("state-is-initial.bin", count).nonzero()[0]
        rewards: dict[str, Callable[[], RewardColumns]] = {}
        for name, (key, described) in self._annotations("rewards").items():
            with located("reward structure", name):
                rewards[name] = partial(RewardColumns, **self._reward_columns(key, described))
        return Source(table, rewards, labels)

    def _filled(self, entities: str, column: Coded, value: Any) -> Coded:
        """A column of the file, with `value` for each self-loop that is added."""
        if not len(places := self._added[entities]):
            return column
        return Coded([*column.values, value], np.insert(column.codes, places, len(column.values)))

    def _probabilities(self) -> Coded:
        count = self._counts["branches"]
        if (declared := self._system.get("branch-probability-type")) is None:
            return Coded.repeated(1, count)
        return self._archive.numbers("branch-to-probability.bin", count, declared)

    def _labels(self) -> Coded:
        archive, count = self._archive, self._counts["choices"]
        if "actions/choices/strings.bin" not in archive:
            return Coded.repeated("", count)
        labels = archive.strings("actions/choices", self._system["#choice-actions"])
        codes = np.zeros(count, dtype=np.int64)
        if "actions/choices/values.bin" in archive:
            codes = archive.integers("actions/choices/values.bin", count, size=4)
        if codes.max() >= len(labels):
            raise InputError(f"a choice has action {codes.max()}, and {len(labels)} are declared")
        return Coded(labels, codes)

    def _name_states(self, table: Table) -> None:
        """By their variables, if those tell all states apart; otherwise by number."""
        count, found = self._counts["states"], list(self._archive.variables())
        require_distinct("variable", (variable.name for variable, _ in found))
        layout = BitLayout([variable for variable, _ in found])
        states = layout.packed(((variable.name, column) for variable, column in found), count)
        names = {variable.name: variable.expression for variable, _ in found}
        table.variables = StateVariables(states, Scope(names=dict(names))) if found else None
        is_named = found and len(np.unique(states.keys)) == count
        table.states = states if is_named else list(map(str, range(count)))
        table.distinct_names = bool(is_named) and not any("#" in a for a in table.actions or ())

    def _annotations(self, group: str) -> dict[str, tuple[str, dict[str, Any]]]:
        items = self._archive.index.get("annotations", {}).get(group, {})
        names = [str(item.get("alias") or key) for key, item in items.items()]
        require_distinct("label" if group == "aps" else "reward structure", names)
        return dict(zip(names, items.items()))

    def _reward_columns(self, key: str, described: dict[str, Any]) -> dict[str, Any]:
        if "probability-type" in described:
            raise InputError("its rewards are random, and only fixed ones can be read")
        columns = {}
        for entities in described.get("applies-to") or ():
            if entities not in _REWARD_COLUMNS:
                raise InputError(f"it applies to {quoted(entities)}")
            name = f"annotations/rewards/{key}/{entities}/values.bin"
            if name not in self._archive:  # No values are stored, so all are 0.
                continue
            found = self._archive.numbers(name, self._counts[entities], described["type"])
            columns[_REWARD_COLUMNS[entities]] = self._filled(entities, found, 0)
        return columns
