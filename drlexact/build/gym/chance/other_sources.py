"""Noticing chance that does not come from `np_random`, by watching the states of generators."""

import pickle
import random
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_DEPTH = 2  # Enough for `env.action_space`, or `env.world`, to hold a generator.


States = dict[str, tuple[object, object]]  # each generator and its state, by name


def generator_states(layers: Iterable[Any]) -> States:
    """The global generators, and those of `layers`, their classes and their modules."""
    named: list[tuple[str, Any]] = [("random", random), ("np.random", np.random)]
    for layer in layers:
        kind = type(layer)
        named += _held(layer, kind.__name__, _DEPTH)
        named += _held(kind, kind.__name__, _DEPTH)
        named += _held(sys.modules.get(kind.__module__), kind.__module__, 1)
    return {name: (generator, _state_of(generator)) for name, generator in named}


def used_generator(
    before: States, after: States, ignored: str = "", *, may_be_new: bool = False
) -> str | None:
    """The name of a generator that was drawn from, or unless `may_be_new` was made, in between."""
    for name, (generator, state) in after.items():
        if ignored in after and generator is after[ignored][0]:
            continue
        earlier, earlier_state = before.get(name, (None, None))
        if state != earlier_state and (generator is earlier or not may_be_new):
            return name
    return None


def _held(holder: Any, name: str, depth: int) -> Iterator[tuple[str, Any]]:
    for attribute, value in getattr(holder, "__dict__", {}).items():
        if isinstance(value, _GENERATORS):
            yield f"{name}.{attribute}", value
        elif (
            depth > 1 and attribute != "env" and not callable(value) and hasattr(value, "__dict__")
        ):
            yield from _held(value, f"{name}.{attribute}", depth - 1)


def _state_of(generator: Any) -> object:
    if isinstance(generator, random.SystemRandom):
        return None  # Like a generator that is out of sight, it shows only by its effects.
    if isinstance(generator, np.random.Generator):
        generator = generator.bit_generator
    if isinstance(generator, np.random.BitGenerator):
        return pickle.dumps(generator.state)
    if generator is np.random or isinstance(generator, np.random.RandomState):
        return pickle.dumps(generator.get_state(legacy=False))
    return generator.getstate()
