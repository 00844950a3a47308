"""A matrix on disk, kept so that readers need no lock.

Its rows are one file, in which only empty rows are ever written. All else is arrays in files named by their
checksums. A manifest, replaced in one step, names them all; whatever disagrees with it is rebuilt.
"""

import contextlib
import io
import json
import os
import secrets
import shutil
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import xxhash

from ..disk import replacing

LAYOUT = 3
"""Raise it when these files would be written differently."""


def new_rows_name() -> str:
    return f"rows-{secrets.token_hex(8)}.bin"


@dataclass
class Manifest:
    tokens: list[int]
    """The tokens of the vector tables that the rows come from."""
    layout: int = LAYOUT
    revision: str = ""
    drift: float = 1
    """How much of the fit's sample is out of date; 0 if it is the fit that a run would leave."""
    width: int = 0
    dtype: str = "float32"
    spare: int = 0
    """How many empty rows end the file; see `opened.py`."""
    rows: str = field(default_factory=new_rows_name)
    stamp: list[int] = field(default_factory=list)
    arrays: dict[str, list[Any]] = field(default_factory=dict)
    """Each one's checksum, dtype and shape."""

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        try:
            checksum, _, text = (folder / "manifest").read_bytes().partition(b" ")
            fields = json.loads(_verified(text, checksum.decode()))
        except (OSError, ValueError):
            return None
        return cls(**fields) if fields["layout"] == LAYOUT else None


@dataclass
class StoredMatrix:
    folder: Path
    manifest: Manifest
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, tokens: list[int] | None = None) -> "StoredMatrix | None":
        """None if it is missing, damaged, or made of other vectors. See `is_intact` for the rows."""
        manifest = Manifest.read(folder)
        if not manifest or tokens not in (None, manifest.tokens):
            return None
        stored = cls(folder, manifest)
        try:
            for name, (part, dtype, shape) in stored.manifest.arrays.items():
                data = _verified((folder / f"{part}.bin").read_bytes(), part)
                stored.arrays[name] = np.frombuffer(data, dtype).reshape(shape)
            return stored
        except (OSError, ValueError):
            return None

    @property
    def rows_file(self) -> Path:
        return self.folder / self.manifest.rows

    def is_intact(self) -> bool:
        """Whether the rows are as the manifest left them. They also differ while more are being written."""
        return stamp(self.rows_file) == self.manifest.stamp

    def open_rows(self) -> IO[bytes]:
        if not self.manifest.stamp:
            self.folder.mkdir(mode=0o700, exist_ok=True)
            self.rows_file.touch(0o600)
        return self.rows_file.open("r+b")

    def copy_rows(self) -> IO[bytes]:
        """The rows copied to a temporary file, which no other process sees."""
        # The rows are opened first, as a writer may just have replaced them.
        with self.rows_file.open("rb") if self.manifest.stamp else io.BytesIO() as rows:
            copy = tempfile.TemporaryFile(dir=self.folder.parent)  # noqa: SIM115
            shutil.copyfileobj(rows, copy)
        return copy

    def mapped(self, file: IO[bytes], length: int, mode: Literal["r", "c"] = "r") -> np.ndarray:
        if not self.manifest.width:
            return np.zeros((length, 0), np.float32)
        return np.asarray(np.memmap(file, self.manifest.dtype, mode, shape=(length, self.manifest.width)))

    def mapped_with_spare(self, file: IO[bytes], length: int) -> np.ndarray:
        """With the spare rows after them, if it has any; and then copy-on-write."""
        if self.manifest.spare:
            with contextlib.suppress(OSError):  # The system refuses that for a file larger than its memory.
                return self.mapped(file, length + self.manifest.spare, "c")
        return self.mapped(file, length)

    def publish(self) -> None:
        """Make this the folder's matrix. Only the holder of the lock may."""
        manifest = self.manifest
        written = {part for part, _, _ in manifest.arrays.values()}
        manifest.arrays, manifest.stamp = {}, stamp(self.rows_file)
        for name, array in self.arrays.items():
            data = array.tobytes()
            part = xxhash.xxh3_64_hexdigest(data)
            if part not in written:
                with replacing(self.folder / f"{part}.bin") as file:
                    file.write(data)
                written.add(part)
            manifest.arrays[name] = [part, array.dtype.name, list(array.shape)]
        text = json.dumps(asdict(manifest)).encode()
        with replacing(self.folder / "manifest") as file:
            file.write(xxhash.xxh3_64_hexdigest(text).encode() + b" " + text)
        self.delete_others()

    def delete_others(self) -> None:
        parts = (f"{part}.bin" for part, _, _ in self.manifest.arrays.values())
        delete_files(self.folder, {"manifest", self.manifest.rows, *parts})


def delete_files(folder: Path, keeping: set[str]) -> None:
    """Delete the folder's other files. Windows refuses while one is mapped, so a later call deletes that one."""
    for file in folder.iterdir():
        if file.name not in keeping:
            with contextlib.suppress(OSError):
                file.unlink()


def stamp(file: Path) -> list[int]:
    try:
        status = os.stat(file)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns]


def _verified(data: bytes, checksum: str) -> bytes:
    if xxhash.xxh3_64_hexdigest(data) != checksum:
        raise ValueError("damaged")
    return data
