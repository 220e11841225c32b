"""Policies as learners hold them: functions of the observation, and tables of action values."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from flint import arb

from drlexact.build.gym.stepping import plain
from drlexact.build.policies import choices_within, has_choice
from drlexact.errors import InputError, LimitError, Option, described, located, unknown, wrong_kind
from drlexact.exact.balls import ball, precision
from drlexact.exact.rationals import to_fraction
from drlexact.inputs.names import named
from drlexact.inputs.numbers import Number, parse, positive
from drlexact.model.mdp import MDP
from drlexact.model.policy import Policy, with_note
from drlexact.model.view import RowView, outline

_MAX_EXPONENT = 10_000  # A weight of e^−10,000 has over 4,000 digits.
_WEIGHT_BITS = 64
_ROUNDED = (
    "the softmax's probabilities are irrational, and were rounded to within 1 part in 10^18. None "
    "became 0, so what it may do and reach is exact; figures are those of the rounded policy"
)


def observation_policy(mdp: MDP, act: Callable[[Any], Any]) -> Policy:
    """The policy of a function of the observation, such as a trained network.

    Args:
        mdp: A model from `from_simulator`, which keeps each state's observation.
        act: Takes an observation, and gives an action or the probabilities of all actions. It is
            asked once for each state, so it must not draw the action itself.

    Returns:
        The policy.

    >>> import drlexact as dx
    >>> lake = dx.from_simulator("FrozenLake-v1", lambda env: env.unwrapped.s, terminal="hold")
    >>> dx.observation_policy(lake, lambda cell: 1 if cell < 8 else 2)["9"]
    {'2': Fraction(1, 1)}
    """
    view, observations = outline(mdp), mdp.observations
    if not callable(act):
        raise wrong_kind("a function of the observation", act)
    if not observations:
        raise InputError(
            "this model has no observations, as only `from_simulator` records them; give a "
            "function of the state as the policy itself"
        )
    choices = {}
    for index, state in enumerate(view.states):
        if has_choice(view, index):
            with located("state", state):
                if state not in observations:
                    raise InputError("its observation varies; add what differs to the key")
                choices[state], again = (_choice(act(observations[state])) for _ in range(2))
                if not np.array_equal(choices[state], again):
                    cause = "the function gave two different answers; let it give probabilities"
                    raise InputError(cause)
    return Policy(mdp, choices)


def _choice(answer: Any) -> Any:
    """A tensor as an array, without the axis of a batch of one."""
    if not hasattr(answer, "__array__") or hasattr(answer, "items"):
        return answer
    array = np.squeeze(np.asarray(answer))
    return array if array.ndim else plain(array)


def greedy_policy(mdp: MDP, q: Any, *, ties: Literal["first", "all"] = "first") -> Policy:
    """The policy that takes an action with the highest value in a Q-table.

    Args:
        mdp: The model.
        q: A value for each state and action, in any shape that `Policy` takes for probabilities,
            or as `{(state, action): value}`. An action with no value, or with −∞, is never taken.
        ties: `"first"` as `argmax` does, or `"all"` with equal probabilities.

    Returns:
        The policy.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, absorbing=["pit"])
    >>> greedy_policy(doors, {"s": {"a": 0.3, "b": -1.2}})["s"]
    {'a': Fraction(1, 1)}
    """
    if ties not in ("first", "all"):
        with located(Option("ties")):
            raise unknown("rule", ties, ("first", "all"))

    def weights(gaps: dict[str, Fraction]) -> dict[str, Fraction]:
        best = [action for action, gap in gaps.items() if not gap]
        return dict.fromkeys(best if ties == "all" else best[:1], Fraction(1))

    return _weighted(mdp, q, weights)


def softmax_policy(mdp: MDP, q: Any, temperature: Number = 1) -> Policy:
    """The policy whose probabilities are in proportion to exp(Q / `temperature`).

    Those are irrational. The result has fractions within 1 part in 10¹⁸ of them, none of them 0.
    So which traps it takes, and which states it reaches, is true of the softmax itself. Its gain
    and its risk are exact for the rounded policy, as its `notes` say.

    Args:
        mdp: The model.
        q: Values or logits, as for `greedy_policy`.
        temperature: A number above 0.

    Returns:
        The policy.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, absorbing=["pit"])
    >>> round(float(softmax_policy(doors, {"s": {"a": 1, "b": 0}})["s"]["b"]), 6)
    0.268941
    """
    scale = positive("temperature", temperature)

    def weights(gaps: dict[str, Fraction]) -> dict[str, Fraction]:
        return {action: _falling(gap / scale) for action, gap in gaps.items()}

    return with_note(_weighted(mdp, q, weights), _ROUNDED)


def _falling(exponent: Fraction) -> Fraction:
    """e^−`exponent`, with a relative error below 2⁻⁶²."""
    if exponent > _MAX_EXPONENT:
        raise LimitError(
            f"its values differ by more than the limit of {_MAX_EXPONENT:,} times the temperature; "
            "give −inf to an action that is masked, or use `greedy_policy`"
        )
    with precision(2 * _WEIGHT_BITS):
        weight: arb = (-ball(exponent)).exp()
    with precision(_WEIGHT_BITS):
        digits, power = (+weight).mid().man_exp()
    return int(digits) * Fraction(2) ** int(power)


def _weighted(
    mdp: MDP, q: Any, weights: Callable[[dict[str, Fraction]], dict[str, Fraction]]
) -> Policy:
    """`weights` takes how far each action of a state is below the best."""
    view, choices = outline(mdp), {}
    for state, row in choices_within(view, _by_state(q)).items():
        if has_choice(view, index := view.index_of(state)):
            with located("state", state):
                values = _values(view, index, row)
                best = max(values.values())
                choices[state] = weights({action: best - own for action, own in values.items()})
    totals = {state: sum(own.values()) for state, own in choices.items()}
    return Policy(
        mdp, {s: {a: w / totals[s] for a, w in own.items()} for s, own in choices.items()}
    )


def _by_state(q: Any) -> Any:
    if not isinstance(q, Mapping):
        return q if callable(q) or hasattr(q, "items") else _choice(q)
    if not all(isinstance(key, tuple) and len(key) == 2 and np.isscalar(v) for key, v in q.items()):
        return q
    nested: dict[Any, dict[Any, Any]] = {}
    for (state, action), value in q.items():
        nested.setdefault(state, {})[action] = value
    return nested


def _values(view: RowView, state: int, row: Any) -> dict[str, Fraction]:
    """The values of the actions that may be taken, in the table's order. Floats count in full."""
    if not hasattr(row, "items"):
        raise InputError(f"expected a value for each action, found {described(row)}")
    values = {}
    for action, value in named("action", row).items():
        is_float = isinstance(value, float | np.floating)
        if action not in view.actions_of(state) and not view.is_sampled:
            if action not in view.actions:
                raise unknown("action", action, view.actions)
        elif is_float and math.isfinite(value):
            values[action] = Fraction(float(value))
        elif not (is_float and value == -math.inf):
            values[action] = to_fraction(parse(value).value)
    if not values:
        raise InputError("no action has a value")
    return values
