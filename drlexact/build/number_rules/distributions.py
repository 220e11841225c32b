"""The entry point of the number rules, for the rows of a model, a class, an advisor or a prior."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.build.columns import coded
from drlexact.build.number_rules.balancing import balanced
from drlexact.build.number_rules.readings import Readings, read_numbers, with_single_precision
from drlexact.build.number_rules.row_sums import residue_numbers, residues, row_sums
from drlexact.build.number_rules.spellings import Spellings, spellings_of
from drlexact.errors import InputError, Message, Option, located
from drlexact.exact.coded import Coded
from drlexact.exact.matrix import Matrix, gather, starts_of
from drlexact.exact.rationals import (
    Floats,
    Indices,
    Rationals,
    decimal_text,
    first_of,
    objects,
    short_text,
)
from drlexact.model.numbers import LONG_DIGITS, Number

Place = Callable[[int], str]
_ZERO = spellings_of(coded([0]), str)


class Parsed(NamedTuple):
    """A column of numbers that are not probabilities. Number k is the spelling `codes[k]`."""

    spellings: Spellings
    codes: Indices


@dataclass(frozen=True, eq=False)
class Draft:
    """Rows of probabilities as written, and the other numbers that are to be read along with them.

    Row r has the entries from `starts[r]` up to `starts[r + 1]`, and no row is empty. The functions
    name a row, an entry and an entry's outcome in messages, and `origin` names the whole.
    """

    probabilities: Coded
    starts: Indices
    columns: Indices
    width: int
    row_place: Place
    entry_place: Place
    outcome_name: Place
    others: Sequence[Parsed] = ()
    normalize: bool = False
    origin: str = ""


@dataclass(frozen=True, eq=False)
class Amounts(Coded):
    """A column of other numbers as read, with the radius of each value."""

    values: Rationals
    radii: Floats


class Distributions(NamedTuple):
    """A draft as read."""

    matrix: Matrix  # Entry for entry as in the draft. Each row sums to exactly 1.
    radii: Floats | None  # For each entry; None if all numbers that were read together are exact.
    others: list[Amounts]
    sizes: Floats  # About how large each spelling of a probability is.
    coarseness: float  # How coarsely decimals were rounded, judging by the rows' sums.
    notes: tuple[str, ...]


def read_distribution(
    numbers: Iterable[Number], *, literal: bool = False
) -> tuple[list[mpq], tuple[str, ...]]:
    """One distribution on its own, and the notes on how it was read."""
    (read,) = read_drafts([_one_row(numbers)], literal=literal)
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
    pool = _Pool(drafts)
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
    matrix, radii, readings = sums.matrix, None, Readings.as_written(numbers)
    is_off = np.zeros(len(to_divide), dtype=bool)
    coarseness = max(coarseness, float(sums.errors.max()))
    is_long = (numbers.digits >= LONG_DIGITS) | (numbers.epsilons > 0)
    if not literal and (coarseness or is_long.any()):
        entries, bounds = gather(starts, np.flatnonzero(sums.is_rounded & ~sums.has_floats))
        readings = read_numbers(numbers, coarseness, codes[entries], bounds)
        # A reward that looks like the residue of a subtraction may stand for 0.
        is_residue = residue_numbers(numbers)[0]
        readings.radii[is_residue] = np.abs(numbers.sizes[is_residue])
    if matrix is None or readings.is_changed.any():
        tops, bottoms = readings.tops[codes], readings.bottoms[codes]
        matrix = Matrix.from_ratios(starts, pool.columns, tops, bottoms, 0)
    if sums.is_missing.any() or sums.has_floats.any() or readings.is_changed.any():
        matrix, radii, is_off = balanced(
            matrix, numbers.sizes, codes, readings.radii[codes], to_divide
        )
    elif readings.radii.any():
        radii = readings.radii[codes]
    if radii is not None and not (radii.any() or readings.radii.any()):
        radii = None

    def part(index: int) -> Distributions:
        draft, rows, (own, *others) = drafts[index], pool.rows[index], pool.spans[index]
        entries = slice(starts[rows.start], starts[rows.stop])
        changes = _changes(numbers, readings, slice(own.start, (own, *others)[-1].stop))
        if (is_off & ~to_divide)[rows].any():
            changes.append("rows that miss 1 by rounding were made to sum to 1")
        notes = [Message("; ".join(changes), "; ", Option("literal"), " takes them as written")]
        return Distributions(
            replace(
                matrix,
                starts=draft.starts,
                columns=draft.columns,
                weights=matrix.weights[entries],
                scales=matrix.scales[rows],
                width=draft.width,
            ),
            None if radii is None else radii[entries],
            [_amounts(readings, span, column) for span, column in zip(others, draft.others)],
            numbers.sizes[own],
            coarseness,
            (*residue_notes.get(index, ()), *(notes if changes else ())),
        )

    return list(map(part, range(len(drafts))))


def _changes(numbers: Spellings, readings: Readings, span: slice) -> list[str]:
    if (changed := first_of(readings.is_changed[span])) is None:
        return []
    written, read = numbers.value(span.start + changed), readings.value(span.start + changed)
    example = f"{decimal_text(written, 20)} as {short_text(read)}"
    return [f"rounded numbers were read as fractions ({example})"]


def _amounts(readings: Readings, span: slice, column: Parsed) -> Amounts:
    values = objects(map(mpq, readings.tops[span].tolist(), readings.bottoms[span].tolist()))
    return Amounts(values, column.codes, readings.radii[span])


class _Pool:
    """The numbers and rows of several drafts, end to end. Number 0 is zero."""

    def __init__(self, drafts: Sequence[Draft]) -> None:
        self._drafts = drafts
        parts = [_ZERO]
        self.spans: list[list[slice]] = []  # For each draft, where each column's numbers are.
        stop = 1
        for draft in drafts:
            self.spans.append([])
            with located(draft.origin):
                probabilities = spellings_of(draft.probabilities, draft.entry_place)
            for spellings in (probabilities, *(other.spellings for other in draft.others)):
                parts.append(spellings)
                self.spans[-1].append(slice(stop, stop := stop + len(spellings.sizes)))
        self.numbers = Spellings.joined(parts)
        self.codes = np.concatenate(
            [draft.probabilities.codes + spans[0].start for draft, spans in zip(drafts, self.spans)]
        )
        self.columns, self.starts = drafts[0].columns, drafts[0].starts
        if len(drafts) > 1:
            self.columns = np.concatenate([draft.columns for draft in drafts])
            self.starts = starts_of(np.concatenate([np.diff(draft.starts) for draft in drafts]))
        self._first_rows = starts_of(np.array([len(draft.starts) - 1 for draft in drafts]))
        self.rows = [slice(*bounds) for bounds in pairwise(self._first_rows.tolist())]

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
        may_divide = np.repeat([d.normalize for d in self._drafts], np.diff(self._first_rows))
        can_divide = np.logical_or.reduceat((self.numbers.tops != 0)[self.codes], self.starts[:-1])
        if (row := first_of(is_off & ~(may_divide & can_divide))) is not None:
            own = self.codes[self.starts[row] : self.starts[row + 1]].tolist()
            total = sum(map(self.numbers.value, own))
            advice = ("; for counts or weights, give ", Option("normalize")) if total else ()
            raise self.error(row, f"the probabilities sum to {short_text(total)}, not 1", *advice)
