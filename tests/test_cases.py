"""The command line on the models under cases/, whose answers come from separate solvers."""

import json
from fractions import Fraction
from pathlib import Path

import pytest

CASES = [
    pytest.param(index.parent, case, id=f"{index.parent.name}/{case['name']}")
    for index in sorted(Path(__file__).parent.glob("cases/*/cases.json"))
    for case in json.loads(index.read_bytes())
]


def assert_matches(wanted, found):
    if isinstance(wanted, list):
        for pair in zip(wanted, found, strict=True):
            assert_matches(*pair)
    elif not isinstance(wanted, dict):
        assert found == wanted
    elif "=" in wanted:
        assert found == wanted["="]
    elif "in" in wanted:
        assert found in wanted["in"]
    elif "has" in wanted:
        assert set(wanted["has"]) <= set(found or ())
        assert not set(wanted.get("lacks", ())) & set(found or ())
    elif "between" in wanted:
        low, high = map(Fraction, wanted["between"])
        assert low <= Fraction(found) <= high
    elif "meets" in wanted:
        lower, upper = Fraction(found["lower"]), Fraction(found["upper"])
        assert lower <= Fraction(wanted["meets"][1]) and Fraction(wanted["meets"][0]) <= upper
        assert 0 <= upper - lower <= Fraction(wanted["width"])
    else:
        for key, part in wanted.items():
            assert_matches(part, found.get(key) if isinstance(part, dict) else found[key])


@pytest.mark.parametrize(("folder", "case"), CASES)
def test_case(cli, monkeypatch, folder, case):
    monkeypatch.chdir(folder)
    run = cli(*case["args"], "--json")
    if run.status == 2 and "or_refused" in case:
        assert case["or_refused"] in run.err.replace(case["args"][1], "")
        return
    assert_matches(case.get("exit", 0), run.status)
    assert all(text in run.err for text in case.get("mentions", ()))
    if "expect" in case:
        assert_matches(case["expect"], run.json)
    if run.status < 2 and "endless beliefs" not in case["name"]:
        assert 0 < len(cli(*case["args"]).out.splitlines()) < 60
