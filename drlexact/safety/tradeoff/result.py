"""The price of safety: the most value that can be had for each cost."""

from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, Option, located, unknown
from drlexact.exact.digraph import Digraph
from drlexact.exact.enclosure import Enclosure
from drlexact.exact.rationals import Rationals, to_fraction
from drlexact.inputs.numbers import Number, count, parameter, proportion
from drlexact.model.conditions import Condition, Selection
from drlexact.model.mdp import MDP, question_notes, structure_rewards
from drlexact.model.memory import MixedPolicy, unfolded
from drlexact.model.policy import Chances, Policy, PolicyLike, mixed_rows, policy_with
from drlexact.model.view import row_view
from drlexact.planning.by_state import Total, total_text
from drlexact.planning.figures import Figure
from drlexact.planning.scope import NominalResult
from drlexact.questions.dead_ends import arrived_states
from drlexact.results.rendering import ResultTable
from drlexact.results.result import plain
from drlexact.results.wording import cell, counted
from drlexact.safety.risk import risk
from drlexact.safety.tradeoff.front import Best, Front
from drlexact.safety.tradeoff.quantities import Amount, Quantity, indicator
from drlexact.safety.tradeoff.reduction import kept

# Each corner costs about two analyses. By default the corners times the model's rows stay below
# this, with at least a few corners for any model.
_CORNER_ROWS, _FEWEST_CORNERS = 200_000, 8
_TIMED_CORNERS = 16  # Between a risk and a discounted value, each corner takes many steps.


class Point(NamedTuple):
    """A cost and a value. A total may be `math.inf` or `-math.inf`."""

    cost: Total
    value: Total

    def to_json(self) -> dict[str, Any]:
        return {"cost": total_text(self.cost), "value": total_text(self.value)}


