"""Checks a drlexact certificate against a model: python checker.py MODEL.json CERTIFICATE.json

This file stands alone. It imports only the standard library, solves no linear system, and trusts
nothing in the certificate. docs/certificates.md gives the format, and each check says why it holds.
"""

import hashlib
import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from fractions import Fraction
from functools import cache, lru_cache, partial, reduce
from itertools import compress, count, pairwise, product
from math import gcd, inf, lcm
from operator import attrgetter, mul
from typing import Any, NamedTuple, TypeVar

FORMAT = "drlexact-certificate"
SCOPE, WIDE_SCOPE = "the model as read", "every possible model"
DEAD_END_LABEL, ADDED_START_LABEL = "never_arrives", "added_start"
FIRST_STATES = "first states"
MALFORMED = LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError
SIGNS = {"maximize": 1, "minimize": -1}
CLAIMS = {"1": {"gain", "safe_actions", "blackwell_actions", "sanity"}}
CLAIMS["2"] = CLAIMS["3"] = CLAIMS["1"] | {"traps", "total", "values", "risk", "miss_probability"}

# A numerator and a positive denominator. They are never reduced: with thousands of digits, the gcd
# that `Fraction` takes after each step costs far more than the step.
Ratio = tuple[int, int]
Vector = dict[str, Ratio]
Sparse = dict[str, Fraction]
ByAction = dict[tuple[str, str], Ratio]
ActionSets = dict[str, list[str]]
Node = TypeVar("Node", bound=Hashable)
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
    document: Json = None  # The model's file, which may put intervals round these nominal numbers.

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
        require_keys(certificate, parts | ({"possible_models"} if version == "3" else set()))
        require(set(certificate["claims"]) <= CLAIMS[version], "a claim cannot be checked")
        is_ours = version == "1" or certificate["model"] == identity(model)
        require(is_ours, "it was made for another model, or for another reading of this one")
        claims = certificate["claims"]
        # All possible models are judged by one measure, so the nominal one may not need this one.
        is_asked = version == "3" and model.goal is not None and "miss_probability" in claims
        check_claims(model, claims, certificate["proof"], excused, judges_arrival=is_asked)
        if version == "3":
            check_possible_models(model, certificate)


@contextmanager
def malformed_is_refused() -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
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
    written: Model,
    claims: Json,
    proof: Json,
    excused: Collection[tuple[str, str]],
    *,
    judges_arrival: bool,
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
    judges_arrival = judges_arrival or can_miss_cheaply(written)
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


def reached(successors: Mapping[Node, Iterable[Node]], roots: Iterable[Node]) -> set[Node]:
    found, pending = set(), list(roots)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += successors[name]
    return found


def reverse(successors: Mapping[Node, Iterable[Node]]) -> dict[Node, list[Node]]:
    sources: dict[Node, list[Node]] = {name: [] for name in successors}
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
    """If the policy's own coefficients vanish, all terms but the last are those of its value.

    The first error would be in the kernel of I − P by its own equation, and in the range by the
    next. For a stochastic matrix those meet only in 0."""
    require(len(terms) >= 2, "at least two terms are needed")
    for state, row in chain.items():
        fits = not any(top for top, _ in coefficients(state, row, terms))
        require(fits, f"the terms do not fit at {state!r}")


def compare_actions(
    model: Model, chain: dict[str, Action], terms: list[Vector]
) -> tuple[ByAction, ActionSets]:
    """The loss of each action that has one; and the actions that no term tells from the policy.

    If those tie, no action has Q > V near γ = 1, so the policy's V is the optimal one."""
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
    """d·Pᵏ·r = 0 for each k below the number of blocks, which suffices by Cayley–Hamilton; or for
    each k in a `recurrence` Σ aₖPᵏr = 0."""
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
    stopping = reached(reverse(graph(model, best)), lasting(model, idle))
    endless = finite - stopping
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
    require_keys(claim, {"losses", "undecided_losses", "states"}, ["compared_with"])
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
        for state, start in worst_starts(model, gain, claim.get("compared_with")).items()
        if add(gain[state], minus(gain[start]))[0] < 0
    }
    require(claim["states"] == states, "the trap states are wrong")
    return {place: losses[place] for place in traps}


def worst_starts(model: Model, gain: Vector, compared_with: Json) -> dict[str, str]:
    """For each state that a run can reach, the start with the least gain that leads to it."""
    moves, found = graph(model, model.rows), dict[str, str]()
    is_drawn = compared_with == FIRST_STATES and model.initial in model.added_starts
    require(is_drawn or compared_with is None, "the start is not drawn from a distribution")
    starts = moves[model.initial] if is_drawn else [model.initial]
    for start in sorted(starts, key=lambda state: Fraction(*gain[state]) if is_drawn else 0):
        for state in reached(moves, [start]):
            found.setdefault(state, start)
            moves[state] = []  # All that it leads to has been found.
    return found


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
        """Check the expected total of `amounts` along a run; with `once`, only the first one.

        The equations have one solution, as no action with a loss lies in a recurrent class."""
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


# Every possible model: rows of intervals. States and rows have numbers here.

Value = Any  # An integer, a `Fraction` or +inf. Values are counted in the unit of their proof.
Values = dict[int, Value]  # By state.
SIDES = (-1, 1)  # An upper bound on side·x is a lower or an upper bound on x.


