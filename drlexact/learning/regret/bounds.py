"""Theorem 1 with explicit constants, beside the computed regret. docs/bounds.md derives them."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, Unpack

from drlexact.errors import InputError, Option
from drlexact.exact.enclosure import Enclosure
from drlexact.inputs.numbers import Number, enclosure_width
from drlexact.learning import defaults
from drlexact.learning.agent.setting import AgentParameters, AgentResult, Setting, prepare
from drlexact.learning.agent.tuning import Corollary, RewardMap, corollary, mean_slope, reward_map
from drlexact.learning.regret.mean_regret import Regret, regret
from drlexact.learning.regret.theorem import Theorem, unmet_premises
from drlexact.learning.sampling.estimate import estimate
from drlexact.learning.sampling.results import Estimate, Interval
from drlexact.model.hypotheses import HypothesisClass
from drlexact.planning.threshold import is_above_threshold, threshold
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell

BoundVerdict = Literal["holds", "vacuous", "violated", "undecided", "inapplicable"]
_SPARE = 2**64  # t̄ is needed to more digits than the terms that it enters.


@dataclass(frozen=True)
class Comparison:
    """A bound beside the figure that it bounds.

    Attributes:
        bound: The value of the bound's formula.
        computed: The agent's figure: an enclosure, or a statistical interval.
        verdict: `"holds"` or `"violated"`; `"vacuous"` if the bound is at least 1; `"undecided"`
            if the two overlap; `"inapplicable"` if a premise fails, so that nothing is claimed.
    """

    bound: Enclosure
    computed: Enclosure | Interval
    verdict: BoundVerdict

    @classmethod
    def of(
        cls, bound: Enclosure, computed: Enclosure | Interval, applies: bool = True
    ) -> "Comparison":
        if not applies:
            return cls(bound, computed, "inapplicable")
        if bound.lower >= 1:
            return cls(bound, computed, "vacuous")
        if computed.upper <= bound.lower:
            return cls(bound, computed, "holds")
        return cls(bound, computed, "violated" if computed.lower > bound.upper else "undecided")

    @property
    def predicate(self) -> str:
        """The verdict as the end of a sentence."""
        return "holds" if self.verdict == "holds" else f"is {self.verdict}"


@dataclass(frozen=True, repr=False, eq=False)
class Bounds(AgentResult):
    """The paper's bounds for a class. It is falsy if they do not apply, or if one is violated.

    Attributes:
        applies: Whether all premises of Theorem 1 hold.
        statistical: Whether the agent's figures, and so the verdicts, come from `estimate`.
        confidence: The confidence of each verdict if they do.
        unmet_premises: Each premise that fails, in words.
        gamma_above_threshold: Whether γ is above every γ_M. If not, what needs t̄ is None.
        thresholds: γ_M of each hypothesis.
        reward_map: How the rewards were brought into the paper's form.
        mean_slope: t̄, the mean of t_M(γ).
        information: The constant c of Proposition 3.
        terms: The four terms of the bound on the mean regret.
        regret: That bound beside the mean regret, in the units of `reward_map`.
        delegations: For each K, the bound on the mean of Pr[D > K], beside that mean.
        corollary: The tuning of Corollary 1, or None if a premise of the theorem fails.
        setting: The class and the parameters.
    """

    applies: bool
    statistical: bool = field()
    confidence: Fraction | None = field()
    unmet_premises: list[str]
    gamma_above_threshold: bool
    thresholds: Mapping[str, Enclosure]
    reward_map: RewardMap
    mean_slope: Enclosure | None
    information: Enclosure
    terms: Mapping[str, Enclosure] | None
    regret: Comparison | None
    delegations: Mapping[int, Comparison]
    corollary: Corollary | None
    setting: Setting
    _evaluation: Regret | Estimate

    @property
    def evaluation(self) -> Regret | Estimate:
        """The agent's figures, in the class's own units."""
        return self._evaluation

    @property
    def regret_factor(self) -> Fraction:
        """What turns a regret in the class's own units into those of the bound."""
        return self.reward_map.regret_factor(self.setting.require_gamma())

    def __bool__(self) -> bool:
        checks = [self.regret, *self.delegations.values()]
        return self.applies and all(check and check.verdict != "violated" for check in checks)

    def _summary(self) -> list[str]:
        if self.applies and self.regret and self.mean_slope:
            noun = "mean regret" if self.regret_factor == 1 else "rescaled mean regret"
            lines = [
                f"The regret bound {self.regret.predicate}: {noun} {self.regret.computed.brief()}, "
                f"bound {self.regret.bound.brief()}.",
                f"γ is above every γ_M (at most {_highest(self.thresholds)}); "
                f"t̄: {self.mean_slope.brief()}.",
            ]
        else:
            lines = [f"The regret bound does not apply: {'; '.join(self.unmet_premises)}."]
        if isinstance(self._evaluation, Estimate):
            lines.append(self._evaluation.caveat())
        lines += self.setting.summary()
        if str(self.reward_map):
            lines.append(f"For the bounds, {self.reward_map}; regret is in those units.")
        if tuned := self.corollary:
            outcome = {True: "holds", False: "fails", None: "is undecided"}[tuned.condition_21]
            lines += [
                f"Corollary 1 {'applies' if tuned.applies else 'does not apply'}: condition (21) "
                f"{outcome}, and its η, {tuned.ideal_eta.brief()}, is "
                f"{'at most' if tuned.eta_fits else 'above'} 1/N.",
                f"Ξ {tuned.xi.brief()}; tuned η = {cell(tuned.eta)}, T = {tuned.episode_length}.",
            ]
        return lines

    def tables(self) -> list[ResultTable]:
        def tails() -> Iterator[tuple[object, ...]]:
            for count, check in self.delegations.items():
                yield count, check.computed.brief(), check.bound.brief(), check.verdict

        terms = [(name, term.brief()) for name, term in (self.terms or {}).items()]
        header = ("K", "mean Pr[D > K]", "bound", "verdict")
        return [
            ResultTable.of("Terms of the regret bound", ("term", "value"), terms),
            ResultTable("Bounds on delegations", header, tails, len(self.delegations)),
        ]


