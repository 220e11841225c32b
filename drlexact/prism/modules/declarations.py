"""The declarations of a file in the PRISM language, as written."""

from dataclasses import dataclass, field
from typing import NamedTuple

from drlexact.errors import InputError, quoted
from drlexact.inputs.syntax import Syntax, SyntaxParser
from drlexact.prism.conventions import require_discrete
from drlexact.prism.language.grammar import PRISM
from drlexact.prism.language.scope import Definition, Scope
from drlexact.prism.modules.composition import System, parse_system

_MODEL_TYPES = {
    "probabilistic": "dtmc", "nondeterministic": "mdp", "stochastic": "ctmc",
    "imdp": "mdp", "idtmc": "dtmc",
    **{name: name for name in ("mdp", "dtmc", "lts", "ctmc", "ctmdp", "ma", "pomdp", "pta")},
    **{name: name for name in ("popta", "smg", "csg", "ipomdp")},
}  # fmt: skip
_TYPES = {"int": "int", "double": "real", "bool": "bool", "rate": "real", "prob": "real"}


class Declaration(NamedTuple):
    line: int
    name: str
    is_bool: bool
    bounds: tuple[Syntax, Syntax] | None
    initial: Syntax | None


class WrittenCommand(NamedTuple):
    line: int
    label: str
    guard: Syntax
    branches: list[tuple[Syntax, list[tuple[str, Syntax]]]]


class Module(NamedTuple):
    line: int
    variables: list[Declaration]
    commands: list[WrittenCommand]
    base: str | None  # the module that this one is a renamed copy of
    renaming: dict[str, str]


class RewardItem(NamedTuple):
    line: int
    label: str | None  # None for a reward of states
    guard: Syntax
    value: Syntax


@dataclass
class PrismFile:
    scope: Scope = field(default_factory=Scope)
    open_constants: dict[str, str | None] = field(default_factory=dict)  # with their types
    labels: list[str] = field(default_factory=list)
    model_type: str = "mdp"
    variables: list[Declaration] = field(default_factory=list)  # the global ones
    modules: dict[str, Module] = field(default_factory=dict)
    rewards: list[tuple[str, list[RewardItem]]] = field(default_factory=list)
    initial: Definition | None = None
    systems: dict[str, System] = field(default_factory=dict)  # One may have the empty name.


def parse_prism(text: str) -> PrismFile:
    parser, file = SyntaxParser(text, PRISM), PrismFile()
    with parser.locating():
        while parser.peek().kind != "end":
            if not parse_definition(parser, file):
                _parse_part(parser, file)
    file.labels = list(file.scope.labels)
    if not file.modules:
        raise InputError("there is no module")
    return file


def parse_definition(parser: SyntaxParser, file: PrismFile) -> bool:
    """Take in a constant, a formula or a label, if one comes next."""
    line = parser.peek().line
    if parser.accept("label"):
        name = parser.take("name" if parser.peek().kind == "name" else "label")
        file.scope.declare_label(name, Definition(_after(parser, "="), line, "bool"))
    elif parser.accept("formula"):
        name = parser.take("name")
        file.scope.declare(name, Definition(_after(parser, "="), line))
    elif parser.accept("const") or parser.peek().text in ("rate", "prob"):
        is_typed = parser.peek().text in _TYPES and parser.peek(1).kind == "name"
        type_name = _TYPES[parser.next().text] if is_typed else None
        name = parser.take("name")
        if parser.peek().text == ";":
            file.open_constants[name] = type_name or "int"
        else:
            file.scope.declare(name, Definition(_after(parser, "="), line, type_name or "real"))
    else:
        return False
    parser.expect(";")
    return True


def _after(parser: SyntaxParser, sign: str) -> Syntax:
    parser.expect(sign)
    return parser.expression()


