"""A deterministic table: a row for each state, a column for each action, next states in cells."""

from collections.abc import Callable, Sequence

from drlexact.errors import InputError, quoted
from drlexact.files.csv.cells import name_in
from drlexact.files.csv.header import Columns, Header, HeaderError, Naming, folded
from drlexact.files.csv.sheet import Sheet
from drlexact.inputs.names import require_distinct

_ROLES = {title: title for title in ("state", "reward", "cost", "labels")} | {
    "rewards": "reward",
    "costs": "cost",
}
_OF_TRANSITIONS = ("action", "nextstate", "next_state", "probability", "prob")


def from_next_states(read: Callable[..., Sheet], columns: Columns | None) -> Sheet | None:
    """The transitions, if no state has two rows and some other column names a state."""
    try:
        sheet = read(("state",), columns, _ActionNaming)
    except HeaderError:
        return None
    states = list(map(name_in, sheet.cells["state"]))
    cells = {name_in(cell) for column in sheet.others.values() for cell in set(column)}
    if len(set(states)) < len(states) or cells.isdisjoint(states):
        return None
    return _as_transitions(sheet)


class _ActionNaming(Naming):
    """Any title can be an action's, such as `s` for south, so only full titles have roles."""

    def header(self, titles: Sequence[str]) -> Header:
        usual = {title: role for title, role in _ROLES.items() if role not in self._roles.values()}
        keys = list(map(folded, titles))
        roles = list(map((usual | self._roles).get, keys))
        if "state" not in roles or {*keys, *roles} & set(_OF_TRANSITIONS):
            return Header(list(titles), [None] * len(titles))
        require_distinct("column", filter(None, map(str.strip, titles)))
        return Header(list(titles), roles)


def _as_transitions(sheet: Sheet) -> Sheet:
    """The same table with a row for each transition. An empty cell is an action that is missing."""
    moves = [
        (row, action, column[row])
        for row in range(len(sheet.lines))
        for action, column in sheet.others.items()
        if column[row].strip()
    ]
    rows, actions, targets = zip(*moves)
    for row in sorted(set(range(len(sheet.lines))).difference(rows)):
        state = quoted(name_in(sheet.cells["state"][row]))
        cause = f"state {state} has no next state; to stay there for ever, it names itself"
        raise InputError(f"line {sheet.lines[row]}: {cause}")
    cells: dict[str, Sequence[str]] = {
        role: [column[row] for row in rows] for role, column in sheet.cells.items()
    }
    cells |= {"action": actions, "next_state": targets, "probability": ["1"] * len(moves)}
    return Sheet(cells, {}, [sheet.lines[row] for row in rows], sheet.separator)
