"""How the modules of a PRISM model run together: by default, or as its `system` block says."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from drlexact.errors import InputError, LimitError, listed, quoted, unknown
from drlexact.inputs.syntax import MAX_DEPTH, SyntaxParser, needs_brackets, too_deep
from drlexact.prism.language.program import Command, Synchronisation

_MAX_SYNCHRONISATIONS = 100_000
Labelled = Sequence[tuple[str, Command]]


class Parallel(NamedTuple):
    left: "System"
    right: "System"
    shared: Collection[str] | None  # the labels that synchronise; by default, those that both have


class Relabelled(NamedTuple):
    system: "System"
    labels: Mapping[str, str]  # A hidden label becomes the empty one.


class Reference(NamedTuple):
    name: str  # of another system block


System = str | Parallel | Relabelled | Reference


class _Process(NamedTuple):
    """A part of the system. A label stays in its alphabet even if it can never be taken."""

    steps: list[Synchronisation]
    alphabet: set[str]


def parse_system(parser: SyntaxParser) -> tuple[str, System]:
    """The rest of a system block: its name, which may be empty, and what it composes."""
    after = parser.peek(1)
    is_term = after.text == "(" or (after.kind in ("name", "label") and after.text != "endsystem")
    name = parser.take("label") if parser.peek().kind == "label" and is_term else ""
    system = _parse_parallel(parser, 0)
    parser.expect("endsystem")
    return name, system


def _parse_parallel(parser: SyntaxParser, depth: int) -> System:
    """Operators group to the left, as in Storm. Where PRISM's would not, brackets are needed."""
    if depth > MAX_DEPTH:
        raise too_deep()
    system, previous = _parse_term(parser, depth), ""
    while parser.peek().text == "|":
        shared: Collection[str] | None
        if parser.accept("|", "["):
            operator, shared = "|[…]|", _parse_labels(parser)
            parser.expect("]", "|")
        else:
            parser.expect("|", "|")
            operator, shared = ("|||", ()) if parser.accept("|") else ("||", None)
        if previous in ("||", "|||") and operator != previous:
            raise needs_brackets(f" {previous} ", f" {operator} ")
        system, previous = Parallel(system, _parse_term(parser, depth), shared), operator
    return system


def _parse_term(parser: SyntaxParser, depth: int) -> System:
    system: System
    if parser.accept("("):
        system = _parse_parallel(parser, depth + 1)
        parser.expect(")")
    elif parser.peek().kind == "label":
        system = Reference(parser.take("label"))
    else:
        system = parser.take("name")
    while (is_hiding := parser.accept("/", "{")) or parser.accept("{"):
        labels = dict.fromkeys(_parse_labels(parser), "") if is_hiding else {}
        while not labels or parser.accept(","):
            old = parser.take("name")
            parser.expect("<", "-")
            labels[old] = parser.take("name")
        parser.expect("}")
        system = Relabelled(system, labels)
    return system


def _parse_labels(parser: SyntaxParser) -> list[str]:
    labels = [parser.take("name")]
    while parser.accept(","):
        labels.append(parser.take("name"))
    return labels


def compose(
    modules: Mapping[str, Labelled], systems: Mapping[str, System]
) -> list[Synchronisation]:
    """Commands that run alone come first, and then the shared labels, as in Storm."""
    unused, entered = dict(modules), set[str]()

    def process(part: System) -> _Process:
        if isinstance(part, Parallel):
            return _parallel(process(part.left), process(part.right), part.shared)
        if isinstance(part, Relabelled):
            return _relabelled(process(part.system), part.labels)
        if isinstance(part, Reference):
            if part.name not in systems:
                raise unknown("system", part.name, systems)
            if part.name in entered:
                raise InputError(f"the system {quoted(part.name)} is used twice")
            entered.add(part.name)
            return process(systems[part.name])
        if part not in modules:
            raise unknown("module", part, modules)
        if part not in unused:
            raise InputError(f"the system has the module {quoted(part)} twice")
        steps = [Synchronisation(label, [[command]]) for label, command in unused.pop(part)]
        return _Process(steps, {label for label, _ in steps})

    whole = process(_main(systems)) if systems else reduce(_parallel, map(process, modules))
    for name in unused:
        raise InputError(f"the system lacks the module {quoted(name)}")
    labels = dict.fromkeys(label for commands in modules.values() for label, _ in commands)
    ranks = {label: rank for rank, label in enumerate(labels)}
    return sorted(
        whole.steps, key=lambda s: ranks.get(s.label, 0) if len(s.participants) > 1 else -1
    )


def _main(systems: Mapping[str, System]) -> Reference:
    """The block without a name, or else the one that is no part of another."""
    if "" in systems:
        return Reference("")
    parts = {name for system in systems.values() for name in _references(system)}
    if len(outermost := [name for name in systems if name not in parts]) > 1:
        raise InputError(
            f"the model could be any of the systems {listed(outermost)}; "
            "leave out the name of the one that is meant"
        )
    if not outermost:
        raise InputError("the systems are defined in terms of themselves")
    return Reference(outermost[0])


def _references(system: System) -> list[str]:
    if isinstance(system, Parallel):
        return _references(system.left) + _references(system.right)
    if isinstance(system, Relabelled):
        return _references(system.system)
    return [system.name] if isinstance(system, Reference) else []


def _relabelled(process: _Process, labels: Mapping[str, str]) -> _Process:
    return _Process(
        [Synchronisation(labels.get(label, label), own) for label, own in process.steps],
        {labels.get(label, label) for label in process.alphabet},
    )


def _parallel(left: _Process, right: _Process, shared: Collection[str] | None = None) -> _Process:
    lefts, rights = _by_label(left.steps), _by_label(right.steps)
    if shared is None:
        shared = (left.alphabet & right.alphabet) - {""}
    found = [step for step in left.steps + right.steps if step.label not in shared]
    for label, firsts in lefts.items():
        seconds = rights.get(label, []) if label in shared else []
        if len(found) + len(firsts) * len(seconds) > _MAX_SYNCHRONISATIONS:
            raise LimitError(f"the modules synchronise in over {_MAX_SYNCHRONISATIONS:,} ways")
        found += [Synchronisation(label, [*a, *b]) for a in firsts for b in seconds]
    return _Process(found, left.alphabet | right.alphabet)


def _by_label(steps: list[Synchronisation]) -> dict[str, list[list[list[Command]]]]:
    """The ways to take each label. Commands that run alone are gathered into one participant."""
    alone: dict[str, list[Command]] = {}
    ways: dict[str, list[list[list[Command]]]] = {}
    for label, participants in steps:
        if len(participants) > 1:
            ways.setdefault(label, []).append(list(map(list, participants)))
        else:
            if label not in alone:
                ways.setdefault(label, []).append([alone.setdefault(label, [])])
            alone[label] += participants[0]
    return ways
