"""The figures of a hypothesis class."""

from collections import defaultdict
from fractions import Fraction
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np

from drlexact.display.labels import brief
from drlexact.display.picture import BLUE, GREY, MOST_LINES, ORANGE, Picture, line_style
from drlexact.errors import LimitError, wrong_kind
from drlexact.exact.enclosure import Enclosure
from drlexact.inputs.names import Name
from drlexact.learning.agent.setting import AgentParameters, Setting
from drlexact.learning.agent.simulation import run_length, steps_of
from drlexact.learning.agent.stepwise import Agent
from drlexact.learning.agent.truth import TrueEnvironment
from drlexact.learning.regret.bounds import Bounds
from drlexact.learning.regret.mean_regret import Regret
from drlexact.learning.regret.sweeps import Sweep
from drlexact.learning.sampling.results import Estimate, Interval
from drlexact.model.hypotheses import HypothesisClass
from drlexact.results.wording import cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_STEPS, MAX_STEPS = 60, 100_000
_MOST_BARS = 12


def belief_plot(
    hypotheses: HypothesisClass | Setting,
    truth: Name | None = None,
    steps: int = DEFAULT_STEPS,
    seed: int = 0,
    **parameters: Unpack[AgentParameters],
) -> Picture:
    """The agent's belief in each hypothesis over one run, with its delegations marked.

    Args:
        hypotheses: The class, or a prepared setting.
        truth: The hypothesis that is true in the run; by default, the first.
        steps: The length of the run.
        seed: The seed of the run, as for `simulate`.
        **parameters: γ, η, T, ε and `allow_insane`, as for `prepare`.

    Returns:
        The picture.

    >>> from drlexact import load_class
    >>> belief_plot(load_class("example:two_doors_class"), "b_safe")
    <Picture: The belief before each step of one run (seed 0), when b_safe is true.>
    """
    agent = Agent(hypotheses, seed=seed, **parameters)
    models = agent.setting.hypotheses
    names, true = list(models), 0 if truth is None else models.position_of(truth)
    steps = run_length(steps, MAX_STEPS, "a plot")
    beliefs, delegations = np.zeros((len(names), steps + 1)), []
    run = steps_of(agent, TrueEnvironment(models[names[true]]), seed)
    for step, (belief, seen) in enumerate(islice(run, steps + 1)):
        total = sum(belief.weights)
        beliefs[list(belief.members), step] = [weight / total for weight in belief.weights]
        if seen.delegated and step < steps:
            delegations.append(step)

    def draw(figure: "Figure") -> None:
        axes = figure.add_subplot(xlabel="step", ylabel="belief", ylim=(-0.03, 1.12))
        ranked = sorted(range(len(names)), key=lambda k: (k != true, -beliefs[k].sum()))
        for rank, k in enumerate(ranked):
            label = f"{'truth' if k == true else 'hypothesis'} {brief(names[k])}"
            style = (
                line_style(rank) | {"label": label}
                if rank < MOST_LINES
                else {"color": "#cccccc", "zorder": 1}
            )
            axes.step(range(steps + 1), beliefs[k], where="post", **style)
        axes.axhline(float(agent.setting.eta), color=GREY, lw=0.7, label="η")
        axes.plot(
            delegations,
            [1.07] * len(delegations),
            "v",
            color="black",
            label=f"delegation ({len(delegations)})",
        )
        figure.legend(loc="outside right upper")

    return Picture(
        f"The belief before each step of one run (seed {seed}), when {cell(names[true])} is true.",
        draw,
    )


def regret_plot(result: Regret | Estimate | Bounds | Sweep) -> Picture:
    """Bars for the agent's regret under each hypothesis and on average; or curves for a sweep.

    Args:
        result: That of `regret` or `estimate`; or of `bounds`, to add the bound and its terms.
            A `Sweep` is drawn against the first of 1 − γ, η and T that varies.

    Returns:
        The picture.

    >>> from drlexact import load_class, regret
    >>> regret_plot(regret(load_class("example:two_doors_class")))
    <Picture: Regret, normalised by 1 − γ.>
    """
    if isinstance(result, Sweep):
        return _sweep_plot(list(result.points))
    if not isinstance(result, Regret | Estimate | Bounds):
        raise wrong_kind("the result of `regret`, `estimate`, `bounds` or a sweep", result)
    computed, factor = result.evaluation if isinstance(result, Bounds) else result, Fraction(1)
    caption, of_bound = "Regret, normalised by 1 − γ.", []
    if isinstance(result, Bounds):
        factor = result.regret_factor
    if isinstance(result, Bounds) and result.applies and result.regret and result.terms:
        caption = "Regret, normalised by 1 − γ, beside the bound of Theorem 1."
        of_bound = [Bar("bound on the mean", result.regret.bound, ORANGE)]
        for name, term in result.terms.items():
            of_bound.append(Bar(f"its term: {name.replace('_', ' ')}", term, ORANGE))
    noun = "regret" if factor == 1 else "rescaled regret"
    if isinstance(result, Bounds) and factor != 1:
        caption += f" It is rescaled as for the bounds: {result.reward_map}."
    if isinstance(computed, Estimate):
        caption += f" {computed.caveat()}"
    parts = computed.hypotheses if isinstance(computed, Regret) else {}
    worst = sorted(parts.items(), key=lambda item: -item[1].regret.upper)[:_MOST_BARS]
    bars = [Bar(f"{noun} if {brief(name)}", part.regret.scaled(factor)) for name, part in worst]
    mean = Bar(f"mean {noun}", computed.mean_regret.scaled(factor))
    return bar_chart(caption, [*bars, mean, *of_bound])


