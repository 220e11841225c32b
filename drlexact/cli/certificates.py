"""The commands that write and check certificates."""

from argparse import Namespace

import drlexact as dx
from drlexact.cli.arguments import Commands, add_output, listed_names
from drlexact.cli.output import Wrote
from drlexact.oracle.options import EXTRA_CLAIMS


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
    return Wrote(options.output)


def _verify(mdp: "dx.MDP", options: Namespace) -> object:
    return dx.verify(mdp, options.certificate)
