"""Finding a table's header and its separator, and telling what each column is."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from drlexact.errors import InputError, Option, listed, located, quoted, unknown

# "state=From,next_state=To" or a mapping names columns. A plain list gives their order.
Columns = str | Sequence[str] | Mapping[str, str]

_HEADER_WITHIN = 100  # lines
_LONGEST_HEADER = 100_000  # characters
_SPELLINGS = {
    "state": ("s", "from", "fromstate", "source", "currentstate", "startstate", "statefrom"),
    "action": ("a", "choice"),
    "next_state": (
        "next", "to", "tostate", "target", "successor", "snext", "s'", "endstate", "stateto",
        "newstate", "sprime",
    ),
    "probability": ("p", "prob", "chance", "transitionprobability"),
    "reward": ("r", "rewards"),
    "cost": ("costs",),
    "lower": ("lowerbound", "probabilitylower", "plower"),
    "upper": ("upperbound", "probabilityupper", "pupper"),
    "reward_lower": (), "reward_upper": (), "cost_lower": (), "cost_upper": (),
    "advisor": (),
    "labels": (),
    "count": ("counts",),
    "steps_left": (),
    "cost_left": (),
    "objective_kind": (),
    "probability_rounding": (),
    "reward_rounding": (),
}  # fmt: skip
# The titles in libraries and courses. They count only if no column has one of those above.
_RARER_SPELLINGS = {
    "state": ("states", "observation", "observations", "obs"),
    "action": ("actions", "act"),
    "next_state": (
        "sp", "s2", "ns", "nexts", "nextstates", "statenext", "nextobservation", "nextobservations",
        "nextobs", "obsnext", "newobs",
    ),
    "reward": ("rew",),
}  # fmt: skip
# The columns that only a log has.
_LOG_SPELLINGS = {
    "done": ("dones", "isdone"),
    "terminated": ("terminateds", "terminal", "terminals", "terminations", "isterminal"),
    "truncated": ("truncateds", "truncations", "timeout", "timeouts"),
    "episode": ("episodes", "episodeid", "epsid", "trajectory", "trajectoryid"),
}


def _by_title(spellings: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {
        spelling: role
        for role, others in spellings.items()
        for spelling in (role.replace("_", ""), *others)
    }


_ROLES, _RARER_ROLES, _LOG_ROLES = map(_by_title, (_SPELLINGS, _RARER_SPELLINGS, _LOG_SPELLINGS))


class HeaderError(InputError):
    """No line has the columns that are needed."""


def end_columns(column: str) -> tuple[str, str]:
    """The two that can give intervals in place of the probability, the reward or the cost."""
    return ("lower", "upper") if column == "probability" else (f"{column}_lower", f"{column}_upper")


class Header(NamedTuple):
    """The titles of the columns, and the role of each, such as "state", if it has one."""

    titles: list[str]
    roles: list[str | None]


class Layout(NamedTuple):
    """Where the table starts in a text, and how its cells are separated."""

    header: Header
    separator: str
    skipped: int  # the number of lines above the first row
    is_quoted: bool = False  # whether the header has quotes, as R writes it


class Naming:
    """Gives columns their roles: as the user says, and otherwise by their usual titles."""

    _known = _ROLES

    def __init__(self, columns: Columns | None = None) -> None:
        self._roles: dict[str, str] = {}  # by title, folded
        self.order: list[str | None] = []  # if the columns are given by position
        with located(Option("columns")):
            parts = _parts(columns)
            if any(title is not None for _, title in parts):
                for role, title in parts:
                    if title is None:
                        raise InputError(
                            f"expected a pair such as state=FROM, found {quoted(role)}"
                        )
                    self._roles[folded(title)] = self._role(role)
            else:
                self.order = [self._role(role) if folded(role) else None for role, _ in parts]

    def header(self, titles: Sequence[str]) -> Header:
        """The roles of columns with these titles."""
        if self.order:
            unnamed = [None] * (len(titles) - len(self.order))
            return Header(list(titles), [*self.order, *unnamed][: len(titles)])
        plain, taken = list(map(folded, titles)), set(self._roles.values())
        usual = {title: role for title, role in self._known.items() if role not in taken}
        taken |= {usual[title] for title in plain if title in usual}
        rarer = {title: role for title, role in _RARER_ROLES.items() if role not in taken}
        return Header(list(titles), list(map((rarer | usual | self._roles).get, plain)))

    def _role(self, name: str) -> str:
        if (role := (_RARER_ROLES | self._known).get(folded(name))) is None:
            raise unknown("column", name.strip(), dict.fromkeys(self._known.values()))
        return role

    def missing(self, header: Header, required: Sequence[str]) -> list[str]:
        """The columns that are needed or were named, and that `header` lacks."""
        titles = {role: title for title, role in self._roles.items()}
        wanted = dict.fromkeys([*required, *titles, *filter(None, self.order)])
        ends = end_columns("probability")
        gives_intervals = "probability" not in header.roles and set(ends) & set(header.roles)
        if gives_intervals and "probability" in wanted:  # Then both ends are needed in its place.
            wanted = dict.fromkeys([*ends, *(role for role in wanted if role != "probability")])
        return [titles.get(role, role) for role in wanted if role not in header.roles]


class LogNaming(Naming):
    """It also knows the columns that mark episodes."""

    _known = _ROLES | _LOG_ROLES


def is_log(header: Header) -> bool:
    """Whether a table has steps that were taken, and no probabilities."""
    roles = set(header.roles)
    has_steps = {"state", "action"} <= roles and not roles.isdisjoint(
        ["next_state", *_LOG_SPELLINGS]
    )
    return has_steps and roles.isdisjoint(["probability", "lower", "upper"])


def are_log_titles(titles: Iterable[object], columns: Columns | None) -> bool:
    return is_log(LogNaming(columns).header(list(map(str, titles))))


def lacking(missing: Sequence[str], header: Header) -> InputError:
    """The error for a header without the `missing` columns."""
    return HeaderError(
        f"the header has no column {listed(missing)}, only {listed(header.titles)}; ",
        Option("columns", "state=TITLE,…"),
        " names others",
    )


def find_layout(text: str, required: Sequence[str], naming: Naming) -> Layout:
    """The layout under the first line that has all the `required` columns."""
    lines = text[: _HEADER_WITHIN * _LONGEST_HEADER].split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    nearest: tuple[list[str], Layout] | None = None
    for layout in _candidates(lines, naming):
        missing = naming.missing(layout.header, required)
        if not missing:
            return _without_header(layout) if naming.order else layout
        is_plausible = len(set(layout.header.roles) - {None}) > 1 and layout.separator != " "
        if is_plausible and (nearest is None or len(missing) < len(nearest[0])):
            nearest = missing, layout
    if naming.order:
        raise InputError(f"no line has the {len(naming.order)} cells of ", Option("columns"))
    if nearest:
        with located(f"line {nearest[1].skipped}"):
            raise lacking(nearest[0], nearest[1].header)
    raise HeaderError(
        f"there is no header with the columns {', '.join(required)}; add one, or give their order "
        "or their titles with ",
        Option("columns"),
    )


def _candidates(lines: list[str], naming: Naming) -> Iterator[Layout]:
    # Spaces come last, because the words of a title above the table could pass for a header.
    for separators in (",;\t|", " "):
        for number, line in enumerate(lines, 1):
            line = line[:_LONGEST_HEADER].removeprefix("#").lstrip(" ")  # NumPy writes "# " first.
            for separator in separators:
                rows = csv.reader([line], delimiter=separator, skipinitialspace=True)
                yield Layout(naming.header(next(rows, [])), separator, number, line[:1] == '"')


def _without_header(layout: Layout) -> Layout:
    """With columns given by position, the first line is a row unless it is plainly titles."""
    titles, roles = layout.header
    numbers = [
        title for title, role in zip(titles, roles) if role in ("probability", "lower", "count")
    ]
    is_named = roles == LogNaming().header(titles).roles
    if is_named or (numbers and not re.search("[0-9]", "".join(numbers))):
        return layout
    header = Header([role or f"column {k}" for k, role in enumerate(roles, 1)], roles)
    return Layout(header, layout.separator, layout.skipped - 1)


def _parts(columns: Columns | None) -> list[tuple[str, str | None]]:
    if isinstance(columns, Mapping):
        return [(str(role), str(title)) for role, title in columns.items()]
    texts = columns.split(",") if isinstance(columns, str) else columns or ()
    parts = (str(text).partition("=") for text in texts)
    return [(role, title if equals else None) for role, equals, title in parts]


def folded(title: str) -> str:
    """The title without what may vary: letter case, spacing and punctuation."""
    return re.sub(r"[\s_.-]", "", title.lower()).replace("’", "'").replace("′", "'")