class Interval(NamedTuple):
    lower: Value
    upper: Value
    symbol: int = 0  # Two uncertain numbers are equal if they have the same symbol.

    def most(self, side: int) -> Value:
        return self.upper if side > 0 else -self.lower


class Outcome(NamedTuple):
    """Its probability is between `least` and `least + width`, over the row's scale."""

    target: int
    least: Value
    width: Value
    symbol: int
    reward: Interval


class Row(NamedTuple):
    state: int
    outcomes: list[Outcome]
    scale: int


class Box(NamedTuple):
    """All possible models."""

    names: list[tuple[str, str]]  # The state and the action of each row.
    states: list[str]
    rows: list[Row]
    exact_rows: set[int]  # Every possible model has the nominal numbers there.
    unseen: range  # After the model's own states, those that stand for outcomes never seen.
    goal: set[int] | None
    sign: int


Score = Callable[[int, Outcome], Value]  # of a step from a state


def scored(row: Row, score: Score) -> list[Value]:
    return [score(row.state, outcome) for outcome in row.outcomes]


def corner(row: Row, keys: list[Any]) -> list[int]:
    """The possible weights that favour the outcomes with the highest keys."""
    weights = [outcome.least for outcome in row.outcomes]
    spare = row.scale - sum(weights)
    for place in sorted(range(len(keys)), key=keys.__getitem__, reverse=True):
        weights[place] += (share := min(spare, row.outcomes[place].width))
        spare -= share
    return weights


def greatest(row: Row, score: Score) -> Value:
    """The greatest expected score in any possible model, times the row's scale."""
    top = max(scores := scored(row, score))
    return top if top in (inf, -inf) else sum(map(mul, corner(row, scores), scores))


def restricted(rows: Iterable[Row], is_allowed: Score) -> Iterator[Row]:
    """The rows that can do with the allowed outcomes alone, and with only those."""
    for row in rows:
        kept = list(compress(row.outcomes, scored(row, is_allowed)))
        has_sure_ones = sum(own.least for own in kept) == sum(own.least for own in row.outcomes)
        if has_sure_ones and sum(own.least + own.width for own in kept) >= row.scale:
            yield row._replace(outcomes=kept)


def components(successors: Mapping[int, Collection[int]]) -> dict[int, int]:
    """A member of each state's strongly connected component, by Kosaraju's algorithm."""
    finished, seen, stack = [], set(), [(state, False) for state in successors]
    while stack:
        state, is_done = stack.pop()
        if is_done:
            finished.append(state)
        elif state not in seen:
            seen.add(state)
            stack += [(state, True), *((target, False) for target in successors[state])]
    sources, found = reverse(successors), dict[int, int]()
    for root in reversed(finished):
        pending = [root]
        while pending:
            if (state := pending.pop()) not in found:
                found[state] = root
                pending += sources[state]
    return found


def repeatable(rows: Iterable[Row]) -> list[Row]:
    """The rows and outcomes of end components. They include every possible recurrent class."""
    kept, before, part = defaultdict[int, list[Row]](list), None, dict[int, int]()
    for row in rows:
        kept[row.state].append(row)
    while kept != before:
        before, pending = dict(kept), list(kept)
        moves = {s: targets(own) & kept.keys() for s, own in kept.items()}
        part.update(components(moves))
        sources = reverse(moves)
        while pending:
            if (state := pending.pop()) in kept:
                inner = restricted(kept[state], lambda s, o: part.get(o.target) == part[s])
                kept[state] = list(inner)
                if not kept[state]:
                    del kept[state], part[state]
                    pending += sources[state]
    return [row for own in kept.values() for row in own]


def targets(rows: Iterable[Row]) -> set[int]:
    return {outcome.target for row in rows for outcome in row.outcomes}


class Misfit(Refused):
    def __init__(self, states: set[int]) -> None:
        super().__init__(f"a bound does not fit at the state with the number {min(states)}")
        self.states = states


def check_ceiling(rows: Iterable[Row], step: Score, stay: Score) -> None:
    """The expected `step` is at most 0. Where it can be 0 for ever, so is the expected `stay`.

    By the first, a value's excess over its ceiling is at most its mean after a step. So if it is
    ever positive, it is greatest on a recurrent class with `step` 0. The second rules that out."""
    excesses = [(row, greatest(row, step)) for row in rows]
    misfits = {row.state for row, excess in excesses if excess > 0}
    tight = repeatable(row for row, excess in excesses if excess == 0)
    while len(still := [row for row in tight if greatest(row, step) == 0]) < len(tight):
        tight = repeatable(still)  # Some rows can stay only at a loss.
    for row in tight:
        steps, stays = scored(row, step), scored(row, stay)
        if stays[0] == -inf:
            continue
        weights = corner(row, list(zip(steps, stays)))
        if inf in stays or [sum(map(mul, weights, own)) for own in (steps, stays)] > [0, 0]:
            misfits.add(row.state)
    if misfits:
        raise Misfit(misfits)


def chances_by(row: Row, labels: Mapping[Any, Any], *, with_rewards: bool) -> dict[Any, Any]:
    """The probability of each label of the next state, as an exact part and a sum of symbols."""
    sums = defaultdict[Any, list[Any]](lambda: [0])
    for own in sorted(row.outcomes, key=attrgetter("symbol")):
        parts = sums[labels[own.target], own.reward if with_rewards else None]
        if own.width:
            parts.append(own.symbol)
        else:
            parts[0] += Fraction(own.least, row.scale)
    return sums


