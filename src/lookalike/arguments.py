"""Arguments that may be one thing or several, or that fill a record."""

import dataclasses
import io
from collections.abc import Iterable, Mapping
from typing import Any


def listed(given: Any) -> list[Any]:
    """None is nothing. Text, bytes, an open file and an array of pixels are each one thing."""
    if given is None:
        return []
    several = isinstance(given, Iterable) and not isinstance(
        given, str | bytes | bytearray | memoryview | io.IOBase
    )
    return list(given) if several and getattr(given, "ndim", 1) == 1 else [given]


def fields_in(record: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a function's arguments that are fields of a dataclass."""
    return {
        field.name: arguments[field.name] for field in dataclasses.fields(record) if field.name in arguments
    }
