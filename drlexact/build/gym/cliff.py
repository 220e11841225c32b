"""CliffWalking's falls. Its table sends them straight back to the start, past the cliff's cells."""

from dataclasses import replace
from typing import Any

from drlexact.build.gym.endings import END
from drlexact.build.gym.episodes import Ends, Episodes, Outcome
from drlexact.build.source import Options
from drlexact.errors import Message, Option

_START, _GOAL, _WIDTH, _PENALTY = 36, 47, 12, -100
_NOTE = Message(
    "a fall leads straight back to the start, so no run is ever in a cell of the cliff; to ask "
    "about falls, load the model with ",
    Option("avoid", "cliff"),
    " or ",
    Option("terminal", "cliff=absorb"),
)


def with_falls(episodes: Episodes, table: Any, options: Options) -> tuple[Episodes, list[str]]:
    """The task in which a fall ends the episode in its cell, if the options name that cell.

    `table` is the environment's own, in which no wrapper has changed the penalty for a fall.
    """
    cells, goal = {str(cell) for cell in range(_START + 1, _GOAL)}, {str(_GOAL)}
    episodes = replace(episodes, kinds_of_end={END: goal, "goal": goal, "cliff": cells})
    named = cells & Ends(_ending_in(cells, episodes, table)).named_in(options)
    return _ending_in(named, episodes, table), [] if named else [_NOTE]


def _ending_in(cells: set[str], episodes: Episodes, table: Any) -> Episodes:
    def outcomes(state: int, action: int) -> list[Outcome]:
        # The cliff is entered from the row above it, or along the bottom row from either end.
        cell = str(state + _WIDTH if state < _START else min(state + 1, _GOAL - 1))
        rewards = [reward for chance, _, reward, _ in table[state][action] if chance]
        return [
            outcome._replace(target=cell, ends=True)
            if reward == _PENALTY and cell in cells
            else outcome
            for outcome, reward in zip(episodes.rows[str(state)][str(action)], rewards)
        ]

    rows = {str(s): {str(a): outcomes(s, a) for a in table[s]} for s in table}
    return replace(episodes, rows=rows)
