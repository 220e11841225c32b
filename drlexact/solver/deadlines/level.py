"""The values of all states, or of all rows, at one reading of the clock."""

import math
from dataclasses import dataclass, replace

import gmpy2
import numpy as np
from gmpy2 import mpq, mpz
from numpy.typing import NDArray

from drlexact.exact.enclosure import Enclosure
from drlexact.exact.matrix import Matrix
from drlexact.exact.pooled import Pooled, alike_rows
from drlexact.exact.rationals import (
    ONE,
    Indices,
    Integers,
    Mask,
    Rationals,
    divided,
    grouped,
    multiplied,
    narrowed,
    objects,
    over_common_denominator,
    to_fraction,
)

SHORT_BITS = 2_000  # Numbers up to this length are never rounded.
LONGEST_BITS = 100_000  # Numbers are rounded if they are on course to outgrow this.
SURE_DIGITS = 25  # An enclosure is about this many decimal places wide.
# Products of fractions times their bits: about a second, and about a minute.
_UNCERTAIN_WORK, _EXACT_WORK = 2 * 10**8, 10**10
_EARLY_BITS, _NEAR = 320, 1000  # With a greater allowance, more bits take too long to settle.


def is_too_long(
    bits: int, done: int, allowance: int, at_first: int = 0, longest: int = LONGEST_BITS
) -> bool:
    """Whether to round numbers that have grown to this length in a part of the allowance."""
    grown = bits - at_first
    return bits > LONGEST_BITS or (grown > SHORT_BITS and grown * allowance > longest * done)


