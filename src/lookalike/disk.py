"""Small things that every package asks of the file system."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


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
