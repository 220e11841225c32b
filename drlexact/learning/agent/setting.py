"""A hypothesis class with the agent's parameters, checked and completed before any run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Self, TypedDict, Unpack

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, Message, Option, located, quoted, wrong_kind
from drlexact.exact.rationals import Mask, whole_weights
from drlexact.exact.sharing import read_only
from drlexact.inputs.numbers import Number
from drlexact.learning.agent.belief import Belief
from drlexact.learning.agent.rules import Rules
from drlexact.learning.agent.update import Updater
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP, advisor_of
from drlexact.model.view import RowView, row_view
from drlexact.planning.scope import NominalResult
from drlexact.results.result import Result
from drlexact.results.wording import cell, counted
from drlexact.safety.likeliest import likeliest_optimal_rows
from drlexact.safety.sanity import check_sanity
from drlexact.solver.solution import require_blackwell, solve
from drlexact.solver.verdicts import row_verdicts


class AgentParameters(TypedDict, total=False):
    """The keywords of `prepare`. Every call on a class takes them, and passes them on."""

    gamma: Number | None
    eta: Number | None
    episode_length: Number | None
    epsilon: Number | None
    allow_insane: bool


@dataclass(frozen=True, repr=False, eq=False)
class Setting(Result):
    """A class that is ready to run. Every call on a class also takes one of these.

    Attributes:
        gamma: The discount γ, if one was given.
        eta: η. A hypothesis whose probability falls below it is discarded.
        episode_length: T, the number of steps between two samples of a hypothesis.
        epsilon: The advisors' ε.
        prior: The probability of each hypothesis at the start, or None if all are equal.
        tuning: Where η or T came from, if they were not given; or that they have no effect.
        insane: The hypotheses whose advisor is not ε-sane, and was let through.
        undecided: The hypotheses whose advisor's sanity the input's precision cannot decide.
        needs_delegation: The states in which the hypotheses share no safe action.
    """

    gamma: Fraction | None
    eta: Fraction
    episode_length: int
    epsilon: Fraction
    prior: Mapping[str, Fraction] | None
    tuning: str | None
    insane: list[str]
    undecided: list[str]
    needs_delegation: list[str]
    _hypotheses: HypothesisClass
    _candidates: list[Mask] = field(compare=False)  # These follow from the class and ε.

    @property
    def hypotheses(self) -> HypothesisClass:
        """The class."""
        return self._hypotheses

    @property
    def view(self) -> RowView:
        """The states and actions by number, which are the same in every hypothesis."""
        return row_view(self._hypotheses.first)

    @cached_property
    def updater(self) -> Updater:
        """The belief update."""
        return Updater(list(self._hypotheses.values()), prior_of(self._hypotheses), self.eta)

    @cached_property
    def rules(self) -> Rules:
        """The choice of action, with the first candidate in each state as π*."""
        policies = [self.view.first_best_rows(rows).tolist() for rows in self._candidates]
        return Rules(list(self._hypotheses.values()), policies)

    def candidate_rows(self, hypothesis: int) -> Mask:
        """The rows that the paper allows for π* of the hypothesis at this position."""
        return self._candidates[hypothesis]

    def policy(self, hypothesis: int) -> Mapping[str, str]:
        """π* of the hypothesis at this position, as `{state: action}`."""
        view, rows = self.view, self.rules.policies[hypothesis]
        return {state: view.row_actions[row] for state, row in zip(view.states, rows)}

    def require_gamma(self) -> Fraction:
        """γ, or an error if it was not given."""
        return required_gamma(self.gamma)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # Nothing in it changes, so copies of an agent can share it.

    def summary(self) -> list[str]:
        values = {"γ": self.gamma, "η": self.eta, "T": self.episode_length, "ε": self.epsilon}
        numbers = ", ".join(f"{k} = {cell(v)}" for k, v in values.items() if v is not None)
        lines = [f"{counted(len(self._hypotheses), 'hypothesis', 'hypotheses')}; {numbers}."]
        if self.tuning:
            lines.append(self.tuning)
        remarks = {
            "The prior is": self.prior,
            "Not ε-sane, and run all the same:": self.insane,
            "Sanity cannot be decided at this precision for:": self.undecided,
            "The hypotheses share no safe action in:": self.needs_delegation,
        }
        return lines + [f"{words} {cell(what)}." for words, what in remarks.items() if what]


class AgentResult(NominalResult):
    """A result about the class of its field `setting`."""

    setting: Setting

    def _models(self) -> Iterable[MDP]:
        return self.setting.hypotheses.values()


def prepare(
    hypotheses: HypothesisClass | Setting,
    *,
    gamma: Number | None = None,
    eta: Number | None = None,
    episode_length: Number | None = None,
    epsilon: Number | None = None,
    allow_insane: bool = False,
) -> Setting:
    """Check a class for a run of the agent, and complete its parameters.

    Each number given here overrides the class's own. If neither gives η or T, it comes from
    Corollary 1.

    Args:
        hypotheses: The class. A `Setting` is returned as it is.
        gamma: The discount γ, between 0 and 1. Regret and tuning need it.
        eta: η, below which a hypothesis is discarded. It is at most the least prior probability.
        episode_length: T, the number of steps between two samples of a hypothesis.
        epsilon: The ε for which every advisor is sane. π* depends on it.
        allow_insane: Go ahead even if an advisor is not shown to be ε-sane.

    Returns:
        The setting, which saves the checks when it is passed to several calls.

    >>> from drlexact import load_class
    >>> prepare(load_class("example:two_doors_class"), episode_length=5)
    2 hypotheses; γ = 9/10, η = 1/10, T = 5, ε = 1/4.
    The hypotheses share no safe action in: s1.
    """
    given = {"gamma": gamma, "eta": eta, "episode_length": episode_length, "epsilon": epsilon}
    if isinstance(hypotheses, Setting):
        if allow_insane or any(number is not None for number in given.values()):
            raise InputError("a prepared setting has its parameters already")
        return hypotheses
    if not isinstance(hypotheses, HypothesisClass):
        raise wrong_kind("a hypothesis class", hypotheses)
    chosen = hypotheses.parameters.updated(**given)
    for mdp in hypotheses.values():
        require_blackwell(row_view(mdp), "the agent")
    if chosen.epsilon is None:
        raise _missing_epsilon(hypotheses)
    # ε is read like the advisors' numbers, so that rounding cannot put one of them above it.
    written = chosen.epsilon if epsilon is None else epsilon
    threshold = max(advisor_of(mdp).reading_of("epsilon", written) for mdp in hypotheses.values())
    chances = prior_chances(hypotheses)
    prior = dict(zip(hypotheses, chances)) if len(set(chances)) > 1 else None
    if chosen.eta is not None and chosen.eta > min(chances):
        limit = "the least prior probability, " if prior else "1/N = "
        raise InputError(
            f"eta is {cell(chosen.eta)}, but must be at most {limit}{cell(min(chances))}: "
            "above that, a hypothesis is discarded without any evidence against it"
        )
    insane, undecided = _not_shown_sane(hypotheses, threshold, allow_insane)
    eta, length, tuning = chosen.eta, chosen.episode_length, None
    if eta is None or length is None:
        from drlexact.learning.agent.tuning import tune  # This loads FLINT's polynomials.

        options = Option("eta"), " and ", Option("episode_length")
        with located(Message("to tune η and T by Corollary 1 (or give ", *options, ")")):
            discount = required_gamma(chosen.gamma)
            eta, length, tuning = tune(hypotheses, discount, threshold, eta, length)
    view = row_view(hypotheses.first)
    traps = np.any([row_verdicts(row_view(mdp)).traps for mdp in hypotheses.values()], axis=0)
    unshared = np.flatnonzero(view.per_state(np.logical_and, traps))
    return Setting(
        gamma=chosen.gamma,
        eta=eta,
        episode_length=length,
        epsilon=threshold,
        prior=prior,
        tuning=tuning,
        insane=insane,
        undecided=undecided,
        needs_delegation=[view.states[state] for state in unshared.tolist()],
        _hypotheses=hypotheses,
        _candidates=[_candidates(mdp, threshold) for mdp in hypotheses.values()],
    )


def prepare_without_belief(
    hypotheses: HypothesisClass | Setting, strategy: str, **parameters: Unpack[AgentParameters]
) -> Setting:
    """`prepare`, for a `strategy` that has no use for η and T. They are refused, and not tuned."""
    for name in ("eta", "episode_length"):
        if parameters.get(name) is not None:
            raise InputError(Option(name), f" has no effect on {strategy}")
    if not isinstance(hypotheses, HypothesisClass):
        return prepare(hypotheses, **parameters)
    own, least = hypotheses.parameters, min(prior_chances(hypotheses))
    parameters.update({"eta": own.eta or least / 2, "episode_length": own.episode_length or 1})
    setting = prepare(hypotheses, **parameters)
    return replace(setting, tuning=f"η and T have no effect on {strategy}.")


def prior_of(hypotheses: HypothesisClass) -> Belief:
    """The class's prior, which is uniform unless it has one of its own."""
    if hypotheses.prior is None:
        return Belief.of([1] * len(hypotheses))
    return Belief.of(whole_weights(mpq(hypotheses.prior[name]) for name in hypotheses))


