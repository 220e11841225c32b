"""Storm's proposal for the reachable states of a program.

Storm evaluates guards and updates in floats, even in its exact mode, so nothing rests on what it
finds. It runs in a process of its own, because it writes to standard output, cannot be interrupted
and can crash.
"""

import importlib.util
import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from drlexact.errors import LimitError
from drlexact.prism.language.arithmetic import is_symbolic
from drlexact.prism.language.expressions import ONE, ZERO, Expression, apply, constant
from drlexact.prism.language.program import Command, Program, assigned_by
from drlexact.prism.search import storm_process
from drlexact.prism.states.valuations import Layout, Valuations
from drlexact.prism.umb_archive import Archive
from drlexact.progress import announce

_MAX_NODES = 2_000_000
_KILLED = -9  # how the system ends a process when memory runs out
_JANI_SYMBOLS = {"&": "∧", "|": "∨", "!": "¬", "!=": "≠", "<=": "≤", ">=": "≥", "mod": "%"}


def proposed_states(
    program: Program, is_final: Expression, initial: Valuations
) -> Valuations | None:
    """The states that Storm reaches from the first initial one. None if it is missing or fails."""
    if importlib.util.find_spec("stormpy") is None:
        return None
    aliases = {variable.name: f"v{number}" for number, variable in enumerate(program.variables)}
    start = {name: initial.column(name)[0].item() for name in aliases}
    try:
        skeleton = json.dumps(_Skeleton(aliases, initial.layout).model(program, is_final, start))
    except (LimitError, RecursionError, OverflowError):
        return None
    announce("looking for the states in Storm")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.jani").write_text(skeleton)
        if (status := _run(folder)) in (storm_process.OUT_OF_MEMORY, _KILLED):
            raise LimitError("Storm ran out of memory while it looked for the model's states")
        if status:
            return None
        archive = Archive(Path(folder, "states.umb"), only="valuations/")
    names = {alias: name for name, alias in aliases.items()}
    columns = ((names[v.name], column) for v, column in archive.variables() if v.name in names)
    found = initial.layout.packed(columns, archive.count("states"))
    # Storm leaves out the variables that never change.
    changing = assigned_by(
        [c for _, parts in program.synchronisations for own in parts for c in own]
    )
    fixed = initial.layout.packed([item for item in start.items() if item[0] not in changing], 1)
    return Valuations(initial.layout, found.words | fixed.words)


def _run(folder: str) -> int:
    command = [sys.executable, "-P", storm_process.__file__, folder]
    silent = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=silent, stderr=silent) as child:
        try:
            return child.wait()
        finally:
            child.kill()


class _Skeleton:
    """A program as JANI, with only what decides the states: each possible branch has weight 1."""

    def __init__(self, aliases: Mapping[str, str], layout: Layout) -> None:
        self._aliases, self._layout, self._nodes = aliases, layout, 0

    def model(
        self, program: Program, is_final: Expression, start: Mapping[str, int]
    ) -> dict[str, Any]:
        count = max((len(parts) for _, parts in program.synchronisations), default=1)
        edges: list[list[dict[str, Any]]] = [[] for _ in range(count)]
        vectors, is_live = [], apply("!", is_final)
        for number, (_, participants) in enumerate(program.synchronisations):
            action = {"action": f"a{number}"} if len(participants) > 1 else {}
            if action:
                vectors.append(
                    [f"a{number}" if k < len(participants) else None for k in range(count)]
                )
            for place, commands in enumerate(participants):
                for command in commands:
                    guard = command.guard if place else apply("&", command.guard, is_live)
                    edges[place].append(self._edge(command, guard) | action)
        variables = [
            {
                "name": self._aliases[v.name],
                "type": "bool"
                if v.is_bool
                else {
                    "kind": "bounded",
                    "base": "int",
                    "lower-bound": v.low,
                    "upper-bound": v.high,
                },
                "initial-value": start[v.name],
            }
            for v in program.variables
        ]
        locations = {"locations": [{"name": "l"}], "initial-locations": ["l"]}
        return {
            "jani-version": 1,
            "name": "skeleton",
            "type": "mdp",
            "features": ["derived-operators"],
            "actions": [{"name": vector[0]} for vector in vectors],
            "variables": variables,
            "automata": [{"name": f"m{k}", "edges": edges[k], **locations} for k in range(count)],
            "system": {
                "elements": [{"automaton": f"m{k}"} for k in range(count)],
                "syncs": [{"synchronise": vector} for vector in vectors],
            },
        }

    def _edge(self, command: Command, guard: Expression) -> dict[str, Any]:
        destinations = [
            {
                "location": "l",
                "probability": {"exp": self._whole(_weight(probability))},
                "assignments": [
                    {"ref": self._aliases[name], "value": self._in_range(name, value)}
                    for name, value in assignments
                ],
            }
            for probability, assignments, _ in command.branches
        ]
        return {"location": "l", "guard": {"exp": self._whole(guard)}, "destinations": destinations}

    def _in_range(self, name: str, value: Expression) -> Any:
        """Storm gives up at a value out of range. The exact search decides if it occurs."""
        variable = self._layout.slots[name].variable
        if not variable.is_bool:
            value = apply(
                "max", apply("min", value, constant(variable.high)), constant(variable.low)
            )
        return self._whole(value)

    def _whole(self, expression: Expression) -> Any:
        """An expression that Storm's types accept where a truth value or an integer is needed."""
        written = self._written(expression)
        if expression.kind == "bool" or expression.magnitude is not None:
            return written
        return {"op": "floor", "exp": {"op": "+", "left": written, "right": 0.5}}

    def _written(self, expression: Expression) -> Any:
        self._nodes += 1
        if self._nodes + expression.size > _MAX_NODES:
            raise LimitError("the program is too long to be written out")
        symbol, value = expression.symbol, expression.value
        if symbol == "variable":
            return self._aliases[value]
        if symbol == "fault" or (symbol == "value" and is_symbolic(value)):
            return False if expression.kind == "bool" else 0.5
        if symbol == "value" and expression.kind == "number":
            return float(value) if expression.magnitude is None else int(value)
        if symbol == "value":
            return value
        operands = list(map(self._whole if symbol == "mod" else self._written, expression.operands))
        if symbol == "?":
            written = operands[-1]
            for condition, then in zip(operands[-3::-2], operands[-2::-2]):
                written = {"op": "ite", "if": condition, "then": then, "else": written}
            return written
        if symbol == "neg":
            return {"op": "-", "left": 0, "right": operands[0]}
        if len(operands) == 1:
            return {"op": _JANI_SYMBOLS.get(symbol, symbol), "exp": operands[0]}
        return _balanced(_JANI_SYMBOLS.get(symbol, symbol), operands)


def _weight(probability: Expression) -> Expression:
    if probability.is_constant:
        return ZERO if probability.value == 0 else ONE
    return apply("?", apply("=", probability, ZERO), ZERO, ONE)


def _balanced(symbol: str, operands: Sequence[Any]) -> Any:
    if len(operands) == 1:
        return operands[0]
    left, right = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    return {"op": symbol, "left": _balanced(symbol, left), "right": _balanced(symbol, right)}
