"""Digests, path arithmetic and atomic writing. Pictures are read through `storage`."""

import itertools
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import xxhash

PathLike = str | os.PathLike[str]


def digest_of(data: bytes | BinaryIO, on_read: Callable[[], None] | None = None) -> bytes:
    """The hash that identifies a content. A file is read in parts, with a call of `on_read` for each."""
    if isinstance(data, bytes):
        return xxhash.xxh3_128_digest(data)
    digest = xxhash.xxh3_128()
    while part := data.read(2**18):
        digest.update(part)
        if on_read:
            on_read()
    return digest.digest()


def is_within(path: str, *folders: str) -> bool:
    """Whether `path` is one of `folders`, or lies beneath one."""
    return any(path == folder or path.startswith(os.path.join(folder, "")) for folder in folders)


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole, so that no reader meets half of it."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def numbered_names(path: Path) -> Iterator[Path]:
    """`a.jpg`, `a-2.jpg`, `a-3.jpg` and so on."""
    yield path
    for number in itertools.count(2):
        yield path.with_name(f"{path.stem}-{number}{path.suffix}")
