"""The pictures and vectors that a query is asked with."""

import io
import os
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ..catalogue import Catalogue, File
from ..catalogue.files import stamp_at
from ..descriptors import Descriptor
from ..disk import digest_of
from ..errors import ModelUnavailable, UnreadableImage, UsageError, require
from ..images import MAX_FILE_BYTES, NEUTRAL, WORKING_SIDE, Content, Decoded, Source, decode, shrink
from ..indexing.batch import read_file
from ..methods import Embedding, Measure, descriptors_of
from .query import Frame
from .results import Hit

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
_HASHED_UP_TO = 2**26
"""Hashing a long video again for each of its thumbnails would take seconds, so its stamp is trusted."""


def turn_back(pixels: np.ndarray, orientation: str) -> np.ndarray:
    quarters, mirrored = ORIENTATIONS[orientation]
    upright = np.rot90(pixels, quarters)
    return np.ascontiguousarray(upright[:, ::-1] if mirrored else upright)


def bytes_of(file: File) -> Content:
    """What an indexed file holds, provided that it is still what was indexed."""
    if file.size > _HASHED_UP_TO and stamp_at(file.path) == file.stamp:
        return Path(file.path)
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
        number: int | None = None,
        path: str | None = None,
        source: Source | None = None,
    ) -> None:
        self._catalogue, self._load = catalogue, load
        self.content = content
        """Its file's content id, if these very bytes are in the index."""
        self.frame = catalogue.frames.find(content, number) if content else None
        """Its own id, if that frame of them is."""
        self.number, self.path = number, path
        self.source = path if source is None else source
        """What a sheet draws it from."""
        self.known: dict[Hashable, np.ndarray] = {}
        """Its vectors so far, by descriptor key or by embedding."""
        self._planes: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, catalogue: Catalogue, source: Any) -> "Example":
        """From anything that a `Query` takes as an image."""
        number = None
        if isinstance(source, Frame):
            source, number = source.image, source.number
        elif isinstance(source, Hit):
            number = source.frame
        require(number is None or 0 <= number < 2**31, f"Frames are numbered from 0, unlike {number}.")
        source = source.read() if isinstance(source, io.IOBase) else getattr(source, "id", source)
        if isinstance(source, int | np.integer):
            found = catalogue.files.by_ids([int(source)] if 0 < source < 2**63 else [])
            if not found:
                raise UsageError(f"No indexed image has the id {source}.")
            return cls.indexed(catalogue, found[0], number)
        if isinstance(source, str | os.PathLike):
            return cls._at(catalogue, os.fspath(source), number)
        content = catalogue.files.content_of(digest_of(source)) if isinstance(source, bytes) else None
        return cls(
            catalogue, lambda side: _decode(source, side, number, "The query"), content, number, None, source
        )

    @classmethod
    def indexed(cls, catalogue: Catalogue, file: File, number: int | None = None) -> "Example":
        def load(side: int | None) -> Decoded:
            return _decode(bytes_of(file), side, number, file.path)

        return cls(catalogue, load, file.content, number, file.path)

    @classmethod
    def _at(cls, catalogue: Catalogue, name: str, number: int | None) -> "Example":
        path = os.path.realpath(name)
        if os.path.isdir(path):
            raise UnreadableImage(f"{name} is a folder; give the path of an image, or add --each.")
        try:
            if os.path.getsize(name) > MAX_FILE_BYTES:
                raise UnreadableImage(f"{name} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
            data = Path(name).read_bytes()
        except OSError as error:
            if offline := catalogue.files.by_paths([path]).get(path):
                return cls.indexed(catalogue, offline, number)
            raise UnreadableImage(
                f"Cannot read {name}: {error.strerror}; give the path of an image."
            ) from None
        content = catalogue.files.content_of(digest_of(data))
        return cls(catalogue, lambda side: _decode(data, side, number, name), content, number, path)

    @classmethod
    def from_vector(cls, catalogue: Catalogue, vector: np.ndarray, stage: Measure, width: int) -> "Example":
        """The vector is a point of an embedding that is `width` wide, or else its descriptors' end to end."""
        example = cls(catalogue, _no_pixels)
        if isinstance(stage, Embedding):
            _check_length(vector, width, stage)
            require(bool(vector.any()), "A vector of zeros points nowhere.")
            length = np.linalg.norm(vector.astype(np.float64))
            example.known[stage] = vector if abs(length - 1) < 1e-5 else (vector / length).astype(np.float32)
            return example
        descriptors = descriptors_of(stage)
        tables = filter(None, map(catalogue.vectors.table, descriptors))
        ends = np.cumsum([catalogue.vectors.width(table) for table in tables])
        _check_length(vector, ends[-1], stage)
        for descriptor, part in zip(descriptors, np.split(vector, ends[:-1]), strict=True):
            example.known[descriptor.key] = descriptor.stored(part)
        return example

    @cached_property
    def pixels(self) -> np.ndarray:
        return self._load(WORKING_SIDE).pixels

    def vector(self, descriptor: Descriptor) -> np.ndarray:
        if descriptor.key not in self.known:
            self.known[descriptor.key] = self._fetch(descriptor)
        return self.known[descriptor.key]

    def _fetch(self, descriptor: Descriptor) -> np.ndarray:
        table = self._catalogue.vectors.table(descriptor)
        if table and self.frame and len(stored := self._catalogue.vectors.get(table, [self.frame])[1]):
            return stored[0]
        pixels = self.pixels
        check_weights(self._catalogue, descriptor)
        return descriptor(pixels, self._planes)

    def turned_back(self, orientation: str) -> "Example":
        if orientation == "upright":
            return self
        return Example(self._catalogue, lambda _: Decoded(turn_back(self.pixels, orientation), {}))

    def cropped(self, region: Sequence[float]) -> "Example":
        """The part inside `region`, cut from the full-size picture so that a small detail keeps its pixels."""
        whole = self._load(None).pixels
        x, y, width, height = map(round, region)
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
        raise ModelUnavailable(
            f"The index holds {descriptor} from other weights than those now in use; "
            "point LOOKALIKE_MODELS at the old ones, or run `lookalike index` to compute it again."
        )


def _decode(source: Source, side: int | None, number: int | None, name: str) -> Decoded:
    try:
        return decode(source, side, number, NEUTRAL)
    except UnreadableImage as error:
        raise type(error)(f"{name}: {error}") from None


def _no_pixels(_: int | None) -> NoReturn:
    raise UsageError(
        "A vector serves only a method's first stage and diffusion, with no region, orientation or explanation; "
        "for more, search with the picture."
    )


def _check_length(vector: np.ndarray, width: int, stage: Measure) -> None:
    require(
        len(vector) == width or not width,
        f"The vector has {len(vector):,} values, and those of {stage} have {width:,}; name the method that made it.",
    )