@dataclass(frozen=True, repr=False, eq=False)
class Tradeoff(NominalResult):
    """What policies can achieve of a value and a cost. It is falsy if none keeps the limit.

    With a limit, the front and the policy are computed on first use.

    Attributes:
        mdp: The model.
        gamma: The discount γ, if one was given.
        at_most: The limit on the cost, if one was given.
        cost: The least cost of the best value under that limit; None if there is no such value.
        value: That value.
        between: The two costs to which the front is confined, if they were given.
        cost_name: What the cost is, in words.
        value_name: What the value is, in words.
        notes: What should be known about the question and the given policy.
    """

    mdp: MDP
    gamma: Fraction | None
    at_most: Fraction | None
    cost: Fraction | None
    value: Total | None
    between: tuple[Fraction, Fraction] | None
    cost_name: str
    value_name: str
    notes: tuple[str, ...] = field(compare=False)
    _corners: int | None
    _given: Policy | MixedPolicy | None
    _front: Front = field(compare=False)

    @property
    def front(self) -> tuple[Point, ...]:
        """The corners, by rising cost. Mixing two neighbours gives the points between them."""
        return self._lines[0]

    @property
    def outer(self) -> tuple[Point, ...] | None:
        """If `front` has only some of the corners, those of a line that no policy passes."""
        return self._lines[1] or None

    @property
    def final_slope(self) -> Fraction | None:
        """If a total goes on past the last corner, its change for each further unit of cost."""
        slope = self._front.final_slope
        return None if slope is None else to_fraction(slope)

    @property
    def least_cost(self) -> Fraction | None:
        """The cost of the first corner; None if no policy has finite totals."""
        cost = self._front.best_cost
        return None if cost is None else to_fraction(cost)

    @cached_property
    def policy(self) -> Policy | MixedPolicy | None:
        """A policy that has exactly `cost` and `value`: a stationary one, if one is found."""
        return self._best and _policy_for(self.mdp, self._front, self._best)

    @cached_property
    def cost_bounds(self) -> Enclosure | None:
        """On uncertain numbers, the risk of `policy` in all possible models. It may pass the limit,
        which holds for the nominal one. None for exact numbers, and for other costs."""
        is_bad = self._front.cost.states
        if is_bad is None or not self._front.view.is_uncertain or self.policy is None:
            return None
        return risk(self.mdp, self.policy, bad=Selection(is_bad)).bad_probability_bounds

    @cached_property
    def marked(self) -> Point | None:
        """The cost and value of the given policy, or else of the advisor if it has them."""
        if self._given is not None:
            return _point_of(self.mdp, self._front, self._given)
        if self.mdp.advisor is not None:
            with suppress(InputError):
                return _point_of(self.mdp, self._front, self.mdp.advisor)
        return None

    @property
    def marked_name(self) -> str:
        """Whose point `marked` is."""
        return "advisor" if self._given in (None, self.mdp.advisor) else "policy"

    @property
    def _best(self) -> Best | None:
        return None if self.at_most is None else self._front.within(mpq(self.at_most))

    @cached_property
    def _lines(self) -> list[tuple[Point, ...]]:
        most = self._corners or default_corners(
            self.mdp, mixes_discounts=self._front.mixes_discounts
        )
        between = self.between and (mpq(self.between[0]), mpq(self.between[1]))
        return [tuple(_point(*own) for own in line) for line in self._front.corners(most, between)]

    @property
    def _shows_front(self) -> bool:
        return self.at_most is None or self.between is not None or self._corners is not None

    @property
    def _shown_mark(self) -> Point | None:
        return self.marked if self._shows_front or self._given is not None else None

    def __bool__(self) -> bool:
        return bool(self.front) if self.at_most is None else self.value is not None

    def _json(self) -> dict[str, Any]:
        data: dict[str, Any] = {"initial": self.mdp.initial, "gamma": self.gamma}
        if self.at_most is not None:
            value = None if self.value is None else total_text(self.value)
            data |= {"at_most": self.at_most, "cost": self.cost, "value": value}
            data |= self._bounds_json("cost_bounds")
        if not self:
            data["least_cost"] = self.least_cost
        if self._shows_front:
            data["front"] = [point.to_json() for point in self.front]
            data["outer"] = self.outer and [point.to_json() for point in self.outer]
            data["final_slope"] = self.final_slope
        marked, is_nominal = self._shown_mark, self._front.view.is_uncertain
        rest = {"marked": marked and marked.to_json(), "nominal": is_nominal, "notes": self.notes}
        return plain(data | rest)

    def _summary(self) -> list[str]:
        lines = [] if self.at_most is None else [self._answer()]
        if (ends := self.cost_bounds) and self._is_only_nominal(self._front.view):
            figure = cell(Figure(ends.lower, ends.upper))
            lines.append(f"Over all possible models, that policy's risk is {figure}.")
        if self._shows_front and (self.front or not lines):
            lines += self._about_front()
        if point := self._shown_mark:
            lines.append(
                f"The {self.marked_name}'s {self.cost_name} is {cell(point.cost)}, and its "
                f"{self.value_name} is {cell(point.value)}."
            )
        return lines

    def tables(self) -> list[ResultTable]:
        if not self._shows_front:
            return []
        front, header = self.front, (self.cost_name, self.value_name)
        return [ResultTable.of("Corners of the front", header, front)]

    def _answer(self) -> str:
        limit = f"{self.cost_name} at most {cell(self.at_most)}"
        if self.value is None:
            return self._refusal(limit)
        best = "least" if self._front.value.minimize else "greatest"
        slack = "" if self.cost == self.at_most else f" That takes only {cell(self.cost)}."
        if self._best and self._best.is_past_corners and self.policy is None:
            slack = " No policy is given: it takes a detour, and policies may only come near it."
        if self._front.mixes_discounts and self.policy is None:
            slack += " No policy is given: the one that was found depends on the time."
        return f"With {limit}, the {best} {self.value_name} is {cell(self.value)}.{slack}"

    def _refusal(self, limit: str) -> str:
        if self.least_cost is None:
            return "No policy has finite totals."
        who = "policy with finite totals" if self._front.value.kind == "total" else "policy"
        return f"No {who} has {limit}; the least is {cell(self.least_cost)}."

    def _about_front(self) -> list[str]:
        if not self.front:
            return [self._refusal(f"{self.cost_name} in that range")]
        (least, first), (most, last) = self.front[0], self.front[-1]
        where = " between {} and {}".format(*map(cell, self.between)) if self.between else ""
        size = counted(len(self.front), "corner")
        if self.outer:
            size = f"more than {size}, so these are proved bounds"
        span = f"the {self.value_name} is {cell(first)} at {self.cost_name} {cell(least)}"
        if len(self.front) > 1:
            span += f", and {cell(last)} at {cell(most)}"
        lines = [f"The front{where} has {size}: {span}."]
        if isinstance(last, float) and len(self.front) > 1:
            lines.append(f"It is infinite at any cost above {cell(least)}.")
        if self.final_slope is not None:
            lines.append(f"Past the last corner, a unit of cost adds {cell(self.final_slope)}.")
        return lines


