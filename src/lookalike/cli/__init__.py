"""The command line: a front on the public API. Commands import the heavy libraries only when run."""

from .running import main

__all__ = ["main"]
