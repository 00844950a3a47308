"""HEIC and other HEIF files, through pillow-heif. Its Pillow plug-in is not registered."""

import io

import numpy as np
import pillow_heif

from .depth import flatten
from .limits import check_pixels
from .metadata import exif_dates, photo_fields
from .picture import Picture, size_of


def read(data: bytes, max_side: int | None) -> Picture:
    file = pillow_heif.open_heif(io.BytesIO(data))
    primary = file[file.primary_index]
    check_pixels(*primary.size)
    samples = np.asarray(primary)
    white = np.iinfo(samples.dtype).max  # 10 and 12 bits arrive scaled to 8 or 16
    samples = flatten(samples, white, premultiplied="a" in primary.mode)

    # libheif has already turned the picture upright, so the EXIF orientation must not be applied again.
    fields = photo_fields(exif_dates(primary.info.get("exif")), primary.info.get("xmp"))
    return Picture(samples, size_of(samples), fields, primary.info.get("icc_profile"))
