"""Logs of transitions in all their shapes, and the models that they give."""

import json
import pickle
from collections import Counter, namedtuple
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest

import drlexact as dx
from drlexact.inputs import streams

# Episodes of (state, action, reward, next state, done), in which 2 wins and 3 loses.
EPISODES = (
    [[(0, 0, 0, 1, False), (1, 0, 1, 2, True)]] * 60
    + [[(0, 0, 0, 1, False), (1, 0, 0, 3, True)]] * 5
    + [[(0, 1, 0, 3, True)]] * 40
)
STEPS = [step for episode in EPISODES for step in episode]
FRAME = pd.DataFrame(STEPS, columns=["s", "a", "r", "sp", "done"])
LIBRARY = ["observations", "actions", "rewards", "next_observations", "terminals"]
MODEL = dx.from_samples(STEPS)
ENDS = {"reach": 2, "avoid": 3}


def written(tmp_path, text, name="log.csv"):
    (path := tmp_path / name).write_text(text)
    return path


def test_the_nominal_model_has_the_frequencies():
    assert MODEL.transition(1, 0) == {"2": F(12, 13), "3": F(1, 13)}
    assert MODEL.advisor[0] == {"0": F(13, 21), "1": F(8, 21)}
    assert (MODEL.initial, MODEL.labels["end"], MODEL.reward(1, 0)) == ("0", ["2", "3"], F(12, 13))
    assert pickle.loads(pickle.dumps(MODEL)) == MODEL != dx.from_samples(STEPS, confidence="0.9")


@pytest.mark.parametrize(
    "records",
    [
        iter(STEPS),
        FRAME,
        FRAME.astype({"s": str, "sp": float, "a": "category", "done": int}).set_index("s"),
        FRAME.value_counts().reset_index(),
        FRAME.to_dict("records"),
        FRAME.to_records(index=False),
        np.array(STEPS, dtype=float),
        dict(zip(LIBRARY, map(np.array, zip(*STEPS)))),
        [(*step, False) for step in STEPS],
        [
            namedtuple("T", "state action next_state reward done")(s, a, t, r, d)
            for s, a, r, t, d in STEPS
        ],
    ],
    ids=lambda records: type(records).__name__,
)
def test_every_python_shape_gives_the_same_model(records):
    assert dx.from_samples(records, initial=0) == MODEL


def test_counts_in_every_shape():
    moves = [(s, a, t) for s, a, _, t, _ in STEPS]
    array, nested = np.zeros((2, 4, 4), dtype=int), {}
    for (s, a, t), n in Counter(moves).items():
        array[a, s, t] = nested.setdefault(s, {}).setdefault(a, {})[t] = n
    model = dx.from_samples(moves, **ENDS)
    for counts in (Counter(moves), nested, array, array.tolist(), list(array)):
        assert dx.from_samples(counts, **ENDS) == model
    assert dx.from_samples(array.swapaxes(0, 1), axes="sat", **ENDS) == model
    with pytest.raises(dx.InputError, match="does not fit"):
        dx.from_samples(array.swapaxes(0, 1))
    with pytest.raises(dx.InputError, match=r"N\[0, 1, 3\], count: .*whole number"):
        dx.from_samples(array / 2)


