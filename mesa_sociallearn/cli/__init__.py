"""The ``sociallearn`` command. Each command's file imports what is heavy inside its function, so help is instant."""

import atexit
import functools
import gc
import logging
import sys
import warnings

import typer

from . import fit, regress, sample, sign
from .console import NoteHandler, note
from .simulation import app, listing, plan, predict, run, study

program = typer.Typer(
    help="Social learning and Ising dynamics on networks. With no arguments, runs the scenario belief-collapse.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _module in (listing, run, predict, plan, study, app, sample, fit, sign, regress):
    _name = "list" if _module is listing else _module.__name__.rpartition(".")[2]
    # A summary that is given is wrapped, where one taken from the docstring would be cut short.
    program.command(_name, short_help=(_module.command.__doc__ or "").partition("\n")[0])(_module.command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. Bad input ends in one message and status 1."""
    logger = logging.getLogger("mesa_sociallearn")
    logger.handlers = [NoteHandler()]
    logger.setLevel(logging.INFO)
    if arguments is None:
        arguments = sys.argv[1:]
        # The garbage collector would otherwise spend a third of a short command rescanning the imported libraries.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    note_once = functools.cache(note)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note_once(f"Warning: {message}")
            program(arguments or ["run", "belief-collapse"], prog_name="sociallearn")
    except (ValueError, OSError, MemoryError) as error:
        note(f"Error: {str(error) or 'out of memory.'}")
        sys.exit(1)
