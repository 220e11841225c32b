"""Writing down what the solver found, with enough evidence for the checker to prove it."""

from collections.abc import Collection
from typing import Any

import numpy as np

from drlexact.errors import Option, located, unknown
from drlexact.exact.digraph import Digraph
from drlexact.exact.linear.systems import System
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import ONE, ZERO, Mask, Rationals, filled, to_fraction
from drlexact.graph.paths import Routes
from drlexact.inputs.numbers import Number
from drlexact.model.conditions import Condition
from drlexact.model.mdp import MDP, advisor_of
from drlexact.model.policy import Policy, PolicyLike, mixed_rows
from drlexact.model.view import RowView, row_view
from drlexact.oracle import checker
from drlexact.oracle.certificates.deadlines import require_checkable
from drlexact.oracle.certificates.subject import checkers_model
from drlexact.oracle.options import EXTRA_CLAIMS, ExtraClaim
from drlexact.planning.analysis import analyze
from drlexact.planning.by_state import marked_values, total_text, totals_by_state
from drlexact.planning.discounted import values
from drlexact.planning.timetables import require_exact_values
from drlexact.results.result import plain, texts_of
from drlexact.safety.dead_ends import draws_the_start, worse_than_their_starts
from drlexact.safety.likeliest import likeliest_optimal_rows
from drlexact.solver.solution import TIED, clock_of, evaluate_chain, solve

Part = dict[str, Any]


def certify(
    mdp: MDP,
    advisor: PolicyLike | None = None,
    epsilon: Number | None = None,
    *,
    claims: Collection[ExtraClaim] | ExtraClaim = (),
    gamma: Number | None = None,
    policy: PolicyLike | None = None,
    bad: Condition | None = None,
) -> dict[str, Any]:
    """A proof that anyone can check with `verify`, or with the standalone checker.

    It always claims the gain, the safe actions and the Blackwell optimal actions of every state;
    the sanity verdict if there is an advisor; and the totals if the objective is `until`. If a run
    must arrive and could miss the goal at no cost, the probability of never arriving takes the
    gain's place.

    If the numbers are uncertain, those claims are about the nominal model. Under `possible_models`
    the certificate then also proves, for every possible model, bounds on the gains and totals, the
    traps, the safe actions and the sanity verdict. It lists all other actions as undecided.

    Args:
        mdp: The model.
        advisor: The advisor of the sanity verdict; by default, the model's own.
        epsilon: The ε of that verdict; by default, any above 0.
        claims: What else to claim: `"traps"` for the loss of each trap action and the trap states,
            `"total"` for the totals, and `"risk"` for the figures of `risk`.
        gamma: Also claim V and the optimal actions at this γ.
        policy: Claim the risk of this policy, in place of the advisor's.
        bad: Claim the risk, with the probability of ever reaching these states.

    Returns:
        The certificate, as data that `save` writes.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> certify(doors, claims=["traps"])["claims"]["traps"]["losses"]
    {'s': {'b': '1'}}
    """
    if advisor is not None:
        advisor = advisor_of(mdp, advisor)
    view = row_view(mdp)
    extras = {claims} if isinstance(claims, str) else set(claims or ())
    if strays := extras.difference(EXTRA_CLAIMS):
        raise unknown("claim", min(map(str, strays)), EXTRA_CLAIMS)
    has_total = "total" in extras or view.objective.is_total
    has_risk = "risk" in extras or policy is not None or bad is not None
    has_sanity = not (advisor is None and mdp.advisor is None and epsilon is None)
    if view.objective.deadline:
        require_checkable(mdp if advisor is None else mdp.with_advisor(advisor))
        require_exact_values(view, "a certificate")
    if has_risk:
        view.require_endless("a certificate of risk")
    followed = advisor_of(mdp, advisor if policy is None else policy) if has_risk else None
    with located(Option("bad")):
        is_bad = None if bad is None else view.where(bad)
    discounted = None if gamma is None else values(mdp, gamma)

    analysis, solution = analyze(mdp, only="blackwell_actions"), solve(view)
    claimed: Part = {_gain_key(view): _texts(view, view.objective.signed(solution.state_gains))}
    if has_total:
        claimed["total"] = {
            s: total_text(t) for s, t in totals_by_state(view, solution.totals).items()
        }
    claimed["safe_actions"] = plain(view.action_sets(solution.safe_rows))
    claimed["blackwell_actions"] = analysis.to_json()["blackwell_actions"]
    proof = {} if view.objective.deadline else _proof(solution.measured, has_total)
    if has_sanity:
        claimed["sanity"] = _sanity(mdp, advisor, epsilon)
    if "traps" in extras or has_risk:
        claimed["traps"] = _traps(view)
    if discounted is not None:
        parts = ("gamma", "value", "optimal_actions")
        claimed["values"] = {part: plain(getattr(discounted, part)) for part in parts}
    if followed is not None:
        claimed["risk"], proof["risk"] = _risk(view, followed, is_bad)
    model = checkers_model(mdp)
    certificate = {
        "format": checker.FORMAT,
        "version": 3 if view.is_uncertain else 2,
        "model": checker.identity(model),
        "claims": claimed,
        "proof": proof,
    }
    if view.is_uncertain:
        # Exact models never pay for this import.
        from drlexact.oracle.certificates.possible import possible_models_part

        own = advisor_of(mdp, advisor) if has_sanity else None
        certificate["possible_models"] = possible_models_part(view, model, certificate, own)
    return certificate


