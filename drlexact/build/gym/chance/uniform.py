"""A uniform draw that has no value. Each comparison decides only which side it falls on."""

import math
import operator
from typing import Any, NoReturn

import numpy as np

from drlexact.build.gym.chance.branching import Branching, Span
from drlexact.build.gym.chance.thresholds import ALWAYS, NEVER, exactly
from drlexact.build.uncertain import UncertainNumber

_HUGE = 1e100  # It stands for an infinite threshold, which the number rules would refuse.
_IS_LESS = {np.less: True, np.less_equal: True, np.greater: False, np.greater_equal: False}


class Uniform:
    """The number `scale * u + shift`, where u is uniform on [0, 1).

    It is no subclass of `float`, since compiled code would then read a value from it unnoticed.
    Equality with any one number has probability 0, so < and <= are the same.
    """

    def __init__(
        self,
        branching: Branching,
        span: Span,
        scale: UncertainNumber = ALWAYS,
        shift: UncertainNumber = NEVER,
    ) -> None:
        self._branching, self._span, self._scale, self._shift = branching, span, scale, shift

    def __lt__(self, other: Any) -> Any:
        if isinstance(other, Uniform):
            return self - other < 0
        limits = np.asarray(other)
        flat = limits.ravel()
        if flat.dtype.kind == "f" and np.isinf(flat).any():
            flat = np.clip(flat.astype(float), -_HUGE, _HUGE)
        below = self._is_below(self._branching.thresholds.numbers(flat))
        return np.reshape(below, limits.shape) if limits.ndim else below[0]

    def __gt__(self, other: Any) -> Any:
        return (self < other) ^ True

    __le__, __ge__ = __lt__, __gt__

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Uniform):
            return self._with(self._scale, self._shift + self._read(other))
        if other._span is not self._span:
            self.fail("it is combined with another uniform draw")
        return self._with(self._scale + other._scale, self._shift + other._shift)

    def __mul__(self, other: Any) -> Any:
        return self._times(self._read(other))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> Any:
        return self._times(self._read(other).inverse())

    def __neg__(self) -> Any:
        return self._times(exactly(-1))

    def __sub__(self, other: Any) -> Any:
        return -(-self + other)

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __floor__(self) -> int:
        ends = [(self._scale * u + self._shift).value for u in (self._span.low, self._span.high)]
        first, last = int(min(ends) // 1), -int(-max(ends) // 1)
        self._branching.require_few(last - first)
        return first + self._is_below(list(map(exactly, range(first + 1, last)))).count(False)

    def __ceil__(self) -> int:
        return math.floor(self) + 1

    def __int__(self) -> int:
        return math.ceil(self) if self < 0 else math.floor(self)

    __trunc__ = __int__

    def __round__(self) -> int:
        return math.floor(self + 0.5)

    def __floordiv__(self, other: Any) -> int:
        return math.floor(self / other)

    def __float__(self) -> NoReturn:
        self.fail("its value is used, and not only compared")

    def __hash__(self) -> NoReturn:
        self.fail("its value is part of a state")

    def __deepcopy__(self, memo: object) -> "Uniform":
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy's operations. A comparison with an array is one fork, however long the array."""
        if ufunc in _IS_LESS and method == "__call__" and not options:
            is_first = inputs[0] is self
            compare = operator.lt if _IS_LESS[ufunc] == is_first else operator.gt
            return compare(self, inputs[1 if is_first else 0])
        return getattr(ufunc, method)(*(np.asarray(x, dtype=object) for x in inputs), **options)

    def fail(self, cause: str) -> NoReturn:
        self._branching.fail(cause, self._span.draw)

    def _is_below(self, limits: list[UncertainNumber]) -> list[bool]:
        if self._branching.is_over:
            self.fail("its value is kept beyond the step that drew it")
        if (self._scale, self._shift) != (ALWAYS, NEVER):
            limits = [(limit - self._shift) * self._scale.inverse() for limit in limits]
        self._branching.narrow(self._span, limits)
        is_rising = self._scale.value > 0
        return [(self._span.high.value <= cut.value) == is_rising for cut in limits]

    def _read(self, number: Any) -> UncertainNumber:
        if isinstance(number, Uniform):
            self.fail("it is combined with another uniform draw")
        return self._branching.thresholds.number(number)

    def _times(self, factor: UncertainNumber) -> Any:
        return self._with(self._scale * factor, self._shift * factor)

    def _with(self, scale: UncertainNumber, shift: UncertainNumber) -> Any:
        if not scale.value:
            return float(shift.value)
        return Uniform(self._branching, self._span, scale, shift)
