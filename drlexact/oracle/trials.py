"""Asking the solver under test one problem after another, and keeping its smallest failure."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random
from typing import TYPE_CHECKING, Any, Literal

from drlexact.errors import InputError, described
from drlexact.oracle.answers import Judgement
from drlexact.oracle.problems import Problem
from drlexact.oracle.right_answers import right_answer
from drlexact.oracle.solver_process import FailureKind, SolverCommand, SolverFailure, SolverFunction
from drlexact.progress import announce

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

SHRINK_SECONDS = 60
FindingKind = Literal["wrong"] | FailureKind


@dataclass(frozen=True)
class Finding:
    """A failure of the solver under test.

    Attributes:
        kind: `"wrong"` for a wrong answer; or `"crash"`, `"hang"` or `"garbage"`.
        detail: The first mistake, or what happened in place of an answer.
        problem: The smallest problem found on which the solver fails in this way.
        right_answer: What the solver should have said, under the keys that `judge` takes.
    """

    kind: FindingKind
    detail: str
    problem: Problem
    right_answer: Mapping[str, Any]


class _OutOfTime(BaseException):
    """Ends the shrinking. Hypothesis would take an `Exception` for one more failure."""


class Trials:
    """Each problem is asked once, so that a program that varies cannot confuse the search."""

    def __init__(
        self, program: SolverCommand | SolverFunction, judge: Callable[..., Judgement]
    ) -> None:
        self._program, self._judge = program, judge
        self.findings: dict[str, Finding | None] = {}  # By the text of the request.
        self._first_kind: FindingKind | None = None
        self._deadline = float("inf")

    def search(self, problems: "SearchStrategy[Problem]", examples: int, seed: int) -> None:
        """Try up to `examples` problems, and shrink the first that fails."""
        import hypothesis
        from hypothesis.errors import NoSuchExample

        settings = hypothesis.settings(
            max_examples=examples,
            database=None,
            deadline=None,
            derandomize=False,
            phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
            verbosity=hypothesis.Verbosity.quiet,
        )
        with suppress(NoSuchExample, _OutOfTime):
            hypothesis.find(problems, self._fails, settings=settings, random=Random(seed))

    def smallest(self) -> Finding | None:
        """Among the failures of the first kind met, one with the fewest states."""
        alike = {key: f for key, f in self.findings.items() if f and f.kind == self._first_kind}
        if not alike:
            return None
        return alike[min(alike, key=lambda key: (len(alike[key].problem.mdp.states), len(key)))]

    def _fails(self, problem: Problem) -> bool:
        if time.monotonic() > self._deadline:
            raise _OutOfTime
        if (key := json.dumps(problem.to_json())) not in self.findings:
            stage = "shrinking" if self._first_kind else "testing"
            announce(f"{stage}: {len(self.findings):,} models")
            self.findings[key] = self._try(problem)
        if (finding := self.findings[key]) is None:
            return False
        if self._first_kind is None:
            self._first_kind, self._deadline = finding.kind, time.monotonic() + SHRINK_SECONDS
        return finding.kind == self._first_kind

    def _try(self, problem: Problem) -> Finding | None:
        kind: FindingKind
        try:
            if verdict := self._judged(problem):
                return None
            kind, detail, keys = "wrong", str(verdict.mistakes[0]), list(verdict.checked)
            problem = replace(problem, gamma=verdict.gamma)  # The answer may have stated its own.
        except SolverFailure as failure:
            kind, detail = failure.kind, str(failure)
            keys = ["gain", "safe_actions", "blackwell_actions"]
        settings = {"gamma": problem.gamma, "epsilon": problem.epsilon if "sane" in keys else None}
        right = {name: value for name, value in settings.items() if value is not None}
        for key in keys:
            right[key] = right_answer(problem.mdp, key, problem.gamma, problem.epsilon)
        return Finding(kind, detail, problem, right)

    def _judged(self, problem: Problem) -> Judgement:
        if not isinstance(answers := self._program.ask(problem), Mapping):
            raise SolverFailure("garbage", f"expected answers by key, found {described(answers)}")
        try:
            return self._judge(problem.mdp, answers, gamma=problem.gamma, epsilon=problem.epsilon)
        except InputError as error:
            raise SolverFailure("garbage", str(error)) from None
