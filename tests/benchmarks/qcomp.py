"""drlexact beside Storm's exact engine: python -m tests.benchmarks.qcomp FOLDER [NAME ...]

FOLDER holds JANI files of the Quantitative Verification Benchmark Set (qcomp.org/benchmarks), at
any depth, and PRISM's example imdps/consensus/coin4.prism as imdp_coin4.prism. Instances whose file
is not there are left out. It needs the `storm` extra.

Each side runs in a process of its own, and Storm gets the faster of two settings. Times are CPU
seconds, child processes included. "Check" and "analyze" are the whole commands as a user types
them, beside Storm from starting Python to the answer. Solving and loading are timed in Python.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import geometric_mean

from tests.benchmarks.measure import header, ratio, row, seconds

# The file, its constants, the property, and whether that is an expected total.
INSTANCES = [
    ("consensus.4", "K=4", "c2", False),
    ("consensus.4", "K=4", "steps_max", True),
    ("csma.3-2", "", "all_before_min", False),
    ("eajs.3", "energy_capacity=150,B=7", "ExpUtil", True),
    ("exploding-blocksworld.5", "", "goal", False),
    ("firewire.false", "delay=36,deadline=200", "time_min", True),
    ("firewire_dl", "delay=3,deadline=800", "deadline", False),
    ("resource-gathering", "B=400,GOLD_TO_COLLECT=30,GEM_TO_COLLECT=30", "expsteps", True),
    ("wlan_dl.0", "deadline=80", "deadline", False),
    ("zeroconf", "N=20,K=2,reset=false", "correct_max", False),
    ("crowds", "TotalRuns=6,CrowdSize=10", "positive", False),
    ("nand", "N=20,K=4", "reliable", False),
    ("echoring", "ITERATIONS=2", "MaxOffline1", False),
    ("wlan.3", "COL=0", "cost_max", True),
]
BOUNDED = [
    ("eajs.3", "energy_capacity=150,B=7", "ProbUtil"),
    ("firewire.false", "delay=3,deadline=200", "deadline"),
    ("resource-gathering", "B=200,GOLD_TO_COLLECT=15,GEM_TO_COLLECT=15", "expgold"),
    ("resource-gathering", "B=200,GOLD_TO_COLLECT=15,GEM_TO_COLLECT=15", "prgoldgem"),
]
INTERVAL_MODEL, INTERVAL_CONSTANTS = "imdp_coin4", "K=8,bias1=0.1"
INTERVAL_GOALS = {"min": '"finished" & "all_coins_equal_1"', "max": '"finished" & !"agree"'}
WITH_BLACKWELL_SETS = {("consensus.4", "c2"), ("zeroconf", "correct_max")}
STORM_SETTINGS = ([], ["--topological:minmax", "vi-to-pi"])
MEASURES = dict.fromkeys(("check", "analyze", "solving", "loading"), seconds) | {"MiB": str}
CPU_LIMIT = 120


def clock():
    return time.process_time() + sum(os.times()[2:4])


def ours(path, constants, name, is_total, with_blackwell_sets=False):
    from drlexact import analyze, load

    start = clock()
    mdp = load(path, constants=constants or None, property=name)
    loaded = clock()
    analysis = analyze(mdp)
    value = analysis.initial_total if is_total else analysis.initial_gain
    if with_blackwell_sets:
        analysis.blackwell_actions[mdp.initial]
    return loaded - start, clock() - loaded, value, len(mdp.states)


def storm(path, constants, name, setting):
    import stormpy
    from stormpy import developer

    developer.set_from_exploded_string(["--exact", *setting])
    environment = developer.EnvironmentBuilder.build_environment()
    environment.solver().force_exact = True
    start = clock()
    program, asked = stormpy.parse_jani_model(path, property_filter=[name])
    if constants:
        program, asked = stormpy.instantiate_constants(program, constants, asked)
    model = stormpy.build_model[stormpy.Rational](program, asked)
    loaded = clock()
    result = stormpy.model_checking(
        model, asked[0], only_initial_states=True, environment=environment
    )
    return (
        loaded - start,
        clock() - loaded,
        result.get_value(model.initial_states[0]),
        model.nr_states,
    )


def storm_in_floats(path, constants, formula, nature):
    import stormpy

    start, program = clock(), stormpy.parse_prism_program(path)
    asked = stormpy.parse_properties(formula, program)
    program, asked = stormpy.instantiate_constants(program, constants, asked)
    model = stormpy.build_model[stormpy.Interval](program, asked)
    loaded, mode = clock(), getattr(stormpy.UncertaintyResolutionMode, f"{nature.upper()}IMIZE")
    result = stormpy.model_checking(model, asked[0], uncertainty_resolution_mode=mode)
    value = result.get_value(model.initial_states[0])
    return loaded - start, clock() - loaded, value, model.nr_states


def report(side, arguments):
    """The body of a child process."""
    import resource

    resource.setrlimit(resource.RLIMIT_CPU, (CPU_LIMIT, CPU_LIMIT))
    sys.set_int_max_str_digits(0)
    loading, solving, value, states = globals()[side](*json.loads(arguments))
    print(
        json.dumps({"loading": loading, "solving": solving, "value": str(value), "states": states})
    )


def measured(side, *arguments):
    """The figures of one side; None if it gives no answer."""
    script = "import sys; from tests.benchmarks.qcomp import report; report(*sys.argv[1:])"
    run = python("-c", script, side.__name__, json.dumps(arguments))
    return run and run | json.loads(run["output"])


def python(*arguments):
    """The last line, the time and the memory of a process; None if it fails."""
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(
            [sys.executable, *arguments], stdout=output, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            return None
        output.seek(0)
        last = output.readlines()[-1]
    return {"output": last, "whole": usage.ru_utime + usage.ru_stime, "MiB": usage.ru_maxrss >> 10}


def typed(constants, *arguments):
    """The figures of a drlexact command."""
    given = ("--constants", constants) if constants else ()
    if (run := python("-m", "drlexact", *arguments, *given)) is None:
        raise SystemExit(f"drlexact {' '.join(arguments)} gave no answer")
    return run


def fastest_storm(*instance):
    runs = filter(None, (measured(storm, *instance, setting) for setting in STORM_SETTINGS))
    return min(runs, key=lambda run: run["solving"], default=None)


def beside(own, theirs):
    """The cells for two whole runs: times, speed-up and memory."""
    return (
        f"{seconds(own['whole'])} / {seconds(theirs['whole'])}",
        ratio(theirs["whole"] / own["whole"]),
        f"{own['MiB']} / {theirs['MiB']}",
    )


def compare_bounded(instances):
    header("Bounded property", "States", "Check, ours / Storm's", "Speed-up", "MiB")
    for path, stem, constants, name in instances:
        own = typed(constants, "check", str(path), name, "--json")
        if (theirs := fastest_storm(str(path), constants, name)) is None:
            raise SystemExit(f"{stem} {name}: Storm gave no answer")
        if json.loads(own["output"])["properties"][0]["value"] != theirs["value"]:
            raise SystemExit(f"{stem} {name}: the answers differ")
        row(f"{stem} {name}", f"{theirs['states']:,}", *beside(own, theirs))


def compare_intervals(path):
    header("Interval model", "Check, ours exactly / Storm's in floats", "Speed-up", "MiB")
    for (sense, goal), nature in product(INTERVAL_GOALS.items(), ("min", "max")):
        formula = f"P{sense}{nature}=? [ F {goal} ]"
        own = typed(INTERVAL_CONSTANTS, "check", path, formula)
        theirs = measured(
            storm_in_floats, path, INTERVAL_CONSTANTS, f"P{sense}=? [F {goal}]", nature
        )
        row(formula, *beside(own, theirs))


def found(folder, stem, suffix, names):
    is_wanted = not names or stem.startswith(tuple(names))
    return next(folder.rglob(stem + suffix), None) if is_wanted else None


def main(folder, names):
    unbounded, bounded = [
        [(path, *own) for own in group if (path := found(folder, own[0], ".jani", names))]
        for group in (INSTANCES, BOUNDED)
    ]
    intervals = found(folder, INTERVAL_MODEL, ".prism", names)
    if not (unbounded or bounded or intervals):
        raise SystemExit(f"{folder} holds none of the instances")
    if unbounded:
        compare(unbounded)
    if bounded:
        compare_bounded(bounded)
    if intervals:
        compare_intervals(str(intervals))


def compare(instances):
    advantages, blackwell = {measure: [] for measure in MEASURES}, []
    header(
        "Instance",
        "States",
        *(f"{m[0].upper()}{m[1:]}, ours / Storm's" for m in MEASURES),
        "Check speed-up",
    )
    for path, stem, constants, name, is_total in instances:
        instance, title = (str(path), constants, name), f"{stem} {name}"
        if (own := measured(ours, *instance, is_total)) is None:
            raise SystemExit(f"{title}: drlexact gave no answer")
        checked = typed(constants, "check", str(path), name)
        analyzed = typed(constants, "analyze", str(path), "--property", name)
        own |= {"check": checked["whole"], "analyze": analyzed["whole"], "MiB": checked["MiB"]}
        if (theirs := fastest_storm(*instance)) is None:
            row(
                title,
                f"{own['states']:,}",
                *(f"{show(own[m])} / –" for m, show in MEASURES.items()),
                "",
            )
            continue
        if own["value"] != theirs["value"]:
            raise SystemExit(f"{title}: the answers differ")
        theirs |= dict.fromkeys(("check", "analyze"), theirs["whole"])
        for measure, ratios in advantages.items():
            ratios.append(theirs[measure] / own[measure])
        cells = (f"{show(own[m])} / {show(theirs[m])}" for m, show in MEASURES.items())
        row(title, f"{own['states']:,}", *cells, ratio(advantages["check"][-1]))
        if (stem, name) in WITH_BLACKWELL_SETS:
            blackwell.append((title, own["whole"], measured(ours, *instance, is_total, True)))
    if not advantages["solving"]:
        raise SystemExit("Storm solved none of the instances")
    header("Storm's ÷ ours", "Geometric mean", "Least")
    for measure, ratios in advantages.items():
        row(measure, f"{geometric_mean(ratios):.2f}×", f"{min(ratios):.2f}×")
    if blackwell:
        header("With Blackwell sets", "Whole", "÷ the gain alone", "MiB")
    for title, alone, run in blackwell:
        row(title, seconds(run["whole"]), ratio(run["whole"] / alone), run["MiB"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only the instances whose file starts so")
    main(**vars(parser.parse_args()))
