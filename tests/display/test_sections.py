"""Bounds, samples, deadlines, fronts and properties on the page, against the other results."""

import random
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from gmpy2 import mpq

import drlexact as dx
from drlexact.display.labels import brief
from drlexact.display.pages import deadline
from drlexact.display.pages.inspection import inspection
from drlexact.display.pages.numbers import pooled
from drlexact.planning.figures import Figure
from tests.display.models import BET, TRIAL
from tests.display.test_report import Parsed, facts_of, marks_of, text_of_page
from tests.oracle.rounded import undecided_model

CASES = Path(__file__).parents[1] / "cases"
QUESTIONS = [
    {},
    {"minimize": True},
    {"reach": 4},
    {"avoid": 3, "minimize": True},
    {"until": 4, "minimize": True},
    {"reach": 4, "within": 3},
    {"within": 3, "minimize": True},
]


def panel_of(mdp):
    """For each state and action, the texts that the panel shows."""
    data, panel = inspection(mdp), {}
    text = [own[0] for own in data["numbers"]]
    for number, state in enumerate(data["states"]):
        for row in range(*data["firstRows"][number : number + 2]):
            entries = range(*data["firstEntries"][row : row + 2])
            by_row = [*dict(data["figures"]), *data.keys() & {"records", "unseen"}]
            shown = {key: text[data[key][row]] for key in by_row}
            for key in data.keys() & {"chances", "counts"}:
                shown[key] = {
                    data["states"][data["targets"][k]]: text[data[key][k]] for k in entries
                }
            shown["kind"] = data["kindNames"][data["kinds"][row]][0]
            shown["value"] = text[data["values"][number]]
            panel[state, data["actions"][data["rowActions"][row]]] = shown
    return panel


def says(text, bounds):
    """An exact fraction may have its decimal beside it."""
    return text.partition(" ≈")[0] == Figure(bounds.lower, bounds.upper).brief()


def uncertain_model(seed, question):
    """Intervals for even seeds, and samples for odd ones."""
    rng = random.Random(seed)
    counts = {
        state: {a: {t: rng.randint(1, 900) for t in rng.sample(range(5), 2)} for a in "abc"}
        for state in range(3)
    }
    if seed % 2:
        counts |= {end: {"a": {end: 500}} for end in (3, 4)}
        steps = [(s, a, t, n) for s in counts for a in counts[s] for t, n in counts[s][a].items()]
        columns = dict(zip(("state", "action", "next_state", "count"), map(list, zip(*steps))))
        columns["reward"] = [state % 3 for state in columns["state"]]
        return dx.from_samples(columns, support=rng.choice(["open", "seen"]), **question)

    def widened(row):
        chances = {target: Fraction(n, sum(row.values())) for target, n in row.items()}
        return {target: [p * Fraction(9, 10), p + (1 - p) / 10] for target, p in chances.items()}

    rows = {s: {a: widened(row) for a, row in own.items()} for s, own in counts.items()}
    return dx.MDP(rows, {0: 1, 1: [1, 2], 3: 2}, absorbing=[3, 4], **question)


@pytest.mark.parametrize("seed", range(28))
def test_the_panel_has_the_bounds_and_verdicts_of_the_other_results(seed, tmp_path):
    mdp = uncertain_model(seed, QUESTIONS[seed % len(QUESTIONS)])
    found, analysis = dx.traps(mdp), dx.analyze(mdp)
    values = analysis.total_bounds if mdp.objective.is_total else analysis.gain_bounds
    for (state, action), shown in panel_of(mdp).items():
        verdict = dx.explain(mdp, state, action)
        is_open = verdict.verdict == "safe" and verdict.may_be_optimal
        assert shown["kind"] == ("perhaps optimal" if is_open else verdict.verdict)
        assert says(shown["value"], values[state])
        loss = found.loss_bounds.get(state, {}).get(action)
        assert shown["losses"] == "0" if loss is None else says(shown["losses"], loss)
        intervals = mdp.transition_bounds(state, action)
        assert shown["chances"].keys() == intervals.keys()
        assert all(says(shown["chances"][target], own) for target, own in intervals.items())
    assert found.summary()[0].partition(". ")[0] in text_of_page(mdp, tmp_path)


def test_a_nominal_figure_is_called_so_or_not_shown(tmp_path):
    bet = dx.MDP(**BET)
    text, panel = text_of_page(bet, tmp_path), panel_of(bet)
    assert dx.analyze(bet).initial_gain == Fraction(247, 400)
    assert "247/400" not in text and "0.6175" not in text and "[0.54, 0.8]" in text
    assert "nominal gain" in text and "nominal V(s, γ)" in text
    assert "Value against the discount, in the nominal model only" in text
    assert panel["win", "stay"]["rewards"] == "[9/10, 1]"
    costs = panel_of(bet.ask(minimize=True))
    assert (costs["win", "stay"]["rewards"], costs["s", "c"]["value"]) == (
        "[9/10, 1]",
        "[9/100, 1/5]",
    )
    assert "nominal total reward" in dict(inspection(bet.ask(until="win"))["figures"]).values()