def _parse_part(parser: SyntaxParser, file: PrismFile) -> None:
    _, word, line = parser.peek()
    if word in _MODEL_TYPES:
        file.model_type = _MODEL_TYPES[word]
        require_discrete(file.model_type)
        parser.next()
    elif word in ("observables", "observable", "player"):
        require_discrete("smg" if word == "player" else "pomdp")
    elif parser.accept("global"):
        file.variables.append(_declaration(parser))
    elif parser.accept("module"):
        if (name := parser.take("name")) in file.modules:
            raise InputError(f"the module {quoted(name)} is declared twice")
        file.modules[name] = _module(parser, line)
    elif parser.accept("rewards"):
        name = parser.take("label") if parser.peek().kind == "label" else ""
        file.rewards.append((name, _reward_items(parser)))
    elif parser.accept("init"):
        if file.initial is not None:
            raise InputError("there are two init blocks")
        file.initial = Definition(parser.expression(), line)
        parser.expect("endinit")
    elif parser.accept("system"):
        name, system = parse_system(parser)
        if name in file.systems:
            raise InputError(f"two system blocks have {f'the name {name}' if name else 'no name'}")
        file.systems[name] = system
    else:
        raise parser.unexpected("a declaration such as module, const, formula, label or rewards")


def _declaration(parser: SyntaxParser) -> Declaration:
    line, name, bounds = parser.peek().line, parser.take("name"), None
    parser.expect(":")
    if parser.accept("clock"):
        require_discrete("pta")
    if not ((is_bool := parser.accept("bool")) or parser.accept("int")):
        bounds = _after(parser, "["), _after(parser, "..")
        parser.expect("]")
    initial = parser.expression() if parser.accept("init") else None
    parser.expect(";")
    return Declaration(line, name, is_bool, bounds, initial)


def _module(parser: SyntaxParser, line: int) -> Module:
    module = Module(line, [], [], parser.take("name") if parser.accept("=") else None, {})
    if module.base is not None:
        parser.expect("[")
        while not module.renaming or parser.accept(","):
            if (old := parser.take("name")) in module.renaming:
                raise InputError(f"{quoted(old)} is renamed twice")
            parser.expect("=")
            module.renaming[old] = parser.take("name")
        parser.expect("]", "endmodule")
        return module
    while not parser.accept("endmodule"):
        if parser.peek().text == "[":
            module.commands.append(_command(parser))
        elif parser.peek().text == "invariant" and parser.peek(1).text != ":":
            require_discrete("pta")
        elif parser.peek(1).text == ":":
            module.variables.append(_declaration(parser))
        else:
            raise parser.unexpected("a variable, a command or endmodule")
    return module


def _action(parser: SyntaxParser) -> str:
    parser.expect("[")
    label = "" if parser.peek().text == "]" else parser.take("name")
    parser.expect("]")
    return label


def _command(parser: SyntaxParser) -> WrittenCommand:
    command = WrittenCommand(parser.peek().line, _action(parser), parser.expression(), [])
    parser.expect("->")
    while not command.branches or parser.accept("+"):
        ahead = [parser.peek(count).text for count in range(3)]
        probability = Syntax("number", value="1")
        if ahead[0] == "[":
            probability = Syntax("interval", [_after(parser, "["), _after(parser, ",")])
            parser.expect("]", ":")
        elif ahead[::2] != ["(", "'"] and ahead[:2] not in (["true", ";"], ["true", "+"]):
            probability = parser.expression()
            parser.expect(":")
        command.branches.append((probability, _assignments(parser)))
    parser.expect(";")
    return command


def _assignments(parser: SyntaxParser) -> list[tuple[str, Syntax]]:
    assignments: list[tuple[str, Syntax]] = []
    if not parser.accept("true"):
        while not assignments or parser.accept("&"):
            parser.expect("(")
            name = parser.take("name")
            parser.expect("'")
            assignments.append((name, _after(parser, "=")))
            parser.expect(")")
    return assignments


def _reward_items(parser: SyntaxParser) -> list[RewardItem]:
    items = []
    while not parser.accept("endrewards"):
        line = parser.peek().line
        label = _action(parser) if parser.peek().text == "[" else None
        items.append(RewardItem(line, label, parser.expression(), _after(parser, ":")))
        parser.expect(";")
    return items
