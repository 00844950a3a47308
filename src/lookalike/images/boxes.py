"""The boxes of ISO base media files: AVIF, HEIF, JPEG XL, MP4 and MOV."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

_MAX_BOXES = 100_000


class Header(NamedTuple):
    kind: bytes
    start: int
    body: int
    end: int
    """Where it is said to end, which may be past the data."""


class Box(NamedTuple):
    kind: bytes
    body: memoryview
    start: int


def headers(read: Callable[[int, int], bytes | memoryview], start: int, end: int) -> Iterator[Header]:
    """The boxes at one level, as far as they make sense. `read` takes a place and a length."""
    for _ in range(_MAX_BOXES):
        head = read(start, 16) if start + 8 <= end else b""
        if len(head) < 8:
            return
        length, body = int.from_bytes(head[:4]) or end - start, start + 8
        if length == 1:
            length, body = int.from_bytes(head[8:]), start + 16
        if start + length < body:
            return
        yield Header(bytes(head[4:8]), start, body, start + length)
        start += length


def headers_in(data: bytes | memoryview) -> Iterator[Header]:
    return headers(lambda at, length: data[at : at + length], 0, len(data))


def boxes(data: bytes | memoryview) -> Iterator[Box]:
    view = memoryview(data)
    return (Box(each.kind, view[each.body : each.end], each.start) for each in headers_in(view))


def find(data: bytes | memoryview, *path: bytes) -> memoryview:
    """The body of the first box along a path of kinds. Empty if there is none."""
    body = memoryview(data)
    for kind in path:
        body = next((box.body for box in boxes(body) if box.kind == kind), body[:0])
    return body
