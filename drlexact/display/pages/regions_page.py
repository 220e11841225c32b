"""The page on a parametric model: for which values the advisor is sane, and what changes where."""

from collections.abc import Iterator

from drlexact.display.pages.about import About
from drlexact.display.pages.page import TONES, Page
from drlexact.display.region_figure import region_plot
from drlexact.parametric.regions import Regions
from drlexact.results.rendering import ResultTable


def regions_page(found: Regions, about: About) -> Page:
    page = Page(about, notes=list(found.notes))
    page.add_verdict(found.summary(), "plain" if found.sane is None else TONES[found.sane])
    page.add_section("picture", "Picture", pictures=[region_plot(found)])
    page.add_section("regions", "Regions", tables=found.tables())
    page.add_section("actions", "Action sets", tables=[_action_sets(found)])
    return page


def _action_sets(found: Regions) -> ResultTable:
    """The tables of all cells as one, which can then be searched for a state or an interval."""
    tables = [(cell.interval, cell.tables()[0]) for cell in found.cells]

    def rows() -> Iterator[tuple[object, ...]]:
        return ((interval, *row) for interval, table in tables for row in table.rows())

    length = sum(table.length for _, table in tables)
    return ResultTable("Action sets", ("for", *tables[0][1].header), rows, length)
