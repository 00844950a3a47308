"""What Pillow leaves out of an AVIF file: its crop, its depth, and a colour space given as codes."""

import struct
from contextlib import suppress
from typing import NamedTuple

from .boxes import Box, boxes, find
from .colour_spaces import ColourSpace, from_codes

Rectangle = tuple[int, int, int, int]
_SAMPLE_ENTRY_BYTES = 78  # a track's properties follow these fixed fields


class Properties(NamedTuple):
    crop: Rectangle | None
    """The left, top, right and bottom of what is shown, before any turn."""
    colour: ColourSpace | None
    bits: int


def read_properties(data: bytes, size: tuple[int, int]) -> Properties:
    crop, colour, bits = None, None, 8
    with suppress(struct.error, IndexError, ZeroDivisionError):  # a malformed property costs no picture
        for kind, body, _ in primary_properties(data) or _track_properties(data):
            if kind == b"colr" and body[:4] == b"nclx":
                colour = from_codes(*struct.unpack_from(">HH", body, 4))
            elif kind == b"clap":
                crop = _clean_aperture(body, size)
            elif kind == b"pixi":
                bits = body[5]
    return Properties(crop, colour, bits)


def primary_properties(data: bytes) -> list[Box]:
    meta = find(data, b"meta")[4:]
    primary = int.from_bytes(find(meta, b"pitm")[4:])
    properties = list(boxes(find(meta, b"iprp", b"ipco")))
    links = find(meta, b"iprp", b"ipma")
    if not links:
        return []
    item_bytes = 4 if links[0] else 2
    link_bytes, mask = (2, 0x7FFF) if links[3] & 1 else (1, 0x7F)  # the top bit says "essential"
    at = 8
    while at < len(links):
        item, first = int.from_bytes(links[at : at + item_bytes]), at + item_bytes + 1
        at = first + links[first - 1] * link_bytes
        if item == primary:
            places = (int.from_bytes(links[i : i + link_bytes]) & mask for i in range(first, at, link_bytes))
            return [properties[place - 1] for place in places if place]
    return []


def _track_properties(data: bytes) -> list[Box]:
    entries = find(data, b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")[8:]
    return list(boxes(find(entries, b"av01")[_SAMPLE_ENTRY_BYTES:]))


def _clean_aperture(body: memoryview, size: tuple[int, int]) -> Rectangle | None:
    """Four fractions: the width and height, and how far their centre is from the picture's."""
    terms = struct.unpack_from(">IIIIiIiI", body)
    width, height, across, down = (terms[i] / terms[i + 1] for i in range(0, 8, 2))
    left, top = round((size[0] - width) / 2 + across), round((size[1] - height) / 2 + down)
    right, bottom = left + round(width), top + round(height)
    return (
        (left, top, right, bottom) if 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1] else None
    )
