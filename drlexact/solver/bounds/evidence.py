"""Proofs of the bounds and verdicts, as steps for the rules of a certificate's checker.

The comparisons say which verdicts to aim for, and from which anchors. Each bound is then found anew
from what the judge has accepted so far, so a step that it refuses costs only what rests on it.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from drlexact.exact.rationals import Indices, Mask, Rationals, objects
from drlexact.solver.bounds.box import Box
from drlexact.solver.bounds.comparison import RowComparison, exits, followed_roots, sides
from drlexact.solver.bounds.corners import Extreme
from drlexact.solver.bounds.fixed_point import zeros
from drlexact.solver.bounds.frames import SIDES, Range, Term, anchored, extended
from drlexact.solver.bounds.gains import staying_gains
from drlexact.solver.bounds.orders import Padded, Twins
from drlexact.solver.bounds.symbols import twins
from drlexact.solver.bounds.values import Totals, ValueBounds
from drlexact.solver.solution import solve

_DEDUCTIONS = 16  # Each verdict may lead to others. This is the most rounds of that for one frame.
_SPLITTING_ROUNDS = 64


class Judge(Protocol):
    """See `checker.Deduction`. States and rows have the numbers of the box."""

    order: int
    possible: set[int]
    tied: set[int]
    tied_before: set[int]
    unpaid: Collection[int]
    earlier: dict[int, dict[int, Any]]
    blocks: Any
    twins: Any
    rise: Any

    def accepts(self, rule: str, *arguments: Any) -> bool: ...

    def misfits(self, rule: str, *arguments: Any) -> Collection[int]:
        """The states at which a bound fails. If there are none, it is accepted."""


class Advocate:
    """Offers a judge the steps that prove what the comparisons found."""

    def __init__(self, judge: Judge, box: Box, values: ValueBounds, known_twins: Twins) -> None:
        self._judge, self._box, self._values, self._twins = judge, box, values, known_twins
        self._unit = values.scale.one
        self._twinned = (0, 0)  # The numbers of rows and of blocks when twins were last sought.

    def show_gains(self, found: RowComparison, padded: Padded) -> None:
        """The bounds on the gain, the traps and the safe rows."""
        values, states = self._values, np.arange(self._box.size)
        for side in SIDES:
            bound, rows = values.outer(side)
            if bound is None:
                self._show_extreme_gains(side, values.extreme(side))
            else:
                self._use(staying_gains(values.box.take(rows), values.scale, side).potential)
                self._bound(side, states, bound, rows)
        self._show_exact_gains(found.is_exact_state, padded)
        staying = staying_gains(values.box, values.scale, 1)
        self._use(staying.potential)
        term = replace(found.term, staying=lambda: Range(self._absolute().lower, *staying[:2]))
        self._show(found, term)

    def _show_extreme_gains(self, side: int, extreme: Extreme) -> None:
        solution, states = solve(extreme.model), np.arange(self._box.size)
        self._use(zeros(len(states)))
        if not self._bound(side, states, solution.state_gains * self._unit, extreme.policy):
            self._use(solution.term(1) * self._unit)
            self._bound(side, states, solution.state_gains * self._unit, extreme.policy)

    def _show_exact_gains(self, is_exact: Mask, padded: Padded) -> None:
        """Where all possible models have the nominal gain, and the bounds do not show it yet."""
        rise, gains = self._judge.rise, padded.nominal.gains.expanded()
        states = [s for s in np.flatnonzero(is_exact).tolist() if rise(1, s) != -rise(-1, s)]
        if states:
            lasting = np.intersect1d(self._box.owners[self._values.lasting_rows], states)
            is_needed = np.isin(np.arange(self._box.size), lasting)
            self._use(padded.term(1, is_needed, anchored=False).expanded() * is_needed * self._unit)
            for side in SIDES:
                self._bound(side, np.array(states), gains * self._unit, padded.policy)

    def show_totals(self, side: int, totals: Totals, policy: Indices) -> bool:
        """Whether all the finite ones were accepted."""
        self._use(zeros(self._box.size))
        return self._totals(side, totals, policy)

    def show_extreme_totals(self, side: int, totals: Totals) -> None:
        """The same where they are those of an extreme model, whose gain must then be exact too."""
        self._show_extreme_gains(side, extreme := self._values.extreme(side, total=True))
        if not self.show_totals(side, totals, extreme.policy):
            solution = solve(extreme.model)  # Rewards cancel round a cycle.
            self._use((solution.term(2) - solution.term(1)) * self._unit)
            self._totals(side, totals, extreme.policy)

    def _totals(self, side: int, totals: Totals, policy: Indices) -> bool:
        states = np.flatnonzero(np.abs(totals) != math.inf).tolist()
        units = zeros(self._box.size)
        units[states] = totals[states] * self._unit
        states += [s for s in range(len(totals), self._box.size) if not self._judge.rise(side, s)]
        return self._fit("total", side, np.array(states, dtype=int), units, policy)

    def show_later(
        self, comparisons: Iterable[RowComparison], is_content: Callable[[], bool]
    ) -> None:
        judge, box, scale = self._judge, self._box, self._values.scale
        rewards = Range.between(*(scale.rounded(box.rewards(side), side) for side in SIDES))
        self._show_twins()
        for found in comparisons:
            if is_content() or not judge.accepts("next_order"):
                return
            self._use(zeros(box.size))
            amounts = rewards.minus(
                self._range(lambda side, s: judge.earlier[side][s]).at(box.graph.sources)
            )
            amounts.put(
                np.flatnonzero(np.isin(box.graph.sources, list(judge.unpaid))), Range.zero(1)
            )
            is_free = ~box.some((amounts.lower != 0) | (amounts.upper != 0) | ~amounts.is_bounded)
            term = replace(found.term, amounts=amounts, is_free=is_free)
            absolute = extended(box, term, self._sides(found), found.policy, self._absolute())
            for side in SIDES:
                self._bound(
                    side, np.flatnonzero(absolute.is_bounded), absolute.end(side), found.policy
                )
            self._show(found, term)
            self._show_twins()

    def _show(self, found: RowComparison, term: Term) -> None:
        """The verdicts of one order."""
        box = self._box
        rows = self._rows(self._judge.tied_before & self._judge.possible) & term.is_free
        for states in _groups(box.take(np.flatnonzero(rows)).sure_components()):
            if len(states) > 1:
                self._judge.accepts("cycle", states.tolist())
        self._deduce(found, term)
        for anchors in found.anchors:
            if not self._wanted(found).any():
                break
            frame = anchored(
                box, term, self._absolute(), self._sides(found), anchors, self._blocks()
            )
            for states in _groups(np.where(frame.values.is_bounded, anchors, -1)):
                for side in SIDES:
                    self._bound(
                        side, states, frame.values.end(side), found.policy, anchors[states[0]]
                    )
            self._deduce(found, term)
        self._show_followers(found, term)

    def _deduce(self, found: RowComparison, term: Term) -> None:
        judge, states = self._judge, np.arange(self._box.size)
        for _ in range(_DEDUCTIONS):
            before = self._progress()
            possible, blocks = self._rows(judge.possible), self._blocks()
            fit = possible & self._rows(judge.tied_before)
            own = found.leaders(states, fit).tolist()
            shared = found.leaders(blocks, fit & exits(self._box, term, blocks)).tolist()
            for row in np.flatnonzero(self._wanted(found)).tolist():
                rivals = [None, *({own[row], shared[row]} - {-1, row})]
                if not found.possible[row]:
                    any(judge.accepts("loses", row, rival) for rival in rivals)
            for row in np.flatnonzero(self._wanted(found) & found.tied).tolist():
                steps = [
                    ("ties", rival) for rival in (None, *({own[row], shared[row]} - {-1, row}))
                ]
                steps += [("best", False)] * (own[row] == row) + [("best", True)] * (
                    shared[row] == row
                )
                any(judge.accepts(rule, row, argument) for rule, argument in steps)
            if not self._wanted(found).any():
                return
            self._show_followers(found, term)
            self._show_twins()
            if self._progress() == before:
                return

    def _show_followers(self, found: RowComparison, term: Term) -> None:
        blocks, possible = self._blocks(), self._rows(self._judge.possible)
        roots = followed_roots(self._box, term, self._absolute(), possible, blocks)
        for states in _groups(np.where(blocks[roots] != blocks, blocks[roots], -1)):
            for side in SIDES:
                self._bound(side, states, zeros(len(blocks)), found.policy, roots[states[0]])

    def _show_twins(self) -> None:
        judge, hint = self._judge, self._twins.blocks
        if self._twinned == (size := (len(judge.possible), int(hint.max()))):
            return
        self._twinned, rows = size, np.flatnonzero(self._rows(judge.possible))
        groups = _groups(twins(self._box.take(rows), hint, _SPLITTING_ROUNDS)[0])
        pairs = [[state, int(own[0])] for own in groups for state in own[1:].tolist()]
        if any(judge.twins.of[state] != judge.twins.of[other] for state, other in pairs):
            judge.accepts("twin", pairs)

    def _use(self, potential: Rationals) -> None:
        states = np.flatnonzero(potential != 0)
        self._judge.accepts("potential", dict(zip(states.tolist(), potential[states])))

    def _bound(
        self, side: int, states: Indices, values: NDArray[Any], policy: Indices, anchor: Any = None
    ) -> bool:
        """What the judge knows already is restated only from an anchor, for comparisons."""
        anchor, values = None if anchor is None else int(anchor), values.copy()
        known = objects(self._judge.rise(side, state, anchor) for state in states.tolist())
        is_new = side * values[states] < known
        values[states[~is_new]] = side * known[~is_new]
        states = states[is_new] if anchor is None else states
        return self._fit("bound", side, states, values, policy, anchor)

    def _fit(
        self,
        rule: str,
        side: int,
        states: Indices,
        values: NDArray[Any],
        policy: Indices,
        *rest: Any,
    ) -> bool:
        """Whether the values hold in all these states. If not, they are kept where they do."""
        judge, box, is_whole = self._judge, self._box, True
        chosen = (
            policy[self._rows(judge.possible & judge.tied_before)[policy]]
            if side < 0
            else policy[:0]
        )
        while len(states):
            ceiling = dict(zip(states.tolist(), side * values[states]))
            followed = chosen[np.isin(box.owners[chosen], states)]
            if not (misfits := judge.misfits(rule, side, ceiling, followed.tolist(), *rest)):
                break
            is_used = np.isin(box.owners, np.setdiff1d(states, box.owners[followed]))
            rows = np.union1d(np.flatnonzero(is_used & self._rows(judge.possible)), followed)
            is_lost = box.take(rows).reaching(np.isin(np.arange(box.size), list(misfits)))
            states, is_whole = states[~is_lost[states]], False
        return is_whole

    def _wanted(self, found: RowComparison) -> Mask:
        """The rows on which the comparison has a verdict, and the judge has none."""
        return self._rows(self._judge.possible - self._judge.tied) & ~found.open

    def _progress(self) -> tuple[int, ...]:
        judge = self._judge
        return len(judge.possible), len(judge.tied), len(judge.blocks.members)

    def _rows(self, rows: set[int]) -> Mask:
        return np.isin(np.arange(len(self._box)), list(rows))

    def _sides(self, found: RowComparison) -> dict[int, Mask]:
        possible, tied = map(self._rows, (self._judge.possible, self._judge.tied_before))
        return sides(self._box, possible, tied, found.policy)

    def _blocks(self) -> Indices:
        of: Mapping[int, int] = self._judge.blocks.of
        return np.array([of[state] for state in range(self._box.size)])

    def _absolute(self) -> Range:
        return self._range(self._judge.rise)

    def _range(self, most: Callable[[int, int], Any]) -> Range:
        """From bounds on side·x, by side and state."""
        ends = [objects(most(side, state) for state in range(self._box.size)) for side in SIDES]
        is_bounded = (ends[0] != math.inf) & (ends[1] != math.inf)
        lower, upper = (objects(map(math.ceil, np.where(is_bounded, own, 0))) for own in ends)
        return Range(-lower, upper, is_bounded)


def _groups(labels: Indices) -> list[Indices]:
    """The states that share each label but −1."""
    states = np.flatnonzero(labels >= 0)
    states = states[np.argsort(labels[states], kind="stable")]
    groups = np.split(states, np.flatnonzero(np.diff(labels[states])) + 1)
    return [group for group in groups if len(group)]