def prior_chances(hypotheses: HypothesisClass) -> list[Fraction]:
    return prior_of(hypotheses).probabilities(len(hypotheses))


def required_gamma(gamma: Fraction | None) -> Fraction:
    if gamma is None:
        raise InputError("give ", Option("gamma"), ", or put it under `parameters` in the class")
    return gamma


def _missing_epsilon(hypotheses: HypothesisClass) -> InputError:
    bound = min(check_sanity(mdp).epsilon_bound for mdp in hypotheses.values())
    hint = f"all advisors are ε-sane for ε < {cell(bound)}"
    if not bound:
        hint = "there is no ε for which all advisors are shown to be sane"
    return InputError("the agent's policies depend on ε, so give ", Option("epsilon"), f"; {hint}")


def _not_shown_sane(
    hypotheses: HypothesisClass, epsilon: Fraction, allowed: bool
) -> tuple[list[str], list[str]]:
    """The hypotheses whose advisors are insane, and those for which that is undecided."""
    insane, undecided = [], []
    for name, mdp in hypotheses.items():
        verdict, place = check_sanity(mdp, None, epsilon), f"hypothesis {quoted(name)}"
        if verdict:
            continue
        if verdict.sane is None:
            undecided.append(name)
            cause = (
                f"{place}: whether the advisor is sane at ε = {cell(epsilon)} cannot be decided "
                "at this precision"
            )
        else:
            insane.append(name)
            violation = verdict.violations[0]
            cause = (
                f"{place}, state {quoted(violation.state)}: the advisor is not sane at "
                f"ε = {cell(epsilon)}, as it {violation}"
            )
        if not allowed:
            raise InputError(cause, "; ", Option("allow_insane"), " runs it")
    return insane, undecided


def _candidates(mdp: MDP, epsilon: Fraction) -> Mask:
    """The rows of A* with υ > ε. Where an insane advisor has none, its likeliest rows of A*."""
    view, chances = row_view(mdp), advisor_of(mdp).row_chances
    highest = chances[likeliest_optimal_rows(view, chances)][view.row_states]
    return read_only(solve(view).blackwell_rows & ((chances > mpq(epsilon)) | (chances == highest)))