def _gain_key(view: RowView) -> str:
    return "miss_probability" if solve(view).judges_arrival else "gain"


def _texts(view: RowView, by_state: Rationals) -> dict[str, str]:
    return dict(zip(view.states, map(texts_of(by_state), range(len(by_state)))))


def _proof(view: RowView, needs_bias: bool) -> Part:
    solution = solve(view)
    orders, anchor = solution.losing_orders, _anchor(view.matrix.take(solution.policy))
    deepest = int(orders[orders != TIED].max(initial=0))
    # The last term is right only up to a constant on each recurrent class. If there is just one
    # class, that constant cancels when actions are compared, which saves the longest term.
    last = max(deepest + (anchor is None), 2 if needs_bias else 1)
    terms = [*map(solution.term, range(last)), solution.anchored_term(last)]
    lumped, ties = solution.tie_proof
    names = [view.states[member] for member in lumped.members]
    return {
        "policy": dict(zip(view.states, map(view.row_actions.__getitem__, solution.policy))),
        "terms": [_texts(view, term) for term in terms],
        **({} if anchor is None else {"anchor": view.states[anchor]}),
        "blocks": dict(zip(view.states, map(names.__getitem__, lumped.blocks))),
        "silent": [{names[block]: str(weight) for block, weight in v.items()} for v in ties.silent],
        "recurrence": list(map(str, ties.recurrence)),
    }


def _anchor(chain: Matrix) -> int | None:
    """A state that every state reaches, if there is one."""
    graph = Digraph.of(chain)
    recurrent = np.flatnonzero(graph.closed())
    return int(recurrent[0]) if len(np.unique(graph.components[recurrent])) == 1 else None


def _sanity(mdp: MDP, advisor: PolicyLike | None, epsilon: Number | None) -> Part:
    """For the model as read, whatever the other possible models say."""
    view, policy = row_view(mdp), advisor_of(mdp, advisor)
    threshold = None if epsilon is None else policy.reading_of("epsilon", epsilon)
    chances = policy.row_chances
    takes_trap = (chances != 0)[~solve(view).safe_rows].any()
    if view.objective.deadline:
        takes_trap = any(chances[~stage.safe_rows].any() for stage in clock_of(view).stages())
    bound = to_fraction(
        ZERO if takes_trap else chances[likeliest_optimal_rows(view, chances)].min()
    )
    return {
        "scope": checker.SCOPE,
        "advisor": plain(policy),
        "epsilon": plain(threshold),
        "epsilon_bound": plain(bound),
        "sane": bound > (threshold or 0),
    }


def _traps(view: RowView) -> Part:
    solution = solve(view)
    losses, gains = texts_of(solution.row_losses), solution.state_gains
    if is_drawn := draws_the_start(view, view.start):
        is_worse = worse_than_their_starts(view, view.start, ZERO, nominal=True)
    else:
        is_worse = Routes(view, view.start).reached & (gains < gains[view.start])
    is_unlucky = Routes(view, view.start, solution.safe_rows).reached
    return {
        "losses": plain(marked_values(view, ~solution.safe_rows, losses)),
        "undecided_losses": {},
        **({"compared_with": checker.FIRST_STATES} if is_drawn else {}),
        "states": {
            view.states[state]: "unlucky" if is_unlucky[state] else "avoidable"
            for state in np.flatnonzero(is_worse).tolist()
        },
    }


def _risk(view: RowView, policy: Policy, is_bad: Mask | None) -> tuple[Part, Part]:
    """The claim and its proof, which holds each figure for every state."""
    solution, (matrix, rewards) = solve(view), policy.chain()
    chain, traps = evaluate_chain(matrix, solution.measured_rewards(rewards)), ~solution.safe_rows
    totals = {
        "trap_probability": _expected(view, policy, traps, None),
        "trap_loss": _expected(view, policy, traps, solution.row_losses),
        "undecided_loss": filled(len(view.states)),
    }
    gain, claim = chain.term(0)[view.start], {"policy": plain(policy)}
    if is_bad is not None:
        claim["bad"] = [view.states[state] for state in np.flatnonzero(is_bad).tolist()]
        totals["bad_probability"] = _expected(view, policy, is_bad[view.row_states], None)
    figures = {key: by_state[view.start] for key, by_state in totals.items()}
    lost = solution.state_gains[view.start] - gain
    figures["idle_loss"] = lost - figures["trap_loss"]
    proof = {key: _texts(view, by_state) for key, by_state in totals.items()}
    terms = [_texts(view, chain.term(0)), _texts(view, chain.anchored_term(1))]
    return claim | plain({_gain_key(view): view.objective.signed(gain)} | figures), proof | {
        "terms": terms
    }


def _expected(view: RowView, policy: Policy, marked: Mask, amounts: Rationals | None) -> Rationals:
    """From each state, the expected total of the marked rows' amounts. With no amounts, it is the
    probability of ever taking a marked row."""
    chances, total = policy.row_chances, filled(len(view.states))
    goes_on = ~marked if amounts is None else np.ones_like(marked)
    by_row = np.where(marked, ONE if amounts is None else amounts, ZERO) * chances
    matrix, at_once = mixed_rows(view, chances, goes_on), view.per_state(np.add, by_row)
    live = np.flatnonzero(Digraph.of(matrix).reversed().reachable(np.flatnonzero(at_once)))
    if len(live):
        total[live] = System(matrix.on(live).identity_minus()).solve(at_once[live])
    return total
