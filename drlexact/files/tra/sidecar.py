"""The JSON file beside a .tra that keeps what PRISM's importer would refuse.

Beside the common metadata, it has the exact fraction for each decimal, and the rewards
if they depend on the next state. Digests tie it to the files that were written with it.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from drlexact.build.columns import Column, coded
from drlexact.build.source import Source
from drlexact.build.table import RewardColumns
from drlexact.errors import InputError, described, located
from drlexact.exact.coded import Coded
from drlexact.files import metadata
from drlexact.inputs.documents import keyed, read_document, require_version
from drlexact.inputs.streams import text_chunks
from drlexact.model.names import named

FORMAT, VERSION = "drlexact-metadata", 1
_KEYS = ("format", "version", "digest", "labels_digest", "fractions", "rewards", *metadata.KEYS)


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
    rewards = kept.get("rewards")
    if rewards is not None and not (type(rewards) is list and len(rewards) == len(table.targets)):
        raise InputError(f"expected a reward for each transition, found {described(rewards)}")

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

        source.rewards = structures | {"default": exact_rewards}
