"""What a log of an advisor's actions says about its sanity."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal, get_args

import numpy as np
from gmpy2 import mpq

from drlexact.build.samples.confidence import chance_bounds
from drlexact.build.samples.settings import DEFAULT_CONFIDENCE
from drlexact.exact.rationals import Indices, Mask
from drlexact.files.csv.header import Columns
from drlexact.files.logs import LogLike, read_log
from drlexact.inputs.numbers import Number, proportion
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.planning.by_state import marked_actions, marked_values
from drlexact.planning.phrases import undecided_lines, with_caveat
from drlexact.planning.scope import ModelResult
from drlexact.results.columns import ByState
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell, counted
from drlexact.safety.confidence import ConfidenceBounds
from drlexact.safety.losses import min_loss_lines, read_min_loss
from drlexact.safety.tolerance import tolerance_cost, with_cost
from drlexact.safety.violations import assured_chances, counted_states, surely_counted_states
from drlexact.solver.verdicts import (
    RowVerdicts,
    possibly_optimal_rows,
    row_verdicts,
    surely_optimal_rows,
)

GRID = 10**6  # Bounds are rounded outward to multiples of 1/GRID.
Finding = Literal["trap_taken", "too_rare", "undecided", "too_few", "unseen", "supported"]


@dataclass(frozen=True)
class StateSupport:
    """What the records of one state support.

    Attributes:
        visits: The number of records.
        finding: `"trap_taken"` if a record shows a trap, and `"undecided"` if one may.
            Otherwise it is about clause ii:
            `"supported"` if some optimal action has more than ε, `"too_rare"` if none has, and
            `"too_few"` if the records cannot tell. With no record it is `"unseen"`.
        trap_probability: Bounds on the probability that the advisor takes a trap here.
        optimal_probability: Bounds on the probability of its likeliest optimal action.
    """

    visits: int
    finding: Finding
    trap_probability: ConfidenceBounds
    optimal_probability: ConfidenceBounds


@dataclass(frozen=True, repr=False, eq=False)
class LogSanity(ModelResult):
    """A statistical report on a logged advisor. It is always falsy: no log can prove sanity.

    Attributes:
        sane: False if a trap is recorded, which is a proof; and otherwise None.
        confidence: The probability that all the bounds in `states` hold together.
        epsilon: The ε that was asked about, or None for any above 0.
        records: The number of records that were judged.
        trap_records: How often each trap action is recorded.
        undecided: The recorded actions that are proved neither safe nor traps.
        states: What the records support, in each state that has a choice of actions.
        unseen: Those of these states that have no record.
        min_loss: Only losses above this count.
        notes: What in the log was not read.
    """

    sane: Literal[False] | None
    confidence: Fraction = field()
    epsilon: Fraction | None
    records: int
    trap_records: ByState[Mapping[str, int]]
    undecided: ByState[list[str]]
    states: Mapping[str, StateSupport]
    unseen: list[str]
    min_loss: Fraction
    notes: tuple[str, ...] = field(compare=False)
    _mdp: MDP

    def __bool__(self) -> bool:
        return False

    def _json(self) -> dict[str, Any]:
        return {"statistical": True} | super()._json()

    def _summary(self) -> list[str]:
        findings = Counter(support.finding for support in self.states.values())
        at = "" if self.epsilon is None else f" at ε = {cell(self.epsilon)}"
        records = counted(self.records, "record")
        if self.trap_records:
            taken = sum(sum(counts.values()) for counts in self.trap_records.values())
            headline = f"The advisor is not sane: it takes a trap in {taken:,} of {records}."
        elif findings["too_rare"]:
            headline = (
                f"The log suggests that the advisor is not sane{at}: its optimal actions are too "
                f"rare in {counted(findings['too_rare'], 'state')}."
            )
        else:
            trap = "proved trap" if self.undecided else "trap"
            headline = f"There is no {trap} in {records}, but no log can prove an advisor sane."
        view = row_view(self._mdp)
        headline = with_cost(
            view, headline, self.min_loss, tolerance_cost(self._mdp, self.min_loss)
        )
        return [
            with_caveat(view, headline),
            f"The bounds are statistical, and hold together with confidence "
            f"{cell(self.confidence)}.",
            f"Of {counted(len(self.states), 'state')} with a choice, "
            f"{counted(findings['supported'], 'shows', 'show')} no trap and an optimal action "
            f"above {cell(self.epsilon or 0)}; "
            f"{counted(len(self.unseen), 'was', 'were')} never seen.",
            *min_loss_lines(self.min_loss),
            *undecided_lines(sum(map(len, self.undecided.values()))),
        ]

    def tables(self) -> list[ResultTable]:
        traps = [(s, *item) for s, counts in self.trap_records.items() for item in counts.items()]
        traps.sort(key=lambda trap: -trap[2])

        def states() -> Iterable[tuple[object, ...]]:
            for state, support in sorted(self.states.items(), key=lambda item: _rank(item[1])):
                finding = support.finding.replace("_", " ")
                bounds = support.trap_probability, support.optimal_probability
                yield state, support.visits, finding, *bounds

        header = ("state", "records", "finding", "any trap", "likeliest optimal action")
        return [
            ResultTable("Traps", ("state", "trap action", "records"), lambda: traps, len(traps)),
            ResultTable("States, worst first", header, states, len(self.states)),
        ]


def _rank(support: StateSupport) -> tuple[int, Fraction]:
    return get_args(Finding).index(support.finding), -support.trap_probability.upper


def check_log(
    mdp: MDP,
    log: LogLike,
    epsilon: Number | None = None,
    *,
    confidence: Number = DEFAULT_CONFIDENCE,
    reachable_only: bool = False,
    min_loss: Number = 0,
    log_columns: Columns | None = None,
) -> LogSanity:
    """What a log of an advisor's actions says about its ε-sanity.

    One recorded trap proves the advisor insane. All else is statistical: for each state, bounds on
    the probability of a trap and of the likeliest optimal action. They hold together at the stated
    confidence for a log of any length and any rule for ending it, provided that the advisor is
    stationary and that no record was dropped because of its action.

    Args:
        mdp: The model.
        log: (state, action) records; counts, as `{state: {action: n}}`, `{(state, action): n}` or
            an array by state and action; a data frame; or the path of a file with any of these.
        epsilon: ε, strictly between 0 and 1. By default, the question is whether any ε will do.
        confidence: The probability with which all the bounds must hold.
        reachable_only: Leave out the states to which no actions lead from the initial state.
        min_loss: Count an action as a trap only if it loses more than this.
        log_columns: What a table calls its columns, such as `"state=obs,count=n"`.

    Returns:
        The `LogSanity`.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> check_log(doors, [("s", "a"), ("s", "b")]).sane
    False
    >>> check_log(doors, {"s": {"a": 1000}}, "1/2").states["s"].trap_probability
    0 to 0.012133
    """
    view, least = row_view(mdp), read_min_loss(min_loss)
    view.require_endless("a verdict on a log")
    threshold = None if epsilon is None else proportion("epsilon", epsilon)
    level = proportion("confidence", confidence)
    counts, notes = read_log(log, view, log_columns)
    is_counted = counted_states(view, reachable_only)
    if strays := int(counts[~is_counted[view.row_states]].sum()):
        notes += (f"left out {counted(strays, 'record')} of states that nothing reaches",)
        counts = counts * is_counted[view.row_states]
    has_choice = is_counted & (np.diff(view.first_rows) > 1)
    verdicts, is_seen = row_verdicts(view, mpq(least)), counts > 0
    # A fault proves nothing in a state that only some possible models reach.
    is_proving = surely_counted_states(view, reachable_only)
    traps = verdicts.traps & is_proving[view.row_states]
    verdicts = RowVerdicts(traps, ~(verdicts.safe | traps))
    states = _supports(view, counts, has_choice, verdicts, threshold, 1 - level)
    return LogSanity(
        sane=False if (is_seen & verdicts.traps).any() else None,
        confidence=level,
        epsilon=threshold,
        records=int(counts.sum()),
        trap_records=marked_values(view, is_seen & verdicts.traps, counts.tolist().__getitem__),
        undecided=marked_actions(view, is_seen & verdicts.undecided),
        states=states,
        unseen=[state for state, support in states.items() if not support.visits],
        min_loss=least,
        notes=notes,
        _mdp=mdp,
    )


def _supports(
    view: RowView,
    counts: Indices,
    states: Mask,
    verdicts: RowVerdicts,
    epsilon: Fraction | None,
    failure: Fraction,
) -> dict[str, StateSupport]:
    """The bounds of each state. The chance of failure is shared equally by all the bounds.

    Their number must not depend on the log, so states that were never seen count too.
    """
    optimal, candidates = surely_optimal_rows(view), possibly_optimal_rows(view)
    has_trap, has_undecided = (view.per_state(np.logical_or, rows) for rows in verdicts)
    events = has_trap[states].sum() + has_undecided[states].sum()
    each = failure / max(int(events + candidates[states[view.row_states]].sum()), 1)
    visits = view.per_state(np.add, counts)
    trapped, doubted = (view.per_state(np.add, counts * rows) for rows in verdicts)
    trap_low, trap_high = chance_bounds(trapped, visits, each, GRID)
    if has_undecided.any():
        trap_high = chance_bounds(trapped + doubted, visits, each, GRID)[1]
    row_low, row_high = chance_bounds(counts, visits[view.row_states], each, GRID)
    # Where every action is optimal, the likeliest has at least an equal part of the probability.
    equal_part = view.per_state(np.logical_and, optimal) * (GRID // np.diff(view.first_rows))
    best_low = np.maximum(assured_chances(view, row_low, optimal, candidates), equal_part)
    best_high = np.maximum(view.per_state(np.maximum, row_high * candidates), best_low)
    shows_optimal = assured_chances(view, counts, optimal, candidates) > 0

    def support(state: int) -> StateSupport:
        best = _from_grid(best_low[state], best_high[state])
        finding: Finding = "too_few"
        if not visits[state]:
            finding = "unseen"
        elif trapped[state]:
            finding = "trap_taken"
        elif doubted[state]:
            finding = "undecided"
        elif best.lower > (epsilon or 0) or (epsilon is None and shows_optimal[state]):
            finding = "supported"
        elif best.upper <= (epsilon or 0):
            finding = "too_rare"
        any_trap = _from_grid(
            trap_low[state], trap_high[state] * (has_trap[state] | has_undecided[state])
        )
        return StateSupport(int(visits[state]), finding, any_trap, best)

    return {view.states[state]: support(state) for state in np.flatnonzero(states).tolist()}


def _from_grid(low: int, high: int) -> ConfidenceBounds:
    return ConfidenceBounds(Fraction(int(low), GRID), Fraction(int(high), GRID))
