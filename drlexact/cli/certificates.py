"""The commands that write and check certificates."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import drlexact as dx
from drlexact.cli.arguments import Commands, add_output, listed_names
from drlexact.cli.output import Wrote
from drlexact.oracle.options import EXTRA_CLAIMS
from drlexact.results.wording import counted


@dataclass(frozen=True)
class _WroteProofs(Wrote):
    """For uncertain numbers. What is `unproved` has a verdict, but not by the checker's rules."""

    undecided: int
    unproved: int
    sanity_unproved: bool

    def to_json(self) -> dict[str, Any]:
        keys = ("undecided", "unproved", "sanity_unproved")
        return super().to_json() | {key: getattr(self, key) for key in keys}

    def __str__(self) -> str:
        lines = [f"{super().__str__()} It leaves {counted(self.undecided, 'action')} undecided."]
        if self.unproved:
            lines.append(
                f"`traps` decides {self.unproved:,} of them, with no proof by the checker's rules."
            )
        if self.sanity_unproved:
            lines.append(
                "It leaves the advisor's sanity undecided too, although `sanity` decides it."
            )
        return "\n".join(lines)


def register(commands: Commands) -> None:
    about = "write a certificate that anyone can check"
    certify = commands.on_models("certify", about, _certify, many=False)
    add_output(certify, "a .json file", required=True)
    add = certify.add_argument
    add("--epsilon", metavar="E", help="ε for the sanity verdict; by default, any above 0")
    about = f"also claim any of: {', '.join(EXTRA_CLAIMS)}"
    add("--claims", metavar="A,B", action="append", default=[], help=about)
    add("--gamma", metavar="G", help="also claim V and the optimal actions at this γ")
    add("--policy", metavar="FILE|advisor", help="also claim the risk of this policy")
    add(
        "--bad",
        metavar="COND",
        action="append",
        help="also claim the policy's probability of reaching COND",
    )

    about = "check a certificate against the model"
    verify = commands.on_models("verify", about, _verify, many=False)
    verify.add_argument("certificate", metavar="FILE", help="as `certify` wrote it")


def _certify(mdp: "dx.MDP", options: Namespace) -> Wrote:
    from drlexact.files.replacing import require_writable

    require_writable(options.output, "certificate", force=options.force)
    claims = listed_names(options.claims)
    certificate = dx.certify(
        mdp,
        epsilon=options.epsilon,
        claims=[*claims, "risk"] if options.policy else claims,
        gamma=options.gamma,
        policy=options.loaded_policy,
        bad=options.bad,
    )
    dx.save(certificate, options.output, force=options.force)
    if not (wide := certificate.get("possible_models", {}).get("claims")):
        return Wrote(options.output)
    from drlexact.oracle.certificates.possible import unproved_actions

    is_open = "sanity" in wide and wide["sanity"]["sane"] is None
    return _WroteProofs(
        options.output,
        undecided=sum(map(len, wide["undecided"].values())),
        unproved=unproved_actions(mdp, wide),
        sanity_unproved=is_open and dx.check_sanity(mdp, None, options.epsilon).sane is not None,
    )


def _verify(mdp: "dx.MDP", options: Namespace) -> object:
    return dx.verify(mdp, options.certificate)
