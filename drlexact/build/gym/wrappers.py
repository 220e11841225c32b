"""Gymnasium's wrappers: which of them leave a transition table true, and which change it."""

import inspect
import math
import numbers
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from drlexact.build.gym.chance.other_sources import generator_states, used_generator
from drlexact.errors import InputError, Option
from drlexact.model.recording import Recording

_TIME_LIMITS = {"TimeLimit": "_max_episode_steps", "MiniGridEnv": "max_steps"}
# These check, record or limit episodes. They change no transition and no reward.
_ONLOOKERS = {
    "Wrapper",
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
}
_OBSERVERS = {"ObservationWrapper", "FrameStackObservation", "TimeAwareObservation"}
_PURE_BUILTINS = (abs, bool, float, int, max, min, pow, round)
_OTHER_WAYS = "pass the table `P` that you mean, or step the environment with `from_simulator`"


def layers(env: Any) -> Iterator[Any]:
    """The wrappers of `env` from the outside in, and then the environment itself."""
    yield env
    if own(env, "env") is not None and env is not getattr(env, "unwrapped", env):
        yield from layers(env.env)


def own(layer: Any, name: str) -> Any:
    """An attribute of this very layer, or None. Older wrappers pass look-ups on to the inside."""
    return None if inspect.getattr_static(layer, name, None) is None else getattr(layer, name)


def is_a(class_name: str, value: Any) -> bool:
    """`isinstance` by name, since the class may come from Gymnasium, Gym or a missing package."""
    return any(kind.__name__ == class_name for kind in type(value).__mro__)


def _author(layer: Any, method: str) -> str | None:
    """The name of Gymnasium's class that defines this method of `layer`; None for any other."""
    definer = next((kind for kind in type(layer).__mro__ if method in vars(kind)), None)
    if definer is None or method in getattr(layer, "__dict__", ()) or not _is_gymnasium(definer):
        return None
    return definer.__name__


def _is_gymnasium(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("gymnasium", "gym")


def is_onlooker(wrapper: Any) -> bool:
    """Whether a wrapper is known to change no transition, reward or observation."""
    return {_author(wrapper, "step"), _author(wrapper, "reset")} <= _ONLOOKERS


def require_own_dynamics(env: Any, *, needs_start: bool) -> None:
    """Refuse a subclass of a tabular Gymnasium environment whose code may differ from its table."""
    is_derived = any(_is_gymnasium(k) and "toy_text" in k.__module__ for k in type(env).__mro__)
    if is_derived and _author(env, "step") is None:
        raise InputError(
            f"{type(env).__name__} has a `step` of its own, which the table P that it inherits "
            f"does not describe; {_OTHER_WAYS}"
        )
    if is_derived and needs_start and _author(env, "reset") is None:
        raise InputError(
            f"{type(env).__name__} has a `reset` of its own, so it may not start as its start "
            "distribution says; give ",
            Option("initial"),
        )
    if getattr(env, "fickle_passenger", False):
        raise InputError(
            "a fickle passenger is not in the environment's table; use `from_simulator`"
        )


def effect_of(wrappers: list[Any]) -> tuple[Callable[[Any], Any], list[str]]:
    """What these wrappers, listed from the outside in, make of a reward; and notes on them.

    A wrapper whose effect on the table is not known is refused by name.
    """
    changes, notes = [], []
    for wrapper in reversed(wrappers):
        name = type(wrapper).__name__
        authors = {_author(wrapper, "step"), _author(wrapper, "reset")}
        if is_onlooker(wrapper):
            continue
        if authors <= _OBSERVERS:
            notes.append(f"{name} changes only what is observed; states keep the table's numbers")
        elif (
            authors == {"RewardWrapper", "Wrapper"}
            and _author(wrapper, "reward") == "TransformReward"
            and _is_closed(getattr(wrapper, "func", None))
        ):
            changes.append(wrapper)
        else:
            raise _unknown_effect(wrapper)

    @lru_cache(maxsize=None, typed=True)
    def changed(reward: Any) -> Any:
        for wrapper in changes:
            before, first = generator_states([]), wrapper.reward(reward)
            if first != wrapper.reward(reward) or used_generator(before, generator_states([])):
                raise _unknown_effect(wrapper)
            reward = first
        return reward

    return changed if changes else lambda reward: reward, notes


def _unknown_effect(wrapper: Any) -> InputError:
    return InputError(
        f"the wrapper {type(wrapper).__name__} may change rewards or transitions in a way that the "
        f"table P does not show; {_OTHER_WAYS}"
    )


def _is_closed(function: Any) -> bool:
    """Whether a function refers to nothing outside itself but numbers and mathematics."""
    if not inspect.isfunction(function):
        return _is_inert(function)
    if any(map(inspect.iscode, function.__code__.co_consts)):  # An inner function could hide names.
        return False
    names = inspect.getclosurevars(function)
    outside = {
        **names.nonlocals,
        **names.globals,
        **names.builtins,
        **(function.__kwdefaults__ or {}),
    }
    return all(map(_is_inert, [*outside.values(), *(function.__defaults__ or ())]))


def _is_inert(value: Any) -> bool:
    """Whether `value` is a number, or a function or module of mathematics."""
    is_known = any(value is known for known in (None, np, math, np.clip, *_PURE_BUILTINS))
    is_from_numpy = isinstance(value, np.ufunc) and getattr(np, value.__name__, None) is value
    return is_known or is_from_numpy or isinstance(value, numbers.Number)


def time_limits(env: Any) -> list[tuple[Any, str, int]]:
    """Each layer that cuts episodes off, with the attribute that says when, and its value."""
    return [
        (layer, name, getattr(layer, name))
        for layer in layers(env)
        for kind, name in _TIME_LIMITS.items()
        if is_a(kind, layer)
    ]


def with_time_limit(recording: Recording, env: Any) -> Recording:
    limits = [int(steps) for _, _, steps in time_limits(env) if steps and steps < math.inf]
    return replace(recording, time_limit=min(limits, default=None))
