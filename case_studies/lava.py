"""From a MiniGrid simulator to its traps, an audited advisor, and Q-learning under a budget."""

from collections import defaultdict

import gymnasium
import numpy as np
from study import options

import drlexact as dx

figure_file, is_quick = options(__file__)
BUDGET, EPISODES, LATE = "1/200", 8000, 3000


def place(env):
    return (*env.unwrapped.agent_pos, env.unwrapped.agent_dir)


gap = gymnasium.make("minigrid:MiniGrid-LavaGapS7-v0", agent_view_size=3)
mdp = dx.from_simulator(gap, place, seed=0, actions=[0, 1, 2], reach="goal", avoid="lava")
print(f"{len(mdp.states)} states. Forward is a trap in:", *dx.traps(mdp).trap_actions)

hasty = mdp.with_advisor(lambda state: {0: "1/10", 1: "1/10", 2: "4/5"})
careful = mdp.with_advisor(dx.repair(hasty, epsilon="1/20").advisor)
for name, model in (("hasty", hasty), ("repaired", careful)):
    sane, burns = dx.check_sanity(model).sane, dx.risk(model, bad="lava").bad_probability
    print(f"The {name} advisor: sane is {sane}; it ends in lava with probability {float(burns):.4}")


class Slippery(gymnasium.Wrapper):
    """One action in ten is replaced by a random one. The goal earns 1, and a step costs 1/100."""

    def step(self, action):
        if self.np_random.random() < 0.1:
            action = self.np_random.integers(3)
        seen, reward, ended, cut, info = self.env.step(action)
        return seen, (reward > 0) - 0.01, ended, cut, info


env = Slippery(gymnasium.make("MiniGrid-DistShift1-v0", agent_view_size=3, max_steps=1000))
world = dx.from_simulator(env, place, actions=[0, 1, 2], terminal="absorb")
arriving, earning = world.ask(reach="goal", avoid="lava"), world.ask(until=["goal", "lava"])
shields = {
    "strict shield": dx.shield(arriving),
    "budgeted shield": dx.shield(arriving, budget=BUDGET),
}
live = dx.traps(arriving).trap_actions
for name, shield in shields.items():
    count, risk = sum(len(shield.safe_actions[state]) for state in live), 1 - shield.guarantee
    best = dx.tradeoff(earning, bad="lava", at_most=risk).value
    print(
        f"{name}: {count} actions in {len(live)} states; the risk is at most {float(risk):.6f}, "
        f"where the best reward is {float(best):.4f}"
    )


def q_learning(env, allowed):
    """For each episode, whether it ended in lava, and its total reward."""
    rng, q, visits = np.random.default_rng(0), defaultdict(lambda: np.ones(3)), defaultdict(int)
    env.reset(seed=0)
    for episode in range(EPISODES):
        env.reset()
        ended = cut = False
        total, actions = 0, allowed(env)
        while not (ended or cut):
            state, explores = place(env), rng.random() < 0.2 * (1 - episode / EPISODES)
            action = rng.choice(actions) if explores else actions[q[state][actions].argmax()]
            _, reward, ended, cut, _ = env.step(action)
            total, actions = total + reward, allowed(env)
            visits[state, action] += 1
            target = reward if ended else reward + q[place(env)][actions].max()
            q[state][action] += (target - q[state][action]) / visits[state, action] ** 0.6
        yield ended and reward < 0, total


runs = {}
if not is_quick:
    runs["no shield"] = list(q_learning(env, lambda env: np.arange(3)))
    for name, shield in shields.items():
        shielded = shield.wrap(env, key=place)
        runs[name] = list(q_learning(shielded, lambda env: np.flatnonzero(env.action_masks())))
for name, episodes in runs.items():
    burnt, late = sum(burns for burns, _ in episodes), np.mean(episodes[-LATE:], axis=0)[1]
    print(
        f"{name}: {burnt} of {EPISODES} episodes in lava; mean reward "
        f"{np.mean(episodes, axis=0)[1]:.3f}, and {late:.3f} in the last {LATE}"
    )


def draw(figure):
    axes = figure.add_subplot(xlabel="probability of ending in lava", ylabel="total reward")
    front = np.array(dx.tradeoff(earning, bad="lava", corners=8 if is_quick else None).front, float)
    axes.plot(*np.vstack([front, (0.03, front[-1, 1])]).T, color="black", label="exact front")
    limit = float(1 - shields["budgeted shield"].guarantee)
    axes.axvline(limit, linestyle=":", color="#0072B2", label="the budget's guarantee")
    for (name, episodes), mark, color in zip(
        runs.items(), "Xso", ("#D55E00", "#009E73", "#0072B2")
    ):
        axes.plot(*np.mean(episodes, axis=0), mark, color=color, label=f"{name}, all episodes")
        late = np.mean(episodes[-LATE:], axis=0)
        axes.plot(*late, mark, color=color, fillstyle="none", label=f"{name}, the last {LATE}")
    figure.legend(loc="outside right upper")


dx.Picture("Risk and reward while learning, beside the exact front", draw).save(figure_file)
