"""Reading JANI. None of this needs stormpy."""

import json
import math
from fractions import Fraction as F

import pytest

import drlexact as dx


def op(left, symbol, right):
    return {"op": symbol, "left": left, "right": right}


def bounded(name, high, start=0):
    kind = {"kind": "bounded", "base": "int", "lower-bound": 0, "upper-bound": high}
    return {"name": name, "type": kind, "initial-value": start}


def transient(name, start=0, kind="real"):
    return {"name": name, "type": kind, "transient": True, "initial-value": start}


def edge(*assignments, guard=True, **more):
    """One destination. An assignment is its target, its value and perhaps its index."""
    made = [dict(zip(("ref", "value", "index"), parts)) for parts in assignments]
    destinations = [{"location": "l", "assignments": made}]
    return {"location": "l", "guard": {"exp": guard}, "destinations": destinations, **more}


def automaton(name, *edges, **more):
    return {
        "name": name,
        "locations": [{"name": "l"}],
        "initial-locations": ["l"],
        "edges": edges,
        **more,
    }


def model(variables, *automata, syncs=(), **more):
    system = {
        "elements": [{"automaton": part["name"]} for part in automata],
        "syncs": [{"synchronise": vector, "result": "a"} for vector in syncs],
    }
    head = {"jani-version": 1, "name": "m", "type": "mdp", "actions": [{"name": "a"}]}
    return {**head, "variables": variables, "automata": automata, "system": system, **more}


@pytest.fixture
def jani(write):
    return lambda document, **options: dx.load(write("m.jani", json.dumps(document)), **options)


def paying(start):
    """A step pays 8 with probability 1/4, and otherwise the variable's initial value."""
    step = edge(("x", 1), ("pay", 8))
    step["destinations"][0]["probability"] = {"exp": 0.25}
    step["destinations"].append({"location": "l", "probability": {"exp": 0.75}})
    return model([bounded("x", 1), transient("pay", start)], automaton("m", step))


def asking(document, query, **filtered):
    expression = {"op": "filter", "fun": "values", "states": {"op": "initial"}, "values": query}
    return document | {"properties": [{"name": "p", "expression": expression | filtered}]}


def test_a_transient_variable_has_its_default_where_it_is_not_assigned(jani):
    assert dx.analyze(jani(paying(4))).initial_gain == 5


def test_floats_are_read_by_the_number_rules(jani):
    step = edge()
    step["destinations"] = [
        {**edge(("x", k), ("pay", k / 3))["destinations"][0], "probability": {"exp": 1 / 3}}
        for k in range(3)
    ]
    mdp = jani(model([bounded("x", 2), transient("pay")], automaton("m", step)))
    assert dx.analyze(mdp).initial_gain == F(1, 3)


def test_locations_local_variables_and_labels(jani):
    step = edge(("v", 1))
    step["destinations"][0]["location"] = "k"
    values = [{"ref": "there", "value": True}, {"ref": "pay", "value": op("v", "+", 2)}]
    locations = [{"name": "l"}, {"name": "k", "transient-values": values}]
    part = automaton("m", step, variables=[bounded("v", 1)], locations=locations)
    document = model([transient("there", False, "bool"), transient("pay", 7)], part)
    mdp = jani(document)
    assert dx.analyze(mdp).gain == {"_loc_m=0,m_v=0": 3, "_loc_m=1,m_v=1": 3}
    assert mdp.reward(mdp.initial, "0") == 7
    assert dx.analyze(jani(document, reach='"there" & m_v=1 & pay=3')).initial_gain == 1


def test_automata_pass_a_value_in_the_order_of_the_indices(jani):
    sender = automaton("s", edge(("x", 2), ("wire", op("x", "+", 1)), action="a"))
    receiver = automaton("r", edge(("y", op("wire", "+", "x"), 1), action="a"))
    variables = [bounded("x", 2), bounded("y", 5), transient("wire", 0, "int")]
    mdp = jani(model(variables, sender, receiver, syncs=[["a", "a"]]))
    assert list(mdp.states) == ["x=0,y=0", "x=2,y=3", "x=2,y=5"]
    assert [mdp.reward(state, "a") for state in mdp.states] == [1, 3, 3]


