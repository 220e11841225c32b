"""The draws of one step as a tree, whose branches are taken one after another.

A *script* is a path from the root: which branch to take at each fork. A step that is run with a
script follows it, and then takes the first branch of every further fork until it reaches a leaf.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NoReturn

from drlexact.build.gym.chance.thresholds import ALWAYS, NEVER, Thresholds, exactly
from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import InputError

Script = tuple[int, ...]
MAX_OUTCOMES = 10_000  # of one action in one state
_MAX_FORKS = 1_000  # A loop that draws until it succeeds has no last fork.


class Unfollowable(InputError):
    """A draw whose outcomes cannot be listed."""

    draw = ""


def cannot_follow(draw: str, cause: str) -> Unfollowable:
    error = Unfollowable(f"the draw `np_random.{draw}` cannot be followed, as {cause}")
    error.draw = draw
    return error


@dataclass(eq=False)
class Span:
    """The part of [0, 1) that a uniform draw is known to lie in, given the branches taken."""

    draw: str
    low: UncertainNumber = NEVER
    high: UncertainNumber = ALWAYS


class Branching:
    """One path through the draws of one step.

    Attributes:
        taken: The branch that was taken at each fork so far.
        widths: How many branches each of those forks has.
        spans: One for each uniform draw.
        draw: The name of the latest draw.
        failure: Why a draw could not be followed, kept in case the simulator catches the error.
        is_over: Whether the step has ended.
    """

    def __init__(self, script: Script, thresholds: Thresholds) -> None:
        self._script, self.thresholds = script, thresholds
        self._chance = ALWAYS
        self.taken: list[int] = []
        self.widths: list[int] = []
        self.spans: list[Span] = []
        self.draw = ""
        self.failure: Unfollowable | None = None
        self.is_over = False

    def chance(self) -> UncertainNumber:
        """The probability of the branches that were taken."""
        return prod((span.high - span.low for span in self.spans), start=self._chance)

    def fork(self, width: int) -> int:
        """The branch to take among `width`."""
        if width == 1:
            return 0
        self.require_few(width)
        if (depth := len(self.taken)) >= _MAX_FORKS:
            self.fail(f"one step goes on drawing after {_MAX_FORKS:,} draws")
        # A script can only overrun a fork if the key hides something, which the caller then finds.
        branch = min(self._script[depth], width - 1) if depth < len(self._script) else 0
        self.taken.append(branch)
        self.widths.append(width)
        return branch

    def among(self, count: int) -> int:
        """One of `count` equally likely positions."""
        if count < 1:
            raise ValueError("a draw needs at least one possible outcome")
        self._chance *= exactly(1, count)
        return self.fork(count)

    def weighted(self, chances: Sequence[UncertainNumber]) -> int:
        """A position in a list of probabilities."""
        possible = [place for place, chance in enumerate(chances) if chance.value]
        place = possible[self.fork(len(possible))]
        self._chance *= chances[place]
        return place

    def narrow(self, span: Span, cuts: Sequence[UncertainNumber]) -> None:
        """Put a uniform draw on one side of each of these points."""
        inside = {cut.value: cut for cut in cuts if span.low.value < cut.value < span.high.value}
        ends = [span.low, *map(inside.__getitem__, sorted(inside)), span.high]
        self.draw, piece = span.draw, self.fork(len(ends) - 1)
        span.low, span.high = ends[piece : piece + 2]

    def require_few(self, outcomes: int) -> None:
        if outcomes > MAX_OUTCOMES:
            self.fail(f"it has more than {MAX_OUTCOMES:,} outcomes")

    def fail(self, cause: str, draw: str | None = None) -> NoReturn:
        self.failure = cannot_follow(draw or self.draw, cause)
        raise self.failure


def next_script(taken: Script, widths: Script) -> Script | None:
    """The script for the leaf after this one, or None if this is the last.

    >>> next_script((0, 2), (2, 3)), next_script((1, 2), (2, 3))
    ((1,), None)
    """
    for depth in reversed(range(len(taken))):
        if taken[depth] + 1 < widths[depth]:
            return (*taken[:depth], taken[depth] + 1)
    return None
