"""Policies that draw lots at the start or remember an event, and the models that they unfold to.

A model with memory has a copy of each state for each *mode*. With M modes, the copy of state s in
mode m has the number s·M + m, so the entries of a row keep their order.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, Option, located
from drlexact.exact.matrix import Matrix, gather, starts_of
from drlexact.exact.rationals import Indices, Mask, Rationals
from drlexact.inputs.numbers import Number, parameter
from drlexact.model.conditions import Condition, Vocabulary
from drlexact.model.mdp import MDP, with_view
from drlexact.model.policy import Chances, Policy, PolicyLike, policy_with
from drlexact.model.view import RowView, outline
from drlexact.results.result import plain
from drlexact.results.wording import cell, counted


class Copies(NamedTuple):
    """The rows of a model with memory.

    Attributes:
        view: That model. Its states have no names yet.
        modes: The number of modes.
        rows: The row of the plain model that each row is a copy of.
        layers: The layer that each row comes from.
    """

    view: RowView
    modes: int
    rows: Indices
    layers: Indices

    def lifted(self, marks: Mask) -> Mask:
        """The copies of the marked states."""
        return np.repeat(marks, self.modes)


def copies_of(view: RowView, start: int, layers: Sequence[tuple[int, Indices]]) -> Copies:
    """The model with memory that starts in the mode `start`.

    Each layer is a copy of all rows. It has the mode that they belong to, and for each state the
    mode that holds there. A move takes the later of the modes of the two states that it joins.
    """
    view.require_endless("a policy with memory")
    modes, size = 1 + max(mode for mode, _ in layers), len(view.matrix)
    owners = np.concatenate([view.row_states * modes + mode for mode, _ in layers])
    layer_of, rows = np.divmod(np.argsort(owners, kind="stable"), size)
    following, width = np.array([after for _, after in layers]), len(view.states) * modes

    def redirected(matrix: Matrix) -> Matrix:
        layer, sources = layer_of[matrix.rows], view.row_states[rows][matrix.rows]
        mode = np.maximum(following[layer, sources], following[layer, matrix.columns])
        return replace(matrix, columns=matrix.columns * modes + mode, width=width)

    entries = gather(view.matrix.starts, rows)[0]
    labels = {
        label: (states[:, None] * modes + np.arange(modes)).ravel()
        for label, states in view.vocabulary.labels.items()
    }
    if intervals := view.intervals:
        intervals = intervals.rearranged(rows, view.row_states[rows])
        intervals = replace(intervals, lower=redirected(intervals.lower))
    copied = replace(
        view,
        states=("",) * width,
        start=view.start * modes + start,
        first_rows=starts_of(np.bincount(owners, minlength=width)),
        row_actions=("",) * len(rows),
        matrix=redirected(view.matrix.take(rows)),
        row_rewards=view.row_rewards[rows],
        entry_rewards=None if view.entry_rewards is None else view.entry_rewards[entries],
        vocabulary=Vocabulary(labels),
        intervals=intervals,
    )
    return Copies(copied, modes, rows, layer_of)


class Part(NamedTuple):
    """One of the policies among which a `MixedPolicy` draws."""

    probability: Fraction
    policy: Policy
    after: Policy | None = None


class Unfolded(NamedTuple):
    """A mixed policy as a stationary one, on a model in which each state keeps its name for the
    moment before the draw."""

    mdp: MDP
    policy: Policy
    copies: Copies


class MixedPolicy:
    """A policy that is not stationary. It draws one of its parts at the start, and keeps to it.

    Args:
        mdp: The model whose states and actions the policy is for.
        parts: Each is `(probability, policy)` or `(probability, policy, after)`, with anything that
            `Policy` takes. A part follows `after` from its first visit to a remembered state on.
        remember: A condition for those states.

    >>> from drlexact import evaluate
    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> coin = MixedPolicy(doors, [("1/3", {"s": "a"}), ("2/3", {"s": "b"})])
    >>> evaluate(doors, coin).gain["s"]
    Fraction(1, 3)
    """

    def __init__(
        self, mdp: MDP, parts: Iterable[Sequence[Any]], remember: Condition | None = None
    ) -> None:
        view, read = outline(mdp), []
        for number, part in enumerate(parts, 1):
            with located(f"part {number}"):
                if not isinstance(part, tuple | list) or len(part) not in (2, 3):
                    raise InputError(
                        "expected (probability, policy) or (probability, policy, after)"
                    )
                read.append(_part(mdp, *part))
        if (total := sum(part.probability for part in read)) != 1:
            raise InputError(f"the probabilities of the parts sum to {cell(total)}, not 1")
        if (remember is None) != all(part.after is None for part in read):
            raise InputError(
                "give both ", Option("remember"), " and a policy for after, or neither"
            )
        with located(Option("remember")):
            states = [] if remember is None else np.flatnonzero(view.where(remember)).tolist()
        self.parts, self.remember = tuple(read), tuple(view.states[state] for state in states)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was not read as written."""
        policies = (policy for part in self.parts for policy in (part.policy, part.after) if policy)
        return tuple(dict.fromkeys(note for policy in policies for note in policy.notes))

    def to_json(self) -> dict[str, Any]:
        """The stored form."""
        parts = [{k: v for k, v in part._asdict().items() if v is not None} for part in self.parts]
        return plain({"mixture": parts} | ({"remember": self.remember} if self.remember else {}))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MixedPolicy) and vars(self) == vars(other)

    def __repr__(self) -> str:
        memory = f", remembering {cell(self.remember)}" if self.remember else ""
        return f"<MixedPolicy of {counted(len(self.parts), 'part')}{memory}>"


