"""The probability of each entry: a product over the commands that take part in its step.

Each command's own distribution is checked by the number rules before any are multiplied or
averaged, because in a product a sum that is too high could hide one that is too low.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import gmpy2
import numpy as np
from gmpy2 import mpq

from drlexact.build.columns import coded
from drlexact.build.number_rules.distributions import Distributions, Draft, read_drafts
from drlexact.build.source import Options
from drlexact.build.table import Table
from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import InputError, printable
from drlexact.exact.coded import Coded, ranked, zipped
from drlexact.exact.matrix import owners_of, starts_of
from drlexact.exact.rationals import ZERO
from drlexact.inputs.numbers import LONG_DIGITS, Number, decimal
from drlexact.prism.language.arithmetic import Value, is_symbolic, nominal, operate
from drlexact.prism.search.outcomes import Factors
from drlexact.prism.search.reachable import StateSpace

_TYPED_DIGITS = 20  # No one types more, and a product of short decimals soon has more.
_FLOAT_NOISE = mpq(2) ** -50
Rows = Mapping[int, Sequence[Value]]  # by the number of the distribution


def put_probabilities(table: Table, space: StateSpace, options: Options, is_chain: bool) -> None:
    outcomes, codes = ranked(space.entry_outcomes)
    factors = [space.outcomes.factors[outcome] for outcome in outcomes]
    rows: Rows = {n: space.outcomes.distributions[n] for own in factors for n, _ in own}
    is_mixed = is_chain and len(space.row_synchronisations) > len(space.states)
    is_joint = is_mixed or max(map(len, factors)) > 1
    # A sum that depends on an open constant is checked later, for the parametric model.
    numeric, given = rows, {}
    if (kinds := set(map(type, chain.from_iterable(rows.values())))) != {mpq}:
        numeric = {n: row for n, row in rows.items() if not any(map(is_symbolic, row))}
        given = {n: row for n, row in rows.items() if any(map(_is_given, row))}
        numeric = {n: row for n, row in numeric.items() if n not in given}
    if not all(map(_is_exact_distribution, numeric.values())):
        written = {n: with_decimal_places(list(map(nominal, row))) for n, row in numeric.items()}
        read = _checked(written, space, options)
        if is_joint or UncertainNumber in kinds:
            numbers = map(_covering, read.numbers(), chain.from_iterable(numeric.values()))
            rows = {**rows, **_by_row(written, numbers)}
            table.notes += read.notes
        else:  # Each row is one command's, so the model can read it along with its other numbers.
            rows = {**rows, **written}
    if given:
        _checked(given, space, options)
        if is_mixed or any(
            len(own) > 1 and not given.keys().isdisjoint(dict(own)) for own in factors
        ):
            table.notes.append(
                "intervals were multiplied end by end, as in PRISM; the products allow more "
                "distributions than the commands do, so bounds hold but may not be attained"
            )
    column = Coded([_product(own, rows) for own in factors], codes)
    if is_mixed:
        entry_counts = np.diff(space.first_entries[space.first_rows])
        shares = zipped([column, Coded(*ranked(np.diff(space.first_rows).repeat(entry_counts)))])
        chances = [operate("/", [chance, mpq(count)]) for chance, count in shares.values]
        column = Coded(chances, shares.codes)
    table.probabilities = column


def _is_given(value: Value) -> bool:
    return type(value) is UncertainNumber and value.is_given


def _is_exact_distribution(row: Sequence[Value]) -> bool:
    return UncertainNumber not in map(type, row) and sum(row) == 1 and min(row) >= 0


def _covering(read: UncertainNumber, computed: Value) -> Value:
    """A probability as the number rules `read` its nominal value, widened to all that the rounding
    of the decimals in its expression allows."""
    is_snapped = not read.is_wide and read.value != nominal(computed)
    if type(computed) is not UncertainNumber or is_typed(
        computed, 0 if is_snapped else LONG_DIGITS
    ):
        return read.plain()
    lower, upper = max(min(read.lower, computed.lower), ZERO), max(read.upper, computed.upper)
    return UncertainNumber(lower, read.value, upper, computed.symbols)


def is_typed(number: UncertainNumber, least_places: int = LONG_DIGITS) -> bool:
    """Whether it is a decimal with these many places that is only as uncertain as it looks."""
    places = _decimal_places(number.value)
    if places is None or places < least_places:
        return False
    return number.upper - number.value <= max(
        mpq(1, 2 * 10**places), _FLOAT_NOISE * abs(number.value)
    )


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
        takes_intervals=True,
    )
    return read_drafts([draft], literal=options.literal)[0]


def _place(space: StateSpace, distribution: int) -> str:
    """The first command that has a distribution, and a state in which the model draws on it."""
    uses = np.array([distribution in dict(factors) for factors in space.outcomes.factors])
    entry = uses[space.entry_outcomes].argmax()
    state = int(np.searchsorted(space.first_entries[space.first_rows], entry, side="right")) - 1
    return f"{space.outcomes.places[distribution]}: in state {printable(space.states[state])}"


def _by_row(rows: Rows, by_entry: Iterable[Value]) -> Rows:
    items = iter(by_entry)
    return {number: [next(items) for _ in row] for number, row in rows.items()}


def _product(factors: Factors, rows: Rows) -> Value:
    if len(factors) == 1:
        return rows[factors[0][0]][factors[0][1]]
    values = [mpq(1), *(rows[n][k] for n, k in factors)]
    if UncertainNumber in map(type, values) and any(map(is_symbolic, values)):
        raise InputError("an interval or a rounded number cannot be multiplied by an open constant")
    return operate("*", values)
