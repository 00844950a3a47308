"""What a file has besides its bytes: its attributes, its sidecars and its other companions."""

import os
import struct
from collections.abc import Container
from contextlib import suppress

from ... import storage
from ...images.parts import EmbeddedMetadata, attribute_metadata, sidecar_metadata
from ...images.xmp import MAX_BYTES
from ...metadata.companions import Companions, is_xmp_name
from .attributes import read_attributes


class Surroundings:
    """As they were when first asked about. `independent` are pictures and videos, whatever their names."""

    def __init__(self, independent: Container[str] = ()) -> None:
        self.companions = Companions(independent)
        self._embedded: dict[str, EmbeddedMetadata] = {}

    def embedded(self, path: str) -> EmbeddedMetadata:
        """The metadata in a file's extended attributes and XMP sidecars."""
        if path not in self._embedded:
            embedded = attribute_metadata(read_attributes(path) | _apple_double(path))
            for sidecar in self.companions.sidecars(path):
                embedded |= sidecar_metadata(_content(sidecar))
            self._embedded[path] = embedded
        return self._embedded[path]

    def others(self, path: str, gone: Container[str] = ()) -> list[str]:
        """Its companions that count by their bytes, as they are no XMP."""
        return [each for each in self.companions.of(path, gone) if not is_xmp_name(each)]

    def unmatched(self, path: str, kept: str, gone: Container[str] = ()) -> str | None:
        """A companion of `path` that holds something of its own: `kept` has none with the same bytes."""
        own = self.others(path, gone)
        twins = (
            [each for each in self.companions.beside(kept) if each not in gone and each not in own]
            if own
            else []
        )
        return next((each for each in own if not any(are_same(each, twin) for twin in twins)), None)


def are_same(first: str, second: str) -> bool:
    try:
        return storage.same_bytes(first, second)
    except OSError:
        return False


def _content(path: str) -> bytes:
    """A file's bytes or, if they cannot be read in full, its path, so that it equals no other."""
    with suppress(OSError):
        if storage.is_file(path) and (data := storage.read_bytes(path, MAX_BYTES)) is not None:
            return data
    return os.fsencode(path)


def _apple_double(path: str) -> dict[str, bytes]:
    """On a drive without attributes, macOS keeps those of `a.jpg` in `._a.jpg`."""
    folder, name = os.path.split(path)
    if not storage.is_local(path) or not storage.is_file(double := os.path.join(folder, f"._{name}")):
        return {}
    data = _content(double)
    try:
        (fork, fork_length), finder = struct.unpack_from(">II", data, 42), data[50:82]
        resources = data[fork : fork + fork_length]
        attributes = {"com.apple.FinderInfo": finder}
        if b"intentionally left blank" not in resources:
            attributes["com.apple.ResourceFork"] = resources
        at = 120
        for _ in range(int.from_bytes(data[118:120]) if data.startswith(b"ATTR", 84) else 0):
            start, length, name_length = struct.unpack_from(">II2xB", data, at)
            attributes[os.fsdecode(data[at + 11 : at + 10 + name_length])] = data[start : start + length]
            at += (11 + name_length + 3) // 4 * 4
    except struct.error:
        return {"AppleDouble": data}
    return attributes
