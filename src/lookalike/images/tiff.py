"""TIFF through tifffile, which reads any depth and layout, and tells camera RAW files from TIFFs."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from . import pillow, raw
from .depth import flatten, to_8_bits
from .exif import read_exif
from .frames import Frames
from .limits import check_bytes, check_pixels, cut_off
from .metadata import Metadata, photo_fields
from .picture import Picture, size_of

_SENSOR_DATA = PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW
_RAW_COMPRESSIONS = 262, 32767, 32769, 32770, 32772, 34713, 65535  # Kodak, Sony, Samsung, Nikon, Pentax
_LOSSY_COMPRESSIONS = COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.JPEG2000, COMPRESSION.WEBP
_MAX_DIRECTORIES = 2**16  # TIFF's own page numbers end here
_PLAIN_COLOURS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}


@contextmanager
def open_frames(data: bytes, kind: str, max_side: int | None) -> Iterator[Frames]:
    # tifffile would guess where a ScanImage file's pages are, and not follow their chain.
    with io.BytesIO(data) as stream, tifffile.TiffFile(stream, is_scanimage=False) as file:
        leading = _leading_pages(file)
        if _is_raw(leading):
            for page in leading:
                _check_complete(page, data, "RAW")
            yield Frames(lambda _: raw.read(data, max_side))
            return
        cover = next((page for page in leading if not page.is_reduced), leading[0])
        later, cut_short = _later_pages(file, cover)
        fields = _fields(leading[0], data)
        relinked = io.BytesIO(data)

        def read(number: int) -> Picture:
            page: Any = file.pages.get(later[number - 1]) if number else cover
            check_pixels(page.imagewidth, page.imagelength)
            check_pixels(page.tilewidth, page.tilelength)
            _check_complete(page, data, "TIFF")
            if not _is_plain(page):
                return replace(pillow.read(_starting_at(page, relinked), "TIFF", max_side), metadata=fields)
            check_bytes(page.nbytes)
            samples = _to_colours(_channels_last(page, data), page)
            orientation = page.tags.valueof("Orientation", 1)
            return Picture(samples, size_of(samples), fields, page.iccprofile, orientation)

        lossy = cover.compression in _LOSSY_COMPRESSIONS
        yield Frames(read, 1 + len(later), lossy=lossy, cut_off=cut_short)


def _later_pages(file: tifffile.TiffFile, cover: Any) -> tuple[list[int], bool]:
    """The places in the file's chain of the pages after the cover, and whether that chain breaks off."""
    if (
        cover.is_svs or cover.is_ndpi
    ):  # a slide: the rest are its levels, and a label that may name the patient
        return [], False
    places: list[int] = []
    previous, seen = cover, {file.pages.first.offset}
    for place in range(1, _MAX_DIRECTORIES):
        try:
            page = file.pages.get(place)
        except IndexError:
            return places, _breaks_off(file)
        except Exception:  # a damaged page keeps its number, and is reported when it is read
            places.append(place)
            continue
        if page.offset in seen:  # the chain loops
            break
        seen.add(page.offset)
        if page.offset != cover.offset and _is_page(page, previous):
            places.append(place)
            previous = page
    return places, False


