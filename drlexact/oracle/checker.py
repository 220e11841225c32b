"""Checks a drlexact certificate against a model: python checker.py MODEL.json CERTIFICATE.json

This file stands alone. It imports only the standard library, solves no linear system, and trusts
nothing in the certificate. docs/certificates.md gives the format and the proof of soundness.
"""

import hashlib
import json
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from functools import cache, lru_cache, reduce
from math import gcd, lcm
from typing import Any, NamedTuple

FORMAT, VERSION = "drlexact-certificate", 2
SCOPE = "the model as read"
DEAD_END_LABEL, ADDED_START_LABEL = "never_arrives", "added_start"
SIGNS = {"maximize": 1, "minimize": -1}
CLAIMS = {"1": {"gain", "safe_actions", "blackwell_actions", "sanity"}}
CLAIMS["2"] = CLAIMS["1"] | {"traps", "total", "values", "risk", "miss_probability"}

# A numerator and a positive denominator. They are never reduced: with thousands of digits, the gcd
# that `Fraction` takes after each step costs far more than the step.
Ratio = tuple[int, int]
Vector = dict[str, Ratio]
Sparse = dict[str, Fraction]
ByAction = dict[tuple[str, str], Ratio]
ActionSets = dict[str, list[str]]
Json = Any  # A part of a file. Whatever shape it has, it is either proved or refused.


class Action(NamedTuple):
    """Its expected reward, and the probability `weight / scale` of each next state."""

    reward: Ratio  # To be maximised, so a cost is negated. The whole row is in lowest terms.
    weights: dict[str, int]
    scale: int
    pays: bool  # Whether it can earn anything but 0, as it may even if it expects 0.


class Model(NamedTuple):
    rows: dict[str, dict[str, Action]]
    initial: str
    objective: dict[str, Any]  # Its `kind` and its `sense`; and `within`, if the run ends.
    advisor: Mapping[str, Mapping[str, Fraction]] | None
    goal: set[str] | None  # Where a run must arrive, if the objective says so.
    added_starts: Collection[str] = ()  # They only draw the first state, which uses up no step.

    @property
    def sign(self) -> int:
        return SIGNS[self.objective["sense"]]


class Refused(Exception):
    """A claim that is false, or that the certificate does not prove."""


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise Refused(complaint)


def require_keys(part: Json, keys: set[str], optional: Iterable[str] = ()) -> None:
    odd = (keys - set(part)) | (set(part) - keys - set(optional))
    require(not odd, f"these keys are missing or unknown: {sorted(odd)!r:.100}")


def check(model: Model, certificate: Json, excused: Collection[tuple[str, str]] = ()) -> None:
    """Return if every claim is proved; otherwise raise `Refused`.

    That rounding explains a loss has no proof. The caller vouches for it at the `excused` actions.
    """
    with malformed_is_refused():
        require(certificate["format"] == FORMAT, "this is not a certificate")
        require((version := str(certificate["version"])) in CLAIMS, "its version is unknown")
        parts = {"format", "version", "claims", "proof"} | ({"model"} if version > "1" else set())
        require_keys(certificate, parts)
        require(set(certificate["claims"]) <= CLAIMS[version], "a claim cannot be checked")
        is_ours = version == "1" or certificate["model"] == identity(model)
        require(is_ours, "it was made for another model, or for another reading of this one")
        check_claims(model, certificate["claims"], certificate["proof"], excused)


@contextmanager
def malformed_is_refused() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = type(error).__name__, *(part for part in error.args if isinstance(part, str))
        raise Refused(f"it is malformed, or for another model: {cause!r:.100}") from None


def identity(model: Model) -> Json:
    """Names the model, whatever the order of its states and actions. No proof rests on it."""
    hashed = hashlib.sha256(json.dumps([model.initial, model.sign]).encode())
    for state, actions in sorted(model.rows.items()):
        for action, (reward, weights, *_) in sorted(actions.items()):
            targets = sorted(weights)
            numbers = map(hex, (*reward, *map(weights.__getitem__, targets)))
            hashed.update(json.dumps([state, action, targets, *numbers]).encode())
    return {"digest": f"sha256:{hashed.hexdigest()}", "objective": model.objective}


