"""The agent that attains the upper end of the least regret, and runs of it.

It follows the nodes of the belief process. At each node it does what proved that node's upper
bound: it makes a choice, or acts as if it were at an anchor, or follows a fixed policy from then
on. Each bound is at least the cost of that plus the discounted bounds that follow, so by induction
the agent's regret is at most the bound at the start.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Self

import numpy as np

from drlexact.errors import InputError
from drlexact.exact.matrix import gather, starts_of
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import count
from drlexact.learning.agent.setting import prior_of
from drlexact.learning.agent.simulation import run_length, steps_of, traps_and_mean_reward
from drlexact.learning.agent.stepwise import Learner
from drlexact.learning.agent.truth import TrueEnvironment
from drlexact.learning.agent.update import Observation, Updater
from drlexact.learning.optimum.belief_process import BeliefProcess
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view
from drlexact.planning.scope import NominalResult
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell, counted

MAX_STEPS = 100_000


class Controller:
    """What is kept of a solved belief process: one choice at each node, and where it leads."""

    def __init__(self, hypotheses: HypothesisClass, process: BeliefProcess) -> None:
        self.hypotheses, self.view = hypotheses, row_view(hypotheses.first)
        self.updater = Updater(list(hypotheses.values()), prior_of(hypotheses), Fraction(0))
        self.optimal_rows, self._policies = process.fixed.optimal, process.fixed.policies
        best, self._fixed = process.best_choice.all(), process.fixed_policy.all()
        self._anchors = np.where(best < 0, process.anchor.all(), -1)
        self._choices, chosen = np.full(len(best), -1), best[best >= 0]
        if len(chosen):
            choices, lengths = process.choices(), np.zeros(len(best), dtype=np.int64)
            self._choices[best >= 0] = choices.kinds[chosen]
            lengths[best >= 0] = choices.lengths[chosen]
            edges = gather(starts_of(choices.lengths), chosen)[0]
            self._starts, self._targets = starts_of(lengths), choices.targets[edges]
            # A node's edges are sorted by row and next state, so `after` finds one by bisection.
            outcomes = len(self.view.matrix) * len(self.view.states)
            self._outcomes = process.move_keys[choices.moves[edges]] % outcomes

    def __deepcopy__(self, memo: object) -> Self:
        return self  # Nothing in it changes, so copies of an agent can share it.

    def resolved(self, node: int) -> int:
        """The node to act as. An anchor was expanded before the node was, so this ends."""
        while self._anchors[node] >= 0:
            node = int(self._anchors[node])
        return node

    def row(self, node: int, state: int) -> int | None:
        """The row to take, or None to delegate."""
        if (choice := self._choices[node]) < 0:
            choice = self._policies[self._fixed[node]][state]
        return int(choice) if choice < len(self.view.matrix) else None

    def after(self, node: int, observation: Observation) -> int:
        """The next node. One that follows a fixed policy is never left."""
        if self._choices[node] < 0:
            return node
        first, stop = self._starts[node : node + 2]
        outcome = observation.row * len(self.view.states) + observation.target
        edge = first + np.searchsorted(self._outcomes[first:stop], outcome)
        return self.resolved(int(self._targets[edge]))


class BestAgent(Learner):
    """The agent that `optimum` found. Drive it as an `Agent`: call `act`, and then `observe`.

    It draws nothing at random and discards nothing, so its `belief` is the exact posterior.

    >>> from drlexact import load_class, optimum
    >>> agent = optimum(load_class("example:two_doors_class")).agent()
    >>> agent.act() is None  # it delegates
    True
    >>> agent.observe("s1", advisor_action="b")
    >>> agent.act()
    'b'
    """

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller.hypotheses, controller.updater.prior)
        self._controller, self._node = controller, controller.resolved(0)

    def _decide(self) -> int | None:
        if len(members := self.weights.members) == 1:
            return int(self._controller.optimal_rows[members[0]][self._state])
        return self._controller.row(self._node, self._state)

    def _update(self, observation: Observation) -> None:
        if (posterior := self._controller.updater.posterior(self.weights, observation)) is None:
            raise InputError("no hypothesis of the class allows what has been observed")
        if len(posterior.weights) > 1:
            self._node = self._controller.after(self._node, observation)
        self.weights = posterior


@dataclass(frozen=True)
class Delegation:
    """One step at which an agent asked for help.

    Attributes:
        step: Its number, from 1.
        state: Where the agent was.
        advisor_action: What the advisor did.
        belief_in_truth: The agent's probability of the true hypothesis before it asked.
    """

    step: int
    state: str
    advisor_action: str
    belief_in_truth: Fraction


@dataclass(frozen=True, repr=False, eq=False)
class BestRun(NominalResult):
    """One run of the best agent.

    Attributes:
        optimum: The figures of that agent, of which this is a run.
        truth: The hypothesis that was true.
        seed: The seed of the run.
        steps: Its length.
        asked: Each delegation.
        trap_actions: How many trap actions were taken, by the agent or by the advisor.
        mean_reward: The reward per step, or the cost per step if the class has costs.
        final_state: The state at the end.
        belief: The belief at the end.
    """

    optimum: NominalResult
    truth: str
    seed: int
    steps: int
    asked: tuple[Delegation, ...]
    trap_actions: int
    mean_reward: Fraction
    final_state: str
    belief: Mapping[str, Fraction]

    def _models(self) -> Iterable[MDP]:
        return self.optimum._models()

    def _summary(self) -> list[str]:
        return [
            *self.optimum._summary(),
            f"Its agent, in {counted(self.steps, 'step')} under {cell(self.truth)}: "
            f"{counted(len(self.asked), 'delegation')}, "
            f"{counted(self.trap_actions, 'trap action')}; "
            f"final belief in the truth {cell(self.belief[self.truth])}.",
        ]

    def tables(self) -> list[ResultTable]:
        rows = (tuple(vars(delegation).values()) for delegation in self.asked)
        header = ("step", "state", "the advisor's action", "belief in the truth before")
        return [ResultTable.of("Delegations", header, rows)]


def run_best_agent(
    optimum: NominalResult, controller: Controller, truth: Name, steps: int, seed: int
) -> BestRun:
    """`Optimum.simulate`."""
    steps, seed = run_length(steps, MAX_STEPS, "a run of the best agent"), count("seed", seed)
    position = controller.hypotheses.position_of(truth)
    name = list(controller.hypotheses)[position]
    agent, environment = BestAgent(controller), TrueEnvironment(controller.hypotheses[name])
    view, asked, seen = row_view(environment.mdp), [], Counter[Observation]()
    for step, (before, observation) in enumerate(
        islice(steps_of(agent, environment, seed), steps), 1
    ):
        seen[observation] += 1
        if observation.delegated:
            chance = Fraction(before.weights[before.members.index(position)], sum(before.weights))
            state = view.states[view.row_states[observation.row]]
            asked.append(Delegation(step, state, view.row_actions[observation.row], chance))
    traps, reward = traps_and_mean_reward(environment, seen)
    return BestRun(
        optimum, name, seed, steps, tuple(asked), traps, reward, agent.state, agent.belief
    )
