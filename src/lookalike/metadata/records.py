"""A JSON object or a Parquet row as fields."""

import datetime
import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from ..catalogue.fields import field_name

_DEPTH = 3
_MOST_NUMBERS = 32
"""A longer list of numbers is a vector or an outline, and nothing to filter by."""

Value = str | int | float


def flattened(record: Mapping[str, Any]) -> dict[str, Value]:
    """`{"a": {"b": 1}}` gives the field `a_b`, and a list's items are joined by semicolons.

    Empty values, bytes, vectors and lists of anything but plain values are left out.
    """
    return dict(_fields(record, "", _DEPTH))


def _fields(record: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Value]]:
    for key, given in record.items():
        name = prefix + field_name(str(key))
        if isinstance(given, Mapping):
            yield from _fields(given, f"{name}_", depth - 1) if depth else ()
        elif name and (value := _joined(given) if isinstance(given, list) else _plain(given)) is not None:
            yield name, value


def _joined(items: list[Any]) -> str | None:
    if len(items) > _MOST_NUMBERS and not isinstance(items[0], str):
        return None
    return "; ".join(str(value) for item in items if (value := _plain(item)) is not None) or None


def _plain(value: Any) -> Value | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode().replace("\0", "").strip() or None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return value if abs(value) < 2**63 else str(value)
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None).isoformat(timespec="seconds")
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else None
