"""What the properties of PRISM and JANI share: the forms that are answered, and the refusals."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from gmpy2 import mpq

from drlexact.errors import CommandName, InputError, unknown
from drlexact.exact.rationals import short_text, to_fraction
from drlexact.model.objective import Deadline
from drlexact.prism.language.arithmetic import whole
from drlexact.prism.language.expressions import TRUE, Expression, apply, value_of
from drlexact.questions.properties import PRINTING_FILTERS, Inequality, Measure, Property

COMBINES = "it combines a value with something else, where it may only be compared with a number"
LTL = "it is a formula of LTL: its path is not one F, G, U or X between conditions on states"
NESTED = "it is nested: it has one property inside another"
PATHS_ONLY = "it is a formula of CTL, which asks about paths and not probabilities"
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
_OF_NUMBERS, _OF_TRUTHS = ("min", "max", "avg", "sum"), ("forall", "exists", "count")
_FILTERS = ("state", "first", *PRINTING_FILTERS, *_OF_NUMBERS, *_OF_TRUTHS)


class Bound(NamedTuple):
    """One side of a path's bounds, such as `<=3`. Without a reward `structure` it counts steps."""

    symbol: str
    limit: mpq
    structure: str | None = None


def rational_of(expression: Expression) -> mpq:
    """The value of a bound."""
    if not isinstance(value := value_of(expression.expect("number")), mpq):
        raise InputError("a bound must be a rational number that depends on no open constant")
    return value


def until(before: Expression, goal: Expression, minimize: bool) -> Measure[Expression]:
    forbidden = None if before is TRUE else apply("!", before)
    return Measure("reach", minimize, goal=goal, forbidden=forbidden)


def always(condition: Expression, minimize: bool) -> Measure[Expression]:
    return Measure("avoid", minimize, forbidden=apply("!", condition))


def next_step(goal: Expression, minimize: bool) -> Measure[Expression]:
    return Measure("instant", minimize, goal=goal, within=_after(1))


def instant(reward: str | None, step: mpq, minimize: bool) -> Measure[Expression]:
    return Measure("instant", minimize, reward=reward, within=_after(whole(_not_negative(step))))


def _after(steps: int) -> Deadline:
    return Deadline(Fraction(steps), is_instant=True)


def bounded(measure: Measure[Expression], bounds: Sequence[Bound]) -> Measure[Expression]:
    """The measure with a lower and an upper bound in steps, or with one bound on a reward."""
    for bound in bounds:
        _not_negative(bound.limit)
    if any(bound.structure is not None for bound in bounds):
        return _bounded_in_reward(measure, bounds)
    firsts = [whole(b.limit) + (b.symbol == ">") for b in bounds if b.symbol.startswith(">")]
    lasts = [whole(b.limit) - (b.symbol == "<") for b in bounds if b.symbol.startswith("<")]
    if (delay := max(firsts, default=0)) and not measure.is_probability:
        raise InputError("a total of rewards can have only an upper bound")
    if lasts and min(lasts) < delay:
        raise InputError("no step lies within its bounds")
    if delay and lasts and min(lasts) == delay and len(measure.ends) == 1:  # F=k or G=k
        goal = apply("!", *measure.ends) if measure.goal is None else measure.goal
        return Measure("instant", measure.minimize, goal=goal, within=_after(delay))
    within = Deadline(Fraction(min(lasts) - delay)) if lasts else None
    return replace(measure, delay=delay, within=within)


def _bounded_in_reward(
    measure: Measure[Expression], bounds: Sequence[Bound]
) -> Measure[Expression]:
    if len(bounds) > 1:
        raise InputError("it has several bounds, and one on a reward must stand alone")
    symbol, limit, structure = bounds[0]
    if not measure.is_probability and (measure.kind != "total" or symbol.startswith(">")):
        raise InputError("a bound on a reward goes with a probability, or as an upper one with C")
    if not limit and symbol == "<":
        raise InputError("no run lies within its bounds")
    if not limit and symbol == ">=":
        return measure
    allowance = Deadline(to_fraction(limit), structure, exclusive=symbol in ("<", ">="))
    if symbol.startswith("<"):
        return replace(measure, within=allowance)
    return replace(measure, after=allowance)


def _not_negative(limit: mpq) -> mpq:
    if limit < 0:
        raise InputError(f"a bound must be at least 0, not {short_text(limit)}")
    return limit


def compared(measure: Measure[Expression], symbol: str, bound: mpq) -> Measure[Expression]:
    if measure.comparison:
        raise InputError(COMBINES)
    if (measure.is_probability or (measure.goal and not measure.is_total)) and not 0 <= bound <= 1:
        raise InputError(f"it compares a probability with {short_text(bound)}")
    return replace(measure, comparison=Inequality(symbol, bound))


def multi(measures: Sequence[Measure[Expression]]) -> Property[Expression]:
    """One objective asks for a value within the bound of the other, or both have bounds."""
    if len(measures) > 2:
        raise InputError(f"it has {len(measures)} objectives, and at most two are answered")
    if len(measures) == 2 and not any(own.comparison for own in measures):
        raise InputError("it asks for a whole front, which ", CommandName("tradeoff"), " gives")
    return Property(tuple(map(_as_wish, measures)))


def _as_wish(measure: Measure[Expression]) -> Measure[Expression]:
    """In a multi, some policy must meet a bound, where elsewhere every policy must."""
    if measure.comparison is None:
        return measure
    if measure.comparison.symbol in ("=", "!="):
        raise InputError("an objective of a multi needs a bound on one side")
    return replace(measure, minimize=measure.comparison.symbol.startswith("<"))


def filtered(
    inner: Property[Expression], function: str, states: Expression | None
) -> Property[Expression]:
    if function not in _FILTERS:
        raise unknown("filter", function, _FILTERS)
    is_truth = all(own.comparison for own in inner.measures)
    if function in (_OF_NUMBERS if is_truth else _OF_TRUTHS):
        raise InputError(f"the filter {function} needs {'numbers' if is_truth else 'a comparison'}")
    return replace(inner, filter=function, states=states)