def test_every_file_gives_the_same_model(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_CHUNK_BYTES", 200)
    table = FRAME.to_csv(index=False)
    np.savez(tmp_path / "log.npz", **dict(zip(LIBRARY, map(np.array, zip(*STEPS)))))
    FRAME.to_csv(tmp_path / "log.csv.gz")
    untidy = "Trial 7\n" + table.replace(",", "; ").replace("True\n", "TRUE\n\n# end\n")
    paths = [
        written(tmp_path, table),
        written(tmp_path, untidy, "untidy.csv"),
        written(tmp_path, FRAME.to_json(orient="records", lines=True), "log.jsonl"),
        written(tmp_path, "\n".join(map(json.dumps, STEPS)), "lists.jsonl"),
        tmp_path / "log.npz",
        tmp_path / "log.csv.gz",
    ]
    for source in (*paths, FRAME):
        assert dx.load(source) == MODEL
    bare = written(tmp_path, table.partition("\n")[2], "bare.csv")
    assert dx.load(bare, columns="s,a,r,sp,done") == MODEL
    with pytest.raises(dx.InputError, match=f"line {len(STEPS) + 2}, done: expected true"):
        dx.load(written(tmp_path, table + "0,1,0,3,perhaps\n"))


def test_the_next_state_is_that_of_the_next_record():
    rows = []
    for number, episode in enumerate(EPISODES):
        rows += [(number, s, a, r) for s, a, r, _, _ in episode] + [
            (number, episode[-1][3], None, None)
        ]
    frame = pd.DataFrame(rows, columns=["episode", "state", "action", "reward"])
    assert (
        dx.traps(dx.from_samples(frame, **ENDS)).loss_bounds
        == dx.traps(MODEL.ask(**ENDS)).loss_bounds
    )
    with pytest.raises(dx.InputError, match="did this episode end"):
        dx.from_samples(frame.dropna())
    with pytest.raises(dx.InputError, match="together and in order"):
        dx.from_samples(frame.sort_values("state"))
    held = dx.from_samples(FRAME.drop(columns="sp"), terminal="hold")
    assert dx.analyze(held).initial_gain == F(12, 13)


def test_a_time_limit_is_no_end():
    steps = [("s", "a", 1, "s", False, False), ("s", "a", 1, "s", False, True)] * 20
    assert dx.from_samples(steps).states == ("s",)
    both = [
        {"s": "s", "a": "a", "r": 1, "sp": "s", "done": cut, "timeouts": cut} for *_, cut in steps
    ]
    assert dx.from_samples(both) == dx.from_samples(steps)
    assert any(
        "time limits" in note for note in dx.from_samples([s[:4] + s[5:] for s in steps]).notes
    )


def test_ends_at_a_time_limit_are_left_out_with_the_steps_that_it_hides():
    # Each step ends the episode with probability 1/2, and the second one is the last.
    ended, on, cut = (0, 0, True, False), (0, 0, False, False), (0, 0, False, True)
    rows = [ended, ended, on, ended, on, cut] * 10
    frame = pd.DataFrame(rows, columns=["observations", "actions", "terminals", "timeouts"])
    assert dx.from_samples(frame).transition(0, 0) == {"0": F(1, 2), "end": F(1, 2)}


@pytest.mark.parametrize("support", ["open", "seen"])
def test_steps_that_are_cut_off_at_any_time_do_not_make_ends_look_likely(support):
    # A step ends the episode, with a reward, with probability 1/5. Half of the others are cut off.
    rng = np.random.default_rng(0)
    ends, cuts = rng.random(20_000) < 1 / 5, rng.random(20_000) < 1 / 2
    log = {"s": 0 * ends, "a": 0 * ends, "r": 1 * ends, "done": ends, "timeouts": cuts & ~ends}
    mdp = dx.from_samples(log, support=support, reward_range=(0, 1))
    assert mdp.transition(0, 0)["end"] > 0.3
    for question in ({"reach": "end"}, {}):
        found = dx.analyze(mdp.ask(**question, within=1))
        bounds = found.initial_gain_bounds if question else found.initial_total_bounds
        assert 0.18 < bounds.lower < 1 / 5 < bounds.upper < 0.65


@pytest.mark.parametrize("terminal", [None, "hold", "restart"])
@pytest.mark.parametrize("question", [{"reach": 2}, {"avoid": 1}, {"until": "end"}])
def test_asking_later_gives_what_loading_with_the_question_does(terminal, question):
    steps = STEPS + [(0, 1, 0, 1, True)] * 20  # Other episodes go on in that state.
    at_once = dx.from_samples(steps, terminal=terminal, **question)
    later = pickle.loads(pickle.dumps(dx.from_samples(steps, terminal=terminal))).ask(**question)
    assert later == at_once and later.advisor.is_recorded
    assert dx.check_sanity(later).to_json() == dx.check_sanity(at_once).to_json()


def test_a_limit_on_rewards_needs_more_than_their_means():
    steps = [("s", "a", reward, "win") for reward in (0, 2)] * 50
    with pytest.raises(dx.InputError, match="estimates of their means"):
        dx.from_samples(steps, reward_range=(0, 2), reach="win", within={"reward": 1})


def test_a_policy_from_another_log_is_not_saved_as_the_recorded_one(tmp_path):
    other = dx.from_samples(STEPS + [(0, 1, 0, 3, True)] * 99).advisor
    dx.save(MODEL.with_advisor(other), path := tmp_path / "model.json")
    assert dx.load(path).advisor == other != MODEL.advisor


def test_episodes_give_the_start_distribution_but_shuffled_records_do_not():
    steps = STEPS + [(1, 0, 1, 2, True)] * 35
    mdp = dx.from_samples(steps, **ENDS)
    assert mdp.transition(mdp.initial, "start") == {"0": F(3, 4), "1": F(1, 4)}
    assert dx.from_samples(sorted(steps)).initial == "0"
    with pytest.raises(dx.InputError, match="several states"):
        dx.from_samples(steps, terminal="restart")
    again = dx.from_samples(steps, terminal="restart", initial=0, support="seen")
    assert dx.analyze(again).initial_gain == F(95, 200)


@pytest.mark.parametrize("support", ["open", "seen"])
def test_a_state_that_is_never_left_has_an_unknown_future(support):
    log = {"s": {"go": {"fog": 500}, "stop": {"win": 250, "pit": 250}}}
    found = dx.analyze(dx.from_samples(log, reach="win", avoid="pit", support=support))
    assert found.gain_bounds["fog"] == dx.Enclosure(F(0), F(1))
    assert found.undecided["s"] == ["go", "stop"]
    assert found.to_json()["unknown_states"] == ["fog"] and "may follow: fog." in str(found)


def test_an_unseen_outcome_may_earn_what_no_seen_one_of_its_action_does():
    log = [("s", "a", 0, "s")] * 20
    total = dx.analyze(dx.from_samples(log, reward_range=(0, 1), within=1)).initial_total_bounds
    assert total.lower == 0 < 0.1 < total.upper < 0.5


def test_results_count_the_pairs_never_tried(cli, tmp_path):
    found = dx.traps(MODEL.ask(**ENDS))
    assert found.to_json()["untried_pairs"] == 1 and "1 state-action pair was never" in str(found)
    assert dx.collect(MODEL.ask(**ENDS)).untried == {"1": ["1"]}


def test_a_recorded_policy_can_be_proved_insane_but_never_sane():
    rare = [("s", "good", "win")] * 500 + [("s", "bad", "pit")] * 50
    assert dx.check_sanity(dx.from_samples(rare, reach="win", avoid="pit")).sane is False
    once = dx.from_samples([*rare[:500], rare[-1]], reach="win", avoid="pit", support="seen")
    assert [fault.action for fault in dx.check_sanity(once).violations] == ["bad"]
    good = dx.from_samples(rare[:500], reach="win", support="seen")
    assert dx.check_sanity(good).sane is None and dx.check_sanity(good, {"s": "good"}).sane is True
    assert dx.risk(good).gain_bounds.lower < 1 == dx.risk(good, {"s": "good"}).gain_bounds.lower
    with pytest.raises(dx.InputError, match="known only from samples"):
        dx.risk(good.ask(reach="win", within=3))


@pytest.mark.parametrize(("scale", "sane"), [(1, None), (100, False)])
def test_an_optimal_action_is_too_rare_only_if_its_bounds_say_so(scale, sane):
    log = {"s": {"go": {"win": 4 * scale}, "wait": {"s": 6 * scale}}}
    mdp = dx.from_samples(log, reach="win", support="seen")
    assert dx.check_sanity(mdp, epsilon="1/2").sane is sane


@pytest.mark.parametrize("suffix", ["json", "yaml", "drn", "tra"])
@pytest.mark.parametrize(
    "options", [ENDS, {"support": "seen"}, {"reward_range": (-1, 2), "minimize": True}]
)
def test_a_saved_model_keeps_its_intervals_and_confidence(tmp_path, suffix, options):
    mdp = dx.from_samples([*STEPS, (0, 2, 0, 7, False)], confidence="0.95", **options)
    dx.save(mdp, path := tmp_path / f"model.{suffix}")
    again = dx.load(path, literal=True)
    assert dx.traps(again).to_json() == dx.traps(mdp).to_json()
    assert dx.traps(again).confidence == F(19, 20)
    assert again.advisor.is_recorded and again.advisor == mdp.advisor
    assert dx.risk(again).gain_bounds == dx.risk(mdp).gain_bounds
    with pytest.raises(dx.InputError, match="cannot keep a model from samples"):
        dx.save(mdp, tmp_path / "model.csv")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("s,a,sp,prb\nx,a,y,0.5\nx,a,x,0.5\n", {}, "is the column 'prb' the count"),
        ("s,a,sp,count\nx,a,y,-1\n", {}, "line 2, count"),
        ("s,a,sp,count\nx,a,y,1e13\n", {}, "limit"),
        ("s,a,sp,count\nx,a,y,0\n", {}, "no records"),
        ("s,a,sp\nx,a,\nx,a,y\n", {}, "line 2: the next state is empty"),
        ("s,a,sp,count\nx,a,y,5\nTotal,,,5\n", {}, "line 3: the action is empty"),
        ("s,a,r,sp\nx,a,,y\n", {}, "line 2, reward"),
        ("s,a,r,sp\nx,a,nan,y\n", {}, "line 2, reward"),
        ("s,a,sp\nx,a,y\n", {"normalize": True}, "`normalize` does not apply"),
        ("s,a,sp\nx,a,y\n", {"terminal": "hold"}, "`terminal` does not apply"),
        ("s,a,sp\nx,a,y\n", {"reward_range": "0:1"}, "no rewards"),
        ("s,a,sp\nx,a,y\n", {"confidence": 1}, "below 1"),
        ("s,a,sp\nx,a,y\n", {"support": "all"}, "`support`"),
        ("s,a,sp,p\nx,a,x,1\n", {"confidence": "0.9"}, "`confidence` does not apply"),
    ],
)
def test_faults_are_named(tmp_path, text, options, message):
    with pytest.raises(dx.InputError, match=message):
        dx.load(written(tmp_path, text), **options)