def are_alike(first: dict[Any, Any], second: dict[Any, Any]) -> bool:
    """One label may differ in its symbols, as both rows sum to 1."""
    return sum(first.get(label) != second.get(label) for label in first | second) <= 1


# Every possible model: the rules of deduction.

RULES = ("potential", "bound", "total", "cycle", "twin", "loses", "ties", "best", "next_order")


class Partition:
    def __init__(self, states: Iterable[Any]) -> None:
        self.of = {state: state for state in states}  # A member that stands for the state's part.
        self.members = {state: [state] for state in self.of}

    def join(self, first: int, second: int) -> tuple[int, int]:
        """Returns the member that stands for both parts, and the one that no longer does."""
        gone, kept = sorted((self.of[first], self.of[second]), key=lambda s: len(self.members[s]))
        if gone != kept:
            self.of.update(dict.fromkeys(self.members[gone], kept))
            self.members[kept] += self.members.pop(gone)
        return kept, gone


class Deduction:
    """What is proved, for every possible model, about one term x of V after another.

    The term of order 0 is the gain. A row's *advantage* is its amount + Σ p(t)·x(t) − x(s), where
    the amount is 0 for the gain, and later the reward less the earlier terms. It is at most 0 if
    the row ties at all lower orders, and 0 if the row is optimal. A row with amount 0 is *free*.
    If the box has a goal, the gain counts the steps outside it, and the next term is the total.

    Attributes:
        possible: All rows but some that are optimal in no possible model.
        tied, tied_before: Rows that tie through this order, and through the one before.
        blocks, twins: Parts in which the states have the same x, and the same V.
        most: `most[side][block][anchor]` is at least side·(x(block) − x(anchor)). The anchor None
            has the value 0.
        earlier, totals: By side and state, bounds on the earlier terms' sum, and on the total.
    """

    def __init__(self, box: Box, unit: Json, certificate: Json) -> None:
        """The `certificate`'s claims about the nominal model must have been checked."""
        self.box, self.unit, self.certificate = box, read_value(unit), certificate
        require(self.unit > 0, "the unit must be positive")
        self.rows = dict(enumerate(box.rows))
        self.places: dict[int, list[int]] = {row.state: [] for row in box.rows}
        for place, row in self.rows.items():
            self.places[row.state].append(place)
        self.order, self.twins, self.heights = 0, Partition(self.places), dict[int, Value]()
        self.possible, self.tied_before = set(self.rows), set(self.rows)
        self.tied = {own[0] for own in self.places.values() if len(own) == 1}
        self.verdicts = self.possible, self.tied  # Those of order 0.
        self.earlier: Any = {side: dict.fromkeys(self.places, 0) for side in SIDES}
        self.totals = {side: dict.fromkeys(self.places, inf) for side in SIDES}
        self.unpaid: Collection[int] = self.places  # Here the amounts are 0.
        self.begin_order()
        self.gains = partial(rise, self.most, self.blocks)

    def apply(self, step: Json) -> None:
        name, *arguments = step
        require(name in RULES, f"{name!r:.40} is no rule")
        getattr(self, name)(*read_numbers(arguments))

    # What is known.

    def choices(self, state: int) -> list[int]:
        return [place for place in self.places[state] if place in self.possible]

    def rows_of(self, state: int) -> list[Row]:
        return [self.rows[place] for place in self.choices(state)]

    def keeping_to(self, states: Collection[int]) -> set[int]:
        """The states from which the possible rows lead only to these."""
        moves = {state: targets(self.rows_of(state)) for state in states}
        strays = {target: set[int]() for own in moves.values() for target in own - moves.keys()}
        return moves.keys() - reached(reverse(moves | strays), strays)

    def learn(self, state: int, anchor: int | None, side: int, value: Value) -> None:
        known = self.most[side][self.blocks.of[state]]
        known[anchor] = min(value, known.get(anchor, inf))
        if (gap := self.rise(side, state, anchor)) == -self.rise(-side, state, anchor):
            self.join(state, self.levels.setdefault((anchor, side * gap), state))

    def join(self, first: int, second: int) -> None:
        kept, gone = self.blocks.join(first, second)
        for known in self.most.values():
            for anchor, value in known[gone].items():
                known[kept][anchor] = min(value, known[kept].get(anchor, inf))

    def amount(self, side: int, state: int, outcome: Outcome) -> Value:
        """At least side·amount."""
        if state in self.unpaid:
            return 0
        return outcome.reward.most(side) + self.earlier[-side][state]

    def is_inner(self, row: Row, states: Collection[int]) -> bool:
        """Whether the row is free, and leads only to these states."""
        amounts = (self.amount(side, row.state, own) for side in SIDES for own in row.outcomes)
        return all(own.target in states for own in row.outcomes) and not any(amounts)

    def staying(self, side: int, *, is_gain: bool) -> Score:
        """A score whose mean on a recurrent class is at least that of side·x. The gain's mean is
        that of the rewards, a later term's is 0, and the potential's changes add up to 0."""
        goal, miss, heights = self.box.goal, self.box.sign, self.heights

        def score(state: int, outcome: Outcome) -> Value:
            earned = outcome.reward.most(side) if is_gain and goal is None else 0
            if goal is not None and state not in goal:
                if not is_gain:  # An optimal run arrives. One that bounds it from below may not.
                    return inf if side == miss == -1 else -inf
                earned = side * miss * self.unit
            return earned + side * (heights.get(outcome.target, 0) - heights.get(state, 0))

        return score

    # Rules about values.

    def potential(self, heights: Values) -> None:
        """Any will do."""
        self.heights = heights

    def followed(self, side: int, states: Iterable[int], policy: list[int]) -> list[Row]:
        """All rows that may be optimal. For a lower bound, one that tied before is enough."""
        require(side in SIDES, "a side is 1 or -1")
        chosen = {self.rows[place].state: self.rows[place] for place in policy}
        is_fit = side < 0 and all(p in self.possible and p in self.tied_before for p in policy)
        require(is_fit or not policy, "a bound follows the wrong actions")
        return [row for s in states for row in ([chosen[s]] if s in chosen else self.rows_of(s))]

    def bound(self, side: int, ceiling: Values, policy: list[int], anchor: int | None) -> None:
        """side·(x − x(anchor)) is at most the ceiling."""
        staying, offset = self.staying(side, is_gain=not self.order), self.rise(-side, anchor)
        ahead = cache(lambda t: ceiling[t] if t in ceiling else self.rise(side, t, anchor))
        new = [state for state, value in ceiling.items() if value < self.rise(side, state, anchor)]
        check_ceiling(
            self.followed(side, new, policy),
            lambda s, o: self.amount(side, s, o) + ahead(o.target) - ceiling[s],
            lambda s, o: own if (own := staying(s, o)) == -inf else own + offset - ceiling[s],
        )
        if anchor is not None:
            self.learn(anchor, anchor, -1, 0)
            self.learn(anchor, anchor, 1, 0)
        for state, value in ceiling.items():
            self.learn(state, anchor, side, value)

    def total(self, side: int, ceiling: Values, policy: list[int]) -> None:
        """side·total is at most the ceiling. If side·gain cannot be above 0, that need only hold
        where it is 0, and an optimal run then meets no other gain."""
        require(not self.order, "a bound on the total belongs to order 0")
        gains = {s: self.rise(side, s) for s in self.places}
        rows, staying = self.followed(side, ceiling, policy), self.staying(side, is_gain=False)
        if misfits := {
            r.state for r in rows if any(gains[t] > 0 for t in (r.state, *targets([r])))
        }:
            raise Misfit(misfits)
        check_ceiling(
            restricted(rows, lambda _, o: gains[o.target] == 0),
            lambda s, o: o.reward.most(side) + ceiling.get(o.target, inf) - ceiling[s],
            lambda s, o: staying(s, o) - ceiling[s],
        )
        self.totals[side] |= ceiling

    def cycle(self, states: list[int]) -> None:
        """x is at least its mean after a free row that tied before. So it is constant in an end
        component that such rows form in every possible model."""
        moves: dict[int, set[int]] = {state: set() for state in states}
        for place in (place for state in moves for place in self.choices(state)):
            if place in self.tied_before and self.is_inner(row := self.rows[place], moves):
                moves[row.state].update(own.target for own in row.outcomes if own.least)
        require(len(set(components(moves).values())) == 1, "some states form no cycle")
        for state in states:
            self.join(state, states[0])

    def twin(self, pairs: Json) -> None:
        """The states of each pair have the same rows, up to pairs. So they have the same V."""
        labels = {state: state for state in self.places} | dict(pairs)
        goal, unseen = self.box.goal or (), self.box.unseen
        sums = cache(lambda s: [chances_by(r, labels, with_rewards=True) for r in self.rows_of(s)])
        for state, other in (own for pair in pairs for own in (pair, pair[::-1])):
            matches = all(any(are_alike(a, b) for b in sums(other)) for a in sums(state))
            is_same_kind = (state in goal) == (other in goal) and state not in unseen
            require(matches and is_same_kind, "two states are not proved to be twins")
        for state, other in pairs:
            self.twins.join(state, other)
            self.join(state, other)

    # Rules about rows.

    def advantage(self, side: int, row: Row) -> Value:
        """A number with the sign of a bound on side·advantage."""
        return greatest(row, lambda s, o: self.amount(side, s, o) + self.rise(side, o.target, s))

    def lead(self, row: Row, rival: Row, anchor: int | None) -> Value:
        """A number with the sign of a lower bound on the difference of two advantages in a block.

        A block of next states adds (p − q)·x. If p ≥ q surely, that is least at the lower end of
        x; if p ≤ q, at the upper. Otherwise it is at least p·lower − q·upper + min(p, q)·width."""
        block, own, other, shared = self.blocks.of, {}, {}, 0
        masses = defaultdict[int, list[int]](lambda: [0, 0, 0, 0])
        for place, first, second in ((0, row, rival), (2, rival, row)):
            for outcome in first.outcomes:
                mass = masses[block[outcome.target]]
                mass[place] += outcome.least * second.scale
                mass[place + 1] += (outcome.least + outcome.width) * second.scale
        for name, (least_p, most_p, least_q, most_q) in masses.items():
            lower, upper = -self.rise(-1, name, anchor), self.rise(1, name, anchor)
            if inf in (-lower, upper):
                return -inf
            if least_p >= most_q or most_p <= least_q:
                own[name] = other[name] = lower if least_p >= most_q else upper
            else:
                own[name], other[name] = lower, upper
                shared += min(least_p, least_q) * (upper - lower)
        worst = greatest(row, lambda s, o: self.amount(-1, s, o) - own[block[o.target]])
        best = greatest(rival, lambda s, o: self.amount(1, s, o) + other[block[o.target]])
        if inf in (worst, best):
            return -inf
        if row.state == rival.state:  # The earlier terms cancel.
            shared += sum(self.earlier[side][row.state] for side in SIDES) * row.scale * rival.scale
        return shared - worst * rival.scale - best * row.scale

    def beats(self, place: int, other: int, *, strictly: bool = False) -> bool:
        """Whether one row has as great an advantage as another of its block, or a greater one."""
        row, rival = self.rows[place], self.rows[other]
        block, is_later = self.blocks.of[row.state], self.order > 0
        if block != self.blocks.of[rival.state] or not self.possible >= {place, other}:
            return False
        has_same_past = not is_later or self.twins.of[row.state] == self.twins.of[rival.state]
        sums = (chances_by(own, self.blocks.of, with_rewards=is_later) for own in (row, rival))
        if not strictly and has_same_past and are_alike(*sums):
            return True
        leads = (self.lead(row, rival, a) for a in [*reversed(self.most[1][block]), row.state])
        return any(lead > 0 if strictly else lead >= 0 for lead in leads)

    def loses(self, place: int, rival: int | None) -> None:
        """The row's advantage is below 0, or below that of a rival that tied before."""
        row = self.rows[place]
        if rival is None:
            holds = place in self.possible and self.advantage(1, row) < 0
        else:
            holds = rival in self.tied_before and self.beats(rival, place, strictly=True)
        require(holds, f"the action with the number {place} is not proved to lose")
        self.possible.remove(place)
        if len(rest := self.choices(row.state)) == 1:
            self.tied.update(rest)
            self.tied_before.update(rest)

    def ties(self, place: int, rival: int | None) -> None:
        """The row's advantage is at least 0, or at least that of a rival that ties."""
        if rival is None:
            self.tie(place, self.advantage(-1, self.rows[place]) <= 0)
        else:
            self.tie(place, rival in self.tied and self.beats(place, rival))

    def best(self, place: int, of_block: bool) -> None:
        """Some row of a state is optimal, so a row ties if no other is better. Likewise an optimal
        run stays in a block for ever by free rows, or takes another row there."""
        row = self.rows[place]
        states = set(self.blocks.members[self.blocks.of[row.state]]) if of_block else {row.state}
        rivals = {other for state in states for other in self.choices(state)}
        inner = {other for other in rivals if of_block and self.is_inner(self.rows[other], states)}
        staying, lasting = self.staying(1, is_gain=not self.order), (self.rows[p] for p in inner)
        means = (per(greatest(own, staying), own.scale) for own in repeatable(lasting))
        stay = max(means, default=-inf)
        worst = greatest(row, lambda s, o: self.amount(-1, s, o) + self.rise(-1, o.target))
        leaves = stay < -self.rise(-1, row.state) or stay <= -per(worst, row.scale)
        self.tie(place, leaves and all(self.beats(place, other) for other in rivals - inner))

    def tie(self, place: int, holds: bool) -> None:
        holds = holds and place in self.tied_before and place in self.possible
        require(holds, f"the action with the number {place} is not proved to tie")
        self.tied.add(place)

    # From one order to the next.

    def begin_order(self) -> None:
        self.blocks, self.levels = Partition([None, *self.places]), dict[Any, int]()
        self.most = {side: {s: dict[Any, Value]() for s in self.blocks.of} for side in SIDES}
        self.most[-1][None][None] = self.most[1][None][None] = 0
        self.rise = partial(rise, self.most, self.blocks)
        for state, twin in self.twins.of.items():
            self.join(state, twin)
        known = dict.fromkeys(self.unpaid if self.order else (), 0)
        true_terms = self.certificate["proof"]["terms"][: -1 if self.box.goal is None else 1]
        for state in self.exact_states() if self.order < len(true_terms) else ():
            known[state] = read_value(true_terms[self.order][self.box.states[state]], self.unit)
        for (state, value), side in product(known.items(), SIDES):
            self.learn(state, None, side, side * value)

    def nominal_rows(self, state: int) -> set[int]:
        """Those that are optimal in the nominal model."""
        actions = self.certificate["claims"]["blackwell_actions"][self.box.states[state]]
        return {place for place in self.places[state] if self.box.names[place][1] in actions}

    def exact_states(self) -> set[int]:
        """Where no optimal run meets an uncertain number, V is that of the nominal model."""
        exact = [s for s in self.places if self.box.exact_rows.issuperset(self.choices(s))]
        return self.keeping_to([s for s in exact if self.nominal_rows(s) <= self.possible])

    def steady_states(self) -> set[int]:
        """Where only one reward is left to earn, V is that reward, and its later terms are 0."""
        if self.box.goal is not None:
            return self.box.goal.difference(self.box.unseen)
        reward = {state: self.rows_of(state)[0].outcomes[0].reward for state in self.places}

        def is_steady(state: int) -> bool:
            outcomes = (outcome for row in self.rows_of(state) for outcome in row.outcomes)
            return all(own.reward == reward[state] == reward[own.target] for own in outcomes)

        return self.keeping_to(list(filter(is_steady, range(len(self.box.states)))))

    def optimal_rows(self) -> set[int]:
        """Rows that are optimal in every possible model. It also rules out some others."""
        self.possible, found = set(self.possible), set()
        for state in self.exact_states():
            found |= self.nominal_rows(state)
            self.possible.difference_update(set(self.places[state]) - found)
        steady = self.steady_states()
        for state in self.places:
            sums = (chances_by(r, self.twins.of, with_rewards=True) for r in self.rows_of(state))
            is_single = len(self.choices(state)) == 1
            if is_single or state in steady or all(are_alike(*pair) for pair in pairwise(sums)):
                found.update(self.choices(state))
        if self.box.goal is not None:  # Where a miss is sure, every safe row has an infinite total.
            misses = {s for s in self.places if min(self.gains(side, s) for side in SIDES) < 0}
            found |= {place for place in self.verdicts[1] if self.rows[place].state in misses}
            found |= self.tied if self.order else set()
        return found

    def next_order(self) -> None:
        require(self.box.goal is None or not self.order, "a run that must arrive has two terms")
        optimal, self.unpaid = self.optimal_rows(), self.steady_states()
        for state in self.places:
            ends = [self.rise(side, state) for side in SIDES]
            is_unknown = state in self.box.unseen or (self.box.goal is not None and any(ends))
            for side, end in zip(SIDES, ends):
                known = inf if is_unknown else self.earlier[side][state] + end
                self.earlier[side][state] = 0 if state in self.unpaid else known
        self.order, self.tied_before, self.tied = self.order + 1, self.tied | optimal, optimal
        self.begin_order()


