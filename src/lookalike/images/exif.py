"""The few EXIF entries that are used. Each is read on its own, so a damaged one spoils no other."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

_ORIENTATION, _IPTC, _EXIF_DIRECTORY = 0x0112, 0x83BB, 0x8769
_ORIGINAL, _DIGITISED, _COLOUR_SPACE, _INTEROPERABILITY_DIRECTORY = 0x9003, 0x9004, 0xA001, 0xA005
_INTEROPERABILITY_INDEX = 1
_DESCRIPTION, _RATING = 0x010E, 0x4746
_WINDOWS = {0x9C9B: "title", 0x9C9C: "comment", 0x9C9E: "keywords", 0x9C9F: "subject"}
_UNCALIBRATED = 0xFFFF
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 7: 1, 8: 2, 9: 4, 13: 4}


class Exif(NamedTuple):
    orientation: int = 1
    original: str = ""
    digitised: str = ""
    adobe_rgb: bool = False
    """How cameras mark that colour space, in place of a profile."""
    iptc: bytes = b""
    description: bytes = b""
    rating: int | None = None
    windows: Mapping[str, str] = {}
    """The title, subject, comment and keywords that Windows writes."""


def read_exif(data: bytes | None) -> Exif:
    """From an EXIF block, or the start of a file that is laid out as a TIFF. Safe on any bytes."""
    block = (data or b"").removeprefix(b"Exif\0\0").removeprefix(b"Exif\0\0")
    if block[:2] not in (b"II", b"MM") or b"+" in block[2:4]:  # BigTIFF has other entries.
        return Exif()
    order = "<" if block[:2] == b"II" else ">"

    def number(value: bytes) -> int:
        return int.from_bytes(value[:4], "little" if order == "<" else "big")

    def directory(offset: bytes, *wanted: int) -> dict[int, bytes]:
        start = number(offset)
        if start < 8:
            return {}
        entries = block[start + 2 : start + 2 + 12 * number(block[start : start + 2])]
        values: dict[int, bytes] = {}
        for tag, kind, count, value in struct.iter_unpack(
            order + "HHI4s", entries[: len(entries) // 12 * 12]
        ):
            if tag in wanted and tag not in values:
                size = count * _TYPE_BYTES.get(kind, 0)
                values[tag] = value[:size] if size <= 4 else block[number(value) : number(value) + size]
        return values

    written = _IPTC, _DESCRIPTION, _RATING, *_WINDOWS
    tags = directory(block[4:8], _ORIENTATION, _EXIF_DIRECTORY, _ORIGINAL, _DIGITISED, *written)
    tags |= directory(
        tags.get(_EXIF_DIRECTORY, b""), _ORIGINAL, _DIGITISED, _COLOUR_SPACE, _INTEROPERABILITY_DIRECTORY
    )
    rules = directory(tags.get(_INTEROPERABILITY_DIRECTORY, b""), _INTEROPERABILITY_INDEX)
    return Exif(
        number(tags.get(_ORIENTATION, b"\1")),
        tags.get(_ORIGINAL, b"")[:32].decode("latin-1"),
        tags.get(_DIGITISED, b"")[:32].decode("latin-1"),
        number(tags.get(_COLOUR_SPACE, b"")) == _UNCALIBRATED
        and rules.get(_INTEROPERABILITY_INDEX, b"").startswith(b"R03"),
        tags.get(_IPTC, b""),
        tags.get(_DESCRIPTION, b""),
        number(tags[_RATING]) if tags.get(_RATING) else None,
        {name: tags[tag].decode("utf-16-le", "replace") for tag, name in _WINDOWS.items() if tag in tags},
    )
