"""How every command talks to its user: one line for a failure or a warning, never a traceback."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from neurotile.errors import NeurotileError

_ENDINGS = (signal.SIGTERM, signal.SIGHUP) if os.name == "posix" else ()
_GRACE = 5  # seconds to tidy up in, after one of those


class Program(click.Group):
    """A group of commands that turns exceptions and warnings into plain messages."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._sections: dict[str, list[click.Command]] = {}

    def add_section(self, heading: str, commands: list[click.Command]) -> None:
        """Add commands that the help lists together."""
        self._sections[heading] = commands
        for command in commands:
            self.add_command(command)

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for heading, commands in self._sections.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{k.name:{width}}", k.get_short_help_str(limit=200)) for k in commands]
                )

    def __call__(self, *args: Any, **options: Any) -> Any:
        """Run as the process's main program."""
        # Numba and Matplotlib make long-lived objects by the hundred thousand. Scanning them for
        # cycles, as they load and again at exit, is a large part of a short run.
        gc.set_threshold(200_000)
        for number in _ENDINGS:
            if signal.getsignal(number) == signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
                signal.signal(number, _terminate)
        try:
            return super().__call__(*args, **options)
        finally:
            gc.freeze()

    def make_context(self, *args: Any, **options: Any) -> click.Context:
        with _plain_errors():
            return super().make_context(*args, **options)

    def invoke(self, context: click.Context) -> Any:
        with _plain_errors(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            return super().invoke(context)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)  # in the order of the work, not of the alphabet


def warn(message: str) -> None:
    """Print a warning."""
    click.echo(f"Warning: {' '.join(message.split())}", file=sys.stderr)


@contextmanager
def working(message: str) -> Iterator[None]:
    """Show a spinner while the block runs, if someone is watching."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(message)):
        yield


class _Terminated(KeyboardInterrupt):
    """A signal to end, whose number is the argument. It unwinds a command as Ctrl-C does."""


def _terminate(number: int, _: object) -> None:
    for each in _ENDINGS:  # `timeout` and shells send theirs twice
        signal.signal(each, lambda *_: None)
    signal.alarm(_GRACE)  # ends the process even if a library swallows the exception
    raise _Terminated(number)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        hint = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
        raise click.UsageError(error.format_message() + hint) from None
    except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
        raise
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get("NEUROTILE_DEBUG"):
            raise
        if stop := _interruption(error):
            number = stop.args[0] if isinstance(stop, _Terminated) else signal.SIGINT
            with suppress(OSError):  # the terminal may have gone
                click.echo("Interrupted.", err=True)
            raise click.exceptions.Exit(128 + number) from None
        raise click.ClickException(_describe(error)) from None


def _interruption(error: BaseException | None) -> BaseException | None:
    # Ctrl-C during an import or in compiled code arrives wrapped in another exception.
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error


def _describe(error: BaseException) -> str:
    if isinstance(error, NeurotileError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory; ask for fewer samples or neurons"
    first = str(error).partition("\n")[0]
    return f"unexpected {type(error).__name__}: {first}; set NEUROTILE_DEBUG=1 to see where"
