"""Other questions beside the analysis, and long logs: python -m tests.benchmarks.questions"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import drlexact as dx
from tests.benchmarks.measure import best_time, header, ratio, row, seconds
from tests.families import make

RECORDS = 10**7


def grid(name, side):
    """A new model of reaching the goal, and the pits that it may end in."""
    mdp = make(name, side).ask(reach=side * side - 1)
    stays = (s for s in mdp.states if list(mdp.transition(s, mdp.actions_at(s)[0])) == [s])
    return mdp, [state for state in stays if state != str(side * side - 1)]


def questions(mdp, pits):
    # Half of the pits count as bad, so that the least risk and the best value are at odds.
    bad = pits[::2]
    risky = dx.risk(mdp, dx.analyze(mdp).policy, bad=bad).bad_probability
    limit = f"{float(risky) * 0.9:.6e}"
    return {
        "`tradeoff --at-most`": lambda own: dx.tradeoff(own, bad=bad, at_most=limit).value,
        "`shield --budget`": lambda own: dx.shield(own, budget="1/100").guarantee,
        "`--within 200`": lambda own: str(dx.analyze(own.ask(reach=own.states[-1], within=200))),
    }


def beside_the_analysis():
    header("Model", "Analysis", "Question", "÷ the analysis")
    for name, side in [("lake", 48), ("lake", 100), ("windy", 50)]:

        def fresh(name=name, side=side):
            return grid(name, side)[0]

        base, _ = best_time(lambda mdp: dx.analyze(mdp).blackwell_actions[mdp.initial], fresh)
        for title, job in questions(*grid(name, side)).items():
            row(f"{name} {side}", seconds(base), title, ratio(best_time(job, fresh)[0] / base))


def logs():
    rng = np.random.default_rng(0)
    states = rng.integers(1000, size=RECORDS)
    steps = {"a": rng.integers(4, size=RECORDS), "sp": (states + rng.integers(3, size=RECORDS))}
    frame = pd.DataFrame({"s": states} | steps)
    header(f"{RECORDS:,} records", "Loading")
    row("a data frame", seconds(best_time(lambda _: dx.from_samples(frame, reach=1000))[0]))
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "log.csv"), index=False)
        row("CSV", seconds(best_time(lambda _: dx.load(path, reach=1000))[0]))


if __name__ == "__main__":
    beside_the_analysis()
    logs()
