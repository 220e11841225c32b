"""The line format that all of PRISM's explicit files share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, count
from operator import not_
from pathlib import Path

import numpy as np

from drlexact.errors import InputError, quoted
from drlexact.exact.rationals import Indices
from drlexact.inputs.streams import read_text
from drlexact.prism.conventions import require_discrete

_GAP = r"[^\S\n]++"


@dataclass
class Lines:
    """A file as its comments and its other non-empty lines."""

    comments: list[str]
    numbers: list[int]
    texts: list[str]

    @classmethod
    def of(cls, path: Path) -> "Lines":
        lines = list(map(str.strip, read_text(path).split("\n")))
        is_data = [line[:1] not in ("", "#") for line in lines]
        if not any(is_data):
            raise InputError("there is nothing but comments")
        comments = [line[1:].strip() for line in compress(lines, map(not_, is_data)) if line]
        return cls(comments, list(compress(count(1), is_data)), list(compress(lines, is_data)))

    def extract(self, start: str) -> list[tuple[int, str]]:
        """Remove the lines that begin with the character `start`, and give them with numbers."""
        marks = [text[0] == start for text in self.texts]
        found = list(compress(zip(self.numbers, self.texts), marks))
        if found:
            self.numbers = list(compress(self.numbers, map(not_, marks)))
            self.texts = list(compress(self.texts, map(not_, marks)))
        return found

    def pop(self) -> str:
        """Remove the first line, and give it."""
        self.numbers.pop(0)
        return self.texts.pop(0)

    def columns(self, names: Sequence[str], value: str) -> tuple[Indices, list[str], list[str]]:
        """Each line's whole numbers for `names`, its `value`, and its action or else nothing."""
        text, indices = "\n".join([*self.texts, ""]), len(names)
        self._require_shape(text, names, value)
        words, width = text.split(), indices + 2
        if len(words) == (width - 1) * len(self.texts):
            width, labels = width - 1, [""] * len(self.texts)
        else:
            if len(words) != width * len(self.texts):
                words = [word for line in self.texts for word in [*line.split(), ""][:width]]
            labels = words[width - 1 :: width]
        numbers = [np.array(words[column::width], dtype=np.int64) for column in range(indices)]
        return np.stack(numbers, axis=1), words[indices::width], labels

    def _require_shape(self, text: str, names: Sequence[str], value: str) -> None:
        # After a reward, a number is more likely a column too many than an action's name.
        action = r"[A-Za-z]\S*+" if value == "reward" else r"\S++"
        line = rf"(?:[0-9]{{1,9}}+{_GAP}){{{len(names)}}}[^\s\[]++(?:{_GAP}{action})?+\n"
        well_formed = re.match(rf"(?:{line})*+", text)
        place = text.count("\n", 0, well_formed.end() if well_formed else 0)
        if place < len(self.texts):
            if re.match(r"[0-9\s]*\[", self.texts[place]):
                require_discrete("IMDP")
            shape, found = " ".join([*names, value]), quoted(self.texts[place])
            raise InputError(f"line {self.numbers[place]}: expected `{shape}`, found {found}")


def require_count(claimed: int, found: int, what: str) -> None:
    if claimed != found:
        raise InputError(f"the header claims {claimed} {what}, but {found} follow; is it cut off?")


def is_count(word: str) -> bool:
    return word.isdecimal() and len(word) < 100