def rise(most: Any, blocks: Partition, side: int, state: int | None, origin: Any = None) -> Value:
    """At least side·(x(state) − x(origin))."""
    if (block := blocks.of[state]) == (start := blocks.of[origin]):
        return 0
    own, other = most[side][block], most[-side][start]
    return min([own[anchor] + other[anchor] for anchor in own if anchor in other], default=inf)


def per(value: Value, divisor: Value) -> Value:
    return value if value in (inf, -inf) else Fraction(value, divisor)


def read_value(text: Json, unit: Value = 1) -> Value:
    """An integer if it is one, as those are far quicker."""
    top, bottom = times(number(text), unit.as_integer_ratio())
    return Fraction(top, bottom) if top % bottom else top // bottom


def read_numbers(given: Json) -> Json:
    """A rule's arguments: values by state, and the numbers of states and rows."""
    if isinstance(given, dict):
        return {int(state): read_value(text) for state, text in given.items()}
    if isinstance(given, list):
        return list(map(read_numbers, given))
    return given if given is None or isinstance(given, bool) else int(str(given))


# Every possible model: the claims.


def check_possible_models(model: Model, certificate: Json) -> None:
    require_keys(part := certificate["possible_models"], {"claims", "proof"})
    require_keys(proof := part["proof"], {"actions", "unit", "steps"})
    box = read_box(model, certificate["claims"], proof["actions"], proof["unit"])
    known = Deduction(box, proof["unit"], certificate)
    for step in proof["steps"]:
        known.apply(step)
    claims = part["claims"]
    proved = conclusions(known, claims["sanity"]["advisor"] if "sanity" in claims else None)
    require_keys(claims, set(proved))
    for key, truth in proved.items():
        require(agrees(claims[key], truth), f"the proof does not give the claim {key!r}")


