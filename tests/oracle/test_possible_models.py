"""Certificates about every possible model, honest and forged, against those models one by one."""

import copy
import json
import math
import random
from fractions import Fraction as F
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest

import drlexact as dx
from drlexact.files.native import model_document
from drlexact.model.mdp import with_view
from drlexact.model.view import row_view
from drlexact.oracle import checker
from drlexact.oracle.certificates.subject import checkers_model
from drlexact.results.result import plain
from drlexact.solver.arrival import miss_view
from drlexact.solver.solution import solve
from tests.oracle.rounded import undecided_model
from tests.oracle.test_certificates import changes, run_checker
from tests.solver.boxes import RandomBox

LOGS = Path(__file__).parents[1] / "cases/samples"


def certified(mdp, *arguments, **options):
    """A certificate that `verify` accepts, and the checker too with nothing but the two files."""
    certificate = json.loads(json.dumps(dx.certify(mdp, *arguments, **options)))
    assert dx.verify(mdp, certificate).possible_models
    checker.check(checker.read_model(plain(model_document(mdp))), certificate)
    return certificate


def value(text):
    return float(text) if text.endswith("inf") else F(text)


class Case:
    """A random box with an advisor, all its corners, and some models inside it."""

    def __init__(self, seed, folder):
        self.box = box = RandomBox(seed, most_models=8)
        view = box.uncertain(origin := box.rng.choice(["given", "rounding"]))
        self.mdp = with_view(dx.MDP({s: {"a": s} for s in range(box.size)}), view, ())
        if origin == "given":  # This gives it the central model as its nominal one.
            dx.save(self.mdp, folder / "model.json", force=True)
            self.mdp = dx.load(folder / "model.json")
        self.view = row_view(self.mdp)
        self.is_usable = bool(self.view.intervals and self.view.intervals.if_uncertain())
        self.advisor = {
            state: set(box.rng.sample(actions, box.rng.choice([1, 1, len(actions)])))
            for state, actions in dx.analyze(self.mdp, only="blackwell_actions")
            .to_json()["blackwell_actions"]
            .items()
        }
        self.models = [*box.corner_models(-1), *box.corner_models(1)]
        self.models += [box.random_model() for _ in range(3)]

    def assert_true(self, claims):
        view, signed = self.view, self.view.objective.signed

        def rows(key):
            return [view.row_of(s, a) for s, actions in claims[key].items() for a in actions]

        def assert_within(key, values):
            for state, own in zip(view.states, values):
                lower, upper = map(value, claims[key][state].values())
                assert own is None or lower <= signed(own) <= upper

        for model in self.models:
            solution, by_miss = solve(model), "miss_probability_bounds" in claims
            measured = solve(miss_view(model)) if by_miss else solution
            assert by_miss or not solution.judges_arrival
            assert_within("miss_probability_bounds" if by_miss else "gain_bounds", exact(measured))
            assert not measured.safe_rows[rows("trap_actions")].any()
            assert measured.safe_rows[rows("safe_actions")].all()
            totals = solution.totals if "total_bounds" in claims else None
            has_totals = not totals or all(map(totals.exists, range(len(view.states))))
            if totals and has_totals:
                assert_within(
                    "total_bounds", (fraction(totals[s]) for s in range(len(view.states)))
                )
            if by_miss == solution.judges_arrival and has_totals:
                ends = claims["sanity"]["epsilon_range"]
                bound = self.epsilon_bound(solution)
                assert F(ends["lower"]) <= bound <= F(ends["upper"])
                assert claims["sanity"]["sane"] in (None, bound > 0)

    def epsilon_bound(self, solution):
        bound = F(1)
        for state, actions in self.advisor.items():
            rows = [self.view.row_of(state, action) for action in actions]
            is_sane = solution.safe_rows[rows].all() and solution.blackwell_rows[rows].any()
            bound = min(bound, F(int(is_sane), len(rows)))
        return bound


def fraction(number):
    return number if isinstance(number, float) else F(*map(int, number.as_integer_ratio()))


def exact(solution):
    return map(fraction, solution.state_gains)


def usable_case(seed, folder):
    """It has uncertain numbers, and a total in the nominal model if one is asked for."""
    while True:
        case, seed = Case(seed, folder), seed + 8000
        totals = solve(case.view).totals if case.view.objective.is_total else None
        if case.is_usable and (not totals or all(map(totals.exists, range(case.box.size)))):
            return case


