"""Counting the outcomes of each state-action pair."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from drlexact.build.gym.episodes import StepOutcome
from drlexact.build.samples.records import RecordedAmounts, RecordedSteps
from drlexact.exact.coded import Coded, ranked
from drlexact.exact.matrix import owners_of, segment_sums
from drlexact.exact.rationals import Floats, Indices, Mask


class Earnings(NamedTuple):
    """A reward or a cost, by outcome. Amounts that are equal as doubles count as equal.

    Attributes:
        written: That of one record, as written.
        totals: The sum over all records, in floats.
    """

    written: Coded
    least: Floats
    most: Floats
    totals: Floats


@dataclass(frozen=True, eq=False)
class Tally:
    """The different outcomes of each pair that was tried, in the order of states and actions.

    Pair k has the outcomes from `first_outcomes[k]` up to `first_outcomes[k + 1]`. The arrays
    `sources`, `choices` and `hidden` are by pair, and the others by outcome. `hidden` counts the
    further steps whose outcome the log does not show.
    """

    states: dict[str, Any]
    actions: list[str]
    starts: dict[int, int]
    sources: Indices
    choices: Indices
    hidden: Indices
    first_outcomes: Indices
    targets: Indices
    ends: Mask
    counts: Indices
    earnings: dict[str, Earnings]
    notes: list[str]

    @cached_property
    def pairs(self) -> Indices:
        """The pair of each outcome."""
        return owners_of(self.first_outcomes)

    @cached_property
    def trials(self) -> Indices:
        """The number of records of each pair."""
        return segment_sums(self.counts, self.first_outcomes)

    def rows(self) -> dict[str, dict[str, list[StepOutcome]]]:
        """The outcomes by state and action, with counts in place of probabilities."""
        names, bounds = list(self.states), self.first_outcomes.tolist()
        rewards = next((own.written for own in self.earnings.values()), [0] * len(self.counts))
        targets = Coded(names, self.targets)
        outcomes = list(
            map(StepOutcome, self.counts.tolist(), targets, rewards, self.ends.tolist())
        )
        rows: dict[str, dict[str, list[StepOutcome]]] = {name: {} for name in names}
        for pair, (state, action) in enumerate(zip(self.sources.tolist(), self.choices.tolist())):
            rows[names[state]][self.actions[action]] = outcomes[bounds[pair] : bounds[pair + 1]]
        return rows

    def start_counts(self) -> dict[str, int]:
        """How often each state was the first. A start that never varies is taken as certain."""
        names, is_drawn = list(self.states), len(self.starts) > 1
        return {names[state]: count if is_drawn else 1 for state, count in self.starts.items()}


def tally_of(steps: RecordedSteps, *, holds: bool) -> Tally:
    """If an end `holds` its last reward, ends with different rewards are different outcomes."""
    pairs = steps.sources * len(steps.actions) + steps.choices
    keys = _within(pairs, 2 * steps.targets + steps.ends)
    if holds and steps.amounts:
        last_rewards = next(iter(steps.amounts.values())).sizes * steps.ends
        keys = _within(keys, np.unique(last_rewards, return_inverse=True)[1])
    examples = np.zeros(keys.max() + 1, dtype=np.int64)
    examples[keys] = np.arange(len(keys))
    counts = np.zeros(len(examples), dtype=np.int64)
    np.add.at(counts, keys, steps.counts)
    kept = np.flatnonzero(~_is_after_the_end(steps, examples))
    notes = list(steps.notes)
    if late := int(counts.sum() - counts[kept].sum()):
        notes.append(f"{late:,} records of states in which every episode has ended were left out")
    chosen = examples[kept]
    firsts = np.flatnonzero(np.diff(pairs[chosen], prepend=-1))

    def earnings(amounts: RecordedAmounts) -> Earnings:
        least, most = amounts.sizes[examples], amounts.sizes[examples]
        np.minimum.at(least, keys, amounts.sizes)
        np.maximum.at(most, keys, amounts.sizes)
        totals = np.bincount(keys, amounts.sizes * steps.counts).astype(float)
        return Earnings(amounts.written[chosen], least[kept], most[kept], totals[kept])

    return Tally(
        steps.states,
        steps.actions,
        steps.starts,
        steps.sources[chosen[firsts]],
        steps.choices[chosen[firsts]],
        np.array([steps.hidden[pair] for pair in pairs[chosen[firsts]].tolist()], dtype=np.int64),
        np.append(firsts, len(chosen)),
        steps.targets[chosen],
        steps.ends[chosen],
        counts[kept],
        {name: earnings(amounts) for name, amounts in steps.amounts.items()},
        notes,
    )


def _within(first: Indices, second: Indices) -> Indices:
    """The rank of each pair of numbers among the different pairs."""
    return ranked(ranked(first)[1] * (int(second.max()) + 1) + second)[1]


def _is_after_the_end(steps: RecordedSteps, examples: Indices) -> Mask:
    """Which of these steps leave a state that is entered only by ending an episode."""
    sources, targets, ends = steps.sources[examples], steps.targets[examples], steps.ends[examples]
    is_end = np.bincount(targets[ends], minlength=len(steps.states)) > 0
    is_end[list(steps.starts)] = False
    is_late = np.zeros(len(examples), dtype=bool)
    while True:
        goes_on = np.bincount(targets[~ends & ~is_late], minlength=len(is_end)) > 0
        if np.array_equal(is_late, is_late := (is_end & ~goes_on)[sources]):
            return is_late
