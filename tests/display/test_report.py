import re
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import drlexact as dx
from drlexact.display.grid import cells_of
from drlexact.display.pages import cells, inspection
from drlexact.display.shades import Shades
from drlexact.display.tiles import arrangement
from drlexact.model.view import row_view
from tests.families import make
from tests.oracle.rounded import undecided_model

HOSTILE = '</script><script>$\\x$"&lt;'


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if self.lasttag not in ("script", "style"):
            self.text += data


@pytest.mark.parametrize(
    ("model", "verdict", "figure"),
    [
        ("example:two_doors", "Gain 1 from s1", "Arrows are actions"),
        ("example:frozen_lake", "29 trap actions", "Cells are shaded"),
        ("rooms.drn", "trap actions", "strongly connected components"),
        ("example:two_doors_class", "Mean regret: 0", "delegation (1)"),
        ("example:frozen_lake_slip", "breakpoints", "What changes at each breakpoint"),
    ],
)
def test_a_page_is_self_contained_and_leads_with_the_verdict(cli, model, verdict, figure):
    dx.save(make("rooms", 40), "rooms.drn")
    assert cli("report", model, "-o", "page.html").status == 0
    page = Parsed("page.html")
    assert "svg" in page.tags and all(link.startswith(("#", "data:")) for link in page.links)
    assert page.text.index(verdict) < page.text.index(figure)


def test_names_stay_text(tmp_path):
    mdp = dx.MDP(
        {HOSTILE: {HOSTILE: HOSTILE, "b": "_p"}},
        {HOSTILE: 1},
        absorbing=["_p"],
        advisor={HOSTILE: "b"},
    )
    dx.report(mdp, tmp_path / "page.html", title=HOSTILE)
    page = Parsed(tmp_path / "page.html")
    dx.report(dx.load("example:two_doors"), tmp_path / "plain.html")
    assert page.tags.count("script") == Parsed(tmp_path / "plain.html").tags.count("script")
    assert page.text.count(HOSTILE) > 6 and "state _p" in page.text
    outside_quotes = re.sub(r'"(?:[^"\\]|\\.)*"', "", dx.diagram(mdp).dot())
    assert "script" not in outside_quotes and outside_quotes.count("->") == 3


def test_single_figures(cli):
    for name, start in (("a.svg", b"<svg"), ("a.png", b"\x89PNG"), ("a.dot", b"digraph")):
        assert cli("report", "example:river_swim", "-o", name).status == 0
        assert Path(name).read_bytes().startswith(start)
    assert cli("report", "example:river_swim", "-o", "b.dot", "--figure", "values").status == 2
    assert dx.value_curves(dx.load("example:river_swim"))._repr_svg_().startswith("<svg")


def test_a_grid_is_recognised_by_its_numbering():
    assert cells_of(make("lake", 9)).shape == (9, 9)
    assert cells_of(make("garnet", 81)) is None and cells_of(make("tandem", 9)) is None


def text_of_page(subject, folder, **options):
    dx.report(subject, folder / "page.html", **options)
    return Parsed(folder / "page.html").text


@pytest.mark.parametrize(
    ("mdp", "words"),
    [
        (make("garnet", 90), "distance"),
        (make("path", 700), "distance"),
        (make("ruin", 50), "cannot be reached"),
        (dx.MDP({(x, y, k): {"a": (x, y, 0)} for x, y, k in np.ndindex(4, 3, 3)}), "two numbers"),
        (dx.MDP({f"{x},{y}": {"a": "end"} for x, y in np.ndindex(5, 5)}, absorbing=["end"]), "two"),
    ],
)
def test_the_map_has_one_tile_for_each_state(mdp, words):
    tiles, caption = arrangement(view := row_view(mdp), Shades(view))
    assert sorted(tiles[tiles >= 0]) == list(range(len(mdp.states))) and words in caption


def test_costs_are_shown_as_costs_and_the_cheapest_is_darkest(tmp_path):
    rows = {"s": {"toll": "dear", "free": "cheap"}}
    mdp = dx.MDP(rows, {"dear": 7, "cheap": 3}, absorbing=["dear", "cheap"], minimize=True)
    text = text_of_page(mdp, tmp_path)
    assert "Least average cost 3" in text and not re.search(r"\bgain|[-−][37]", text)
    assert Shades(row_view(mdp)).levels.tolist() == [1, 0, 1]
    assert r"dear\n7" in dx.diagram(mdp).dot()


def test_a_total_is_shown_with_each_actions_own():
    rows = {"s": {"short": "end", "long": "t", "lost": "pit"}, "t": {"on": "end"}}
    costs = {"s": 2, "t": 3, "pit": 1}
    mdp = dx.MDP(rows, costs, absorbing=["end", "pit"], until="end", minimize=True)
    data = inspection.inspection(mdp)
    values, by_action = (
        [data["numbers"][k][0] for k in data[key]] for key in ("values", "actionValues")
    )
    assert (data["noun"], values, by_action[:3]) == ("total cost", [*"230", "inf"], [*"25", "inf"])


def test_an_undecided_action_is_no_trap_on_the_page(tmp_path):
    text = text_of_page(undecided_model(), tmp_path)
    assert (
        "cannot be decided" in text and "Undecided actions" in text and "Trap actions" not in text
    )


def test_a_page_says_each_thing_once(tmp_path):
    text = text_of_page(undecided_model(), tmp_path)
    assert text.count("1 action is undecided") == text.count("Undecided actions\n") == 1


def test_the_title_names_the_objective(cli):
    flags = ("--avoid", "5", "--avoid", "7", "-o", "page.html")
    assert cli("report", "example:frozen_lake", *flags).status == 0
    assert "example:frozen_lake; avoid 5 or 7" in Parsed("page.html").text


def test_what_is_too_large_or_costly_is_left_out_with_a_line(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "MAX_ROWS", 1100)
    monkeypatch.setattr(inspection, "MAX_STATES", 1100)
    text = text_of_page(make("garnet", 1200), tmp_path)
    for words in ("γ_M is left out", "first 1,000 of 1,200 rows", "States cannot be chosen"):
        assert words in text


def test_a_small_model_gets_its_threshold(tmp_path):
    assert "γ_M ≈ 0.978" in text_of_page(dx.load("example:frozen_lake"), tmp_path)


@pytest.mark.parametrize("statistical", [False, True])
def test_a_class_is_shown_beside_the_baselines_and_the_optimum(tmp_path, statistical):
    doors = dx.load_class("example:two_doors_class")
    text = text_of_page(doors, tmp_path, statistical=statistical, effort="1/10")
    assert "the best that never delegates9/20" in text and "always delegating" in text
    assert ("Statistical, not proved" in text) == statistical
    assert ("never delegating9/20" in text) != statistical


def test_a_page_replaces_only_a_page(cli, write):
    notes = write("notes.html", "<p>Mine</p>")
    assert (
        cli("report", "example:two_doors", "-o", notes).status == 2 and "Mine" in notes.read_text()
    )
    for flags in (["--force"], []):
        assert cli("report", "example:two_doors", "-o", notes, *flags).status == 0


def test_pictures_drawn_in_threads_agree_and_leave_the_settings_alone():
    import matplotlib

    picture, settings = dx.diagram(dx.load("example:two_doors")), matplotlib.rcParams.copy()
    with ThreadPoolExecutor(4) as pool:
        drawn = set(pool.map(lambda _: picture.svg(), range(4)))
    assert drawn == {picture.svg()}
    assert dict.items(matplotlib.rcParams) == dict.items(settings)