@pytest.mark.parametrize("seed", range(64))
def test_the_claims_are_true_and_are_the_solvers_verdicts(seed, tmp_path):
    case = usable_case(seed, tmp_path)
    claims = certified(case.mdp, case.advisor)["possible_models"]["claims"]
    case.assert_true(claims)
    found = dx.analyze(case.mdp).to_json()
    assert claims["undecided"] == found["undecided"]
    assert claims["sanity"]["sane"] == dx.check_sanity(case.mdp, case.advisor).sane
    if case.view.intervals.origin == "given":
        assert all(claims[k] == found[k] for k in claims.keys() & {"gain_bounds", "total_bounds"})


def forged_steps(case, honest, unit):
    """Every step about rows, and steps about values that are wishful, stretched or made up."""
    rng, states, rows = case.box.rng, range(case.box.size), range(len(case.box.rows))
    steps = [[rule, a, b] for rule in ("loses", "ties") for a, b in product(rows, [None, *rows])]
    steps += [["best", row, of_block] for row, of_block in product(rows, (False, True))]
    steps += [["cycle", list(own)] for size in (2, 3) for own in combinations(states, size)]
    steps += [["twin", [list(pair)]] for pair in combinations(states, 2)]

    def made_up():
        chosen, level = rng.sample(states, rng.randint(1, len(states))), rng.randint(-4, 4)
        spread = rng.choice([0, 0, 2])
        return {str(s): str(F(level + rng.randint(-spread, spread), 2) * unit) for s in chosen}

    for _ in range(60):
        side, anchor = rng.choice([-1, 1]), rng.choice([None, None, *states])
        policy = rng.sample(rows, rng.choice([0, 0, 1, len(rows)]))
        steps += [["bound", side, made_up(), policy, anchor], ["total", side, made_up(), policy]]
    steps += [["potential", made_up()] for _ in range(10)]
    for rule, side, values, *rest in (step for step in honest if step[0] in ("bound", "total")):
        for share in (F(1, 1000), F(1, 5)):
            lowered = {s: str(F(v) - share * unit * rng.randrange(2)) for s, v in values.items()}
            steps.append([rule, side, lowered, *rest])
    return rng.sample(steps, len(steps))


def forge(case):
    """The honest proof with every forged step that the checker lets pass, and what it concludes."""
    certificate = certified(case.mdp, case.advisor)
    part, model = certificate["possible_models"], checkers_model(case.mdp)
    proof, kept = part["proof"], []
    box = checker.read_box(model, certificate["claims"], proof["actions"], proof["unit"])
    known = checker.Deduction(box, proof["unit"], certificate)
    honest = [*proof["steps"], ["next_order"], ["next_order"], ["next_order"]]
    for place, step in enumerate(honest):
        is_due = step == ["next_order"] or case.box.rng.random() < 0.1
        forged = forged_steps(case, honest[:place], F(proof["unit"])) if is_due else []
        for own in (*forged, step):
            try:
                known.apply(own)
            except checker.Refused:
                continue
            kept.append(own)
    claims = plain(checker.conclusions(known, part["claims"]["sanity"]["advisor"]))
    return certificate | {"possible_models": {"claims": claims, "proof": proof | {"steps": kept}}}


@pytest.mark.parametrize("seed", range(100, 164))
def test_no_forged_step_proves_anything_false(seed, tmp_path):
    case = usable_case(seed, tmp_path)
    forged = forge(case)
    assert dx.verify(case.mdp, forged)
    case.assert_true(forged["possible_models"]["claims"])


def bets(chance=("3/5", "7/10"), **options):
    low, high = map(F, chance)
    rows = {
        "good": {"won": [low, high], "lost": [1 - high, 1 - low]},
        "rash": {"won": ["1/2", "4/5"], "lost": ["1/5", "1/2"]},
        "poor": {"won": ["1/10", "1/5"], "lost": ["4/5", "9/10"]},
        "wait": "s",
    }
    return dx.MDP({"s": rows}, {"won": 1}, absorbing=["won", "lost"], **options)


