"""The formulas of the bounds, in balls that are rounded outward. docs/bounds.md derives them."""

from fractions import Fraction

from flint import arb

from drlexact.exact.balls import ball, bits_for, enclosed, precision
from drlexact.exact.enclosure import Enclosure
from drlexact.learning.agent.setting import Setting
from drlexact.results.wording import cell

_EXACT_BITS = 100_000  # If γ^T would be longer than this, it is given as an enclosure.


def unmet_premises(setting: Setting) -> list[str]:
    """Those of the premises on the advisors and on the prior that fail."""
    unmet = []
    if setting.insane:
        unmet.append(f"the advisor is not ε-sane in {cell(setting.insane)}")
    if setting.undecided:
        unmet.append(f"the advisor is not shown to be ε-sane in {cell(setting.undecided)}")
    if setting.prior:
        unmet.append("the prior is not uniform")
    return unmet


def information(epsilon: Fraction, actions: int) -> arb:
    """The constant c of Proposition 3: a needed delegation teaches at least η·c nats."""
    least = min(epsilon, Fraction(1, actions))
    return (ball(least) * ball(1 - least) ** ball(1 / least - 1)).log1p()


class Theorem:
    """The right-hand sides for one setting, as enclosures of at most `width`."""

    def __init__(self, setting: Setting, width: Fraction) -> None:
        self._setting, self._width = setting, width
        self._bits = bits_for(width, setting.require_gamma(), setting.eta, setting.epsilon)
        self._discarding = setting.eta * (len(setting.hypotheses) - 1)
        with precision(self._bits):
            self._entropy = ball(len(setting.hypotheses)).log()
            self._information = information(setting.epsilon, len(setting.view.actions))
            # The bound of (39) on the imaginary agent's mean expected number of delegations.
            self._delegations = self._entropy / (ball(setting.eta) * self._information)

    def information(self) -> Enclosure:
        return self._enclosed(self._information)

    def tail(self, count: int) -> Enclosure:
        """The bound on the mean probability of more than `count` delegations."""
        with precision(self._bits):
            return self._enclosed(ball(self._discarding) + self._delegations / (count + 1))

    def regret_terms(self, slope: Enclosure) -> tuple[dict[str, Enclosure], Enclosure]:
        """The terms of the bound on the mean regret, where t̄ is `slope`; and their sum."""
        setting = self._setting
        gamma, eta, length = setting.require_gamma(), setting.eta, setting.episode_length
        with precision(self._bits):
            power = ball(gamma) ** length
            balls = {
                "episode_ends": 2 * ball(slope) * power * ball(1 - gamma) / (1 - power),
                "exploration": ((1 - power) * self._entropy / ball(2 * eta)).sqrt(),
                "delegation": (1 - power) * self._delegations / ball(eta),
            }
            total = self._enclosed(sum(balls.values(), ball(self._discarding)))
        terms = {"discarding": Enclosure.exactly(self._discarding)}
        terms |= {name: self._enclosed(value) for name, value in balls.items()}
        if slope.is_exact and length * gamma.denominator.bit_length() < _EXACT_BITS:
            exact = gamma**length
            terms["episode_ends"] = slope.scaled(2 * exact * (1 - gamma) / (1 - exact))
        return terms, total

    def _enclosed(self, value: arb) -> Enclosure:
        """No term is negative, although its ball may reach below 0."""
        with precision(self._bits):
            ends = enclosed(value).rounded(self._width)
        return Enclosure(max(ends.lower, Fraction(0)), ends.upper)