def agrees(claimed: Json, truth: Json) -> bool:
    if isinstance(truth, dict):
        return claimed.keys() == truth.keys() and all(agrees(claimed[k], truth[k]) for k in truth)
    if isinstance(truth, Fraction):
        return equal(claimed, truth.as_integer_ratio())
    return type(claimed) is type(truth) and claimed == truth


def conclusions(known: Deduction, advisor: Json) -> Json:
    """All that is proved, of the kinds that are claimed for the nominal model."""
    box, asked, (possible, safe) = known.box, known.certificate["claims"], known.verdicts

    def enclosures(most: Callable[[int, int], Value]) -> Json:
        def enclosure(state: int) -> Json:
            ends = -per(most(-box.sign, state), known.unit), per(most(box.sign, state), known.unit)
            texts = (str(end) if isinstance(end, float) else end for end in ends)
            return dict(zip(("lower", "upper"), texts))

        return {name: enclosure(state) for state, name in enumerate(box.states)}

    def named(places: Collection[int]) -> ActionSets:
        found: ActionSets = {}
        for state, action in (name for place, name in enumerate(box.names) if place in places):
            found.setdefault(state, []).append(action)
        return found

    found = {
        "gain_bounds" if box.goal is None else "miss_probability_bounds": enclosures(known.gains)
    }
    if "total" in asked:
        found["total_bounds"] = enclosures(
            lambda side, s: -inf if known.gains(side, s) < 0 else known.totals[side][s]
        )
    found["trap_actions"] = named(known.rows.keys() - possible)
    found["safe_actions"], found["undecided"] = named(safe), named(possible - safe)
    return found | ({"sanity": sanity(known, advisor)} if "sanity" in asked else {})


