"""A matrix on disk, kept so that readers need no lock.

Its rows are one file, in which only empty rows are ever written. All else is arrays in files named by their
checksums. A manifest, replaced in one step, names them all; whatever disagrees with it is rebuilt.
"""

import contextlib
import json
import os
import secrets
import shutil
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO

import numpy as np
import xxhash

from ..disk import replacing

LAYOUT = 2
"""Raise it when these files would be written differently."""


@dataclass
class Manifest:
    tokens: list[int]
    """The tokens of the vector tables that the rows come from."""
    layout: int = LAYOUT
    revision: str = ""
    settled: bool = False
    """Whether the fit is the one that a new index would have. During a run, an older fit is kept."""
    width: int = 0
    dtype: str = "float32"
    rows: str = field(default_factory=lambda: f"rows-{secrets.token_hex(8)}.bin")
    stamp: list[int] = field(default_factory=list)
    arrays: dict[str, tuple[str, str, list[int]]] = field(default_factory=dict)
    """Each one's checksum, dtype and shape."""


@dataclass
class StoredMatrix:
    folder: Path
    manifest: Manifest
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, tokens: list[int]) -> "StoredMatrix | None":
        """None if it is missing, damaged, or made of other vectors. See `is_intact` for the rows."""
        try:
            checksum, _, text = (folder / "manifest").read_bytes().partition(b" ")
            fields = json.loads(_verified(text, checksum.decode()))
            if (fields["layout"], fields["tokens"]) != (LAYOUT, tokens):
                return None
            stored = cls(folder, Manifest(**fields))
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
        copy = tempfile.TemporaryFile(dir=self.folder.parent)  # noqa: SIM115
        if self.manifest.stamp:
            with self.rows_file.open("rb") as rows:
                shutil.copyfileobj(rows, copy)
        return copy

    def mapped(self, file: IO[bytes], length: int) -> np.ndarray:
        if not self.manifest.width:
            return np.zeros((length, 0), np.float32)
        return np.asarray(np.memmap(file, self.manifest.dtype, "r", shape=(length, self.manifest.width)))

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
            manifest.arrays[name] = part, array.dtype.name, list(array.shape)
        text = json.dumps(asdict(manifest)).encode()
        with replacing(self.folder / "manifest") as file:
            file.write(xxhash.xxh3_64_hexdigest(text).encode() + b" " + text)
        delete_files(
            self.folder,
            {"manifest", manifest.rows, *(f"{part}.bin" for part, _, _ in manifest.arrays.values())},
        )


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
