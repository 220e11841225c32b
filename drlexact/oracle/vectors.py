"""A suite of small cases, each with its right answer and the bug that it catches."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, get_args

from gmpy2 import mpq

from drlexact.build.source import Options
from drlexact.errors import unknown
from drlexact.exact.rationals import whole_weights
from drlexact.files import native
from drlexact.files.replacing import require_writable, write_document
from drlexact.files.schemas import schema
from drlexact.inputs.documents import read_document
from drlexact.inputs.streams import FilePath
from drlexact.learning.agent.belief import Belief
from drlexact.learning.agent.setting import prepare
from drlexact.learning.agent.update import Observation
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.view import row_view
from drlexact.oracle.problems import Problem, spelled_out
from drlexact.oracle.replay import OpenChoices
from drlexact.oracle.right_answers import right_answer
from drlexact.results.result import Result, plain
from drlexact.results.wording import counted

VERSION = 1
VectorKind = Literal["analysis", "sanity", "belief", "decision"]
KINDS: tuple[VectorKind, ...] = get_args(VectorKind)
_ANSWERS = {
    "analysis": ("gain", "action_gain", "safe_actions", "blackwell_actions"),
    "sanity": ("sane", "epsilon_bound"),
}


@dataclass(frozen=True)
class Vector:
    """One test case. Its data is plain JSON, with each number as a fraction in a string.

    Attributes:
        id: A name that keeps its meaning across releases.
        kind: What the case tests.
        catches: The bug that it catches, worded to follow "a program that".
        input: What the program is given.
        expected: The right answer.
    """

    id: str
    kind: VectorKind
    catches: str
    input: Mapping[str, Any]
    expected: Mapping[str, Any]

    @property
    def problem(self) -> Problem:
        """The input of an analysis or sanity case, as objects."""
        return _problem(self.input)

    @property
    def hypotheses(self) -> HypothesisClass:
        """The class of a belief or decision case."""
        return _hypotheses(self.input)


@dataclass(frozen=True, repr=False, eq=False)
class Suite(Result):
    """Test cases for a program in any language.

    Attributes:
        cases: The cases, grouped by kind.
    """

    cases: tuple[Vector, ...]

    def to_json(self) -> dict[str, Any]:
        return {"format": "drlexact-vectors", "version": VERSION} | super().to_json()

    def write(self, path: FilePath, *, force: bool = False) -> None:
        """Write the suite, and its JSON Schema beside it. `force` lets them replace any file."""
        require_writable(path, "test suite", force=force)
        beside = {Path(path).with_suffix(".schema.json"): schema("vectors")}
        write_document(path, self.to_json(), force=force, beside=beside)

    def summary(self) -> list[str]:
        # The list is the whole answer, so it is no table, which a terminal would cut short.
        width = max(len(case.id) for case in self.cases)
        lines = (f"{case.id:{width}}  {case.catches}" for case in self.cases)
        return [f"{counted(len(self.cases), 'case')}, each for a program that…", "", *lines]


def vectors(*kinds: VectorKind) -> Suite:
    """Small test cases, each with its right answer and the bug that it catches.

    Args:
        *kinds: Which kinds of case to give; by default, all.

    Returns:
        The suite, which can be written to a file for a program in another language.

    >>> sorted(vectors("sanity").cases[0].expected)
    ['epsilon_bound', 'sane']
    """
    for kind in kinds:
        if kind not in KINDS:
            raise unknown("kind", kind, KINDS)
    inputs = read_document(Path(__file__).with_name("vector_inputs.yaml"))
    return Suite(
        tuple(_vector(kind, *case) for kind in kinds or KINDS for case in inputs[kind].items())
    )


def _problem(case: Mapping[str, Any]) -> Problem:
    mdp = native.read_model(case["model"]).build(Options(literal=True))
    return Problem(mdp, epsilon=Fraction(case["epsilon"]) if case.get("epsilon") else None)


def _hypotheses(case: Mapping[str, Any]) -> HypothesisClass:
    return native.read_class(case["class"]).build(Options())


def _vector(kind: VectorKind, name: str, case: Mapping[str, Any]) -> Vector:
    if kind in _ANSWERS:
        problem = _problem(case)
        given = problem.to_json()
        expected = {
            key: right_answer(problem.mdp, key, None, problem.epsilon) for key in _ANSWERS[kind]
        }
    else:
        given, expected = _agent_case(kind, case)
    return Vector(f"{kind}/{name}", kind, case["catches"], given, plain(expected))


def _agent_case(kind: str, case: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    hypotheses, step = _hypotheses(case), dict(case["step"])
    setting, view = prepare(hypotheses), row_view(hypotheses.first)
    chances = {name: Fraction(case["belief"].get(name, 0)) for name in hypotheses}
    belief = Belief.of(whole_weights(map(mpq, chances.values())))
    expected: dict[str, Any]
    if kind == "belief":
        step = {"state": None, "action": None, "advisor_action": None} | step
        row = view.row_of(step["state"], step["action"] or step["advisor_action"])
        seen = Observation(row, step["action"] is None, view.index_of(step["next_state"]))
        after = setting.updater.update(belief, seen)[0].probabilities(len(hypotheses))
        expected = {"belief": dict(zip(hypotheses, after))}
    else:
        place = hypotheses.position_of(step["sampled"]), view.index_of(step["state"])
        moves = OpenChoices(setting).moves(belief, *place)
        rows = [setting.rules.decide(belief.support, *place), *dict.fromkeys(moves.values())]
        reference, *allowed = (None if row is None else view.row_actions[row] for row in rows)
        expected = {"allowed": allowed, "reference": reference}
    models = {name: spelled_out(mdp) for name, mdp in hypotheses.items()}
    first = next(iter(models.values()))
    document = {key: first[key] for key in ("states", "actions", "initial", "rewards")}
    document["parameters"] = {
        k: v for k, v in asdict(hypotheses.parameters).items() if v is not None
    }
    document["hypotheses"] = [
        {"name": name, "transitions": own["transitions"], "advisor": own["advisor"]}
        for name, own in models.items()
    ]
    return plain({"class": document, "belief": chances, **step}), expected
