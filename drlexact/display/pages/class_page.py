"""The page on a class: the agent beside the baselines and the best possible agent."""

from concurrent.futures import Executor
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from drlexact.display.agent_figures import Bar, bar_chart, regret_plot
from drlexact.display.pages.about import About
from drlexact.display.pages.page import Page, left_out
from drlexact.display.picture import GREEN, GREY, Picture
from drlexact.errors import InputError, Message, Option
from drlexact.exact.enclosure import Enclosure
from drlexact.inputs.numbers import Number
from drlexact.learning.agent.setting import Setting
from drlexact.learning.chain.strategies import StrategyName
from drlexact.learning.optimum.optimum import optimum
from drlexact.learning.regret.bounds import Bounds, bounds
from drlexact.learning.regret.mean_regret import Regret, regret
from drlexact.learning.sampling.estimate import estimate
from drlexact.learning.sampling.results import Estimate
from drlexact.model.view import row_view
from drlexact.planning.function_limits import threshold_words
from drlexact.results.rendering import ResultTable

# The parts of one call's default work that the page gives to each of its figures.
_AGENT_SHARE, _BASELINE_SHARE, _OPTIMUM_SHARE = Fraction(1, 5), Fraction(1, 30), Fraction(1, 8)
_THRESHOLD_WORDS = 3 * 10**6  # A few seconds' work.
_BASELINES: dict[StrategyName, str] = {
    "never-delegate": "never delegating",
    "always-delegate": "always delegating",
    "imaginary": "the imaginary agent",
}
_OPTIMA = {None: "the best possible agent", 0: "the best that never delegates"}
_IMAGINARY = (
    "The imaginary agent is a device of the paper's proof: it is told the truth where the real one "
    "would discard it. So it can beat even the best possible agent."
)


@dataclass(frozen=True)
class Study:
    """What the page computes for a class, and with how much work."""

    setting: Setting
    statistical: bool
    effort: Fraction
    budget: Number | None
    seed: int
    executor: Executor | None

    @cached_property
    def theorem(self) -> Bounds | str:
        """The paper's bounds, or why there are none."""
        self.setting.require_gamma()
        views = map(row_view, self.setting.hypotheses.values())
        if sum(map(threshold_words, views)) > _THRESHOLD_WORDS:
            return left_out("The bound on regret", "bounds")
        try:
            return bounds(
                self.setting,
                statistical=self.statistical,
                effort=self._agent_effort,
                budget=self.budget,
                seed=self.seed if self.statistical else None,
                executor=self.executor,
            )
        except InputError as error:
            return Message("No bound is given: ", error.message, ".")

    @cached_property
    def agent(self) -> Regret | Estimate:
        if isinstance(self.theorem, Bounds):
            return self.theorem.evaluation
        if self.statistical:
            return self._estimated(None, self._agent_effort)
        effort, budget = self._agent_effort, self.budget
        return regret(self.setting, effort=effort, budget=budget, executor=self.executor)

    def baseline(self, name: StrategyName) -> Regret | Estimate:
        effort = self.effort * _BASELINE_SHARE
        if self.statistical:
            return self._estimated(name, effort)
        figures = "expected_delegations,trap_action"
        width = self._width
        return regret(
            self.setting,
            baseline=name,
            width=width,
            only=figures,
            effort=effort,
            executor=self.executor,
        )

    def least_regret(self, delegations: int | None) -> Enclosure:
        effort = self.effort * _OPTIMUM_SHARE
        return optimum(
            self.setting, delegations=delegations, width=self._width, effort=effort
        ).mean_regret

    def picture(self) -> Picture:
        return regret_plot(self.theorem if isinstance(self.theorem, Bounds) else self.agent)

    @property
    def _agent_effort(self) -> Fraction:
        """A budget of nodes takes the place of the limit on work."""
        return self.effort * (_AGENT_SHARE if self.budget is None else 1)

    @property
    def _width(self) -> Fraction:
        """Two or three digits of the agent's regret are enough for a comparison with it."""
        return max(Fraction(self.agent.mean_regret.lower) / 200, Fraction(1, 10**6))

    def _estimated(self, name: StrategyName | None, effort: Fraction) -> Estimate:
        seed, executor = self.seed, self.executor
        return estimate(self.setting, baseline=name, effort=effort, seed=seed, executor=executor)


def class_page(study: Study, about: About, beliefs: Picture) -> Page:
    page, agent = Page(about), study.agent
    lines, mean = agent.summary(), agent.mean_regret
    if not study.statistical and mean.upper - mean.lower > mean.upper / 10:
        lines.append(
            Message("With ", Option("statistical"), " the report gives estimates instead.")
        )
    page.add_verdict(lines)
    _add_comparison(page, study)
    page.add_section("agent", "The agent", pictures=[beliefs], tables=agent.tables())
    if isinstance(theorem := study.theorem, Bounds):
        page.add_verdict([_bound_headline(theorem)], "plain" if theorem else "undecided")
        lines = theorem.summary()
        page.add_section("bounds", "The paper's bounds", lines, [study.picture()], theorem.tables())
    else:
        page.add_section("bounds", "The paper's bounds", [theorem])
    return page


def _bound_headline(theorem: Bounds) -> str:
    """It stands beside the agent's regret, so it is in the same units."""
    if theorem.regret_factor == 1 or not (theorem.applies and theorem.regret):
        return theorem.summary()[0]
    bound = theorem.regret.bound.scaled(1 / theorem.regret_factor)
    return f"The regret bound {theorem.regret.predicate}: in the same units, it is {bound.brief()}."


def _add_comparison(page: Page, study: Study) -> None:
    followed = {"the agent": study.agent}
    followed |= {label: study.baseline(name) for name, label in _BASELINES.items()}
    optima = {label: study.least_regret(most) for most, label in _OPTIMA.items()}
    rows: list[tuple[object, ...]] = [
        (label, part.mean_regret, part.mean_expected_delegations, part.mean_trap_action)
        for label, part in followed.items()
    ]
    rows += [(label, least, "", "") for label, least in optima.items()]
    bars = [Bar(label, part.mean_regret, GREY) for label, part in followed.items()]
    bars[0] = Bar("the agent", study.agent.mean_regret)
    bars += [Bar(label, least, GREEN) for label, least in optima.items()]
    lines = [_IMAGINARY]
    if isinstance(study.agent, Estimate):
        lines += [study.agent.caveat(), "Only the figures of the best agents are proved."]
    caption = "Mean regret, normalised by 1 − γ. The pale end of a bar is what is not known."
    header = ("strategy", "mean regret", "mean delegations", "Pr[trap action]")
    table = ResultTable.of("Strategies", header, rows)
    page.add_section(
        "comparison", "Beside other strategies", lines, [bar_chart(caption, bars)], [table]
    )
