"""The `drlexact` command: parse, run, print, and exit with 0, 1 or 2.

The commands are imported late. They load NumPy, which must come after the supervisor's fork.
"""

import gc
import sys
from argparse import Action, ArgumentParser
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from drlexact import __version__
from drlexact.cli.parser import Parser
from drlexact.cli.supervision import interruptible, supervised
from drlexact.cli.terminal import DOES_NOT_HOLD, FAILED, HOLDS, show, warn
from drlexact.errors import DrlexactError, as_flags


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or else that of this process, and give its exit status."""
    run = supervised if arguments is None and _is_the_program() else interruptible
    return run(partial(_status_of, arguments))


def _is_the_program() -> bool:
    """Whether this process is the command. Another program that calls `main` must not be forked."""
    script = getattr(sys.modules["__main__"], "__file__", None)
    parts = Path(script).resolve().parts if script else ()
    return parts[-1:] == ("drlexact",) or parts[-2:] == ("drlexact", "__main__.py")


def parser() -> ArgumentParser:
    """The parser of the whole command line. Each module registers its own commands."""
    from drlexact.cli import (
        analysis,
        certificates,
        checking,
        files,
        learning,
        oracle,
        parametric,
        report,
        shield,
        tradeoff,
    )
    from drlexact.cli.arguments import Commands

    top = Parser(
        prog="drlexact",
        description="Exact analysis of finite MDPs. Start with: drlexact traps example:frozen_lake",
        epilog="For a command's options, run: drlexact COMMAND --help. The exit status is 0 if the "
        "work is done or the claim holds, 1 if it is not shown to hold, 2 if there is no answer, "
        "and 130 after an interruption.",
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = Commands(top)
    on_models = analysis, checking, shield, tradeoff, parametric
    for module in (*on_models, learning, certificates, report, oracle, files):
        module.register(commands)
    return top


class _Version(Action):
    """Unlike argparse's own action, this fails if the output cannot be written."""

    def __call__(self, parser: ArgumentParser, *_: object) -> None:
        show(f"drlexact {__version__}")
        parser.exit()


def _status_of(arguments: Sequence[str] | None) -> int:
    """Every failure to answer has status 2, as scripts take status 1 for a verdict."""
    # Collect garbage rarely: a model can be millions of objects, with few reference cycles.
    gc.set_threshold(100_000, 50, 100)
    try:
        return _run(arguments)
    except KeyboardInterrupt:
        raise
    except BrokenPipeError:  # The reader, such as `head`, has closed the pipe and needs no message.
        pass
    except MemoryError:
        warn("error: this needs more memory than there is")
    except OSError as error:
        place = "" if error.filename is None else f"{error.filename}: "
        warn(f"error: {place}{error.strerror or error}")
    except BaseException as error:
        if sys.flags.dev_mode:
            sys.excepthook(type(error), error, error.__traceback__)
        warn(f"error: unexpected {type(error).__name__}: {str(error)[:500]}")
        warn("this is a fault in drlexact; to see where, run it again with PYTHONDEVMODE=1")
    return FAILED


def _run(arguments: Sequence[str] | None) -> int:
    from drlexact.cli.output import progress_shown
    from drlexact.inputs.streams import inputs_protected

    try:
        try:
            options = parser().parse_args(arguments)
        except SystemExit as stop:
            return FAILED if stop.code else HOLDS
        if getattr(options, "scheduler", None):
            import logging

            logging.disable()  # Dask logs a traceback for each connection that it loses.
        with progress_shown(), inputs_protected():
            output = options.run(options)
        output.print()
    except DrlexactError as error:
        warn(f"error: {as_flags(error.message)}")
        return FAILED
    if not output.is_complete:
        return FAILED
    return HOLDS if output.holds else DOES_NOT_HOLD
