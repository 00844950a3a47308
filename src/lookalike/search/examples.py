"""The pictures that a question is asked with."""

import io
import os
from collections.abc import Callable, Hashable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..catalogue import Catalogue, File
from ..catalogue.files import digest_of
from ..descriptors import Descriptor
from ..errors import LookalikeError, ModelUnavailable, UnreadableImage, UsageError
from ..images import MAX_FILE_BYTES, WORKING_SIDE, Decoded, Source, decode, shrink
from ..indexing.batch import read_file

Region = tuple[int, int, int, int]
"""x, y, width and height, in pixels of the upright picture at its full size."""

ORIENTATIONS = {
    "upright": (0, False),
    "turned 90° clockwise": (1, False),
    "turned 180°": (2, False),
    "turned 90° anticlockwise": (3, False),
    "mirrored": (0, True),
    "mirrored, turned 90° clockwise": (1, True),
    "flipped upside down": (2, True),
    "mirrored, turned 90° anticlockwise": (3, True),
}
"""What was done to the hit to get the query: (clockwise quarter turns, whether it was mirrored first)."""


def turn_back(pixels: np.ndarray, orientation: str) -> np.ndarray:
    quarters, mirrored = ORIENTATIONS[orientation]
    upright = np.rot90(pixels, quarters)
    return np.ascontiguousarray(upright[:, ::-1] if mirrored else upright)


def bytes_of(file: File) -> bytes:
    """What an indexed file holds, provided that it is still what was indexed."""
    outcome, data = read_file(file.path)
    if data is None or outcome.digest != file.digest:
        raise UnreadableImage(f"{file.path} is offline or has changed since it was indexed.")
    return data


class Example:
    """A picture whose pixels and vectors are fetched only when needed, from the index if it has them."""

    def __init__(
        self,
        catalogue: Catalogue,
        load: Callable[[int | None], Decoded],
        content: int | None = None,
        path: str | None = None,
    ) -> None:
        self._catalogue, self._load = catalogue, load
        self.content = content
        """Its id in the index, if these very bytes are there."""
        self.path = path
        self._planes: dict[Hashable, Any] = {}
        self._vectors: dict[str, np.ndarray] = {}

    @classmethod
    def of(cls, catalogue: Catalogue, source: Any) -> "Example":
        """From a path, bytes, an open file, an array, a PIL image, a hit, or the id of an indexed file."""
        source = source.read() if isinstance(source, io.IOBase) else getattr(source, "id", source)
        if isinstance(source, int | np.integer):
            found = catalogue.files.by_ids([int(source)] if 0 < source < 2**63 else [])
            if not found:
                raise UsageError(f"No indexed image has the id {source}.")
            return cls.indexed(catalogue, found[0])
        if isinstance(source, str | os.PathLike):
            return cls._at(catalogue, os.fspath(source))
        content = catalogue.files.content_of(digest_of(source)) if isinstance(source, bytes) else None
        return cls(catalogue, lambda side: _decode(source, side, "The query"), content)

    @classmethod
    def indexed(cls, catalogue: Catalogue, file: File) -> "Example":
        return cls(catalogue, lambda side: _decode(bytes_of(file), side, file.path), file.content, file.path)

    @classmethod
    def _at(cls, catalogue: Catalogue, name: str) -> "Example":
        path = os.path.realpath(name)
        try:
            if os.path.getsize(name) > MAX_FILE_BYTES:
                raise UnreadableImage(f"{name} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
            data = Path(name).read_bytes()
        except OSError as error:
            if offline := catalogue.files.by_paths([path]).get(path):
                return cls.indexed(catalogue, offline)
            raise UnreadableImage(
                f"Cannot read {name}: {error.strerror}; give the path of an image."
            ) from None
        return cls(
            catalogue,
            lambda side: _decode(data, side, name),
            catalogue.files.content_of(digest_of(data)),
            path,
        )

    @cached_property
    def pixels(self) -> np.ndarray:
        return self._load(WORKING_SIDE).pixels

    def vector(self, descriptor: Descriptor) -> np.ndarray:
        if descriptor.key not in self._vectors:
            self._vectors[descriptor.key] = self._fetch(descriptor)
        return self._vectors[descriptor.key]

    def _fetch(self, descriptor: Descriptor) -> np.ndarray:
        table = self._catalogue.vectors.table(descriptor)
        if table and self.content and len(stored := self._catalogue.vectors.get(table, [self.content])[1]):
            return stored[0]
        pixels = self.pixels
        check_weights(self._catalogue, descriptor)
        return descriptor(pixels, self._planes)

    def turned_back(self, orientation: str) -> "Example":
        if orientation == "upright":
            return self
        return Example(self._catalogue, lambda _: Decoded(turn_back(self.pixels, orientation), {}))

    def cropped(self, region: Region) -> "Example":
        """The part inside `region`, cut from the full-size picture so that a small detail keeps its pixels."""
        whole = self._load(None).pixels
        x, y, width, height = region
        if (
            min(x, y) < 0
            or min(width, height) < 1
            or x + width > whole.shape[1]
            or y + height > whole.shape[0]
        ):
            raise UsageError(
                f"The region {x},{y},{width},{height} is not inside the picture, which is "
                f"{whole.shape[1]} × {whole.shape[0]} pixels; give X,Y,W,H."
            )
        part = Decoded(shrink(np.ascontiguousarray(whole[y : y + height, x : x + width]), WORKING_SIDE), {})
        return Example(self._catalogue, lambda _: part)


def check_weights(catalogue: Catalogue, descriptor: Descriptor) -> None:
    """Refuse to compare the vectors of one model with those of another."""
    table = catalogue.vectors.table(descriptor)
    try:
        changed = (
            table and descriptor.weights and descriptor.weights(**descriptor.parameters) != table.weights
        )
    except ModelUnavailable as error:
        raise ModelUnavailable(f"{error} A method such as classic needs no model.") from None
    if changed:
        raise LookalikeError(
            f"The index holds {descriptor} from other weights than those now in use; "
            "point LOOKALIKE_MODELS at the old ones, or run `lookalike index` to compute it again."
        )


def _decode(source: Source, side: int | None, name: str) -> Decoded:
    try:
        return decode(source, side)
    except UnreadableImage as error:
        raise UnreadableImage(f"{name}: {error}") from None
