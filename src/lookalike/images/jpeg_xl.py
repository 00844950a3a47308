"""JPEG XL, through imagecodecs. Of an animation, the first frame."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import imagecodecs
import numpy as np

from . import pillow
from .boxes import boxes, find
from .depth import flatten, flatten_deep
from .exif import read_exif
from .frames import Frames
from .jpeg_xl_header import HEADER_BYTES, read_header
from .limits import check_pixels
from .metadata import photo_fields
from .picture import Picture
from .xmp import MAX_BYTES


@contextmanager
def open_frames(data: bytes, kind: str, max_side: int | None) -> Iterator[Frames]:
    yield Frames(lambda _: _read(data, max_side))


def _read(data: bytes, max_side: int | None) -> Picture:
    container = b"" if data.startswith(b"\xff\x0a") else data
    header = read_header(_codestream_start(container) if container else data[:HEADER_BYTES])
    check_pixels(*header.size)
    exif = _metadata_box(container, b"Exif")
    fields = photo_fields(read_exif(exif[4 + int.from_bytes(exif[:4]) :]), _metadata_box(container, b"xml "))

    if find(
        container, b"jbrd"
    ):  # a repacked JPEG: as that, it keeps its profile and is reduced while decoded
        with suppress(imagecodecs.JpegxlError, ValueError):
            jpeg = pillow.read(bytes(imagecodecs.jpegxl_decode_jpeg(data, numthreads=1)), "JPEG", max_side)
            return Picture(jpeg.samples, jpeg.size, jpeg.metadata | fields, jpeg.profile, header.orientation)

    samples = imagecodecs.jpegxl_decode(data, 0, keeporientation=True, numthreads=1)
    if header.extra_channels and not header.has_alpha and samples.shape[1:] == header.size[::-1]:
        samples = samples[0]  # grey, then planes of other data
    white = 1 if samples.dtype.kind == "f" else 2**header.bits - 1
    if header.colour:
        samples = flatten_deep(samples, white, header.premultiplied)
    else:  # 16 bits may hold fewer, as in PNG
        samples = flatten(samples, None if white == 65535 else white, header.premultiplied)
    return Picture(np.ascontiguousarray(samples), header.size, fields, header.colour, header.orientation)


def _codestream_start(container: bytes) -> bytes:
    start = bytearray()
    for kind, body, _ in boxes(container):
        if kind in (b"jxlc", b"jxlp") and len(start) < HEADER_BYTES:
            start += body[4 if kind == b"jxlp" else 0 : HEADER_BYTES]  # a part begins with its number
    return bytes(start)


def _metadata_box(container: bytes, wanted: bytes) -> bytes:
    for kind, body, _ in boxes(container):
        if kind == wanted:
            return bytes(body)
        if kind == b"brob" and body[:4] == wanted:
            with suppress(imagecodecs.BrotliError):
                return bytes(imagecodecs.brotli_decode(bytes(body[4:]), out=MAX_BYTES))
    return b""
