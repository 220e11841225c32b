"""From counts to a model with the observed frequencies, and a confidence interval round each."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from gmpy2 import mpq

from drlexact.build.columns import coded
from drlexact.build.gym.endings import ending_rules
from drlexact.build.gym.episodes import EpisodicTask, moves_of
from drlexact.build.gym.tasks import Task
from drlexact.build.samples.confidence import (
    MEAN_PART,
    OUTCOME_PART,
    UNSEEN_PART,
    chance_bounds,
    outcome_bounds,
    share_of_each,
    unseen_bounds,
)
from drlexact.build.samples.records import RecordedSteps, Records, transitions_of
from drlexact.build.samples.sampling import GRID, Sampling
from drlexact.build.samples.settings import Settings, read_settings
from drlexact.build.samples.tally import Earnings, Tally, tally_of
from drlexact.build.source import Options, Source
from drlexact.build.table import RewardColumns, Table
from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import InputError, Message, Option
from drlexact.exact.coded import Coded, ranked, zipped
from drlexact.exact.matrix import owners_of, segment_sums
from drlexact.exact.rationals import Indices, Mask, first_of, size_of
from drlexact.inputs.numbers import DOUBLE, SINGLE, parse
from drlexact.model.recording import Recording


def log_source(records: Records, options: Options) -> Source:
    """The model that a log shows, with the recorded policy as its advisor."""
    settings, steps = read_settings(options), transitions_of(records, options.initial)
    if not steps.ends.any():
        options.refuse("terminal")
    elif options.terminal is None:
        options = replace(options, terminal="absorb")
        if not options.conditions:
            cause = "nothing is earned after an episode has ended; see "
            steps.notes.append(Message(cause, Option("terminal")))
    tally = tally_for(steps, options)
    rows = tally.rows()
    recording = Recording(moves_of(rows, lambda outcome: (outcome.target, outcome.ends)))
    episodes = EpisodicTask(rows, tally.start_counts(), tally.states, recording)
    estimate = partial(estimated, tally, settings, has_policy=True)
    return Task(episodes, list(_likely_slips(tally)), estimate=estimate).source(options)


def _likely_slips(tally: Tally) -> Iterator[str]:
    if (tally.trials == 1).all():
        yield (
            "each pair has one record, which proves next to nothing; if these transitions are "
            "certain, add a column probability"
        )
    if np.isin(tally.targets[tally.ends], tally.targets[~tally.ends]).any():
        yield (
            "episodes end in states where others go on; if those ends are time limits, mark them "
            "in a column truncated"
        )


def tally_for(steps: RecordedSteps, options: Options) -> Tally:
    """The counts, with the outcomes told apart as far as what follows an episode needs."""
    endings = {ending for _, ending in ending_rules(options.terminal)}
    if "restart" in endings and len(steps.starts) > 1:
        raise InputError(
            "the episodes start in several states, and a restart from samples needs one; give ",
            Option("initial"),
        )
    return tally_of(steps, holds="hold" in endings)


def estimated(
    tally: Tally, settings: Settings, table: Table, *, has_policy: bool = False
) -> Source:
    """The model of a `table` that holds the counts of `tally` in place of probabilities."""
    if settings.reward_range and not tally.earnings:
        raise InputError(Option("reward_range"), " has no effect, as there are no rewards")
    table.actions = list(
        dict.fromkeys([*Coded(tally.actions, np.sort(tally.choices)), *table.row_actions])
    )
    table.costs = ["cost"] if "cost" in tally.earnings else []
    estimates = _Estimates(tally, table, settings)
    rewards = {name: partial(estimates.rewards, name) for name in tally.earnings}
    table.notes += tally.notes
    if settings.has_seen_all:
        table.notes.append("assumed: that every outcome of each pair that was tried has been seen")
    return Source(estimates.table(has_policy), rewards)


class _Estimates:
    """The intervals of a table in which the rows that were sampled still hold counts."""

    def __init__(self, tally: Tally, table: Table, settings: Settings) -> None:
        self._tally, self._table, self._settings = tally, table, settings
        self._starts = np.asarray(table.first_entries)
        self._owners, self._rows = owners_of(np.asarray(table.first_rows)), owners_of(self._starts)
        self._is_left = np.bincount(tally.sources, minlength=len(table.states)) > 0
        self._recorded = np.flatnonzero(self._is_left[self._owners[self._rows]])  # by outcome
        is_sampled = self._is_left.copy()
        is_sampled[table.initial] |= len(tally.starts) > 1
        counts = np.array(table.probabilities, dtype=np.int64)
        self._counts = counts * is_sampled[self._owners[self._rows]]
        self._shown = segment_sums(self._counts, self._starts)
        self._trials = self._shown.copy()
        self._trials[self._is_left[self._owners]] += tally.hidden
        # With a range, a pair's outcomes include its rewards unless those turn out to vary. The
        # bounds must hold for both ways to count.
        failure = (1 - settings.confidence) / (2 if settings.reward_range else 1)
        # The start has its part even if it has not varied, as the data decide whether it does.
        self._failure = share_of_each(failure, len(tally.sources) + 1)

    def table(self, has_policy: bool) -> Table:
        rows, is_unknown = self._rows, self._unknown_states()[self._owners]
        entries = np.flatnonzero(self._counts)
        kinds, unseen = np.diff(self._starts), GRID * is_unknown.astype(np.int64)
        counts, trials = self._counts[entries], self._trials[rows[entries]]
        if self._settings.has_seen_all:
            lower, upper = self._among_known(counts, trials, kinds[rows[entries]])
        else:
            tried = np.flatnonzero(self._trials)
            failure = self._failure * UNSEEN_PART
            unseen[tried] = unseen_bounds(kinds[tried], self._trials[tried], failure)
            lower, upper = outcome_bounds(counts, trials, self._failure * OUTCOME_PART)
            lower = np.where(counts == trials, GRID - unseen[rows[entries]], lower)
        ends = GRID * (1 - is_unknown[rows].astype(np.int64)), np.full(len(rows), GRID)
        ends[0][entries], ends[1][entries] = lower, upper
        # A hidden step may have had any outcome, so its pair keeps only the lower bounds.
        has_hidden = self._trials > self._shown
        ends[1][has_hidden[rows]] = GRID
        if not self._settings.has_seen_all:
            unseen[has_hidden] = GRID - segment_sums(ends[0], self._starts)[has_hidden]
        fractions = np.maximum(self._counts, 1), np.maximum(self._shown, 1)[rows]
        cases = zipped([Coded(*ranked(column)) for column in fractions])
        confidence, _, span = self._settings
        return replace(
            self._table,
            probabilities=Coded([mpq(*case) for case in cases.values], cases.codes),
            entry_rewards=None,
            sampling=Sampling(mpq(confidence), span, self._trials, unseen, has_policy, ends),
        )

    def _among_known(
        self, counts: Indices, trials: Indices, kinds: Indices
    ) -> tuple[Indices, Indices]:
        """With no other outcomes, each gets an equal part. Of two, one bound gives the other."""
        lower, upper = np.full(len(counts), GRID), np.full(len(counts), GRID)
        for size in ranked(kinds[kinds > 1])[0]:
            own, failure = kinds == size, self._failure * OUTCOME_PART / (size if size > 2 else 1)
            lower[own], upper[own] = chance_bounds(counts[own], trials[own], failure)
        return lower, upper

    def _unknown_states(self) -> Mask:
        """The states that are reached, are never left, and are not ends."""
        tally, is_reached = self._tally, np.zeros(len(self._table.states), dtype=bool)
        is_reached[: len(tally.states)] = True
        is_reached[tally.targets[tally.ends]] = False
        is_reached[[*tally.starts, *tally.targets[~tally.ends]]] = True
        return is_reached & ~self._is_left

    def rewards(self, name: str) -> RewardColumns:
        """Each outcome's reward. Where rewards vary, all outcomes of the pair get their mean."""
        tally, span = self._tally, self._settings.reward_range
        earnings, is_first = tally.earnings[name], name == next(iter(tally.earnings))
        # Only the first structure is carried on after an episode, by an end that holds it.
        numbers: list[Any] = (
            list(self._table.entry_rewards or ()) if is_first else [0] * len(self._rows)
        )
        for entry, number in zip(self._recorded.tolist(), earnings.written):
            numbers[entry] = number
        if span is None:
            return RewardColumns(by_entry=coded(numbers), notes=self._without_range(name, earnings))
        slack = SINGLE * max(abs(size_of(end)) for end in span)
        is_out = (earnings.least < size_of(span[0]) - slack) | (
            earnings.most > size_of(span[1]) + slack
        )
        if (outcome := first_of(is_out)) is not None:
            found = f"{earnings.least[outcome]:g} to {earnings.most[outcome]:g}"
            raise InputError(
                f"{self._place(outcome)}: the {name}s, {found}, are outside ",
                Option("reward_range"),
            )
        varies = np.any([own.least < own.most for own in tally.earnings.values()], axis=0)
        # A reward that has not varied yet is covered only by the bound on unseen outcomes.
        pairs = np.flatnonzero(np.bincount(tally.pairs[varies | self._settings.has_seen_all]))
        for pair, mean in zip(pairs.tolist(), self._means(earnings, pairs, span)):
            for entry in self._recorded[slice(*tally.first_outcomes[pair : pair + 2])].tolist():
                numbers[entry] = mean
        return RewardColumns(by_entry=coded(numbers))

    def _without_range(self, name: str, earnings: Earnings) -> list[str]:
        """Refuse rewards that vary, and give a note on what is assumed of the others."""
        if (outcome := first_of(earnings.least < earnings.most)) is not None:
            raise InputError(
                f"{self._place(outcome)}: the {name} of one transition varies, from "
                f"{earnings.least[outcome]:g} to {earnings.most[outcome]:g}; give the least and "
                "the greatest that are possible as ",
                Option("reward_range", "LOW:HIGH"),
            )
        if self._settings.has_seen_all and not self._unknown_states().any():
            return []
        cause = f"what was never seen is taken to have no {name} beyond those in the model; see "
        return [Message(cause, Option("reward_range"))]

    def _means(
        self, earnings: Earnings, pairs: Indices, span: tuple[mpq, mpq]
    ) -> list[UncertainNumber]:
        """Scaled to [0, 1], a sum of rewards obeys the same bounds as a number of successes."""
        (least, most), trials = span, self._tally.trials[pairs]
        totals = segment_sums(earnings.totals, self._tally.first_outcomes)[pairs].tolist()
        width, size = most - least, max(-least, most)
        means, successes = [], []
        for total, n in zip(totals, trials.tolist()):
            means.append(min(max(parse(total).intended() / n, least), most))
            error = size * (2 * mpq(SINGLE) + n * mpq(DOUBLE))  # of the floats, and of their sum
            low, high = (n * (means[-1] - least + shift) / width for shift in (-error, error))
            successes.append((max(math.floor(low), 0), min(math.ceil(high), n)))
        failure = self._failure * MEAN_PART / len(self._tally.earnings)
        fewest, greatest = np.array(successes, dtype=np.int64).reshape(-1, 2).T
        hidden = self._tally.hidden[pairs]
        lower = chance_bounds(fewest, trials + hidden, failure)[0]
        upper = chance_bounds(greatest + hidden, trials + hidden, failure)[1]
        return [
            UncertainNumber(least + width * mpq(low, GRID), mean, least + width * mpq(high, GRID))
            for low, mean, high in zip(lower.tolist(), means, upper.tolist())
        ]

    def _place(self, outcome: int) -> str:
        return self._table.entry_place(int(self._recorded[outcome]))
