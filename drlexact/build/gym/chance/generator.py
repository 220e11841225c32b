"""A stand-in for NumPy's `Generator`, whose draws follow a script."""

from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate, repeat
from math import comb
from operator import mul
from typing import Any, NoReturn

import numpy as np

from drlexact.build.gym.chance.branching import Branching, Span
from drlexact.build.gym.chance.thresholds import ALWAYS, NEVER, exactly
from drlexact.build.gym.chance.uniform import Uniform
from drlexact.build.uncertain import UncertainNumber


class ScriptedGenerator:
    """Has the methods of `numpy.random.Generator` whose outcomes can be listed.

    Attributes:
        branching: The path of the present step. Each step gets a new one.
    """

    def __init__(self, branching: Branching) -> None:
        self.branching = branching

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.random.Generator, name):
            raise AttributeError(name)
        self.branching.fail("its outcomes cannot be listed", name)

    def random(self, size: Any = None, dtype: Any = None) -> Any:
        return self._each("random", self._uniform, size, object)

    def uniform(self, low: Any = 0, high: Any = 1, size: Any = None) -> Any:
        def draw(low: Any, high: Any) -> Any:
            unit = self._uniform()
            return low if low == high else unit * high - unit * low + low

        return self._each("uniform", draw, size, object, low, high)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        def draw(low: Any, high: Any) -> Any:
            number = int(low) + self.branching.among(int(high) - int(low) + endpoint)
            return dtype(number) if dtype in (int, bool) else np.dtype(dtype).type(number)

        bounds = (0, low) if high is None else (low, high)
        return self._each("integers", draw, size, dtype, *bounds)

    def choice(
        self, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0
    ) -> Any:
        items = np.asarray(a)
        left = list(range(items.shape[axis] if items.ndim else int(a)))
        weights = None if p is None else self._distribution(p)
        if weights is not None and len(weights) != len(left):
            raise ValueError("a and p must have the same size")

        def draw() -> int:
            if weights is None:
                place = self.branching.among(len(left))
            elif len(left) == len(weights):
                place = self.branching.weighted(weights)
            else:
                scale = sum((weights[item] for item in left), NEVER).inverse()
                place = self.branching.weighted([weights[item] * scale for item in left])
            return left[place] if replace else left.pop(place)

        chosen = self._each("choice", draw, size, np.int64)
        return items.take(chosen, axis) if items.ndim else chosen

    def permutation(self, x: Any, axis: int = 0) -> Any:
        items = np.asarray(x) if np.ndim(x) else np.arange(x)
        return items.take(self._order("permutation", items.shape[axis]), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            x[...] = x.take(self._order("shuffle", x.shape[axis]), axis)
            return
        for place, item in enumerate([x[k] for k in self._order("shuffle", len(x))]):
            x[place] = item

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        def draw(n: Any, p: Any) -> int:
            return self._successes(int(n), self.branching.thresholds.number(p))

        return self._each("binomial", draw, size, np.int64, n, p)

    def multinomial(self, n: int, pvals: Any, size: Any = None) -> Any:
        def draw() -> list[int]:
            counts: list[int] = []
            rest = ALWAYS
            for chance in self._distribution(pvals):
                share = ALWAYS if chance.value == rest.value else chance * rest.inverse()
                counts.append(self._successes(int(n) - sum(counts), share))
                rest -= chance
            return counts

        return np.asarray(self._each("multinomial", draw, size, np.int64))

    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
        def draw(good: int, bad: int, drawn: int) -> int:
            self.branching.require_few(drawn)
            ways = [comb(good, k) * comb(bad, drawn - k) for k in range(drawn + 1)]
            return self.branching.weighted(
                [exactly(count, comb(good + bad, drawn)) for count in ways]
            )

        return self._each("hypergeometric", draw, size, np.int64, ngood, nbad, nsample)

    def _each(
        self, name: str, draw: Callable[..., Any], size: Any, dtype: Any, *arguments: Any
    ) -> Any:
        """One draw; or an array of them, if there is a `size` or an argument is an array."""
        self.branching.draw = name
        if size is None and not any(map(np.ndim, arguments)):
            return draw(*arguments)
        shape = np.broadcast_shapes(*map(np.shape, arguments) if size is None else [size])
        arrays = [np.broadcast_to(argument, shape) for argument in arguments]
        draws = np.array([draw(*(a[at] for a in arrays)) for at in np.ndindex(shape)], dtype=dtype)
        return draws.reshape(shape + draws.shape[1:])

    def _uniform(self) -> Uniform:
        self.branching.spans.append(span := Span(self.branching.draw))
        return Uniform(self.branching, span)

    def _distribution(self, chances: Any) -> list[UncertainNumber]:
        return self.branching.thresholds.distribution(np.asarray(chances))

    def _order(self, name: str, count: int) -> list[int]:
        self.branching.draw, left = name, list(range(count))
        return [left.pop(self.branching.among(len(left))) for _ in range(count)]

    def _successes(self, trials: int, chance: UncertainNumber) -> int:
        if trials < 0 or not NEVER.value <= chance.value <= ALWAYS.value:
            raise ValueError("a binomial draw needs n >= 0 and 0 <= p <= 1")
        self.branching.require_few(trials)
        return self.branching.weighted(_binomial(trials, chance))


@lru_cache(maxsize=64)
def _binomial(trials: int, chance: UncertainNumber) -> list[UncertainNumber]:
    wins, losses = (
        list(accumulate(repeat(factor, trials), mul, initial=ALWAYS))
        for factor in (chance, ALWAYS - chance)
    )
    return [exactly(comb(trials, k)) * wins[k] * losses[trials - k] for k in range(trials + 1)]
