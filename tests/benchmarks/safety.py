"""What a question costs beside the analysis, and beside another version of drlexact.

    python -m tests.benchmarks.safety [PART ...] [--baseline FOLDER] [--runs N]

The parts are advisors, sepsis, floats and exact. FOLDER holds the other version's package. Times
are CPU seconds of fresh processes, the least of N runs. ICU-Sepsis needs `icu-sepsis`.
"""

import argparse
import importlib.util
import json
import os
import resource
import subprocess
import sys
import tempfile
from fractions import Fraction
from pathlib import Path
from time import process_time

import numpy as np

import drlexact as dx
from tests.benchmarks.measure import header, ratio, row, seconds
from tests.families import make

ROOT = Path(__file__).parents[2]
EXACT = {"garnet": 2000, "plaza": 24, "tandem": 60, "river": 2000, "lake": 48, "rooms": 3000}
SEPSIS_ENDS = (713, 714, 715)  # death, survival, and the state that follows both


def model(name, size):
    """A family of the tests, or arrays of floats: dense ones, or counts over their totals."""
    rng = np.random.default_rng(0)
    if name == "dirichlet":
        return dx.from_arrays(rng.dirichlet(np.ones(size), (4, size)), rng.random((size, 4)))
    if name == "counts":
        seen = np.zeros((4 * size, size))
        for own in seen:
            own[rng.choice(size, 8, replace=False)] = rng.integers(1, 500, 8)
        moves = (seen / seen.sum(axis=1, keepdims=True)).reshape(4, size, size)
        return dx.from_arrays(moves, rng.random((size, 4)).round(2))
    return make(name, size)


def write(name, size):
    mdp = model(name, size)
    if name == "windy":
        actions = {state: mdp.actions_at(state) for state in mdp.states}
        mdp = mdp.with_advisor(
            {s: dict.fromkeys(a, Fraction(1, len(a))) for s, a in actions.items()}
        )
    dx.save(mdp, "model.json")


def timed(jobs):
    """Each job gets the result of the first."""
    times, first = [], None
    for job in jobs:
        start = process_time()
        result = job(first)
        times.append(process_time() - start)
        first = result if first is None else first
    return times


def sepsis_steps():
    """The probability of survival, with the clinicians' policy as the advisor."""
    import icu_sepsis

    data = np.load(Path(icu_sepsis.__file__).parent / "envs" / "assets" / "dynamics.npz")
    policy = data["expert_policy"].copy()
    policy[list(SEPSIS_ENDS), 0] = 1
    advisor = {str(s): {a: p for a, p in enumerate(own) if p} for s, own in enumerate(policy)}
    advisor |= {str(end): 0 for end in SEPSIS_ENDS} | {"start": "start"}

    def load(_):
        mdp = dx.from_gymnasium("icu_sepsis:Sepsis/ICU-Sepsis-v2", reach="goal")
        return mdp.with_advisor(advisor)

    calls = (dx.traps, dx.check_sanity, dx.risk)
    return timed([load, *(lambda mdp, call=call: str(call(mdp)) for call in calls)])


class Version:
    """One version of the package, with a folder for the files that it writes."""

    def __init__(self, package, folder, runs):
        self._environment = os.environ | {"PYTHONPATH": str(package)}
        self._folder, self._runs = tempfile.mkdtemp(dir=folder), runs

    def call(self, function, *arguments):
        """A function of this module. The package is imported first, so that it is this one."""
        code = (
            f"import json, sys, drlexact; sys.path.insert(0, {str(ROOT)!r}); "
            "from tests.benchmarks import safety; "
            f"print(json.dumps(safety.{function.__name__}(*{arguments!r})))"
        )
        return json.loads(self._run("-c", code).stdout)

    def steps(self, function):
        return np.min([self.call(function) for _ in range(self._runs)], axis=0)

    def command(self, line):
        """The time of a whole command on the model that was written last."""
        name, *options = line.split()
        times = []
        for _ in range(self._runs):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            self._run("-m", "drlexact", name, "model.json", *options)
            times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        return min(times)

    def _run(self, *words):
        where = {"cwd": self._folder, "env": self._environment}
        done = subprocess.run([sys.executable, *words], capture_output=True, text=True, **where)
        if done.returncode > 1 or "Traceback" in done.stderr:
            raise SystemExit(done.stderr)
        return done


def advisors(ours, _):
    header("Model", "Command", "Time", "Beside `analyze`")
    checks = ["sanity", "risk --bad pit"]
    jobs = [("windy", size, checks) for size in (28, 40, 100)]
    for name, size, lines in [*jobs, ("queue", 1000, ["analyze --until end --minimize"])]:
        ours.call(write, name, size)
        times = {line: ours.command(line) for line in ["analyze", *lines]}
        for line, time in times.items():
            row(f"{name} {size}", f"`{line}`", seconds(time), ratio(time / times["analyze"]))


def compared(times):
    """The cells for our time, and for that of the baseline if there is one."""
    return [*map(seconds, times), *(ratio(times[0] / other) for other in times[1:])]


def sepsis(*versions):
    if importlib.util.find_spec("icu_sepsis") is None:
        return
    header("ICU-Sepsis", "Time", "Baseline", "Ratio")
    times = np.array([version.steps(sepsis_steps) for version in versions if version]).T
    for step, own in zip(("loading", "then traps", "then sanity", "then risk"), times):
        row(step, *compared(own))
    row("all four", *compared(times.sum(axis=0)))


def analyses(versions, models, lines):
    header("Model", "Command", "Time", "Baseline", "Ratio")
    versions = [version for version in versions if version]
    for name, size in models.items():
        for version in versions:
            version.call(write, name, size)
        for line in lines:
            row(f"{name} {size}", f"`{line}`", *compared([own.command(line) for own in versions]))


def floats(*versions):
    models = {"dirichlet": 200, "counts": 1000, "windy": 60}
    analyses(versions, models, ["analyze", "analyze --json"])


def exact(*versions):
    analyses(versions, EXACT, ["analyze --only initial_gain,blackwell_actions"])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (advisors, sepsis, floats, exact)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--runs", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        current = Version(ROOT, scratch, given.runs)
        baseline = given.baseline and Version(given.baseline.resolve(), scratch, given.runs)
        for chosen in given.parts:
            parts[chosen](current, baseline)
