"""One frame of DICOM pixel data, in any transfer syntax, as stored values."""

import io
import struct
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments, parse_basic_offsets, parse_fragments
from pydicom.pixels import get_decoder

from ...errors import UnreadableImage
from .. import jpeg
from ..limits import check_pixels, cut_off
from .header import get

_DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
_UNCOMPRESSED_FRAMES = "1.2.840.10008.1.2.1.98"
_END_OF_FRAMES = b"\xfe\xff\xdd\xe0\0\0\0\0"


@dataclass
class PixelData:
    """Where the pixels lie in `data`, and how they are encoded."""

    data: bytes
    start: int
    keyword: str
    vr: str | None
    syntax: uid.UID
    frames: int

    def encoded(self, index: int) -> bytes:
        """One frame of encapsulated data."""
        start, end = self._bounds[index], self._bounds[index + 1]
        return b"".join(generate_fragments(self.data[start:end]))

    def joined(self) -> bytes:
        """All fragments of encapsulated data as one."""
        self._end()
        stream = io.BytesIO(self.data)
        stream.seek(self.start)
        parse_basic_offsets(stream)
        return b"".join(generate_fragments(stream))

    def _end(self) -> int:
        end = self.data.rfind(_END_OF_FRAMES, self.start)
        if end < 0:
            raise cut_off("DICOM")
        return end

    @cached_property
    def _bounds(self) -> list[int]:
        """Where each frame starts, and the last ends. (pydicom would search anew for every frame.)"""
        end, stream = self._end(), io.BytesIO(self.data)
        stream.seek(self.start)
        if offsets := parse_basic_offsets(stream):
            return [*(stream.tell() + offset for offset in offsets), end]
        count, starts = parse_fragments(stream)
        if self.frames == 1:
            return [starts[0], end]
        if count == self.frames:
            return [*starts, end]
        # Several fragments to a frame: the last holds the codec's end marker, and perhaps padding.
        return [starts[0], *(at for at in starts[1:] if b"\xff\xd9" in self.data[at - 10 : at]), end]


def read_frame(header: Dataset, pixels: PixelData, index: int) -> tuple[np.ndarray, str]:
    """The frame, and its photometric interpretation once decoded."""
    usual = "RGB" if get(header, "SamplesPerPixel") == 3 else "MONOCHROME2"
    photometric = str(get(header, "PhotometricInterpretation") or usual)
    syntax = pixels.syntax
    if syntax in uid.UncompressedTransferSyntaxes:
        return _stored_bits(_native(header, pixels, index, photometric), header), photometric
    if syntax in uid.JPEG2000TransferSyntaxes:
        frame = _jpeg_2000(pixels.encoded(index))
        photometric = "RGB" if photometric in ("YBR_RCT", "YBR_ICT") else photometric
        if (frame.dtype.kind == "i") == bool(get(header, "PixelRepresentation")):
            return frame, photometric  # its own precision holds, and lossy values may overshoot BitsStored
    elif syntax in uid.JPEGTransferSyntaxes or syntax in uid.JPEGLSTransferSyntaxes:
        frame, photometric = _jpeg(pixels.encoded(index), photometric)
    elif syntax == uid.RLELossless:
        frame = _rle(pixels.encoded(index), header)
    elif syntax in (_DEFLATED_FRAMES, _UNCOMPRESSED_FRAMES):
        plain = pixels.encoded(index)
        if syntax == _DEFLATED_FRAMES:
            plain = zlib.decompressobj(-zlib.MAX_WBITS).decompress(plain, header.Rows * header.Columns * 8)
        alone = replace(pixels, data=plain, start=0, syntax=uid.ExplicitVRLittleEndian, frames=1)
        return read_frame(header, alone, 0)
    else:
        name = syntax.name if syntax.keyword else "private or unknown"
        raise UnreadableImage(f"its DICOM transfer syntax ({name}) cannot be read; export it uncompressed")
    return _stored_bits(frame, header), photometric


def _native(header: Dataset, pixels: PixelData, index: int, photometric: str) -> np.ndarray:
    rows, columns, samples = header.Rows, header.Columns, get(header, "SamplesPerPixel") or 1
    bits = header.BitsAllocated
    stored = memoryview(pixels.data)[pixels.start :]
    if len(stored) * 8 < pixels.frames * rows * columns * bits * (2 if "422" in photometric else samples):
        raise cut_off("DICOM")
    options: dict[str, Any] = {
        "view_only": True,
        "correct_unused_bits": False,
        "rows": rows,
        "columns": columns,
        "samples_per_pixel": samples,
        "bits_allocated": bits,
        "bits_stored": bits,
        "pixel_representation": 0,
        "planar_configuration": get(header, "PlanarConfiguration") or 0,
        "photometric_interpretation": photometric,
        "number_of_frames": pixels.frames,
        "pixel_keyword": pixels.keyword,
        "pixel_vr": pixels.vr,
    }
    frame, _ = get_decoder(pixels.syntax).as_array(stored, index=index, validate=False, raw=True, **options)
    return frame.astype(frame.dtype.newbyteorder("="), copy=False)