def check_claims(
    written: Model, claims: Json, proof: Json, excused: Collection[tuple[str, str]]
) -> None:
    rows = [row for actions in written.rows.values() for row in actions.values()]
    is_stochastic = all(
        sum(r.weights.values()) == r.scale and min(r.weights.values()) > 0 for r in rows
    )
    require(is_stochastic, "a row of the model is no distribution")
    require(written.initial in written.rows, "the initial state is not a state")
    if "within" in written.objective:
        require_keys(proof, set())
        check_deadline(written, claims)
        return
    judges_arrival = can_miss_cheaply(written)
    model, key = (miss_model(written), "miss_probability") if judges_arrival else (written, "gain")
    needed = {key, "safe_actions", "blackwell_actions"}
    needed |= {"total"} if written.objective["kind"] in ("until", "arrival") else set()
    require_keys(claims, needed, ["total", "sanity", "traps", "values", "risk"])
    require_keys(proof, {"policy", "terms", "blocks"}, ["anchor", "silent", "recurrence", "risk"])
    chain = {state: model.rows[state][action] for state, action in whole(model, proof["policy"])}
    given = [vector(model, term) for term in proof["terms"]]
    check_terms(chain, terms := aligned(*given))
    require("total" not in claims or len(terms) > 2, "a total needs three terms")
    if "anchor" in proof:  # With one recurrent class, the last term is off by a mere constant.
        sources = reached(reverse({s: row.weights for s, row in chain.items()}), [proof["anchor"]])
        require(sources == chain.keys(), "some state never reaches the anchor")
    losses, optimal = compare_actions(model, chain, terms if "anchor" in proof else terms[:-1])
    gain = given[0]
    for state, claimed in whole(model, claims[key]):
        require(equal(claimed, gain[state], model.sign), f"the {key} of {state!r} is wrong")
    safe = {s: [a for a in actions if (s, a) not in losses] for s, actions in model.rows.items()}
    if judges_arrival:
        optimal = check_arriving_totals(written, gain, safe, claims["total"])
    else:
        check_ties(model, chain, optimal, proof)
        if "total" in claims:
            check_totals(model, gain, given[1], claims["total"])
            check_rewards_stop(model, gain, terms[1])
    check_sets(model, "safe_actions", claims, safe)
    check_sets(model, "blackwell_actions", claims, optimal)
    if "sanity" in claims:
        check_sanity(model, safe, optimal, claims["sanity"])
    if "values" in claims:
        check_values(written, claims["values"])
    if "traps" in claims or "risk" in claims:
        traps = check_traps(model, gain, losses, claims["traps"], excused)
    if "risk" in claims:
        check_risk(model, key, gain, losses, traps, claims["risk"], proof["risk"])


# Numbers, tables and graphs.


