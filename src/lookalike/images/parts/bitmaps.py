"""The parts of formats that are little more than a header and pixels."""

import io
import re
import struct

from ..annotations import iptc_text
from ..identity import header_of
from .common import CAPTION, UNKNOWN, Parts, leftover, resolution

_NETPBM_FIELD = rb"((?:\s|#[^\r\n]*+)++)(\d++)"


def bmp_parts(data: bytes) -> Parts:
    """A DIB is the same without its first 14 bytes."""
    start = 14 if data.startswith(b"BM") else 0
    size, width, height, _, bits, compression, length, across, down, colours = struct.unpack_from(
        "<IiiHHIIiiI", data, start
    )
    if size < 40:
        raise ValueError("OS/2's header")
    masks = 12 if compression == 3 and size == 40 else 0
    palette_end = start + size + masks + 4 * (colours or (2**bits if bits <= 8 else 0))
    first = int.from_bytes(data[10:14], "little") if start else palette_end
    end = first + (length if compression in (1, 2) else (width * bits + 31) // 32 * 4 * abs(height))
    yield from resolution(across, down, 0.0254)
    yield from leftover(data[palette_end:first])
    yield from leftover(data[end:])
    if bits == 32 and not compression:  # Readers pass over each fourth byte, where some programs keep alpha.
        yield from leftover(data[first + 3 : end : 4])


def netpbm_parts(data: bytes) -> Parts:
    header = re.match(rb"P(?:4" + _NETPBM_FIELD * 2 + rb"|[56]" + _NETPBM_FIELD * 3 + rb")\s", data)
    if not header:
        raise ValueError("values in text, or floats")
    fields = [each for each in header.groups() if each]
    yield from ((CAPTION, iptc_text(comment).replace("#", " ")) for comment in fields[::2])
    width, height, *top = map(int, fields[1::2])
    row = (
        width * (3 if data.startswith(b"P6") else 1) * (1 if top[0] < 256 else 2) if top else (width + 7) // 8
    )
    yield from leftover(data[header.end() + row * height :])


def qoi_parts(data: bytes) -> Parts:
    return leftover(data[data.index(bytes(7) + b"\1", 14) + 8 :])


def resaved_parts(data: bytes) -> Parts:
    """A file holds nothing else if it is what Pillow would write for its pixels."""
    image, file = header_of(data), io.BytesIO()
    image.convert(image.mode).save(
        file, image.format, id_section=b"", orientation=image.info.get("orientation", -1)
    )
    if file.getvalue() != data:
        yield UNKNOWN, data
