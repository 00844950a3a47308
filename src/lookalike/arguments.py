"""Arguments that may be one thing or several."""

import io
import os
from collections.abc import Iterable, Iterator
from typing import Any

from .errors import require


def each(given: Any) -> Iterator[Any]:
    """None is nothing. Text, bytes, an open file and an array of pixels are each one thing.

    An array of four axes is a batch of pictures. One of three is never a batch of grey ones, or a picture with
    its channels first would pass for that.
    """
    if given is None:
        return iter(())
    several = isinstance(given, Iterable) and not isinstance(
        given, str | bytes | bytearray | memoryview | io.IOBase
    )
    return iter(given if several and getattr(given, "ndim", 1) in (1, 4) else [given])


def listed(given: Any) -> list[Any]:
    return list(each(given))


def listed_paths(given: Any) -> list[str]:
    paths = listed(given)
    for path in paths:
        require(
            isinstance(path, str | os.PathLike),
            f"Give paths, not {type(path).__name__}; a picture that is no file goes into an index with `put`.",
        )
    paths = list(map(os.path.expanduser, paths))
    require("" not in paths, 'An empty path names nothing; write "." for the current folder.')
    return paths