def test_no_change_of_a_claim_passes():
    certificate = certified(mdp := bets(advisor={"s": "good"}), claims="total")
    part = certificate["possible_models"]
    assert part["claims"]["gain_bounds"]["s"] == {"lower": "3/5", "upper": "4/5"}
    assert part["claims"]["trap_actions"] == {"s": ["poor"]}
    assert part["claims"]["undecided"] == {"s": ["good", "rash"]}
    for changed in changes(part, [*mdp.states, *mdp.actions]):
        if dx.verify(mdp, certificate | {"possible_models": changed}):
            assert changed["claims"] == part["claims"]
    for version, key in ((2, "possible_models"), (3, "notes")):
        assert not dx.verify(mdp, certificate | {"version": version, key: part})


def test_a_proof_for_narrower_intervals_is_refused():
    narrow, wide = bets(("13/20", "13/20")), bets()
    assert dx.certify(narrow)["model"] == dx.certify(wide)["model"]
    assert not dx.verify(wide, certified(narrow))


def test_a_move_that_may_not_exist_closes_no_cycle():
    rows = {"s": {"try": {"s": ["1/2", 1], "t": [0, "1/2"]}}, "t": {"back": "s", "stay": "t"}}
    certificate = certified(mdp := dx.MDP(rows, {"t": 1}))
    assert certificate["possible_models"]["claims"]["undecided"] == {"t": ["back"]}
    certificate["possible_models"]["proof"]["steps"].insert(0, ["cycle", [0, 1]])
    assert "no cycle" in dx.verify(mdp, certificate).reason


def test_a_miss_that_may_be_free_cannot_be_judged_by_its_cost():
    def drifting(least):
        wait = {"goal": [least, F(1, 2) - least], "d": [F(1, 2) + least, 1 - least]}
        rows = {"s": {"pay": "goal", "drift": "d"}, "d": {"wait": wait}}
        return dx.MDP(rows, {"s": {"pay": 1}}, absorbing=["goal"], until="goal", minimize=True)

    assert "at no cost" in dx.verify(drifting(0), certified(drifting(F(1, 8)))).reason
    assert certified(drifting(0))["possible_models"]["claims"]["undecided"] == {"s": ["drift"]}


def test_a_rounded_advisor_cannot_be_passed_off_as_exact():
    rows = {"a": {"won": 0.7182818284590451, "lost": 0.2817181715409549}, "b": "s"}
    advisor = {"s": {"a": "0.667", "b": "0.333"}}
    mdp = dx.MDP({"s": rows}, {"won": 1}, absorbing=["won", "lost"], advisor=advisor)
    certificate = certified(mdp, epsilon="6666/10000")
    assert dx.verify(mdp, certificate).sanity["sane"] is None
    exact = dict(mdp.advisor)
    forged = certified(mdp.with_advisor(exact), epsilon="6666/10000")
    assert "intervals differ" in dx.verify(mdp, forged).reason


@pytest.mark.parametrize("support", [{}, {"support": "seen"}], ids=str)
def test_a_log_gives_the_traps_and_bounds_of_its_analysis(support):
    mdp = dx.load(LOGS / "lake100000.csv", reach="goal", avoid="hole", **support)
    certificate = certified(mdp)
    claims, found = certificate["possible_models"]["claims"], dx.traps(mdp)
    assert claims["trap_actions"] == {s: list(own) for s, own in found.trap_actions.items()} != {}
    assert claims["gain_bounds"] == dx.analyze(mdp).to_json()["gain_bounds"]
    assert "statistical" in str(dx.verify(mdp, certificate))


