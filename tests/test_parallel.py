import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import drlexact as dx
from drlexact.parallel import mapped

CLASS = Path(__file__).parent / "cases/agent/truth_discarded.json"
COMMANDS = [
    ("analyze", "example:frozen_lake", "example:river_swim"),
    ("regret", CLASS, "--eta", "1/4,1/10", "--episode-length", "1,3"),
    ("simulate", CLASS, "--truth", "a_safe", "--steps", 30, "--runs", 9),
]


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_results_do_not_depend_on_the_workers(cli, scheduler, command):
    alone = cli(*command, "--json").json
    assert cli(*command, "--json", "--jobs", 2).json == alone
    assert cli(*command, "--json", "--scheduler", scheduler).json == alone


def test_any_executor_serves():
    hypotheses = dx.load_class(CLASS)
    with ThreadPoolExecutor(3) as pool:
        assert dx.bounds(hypotheses, executor=pool).to_json() == dx.bounds(hypotheses).to_json()


def test_an_error_in_a_worker_is_an_error_of_the_command(cli):
    run = cli("analyze", "example:two_doors", "missing.drn", "--jobs", 2)
    assert run.status == 2 and "missing.drn" in run.err


def test_a_policy_is_read_from_the_callers_disk(cli, scheduler):
    # The workers were started in another folder, and so cannot find these names.
    cluster, model = ("--scheduler", scheduler), "example:river_swim"
    repair = ("sanity", model, "--repair", "--epsilon", "1/10", "-o", "fixed.csv")
    assert cli(*repair).status == 0 and Path("fixed.csv").exists()
    values = ("values", model, "--policy", "fixed.csv", "--json")
    assert cli(*values, *cluster).json == cli(*values).json


def test_the_notes_of_a_policy_file_are_shown(cli, write):
    write("p.yaml", "{s1: {a: 0.33333333333333337, b: 0.6666666666666666}, s2: a}")
    assert "1/3" in cli("values", "example:two_doors", "--policy", "p.yaml").err


def test_a_dead_worker_is_a_clear_error():
    with pytest.raises(dx.DrlexactError, match="worker process died"), dx.workers(2) as executor:
        mapped(os._exit, [1], executor)
