"""The exceptions that drlexact raises, and the wording that they share."""

import importlib.util
import os
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

_NAMES_LISTED = 8
_NAMES_SEARCHED = 50_000
_QUOTED_LENGTH = 60
# The other flags are named like their keywords.
_FLAGS = {
    "env_args": "--env-arg",
    "start": "--from",
    "ranges": "--range",
    "executor": "--jobs or --scheduler",
}


class Option(NamedTuple):
    """A keyword that a message refers to. The command line spells it as a flag."""

    name: str
    value: str | None = None

    def __str__(self) -> str:
        return f"`{self.name}`" if self.value is None else f"`{self.name}={self.value!r}`"

    @property
    def flag(self) -> str:
        """The option as it is typed on the command line."""
        flag = _FLAGS.get(self.name, "--" + self.name.replace("_", "-"))
        return flag if self.value is None else f"{flag} {self.value}"


class CommandName(Option):
    """A public function that a message refers to, and that is also a command."""

    @property
    def flag(self) -> str:
        return f"drlexact {self.name}"


class Message(str):
    """Text for people that remembers which of its parts are options.

    >>> message = Message("a repair needs ", Option("epsilon"))
    >>> message, message.spelt(lambda option: "--" + option.name)
    ('a repair needs `epsilon`', 'a repair needs --epsilon')
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: object) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = tuple(
            piece if isinstance(piece, Option) else str(piece)
            for part in parts
            for piece in (part.parts if isinstance(part, Message) else (part,))
        )
        return message

    @classmethod
    def joined(cls, separator: str, parts: Iterable[object]) -> Self:
        """Like `separator.join(parts)`, which would forget the options."""
        return cls(*[piece for part in parts for piece in (separator, part)][1:])

    def spelt(self, spell: Callable[[Option], str]) -> str:
        """The text, with each option written by `spell`."""
        return "".join(spell(part) if isinstance(part, Option) else part for part in self.parts)


def as_flags(text: str) -> str:
    """The text, with each option that it refers to spelt as a flag."""
    return text.spelt(lambda option: option.flag) if isinstance(text, Message) else text


class DrlexactError(Exception):
    """The base of every error raised on purpose. The command line exits with status 2.

    It is made from the parts of its message: texts, and the options that they refer to.
    """

    def __init__(self, *parts: object) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)

    @property
    def options(self) -> tuple[str, ...]:
        """The keywords that the message refers to."""
        return tuple(part.name for part in self.message.parts if isinstance(part, Option))


class InputError(DrlexactError, ValueError):
    """A model, file, name or number that cannot be used."""


class LimitError(InputError):
    """Input or work past a stated limit."""


class MissingExtraError(DrlexactError, ImportError):
    """An optional dependency that is not installed."""


def printable(text: str) -> str:
    """Users' text with control characters escaped, so that it cannot steer a terminal."""
    if text.isprintable():
        return str.__str__(text)
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quoted(value: object) -> str:
    """A user's text, cut short and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "…")


def described(value: object) -> str:
    """What was found in place of what was expected."""
    if isinstance(value, list | tuple | dict):
        return "a mapping" if isinstance(value, dict) else f"a {type(value).__name__}"
    return "nothing" if value is None or str(value) == "" else quoted(value)


def listed(names: Iterable[object]) -> str:
    """The first few names, quoted."""
    names = list(names)
    rest = len(names) - _NAMES_LISTED
    return ", ".join(map(quoted, names[:_NAMES_LISTED])) + (f" and {rest} more" if rest > 0 else "")


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    import difflib

    known = list(known)
    folded = {option.casefold(): option for option in known[:_NAMES_SEARCHED]}
    near = difflib.get_close_matches(
        str(name).casefold().removesuffix(".0")[:_QUOTED_LENGTH], folded, n=1
    )
    if near:
        hint = f"did you mean {quoted(folded[near[0]])}?"
    else:
        hint = f"expected one of {listed(known)}" if known else "there are none"
    return InputError(f"unknown {kind} {quoted(name)}; {hint}")


def pair_place(state: object, action: object) -> str:
    """What messages call a state-action pair."""
    return f"state {quoted(state)}, action {quoted(action)}"


def not_both(first: str, second: str) -> InputError:
    """The error for two options that exclude each other."""
    return InputError("give ", Option(first), " or ", Option(second), ", not both")


def wrong_kind(expected: str, found: object) -> InputError:
    """The error for an argument of the wrong kind, such as a path in place of "a model"."""
    kind = type(found).__name__
    if isinstance(found, str | os.PathLike):
        opener = "load_class" if "class" in expected else "load"
        cause = f"the text {quoted(found)}; open a file with `{opener}` first"
    elif kind == "HypothesisClass":
        cause = "a class of models; take one of them, as in `hypotheses[name]`"
    elif kind == "ParametricMDP":
        cause = "a parametric model; give its parameters values with `at`, or call `regions`"
    elif kind == "MDP":
        cause = "one model"
    else:
        cause = "None" if found is None else f"an object of type {kind}"
    return InputError(f"expected {expected}, found {cause}")


class located:
    """Puts a place in front of any input error raised inside: `place`, and `name` in quotes."""

    def __init__(self, place: object, name: object = None) -> None:
        self._place, self._name = place, name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, InputError) and self._place != "":
            name = "" if self._name is None else f" {quoted(self._name)}"
            if not error.message.startswith(f"{self._place}{name}: "):
                raise type(error)(self._place, f"{name}: ", error.message) from None


def require_extra(module: str, extra: str) -> None:
    """Say how to install an optional dependency, if it is missing."""
    if importlib.util.find_spec(module) is None:
        raise MissingExtraError(
            f'this needs {module}; in the drlexact folder, run: pip install ".[{extra}]"'
        )
