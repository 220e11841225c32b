"""The value of a `multi` with two objectives, read off their front."""

from collections.abc import Sequence
from typing import Any

from drlexact.checking.filters import Value, holds
from drlexact.checking.values import rows_for
from drlexact.errors import InputError
from drlexact.exact.rationals import Mask
from drlexact.model.world import World
from drlexact.questions.properties import Measure
from drlexact.safety.tradeoff.front import Front
from drlexact.safety.tradeoff.quantities import Quantity
from drlexact.solver.solution import paying_rows


def best_of_two(world: World, measures: Sequence[Measure[Mask]], state: int) -> Value | bool:
    """The best value of one objective among the policies that meet the other's bound, or false if
    none does. If both have bounds, whether one policy meets both."""
    # A long-run average goes with more kinds of cost than a total does.
    sought, limited = sorted(measures, key=lambda own: (bool(own.comparison), own.is_total))
    assert limited.comparison
    value, cost = _quantity(world, sought), _quantity(world, limited)
    front = Front(world.view.with_same_rows(start=state), value, cost)
    best = front.within(_turned(limited, limited.comparison.bound))
    if best is None or not holds(_turned(limited, front.best_cost), limited.comparison):
        return False
    found = _turned(sought, best.value)
    if sought.comparison is None:
        return found
    # Under a strict bound, policies may only approach the best value.
    is_attained = holds(_turned(limited, best.cost), limited.comparison)
    return holds(found, sought.comparison) and (is_attained or found != sought.comparison.bound)


def _turned(measure: Measure[Mask], amount: Any) -> Any:
    """A front has the probability of meeting the states that G forbids."""
    return 1 - amount if measure.kind == "avoid" else amount


def _quantity(world: World, measure: Measure[Mask]) -> Quantity:
    if measure.starts_late or measure.within or len(measure.ends) > 1:
        raise InputError("an objective of a multi cannot have a bounded path, U, X or I")
    view = rows_for(world, measure).view
    if view.is_uncertain:
        raise InputError("a multi needs exact numbers, and this model's are rounded or intervals")
    if measure.is_probability:
        (states,) = measure.ends
        return Quantity("probability", measure.minimize != (measure.kind == "avoid"), states=states)
    quantity = Quantity.asked_by(view)
    if measure.kind == "total":
        return quantity._replace(kind="total", is_paying=paying_rows(view))
    return quantity
