"""The threshold `min_loss`, for users who care only about losses above some size."""

from fractions import Fraction

from drlexact.errors import InputError, Option
from drlexact.exact.rationals import short_text
from drlexact.inputs.numbers import Number, parameter
from drlexact.results.wording import cell


def read_min_loss(number: Number) -> Fraction:
    if (min_loss := parameter(Option("min_loss"), number)) < 0:
        raise InputError(Option("min_loss"), f" must be at least 0, not {short_text(min_loss)}")
    return min_loss


def min_loss_lines(min_loss: Fraction) -> list[str]:
    """The line that tells people of the threshold, if there is one."""
    return [f"Only losses above {cell(min_loss)} count."] if min_loss else []
