"""A seekable file over anything that can give a range of its bytes."""

import io
from collections.abc import Callable, Hashable
from functools import lru_cache
from threading import Lock
from typing import Any, BinaryIO, cast

from .base import Stat

Fetch = Callable[[int, int], bytes]
"""From a start and a length to those bytes, or to fewer at the end."""

_LEAST_AHEAD, _MOST_AHEAD = 2**12, 2**23
_SHORT_SKIP = 2**21
_BLOCK, _BLOCKS_HELD = 2**18, 64


class _RangeFile(io.RawIOBase):
    def __init__(self, fetch: Fetch, size: int, status: Stat | None, on_close: Callable[[], Any]) -> None:
        self._fetch, self._size, self._on_close, self._position = fetch, size, on_close, 0
        self.status = status

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        left = self._size - self._position
        length = left if size is None or size < 0 else min(size, left)
        data = self._fetch(self._position, length) if length > 0 else b""
        self._position += len(data)
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._on_close()


def range_file(
    fetch: Fetch, size: int, status: Stat | None = None, on_close: Callable[[], Any] = lambda: None
) -> BinaryIO:
    return cast(BinaryIO, _RangeFile(fetch, size, status, on_close))


def status_of(file: BinaryIO) -> Stat | None:
    """The status that `range_file` was given; None for any other file."""
    return file.status if isinstance(file, _RangeFile) else None


def fetch_from(file: BinaryIO, offset: int = 0) -> Fetch:
    def fetch(start: int, length: int) -> bytes:
        file.seek(offset + start)
        data = file.read(length)
        while len(data) < length and (more := file.read(length - len(data))):  # Linux reads 2 GB at most.
            data += more
        return data

    return fetch


class SharedBlocks:
    """Serves short reads from whole blocks, so that a container's neighbouring members cost one request."""

    def __init__(self) -> None:
        self._slot: Callable[..., tuple[Lock, list[bytes]]] = lru_cache(_BLOCKS_HELD)(lambda *_: (Lock(), []))
        self._finding = Lock()

    def read(self, file: Hashable, fetch: Fetch, start: int, length: int) -> bytes:
        if length > _BLOCK:
            return fetch(start, length)
        parts = []
        for first in range(start - start % _BLOCK, start + length, _BLOCK):
            with self._finding:
                lock, held = self._slot(file, first)
            with lock:
                if not held:
                    held.append(fetch(first, _BLOCK))
            parts.append(held[0][max(start - first, 0) : start + length - first])
        return b"".join(parts)


class ReadAhead:
    """A `Fetch` for where each request is slow. It asks for ever more while the reading goes forward."""

    def __init__(self, fetch: Fetch, size: int) -> None:
        self._fetch, self._size = fetch, size
        self._start, self._held, self._ahead = 0, b"", _LEAST_AHEAD

    def __call__(self, start: int, length: int) -> bytes:
        offset = start - self._start
        data = self._held[offset : offset + length] if offset >= 0 else b""
        if lacking := length - len(data):
            goes_on = self._held and 0 <= offset <= len(self._held) + _SHORT_SKIP
            self._ahead = min(2 * self._ahead, _MOST_AHEAD) if goes_on else _LEAST_AHEAD
            first = start + len(data)
            self._held = data + self._fetch(first, min(max(lacking, self._ahead), self._size - first))
            self._start, data = start, self._held[:length]
        return data