def test_pictures_tell_undecided_actions_from_traps_and_safe_ones():
    """In the nominal model `whole` or `split` is optimal, and the other a trap."""
    model = undecided_model(fall={"lost": 1})
    arrows = [line for line in dx.diagram(model).dot().splitlines() if "0 ->" in line]
    assert all(("odiamond" in line) != ("fall" in line) for line in arrows) and len(arrows) == 4
    bet = dx.MDP(**BET, grid=[["win", "s", "swamp", "pit"]])
    marks, spots, legend = marks_of(dx.diagram(bet))
    counts = {own.get_label(): len(own.get_offsets()) for own in marks}
    assert (counts["undecided"], counts["trap"]) == (2, 1) and "undecided" in legend
    assert "in every possible model" in spots.axes.get_title()


def test_an_action_that_is_optimal_only_in_some_models_is_not_called_optimal():
    rows = {
        "s": {"a": {"win": [0.6, 0.7], "s": [0.3, 0.4]}, "b": {"win": [0.5, 0.9], "s": [0.1, 0.5]}}
    }
    race = dx.MDP(rows, {"win": 1}, absorbing=["win"])
    assert dx.analyze(race).blackwell_actions["s"] == ["b"]
    assert {panel_of(race)["s", action]["kind"] for action in "ab"} == {"perhaps optimal"}


def test_a_path_without_a_trap_has_no_undecided_action():
    bet = dx.MDP(**BET)
    routes = {route["key"]: route for route in inspection(bet)["routes"]}
    win = bet.states.index("win")
    assert routes["safe"]["sources"][win] == -1 and routes["any"]["sources"][win] == 0


def test_a_class_of_uncertain_models_is_called_nominal():
    exact = dx.load_class("example:two_doors_class")
    rounded = dx.HypothesisClass({"a": undecided_model(), "b": undecided_model()})
    assert "nominal models" in facts_of(rounded)["Numbers"] and "Numbers" not in facts_of(exact)


def test_each_infinity_is_stored_once():
    ends = np.array([float(sign + "inf") for sign in "+-" * 3000] + [mpq(0)], dtype=object)
    assert pooled({"totals": (ends, ends)})["numbers"] == [["inf"], ["-inf"], ["0"]]


def test_short_bounds_are_rounded_outward():
    assert brief(dx.Enclosure(Fraction(1, 3), Fraction(2, 3))) == "[0.333, 0.667]"
    assert brief(dx.Enclosure(Fraction(33333, 10**5), Fraction(1, 3))) == "≈0.3333"


def test_groups_of_states_have_bounds_too():
    step = {"on": [0.5, 0.6], "pit": [0.4, 0.5]}
    rows = {k: {"go": (k + 1) % 400} for k in range(400)} | {0: {"go": 1, "leave": step}}
    dot = dx.diagram(dx.MDP(rows, absorbing=["on", "pit"], reach="on")).dot()
    assert r"400 states\n[0.5, 0.6]" in dot and "0.55" not in dot


@pytest.mark.parametrize("saved", [False, True])
def test_a_log_shows_its_counts_its_confidence_and_what_to_collect(saved, tmp_path):
    trial = dx.from_samples(TRIAL, confidence="19/20", reach="well", avoid="gone")
    if saved:
        dx.save(trial, tmp_path / "trial.json")
        trial = dx.load(tmp_path / "trial.json")
    text, panel = text_of_page(trial, tmp_path), panel_of(trial)
    pill = panel["ill", "pill"]
    assert (pill["records"], pill["counts"]) == ("200", {"well": "180", "gone": "20"})
    assert pill["unseen"].startswith("[0, 0.") and pill["advice"].startswith("[0.")
    assert inspection(trial)["unknownStates"] == [away := trial.states.index("away")]
    assert f"{away} ->" not in dx.diagram(trial).dot()
    assert text.partition("Version")[0].count("with confidence 19/20") == 3
    assert "The question uses 410 records." in text and "the policy that the log records" in text
    assert "with recorded frequency 20/41" in text
    best = dx.collect(trial).pairs[0]
    assert f"{best.state}{best.action}{best.records}{best.bounds_share:.1%}" in text
    assert "Statistical: bounds and verdicts hold" in dx.diagram(trial).svg()


