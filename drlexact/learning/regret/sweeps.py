"""The regret over a grid of the agent's parameters."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import product

from drlexact.errors import InputError
from drlexact.inputs.numbers import Number
from drlexact.learning import defaults
from drlexact.learning.agent.setting import AgentParameters
from drlexact.learning.chain.strategies import Baseline, Strategy
from drlexact.learning.regret.mean_regret import INTERRUPTED, Regret, proved
from drlexact.learning.regret.narrowing import request_for
from drlexact.learning.regret.one_hypothesis import Figure
from drlexact.learning.sampling.estimate import estimate
from drlexact.learning.sampling.results import Estimate
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.planning.scope import NominalResult
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell

Values = Iterable[Number] | Number | None


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(NominalResult):
    """One result for each combination of γ, η and T.

    Attributes:
        points: The results of `regret` or of `estimate`. T changes fastest, and γ slowest.
    """

    points: tuple[Regret, ...] | tuple[Estimate, ...]

    def _models(self) -> Iterable[MDP]:
        return self.points[0]._models()

    def _summary(self) -> list[str]:
        points: list[Regret | Estimate] = list(self.points)
        best = min(points, key=lambda point: point.mean_regret.upper)
        lines = [
            f"The least mean regret is {best.mean_regret}, at γ = {cell(best.setting.gamma)}, "
            f"η = {cell(best.setting.eta)}, T = {best.setting.episode_length}."
        ]
        if isinstance(best, Estimate):
            lines.append(best.caveat())
        elif best._was_interrupted:
            lines.append(f"{INTERRUPTED} Combinations that were not started are left out.")
        rivals = (point for point in points if point is not best)
        if any(point.mean_regret.lower < best.mean_regret.upper for point in rivals):
            lines.append("That figure overlaps another, so another combination may do better.")
        return lines

    def tables(self) -> list[ResultTable]:
        def rows() -> Iterator[tuple[object, ...]]:
            for point in self.points:
                setting, count = point.setting, point.mean_expected_delegations
                figures = point.mean_regret.brief(), count.brief() if count else "–"
                yield setting.gamma, setting.eta, setting.episode_length, *figures

        header = ("γ", "η", "T", "mean regret", "mean delegations")
        return [ResultTable("The sweep", header, rows, len(self.points))]


def sweep(
    hypotheses: HypothesisClass,
    *,
    gamma: Values = None,
    eta: Values = None,
    episode_length: Values = None,
    epsilon: Number | None = None,
    allow_insane: bool = False,
    baseline: Baseline = None,
    width: Number = defaults.REGRET_WIDTH,
    budget: Number | None = None,
    effort: Number = 1,
    only: Iterable[Figure] | str | None = None,
    max_delegations: Number | None = None,
    executor: Executor | None = None,
) -> Sweep:
    """Run `regret` at every combination of some values of γ, η and T.

    Args:
        hypotheses: The class.
        gamma, eta, episode_length: Each is a list of values, or one value.
        epsilon, allow_insane: As for `prepare`.
        baseline, width, budget, effort, only, max_delegations, executor: As for `regret`. The
            limit on work holds for each combination.

    Returns:
        The result at each combination.

    Raises:
        Interrupted: On Ctrl-C. It holds the sweep so far.

    >>> from drlexact import load_class
    >>> doors = load_class("example:two_doors_class")
    >>> result = sweep(doors, gamma=["1/2", "4/5"], baseline="never-delegate")
    >>> [point.mean_regret for point in result.points]
    [1/4, 2/5]
    """
    points = _grid(gamma, eta, episode_length, epsilon, allow_insane)
    strategies = [Strategy.of(hypotheses, baseline, **point) for point in points]
    request = request_for(len(hypotheses), width, budget, effort, only, max_delegations)
    return proved(strategies, request, executor, lambda results: Sweep(tuple(results)))


def sweep_estimates(
    hypotheses: HypothesisClass,
    *,
    gamma: Values = None,
    eta: Values = None,
    episode_length: Values = None,
    epsilon: Number | None = None,
    allow_insane: bool = False,
    baseline: Baseline = None,
    confidence: Number = defaults.CONFIDENCE,
    precision: Number = defaults.PRECISION,
    seed: int = 0,
    horizon: Number | None = None,
    effort: Number = 1,
    executor: Executor | None = None,
) -> Sweep:
    """Run `estimate` at every combination of some values of γ, η and T.

    Args:
        hypotheses: The class.
        gamma, eta, episode_length: Each is a list of values, or one value.
        epsilon, allow_insane: As for `prepare`.
        baseline, confidence, precision, seed, horizon, effort, executor: As for `estimate`. The
            confidence and the limit on work hold for each combination.

    Returns:
        The statistical result at each combination.

    >>> from drlexact import load_class
    >>> bandit = load_class("example:bandit_class")
    >>> result = sweep_estimates(bandit, eta=["1/3", "1/20"], precision="0.4")
    >>> result.points[0].mean_regret.lower > result.points[1].mean_regret.upper
    True
    """
    points = _grid(gamma, eta, episode_length, epsilon, allow_insane)
    settings = [Strategy.of(hypotheses, baseline, **point).setting for point in points]
    return Sweep(
        tuple(
            estimate(
                setting,
                baseline=baseline,
                confidence=confidence,
                precision=precision,
                seed=seed,
                horizon=horizon,
                effort=effort,
                executor=executor,
            )
            for setting in settings
        )
    )


def _grid(
    gamma: Values, eta: Values, episode_length: Values, epsilon: Number | None, allow_insane: bool
) -> list[AgentParameters]:
    return [
        AgentParameters(
            gamma=g, eta=e, episode_length=t, epsilon=epsilon, allow_insane=allow_insane
        )
        for g, e, t in product(*map(_listed, (gamma, eta, episode_length)))
    ]


def _listed(given: Values) -> list[Number | None]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    if not (values := list[Number | None](given)):
        raise InputError("a list of values to sweep is empty")
    return values
