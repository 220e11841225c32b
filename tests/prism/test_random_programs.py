"""Seeded random programs, built here and by Storm, and compared state for state."""

import json
import random
from collections import Counter
from fractions import Fraction as F

import pytest

import drlexact as dx
from drlexact.prism.search import reachable
from tests.prism.test_jani import bounded, model, op, transient

stormpy = pytest.importorskip("stormpy")
SEEDS = range(20)


def storms_model(program, variables):
    """For each state, its rows with their rewards. Storm drops the reward of a deadlock."""
    options = stormpy.BuilderOptions(build_full=True)
    built = stormpy.build_model[stormpy.Rational](program, options=options)
    found = {v.name: v for v in built.state_valuations.get_all_variables()}
    columns = [
        [
            f"{name}={str(value).lower()}"
            for value in built.state_valuations.get_values_states(found[name])
        ]
        for name in variables
    ]
    names = list(map(",".join, zip(*columns)))
    matrix, reward = built.transition_matrix, built.reward_models["r"]
    stuck, result = set(built.labeling.get_states("deadlock")), {}
    for state, name in enumerate(names):
        rows = Counter()
        for row in range(matrix.get_row_group_start(state), matrix.get_row_group_end(state)):
            earned = F(str(reward.get_state_reward(state))) if reward.has_state_rewards else 0
            if reward.has_state_action_rewards:
                earned += F(str(reward.get_state_action_reward(row)))
            entries = ((names[entry.column], F(str(entry.value))) for entry in matrix.get_row(row))
            rows[frozenset(entries), earned] += 1
        result[name] = None if state in stuck else rows
    return result


def assert_same(path, program, monkeypatch):
    mdp = dx.load(path, reward="r")
    variables = [part.partition("=")[0] for part in mdp.initial.split(",")]
    ours = {
        state: Counter(
            (frozenset(mdp.transition(state, action).items()), mdp.reward(state, action))
            for action in mdp.actions_at(state)
        )
        for state in mdp.states
    }
    assert ours | dict.fromkeys(mdp.labels["deadlock"]) == storms_model(program, variables)
    monkeypatch.setattr(reachable, "ROUNDS_BEFORE_LOOKAHEAD", 0)
    looked_ahead = dx.load(path, reward="r")
    assert looked_ahead == mdp and looked_ahead.states == mdp.states


def random_prism(generator):
    choice = generator.choice

    def number(depth=2):
        if not depth or generator.random() < 0.4:
            return choice(["x", "y", "g", "K", "gap", "1", "2"])
        form = choice(["({}+{})", "({}-{})", "{}*{}", "min({},{})", "(b?{}:{})", "floor({}/2-{})"])
        return form.format(number(depth - 1), number(depth - 1))

    def guard():
        simple = f"{number()}{choice(['<=', '!=', '>=', '>', '='])}{number()}"
        return choice([simple, f"({simple} | b)", f"(!b => {simple})", f"!({simple})", "true"])

    def update(label):
        parts = [f"(x'=max(min({number()},2),-1))", f"(b'={guard()})"]
        parts += [] if label else [f"(g'=mod(g+{choice('12')},3))"]
        return "&".join(generator.sample(parts, generator.randint(0, 2))) or "true"

    def command(label):
        chances = choice([["1"], ["1/3", "2/3"], ["0.2", "0.3", "0.5"], ["g/2", "1-g/2"]])
        return f"[{label}] {guard()} -> {' + '.join(f'{p}:{update(label)}' for p in chances)};"

    commands = " ".join(
        map(command, ["", "own", "all", *generator.choices(["", "all", "two"], k=2)])
    )
    return f"""{choice(["mdp", "dtmc"])} const int K = 2; const int L = 0; formula gap = x-y;
        global g : [0..2];
        module m x : [-1..2]; b : bool; {commands} endmodule
        module n = m [x=y, y=x, b=c, K=L, own=other] endmodule
        module o z : bool; [all] true -> 0.5:(z'=!z) + 0.5:true; [all] z -> true; endmodule
        {choice(["", "init x+y=g & !b & (c|z) endinit"])}
        rewards "r" {guard()} : ({number()})/3; [all] {guard()} : 2; [] {guard()} : g; endrewards"""


@pytest.mark.parametrize("seed", SEEDS)
def test_prism(write, monkeypatch, seed):
    path = write("m.nm", random_prism(random.Random(seed)))
    assert_same(path, stormpy.parse_prism_program(path, simplify=False), monkeypatch)


def random_jani(generator):
    choice = generator.choice

    def cell():
        return {
            "op": "aa",
            "exp": "c",
            "index": choice([0, 1, {"op": "call", "function": "bit", "args": ["x"]}]),
        }

    def number():
        return choice([0, 1, 2, "x", "v", cell(), op(2, "-", "v"), op(op("x", "+", 1), "min", 2)])

    def destination(is_first, is_shared):
        made = [{"ref": "v", "value": number(), "index": choice([0, 0, 1])}]
        if is_first or not is_shared:
            made += generator.sample(
                [
                    {"ref": "x", "value": number(), "index": choice([0, 2])},
                    {"ref": cell(), "value": number()},
                ],
                generator.randint(0, 2),
            )
        if not is_shared:  # Storm gives no reward to a synchronised step that has several indices.
            made.append({"ref": "r", "value": op(number(), "/", 3), "index": choice([0, 3])})
        if is_shared:
            made.append(
                {"ref": "wire", "value": number(), "index": -1}
                if is_first
                else {"ref": "v", "value": "wire", "index": 3}
            )
        return {"location": choice("lk"), "assignments": made}

    def edge(is_first, action):
        chances = choice([[1], [0.25, 0.75]])
        return {
            "location": choice("lk"),
            "guard": {"exp": choice([True, op(number(), choice("≤≠≥"), number())])},
            "destinations": [
                destination(is_first, action) | {"probability": {"exp": p}} for p in chances
            ],
        } | ({"action": "a"} if action else {})

    def automaton(name):
        paid = [{"ref": "r", "value": number()}] if name == "m" else []
        return {
            "name": name,
            "variables": [bounded("v", 2)],
            "locations": [{"name": "l"}, {"name": "k", "transient-values": paid}],
            "initial-locations": ["l"],
            "edges": [
                edge(name == "m", action) for action in (False, False, False, True, True, True)
            ],
        }

    cells = {"name": "c", "type": {"kind": "array", "base": bounded("", 2)["type"]}}
    cells["initial-value"] = {"op": "av", "elements": [0, 1]}
    bit = {"name": "bit", "type": "int", "parameters": [{"name": "n", "type": "int"}]}
    bit["body"] = {"op": "ite", "if": op("n", ">", 0), "then": 1, "else": 0}
    return model(
        [bounded("x", 2), cells, transient("r"), transient("wire", 0, "int")],
        automaton("m"),
        automaton("n"),
        syncs=[["a", "a"]],
        type=choice(["mdp", "dtmc"]),
        functions=[bit],
        features=["arrays", "derived-operators", "functions"],
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_jani(write, monkeypatch, seed):
    path = write("m.jani", json.dumps(random_jani(random.Random(seed))))
    assert_same(path, stormpy.parse_jani_model(path)[0], monkeypatch)
