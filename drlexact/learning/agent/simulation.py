"""Runs of the agent against a true hypothesis, with the trace streamed to a file."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from itertools import count as endless
from itertools import islice
from random import Random
from typing import IO, Unpack

from gmpy2 import mpq

from drlexact.errors import InputError, LimitError, Option
from drlexact.exact.rationals import to_fraction
from drlexact.files.replacing import replacing
from drlexact.files.trace import Step, TraceWriter
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import count
from drlexact.inputs.streams import FilePath
from drlexact.learning.agent.belief import Belief
from drlexact.learning.agent.setting import AgentParameters, AgentResult, Setting, prepare
from drlexact.learning.agent.stepwise import Agent, Learner
from drlexact.learning.agent.truth import TrueEnvironment
from drlexact.learning.agent.update import Observation
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view
from drlexact.parallel import mapped
from drlexact.planning.scope import NominalResult
from drlexact.progress import announce
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell, counted
from drlexact.solver.verdicts import row_verdicts

MAX_STEPS = 10**12
MAX_RUNS = 10**6
_BATCHES = 64  # These are enough to share out, and few enough that sending the class costs little.
_ANNOUNCE_EVERY = 2**14


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(AgentResult):
    """What happened in one run of the agent.

    Attributes:
        truth: The hypothesis that was true.
        seed: The seed of the run.
        steps: Its length.
        delegations: How many steps were left to the advisor.
        discards: How many hypotheses fell below η. Those that an observation ruled out are not
            counted.
        trap_actions: How many trap actions were taken, by the agent or by the advisor.
        resets: How many observations were impossible under every hypothesis still believed in.
        truth_discarded: Whether the true hypothesis was discarded at any time.
        mean_reward: The reward per step, or the cost per step if the class has costs.
        final_state: The state at the end.
        belief: The belief at the end.
        setting: The class and the parameters.
    """

    truth: str
    seed: int
    steps: int
    delegations: int
    discards: int
    trap_actions: int
    resets: int
    truth_discarded: bool
    mean_reward: Fraction
    final_state: str
    belief: Mapping[str, Fraction]
    setting: Setting

    def _summary(self) -> list[str]:
        counts = {"delegation": self.delegations, "discard": self.discards}
        counts |= {"trap action": self.trap_actions, "reset": self.resets}
        believed = {name: chance for name, chance in self.belief.items() if chance}
        loss = " The truth was discarded." if self.truth_discarded else ""
        return [
            f"{counted(self.steps, 'step')} under {cell(self.truth)}: "
            f"{', '.join(counted(number, noun) for noun, number in counts.items())}.",
            f"Mean {payoff_noun(self.setting)} {cell(self.mean_reward)}; "
            f"final belief {cell(believed)}.{loss}",
            *self.setting.summary(),
        ]


def payoff_noun(setting: Setting) -> str:
    return "cost" if setting.view.objective.minimize else "reward"


def steps_of(
    agent: Learner, environment: TrueEnvironment, seed: int
) -> Iterator[tuple[Belief, Observation]]:
    """An endless run: the belief before each step, and what the agent has just learned from."""
    source, state = Random(f"world {seed}"), row_view(environment.mdp).index_of(agent.state)
    for step in endless():
        if not step % _ANNOUNCE_EVERY:
            announce(f"step {step:,}")
        before, observation = agent.weights, environment.step(source, state, agent.choose())
        agent.learn(observation)
        state = observation.target
        yield before, observation


def traps_and_mean_reward(
    environment: TrueEnvironment, seen: Counter[Observation]
) -> tuple[int, Fraction]:
    """The trap actions and the reward per step of a run, from how often each step was seen."""
    view = row_view(environment.mdp)
    is_trap = row_verdicts(view).traps
    earned = sum(times * view.reward_of_move(o.row, o.target) for o, times in seen.items())
    traps = sum(times for observation, times in seen.items() if is_trap[observation.row])
    return traps, to_fraction(view.objective.signed(earned / seen.total()))


def simulate(
    hypotheses: HypothesisClass | Setting,
    truth: Name,
    steps: int,
    seed: int = 0,
    *,
    trace: FilePath | None = None,
    beliefs: bool = True,
    force: bool = False,
    **parameters: Unpack[AgentParameters],
) -> Simulation:
    """Run the reference agent in one true hypothesis, whose advisor acts on each delegation.

    Args:
        hypotheses: The class, or a prepared setting.
        truth: The name of the true hypothesis.
        steps: The length of the run.
        seed: A seed gives the same run on every platform.
        trace: A file to which each step is written as it is taken, as a line of JSON.
        beliefs: Whether the trace has the exact beliefs, which grow long until they settle.
        force: Write the trace even over an input, or over a file that is not a trace.
        **parameters: γ, η, T, ε and `allow_insane`, as for `prepare`.

    Returns:
        The counts of the run, and how it ended.

    >>> from drlexact import load_class
    >>> run = simulate(load_class("example:two_doors_class"), "b_safe", 100)
    >>> run.delegations, run.trap_actions, run.mean_reward
    (1, 0, Fraction(1, 1))
    """
    if trace is None and (force or not beliefs):
        unused = Option("force") if force else "leaving out the beliefs"
        raise InputError(unused, " has no effect without ", Option("trace"))
    setting = prepare(hypotheses, **parameters)
    environment, length = TrueEnvironment.of(setting.hypotheses, truth), run_length(steps)
    with nullcontext() if trace is None else replacing(trace, "trace", force=force) as file:
        return _run_once(
            setting, environment, str(truth), length, count("seed", seed), file, beliefs
        )


def run_length(steps: int, most: int = MAX_STEPS, subject: str = "a run") -> int:
    if (length := count("steps", steps, 1)) > most:
        raise LimitError(f"{subject} is limited to {most:,} steps")
    return length


def _run_once(
    setting: Setting,
    environment: TrueEnvironment,
    truth: str,
    steps: int,
    seed: int,
    file: IO[str] | None = None,
    beliefs: bool = True,
) -> Simulation:
    """`simulate`, once its arguments are checked."""
    agent, position = Agent(setting, seed=seed), setting.hypotheses.position_of(truth)
    seen: Counter[Observation] = Counter()
    discards = resets = 0
    lost = False
    recorder = file and _Recorder(file, agent, beliefs)
    for before, observation in islice(steps_of(agent, environment, seed), steps):
        seen[observation] += 1
        if agent.was_reset:
            resets += 1
        elif agent.weights.support != before.support:
            posterior = setting.updater.posterior(before, observation) or before
            discards += (posterior.support ^ agent.weights.support).bit_count()
            lost |= not agent.weights.believes(position)
        if recorder:
            recorder.write(observation)
    traps, mean_reward = traps_and_mean_reward(environment, seen)
    return Simulation(
        truth=truth,
        seed=seed,
        steps=steps,
        delegations=sum(times for observation, times in seen.items() if observation.delegated),
        discards=discards,
        trap_actions=traps,
        resets=resets,
        truth_discarded=lost,
        mean_reward=mean_reward,
        final_state=agent.state,
        belief=agent.belief,
        setting=setting,
    )


@dataclass(frozen=True, repr=False, eq=False)
class Simulations(NominalResult):
    """Several runs under one true hypothesis.

    Attributes:
        runs: The runs, in the order of their seeds.
    """

    runs: tuple[Simulation, ...]

    def _models(self) -> Iterable[MDP]:
        return self.runs[0]._models()

    def _summary(self) -> list[str]:
        runs, first = self.runs, self.runs[0]
        return [
            f"{counted(len(runs), 'run')} of {counted(first.steps, 'step')} "
            f"under {cell(first.truth)}: "
            f"{sum(run.delegations for run in runs):,} delegations in all; "
            f"{sum(run.trap_actions > 0 for run in runs):,} runs took a trap action and "
            f"{sum(run.truth_discarded for run in runs):,} discarded the truth.",
            *first.setting.summary(),
        ]

    def tables(self) -> list[ResultTable]:
        def rows() -> Iterator[tuple[object, ...]]:
            for r in self.runs:
                yield r.seed, r.delegations, r.discards, r.trap_actions, r.resets, r.mean_reward

        mean = f"mean {payoff_noun(self.runs[0].setting)}"
        header = ("seed", "delegations", "discards", "trap actions", "resets", mean)
        return [ResultTable("Runs", header, rows, len(self.runs))]


def simulate_many(
    hypotheses: HypothesisClass | Setting,
    truth: Name,
    steps: int,
    runs: int,
    seed: int = 0,
    *,
    executor: Executor | None = None,
    **parameters: Unpack[AgentParameters],
) -> Simulations:
    """Run `simulate` once for each of several successive seeds.

    Args:
        hypotheses: The class, or a prepared setting.
        truth: The name of the true hypothesis.
        steps: The length of each run.
        runs: How many runs to make.
        seed: The seed of the first run.
        executor: Shares out the runs; see `workers`. The result does not depend on it.
        **parameters: γ, η, T, ε and `allow_insane`, as for `prepare`.

    Returns:
        Every run's summary.

    >>> from drlexact import load_class
    >>> done = simulate_many(load_class("example:two_doors_class"), "b_safe", 10, 3)
    >>> [run.delegations for run in done.runs]
    [1, 1, 1]
    """
    setting = prepare(hypotheses, **parameters)
    first = count("seed", seed)
    if (runs := count("runs", runs, 1)) > MAX_RUNS:
        raise LimitError(f"the limit is {MAX_RUNS:,} runs")
    seeds, size = range(first, first + runs), runs // _BATCHES + 1
    batches = [seeds[start : start + size] for start in range(0, runs, size)]
    done = mapped(partial(_batch, setting, str(truth), run_length(steps)), batches, executor)
    return Simulations(tuple(run for batch in done for run in batch))


def _batch(setting: Setting, truth: str, steps: int, seeds: range) -> list[Simulation]:
    environment = TrueEnvironment.of(setting.hypotheses, truth)
    return [_run_once(setting, environment, truth, steps, seed) for seed in seeds]


class _Recorder:
    """Passes each step of a run to the trace's writer, by name."""

    def __init__(self, file: IO[str], agent: Agent, beliefs: bool) -> None:
        self._writer = TraceWriter(file, agent.setting.hypotheses)
        self._agent, self._has_beliefs = agent, beliefs
        self._step = cache(self._named)
        self._belief: Belief | None = None

    def write(self, observation: Observation) -> None:
        agent = self._agent
        if self._has_beliefs and agent.weights is not self._belief:
            self._belief, total = agent.weights, mpq(sum(agent.weights.weights))
            weights = dict(zip(agent.weights.members, agent.weights.weights))
            positions = range(len(agent.setting.hypotheses))
            self._writer.set_belief([weights.get(k, 0) / total for k in positions])
        self._writer.write(self._step(observation, agent.sampled), reset=agent.was_reset)

    def _named(self, observation: Observation, sampled: str) -> Step:
        view, (row, delegated, target) = self._agent.setting.view, observation
        state, taken = view.states[view.row_states[row]], view.row_actions[row]
        own, advised = (None, taken) if delegated else (taken, None)
        return Step(state, sampled, own, advised, view.states[target])
