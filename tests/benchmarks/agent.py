"""The agent's figures at the size of an experiment: python -m tests.benchmarks.agent

The rows that end by the budget show whether the default budget still fits: each should take under
30 s and 2 GiB.
"""

import time
from fractions import Fraction

import drlexact as dx
from tests.benchmarks.measure import best_time, header, isolated, ratio, row, seconds
from tests.learning.classes import case, coins, current, in_place, lava, pits, sideways
from tests.reference.plain_agent import PlainAgent

CLASSES = {
    "lava 3,5": lambda: lava(3, 5),
    "current 5,20": lambda: current(5, 20),
    "lava 10,10": lambda: lava(10, 10),
    "pits, slipping sideways": lambda: pits(10, 5, sideways),
    "pits, slipping in place": lambda: pits(10, 5, in_place),
    "coins 100": lambda: coins(100),
    "endless beliefs": lambda: case("endless_beliefs"),
}
JOBS = [
    ("regret", "lava 3,5", {"width": "1e-6"}),
    ("regret", "current 5,20", {"only": []}),
    ("regret", "current 5,20", {}),
    ("regret", "lava 10,10", {}),
    ("regret", "coins 100", {}),
    ("estimate", "lava 3,5", {}),
    ("estimate", "current 5,20", {}),
    ("estimate", "lava 10,10", {}),
    ("estimate", "pits, slipping sideways", {}),
    ("estimate", "pits, slipping in place", {}),
    ("optimum", "endless beliefs", {}),
    ("optimum", "lava 3,5", {"width": "1e-4"}),
    ("optimum", "lava 10,10", {}),
]


def timed(call, name, keywords):
    hypotheses, function = CLASSES[name](), getattr(dx, call)
    start = time.perf_counter()
    result = function(hypotheses, **keywords)
    return time.perf_counter() - start, result.mean_regret.brief()


def against_plain():
    header("`regret` on endless beliefs", "drlexact", "Plain `Fraction`s", "Speed-up")
    endless = case("endless_beliefs")
    for digits in (9, 12):
        width = Fraction(1, 10**digits)
        ours, result = best_time(lambda _, w=width: dx.regret(endless, width=w, only=[]))
        theirs, brackets = best_time(
            lambda plain, w=width: [plain.bracketed_regret(name, w) for name in endless],
            lambda: PlainAgent(endless),
        )
        for (low, high), part in zip(brackets, result.hypotheses.values()):
            if part.regret.upper < low or high < part.regret.lower:
                raise SystemExit("the regrets differ")
        row(f"to a width of 1e-{digits}", seconds(ours), seconds(theirs), ratio(theirs / ours))


def main():
    against_plain()
    header("Call", "Class", "Options", "Time", "Peak memory", "Mean regret")
    for call, name, keywords in JOBS:
        options = ", ".join(f"`{key}={value!r}`" for key, value in keywords.items())
        if done := isolated(timed, call, name, keywords, limit=120):
            (taken, figure), peak = done
            row(f"`{call}`", name, options, seconds(taken), f"{peak} MiB", figure)
        else:
            row(f"`{call}`", name, options, "over 120 s", "", "")


if __name__ == "__main__":
    main()
