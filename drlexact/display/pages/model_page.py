"""The page on one model: the verdicts, then the picture, then the evidence, riskiest first."""

from dataclasses import replace
from itertools import count

from drlexact.checking.answers import Answers
from drlexact.display import grid, sketch
from drlexact.display.model_figures import affordable_threshold, curves_with, diagram, state_map
from drlexact.display.pages.about import About
from drlexact.display.pages.deadline import add_deadline
from drlexact.display.pages.inspection import MAX_PAIRS, MAX_STATES, can_inspect, inspection
from drlexact.display.pages.page import TONES, Page, left_out
from drlexact.display.tradeoff_figure import tradeoff_plot
from drlexact.errors import Message, Option
from drlexact.inputs.numbers import Number
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.planning.analysis import whole_analysis
from drlexact.planning.collecting import collect
from drlexact.results.rendering import ResultTable
from drlexact.safety.risk import risk
from drlexact.safety.sanity import check_sanity
from drlexact.safety.tradeoff.result import Tradeoff
from drlexact.safety.traps import Traps, traps
from drlexact.solver.solution import solve

# A page spends about as long on γ_M and the curves of V as on loading Matplotlib, and no longer.
_THRESHOLD_WORDS = 150_000
_CURVE_TRANSITIONS = 5000
_MOST_TILES = 1_000_000
_RECORDED = "The recorded policy is known only from samples, and is not judged against a deadline."


def model_page(mdp: MDP, about: About, epsilon: Number | None, front: Tradeoff | None) -> Page:
    view, found, page = row_view(mdp), traps(mdp), Page(about)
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
    if front is not None:
        _add_front(page, front)
    if epsilon is None and view.objective.deadline and mdp.advisor and mdp.advisor.is_recorded:
        page.add_verdict([_RECORDED], "undecided")
    elif mdp.advisor or epsilon is not None:
        _add_advisor(page, found, epsilon)
    page.add_section("traps", "Traps", tables=[*found.tables(), _dead_ends(found)])
    if view.is_sampled:
        page.add_result("collect", "What to collect next", collect(mdp))
    if view.objective.deadline:
        add_deadline(page, view, view.objective.deadline)
    analysis = whole_analysis(mdp)
    components = [diagram(mdp)] if has_map else []
    page.add_section("states", "States", analysis.summary()[1:], components, analysis.tables())
    _add_discounting(page, mdp)
    return page


def _add_advisor(page: Page, found: Traps, epsilon: Number | None) -> None:
    """The violations already give each trap's share, so the table of the risk is not needed."""
    sanity = check_sanity(found.mdp, None, epsilon)
    page.add_verdict(sanity.summary(), TONES[sanity.sane])
    tables = [
        replace(table, title=f"{table.title} on which the verdict depends")
        if table.title in {other.title for other in found.tables()}
        else table
        for table in sanity.tables()
    ]
    page.add_section("advisor", "The advisor", risk(found.mdp).summary(), tables=tables)
    page.notes += sanity.notes


def _add_front(page: Page, front: Tradeoff) -> None:
    caption = "The best value at each cost. Mixing two corners gives the points between them."
    heading = _qualified(row_view(front.mdp), "The price of safety")
    page.add_result("tradeoff", heading, front, [replace(tradeoff_plot(front), caption=caption)])


def _dead_ends(found: Traps) -> ResultTable:
    """Where a run has ended, that no policy helps is no news."""
    view = row_view(found.mdp)
    live = (name for name in found.dead_ends if not view.absorbing_states[view.index_of(name)])
    return ResultTable.of("Dead ends", ("dead-end state",), ((name,) for name in live))


def _qualified(view: RowView, heading: str) -> str:
    """The heading of a section that has no bounds."""
    return f"{heading}, in the nominal model only" if view.is_uncertain else heading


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
    heading = _qualified(row_view(mdp), "Value against the discount")
    page.add_section("discount", heading, lines, pictures)


def add_answers(page: Page, answers: Answers) -> Page:
    """Add the answers to a model's properties, to its page or to an empty one."""
    has_false = any(answer.value is False for answer in answers)
    page.add_verdict(answers.summary(), TONES[False] if has_false else "plain")
    page.add_result("properties", "Properties", answers)
    return page
