"""The JSON file beside a .tra that keeps what PRISM's importer would refuse.

Beside the common metadata, it has the exact fraction for each decimal, the rewards if they depend
on the next state, and any named reward structures. Digests tie it to the files written with it.
"""

import hashlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from drlexact.build.columns import Column, coded
from drlexact.build.source import Source
from drlexact.build.table import RewardColumns
from drlexact.errors import InputError, described, located
from drlexact.exact.coded import Coded
from drlexact.files import metadata
from drlexact.inputs.documents import keyed, read_document, require_version
from drlexact.inputs.names import named
from drlexact.inputs.streams import text_chunks
from drlexact.model.rewards import UNNAMED

FORMAT, VERSION = "drlexact-metadata", 1
_NUMBERS = ("fractions", "rewards", "reward_structures")
_KEYS = ("format", "version", "digest", "labels_digest", *_NUMBERS, *metadata.KEYS)


def path_of(model: Path) -> Path:
    """Where the sidecar of this .tra file stands."""
    return model.with_suffix(".drlexact.json")


def digest(texts: Iterable[str]) -> str:
    """A digest of texts made of whole lines. Spacing and line endings do not change it."""
    summary = hashlib.sha256()
    for text in texts:
        summary.update(" ".join([*text.split(), ""]).encode())
    return summary.hexdigest()


def is_untouched(model: Path) -> bool:
    """Whether `model` and the files beside it are as they were when the sidecar was written."""
    kept = keyed(read_document(path_of(model)), _KEYS)
    written = kept.get("digest"), kept.get("labels_digest")
    return written == (_numbers_digest(model), _file_digest(model.with_suffix(".lab")))


def _numbers_digest(model: Path) -> str:
    return _file_digest(model, model.with_suffix(".trew"))


def _file_digest(*files: Path) -> str:
    return digest(chunk for file in files if file.exists() for chunk in text_chunks(file))


def apply(source: Source, model: Path) -> None:
    """Restore names and exact numbers from the sidecar of `model`."""
    with located(path_of(model).name):
        kept = keyed(read_document(path_of(model)), _KEYS)
        require_version(kept, VERSION)
        if "digest" in kept and kept["digest"] != _numbers_digest(model):
            raise InputError(
                "the .tra or .trew file has changed since this was written; delete this file, "
                "or if its names and numbers still apply, only its digest"
            )
        metadata.apply_metadata(source, kept)
        _restore_numbers(source, kept)


def _restore_numbers(source: Source, kept: dict[str, Any]) -> None:
    table, fractions = source.table, named("decimal", kept.get("fractions", {}))
    rewards, others = kept.get("rewards"), named("structure", kept.get("reward_structures", {}))
    for given in (rewards, *others.values()) if rewards is not None else others.values():
        if not (type(given) is list and len(given) == len(table.targets)):
            raise InputError(f"expected a reward for each transition, found {described(given)}")

    def fraction(text: Any) -> Any:
        return tuple(map(fraction, text)) if type(text) is tuple else fractions.get(text, text)

    def exact(numbers: Column) -> Coded:
        column: Any = coded(numbers)
        return Coded(list(map(fraction, column.values)), column.codes)

    table.probabilities = exact(table.probabilities)
    structures = dict(source.rewards or {})
    if read_rewards := structures.get("default"):

        def exact_rewards() -> RewardColumns:
            own = read_rewards()
            if own.by_entry is None:
                return own
            return own._replace(by_entry=rewards or exact(own.by_entry))

        structures["default"] = exact_rewards
        if others:  # The .trew file then has the rewards that apply unless one of these is chosen.
            structures[UNNAMED] = structures.pop("default")
    others = {name: partial(RewardColumns, by_entry=own) for name, own in others.items()}
    source.rewards = structures | others
