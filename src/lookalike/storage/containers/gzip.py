"""Seeking in a gzip file. The `gzip` module would start again from its first byte for each step back."""

import zlib
from functools import lru_cache
from threading import Lock
from typing import Any, BinaryIO

from ..ranges import range_file
from .format import Source, most_unpacked

_BLOCK = 2**23
"""Unpacked bytes between two resuming points, each of which takes about 40 kB."""
_PACKED = 2**18
_GZIP = 16 + zlib.MAX_WBITS


class _Blocks:
    def __init__(self, source: Source) -> None:
        self._source, self._lock = source, Lock()
        self._points: list[tuple[int, Any]] = [(0, zlib.decompressobj(_GZIP))]
        """For each block, where its packed bytes begin, and the state of the unpacking there."""
        self._block = lru_cache(2)(self._unpack)

    def __call__(self, start: int, length: int) -> bytes:
        parts: list[bytes] = []
        with self._lock:
            for number in range(start // _BLOCK, (start + length - 1) // _BLOCK + 1):
                while len(self._points) <= number:
                    if len(self._block(len(self._points) - 1)) < _BLOCK:
                        return b"".join(parts)
                first = number * _BLOCK
                parts.append(self._block(number)[max(start - first, 0) : start + length - first])
        return b"".join(parts)

    def _unpack(self, number: int) -> bytes:
        """A short block is the last, at the file's end or at damage."""
        (offset, state), block = self._points[number], bytearray()
        state = state.copy()
        with self._source.host.open(self._source.path) as file:
            while len(block) < _BLOCK:
                file.seek(offset)
                packed = file.read(_PACKED)
                try:
                    block += (part := state.decompress(packed, _BLOCK - len(block)))
                except zlib.error:
                    break
                offset += len(packed) - len(state.unused_data if state.eof else state.unconsumed_tail)
                if state.eof:  # Another stream may follow.
                    state = zlib.decompressobj(_GZIP)
                if not (packed or part):
                    break
        if len(block) == _BLOCK and number + 1 == len(self._points):
            self._points.append((offset, state))
        return bytes(block)


_blocks = lru_cache(4)(_Blocks)


def gunzipped(source: Source) -> BinaryIO:
    return range_file(_blocks(source), most_unpacked(source.size))
