"""The files of the inverted index with which `identify` finds its candidates. All can be computed again.

A segment holds the features of some frames, in the order of their codes' first bits.
"""

import contextlib
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock

from ..disk import replacing

POSTING = np.dtype([("code", "<u8", 2), ("frame", "<u4"), ("pose", "u1", 4)])
"""An erased one is all zero."""


class Segment(NamedTuple):
    path: Path
    frames: np.ndarray
    """Shape (n, 2): the id and the tie-break of each frame that it covers."""
    starts: np.ndarray
    """For each value of the first bits, where its postings start; and then their number."""
    postings: np.ndarray


def folder_of(index: Path) -> Path:
    return index / "derived" / "identify"


def paths(index: Path) -> list[Path]:
    return sorted(folder_of(index).glob("*.bin"))


def _parts(path: Path, data: np.ndarray) -> Segment:
    frames, starts, postings = data[:24].view("<i8").tolist()
    parts = np.split(np.asarray(data[24:]), [16 * frames, 16 * frames + 8 * starts])
    if starts < 3 or (starts - 1).bit_count() != 1 or len(parts[2]) != postings * POSTING.itemsize:
        raise ValueError(f"{path} is damaged")
    return Segment(
        path, parts[0].view("<i8").reshape(frames, 2), parts[1].view("<i8"), parts[2].view(POSTING)
    )


def read(path: Path, writable: bool = False) -> Segment | None:
    """Mapped into memory; None if it is gone or cut short."""
    try:
        return _parts(path, np.memmap(path, mode="r+" if writable else "r"))
    except (FileNotFoundError, ValueError):
        return None


@contextlib.contextmanager
def writing(index: Path, version: str, frames: int, bits: int, postings: int) -> Iterator[Segment]:
    """A zeroed segment to fill in, which appears once it is whole."""
    path, counts = folder_of(index) / f"{version}-{secrets.token_hex(8)}.bin", [frames, 2**bits + 1, postings]
    with replacing(path) as file:
        # Written out, as a full disk would otherwise be met through the mapping, which kills the process.
        file.write(np.array(counts, "<i8").tobytes())
        size = 16 * frames + 8 * counts[1] + POSTING.itemsize * postings
        file.writelines(bytes(min(2**20, size - done)) for done in range(0, size, 2**20))
        file.flush()
        data = np.memmap(file.name, mode="r+")
        yield _parts(path, data)
        data.flush()


def writers_lock(index: Path) -> FileLock:
    for folder in (folder_of(index).parent, folder_of(index)):
        folder.mkdir(mode=0o700, exist_ok=True)
    return FileLock(folder_of(index) / "writing.lock", mode=0o600)


def clear(index: Path, keeping: Sequence[Segment] = ()) -> None:
    """Also deletes what a killed writer left."""
    for path in {*paths(index), *folder_of(index).glob(".*.part")} - {segment.path for segment in keeping}:
        path.unlink(missing_ok=True)


def forget(index: Path, frames: Sequence[int] | np.ndarray) -> None:
    """Zero all that the segments hold of these frames."""
    for path in (*paths(index), *folder_of(index).glob(".*.part")):
        segment = read(path, writable=True)
        if segment and (listed := np.isin(segment.frames[:, 0], frames)).any():
            for start in range(0, len(segment.postings), 2**20):
                part = segment.postings[start : start + 2**20]
                part[np.isin(part["frame"], segment.frames[listed, 0])] = 0
            segment.frames[listed] = 0
