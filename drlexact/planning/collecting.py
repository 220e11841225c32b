"""Advice on which samples to collect next. It is an estimate in floats, and proves nothing.

To first order, an error in one row moves a value by the number of times that the row is taken,
times the change that the error makes in one step. That product ranks the rows.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.sparse import diags_array, eye_array

from drlexact.errors import InputError, Option
from drlexact.exact.linear.inverses import factorize
from drlexact.exact.matrix import ratios, segment_sums
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Floats, Mask, Rationals, size_of
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.planning.figures import best_answers
from drlexact.planning.scope import ModelResult
from drlexact.results.rendering import ResultTable
from drlexact.results.result import plain
from drlexact.results.wording import cell, counted
from drlexact.solver.solution import FloatProcess
from drlexact.solver.verdicts import row_verdicts

_HORIZON = 1000  # Runs are followed for about this many steps, unless a deadline comes first.
_ROUNDS = 50
_SMALLEST_SHARE = 1e-4


class Wanted(NamedTuple):
    """A state-action pair of which more samples would help.

    Attributes:
        action: None in a state that has never been left, where any action would do.
        records: How many samples it has.
        bounds_share: Its estimated share of the width of the bounds from the start.
        verdict_share: Its estimated share of what keeps actions undecided.
    """

    state: str
    action: str | None
    records: int
    bounds_share: float
    verdict_share: float


@dataclass(frozen=True, repr=False, eq=False)
class Collection(ModelResult):
    """What to sample next. The order and the shares are advice, and are not proved.

    Attributes:
        pairs: The most useful first.
        untried: For each state that has been left, the actions that were tried only elsewhere.
    """

    pairs: list[Wanted]
    untried: dict[str, list[str]]
    _mdp: MDP

    def _json(self) -> dict[str, object]:
        pairs = [plain(pair._asdict()) for pair in self.pairs]
        return {"advice": True, "pairs": pairs, "untried": self.untried}

    def _summary(self) -> list[str]:
        view = row_view(self._mdp)
        undecided = counted(int(row_verdicts(view).undecided.sum()), "action is", "actions are")
        return [
            f"From {cell(view.states[view.start])} the best {view.objective.answer_noun} is "
            f"{cell(best_answers(view).shown(view.start))}; {undecided} undecided.",
            "The order below is advice: its shares are estimates, and are not proved.",
        ]

    def tables(self) -> list[ResultTable]:
        def pairs() -> Iterable[tuple[object, ...]]:
            for state, action, records, *shares in self.pairs:
                yield state, action or "(any)", records, *(f"{share:.1%}" for share in shares)

        header = ("state", "action", "records", "of the bounds", "of the undecided")
        untried = ("state", "actions never tried")
        return [
            ResultTable("Pairs to sample, most useful first", header, pairs, len(self.pairs)),
            ResultTable("Never tried", untried, self.untried.items, len(self.untried)),
        ]


def collect(mdp: MDP) -> Collection:
    """The state-action pairs whose samples most limit the verdicts, and the bounds from the start.

    The confidence holds whatever is collected, so a log may be extended by this advice and read
    again, any number of times.

    Args:
        mdp: A model from samples.

    Returns:
        The `Collection`.

    >>> import drlexact as dx
    >>> log = {"ill": {"pill": {"well": 600, "gone": 400}, "rest": {"well": 5, "gone": 5}}}
    >>> collect(dx.from_samples(log, reach="well", avoid="gone")).pairs[0][:3]
    ('ill', 'rest', 10)
    """
    view = row_view(mdp)
    if not view.is_sampled:
        cause = "this model does not come from samples; give a log, or a simulator with "
        raise InputError(cause, Option("samples"))
    assert view.intervals and view.intervals.trials is not None
    trials, verdicts, influence = view.intervals.trials, row_verdicts(view), _Influence(view)
    is_open = view.per_state(np.logical_or, verdicts.undecided)
    for_bounds = influence.from_states(np.arange(len(is_open)) == view.start, ~verdicts.traps)
    for_verdicts = influence.from_states(is_open, ~verdicts.traps)
    scores = for_bounds + for_verdicts
    pairs = [
        Wanted(
            view.states[view.row_states[row]],
            view.row_actions[row] if trials[row] else None,
            int(trials[row]),
            *(round(float(shares[row]), 4) for shares in (for_bounds, for_verdicts)),
        )
        for row in np.argsort(-scores, kind="stable").tolist()
        if scores[row] >= _SMALLEST_SHARE * scores.max() > 0
    ]
    return Collection(pairs, _untried(view), mdp)


def _untried(view: RowView) -> dict[str, list[str]]:
    """For each state of a sampled model that was left, the actions that only other states have."""
    states = np.flatnonzero(view.choosing_states).tolist()
    tried = {action for state in states for action in view.actions_of(state)}
    actions = [action for action in view.actions if action in tried]
    return {
        view.states[state]: [action for action in actions if action not in own]
        for state in states
        if len(own := set(view.actions_of(state))) < len(actions)
    }


class _Influence:
    """How much each row's intervals matter, judging by the nominal model's discounted values."""

    def __init__(self, view: RowView) -> None:
        own, deadline = view.intervals, view.objective.deadline
        assert own and own.unseen is not None
        steps = deadline.allowance + 2 if deadline and deadline.structure is None else _HORIZON
        ending = 1 / float(min(steps, _HORIZON))
        process = FloatProcess(view.matrix.floats, view.first_rows, ending)
        rewards = _floats(view.row_rewards)
        *_, (self._policy, values) = islice(process.iterate(rewards, view.first_rows[:-1]), _ROUNDS)
        lower, rows = own.lower, own.lower.rows
        earned = own.rewards if own.rewards.by_entry else own.rewards.taken(rows)
        least, most = _floats(earned.lower), _floats(earned.upper)
        after = (least + most) / 2 + (1 - ending) * values[lower.columns]
        spreads = np.abs(after - (rewards + process.moves @ values)[rows])
        widths = ratios(own.upper - lower.weights, lower.scales[rows])
        chances = own.upper_matrix.floats.data
        unseen = ratios(own.unseen, lower.scales)
        by_entry = widths * spreads + chances * (most - least)
        widest = (most.max() - least.min()) / ending
        self._doubts = segment_sums(by_entry, lower.starts) + unseen * widest
        # A run that meets an unseen outcome is followed no further.
        self._view, self._moves = view, diags_array(1 - unseen) @ process.moves
        self._system = factorize(eye_array(len(values)) - self._moves[self._policy])

    def from_states(self, starts: Mask, candidates: Mask) -> Floats:
        """By row, its share of the doubt about runs from the `starts`.

        A run follows the best policy, but may once take any other of the `candidates`.
        """
        view = self._view
        is_rival = candidates.copy()
        is_rival[self._policy] = False
        visits = self._visits(starts.astype(float))
        detours = np.minimum(visits, 1)[view.row_states] * is_rival
        uses: Floats = detours.copy()
        uses[self._policy] = visits + self._visits(self._moves.T @ detours) / max(detours.sum(), 1)
        doubts = uses * self._doubts
        return doubts / doubts.sum() if doubts.any() else doubts

    def _visits(self, starts: Floats) -> Floats:
        return np.maximum(self._system.solve(starts, "T"), 0)


def _floats(values: Rationals) -> Floats:
    pooled = Pooled.regathered(values)
    return np.array(list(map(size_of, pooled.values)))[pooled.codes]
