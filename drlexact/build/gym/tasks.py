"""An environment as it was read, from which each question gets its model.

What follows the end of an episode can depend on the question: one about the goal ends the run
there, even if `terminal` would restart it. Such a model keeps its task, so that `ask` gives what
loading with that question would.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from drlexact.build.gym.cliff import OutcomeRewards, with_falls
from drlexact.build.gym.continuing import continuing_table
from drlexact.build.gym.endings import ending_rules
from drlexact.build.gym.episodes import EndStates, EpisodicTask
from drlexact.build.source import Options, Source
from drlexact.build.table import Table
from drlexact.build.worlds import read_worlds
from drlexact.model.world import World
from drlexact.questions.asking import Question


@dataclass(frozen=True)
class Task:
    """All that is known of an environment, whatever is asked.

    Attributes:
        episodes: Its moves.
        notes: What was assumed in reading it.
        grid: Its states as a grid, if it is one.
        cliff_rewards: For CliffWalking, the reward of each outcome before any wrapper changed it.
        keys: For a simulator, what predicates and advisors get for each state after loading.
        has_rewards: Whether the rewards were recorded.
        estimate: If the episodes hold counts of samples, what turns their table into a model.
    """

    episodes: EpisodicTask
    notes: Sequence[str] = ()
    grid: list[list[str]] | None = None
    cliff_rewards: OutcomeRewards | None = None
    keys: Mapping[str, Any] | None = None
    has_rewards: bool = True
    estimate: Callable[[Table], Source] | None = None

    def source(self, options: Options) -> Source:
        """The model for the question in `options`."""
        table = self.table(options)
        assert table.recording is not None
        has_copies = table.recording.copies != self.episodes.recording.copies
        goes_on = any(ending != "absorb" for _, ending in ending_rules(options.terminal))
        if has_copies or goes_on or table.rowless or self.cliff_rewards:
            table.for_question = _Reasking.of(self, options)
        return self.source_of(table)

    def source_of(self, table: Table) -> Source:
        if self.estimate:
            return self.estimate(table)
        return Source(table, None if self.has_rewards else {})

    def table(self, options: Options) -> Table:
        episodes, notes = self.episodes, list[str]()
        if self.cliff_rewards:
            episodes, notes = with_falls(episodes, self.cliff_rewards, options)
        table = continuing_table(episodes, options)
        table.notes += [*self.notes, *notes]
        table.grid = self.grid
        return table


@dataclass(frozen=True)
class _Reasking:
    """A task and how it was read. States stand in place of predicates, so that it pickles."""

    task: Task
    options: Options

    @classmethod
    def of(cls, task: Task, options: Options) -> "_Reasking":
        episodes, ends = task.episodes, EndStates(task.episodes)
        rules = [(ends.without_predicates(c), end) for c, end in ending_rules(options.terminal)]
        reading = Options(
            terminal=rules or None,
            initial=options.initial,
            literal=options.literal,
            normalize=options.normalize,
        )
        values = dict(task.keys or episodes.values)
        episodes = replace(episodes, labels=ends.own_labels(), values=values)
        return cls(replace(task, episodes=episodes), reading)

    def __call__(self, question: Question) -> World:
        options = replace(self.options, **vars(question))
        table = self.task.table(options)
        table.for_question = self
        if self.task.keys:  # A simulator's keys are no mere numbering, even if they are integers.
            table.state_values = list(table.state_values or ())
        written = self.task.source_of(table).world(options)
        return read_worlds([written], literal=options.literal, normalize=options.normalize)[0]
