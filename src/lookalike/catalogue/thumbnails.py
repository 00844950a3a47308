"""Thumbnails on disk, under the digest of the file's content. Any of them can be made again."""

import contextlib
import shutil
from collections.abc import Iterable
from pathlib import Path

import xxhash

from ..disk import replacing

_SEAL_BYTES = 8


def _place(index: Path, digest: bytes, frame: int | None = None) -> Path:
    cover = index / "derived" / "thumbnails" / digest[:1].hex() / digest.hex()
    return cover if frame is None else _frames_folder(cover) / str(frame)


def _frames_folder(cover: Path) -> Path:
    return cover.with_suffix(".frames")


def _seal(digest: bytes, picture: bytes) -> bytes:
    """A checksum, stored after the JPEG, which reveals one that is damaged or belongs to another file."""
    return xxhash.xxh3_64_digest(digest + picture)


def load(index: Path, digest: bytes, frame: int | None = None) -> bytes | None:
    """A cached thumbnail; None if it is missing or damaged."""
    try:
        stored = _place(index, digest, frame).read_bytes()
    except OSError:
        return None
    picture = stored[:-_SEAL_BYTES]
    return picture if stored[-_SEAL_BYTES:] == _seal(digest, picture) else None


def save(index: Path, digest: bytes, frame: int | None, picture: bytes) -> None:
    """Cache a thumbnail. A full or read-only disk only costs time."""
    place = _place(index, digest, frame)
    with contextlib.suppress(OSError):
        for folder in reversed(place.parents[: len(place.relative_to(index).parts) - 1]):
            folder.mkdir(mode=0o700, exist_ok=True)
        with replacing(place) as file:
            file.write(picture + _seal(digest, picture))


def forget(index: Path, digests: Iterable[bytes]) -> None:
    """Delete the thumbnails of these contents from the index folder."""
    for digest in digests:
        cover = _place(index, digest)
        cover.unlink(missing_ok=True)
        shutil.rmtree(_frames_folder(cover), ignore_errors=True)