def longest_for(products: int, is_uncertain: bool) -> int:
    """The `longest` that this many products can afford. Exact values of uncertain numbers are not
    worth a long wait."""
    return min(LONGEST_BITS, (_UNCERTAIN_WORK if is_uncertain else _EXACT_WORK) // (1 + products))


def grid_for(allowance: int, is_early: bool = False) -> mpz:
    """The denominator of rounded numbers. A leap multiplies their errors by the steps, squared.

    Numbers that are rounded early keep more digits, since a far goal is at first very unlikely."""
    digits = SURE_DIGITS + 5 + 2 * mpz(allowance).num_digits()
    return mpz(10) ** digits << _EARLY_BITS * (is_early and allowance <= _NEAR)


def is_narrow(slack: mpz | int, denominator: mpz) -> bool:
    return slack * 10**SURE_DIGITS <= denominator


@dataclass(frozen=True, eq=False, slots=True)
class Level:
    """Entry k is `numerators[codes[k]] / denominator`. One denominator spares nearly all gcds.

    Attributes:
        slack: If it is not 0, the numbers were rounded, and each numerator is off by at most this.
        exact: The entries that are exact in spite of that, if any are known to be.
        is_rational: Whether the numerators are rationals, for lack of a short common denominator.
    """

    numerators: Integers
    codes: Indices
    denominator: mpz
    slack: mpz | int = 0
    exact: Mask | None = None
    is_rational: bool = False

    @classmethod
    def of(cls, values: Pooled) -> "Level":
        numerators, denominator = over_common_denominator(values.values)
        return cls(objects(numerators), values.codes, denominator)

    def __getitem__(self, positions: Indices) -> "Level":
        exact = None if self.exact is None else self.exact[positions]
        return replace(self, codes=self.codes[positions], exact=exact)

    def __neg__(self) -> "Level":
        return replace(self, numerators=-self.numerators)

    @property
    def inexact(self) -> Mask:
        if self.slack and self.exact is not None:
            return ~self.exact
        return np.full(len(self.codes), bool(self.slack))

    @property
    def bits(self) -> int:
        """The length of the longest denominator."""
        own = (top.denominator.bit_length() for top in self.numerators) if self.is_rational else ()
        return self.denominator.bit_length() + max(own, default=0)

    def expanded(self) -> Integers:
        """The numerator of each entry."""
        return self.numerators[self.codes]

    def ranks(self) -> Indices:
        """Integers in the same order as the numerators of the entries."""
        used = self.trimmed()
        return sorted_out(used.numerators)[1][used.codes]

    def trimmed(self) -> "Level":
        """The same entries, without the numerators that they do not use."""
        used = Pooled(self.numerators, self.codes).trimmed()
        return replace(self, numerators=used.values, codes=used.codes)

    def over(self, denominator: mpz) -> "Level":
        """The same numbers over a multiple of their denominator."""
        factor = denominator // self.denominator
        if factor == 1:
            return self
        numerators, slack = self.numerators * factor, self.slack * factor
        return replace(self, numerators=numerators, denominator=denominator, slack=slack)

    def raised(self, amount: mpq) -> "Level":
        """With at least `amount` added to each number."""
        return replace(self, numerators=self.numerators + math.ceil(amount * self.denominator))

    def widened(self, error: mpq) -> "Level":
        """With slack for this much more error."""
        return replace(self, slack=self.slack + math.ceil(error * self.denominator), exact=None)

    def rounded(self, grid: mpz, exact: Mask, side: int) -> "Level":
        """These exact numbers over `grid`. The `exact` ones stay so, if all of them fit it."""
        scaled = self.numerators * grid
        fits = (scaled % self.denominator == 0)[self.codes[exact]].all()
        return Level(
            divided(scaled, self.denominator, side), self.codes, grid, 1, exact if fits else None
        )

    def __sub__(self, other: "Level") -> "Level":
        denominator = gmpy2.lcm(self.denominator, other.denominator)
        left, right = self.over(denominator), other.over(denominator)
        tops = Pooled(left.numerators, left.codes) - Pooled(right.numerators, right.codes)
        slack = left.slack + right.slack
        exact = ~(left.inexact | right.inexact) if slack else None
        is_rational = left.is_rational or right.is_rational
        return Level(tops.values, tops.codes, denominator, slack, exact, is_rational)

    def replaced(self, positions: Indices, other: "Level") -> "Level":
        """A copy with `other` at these positions."""
        denominator = gmpy2.lcm(self.denominator, other.denominator)
        old, new = self.over(denominator), other.over(denominator)
        tops = Pooled(old.numerators, old.codes).replaced(
            positions, Pooled(new.numerators, new.codes)
        )
        inexact = old.inexact
        inexact[positions] = new.inexact
        slack, is_rational = max(old.slack, new.slack), old.is_rational or new.is_rational
        return Level(tops.values, tops.codes, denominator, slack, ~inexact, is_rational)

    def exceeds(self, bound: mpq) -> tuple[Mask, Mask]:
        """The entries that are surely above `bound`, and those that may be."""
        top = bound * self.denominator if bound else 0
        is_above = (self.numerators > top)[self.codes]
        if not self.slack:
            return is_above, is_above
        surely, maybe = (self.numerators > top + sign * self.slack for sign in (1, -1))
        inexact = self.inexact
        return np.where(inexact, surely[self.codes], is_above), is_above | inexact & maybe[
            self.codes
        ]

    def with_numerators_of(self, other: "Level") -> "Level":
        """The same numbers, whose numerators start with those of `other` over this denominator."""
        firsts = other.over(self.denominator).numerators
        numerators = np.concatenate((firsts, self.numerators))
        return replace(self, numerators=numerators, codes=self.codes + len(firsts))

    def ends(self, side: int) -> Rationals:
        """The lower (`side` −1) or the upper (1) end of each entry's enclosure."""
        samples, groups = grouped(2 * self.codes + self.inexact)
        tops = self[samples].expanded() + side * self.slack * self.inexact[samples].astype(object)
        return objects(mpq(top, self.denominator) for top in tops)[groups]

    def entries(self) -> NDArray[np.object_]:
        """`at` for each position. Equal entries share an object."""
        samples, groups = grouped(2 * self.codes + self.inexact)
        return objects(map(self.at, samples.tolist()))[groups]

    def at(self, position: int) -> mpq | Enclosure:
        """One entry: a rational, or an enclosure if it was rounded."""
        top = self.numerators[self.codes[position]]
        if not self.slack or (self.exact is not None and self.exact[position]):
            return mpq(top, self.denominator)
        ends = (mpq(top + sign * self.slack, self.denominator) for sign in (-1, 1))
        return Enclosure(*map(to_fraction, ends))


def sorted_out(values: Integers) -> tuple[Integers, Indices]:
    """The different numbers in ascending order, and the rank of each entry among them."""
    order = np.argsort(values, kind="stable")  # It profits from the runs that are in order already.
    ascending = values[order]
    is_first = np.append(True, ascending[1:] != ascending[:-1])[: len(values)]
    ranks = np.empty(len(values), dtype=np.int64)
    ranks[order] = np.cumsum(is_first) - 1
    return ascending[is_first], ranks


def weighted_means(
    matrix: Matrix, level: Level, *keys: Indices, side: int = -1
) -> tuple[Level, Indices]:
    """`matrix @ level`, rounded to one `side` if `level` is. It is computed once for each different
    row and `keys`; for each numerator, a row that has it is given too."""
    samples, groups = alike_rows(matrix, level.codes, *keys)
    taken = matrix.take(samples)
    sums = replace(taken, columns=level.codes[taken.columns]).weighted_sums(level.numerators)
    return quotients(sums, taken.scales, groups, level, side), samples


def quotients(sums: Integers, scales: Integers, codes: Indices, level: Level, side: int) -> Level:
    """Weighted sums of the numerators of `level`, each divided by its scale."""
    scales = scales.astype(object)
    if level.slack:
        return Level(divided(sums, scales, side), codes, level.denominator, level.slack + 1)
    if level.is_rational:
        return Level(sums * ONE / scales, codes, level.denominator, is_rational=True)
    factor = gmpy2.lcm(1, *set(scales))
    return Level(sums * (factor // scales), codes, level.denominator * factor)


def mixture(matrix: Matrix, first_rows: Indices, chances: Rationals) -> Matrix:
    """A row for each state, with the entries of all its rows, each weighed by its row's chance."""
    shares = Pooled.regathered(chances)
    tops = narrowed(objects(int(share.numerator) for share in shares.values))[shares.codes]
    bottoms = narrowed(objects(int(share.denominator) for share in shares.values))[shares.codes]
    scales = np.where(tops == 0, 1, multiplied(matrix.scales, bottoms))[matrix.rows]
    weights, starts = multiplied(matrix.weights, tops[matrix.rows]), matrix.starts[first_rows]
    return Matrix.from_ratios(starts, matrix.columns, weights, scales, matrix.width)
