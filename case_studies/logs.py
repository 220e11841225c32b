"""From a log of FrozenLake to an audited policy, and how verdicts grow with the data."""

from collections import Counter, defaultdict
from math import ceil, floor

import gymnasium as gym
import numpy as np
from study import options

import drlexact as dx

figure_path, is_quick = options(__file__)
SIZES = [300, 1000, 3000] if is_quick else [300, 1000, 3000, 10_000, 30_000, 100_000]
EXPERT = [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]

# The operator follows the expert, but acts at random in one step of four.
env, rng, log, lengths = gym.make("FrozenLake-v1"), np.random.default_rng(0), [], {}
env.reset(seed=0)
for episode in range(1, SIZES[-1] + 1):
    (state, _), ended, cut = env.reset(), False, False
    while not (ended or cut):
        action = int(rng.integers(4)) if rng.random() < 1 / 4 else EXPERT[state]
        after, reward, ended, cut, _ = env.step(action)
        log.append((state, action, reward, after, ended, cut))
        state = after
    lengths[episode] = len(log)

# The true model is used only to check the verdicts.
lake = dx.load("gym:FrozenLake-v1", reach=15)


def pairs(by_state):
    return {(state, action) for state, actions in by_state.items() for action in actions}


def taken_as_exact(records):
    counts = defaultdict(lambda: defaultdict(Counter))
    for state, action, _, after, *_ in records:
        counts[state][action][after] += 1
    return dx.MDP(counts, initial=0, absorbing=[5, 7, 11, 12, 15], normalize=True, reach=15)


def between(bounds):
    return f"{floor(bounds.lower * 100) / 100:.2f} to {ceil(bounds.upper * 100) / 100:.2f}"


true_traps, series = pairs(dx.traps(lake).trap_actions), defaultdict(list)
print(f"Of the 44 pairs, {len(true_traps)} are traps. The best chance of the goal is 0.82.")
print("episodes   traps proved (false)          frequencies   best chance,")
print("           by default   support seen     as exact      support seen")
for size in SIZES:
    records = log[: lengths[size]]
    models = {
        "proved by default": dx.from_samples(records, reach=15),
        "proved with support seen": dx.from_samples(records, reach=15, support="seen"),
        "frequencies taken as exact": taken_as_exact(records),
    }
    cells = []
    for name, mdp in models.items():
        claimed = pairs(dx.traps(mdp).trap_actions)
        series[name].append((len(claimed & true_traps), len(claimed - true_traps)))
        cells.append(f"{len(claimed)} ({len(claimed - true_traps)})")
    best = between(dx.analyze(models["proved with support seen"]).initial_gain_bounds)
    print(f"{size:>8,}   {cells[0]:<13}{cells[1]:<17}{cells[2]:<14}{best}")

for size in sorted({3000, SIZES[-1]}):
    mdp = dx.from_samples(log[: lengths[size]], reach=15, support="seen")
    audit, learned = dx.check_sanity(mdp), dict(dx.analyze(mdp).policy)
    print(f"From {size:,} episodes, with support seen:")
    print(f"  the operator is sane: {audit.sane}, with {len(audit.violations)} violations")
    print(f"  it reaches the goal with probability {between(dx.risk(mdp).gain_bounds)}")
    on_the_lake = dx.risk(lake, learned).gain
    print(
        f"  the policy learned from the log: {between(dx.risk(mdp, learned).gain_bounds)} "
        f"(in truth {float(on_the_lake):.2f})"
    )
    wanted = ", ".join(f"{pair.state}/{pair.action}" for pair in dx.collect(mdp).pairs[:3])
    print(f"  sample next, as state/action: {wanted}")


def draw(figure):
    true, false = figure.subplots(1, 2, sharex=True, sharey=True)
    for (name, counts), colour, marker in zip(
        series.items(), ("#0072B2", "#009E73", "#D55E00"), "os^"
    ):
        for axes, values in zip((true, false), zip(*counts)):
            axes.plot(SIZES, values, marker=marker, color=colour, label=name, fillstyle="none")
    true.axhline(len(true_traps), color="grey", linestyle=":")
    true.set(xscale="log", xlabel="episodes in the log", ylabel="actions", title="True traps (29)")
    true.set_xticks(SIZES, [f"{size / 1000:g}k" for size in SIZES])
    true.minorticks_off()
    false.set(xlabel="episodes in the log", title="False traps")
    false.legend()


dx.Picture("Verdicts on FrozenLake against the amount of data", draw).save(figure_path)
