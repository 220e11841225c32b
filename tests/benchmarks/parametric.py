"""Functions of a parameter: a fixed policy beside Storm's parametric engine, and whole regions.

python -m tests.benchmarks.parametric
"""

import random
import tempfile
from fractions import Fraction
from pathlib import Path

import drlexact as dx
from drlexact.parametric.advisor_functions import advisor_functions_of
from drlexact.parametric.function_model import FunctionModel
from tests.benchmarks.measure import best_time, header, isolated, ratio, row, seconds
from tests.parametric import models

STORM_SECONDS = 8
METHODS = ("default", "elimination", "bisimulation")
POINT = Fraction(3, 7)
FIXED = {
    "lake 8×8": lambda: models.lake(8),
    "lake 10×10, where the answer is 1": lambda: models.lake(10),
    "lake 16×16": lambda: models.lake(16),
    "random, 40 states": lambda: random_chain(40),
    "ruin, 100 states": lambda: models.ruin(100),
    "retransmission, 200 states": lambda: models.retransmission(40, 5),
}


def random_chain(size):
    rng, chances = random.Random(0), ["p/2", "p/2", "1-p"]
    rows = {s: {"go": dict(zip(rng.sample(range(size), 3), chances))} for s in range(size - 2)}
    ends = {"absorbing": [size - 2, size - 1], "rewards": {size - 1: 1}}
    return {"transitions": rows, "ranges": {"p": (0, 1)}, **ends}


def with_policy(name):
    """The model, with the policy that is optimal at p = 1/2."""
    arguments = FIXED[name]()
    policy = dict(dx.analyze(dx.ParametricMDP(**arguments).at(p="1/2")).policy)
    return arguments, policy


def as_prism(arguments, policy):
    model = dx.ParametricMDP(**arguments)
    number = {state: k for k, state in enumerate(model.states)}
    lines = ["dtmc", "const double p;", "module chain"]
    lines.append(f"s : [0..{len(number) - 1}] init {number[model.initial]};")
    for state, actions in arguments["transitions"].items():
        moves = actions[policy[str(state)]].items()
        updates = " + ".join(f"({chance}) : (s'={number[str(t)]})" for t, chance in moves)
        lines.append(f"[] s={number[str(state)]} -> {updates};")
    (goal,) = arguments["rewards"]
    return "\n".join([*lines, "endmodule", f'label "goal" = s={number[str(goal)]};'])


def ours(name):
    """The time from the checked model, and the time that checking it over the range takes."""
    arguments, policy = with_policy(name)
    model = dx.ParametricMDP(**arguments, advisor=policy)
    start = model.states.index(model.initial)
    checking, checked = best_time(lambda _: FunctionModel(model))
    time, function = best_time(lambda _: advisor_functions_of(checked, None)._gain(start))
    return time, checking, function(POINT)


def storms(name, method):
    """From the built model."""
    import stormpy

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "chain.pm")).write_text(as_prism(*with_policy(name)))
        program = stormpy.parse_prism_program(path)
    model = stormpy.build_model[stormpy.RationalFunction](program)
    (question,) = stormpy.parse_properties('P=? [F "goal"]', program)
    environment = stormpy.environments.default(model)
    if method == "elimination":
        solver = stormpy.environments.EquationSolverType.ELIMINATION
        environment.solver().set_linear_equation_solver_type(solver)

    def check(_):
        chain = model
        if method == "bisimulation":
            chain = stormpy.transformations.perform_bisimulation(model, question)
        result = stormpy.model_checking(
            chain, question, only_initial_states=True, environment=environment
        )
        return result.get_value(chain.initial_states[0])

    time, function = best_time(check)
    point = {
        p: stormpy.RationalFunctionCoefficient(str(POINT)) for p in function.gather_variables()
    }
    return time, Fraction(str(function.evaluate(point)))


def whole_range(side):
    model = dx.ParametricMDP(**models.lake(side))
    time, found = best_time(lambda _: dx.regions(model))
    return time, len(found.breakpoints)


def main():
    header("Fixed policy", "Checking", "drlexact", "Storm", "Storm's fastest method", "Speed-up")
    for name in FIXED:
        (time, checking, value), limit, best = ours(name), STORM_SECONDS, None
        for method in METHODS:
            if found := isolated(storms, name, method, limit=limit):
                theirs, their_value = found[0]
                assert their_value == value, (name, method)
                best = min(best or (theirs, method), (theirs, method))
        if best:
            row(
                name,
                seconds(checking),
                seconds(time),
                seconds(best[0]),
                best[1],
                ratio(best[0] / time),
            )
        else:
            row(name, seconds(checking), seconds(time), f"stopped after {limit} s", "", "")
    header("All regions", "Breakpoints", "Time", "Peak memory")
    for side in (5, 8, 10, 12):
        (time, breakpoints), memory = isolated(whole_range, side)
        row(f"lake {side}×{side}", breakpoints, seconds(time), f"{memory} MiB")


if __name__ == "__main__":
    main()
