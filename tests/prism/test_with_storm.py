"""Storm as an independent answer. These need the `storm` extra."""

import json
import random
from fractions import Fraction as F

import pytest

import drlexact as dx
from tests.files.test_given_intervals import ROWS
from tests.files.test_round_trips import AWKWARD
from tests.prism.test_jani import automaton, bounded, edge, model, op

stormpy = pytest.importorskip("stormpy")
QUERIES = [
    f"{operator}{way}=? [ {path} ]"
    for operator, path in [
        ("P", 'F "goal"'),
        ("P", '"free" U "goal"'),
        ('R{"r"}', 'F "goal"'),
        ('R{"r"}', "LRA"),
        ("T", 'F "goal"'),
        ("LRA", '"goal"'),
    ]
    for way in ("min", "max")
]


def random_program(generator):
    """Two modules with shared and private commands. Doubles are exact on all its guards."""

    def guard():
        left, right = generator.choice(["x", "y", "x+y", "x-y"]), generator.randrange(4)
        return f"{left}{generator.choice(['<', '<=', '>', '!=', '!=', '>='])}{right}"

    def command(own):
        chances = generator.choice([["1"], ["1/3", "2/3"], ["0.2", "0.3", "0.5"], ["x/4", "1-x/4"]])
        values = [f"min({own}+1,3)", f"max({own}-1,0)", "3-x", "y", "0", f"({guard()}?1:2)"]
        updates = " + ".join(f"{p}:({own}'={generator.choice(values)})" for p in chances)
        return f"[{generator.choice(['', 'a', 'b', own * 2])}] {guard()} -> {updates};"

    modules = "".join(
        f"module m{v} {v} : [0..3]; [a] {guard()} -> ({v}'=3-{v}); "
        f"{' '.join(command(v) for _ in range(generator.randint(1, 3)))} endmodule\n"
        for v in "xy"
    )
    rewards = f"x>0 & {guard()} : x/2; [a] {guard()} : {generator.randrange(3)}; [] {guard()} : y;"
    busy = "module idle [] true -> true; endmodule" if generator.random() < 0.3 else ""
    goal = f'label "goal" = {guard()} & x+y>{generator.randrange(4)}; label "free" = x!=1;'
    kind = generator.choice(["mdp", "mdp", "dtmc"])
    return f'{kind} {modules} {busy} {goal} rewards "r" {rewards} endrewards'


def storm_value(model, asked):
    environment = stormpy.developer.get_exact_environment()
    result = stormpy.model_checking(model, asked, environment=environment)
    text = str(result[model.initial_states[0]]).split()[0]
    return float("inf") if "inf" in text else F(text)


@pytest.mark.parametrize("seed", range(15))
def test_a_property_gets_storms_answer_in_prism_and_in_jani(write, seed):
    path = write("m.nm", random_program(random.Random(seed)))
    text = "".join(f'"q{number}": {query};' for number, query in enumerate(QUERIES))
    write("m.props", text)
    program = stormpy.parse_prism_program(path, simplify=False)
    properties = stormpy.parse_properties(text, program)
    model = stormpy.build_model[stormpy.Rational](program)
    translated, translations = program.to_jani(properties)
    stormpy.io.export_jani_to_file(path.with_suffix(".jani"), translated, translations)
    has_deadlock = any(True for _ in model.labeling.get_states("deadlock"))
    for number, (query, asked) in enumerate(zip(QUERIES, properties)):
        if has_deadlock and query.endswith("[ LRA ]"):
            continue  # Storm drops the reward of a deadlock state, and PRISM does not.
        key = "initial_total" if query[0] in "RT" and "F" in query else "initial_gain"
        for file in (path, path.with_suffix(".jani")):
            mdp = dx.load(file, property=f"q{number}")
            assert getattr(dx.analyze(mdp), key) == storm_value(model, asked), (file, query)


