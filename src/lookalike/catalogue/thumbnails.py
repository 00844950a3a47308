"""Thumbnails on disk, under the digest of the file's content. Any of them can be made again."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import xxhash

from ..disk import replacing

_SEAL_BYTES = 8


def _place(index: Path, digest: bytes) -> Path:
    return index / "derived" / "thumbnails" / digest[:1].hex() / digest.hex()


def _seal(digest: bytes, picture: bytes) -> bytes:
    """Stored after the picture, to reveal one that is damaged or belongs to another file."""
    return xxhash.xxh3_64_digest(digest + picture)


def load(index: Path, digest: bytes) -> bytes | None:
    """None if it is missing or damaged."""
    try:
        stored = _place(index, digest).read_bytes()
    except OSError:
        return None
    picture = stored[:-_SEAL_BYTES]
    return picture if stored[-_SEAL_BYTES:] == _seal(digest, picture) else None


def save(index: Path, digest: bytes, picture: bytes) -> None:
    """Keep it if the disk allows; a full or read-only one only costs time."""
    place = _place(index, digest)
    with contextlib.suppress(OSError):
        for folder in reversed(place.parents[:3]):
            folder.mkdir(mode=0o700, exist_ok=True)
        with replacing(place) as file:
            file.write(picture + _seal(digest, picture))


def forget(index: Path, digests: Iterable[bytes]) -> None:
    """Delete the thumbnails of these contents from the index folder."""
    for digest in digests:
        _place(index, digest).unlink(missing_ok=True)
