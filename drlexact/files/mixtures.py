"""The stored form of a policy that is not stationary."""

from typing import Any

from drlexact.errors import InputError, described, located
from drlexact.files.native import VERSION
from drlexact.inputs.documents import keyed, require_version
from drlexact.model.mdp import MDP
from drlexact.model.memory import MixedPolicy
from drlexact.model.policy import Policy


def mixture_document(policy: MixedPolicy) -> dict[str, Any]:
    return {"version": VERSION, **policy.to_json()}


def is_mixture(document: object) -> bool:
    """A state may be called `mixture` too, but its choice is no list of mappings."""
    parts = document.get("mixture") if isinstance(document, dict) else None
    return isinstance(parts, list) and any(isinstance(part, dict) for part in parts)


def read_mixture(document: Any, mdp: MDP, **reading: bool) -> MixedPolicy:
    """The policy in a document. The keywords are those of `Policy`."""
    entries, parts = keyed(document, ("version", "description", "mixture", "remember")), []
    require_version(entries, VERSION)
    for number, part in enumerate(entries["mixture"], 1):
        with located(f"part {number}"):
            if not isinstance(part, dict):
                raise InputError(f"expected a probability and a policy, found {described(part)}")
            own = keyed(part, ("probability", "policy", "after"), ("probability", "policy"))
            policies = [
                Policy(mdp, own[key], **reading) for key in ("policy", "after") if key in own
            ]
        parts.append((own["probability"], *policies))
    return MixedPolicy(mdp, parts, entries.get("remember"))