def test_a_reward_outlasts_later_assignments(jani):
    step = edge(("pay", 3), ("x", 1, 1))
    mdp = jani(model([bounded("x", 1), transient("pay")], automaton("m", step)))
    assert dx.analyze(mdp).initial_gain == 3


def test_two_values_for_one_variable_are_refused(jani):
    parts = [automaton(name, edge(("x", k), action="a")) for k, name in enumerate("sr")]
    with pytest.raises(dx.InputError, match="in state x=0: one step assigns two values to x"):
        jani(model([bounded("x", 1)], *parts, syncs=[["a", "a"]]), goal="x=0")


def test_arrays_and_functions(jani):
    zeros = {"op": "ac", "var": "k", "length": 2, "exp": "k"}
    cells = {
        "name": "c",
        "type": {"kind": "array", "base": bounded("", 9)["type"]},
        "initial-value": zeros,
    }
    cell = {"op": "aa", "exp": "c", "index": "i"}
    triple = {"name": "f", "type": "int", "parameters": [{"name": "i", "type": "int"}]}
    triple["body"] = op(op("i", "+", 1), "*", 3)

    def document(bound):
        call = {"op": "call", "function": "f", "args": [cell]}
        step = edge((cell, call), ("i", op("i", "+", 1)), guard=op("i", "<", bound))
        return model([cells, bounded("i", 3)], automaton("m", step), functions=[triple])

    assert jani(document(2), goal="i=2").states[-1] == "c_at_0=3,c_at_1=6,i=2"
    with pytest.raises(dx.InputError, match="i=2: an index lies outside its array"):
        jani(document(3), goal="i=2")


def test_an_array_is_as_long_as_its_longest_value(jani):
    def listing(*elements):
        return {"op": "av", "elements": elements}

    cells = {"name": "c", "type": {"kind": "array", "base": bounded("", 3)["type"]}}
    first = {"op": "aa", "exp": "c", "index": 0}
    grow = edge(("c", listing(2, 3)), guard=op(first, "=", 1))
    part = automaton("m", grow, edge(("c", listing(3)), guard=op(first, "=", 2)))
    mdp = jani(model([cells | {"initial-value": listing(1)}], part), goal="init")
    assert mdp.states == ("c_at_0=1,c_at_1=0", "c_at_0=2,c_at_1=3", "c_at_0=3,c_at_1=0")
    assert len(jani(model([cells | {"initial-value": None}], part), goal="init").states) == 16


def test_an_edge_reads_a_transient_variable_that_a_location_sets(jani):
    def states(step):
        locations = [{"name": "l", "transient-values": [{"ref": "t", "value": 1}]}]
        part = automaton("m", step, locations=locations)
        return jani(model([bounded("x", 3), transient("t", 2, "int")], part), goal="init").states

    assert states(edge(("x", "t"), guard=op("t", ">", 0))) == ("x=0", "x=2")
    with pytest.raises(dx.InputError, match="x=0: it reads t, and tools differ"):
        states(edge(("x", 1), guard=op("t", "=", 1)))


def test_an_action_that_the_syncs_leave_out_is_never_taken(jani):
    document = model([bounded("x", 1)], automaton("m", edge(("x", 1), action="a")))
    mdp = jani(document, goal="init")
    assert mdp.states == ("x=0",) and "has their action: 'a'" in str(mdp.notes[0])
    del document["system"]["syncs"]
    assert jani(document, goal="init").states == ("x=0", "x=1")


def test_only_automata_that_affect_each_other_are_multiplied_out(jani):
    def counter(name):
        steps = (edge(("v", (k + 1) % 30), guard=op("v", "=", k), action="a") for k in range(30))
        return automaton(name, *steps, variables=[bounded("v", 29)])

    sender = automaton("s", edge(("wire", 2), action="a"))
    receiver = automaton("r", edge(("x", "wire", 1), action="a"))
    variables = [bounded("x", 2), transient("wire", 0, "int")]
    mdp = jani(model(variables, *map(counter, "bcde"), sender, receiver, syncs=[["a"] * 6]))
    assert (len(mdp.states), mdp.states[-1]) == (31, "b_v=0,c_v=0,d_v=0,e_v=0,x=2")


