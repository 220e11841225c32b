import json
from fractions import Fraction as F

import pytest

import drlexact as dx
from drlexact.files.trace import Step, TraceWriter, read_trace

STEPS = [Step("s", 'h"1', None, "a", "t"), Step("t", 'h"1', "b", None, "s")]


def test_what_is_written_is_read_and_every_line_is_a_step(tmp_path):
    with open(path := tmp_path / "run.jsonl", "w") as file:
        writer = TraceWriter(file, ['h"1', "h2"])
        writer.write(STEPS[0])
        writer.set_belief([F(1, 3), F(2, 3)])
        writer.write(STEPS[1], reset=True)
    belief = {'h"1': "1/3", "h2": "2/3"}
    assert list(read_trace(path)) == [("line 1", STEPS[0], None), ("line 2", STEPS[1], belief)]
    assert list(map(json.loads, path.read_text().splitlines())) == [
        STEPS[0]._asdict() | {"format": "drlexact-trace", "version": 1},
        STEPS[1]._asdict() | {"belief": belief, "reset": True},
    ]


@pytest.mark.parametrize(
    ("trace", "complaint"),
    [
        ([STEPS[0]._asdict() | {"format": "drlexact-trace", "version": 2}], "version 1, not '2'"),
        ([{"format": "drlexact-vectors"}], "the format is 'drlexact-vectors'"),
        ([STEPS[0]._asdict(), {"state": "s"}], "step 1: the key 'sampled' is missing"),
        ([[1, 2]], "expected a step"),
        (STEPS[0]._asdict(), "a list of steps"),
    ],
)
def test_what_is_no_trace_of_this_version_is_refused(trace, complaint):
    with pytest.raises(dx.InputError, match=complaint):
        list(read_trace(trace))