def default_corners(mdp: MDP, *, mixes_discounts: bool) -> int:
    most = max(_CORNER_ROWS // len(row_view(mdp).matrix), _FEWEST_CORNERS)
    return min(most, _TIMED_CORNERS) if mixes_discounts else most


def tradeoff(
    mdp: MDP,
    *,
    bad: Condition | None = None,
    cost: str | None = None,
    gamma: Number | None = None,
    at_most: Number | None = None,
    between: tuple[Number, Number] | None = None,
    corners: Number | None = None,
    policy: PolicyLike | MixedPolicy | None = None,
) -> Tradeoff:
    """The exact front between the value of the model's question and one cost, from the start.

    All policies count, randomised ones and those with memory too. The pairs that they achieve form
    a convex set whose corners are deterministic (Altman, *Constrained Markov Decision Processes*).

    Args:
        mdp: The model.
        bad: A condition. The cost is the probability of ever meeting it.
        cost: A reward structure, or else a label whose states cost 1 a step. The cost is its
            average, total or value at γ, as the value is. Beside a probability, it is the total.
        gamma: A discount in [0, 1). The value and a `cost` are then normalised by 1 − γ. The
            probability of `bad` is never discounted.
        at_most: Find the best policy whose cost is at most this. That needs no front.
        between: Two costs. The front has only the corners of the edges between them.
        corners: The most corners to find, before bounds are given; by default, fewer as
            models grow.
        policy: A policy whose own cost and value are wanted; by default, the advisor.

    Returns:
        The `Tradeoff`.

    >>> ledge = MDP({"s": {"walk": "home", "jump": {"gold": "1/2", "pit": "1/2"}}},
    ...             {"home": 1, "gold": 6}, absorbing=["home", "gold", "pit"])
    >>> best = tradeoff(ledge, bad="pit", at_most="1/10")
    >>> best.value, best.policy["s"]
    (Fraction(7, 5), {'walk': Fraction(4, 5), 'jump': Fraction(1, 5)})
    """
    view = row_view(mdp)
    discount = None if gamma is None else proportion("gamma", gamma, zero=True)
    value = Quantity.asked_by(view, None if discount is None else mpq(discount))
    if (bad is None) == (cost is None):
        raise InputError("give one of ", Option("bad"), " and ", Option("cost"))
    price, cost_name = _risk(mdp, bad) if cost is None else _cost(mdp, str(cost), value)
    limit = None if at_most is None else parameter(Option("at_most"), at_most)
    span = None if between is None else _range(between)
    most = None if corners is None else count("corners", corners, least=2)
    given = policy if policy is None or isinstance(policy, MixedPolicy) else Policy.of(mdp, policy)
    front = Front(view, value, price)
    best = None if limit is None else front.within(mpq(limit))
    objective = view.objective
    value_name = objective.with_event(objective.answer_noun)
    notes = (*question_notes(mdp), *(given.notes if given else ()), *_unmet(front))
    result = Tradeoff(
        mdp,
        discount,
        limit,
        None if best is None else to_fraction(best.cost),
        None if best is None else _total(best.value),
        span,
        cost_name,
        value_name if discount is None else f"value at γ = {cell(discount)}",
        notes,
        most,
        given,
        front,
    )
    bool(result)  # Without a limit the front is the answer, so it is found now.
    return result


def _risk(mdp: MDP, bad: Condition) -> tuple[Quantity, str]:
    with located(Option("bad")):
        return Quantity("probability", True, states=row_view(mdp).where(bad)), "risk"


def _cost(mdp: MDP, name: str, value: Quantity) -> tuple[Quantity, str]:
    view, labels = row_view(mdp), row_view(mdp).vocabulary.labels
    with located(Option("cost")):
        if name in mdp.reward_structures:
            rewards = structure_rewards(mdp, name)
        elif name in labels:
            rewards = indicator(view.where(name)[view.row_states])
        else:
            raise unknown("reward structure or label", name, [*mdp.reward_structures, *labels])
    kind = value.kind
    if view.objective.is_total:
        rewards = kept(rewards, ~arrived_states(view)[view.row_states])
    elif view.objective.is_probability and kind == "average":
        rewards, kind = kept(rewards, ~view.absorbing_states[view.row_states]), "total"
    return Quantity(kind, True, rewards, gamma=value.gamma), f"{kind} {cell(name)}"


def _range(between: Any) -> tuple[Fraction, Fraction]:
    if not isinstance(between, tuple | list) or len(between) != 2:
        raise InputError(Option("between"), " takes two costs")
    low, high = (parameter("between", cost) for cost in between)
    if low > high:
        raise InputError(Option("between"), " takes the lower cost first")
    return low, high


def _unmet(front: Front) -> list[str]:
    view, is_bad = front.view, front.cost.states
    reached = Digraph.of(view.matrix, view.row_states).reachable(np.array([view.start]))
    if is_bad is None or is_bad[reached].any():
        return []
    return ["no run from the start can meet a bad state, so every policy has risk 0"]


def _total(amount: Amount) -> Total:
    return amount if isinstance(amount, float) else to_fraction(amount)


def _point(cost: Amount, value: Amount) -> Point:
    return Point(_total(cost), _total(value))


def _point_of(mdp: MDP, front: Front, policy: Policy | MixedPolicy) -> Point:
    quantities = [front.cost, front.value]
    if isinstance(policy, MixedPolicy):
        mdp, policy, copies = unfolded(mdp, policy)
        quantities = [quantity.lifted(copies) for quantity in quantities]
    return _point(*(quantity.under(row_view(mdp), policy.row_chances) for quantity in quantities))


def _policy_for(mdp: MDP, front: Front, best: Best) -> Policy | MixedPolicy | None:
    """The policies of the model with memory, as one for the model itself."""
    view, copies, parts = front.view, front.copies, []
    for probability, chances in best.draws():
        before, after = (chances[copies.layers == mode] for mode in (0, copies.modes - 1))
        graph = Digraph.of(mixed_rows(copies.view, chances))
        reached = graph.reachable(np.array([copies.view.start])).reshape(-1, copies.modes)
        is_before, is_after = (reached[view.row_states, mode] for mode in (0, -1))
        before, after = np.where(is_before, before, after), np.where(is_after, after, before)
        parts.append((probability, before, after))

    def stationary(chances: Rationals) -> Policy:
        return policy_with(view, Chances(chances))

    remembers = any((before != after).any() for _, before, after in parts)
    if len(parts) == 1:
        policy = stationary(parts[0][1])
        if not remembers:
            return policy
        with suppress(InputError):  # The two may differ only where that changes nothing.
            if _point_of(mdp, front, policy) == _point(best.cost, best.value):
                return policy
    if not parts:
        return None
    if not remembers:
        return MixedPolicy(mdp, [(chance, stationary(before)) for chance, before, _ in parts])
    assert front.cost.states is not None
    mixture = [(chance, stationary(before), stationary(after)) for chance, before, after in parts]
    return MixedPolicy(mdp, mixture, Selection(front.cost.states))
