"""Running a solver on seeded hard models, and shrinking the first failure."""

import json
import os
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from drlexact.errors import DrlexactError, InputError, Option, printable, wrong_kind
from drlexact.files import native
from drlexact.files.native import describe
from drlexact.files.replacing import require_writable, write_text
from drlexact.inputs.documents import DOCUMENT_SUFFIXES, document_text
from drlexact.inputs.numbers import Number, count, positive, proportion
from drlexact.inputs.streams import FilePath
from drlexact.oracle.answers import judge, read_grade
from drlexact.oracle.options import (
    DEFAULT_EXAMPLES,
    DEFAULT_GRADE,
    DEFAULT_MAX_STATES,
    DEFAULT_TIMEOUT,
    DEFAULT_TOLERANCE,
    Assumption,
    Grade,
)
from drlexact.oracle.problems import Problem
from drlexact.oracle.reported import read_tolerance
from drlexact.oracle.solver_process import SolverCommand, SolverFunction
from drlexact.oracle.trials import Finding, Trials
from drlexact.results.result import Result, plain
from drlexact.results.wording import counted

Solver = Callable[[Problem], Mapping[str, Any]] | str | Sequence[str]
ANSWER_SUFFIX = ".answer.json"
_LONGEST_WAIT = Fraction(10**6)
_HEADLINES = {"wrong": "A wrong answer", "crash": "A crash", "hang": "A hang", "garbage": "Garbage"}


@dataclass(frozen=True, repr=False, eq=False)
class Fuzzing(Result):
    """The outcome of fuzzing a solver. It is falsy if there is a finding.

    Attributes:
        passed: Whether the solver was right on every model.
        models: How many different problems were tried, those of the shrinking included.
        seed: The seed of the search.
        assume: What the models were limited to.
        finding: The smallest failure, or None.
        files: The files written: the finding's model, and its right answer.
    """

    passed: bool
    models: int
    seed: int
    assume: tuple[Assumption, ...]
    finding: Finding | None
    files: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.passed

    def summary(self) -> list[str]:
        scope = f"seed {self.seed}"
        if self.assume:
            scope += f", assuming {', '.join(self.assume)}"
        if (found := self.finding) is None:
            return [f"Passed on {counted(self.models, 'model')} ({scope})."]
        model = describe(found.problem.mdp)
        if not found.right_answer.keys() & {"sane", "epsilon_bound"}:
            del model["advisor"]
        size = counted(len(found.problem.mdp.states), "state")
        return [
            f"{_HEADLINES[found.kind]}, on a model of {size} ({scope}): {printable(found.detail)}",
            "",
            f"model: {json.dumps(plain(model))}",
            f"right answer: {json.dumps(plain(found.right_answer))}",
            *(f"Wrote {printable(file)}." for file in self.files),
        ]


def fuzz(
    solver: Solver,
    *,
    assume: Collection[Assumption] | Assumption = (),
    gamma: Number | None = None,
    examples: int = DEFAULT_EXAMPLES,
    seed: int = 0,
    max_states: int = DEFAULT_MAX_STATES,
    tolerance: Number = DEFAULT_TOLERANCE,
    require: Grade = DEFAULT_GRADE,
    timeout: Number = DEFAULT_TIMEOUT,
    output: FilePath | None = None,
    force: bool = False,
) -> Fuzzing:
    """Run a solver on small, hard, random models, and shrink its first failure.

    This needs the `fuzz` extra, and a system with process groups: Linux or macOS, not Windows.

    Args:
        solver: A function from a `Problem` to the answers that `judge` takes; or a command, as
            text or as a list of words, that speaks the JSON Lines protocol of docs/oracle.md.
        assume: What the solver may take for granted about a model, such as `"unichain"`.
        gamma: The discount that the solver works at; by default it answers for the long run.
        examples: How many random models to try.
        seed: The seed of the search.
        max_states: The most states that a random model has.
        tolerance, require: As for `judge`.
        timeout: How many seconds to wait for one answer.
        output: A .json or .yaml file for the model of a finding. The right answer goes beside it.
        force: Let those two files replace any others.

    Returns:
        The outcome, with the smallest failure if there is one.

    >>> fuzz(lambda problem: {"initial_gain": 0}, max_states=1).finding.kind
    'wrong'
    """
    require_process_groups()
    from drlexact.oracle import strategies  # The import says how to install Hypothesis.

    assumed = (assume,) if isinstance(assume, str) else tuple(assume)
    judging = partial(judge, tolerance=read_tolerance(tolerance), require=read_grade(require))
    files = () if output is None else _output_files(output, force)
    discount = None if gamma is None else proportion("gamma", gamma, zero=True)
    examples, seed = count("examples", examples, 1), count("seed", seed)
    rounds = [(strategies.mdps(assumed, count("max_states", max_states, 1)), examples)]
    if set(assumed) <= {"state-rewards"}:
        # Puzzles come last, because they shrink only to other puzzles.
        rounds.append((strategies.puzzles(), examples // 4 + 1))
    seconds = float(min(positive("timeout", timeout), _LONGEST_WAIT))
    with closing(_program(solver, seconds)) as program:
        trials = Trials(program, judging)
        for models, budget in rounds:
            if not trials.smallest():
                trials.search(strategies.problems(models, discount), budget, seed)
    if (finding := trials.smallest()) is None:
        return Fuzzing(True, len(trials.findings), seed, assumed, None, ())
    if files:
        model, answer = map(Path, files)
        text = native.model_files(finding.problem.mdp, model)[model]
        beside = {answer: document_text(finding.right_answer, answer)}
        write_text(model, "model", text, force=force, beside=beside)
    return Fuzzing(False, len(trials.findings), seed, assumed, finding, files)


def require_process_groups() -> None:
    if not hasattr(os, "killpg"):
        raise DrlexactError(
            "fuzzing needs POSIX process groups to stop a solver that hangs, and Windows has none; "
            "run it under WSL, Linux or macOS, or test the solver on the suite of test vectors"
        )


def _output_files(output: FilePath, force: bool) -> tuple[str, str]:
    if Path(output).suffix.lower() not in DOCUMENT_SUFFIXES:
        raise InputError(Option("output"), f": {output} must end in .json or .yaml")
    answer = Path(output).with_suffix(ANSWER_SUFFIX)
    require_writable(output, "model", force=force, beside=[answer])
    if not force and os.path.isfile(output) and os.path.getsize(output) and not answer.exists():
        raise InputError(
            f"{output}: it holds a model that is no earlier finding; choose another name, or give ",
            Option("force"),
        )
    return str(output), str(answer)


def _program(solver: Solver, seconds: float) -> SolverCommand | SolverFunction:
    if callable(solver):
        return SolverFunction(solver, seconds)
    if not isinstance(solver, Sequence):
        raise wrong_kind("a function or a command", solver)
    try:
        arguments = shlex.split(solver) if isinstance(solver, str) else solver
    except ValueError as error:
        raise InputError(f"the command cannot be split into words: {error}") from None
    if not arguments:
        raise InputError("the command is empty")
    return SolverCommand(arguments, seconds)
