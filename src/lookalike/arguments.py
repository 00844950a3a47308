"""Arguments that may be one thing or several."""

import io
import os
from collections.abc import Iterable
from typing import Any

from .errors import require


def listed(given: Any) -> list[Any]:
    """None is nothing. Text, bytes, an open file and an array of pixels are each one thing."""
    if given is None:
        return []
    several = isinstance(given, Iterable) and not isinstance(
        given, str | bytes | bytearray | memoryview | io.IOBase
    )
    return list(given) if several and getattr(given, "ndim", 1) == 1 else [given]


def listed_paths(given: Any) -> list[str]:
    paths = [os.path.expanduser(path) for path in listed(given)]
    require("" not in paths, 'An empty path names nothing; write "." for the current folder.')
    return paths
