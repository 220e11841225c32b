"""The public calls that read models, classes and advisors."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drlexact.build.source import ClassSource, Options, RewardRange, Support
from drlexact.errors import InputError
from drlexact.files.dispatch import (
    open_advisor,
    open_any,
    open_model,
    open_policy,
    open_source,
    place_of,
)
from drlexact.inputs.frames import is_frame
from drlexact.inputs.names import Name, require_distinct
from drlexact.inputs.numbers import Number
from drlexact.inputs.streams import FilePath, require_file_name
from drlexact.model.conditions import Condition
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.model.memory import MixedPolicy
from drlexact.model.objective import Within
from drlexact.model.policy import Policy, PolicyLike
from drlexact.model.view import outline

if TYPE_CHECKING:
    from pandas import DataFrame

    from drlexact.build.gym.endings import Terminal
    from drlexact.files.csv.header import Columns


def load(
    model: "FilePath | DataFrame",
    *,
    advisor: FilePath | PolicyLike | None = None,
    reward: str | None = None,
    goal: Condition | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    within: Within | None = None,
    property: str | int | None = None,
    properties: FilePath | None = None,
    initial: Name | None = None,
    hypothesis: Name | None = None,
    constants: str | Mapping[str, object] | None = None,
    terminal: "Terminal | None" = None,
    env_args: Mapping[str, object] | None = None,
    columns: "Columns | None" = None,
    axes: str | None = None,
    confidence: Number | None = None,
    support: Support | None = None,
    reward_range: RewardRange | None = None,
    normalize: bool = False,
    literal: bool = False,
) -> MDP:
    """Read one model. The ending of a file's name decides its format.

    A condition is a label, a state, an expression on a PRISM or JANI model, a collection of these,
    or a predicate on states. The states of `reach`, `avoid` and `until` become absorbing.

    Args:
        model: A path, `"example:NAME"`, `"gym:ENV_ID"`, or a data frame of transitions.
        advisor: A file, or anything that `Policy` takes. It replaces the model's own advisor.
        reward: Which reward structure to use, if there are several.
        goal: A condition. Each step there earns 1, and any other step 0.
        reach: A condition. The gain becomes the greatest probability of ever getting there.
        avoid: A condition. The gain becomes the greatest probability of never getting there, or
            with `reach`, of arriving without passing through it.
        until: A condition. Rewards stop there, so that their total can be asked for.
        minimize: Whether less is better, as for costs.
        within: A number of steps after which the run ends; or `{name: B}`, which ends it once
            it would collect more than B of that reward structure.
        property: A property's name, its number from 1, or a formula in PRISM's syntax. It stands
            for a question.
        properties: A file that has the property, in place of the model's own.
        initial: The initial state, in place of the file's.
        hypothesis: Which model of a class to take.
        constants: Values for open constants and parameters, as a mapping or as `"K=2,B=0"`.
        terminal: What follows the end of a Gymnasium episode: `"absorb"`, `"hold"` or `"restart"`;
            or a mapping from labels or states to these.
        env_args: Keywords for `gymnasium.make`.
        columns: What a table calls its columns, as in `{"state": "From"}`; or their order, if it
            has no header. If the model is no table, this describes the advisor's file.
        axes: The order of the axes of an array `P`, such as `"sta"` for R and MATLAB.
        confidence, support, reward_range: For a log of transitions; see `from_samples`.
        normalize: Whether to divide each row of weights by its sum.
        literal: Whether to take every decimal as written.

    Returns:
        The model. Its `notes` say what was assumed, or not read as written.

    >>> import drlexact as dx
    >>> dx.analyze(dx.load("example:frozen_lake")).initial_gain
    Fraction(14, 17)
    """
    return open_model(model, Options.among(locals()), advisor)


def load_class(
    models: FilePath | Iterable[FilePath],
    *,
    reward: str | None = None,
    goal: Condition | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    within: Within | None = None,
    property: str | int | None = None,
    properties: FilePath | None = None,
    initial: Name | None = None,
    hypothesis: Name | None = None,
    constants: str | Mapping[str, object] | None = None,
    terminal: "Terminal | None" = None,
    env_args: Mapping[str, object] | None = None,
    columns: "Columns | None" = None,
    axes: str | None = None,
    confidence: Number | None = None,
    support: Support | None = None,
    reward_range: RewardRange | None = None,
    normalize: bool = False,
    literal: bool = False,
) -> HypothesisClass:
    """Read a hypothesis class. The keywords are those of `load`, and apply to each model.

    Args:
        models: A class file or `"example:NAME"`; or several model files, which name the hypotheses.

    Returns:
        The class.

    >>> import drlexact as dx
    >>> list(dx.load_class("example:two_doors_class"))
    ['a_safe', 'b_safe']
    """
    options = Options.among(locals())
    is_many = isinstance(models, Iterable) and not isinstance(models, str | Mapping)
    paths: list[Any] = list(models) if is_many and not is_frame(models) else [models]  # type: ignore[arg-type]
    if len(paths) == 1:
        loaded = open_any(paths[0], options)
        if isinstance(loaded, MDP):
            raise InputError(
                f"{place_of(paths[0])}: this is one model; give a class, or several models"
            )
        return loaded
    if any(map(is_frame, paths)):
        raise InputError("data frames have no names: `load` each, and make a `HypothesisClass`")
    names = [Path(place_of(path)).stem for path in paths]
    if len(set(names)) < len(names):
        names = list(map(str, paths))
    require_distinct("hypothesis", names)
    sources = {name: open_source(path, options) for name, path in zip(names, paths)}
    return ClassSource(sources, {}).build(options)


def load_any(
    model: "FilePath | DataFrame",
    *,
    advisor: FilePath | PolicyLike | None = None,
    reward: str | None = None,
    goal: Condition | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    within: Within | None = None,
    property: str | int | None = None,
    properties: FilePath | None = None,
    initial: Name | None = None,
    hypothesis: Name | None = None,
    constants: str | Mapping[str, object] | None = None,
    terminal: "Terminal | None" = None,
    env_args: Mapping[str, object] | None = None,
    columns: "Columns | None" = None,
    axes: str | None = None,
    confidence: Number | None = None,
    support: Support | None = None,
    reward_range: RewardRange | None = None,
    normalize: bool = False,
    literal: bool = False,
) -> MDP | HypothesisClass:
    """Read a model or a class, whichever the file holds. The arguments are those of `load`.

    Returns:
        A class if the file holds one and no `hypothesis` is chosen, and otherwise a model.

    >>> import drlexact as dx
    >>> type(dx.load_any("example:two_doors_class")).__name__
    'HypothesisClass'
    """
    return open_any(model, Options.among(locals()), advisor)


def load_advisor(
    path: FilePath,
    mdp: MDP,
    *,
    columns: "Columns | None" = None,
    literal: bool = False,
    normalize: bool = False,
) -> Policy:
    """Read an advisor, or any other stationary policy.

    Args:
        path: A native file, a table, or an .npy, .npz or .mat file with one array.
        mdp: The model that the policy is for.
        columns: What a table calls its columns, as for `load`.
        literal: Whether to take every decimal as written.
        normalize: Whether to divide each state's numbers by their sum, as for weights.

    Returns:
        The policy, checked against the model.

    >>> import tempfile, drlexact as dx
    >>> doors = dx.load("example:two_doors")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     dx.save(dx.analyze(doors).policy, f"{folder}/best.csv")
    ...     dx.load_advisor(f"{folder}/best.csv", doors)["s1"]
    {'a': Fraction(1, 1)}
    """
    outline(mdp)
    require_file_name(path)
    return open_advisor(path, mdp, Options.among(locals()))


def load_policy(
    path: FilePath, mdp: MDP, *, literal: bool = False, normalize: bool = False
) -> Policy | MixedPolicy:
    """Read a policy that need not be stationary, such as the best one of a `tradeoff`.

    The `path`, the `mdp`, `literal` and `normalize` are as for `load_advisor`.

    >>> import tempfile, drlexact as dx
    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, absorbing=["pit"])
    >>> coin = dx.MixedPolicy(doors, [("1/3", {"s": "a"}), ("2/3", {"s": "b"})])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     dx.save(coin, f"{folder}/coin.json")
    ...     dx.load_policy(f"{folder}/coin.json", doors) == coin
    True
    """
    outline(mdp)
    require_file_name(path)
    return open_policy(path, mdp, Options.among(locals()))
