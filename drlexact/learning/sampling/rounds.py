"""Makes runs in rounds, each as large as the precision so far says is needed."""

from concurrent.futures import Executor

import numpy as np

from drlexact.errors import LimitError, Option
from drlexact.exact.rationals import Floats
from drlexact.learning.chain.work import DEFAULT_WORK, Budget
from drlexact.learning.sampling.confidence import RunTally
from drlexact.learning.sampling.runs import Job, Runs, Sampler
from drlexact.parallel import mapped
from drlexact.progress import announce

_PILOT_RUNS, _FIRST_RUNS, _GROWTH = 4, 32, 16
_LEAST_RUNS = 2000  # With fewer, the figures other than the regret would say little.
_CLEAN_RUNS = 100_000  # If none of this many has any regret, more are made only with more effort.
_MOST_RUNS = 10**7  # Their results fill about 600 MB.
_JOBS_PER_BUDGET = 4  # Costly runs are split into more jobs, so that workers can share them.


def truth_source(seed: int) -> np.random.Generator:
    """Draws the true hypotheses, independently of every job.

    NumPy pads a short seed with zeros, so `seed` alone would give the stream of the first job.
    """
    return np.random.default_rng(seed).spawn(1)[0]


def simulate_rounds(
    sampler: Sampler,
    prior: Floats,
    tally: RunTally,
    aim: float,
    work: Budget,
    executor: Executor | None,
) -> None:
    """Add rounds of runs to `tally`, until its precision is at most `aim` or the budget ends."""
    source = truth_source(sampler.seed)
    cost = sampler.pilot(source.choice(len(prior), _PILOT_RUNS, p=prior))
    work.add(sum(cost))
    per_run = cost.of_runs / _PILOT_RUNS
    runs = int(np.clip(work.left / per_run, _PILOT_RUNS, _FIRST_RUNS))
    while runs > tally.runs // 10:  # Fewer would hardly narrow the intervals.
        truths = source.choice(len(prior), runs, p=prior)
        size = min(int(max(work.limit / _JOBS_PER_BUDGET / per_run, _FIRST_RUNS)), sampler.job_size)
        jobs = [Job(tally.runs + k, truths[k : k + size]) for k in range(0, runs, size)]
        parts, costs = zip(*mapped(sampler.run, jobs, executor))
        # The intervals hold wherever the sequence of runs stops, but not if it has gaps.
        short = [k for k, job in enumerate(jobs) if len(parts[k].delegations) < len(job.truths)]
        tally.add(Runs.joined(list(parts[: short[0] + 1] if short else parts)))
        if not tally.runs:
            advice = "; raise ", Option("effort"), " or lower ", Option("horizon")
            raise LimitError("the budget ended before the first runs did", *advice)
        work.add(sum(map(sum, costs)))
        announce(f"{tally.runs:,} runs; the regret is about {tally.regret()}")
        if short or (tally.precision() <= aim and tally.runs >= _LEAST_RUNS):
            return
        if not tally.regret().estimate and tally.runs >= _CLEAN_RUNS * work.limit / DEFAULT_WORK:
            return  # No number of runs without regret gives a precision relative to it.
        per_run = sum(cost.of_runs for cost in costs) / runs
        affordable = (work.left - sum(cost.fixed for cost in costs)) / per_run
        runs = int(min(_runs_needed(tally, aim), affordable, _MOST_RUNS - tally.runs))


def _runs_needed(tally: RunTally, aim: float) -> float:
    """How many more runs like those so far would reach the precision, within a limit on growth."""
    factor = 1.2
    while factor < _GROWTH and (tally.precision(factor) > aim or factor * tally.runs < _LEAST_RUNS):
        factor *= 1.1
    return (factor - 1) * tally.runs + 1
