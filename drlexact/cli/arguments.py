"""The arguments that several commands share."""

import ast
import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import drlexact as dx
from drlexact.cli.output import Output
from drlexact.cli.parser import Parser
from drlexact.cli.running import Load, OnModel, run_on_class, run_on_models
from drlexact.errors import InputError, Option, located
from drlexact.inputs.assignments import assignments

WORKER_FLAGS = ("--jobs", "--scheduler")
QUESTION_FLAGS = ("reach", "avoid", "until", "minimize", "within", "property", "reward", "goal")
MODEL_HELP = "a file, example:NAME or gym:ENV_ID"
_WORDS = (
    {"none": None}
    | dict.fromkeys(("true", "yes", "on"), True)
    | dict.fromkeys(("false", "no", "off"), False)
)
Run = Callable[[Namespace], Output]


class Commands:
    """The subcommands of one parser."""

    def __init__(self, parser: Parser) -> None:
        self._parsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def __contains__(self, name: object) -> bool:
        return name in self._parsers.choices

    def group(self, name: str, about: str) -> "Commands":
        """A command that has subcommands of its own."""
        return Commands(self._parsers.add_parser(name, help=about, description=about))

    def add(self, name: str, about: str, run: Run) -> Parser:
        """A command that prints what `run(options)` gives."""
        parser: Parser = self._parsers.add_parser(name, help=about, description=about)
        parser.add_argument(
            "--json", action="store_true", help="print the result as JSON, exact and with every row"
        )
        parser.set_defaults(run=run)
        return parser

    def on_models(
        self,
        name: str,
        about: str,
        work: OnModel,
        *,
        many: bool = True,
        advised: bool = True,
        load: Load | None = None,
    ) -> Parser:
        """A command that runs `work(mdp, options)` on each model given.

        It takes `--advisor` only if it is `advised`. A `--policy` file is read for it, as
        `options.loaded_policy`.
        """
        parser = self.add(name, about, partial(run_on_models, work, load or load_model))
        parser.add_argument("models", metavar="MODEL", nargs="+" if many else 1, help=MODEL_HELP)
        add_reading(parser, advised=advised)
        parser.set_defaults(jobs=1, scheduler=None)
        if many:
            add_workers(parser)
        return parser

    def on_class(
        self, name: str, about: str, work: OnModel, *, parallel: bool = True, agent: bool = True
    ) -> Parser:
        """A command that runs `work(hypotheses, options)`.

        Unless it runs the reference `agent`, it has no flags for that or for workers.
        """
        parser = self.add(name, about, partial(run_on_class, work, _load_class))
        files = "a class file or example:NAME" + "; or several model files" * parallel
        parser.add_argument("models", metavar="CLASS", nargs="+" if parallel else 1, help=files)
        if agent:
            add_agent(parser)
        add_reading(parser, one_model=False)
        if parallel and agent:
            add_workers(parser)
        return parser


def add_agent(parser: Parser) -> None:
    """Add the flags that `agent_parameters` turns into keywords."""
    add = parser.add_argument_group(
        "the agent",
        "These override the class's parameters. If neither gives η or T, they follow Corollary 1 "
        "of the paper.",
    ).add_argument
    add("--gamma", metavar="G", help="the discount γ")
    add("--eta", metavar="H", help="discard a hypothesis whose belief is below this η")
    add("--episode-length", metavar="T", help="sample a hypothesis every T steps")
    add("--epsilon", metavar="E", help="the advisors' ε")
    add("--allow-insane", action="store_true", help="run even if an advisor is not ε-sane")


def agent_parameters(options: Namespace) -> dict[str, Any]:
    """The keywords for `prepare`."""
    names = ("gamma", "eta", "episode_length", "epsilon", "allow_insane")
    return {name: getattr(options, name) for name in names}


def _add_objective(parser: Parser) -> None:
    add = parser.add_argument_group(
        "the objective",
        "By default, the greatest long-run average reward. COND is a label, a state, or for PRISM "
        "and JANI an expression. Repeat an option to join several.",
    ).add_argument
    add(
        "--reach", metavar="COND", action="append", help="maximise the probability of reaching COND"
    )
    add(
        "--avoid",
        metavar="COND",
        action="append",
        help="maximise the probability of never reaching COND",
    )
    add("--until", metavar="COND", action="append", help="count rewards only until reaching COND")
    add("--minimize", action="store_true", help="minimise instead, as for costs")
    add(
        "--within",
        metavar="H|NAME=B",
        help="end the run after H steps, or before it collects more than B of the rewards NAME",
    )
    add("--property", metavar="PROPERTY", help="a property's name or number, or a formula")
    add("--properties", metavar="FILE", help="the file that has the property")
    add("--reward", metavar="NAME", help="which reward structure to use, if there are several")
    add("--goal", metavar="LABEL_OR_STATE", help="reward 1 a step in these states, else 0")


