"""Fingerprints of the files of a user's model, to detect changes."""

import functools
from collections.abc import Iterable
from pathlib import Path

import xxhash

from .checkpoints import checksum

Stamp = tuple[tuple[Path, int, int, int, int], ...]


def stamp_of(paths: Iterable[Path]) -> Stamp:
    """A value that changes when the files do, found without reading them."""
    found = ((path, path.stat()) for path in paths)
    return tuple(
        (path, each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for path, each in found
    )


@functools.lru_cache(maxsize=32)
def hash_of(stamp: Stamp) -> str:
    """A hash of the files' contents alone, so that a copy of a model is the same model."""
    return xxhash.xxh3_64_hexdigest(" ".join(checksum(path) for path, *_ in stamp).encode())
