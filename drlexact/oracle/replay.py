"""Replaying another agent's steps against what Appendix A allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from gmpy2 import mpq

from drlexact.errors import located
from drlexact.exact.rationals import Mask
from drlexact.files.trace import Step
from drlexact.inputs.frames import is_list
from drlexact.inputs.names import name_of, named
from drlexact.learning.agent.belief import Belief
from drlexact.learning.agent.setting import Setting
from drlexact.learning.agent.update import Observation
from drlexact.model.mdp import advisor_of
from drlexact.model.view import row_view
from drlexact.oracle.reported import Reported
from drlexact.oracle.sampling import SamplingTest
from drlexact.results.wording import cell
from drlexact.solver.verdicts import possibly_optimal_rows

Allowed = Sequence[str | None] | Mapping[str, Fraction] | None
Moves = Mapping[int | None, int | None]


@dataclass
class Breach(Exception):
    """A step of another agent that the paper's pseudo-code does not allow."""

    line: int  # The line of the pseudo-code in Appendix A.
    reason: str
    allowed: Allowed  # What the step could have had in place of the wrong value.


class OpenChoices:
    """The choices that the paper leaves open to an agent."""

    def __init__(self, setting: Setting) -> None:
        self._setting, self._models = setting, list(setting.hypotheses.values())
        self._view = setting.view
        self._candidates: dict[int, Mask] = {}

    def moves(self, belief: Belief, sampled: int, state: int) -> Moves:
        """For each row that the agent may intend, the row then taken; None delegates."""
        rules = self._setting.rules
        if not belief.believes(sampled):
            return {row: row for row in rules.safe_rows(belief.support, state)} or {None: None}
        marked, rows = self._candidate_rows(sampled), self._view.rows_of(state)
        return {row: rules.vetted(belief.support, row) for row in rows if marked[row]}

    def _candidate_rows(self, hypothesis: int) -> Mask:
        """The rows allowed for π*, with those that only the rounding of the input rules out."""
        if hypothesis not in self._candidates:
            mdp = self._models[hypothesis]
            is_advised = advisor_of(mdp).row_chances > mpq(self._setting.epsilon)
            self._candidates[hypothesis] = self._setting.candidate_rows(hypothesis) | (
                is_advised & possibly_optimal_rows(row_view(mdp))
            )
        return self._candidates[hypothesis]


class BeliefCheck:
    """Compares the belief in a trace with the exact one (lines 29 to 38).

    An agent in floats may keep or discard a hypothesis whose belief is within tolerance of η.
    """

    def __init__(self, setting: Setting, strict: bool, tolerance: Fraction) -> None:
        self._hypotheses, self._names = setting.hypotheses, list(setting.hypotheses)
        self._eta, self._strict, self._tolerance = setting.eta, strict, tolerance

    def read(self, given: Any) -> list[Reported]:
        """A number for each hypothesis, from a list or a mapping by name."""
        with located("belief"):
            if is_list(given) and len(given) == len(self._names):
                return list(map(Reported.of, given))
            numbers = [Reported(Fraction(0), False)] * len(self._names)
            for name, number in named("hypothesis", given).items():
                numbers[self._hypotheses.position_of(name)] = Reported.of(number)
            return numbers

    def matches(self, numbers: list[Reported], belief: Belief) -> bool:
        chances = belief.probabilities(len(numbers))
        return all(n.meets(chance, self._tolerance) for n, chance in zip(numbers, chances))

    def is_near_eta(self, posterior: Belief | None) -> bool:
        """Whether floats could put a hypothesis on the other side of η."""
        weights = posterior.weights if posterior else ()
        low, high = (sum(weights) * mpq(self._eta + sign * self._tolerance) for sign in (-1, 1))
        return any(low <= weight <= high for weight in weights)

    def excused(self, numbers: list[Reported], exact: Belief, posterior: Belief | None) -> Belief:
        """The agent's own belief, if rounding near η explains why it is not the `exact` one.

        Otherwise this raises the breach. `posterior` is the belief before any discarding.
        """
        right = dict(zip(self._names, exact.probabilities(len(numbers))))
        if posterior is None:
            reason = "after an impossible observation the reference returns to its prior"
            raise Breach(32, reason, right)
        chances = posterior.probabilities(len(numbers))
        disputed = [k for k in posterior.members if bool(numbers[k].value) != exact.believes(k)]
        kept = [bool(numbers[k].value) for k in posterior.members]
        theirs = posterior.only(kept) if any(kept) else posterior
        is_close = all(abs(chances[k] - self._eta) <= self._tolerance for k in disputed)
        if disputed and is_close and any(kept) and any(number.is_float for number in numbers):
            if self._strict:
                reason = "a float belief within tolerance of η falls on the other side"
                raise Breach(34, reason, right)
            if self.matches(numbers, theirs):
                return theirs
        if disputed and (self.matches(numbers, posterior) or self.matches(numbers, theirs)):
            k = disputed[0]
            fate, side = ("kept", "below") if numbers[k].value else ("discarded", "not below")
            reason = f"is {fate}, though its belief {cell(chances[k])} is {side} η"
            raise Breach(34, f"{cell(self._names[k])} {reason}", right)
        total = sum((n.value for n in numbers if isinstance(n.value, Fraction)), Fraction())
        if abs(total - 1) > self._tolerance * len(numbers):
            raise Breach(38, f"the belief sums to {cell(total)}", right)
        raise Breach(30, "the belief does not follow from Bayes' rule", right)


