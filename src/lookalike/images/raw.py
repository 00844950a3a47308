"""Camera RAW, through rawpy (the `raw` extra)."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..errors import UnreadableImage
from . import pillow
from .depth import flatten
from .exif import read_exif
from .frames import Frames
from .limits import check_pixels
from .metadata import photo_fields
from .picture import Picture, size_of

_ORIENTATIONS = 1, 2, 4, 3, 5, 8, 6, 7  # EXIF's code for each of LibRaw's flips
_HEADER_BYTES = 2**20


@contextmanager
def open_frames(data: bytes, kind: str, max_side: int | None) -> Iterator[Frames]:
    yield Frames(lambda _: read(data, max_side))


def read(data: bytes, max_side: int | None) -> Picture:
    try:
        import rawpy
    except ImportError:
        raise UnreadableImage(
            "camera RAW needs the raw extra; install lookalike[raw] (pip install '.[raw]' in the clone)"
        ) from None

    with rawpy.imread(io.BytesIO(data)) as file:
        sizes = file.sizes
        check_pixels(sizes.raw_width, sizes.raw_height)
        aspect = sizes.pixel_aspect
        size = round(sizes.width * max(aspect, 1)), round(sizes.height / min(aspect, 1))
        preview = _preview(file, max_side)
        head = data[:_HEADER_BYTES]
        fields = (preview.metadata if preview else {}) | photo_fields(read_exif(head), head)
        picture = _from_preview(preview, size, max_side) or _develop(file, size, max_side)
        with suppress(rawpy.LibRawError):
            # The last resort, as it unpacks the sensor data. No date reads as the start of 1970.
            if "date" not in fields and (taken := file.other.timestamp).year > 1970:
                fields["date"] = taken.isoformat(timespec="seconds")
    picture.metadata = fields | {"format": "RAW"}
    picture.orientation = _ORIENTATIONS[sizes.flip % 8]
    return picture


def _preview(file: Any, max_side: int | None) -> Picture | None:
    """The camera's own rendering: far quicker than developing the sensor data, and just like its JPEG."""
    with suppress(Exception):  # without one, the sensor data are still good
        data = file.extract_thumb().data
        if isinstance(data, bytes):
            return pillow.read(data, "JPEG", max_side)
        return Picture(flatten(data), size_of(data))
    return None


def _from_preview(preview: Picture | None, sensor: tuple[int, int], max_side: int | None) -> Picture | None:
    """The preview, if it is large enough and neither cropped, letterboxed nor turned."""
    if not preview or abs(preview.size[0] * sensor[1] / (preview.size[1] * sensor[0]) - 1) > 0.03:
        return None
    if max(preview.size) >= 0.97 * max(sensor):  # full size: a sensor has a few spare rows
        return preview
    if max_side and max(preview.size) >= max_side:
        return Picture(preview.samples, sensor, profile=preview.profile)
    return None


def _develop(file: Any, size: tuple[int, int], max_side: int | None) -> Picture:
    half = max_side is not None and 2 * max_side <= max(size)
    return Picture(flatten(file.postprocess(use_camera_wb=True, user_flip=0, half_size=half)), size)
