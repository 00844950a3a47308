"""A query's examples: pictures, or vectors that stand for them."""

import io
import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .. import storage
from ..advice import Advice
from ..catalogue import File
from ..catalogue.lookups import Lookups
from ..descriptors import Descriptor
from ..descriptors.roles import Box
from ..disk import digest_of
from ..errors import LookalikeError, ModelUnavailable, UnreadableImage, UsageError, require
from ..images import (
    HEAD_BYTES,
    MAX_FILE_BYTES,
    MAX_STREAMED_BYTES,
    NEUTRAL,
    WORKING_SIDE,
    Content,
    Decoded,
    Source,
    decode,
    is_streamed,
    shrink,
)
from ..matching.orientations import inverse, oriented
from ..methods import Embedding, Measure, descriptors_of
from ..rerankers import Region
from ..vectors import unfitted
from .pixels import bytes_of, is_trusted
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


class Origin(NamedTuple):
    """The file that an example is from."""

    fetch: Callable[[], Any]
    name: str
    """For messages."""

    def decode(self, side: int | None, number: int | None) -> Decoded:
        source = self.fetch()
        try:
            return decode(source, side, number, NEUTRAL)
        except UnreadableImage as error:
            raise type(error)(f"{self.name}: {error}") from None


class Cut(NamedTuple):
    """The picture that an example was cut from, and where."""

    whole: "Example"
    region: Region
    box: Box


class Example:
    """A picture whose pixels and vectors are fetched only when needed, from the index if it has them."""

    def __init__(
        self,
        catalogue: Lookups,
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
        self.origin: Origin | None = None
        """Its file, unless it is a vector or was made from another example."""
        self.cut: Cut | None = None
        self.known: dict[Hashable, np.ndarray] = {}
        """Its vectors so far, by descriptor key or by embedding."""
        self.turned: dict[str, Example] = {}
        """What `turned_back` has given so far."""
        self._planes: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, catalogue: Lookups, source: Any) -> "Example":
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
        return cls._of_file(catalogue, Origin(lambda: source, "The query"), content, number, None, source)

    @classmethod
    def indexed(cls, catalogue: Lookups, file: File, number: int | None = None) -> "Example":
        return cls._of_file(
            catalogue, Origin(lambda: bytes_of(file), file.path), file.content, number, file.path
        )

    @classmethod
    def _at(cls, catalogue: Lookups, name: str, number: int | None) -> "Example":
        path = storage.resolve(name)
        if storage.is_dir(path):
            raise UnreadableImage(f"{name} is a folder; give the path of an image.")
        known = catalogue.files.by_paths([path]).get(path)
        if known and getattr(name, "stamp", known.stamp) != known.stamp and storage.key_of(path):
            known = None  # It is another index's picture of that key.
        try:
            if known and is_trusted(known):
                return cls.indexed(catalogue, known, number)
            data, digest = _read(known.path if known and not storage.is_local(path) else name)
        except OSError as error:
            if known:
                return cls.indexed(catalogue, known, number)
            raise UnreadableImage(
                f"Cannot read {name}: {error.strerror}; give the path of an image."
            ) from None
        return cls._of_file(
            catalogue, Origin(lambda: data, name), catalogue.files.content_of(digest), number, path
        )

    @classmethod
    def _of_file(
        cls,
        catalogue: Lookups,
        origin: Origin,
        content: int | None,
        number: int | None,
        path: str | None,
        source: Source | None = None,
    ) -> "Example":
        example = cls(catalogue, lambda side: origin.decode(side, number), content, number, path, source)
        example.origin = origin
        return example

    def at_frame(self, number: int, decoded: Decoded | None = None) -> "Example":
        """Another frame of its file, which may have been decoded already."""
        assert self.origin
        other = self._of_file(self._catalogue, self.origin, self.content, number, self.path, self.source)
        if decoded:
            other.decoded = decoded
        return other

    @classmethod
    def from_vector(cls, catalogue: Lookups, vector: np.ndarray, stage: Measure) -> "Example":
        """From a row of `Index.vectors` for this stage."""
        example, descriptors = cls(catalogue, no_pixels), descriptors_of(stage)
        widths = _widths(catalogue, stage)
        if not all(widths):  # There is nothing to compare it with.
            return example
        width = unfitted.width_of(widths) if isinstance(stage, Embedding) else sum(widths)
        remedy = "Name the method that made it"
        if isinstance(stage, Embedding):
            remedy += (
                "; fitted vectors, which are all that 0.2.0 gave for an embedding, cannot be searched with"
            )
        require(
            len(vector) == width,
            f"The vector has {len(vector):,} values, and those of {stage} have {width:,}. {remedy}.",
        )
        if not isinstance(stage, Embedding):
            parts = zip(descriptors, np.split(vector, np.cumsum(widths)[:-1]), strict=True)
            example.known.update({descriptor.key: descriptor.stored(part) for descriptor, part in parts})
        elif raw := decode_vector(catalogue, vector, stage):
            example.known.update(raw.items())
        else:
            raise UsageError(
                f"The vector is neither one of {stage}, with the index's versions and weights, nor a sum of "
                f"such. {remedy}."
            )
        return example

    @cached_property
    def decoded(self) -> Decoded:
        return self._load(WORKING_SIDE)

    @property
    def pixels(self) -> np.ndarray:
        return self.decoded.pixels

    @property
    def is_vector(self) -> bool:
        return self._load is no_pixels

    @property
    def size(self) -> tuple[int, int]:
        """Its width and height before any reduction."""
        metadata = self.decoded.metadata
        return self.cut.region[2:] if self.cut else (int(metadata["width"]), int(metadata["height"]))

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
        vector = descriptor(pixels, self._planes)
        if table and (width := self._catalogue.vectors.width(table)) not in (0, len(vector)):
            raise LookalikeError(
                f"{descriptor} now gives {len(vector):,} values, and the index holds {width:,} for each image; "
                "remove its method from the index, and add it again."
            )
        if self.cut and descriptor.region_encoder:
            return descriptor.region_encoder.in_context(vector, self.cut.whole.pixels, self.cut.box)
        return vector

    def turned_back(self, orientation: str) -> "Example":
        if orientation == "upright":
            return self
        if orientation not in self.turned:
            back = inverse(list(ORIENTATIONS).index(orientation))
            self.turned[orientation] = Example(
                self._catalogue, lambda _: replace(self.decoded, pixels=oriented(self.pixels, back))
            )
        return self.turned[orientation]

    def cropped(self, region: Sequence[float]) -> "Example":
        """The part inside `region`, cut from the full-size picture so that a small detail keeps its pixels."""
        decoded = self._load(None)
        whole = decoded.pixels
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
        pixels = shrink(np.ascontiguousarray(whole[y : y + height, x : x + width]), WORKING_SIDE)
        part = Decoded(pixels, {}, slice=decoded.slice)
        example, (high, wide) = Example(self._catalogue, lambda _: part), whole.shape[:2]
        example.cut = Cut(self, (x, y, width, height), (x / wide, y / high, width / wide, height / high))
        return example