def _highest(thresholds: Mapping[str, Enclosure]) -> str:
    return max(thresholds.values(), key=lambda root: root.upper).brief()


def bounds(
    hypotheses: HypothesisClass | Setting,
    *,
    width: Number = defaults.BOUNDS_WIDTH,
    budget: Number | None = None,
    effort: Number = 1,
    max_delegations: Number | None = None,
    statistical: bool = False,
    confidence: Number | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
    **parameters: Unpack[AgentParameters],
) -> Bounds:
    """Evaluate the bounds of Theorem 1, and check the agent's regret and delegations against them.

    The premises are that every advisor is ε-sane, that the prior is uniform, and that γ is above
    every γ_M. Where one fails, a bound is neither kept nor violated.

    Args:
        hypotheses: A class of two or more hypotheses, or a prepared setting.
        width: The widest enclosure wanted for a term of a bound.
        budget, effort, max_delegations, executor: As for `regret`.
        statistical: Take the agent's figures from `estimate` and not from `regret`, for a class
            that is too large to prove them. The verdicts are then statistical too.
        confidence, seed: With `statistical`, as for `estimate`.
        **parameters: γ, η, T, ε and `allow_insane`, as for `prepare`.

    Returns:
        Each term of the bounds, the verdicts, and the tuning of Corollary 1.

    >>> from drlexact import load_class
    >>> result = bounds(load_class("example:two_doors_class"), gamma="0.99999", eta="1/20")
    >>> result.applies, result.regret.verdict
    (True, 'holds')
    """
    unused = {"budget": budget} if statistical else {"confidence": confidence, "seed": seed}
    for name, given in unused.items():
        if given is not None:
            cause = f" has no effect {'with' if statistical else 'without'} "
            raise InputError(Option(name), cause, Option("statistical"))
    setting = prepare(hypotheses, **parameters)
    models, discount = setting.hypotheses, setting.require_gamma()
    tolerance = enclosure_width(width)
    if len(models) < 2:
        raise InputError("Theorem 1 needs at least two hypotheses")
    scaling, theorem = reward_map(models), Theorem(setting, tolerance)
    roots = {name: threshold(mdp, width=tolerance).threshold for name, mdp in models.items()}
    is_patient = all(is_above_threshold(mdp, discount) for mdp in models.values())
    unmet = unmet_premises(setting)
    computed: Regret | Estimate
    if statistical:
        computed = estimate(
            setting,
            confidence=defaults.CONFIDENCE if confidence is None else confidence,
            seed=0 if seed is None else seed,
            effort=effort,
            max_delegations=max_delegations,
            executor=executor,
        )
    else:
        computed = regret(
            setting,
            width=max(tolerance, Fraction(defaults.REGRET_WIDTH)),
            budget=budget,
            effort=effort,
            max_delegations=max_delegations,
            executor=executor,
        )
    mean_regret, chances = computed.mean_regret, computed.mean_delegations_exceed or {}
    # The bound on delegations does not depend on γ.
    tails = {k: Comparison.of(theorem.tail(k), p, not unmet) for k, p in chances.items()}
    slope = terms = comparison = tuned = None
    if is_patient:
        fine = tolerance * (1 - discount) * setting.epsilon / _SPARE
        slope = mean_slope(models, discount, fine)
        terms, total = theorem.regret_terms(slope)
        scaled = mean_regret.scaled(scaling.regret_factor(discount))
        comparison = Comparison.of(total, scaled, not unmet)
        tuned = None if unmet else corollary(models, discount, setting.epsilon, slope, tolerance)
    else:
        unmet.append(f"γ is not above the largest γ_M, {_highest(roots)}")
    return Bounds(
        applies=not unmet,
        statistical=isinstance(computed, Estimate),
        confidence=computed.confidence if isinstance(computed, Estimate) else None,
        unmet_premises=unmet,
        gamma_above_threshold=is_patient,
        thresholds=roots,
        reward_map=scaling,
        mean_slope=slope and slope.rounded(tolerance),
        information=theorem.information(),
        terms=terms,
        regret=comparison,
        delegations=tails,
        corollary=tuned,
        setting=setting,
        _evaluation=computed,
    )