@pytest.mark.parametrize(
    ("guard", "last"),
    [
        (op("x", "<", {"constant": "e"}), 3),
        (op("x", "<", {"constant": "π"}), 4),
        (op({"op": "sin", "exp": "x"}, "≥", 0), 4),
        (op({"op": "cos", "exp": "x"}, "=", 1), 1),
        (op(op("x", "%", 1.5), "<", 1), 1),
        (op(op(op(1, "+", op("x", "*", 1e-30)), "pow", 0.5), "≤", 1), 1),
    ],
)
def test_guards_on_real_numbers(jani, guard, last):
    part = automaton("m", edge(("x", op("x", "+", 1)), guard=guard))
    assert jani(model([bounded("x", 9)], part), goal="init").states[-1] == f"x={last}"


def test_a_long_conjunction_is_no_nesting(write):
    guard = '{"op":"∧","left":' * 3000 + "true" + ',"right":{"op":"<","left":"x","right":1}}' * 3000
    text = json.dumps(model([bounded("x", 1)], automaton("m", edge(("x", 1), guard="GUARD"))))
    assert len(dx.load(write("m.jani", text.replace('"GUARD"', guard)), goal="x=1").states) == 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"mdp"', '"ctmc"', "continuous-time"),
        ('"jani-version"', '"version"', "is this a JANI file"),
        ('"value": 1}', '"value": 2}', "edge 1: in state x=0: an update sets x to 2"),
        ('"ref": "pay"', '"ref": "pai"', "did you mean 'pay'"),
        ('"exp": 0.25', '"exp": {"op": "tan", "exp": 1}', "the operator 'tan'"),
        ('"exp": 0.25', '"exp": {"constant": "e"}', "irrational"),
        ('"exp": 0.25', '"exp": 0.5', "sum to 5/4"),
        ('"exp": true', '"exp": null', "expected a value as 'exp'"),
        ('"transient": true', '"transient": false', "real variable"),
        ('"initial-locations": ["l"]', '"initial-locations": ["k"]', "unknown location 'k'"),
        ('"edges": [', '"edges": [3, ', "expected objects in 'edges'"),
    ],
)
def test_refusals(write, old, new, cause):
    with pytest.raises(dx.InputError, match=cause):
        dx.load(write("m.jani", json.dumps(paying(0)).replace(old, new)))


GOAL = op("x", "=", 1)
EVENTUALLY = {"op": "Pmax", "exp": {"op": "F", "exp": GOAL}}
TOTAL = {"op": "Emin", "exp": "pay", "reach": GOAL, "accumulate": ["steps"]}
PAID = {"exp": "pay", "accumulate": ["steps"]}


def reaching(**bounds):
    return {"op": "Pmax", "exp": {"op": "U", "left": True, "right": GOAL, **bounds}}


@pytest.mark.parametrize(
    ("query", "filtered", "value"),
    [
        (op(EVENTUALLY, "≥", 1), {"fun": "∀"}, True),
        (op(1, ">", EVENTUALLY), {}, False),
        (op(TOTAL, "=", 0), {"fun": "count", "states": True}, 1),
        (TOTAL, {"fun": "avg", "states": True}, 10),
        (reaching(**{"step-bounds": {"upper": 2}}), {}, F(7, 16)),
        (reaching(**{"step-bounds": {"upper": 2, "upper-exclusive": True}}), {}, F(1, 4)),
        (reaching(**{"step-bounds": {"lower": 2, "upper": 2}}), {}, F(7, 16)),
        (reaching(**{"reward-bounds": [PAID | {"bounds": {"upper": 12}}]}), {}, F(7, 16)),
        (reaching(**{"reward-bounds": [PAID | {"exp": 1, "bounds": {"upper": 1}}]}), {}, F(1, 4)),
        ({"op": "Emax", **PAID, "step-instant": 3}, {}, 15),
        ({"op": "Emax", **PAID, "reward-instants": [PAID | {"exp": 1, "instant": 2}]}, {}, 10),
        ({"op": "Emax", **PAID}, {}, math.inf),
        ({"op": "Emax", "exp": "x", "step-instant": 2}, {}, F(7, 16)),
    ],
)
def test_what_check_answers(write, query, filtered, value):
    document = asking(paying(4), query, **filtered)
    assert dx.check(write("m.jani", json.dumps(document)))["p"].value == value