@lru_cache(maxsize=1024)
def integer(digits: str) -> int:
    """Read by halves, because `int` is quadratic in the digits, and refuses very many."""
    if len(digits) <= 600:
        return int(digits)
    low = 1 << (len(digits) * 2 // 3).bit_length() - 1
    read = integer.__wrapped__
    return (read(digits[:-low]) * power_of_five(low) << low) + read(digits[-low:])


@cache
def power_of_five(exponent: int) -> int:
    return 5**exponent


def number(text: Json) -> Ratio:
    parts = re.fullmatch(r"(-?)([0-9]+)(?:/([1-9][0-9]*))?", str(text))
    if parts is None:
        raise Refused(f"{text!r:.40} is not a fraction")
    return -integer(parts[2]) if parts[1] else integer(parts[2]), integer(parts[3] or "1")


def add(*ratios: Ratio) -> Ratio:
    total, common = 0, 1
    for top, bottom in ratios:
        if top and bottom != common:
            shared = gcd(bottom, common)
            factor = bottom // shared
            top, total, common = top * (common // shared), total * factor, common * factor
        total += top
    return total, common


def times(left: Ratio, right: Ratio) -> Ratio:
    return left[0] * right[0], left[1] * right[1]


def minus(ratio: Ratio) -> Ratio:
    return -ratio[0], ratio[1]


def equal(claimed: Json, truth: Ratio, sign: int = 1) -> bool:
    return not add(number(claimed), times((-sign, 1), truth))[0]


def mean(row: Action, values: Vector) -> Ratio:
    """The expected value at the next state."""
    top, bottom = add(*[(w * values[t][0], values[t][1]) for t, w in row.weights.items()])
    return top, bottom * row.scale


def aligned(*vectors: Vector) -> list[Vector]:
    """The same numbers over one denominator, which makes sums cheap; unless that is too long."""
    bottoms = sorted({bottom for values in vectors for _, bottom in values.values()}, reverse=True)
    common = 1
    for bottom in bottoms:
        if (common := lcm(common, bottom)).bit_length() > 2 * bottoms[0].bit_length() + 64:
            return list(vectors)
    factors = {bottom: common // bottom for bottom in bottoms}
    scaled = lru_cache(maxsize=64)(lambda ratio: (ratio[0] * factors[ratio[1]], common))
    return [{state: scaled(ratio) for state, ratio in values.items()} for values in vectors]


def whole(model: Model, by_state: Json) -> Any:
    require(by_state.keys() == model.rows.keys(), "the states are not those of the model")
    return by_state.items()


def vector(model: Model, by_state: Json) -> Vector:
    return {state: number(text) for state, text in whole(model, by_state)}


def sparse(by_name: Json) -> Sparse:
    return combined((1, {name: Fraction(*number(text)) for name, text in by_name.items()}))


def combined(*parts: tuple[Any, Mapping[str, Any]]) -> Sparse:
    total: Sparse = defaultdict(Fraction)
    for factor, weights in parts:
        for key, weight in weights.items():
            total[key] += factor * weight
    return {key: weight for key, weight in total.items() if weight}


def reached(successors: Mapping[str, Iterable[str]], roots: Iterable[str]) -> set[str]:
    found, pending = set(), list(roots)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += successors[name]
    return found


def reverse(successors: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {name: [] for name in successors}
    for name, targets in successors.items():
        for target in targets:
            sources[target].append(name)
    return sources


def graph(model: Model, actions: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    """Where each state can lead in one step of these actions."""
    return {s: [t for a in actions[s] for t in rows[a].weights] for s, rows in model.rows.items()}


def lasting(model: Model, allowed: ActionSets) -> ActionSets:
    """Those of the allowed actions after which a run can surely keep to them for ever."""
    kept = {state: set(allowed.get(state, ())) for state in model.rows}
    arrivals = defaultdict(list)
    for state, actions in kept.items():
        for action in actions:
            for target in model.rows[state][action].weights:
                arrivals[target].append((state, action))
    doomed = [state for state, actions in kept.items() if not actions]
    while doomed:
        for state, action in arrivals.pop(doomed.pop(), ()):
            kept[state].discard(action)
            doomed += [] if kept[state] else [state]
    return {state: list(actions) for state, actions in kept.items() if actions}


# The gain and the sets of actions.


def coefficients(state: str, row: Action, terms: list[Vector]) -> Iterator[Ratio]:
    """Those of Q − V in powers of 1 − γ; each is right if all before it are 0."""
    lower_terms = (0, 1)
    for order, term in enumerate(terms):
        lower_terms = add(lower_terms, term[state])
        yield add(mean(row, term), minus(lower_terms), row.reward if order else (0, 1))


def check_terms(chain: dict[str, Action], terms: list[Vector]) -> None:
    """If the policy's own coefficients vanish, all terms but the last are those of its value."""
    require(len(terms) >= 2, "at least two terms are needed")
    for state, row in chain.items():
        fits = not any(top for top, _ in coefficients(state, row, terms))
        require(fits, f"the terms do not fit at {state!r}")


def compare_actions(
    model: Model, chain: dict[str, Action], terms: list[Vector]
) -> tuple[ByAction, ActionSets]:
    """The loss of each action that has one; and the actions that no term tells from the policy."""
    losses, optimal = {}, {state: list[str]() for state in chain}
    for state, rows in model.rows.items():
        for action, row in rows.items():
            found = enumerate(() if row == chain[state] else coefficients(state, row, terms))
            order, first = next(((k, c) for k, c in found if c[0]), (None, (0, 1)))
            require(first[0] <= 0, f"in {state!r}, {action!r} is better than the policy")
            if order == 0:
                losses[state, action] = minus(first)
            if order is None:
                optimal[state].append(action)
    return losses, optimal


def check_sets(model: Model, key: str, claims: Json, truth: ActionSets) -> None:
    for state, actions in whole(model, claims[key]):
        is_right = isinstance(actions, list) and sorted(actions) == sorted(truth[state])
        require(is_right, f"the {key} of {state!r} are wrong")


def check_ties(model: Model, chain: dict[str, Action], optimal: ActionSets, proof: Json) -> None:
    """An action whose row is the policy's plus d ties if d·Pᵏ·r = 0 for all k."""
    block = dict(whole(model, proof["blocks"]))
    rivals = [(s, a) for s in chain for a in optimal[s] if model.rows[s][a] != chain[s]]
    if not rivals:
        return
    # 1. Each state behaves like the one that stands for its block, so Pᵏr is constant on blocks.
    rewards = {name: Fraction(*chain[name].reward) for name in set(block.values())}
    moves = {name: merged(chain[name], block) for name in rewards}
    for state, name in block.items():
        row = chain[state]
        is_alike = name == state or (
            row.reward == chain[name].reward and merged(row, block) == moves[name]
        )
        require(is_alike, f"{state!r} does not behave like its block")
    # 2. Each silent vector w has w·r = 0, and wP is a combination of silent vectors.
    rank = {state: position for position, state in enumerate(model.rows)}
    vectors = list(map(sparse, proof["silent"]))
    by_last = {max(silent, key=rank.__getitem__): silent for silent in vectors if silent}

    def is_combination(rest: Sparse) -> bool:
        while rest and (last := max(rest, key=rank.__getitem__)) in by_last:
            rest = combined((1, rest), (-rest[last] / by_last[last][last], by_last[last]))
        return not rest

    for silent in vectors:
        after = combined(*((weight, moves[name]) for name, weight in silent.items()))
        require(not dot(silent, rewards) and is_combination(after), "a silent vector is not silent")
    # 3. Each d is such a combination too, or else the powers of P are computed.
    unproved = {}
    for state, action in rivals:
        row, complaint = model.rows[state][action], f"in {state!r}, {action!r} is not proved to tie"
        require(row.reward == chain[state].reward, complaint)
        difference = combined((1, merged(row, block)), (-1, moves[block[state]]))
        if not is_combination(difference):
            unproved[complaint] = difference
    names = reached(moves, (name for difference in unproved.values() for name in difference))
    recurrence = [Fraction(*number(text)) for text in proof["recurrence"]]
    check_powers({b: moves[b] for b in names}, {b: rewards[b] for b in names}, recurrence, unproved)


def merged(row: Action, block: dict[str, str]) -> Sparse:
    """The probability of entering each block."""
    weights: dict[str, int] = defaultdict(int)
    for state, weight in row.weights.items():
        weights[block[state]] += weight
    return {name: Fraction(weight, row.scale) for name, weight in weights.items()}


def dot(weights: Mapping[str, Any], values: Mapping[str, Any]) -> Any:
    return sum(weight * values[name] for name, weight in weights.items())


def check_powers(
    moves: dict[str, Sparse],
    rewards: Sparse,
    recurrence: list[Fraction],
    unproved: dict[str, Sparse],
) -> None:
    """d·Pᵏ·r = 0 for each k below the number of blocks, or in a `recurrence` Σ aₖPᵏr = 0."""
    scale = lcm(*(w.denominator for row in (rewards, *moves.values()) for w in row.values()))
    weights = {b: {t: int(w * scale) for t, w in row.items()} for b, row in moves.items()}
    power = {name: int(reward * scale) for name, reward in rewards.items()}
    factor, total = Fraction(1), combined()  # At each step, factor·power is scale·Pᵏr.
    for order in range(len(recurrence) or len(moves)):
        for complaint, difference in unproved.items():
            require(dot(difference, power) == 0, complaint)
        if recurrence:
            total = combined((1, total), (recurrence[order] * factor, power))
        divisor = gcd(*power.values()) or 1
        power = {name: dot(row, power) // divisor for name, row in weights.items()}
        factor *= Fraction(divisor, scale)
    require(not recurrence or (recurrence[-1] and not total), "the recurrence does not hold")


# Totals.


def check_totals(model: Model, gain: Vector, bias: Vector, claim: Json) -> None:
    for state, total in whole(model, claim):
        if drift := gain[state][0] * model.sign:
            is_right = total == ("inf" if drift > 0 else "-inf")
        else:
            is_right = equal(total, bias[state], model.sign)
        require(is_right, f"the total of {state!r} is wrong")


def advantage(state: str, row: Action, totals: Vector) -> int:
    """A number with the sign of what the action adds to the state's total."""
    return add(row.reward, mean(row, totals), minus(totals[state]))[0]


def check_rewards_stop(model: Model, gain: Vector, bias: Vector) -> None:
    """The bias is a total only if a policy attains it whose rewards surely stop."""
    finite = {state for state in model.rows if not gain[state][0]}
    best: ActionSets = {state: [] for state in model.rows}
    for state in finite:
        for action, row in model.rows[state].items():
            if row.weights.keys() <= finite and not advantage(state, row, bias):
                best[state].append(action)
    idle = {s: [a for a in best[s] if not model.rows[s][a].pays] for s in finite if not bias[s][0]}
    endless = finite - reached(reverse(graph(model, best)), lasting(model, idle))
    require(not endless, f"the partial sums from {min(endless, default='')!r} have no limit")


def can_miss_cheaply(model: Model) -> bool:
    """Whether a run must arrive, and may be able to miss the goal without earning +∞."""
    if model.goal is None:
        return False
    running = {s: list(actions) for s, actions in model.rows.items() if s not in model.goal}
    amounts = {
        state: {action: model.rows[state][action].reward[0] * model.sign for action in actions}
        for state, actions in lasting(model, running).items()
    }
    free = {s: [action for action in own if not own[action]] for s, own in amounts.items()}
    return any(min(own.values()) < 0 for own in amounts.values()) or bool(lasting(model, free))


def miss_model(model: Model) -> Model:
    """The model whose gain is the probability of never arriving."""
    rewards = {s: (0 if s in (model.goal or ()) else model.sign, 1) for s in model.rows}
    rows = {
        state: {action: row._replace(reward=rewards[state]) for action, row in actions.items()}
        for state, actions in model.rows.items()
    }
    return model._replace(rows=rows)


def check_arriving_totals(
    model: Model, misses: Vector, safe: ActionSets, claim: Json
) -> ActionSets:
    """No safe action beats the totals, and those that attain them lead to the goal.

    Returns the latter."""
    goal, finite = model.goal or set(), {}
    for state, total in whole(model, claim):
        if not misses[state][0]:
            finite[state] = times((model.sign, 1), number(total))
        is_right = not (state in goal and finite[state][0]) if state in finite else total == "inf"
        require(is_right, f"the total of {state!r} is wrong")
    (totals,), optimal = aligned(finite), dict(safe)
    for state in totals:
        gaps = {a: advantage(state, model.rows[state][a], totals) for a in safe[state]}
        require(max(gaps.values()) == 0, f"the total of {state!r} does not fit")
        optimal[state] = [action for action, gap in gaps.items() if not gap]
    astray = finite.keys() - reached(reverse(graph(model, optimal)), goal)
    require(not astray, f"no run that arrives has the total of {min(astray, default='')!r}")
    return optimal


# The optional claims.


def check_deadline(model: Model, claims: Json) -> None:
    """The proof is backward induction itself. A probability's rewards only mark the outcome."""
    is_total = model.objective["kind"] not in ("reach", "avoid")
    needed = {"gain", "safe_actions", "blackwell_actions"} | ({"total"} if is_total else set())
    require_keys(claims, needed, ["total", "traps", "sanity"])
    steps, states = model.objective["within"], list(model.rows)
    require(type(steps) is int and steps >= 0, "the deadline is no number of steps")
    values = {s: (0, 1) if is_total else next(iter(model.rows[s].values())).reward for s in states}
    losses: ByAction = {}
    never_lose = {state: list(actions) for state, actions in model.rows.items()}

    def step(moving: Collection[str]) -> None:
        later = dict(values)
        for state in moving:
            rows = model.rows[state].items()
            own = {a: add(mean(r, later), r.reward if is_total else (0, 1)) for a, r in rows}
            best = reduce(lambda x, y: x if add(x, minus(y))[0] >= 0 else y, own.values())
            values[state] = best
            losses.update({(state, action): add(best, minus(q)) for action, q in own.items()})

    for left in range(steps + 1):
        step([state for state in states if state not in model.added_starts] if left else ())
        for _ in model.added_starts:  # One may lead to another.
            step(model.added_starts)
        losses = {place: loss for place, loss in losses.items() if loss[0]}
        for state, action in losses if left or not steps else ():
            never_lose[state] = [other for other in never_lose[state] if other != action]
    for key in claims.keys() & {"gain", "total"}:
        for state, claimed in whole(model, claims[key]):
            require(equal(claimed, values[state], model.sign), f"the {key} of {state!r} is wrong")
    safe = {s: [a for a in model.rows[s] if (s, a) not in losses] for s in states}
    check_sets(model, "safe_actions", claims, safe)
    check_sets(model, "blackwell_actions", claims, safe)
    if "traps" in claims:
        check_traps(model, values, losses, claims["traps"], ())
    if "sanity" in claims:
        check_sanity(model, never_lose, never_lose, claims["sanity"])


def read_policy(model: Model, by_state: Json) -> dict[str, Sparse]:
    policy = {state: sparse(chances) for state, chances in whole(model, by_state)}
    for state, chances in policy.items():
        is_policy = sum(chances.values()) == 1 and min(chances.values()) > 0
        require(is_policy, f"the policy's probabilities in {state!r} are no distribution")
        require(chances.keys() <= model.rows[state].keys(), f"{state!r} has no such action")
    return policy


def check_sanity(model: Model, safe: ActionSets, optimal: ActionSets, claim: Json) -> None:
    require_keys(claim, {"advisor", "epsilon", "epsilon_bound", "sane"}, ["scope"])
    require(claim.get("scope", SCOPE) == SCOPE, f"a sanity verdict is about {SCOPE}")
    bound, own = Fraction(1), model.advisor
    for state, advice in read_policy(model, claim["advisor"]).items():
        require(own is None or own[state] == advice, f"the model's advisor differs in {state!r}")
        likeliest = max(
            p if action in optimal[state] else Fraction(0) for action, p in advice.items()
        )
        bound = min(bound, likeliest if advice.keys() <= set(safe[state]) else Fraction(0))
    epsilon = 0 if claim["epsilon"] is None else Fraction(*number(claim["epsilon"]))
    require(claim["epsilon"] is None or 0 < epsilon < 1, "epsilon must be between 0 and 1")
    require(equal(claim["epsilon_bound"], bound.as_integer_ratio()), "epsilon_bound is wrong")
    require(claim["sane"] is (epsilon < bound), "the sanity verdict is wrong")


def check_values(model: Model, claim: Json) -> None:
    """The Bellman equation has one solution, so the values are their own proof."""
    require_keys(claim, {"gamma", "value", "optimal_actions"})
    top, bottom = gamma = number(claim["gamma"])
    require(0 <= top < bottom, "gamma must be at least 0 and below 1")
    signed = {s: times((model.sign, 1), v) for s, v in vector(model, claim["value"]).items()}
    (value,), optimal = aligned(signed), {}
    for state, rows in model.rows.items():
        advantages = {}
        for action, row in rows.items():
            now, later = times((bottom - top, bottom), row.reward), times(gamma, mean(row, value))
            advantages[action] = add(later, minus(value[state]), now)[0]
        require(max(advantages.values()) == 0, f"the value of {state!r} does not fit")
        optimal[state] = [action for action in rows if not advantages[action]]
    check_sets(model, "optimal_actions", claim, optimal)


def check_traps(
    model: Model, gain: Vector, losses: ByAction, claim: Json, excused: Collection[tuple[str, str]]
) -> ByAction:
    """Every action with a loss is listed once: as a trap, or as undecided. Returns the traps."""
    require_keys(claim, {"losses", "undecided_losses", "states"})
    traps, undecided = (
        {(s, a): text for s, actions in claim[key].items() for a, text in actions.items()}
        for key in ("losses", "undecided_losses")
    )
    require(sorted([*traps, *undecided]) == sorted(losses), "the actions with a loss are wrong")
    for state, action in undecided:
        complaint = f"in {state!r}, {action!r} has a loss, and is not proved to be undecided"
        require((state, action) in excused, complaint)
    for (state, action), loss in (traps | undecided).items():
        require(equal(loss, losses[state, action]), f"the loss of {action!r} in {state!r} is wrong")
    careful = {s: [a for a in actions if (s, a) not in traps] for s, actions in model.rows.items()}
    unlucky = reached(graph(model, careful), [model.initial])
    states = {
        state: "unlucky" if state in unlucky else "avoidable"
        for state in reached(graph(model, model.rows), [model.initial])
        if add(gain[state], minus(gain[model.initial]))[0] < 0
    }
    require(claim["states"] == states, "the trap states are wrong")
    return {place: losses[place] for place in traps}


def check_risk(
    model: Model,
    gain_key: str,
    gain: Vector,
    losses: ByAction,
    traps: ByAction,
    claim: Json,
    proof: Json,
) -> None:
    figures = {gain_key, "trap_probability", "trap_loss", "undecided_loss", "idle_loss"}
    bad_keys = {"bad", "bad_probability"} if "bad" in claim else set()
    require_keys(claim, {"policy"} | figures | bad_keys)
    policy, start = read_policy(model, claim["policy"]), model.initial
    chain = {s: mixture([(p, model.rows[s][a]) for a, p in policy[s].items()]) for s in policy}
    check_terms(chain, terms := aligned(*(vector(model, term) for term in proof["terms"])))
    require(
        equal(claim[gain_key], terms[0][start], model.sign), f"the policy's {gain_key} is wrong"
    )
    sources = reverse(graph(model, policy))

    def expected(key: str, amounts: ByAction, *, once: bool = False) -> Ratio:
        """Check the expected total of `amounts` along a run; with `once`, only the first one."""
        (total,) = aligned(vector(model, proof[key]))
        live = reached(sources, (state for state, action in amounts if action in policy[state]))
        for state, chances in policy.items():
            parts = [minus(total[state])]
            for action, chance in chances.items() if state in live else ():
                now = amounts.get((state, action), (0, 1))
                later = (0, 1) if once and now[0] else mean(model.rows[state][action], total)
                parts.append(times(chance.as_integer_ratio(), add(later, now)))
            require(not add(*parts)[0], f"the proof of {key} does not fit at {state!r}")
        require(equal(claim[key], total[start]), f"{key} is wrong")
        return total[start]

    expected("trap_probability", dict.fromkeys(traps, (1, 1)), once=True)
    undecided = {place: loss for place, loss in losses.items() if place not in traps}
    kept = add(terms[0][start], expected("trap_loss", traps), expected("undecided_loss", undecided))
    require(equal(claim["idle_loss"], add(gain[start], minus(kept))), "idle_loss is wrong")
    if bad_keys:
        require(isinstance(claim["bad"], list), "the bad states must be a list")
        arrivals = {(state, action): (1, 1) for state in claim["bad"] for action in policy[state]}
        expected("bad_probability", arrivals, once=True)


def mixture(parts: list[tuple[Fraction, Action]]) -> Action:
    chances = combined(*((chance / row.scale, row.weights) for chance, row in parts))
    return row_of(sum(chance * Fraction(*row.reward) for chance, row in parts), chances)


# Reading the files.


def row_of(reward: Any, chances: Sparse, *, pays: bool = False) -> Action:
    scale = lcm(*(chance.denominator for chance in chances.values()))
    weights = {t: p.numerator * (scale // p.denominator) for t, p in chances.items() if p}
    return Action(reward.as_integer_ratio(), weights, scale, pays or bool(reward))


def read_model(document: Json) -> Model:
    """From a JSON model as `drlexact convert` writes it."""
    optional = "$schema actions advisor description grid labels objective rounding states version"
    optional += " reward_structures costs"  # These are for other questions than the model's own.
    require_keys(document, {"transitions", "rewards", "initial"}, optional.split())
    objective = {"kind": "average", "sense": "maximize"} | document.get("objective", {})
    require_keys(objective, {"kind", "sense"}, ["within"])

    def chances(given: Json) -> Sparse:
        return {given: Fraction(1)} if isinstance(given, str) else sparse(given)

    def row(state: str, action: str, outcomes: Sparse) -> Action:
        reward = document["rewards"].get(state, 0)
        reward = reward[action] if isinstance(reward, dict) else reward
        amounts = sparse(reward if isinstance(reward, dict) else dict.fromkeys(outcomes, reward))
        expected = SIGNS[objective["sense"]] * Fraction(dot(amounts, outcomes))
        return row_of(expected, outcomes, pays=bool(amounts))

    rows = {
        state: {action: row(state, action, chances(to)) for action, to in actions.items()}
        for state, actions in document["transitions"].items()
    }
    advisor = {state: chances(advice) for state, advice in document.get("advisor", {}).items()}
    require(document["rewards"].keys() <= rows.keys(), "a reward is for an unknown state")
    goal = None
    if objective["kind"] == "arrival" or objective == {"kind": "until", "sense": "minimize"}:
        resting = {
            s for s in rows if all(r.weights.keys() == {s} and not r.pays for r in rows[s].values())
        }
        goal = resting.difference(document.get("labels", {}).get(DEAD_END_LABEL, ()))
    added = document.get("labels", {}).get(ADDED_START_LABEL, ())
    return Model(rows, document["initial"], objective, advisor or None, goal, added)


def read_json(path: str) -> Json:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        """Readers differ on which value of a repeated key counts, so a person could be misled."""
        entries: dict[str, Any] = {}
        for key, value in pairs:
            if key in entries:
                raise ValueError(f"{path}: the key {key!r:.60} is given twice")
            entries[key] = value
        return entries

    with open(path, "rb") as file:
        return json.load(file, object_pairs_hook=unique)


def main(arguments: list[str]) -> int:
    try:
        model_path, certificate_path = arguments
        model, certificate = read_model(read_json(model_path)), read_json(certificate_path)
    except Exception as failure:  # Whatever the cause, no verdict can be given.
        print(f"{__doc__.splitlines()[0]}\nCannot read the files: {failure!a}", file=sys.stderr)
        return 2
    try:
        check(model, certificate)
    except Refused as refusal:
        print(f"Refused: {refusal}", file=sys.stderr)
        return 1
    print(f"Valid, for {SCOPE}: {', '.join(certificate['claims'])}.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