def test_one_record_needs_no_line_end(tmp_path):
    assert dx.load(written(tmp_path, "state,action,next_state\nx,go,y")).states == ("x", "y")


def test_a_log_is_no_advisors_table(tmp_path):
    with pytest.raises(dx.InputError, match="this is a log"):
        dx.load_advisor(written(tmp_path, FRAME.to_csv(index=False)), MODEL)


def test_names_that_look_alike_get_a_note(tmp_path):
    notes = dx.load(written(tmp_path, "s,a,sp\nill,go,well\nILL,go.,well\n")).notes
    assert "'ill' and 'ILL' were read as two different states" in notes
    assert "'go' and 'go.' were read as two different actions" in notes


def test_tuples_in_another_order_must_say_so():
    swapped = [(s, a, t, 10 * r) for s, a, r, t, _ in [*STEPS, (2, 0, 0, 0, False)]]
    with pytest.raises(dx.InputError, match="give their order"):
        dx.from_samples(swapped)
    assert dx.from_samples(swapped, columns="s,a,sp,r").reward(1, 0) == F(120, 13)


def test_whole_weights_get_a_note_that_counts_are_samples(tmp_path):
    path = written(tmp_path, "s,a,sp,probability\nx,a,x,6\nx,a,y,4\n")
    assert any("count" in note for note in dx.load(path, reach="y", normalize=True).notes)
    assert dx.traps(dx.load(path, reach="y", columns="count=probability")).statistical


def test_advice_on_what_to_collect_narrows_the_bounds_sooner_than_even_sampling():
    # The first state's rare branch leads to many pairs that hardly matter.
    world = {"s": {"go": {"win": 0.49, "pit": 0.49, "x0": 0.02}}}
    world |= {f"x{k}": {"go": {"win": 0.4, "pit": 0.4, f"x{(k + 1) % 9}": 0.2}} for k in range(9)}

    def model(sizes):
        log = {(s, "go", t): round(p * sizes[s]) for s in world for t, p in world[s]["go"].items()}
        return dx.from_samples(log, reach="win", avoid="pit")

    first = dict.fromkeys(world, 200)
    best, *_ = dx.collect(model(first)).pairs
    assert best[:3] == ("s", "go", 200) and best.bounds_share > 0.9
    advised, even = (
        dx.analyze(model(sizes)).initial_gain_bounds
        for sizes in (first | {best.state: 2200}, dict.fromkeys(world, 400))
    )
    assert advised.upper - advised.lower < (even.upper - even.lower) * F(2, 3)
    with pytest.raises(dx.InputError, match="does not come from samples"):
        dx.collect(dx.load("example:two_doors"))
