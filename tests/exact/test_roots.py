import random
from fractions import Fraction

import pytest
import sympy
from flint import fmpq, fmpz_poly

from drlexact.exact.polynomial.algebraic import Algebraic
from drlexact.exact.polynomial.roots import largest_root, roots_between


@pytest.mark.parametrize("seed", range(25))
def test_roots_agree_with_sympy(seed):
    rng, polynomial = random.Random(seed), fmpz_poly([1])
    for _ in range(3):
        factor = fmpz_poly(
            [rng.randint(-4, 4) for _ in range(rng.randint(1, 3))] + [rng.choice([2, 4, 7])]
        )
        polynomial *= factor ** rng.randint(1, 2)
    theirs = sympy.Poly(list(map(int, polynomial.coeffs()[::-1])), sympy.Symbol("x")).real_roots()
    expected = [root for root in dict.fromkeys(theirs[::-1]) if -1 < root < 1]
    found = list(roots_between(polynomial, fmpq(-1), fmpq(1)))
    assert len(found) == len(expected) and found == sorted(found, reverse=True)
    for ours, root in zip(found, expected):
        enclosure = ours.enclosure(Fraction(1, 10**30))
        assert enclosure.lower <= root <= enclosure.upper and enclosure.width <= Fraction(1, 10**30)
        assert enclosure.is_exact == bool(root.is_rational)
        assert abs((ours.to_sympy() - root).evalf(30)) < 1e-25


@pytest.mark.parametrize("seed", range(30))
def test_planted_roots_of_long_polynomials_are_found(seed):
    """Shortened polynomials must hide no root, even a double one or two that nearly meet."""
    rng = random.Random(seed)
    positive = fmpz_poly([rng.randrange(1, 2 ** rng.choice([3, 300])) for _ in range(200)])
    root = 1 - fmpq(rng.randint(1, 9), 10 ** rng.randint(1, 6) + 1)
    near = root - rng.choice([0, fmpq(1, 10**30), fmpq(1, 10**9)])
    lower = root - (1 - root) / 1000
    factors = [fmpz_poly([-point.p, point.q]) for point in (root, near, lower)]
    polynomials = {
        "none": positive,
        "lower": positive * factors[2],
        "largest": positive * factors[0] * factors[1] * rng.choice([1, -1]),
    }
    found = largest_root(polynomials, Algebraic.rational(fmpq(1)))
    assert found == (Algebraic.rational(root), "largest")
    assert found[0].fraction == Fraction(int(root.p), int(root.q))
