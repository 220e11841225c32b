"""Comparing the belief in another agent's trace with the exact one (lines 29 to 38)."""

from fractions import Fraction
from typing import Any

from gmpy2 import mpq

from drlexact.build.positions import is_list
from drlexact.errors import located
from drlexact.learning.agent.belief import Belief
from drlexact.learning.agent.setting import Setting
from drlexact.model.names import named
from drlexact.oracle.breach import Breach
from drlexact.oracle.reported import Reported
from drlexact.results.wording import cell


class BeliefCheck:
    """An agent in floats may keep or discard a hypothesis whose belief is within tolerance of η."""

    def __init__(self, setting: Setting, strict: bool, tolerance: Fraction) -> None:
        self._hypotheses, self._names = setting.hypotheses, list(setting.hypotheses)
        self._eta, self._strict, self._tolerance = setting.eta, strict, tolerance

    def read(self, given: Any) -> list[Reported]:
        """A number for each hypothesis, from a list or a mapping by name."""
        with located("belief"):
            if is_list(given) and len(given) == len(self._names):
                return list(map(Reported.of, given))
            numbers = [Reported(Fraction(0), False)] * len(self._names)
            for name, number in named("hypothesis", given).items():
                numbers[self._hypotheses.position_of(name)] = Reported.of(number)
            return numbers

    def matches(self, numbers: list[Reported], belief: Belief) -> bool:
        chances = belief.probabilities(len(numbers))
        return all(n.meets(chance, self._tolerance) for n, chance in zip(numbers, chances))

    def is_near_eta(self, posterior: Belief | None) -> bool:
        """Whether floats could put a hypothesis on the other side of η."""
        weights = posterior.weights if posterior else ()
        low, high = (sum(weights) * mpq(self._eta + sign * self._tolerance) for sign in (-1, 1))
        return any(low <= weight <= high for weight in weights)

    def excused(self, numbers: list[Reported], exact: Belief, posterior: Belief | None) -> Belief:
        """The agent's own belief, if rounding near η explains why it is not the `exact` one.

        Otherwise this raises the breach. `posterior` is the belief before any discarding.
        """
        right = dict(zip(self._names, exact.probabilities(len(numbers))))
        if posterior is None:
            reason = "after an impossible observation the reference returns to its prior"
            raise Breach(32, reason, right)
        chances = posterior.probabilities(len(numbers))
        disputed = [k for k in posterior.members if bool(numbers[k].value) != exact.believes(k)]
        kept = [bool(numbers[k].value) for k in posterior.members]
        theirs = posterior.only(kept) if any(kept) else posterior
        is_close = all(abs(chances[k] - self._eta) <= self._tolerance for k in disputed)
        if disputed and is_close and any(kept) and any(number.is_float for number in numbers):
            if self._strict:
                reason = "a float belief within tolerance of η falls on the other side"
                raise Breach(34, reason, right)
            if self.matches(numbers, theirs):
                return theirs
        if disputed and (self.matches(numbers, posterior) or self.matches(numbers, theirs)):
            k = disputed[0]
            fate, side = ("kept", "below") if numbers[k].value else ("discarded", "not below")
            reason = f"is {fate}, though its belief {cell(chances[k])} is {side} η"
            raise Breach(34, f"{cell(self._names[k])} {reason}", right)
        total = sum((n.value for n in numbers if isinstance(n.value, Fraction)), Fraction())
        if abs(total - 1) > self._tolerance * len(numbers):
            raise Breach(38, f"the belief sums to {cell(total)}", right)
        raise Breach(30, "the belief does not follow from Bayes' rule", right)
