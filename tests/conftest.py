import json
import os
from dataclasses import dataclass

import pytest

from drlexact.cli.main import main

# The tests use every core already. NumPy reads these when it is first imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

FEWEST_SEEDS = 8


def pytest_addoption(parser):
    parser.addoption("--all-seeds", action="store_true", help="run seeded tests in full, as in CI")


def pytest_xdist_auto_num_workers(config):
    """Named files run in this process, where they start at once and can be debugged."""
    return 0 if config.args_source == config.ArgsSource.ARGS else None


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all-seeds"):
        config.hook.pytest_deselected(items=list(filter(has_late_seed, items)))
        items[:] = [item for item in items if not has_late_seed(item)]


def has_late_seed(item):
    """Whether `seed` is parametrised by a range, and this case is past its first quarter.

    Seeds that must always run, as each picks a case or once found a fault, are given as a list.
    """
    for mark in item.iter_markers("parametrize"):
        name, seeds = mark.args
        if name == "seed" and isinstance(seeds, range):
            return item.callspec.params["seed"] not in seeds[: max(len(seeds) // 4, FEWEST_SEEDS)]
    return False


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def written(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return written
