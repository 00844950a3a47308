"""Copying a file from any storage into a local folder, without overwriting anything."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ..disk import PathLike
from .paths import is_local
from .reading import open_file


def copy_new(source: PathLike, target: Path, durable: bool = False) -> None:
    """Copy a file, with its times and mode if it is local.

    Raises `FileExistsError` if `target` is taken. A copy that fails is deleted.
    """
    local = is_local(os.fspath(source))
    mode = 0o600 if local else 0o666  # Private until it gets its source's mode.
    with (
        open_file(source) as original,
        open(target, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as copy,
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
    if local:
        with suppress(OSError):  # Some file systems keep neither.
            shutil.copystat(source, target)