@pytest.mark.parametrize("seed", range(15))
def test_a_least_total_with_free_cycles_is_storms_in_every_state(write, seed):
    generator = random.Random(seed)
    commands = [
        f"[{generator.choice('fffpq')}] x={x} -> "
        + "1/3:(x'={}) + 2/3:(x'={});".format(*generator.choices(range(8), [4] * 7 + [1], k=2))
        for x in [*range(7)] * 3
    ]
    text = f"""mdp module m x : [0..7]; {" ".join(commands)} [p] x<3 -> (x'=7); [q] x=5 -> (x'=7);
        endmodule label "end" = x=7; rewards [p] true : 9-x; [q] true : 1+x; endrewards"""
    path, query = write("m.nm", text), 'Rmin=? [ F "end" ]'
    write("m.props", query)
    mdp = dx.load(path, property="1")
    for state in mdp.states:
        start = write("s.nm", f"{text} init {state} endinit")
        program = stormpy.parse_prism_program(start, simplify=False)
        model = stormpy.build_model[stormpy.Rational](program)
        expected = storm_value(model, stormpy.parse_properties(query, program)[0])
        assert dx.analyze(mdp).total[state] == expected


@pytest.mark.parametrize(("count", "actions"), [(17, 0), (200, 0), (60, 3), (150, 40), (90, 70)])
def test_jani_choices_come_in_storms_order(write, count, actions):
    generator = random.Random(count)
    labels = [{}, *({"action": f"a{k}"} for k in range(actions))]
    edges = [
        edge(("x", k + 1), guard=op("x", "=", 0), **generator.choice(labels)) for k in range(count)
    ]
    declared = [{"name": f"a{k}"} for k in generator.sample(range(actions), actions)]
    syncs = [[f"a{k}"] for k in range(actions)]
    document = model([bounded("x", count)], automaton("m", *edges), syncs=syncs, actions=declared)
    for sync in document["system"]["syncs"]:
        sync["result"] = sync["synchronise"][0]
    path = write("m.jani", json.dumps(document))
    options = stormpy.BuilderOptions(build_full=True)
    valuations = stormpy.build_model(
        stormpy.parse_jani_model(path)[0], options=options
    ).state_valuations
    x = next(variable for variable in valuations.get_all_variables() if variable.name == "x")
    expected = [f"x={value}" for value in valuations.get_values_states(x)]
    assert list(dx.load(path, goal="init").states) == expected


def test_storm_reads_our_drn_and_we_read_its_umb(tmp_path):
    for mdp in (AWKWARD, dx.load("example:frozen_lake")):
        dx.save(mdp, path := tmp_path / f"{len(mdp.states)}.drn")
        model = stormpy.build_model_from_drn[stormpy.Rational](path)
        asked = stormpy.parse_properties("Rmax=? [LRA]")[0]
        assert storm_value(model, asked) == dx.analyze(mdp).initial_gain
    stormpy.io.export_to_umb(stormpy.build_model_from_drn(path), tmp_path / "m.umb")
    assert dx.analyze(dx.load(tmp_path / "m.umb")).initial_gain == F(14, 17)


def test_storm_reads_our_intervals_and_we_read_its_own(tmp_path):
    """The rewards are exact, as Storm cannot read the interval rewards that it writes."""
    mdp = dx.MDP(ROWS, {0: {"a": 2, "b": 1}})
    dx.save(mdp, path := tmp_path / "m.drn")
    exact = stormpy.build_model_from_drn[stormpy.RationalInterval](path)
    stormpy.io.export_to_drn(exact, tmp_path / "back.drn")
    floats = stormpy.build_model_from_drn[stormpy.Interval](path)
    stormpy.io.export_to_umb(floats, tmp_path / "back.umb")
    for name in ("back.drn", "back.umb"):
        found = dx.analyze(dx.load(tmp_path / name).ask(until=[1, 2]))
        assert found.total_bounds == dx.analyze(mdp.ask(until=[1, 2])).total_bounds