def add_reading(
    parser: Parser, *, one_model: bool = True, advised: bool = True, asking: bool = True
) -> None:
    """Add the flags that `reading` turns into keywords; if `asking`, those of a question too."""
    if asking:
        _add_objective(parser)
    add = parser.add_argument_group("reading a model").add_argument
    add("--initial", metavar="STATE", help="the initial state, in place of the file's")
    add(
        "--constants",
        metavar="K=2,B=0",
        action="append",
        help="values for constants and parameters",
    )
    add(
        "--terminal",
        metavar="[END=]absorb|hold|restart",
        action="append",
        help="what follows the end of an episode; repeat it for ends that differ",
    )
    add("--env-arg", metavar="KEY=VALUE", action="append", help="passed to gymnasium.make")
    add(
        "--columns",
        metavar="state=FROM,...",
        action="append",
        help="what a table calls its columns; or, if it has no header, their order",
    )
    add("--axes", metavar="ORDER", help="the order of the axes of an array P, such as sta")
    add("--normalize", action="store_true", help="divide each row of weights by its sum")
    add("--literal", action="store_true", help="take every decimal as exact, and none as rounded")
    add("--support", choices=("open", "seen"), help="for a log: seen if it has every outcome")
    add("--reward-range", metavar="LOW:HIGH", help="for a log: the possible rewards")
    if one_model:
        add("--confidence", metavar="C", dest="log_confidence", help="for a log (default: 0.99)")
        add("--hypothesis", metavar="NAME", help="which model of a class to use")
    if one_model and advised:
        add("--advisor", metavar="FILE", help="the advisor, in place of the model's own")


def reading(options: Namespace) -> dict[str, Any]:
    """The keywords for `load`."""
    names = [*QUESTION_FLAGS, "properties", "initial", "hypothesis", "advisor"]
    names += ["axes", "support", "reward_range", "normalize", "literal"]
    endings = options.terminal or [None]
    with located(Option("env_args")):
        env_args = assignments(options.env_arg or (), "argument")
    return {name: getattr(options, name) for name in names if name in options} | {
        "constants": ",".join(options.constants or ()) or None,
        "confidence": getattr(options, "log_confidence", None),
        "columns": ",".join(options.columns or ()) or None,
        "terminal": endings if len(endings) > 1 else endings[0],
        "env_args": {key: _env_value(text) for key, text in env_args.items()},
    }


def _env_value(value: str) -> Any:
    if value.lower() in _WORDS:
        return _WORDS[value.lower()]
    try:
        return ast.literal_eval(value)  # which reads literals, and runs nothing
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if re.fullmatch(r"[0-9]{1,99}/[1-9][0-9]{0,99}", value):
            return float(Fraction(value))
        return value


def add_output(
    parser: Parser, about: str, *, required: bool = False, metavar: str = "FILE"
) -> None:
    """Add `-o` and `--force`."""
    parser.add_argument(
        "-o", "--output", metavar=metavar, type=_file_name, required=required, help=about
    )
    add_force(parser)
    parser.needs("--force", "-o")


def _file_name(text: str) -> str:
    if not text:
        raise ArgumentTypeError("the file's name is empty")
    return text


def add_force(parser: Parser) -> None:
    """Add `--force`, for a command that names its output in another way than `-o`."""
    parser.add_argument(
        "--force",
        action="store_true",
        help="replace even an input, a read-only file, or a file of another kind",
    )


def add_workers(parser: Parser) -> None:
    """Add the flags for the arguments of `workers`."""
    add = parser.add_argument_group("many cores").add_argument
    add("--jobs", type=int, default=1, metavar="N", help="use N processes")
    add("--scheduler", metavar="ADDRESS", help="use a running Dask cluster")


def load_model(name: str, options: Namespace) -> "dx.MDP":
    """How a command on models reads each, unless it brings its own `load`."""
    return dx.load(name, **reading(options))


def model_or_class(options: Namespace) -> "dx.MDP | dx.HypothesisClass":
    """What one file holds; or the class that several files make."""
    keywords = reading(options)
    if len(options.models) == 1:
        return dx.load_any(options.models[0], **keywords)
    if keywords.pop("advisor", None):
        raise InputError("--advisor fits one model; each model of a class holds its own")
    return dx.load_class(options.models, **keywords)


def _load_class(options: Namespace) -> "dx.HypothesisClass":
    return dx.load_class(options.models, **reading(options))


def given_keywords(options: Namespace, *names: str) -> dict[str, Any]:
    """The keywords whose flags were given, so that the others keep the library's defaults."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def listed_names(values: list[str]) -> list[Any]:
    """The names in an option that may be repeated, and that may have several, as in `A,B`."""
    return [name.strip() for names in values for name in names.split(",")]


def refuse_unused_advisor(options: Namespace) -> None:
    if options.advisor is not None and options.loaded_policy is not None:
        raise InputError("--advisor has no effect with --policy FILE")
