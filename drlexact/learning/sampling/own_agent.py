"""Runs of a user's own agent, which is any object with `act` and `observe`."""

import copy
import inspect
import math
import time
from collections.abc import Callable
from random import Random
from typing import Any, Protocol

import numpy as np

from drlexact.errors import InputError, located, wrong_kind
from drlexact.exact.rationals import Indices
from drlexact.inputs.names import Name
from drlexact.learning.agent.setting import Setting
from drlexact.learning.agent.stepwise import Agent
from drlexact.learning.agent.truth import TrueEnvironment
from drlexact.learning.chain.delegated_model import DelegatedModel, reward_span
from drlexact.learning.chain.work import BATCH, DEFAULT_WORK, RECORD
from drlexact.learning.sampling.runs import Cost, Job, Runs, Sampler
from drlexact.progress import announce
from drlexact.solver.verdicts import row_verdicts

_DEFAULT_SECONDS = 30
_LEAST_RUNS = 32  # Runs are shortened until the budget covers this many.
_SECONDS_PER_REPORT = 0.5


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
    parts = setting.view, setting.hypotheses, *setting.hypotheses.values()
    shared = {id(part): part for part in parts}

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


class OwnSampler(Sampler):
    """Simulates a user's agent. Its own work cannot be counted, so a clock limits it as well.

    Without a horizon, the length of its runs becomes one.
    """

    def __init__(
        self,
        setting: Setting,
        source: AgentSource,
        steps: int,
        horizon: int | None,
        seed: int,
        limit: float,
    ) -> None:
        agent_maker(source, setting)  # A wrong source is refused before any solving.
        self._setting, self._source, self._view = setting, source, setting.view
        gamma, span = setting.require_gamma(), reward_span(setting.hypotheses)
        models = [DelegatedModel(mdp, gamma, span, None) for mdp in setting.hypotheses.values()]
        super().__init__(models, np.ones(len(models[0].owners), bool), steps, horizon, seed, limit)
        self._environments = list(map(TrueEnvironment, setting.hypotheses.values()))
        self._gaps = [model.gaps.astype(float).tolist() for model in models]
        self._worst = [model.worst_regrets.astype(float) for model in models]
        self._traps = [row_verdicts(model.view).traps for model in models]
        self._seconds = _DEFAULT_SECONDS * self._limit / DEFAULT_WORK
        self._deadline = time.time() + self._seconds
        self._rows: dict[tuple[int, object], int] = {}

    def pilot(self, truths: Indices) -> Cost:
        self.steps = min(self.steps, int(self._limit / _LEAST_RUNS / RECORD))
        make, start = agent_maker(self._source, self._setting), time.time()
        self.steps = self._run(make, truths[0], -1, self._seconds / _LEAST_RUNS)[0]
        # At the deadline the jobs under way are lost, so each should be short.
        self.job_size = int(self._seconds / _LEAST_RUNS / (time.time() - start + 1e-4)) + 1
        self.horizon = self.horizon or self.steps
        return Cost(0, len(truths) * (BATCH + RECORD * self.steps))

    def run(self, job: Job) -> tuple[Runs, Cost]:
        make, runs = agent_maker(self._source, self._setting), Runs.empty(len(job.truths))
        for k, truth in enumerate(job.truths.tolist()):
            if time.time() < self._deadline:
                steps, regret, delegations, trapped = self._run(make, truth, job.first + k)
                if steps == self.steps:
                    runs.regret[:, k], runs.trap[:, k] = regret, trapped
                    runs.delegations[k] = delegations
                    continue
            runs = runs.first(k)
            break
        if self.horizon != self.steps:  # The runs were cut off, and anything may follow.
            runs.may_delegate[:], runs.trap[1] = True, 1
        return runs, Cost(0, len(job.truths) * (BATCH + RECORD * self.steps))

    def _run(
        self, make: Callable[[int], Any], truth: int, number: int, seconds: float = math.inf
    ) -> tuple[int, tuple[float, float], int, bool]:
        """The steps made, the ends of the regret, the delegations, and whether a trap was taken.

        It stops early at the deadline, or `seconds` after a first step that may be slow to start.
        """
        source = Random(f"own {self.seed} {number}")
        if not _is_agent(agent := make(source.getrandbits(32))):
            raise wrong_kind("an agent with `act` and `observe`", agent)
        view, move, gaps = self._view, self._environments[truth].step, self._gaps[truth]
        gamma = float(self._setting.require_gamma())
        rows = len(view.matrix)
        worst = self._worst[truth]
        takes_state, taken = any(_parameters(agent.act).values()), set()
        state, lost, discount, delegations, regret = view.start, 0.0, 1.0, 0, None
        stop, next_report = self._deadline, 0.0
        for step in range(1, self.steps + 1):
            action = agent.act(view.states[state]) if takes_state else agent.act()
            choice = None if action is None else self._row(state, action)
            lost += discount * gaps[rows + state if choice is None else choice]
            row, delegated, state = move(source, state, choice)
            agent.observe(view.states[state], view.row_actions[row] if delegated else None)
            discount, delegations = discount * gamma, delegations + delegated
            taken.add(row)
            if regret is None and lost > self.cutoff:
                regret = lost, lost + discount * worst[state]
            if (now := time.time()) > stop:
                break
            if now > next_report:
                announce(f"your agent: run {number + 1:,}, step {step:,} of {self.steps:,}")
                stop, next_report = min(stop, now + seconds), now + _SECONDS_PER_REPORT
        regret = regret or (lost, lost + discount * worst[state])
        return step, regret, delegations, bool(self._traps[truth][list(taken)].any())

    def _row(self, state: int, action: Name) -> int:
        view, key = self._view, (state, action if type(action) in (str, int) else repr(action))
        if key not in self._rows:
            with located("the agent's choice"):
                self._rows[key] = view.row_of(view.states[state], action)
        return self._rows[key]
