"""Gymnasium's wrappers: which of them leave a transition table true, and which change it."""

import builtins
import dis
import inspect
import math
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from drlexact.errors import InputError, Option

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
# All that a transformation of rewards may use beside numbers. Each depends on its arguments alone.
_PURE_BUILTINS = (abs, bool, float, int, max, min, pow, round)
_PURE_ATTRIBUTES = {
    *(name for name in vars(math) if not name.startswith("_")),
    *(name for name, value in vars(np).items() if isinstance(value, np.ufunc)),
    *("clip", "float32", "float64", "round", "where"),
}
_OTHER_WAYS = (
    "pass the table `P` that you mean, or use `from_simulator` if the environment is deterministic"
)


def layers(env: Any) -> Iterator[Any]:
    """The wrappers of `env` from the outside in, and then the environment itself."""
    yield env
    if own(env, "env") is not None and env is not getattr(env, "unwrapped", env):
        yield from layers(env.env)


def own(layer: Any, name: str) -> Any:
    """An attribute of this very layer, or None. Older wrappers pass look-ups on to the inside."""
    return None if inspect.getattr_static(layer, name, None) is None else getattr(layer, name)


def _author(layer: Any, method: str) -> str | None:
    """The name of Gymnasium's class that defines this method of `layer`; None for any other."""
    definer = next((kind for kind in type(layer).__mro__ if method in vars(kind)), None)
    if definer is None or method in getattr(layer, "__dict__", ()) or not _is_gymnasium(definer):
        return None
    return definer.__name__


def _is_gymnasium(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("gymnasium", "gym")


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
        raise InputError("a fickle passenger is not in the environment's transition table")


def effect_of(wrappers: list[Any]) -> tuple[Callable[[Any], Any], list[str]]:
    """What these wrappers, listed from the outside in, make of a reward; and notes on them.

    A wrapper whose effect on the table is not known is refused by name.
    """
    changes, notes = [], []
    for wrapper in reversed(wrappers):
        name = type(wrapper).__name__
        authors = {_author(wrapper, "step"), _author(wrapper, "reset")}
        if authors <= _ONLOOKERS:
            continue
        if authors <= _OBSERVERS:
            notes.append(f"{name} changes only what is observed; states keep the table's numbers")
        elif (
            authors == {"RewardWrapper", "Wrapper"}
            and _author(wrapper, "reward") == "TransformReward"
            and _is_pure(getattr(wrapper, "func", None))
        ):
            changes.append(wrapper.reward)
        else:
            raise InputError(
                f"the wrapper {name} may change rewards or transitions in a way that the table P "
                f"does not show; {_OTHER_WAYS}"
            )

    def changed(reward: Any) -> Any:
        for change in changes:
            reward = change(reward)
        return reward

    return changed, notes


def _is_pure(function: Any) -> bool:
    """Whether a function's code shows that its result depends on nothing but its argument.

    Every name that the code uses must be known to be harmless, so what is unknown is refused.
    """
    if not inspect.isfunction(function):
        return _is_inert(function)
    code = function.__code__
    outside = inspect.getclosurevars(function).nonlocals
    visible = vars(builtins) | function.__globals__
    used = [
        *outside.values(),
        *(function.__defaults__ or ()),
        *(function.__kwdefaults__ or {}).values(),
    ]
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL" and step.argval in visible:
            used.append(visible[step.argval])
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _PURE_ATTRIBUTES:
            continue
        elif step.opcode in dis.hasname or step.opname in ("STORE_DEREF", "MAKE_FUNCTION"):
            return False
    return all(map(_is_inert, used))


def _is_inert(value: Any) -> bool:
    """Whether `value` is a number, or a function or module of mathematics."""
    is_known = any(value is known for known in (None, np, math, np.clip, *_PURE_BUILTINS))
    is_from_numpy = isinstance(value, np.ufunc) and getattr(np, value.__name__, None) is value
    return is_known or is_from_numpy or isinstance(value, numbers.Number)
