"""The terms that a page explains to a reader who has no manual at hand."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class GlossaryEntry(NamedTuple):
    name: str
    pattern: str  # It finds the term in a sentence, a caption or the title of a column.
    meaning: str


_TERMS = (
    GlossaryEntry(
        "gain",
        r"\bgain\b",
        "The reward per step in the long run. The best gain is meant, unless it is said to be "
        "the advisor's.",
    ),
    GlossaryEntry(
        "trap action, loss",
        r"\btrap|\bsafe\b",
        "A trap action lowers the best prospect for good, however slightly, and its loss says "
        "by how much. A safe action keeps that prospect.",
    ),
    GlossaryEntry(
        "trap state",
        r"trap state",
        "A state that can be reached, and whose best prospect is worse than that of the initial "
        "state.",
    ),
    GlossaryEntry(
        "unlucky, avoidable",
        r"unlucky",
        "A trap state is unlucky if chance can lead there with no trap action. It is avoidable "
        "if every path there takes one.",
    ),
    GlossaryEntry(
        "irreversible",
        r"irreversible",
        "The action can lead to a state from which no path leads back. That alone does not make "
        "it a trap.",
    ),
    GlossaryEntry(
        "undecided",
        r"undecided action|(is|are) undecided:",
        "The model's numbers are too uncertain to prove that the action is a trap, or that it "
        "is safe.",
    ),
    GlossaryEntry(
        "possible model, [a, b]",
        r"possible model|samples allow",
        "Any model whose numbers lie within the intervals that were given, or that rounding or the "
        "samples leave. Bounds [a, b] contain the figure of each of them.",
    ),
    GlossaryEntry(
        "nominal",
        r"nominal",
        "About one possible model: the numbers as read, the observed frequencies, or a central "
        "model. Nothing is proved of the others.",
    ),
    GlossaryEntry(
        "statistical, confidence",
        r"statistical",
        "It rests on samples. The confidence is the least probability that such samples give "
        "intervals which contain the truth.",
    ),
    GlossaryEntry(
        "dead end",
        r"dead end",
        "A state from which no policy can reach the goal, or avoid the bad states.",
    ),
    GlossaryEntry(
        "front, corner",
        r"\bfront\b",
        "The best value that any policy has at each cost or risk. Its corners are deterministic "
        "policies.",
    ),
    GlossaryEntry(
        "Blackwell optimal, A*",
        r"Blackwell|A\*",
        "A* is the set of Blackwell optimal actions: those that are best for every discount γ "
        "near enough to 1.",
    ),
    GlossaryEntry(
        "sane, ε-sane",
        r"sane\b",
        "In every state the advisor takes no trap action (clause i), and takes some one Blackwell "
        "optimal action with a probability above ε (clause ii).",
    ),
    GlossaryEntry(
        "share",
        r"^share$",
        "How much the advisor loses to one trap action: its loss, times the expected number of "
        "times that it is taken.",
    ),
    GlossaryEntry(
        "idling",
        r"idling",
        "Taking only safe actions, but never collecting what they keep within reach, as by "
        "waiting for ever.",
    ),
    GlossaryEntry(
        "path",
        r"\bpath$",
        "“s -a-> t” says that the action a can lead from s to t. After “…”, a state with many "
        "variables is named by those that the move changes.",
    ),
    GlossaryEntry(
        "V, γ, γ_M",
        r"γ_M|V against",
        "V is the best expected sum of rewards that are discounted by γ, times 1 − γ. For every "
        "γ above γ_M, the best actions are the Blackwell optimal ones.",
    ),
    GlossaryEntry(
        "breakpoint",
        r"breakpoint",
        "A value of the parameter at which the safe actions, the optimal actions or the verdict "
        "on the advisor change.",
    ),
    GlossaryEntry(
        "regret",
        r"regret",
        "The best discounted value under the true hypothesis, less what the agent earns; both "
        "times 1 − γ. The mean is over the hypotheses.",
    ),
    GlossaryEntry(
        "delegation, D",
        r"delegat",
        "A step on which the agent lets the advisor act. D is their number in a whole run, and "
        "Pr[D > K] is the chance of more than K.",
    ),
    GlossaryEntry(
        "η, T",
        r"η = ",
        "The agent discards a hypothesis once its belief in it is below η. It samples a "
        "hypothesis to follow every T steps.",
    ),
    GlossaryEntry(
        "vacuous",
        r"vacuous",
        "The bound is true, but no lower than the worst that could happen.",
    ),
    GlossaryEntry(
        "t̄",
        r"t̄",
        "How steeply V changes at discounts above γ, averaged over the hypotheses.",
    ),
    GlossaryEntry(
        "Ξ",
        r"Ξ",
        "The constant of the paper's Corollary 1: with η and T tuned as it says, the mean "
        "regret is at most a multiple of Ξ·(1 − γ)^¼.",
    ),
)


def terms_in(texts: Iterable[str]) -> list[GlossaryEntry]:
    """The terms that these texts use."""
    whole = "\n".join(texts)
    return [term for term in _TERMS if re.search(term.pattern, whole, re.IGNORECASE | re.MULTILINE)]
