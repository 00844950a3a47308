"""DICOM through pydicom: a file's header and frames."""

import io
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.filereader import read_dataset

from ...errors import UnreadableImage
from ..frames import Frames
from ..limits import NotAPicture, check_bytes, check_pixels, check_video_extra, cut_off
from ..picture import Picture, halve, size_of, with_square_pixels
from ..signatures import VIDEO_DEMUXERS, identify
from ..slices import Slice
from ..windows import Window
from .display import Display
from .frames import PixelData, read_frame
from .header import fields, get, pixel_aspect
from .mosaics import mosaic_of
from .technique import ANCILLARY, position, technical_fields

_PIXEL_KEYWORDS = {0x7FE00008: "FloatPixelData", 0x7FE00009: "DoubleFloatPixelData", 0x7FE00010: "PixelData"}
_UNDEFINED_LENGTH = 0xFFFFFFFF
MAX_DEFLATED_HEADER = 2**26
"""Bytes of a deflated file that are unpacked before its header says how many there should be."""
_PICTURE_CLASSES = "Image Storage", "Volume Storage", "Map Storage"


@contextmanager
def open_frames(data: bytes, kind: str, max_side: int | None) -> Iterator[Frames]:
    header, pixels = parse(data)
    if pixels.syntax in uid.MPEGTransferSyntaxes:
        with _open_video(header, pixels, max_side) as frames:
            yield frames
        return
    mosaic = mosaic_of(header) if pixels.frames == 1 else None
    count, whole = (
        len(mosaic.positions) if mosaic else pixels.frames,
        cache(partial(read_frame, header, pixels, 0)),
    )
    cover = count // 2  # the ends of a volume or a loop are often blank

    def stored(number: int) -> tuple[np.ndarray, str, tuple[int, int]]:
        frame, photometric = whole() if mosaic else read_frame(header, pixels, number)
        frame = mosaic.tile(frame, number) if mosaic else frame
        size = size_of(frame)
        if photometric != "PALETTE COLOR" and frame.dtype in ("u2", "i2"):
            frame = halve(frame, max_side)  # windowing a whole radiograph is slow
        return frame, photometric, size

    def read(number: int, window: Window | None = None) -> Picture:
        frame, photometric, size = stored(number)
        along = mosaic.positions[number] if mosaic else position(header, number)
        place = Slice(along, metadata.get("image_type") in ANCILLARY)
        samples = display.show(frame, photometric, number, window)
        picture = Picture(samples, size, metadata, get(header, "ICCProfile"), slice=place)
        return with_square_pixels(picture, pixel_aspect(header, number), max_side)

    metadata = fields(header) | technical_fields(header, cover)
    display = Display(header, cover, lambda: stored(cover)[0])
    yield Frames(read, count, cover, read_through=read)


def _open_video(header: Dataset, pixels: PixelData, max_side: int | None) -> AbstractContextManager[Frames]:
    """The fragments are one stream, in a container or bare."""
    check_video_extra()
    from ..video import decoder as video

    stream = pixels.joined()
    bare = (
        "mpegvideo" if "MPEG2" in pixels.syntax.name else "hevc" if "HEVC" in pixels.syntax.name else "h264"
    )
    demuxer = VIDEO_DEMUXERS.get(identify(stream) or "", bare)
    metadata = fields(header) | technical_fields(header, 0)
    return video.open_frames(io.BytesIO(stream), "DICOM", max_side, demuxer, metadata)


def parse(data: bytes) -> tuple[Dataset, PixelData]:
    """Read up to the pixel data, which stay where they are. (dcmread would copy or inflate all frames.)"""
    stream = io.BytesIO(data)
    stream.seek(132 if data[128:132] == b"DICM" else 4 if data[:4] == b"DICM" else 0)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
    if data.startswith(b"\0\0", stream.tell()):  # a network command that was saved along with the image
        read_dataset(stream, True, True, stop_when=lambda tag, *_: tag >> 16 != 0)
    big_endian = data.startswith(b"\0\x08", stream.tell())
    syntax = meta.get("TransferSyntaxUID") or (
        uid.ExplicitVRBigEndian if big_endian else uid.ImplicitVRLittleEndian
    )
    deflated = memoryview(data)[stream.tell() :] if syntax == uid.DeflatedExplicitVRLittleEndian else None
    if deflated:
        stream = io.BytesIO(data := _inflate(deflated, MAX_DEFLATED_HEADER))

    found: list[Any] = []

    def at_pixels(tag: int, vr: str | None, length: int) -> bool:
        if keyword := _PIXEL_KEYWORDS.get(int(tag)):
            found[:] = keyword, vr, stream.tell()
        return bool(keyword and length)

    implicit, little_endian = syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian
    header = read_dataset(stream, implicit, little_endian, stop_when=at_pixels)
    if not found or stream.tell() >= found[2]:
        last: Any = header.get_item(max(header.keys()), keep_deferred=True) if header else None
        if last is not None and last.is_raw and len(last.value or b"") < last.length < _UNDEFINED_LENGTH:
            raise cut_off("DICOM")
        raise _no_picture(get(header, "SOPClassUID") or meta.get("MediaStorageSOPClassUID"), header)
    check_pixels(header.Columns, header.Rows)
    keyword, vr, start = found
    frames = max(1, int(get(header, "NumberOfFrames") or 1))
    if deflated and len(data) == MAX_DEFLATED_HEADER:
        end = (
            start + frames * header.Rows * header.Columns * header.SamplesPerPixel * header.BitsAllocated // 8
        )
        check_bytes(end)
        data = _inflate(deflated, end + 1)
    return header, PixelData(data, start, keyword, vr, syntax, frames)


def _inflate(deflated: memoryview, at_most: int) -> bytes:
    return zlib.decompressobj(-zlib.MAX_WBITS).decompress(deflated, at_most)


def _no_picture(sop_class: Any, header: Dataset) -> UnreadableImage:
    name = sop_class.name if isinstance(sop_class, uid.UID) and sop_class.keyword else "other data"
    is_picture = any(words in name for words in _PICTURE_CLASSES) or "PhotometricInterpretation" in header
    if is_picture or not sop_class or not header:
        return UnreadableImage("the DICOM file holds no picture: it is cut off or its pixels were removed")
    return NotAPicture(
        f"the DICOM file holds no picture ({name.removesuffix(' Storage')}); give one of the study's images"
    )
