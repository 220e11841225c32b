"""How much the agent has left to learn along one run, and what each step teaches it."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Unpack

from flint import arb

from drlexact.exact.balls import ball, bits_for, enclosed, precision
from drlexact.exact.enclosure import DEFAULT_WIDTH, Enclosure
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import count
from drlexact.learning.agent.belief import Belief
from drlexact.learning.agent.setting import AgentParameters, AgentResult, Setting, prepare
from drlexact.learning.agent.simulation import run_length, steps_of
from drlexact.learning.agent.stepwise import Agent
from drlexact.learning.agent.truth import TrueEnvironment
from drlexact.learning.agent.update import told
from drlexact.model.hypotheses import HypothesisClass
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell, counted

MAX_STEPS = 100_000
BITS = bits_for(DEFAULT_WIDTH)


@dataclass(frozen=True, repr=False, eq=False)
class Information(AgentResult):
    """The entropy of the belief along one run, in nats.

    Attributes:
        truth: The hypothesis that was true.
        seed: The seed of the run.
        imaginary: Whether the agent was told the truth in place of discarding it.
        entropy: The entropy before the first step, and after each step.
        gain: For each step, how far it lowered the entropy. A misleading step raises it, and so
            has a negative gain.
        delegated: For each step, whether it was delegated.
        setting: The class and the parameters.
    """

    truth: str
    seed: int
    imaginary: bool
    entropy: tuple[Enclosure, ...]
    gain: tuple[Enclosure, ...]
    delegated: tuple[bool, ...]
    setting: Setting

    def _summary(self) -> list[str]:
        whose = "The imaginary agent's" if self.imaginary else "The"
        return [
            f"{whose} entropy went from {self.entropy[0].brief()} to {self.entropy[-1].brief()} "
            f"nats in {counted(len(self.gain), 'step')} under {cell(self.truth)}.",
            *self.setting.summary(),
        ]

    def tables(self) -> list[ResultTable]:
        steps = [step for step, gain in enumerate(self.gain) if gain != 0]

        def rows() -> Iterator[tuple[object, ...]]:
            for step in steps:
                actor = "advisor" if self.delegated[step] else "agent"
                yield step + 1, actor, self.gain[step].brief(), self.entropy[step + 1].brief()

        header = ("step", "who acted", "gain", "entropy after")
        return [ResultTable("Steps that changed the entropy", header, rows, len(steps))]


def entropy_of(belief: Belief) -> arb:
    """−Σ p·ln p, at the precision in force."""
    total = sum(belief.weights)
    chances = (arb(weight) / total for weight in belief.weights if weight < total)
    return -sum((chance * chance.log() for chance in chances), ball(0))


def information(
    hypotheses: HypothesisClass | Setting,
    truth: Name,
    steps: int,
    seed: int = 0,
    *,
    imaginary: bool = False,
    **parameters: Unpack[AgentParameters],
) -> Information:
    """Follow the entropy of the belief, and the information gained, along the run of `simulate`.

    Args:
        hypotheses: The class, or a prepared setting.
        truth: The name of the true hypothesis.
        steps: The length of the run.
        seed: The same seed as in `simulate` gives the same run.
        imaginary: Run the imaginary agent of Appendix A, which is told the truth whenever it would
            discard it. Only its belief is always the true posterior.
        **parameters: γ, η, T, ε and `allow_insane`, as for `prepare`.

    Returns:
        The entropy and the gain at each step, as enclosures.

    >>> from drlexact import load_class
    >>> run = information(load_class("example:two_doors_class"), "b_safe", 2)
    >>> [gain.brief() for gain in run.gain]
    ['≈0.6931471806', '0']
    """
    setting = prepare(hypotheses, **parameters)
    length = run_length(steps, MAX_STEPS, "information")
    agent, position = Agent(setting, seed=seed), setting.hypotheses.position_of(truth)
    gains, delegated = [], []
    with precision(BITS):
        entropy = entropy_of(agent.weights)
        entropies = [enclosed(entropy).rounded(DEFAULT_WIDTH)]
    run = steps_of(agent, TrueEnvironment.of(setting.hypotheses, truth), seed)
    for before, seen in islice(run, length):
        if imaginary:
            agent.weights = told(agent.weights, position)
        delegated.append(seen.delegated)
        if sorted(before.weights) == sorted(agent.weights.weights):
            gains.append(Enclosure.exactly(Fraction(0)))
            entropies.append(entropies[-1])
            continue
        with precision(BITS):
            earlier, entropy = entropy, entropy_of(agent.weights)
            gains.append(enclosed(earlier - entropy).rounded(DEFAULT_WIDTH))
            entropies.append(enclosed(entropy).rounded(DEFAULT_WIDTH))
    return Information(
        str(truth),
        count("seed", seed),
        imaginary,
        tuple(entropies),
        tuple(gains),
        tuple(delegated),
        setting,
    )