def _part(mdp: MDP, chance: Number, policy: PolicyLike, after: PolicyLike | None = None) -> Part:
    if (probability := parameter("probability", chance)) < 0:
        raise InputError("the probability is negative")
    return Part(
        probability, Policy.of(mdp, policy), None if after is None else Policy.of(mdp, after)
    )


class _Layer(NamedTuple):
    mode: int
    following: Indices
    chances: Rationals  # of its rows
    tag: str = ""  # for the names of its actions


def unfolded(mdp: MDP, mixed: MixedPolicy) -> Unfolded:
    """Mode 0 is before the draw, and has each action once for each part. So no step is added."""
    view = outline(mdp)
    view.require_endless("a policy with a draw or a memory")
    is_remembered = np.zeros(len(view.states), dtype=bool)
    is_remembered[list(map(view.index_of, mixed.remember))] = True
    tags, layers = [""], []
    for number, (probability, policy, after) in enumerate(mixed.parts, 1):
        mode, following = len(tags), len(tags) + (is_remembered & (after is not None))
        first = before = Policy.of(mdp, policy).row_chances
        tags.append(f" (part {number})")
        layers.append(_Layer(mode, following, before))
        if after is not None:
            later = Policy.of(mdp, after).row_chances
            tags.append(f" (part {number}, after)")
            layers.append(_Layer(mode + 1, np.full(len(view.states), mode + 1), later))
            first = np.where(is_remembered[view.row_states], later, before)
        layers.append(_Layer(0, following, first * mpq(probability), tags[mode]))
    copies = copies_of(view, 0, [layer[:2] for layer in layers])
    actions = tuple(
        view.row_actions[row] + layers[layer].tag for row, layer in zip(copies.rows, copies.layers)
    )
    named = replace(
        copies.view,
        states=tuple(state + tag for state in view.states for tag in tags),
        actions=tuple(dict.fromkeys(actions)),
        row_actions=actions,
    )
    chances = np.array([layer.chances for layer in layers])[copies.layers, copies.rows]
    policy = policy_with(named, Chances(chances, mixed.notes))
    return Unfolded(with_view(mdp, named, ()), policy, copies)
