"""Unfolds each hypothesis's chain in stages, until its figures are narrow or the budget ends.

The hypotheses take turns, so that an interruption finds a useful enclosure of the mean.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from operator import or_
from typing import cast

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, LimitError, Option, not_both, unknown
from drlexact.exact.enclosure import Enclosure
from drlexact.exact.rationals import Floats, Indices
from drlexact.inputs.numbers import Number, count, enclosure_width
from drlexact.learning import defaults
from drlexact.learning.chain.delegated_model import reward_span
from drlexact.learning.chain.future_bounds import FutureBounds
from drlexact.learning.chain.strategies import Strategy
from drlexact.learning.chain.unfolding import Unfolding
from drlexact.learning.chain.visits import Visits
from drlexact.learning.chain.work import DEFAULT_WORK, Budget, allowed_work
from drlexact.learning.regret.one_hypothesis import FLAGS, Figure, FigureProver, Performance
from drlexact.parallel import mapped
from drlexact.progress import announce
from drlexact.results.wording import cell

# A chain is unfolded whole, in the hope that it is finite, until it outgrows both of these.
WHOLE_NODES, WHOLE_BELIEFS = 12_000, 2_000
_FIRST_NODES = 1000
_STAGE = 16  # Each stage expands nodes that are up to this many times less likely than before.
_FIRST_REPORT = DEFAULT_WORK / 30  # After this work the regret is proved, in case of Ctrl-C.
# Each hypothesis under way holds its chain in memory. Their models have about this many entries.
_ENTRIES_AT_ONCE = 100_000
_PREVIEW_SHARE = 1 / 16  # of the budget, or of the default budget if that is less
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
            raise not_both("budget", "effort")
        nodes, work = count("budget", budget, 1), math.inf
    asked = cast(frozenset[Figure], frozenset(figures))
    return Request(asked, enclosure_width(width), highest_count(max_delegations), nodes, work)


def highest_count(max_delegations: Number | None) -> int:
    if max_delegations is None:
        return defaults.MAX_DELEGATIONS
    if (highest := count("max_delegations", max_delegations)) > MAX_COUNT:
        raise LimitError(f"Pr[D > K] is limited to K ≤ {MAX_COUNT:,}")
    return highest


def improving_figures(
    strategies: list[Strategy], request: Request, executor: Executor | None
) -> Iterator[list[list[Performance]]]:
    """The figures so far, by strategy and hypothesis. The last item is complete.

    Earlier items leave out the strategies that have not been started.
    """
    if executor is None:
        done: list[list[Performance]] = []
        for strategy in strategies:
            for parts in _in_turns(strategy, request):
                yield [*done, parts]
            done.append(parts)
        return
    # A worker reports only at the end of a job, so short jobs for the regret alone go first.
    truths = range(len(strategies[0].setting.hypotheses))
    work = _PREVIEW_SHARE * min(request.work, allowed_work(1) / len(truths))
    for asked in (replace(request, figures=frozenset({"regret"}), work=work), request):
        jobs = [(strategy, truth, asked) for strategy in strategies for truth in truths]
        finished = iter(mapped(_final_figures, jobs, executor))
        yield [[next(finished) for _ in truths] for _ in strategies]


def _in_turns(strategy: Strategy, request: Request) -> Iterator[list[Performance]]:
    """The figures of all hypotheses, each time that one of them has narrowed."""
    setting = strategy.setting
    truths = range(len(setting.hypotheses))
    widest = Enclosure(Fraction(0), reward_span(setting.hypotheses))
    parts = [_unstarted(widest, setting.policy(truth)) for truth in truths]
    at_once = _ENTRIES_AT_ONCE // len(setting.view.matrix.columns) + 1
    for first in truths[::at_once]:
        group = truths[first : first + at_once]
        turns = deque((truth, _Narrowing(strategy, truth, request).stages()) for truth in group)
        while turns:
            truth, stages = turns.popleft()
            if (part := next(stages, None)) is not None:
                parts[truth] = part
                turns.append((truth, stages))
                yield parts


def _unstarted(regret: Enclosure, policy: Mapping[str, str]) -> Performance:
    return Performance(regret, None, None, None, None, policy, 0, finite=False, within_width=False)


def _final_figures(job: tuple[Strategy, int, Request]) -> Performance:
    return deque(_Narrowing(*job).stages(), maxlen=1)[0]


class _Narrowing:
    """The chain of one strategy under one true hypothesis, unfolded in stages."""

    def __init__(self, strategy: Strategy, truth: int, request: Request) -> None:
        self._request, self._work = request, Budget(request.work)
        self._name = list(strategy.setting.hypotheses)[truth]
        asked = reduce(or_, (FLAGS[figure] for figure in request.figures))
        self._chain = Unfolding(FutureBounds(strategy, truth), asked, self._work)
        self._prover = FigureProver(self._chain, request.width, request.highest_count, self._work)

    def stages(self) -> Iterator[Performance]:
        """True figures that get narrower. Only the last is sure to have more than the regret."""
        request, chain = self._request, self._chain
        yield self._prover.performance({"regret"})[0]
        self._unfold_all(_FIRST_NODES)
        # The figures on delegations mostly narrow with the others, so at first only those steer.
        pursued = (
            request.figures - {"expected_delegations", "delegations_exceed"} or request.figures
        )
        aim, least, report = float(min(request.width, Fraction(1))) * 0.8, math.inf, _FIRST_REPORT
        while True:
            size = chain.size
            frontier, flows, unknown = self._weighed_frontier(pursued, aim)
            if unknown > aim and self._has_room():
                announce(f"{cell(self._name)}: {size:,} nodes, and a width of about {unknown:.2g}")
                # The unknown part falls a little more slowly than the least flow that is expanded.
                least = min(least, flows.max()) * max(1 / _STAGE, min(0.5, 0.4 * aim / unknown))
                chain.unfold(frontier, flows, least, min(request.nodes, 6 * size + 1))
                if self._work.spent > report and self._has_room():
                    yield self._prover.performance({"regret"})[0]
                    report = 3 * self._work.spent
                continue
            self._unfold_if_small()
            announce(f"{cell(self._name)}: proving the figures on {chain.size:,} nodes")
            performance, wide = self._prover.performance(request.figures)
            yield performance
            frontier = chain.frontier()
            if not self._has_room() or not self._prover.widths(frontier, wide).any():
                return
            if wide <= pursued:  # The floats that steer were wrong about how far to go.
                aim /= _STAGE
                self._unfold_all(2 * chain.size)
            pursued = frozenset(wide)

    def _has_room(self) -> bool:
        return self._chain.size < self._request.nodes and self._work.left > 0

    def _unfold_all(self, size: int) -> None:
        """Breadth first, up to `size` nodes."""
        frontier = self._chain.frontier()
        nodes = min(size, self._request.nodes)
        self._chain.unfold(frontier, np.zeros(len(frontier)), 0, nodes)

    def _unfold_if_small(self) -> None:
        chain = self._chain
        while self._has_room() and len(chain.frontier()):
            if chain.size >= WHOLE_NODES and len(chain.stepper.beliefs) >= WHOLE_BELIEFS:
                return
            self._unfold_all(max(WHOLE_NODES, chain.size * 5 // 4))

    def _weighed_frontier(
        self, figures: frozenset[Figure], aim: float
    ) -> tuple[Indices, Floats, float]:
        """The frontier that matters, the flow into each of its nodes, and the width they add."""
        frontier = self._chain.frontier()
        widths = self._prover.widths(frontier, figures)
        frontier, widths = frontier[widths > 0], widths[widths > 0]
        if not len(frontier) or not self._has_room():
            return frontier, widths, 0
        is_discounted = figures == {"regret"}
        chain = self._chain.edges().discounted if is_discounted else self._chain.undiscounted()
        inner = chain.leading_to(frontier)
        inner[frontier] = False
        accuracy = max(mpq(aim / widths.max()), mpq(1, 10**300)) / 1000
        flows = Visits(chain, inner, accuracy, self._work).guessed_arrivals()[frontier]
        return frontier, flows, float(flows @ widths)