def _breaks_off(file: tifffile.TiffFile) -> bool:
    """Whether the chain of pages lacks the offset of 0 that ends it."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return any(file.filehandle.read(file.tiff.offsetsize))


def _is_page(page: Any, previous: Any) -> bool:
    if page.is_reduced or page.is_mask or page.photometric == PHOTOMETRIC.MASK or not page.imagewidth:
        return False
    # Not every writer marks the levels of a pyramid: tiled, and the same shape at half the size or less.
    scale = round(previous.imagewidth / page.imagewidth)
    sides = (previous.imagewidth, page.imagewidth), (previous.imagelength, page.imagelength)
    return not (previous.is_tiled and scale >= 2 and all(abs(a / scale - b) <= 1 for a, b in sides))


def _starting_at(page: Any, stream: io.BytesIO) -> bytes:
    """The file with this page as its first, so that Pillow need not walk past, or understand, the others."""
    layout = page.parent.tiff
    stream.seek(layout.offsetsize)
    stream.write(struct.pack(layout.offsetformat, page.offset))
    return stream.getvalue()


def _leading_pages(file: tifffile.TiffFile) -> list[Any]:
    """The first page, which may be only a preview; then the pages where the real picture would be."""
    first = file.pages.first
    pages: list[Any] = [first]
    with suppress(Exception):  # damage further on does not spoil the first page
        pages += islice(first.pages or (), 8)
        if first.is_reduced:
            pages += islice(file.pages, 1, 4)
    return pages


def _is_raw(pages: list[Any]) -> bool:
    first = pages[0]
    only_a_preview = first.is_reduced or not first.imagewidth
    return (
        "DNGVersion" in first.tags
        or (only_a_preview and "Make" in first.tags and "SubIFDs" in first.tags)
        or any(page.photometric in _SENSOR_DATA or page.compression in _RAW_COMPRESSIONS for page in pages)
    )


def _check_complete(page: Any, data: bytes, kind: str) -> None:
    if any(
        at + length > len(data) for at, length in zip(page.dataoffsets, page.databytecounts, strict=False)
    ):
        raise cut_off(kind)


def _is_plain(page: Any) -> bool:
    """Whether tifffile reads the page. Lab, YCbCr and the old compressions are left to Pillow's libtiff."""
    if page.compression == COMPRESSION.OJPEG or page.compression not in tifffile.TIFF.DECOMPRESSORS:
        return False
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression == COMPRESSION.JPEG and page.planarconfig == 1
    return page.photometric in _PLAIN_COLOURS


def _channels_last(page: Any, data: bytes) -> np.ndarray:
    if page.is_final:  # stored as it is used: no copy
        dtype = page.dtype.newbyteorder(page.parent.byteorder)
        stored = np.frombuffer(data, dtype, page.size, page.dataoffsets[0])
    elif page.compression == COMPRESSION.LZW and page.bitspersample in (8, 16) and page.treeindex == (0,):
        stored = imagecodecs.tiff_decode(data, out=np.empty(page.shape, page.dtype))  # twice as quick
    else:
        stored = page.asarray(maxworkers=1)
    volume = stored.reshape(page.shaped)  # planes, depth, height, width, interleaved samples
    return volume[0, 0] if len(volume) == 1 else np.moveaxis(volume[:, 0, :, :, 0], 0, -1)


def _to_colours(samples: np.ndarray, page: Any) -> np.ndarray:
    bits = page.bitspersample
    white = 2**bits - 1 if samples.dtype.kind == "u" and bits in range(2, 16) else None
    colours = _PLAIN_COLOURS.get(page.photometric, 3)
    alpha = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = to_8_bits(page.colormap.T, 65535 if page.colormap.max() > 255 else 255)
        return palette[samples[..., 0].astype(np.uint8) if bits == 1 else samples[..., 0]]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return ~to_8_bits(samples[..., 0], white)
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return to_8_bits(samples[..., :4], white or np.iinfo(samples.dtype).max)
    if alpha != EXTRASAMPLE.UNSPECIFIED:
        return flatten(samples[..., : colours + 1], white, premultiplied=alpha == EXTRASAMPLE.ASSOCALPHA)
    return flatten(samples[..., : 3 if samples.shape[2] >= 3 else 1], white)  # many bands: the first three


def _fields(page: Any, data: bytes) -> Metadata:
    exif: Any = {}
    with suppress(Exception):  # broken EXIF costs no picture
        exif = dict(page.tags.valueof("ExifTag", {}))
    original, digitised = (
        str(exif.get(name) or page.tags.valueof(name, ""))
        for name in ("DateTimeOriginal", "DateTimeDigitized")
    )
    tag = page.tags.get("IPTCNAA") or page.tags.get("ImageResources")  # as bytes, whatever type it claims
    iptc = tag and data[tag.valueoffset : tag.valueoffset + tag.valuebytecount]
    own = read_exif(data)._replace(original=original, digitised=digitised)
    return photo_fields(own, page.tags.valueof("XMP"), iptc)
