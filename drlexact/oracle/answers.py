"""Judging another program's answers for one model."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

from drlexact.errors import InputError, Option, located, unknown
from drlexact.exact.rationals import decimal_text
from drlexact.files.native import is_mixture, read_mixture
from drlexact.inputs.documents import Numeral, keyed, read_document
from drlexact.inputs.numbers import Number, proportion
from drlexact.inputs.streams import FilePath
from drlexact.model.conditions import Condition
from drlexact.model.mdp import MDP
from drlexact.model.memory import MixedPolicy
from drlexact.model.policy import Policy
from drlexact.model.view import row_view
from drlexact.oracle.constrained import (
    CONSTRAINED_ANSWERS,
    Standing,
    constrained_mistakes,
    standing_of,
)
from drlexact.oracle.options import DEFAULT_GRADE, DEFAULT_TOLERANCE, GRADES, Grade
from drlexact.oracle.referee import Mistake, Referee
from drlexact.oracle.reported import read_tolerance
from drlexact.oracle.right_answers import ANSWERS
from drlexact.planning.scope import ModelResult
from drlexact.results.rendering import ResultTable
from drlexact.results.result import Result
from drlexact.results.wording import counted
from drlexact.safety.tradeoff.result import Tradeoff, tradeoff

# Keys that may stand beside the answers, as they do in our own output. They are not judged.
_CONTEXT = (
    *("gamma", "epsilon", "id", "initial", "notes", "objective", "statistical", "confidence"),
    *("undecided", "undecided_blackwell", "robust_policy"),
    *("initial_gain_bounds", "gain_bounds", "initial_total_bounds", "total_bounds"),
)
_CONSTRAINED_CONTEXT = (
    *("gamma", "id", "initial", "notes", "statistical", "confidence"),
    *("at_most", "least_cost", "marked", "nominal"),
)


@dataclass(frozen=True, repr=False, eq=False)
class Judgement(ModelResult):
    """The verdict on a program's answers. It is falsy if any of them is wrong.

    Attributes:
        correct: Whether there is no mistake.
        checked: For each key that was given, how many entries were judged.
        policy: The grade of the policy, or None if none was given. On uncertain numbers it is the
            best grade that is not ruled out.
        gamma: The γ that the answers were judged at, or None.
        epsilon: The ε that a sanity verdict was judged at, or None.
        tolerance: The relative error that floats were allowed.
        mistakes: Every wrong entry.
        standing: Under a limit on a cost, how the policy compares with the best; otherwise None.
    """

    correct: bool
    checked: Mapping[str, int]
    policy: Grade | None
    gamma: Fraction | None
    epsilon: Fraction | None
    tolerance: Fraction
    mistakes: tuple[Mistake, ...]
    _mdp: MDP
    standing: Standing | None = None

    def __bool__(self) -> bool:
        return self.correct

    def _summary(self) -> list[str]:
        verdict = "Correct:" if self else f"Wrong: {counted(len(self.mistakes), 'mistake')} in"
        answers = f"{counted(sum(self.checked.values()), 'answer')} ({', '.join(self.checked)})"
        lines = [f"{verdict} {answers}, with tolerance {decimal_text(self.tolerance)} for floats."]
        is_uncertain = row_view(self._mdp).is_uncertain
        if is_uncertain and self.policy not in (None, "trap-taking"):
            lines.append(f"The policy is at best {self.policy}; nothing worse is proved.")
        elif self.policy:
            grade = "only trap-free" if self.policy == "trap-free" else self.policy
            lines.append(f"The policy is {grade}.")
        if is_uncertain:
            lines.append(
                "The model's numbers are uncertain, so all that is undecided or within bounds "
                "passes. The bias, and answers at a γ, are judged in the nominal model."
            )
        return [*lines, str(self.standing)] if self.standing else lines

    def tables(self) -> list[ResultTable]:
        rows = [(m.answer, m.place, m.given, m.right) for m in self.mistakes]
        return [ResultTable.of("Mistakes", ("answer", "at", "given", "right"), rows)]


def judge(
    mdp: MDP,
    answers: Mapping[str, Any] | Result | FilePath,
    *,
    gamma: Number | None = None,
    epsilon: Number | None = None,
    tolerance: Number = DEFAULT_TOLERANCE,
    require: Grade = DEFAULT_GRADE,
    bad: Condition | None = None,
    cost: str | None = None,
    at_most: Number | None = None,
) -> Judgement:
    """Compare another program's answers for `mdp` with the exact ones.

    Values are in the sign of the model's objective, so costs are costs. Where uncertain
    numbers leave an action undecided, a program may take it or leave it.

    Args:
        mdp: The model that the program solved.
        answers: Any of the keys in docs/oracle.md, such as `gain`, `safe_actions` or `policy`, by
            name or as arrays; or a file that holds them.
        gamma: The γ of discounted answers. With it, a policy must earn the optimal value at γ.
        epsilon: The ε of a sanity verdict.
        tolerance: A float may be off by this times max(1, |truth|). Fractions must be exact.
        require: The least grade that a policy needs, if there is no γ.
        bad, cost, at_most: A constrained problem, as for `tradeoff`. The answers are then any of
            `policy`, and the `value` and the `cost` from the initial state.

    Returns:
        The verdict, with every mistake.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> print(judge(doors, {"gain": [0.5, 0.0]}).mistakes[0])
    gain at s is 0.5, but should be 1
    """
    row_view(mdp)  # Anything but a model is refused before the answers are read.
    slack, grade = read_tolerance(tolerance), read_grade(require)
    if any(part is not None for part in (bad, cost, at_most)):
        if at_most is None or epsilon is not None or grade != DEFAULT_GRADE:
            others = (Option("epsilon"), " or ", Option("require"))
            raise InputError(
                "a constrained problem takes ", Option("at_most"), ", and no ", *others
            )
        problem = partial(tradeoff, mdp, bad=bad, cost=cost, at_most=at_most)
        return _judge_constrained(mdp, answers, problem, gamma, slack)
    with _located(answers):
        given = keyed(_document(answers), (*ANSWERS, *_CONTEXT))
        gamma = given.get("gamma") if gamma is None else gamma
        epsilon = given.get("epsilon") if epsilon is None else epsilon
        discount = None if gamma is None else proportion("gamma", gamma, zero=True)
        threshold = None if epsilon is None else proportion("epsilon", epsilon)
        referee = Referee(mdp, discount, epsilon, slack)
        for key in filter(given.__contains__, ANSWERS):
            with located(key):
                if key == "policy":
                    referee.check_policy(given[key], grade)
                else:
                    referee.check(key, given[key])
        if not referee.checked:
            raise InputError(f"there is nothing to judge; give any of {', '.join(ANSWERS)}")
    mistakes = tuple(referee.mistakes)
    return Judgement(
        not mistakes, referee.checked, referee.grade, discount, threshold, slack, mistakes, mdp
    )


def _judge_constrained(
    mdp: MDP, answers: Any, problem: Callable[..., Tradeoff], gamma: Number | None, slack: Fraction
) -> Judgement:
    with _located(answers):
        given = keyed(_document(answers), (*CONSTRAINED_ANSWERS, *_CONSTRAINED_CONTEXT))
        if not (checked := {key: 1 for key in CONSTRAINED_ANSWERS if key in given}):
            keys = ", ".join(CONSTRAINED_ANSWERS)
            raise InputError(f"there is nothing to judge; give any of {keys}")
        with located("policy"):
            policy = given.get("policy")
            if is_mixture(policy):
                policy = read_mixture(policy, mdp)
            elif policy is not None and not isinstance(policy, MixedPolicy):
                policy = Policy(mdp, policy)
                policy.require_complete()
    best = problem(gamma=given.get("gamma") if gamma is None else gamma, policy=policy)
    standing = None if policy is None else standing_of(best)
    with _located(answers):
        mistakes = tuple(constrained_mistakes(best, given, standing, slack))
    return Judgement(not mistakes, checked, None, best.gamma, None, slack, mistakes, mdp, standing)


def _located(answers: object) -> AbstractContextManager[object]:
    return located(answers) if isinstance(answers, str | os.PathLike) else nullcontext()


def read_grade(name: Grade) -> Grade:
    if name not in GRADES:
        raise unknown("grade", name, GRADES)
    return name


def _document(answers: Mapping[str, Any] | Result | FilePath) -> object:
    if isinstance(answers, str | os.PathLike):
        return read_document(answers, Numeral)
    return answers.to_json() if isinstance(answers, Result) else answers
