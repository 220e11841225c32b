"""The threshold γ_M on everyday shapes.

python -m tests.benchmarks.gamma
"""

import time

import drlexact as dx
from tests.benchmarks.measure import header, isolated, row, seconds
from tests.benchmarks.oracle import dirichlet
from tests.families import make

MODELS = [
    ("counts", 200),
    ("counts", 400),
    ("dirichlet", 200),
    ("path", 2000),
    ("ring", 2000),
    ("rooms", 200),
    ("islands", 700),
]


def measured(name, size):
    mdp = dirichlet(size) if name == "dirichlet" else make(name, size)
    start = time.perf_counter()
    result = dx.threshold(mdp)
    found = time.perf_counter()
    degree = len(result.polynomial) - 1
    times = found - start, time.perf_counter() - found
    return f"{len(mdp.states):,}", *map(seconds, times), f"{degree:,}"


def main():
    header("Model", "States", "`threshold`", "Minimal polynomial", "Degree", "Peak")
    for name, size in MODELS:
        cells, memory = isolated(measured, name, size)
        row(f"{name} {size}", *cells, f"{memory} MiB")


if __name__ == "__main__":
    main()
