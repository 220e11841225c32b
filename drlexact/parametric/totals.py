"""The expected total reward as a function of the parameter, which may be infinite."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from drlexact.exact.polynomial.algebraic import Algebraic
from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.parametric.function_model import FunctionModel
from drlexact.parametric.signs import Place

if TYPE_CHECKING:
    import sympy

# A total is infinite where the gain is not 0. It is None if the gain is 0 at only some values.
Total = RationalFunction | Literal["inf", "-inf"] | None


def total_between(
    model: FunctionModel,
    gain: RationalFunction,
    bias: Callable[[], RationalFunction],
    lower: Algebraic,
    upper: Algebraic,
) -> Total:
    """The total in the user's sign, on an open interval; or at a point, if the ends are equal."""
    chart = model.chart(model.signed(gain))
    if not (sign := chart.sign(Place(lower, lower < upper))):
        return model.signed(bias())
    if (root := chart.next_root(lower)) is not None and root < upper:
        return None
    return "inf" if sign > 0 else "-inf"


def total_formula(model: FunctionModel, total: Total) -> "sympy.Expr | None":
    import sympy

    if isinstance(total, RationalFunction):
        return model.formula(total)
    return {"inf": sympy.oo, "-inf": -sympy.oo, None: None}[total]


def total_text(model: FunctionModel, total: Total) -> str:
    if isinstance(total, RationalFunction):
        return model.text(total)
    return total or "infinite, except where the gain is 0"
