"""The command line: a front on the public API. Commands import the heavy libraries only when run."""

from .entry_point import main

__all__ = ["main"]
