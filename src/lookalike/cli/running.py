"""Running a command, and turning what goes wrong into a message and an exit status."""

import gc
import os
import sys

from lookalike import LookalikeError, UsageError

from . import evaluating, exchanging, grouping, indexing, pictures, searching, serving
from .app import app
from .output import say, show_messages

_COMMANDS = evaluating, exchanging, grouping, indexing, pictures, searching, serving
"""Importing them registers their commands."""


def main() -> None:
    gc.set_threshold(100_000)  # Importing Numba makes many objects and no garbage.
    show_messages()
    try:
        app(prog_name="lookalike")
    except (LookalikeError, OSError, MemoryError) as error:
        say(f"Error: {_explained(error)}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        gc.freeze()  # Spares the last collection, on the way out, from visiting them all.


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {os.fsdecode(error.filename)}" if error.filename else error.strerror
    return "Out of memory." if isinstance(error, MemoryError) else str(error)
