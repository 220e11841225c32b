"""The declarations of a file in the PRISM language, as written."""

from dataclasses import dataclass, field
from typing import NamedTuple

from drlexact.errors import InputError, quoted
from drlexact.prism.conventions import require_discrete
from drlexact.prism.language.scope import Definition, Scope
from drlexact.prism.language.syntax import Syntax, Tokens
from drlexact.prism.prism_composition import System, parse_system

_MODEL_TYPES = {
    "probabilistic": "dtmc", "nondeterministic": "mdp", "stochastic": "ctmc",
    **{name: name for name in ("mdp", "dtmc", "lts", "ctmc", "ctmdp", "ma", "pomdp", "pta")},
    **{name: name for name in ("popta", "smg", "csg", "imdp", "idtmc", "ipomdp")},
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
    system: System | None = None


def parse_prism(text: str) -> PrismFile:
    tokens, file = Tokens(text), PrismFile()
    with tokens.locating():
        while tokens.peek().kind != "end":
            if not parse_definition(tokens, file):
                _parse_part(tokens, file)
    file.labels = list(file.scope.labels)
    if not file.modules:
        raise InputError("there is no module")
    return file


def parse_definition(tokens: Tokens, file: PrismFile) -> bool:
    """Take in a constant, a formula or a label, if one comes next."""
    line = tokens.peek().line
    if tokens.accept("label"):
        name = tokens.take("name" if tokens.peek().kind == "name" else "label")
        file.scope.declare_label(name, Definition(_after(tokens, "="), line, "bool"))
    elif tokens.accept("formula"):
        name = tokens.take("name")
        file.scope.declare(name, Definition(_after(tokens, "="), line))
    elif tokens.accept("const") or tokens.peek().text in ("rate", "prob"):
        is_typed = tokens.peek().text in _TYPES and tokens.peek(1).kind == "name"
        type_name = _TYPES[tokens.next().text] if is_typed else None
        name = tokens.take("name")
        if tokens.peek().text == ";":
            file.open_constants[name] = type_name or "int"
        else:
            file.scope.declare(name, Definition(_after(tokens, "="), line, type_name or "real"))
    else:
        return False
    tokens.expect(";")
    return True


def _after(tokens: Tokens, sign: str) -> Syntax:
    tokens.expect(sign)
    return tokens.expression()


def _parse_part(tokens: Tokens, file: PrismFile) -> None:
    _, word, line = tokens.peek()
    if word in _MODEL_TYPES:
        file.model_type = _MODEL_TYPES[word]
        require_discrete(file.model_type)
        tokens.next()
    elif word in ("observables", "observable", "player"):
        require_discrete("smg" if word == "player" else "pomdp")
    elif tokens.accept("global"):
        file.variables.append(_declaration(tokens))
    elif tokens.accept("module"):
        if (name := tokens.take("name")) in file.modules:
            raise InputError(f"the module {quoted(name)} is declared twice")
        file.modules[name] = _module(tokens, line)
    elif tokens.accept("rewards"):
        name = tokens.take("label") if tokens.peek().kind == "label" else ""
        file.rewards.append((name, _reward_items(tokens)))
    elif file.initial is None and tokens.accept("init"):
        file.initial = Definition(tokens.expression(), line)
        tokens.expect("endinit")
    elif file.system is None and tokens.accept("system"):
        file.system = parse_system(tokens)
        tokens.expect("endsystem")
    else:
        raise tokens.unexpected("a declaration such as module, const, formula, label or rewards")


def _declaration(tokens: Tokens) -> Declaration:
    line, name, bounds = tokens.peek().line, tokens.take("name"), None
    tokens.expect(":")
    if tokens.accept("clock"):
        require_discrete("pta")
    if not ((is_bool := tokens.accept("bool")) or tokens.accept("int")):
        bounds = _after(tokens, "["), _after(tokens, "..")
        tokens.expect("]")
    initial = tokens.expression() if tokens.accept("init") else None
    tokens.expect(";")
    return Declaration(line, name, is_bool, bounds, initial)


def _module(tokens: Tokens, line: int) -> Module:
    module = Module(line, [], [], tokens.take("name") if tokens.accept("=") else None, {})
    if module.base is not None:
        tokens.expect("[")
        while not module.renaming or tokens.accept(","):
            if (old := tokens.take("name")) in module.renaming:
                raise InputError(f"{quoted(old)} is renamed twice")
            tokens.expect("=")
            module.renaming[old] = tokens.take("name")
        tokens.expect("]", "endmodule")
        return module
    while not tokens.accept("endmodule"):
        if tokens.peek().text == "[":
            module.commands.append(_command(tokens))
        elif tokens.peek(1).text == ":":
            module.variables.append(_declaration(tokens))
        else:
            raise tokens.unexpected("a variable, a command or endmodule")
    return module


def _action(tokens: Tokens) -> str:
    tokens.expect("[")
    label = "" if tokens.peek().text == "]" else tokens.take("name")
    tokens.expect("]")
    return label


def _command(tokens: Tokens) -> WrittenCommand:
    command = WrittenCommand(tokens.peek().line, _action(tokens), tokens.expression(), [])
    tokens.expect("->")
    while not command.branches or tokens.accept("+"):
        if tokens.peek().text == "[":
            require_discrete("imdp")
        ahead = [tokens.peek(count).text for count in range(3)]
        probability = Syntax("number", value="1")
        if ahead[::2] != ["(", "'"] and ahead[:2] not in (["true", ";"], ["true", "+"]):
            probability = tokens.expression()
            tokens.expect(":")
        command.branches.append((probability, _assignments(tokens)))
    tokens.expect(";")
    return command


def _assignments(tokens: Tokens) -> list[tuple[str, Syntax]]:
    assignments: list[tuple[str, Syntax]] = []
    if not tokens.accept("true"):
        while not assignments or tokens.accept("&"):
            tokens.expect("(")
            name = tokens.take("name")
            tokens.expect("'")
            assignments.append((name, _after(tokens, "=")))
            tokens.expect(")")
    return assignments


def _reward_items(tokens: Tokens) -> list[RewardItem]:
    items = []
    while not tokens.accept("endrewards"):
        line = tokens.peek().line
        label = _action(tokens) if tokens.peek().text == "[" else None
        items.append(RewardItem(line, label, tokens.expression(), _after(tokens, ":")))
        tokens.expect(";")
    return items