@pytest.mark.parametrize(
    ("query", "key", "value"),
    [
        (EVENTUALLY, "initial_gain", 1),
        ({"op": "Pmin", "exp": {"op": "G", "exp": op("x", "=", 0)}}, "initial_gain", 0),
        (TOTAL, "initial_total", 20),
        (TOTAL | {"accumulate": ["exit"]}, "initial_total", 16),
        (TOTAL | {"accumulate": ["steps", "exit"]}, "initial_total", 36),
        (TOTAL | {"exp": op("pay", "*", "pay")}, "initial_total", 112),
        (TOTAL | {"exp": 1}, "initial_total", 4),
        ({"op": "Smax", "exp": GOAL}, "initial_gain", 1),
        ({"op": "Smin", "exp": "pay", "accumulate": ["steps"]}, "initial_gain", 5),
    ],
)
def test_properties(jani, query, key, value):
    assert getattr(dx.analyze(jani(asking(paying(4), query), property="p")), key) == value


@pytest.mark.parametrize(
    ("query", "filtered", "cause"),
    [
        (EVENTUALLY, {"fun": "count"}, "needs a comparison"),
        (op(EVENTUALLY, "+", 1), {}, "not one P, E or S"),
        (reaching(**{"time-bounds": {"upper": 2}}), {}, "no time passes"),
        ({"op": "Pmax", "exp": {"op": "F", "exp": op(EVENTUALLY, ">", 0)}}, {}, "nested"),
        ({"op": "Pmax", "exp": {"op": "F", "exp": {"op": "G", "exp": GOAL}}}, {}, "LTL"),
        (TOTAL | {"step-instant": 3}, {}, "both a goal and an instant"),
        (TOTAL | {"accumulate": ["step"]}, {}, "did you mean 'steps'"),
        (TOTAL | {"exp": "x"}, {}, "before the step or after"),
        (TOTAL | {"accumulate": []}, {}, "accumulates nothing"),
    ],
)
def test_other_properties_are_refused_by_name(jani, query, filtered, cause):
    with pytest.raises(dx.InputError, match=f"property 'p': .*{cause}"):
        jani(asking(paying(4), query, **filtered), property="p")


def alternating():
    """The two steps pay 4 and 2, and the location 10."""
    edges = [edge(("x", 1 - x), ("pay", 4 - 2 * x), guard=op("x", "=", x)) for x in (0, 1)]
    location = {"name": "l", "transient-values": [{"ref": "pay", "value": 10}]}
    return model([bounded("x", 1), transient("pay")], automaton("m", *edges, locations=[location]))


@pytest.mark.parametrize(
    ("kinds", "gain"),
    [(None, 13), (["exit"], 10), (["steps"], 3), (["steps", "time"], 3), (["time"], 0)],
)
def test_what_a_long_run_average_accumulates(jani, kinds, gain):
    query = {"op": "Smax", "exp": "pay"} | ({"accumulate": kinds} if kinds else {})
    assert dx.analyze(jani(asking(alternating(), query), property="p")).initial_gain == gain


@pytest.mark.parametrize(("states", "chance"), [("deadlock", 1), ("initial", 0)])
def test_a_set_of_states_can_stand_inside_an_expression(jani, states, chance):
    document = model([bounded("x", 1)], automaton("m", edge(("x", 1), guard=op("x", "=", 0))))
    query = {"op": "Pmax", "exp": {"op": "F", "exp": op({"op": states}, "∧", op("x", "=", 1))}}
    assert dx.analyze(jani(asking(document, query), property="p")).initial_gain == chance


def test_a_feature_that_may_change_the_meaning_is_refused(jani):
    with pytest.raises(dx.InputError, match="feature 'x-magic'"):
        jani(paying(0) | {"features": ["arrays", "x-magic"]})
    with pytest.raises(dx.InputError, match=r"edge 1: .*'edge-priorities'"):
        jani(model([], automaton("m", edge(priority={"exp": 1}))))


def test_a_long_run_average_of_a_state_variable_must_say_what_it_accumulates(jani):
    """Storm counts such a value more than once, and a constant twice."""
    query = {"op": "Smax", "exp": "x"}
    with pytest.raises(dx.InputError, match="accumulate only 'exit'"):
        jani(asking(alternating(), query), property="p")
    for asked, gain in ((query | {"accumulate": ["exit"]}, 0.5), (query | {"exp": 1}, 2)):
        assert dx.analyze(jani(asking(alternating(), asked), property="p")).initial_gain == gain
