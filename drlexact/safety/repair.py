"""The ε-sane advisor that is nearest to a given one in total variation.

In each state, all the probability of trap actions must move, and the likeliest optimal action must
rise above ε. Moving the first onto the second, and taking from the other actions only what is still
missing, moves the larger of the two amounts; nothing less can do both.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, Option
from drlexact.exact.rationals import short_text
from drlexact.model.mdp import MDP, advisor_of
from drlexact.model.numbers import Number, parameter, positive
from drlexact.model.policy import Policy, PolicyLike
from drlexact.model.view import row_view
from drlexact.planning.by_state import marked_actions
from drlexact.planning.scope import ModelResult
from drlexact.results.columns import ByState
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell, counted
from drlexact.safety.likeliest import likeliest_optimal_rows
from drlexact.safety.losses import min_loss_lines, read_min_loss
from drlexact.safety.violations import counted_states, find_faults
from drlexact.solver.verdicts import row_verdicts

_MARGIN = Fraction(1, 1000)  # The default margin, as a part of the lesser of ε and 1 − ε.


@dataclass(frozen=True, repr=False, eq=False)
class Repair(ModelResult):
    """A repaired advisor, and how far it is from the given one.

    Attributes:
        advisor: The new advisor, which is ε-sane, unless its optimal actions are undecided too.
        epsilon: ε.
        floor: The probability that is given to an optimal action that would have ε or less.
        distance: The total variation, in each state that changed.
        undecided: The undecided actions that stood in the way of a verdict. They were treated as
            traps or as not optimal, except for the best one in the model as read.
        min_loss: Only losses above this were counted.
        notes: The given advisor's numbers that were not read as written.
    """

    advisor: Policy
    epsilon: Fraction
    floor: Fraction
    distance: Mapping[str, Fraction]
    undecided: ByState[list[str]]
    min_loss: Fraction
    notes: tuple[str, ...] = field(compare=False)
    _mdp: MDP

    def _summary(self) -> list[str]:
        lines = [f"The advisor is sane at ε = {cell(self.epsilon)} as it is."]
        if self.distance:
            lines = [
                f"Repaired {counted(len(self.distance), 'state')} for ε = {cell(self.epsilon)}, "
                f"moving at most {cell(max(self.distance.values()))} in one. An optimal action "
                f"that would have ε or less gets {cell(self.floor)}."
            ]
        if self.undecided:
            lines.append(
                f"In {counted(len(self.undecided), 'state')} some actions cannot be decided at "
                "this precision, and the repair chose the best in the model as read."
            )
        return [*lines, *min_loss_lines(self.min_loss)]

    def tables(self) -> list[ResultTable]:
        def rows() -> Iterable[tuple[object, ...]]:
            return ((state, moved, self.advisor[state]) for state, moved in self.distance.items())

        return [ResultTable("Repairs", ("state", "moved", "new advice"), rows, len(self.distance))]


def repair(
    mdp: MDP,
    advisor: PolicyLike | None = None,
    epsilon: Number | None = None,
    *,
    margin: Number | None = None,
    reachable_only: bool = False,
    min_loss: Number = 0,
) -> Repair:
    """The ε-sane advisor that is nearest to the given one, in total variation in each state.

    The probability of trap actions moves to the likeliest optimal action. If that still has ε or
    less, it takes what it needs from the other actions, in proportion.

    Args:
        mdp: The model.
        advisor: Anything that `Policy` takes; by default, the model's own.
        epsilon: ε, strictly between 0 and 1. It is required.
        margin: Clause ii is strict, so an optimal action that is too rare gets ε + `margin`. The
            default is a thousandth of ε, or of 1 − ε if that is less.
        reachable_only: Leave alone the states to which no actions lead from the initial state.
        min_loss: Count an action as a trap only if it loses more than this.

    Returns:
        The `Repair`, whose `advisor` passes `check_sanity` with the same settings.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> repair(doors, {"s": {"a": "0.9", "b": "0.1"}}, "1/2").distance
    {'s': Fraction(1, 10)}
    """
    view = row_view(mdp)
    view.require_endless("a repair")
    if epsilon is None:
        raise InputError(
            "a repair needs ", Option("epsilon"), ": for ε near 0 no sane advisor is the nearest"
        )
    if parameter("epsilon", epsilon) >= 1:
        raise InputError("no ε-sane advisor exists for ε ≥ 1, as no probability is above 1")
    # The old advisor's decimals can change how the model is read. The new one has exact fractions,
    # so it must be sane in the model as read on its own.
    policy, least = advisor_of(mdp, advisor), read_min_loss(min_loss)
    threshold = policy.reading_of("epsilon", epsilon)
    floor, states = _floor(threshold, margin), counted_states(view, reachable_only)
    faults = find_faults(view, policy.row_chances, threshold, states, least)
    verdicts = row_verdicts(view, mpq(least))
    losing = view.action_sets(verdicts.traps | verdicts.undecided)
    best_rows = likeliest_optimal_rows(view, policy.row_chances)
    is_faulty = view.per_state(np.logical_or, faults.trap_rows | faults.undecided_rows)
    advice, distance = dict(policy), {}
    for index in np.flatnonzero(is_faulty | faults.rare_states).tolist():
        state, best = view.states[index], view.row_actions[best_rows[index]]
        old, emptied = policy[state], {best, *losing[state]}
        kept = {action: chance for action, chance in old.items() if action not in emptied}
        rest = sum(kept.values(), Fraction())
        raised = 1 - rest if 1 - rest > threshold else floor
        scaled = {action: chance * (1 - raised) / rest for action, chance in kept.items()}
        advice[state], distance[state] = scaled | {best: raised}, raised - old.get(best, 0)
    undecided = marked_actions(view, faults.undecided_rows)
    return Repair(
        Policy(mdp, advice), threshold, floor, distance, undecided, least, policy.notes, mdp
    )


def _floor(epsilon: Fraction, margin: Number | None) -> Fraction:
    extra = _MARGIN * min(epsilon, 1 - epsilon) if margin is None else positive("margin", margin)
    if epsilon + extra > 1:
        raise InputError(f"ε + margin is {short_text(epsilon + extra)}, which is above 1")
    return epsilon + extra
