"""The program that a network of JANI automata describes."""

from collections import Counter
from functools import partial

from drlexact.errors import InputError, listed, located, unknown
from drlexact.prism.conventions import require_discrete
from drlexact.prism.jani.automata import Automaton, participants
from drlexact.prism.jani.document import Json, member, objects_in, wrapped_in
from drlexact.prism.jani.variables import Declared, declare_constants, declare_functions
from drlexact.prism.language.expressions import ZERO, Expression, apply, fault, substituted
from drlexact.prism.language.program import Program, Reward, Synchronisation, assigned_by
from drlexact.prism.language.scope import Scope


class Network:
    """A JANI model. Its open constants must be declared in `scope` before `program` is called."""

    def __init__(self, document: Json) -> None:
        require_discrete(member(document, "type", str))
        self.document, self.scope = document, Scope()
        self.open_constants = declare_constants(document, self.scope)
        self._declared = Declared()
        self._in_state: dict[str, Expression] = {}  # the value of each transient variable

    def program(self) -> Program:
        document, declared = self.document, self._declared
        automata = self._automata()
        declared.initial.append(
            self.scope.condition(wrapped_in(document, "restrict-initial", True))
        )
        self._in_state = dict(declared.defaults)
        located_names = set()
        for _, name, value, applies in (a for own in automata for a in own.location_values()):
            if name not in declared.defaults:
                raise InputError(f"a location gives a value to {name}, which is not transient")
            value = substituted(value, declared.defaults)
            self._in_state[name] = apply("?", applies, value, self._in_state[name])
            located_names.add(name)
        steps, notes = self._synchronisations(automata)
        stepped = assigned_by([c for _, parts in steps for commands in parts for c in commands])
        transients = {
            name: self.scope.meaning(name) for name in declared.defaults if name in self.scope.names
        }
        return Program(
            is_chain=document["type"].lower() == "dtmc",
            variables=list(declared.by_name.values()),
            notes=notes,
            initial=self.in_state(apply("&", *declared.initial)),
            synchronisations=steps,
            scope=self._scope_of_conditions(transients),
            labels=[name for name, value in transients.items() if value.kind == "bool"],
            rewards={
                name: partial(self._named_reward, value, name in located_names, name in stepped)
                for name, value in transients.items()
                if value.kind == "number"
            },
        )

    def in_state(self, expression: Expression) -> Expression:
        """The expression with transient variables as the current locations set them."""
        return substituted(expression, self._in_state)

    def reward(self, value: Expression, *, on_exit: bool, on_steps: bool) -> Reward:
        """A reward that is earned on leaving each state, on each step, or both."""
        defaults, of_state = self._declared.defaults, self.in_state(value) if on_exit else ZERO
        if not on_steps:
            return Reward(of_state)
        for name in sorted(value.variables - defaults.keys()):
            raise InputError(
                f"its reward for a step reads {name}, and tools differ on whether that is the "
                "value before the step or after it; assign a transient variable instead, "
                "or accumulate only 'exit'"
            )
        return Reward(of_state, lambda _, effects: substituted(value, defaults | dict(effects)))

    def _named_reward(self, value: Expression, is_located: bool, is_stepped: bool) -> Reward:
        if is_located and is_stepped and self._declared.defaults[value.value] is not ZERO:
            raise InputError(
                f"{value.value} is set in locations and on edges, so it must start at 0"
            )
        return self.reward(value, on_exit=is_located or not is_stepped, on_steps=is_stepped)

    def _automata(self) -> list[Automaton]:
        written = {
            member(item, "name", str): item for item in objects_in(self.document, "automata")
        }
        declare_functions(self.document, self.scope)
        self._declared.declare(self.document, self.scope, "", written.values())
        automata, copies = [], Counter[str]()
        for element in objects_in(member(self.document, "system", dict), "elements"):
            if (name := member(element, "automaton", str)) not in written:
                raise unknown("automaton", name, written)
            if element.get("input-enable"):
                raise InputError("an automaton with 'input-enable' cannot be read")
            copies[name] += 1
            own_name = name if copies[name] == 1 else f"{name}_{copies[name]}"
            with located(f"automaton {name}"):
                automata.append(Automaton(written[name], own_name, self.scope, self._declared))
        return automata

    def _before_step(self, expression: Expression) -> Expression:
        """A guard or a probability, which is faulty where tools read its transients differently."""
        plain = substituted(expression, self._declared.defaults)
        in_state = self.in_state(expression)
        if plain is in_state:
            return plain
        name = min(
            v
            for v in expression.variables
            if self._in_state.get(v) is not self._declared.defaults.get(v)
        )
        cause = f"it reads {name}, and tools differ on whether a location has set that yet"
        return apply("?", apply("=", plain, in_state), plain, fault(cause, plain.kind))

    def _synchronisations(
        self, automata: list[Automaton]
    ) -> tuple[list[Synchronisation], list[str]]:
        """The ways to take a step, and a note if some edges are in none."""
        actions = [member(item, "name", str) for item in objects_in(self.document, "actions")]
        edges = [automaton.edges(actions, self._before_step) for automaton in automata]
        ways = [("", [own[""]]) for own in edges]
        blocked = {(k, action) for k, own in enumerate(edges) for action in actions if own[action]}
        vectors = objects_in(self.document["system"], "syncs")
        if len(automata) == 1 and "syncs" not in self.document["system"]:
            vectors = [{"synchronise": [action], "result": action} for action in actions]
        for number, item in enumerate(vectors, 1):
            with located(f"synchronisation {number}"):
                if len(vector := member(item, "synchronise", list)) != len(automata):
                    raise InputError(f"it has {len(vector)} actions for {len(automata)} automata")
                for action in vector:
                    if action is not None and action not in actions:
                        raise unknown("action", action, actions)
                joined = [own[action] for own, action in zip(edges, vector) if action is not None]
                ways.append((str(item.get("result") or ""), joined))
                blocked -= set(enumerate(vector))
        names = listed(sorted({action for _, action in blocked}))
        note = f"some edges are never taken, since no entry of 'syncs' has their action: {names}"
        steps = [
            # In Storm's order of choices, which names actions, the first automaton changes fastest.
            Synchronisation(label, participants(joined[::-1], self._declared))
            for label, joined in ways
            if joined and all(joined)
        ]
        return steps, [note] if blocked else []

    def _scope_of_conditions(self, transients: dict[str, Expression]) -> Scope:
        """Every variable by its name in states. Boolean transient variables are the labels."""
        values = {name: self._in_state[name] for name in transients}
        scope = Scope(self.scope, {v.name: v.expression for v in self._declared.by_name.values()})
        scope.names |= values
        scope.labels |= {name: value for name, value in values.items() if value.kind == "bool"}
        return scope