def sanity(known: Deduction, advisor: Json) -> Json:
    """Of every advisor whose probabilities are within these ends. It is sane for ε below the first
    end of the range, and not from the second on."""
    known = copy(known)  # The rows that are ruled out here stay possible for further steps.
    nominal, optimal = known.certificate["claims"]["sanity"], known.optimal_rows()
    least, most = {}, {}
    for place, (state, action) in enumerate(known.box.names):
        least[place], most[place] = read_ends(advisor[state].get(action, 0))
        chance = read_value(nominal["advisor"][state].get(action, 0))
        require(0 <= least[place] <= chance <= most[place], "the advisor is outside its intervals")
    assured = hopeful = Fraction(1)
    for places in map(known.choices, range(len(known.box.states))):
        of_optimal = [least[place] for place in places if place in optimal]
        assured = min(assured, max([*of_optimal, min(least[place] for place in places)]))
        hopeful = min(hopeful, max(most[place] for place in places))
    possible, safe = known.verdicts
    assured *= all(place in safe for place in most if most[place])
    hopeful *= all(place in possible for place in least if least[place])
    epsilon = read_value(nominal["epsilon"] or 0)
    return {
        "advisor": advisor,
        "epsilon_range": {"lower": assured, "upper": hopeful},
        "sane": None if assured <= epsilon < hopeful else epsilon < assured,
    }


