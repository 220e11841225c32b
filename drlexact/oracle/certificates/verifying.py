"""Running the checker on a model in memory, and wording its verdict."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from drlexact.errors import InputError, located, printable, quoted, wrong_kind
from drlexact.exact.rationals import short_text, to_fraction
from drlexact.files.rewritten import in_own_actions
from drlexact.inputs.documents import read_document
from drlexact.inputs.streams import FilePath
from drlexact.model.mdp import MDP
from drlexact.model.policy import Policy, PolicyLike
from drlexact.model.view import RowView, row_view
from drlexact.oracle import checker
from drlexact.oracle.certificates.deadlines import require_checkable
from drlexact.oracle.certificates.possible import stated_ends
from drlexact.oracle.certificates.rewritten import released_models
from drlexact.oracle.certificates.subject import checkers_model, is_rounded, objective_of
from drlexact.planning.analysis import analyze
from drlexact.results.result import Result
from drlexact.results.wording import cell, counted
from drlexact.safety.sanity import check_sanity
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import bounds


@dataclass(frozen=True, repr=False, eq=False)
class Verification(Result):
    """The verdict on a certificate. It is falsy unless every claim is proved.

    Attributes:
        valid: Whether every claim is proved.
        claims: The names of the claims that were proved for the model as read. If its numbers are
            uncertain, that is the nominal model.
        reason: Why the certificate was refused, or None.
        sanity: The sanity verdict that was proved, or None. It has `sane`, `epsilon`, `scope`, and
            `advisor`, which says whose advisor it is about: `"model"` or `"certificate"`. For every
            possible model, `sane` may be None.
        rounded: Whether some numbers of the model may have been rounded.
        undecided: How many actions the certificate calls neither traps nor safe.
        rewritten: Whether release 0.2.0 made it for a model that it had rewritten. All is proved
            for that model, and `claims` has what was found true of the model as written too.
        possible_models: The names of the claims that were proved for every possible model.
        confidence: For samples, the probability that the true model is a possible one.
    """

    valid: bool
    claims: list[str]
    reason: str | None
    sanity: Mapping[str, Any] | None = None
    rounded: bool = False
    undecided: int = 0
    rewritten: bool = False
    possible_models: tuple[str, ...] = ()
    confidence: Fraction | None = None

    def __bool__(self) -> bool:
        return self.valid

    def summary(self) -> list[str]:
        if not self:
            remake = (
                "The model has rounded numbers. Another release, or other options, can read them "
                "as other fractions, so its certificate may have to be made again."
            )
            return [
                f"Not valid: {printable(str(self.reason))}.",
                *([remake] if self.rounded else []),
            ]
        if self.possible_models:
            return self._wide_summary()
        scope = f" for {checker.SCOPE}" if self.rounded else ""
        lines = [f"Valid: the certificate proves its claims{scope} ({', '.join(self.claims)})."]
        if claim := self.sanity:
            lines.append(
                f"{f'In {checker.SCOPE}, the' if self.rounded else 'The'} {_verdict(claim)}."
            )
            if self.rounded and not claim["sane"]:
                lines.append("A check of sanity allows for rounding, and may leave this undecided.")
        if self.undecided:
            actions = counted(self.undecided, "action")
            lines.append(f"It lists {actions} with a loss as undecided, and not among the traps.")
        if self.rewritten:
            lines.append(
                "Its other claims are about a model that release 0.2.0 had rewritten. "
                "Make it again to have them for the model as written."
            )
        return lines

    def _wide_summary(self) -> list[str]:
        wide, nominal = ", ".join(self.possible_models), ", ".join(self.claims)
        lines = [
            f"Valid: the certificate proves its claims for {checker.WIDE_SCOPE} ({wide}).",
            f"Its other claims hold for the nominal model alone ({nominal}).",
        ]
        if claim := self.sanity:
            is_open = claim["sane"] is None
            verdict = f"In {checker.WIDE_SCOPE}, the {_verdict(claim)}."
            lines.append("It leaves the advisor's sanity undecided." if is_open else verdict)
        if self.undecided:
            lines.append(f"It leaves {counted(self.undecided, 'action')} undecided.")
        if self.confidence is not None:
            lines.append(
                "The intervals are statistical: the true model is a possible one with confidence "
                f"{cell(self.confidence)}. The certificate does not prove that."
            )
        return lines


def _verdict(claim: Mapping[str, Any]) -> str:
    verdict, at = ("sane", "for some ε") if claim["sane"] else ("not sane", "for any ε")
    at = at if claim["epsilon"] is None else f"at ε = {cell(claim['epsilon'])}"
    return f"{claim['advisor']}'s advisor is {verdict} {at}"


def verify(
    mdp: MDP, certificate: Mapping[str, Any] | FilePath, advisor: PolicyLike | None = None
) -> Verification:
    """Check that a certificate proves its claims about `mdp`.

    The proofs are checked without the solver. Only where a certificate of release 0.2.0 lists
    undecided actions, or is about a rewritten model, is the solver asked to confirm that part.

    Args:
        mdp: The model, read with the same options as when the certificate was made.
        certificate: What `certify` gave, or a file that holds it. Versions 1 to 3 are read.
        advisor: The advisor that a sanity claim must be about; by default, the model's own. If
            there is neither, the claim is about the advisor that the certificate holds.

    Returns:
        The verdict.

    >>> from drlexact import certify
    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> verify(doors, certify(doors))
    Valid: the certificate proves its claims (gain, safe_actions, blackwell_actions).
    """
    view = row_view(mdp)
    mdp = mdp if advisor is None else mdp.with_advisor(advisor)
    if view.objective.deadline:
        require_checkable(mdp)
    document, rounded = _document(certificate), is_rounded(mdp)
    model, is_rewritten = checkers_model(mdp), False
    try:
        if (released := _released_model(view, model, document)) is not None:
            model, is_rewritten = released, solve(view).judges_arrival
        undecided = _confirmed_undecided(view, document)
        checker.check(model, document, undecided)
        wide = document.get("possible_models", {}).get("claims")
        if wide and "sanity" in wide and mdp.advisor:
            ends = stated_ends(view, mdp.advisor, document["claims"]["sanity"]["epsilon"])
            checker.require(wide["sanity"]["advisor"] == ends, "the advisor's intervals differ")
        claims = _still_true(mdp, document["claims"]) if is_rewritten else document["claims"]
    except checker.Refused as refusal:
        return Verification(False, [], f"{refusal}{_other_objective(mdp, document)}", None, rounded)
    if sanity := claims.get("sanity"):
        sanity = {key: sanity[key] for key in ("sane", "epsilon")}
        sanity |= {"advisor": "model" if mdp.advisor else "certificate", "scope": checker.SCOPE}
    found = Verification(True, list(claims), None, sanity, rounded, len(undecided), is_rewritten)
    return _widened(found, view, wide) if wide else found


def _widened(found: Verification, view: RowView, claims: Mapping[str, Any]) -> Verification:
    """With the claims about every possible model."""
    assert view.intervals is not None
    confidence, sanity = view.intervals.confidence, found.sanity
    return replace(
        found,
        sanity=sanity and {**sanity, "sane": claims["sanity"]["sane"], "scope": checker.WIDE_SCOPE},
        undecided=sum(map(len, claims["undecided"].values())),
        possible_models=tuple(key for key in claims if key != "undecided"),
        confidence=None if confidence is None else to_fraction(confidence),
    )


def _released_model(
    view: RowView, model: checker.Model, document: Mapping[str, Any]
) -> checker.Model | None:
    """The model of release 0.2.0 that the certificate names, if it is not about today's."""
    if view.objective.deadline or not (view.objective.must_arrive or view.vocabulary.variables):
        return None
    with checker.malformed_is_refused():
        if str(document["version"]) == "3":
            return None
        claims, named = document["claims"], document.get("model")
        is_current = ("miss_probability" in claims) == checker.can_miss_cheaply(model)
        is_alike = claims["safe_actions"].keys() == model.rows.keys()
        if not is_alike or (is_current and named == checker.identity(model)):
            return None
        candidates = released_models(view, model, claims)
        return next((old for old in candidates if checker.identity(old) == named), None)