def check_weights(catalogue: Lookups, descriptor: Descriptor) -> None:
    """Refuse to compare the vectors of one model with those of another."""
    table = catalogue.vectors.table(descriptor)
    try:
        changed = table and descriptor.network and descriptor.network.identity() != table.weights
    except ModelUnavailable as error:
        raise ModelUnavailable(f"{error} A method such as classic needs no model.") from None
    if changed:
        other_way = (
            "put the old ones back" if descriptor.location else "point LOOKALIKE_MODELS at the old ones"
        )
        cause = f"The index holds {descriptor} from other weights than those now in use"
        raise ModelUnavailable(Advice.of(cause, "index", also=f" to compute it again, or {other_way}"))


def _read(name: str) -> tuple[Content, bytes]:
    """The content of a file or a pipe, and its digest."""
    store = storage.storage_for(name)
    with store.open(name) as file:
        streamed = False
        if file.seekable():
            streamed = is_streamed(file.read(HEAD_BYTES))
            file.seek(0)
        limit = MAX_STREAMED_BYTES if streamed else MAX_FILE_BYTES
        if store.fstat(file).size > limit:
            raise UnreadableImage(f"{name} is larger than the limit of {limit:,} bytes.")
        if streamed:
            return name, digest_of(file)
        return (data := file.read()), digest_of(data)


def no_pixels(_: int | None) -> NoReturn:
    raise UsageError(
        "A vector serves only a method's first stage and diffusion, with no region or orientation; "
        "for more, search with the picture."
    )


def decode_vector(catalogue: Lookups, vector: np.ndarray, stage: Embedding) -> dict[str, np.ndarray] | None:
    """Its descriptors' vectors, by key; None unless it is a vector of this embedding as the index holds it."""
    if not all(widths := _widths(catalogue, stage)):
        return None
    identities = {key: table.weights for key, table in catalogue.vectors.tables().items()}
    return unfitted.decode(stage, vector, widths, identities)


def _widths(catalogue: Lookups, stage: Measure) -> list[int]:
    """Of each descriptor's stored vectors; 0 where there are none."""
    tables = map(catalogue.vectors.table, descriptors_of(stage))
    return [catalogue.vectors.width(table) if table else 0 for table in tables]
