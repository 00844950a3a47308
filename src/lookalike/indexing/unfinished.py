"""Signs that a file is only part of the way through being copied, though it may show a picture already."""

import os
import struct
from typing import BinaryIO

from .. import storage
from ..images import HEAD_BYTES, MAX_FILE_BYTES, could_be_image, is_streamed
from ..images.boxes import headers_in
from ..images.signatures import identify
from ..images.video.containers import is_cut_off

_ENDINGS = {b"\xff\xd8\xff": b"\xff\xd9", b"\x89PNG": b"IEND\xaeB`\x82", b"GIF8": b"\0;"}
"""How files end, by how they begin."""
_BLANK_END, _BLANK_MIDDLE = bytes(64), bytes(2**16)
"""What the unwritten part of a file looks like, if it was given its full size first."""
_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0\0\0\0\0"
_TIFF_VALUE_BYTES = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8}
_MAX_PARTS = 100_000


def looks_unfinished(path: str) -> bool:
    try:
        with storage.open_file(path) as file:
            head = file.read(HEAD_BYTES)
            if is_streamed(head):
                return _ends_early(file, identify(head))
            size = file.seek(0, os.SEEK_END)
            if size > MAX_FILE_BYTES or not could_be_image(os.path.basename(path), head):
                return False
            file.seek(0)
            data = file.read(size)
        return data.endswith(_BLANK_END) or _BLANK_MIDDLE in data or _is_cut(data)
    except (OSError, struct.error):
        return True


def _ends_early(file: BinaryIO, kind: str | None) -> bool:
    """For a video or volume, of which only the ends are read."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - len(_BLANK_END)))
    end = file.read()
    if end == _BLANK_END:
        return True
    if kind == "DICOM":
        return not end.endswith(_END_OF_FRAGMENTS)
    if kind == "NIFTI":
        from ..images.nifti import is_short

        return is_short(file)
    return is_cut_off(file)


def _is_cut(data: bytes) -> bool:
    if data.startswith((b"II*\0", b"MM\0*")):
        return _tiff_is_cut(data)
    if data[4:8] == b"ftyp":
        return _boxes_are_cut(data)
    if data.startswith(b"RIFF"):
        return 8 + int.from_bytes(data[4:8], "little") > len(data)
    return any(data.startswith(start) and not data.endswith(end) for start, end in _ENDINGS.items())


def _tiff_is_cut(data: bytes) -> bool:
    """Its pixels often come first, and its colour profile and later pages last."""
    order = "<" if data.startswith(b"II") else ">"
    (start,), entries = struct.unpack_from(f"{order}I", data, 4), 0
    while start and entries < _MAX_PARTS:
        (count,) = struct.unpack_from(f"{order}H", data, start)
        end = start + 2 + 12 * count
        for _, kind, values, offset in struct.iter_unpack(f"{order}HHII", data[start + 2 : end]):
            length = values * _TIFF_VALUE_BYTES.get(kind, 1)
            if length > 4 and offset + length > len(data):
                return True
        (start,), entries = struct.unpack_from(f"{order}I", data, end), entries + count + 1
    return False


def _boxes_are_cut(data: bytes) -> bool:
    """A whole HEIF or AVIF file ends where its last box does."""
    return max((header.end for header in headers_in(data)), default=0) != len(data)
