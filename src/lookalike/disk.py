"""Small things that every package asks of the file system."""

import hashlib
import io
import itertools
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import xxhash

PathLike = str | os.PathLike[str]


class ReportingFile(io.FileIO):
    """A file for reading that calls `on_read` for each part, to show that a long job is not hung."""

    def __init__(self, path: PathLike, on_read: Callable[[], None] | None) -> None:
        super().__init__(path)
        self._on_read = on_read

    def readinto(self, buffer: Any) -> int:
        if self._on_read:
            self._on_read()
        return super().readinto(buffer)


def digest_of(data: bytes | io.FileIO | io.BufferedReader) -> bytes:
    """What a content is known by. A file is read in parts."""
    if isinstance(data, bytes):
        return xxhash.xxh3_128_digest(data)
    return hashlib.file_digest(data, xxhash.xxh3_128).digest()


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


def copy_new(source: Path, target: Path, durable: bool = False) -> None:
    """Copy with the file's times and mode. It raises `FileExistsError` rather than overwrite, and leaves no half."""
    with (
        source.open("rb") as original,
        open(target, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as copy,
    ):
        try:
            shutil.copyfileobj(original, copy)
            copy.flush()
            if durable:
                os.fsync(copy.fileno())
        except BaseException:
            with suppress(OSError):
                copy.close()
            target.unlink()
            raise
    with suppress(OSError):  # Some file systems keep neither.
        shutil.copystat(source, target)


def copy_into(source: Path, folder: Path) -> Path:
    """The copy of `source` in `folder`, made under the first free name unless one with its bytes is met first."""
    names = numbered_names(folder / source.name)
    while True:
        target = next(names)
        try:
            copy_new(source, target)
        except FileExistsError:
            if not (target.is_file() and same_bytes(source, target)):
                continue
        return target


def same_bytes(first: Path, second: Path) -> bool:
    """Unlike `filecmp`, this remembers nothing."""
    if first.stat().st_size != second.stat().st_size:
        return False
    with first.open("rb") as one, second.open("rb") as other:
        while chunk := one.read(2**20):
            if chunk != other.read(2**20):
                return False
    return True
