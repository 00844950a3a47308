"""DICOM through pydicom: the header, the frames, and the allowed fields."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.filereader import read_dataset

from ..errors import UnreadableImage
from .dicom_display import Display
from .dicom_frames import PixelData, read_frame
from .frames import Frames
from .limits import NotAPicture, check_bytes, check_pixels, cut_off
from .metadata import Metadata, first_date, hash_identifier, with_values
from .picture import Picture, halve, size_of

_PIXEL_KEYWORDS = {0x7FE00008: "FloatPixelData", 0x7FE00009: "DoubleFloatPixelData", 0x7FE00010: "PixelData"}
_UNDEFINED_LENGTH = 0xFFFFFFFF
_MAX_DEFLATED_HEADER = 2**26
_TEXTS = {"modality": "Modality", "body_part": "BodyPartExamined", "view": "ViewPosition"}
_HASHED = {"study": "StudyInstanceUID", "series": "SeriesInstanceUID", "accession": "AccessionNumber"}
_EVENTS = "Study", "Series", "Acquisition", "Content"


@contextmanager
def open_frames(data: bytes, kind: str, max_side: int | None) -> Iterator[Frames]:
    header, pixels = _parse(data)
    cover = pixels.frames // 2  # the ends of a volume or a loop are often blank

    def stored(number: int) -> tuple[np.ndarray, str, tuple[int, int]]:
        frame, photometric = read_frame(header, pixels, number)
        size = size_of(frame)
        if photometric != "PALETTE COLOR" and frame.dtype in ("u2", "i2"):
            frame = halve(frame, max_side)  # windowing a whole radiograph is slow
        return frame, photometric, size

    def read(number: int) -> Picture:
        frame, photometric, size = stored(number)
        return Picture(display.show(frame, photometric, number), size, fields, header.get("ICCProfile"))

    fields, display = _fields(header), Display(header, cover, lambda: stored(cover)[0])
    yield Frames(read, pixels.frames, cover)


def _parse(data: bytes) -> tuple[Dataset, PixelData]:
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
        stream = io.BytesIO(data := _inflate(deflated, _MAX_DEFLATED_HEADER))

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
        raise _no_picture(header.get("SOPClassUID") or meta.get("MediaStorageSOPClassUID"), header)
    check_pixels(header.Columns, header.Rows)
    keyword, vr, start = found
    frames = max(1, int(header.get("NumberOfFrames") or 1))
    if deflated and len(data) == _MAX_DEFLATED_HEADER:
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
    if "Image Storage" in name or "PhotometricInterpretation" in header or not header:
        return UnreadableImage("the DICOM file holds no picture: it is cut off or its pixels were removed")
    return NotAPicture(
        f"the DICOM file holds no picture ({name.removesuffix(' Storage')}); give one of the study's images"
    )


def _fields(header: Dataset) -> Metadata:
    def text(keyword: str) -> str:
        with suppress(Exception):  # a malformed value costs no picture
            value = header.get(keyword)
            return "" if value is None else str(value).strip(" \0")
        return ""

    instance = text("InstanceNumber")
    dates = (f"{day} {text(event + 'Time')}" for event in _EVENTS if (day := text(event + "Date")))
    return with_values(
        date=first_date(dates) or first_date([text("AcquisitionDateTime")]),
        instance=int(instance) if instance.removeprefix("-").isdecimal() and len(instance) <= 12 else None,
        **{name: text(keyword) for name, keyword in _TEXTS.items()},
        **{name: hash_identifier(value) for name, keyword in _HASHED.items() if (value := text(keyword))},
    )
