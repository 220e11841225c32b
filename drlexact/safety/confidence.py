"""Statistical bounds on a probability, as results show them."""

from dataclasses import dataclass
from fractions import Fraction

from drlexact.exact.rationals import decimal_text


@dataclass(frozen=True, repr=False)
class ConfidenceBounds:
    """Statistical bounds on a probability. Unlike an `Enclosure`, they are not proved.

    Attributes:
        lower: The least probability that the data leave plausible.
        upper: The greatest.
    """

    lower: Fraction
    upper: Fraction

    def __repr__(self) -> str:
        ends = dict.fromkeys(decimal_text(end, 6) for end in (self.lower, self.upper))
        return " to ".join(ends)
