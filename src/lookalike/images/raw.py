"""Camera RAW, through rawpy (the `raw` extra)."""

import io
from contextlib import suppress
from typing import Any

from ..errors import UnreadableImage
from . import pillow
from .limits import check_pixels
from .metadata import Metadata, photo_fields
from .picture import Picture, size_of

_ORIENTATIONS = 1, 2, 4, 3, 5, 8, 6, 7  # EXIF's code for each of LibRaw's flips


def read(data: bytes, max_side: int | None, fields: Metadata | None = None) -> Picture:
    """`fields` are those found in the TIFF structure that many RAW files have."""
    try:
        import rawpy
    except ImportError:
        raise UnreadableImage(
            "camera RAW needs the raw extra; install lookalike[raw] (pip install '.[raw]' in the clone)"
        ) from None

    with rawpy.imread(io.BytesIO(data)) as file:
        sizes = file.sizes
        check_pixels(sizes.raw_width, sizes.raw_height)
        size = (
            round(sizes.width * max(sizes.pixel_aspect, 1)),
            round(sizes.height / min(sizes.pixel_aspect, 1)),
        )
        wanted = min(max_side or max(size), max(size))
        preview = _preview(file, max_side)
        fields = {**(preview.metadata if preview else {}), **(fields or {}), "format": "RAW"}
        if preview and _stands_for(preview.size, size, wanted):
            samples, profile = preview.samples, preview.profile
        else:
            samples = file.postprocess(use_camera_wb=True, user_flip=0, half_size=2 * wanted <= max(size))
            profile = None
            if "date" not in fields and (taken := file.other.timestamp).year > 1970:
                fields |= photo_fields([taken], None)
        return Picture(samples, size, fields, profile, _ORIENTATIONS[sizes.flip % 8])


def _preview(file: Any, max_side: int | None) -> Picture | None:
    """The camera's own rendering: far quicker than developing the sensor data, and just like its JPEG."""
    with suppress(Exception):  # without one, the sensor data are still good
        data = file.extract_thumb().data
        return (
            pillow.read(data, "JPEG", max_side) if isinstance(data, bytes) else Picture(data, size_of(data))
        )
    return None


def _stands_for(preview: tuple[int, int], sensor: tuple[int, int], wanted: int) -> bool:
    """Large enough, and neither cropped, letterboxed nor turned. A sensor has a few spare rows."""
    same_shape = abs(preview[0] * sensor[1] / (preview[1] * sensor[0]) - 1) < 0.03
    return same_shape and max(preview) >= 0.97 * wanted
