"""ε-sanity of an advisor (Definition 8).

In every state: (i) it takes only actions of A⁰, and (ii) it takes some one action of A* with
probability above ε.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

from gmpy2 import mpq

from drlexact.exact.enclosure import Enclosure
from drlexact.exact.rationals import Mask, to_fraction
from drlexact.inputs.numbers import Number
from drlexact.model.mdp import MDP, advisor_of, question_notes
from drlexact.model.policy import Policy, PolicyLike
from drlexact.model.view import row_view
from drlexact.planning.analysis import analyze
from drlexact.planning.by_state import marked_actions, signed_fractions
from drlexact.planning.figures import nominal_title, policy_gains
from drlexact.planning.phrases import undecided_lines, undecided_table, with_caveat
from drlexact.planning.scope import ModelResult
from drlexact.results.columns import ByState
from drlexact.results.rendering import ResultTable
from drlexact.results.result import plain
from drlexact.results.wording import cell, counted
from drlexact.safety.losses import min_loss_lines, read_min_loss
from drlexact.safety.timed_violations import TimedEvidence
from drlexact.safety.tolerance import ToleranceCost, tolerance_cost, with_cost
from drlexact.safety.violations import Evidence, Violation, counted_states

_DOUBT = "perhaps a trap, or perhaps the optimal action that clause ii needs"


@dataclass(frozen=True, repr=False, eq=False)
class Sanity(ModelResult):
    """The verdict on an advisor, with its evidence. It is truthy only if the advisor is sane.

    Attributes:
        sane: True if the advisor is sane in every possible model, False if it is in none, and
            None if neither is proved at the precision of the input, or of a recorded or partial
            advisor.
        epsilon: The ε that was asked about, or None for any above 0.
        epsilon_bound: `sane` is True exactly for ε below this.
        violations: By state, each trap action that is taken, and then a failure of clause ii.
        undecided: The actions that the uncertain numbers leave in doubt: they
            may be traps, or they may be the optimal action that clause ii needs.
        min_loss: Clause i counts only losses above this.
        notes: The advisor's numbers that were not read as written.
    """

    sane: bool | None
    epsilon: Fraction | None
    epsilon_bound: Fraction
    violations: tuple[Violation, ...]
    undecided: ByState[list[str]]
    min_loss: Fraction
    notes: tuple[str, ...] = field(compare=False)
    _mdp: MDP
    _advisor: Policy
    _evidence: Evidence = field(compare=False)
    _epsilon_limit: Fraction
    _unknown: str

    def __bool__(self) -> bool:
        return self.sane is True

    @cached_property
    def advisor_gain(self) -> ByState[Fraction]:
        """The long-run average reward of following the advisor. Sane does not mean good."""
        view = row_view(self._mdp)
        return view.by_state(signed_fractions(view, self._evidence.course.gains))

    @cached_property
    def advisor_gain_bounds(self) -> ByState[Enclosure]:
        """`advisor_gain` over all possible models."""
        view = row_view(self._mdp)
        return view.by_state(policy_gains(view, self._advisor, self._evidence.course.gains).bounds)

    @property
    def initial_gain_bounds(self) -> Enclosure:
        """V⁰ of the initial state over all possible models."""
        return analyze(self._mdp).initial_gain_bounds

    @property
    def epsilon_range(self) -> Enclosure:
        """`sane` is True for ε below the lower end, and False from the upper end on."""
        return Enclosure(self.epsilon_bound, self._epsilon_limit)

    @property
    def worst_gain(self) -> Fraction | None:
        """The least gain of any policy whose actions each lose at most `min_loss`, in the worst
        possible model. None without a `min_loss`, or under a deadline."""
        return self._cost and self._cost.worst_gain

    @property
    def guarantee(self) -> Fraction | None:
        """The gain that stays within reach of every such policy, as for a shield."""
        return self._cost and self._cost.guarantee

    @cached_property
    def _cost(self) -> ToleranceCost | None:
        return tolerance_cost(self._mdp, self.min_loss)

    @cached_property
    def worst_first(self) -> tuple[Violation, ...]:
        """The violations in the order in which to fix them: first the traps that cost the advisor
        most of its gain, and last those in states that nothing reaches."""
        return self._evidence.worst_first(self.violations)

    def _json(self) -> dict[str, Any]:
        used = {violation.reached for violation in self.violations} & self._evidence.routes.keys()
        data = super()._json() | {
            "initial_gain": plain(analyze(self._mdp).initial_gain),
            "advisor_initial_gain": plain(self.advisor_gain[self._mdp.initial]),
            "advisor_gain": plain(self.advisor_gain),
            "last_moves": {way: self._evidence.routes[way].to_json() for way in sorted(used)},
        }
        if self._cost is not None:
            data |= plain(self._cost._asdict())
        return data | self._bounds_json(
            "initial_gain_bounds", "advisor_gain_bounds", "epsilon_range", policy=self._advisor
        )

    def _summary(self) -> list[str]:
        view = row_view(self._mdp)
        headline = with_cost(view, self._headline(), self.min_loss, self._cost)
        return [
            with_caveat(view, headline),
            self._evidence.course.shown.comparison("advisor"),
            *min_loss_lines(self.min_loss),
            *undecided_lines(sum(map(len, self.undecided.values())), _DOUBT),
        ]

    def _headline(self) -> str:
        at = "" if self.epsilon is None else f" at ε = {cell(self.epsilon)}"
        if self.sane is None and self._unknown:
            verdict = f"No violation{at} is proved, but {self._unknown}."
        elif self.sane is None:
            verdict = f"Whether the advisor is sane{at} cannot be decided at this precision."
        elif self.sane:
            verdict = f"The advisor is sane{at}."
        else:
            verdict = f"The advisor is not sane{at}: {counted(len(self.violations), 'violation')}."
        if not self.epsilon_bound:
            return verdict
        sane_below, insane_from = cell(self.epsilon_bound), cell(self._epsilon_limit)
        if sane_below != insane_from:
            return f"{verdict} It is ε-sane for ε < {sane_below}, and not for ε ≥ {insane_from}."
        exactly = "exactly " if self.epsilon_range.is_exact else ""
        return f"{verdict} It is ε-sane {exactly}for ε < {sane_below}."

    def tables(self) -> list[ResultTable]:
        has_shares = any(violation.kind == "trap_action" for violation in self.violations)

        def rows() -> Iterable[list[object]]:
            for violation in self.worst_first:
                shares = [violation._share_in(self._evidence.course.shown)] if has_shares else []
                way = violation.reached.replace("_", " "), self._evidence.outline(violation)
                row = violation.state, violation, *shares, *way
                yield ["" if item is None else item for item in row]

        share = nominal_title(row_view(self._mdp), "share", self._advisor)
        header = ("state", "the advisor", *([share] if has_shares else []), "reached", "path")
        return [
            ResultTable("Violations, worst first", header, rows, len(self.violations)),
            undecided_table(self.undecided),
        ]


def check_sanity(
    mdp: MDP,
    advisor: PolicyLike | None = None,
    epsilon: Number | None = None,
    *,
    reachable_only: bool = False,
    min_loss: Number = 0,
) -> Sanity:
    """Whether an advisor is ε-sane (Definition 8).

    It is if, in every state, it takes no trap action (clause i), and takes some one Blackwell
    optimal action with probability strictly above ε (clause ii). Under a deadline both must
    hold at every reading of the clock.

    Args:
        mdp: The model.
        advisor: Anything that `Policy` takes; by default, the model's own.
        epsilon: ε, strictly between 0 and 1. By default, the question is whether any ε will do.
        reachable_only: Leave out the states to which no actions lead from the initial state.
        min_loss: Count an action as a trap only if it loses more than this.

    Returns:
        The `Sanity`, which is truthy only if the advisor is sane.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> check_sanity(doors, {"s": {"a": "0.99", "b": "0.01"}}).violations
    (<In s, the advisor takes the trap b (loss 1) with probability 1/100>,)
    """
    view = row_view(mdp)
    policy = advisor_of(mdp, advisor, partial=not view.objective.deadline)
    threshold = None if epsilon is None else policy.reading_of("epsilon", epsilon)
    least = read_min_loss(min_loss)
    evidence = (TimedEvidence if view.objective.deadline else Evidence)(view, policy)
    violations, doubtful, ends = evidence.findings(threshold or Fraction(0), reachable_only, least)
    undecided = marked_actions(view, doubtful)
    unknown = _unknown_part(policy, counted_states(view, reachable_only))
    return Sanity(
        sane=None if (undecided or unknown) and not violations else not violations,
        epsilon=threshold,
        epsilon_bound=Fraction(0) if unknown else to_fraction(mpq(ends[0])),
        violations=violations,
        undecided=undecided,
        min_loss=least,
        notes=(*question_notes(mdp), *policy.notes),
        _mdp=mdp,
        _advisor=policy,
        _evidence=evidence,
        _epsilon_limit=to_fraction(mpq(ends[1])),
        _unknown=unknown,
    )


def _unknown_part(advisor: Policy, judged: Mask) -> str:
    """Why the advisor cannot be proved sane, if not all of it is known."""
    if advisor.is_recorded:
        return "no log can prove an advisor sane"
    if left_out := int((judged & ~advisor.covered_states).sum()):
        return f"it leaves out {counted(left_out, 'state')}, and sanity is about all"
    return ""