def test_an_assumed_support_is_said_beside_the_confidence(tmp_path):
    trial = dx.from_samples(TRIAL, support="seen", reach="well", avoid="gone", within=2)
    text = text_of_page(trial, tmp_path)
    assert "confidence 99/100, if every outcome was seen" in text
    assert "not judged against a deadline" in text


def test_dead_ends_are_listed(tmp_path):
    bet = dx.MDP(**BET, reach="win")
    assert "dead-end state\n\nswamp\n\n" in text_of_page(bet, tmp_path)
    assert inspection(bet)["deadEnds"] == [bet.states.index("swamp")]


def trip(within):
    moves = {"s": {"walk": "t", "run": {"home": "1/2", "pit": "1/2"}}, "t": {"on": "home"}}
    return dx.MDP(moves, absorbing=["home", "pit"], reach="home", within=within)


def test_a_deadline_shows_when_each_verdict_changes(tmp_path, monkeypatch):
    text = text_of_page(trip(5), tmp_path)
    assert "statesteps leftsafe actionstrap actions\n\ns1runwalk\ns2walkrun\n\n" in text
    assert "for a run with 5 steps left" in text and "Blackwell" not in text
    monkeypatch.setattr(deadline, "MOST_READINGS", 1)
    text = text_of_page(trip(5), tmp_path)
    assert "too costly for this page" in text and "steps leftsafe" not in text


def test_a_far_deadline_is_shown_with_enclosures(tmp_path):
    lake = dx.load("example:frozen_lake", reach=15, within=10**9)
    assert isinstance(dx.analyze(lake).initial_gain, dx.Enclosure)
    assert "≈0.8235" in text_of_page(lake, tmp_path)
    assert panel_of(lake)["6", "down"]["losses"] == f"≈{14 / 51:.10f}"


LEDGE = """
transitions:
  s: {walk: home, climb: {gold: 1/2, home: 2/5, pit: 1/10}, jump: {gold: 4/5, pit: 1/5}}
rewards: {home: 1, gold: 6}
absorbing: [home, gold, pit]
advisor: {s: {walk: 1/2, jump: 1/2}}
"""


def test_the_front_is_shown_whole_with_the_limit_and_the_advisor(cli, write):
    flags = "--bad pit --at-most 1/20"
    assert cli("report", write("ledge.yaml", LEDGE), *flags.split(), "-o", "page.html").status == 0
    text = Parsed("page.html").text
    assert f"Options{flags}\n" in text and "riskgain\n\n01\n1/1017/5\n1/524/5\n" in text
    assert "at most 1/20, the greatest gain is 11/5" in text
    assert "The advisor's risk is 1/10, and its gain is 29/10." in text
    assert "advisor" in text.partition("best within it")[2].partition("Mixing")[0]


def test_the_front_of_an_uncertain_model_is_called_nominal(tmp_path):
    text = text_of_page(dx.MDP(**BET), tmp_path, bad="pit")
    assert "The price of safety, in the nominal model only" in text and "nominal risk" in text


@pytest.mark.parametrize("question", [[], ["--reach", "aloft"]])
def test_a_file_of_properties_is_answered_as_by_check(cli, question):
    model, file = (CASES / "deadlines" / name for name in ("kite.nm", "questions.pctl"))
    assert cli("report", model, "--properties", file, *question, "-o", "page.html").status == 0
    text, answers = Parsed("page.html").text, cli("check", model, "--properties", file, "--json")
    for own in answers.json["properties"]:
        assert f"{own['name']}{own['formula']}{str(own['value']).lower()}\n" in text
    first_screen = text.partition("Sections")[0].partition("Terms")[0]
    assert "1 is false" in first_screen and "questions.pctl" in first_screen
    assert ("trap action" in text) == bool(question)


def test_a_models_own_properties_are_answered_only_on_request(cli):
    model = CASES / "properties" / "trip.nm"
    for flags, is_answered in ((["--check"], True), (["--property", "1"], False)):
        assert cli("report", model, *flags, "-o", "page.html").status == 0
        assert ("Answered 2 properties" in Parsed("page.html").text) == is_answered


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--at-most 1/2 -o p.html", "--at-most has no effect without --bad or --cost"),
        ("--bad at=2 -o p.svg", "--bad has no effect on the figure"),
        ("--check -o p.svg", "properties have no figure"),
        ("--check --reach at=2 -o p.svg", "properties have no figure"),
        ("--bad at=1 --reach at=2 --within 3 -o p.html", "needs an endless run"),
    ],
)
def test_what_a_page_cannot_have_is_refused(cli, flags, cause):
    run = cli("report", CASES / "properties" / "trip.nm", *flags.split())
    assert run.status == 2 and cause in run.err and not list(Path().iterdir())
