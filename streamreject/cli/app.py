"""The `streamreject` program."""

import functools
import gc
import importlib
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from streamreject.errors import explain
from streamreject.serve import logs

log = logging.getLogger(__name__)

COMMANDS = (
    "demo",
    "features",
    "train",
    "evaluate",
    "calibrate",
    "inspect",
    "run",
    "record",
    "replay",
    "collect",
    "report",
)
_CLOSED_PIPE = 141  # what a shell reports for a program that SIGPIPE ended

app = typer.Typer(
    help="Label or reject OCR glyphs in a stream, with a model trained on clean glyphs only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks print local variables, secrets included
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"streamreject {version('streamreject')}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    logs.configure("plain")


def _with_plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Turn what a user can put right into one line. Anything else is our bug, with a traceback."""

    @functools.wraps(command)
    def guarded(*args: Any, **kwargs: Any) -> None:
        try:
            command(*args, **kwargs)
        except BrokenPipeError:
            _discard_output()
            raise typer.Exit(_CLOSED_PIPE) from None
        except Exception as error:
            if (cause := explain(error)) is None:
                raise
            log.error("%s", cause)
            if isinstance(error, OSError):
                _discard_output()
            raise typer.Exit(1) from None

    return guarded


def _discard_output() -> None:
    """Keep Python from failing again, noisily, when it flushes standard output at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


for _name in COMMANDS:
    _module = importlib.import_module(f"streamreject.cli.{_name}")
    app.command(_name)(_with_plain_errors(getattr(_module, _name)))


def main() -> None:
    try:
        app(prog_name="streamreject")
    finally:
        gc.freeze()  # collecting all that was imported, on the way out, is a fifth of a short run