# Reading the files.


def read_box(model: Model, claims: Json, actions: Json, unit: Json) -> Box:
    """With the rows numbered in the order of `actions`. Samples get two more states, which earn
    the worst and the best reward for ever."""
    names = [(state, action) for state, action in actions]
    listed = [(state, action) for state, own in model.rows.items() for action in own]
    require(sorted(names) == sorted(listed), "the actions are not those of the model")
    numbers = {state: k for k, state in enumerate(dict.fromkeys(state for state, _ in names))}
    scaled = lru_cache(maxsize=4096)(partial(read_value, unit=model.sign * read_value(unit)))
    outcomes = [read_outcomes(model.document, *name, numbers, scaled) for name in names]
    owners, samples = [numbers[state] for state, _ in names], model.document.get("samples")
    unseen = range(len(numbers), len(numbers) + (2 if samples else 0))
    if samples:
        rewards = [end for own in outcomes for outcome in own for end in outcome.reward[:2]]
        rewards += map(scaled, samples.get("reward_range", ()))
        extremes = {s: Interval(r, r) for s, r in zip(unseen, (min(rewards), max(rewards)))}
        for name, own in zip(names, outcomes):
            if (most := samples["unseen"].get(name[0], {}).get(name[1])) is not None:
                own += [
                    Outcome(s, 0, most, next(OWN_SYMBOLS), reward) for s, reward in extremes.items()
                ]
        outcomes += [[Outcome(state, 1, 1, 0, reward)] for state, reward in extremes.items()]
    rows = list(map(interval_row, [*owners, *unseen], outcomes))
    nominal = (model.rows[state][action] for state, action in names)
    is_exact = map(partial(is_nominal, states=list(numbers), unit=read_value(unit)), rows, nominal)
    exact = set(compress(range(len(names)), is_exact))
    goal = None if model.goal is None else {numbers[state] for state in model.goal}
    if goal is not None:
        ended = (own for row in rows if row.state in goal for own in row.outcomes)
        rests = all(own.target in goal and own.reward == Interval(0, 0) for own in ended)
        require(rests, "a run can go on after its goal")
        goal.update(unseen[:1] if model.sign > 0 else unseen[1:])
        if "miss_probability" not in claims:
            check_misses_are_infinite([row for row in rows if row.state not in goal], model.sign)
            goal = None
    return Box(names, list(numbers), rows, exact, unseen, goal, model.sign)


def is_nominal(row: Row, nominal: Action, states: list[str], unit: Value) -> bool:
    if any(own.width or own.reward.lower != own.reward.upper for own in row.outcomes):
        return False
    reward = per(sum(own.least * own.reward.lower for own in row.outcomes), row.scale * unit)
    parts = ((Fraction(own.least, row.scale), {states[own.target]: 1}) for own in row.outcomes)
    return row_of(reward, combined(*parts))[:3] == nominal[:3]


def check_misses_are_infinite(running: list[Row], sign: int) -> None:
    endless = repeatable(running)
    pays = any(own.reward.most(-sign) > 0 for row in endless for own in row.outcomes)
    free = repeatable(restricted(endless, lambda _, own: own.reward.most(-sign) == 0))
    require(not pays and not free, "some possible model can miss the goal at no cost")


