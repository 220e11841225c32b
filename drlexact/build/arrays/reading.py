"""Models held as arrays, in the layouts of pymdptoolbox, QuantEcon, R and MATLAB."""

from collections.abc import Iterable, Mapping
from typing import Any

from drlexact.build.arrays.assembling import array_source
from drlexact.build.mappings import add_labels
from drlexact.build.source import Options
from drlexact.build.starts import Start
from drlexact.model.conditions import Condition
from drlexact.model.mdp import MDP
from drlexact.model.names import Name
from drlexact.model.policy import PolicyLike

KEYS = ("P", "R", "Q", "s_indices", "a_indices", "states", "actions", "initial", "advisor")
# A NumPy array, nested lists, a SciPy sparse matrix, a pandas object, or a list or mapping of such.
Array = Any


def from_arrays(
    P: Array = None,
    R: Array = None,
    *,
    Q: Array = None,
    s_indices: Array = None,
    a_indices: Array = None,
    axes: str | None = None,
    states: Iterable[Name] | None = None,
    actions: Iterable[Name] | None = None,
    initial: Start | None = None,
    advisor: PolicyLike | None = None,
    labels: Mapping[str, Condition] | None = None,
    goal: Condition | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    normalize: bool = False,
    literal: bool = False,
) -> MDP:
    """A model from arrays. The name of the argument states the layout; shapes never do.

    Below, s is a state, a an action and t the next state. Matrices may be SciPy sparse. The labels
    of pandas objects are followed, and name the states and actions. An action is missing from a
    state if its row of probabilities is all 0, or its reward is −inf (for costs, +inf).

    Args:
        P: `P[a, s, t]`, a list of matrices or `{action: matrix}`, as in pymdptoolbox.
        R: `R[s]`, `R[s, a]`, or a reward for each transition with the axes of `P` or `Q`.
        Q: In place of `P`, QuantEcon's `Q[s, a, t]`; or `Q[k, t]` with `R[k]`, for the pairs
            `s_indices[k]`, `a_indices[k]`.
        s_indices: The state of each pair.
        a_indices: The action of each pair.
        axes: Another order of the three axes, such as `"sta"` for R and MATLAB.
        states: The names of the states. By default, their labels or their numbers.
        actions: The names of the actions, likewise.
        initial: The initial state, or a distribution over the states. By default, the first.
        advisor: A policy, in any shape that `Policy` takes.
        labels: `{label: states}`, for use in conditions.
        goal: A label or a state that earns 1 a step, in place of `R`.
        reach: Ask for the probability of reaching these states. See `MDP`, also for the next five.
        avoid: Ask for the probability of never entering these states.
        until: Ask for the total reward up to these states.
        minimize: The rewards are costs.
        normalize: Divide each row of probabilities by its sum.
        literal: Take every number as exact.

    Returns:
        The model.

    >>> wait, cut = [[0.1, 0.9], [0.1, 0.9]], [[1, 0], [1, 0]]
    >>> forest = from_arrays([wait, cut], [[0, 0], [4, 2]], actions=["wait", "cut"])
    >>> forest.transition(0, "wait"), forest.reward(1, "cut")
    ({'0': Fraction(1, 10), '1': Fraction(9, 10)}, Fraction(2, 1))
    """
    given = zip(KEYS, (P, R, Q, s_indices, a_indices, states, actions, initial, advisor))
    options = Options(
        goal=goal,
        reach=reach,
        avoid=avoid,
        until=until,
        minimize=minimize,
        normalize=normalize,
        literal=literal,
    )
    source = array_source({key: value for key, value in given if value is not None}, axes, minimize)
    add_labels(source.table, labels)
    return source.build(options)
