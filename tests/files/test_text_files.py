"""Native, DRN, PRISM explicit and CSV files, as people write them."""

from fractions import Fraction as F

import pytest

import drlexact as dx

HEADER = "state,action,next_state,probability,reward\n"
DRN = "@type: MDP\n@parameters\n\n@reward_models\n{}\n@nr_states\n{}\n@model\n"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{k + 1}: &a{k + 1} [*a{k}, *a{k}]\n" for k in range(40))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "m.yaml",
            "---\nInitial: s\nrewards: {x: 2500}\nadvisor:\nabsorbing: [x, y]\n"
            "transitions: {s: {go: {<<: {x: 1/4}, y: .75}}}",
        ),
        (
            "m.JSON",
            '\ufeff{"rewards": {"x": 2.5E3}, "absorbing": ["x", "y"],\r\n'
            '"transitions": {"s": {"go": {"x": 0.25, "y": "3/4"}}}}',
        ),
        ("m.csv", HEADER + 's,go,x,25%,\ns,go,y,75%,\n\nx,on,x,1,"2,503.00"\ny,on,y,1,(1)\n'),
        (
            "m.csv",
            "sep=;\nFrom;Action;To;Prob;Reward;Note\ns;go;x;0,25;0;a\nx;on;x;1;2.500;\ns;go;y;0,75;0;\ny;on;y;1;0;",
        ),
        (
            "m.tsv",
            "A title\r\n\r\n\treward\tp\tnext state\taction\tstate\r\n"
            "\t0\t1/4\tx\tgo\ts\r\n\t0\t3/4\ty\tgo\ts\r\n\t2500\t1\tx\ton\tx\r\n\t0\t1\ty\ton\ty",
        ),
        (
            "m.drn",
            "@placeholders\n$0 : 1/4\n"
            + DRN.format("r", 3)
            + "state 0 init\n action go\n  1:$0\n\n  2 : 0.75\n"
            'state 1 [2000] "a b"\n action 0 [500]\n 1 : 1\n// end\nstate 2\n action 0\n 2 : 1',
        ),
    ],
)
def test_spellings_of_one_model(write, name, text):
    assert dx.analyze(dx.load(write(name, text))).initial_gain == 625


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.json", '{"transitions": {"s": {"a": "s",\n"a": "s"}}}', "line 2: 'a' is given twice"),
        ("m.json", '{"transitions": {"s": {"a"', "cut off"),
        ("m.json", "[" * 100_000, "nested"),
        ("m.json", '{"version": 2, "transitions": {}}', "reads version 1"),
        ("m.json", "{}".encode("utf-16"), "UTF-8"),
        ("m.yaml", "a: " + "[" * 100_000, "nest"),
        ("m.yaml", LAUGHS, "aliases"),
        ("m.yaml", "transitions: &a {s: *a}", "unknown anchor"),
        ("m.yaml", "states: [s, t]\ntransitions: {s: {a: t}}", "state 't' has no actions"),
        ("m.yaml", "transitions: {s: {a: !!python/object/apply:os.getcwd []}}", "no next state"),
        ("m.csv", HEADER + "s,a,s,01-Mar,0", "line 2, probability: '01-Mar' is a date"),
        ("m.csv", HEADER + "s,a,s,1,0,5", "more cells than columns"),
        ("m.csv", HEADER + 's,a,s,1,"1,234"', "decimals or thousands"),
        (
            "m.csv",
            HEADER + "start,a,strat,1,0",
            "line 2: unknown next state 'strat'; did you mean 'start'",
        ),
        ("m.csv", "world," + HEADER + "w1,s,a,s,1,0\nw2,s,a,s,1,0", "unknown column 'world'"),
        ("m.csv", "state,action,probability\ns,a,1", "no column 'next_state'"),
        ("m.drn", DRN.format("", 10**15) + "state 0\n action 0\n 0 : 1", "but 1 follow"),
        (
            "m.drn",
            DRN.format("r", 1) + "state 0 [1]\n action 0\n 5 : 1",
            "line 10, state '0', action '0': there is no state 5",
        ),
        ("m.drn", DRN.format("a b", 1) + "state 0 [1, 2]\n action 0\n 0 : 1", "`reward`: 'a', 'b'"),
        ("m.drn", DRN.format("r", 1) + "state 0\n action a[2]\n 0 : 1", "or part of a name"),
        ("m.drn.gz", b"\x1f\x8b\x08", "cannot unpack"),
        ("m.tra", "1 1\n- 4 -\n0 0 1", "no state 4"),
        ("m.drn", "@type: CTMC\n@model", "continuous-time"),
        ("m.drn", "@type: POMDP\n@model", "POMDP"),
        ("m.tra", "mdp\n0 0 0 1", "export DRN"),
        ("m.tra", "999999999999 1\n0 0 1", "claims 999,999,999,999 states"),
        ("m.tra", "2 3\n0 1 1\n1 1 1", "cut off"),
        ("m.tra", "1 1\n0 0 [0.8, 0.9]", "hold no distribution"),
        ("m.tra", "1 1 2\n0 0 0 0.5 a\n0 0 0 0.5 b", "two action names"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(write, name, text, cause):
    with pytest.raises(dx.InputError) as refusal:
        dx.analyze(dx.load(path := write(name, text)))
    assert str(refusal.value).startswith(f"{path}: ") and cause in str(refusal.value)


def test_prism_files_are_found_beside_the_transitions(write):
    model = write(
        "m.tra", "# Transitions (MDP)\n3 3 4\n1 0 0 0.25 go\n1 0 2 0.75 go\n1 1 1 1 go\n0 0 0 1\n"
    )
    write("m.sta", "(x,done)\n0:(0,true)\n1:(1,false)\n2:(2,true)\n")
    write("m.lab", '0="init" 1="won"\n1: 0\n2: 1\n')
    write("m1.srew", '# Reward structure "time"\n3 1\n0 8\n')
    write("m1.trew", "3 3 1\n0 0 0 4\n")
    write("m2.srew", "1 1/2\n")
    mdp = dx.load(model, reward="time")
    assert (mdp.initial, mdp.actions_at(mdp.initial)) == ("x=1,done=false", ("go", "go#2"))
    assert "self-loop" in mdp.notes[0]
    gains = [
        dx.analyze(dx.load(model, **how)).initial_gain
        for how in ({"reward": "time"}, {"reward": "2"}, {"goal": "won"})
    ]
    assert gains == [3, F(1, 2), F(3, 4)]


def test_a_prism_chain_needs_no_header(write):
    assert dx.analyze(dx.load(write("m.tra", "0 1 0.5\n0 2 0.5"), goal=2)).initial_gain == F(1, 2)


def test_prism_reward_files_go_by_their_names(write):
    model = write("m.tra", "1 1\n0 0 1")
    write("m.srew", '# Reward structure "time"\n0 3')
    write("m.trew", '# Reward structure "energy"\n0 0 10')
    assert [dx.load(model, reward=name).reward(0, 0) for name in ("time", "energy")] == [3, 10]
    write("m.trew", '# Reward structure "energy"\n0 0 0 10')
    with pytest.raises(dx.InputError, match="line 2: expected `state target reward`"):
        dx.load(model, reward="energy")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("S1,go,s1,1,1\ns1,wait,s1,1,0\n", "line 2: nothing leads to the state 'S1'"),
        ("up.,go,up,1,1\nup,wait,up,1,0\n", "did you mean 'up'"),
        ("a,go,b,1,1\nb,go,b,1", "line 3: cells are missing"),
        ("a,go,a,1/2,1\na,go,a,1/2,one\n", "line 3, state 'a', action 'go', reward"),
    ],
)
def test_slips_in_a_table(write, text, cause):
    with pytest.raises(dx.InputError, match=cause):
        dx.load(write("m.csv", HEADER + text))


def test_what_pandas_and_yaml_dump_write(write):
    mdp = dx.load(write("m.csv", "," + HEADER + "0,s,a,s,0.5,1\n1,s,a,s,0.5,3\n2,s,b,s,1,0\n"))
    assert mdp.reward("s", "a") == 2 and not mdp.notes
    assert dx.load_advisor(write("a.csv", ",state,action,note\n0,s,b,why not\n"), mdp) == {
        "s": {"b": 1}
    }
    text = "initial: null\nabsorbing: null\nadvisor: ~\ntransitions: {s: {a: s}}"
    assert dx.load(write("m.yaml", text)).states == ("s",)


def test_constants_apply_to_the_advisors_file(write):
    model = write("m.yaml", "ranges: {p: [0, 1]}\ntransitions: {s: {a: s, b: s}}\nrewards: {s: p}")
    advisor = write("a.yaml", "s: {a: p, b: 1 - p}")
    assert dx.load(model, constants="p=1/4", advisor=advisor).advisor["s"]["b"] == F(3, 4)
