"""Running a command, and turning what goes wrong into a message and an exit status."""

import gc
import glob
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

import typer

from lookalike import LookalikeError, UsageError

from . import (
    auditing,
    clustering,
    duplicates,
    evaluating,
    exchanging,
    identifying,
    indexing,
    learning,
    listing,
    searching,
    serving,
)
from . import describing as pictures
from .app import app
from .output import say, show_messages

_COMMANDS = (
    evaluating,
    exchanging,
    auditing,
    clustering,
    identifying,
    duplicates,
    indexing,
    learning,
    listing,
    pictures,
    searching,
    serving,
)
"""Importing them registers their commands."""


def main() -> None:
    os.environ["LOOKALIKE_STANDALONE"] = "1"  # See kernels.py.
    # Importing Numba makes many objects and no garbage. A command that goes on does make some.
    gc.set_threshold(1_000_000)
    later = threading.Timer(2, gc.set_threshold, [100_000])
    later.daemon = True
    later.start()
    show_messages()
    try:
        app(
            list(_expanded(sys.argv[1:])), prog_name="lookalike"
        )  # Given no list, Typer expands them all on Windows.
    except (LookalikeError, OSError, MemoryError) as error:
        say(f"Error: {_explained(error)}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        gc.freeze()  # Spares the last collection, on the way out, from visiting them all.


def _expanded(arguments: list[str]) -> Iterator[str]:
    """`~` and `*.jpg`, for the shells that expand neither. An option's value, such as a pattern, stays whole."""
    for place, argument in enumerate(arguments):
        if argument.startswith(("~/", f"~{os.sep}")):
            argument = os.path.expanduser(argument)
        wild = ("*" in argument or "?" in argument) and not os.path.lexists(argument)
        if wild and not argument.startswith("-") and not _is_options_value(arguments, place):
            yield from sorted(glob.glob(argument.replace("[", "[[]"), recursive=True)) or [argument]
        else:
            yield argument


def _is_options_value(arguments: list[str], place: int) -> bool:
    group: Any = typer.main.get_command(app)
    parameters = group.commands[arguments[0]].params if arguments[0] in group.commands else []
    options = [each for each in parameters if each.param_type_name == "option" and not each.is_flag]
    return any(arguments[place - 1] in option.opts for option in options)


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {os.fsdecode(error.filename)}" if error.filename else error.strerror
    return "Out of memory." if isinstance(error, MemoryError) else str(error)
