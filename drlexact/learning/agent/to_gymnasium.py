"""The way in to the Gymnasium environment, which can be imported without Gymnasium."""

from typing import TYPE_CHECKING

from drlexact.errors import require_extra
from drlexact.model.mdp import MDP
from drlexact.model.policy import PolicyLike
from drlexact.model.view import row_view

if TYPE_CHECKING:
    from drlexact.learning.agent.gymnasium_env import DelegatedEnv


def to_gymnasium(mdp: MDP, advisor: PolicyLike | None = None) -> "DelegatedEnv":
    """M[υ] of Definition 9 as a Gymnasium environment, whose last action delegates.

    Args:
        mdp: The model. If it has costs, each reward of the environment is minus the cost.
        advisor: The policy that acts on a delegation, in place of the model's own advisor.

    Returns:
        An environment that observes the state and the advisor's last action, and never ends.

    >>> from drlexact import load
    >>> env = to_gymnasium(load("example:two_doors"))
    >>> _ = env.reset(seed=0)
    >>> env.step(env.delegate)[-1]["advisor_action"]
    'a'
    """
    row_view(mdp).require_endless("this environment")
    require_extra("gymnasium", "gym")
    from drlexact.learning.agent.gymnasium_env import DelegatedEnv

    return DelegatedEnv(mdp, advisor)
