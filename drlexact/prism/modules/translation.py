"""The program that a file in the PRISM language describes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from drlexact.errors import InputError, located, quoted, unknown
from drlexact.inputs.names import require_distinct
from drlexact.prism.language.expressions import FALSE, ZERO, Expression, apply, constant, value_of
from drlexact.prism.language.program import (
    UNBOUNDED,
    Branch,
    Command,
    Program,
    Reward,
    Synchronisation,
    Variable,
    assigned_by,
)
from drlexact.prism.language.scope import Definition, Scope
from drlexact.prism.modules.composition import compose
from drlexact.prism.modules.declarations import (
    Declaration,
    Module,
    PrismFile,
    RewardItem,
    WrittenCommand,
)


def prism_program(file: PrismFile) -> Program:
    """The file's open constants must have been given their values."""
    scope = file.scope
    modules = {name: _instance(file, name) for name in file.modules}
    variables: dict[str, Variable] = {}
    owners: dict[str, str | None] = {}
    initial: list[Expression] = []
    for owner, declaration, own_scope in _declarations(file, modules):
        with located(f"line {declaration.line}"):
            variable = _variable(declaration, own_scope)
            scope.declare(variable.name, variable.expression)
            variables[variable.name], owners[variable.name] = variable, owner
            if file.initial is None:
                initial.append(_starts(variable, declaration, own_scope))
            elif declaration.initial is not None:
                raise InputError(f"{variable.name} has an initial value beside the init block")
    if file.initial is not None:
        with located(f"line {file.initial.line}"):
            initial = [scope.condition(file.initial.body)]
    for name in scope.names:  # In the file's order, a long chain of formulas needs no recursion.
        scope.meaning(name)
    commands = {}
    for name, (module, own_scope) in modules.items():
        writable = {key: v for key, v in variables.items() if owners[key] in (name, None)}
        suffix = f", as module {name}" if own_scope.renaming else ""
        commands[name] = [
            (
                own_scope.renaming.get(written.label, written.label),
                _command(written, f"line {written.line}{suffix}", own_scope, writable),
            )
            for written in module.commands
        ]
    synchronisations = compose(commands, file.systems)
    _require_separate_updates(synchronisations)
    actions = {label for own in commands.values() for label, _ in own}
    actions |= {label for label, _ in synchronisations}
    return Program(
        is_chain=file.model_type == "dtmc",
        variables=list(variables.values()),
        initial=apply("&", *initial),
        synchronisations=synchronisations,
        scope=scope,
        labels=file.labels,
        rewards=_rewards(file, sorted(actions - {""})),
    )


def _instance(file: PrismFile, name: str) -> tuple[Module, Scope]:
    """The module that has the commands, and the scope in which this copy of it reads them."""
    module, renaming, seen = file.modules[name], dict[str, str](), {name}
    with located(f"line {module.line}"):
        while module.base is not None:
            if module.base not in file.modules.keys() - seen:
                raise unknown("module", module.base, [m for m in file.modules if m not in seen])
            seen.add(module.base)
            renaming |= {old: renaming.get(new, new) for old, new in module.renaming.items()}
            module = file.modules[module.base]
        for old in renaming:
            if isinstance(meaning := file.scope.names.get(old), Definition) and not meaning.type:
                raise InputError(f"the formula {quoted(old)} cannot be renamed, only what it uses")
    return module, Scope(file.scope, renaming=renaming) if renaming else file.scope


def _declarations(
    file: PrismFile, modules: Mapping[str, tuple[Module, Scope]]
) -> Iterator[tuple[str | None, Declaration, Scope]]:
    for declaration in file.variables:
        yield None, declaration, file.scope
    for name, (module, scope) in modules.items():
        for declaration in module.variables:
            line = max(declaration.line, file.modules[name].line)  # A copy reports its own line.
            yield name, declaration._replace(line=line), scope


def _variable(declaration: Declaration, scope: Scope) -> Variable:
    name = scope.renaming.get(declaration.name, declaration.name)
    if declaration.is_bool:
        return Variable(name, is_bool=True)
    low, high = map(scope.integer, declaration.bounds) if declaration.bounds else UNBOUNDED
    return Variable(name, low, high)


def _starts(variable: Variable, declaration: Declaration, scope: Scope) -> Expression:
    if declaration.initial is not None:
        return variable.starts_at(constant(value_of(scope.resolve(declaration.initial))))
    least = constant(variable.low) if declaration.bounds else ZERO
    return variable.starts_at(FALSE if variable.is_bool else least)


def _command(
    written: WrittenCommand, place: str, scope: Scope, writable: Mapping[str, Variable]
) -> Command:
    branches = []
    with located(place):
        for probability, updates in written.branches:
            assignments = {}
            for written_name, value in updates:
                if (name := scope.renaming.get(written_name, written_name)) not in writable:
                    scope.meaning(written_name)  # A name that is unknown gets a suggestion.
                    raise InputError(f"{name} is not a variable that this module may update")
                if name in assignments:
                    raise InputError(f"one update sets {name} twice")
                assignments[name] = scope.stored(value).expect(writable[name].expression.kind)
            branches.append(Branch(scope.number(probability), tuple(assignments.items())))
        return Command(place, scope.condition(written.guard), branches)


def _require_separate_updates(synchronisations: Sequence[Synchronisation]) -> None:
    for label, participants in synchronisations:
        seen: set[str] = set()
        for names in map(assigned_by, participants):
            if both := seen & names:
                raise InputError(f"two modules update {min(both)} in the shared action [{label}]")
            seen |= names


def _rewards(file: PrismFile, actions: list[str]) -> dict[str, Callable[[], Reward]]:
    """A structure without a name is "default". If there are several, each goes by its number."""
    names = [name for name, _ in file.rewards]
    is_default = names.count("") == 1 and "default" not in names
    names = [name or ("default" if is_default else str(k)) for k, name in enumerate(names, 1)]
    require_distinct("reward structure", names)
    return {
        name: partial(_reward, items, file.scope, actions)
        for name, (_, items) in zip(names, file.rewards)
    }


def _reward(items: list[RewardItem], scope: Scope, actions: list[str]) -> Reward:
    terms: dict[str | None, list[Expression]] = {}
    for line, label, guard, value in items:
        with located(f"line {line}"):
            if label and label not in actions:
                raise unknown("action", label, actions)
            term = apply("?", scope.condition(guard), scope.number(value), ZERO)
            terms.setdefault(label, []).append(term)
    sums = {label: apply("+", *own) for label, own in terms.items()}
    return Reward(sums.get(None, ZERO), lambda label, effects: sums.get(label, ZERO))
