"""A model as files that PRISM's importer accepts.

It allows no comment above the counts, reads numbers as doubles, needs actions and labels to be
identifiers, and wants one reward on all transitions of a choice. The sidecar keeps the rest.
"""

from collections.abc import Iterable
from decimal import Context
from itertools import count
from pathlib import Path

import numpy as np
from gmpy2 import mpq

from drlexact.build.listing import WrittenRows
from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import InputError, listed
from drlexact.exact.rationals import Indices, Rationals, distinct, objects
from drlexact.files.metadata import COMMENT_MARK, export_of, labels_by_state
from drlexact.files.tra import sidecar
from drlexact.files.tra.reading import companions
from drlexact.inputs.documents import document_text
from drlexact.inputs.streams import read_text, text_chunks
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view

_DOUBLE_DIGITS = 17


def model_files(mdp: MDP, path: Path) -> dict[Path, Iterable[str]]:
    """The text of the .tra file at `path`, and of each file beside it."""
    view, export, decimals = row_view(mdp), export_of(mdp, for_prism=True), _Decimals()
    written = WrittenRows(view)
    owners, row_rewards = view.row_states[written.rows], written.row_rewards()
    choices = written.rows - view.first_rows[owners]
    if UncertainNumber in map(type, row_rewards):
        raise InputError("PRISM's explicit files cannot keep a reward that is an interval")
    places = list(
        map("{} {} {}".format, owners.tolist(), choices.tolist(), written.targets.tolist())
    )
    rows, counts = written.rows.tolist(), f"{len(view.states)} {len(view.matrix)}"
    entries = zip(places, decimals.chances(written), rows)
    transitions = f"{counts} {len(places)}\n" + "".join(
        f"{place} {chance} {export.row_actions[row]}\n" for place, chance, row in entries
    )
    earned = decimals.texts(row_rewards)
    paid = [f"{place} {earned[row]}\n" for place, row in zip(places, rows) if earned[row] != "0"]
    rewards = f"{counts} {len(paid)}\n" + "".join(paid)
    labels = _label_text(export.labels, view.start)
    kept = {
        "format": sidecar.FORMAT,
        "version": sidecar.VERSION,
        "digest": sidecar.digest([transitions, rewards]),
        "labels_digest": sidecar.digest([labels]),
        **export.metadata,
        "fractions": decimals.fractions,
    }
    if written.rewards_vary:
        kept["rewards"] = written.entry_rewards().tolist()
    if export.rewards:
        kept["reward_structures"] = {
            name: WrittenRows(own).entry_rewards().tolist() for name, own in export.rewards.items()
        }
    texts = {
        path: transitions,
        path.with_suffix(".lab"): labels,
        path.with_suffix(".trew"): rewards,
        sidecar.path_of(path): document_text(kept, sidecar.path_of(path)),
    }
    if strays := [file.name for file, _, _ in companions(path) if file not in texts]:
        raise InputError(f"{listed(strays)} would be read as part of it; choose another name")
    return {file: [text] for file, text in texts.items()}


def is_own(path: Path) -> bool:
    """Whether the files beside the .tra at `path` hold only what drlexact wrote along with it."""
    if not path.is_file():
        return False
    try:
        if sidecar.path_of(path).exists():
            return sidecar.is_untouched(path)
        # An export with its names in a comment has no labels but PRISM's own two.
        has_comment = COMMENT_MARK in next(text_chunks(path))[:100]
        return has_comment and read_text(path.with_suffix(".lab")).count('"') == 4
    except InputError:
        return False


class _Decimals:
    """Writes rationals as decimals, and remembers the fraction behind each."""

    def __init__(self) -> None:
        self.fractions: dict[str, mpq] = {}

    def chances(self, written: WrittenRows) -> list[str]:
        if not written.has_intervals:
            return self.texts(written.chances())
        intervals = list(map(UncertainNumber.of, written.chances()))
        lower = self.texts(objects(own.lower for own in intervals))
        upper = self.texts(objects(own.upper for own in intervals))
        return list(map("[{},{}]".format, lower, upper))

    def texts(self, numbers: Rationals) -> list[str]:
        values, codes = distinct(numbers)
        return np.array(list(map(self._text, values)), dtype=object)[codes].tolist()

    def _text(self, number: mpq) -> str:
        if number.denominator == 1:
            return str(number)
        for digits in count(_DOUBLE_DIGITS):
            decimal = Context(prec=digits).divide(int(number.numerator), int(number.denominator))
            text = f"{decimal:f}" if abs(decimal.adjusted()) < 9 else f"{decimal:e}"
            # A decimal that already stands for a nearby fraction gets more digits.
            if self.fractions.setdefault(text, number) == number:
                break
        return text


def _label_text(labels: dict[str, Indices], start: int) -> str:
    every = {"init": np.array([start]), "deadlock": np.array([], dtype=np.int64)} | labels
    by_state = labels_by_state({str(k): states for k, states in enumerate(every.values())})
    declared = " ".join(f'{k}="{label}"' for k, label in enumerate(every))
    lines = (f"{state}: {' '.join(by_state[state])}\n" for state in sorted(by_state))
    return declared + "\n" + "".join(lines)
