"""The options of `regret`, checked and shared out among the hypotheses."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import cast

from drlexact.errors import InputError, LimitError, Option, unknown
from drlexact.learning import defaults
from drlexact.learning.chain.work import allowed_work
from drlexact.learning.regret.one_hypothesis import FLAGS, Figure
from drlexact.model.numbers import Number, count, enclosure_width

MAX_COUNT = 1000


@dataclass(frozen=True)
class Request:
    """What to compute for each hypothesis, and with how many nodes and how much work at most."""

    figures: frozenset[Figure]
    width: Fraction
    highest_count: int
    nodes: float
    work: float


def request_for(
    hypotheses: int,
    width: Number,
    budget: Number | None,
    effort: Number,
    only: Iterable[Figure] | str | None,
    max_delegations: Number | None,
) -> Request:
    """Check the options of `regret`, for a class of this many hypotheses."""
    names = only.split(",") if isinstance(only, str) else FLAGS if only is None else only
    figures = {"regret", *(str(name).strip().removeprefix("mean_") for name in names)}
    for name in sorted(figures - set(FLAGS)):
        raise unknown("figure", name, FLAGS)
    if max_delegations is not None and "delegations_exceed" not in figures:
        cause = " has no effect unless ", Option("only"), " names delegations_exceed"
        raise InputError(Option("max_delegations"), *cause)
    nodes, work = math.inf, allowed_work(effort) / hypotheses
    if budget is not None:
        if work != allowed_work(1) / hypotheses:
            raise InputError("give ", Option("budget"), " or ", Option("effort"), ", not both")
        nodes, work = count("budget", budget, 1), math.inf
    asked = cast(frozenset[Figure], frozenset(figures))
    return Request(asked, enclosure_width(width), highest_count(max_delegations), nodes, work)


def highest_count(max_delegations: Number | None) -> int:
    if max_delegations is None:
        return defaults.MAX_DELEGATIONS
    if (highest := count("max_delegations", max_delegations)) > MAX_COUNT:
        raise LimitError(f"Pr[D > K] is limited to K ≤ {MAX_COUNT:,}")
    return highest
