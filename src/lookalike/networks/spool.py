"""Resized pictures on their way from the workers to the device's process.

Each lies in a temporary file for about a second. Only its name passes through the process that runs the index, which
would otherwise spend most of its time copying pixels.
"""

import contextlib
import os
import secrets
import shutil
import tempfile
from typing import NamedTuple

import numpy as np

from ..errors import LookalikeError
from ..worker_process import at_parents_end


class Spooled(NamedTuple):
    path: str
    height: int

    @classmethod
    def write(cls, folder: str, pixels: np.ndarray) -> "Spooled":
        path = os.path.join(folder, secrets.token_hex(8))
        try:
            with open(path, "xb") as file:
                file.write(np.ascontiguousarray(pixels).data)
        except OSError as error:
            raise LookalikeError(
                f"Cannot write to the temporary folder {folder}: {error.strerror}."
            ) from None
        return cls(path, len(pixels))

    def pixels(self) -> np.ndarray:
        return np.fromfile(self.path, np.uint8).reshape(self.height, -1, 3)

    def delete(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self.path)


def pixels_of(picture: np.ndarray | Spooled) -> np.ndarray:
    return picture.pixels() if isinstance(picture, Spooled) else picture


def new_spool() -> str:
    """Call it in the device's process, which deletes the folder even if the run is killed."""
    folder = tempfile.mkdtemp(prefix="lookalike-")
    at_parents_end.append(lambda: shutil.rmtree(folder, ignore_errors=True))
    return folder
