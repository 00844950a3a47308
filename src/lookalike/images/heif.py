"""HEIC and other HEIF files, through pillow-heif. Its Pillow plug-in is not registered."""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np
import pillow_heif

from .boxes import find
from .colour_spaces import ColourSpace, from_codes
from .depth import flatten, flatten_deep
from .exif import read_exif
from .frames import Frames
from .heif_sequence import Track, has_track
from .limits import check_pixels, frames_in_reach
from .metadata import photo_fields
from .picture import Picture, size_of


@contextmanager
def open_frames(data: bytes, kind: str, max_side: int | None) -> Iterator[Frames]:
    """The still images, then the frames of a sequence."""
    is_sequence = has_track(data)
    unread, cover = ({}, 0) if is_sequence and not find(find(data, b"meta")[4:], b"pitm") else _images(data)
    stills = len(unread)
    if not is_sequence:
        # An image keeps its pixels, so each is let go once it is read.
        yield Frames(lambda number: _read(unread.pop(number)), stills, cover, lossy=True)
        return
    with closing(Track(data)) as track:

        def read(number: int) -> Picture:
            if number < stills:
                return _read(unread.pop(number))
            samples = track.read(number - stills)
            return Picture(samples, size_of(samples))

        reach = stills + frames_in_reach(*track.size)
        yield Frames(read, max(1, stills + track.count), cover, reach, lossy=True)


def _images(data: bytes) -> tuple[dict[int, pillow_heif.HeifImage], int]:
    """The still images by number, and the number of the primary one."""
    file = pillow_heif.open_heif(io.BytesIO(data))
    if any(colour.is_hdr for colour in map(_colour_space, file) if colour):
        file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    return dict(enumerate(file)), file.primary_index


def _colour_space(image: pillow_heif.HeifImage) -> ColourSpace | None:
    codes = image.info.get("nclx_profile")
    return from_codes(codes["color_primaries"], codes["transfer_characteristics"]) if codes else None


def _read(image: pillow_heif.HeifImage) -> Picture:
    check_pixels(*image.size)
    samples, colour = np.asarray(image), _colour_space(image)
    white = np.iinfo(samples.dtype).max  # 10 and 12 bits arrive scaled to 8 or 16
    samples = (flatten_deep if colour else flatten)(samples, white, premultiplied="a" in image.mode)

    # libheif has already turned the picture upright, so the EXIF orientation must not be applied again.
    iptc = next((block["data"] for block in image.info["metadata"] if block["type"] == "iptc"), None)
    fields = photo_fields(read_exif(image.info.get("exif")), image.info.get("xmp"), iptc)
    return Picture(samples, size_of(samples), fields, colour or image.info.get("icc_profile"))
