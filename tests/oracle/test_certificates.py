import ast
import copy
import json
import random
import subprocess
import sys
from fractions import Fraction as F
from pathlib import Path

import pytest
from gmpy2 import mpz

import drlexact as dx
from drlexact.oracle import checker
from tests.families import make
from tests.oracle.rounded import undecided_model

CASES = Path(__file__).parent.parent / "cases/analysis"
NAMES = ["sane", "tie_without_symmetry", "decided_at_order_7", "loss_after_luck", "action_rewards"]


def changes(value, names):
    """Every value that differs from this one in a single field."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            without = copy.copy(value)
            del without[key]
            yield without
            for part in changes(value[key], names):
                changed = copy.copy(value)
                changed[key] = part
                yield changed
        if isinstance(value, list):
            yield from ([*value, name] for name in names)
    elif isinstance(value, bool):
        yield not value
    elif value in names:
        yield from (name for name in names if name != value)
    else:
        yield from (other for other in ("1/7", "-2", "0", None, [], "x") if other != value)


@pytest.mark.parametrize("name", NAMES)
def test_no_change_makes_a_false_claim_pass(name):
    mdp = dx.load(CASES / f"{name}.json")
    certificate = dx.certify(mdp, epsilon="1/5" if mdp.advisor else None)
    assert dx.verify(mdp, certificate)
    refused = 0
    for changed in changes(certificate, [*mdp.states[:4], *mdp.actions]):
        if not dx.verify(mdp, changed):
            refused += 1
            continue
        # What passes may have another proof, no sanity claim, or another ε with the same verdict.
        claims = dict(changed["claims"])
        if sanity := claims.pop("sanity", None):
            assert sanity["sane"] == dx.check_sanity(mdp, None, sanity["epsilon"]).sane
            original = certificate["claims"]["sanity"]
            assert sanity | {"epsilon": "1/5", "scope": original["scope"]} == original
        assert claims.items() <= certificate["claims"].items() and len(claims) == 3
    assert refused > 50


def ledge(**objective):
    transitions = {
        "s": {
            "wait": "s",
            "walk": {"path": "2/3", "mud": "1/3"},
            "jump": {"s": "1/2", "pit": "1/2"},
        },
        "path": {"walk": "home", "jump": {"mud": "1/4", "home": "3/4"}},
        "mud": {"wait": "mud", "walk": {"home": "1/2", "pit": "1/2"}},
    }
    advisor = {
        "s": {"walk": "1/2", "jump": "1/2"},
        "path": {"walk": "1/3", "jump": "2/3"},
        "mud": "wait",
    }
    rewards = {"home": 1, "path": "1/7", "s": {"jump": "-1/2"}}
    return dx.MDP(transitions, rewards, absorbing=["home", "pit"], advisor=advisor, **objective)


EVERYTHING = {"claims": ["traps", "total"], "gamma": "9/10", "bad": "pit"}
OBJECTIVES = [{}, {"minimize": True}, {"reach": "home"}, {"avoid": "pit"}]
OBJECTIVES += [{"until": ["home", "pit"], "minimize": True}]


def assert_claims_are_the_results(mdp, bad):
    certificate = json.loads(json.dumps(dx.certify(mdp, **EVERYTHING | {"bad": bad})))
    claims, traps = certificate["claims"], dx.traps(mdp).to_json()
    assert dx.verify(mdp, certificate).claims == list(claims) and len(claims) == 8
    assert claims["traps"]["losses"] == traps["trap_actions"]
    assert claims["traps"]["states"] == traps["trap_states"]
    assert claims["values"].items() <= dx.values(mdp, "9/10").to_json().items()
    risk = dx.risk(mdp, bad=bad).to_json()
    assert [key for key, value in claims["risk"].items() if risk.get(key) != value] == [
        "policy",
        "bad",
    ]


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_the_claims_are_the_results_under_each_objective(objective):
    assert_claims_are_the_results(ledge(**objective), "pit")


@pytest.mark.parametrize("seed", range(40))
def test_random_models_are_certified(seed):
    source, states = random.Random(seed), range(6)

    def chances(options):
        picks = source.choices(options, k=source.randint(1, 3))
        return {pick: F(picks.count(pick), len(picks)) for pick in picks}

    transitions = {s: {a: chances(states[s * (seed % 2) :]) for a in "ab"} for s in states}
    rewards = {s: {a: source.choice([0, 0, 1, -1, F(1, 3)]) for a in "ab"} for s in states}
    advisor = {s: chances("ab") for s in states}
    mdp = dx.MDP(transitions, rewards, advisor=advisor, minimize=seed % 4 > 1)
    if seed == 30:  # Its gain is 0, with rewards of both signs.
        with pytest.raises(dx.InputError, match="no limit"):
            dx.certify(mdp, claims="total")
    else:
        assert_claims_are_the_results(mdp, 4)


@pytest.mark.parametrize("objective", [{}, OBJECTIVES[-1]], ids=str)
def test_no_change_makes_a_false_optional_claim_pass(objective):
    mdp = ledge(**objective)
    certificate = dx.certify(mdp, **EVERYTHING)

    def figures(claims):
        risk = {key: v for key, v in claims.get("risk", {}).items() if key not in ("policy", "bad")}
        return {key: claims[key] for key in ("total", "traps", "values") if key in claims} | risk

    assert dx.verify(mdp, certificate)  # A checker that refused everything would pass the rest.
    for changed in changes(certificate, [*mdp.states, *mdp.actions]):
        if dx.verify(mdp, changed):
            claims = changed["claims"]
            assert figures(claims).items() <= figures(certificate["claims"]).items()
            if risk := claims.get("risk"):
                truth = dx.risk(mdp, risk["policy"], bad=risk["bad"] or None).to_json()
                assert risk["bad_probability"] == (truth["bad_probability"] or "0")


def test_a_probability_that_merely_fits_its_equations_is_refused():
    """A loop that is never left fits any constant, so only the graph shows that it must be 0."""
    mdp = dx.MDP({"s": {"stay": "s", "fall": "pit"}}, {"s": 1}, absorbing=["pit"])
    forged = dx.certify(mdp, policy={"s": "stay"})
    forged["claims"]["risk"]["trap_probability"] = "1"
    forged["proof"]["risk"]["trap_probability"]["s"] = "1"
    assert "does not fit" in dx.verify(mdp, forged).reason


def test_a_trap_of_an_exact_model_cannot_be_passed_off_as_undecided():
    forged = dx.certify(ledge(), claims="traps")
    traps = forged["claims"]["traps"]
    traps["losses"], traps["undecided_losses"] = {}, traps["losses"]
    assert "not proved to be undecided" in dx.verify(ledge(), forged).reason


def test_a_trap_of_a_rounded_model_cannot_be_passed_off_as_undecided(tmp_path):
    rows = {"good": {"won": "0.7182818285", "lost": "0.2817181715"}, "bad": "lost"}
    mdp = dx.MDP({"s": rows}, {"won": 1}, absorbing=["won", "lost"])
    forged = dx.certify(mdp, claims="traps")
    traps = forged["claims"]["traps"]
    traps["losses"], traps["undecided_losses"] = {}, traps["losses"]
    assert "'bad' has a loss" in dx.verify(mdp, forged).reason
    dx.save(mdp, tmp_path / "model.json")
    assert run_checker(tmp_path, json.dumps(forged)).returncode == 1


@pytest.mark.parametrize("question", [{}, {"reach": "won", "within": 2}], ids=str)
def test_trap_states_are_compared_with_the_first_states_that_lead_to_them(question):
    rows = {
        "rich": {"on": "won", "slip": "fair"},
        "fair": {"bet": {"won": "1/2", "pit": "1/2"}},
        "poor": {"bet": {"won": "1/4", "pit": "3/4"}},
    }
    start = {"rich": "1/2", "poor": "1/2"}
    mdp = dx.MDP(rows, {"won": 1}, start, absorbing=["won", "pit"]).ask(**question)
    certificate = dx.certify(mdp, claims="traps")
    claim = certificate["claims"]["traps"]
    assert claim["states"] == dx.traps(mdp).trap_states == {"fair": "avoidable", "pit": "unlucky"}
    assert dx.verify(mdp, certificate)
    claim["states"]["poor"] = "unlucky"
    assert not dx.verify(mdp, certificate)
    del claim["compared_with"]  # Release 0.2.0 compared them with the mean of the first states.
    assert dx.verify(mdp, certificate)


def test_a_gain_cannot_be_passed_off_as_a_probability():
    forged = dx.certify(ledge())
    forged["model"]["objective"]["kind"] = "avoid"
    assert "its objective is (avoid" in dx.verify(ledge(), forged).reason


def test_a_number_too_long_to_print_is_refused_in_any_place():
    honest = dx.certify(mdp := ledge())
    assert not dx.verify(mdp, honest | {"proof": honest["proof"] | {"anchor": 10**5000}})
    assert not dx.verify(mdp, honest | {"model": {"objective": {"kind": 10**5000}}})


def test_a_deeply_nested_number_is_refused():
    forged = dx.certify(ledge())
    for _ in range(50_000):
        forged["claims"]["gain"]["s"] = [forged["claims"]["gain"]["s"]]
    assert not dx.verify(ledge(), forged)


@pytest.mark.parametrize("seed", range(12))
def test_the_proof_for_a_model_with_one_other_action_proves_nothing_false(seed):
    """Unlike a change of one field, such a forgery is consistent in itself."""
    source, states = random.Random(seed), range(4)

    def action(state):
        picks = source.choices(states[state * (seed % 2) :], k=2)
        return {t: F(picks.count(t), 2) for t in picks}, source.choice([0, 0, 1, -1])

    def certified(actions):
        parts = [{s: {a: actions[s, a][k] for a in "ab"} for s in states} for k in (0, 1)]
        mdp = dx.MDP(*parts, advisor=dict.fromkeys(states, "a"))
        return mdp, dx.certify(mdp, **EVERYTHING | {"bad": 3})

    actions = {(s, a): action(s) for s in states for a in "ab"}
    mdp, honest = certified(actions)
    for place in actions:
        _, other = certified(actions | {place: action(place[0])})
        for key, claim in other["claims"].items():
            forged = honest | {"claims": honest["claims"] | {key: claim}, "proof": other["proof"]}
            assert claim == honest["claims"][key] or not dx.verify(mdp, forged)
        forged = other | {"model": honest["model"]}
        assert other["claims"] == honest["claims"] or not dx.verify(mdp, forged)


def test_the_last_term_decides_nothing_unless_every_state_reaches_the_anchor():
    transitions = {"s": {"slow": "left", "quick": "right"}, "left": {"on": "end"}}
    mdp = dx.MDP(transitions, {"end": 1, "right": 1}, absorbing=["end", "right"])
    forged = dx.certify(mdp)
    assert "anchor" not in forged["proof"]
    forged["claims"]["blackwell_actions"]["s"], forged["proof"]["policy"]["s"] = ["slow"], "slow"
    forged["proof"]["terms"][1:] = [{"s": "3", "left": "4", "end": "5", "right": "0"}]
    forged["proof"]["blocks"] = {state: state for state in mdp.states}
    assert "not proved to tie" in dx.verify(mdp, forged).reason
    forged["proof"]["anchor"] = "end"
    assert "never reaches the anchor" in dx.verify(mdp, forged).reason


@pytest.mark.parametrize("length", [1, 600, 601, 1025, 5000, 20_001])
def test_long_numbers_are_read_exactly(length):
    digits = "".join(random.Random(length).choices("0019", k=length))
    assert checker.number(f"-{digits}/7{digits}") == (-mpz(digits, 10), mpz("7" + digits, 10))


def test_the_digest_names_the_model_as_read_in_any_order():
    def digest(mdp):
        return dx.certify(mdp)["model"]["digest"]

    reordered = dx.MDP(
        {"t": {"b": "t", "a": {"t": "2/4", "s": "1/2"}}, "s": {"a": "t"}}, initial="s"
    )
    rows = {"s": {"a": "t"}, "t": {"a": {"s": "1/2", "t": "1/2"}, "b": "t"}}
    others = [dx.MDP(rows, initial="t"), dx.MDP(rows, minimize=True), dx.MDP(rows, {"s": 1})]
    assert digest(dx.MDP(rows)) == digest(reordered) not in map(digest, others)
    assert "objective is (reach" in dx.verify(ledge(), dx.certify(ledge(reach="mud"))).reason


def test_a_false_tie_is_refused_however_it_is_dressed():
    mdp = dx.load(CASES / "decided_at_order_7.json")
    forged = dx.certify(mdp)
    forged["claims"]["blackwell_actions"]["fork"] = ["left", "right"]
    forged["proof"]["terms"] = forged["proof"]["terms"][:4]
    assert "not proved to tie" in dx.verify(mdp, forged).reason
    forged["proof"]["silent"] = [{"l0": "1", "r0": "-1"}]
    assert "not silent" in dx.verify(mdp, forged).reason
    forged["proof"]["blocks"]["r0"] = "l0"
    assert "does not behave" in dx.verify(mdp, forged).reason


def test_a_recurrence_shortens_the_proof_only_if_it_holds():
    mdp = make("fair_bets", 300)
    certificate = dx.certify(mdp)
    assert len(certificate["proof"]["recurrence"]) == 2 and dx.verify(mdp, certificate)
    for false in (["1"], ["0"], ["1", "1"]):
        certificate["proof"]["recurrence"] = false
        assert "recurrence" in dx.verify(mdp, certificate).reason


def test_a_silent_vector_may_lead_beyond_where_the_recurrence_holds():
    bets = dx.Problem(make("fair_bets", 300)).to_json()["model"]
    twin, reward = next(iter(bets["transitions"]["7"].values())), F(7, 300)
    extra = {
        "up": {"0": twin},
        "down": {"0": twin},
        "fork": {"0": "7", "1": {"up": "1/2", "down": "1/2"}},
    }
    mdp = dx.MDP(
        extra | bets["transitions"], bets["rewards"] | {"up": reward + 1, "down": reward - 1}
    )
    assert dx.verify(mdp, dx.certify(mdp))


def test_a_certificate_for_a_slightly_different_model_is_refused():
    def bet(chance):
        return dx.MDP(
            {"s": {"go": {"won": chance, "lost": 1 - chance}}},
            {"won": 1},
            absorbing=["won", "lost"],
        )

    other, certificate = bet(F(1, 2) + F(1, 10**50)), dx.certify(bet(F(1, 2)))
    assert "another model" in dx.verify(other, certificate).reason
    certificate["model"] = dx.certify(other)["model"]
    assert "do not fit" in dx.verify(other, certificate).reason


def test_the_checker_stands_alone(tmp_path):
    nodes = list(ast.walk(ast.parse(Path(checker.__file__).read_bytes())))
    modules = {n.module for n in nodes if isinstance(n, ast.ImportFrom)}
    modules |= {alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names}
    assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names
    for mdp in (make("rare_events", 30), undecided_model(), ledge(**OBJECTIVES[-1])):
        dx.save(mdp, tmp_path / "model.json")
        text = json.dumps(dx.certify(mdp, claims=["traps"]))
        assert run_checker(tmp_path, text).returncode == 0
    assert run_checker(tmp_path, json.dumps(dx.certify(ledge()))).returncode == 1
    repeated = run_checker(tmp_path, text.replace('"total": {', '"total": {"s": "99", ', 1))
    assert repeated.returncode == 2 and b"given twice" in repeated.stderr


def run_checker(folder, certificate):
    (folder / "proof.json").write_text(certificate)
    command = [sys.executable, "-I", "-S", checker.__file__, "model.json", "proof.json"]
    return subprocess.run(command, cwd=folder, capture_output=True, timeout=60)


def test_on_the_command_line(cli):
    dx.save(mdp := ledge(), "model.yaml")
    flags = ("--claims", "total", "--gamma", "1/2", "--policy", "advisor", "--bad", "pit")
    assert cli("certify", "model.yaml", "--reach", "home", *flags, "-o", "proof.json").status == 0
    assert (
        len(cli("verify", "model.yaml", "--reach", "home", "proof.json", "--json").json["claims"])
        == 8
    )
    assert cli("verify", "model.yaml", "proof.json").status == 1
    assert cli("certify", "model.yaml", "-o", "model.yaml").status == 2
    assert dx.load("model.yaml") == mdp
