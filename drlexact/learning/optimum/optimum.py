"""The least mean regret that any agent can have."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction

from gmpy2 import mpq

from drlexact.errors import InputError, Message, Option, wrong_kind
from drlexact.exact.enclosure import Enclosure
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import Number, count, enclosure_width
from drlexact.learning import defaults
from drlexact.learning.agent.setting import Setting, required_gamma
from drlexact.learning.chain.work import Budget, allowed_work
from drlexact.learning.optimum.belief_process import BeliefProcess
from drlexact.learning.optimum.best_agent import BestAgent, BestRun, Controller, run_best_agent
from drlexact.learning.optimum.search import least_regret
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.planning.scope import NominalResult
from drlexact.results.wording import cell, counted


@dataclass(frozen=True, repr=False, eq=False)
class Optimum(NominalResult):
    """What the best possible agent achieves on a class.

    Attributes:
        mean_regret: Contains the least mean regret that any agent can have. No agent does better
            than the lower end, and `agent()` does at least as well as the upper end.
        delegations: How many delegations a run may have at most, or None for any number.
        gamma: The discount γ.
        nodes: How many combinations of belief, state and delegations left were expanded.
        within_width: Whether the enclosure is as narrow as was asked. It is true either way.
    """

    mean_regret: Enclosure
    delegations: int | None
    gamma: Fraction
    nodes: int
    within_width: bool
    _controller: Controller = field(compare=False)

    def agent(self) -> BestAgent:
        """A fresh agent, whose mean regret lies within `mean_regret`."""
        return BestAgent(self._controller)

    def simulate(self, truth: Name, steps: int, seed: int = 0) -> BestRun:
        """Run that agent for some steps under one true hypothesis, and list its delegations."""
        return run_best_agent(self, self._controller, truth, steps, seed)

    def _models(self) -> Iterable[MDP]:
        return self._controller.hypotheses.values()

    def _summary(self) -> list[str]:
        limit = "any number of delegations"
        if self.delegations is not None:
            limit = f"at most {counted(self.delegations, 'delegation')}"
        lines = [
            f"The least mean regret of any agent: {self.mean_regret}.",
            f"That is with {limit}, at γ = {cell(self.gamma)}.",
        ]
        if not self.within_width:
            ending = "The enclosure is true, but wider than asked. More "
            lines.append(Message(ending, Option("effort"), " may narrow it."))
        return lines


def optimum(
    hypotheses: HypothesisClass | Setting,
    *,
    delegations: Number | None = None,
    width: Number = defaults.OPTIMUM_WIDTH,
    effort: Number = 1,
    gamma: Number | None = None,
) -> Optimum:
    """Prove an enclosure of the least mean regret that any agent can have.

    The best agent knows the class and its prior, and sees what the reference agent sees. It plans
    on its exact belief, discards nothing, and may risk a trap. So η, T, ε and the sanity of the
    advisors play no part.

    Args:
        hypotheses: The class, or a prepared setting.
        delegations: The most delegations that a run may have. By default there is no limit.
        width: The widest enclosure wanted.
        effort: How many times the default work, of about half a minute, is allowed.
        gamma: The discount γ, in place of the class's own.

    Returns:
        The enclosure, which is exact if the agent can have only a few different beliefs; and an
        agent that attains it.

    >>> from drlexact import load_class
    >>> doors = load_class("example:two_doors_class")
    >>> optimum(doors, delegations=0).mean_regret, optimum(doors, delegations=1).mean_regret
    (9/20, 0)
    >>> [asked.step for asked in optimum(doors).simulate("b_safe", 10).asked]
    [1]
    """
    if isinstance(hypotheses, Setting):
        if gamma is not None:
            raise InputError("a prepared setting has its parameters already")
        gamma, hypotheses = hypotheses.gamma, hypotheses.hypotheses
    if not isinstance(hypotheses, HypothesisClass):
        raise wrong_kind("a hypothesis class", hypotheses)
    discount = required_gamma(hypotheses.parameters.updated(gamma=gamma).gamma)
    limit = None if delegations is None else count("delegations", delegations)
    tolerance, work = enclosure_width(width), Budget(allowed_work(effort))
    process = BeliefProcess(hypotheses, discount, limit, work)
    least = least_regret(process, mpq(tolerance / process.span), work)
    found = least.scaled(process.span).rounded(tolerance)
    nodes = int(process.is_expanded.all().sum())
    return Optimum(
        found, limit, discount, nodes, found.width <= tolerance, Controller(hypotheses, process)
    )
