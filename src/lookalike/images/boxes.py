"""The boxes of ISO base media files: AVIF, HEIF and JPEG XL."""

import struct
from collections.abc import Iterator
from typing import NamedTuple


class Box(NamedTuple):
    kind: bytes
    body: memoryview
    start: int


def boxes(data: bytes | memoryview) -> Iterator[Box]:
    """The boxes at one level, as far as they make sense."""
    view, at = memoryview(data), 0
    while at + 8 <= len(view):
        size, kind = struct.unpack_from(">I4s", view, at)
        header = 8
        if size == 1:
            size, header = int.from_bytes(view[at + 8 : at + 16]), 16
        elif size == 0:
            size = len(view) - at
        if size < header:
            return
        yield Box(kind, view[at + header : at + size], at)
        at += size


def find(data: bytes | memoryview, *path: bytes) -> memoryview:
    """The body of the first box along a path of kinds. Empty if there is none."""
    body = memoryview(data)
    for kind in path:
        body = next((box.body for box in boxes(body) if box.kind == kind), body[:0])
    return body
