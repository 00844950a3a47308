"""HEIC and other HEIF files, through pillow-heif. Its Pillow plug-in is not registered."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pillow_heif

from .depth import flatten
from .frames import Frames
from .limits import check_pixels
from .metadata import exif_dates, photo_fields
from .picture import Picture, size_of


@contextmanager
def open_frames(data: bytes, kind: str, max_side: int | None) -> Iterator[Frames]:
    file = pillow_heif.open_heif(io.BytesIO(data))
    unread, cover = dict(enumerate(file)), file.primary_index
    del file  # an image keeps its pixels, so each is let go once it is read
    yield Frames(lambda number: _read(unread.pop(number)), len(unread), cover, lossy=True)


def _read(image: pillow_heif.HeifImage) -> Picture:
    check_pixels(*image.size)
    samples = np.asarray(image)
    white = np.iinfo(samples.dtype).max  # 10 and 12 bits arrive scaled to 8 or 16
    samples = flatten(samples, white, premultiplied="a" in image.mode)

    # libheif has already turned the picture upright, so the EXIF orientation must not be applied again.
    fields = photo_fields(exif_dates(image.info.get("exif")), image.info.get("xmp"))
    return Picture(samples, size_of(samples), fields, image.info.get("icc_profile"))