@pytest.mark.parametrize("seed", range(10))
def test_the_claims_from_samples_hold_in_the_true_model(seed):
    rng, question = (
        random.Random(seed),
        [{}, {"reach": 3}, {"until": 3, "minimize": True}][seed % 3],
    )
    moves = {(s, a): rng.choices(range(4), k=3) for s in range(3) for a in "ab"}
    moves[3, "a"], moves[0, "a"] = [3], [1, 2, 3]
    rewards = {place: rng.randrange(3) for place in moves}
    log = [(*place, t, rewards[place]) for place, own in moves.items() for t in own * 300]
    columns = dict(zip(("state", "action", "next_state", "reward"), map(list, zip(*log))))
    true = {}, {}
    for (s, a), own in moves.items():
        true[0].setdefault(s, {})[a] = {t: F(own.count(t), len(own)) for t in own}
        true[1].setdefault(s, {})[a] = rewards[s, a]
    mdp = dx.from_samples(columns, **question, **({"support": "seen"} if seed % 2 else {}))
    claims, truth = (
        certified(mdp)["possible_models"]["claims"],
        dx.analyze(dx.MDP(*true, **question)),
    )
    assert claims["undecided"] == dx.analyze(mdp).to_json()["undecided"]
    for key in {"gain_bounds", "total_bounds"} & claims.keys():
        for state, own in getattr(truth, key.removesuffix("_bounds")).items():
            lower, upper = map(value, claims[key][state].values())
            assert lower <= own <= upper
    for state, actions in claims["trap_actions"].items():
        assert not set(actions) & set(truth.safe_actions[state])


def symmetric_grid(side, slip=1 / math.e):
    def cell(y, x):
        return min(max(y, 0), side - 1), min(max(x, 0), side - 1)

    moves = {"north": (-1, 0), "south": (1, 0), "west": (0, -1), "east": (0, 1)}
    ends = [(side - 1, side - 1), (1, 1)]
    rows = {
        (y, x): {
            name: [(1 - slip, cell(y + i, x + j))]
            + [(slip / 2, cell(y + k * j, x + k * i)) for k in (-1, 1)]
            for name, (i, j) in moves.items()
        }
        for y, x in product(range(side), repeat=2)
        if (y, x) not in ends
    }
    return dx.MDP(rows, {ends[0]: 1}, absorbing=ends)


def dirichlet(states):
    rng = np.random.default_rng(0)
    return dx.from_arrays(rng.dirichlet(np.ones(states), (3, states)), rng.random((states, 3)))


@pytest.mark.parametrize("mdp", [symmetric_grid(5), dirichlet(8)])
def test_on_ordinary_float_models_nothing_is_left_undecided(mdp):
    claims = certified(mdp, dx.analyze(mdp).policy)["possible_models"]["claims"]
    assert claims["undecided"] == {} and claims["sanity"]["sane"] is True


def test_an_infinite_total_from_noise_is_claimed_for_the_nominal_model_alone():
    rows = {"s": {"loop": "s", "go": "end"}}
    mdp = dx.MDP(rows, {"s": {"loop": [-1, 2], "go": 1}}, absorbing=["end"], until="end")
    certificate = certified(mdp)
    assert certificate["claims"]["total"]["s"] == "inf"
    bounds = certificate["possible_models"]["claims"]["total_bounds"]["s"]
    assert bounds == {"lower": "1", "upper": "inf"}


def test_intervals_that_a_model_file_cannot_hold_are_refused():
    mdp = dx.MDP({"s": {"a": [(["1/4", "1/2"], "s", 1), (["1/2", "3/4"], "s", 0)]}})
    with pytest.raises(dx.InputError, match="needs the model as JSON: state 's', action 'a'"):
        dx.certify(mdp)


def test_the_checkers_status(tmp_path):
    dx.save(mdp := bets(advisor={"s": "good"}), tmp_path / "model.json")
    done = run_checker(tmp_path, json.dumps(certificate := dx.certify(mdp)))
    assert done.returncode == 0 and b"left undecided: 2" in done.stdout
    forged = copy.deepcopy(certificate)
    forged["possible_models"]["claims"]["sanity"]["sane"] = True
    assert run_checker(tmp_path, json.dumps(forged)).returncode == 1


def test_certify_says_what_it_left_undecided(cli, monkeypatch):
    dx.save(bets(advisor={"s": "poor"}), "bets.yaml")
    dx.save(undecided_model(), "tie.yaml")
    found = cli("certify", "tie.yaml", "-o", "tie.json", "--json").json
    assert (found["undecided"], found["unproved"], found["sanity_unproved"]) == (2, 0, False)
    monkeypatch.setattr(checker, "RULES", ("potential", "bound"))
    found = cli("certify", "bets.yaml", "-o", "bets.json", "--json").json
    assert (found["undecided"], found["unproved"], found["sanity_unproved"]) == (4, 2, True)
    assert cli("verify", "bets.yaml", "bets.json").status == 0
