"""The parts of a JPEG file."""

import re
import struct
from collections import defaultdict

import xxhash

from ..annotations import iptc_text
from ..jpeg import SCAN, spans
from .annotations import photoshop_parts, xmp_parts
from .common import CAPTION, Parts, leftover, profile, resolution, unknown
from .tiff import exif_parts

_CODING = {*range(0xC0, 0xD0), *range(0xD9, 0xE0)} - {0xC8}
"""The markers of frames, tables and scans."""
_JFIF, _EXIF, _PROFILE, _DUCKY, _PHOTOSHOP, _ADOBE, _COMMENT = 0xE0, 0xE1, 0xE2, 0xEC, 0xED, 0xEE, 0xFE
_XMP_NAME, _PROFILE_NAME, _PHOTOSHOP_NAME = (
    b"http://ns.adobe.com/xap/1.0/\0",
    b"ICC_PROFILE\0",
    b"Photoshop 3.0\0",
)
_BOOKKEEPING = {
    _JFIF: rb"JFXX\0.*|AVI1.{0,10}",  # a thumbnail; a video's field order
    _PROFILE: rb"MPF\0.{0,400}",  # where the other pictures are, which count as they trail this one
    _DUCKY: rb"Ducky\0\x01\0\x04.{4}\0\0",  # the quality
    _ADOBE: rb"Adobe.{7}",
}


def jpeg_parts(data: bytes) -> Parts:
    at, in_scan, joined = 2, False, defaultdict[int, bytes](bytes)
    for marker, start, end in spans(data):
        if not in_scan:
            yield from leftover(data[at:start])
        at, in_scan, body = end, marker == SCAN, data[start + 4 : end]
        if marker == _JFIF and body.startswith(b"JFIF\0"):
            unit, across, down, width, height = struct.unpack_from(">BHHBB", body.ljust(14, b"\0"), 7)
            yield from resolution(across, down, {1: 1, 2: 2.54}.get(unit))
            yield from leftover(body[14 + 3 * width * height :])
        elif marker == _EXIF and body.startswith(b"Exif\0\0"):
            yield from exif_parts(body)
        elif marker == _EXIF and body.startswith(_XMP_NAME):
            yield from xmp_parts(body.removeprefix(_XMP_NAME))
        elif marker == _PROFILE and body.startswith(_PROFILE_NAME):
            joined[marker] += body[len(_PROFILE_NAME) + 2 :]
        elif marker == _PHOTOSHOP and body.startswith(_PHOTOSHOP_NAME):
            joined[marker] += body.removeprefix(_PHOTOSHOP_NAME)
        elif marker == _COMMENT:
            yield CAPTION, iptc_text(body)
        elif marker not in _CODING and not re.fullmatch(
            _BOOKKEEPING.get(marker, b"") + rb"|\0*", body, re.DOTALL
        ):
            yield from unknown(marker, body)
    yield from profile(joined[_PROFILE])
    yield from photoshop_parts(joined[_PHOTOSHOP])
    if not in_scan:  # Or the end marker is missing, and the scan runs to the end.
        yield from leftover(data[at:].removeprefix(b"\xff\xd9"))


def coded_picture(data: bytes) -> int:
    """A hash of a JPEG's tables and scans, whatever else it holds; or of any other file as a whole."""
    if not data.startswith(b"\xff\xd8\xff"):
        return xxhash.xxh3_64_intdigest(data)
    hasher, view, scan = xxhash.xxh3_64(), memoryview(data), None
    for marker, start, end in spans(data):
        if scan:
            hasher.update(view[scan:start])
        if marker in _CODING or marker == _ADOBE:
            hasher.update(view[start:end])
        scan = end if marker == SCAN else None
    hasher.update(view[scan:] if scan else b"")
    return hasher.intdigest()