def _stored_bits(frame: np.ndarray, header: Dataset) -> np.ndarray:
    """Give the values their sign, and drop the unused high bits, where old files keep overlays."""
    if frame.dtype.kind == "f":
        return frame
    frame = frame.view(f"{'i' if get(header, 'PixelRepresentation') else 'u'}{frame.itemsize}")
    unused = 8 * frame.itemsize - (get(header, "BitsStored") or header.BitsAllocated)
    if unused <= 0 or frame.max() <= np.iinfo(frame.dtype).max >> unused:
        return frame
    return (frame << unused) >> unused


def _jpeg_2000(encoded: bytes) -> np.ndarray:
    right, bottom, left, top = struct.unpack_from(">4I", encoded, encoded.index(b"\xff\x4f\xff\x51") + 8)
    check_pixels(right - left, bottom - top)
    return imagecodecs.jpeg2k_decode(encoded)


def _jpeg(encoded: bytes, photometric: str) -> tuple[np.ndarray, str]:
    """JPEG or JPEG-LS. Where the stream says which colour space it is in, it outranks the header."""
    segments = dict(takewhile(lambda segment: segment[0] != jpeg.SCAN, jpeg.segments(encoded)))
    process = next(marker for marker in segments if marker in jpeg.FRAME_MARKERS)
    height, width, samples = struct.unpack_from(">HHB", segments[process], 1)
    check_pixels(width, height)
    if process == 0xF7:
        frame = imagecodecs.jpegls_decode(encoded)
        return (frame if frame.shape[:2] == (height, width) else np.moveaxis(frame, 0, -1)), photometric
    if samples == 1:
        return imagecodecs.jpeg_decode(encoded), photometric
    frame = imagecodecs.jpeg_decode(encoded, colorspace="RGB", outcolorspace="RGB")  # unconverted
    if segments[process][6::3].upper() == b"RGB":
        return frame, "RGB"
    if process == 0xC3:  # lossless, so never converted
        return frame, photometric
    if (adobe := segments.get(0xEE, b"")).startswith(b"Adobe") and len(adobe) > 11:
        return frame, "YBR_FULL" if adobe[11] else "RGB"
    is_subsampled = len(set(segments[process][7::3])) > 1  # which only chroma ever is
    if segments.get(0xE0, b"").startswith(b"JFIF") or is_subsampled:
        return frame, "YBR_FULL"
    return frame, "YBR_FULL" if photometric == "RGB" and _looks_like_ycbcr(frame) else photometric


def _looks_like_ycbcr(frame: np.ndarray) -> bool:
    """Whether the samples are YCbCr.

    Red, green and blue share their detail. Of Y, Cb and Cr only the first has much, and the others are near 128.
    """
    grid = frame[:: max(1, len(frame) // 64)].astype(np.int32)
    detail = np.diff(grid, axis=1)
    is_apart = np.abs(detail[..., 1:]).sum() <= np.abs(detail[..., 1:] - detail[..., :1]).sum()
    return bool(is_apart and np.abs(np.median(grid[..., 1:], axis=(0, 1)) - 128).max() < 64)


def _rle(encoded: bytes, header: Dataset) -> np.ndarray:
    """An RLE frame. Each sample's bytes, high byte first, are PackBits segments of their own."""
    count, *offsets = struct.unpack_from("<16I", encoded)
    shape, size = (header.Rows, header.Columns), header.Rows * header.Columns
    planes = []
    for start, end in zip(offsets[:count], [*offsets[1:count], len(encoded)], strict=True):
        plane = np.frombuffer(imagecodecs.packbits_decode(encoded[start:end]), np.uint8)
        if header.BitsAllocated == 1 and plane.size < size:
            plane = np.unpackbits(plane, bitorder="little")
        planes.append(plane[:size].reshape(shape))
    width = max(1, header.BitsAllocated // 8)
    frame = np.stack(planes, axis=-1).view(f">u{width}").astype(f"=u{width}", copy=False)
    return frame[..., 0] if frame.shape[2] == 1 else frame
