"""The entry point of the number rules, for the rows of a model, a class, an advisor or a prior."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.build.columns import Column, coded
from drlexact.build.number_rules import ends
from drlexact.build.number_rules.balancing import Balanced, balanced
from drlexact.build.number_rules.given import Parsed, Place, parsed
from drlexact.build.number_rules.readings import (
    ROUNDED_PLACES,
    Readings,
    printing_errors,
    read_numbers,
    rounds_simple_fraction,
    with_single_precision,
    zero_errors,
)
from drlexact.build.number_rules.row_sums import RowSums, residue_numbers, residues, row_sums
from drlexact.build.number_rules.spellings import Spellings, spellings_of
from drlexact.build.uncertain import LONG, UNRELATED, UncertainNumber, symbols_of
from drlexact.errors import InputError, Message, Option, located
from drlexact.exact.coded import Coded
from drlexact.exact.matrix import Matrix, gather, ratios, segment_sums, starts_of
from drlexact.exact.pooled import originals
from drlexact.exact.rationals import (
    Floats,
    Indices,
    Mask,
    Rationals,
    decimal_text,
    first_of,
    grouped,
    short_text,
)
from drlexact.inputs.numbers import LONG_DIGITS, Number
from drlexact.model.intervals import Intervals, RewardIntervals

_COUNTS = "counts of samples belong in a column named count, or in `from_samples`"
_ZERO_AND_ONE = spellings_of(coded([0, 1]), str)


@dataclass(frozen=True, eq=False)
class Draft:
    """Rows of probabilities as written, and the other numbers that are to be read along with them.

    Row r has the entries from `starts[r]` up to `starts[r + 1]`, and no row is empty. The functions
    name a row, an entry and an entry's outcome in messages, and `origin` names the whole.
    """

    probabilities: Column
    starts: Indices
    columns: Indices
    width: int
    row_place: Place
    entry_place: Place
    outcome_name: Place
    others: Sequence[Parsed] = ()
    normalize: bool = False
    origin: str = ""
    takes_intervals: bool = False
    repeats: Indices | None = None  # How many entries each stands for, if copies were left out.


@dataclass(frozen=True, eq=False)
class Amounts(Coded):
    """A column of other numbers as read, with the ends and the symbol of each value."""

    values: Rationals
    lower: Rationals
    upper: Rationals  # The same array as `lower`, if all are exact.
    symbols: Indices
    is_given: bool

    def numbers(self) -> Coded:
        """The column as intervals, for a reader that computes with them."""
        numbers = _intervals(self.lower, self.values, self.upper, self.symbols, self.is_given)
        return Coded(numbers, self.codes)


class Distributions(NamedTuple):
    """A draft as read, entry for entry."""

    matrix: Matrix  # The nominal rows. Each sums to exactly 1.
    intervals: Intervals | None  # None if all its probabilities are exact.
    others: list[Amounts]
    sizes: Floats  # About how large each probability was written.
    coarseness: float  # How coarsely decimals were rounded, judging by the rows' sums.
    notes: tuple[str, ...]

    def numbers(self) -> list[UncertainNumber]:
        """The probabilities as intervals, for a reader that computes with them."""
        values, own = self.matrix.entries(), self.intervals
        if own is None:
            return list(map(UncertainNumber.of, values))
        lower, upper = own.ends()
        symbols = np.zeros(len(values), dtype=np.int64) if own.symbols is None else own.symbols
        return _intervals(lower, values, upper, symbols, is_given=own.origin == "given")


def _intervals(
    lower: Rationals, values: Rationals, upper: Rationals, symbols: Indices, is_given: bool
) -> list[UncertainNumber]:
    return [
        UncertainNumber(least, value, most, LONG if symbol else UNRELATED, is_given)
        if least != most
        else UncertainNumber.of(value)
        for least, value, most, symbol in zip(lower, values, upper, symbols.tolist())
    ]


def read_distribution(numbers: Iterable[Number]) -> tuple[list[mpq], tuple[str, ...]]:
    """One distribution on its own, and the notes on how it was read."""
    (read,) = read_drafts([_one_row(numbers)])
    return read.matrix.entries().tolist(), read.notes


def read_amounts(
    columns: Sequence[Parsed], coarseness: float, *, literal: bool = False
) -> tuple[list[Amounts], tuple[str, ...]]:
    """Rewards for a model whose probabilities have been read, and the notes on how they were."""
    draft = replace(_one_row([1]), others=columns)
    (read,) = read_drafts([draft], literal=literal, coarseness=coarseness)
    return read.others, read.notes


def _one_row(numbers: Iterable[Number]) -> Draft:
    column = coded(list(numbers))
    if not (size := len(column)):
        raise InputError("there are no probabilities")
    places = (lambda _: "", lambda entry: f"probability {entry + 1}", lambda k: f"outcome {k + 1}")
    return Draft(column, np.array([0, size]), np.arange(size), size, *places)


def read_drafts(
    drafts: Sequence[Draft], *, literal: bool = False, coarseness: float = 0.0
) -> list[Distributions]:
    """Read drafts together, so that a number has one reading in all of them.

    `coarseness` is that of the model, if the drafts are its advisors or its rewards.
    """
    shorter, images = zip(*map(_without_copies, drafts))
    return list(map(_with_copies, _read(shorter, literal, coarseness), images))


def _without_copies(draft: Draft) -> tuple[Draft, Indices | None]:
    """Equal rows get equal readings, so one will do. Also gives which stands for each row."""
    column, starts = coded(draft.probabilities), draft.starts
    rows = Matrix(starts, draft.columns, column.codes, np.ones_like(starts[1:]), draft.width)
    if (found := originals(rows)) is None:
        return replace(draft, probabilities=column), None
    entries, starts = gather(starts, found.rows)
    shorter = replace(
        draft,
        probabilities=column[entries],
        starts=starts,
        columns=draft.columns[entries],
        row_place=lambda row: draft.row_place(found.rows[row]),
        entry_place=lambda entry: draft.entry_place(entries[entry]),
        outcome_name=lambda entry: draft.outcome_name(entries[entry]),
        repeats=np.repeat(np.bincount(found.images), np.diff(starts)),
    )
    return shorter, found.images


def _with_copies(read: Distributions, images: Indices | None) -> Distributions:
    if images is None:
        return read
    return read._replace(
        matrix=read.matrix.take(images),
        intervals=read.intervals and read.intervals.rearranged(images, np.zeros_like(images)),
        sizes=read.sizes[gather(read.matrix.starts, images)[0]],
    )


def _read(drafts: Sequence[Draft], literal: bool, coarseness: float) -> list[Distributions]:
    pool = _Pool(drafts, literal)
    stated = pool.set_intervals_aside()
    if not literal:
        pool.numbers = with_single_precision(pool.numbers, pool.codes, pool.starts)
    dropped = pool.codes[:0] if literal else residues(pool.numbers, pool.codes, pool.starts)
    residue_notes = pool.drop(dropped)
    numbers, codes, starts = pool.numbers, pool.codes, pool.starts
    if (entry := first_of((numbers.tops < 0)[codes])) is not None:
        cause = f"the probability {short_text(numbers.value(codes[entry]))} is negative"
        raise pool.error(int(np.searchsorted(starts, entry, side="right")) - 1, cause)
    sums = row_sums(numbers, codes, starts, pool.columns, literal=literal)
    to_divide = sums.is_missing & ~sums.is_rounded
    pool.require_sums_of_one(to_divide)
    matrix, readings = sums.matrix, Readings.as_written(numbers)
    is_telling = (numbers.digits >= LONG_DIGITS) | (numbers.places >= ROUNDED_PLACES)
    if not (is_telling.any() or drafts[0].others):  # An advisor of 0.9, 0.1, 0.0 was typed by hand.
        coarseness = 0.0
    coarseness = max(coarseness, float(sums.errors.max()))
    if not literal and (coarseness or is_telling.any() or numbers.epsilons.any()):
        entries, bounds = gather(starts, np.flatnonzero(sums.is_rounded & ~sums.has_floats))
        readings = read_numbers(numbers, coarseness, (codes[entries], bounds))
        # A reward that looks like the residue of a subtraction may stand for 0.
        is_residue = residue_numbers(numbers)[0] & ~pool.is_probability
        readings.radii[is_residue] = 1.001 * np.abs(numbers.sizes[is_residue])
    if matrix is None or readings.is_changed.any():
        tops, bottoms = readings.tops[codes], readings.bottoms[codes]
        matrix = Matrix.from_ratios(starts, pool.columns, tops, bottoms, 0)
    is_off, nominal, intervals = np.zeros(len(to_divide), dtype=bool), matrix, None
    zeros = zero_errors(numbers, coarseness) * pool.is_probability * (not literal)
    is_plain = not (readings.radii.any() or readings.is_changed.any() or zeros.any())
    if sums.is_missing.any() or sums.has_floats.any() or not is_plain:
        found = balanced(matrix, numbers, codes, readings.radii[codes], to_divide)
        nominal, is_off = found.matrix, found.is_off
        noise = printing_errors(numbers) * (readings.radii > 0)
        readings = readings._replace(radii=readings.radii + noise)
        radii = _if_completed(numbers, codes, matrix, found.radii + noise[codes], sums)
        radii = _beside_zeros(numbers, codes, matrix, radii, zeros)
        if not literal and radii.any():
            intervals = _rounding(pool, matrix, found._replace(radii=radii), to_divide)

    def part(index: int) -> Distributions:
        draft, rows, (own, *others) = drafts[index], pool.rows[index], pool.spans[index]
        changes = _changes(numbers, readings, slice(own.start, (own, *others)[-1].stop))
        if (is_off & ~to_divide)[rows].any():
            changes.append("rows that miss 1 by rounding were made to sum to 1")
        notes = [Message("; ".join(changes), "; ", Option("literal"), " takes them as written")]
        notes = notes if changes else []
        if draft.takes_intervals and to_divide[rows].any() and (numbers.bottoms[own] == 1).all():
            notes.append(Message(f"whole numbers were taken as exact weights; {_COUNTS}"))
        written = pool.probabilities[index]
        own_rows, own_intervals = pool.rows_of(index, nominal), pool.intervals_of(index, intervals)
        if written.intervals:
            chances = _amounts(numbers, readings, own, written)
            with located(draft.origin):
                own_rows, own_intervals = _with_stated_rows(
                    draft, stated[rows], chances, own_rows, own_intervals
                )
        return Distributions(
            own_rows,
            own_intervals and ends.settled(own_intervals, own_rows),
            [_amounts(numbers, readings, *column) for column in zip(others, draft.others)],
            numbers.sizes[own][written.codes],
            coarseness,
            (*residue_notes.get(index, ()), *notes),
        )

    return list(map(part, range(len(drafts))))


def _beside_zeros(
    numbers: Spellings, codes: Indices, rows: Matrix, radii: Floats, zeros: Floats
) -> Floats:
    """The radii by entry, where a zero may be positive and the decimals beside it must give way."""
    if not zeros.any():
        return radii
    widest = np.maximum.reduceat(zeros[codes], rows.starts[:-1])[rows.rows]
    return np.maximum(radii, np.minimum(numbers.half_digits[codes], widest))


def _if_completed(
    numbers: Spellings, codes: Indices, rows: Matrix, radii: Floats, sums: RowSums
) -> Floats:
    """The radii by entry, where any decimal may have been chosen to make its row sum to 1.

    That is so beside a number such as 0.333, and for all decimals if no row misses 1.
    """
    firsts, owners = rows.starts[:-1], rows.rows
    is_simple = rounds_simple_fraction(numbers)[codes] & (radii > 0)
    is_tidy = ~sums.has_floats & (not sums.is_missing.any())
    errors = radii * ((is_simple & ~sums.is_missing[owners]) | is_tidy[owners])
    if not errors.any():
        return radii
    has_simple = np.logical_or.reduceat(is_simple, firsts)[owners]
    gives_way = (radii > 0) | (has_simple & (numbers.places[codes] >= ROUNDED_PLACES))
    others = np.minimum(np.add.reduceat(errors, firsts)[owners] - errors, numbers.sizes[codes] / 2)
    return np.maximum(radii, others * gives_way)


def _rounding(pool: "_Pool", read: Matrix, found: Balanced, to_divide: Mask) -> Intervals:
    """The intervals round the rows as they are `read`, or as they were divided."""
    radii, symbols, moves = found.radii, pool.symbols(), found.moves
    centres, owners = read, read.rows
    if pool.may_divide.any():
        sums = np.add.reduceat(pool.numbers.sizes[pool.codes], read.starts[:-1])
        centres = ends.chosen_rows(to_divide, found.matrix, read)
        # A quotient depends on its whole row, so equal weights need equal quotients too.
        is_vague = np.logical_or.reduceat((radii > 0) & (symbols == 0), read.starts[:-1])
        is_weight = pool.may_divide[owners]
        symbols = np.where(is_weight & is_vague[owners], 0, symbols)
        moves = np.where(to_divide[owners], ratios(centres.weights, centres.scales[owners]), moves)
        radii = np.where(is_weight, ends.normalized_radii(centres, radii, sums), radii)
    # The nominal model must be a possible one, so numbers that it has moved apart are not equal.
    if len(
        moved := np.flatnonzero((moves != 0) & (symbols > 0) & (np.bincount(symbols)[symbols] > 1))
    ):
        kinds = grouped(moves[moved])[1] * (symbols.max() + 1) + symbols[moved]
        symbols[moved] = symbols.max() + 1 + grouped(kinds)[1]
    return ends.around(centres, radii, symbols)


def _with_stated_rows(
    draft: Draft,
    is_stated: Mask,
    chances: Amounts,
    nominal: Matrix,
    rounding: Intervals | None,
) -> tuple[Matrix, Intervals]:
    """The rows and their intervals, once those that hold intervals are put back."""
    stated = ends.between(nominal, chances.lower, chances.upper, chances.symbols, chances.codes)
    others = rounding or Intervals.exact(nominal, stated.rewards)
    intervals = ends.chosen_intervals(is_stated, stated, others)
    if (row := first_of(intervals.impossible_rows())) is not None:
        with located(draft.row_place(row)):
            raise _no_distribution(list(chances.numbers()[nominal.rows == row]))
    if chances.is_given:
        return ends.central(intervals), replace(intervals, origin="given", symbols=None)
    values = Matrix.from_codes(nominal.starts, nominal.columns, chances.codes, chances.values, 0)
    nominal = ends.chosen_rows(is_stated, replace(values, width=nominal.width), nominal)
    if (is_off := segment_sums(nominal.weights, nominal.starts) != nominal.scales).any():
        nominal = ends.chosen_rows(is_off, ends.central(intervals), nominal)
    return nominal, intervals


def _no_distribution(row: list[UncertainNumber]) -> InputError:
    for number in row:
        if number.lower < 0:
            return InputError(f"the lower end {short_text(number.lower)} is negative")
    least, most = sum(number.lower for number in row), sum(number.upper for number in row)
    cause = f"lower ends sum to {short_text(least)}, more" if least > 1 else ""
    cause = cause or f"upper ends sum to {short_text(most)}, less"
    return InputError(f"the intervals hold no distribution: their {cause} than 1")


def _changes(numbers: Spellings, readings: Readings, span: slice) -> list[str]:
    if (changed := first_of(readings.is_changed[span])) is None:
        return []
    written, read = numbers.value(span.start + changed), readings.value(span.start + changed)
    example = f"{decimal_text(written, 20)} as {short_text(read)}"
    return [f"rounded numbers were read as fractions ({example})"]


def _amounts(numbers: Spellings, readings: Readings, span: slice, column: Parsed) -> Amounts:
    own = readings.take(span)
    values = own.values()
    lower, upper = own.ends(values)
    symbols = np.zeros(len(values), dtype=np.int64)
    if lower is not upper:
        symbols = numbers.take(span).symbols()
    if column.intervals:
        places, intervals = list(column.intervals), list(column.intervals.values())
        lower, upper, stated = lower.copy(), upper.copy(), symbols_of(intervals)
        lower[places] = [interval.lower for interval in intervals]
        upper[places] = [interval.upper for interval in intervals]
        symbols[places] = (stated > 0) * (stated + symbols.max())
    return Amounts(values, column.codes, lower, upper, symbols, column.is_given)


def _probabilities(draft: Draft, literal: bool) -> Parsed:
    if draft.takes_intervals:
        return parsed(draft.probabilities, draft.entry_place, literal=literal)
    column = coded(draft.probabilities)
    return Parsed(spellings_of(column, draft.entry_place), column.codes, {})


class _Pool:
    """The numbers and rows of several drafts, end to end. Numbers 0 and 1 are zero and one."""

    def __init__(self, drafts: Sequence[Draft], literal: bool) -> None:
        self._drafts = drafts
        parts = [_ZERO_AND_ONE]
        self.probabilities: list[Parsed] = []  # For each draft.
        self.spans: list[list[slice]] = []  # For each draft, where each column's numbers are.
        stop = 2
        for draft in drafts:
            self.spans.append([])
            with located(draft.origin):
                self.probabilities.append(_probabilities(draft, literal))
            for column in (self.probabilities[-1], *draft.others):
                parts.append(column.spellings)
                self.spans[-1].append(slice(stop, stop := stop + len(column.spellings.sizes)))
        self.numbers = Spellings.joined(parts)
        self.is_probability = np.zeros(stop, dtype=bool)
        for spans in self.spans:
            self.is_probability[spans[0]] = True
        self.codes = np.concatenate(
            [own.codes + spans[0].start for own, spans in zip(self.probabilities, self.spans)]
        )
        self.columns, self.starts = drafts[0].columns, drafts[0].starts
        if len(drafts) > 1:
            self.columns = np.concatenate([draft.columns for draft in drafts])
            self.starts = starts_of(np.concatenate([np.diff(draft.starts) for draft in drafts]))
        self._first_rows = starts_of(np.array([len(draft.starts) - 1 for draft in drafts]))
        self.rows = [slice(*bounds) for bounds in pairwise(self._first_rows.tolist())]
        self.may_divide = np.repeat([d.normalize for d in drafts], np.diff(self._first_rows))

    def set_intervals_aside(self) -> Mask:
        """Make the rows that hold intervals certain, since their sums tell nothing. Give them."""
        is_interval = np.zeros(len(self.is_probability), dtype=bool)
        for own, spans in zip(self.probabilities, self.spans):
            is_interval[spans[0]][list(own.intervals)] = True
        if not is_interval.any():
            return np.zeros(len(self.may_divide), dtype=bool)
        is_stated = np.logical_or.reduceat(is_interval[self.codes], self.starts[:-1])
        self.codes[np.repeat(is_stated, np.diff(self.starts))] = 0
        self.codes[self.starts[:-1][is_stated]] = 1
        return is_stated

    def symbols(self) -> Indices:
        """By entry. Those of different drafts are never compared."""
        symbols = np.zeros(len(self.is_probability), dtype=np.int64)
        for own, *_ in self.spans:
            symbols[own] = self.numbers.take(own).symbols()
        return symbols[self.codes]

    def _entries(self, index: int) -> slice:
        return slice(self.starts[self.rows[index].start], self.starts[self.rows[index].stop])

    def rows_of(self, index: int, matrix: Matrix) -> Matrix:
        """One draft's part of a matrix for all."""
        draft, weights = self._drafts[index], matrix.weights[self._entries(index)]
        scales = matrix.scales[self.rows[index]]
        return Matrix(draft.starts, draft.columns, weights, scales, draft.width)

    def intervals_of(self, index: int, intervals: Intervals | None) -> Intervals | None:
        if intervals is None or intervals.symbols is None:
            return None
        return replace(
            intervals,
            lower=self.rows_of(index, intervals.lower),
            upper=intervals.upper[self._entries(index)],
            rewards=RewardIntervals.exact(intervals.rewards.lower[self.rows[index]]),
            symbols=intervals.symbols[self._entries(index)],
        )

    def error(self, row: int, *cause: object) -> InputError:
        index = int(np.searchsorted(self._first_rows, row, side="right")) - 1
        draft = self._drafts[index]
        places = (draft.origin, draft.row_place(row - self.rows[index].start))
        return InputError(*(f"{place}: " for place in places if place), *cause)

    def drop(self, entries: Indices) -> dict[int, list[str]]:
        """Make these entries 0. This gives a note for each draft that loses some."""
        first_entries = self.starts[self._first_rows]
        owners = np.searchsorted(first_entries, entries, side="right") - 1
        notes = {}
        for index, first, count in zip(*np.unique(owners, return_index=True, return_counts=True)):
            draft, entry = self._drafts[index], int(entries[first] - first_entries[index])
            if draft.repeats is not None:
                count = draft.repeats[entries[owners == index] - first_entries[index]].sum()
            size = decimal_text(self.numbers.value(self.codes[entries[first]]), 3)
            notes[int(index)] = [
                f"{draft.entry_place(entry)}: {size} for {draft.outcome_name(entry)} is left over "
                "from a subtraction in floats, and was read as 0"
                + (f", as were {count - 1:,} more like it" if count > 1 else "")
            ]
        self.codes[entries] = 0
        return notes

    def require_sums_of_one(self, is_off: np.ndarray) -> None:
        """Refuse the first of these rows that cannot, or may not, be divided by its sum."""
        if not is_off.any():
            return
        can_divide = np.logical_or.reduceat((self.numbers.tops != 0)[self.codes], self.starts[:-1])
        if (row := first_of(is_off & ~(self.may_divide & can_divide))) is not None:
            own = self.codes[self.starts[row] : self.starts[row + 1]].tolist()
            total = sum(map(self.numbers.value, own))
            advice = ("; for weights, give ", Option("normalize"), f"; {_COUNTS}") if total else ()
            raise self.error(row, f"the probabilities sum to {short_text(total)}, not 1", *advice)
