"""Running the checker on a model in memory, and wording its verdict."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from drlexact.errors import InputError, located, printable, quoted, wrong_kind
from drlexact.inputs.documents import read_document
from drlexact.inputs.streams import FilePath
from drlexact.model.mdp import MDP
from drlexact.model.policy import PolicyLike
from drlexact.model.view import RowView, row_view
from drlexact.oracle import checker
from drlexact.oracle.certificates.subject import checkers_model, is_rounded, objective_of
from drlexact.results.result import Result
from drlexact.results.wording import cell, counted
from drlexact.solver.undecided import row_verdicts


@dataclass(frozen=True, repr=False, eq=False)
class Verification(Result):
    """The verdict on a certificate. It is falsy unless every claim is proved.

    Attributes:
        valid: Whether every claim is proved, for the model as read.
        claims: The names of the claims that were proved.
        reason: Why the certificate was refused, or None.
        sanity: The sanity verdict that was proved, or None. It has `sane`, `epsilon`, `scope`, and
            `advisor`, which says whose advisor it is about: `"model"` or `"certificate"`.
        rounded: Whether some numbers of the model may have been rounded. The claims hold for the
            fractions that they were read as.
        undecided: How many actions with a loss the certificate does not count as traps.
    """

    valid: bool
    claims: list[str]
    reason: str | None
    sanity: Mapping[str, Any] | None = None
    rounded: bool = False
    undecided: int = 0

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
        scope = f" for {checker.SCOPE}" if self.rounded else ""
        lines = [f"Valid: the certificate proves its claims{scope} ({', '.join(self.claims)})."]
        if claim := self.sanity:
            verdict, at = ("sane", "for some ε") if claim["sane"] else ("not sane", "for any ε")
            at = at if claim["epsilon"] is None else f"at ε = {cell(claim['epsilon'])}"
            subject = f"In {checker.SCOPE}, the" if self.rounded else "The"
            lines.append(f"{subject} {claim['advisor']}'s advisor is {verdict} {at}.")
            if self.rounded and not claim["sane"]:
                lines.append("A check of sanity allows for rounding, and may leave this undecided.")
        if self.undecided:
            actions = counted(self.undecided, "action")
            lines.append(f"It lists {actions} with a loss as undecided, and not among the traps.")
        return lines


def verify(
    mdp: MDP, certificate: Mapping[str, Any] | FilePath, advisor: PolicyLike | None = None
) -> Verification:
    """Check that a certificate proves its claims about `mdp`.

    The proofs are checked without the solver. That an action is undecided has no proof, so a
    certificate that lists such actions is also refused if the solver calls one of them a trap.

    Args:
        mdp: The model, read with the same options as when the certificate was made.
        certificate: What `certify` gave, or a file that holds it. Versions 1 and 2 are read.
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
    document, rounded = _document(certificate), is_rounded(mdp)
    try:
        checker.check(checkers_model(mdp), document)
        undecided = _confirmed_undecided(view, document["claims"])
    except checker.Refused as refusal:
        return Verification(False, [], f"{refusal}{_other_objective(mdp, document)}", None, rounded)
    claims = document["claims"]
    if sanity := claims.get("sanity"):
        sanity = {key: sanity[key] for key in ("sane", "epsilon")}
        sanity |= {"advisor": "model" if mdp.advisor else "certificate", "scope": checker.SCOPE}
    return Verification(True, list(claims), None, sanity, rounded, undecided)


def _confirmed_undecided(view: RowView, claims: Mapping[str, Any]) -> int:
    """How many actions are listed as undecided. Unconfirmed, that list could hide any trap."""
    listed = claims.get("traps", {}).get("undecided_losses", {})
    places = [(state, action) for state, actions in listed.items() for action in actions]
    for state, action in places:
        is_undecided = row_verdicts(view).undecided[view.row_of(state, action)]
        checker.require(is_undecided, f"in {state!r}, {action!r} is a trap, and not undecided")
    return len(places)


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
            raise InputError(f"this release reads versions 1 and 2, not {quoted(version)}")
    return document


def _other_objective(mdp: MDP, document: Mapping[str, Any]) -> str:
    """The likeliest cause of a refusal, if it applies."""
    about, ours = document.get("model"), objective_of(mdp)
    theirs = about.get("objective") if isinstance(about, Mapping) else None
    if not isinstance(theirs, Mapping) or theirs == ours:
        return ""
    made_with = cell([word for word in theirs.values() if isinstance(word, str)])
    read_with = cell(list(ours.values()))
    return f"; its objective is ({made_with}), and the model's is ({read_with})"
