"""The exact answer under each key that another program can give, in the user's sign."""

from typing import Any

from drlexact.errors import InputError, Option
from drlexact.inputs.numbers import Number
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view
from drlexact.planning.analysis import analyze
from drlexact.planning.discounted import values
from drlexact.results.result import fractions_of
from drlexact.safety.sanity import check_sanity
from drlexact.solver.solution import solve

_LONG_RUN = (
    "initial_gain",
    "gain",
    "action_gain",
    "safe_actions",
    "blackwell_actions",
    "initial_total",
    "total",
)
_DISCOUNTED = ("value", "discounted_value", "action_value", "optimal_actions")
_SANITY = ("sane", "epsilon_bound")
ANSWERS = (*_LONG_RUN, "bias", *_DISCOUNTED, *_SANITY, "policy")


def right_answer(mdp: MDP, key: str, gamma: Number | None, epsilon: Number | None) -> Any:
    """The answer under `key`, which is one of `ANSWERS`. For a policy it is one of the best."""
    view = row_view(mdp)
    if key in _LONG_RUN or (key == "policy" and gamma is None):
        return getattr(analyze(mdp), key)
    if key == "bias":
        view.require_endless("the bias")
        return view.by_state(fractions_of(view.objective.signed(solve(view).as_written.biases)))
    if key in _SANITY:
        return getattr(check_sanity(mdp, None, epsilon), key)
    if gamma is None:
        raise InputError("this needs a γ: put it among the answers, or give ", Option("gamma"))
    best = values(mdp, gamma)
    if key == "policy":
        return {state: actions[0] for state, actions in best.optimal_actions.items()}
    if key == "discounted_value":
        return {state: value / (1 - best.gamma) for state, value in best.value.items()}
    return getattr(best, key)