def _coordinates(point: Regret | Estimate) -> dict[str, Fraction]:
    setting = point.setting
    return {
        "1 − γ": 1 - setting.require_gamma(),
        "η": setting.eta,
        "T": Fraction(setting.episode_length),
    }


def _sweep_plot(points: list[Regret | Estimate]) -> Picture:
    """Regret against one parameter, with a line for each combination of the other two."""
    varying = [n for n in _coordinates(points[0]) if len({_coordinates(p)[n] for p in points}) > 1]
    across, *others = varying or ["1 − γ"]
    columns = defaultdict(list)
    for point in points:
        columns[_coordinates(point)[across]].append(point)
    places = sorted(columns)
    lines = [list(filter(None, line)) for line in zip_longest(*map(columns.__getitem__, places))]
    ends = [(p.mean_regret.lower, p.mean_regret.upper) for p in points]
    if any(number and not 1e-300 < number < 1e300 for number in chain(places, *ends)):
        raise LimitError("a sweep is plotted only if its figures are between 1e-300 and 1e300")
    is_logarithmic = all(upper for _, upper in ends)
    shows_rate = is_logarithmic and across == "1 − γ" and len(places) > 1

    def label(line: list[Regret | Estimate]) -> str:
        taken = {name: {_coordinates(point)[name] for point in line} for name in others}
        parts = (f"{n} tuned" if len(v) > 1 else f"{n} = {cell(*v)}" for n, v in taken.items())
        return ", ".join(parts) or "mean regret"

    def draw(figure: "Figure") -> None:
        from matplotlib.ticker import LogFormatter

        axes = figure.add_subplot(xlabel=across, ylabel="mean regret", xscale="log")
        for number, line in enumerate(lines):
            xs = [float(_coordinates(point)[across]) for point in line]
            lower, upper = np.array(
                [(p.mean_regret.lower, p.mean_regret.upper) for p in line], float
            ).T
            style = line_style(number)
            style.update(marker="os^Dv"[number // MOST_LINES % 5], ms=4)
            axes.errorbar(xs, (lower + upper) / 2, (upper - lower) / 2, label=label(line), **style)
        if shows_rate:
            top = float(max(point.mean_regret.upper for point in columns[places[-1]]))
            rates = [top * float(place / places[-1]) ** 0.25 for place in places]
            axes.plot(
                list(map(float, places)), rates, color=GREY, lw=0.7, label="slope of (1 − γ)^¼"
            )
        if is_logarithmic:  # The default labels need mathematical text, which is switched off.
            axes.set_yscale("log")
            axes.yaxis.set(major_formatter=LogFormatter(), minor_formatter=LogFormatter())
        ticks = list(map(float, places[:: len(places) // 10 + 1]))
        axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
        axes.set_xticks([], minor=True)
        axes.xaxis.set_inverted(across == "1 − γ")
        figure.legend(loc="outside right upper")

    caption = f"Mean regret against {across}. A vertical bar is what is not known."
    return Picture(
        f"{caption} {points[0].caveat()}" if isinstance(points[0], Estimate) else caption, draw
    )


class Bar(NamedTuple):
    label: str
    value: Enclosure | Interval
    colour: str = BLUE


def bar_chart(caption: str, bars: list[Bar]) -> Picture:
    """A bar is solid up to the lower end of its enclosure, and pale from there to the upper."""

    def draw(figure: "Figure") -> None:
        figure.set_size_inches(7.5, 0.8 + 0.28 * len(bars))
        axes, places = figure.add_subplot(), range(len(bars))
        labels, values, colours = zip(*bars)
        longest = max(value.upper for value in values) or 1
        axes.barh(places, [float(value.lower / longest) for value in values], color=colours)
        upper_ends = [float(value.upper / longest) for value in values]
        pale = axes.barh(places, upper_ends, color=colours, alpha=0.3)
        axes.bar_label(pale, [value.brief() for value in values], padding=3)
        axes.set(xlim=(0, 1.7), xticks=[], yticks=places, yticklabels=labels)
        axes.spines["bottom"].set_visible(False)
        axes.invert_yaxis()

    return Picture(caption, draw)
