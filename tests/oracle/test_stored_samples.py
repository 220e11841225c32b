"""Certificates of versions 2 and 3, and a trace of version 1, as stored. Never rewrite them."""

from pathlib import Path

import pytest

import drlexact as dx
from drlexact.oracle import checker

STORED = Path(__file__).parents[1] / "stored"


def test_a_certificate_with_every_claim():
    verdict = dx.verify(dx.load(STORED / "model-1.json"), STORED / "certificate-2.json")
    assert verdict and len(verdict.claims) == 8


def test_a_trace_that_names_its_version():
    hypotheses = dx.load_class(STORED / "class-1.yaml")
    assert dx.check_trace(hypotheses, STORED / "trace-1-versioned.jsonl", strict=True).steps == 8


@pytest.mark.parametrize("name", ["rounded", "intervals", "samples"])
def test_a_certificate_about_every_possible_model(name):
    model, proof = (STORED / "possible-3" / f"{name}{end}.json" for end in ("", "-proof"))
    verdict = dx.verify(dx.load(model), proof)
    assert {"trap_actions", "sanity"} <= set(verdict.possible_models)
    assert verdict.sanity["sane"] is (name != "samples")
    assert checker.main([str(model), str(proof)]) == 0
