import os
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

import drlexact as dx
from drlexact.display.grid import cells_of
from drlexact.display.labels import state_labels
from drlexact.display.pages import cells, inspection
from drlexact.display.pages.about import about
from drlexact.display.shades import Shades
from drlexact.display.tiles import arrangement
from drlexact.errors import as_flags
from drlexact.model.view import row_view
from tests.display.models import rover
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
    assert text.count("neither proved safe") == text.count("Undecided actions\n") == 1


def test_the_page_names_its_model_every_option_the_advisor_and_the_version(cli):
    dx.save(dx.analyze(dx.load("example:frozen_lake")).policy, "best.csv")
    flags = "--initial 1 --constants p=1/3 --avoid 5 --avoid 7"
    others = ("--advisor", "best.csv", "--epsilon", "1/9", "-o", "page.html")
    assert cli("report", "example:frozen_lake_slip", *flags.split(), *others).status == 0
    text = Parsed("page.html").text
    assert f"example:frozen_lake_slip {flags} --advisor best.csv\n" in text
    assert f"Options{flags} --epsilon 1/9\n" in text and "Advisorbest.csv\n" in text
    assert f"drlexact {dx.__version__}" in text


def facts_of(subject):
    facts = about(pickle.loads(pickle.dumps(subject)), {}, None).facts
    return {name: as_flags(fact) for name, fact in facts.items()}


def test_a_model_remembers_how_it_was_read_and_only_its_last_question():
    lake = dx.load("example:frozen_lake_slip", constants={"p": "2/3"}, reach=15)
    facts = facts_of(lake.ask(avoid=lambda state: state == "5"))
    assert facts["Options"] == "--constants p=2/3 --avoid 'the function <lambda>'"
    assert (facts["Model"], facts["Advisor"]) == ("example:frozen_lake_slip", "the model's own")
    assert facts_of(lake.with_advisor(dict.fromkeys(lake.states, "up")))["Advisor"] == (
        "made in Python"
    )


def test_a_borrowed_advisor_is_not_called_the_models_own():
    lake, other = (dx.load("example:frozen_lake_slip", constants=p) for p in ("p=1/3", "p=2/3"))
    source = facts_of(lake.with_advisor(other.advisor))["Advisor"]
    assert source == "example:frozen_lake_slip --constants p=2/3"


def test_a_family_and_a_class_remember_their_options():
    family = dx.load_parametric("example:frozen_lake_slip", ranges="p=0:1/2").ask(avoid={7, 5})
    assert facts_of(family)["Options"] == "--range p=0:1/2 --avoid 5 --avoid 7"
    facts = facts_of(dx.HypothesisClass.from_function(lambda p: family.at(p=p), ["1/3", "1/4"]))
    assert facts["Options"] == "--avoid 5 --avoid 7" and facts["Advisor"] == "the model's own"
    assert facts["Options of 1/4"] == "--constants p=1/4"
    facts = facts_of(dx.load_class("example:two_doors_class").ask(avoid="s2"))
    assert (facts["Class"], facts["Options"]) == ("example:two_doors_class", "--avoid s2")
    assert not any(name.startswith("Options of") for name in facts)


def doors_worth_ten(advice):
    """The agent follows the advisor once, which may take the wrong door."""
    models = {
        safe: dx.MDP(
            {"s": {safe: "s", trap: "pit"}},
            {"s": 10},
            absorbing=["pit"],
            actions=["a", "b"],
            advisor={"s": {safe: advice, trap: 1 - advice}, "pit": {"a": "1/2", "b": "1/2"}},
        )
        for safe, trap in ("ab", "ba")
    }
    return dx.HypothesisClass(models, gamma="9/10", eta="1/10", episode_length=2, epsilon="1/4")


def test_the_first_screen_of_a_class_is_in_its_own_units(tmp_path):
    doors = doors_worth_ten(1)
    first_screen = text_of_page(doors, tmp_path, effort="1/10").partition("Version")[0]
    assert first_screen.lower().count("mean regret") == 1
    bound = dx.bounds(doors).regret.bound.scaled(10)
    assert f"in the same units, it is {bound.brief()}" in first_screen


