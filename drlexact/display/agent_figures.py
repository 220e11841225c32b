"""The figures of a hypothesis class."""

from fractions import Fraction
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np

from drlexact.display.picture import BLUE, GREY, MOST_LINES, ORANGE, Picture, line_style
from drlexact.display.sketch import brief
from drlexact.errors import InputError, LimitError
from drlexact.exact.enclosure import Enclosure
from drlexact.learning.agent.setting import AgentParameters, Setting
from drlexact.learning.agent.simulation import steps_of
from drlexact.learning.agent.stepwise import Agent
from drlexact.learning.agent.truth import World
from drlexact.learning.regret.bounds import Bounds
from drlexact.learning.regret.mean_regret import Regret
from drlexact.learning.sampling.estimates import Estimate, Interval
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.names import Name
from drlexact.model.numbers import count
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
    if (steps := count("steps", steps, 1)) > MAX_STEPS:
        raise LimitError(f"a plot is limited to {MAX_STEPS:,} steps")
    beliefs, delegations = np.zeros((len(names), steps + 1)), []
    for step, (belief, seen) in enumerate(
        islice(steps_of(agent, World(models[names[true]]), seed), steps + 1)
    ):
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


def regret_plot(result: Regret | Estimate | Bounds) -> Picture:
    """Bars for the agent's regret under each hypothesis and on average.

    Args:
        result: That of `regret` or `estimate`; or of `bounds`, to add the bound and its terms.

    Returns:
        The picture.

    >>> from drlexact import load_class, regret
    >>> regret_plot(regret(load_class("example:two_doors_class")))
    <Picture: Regret, normalised by 1 − γ.>
    """
    if not isinstance(result, Regret | Estimate | Bounds):
        raise InputError("a plot of regret needs the result of `regret`, `estimate` or `bounds`")
    computed, factor = result.evaluation if isinstance(result, Bounds) else result, Fraction(1)
    caption, of_bound = "Regret, normalised by 1 − γ.", []
    if isinstance(result, Bounds) and result.applies and result.regret and result.terms:
        caption = "Regret, normalised by 1 − γ, beside the bound of Theorem 1."
        factor = result.reward_map.regret_factor(result.setting.require_gamma())
        of_bound = [Bar("bound on the mean", result.regret.bound, ORANGE)]
        for name, term in result.terms.items():
            of_bound.append(Bar(f"its term: {name.replace('_', ' ')}", term, ORANGE))
    if isinstance(computed, Estimate):
        caption += f" {computed.caveat()}"
    parts = computed.hypotheses if isinstance(computed, Regret) else {}
    worst = sorted(parts.items(), key=lambda item: -item[1].regret.upper)[:_MOST_BARS]
    bars = [Bar(f"regret if {brief(name)}", part.regret.scaled(factor)) for name, part in worst]
    mean = Bar("mean regret", computed.mean_regret.scaled(factor))
    return bar_chart(caption, [*bars, mean, *of_bound])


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