def _still_true(mdp: MDP, claims: Mapping[str, Any]) -> dict[str, Any]:
    """The answers among claims about a rewritten model. They must hold of the model as written."""
    stale = "release 0.2.0 made it for a rewritten model, and its {} false of the model as written"
    is_true = analyze(mdp, only="total").to_json()["total"] == claims["total"]
    checker.require(is_true, stale.format("totals are"))
    if sanity := claims.get("sanity"):
        choices, _ = in_own_actions(row_view(mdp), sanity["advisor"])
        advisor = Policy(mdp, choices)
        advisor.require_complete()
        checker.require(mdp.advisor in (None, advisor), "the model's advisor differs")
        is_sane = bool(check_sanity(mdp, advisor, sanity["epsilon"]))
        checker.require(is_sane == sanity["sane"], stale.format("sanity verdict is"))
    return {key: claims[key] for key in ("total", "sanity") if key in claims}


def _confirmed_undecided(view: RowView, document: Mapping[str, Any]) -> set[tuple[str, str]]:
    """The actions that the certificate lists as undecided, and whose loss is that small."""
    with checker.malformed_is_refused():
        listed = document["claims"].get("traps", {}).get("undecided_losses", {})
        places = {(state, action) for state, actions in listed.items() for action in actions}
        if not (places and view.is_uncertain):
            return set()
        # Release 0.2.0 withheld some traps that can now be proved, as it estimated with a margin.
        (least, most), gains = bounds(view).losses, bounds(view).gains
        is_small = least <= 2 * (most - least + (gains.upper - gains.lower).max())
        return {place for place in places if is_small[view.row_of(*place)]}


def _document(certificate: Mapping[str, Any] | FilePath) -> Any:
    if isinstance(certificate, Mapping):
        return certificate
    if not isinstance(certificate, str | os.PathLike):
        raise wrong_kind("a certificate, or the name of its file", certificate)
    with located(certificate):
        document = read_document(certificate)
        if not isinstance(document, dict) or document.get("format") != checker.FORMAT:
            raise InputError("this is not a drlexact certificate")
        if str(version := document.get("version")) not in checker.CLAIMS:
            raise InputError(f"this release reads versions 1 to 3, not {quoted(version)}")
    return document


def _other_objective(mdp: MDP, document: Mapping[str, Any]) -> str:
    """The likeliest cause of a refusal, if it applies."""
    about, ours = document.get("model"), objective_of(mdp)
    theirs = about.get("objective") if isinstance(about, Mapping) else None
    if not isinstance(theirs, Mapping) or theirs == ours:
        return ""
    made_with, read_with = map(_in_words, (theirs, ours))
    return f"; its objective is ({made_with}), and the model's is ({read_with})"


def _in_words(objective: Mapping[str, Any]) -> str:
    words = [word for word in objective.values() if isinstance(word, str)]
    if isinstance(steps := objective.get("within"), int):
        words.append(f"within {short_text(steps)}")
    return cell(words)