class Replay:
    """One run. It tracks the exact belief, and what the run has shown of its choice of π*."""

    def __init__(
        self,
        setting: Setting,
        choices: OpenChoices,
        sampling: SamplingTest,
        strict: bool,
        tolerance: Fraction,
    ) -> None:
        self._setting, self._updater = setting, setting.updater
        self._view, self._names = setting.view, list(setting.hypotheses)
        self._positions = {name: position for position, name in enumerate(self._names)}
        self._choices, self._sampling, self._strict = choices, sampling, strict
        self._beliefs = BeliefCheck(setting, strict, tolerance)
        self._state, self._belief = self._view.start, self._updater.prior
        self._sampled: int | None = None
        # By hypothesis and state, the rows that π* can still be, given what the run has done.
        self._possible_policy: dict[tuple[int, int], list[int | None]] = {}
        self._accepted: tuple[Belief | None, object] = None, None
        self.steps = 0
        self.near_threshold: list[int] = []
        self.unconstrained_from: int | None = None

    def step(self, step: Step, belief: Any) -> None:
        """Raises `Breach` for a step that is not allowed, and `InputError` for an unknown name."""
        state, target = self._view.index_of(step.state), self._view.index_of(step.next_state)
        if (sampled := self._positions.get(name_of(step.sampled))) is None:
            sampled = self._setting.hypotheses.position_of(step.sampled)
        if state != self._state:
            expected = [self._view.states[self._state]]
            if self.steps:
                raise Breach(39, "the state is not where the last step led", expected)
            raise Breach(1, "the state is not the initial state", expected)
        row, advised = self._row(step.action), self._row(step.advisor_action)
        if self.unconstrained_from is None:
            self._check_sample(sampled)
            self._check_action(sampled, row)
        taken = advised if row is None else row
        if taken is None or None not in (row, advised):
            raise Breach(28, "the advisor acts exactly when the agent delegates", None)
        observation = Observation(taken, row is None, target)
        if self.unconstrained_from is None:
            self._check_update(observation, belief)
        else:
            self._check_possible(observation)
        self._state = target
        self.steps += 1

    def _row(self, action: str | None) -> int | None:
        if action is None:
            return None
        available = self._view.actions_of(self._state)
        if name_of(action) not in available and name_of(action) in self._view.actions:
            raise Breach(27, f"the state has no action {cell(action)}", list(available))
        return self._view.row_of(self._view.states[self._state], action)

    def _check_sample(self, sampled: int) -> None:
        if self._sampled is None or self.steps % self._setting.episode_length == 0:
            if not self._belief.believes(sampled):
                reason = f"{cell(self._names[sampled])} is sampled, but its belief is 0"
                raise Breach(4, reason, [self._names[member] for member in self._belief.members])
            self._sampling.record(self._belief, sampled, self._sampled)
            self._sampled = sampled
        elif sampled != self._sampled:
            raise Breach(5, "the sample changes within an episode", [self._names[self._sampled]])

    def _check_action(self, sampled: int, row: int | None) -> None:
        place, is_believed = (sampled, self._state), self._belief.believes(sampled)
        moves = self._choices.moves(self._belief, *place)
        if is_believed:
            moves = {r: moves[r] for r in self._possible_policy.get(place, moves)}
            self._possible_policy[place] = [r for r, move in moves.items() if move == row]
        allowed = list(moves.values())
        if self._strict:
            allowed = [self._setting.rules.decide(self._belief.support, *place)]
        if row not in allowed:
            actions = (None if r is None else self._view.row_actions[r] for r in allowed)
            raise Breach(*_complaint(is_believed, row, moves), list(dict.fromkeys(actions)))

    def _check_possible(self, observation: Observation) -> None:
        """Whatever the agent believes, one hypothesis of the class is true."""

        def is_possible(target: int) -> bool:
            seen = observation._replace(target=target)
            return self._updater.posterior(self._updater.prior, seen) is not None

        if is_possible(observation.target):
            return
        view, row = self._view, observation.row
        action, state = cell(view.row_actions[row]), cell(view.states[self._state])
        moves = (row_view(mdp).matrix.row(row) for mdp in self._setting.hypotheses.values())
        targets = [view.states[t] for t in sorted(set[int]().union(*moves)) if is_possible(t)]
        if not targets:
            raise Breach(28, f"no advisor of the class takes {action} in {state}", None)
        move = f"{action} lead from {state} to {cell(view.states[observation.target])}"
        whose = "the advisor's " if observation.delegated else ""
        raise Breach(28, f"no hypothesis of the class lets {whose}{move}", targets)

    def _check_update(self, observation: Observation, given: Any) -> None:
        before = self._belief
        self._belief, was_impossible = self._updater.update(before, observation)
        if was_impossible:
            self._check_possible(observation)
        if was_impossible and not self._strict:
            self.unconstrained_from = self.steps  # Line 32 divides by 0, so anything may follow.
        elif given is None:
            is_new = self._belief is not before
            if is_new and self._beliefs.is_near_eta(self._updater.posterior(before, observation)):
                self.near_threshold.append(self.steps)
        elif not self._is_accepted(given):
            numbers = self._beliefs.read(given)
            if not self._beliefs.matches(numbers, self._belief):
                posterior = self._updater.posterior(before, observation)
                self._belief = self._beliefs.excused(numbers, self._belief, posterior)
                self.near_threshold.append(self.steps)
            self._accepted = self._belief, dict(given) if isinstance(given, dict) else None

    def _is_accepted(self, given: Any) -> bool:
        """Most steps of a long run repeat the last belief, which need not be read again."""
        belief, numbers = self._accepted
        return belief is self._belief and isinstance(given, dict) and numbers == given


def _complaint(is_believed: bool, row: int | None, moves: Moves) -> tuple[int, str]:
    """The line that taking `row` breaks, and how."""
    if row in moves.values():
        return 7 if is_believed else 23, "the paper allows this, but the reference differs"
    if not is_believed:
        if row is None:
            return 23, "it delegates, though an action is safe"
        return 18, "its sample is discarded, and the action is not safe"
    if row is None:
        return 9, "it delegates, though no hypothesis still believed in objects to π*"
    if row in moves:
        return 10, "it acts, though a hypothesis still believed in never advises that"
    return 7, "the action is not π*: optimal, advised above ε, and fixed for the run"
