"""A parser that refuses any option that would have no effect.

This uses argparse because a small model must answer at once, and it costs nothing to import.
"""

import re
from argparse import Action, ArgumentError, ArgumentParser, HelpFormatter, Namespace
from typing import Any, NoReturn

from drlexact.cli.terminal import show
from drlexact.errors import printable


class Parser(ArgumentParser):
    """An option with one value is accepted only once. `needs` and `excludes` add further rules.

    Its messages are short, and can be printed in any encoding.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _StoreOnce)
        self._negative_number_matcher = re.compile(r"-\.?[0-9]")  # so -1:1 is a value, and no flag
        self._needs: list[tuple[str, tuple[str, ...]]] = []
        self._conflicts: list[tuple[str, str]] = []
        self._stored: set[Action] = set()
        self._rest: str | None = None

    def add_rest(self, name: str, **settings: Any) -> None:
        """A last positional argument with any number of values, before or after the options."""
        self.add_argument(name, nargs="*", default=[], **settings)
        self._rest = name

    def needs(self, flag: str, *others: str) -> None:
        """`flag` has no effect unless one of the `others` is given too."""
        self._needs.append((flag, others))

    def excludes(self, flag: str, *others: str) -> None:
        """If `flag` is given, none of the `others` has any effect."""
        self._conflicts += [(flag, other) for other in others]

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._stored.clear()
        options, rest = super().parse_known_args(args, namespace)
        if self._rest and not any(word.startswith("-") for word in rest):
            setattr(options, self._rest, [*getattr(options, self._rest), *rest])
            rest = []

        def is_given(flag: str) -> bool:
            action = self._option_string_actions[flag]
            return action in self._stored or getattr(options, action.dest) != action.default

        for flag, other in self._conflicts:
            if is_given(flag) and is_given(other):
                self.error(f"{other} has no effect with {flag}")
        for flag, others in self._needs:
            if is_given(flag) and not any(map(is_given, others)):
                self.error(f"{flag} goes with {' or '.join(others)}")
        return options, rest

    def print_help(self, file: object = None) -> None:
        self.usage = self._short_usage()
        show(self.format_help().rstrip("\n"))

    def _short_usage(self) -> str:
        """The usage with only what is required. The list below it has every option."""
        groups = [group for group in self._mutually_exclusive_groups if group.required]
        grouped = [action for group in groups for action in group._group_actions]
        required = [a for a in self._actions if a.required or a in grouped or not a.option_strings]
        formatter = HelpFormatter(self.prog, width=200)
        formatter.add_usage(None, required, groups, prefix="")
        options = " [options]" * (self._subparsers is None)
        return formatter.format_help().strip().replace("%", "%%") + options

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)}\nSee: {self.prog} --help\n")


class _StoreOnce(Action):
    """The default action. That of argparse would silently keep the last of several values."""

    def __call__(self, parser: Any, options: Namespace, value: Any, flag: Any = None) -> None:
        if self in parser._stored:
            raise ArgumentError(self, "it takes one value, and is given twice")
        parser._stored.add(self)
        setattr(options, self.dest, value)
