"""The `drlexact` command: parse, run, print, and exit with 0, 1 or 2.

The commands are imported late. They load NumPy, which must come after the supervisor's fork.
"""

import gc
import sys
from argparse import Action, ArgumentParser
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

from drlexact import __version__
from drlexact.cli.parser import Parser
from drlexact.cli.startup import tune_process
from drlexact.cli.supervision import interruptible, supervised
from drlexact.cli.terminal import DOES_NOT_HOLD, FAILED, HOLDS, show, warn
from drlexact.errors import DrlexactError, as_flags

# In the order of the help.
_MODULES = (
    *("analysis", "checking", "shield", "tradeoff", "parametric"),
    *("learning", "certificates", "report", "oracle", "files"),
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or else that of this process, and give its exit status."""
    if arguments is None and _is_the_program():
        status = supervised(partial(_status_of, _run_as_program))
        gc.freeze()  # The process is about to end, so a last search for garbage would be wasted.
        return status
    words = sys.argv[1:] if arguments is None else arguments
    return interruptible(partial(_status_of, partial(_run, words)))


def _is_the_program() -> bool:
    """Whether this process is the command. Another program that calls `main` must not be forked."""
    script = getattr(sys.modules["__main__"], "__file__", None)
    parts = Path(script).resolve().parts if script else ()
    return parts[-1:] == ("drlexact",) or parts[-2:] == ("drlexact", "__main__.py")


def parser(command: str | None = None) -> ArgumentParser:
    """The parser of the whole command line. Each module registers its own commands.

    It may lack the others if it has `command`, as loading them all is slow.
    """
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
    for name in _MODULES:
        import_module(f"drlexact.cli.{name}").register(commands)
        if command in commands:
            break
    return top


class _Version(Action):
    """Unlike argparse's own action, this fails if the output cannot be written."""

    def __call__(self, parser: ArgumentParser, *_: object) -> None:
        show(f"drlexact {__version__}")
        parser.exit()


def _status_of(command: Callable[[], int]) -> int:
    """Every failure to answer has status 2, as scripts take status 1 for a verdict."""
    try:
        return command()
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


def _run_as_program() -> int:
    tune_process()
    return _run(sys.argv[1:])


def _run(arguments: Sequence[str]) -> int:
    from drlexact.cli.output import progress_shown
    from drlexact.inputs.streams import inputs_protected

    try:
        try:
            options = parser(next(iter(arguments), None)).parse_args(arguments)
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
