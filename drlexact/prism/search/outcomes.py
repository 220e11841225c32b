"""The outcome of a transition: the branches that give its probability, and their effects."""

from itertools import product

import numpy as np

from drlexact.errors import InputError
from drlexact.exact.coded import ranked
from drlexact.exact.rationals import Indices
from drlexact.prism.language.arithmetic import Value, is_irrational
from drlexact.prism.language.program import Assignments, Command

# The probability is the product of the factors: each a distribution's number, and a position in it.
Factors = tuple[tuple[int, int], ...]


def rational(value: Value) -> Value:
    if is_irrational(value):
        raise InputError("a probability or a reward is irrational, so it has no exact fraction")
    return value


class OutcomeTable:
    """Numbers the different outcomes of a model, and the distributions that they draw on.

    There can be millions, so they are plain tuples, which the garbage collector stops visiting.
    """

    def __init__(self) -> None:
        self.factors: list[Factors] = [()]  # by outcome
        self.effects: list[Assignments] = [()]
        self.distributions: list[tuple[Value, ...]] = []
        self.places: list[str] = []  # of the first command with each distribution
        self._numbers: dict[tuple[Factors, Assignments], int] = {((), ()): 0}
        self._distribution_numbers: dict[tuple[Value, ...], int] = {}

    def of_branches(self, command: Command, chances: tuple[Value, ...]) -> tuple[int, ...]:
        """The outcome of each branch of a command, or −1 if its probability is 0."""
        if not any(map(rational, chances)):
            raise InputError("the probabilities sum to 0, not 1")
        number = self._distribution_numbers.setdefault(chances, len(self.distributions))
        if number == len(self.distributions):
            self.distributions.append(chances)
            self.places.append(command.place)
        if chances == (1,):
            return (self._number((), command.branches[0].effects),)
        return tuple(
            self._number(((number, place),), branch.effects) if chances[place] else -1
            for place, branch in enumerate(command.branches)
        )

    def of_different(self, command: Command, distributions: list[tuple[Value, ...]]) -> Indices:
        """`of_branches` for many distributions of positive rationals, all taken to be new."""
        numbers = range(len(self.distributions), len(self.distributions) + len(distributions))
        first, branches = len(self.factors), command.branches
        self.distributions += distributions
        self.places += [command.place] * len(numbers)
        self.factors += zip(product(numbers, range(len(branches))))
        self.effects += [branch.effects for branch in branches] * len(numbers)
        return np.arange(first, len(self.factors)).reshape(len(numbers), -1)

    def joint(self, left: Indices, right: Indices) -> Indices:
        """The outcomes of pairs of branches that are taken together."""
        if not (left.any() and right.any()):
            return left + right
        count = len(self.factors)
        pairs, codes = ranked(left * count + right)
        numbers = []
        for first, second in (divmod(pair, count) for pair in pairs):
            factors = tuple(sorted(self.factors[first] + self.factors[second]))
            numbers.append(self._number(factors, self.effects[first] + self.effects[second]))
        return np.array(numbers)[codes]

    def _number(self, factors: Factors, effects: Assignments) -> int:
        number = self._numbers.setdefault((factors, effects), len(self.factors))
        if number == len(self.factors):
            self.factors.append(factors)
            self.effects.append(effects)
        return number
