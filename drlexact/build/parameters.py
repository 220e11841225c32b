"""Parameters in a model as a reader finds it: their ranges, their values, and expressions."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np

from drlexact.build.columns import Column, coded
from drlexact.build.expressions import NAME, RationalExpression
from drlexact.build.rewards import reward_places
from drlexact.build.source import Options, Source
from drlexact.build.table import RewardColumns, Table
from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import InputError, Message, Option, located, quoted, unknown
from drlexact.exact.coded import Coded
from drlexact.inputs.assignments import assignments
from drlexact.inputs.frames import is_list
from drlexact.inputs.numbers import Number, parameter, parse
from drlexact.results.wording import cell

Ranges = Mapping[str, tuple[Fraction, Fraction]]
# As users give them: keyed by a name or a SymPy symbol, or as the text "p=0:1,q=1/2:1".
RangesLike = str | Mapping[Any, Sequence[Number]]
_INFINITE = ("inf", "infinity", "oo", "∞")


class OpenParametersError(InputError):
    """A parametric model was opened as an ordinary one, with no value for some parameter."""


def read_ranges(ranges: RangesLike) -> Ranges:
    """The open interval of each parameter, checked."""
    found = {}
    with located("ranges"):
        for name, ends in assignments(ranges, "parameter").items():
            if not NAME.fullmatch(name):
                raise InputError(f"expected a name such as p, found {quoted(name)}")
            ends = ends.split(":") if isinstance(ends, str) else ends
            if not is_list(ends) or len(ends) != 2:
                raise InputError(f"{name}: expected a lower and an upper end")
            if any(str(end).strip().lstrip("+-.").lower() in _INFINITE for end in ends):
                raise InputError(
                    f"{name}: a range must be bounded; give a large end, or reach every positive "
                    f"value by writing {name}/(1-{name}) for it, with 0 < {name} < 1"
                )
            low, high = (parameter(name, end) for end in ends)
            if low >= high:
                raise InputError(f"{name}: {cell(low)} is not below {cell(high)}")
            found[name] = low, high
        if not found:
            raise InputError("no parameter is given")
    return found


def read_values(values: str | Mapping[Any, Any] | None, ranges: Ranges) -> dict[str, Fraction]:
    """Values for some of the parameters, each of which must lie inside its range."""
    found = {}
    for name, number in assignments(values or {}, "parameter").items():
        if name not in ranges:
            raise unknown("parameter", name, ranges)
        found[name], (low, high) = parameter(name, number), ranges[name]
        if not low < found[name] < high:
            raise InputError(
                f"{name} = {cell(found[name])} is outside the range "
                f"{cell(low)} < {name} < {cell(high)}"
            )
    return found


def with_values(source: Source, checked: Mapping[str, Any], options: Options) -> Source:
    """The ordinary model at `options.constants`. The `checked` ranges may be unbounded."""
    values = read_values(options.constants, checked)
    if missing := [name for name in checked if name not in values]:
        raise OpenParametersError(
            "this model is parametric: give ",
            Option("constants", ",".join(f"{name}=…" for name in missing)),
            ", or ask about the whole range with `regions` (in Python, `load_parametric` opens it)",
        )
    read, value = expression_reader(checked, options.literal), evaluator(values)

    def evaluated(table: Table) -> Table:
        return with_numbers(with_expressions(table, read), value)

    return replace(
        source,
        table=evaluated(source.table),
        rewards=source.rewards and changed_structures(source.table, source.rewards, evaluated),
        advisor=advisor_with_numbers(source.advisor, lambda number: value(read(number))),
    )


def changed_structures(
    table: Table,
    structures: Mapping[str, Callable[[], RewardColumns]],
    change: Callable[[Table], Table],
) -> dict[str, Callable[[], RewardColumns]]:
    """The reward structures of `table`, with their numbers changed as `change` does its own."""

    def changed(name: str) -> RewardColumns:
        own = structures[name]()
        alone = change(replace(table.with_rewards(own), probabilities=(), notes=list(own.notes)))
        return alone.rewards._replace(notes=alone.notes)

    return {name: partial(changed, name) for name in structures}


def instantiated_advisor(choices: Any, options: Options) -> Any:
    """An advisor from a file of its own, whose expressions take values from `options.constants`."""
    if not options.constants:
        return choices
    values = {}
    for name, number in assignments(options.constants, "parameter").items():
        with suppress(InputError):  # A constant of PRISM or JANI may be no number, such as `true`.
            values[name] = parameter(name, number)
    read, value = expression_reader(values, options.literal), evaluator(values)
    return advisor_with_numbers(choices, lambda number: value(read(number)))


def expression_reader(parameters: Collection[str], literal: bool) -> Callable[[Any], Any]:
    """A function that parses a text or a SymPy formula, and leaves numbers be."""

    @cache
    def read_text(text: str) -> str | RationalExpression:
        try:
            parse(text)
        except InputError:
            return RationalExpression.parse(text, parameters, literal=literal)
        return text

    @cache
    def read_formula(formula: Any) -> Any:
        if formula.is_Number and not (literal and formula.is_Float):
            return formula
        return read_text(_with_every_digit(formula) if literal else str(formula))

    def read(number: Any) -> Any:
        if isinstance(number, str):
            return read_text(number)
        if getattr(number, "is_scalar", False) is True:  # That is how SymPy marks a formula.
            return read_formula(number)
        if isinstance(number, UncertainNumber) or (
            type(number) in (list, tuple) and len(number) == 2
        ):
            raise InputError(
                "a model with parameters needs exact numbers, and this is an interval or may have "
                "been rounded; write a fraction, or for a decimal give ",
                Option("literal"),
            )
        parse(number)
        return number

    return read


def _with_every_digit(formula: Any) -> str:
    """SymPy prints 15 digits of a float, which can differ from the same float outside a formula."""
    import sympy

    doubles = (own for own in formula.atoms(sympy.Float) if own == sympy.Float(float(own)))
    return str(formula.xreplace({own: sympy.Symbol(f"({float(own)!r})") for own in doubles}))


def with_expressions(table: Table, read: Callable[[Any], Any]) -> Table:
    """A copy of `table` with its expressions parsed, and a note if one holds a rounded number."""
    readings: list[str] = []

    def noting(number: Any) -> Any:
        if isinstance(found := read(number), RationalExpression):
            readings.extend(found.readings)
        return found

    parsed = with_numbers(table, noting)
    if readings:
        note = f"rounded numbers in expressions were read as fractions ({readings[0]}); "
        parsed.notes.append(Message(note, Option("literal"), " takes them as written"))
    return parsed


def evaluator(values: Mapping[str, Fraction]) -> Callable[[Any], Any]:
    """A function that gives a `RationalExpression` its value, and leaves numbers be."""

    @cache
    def value(expression: RationalExpression) -> Fraction:
        try:
            return expression.evaluate(values, Fraction)
        except ZeroDivisionError:
            point = ", ".join(f"{name} = {cell(value)}" for name, value in values.items())
            raise InputError(f"{quoted(expression)} divides by zero at {point}") from None

    return lambda number: value(number) if isinstance(number, RationalExpression) else number


def with_numbers(table: Table, convert: Callable[[Any], Any]) -> Table:
    """A copy of `table` with each probability and reward converted. An error names its place."""

    def column(numbers: Column | None, place: Callable[[int], str]) -> Any:
        if numbers is None:
            return None
        written = coded(numbers)
        used, codes = np.unique(written.codes, return_inverse=True)
        converted = []
        for code in used.tolist():
            try:
                converted.append(convert(written.values[code]))
            except InputError:
                with located(place(int(np.argmax(written.codes == code)))):
                    raise
        return Coded(converted, codes)

    places = reward_places(table)
    return replace(
        table,
        probabilities=column(table.probabilities, table.entry_place),
        state_rewards=column(table.state_rewards, places["by_state"]),
        row_rewards=column(table.row_rewards, places["by_row"]),
        entry_rewards=column(table.entry_rewards, places["by_entry"]),
        notes=list(table.notes),
    )


def advisor_with_numbers(advisor: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy of an advisor, as written, with each probability converted."""

    def converted(state: object, choice: Any) -> Any:
        with located("advisor"), located("state", state):
            if isinstance(choice, Mapping):
                return {action: convert(chance) for action, chance in choice.items()}
            return list(map(convert, choice)) if isinstance(choice, list) else choice

    if isinstance(advisor, Mapping):
        return {state: converted(state, choice) for state, choice in advisor.items()}
    if isinstance(advisor, list):
        return [converted(position, choice) for position, choice in enumerate(advisor)]
    return advisor