def test_the_chart_of_the_bounds_is_rescaled_as_its_text_says():
    result = dx.bounds(doors_worth_ten(Fraction(9, 10)), allow_insane=True)
    own, svg = result.evaluation.mean_regret, dx.regret_plot(result).svg()
    assert not result.applies and "mean rescaled regret" in svg
    assert f">{own.scaled(Fraction(1, 10)).brief()}<" in svg and f">{own.brief()}<" not in svg


def marks_of(picture):
    """The sets of marks, the places of the states, and the texts of the legend."""
    figure = Figure()
    spots = picture.draw(figure)
    marks = [own for own in spots.axes.collections if isinstance(own, PathCollection)]
    return marks, spots, [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize("extra", [0, 9])
def test_each_action_has_its_own_mark_and_each_state_its_cell(extra):
    leaps = {f"leap {k}": "pit" for k in range(extra)}
    rows = {
        "a": {"right": "b", "jump": {"b": "1/2", "pit": "1/2"}, "dive": "pit", **leaps},
        "b": {"right": "goal", "left": "a"},
    }
    mdp = dx.MDP(rows, {"goal": 1}, absorbing=["goal", "pit"], grid=[["a", "b", "goal"]])
    marks, spots, _ = marks_of(dx.diagram(mdp))
    points = [tuple(point) for own in marks for point in own.get_offsets().tolist()]
    assert len(set(points)) == len(points) == 5 + extra
    (traps,) = (own.get_offsets().tolist() for own in marks if own.get_label() == "trap")
    assert len(traps) == 2 + extra and all(y != 0 for _, y in traps)
    assert len(set(map(tuple, spots.places))) == 4 and not np.isnan(spots.places).any()


@pytest.mark.parametrize("figure", [dx.diagram, dx.state_map])
def test_a_large_picture_has_a_mark_that_can_be_seen(figure):
    grid = np.arange(600).reshape(2, -1).tolist()
    rows = {state: {"stay": state} for state in range(600)} | {7: {"stay": 7, "fall": 8}}
    marks, spots, legend = marks_of(figure(dx.MDP(rows, {7: 1}, grid=grid)))
    assert marks[0].get_offsets().tolist() == [spots.places[7].tolist()]
    assert marks[0].get_sizes()[0] > 3**2 and legend[0].startswith("has a trap action")


def test_the_legend_has_no_trap_if_the_picture_has_none():
    assert ">trap<" not in dx.diagram(dx.load("example:river_swim")).svg()


def test_states_with_variables_are_told_apart(tmp_path):
    text = text_of_page(mdp := rover(tmp_path), tmp_path)
    assert all(state in text for state in mdp.states) and not re.search("…[0-9a-f]{6}…", text)
    assert "States are labelled (position, wheel_damage_so_far)." in text and "(1, 2)" in text
    assert "the initial state -drive-> … wheel_damage_so_far=1" in text
    names = [f"a long beginning {k} and a long ending" for k in range(3)]
    assert len(set(state_labels(names).texts)) == 3


def test_advice_is_in_flags_and_terms_are_explained(tmp_path):
    stuck = dx.MDP({"s": {"a": "`end`"}}, absorbing=["`end`"])
    dx.report(stuck, tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "use <code>--reach</code>" in html and "<code>end" not in html
    text = text_of_page(dx.load("example:frozen_lake_slip", constants="p=1/3"), tmp_path)
    terms = text.rpartition("Terms")[2]
    assert all(term in terms for term in ("unlucky", "share", "idling", "A*"))
    assert "`" not in text and "Ξ" not in terms
    assert "Ξ" in text_of_page(doors_worth_ten(1), tmp_path, effort="1/10").rpartition("Terms")[2]


def test_the_same_input_gives_the_same_file(tmp_path):
    for seed in "12":
        command = "-m", "drlexact", "report", "example:frozen_lake", "-o", tmp_path / f"{seed}.html"
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, *command], env=environment, check=True)
    assert (tmp_path / "1.html").read_bytes() == (tmp_path / "2.html").read_bytes()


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
