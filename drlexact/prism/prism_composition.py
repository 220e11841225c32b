"""How the modules of a PRISM model run together: by default, or as its `system` block says."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from drlexact.errors import InputError, LimitError, quoted, unknown
from drlexact.prism.language.expressions import MAX_DEPTH, too_deep
from drlexact.prism.language.program import Command, Synchronisation
from drlexact.prism.language.syntax import Tokens

_MAX_SYNCHRONISATIONS = 100_000
Labelled = Sequence[tuple[str, Command]]


class Parallel(NamedTuple):
    left: "System"
    right: "System"
    shared: Collection[str] | None  # the labels that synchronise; by default, those that both have


class Relabelled(NamedTuple):
    system: "System"
    labels: Mapping[str, str]  # A hidden label becomes the empty one.


System = str | Parallel | Relabelled


def parse_system(tokens: Tokens, depth: int = 0) -> System:
    """The operators bind from `||`, the tightest, through `|||` to `|[a,b]|`."""
    if depth > MAX_DEPTH:
        raise too_deep()

    def synchronised() -> System:
        system = _parse_term(tokens, depth)
        while tokens.peek(2).text != "|" and tokens.accept("|", "|"):
            system = Parallel(system, _parse_term(tokens, depth), None)
        return system

    def interleaved() -> System:
        system = synchronised()
        while tokens.accept("|", "|", "|"):
            system = Parallel(system, synchronised(), ())
        return system

    system = interleaved()
    while tokens.accept("|", "["):
        shared = _parse_labels(tokens)
        tokens.expect("]", "|")
        system = Parallel(system, interleaved(), shared)
    return system


def _parse_term(tokens: Tokens, depth: int) -> System:
    system: System
    if tokens.accept("("):
        system = parse_system(tokens, depth + 1)
        tokens.expect(")")
    else:
        system = tokens.take("name")
    while (is_hiding := tokens.accept("/", "{")) or tokens.accept("{"):
        labels = dict.fromkeys(_parse_labels(tokens), "") if is_hiding else {}
        while not labels or tokens.accept(","):
            old = tokens.take("name")
            tokens.expect("<", "-")
            labels[old] = tokens.take("name")
        tokens.expect("}")
        system = Relabelled(system, labels)
    return system


def _parse_labels(tokens: Tokens) -> list[str]:
    labels = [tokens.take("name")]
    while tokens.accept(","):
        labels.append(tokens.take("name"))
    return labels


def compose(modules: Mapping[str, Labelled], system: System | None) -> list[Synchronisation]:
    """Commands that run alone come first, and then the shared labels, as in Storm."""
    unused = dict(modules)

    def steps(part: System) -> list[Synchronisation]:
        if isinstance(part, Parallel):
            return _parallel(steps(part.left), steps(part.right), part.shared)
        if isinstance(part, Relabelled):
            return [Synchronisation(part.labels.get(a, a), own) for a, own in steps(part.system)]
        if part not in modules:
            raise unknown("module", part, modules)
        if part not in unused:
            raise InputError(f"the system has the module {quoted(part)} twice")
        return [Synchronisation(label, [[command]]) for label, command in unused.pop(part)]

    found = reduce(_parallel, map(steps, modules)) if system is None else steps(system)
    for name in unused:
        raise InputError(f"the system lacks the module {quoted(name)}")
    labels = dict.fromkeys(label for commands in modules.values() for label, _ in commands)
    ranks = {label: rank for rank, label in enumerate(labels)}
    return sorted(found, key=lambda s: ranks.get(s.label, 0) if len(s.participants) > 1 else -1)


def _parallel(
    left: list[Synchronisation], right: list[Synchronisation], shared: Collection[str] | None = None
) -> list[Synchronisation]:
    lefts, rights = _by_label(left), _by_label(right)
    if shared is None:
        shared = [label for label in lefts if label and label in rights]
    found = [step for step in left + right if step.label not in shared]
    for label in dict.fromkeys(shared):
        firsts, seconds = lefts.get(label, []), rights.get(label, [])
        if len(found) + len(firsts) * len(seconds) > _MAX_SYNCHRONISATIONS:
            raise LimitError(f"the modules synchronise in over {_MAX_SYNCHRONISATIONS:,} ways")
        found += [Synchronisation(label, [*a, *b]) for a in firsts for b in seconds]
    return found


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
