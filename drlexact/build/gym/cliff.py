"""CliffWalking's falls. Its table sends them straight back to the start, past the cliff's cells."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from drlexact.build.gym.endings import END
from drlexact.build.gym.episodes import EndStates, EpisodicTask, StepOutcome
from drlexact.build.source import Options
from drlexact.errors import Message, Option

_START, _GOAL, _WIDTH, _PENALTY = 36, 47, 12, -100
OutcomeRewards = Mapping[str, Mapping[str, list[Any]]]  # of each outcome, by state and action
_NOTE = Message(
    "a fall leads straight back to the start, so no run is ever in a cell of the cliff; to ask "
    "about falls, give ",
    Option("avoid", "cliff"),
    " or ",
    Option("terminal", "cliff=absorb"),
)


def bare_rewards(table: Any) -> OutcomeRewards:
    """The rewards in the environment's own table, where no wrapper has changed that of a fall."""
    return {
        str(state): {str(action): [o[2] for o in row if o[0]] for action, row in choices.items()}
        for state, choices in table.items()
    }


def with_falls(
    episodes: EpisodicTask, rewards: OutcomeRewards, options: Options
) -> tuple[EpisodicTask, list[str]]:
    """The task in which a fall ends the episode in its cell, if the options name that cell."""
    cells, goal = {str(cell) for cell in range(_START + 1, _GOAL)}, {str(_GOAL)}
    episodes = replace(episodes, kinds_of_end={END: goal, "goal": goal, "cliff": cells})
    named = cells & EndStates(_ending_in(cells, episodes, rewards)).named_in(options)
    return _ending_in(named, episodes, rewards), [] if named else [_NOTE]


def _ending_in(cells: set[str], episodes: EpisodicTask, rewards: OutcomeRewards) -> EpisodicTask:
    def outcomes(state: str, action: str) -> list[StepOutcome]:
        # The cliff is entered from the row above it, or along the bottom row from either end.
        at = int(state)
        cell = str(at + _WIDTH if at < _START else min(at + 1, _GOAL - 1))
        return [
            outcome._replace(target=cell, ends=True)
            if reward == _PENALTY and cell in cells
            else outcome
            for outcome, reward in zip(episodes.rows[state][action], rewards[state][action])
        ]

    return replace(episodes, rows={s: {a: outcomes(s, a) for a in rewards[s]} for s in rewards})
