"""Runs of a user's own agent, which is any object with `act` and `observe`."""

import copy
import inspect
from collections.abc import Callable
from random import Random
from typing import Any, Protocol

import numpy as np

from drlexact.errors import InputError, located, wrong_kind
from drlexact.learning.agent.setting import Setting
from drlexact.learning.agent.stepwise import Agent
from drlexact.learning.agent.truth import World
from drlexact.learning.chain import work as prices
from drlexact.learning.chain.moves import Moves, reward_span
from drlexact.learning.sampling.runs import RegretRange, Runs
from drlexact.model.names import Name
from drlexact.solver.undecided import row_verdicts


class AgentLike(Protocol):
    """A policy for M[υ], as in Definition 7. `Agent` is one."""

    def act(self) -> Name | None:
        """The action to take now, or None to delegate. It may also take the state's name."""

    def observe(self, next_state: str, advisor_action: str | None, /) -> None:
        """Learn where the step led and, if it was delegated, what the advisor did."""


AgentSource = AgentLike | Callable[..., AgentLike]


def is_reference(source: object) -> bool:
    """Whether it is `Agent` or a subclass, which is made from the parameters in force."""
    return isinstance(source, type) and issubclass(source, Agent)


def _is_agent(thing: object) -> bool:
    methods = (getattr(thing, name, None) for name in ("act", "observe"))
    return not isinstance(thing, type) and all(map(callable, methods))


def _parameters(function: Callable[..., object]) -> dict[str, bool]:
    """The names of its parameters, and whether each must be given."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Some functions written in C have no signature.
        return {}
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return {p.name: p.default is p.empty for p in named}


def _seeded(function: Callable[..., Any], setting: Setting) -> Callable[[int], Any]:
    """Calls `function` with the seed and with the class, as far as it asks for them."""
    parameters = _parameters(function)
    fixed: dict[str, object] = {}
    if parameters.get("hypotheses"):
        fixed["hypotheses"] = setting if is_reference(function) else setting.hypotheses
    others = [name for name, needed in parameters.items() if needed and name not in fixed]
    if "seed" in parameters and set(others) <= {"seed"}:
        return lambda seed: function(seed=seed, **fixed)
    if len(others) + len(fixed) > 1:
        raise InputError(
            "an agent is made from a `seed`, from `hypotheses`, or from both; "
            "give a function such as `lambda seed: MyAgent(...)`"
        )
    return function if others else lambda _: function(**fixed)


def agent_maker(source: AgentSource, setting: Setting) -> Callable[[int], AgentLike]:
    """Makes a fresh agent for each run, from a seed."""
    if not _is_agent(source):
        if not callable(source):
            raise wrong_kind(
                "an agent with `act` and `observe`, or a function that makes one", source
            )
        return _seeded(source, setting)
    shared = {id(part): part for part in (setting.hypotheses, *setting.hypotheses.values())}

    def copied(seed: int) -> AgentLike:
        copies: dict[int, Any] = dict(shared)
        try:
            agent: Any = copy.deepcopy(source, copies)
        except (TypeError, RuntimeError) as error:
            cause = f"the agent cannot be copied for each run ({error})"
            raise InputError(f"{cause}; give a function that makes one") from None
        # Copies of a generator would make the same draws in every run.
        for number, part in enumerate(list(copies.values())):
            if isinstance(part, Random):
                part.seed(f"{seed} {number}")
            elif isinstance(part, np.random.RandomState):
                part.seed([seed, number])
            elif isinstance(part, np.random.Generator):
                part.bit_generator.state = type(part.bit_generator)([seed, number]).state
        if callable(reset := getattr(agent, "reset", None)):
            _seeded(reset, setting)(seed)
        return agent

    return copied


class OwnSimulator:
    """Simulates a user's agent under one hypothesis, for `steps` steps a run."""

    def __init__(self, setting: Setting, truth: int, source: AgentSource, steps: int) -> None:
        self._make, self._steps = agent_maker(source, setting), steps
        mdp = list(setting.hypotheses.values())[truth]
        self._world = World(mdp)
        self._moves = Moves(mdp, setting.require_gamma(), reward_span(setting.hypotheses), None)
        self.range = RegretRange(self._moves, np.ones(len(self._moves.owners), dtype=bool))
        self._rows: dict[tuple[int, object], int] = {}

    def __call__(self, count: int, seed: tuple[int, ...]) -> tuple[Runs, float]:
        """That many runs, and the work that they took."""
        source, runs = Random(f"own {seed}"), Runs.empty(count)
        for run in range(count):
            agent = self._make(source.getrandbits(32))
            if not _is_agent(agent):
                raise wrong_kind("an agent with `act` and `observe`", agent)
            runs.regret[:, run], runs.delegations[run], runs.trap[:, run] = self._run(agent, source)
        return runs, count * (prices.AGENT_RUN + prices.AGENT_STEP * self._steps)

    def _run(self, agent: Any, source: Random) -> tuple[tuple[float, float], int, bool]:
        moves, view, step = self._moves, self._moves.view, self._world.step
        gaps, gamma, rows = moves.gaps.astype(float).tolist(), float(moves.gamma), len(view.matrix)
        takes_state, taken = any(_parameters(agent.act).values()), set()
        state, lost, discount, delegations, regret = view.start, 0.0, 1.0, 0, None
        for _ in range(self._steps):
            action = agent.act(view.states[state]) if takes_state else agent.act()
            choice = None if action is None else self._row(state, action)
            lost += discount * gaps[rows + state if choice is None else choice]
            row, delegated, state = step(source, state, choice)
            agent.observe(view.states[state], view.row_actions[row] if delegated else None)
            discount, delegations = discount * gamma, delegations + delegated
            taken.add(row)
            if regret is None and lost > self.range.cutoff:
                regret = lost, lost + discount * float(moves.worst[state])
        regret = regret or (lost, lost + discount * float(moves.worst[state]))
        return regret, delegations, bool(row_verdicts(view).traps[list(taken)].any())

    def _row(self, state: int, action: Name) -> int:
        view, key = (
            self._moves.view,
            (state, action if type(action) in (str, int) else repr(action)),
        )
        if key not in self._rows:
            with located("the agent's choice"):
                self._rows[key] = view.row_of(view.states[state], action)
        return self._rows[key]