def interval_row(state: int, outcomes: list[Outcome]) -> Row:
    """From the ends of each probability as text, less the parts that no distribution can use."""
    ratios = [(cached_number(own.least), cached_number(own.width)) for own in outcomes]
    scale = lcm(*{bottom for pair in ratios for _, bottom in pair})
    ends = [[top * (scale // bottom) for top, bottom in pair] for pair in ratios]
    spare, excess = scale - sum(low for low, _ in ends), sum(high for _, high in ends) - scale
    is_possible = min(spare, excess) >= 0 and all(0 <= low <= high for low, high in ends)
    require(is_possible, "a row holds no distribution")
    tightened = []
    for (target, _, _, symbol, reward), (low, high) in zip(outcomes, ends):
        least, most = max(low, high - excess), min(high, low + spare)
        tightened += [Outcome(target, least, most - least, symbol, reward)] if most else []
    return Row(state, tightened, scale)


OWN_SYMBOLS = count(-1, -1)  # Those in a file are positive.
cached_number = lru_cache(maxsize=2**16)(number)


def stated(document: Json, key: str) -> Json:
    """The intervals that rounding or samples put round the transitions, or round the rewards."""
    return document.get("samples", document.get("rounding", {})).get(key, {})


def entry(table: Json, *path: str) -> Json:
    """One entry may stand for all actions of a state, or for all next states."""
    for key in path:
        table = table.get(key) if isinstance(table, dict) else table
    return table


def read_intervals(given: Json, statement: Json) -> list[Interval]:
    """With their ends as text. A statement is `LOWER..UPPER`, perhaps with `#SYMBOL`; or several,
    joined by ` + `. An uncertain number that has no symbol gets one of its own."""
    if statement is None:
        lower, upper = given if isinstance(given, list) else (given or 0, given or 0)
        return [Interval(lower, upper, 0 if lower == upper else next(OWN_SYMBOLS))]
    found = []
    for text in statement.split(" + "):
        ends, _, symbol = text.partition("#")
        lower, dots, upper = ends.partition("..")
        require(dots, "the model's file has radii in place of intervals; convert it again")
        shared = abs(int(symbol or 0))
        found.append(Interval(lower, upper, 0 if lower == upper else shared or next(OWN_SYMBOLS)))
    return found


def read_outcomes(
    document: Json,
    state: str,
    action: str,
    numbers: dict[str, int],
    scaled: Callable[[Json], Value],
) -> list[Outcome]:
    """Each holds the two ends of its probability, for `interval_row`."""
    given, outcomes = document["transitions"][state][action], []
    given = {given: 1} if isinstance(given, str) else given
    texts = entry(stated(document, "transitions"), state, action) or {}
    earned = [
        entry(own, state, action) for own in (document["rewards"], stated(document, "rewards"))
    ]
    for target in given | texts:
        chances = read_intervals(given.get(target), texts.get(target))
        rewards = read_intervals(entry(earned[0], target), entry(earned[1], target))
        rewards = rewards * len(chances) if len(rewards) == 1 else rewards
        for chance, (*ends, symbol) in zip(chances, rewards, strict=True):
            lower, upper = sorted(map(scaled, ends))
            outcomes.append(Outcome(numbers[target], *chance, Interval(lower, upper, symbol)))
    return outcomes


def read_ends(given: Json) -> tuple[Fraction, Fraction]:
    lower, upper = given if isinstance(given, list) else (given, given)
    return Fraction(*number(lower)), Fraction(*number(upper))


def middle(given: Json) -> Fraction:
    """The nominal reward."""
    return (
        Fraction(sum(read_ends(given)), 2) if isinstance(given, list) else Fraction(*number(given))
    )


def central(given: Json) -> Sparse:
    """The nominal distribution, whose probabilities lie equally far along their intervals."""
    if isinstance(given, str):
        return {given: Fraction(1)}
    if not any(isinstance(chance, list) for chance in given.values()):
        return sparse(given)
    lower, upper = (dict(zip(given, ends)) for ends in zip(*map(read_ends, given.values())))
    share = (1 - sum(lower.values())) / (sum(upper.values()) - sum(lower.values()) or 1)
    return combined((1 - share, lower), (share, upper))


def row_of(reward: Any, chances: Sparse, *, pays: bool = False) -> Action:
    scale = lcm(*(chance.denominator for chance in chances.values()))
    weights = {t: p.numerator * (scale // p.denominator) for t, p in chances.items() if p}
    return Action(reward.as_integer_ratio(), weights, scale, pays or bool(reward))


def read_model(document: Json) -> Model:
    """From a JSON model as `drlexact convert` writes it."""
    optional = "$schema actions advisor description grid labels objective rounding states version"
    optional += " samples reward_structures costs"  # The last two are for other questions.
    require_keys(document, {"transitions", "rewards", "initial"}, optional.split())
    objective = {"kind": "average", "sense": "maximize"} | document.get("objective", {})
    require_keys(objective, {"kind", "sense"}, ["within"])

    def row(state: str, action: str, outcomes: Sparse) -> Action:
        reward = document["rewards"].get(state, 0)
        reward = reward[action] if isinstance(reward, dict) else reward
        earned = reward if isinstance(reward, dict) else dict.fromkeys(outcomes, reward)
        amounts = combined((1, {target: middle(earned.get(target, 0)) for target in outcomes}))
        expected = SIGNS[objective["sense"]] * Fraction(dot(amounts, outcomes))
        return row_of(expected, outcomes, pays=bool(amounts))

    rows = {
        state: {action: row(state, action, central(to)) for action, to in actions.items()}
        for state, actions in document["transitions"].items()
    }
    advisor = {state: central(advice) for state, advice in document.get("advisor", {}).items()}
    require(document["rewards"].keys() <= rows.keys(), "a reward is for an unknown state")
    goal = None
    if objective["kind"] == "arrival" or objective == {"kind": "until", "sense": "minimize"}:
        resting = {
            s for s in rows if all(r.weights.keys() == {s} and not r.pays for r in rows[s].values())
        }
        goal = resting.difference(document.get("labels", {}).get(DEAD_END_LABEL, ()))
    added = document.get("labels", {}).get(ADDED_START_LABEL, ())
    return Model(rows, document["initial"], objective, advisor or None, goal, added, document)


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
    if claims := certificate.get("possible_models", {}).get("claims"):
        undecided = claims.pop("undecided")
        print(f"Valid, for {WIDE_SCOPE} in the file's intervals: {', '.join(claims)}.")
        print(f"Actions left undecided: {sum(map(len, undecided.values()))}.")
    print(f"Valid, for {SCOPE}: {', '.join(certificate['claims'])}.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
