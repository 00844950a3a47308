"""The pixels of indexed frames, read from their files; their sizes; and what reading them costs."""

import functools
from contextlib import suppress

import numpy as np

from ..catalogue import File
from ..catalogue.lookups import Lookups
from ..descriptors import Descriptor
from ..errors import UnreadableImage
from ..images import NEUTRAL, WORKING_SIDE, Content, Decoded, decode
from ..indexing.freshness import read_if_unchanged
from ..storage import stamp_at

Location = tuple[File, int | None]
"""A file that holds a frame, and the frame's number there."""

_SMALL_SIDE = 256
_HASHED_UP_TO = 2**26
"""Hashing a long video again for each of its thumbnails would take seconds, so its stamp is trusted."""


def is_trusted(file: File) -> bool:
    """Whether it is taken to be unchanged without being read."""
    return file.size > _HASHED_UP_TO and stamp_at(file.path) == file.stamp


def bytes_of(file: File) -> Content:
    """What an indexed file holds, provided that it is still what was indexed."""
    if is_trusted(file):
        return file.path
    if (data := read_if_unchanged(file.path, file.digest)) is None:
        raise UnreadableImage(f"{file.path} is offline or has changed since it was indexed.")
    return data


def locations(catalogue: Lookups, frames: np.ndarray) -> dict[int, list[Location]]:
    """By frame id."""
    contents, numbers = catalogue.frames.contents(frames), catalogue.frames.numbers(frames)
    files = catalogue.files.of_contents(contents)
    return {
        frame: [(file, numbers.get(frame)) for file in files.get(content, [])]
        for frame, content in zip(frames.tolist(), contents.tolist(), strict=True)
    }


def small_picture(catalogue: Lookups, frame: int) -> Decoded | None:
    """A frame at a reduced size; None if every file that holds it is offline or has changed."""
    for location in locations(catalogue, np.array([frame]))[frame]:
        with suppress(UnreadableImage):
            return _small(*location)
    return None


@functools.lru_cache(maxsize=128)
def _small(file: File, number: int | None) -> Decoded:
    return decode(bytes_of(file), _SMALL_SIDE, number, NEUTRAL)


@functools.lru_cache(maxsize=600)
def computed_vector(descriptor: Descriptor, file: File, number: int | None) -> np.ndarray:
    """Cached, since a refined search has much the same shortlist."""
    return descriptor(decode(bytes_of(file), WORKING_SIDE, number, NEUTRAL).pixels)


def full_size(catalogue: Lookups, frame: int) -> tuple[int, int]:
    """The width and height of a frame, as its file gives them."""
    (content,) = catalogue.frames.contents(np.array([frame])).tolist()
    metadata = catalogue.files.own_metadata(content)
    # The catalogue has only the cover's size. Pages may differ from it, unlike a video's frames.
    is_page = content != frame and not catalogue.frames.times(np.array([frame]))
    if is_page and (decoded := small_picture(catalogue, frame)):
        metadata = decoded.metadata
    return int(metadata["width"]), int(metadata["height"])


def area(catalogue: Lookups, frame: int) -> int:
    """The pixels of its file's cover; 1 for an imported vector."""
    metadata = catalogue.files.own_metadata(int(catalogue.frames.contents(np.array([frame]))[0]))
    return max(1, int(metadata.get("width", 1)) * int(metadata.get("height", 1)))


def read_cost(catalogue: Lookups, frame: int) -> int:
    """A measure of the time that reading a frame takes: its pixels, or its file's bytes if they are more."""
    sizes = [file.size for file, _ in locations(catalogue, np.array([frame]))[frame]]
    return max([area(catalogue, frame), *sizes])
