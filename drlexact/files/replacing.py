"""The one place that decides what may be written over, and that writes whole files or none.

Unless `force` is given, an output never replaces an input of the running command, a read-only file,
a file of another kind, or a file that the user did not name. It does replace an earlier output of
the same kind, together with the files that were written beside that.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import Context
from itertools import count
from pathlib import Path
from typing import IO, Any

from drlexact.errors import InputError, Option
from drlexact.files.kinds import Kind, kind_of_document, kind_of_file
from drlexact.inputs.documents import document_text
from drlexact.inputs.streams import FilePath, require_file_name, was_read
from drlexact.progress import announce_draft

_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/([0-9]{1,9})")


def require_writable(
    path: FilePath, kind: Kind, *, force: bool = False, beside: Iterable[FilePath] = ()
) -> None:
    """Refuse an output that would destroy something. Call this before long work, to fail early.

    Args:
        path: The file that the user named.
        kind: What is to be written there.
        force: Whether anything may be replaced.
        beside: Files that the user did not name, and that are written along with `path`.
    """
    require_file_name(path)
    if os.path.isdir(path):
        raise InputError(f"{path}: cannot write it: it is a folder")
    if not os.path.isdir(os.path.dirname(path) or os.curdir):
        raise InputError(f"{path}: cannot write it: there is no such folder")
    if force:
        return
    if _holds_data(path):
        # A fresh context keeps this look at the file from counting it as an input.
        found = Context().run(kind_of_file, Path(path))
        if found != kind:
            holds = "something else" if found in (None, "document") else _with_article(found)
            raise _refusal(path, f"it holds {holds}, which {_with_article(kind)} would replace")
        _require_unprotected(path)
    else:
        require_absent(beside, path)
    for file in filter(_holds_data, beside):
        _require_unprotected(file)


def require_absent(files: Iterable[FilePath], named: FilePath) -> None:
    """Refuse to replace any of `files`, which the user did not name, along with `named`."""
    for file in filter(_holds_data, files):
        raise _refusal(file, f"it exists, and writing {Path(named).name} would replace it too")


@contextmanager
def replacing(
    path: FilePath, kind: Kind, *, force: bool = False, binary: bool = False
) -> Iterator[IO[Any]]:
    """An open file that takes the place of `path` only once it is complete."""
    require_writable(path, kind, force=force)
    with _draft_of(path, binary) as file:
        yield file


def write_text(
    path: FilePath,
    kind: Kind,
    text: str | Iterable[str],
    *,
    force: bool = False,
    beside: Mapping[Path, str | Iterable[str]] | None = None,
) -> None:
    """Write a text or its pieces, and those `beside` it. None is in place until all are written."""
    require_writable(path, kind, force=force, beside=beside or ())
    with ExitStack() as drafts:
        for target, pieces in [(path, text), *(beside or {}).items()]:
            file = drafts.enter_context(_draft_of(target, binary=False))
            file.writelines([pieces] if isinstance(pieces, str) else pieces)
            file.flush()


def write_document(
    path: FilePath,
    document: Mapping[str, Any],
    *,
    force: bool = False,
    beside: Mapping[Path, object] | None = None,
) -> None:
    """Write data as YAML or JSON, by the ending of each name. Its keys tell its kind."""
    others = {file: document_text(data, file) for file, data in (beside or {}).items()}
    kind = kind_of_document(dict(document))
    write_text(path, kind, document_text(document, path), force=force, beside=others)


def unused_name(path: FilePath, *other_suffixes: str) -> Path:
    """For an output that the user did not name: `path`, or if that is taken `name-2`, `name-3`…

    The name is also free with each of `other_suffixes` in place of its own.
    """
    path = Path(path)
    names = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    suffixes = (path.suffix, *other_suffixes)
    return next(n for n in names if not any(os.path.lexists(n.with_suffix(s)) for s in suffixes))


def _require_unprotected(path: FilePath) -> None:
    if was_read(path):
        raise _refusal(path, "it is an input of this command")
    if not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)):
        raise _refusal(path, "it is read-only")


def _refusal(path: FilePath, cause: str) -> InputError:
    return InputError(f"{path}: {cause}; choose another name, or give ", Option("force"))


def _with_article(kind: str | None) -> str:
    return f"an {kind}" if kind == "advisor" else f"a {kind}"


def _holds_data(path: FilePath) -> bool:
    """Whether replacing `path` would lose anything. An empty file, as from `mktemp`, is free."""
    if not os.path.isfile(path) or _descriptor_of(path) is not None:
        return False
    return os.path.getsize(path) > 0 or not os.stat(path).st_mode & 0o222


def _descriptor_of(path: FilePath) -> int | None:
    """The open descriptor that a name such as /dev/stdout stands for, if any."""
    name = os.path.abspath(path)
    if match := _DESCRIPTOR.fullmatch(name):
        return int(match[1])
    if os.path.islink(name):
        for descriptor in (1, 2):
            with suppress(OSError):
                if os.path.samestat(os.stat(name), os.fstat(descriptor)):
                    return descriptor
    return None


@contextmanager
def _draft_of(path: FilePath, binary: bool) -> Iterator[IO[Any]]:
    mode: dict[str, Any] = (
        {"mode": "wb"} if binary else {"mode": "w", "encoding": "utf-8", "newline": ""}
    )
    try:
        descriptor = _descriptor_of(path)
        if descriptor is not None or (os.path.exists(path) and not os.path.isfile(path)):
            # Write through the open descriptor: reopening it would empty a file that it leads to.
            with open(path if descriptor is None else os.dup(descriptor), **mode) as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.part")
        announce_draft(draft)
        try:
            with open(draft, **mode) as file:
                yield file
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except (OSError, UnicodeEncodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot write it: {cause}") from None
