"""The page on one model: the verdicts, then the picture, then the evidence, riskiest first."""

from dataclasses import replace
from itertools import count

from drlexact.display import grid, sketch
from drlexact.display.model_figures import affordable_threshold, curves_with, diagram, state_map
from drlexact.display.pages.about import About
from drlexact.display.pages.inspection import MAX_PAIRS, MAX_STATES, can_inspect, inspection
from drlexact.display.pages.page import TONES, Page, left_out
from drlexact.errors import Message, Option
from drlexact.model.mdp import MDP
from drlexact.model.numbers import Number
from drlexact.model.view import row_view
from drlexact.planning.analysis import whole_analysis
from drlexact.planning.timetables import require_exact_values
from drlexact.safety.risk import risk
from drlexact.safety.sanity import check_sanity
from drlexact.safety.traps import traps
from drlexact.solver.solution import solve

# A page spends about as long on γ_M and the curves of V as on loading Matplotlib, and no longer.
_THRESHOLD_WORDS = 150_000
_CURVE_TRANSITIONS = 5000
_MOST_TILES = 1_000_000


def model_page(mdp: MDP, about: About, epsilon: Number | None) -> Page:
    view, found = row_view(mdp), traps(mdp)
    require_exact_values(view, "a report")
    sanity = check_sanity(mdp, None, epsilon) if mdp.advisor or epsilon is not None else None
    page = Page(about)
    if can_inspect(view):
        page.states, page.inspection = dict(zip(view.states, count())), inspection(mdp)
    page.add_verdict(found.summary())
    is_drawn_whole = len(view.states) <= sketch.MOST_NODES or grid.cells_of(mdp) is not None
    has_map = not is_drawn_whole and len(view.states) <= _MOST_TILES
    picture = state_map(mdp) if has_map else diagram(mdp)
    too_large = (
        f"States cannot be chosen here: the model has more than {MAX_STATES:,} states "
        f"or {MAX_PAIRS:,} state-action pairs."
    )
    page.add_section("picture", "Picture", [] if page.inspection else [too_large], [picture])
    if sanity is not None:
        page.add_verdict(sanity.summary(), TONES[sanity.sane])
        tables = [
            replace(table, title=f"{table.title} on which the verdict depends")
            if table.title in {other.title for other in found.tables()}
            else table
            for table in sanity.tables()
        ]
        page.add_section("advisor", "The advisor", risk(mdp).summary(), tables=tables)
    page.add_section("traps", "Traps", tables=found.tables())
    analysis = whole_analysis(mdp)
    components = [diagram(mdp)] if has_map else []
    page.add_section("states", "States", analysis.summary()[1:2], components, analysis.tables())
    _add_discounting(page, mdp)
    return page


def _add_discounting(page: Page, mdp: MDP) -> None:
    if mdp.objective.deadline or solve(row_view(mdp)).judges_arrival:
        return  # Such a question is not the limit of discounted ones.
    root = affordable_threshold(mdp, _THRESHOLD_WORDS)
    has_curves = root is not None or len(row_view(mdp).matrix.columns) <= _CURVE_TRANSITIONS
    lines: list[str] = [left_out("γ_M", "threshold")]
    if root is not None:
        lines = root.summary()[:2]
    if not has_curves:
        lines.append(
            Message("So are the curves of V; ", Option("figure", "values"), " draws them.")
        )
    pictures = [curves_with(mdp, root)] if has_curves else []
    page.add_section("discount", "Value against the discount", lines, pictures)
