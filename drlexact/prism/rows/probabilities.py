"""The probability of each entry: a product over the commands that take part in its step.

Each command's own distribution is checked by the number rules before any are multiplied or
averaged, because in a product a sum that is too high could hide one that is too low.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from math import prod

import gmpy2
import numpy as np
from gmpy2 import mpq

from drlexact.build.columns import coded
from drlexact.build.number_rules.distributions import Distributions, Draft, read_drafts
from drlexact.build.source import Options
from drlexact.build.table import Table
from drlexact.errors import printable
from drlexact.exact.coded import Coded, ranked, zipped
from drlexact.exact.matrix import owners_of, starts_of
from drlexact.model.numbers import LONG_DIGITS, Number, decimal, parse
from drlexact.prism.language.arithmetic import Value, is_symbolic, operate
from drlexact.prism.search.outcomes import Factors
from drlexact.prism.search.reachable import StateSpace

_TYPED_DIGITS = 20  # No one types more, and a product of short decimals soon has more.
Rows = Mapping[int, Sequence[Value]]  # by the number of the distribution


def put_probabilities(
    table: Table, space: StateSpace, options: Options, is_chain: bool, rounded: Collection[str]
) -> None:
    """`rounded` has the decimals in the program that are long enough to have been rounded."""
    outcomes, codes = ranked(space.entry_outcomes)
    factors = [space.outcomes.factors[outcome] for outcome in outcomes]
    rows: Rows = {n: space.outcomes.distributions[n] for own in factors for n, _ in own}
    is_mixed = is_chain and len(space.row_synchronisations) > len(space.states)
    # A sum that depends on an open constant is checked later, for the parametric model.
    numeric = rows
    if set(map(type, chain.from_iterable(rows.values()))) != {mpq}:
        numeric = {n: row for n, row in rows.items() if not any(map(is_symbolic, row))}
    if numeric and (rounded or not all(sum(r) == 1 and min(r) >= 0 for r in numeric.values())):
        written = {number: with_decimal_places(row) for number, row in numeric.items()}
        read = _checked(written, space, options)
        radii = _inherited_radii(written, () if options.literal else rounded)
        if is_mixed or max(map(len, factors)) > 1:
            rows = {**rows, **_by_row(written, read.matrix.entries())}
            radii += 0 if read.radii is None else read.radii
            table.notes += read.notes
        else:  # Each row is one command's, so the model can read it along with its other numbers.
            rows = {**rows, **written}
        if radii.any():
            by_row = _by_row(written, radii)
            by_outcome = [_product_radius(own, numeric, by_row) for own in factors]
            table.entry_radii = np.array(by_outcome)[codes]
    column = Coded([_product(own, rows) for own in factors], codes)
    if is_mixed:
        entry_counts = np.diff(space.first_entries[space.first_rows])
        shares = zipped([column, Coded(*ranked(np.diff(space.first_rows).repeat(entry_counts)))])
        chances = [operate("/", [chance, mpq(count)]) for chance, count in shares.values]
        column = Coded(chances, shares.codes)
    table.probabilities = column


def with_decimal_places(values: Sequence[Value]) -> list[Number]:
    """The values with the places that they have as decimals, which the number rules go by."""
    places = list(map(_decimal_places, values))
    # In a row such as 0.330, 0.330, 0.339, the zeros at the ends say how it was rounded.
    least = min(max(filter(None, places), default=0), 3)
    return [
        value if own is None else decimal(value, max(own, least))
        for value, own in zip(values, places)
    ]


def _decimal_places(value: Value) -> int | None:
    if is_symbolic(value):
        return None
    rest, fives = gmpy2.remove(value.denominator, 5)
    rest, twos = gmpy2.remove(rest, 2)
    places = max(fives, twos)
    return places if fives and rest == 1 and abs(value) * 10**places < 10**_TYPED_DIGITS else None


def _checked(rows: Rows, space: StateSpace, options: Options) -> Distributions:
    numbers = list(rows)
    starts = starts_of(np.array(list(map(len, rows.values()))))
    owners = owners_of(starts)
    branches = np.arange(starts[-1]) - starts[owners]
    draft = Draft(
        coded([chance for row in rows.values() for chance in row]),
        starts,
        branches,
        int(branches.max()) + 1,
        row_place=lambda row: _place(space, numbers[row]),
        entry_place=lambda entry: _place(space, numbers[owners[entry]]),
        outcome_name=lambda entry: f"branch {branches[entry] + 1}",
        normalize=options.normalize,
    )
    return read_drafts([draft], literal=options.literal)[0]


def _place(space: StateSpace, distribution: int) -> str:
    """The first command that has a distribution, and a state in which the model draws on it."""
    uses = np.array([distribution in dict(factors) for factors in space.outcomes.factors])
    entry = uses[space.entry_outcomes].argmax()
    state = int(np.searchsorted(space.first_entries[space.first_rows], entry, side="right")) - 1
    return f"{space.outcomes.places[distribution]}: in state {printable(space.states[state])}"


def _by_row(rows: Rows, by_entry: np.ndarray) -> Rows:
    items = iter(by_entry.tolist())
    return {number: [next(items) for _ in row] for number, row in rows.items()}


def _inherited_radii(rows: Rows, rounded: Collection[str]) -> np.ndarray:
    """A fraction such as p/7 is as uncertain as the long decimal p, whose denominator it keeps."""
    error = float(max((parse(text).half_digit for text in rounded), default=0))
    chances = (chance for row in rows.values() for chance in row)
    return error * np.fromiter(map(has_long_denominator, chances), float)


def has_long_denominator(value: Value) -> bool:
    """Whether it is a fraction that a long decimal has gone into."""
    return type(value) is mpq and value.denominator % 5 ** (LONG_DIGITS - 2) == 0


def _product(factors: Factors, rows: Rows) -> Value:
    if len(factors) == 1:
        return rows[factors[0][0]][factors[0][1]]
    return operate("*", [mpq(1), *(rows[n][k] for n, k in factors)])


def _product_radius(factors: Factors, rows: Rows, radii: Rows) -> float:
    """To first order, the relative errors of the factors add up."""
    known = [(float(rows[n][k]), radii[n][k]) for n, k in factors if n in rows]
    return prod(size for size, _ in known) * sum(radius / size for size, radius in known if size)
