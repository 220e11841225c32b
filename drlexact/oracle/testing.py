"""Assertions for pytest. Each failure says what is wrong, on which input, and what is right."""

import json
from collections.abc import Callable, Mapping
from fractions import Fraction
from inspect import signature
from typing import TYPE_CHECKING, Any, ParamSpec

from drlexact.inputs.numbers import Number
from drlexact.oracle.answers import judge
from drlexact.oracle.fuzzing import fuzz
from drlexact.oracle.options import DEFAULT_TOLERANCE
from drlexact.oracle.reported import Reported, read_tolerance
from drlexact.oracle.traces import check_trace
from drlexact.oracle.vectors import Vector, VectorKind, vectors
from drlexact.results.result import Result
from drlexact.results.wording import cell

if TYPE_CHECKING:
    import pytest

__tracebackhide__ = True  # With this, pytest points at the user's own line.
Arguments = ParamSpec("Arguments")


def _asserting(name: str, check: Callable[Arguments, Result]) -> Callable[Arguments, None]:
    """`check` as an assertion. An editor and `help` show the same parameters for both."""

    def assertion(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        if not (verdict := check(*arguments, **keywords)):
            raise AssertionError(str(verdict))

    assertion.__name__ = assertion.__qualname__ = name
    assertion.__doc__ = f"Call `{check.__name__}`, and fail with its verdict if that is falsy."
    assertion.__signature__ = signature(check).replace(return_annotation=None)  # type: ignore[attr-defined]
    return assertion


assert_answers = _asserting("assert_answers", judge)
assert_solver = _asserting("assert_solver", fuzz)
assert_trace = _asserting("assert_trace", check_trace)


def each_vector(*kinds: VectorKind) -> "pytest.MarkDecorator":
    """A decorator that runs a test once for each case of these kinds, as its argument `vector`."""
    import pytest

    return pytest.mark.parametrize("vector", vectors(*kinds).cases, ids=lambda vector: vector.id)


def assert_vector(
    vector: Vector, answer: Mapping[str, Any] | str | None, *, tolerance: Number = DEFAULT_TOLERANCE
) -> None:
    """Fail unless `answer` is right for this case.

    Args:
        vector: A case of the suite.
        answer: For an analysis or sanity case, what `judge` takes. For a belief case, the next
            belief by name. For a decision case, an action, or None to delegate.
        tolerance: As for `judge`.

    >>> case = vectors("decision").cases[0]
    >>> assert_vector(case, case.expected["reference"])
    """
    if complaint := _complaint(vector, answer, read_tolerance(tolerance)):
        given = {key: value for key, value in vector.input.items() if key not in ("P", "R")}
        raise AssertionError(
            f"{vector.id} failed. It catches a program that {vector.catches}.\n{complaint}\n"
            f"expected: {json.dumps(vector.expected)}\ninput: {json.dumps(given)}"
        )


def _complaint(vector: Vector, answer: Any, tolerance: Fraction) -> str | None:
    if vector.kind == "decision":
        return None if answer in vector.expected["allowed"] else f"It chose {answer!r}."
    if vector.kind == "belief":
        right = vector.expected["belief"]
        is_right = answer.keys() <= right.keys() and all(
            Reported.of(answer.get(name, 0)).meets(Fraction(chance), tolerance)
            for name, chance in right.items()
        )
        return None if is_right else f"Its belief is {cell(answer)}."
    problem = vector.problem
    verdict = judge(problem.mdp, answer, epsilon=problem.epsilon, tolerance=tolerance)
    return None if verdict else str(verdict)
