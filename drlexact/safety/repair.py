"""The ε-sane advisor that is nearest to a given one in total variation.

In each state, all the probability of trap actions must move, and the likeliest optimal action must
rise above ε. Moving the first onto the second, and taking from the other actions only what is still
missing, moves the larger of the two amounts; nothing less can do both.

On uncertain numbers the undecided actions are emptied too. What rises above ε is an action that is
optimal in every possible model, or else each that may be.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import Any, Literal

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, Option
from drlexact.exact.digraph import Digraph
from drlexact.exact.rationals import Indices, Mask, Rationals, short_text
from drlexact.graph.components import end_components
from drlexact.inputs.numbers import Number, parameter, positive
from drlexact.model.mdp import MDP, advisor_of
from drlexact.model.policy import Chances, Policy, PolicyLike, policy_with
from drlexact.model.view import RowView, row_view
from drlexact.planning.by_state import marked_actions
from drlexact.planning.scope import ModelResult
from drlexact.questions.dead_ends import arrived_states
from drlexact.results.columns import ByState
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell, counted
from drlexact.safety.likeliest import likeliest_optimal_rows
from drlexact.safety.losses import min_loss_lines, read_min_loss
from drlexact.safety.violations import find_faults
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import possibly_optimal_rows, row_verdicts, surely_optimal_rows

Advice = dict[str, Fraction]

_MARGIN = Fraction(1, 1000)  # The default margin, as a part of the lesser of ε and 1 − ε.


@dataclass(frozen=True, repr=False, eq=False)
class Repair(ModelResult):
    """A repaired advisor, and how far it is from the given one. It is falsy unless proved sane.

    Attributes:
        advisor: The new advisor, which is ε-sane in every possible model, if `unproved` is empty.
        epsilon: ε.
        floor: The probability that is given to an optimal action that would have ε or less.
        distance: The total variation, in each state that changed.
        undecided: The undecided actions that stood in the way of a verdict.
        unproved: The states in which no advice can be proved sane at the precision of the input.
            There the advisor is sane in the nominal model.
        min_loss: Only losses above this were counted.
        notes: The given advisor's numbers that were not read as written.
    """

    advisor: Policy
    epsilon: Fraction
    floor: Fraction
    distance: Mapping[str, Fraction]
    undecided: ByState[list[str]]
    unproved: list[str]
    min_loss: Fraction
    notes: tuple[str, ...] = field(compare=False)
    _mdp: MDP

    @property
    def sane(self) -> Literal[True] | None:
        """The verdict on the new advisor."""
        return None if self.unproved else True

    def __bool__(self) -> bool:
        return not self.unproved

    def _json(self) -> dict[str, Any]:
        data = {key: value for key, value in super()._json().items() if key != "unproved"}
        return data | self._bounds_json("sane", "unproved")

    def _summary(self) -> list[str]:
        lines = (
            [] if self.unproved else [f"The advisor is sane at ε = {cell(self.epsilon)} as it is."]
        )
        if self.distance:
            lines = [
                f"Repaired {counted(len(self.distance), 'state')} for ε = {cell(self.epsilon)}, "
                f"moving at most {cell(max(self.distance.values()))} in one. An optimal action "
                f"that would have ε or less gets {cell(self.floor)}."
            ]
        if self.unproved:
            lines.insert(
                0,
                f"No advisor can be proved sane at ε = {cell(self.epsilon)} at this precision. In "
                f"{cell(self.unproved)}, this one is sane only in the nominal model.",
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
    less, it takes what it needs from the other actions, in proportion. Under a least total, an
    advisor that would stay in a free cycle for ever gets the way out in the same manner.

    Args:
        mdp: The model.
        advisor: Anything that `Policy` takes; by default, the model's own.
        epsilon: ε, strictly between 0 and 1. It is required.
        margin: Clause ii is strict, so an optimal action that is too rare gets ε + `margin`. The
            default is a thousandth of ε, or of 1 − ε if that is less.
        reachable_only: Leave alone the states to which no actions lead from the initial state.
        min_loss: Count an action as a trap only if it loses more than this.

    Returns:
        The `Repair`, whose `advisor` passes `check_sanity` with the same settings, unless it
        says that none can.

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
    # The new advisor has exact fractions, so the radii of the old one's numbers do not matter.
    policy, least = advisor_of(mdp, advisor), read_min_loss(min_loss)
    threshold, chances = policy.reading_of("epsilon", epsilon), policy.row_chances
    floor = _floor(threshold, margin)
    exact = policy_with(view, Chances(chances))
    faults = find_faults(view, exact, threshold, reachable_only=reachable_only, min_loss=least)
    is_safe = row_verdicts(view, mpq(least)).safe
    is_faulty = view.per_state(np.logical_or, faults.trap_rows | faults.undecided_rows)
    is_faulty |= faults.rare_states
    # Where the advisor would circle for ever, the way out takes the place of its likeliest action.
    exits = _missing_exits(view, chances, is_safe, is_faulty, reachable_only)
    is_faulty[view.row_states[exits]] = True
    liking = chances.copy()
    liking[exits] += 2
    safe_actions, best_rows = view.action_sets(is_safe), likeliest_optimal_rows(view, liking)
    advice, distance, unproved = dict(policy), {}, []
    for index in np.flatnonzero(is_faulty).tolist():
        state, best = view.states[index], int(best_rows[index])
        if not (options := _provable_targets(view, liking, is_safe, best, threshold)):
            unproved.append(state)
        old, allowed = policy[state], safe_actions[state]
        choices = (
            _raised(old, [view.row_actions[row] for row in rows], allowed, threshold, floor)
            for rows in options or [[best]]
        )
        advice[state] = min(choices, key=partial(_moved, old))
        if moved := _moved(old, advice[state]):
            distance[state] = moved
    undecided = marked_actions(view, faults.undecided_rows)
    return Repair(
        Policy(mdp, advice),
        threshold,
        floor,
        distance,
        undecided,
        unproved,
        least,
        policy.notes,
        mdp,
    )


def _missing_exits(
    view: RowView, chances: Rationals, is_safe: Mask, is_faulty: Mask, reachable_only: bool
) -> Indices:
    """The best policy's rows in the free cycles from which a repaired advisor would never arrive.

    The moves of such a cycle are optimal, so Definition 8 alone does not lead out of it.
    """
    solution, matrix, owners = solve(view), view.matrix, view.row_states
    if not (solution.judges_arrival and view.objective.minimize):
        return owners[:0]
    is_taken = (chances > 0) & (is_safe | ~is_faulty[owners])
    is_taken[likeliest_optimal_rows(view, chances)[is_faulty]] = True
    taken, is_goal = np.flatnonzero(is_taken), arrived_states(view)
    moves = Digraph.of(matrix.take(taken), owners[taken])
    is_stuck = ~moves.reversed().reachable(np.flatnonzero(is_goal)) & (solution.state_gains == 0)
    if reachable_only:
        is_stuck &= Digraph.of(matrix, owners).reachable(np.array([view.start]))
    optimal = np.flatnonzero(solution.blackwell_rows & is_stuck[owners])
    circling, _ = end_components(matrix, owners, optimal)
    return solution.reported_policy[np.unique(owners[circling])]


def _provable_targets(
    view: RowView, chances: Rationals, is_safe: Mask, best: int, epsilon: Fraction
) -> list[list[int]]:
    """Sets of safe rows in the state of `best`, each of which proves clause ii if all have more
    than ε. `best` is the likeliest optimal row of the nominal model."""
    if not view.is_uncertain:
        return [[best]]
    rows = view.rows_of(view.row_states[best])
    sure = [row for row in rows if surely_optimal_rows(view)[row] and is_safe[row]]
    possible = [row for row in rows if possibly_optimal_rows(view)[row]]
    options = [[max(sure, key=lambda row: (chances[row], row == best))]] if sure else []
    if is_safe[possible].all() and len(possible) * epsilon < 1:
        options.append(possible)
    return options


def _raised(
    old: Advice, targets: list[str], allowed: list[str], epsilon: Fraction, floor: Fraction
) -> Advice:
    """The nearest advice that takes only `allowed` actions and `targets`, each above ε."""
    new = dict.fromkeys(targets, Fraction())
    new |= {action: chance for action, chance in old.items() if action in allowed or action in new}
    freed, rare = 1 - sum(new.values()), [action for action in targets if new[action] <= epsilon]
    if not rare:
        return new | {targets[0]: new[targets[0]] + freed}
    level = (freed + sum(map(new.__getitem__, rare), Fraction())) / len(rare)
    if level > epsilon:
        return new | dict.fromkeys(rare, level)
    # Each action keeps what it needs, and gives up the same part of the rest.
    floor = min(floor, Fraction(1, len(targets)))
    needs = {action: floor if action in rare else min(new[action], floor) for action in targets}
    spare = {a: chance - needs.get(a, 0) for a, chance in new.items() if a not in rare}
    part = (1 - sum(needs.values())) / (sum(spare.values()) or Fraction(1))
    return {action: needs.get(action, 0) + part * spare.get(action, 0) for action in new}


def _moved(old: Advice, new: Advice) -> Fraction:
    """The total variation between them."""
    return sum((max(p - old.get(action, 0), Fraction()) for action, p in new.items()), Fraction())


def _floor(epsilon: Fraction, margin: Number | None) -> Fraction:
    extra = _MARGIN * min(epsilon, 1 - epsilon) if margin is None else positive("margin", margin)
    if epsilon + extra > 1:
        raise InputError(f"ε + margin is {short_text(epsilon + extra)}, which is above 1")
    return epsilon + extra
