"""Which exposure or DICOM instance a file holds, and how its values are stored."""

import io
import re
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import xxhash
from PIL import ExifTags, Image

from . import pillow, xmp
from .avif import primary_properties
from .metadata import Metadata, hash_identifier
from .quiet import quietly
from .signatures import identify

_TIME = re.compile(
    r"\s*(\d{4})\D(\d\d)\D(\d\d)[T ](\d\d):(\d\d):(\d\d)\0*(?:\.\s*(\d*)[\s\0]*)?(?:(Z)|([+-])(\d\d):?(\d\d))?",
    re.ASCII,
)
_XMP_TIMES = xmp.EXIF + "DateTimeOriginal", xmp.PHOTOSHOP + "DateCreated"
_HEAD_BYTES = 2**20
_QUARTER, _WIDEST_ZONE = 900, 14 * 3600


class Shot(NamedTuple):
    """The capture time or DICOM instance that a file states. What it does not state is None."""

    clock: int | None = None
    """Seconds from the start of the year 1, by the camera's clock."""
    fraction: float | None = None
    zone: int | None = None
    """Seconds by which that clock was ahead of UTC."""
    instance: str | None = None
    """For DICOM, a hash of its instance UID."""

    def is_apart_from(self, other: "Shot") -> bool:
        """Whether the files say that they are different instances, or were taken at different instants."""
        if self.instance is not None and other.instance is not None:
            return self.instance != other.instance
        if self.clock is None or other.clock is None:
            return False
        if self.fraction is not None and other.fraction is not None and self.fraction != other.fraction:
            return True
        gap = self.clock - other.clock
        if self.zone is not None and other.zone is not None:
            return gap not in (0, self.zone - other.zone)  # 0: the zone alone was corrected
        if self.zone is None and other.zone is None:
            return gap != 0
        return gap % _QUARTER != 0 or abs(gap) > _WIDEST_ZONE

    def says_more_than(self, other: "Shot") -> bool:
        """Whether this has a capture time, or a part of one, that the other lacks."""
        if self.clock is None:
            return False
        if other.clock is None or self.is_apart_from(other):
            return True
        lacking = (self.fraction and other.fraction is None) or (self.zone is not None and other.zone is None)
        return bool(lacking) or self.clock - other.clock != self._zone_gap(other)

    def _zone_gap(self, other: "Shot") -> int:
        return 0 if self.zone is None or other.zone is None else self.zone - other.zone


def read_shot(data: bytes, metadata: Metadata) -> Shot:
    """The file's `Shot`. `metadata` is what decoding it gave."""
    if metadata["format"] == "DICOM":
        from .dicom.decoder import parse

        with quietly():
            return Shot(instance=hash_identifier(str(parse(data)[0].get("SOPInstanceUID") or "")))
    if "date" not in metadata:
        return Shot()
    tags, names = _exif_tags(data), ExifTags.Base
    parts = (
        tags.get(tag, "")
        for tag in (names.DateTimeOriginal, names.SubsecTimeOriginal, names.OffsetTimeOriginal)
    )
    stated = [each for each in xmp.read_packet(data[:_HEAD_BYTES]).properties if each.name in _XMP_TIMES]
    times = (
        "{}.{}{}".format(*parts),
        *(time for each in stated for time in each.values),
        str(metadata["date"]),
    )
    shots = [shot for shot in map(_parsed, times) if shot]
    if not shots:
        return Shot()
    # XMP may add the fraction or the zone to EXIF's time.
    agreeing = [shot for shot in shots if shot.clock == shots[0].clock]
    return Shot(
        *(next((each for each in values if each is not None), None) for values in zip(*agreeing, strict=True))
    )


def _parsed(text: str) -> Shot | None:
    if not (match := _TIME.match(text)):
        return None
    try:
        year, month, day, hour, minute, second = map(int, match.groups()[:6])
        clock = int((datetime(year, month, day, hour, minute, second) - datetime.min).total_seconds())
    except ValueError:
        return None
    zone = 0 if match[8] else None
    if match[9]:
        zone = int(match[9] + "1") * (int(match[10]) * 3600 + int(match[11]) * 60)
    return Shot(clock, float(f"0.{match[7]}") if match[7] else None, zone)


def header_of(data: bytes) -> Image.Image:
    """The file as Pillow opens it, or else an empty image with whatever metadata can be found."""
    kind, holder = identify(data) or "", Image.Image()
    with suppress(Exception), quietly():
        if kind != "HEIF":
            return pillow.within_our_limit(lambda: pillow.open_image(data, kind))
        import pillow_heif

        holder.info = pillow_heif.open_heif(io.BytesIO(data)).info
        return holder
    if exif := embedded_exif(data):
        holder.info["exif"] = exif
    return holder


def embedded_exif(data: bytes) -> bytes:
    """From the first TIFF header on, for the formats that no library here opens, such as RAW."""
    start = re.compile(rb"II\*\0|MM\0\*").search(data, 0, _HEAD_BYTES)
    return data[start.start() :] if start else b""


def _exif_tags(data: bytes) -> dict[int, Any]:
    """The main and camera entries by number. Broken EXIF gives what can be read."""
    tags: dict[int, Any] = {}
    with suppress(Exception), quietly():
        exif = header_of(data).getexif()
        tags |= exif
        tags |= exif.get_ifd(ExifTags.IFD.Exif)
    return tags


class Codec(NamedTuple):
    format: str
    steps: np.ndarray
    """The 64 steps to which a JPEG rounded the frequencies of its grey; ones for other formats."""
    palette: bool

    @property
    def foreign(self) -> bool:
        """Whether it may lose detail otherwise than by rounding JPEG's frequencies."""
        return self.format in ("WEBP", "HEIF", "AVIF", "JPEG2000", "JXL", "RAW")

    @property
    def lossless(self) -> bool:
        return self.format != "JPEG" and not self.foreign


def read_codec(data: bytes, metadata: Metadata) -> Codec:
    image = header_of(data)
    steps = getattr(image, "quantization", {}).get(0, [1] * 64)
    kind = str(metadata["format"])
    if (kind == "WEBP" and b"VP8 " not in data) or (kind in ("AVIF", "HEIF") and _is_coded_as_rgb(data)):
        kind = f"lossless {kind}"
    return Codec(kind, np.maximum(steps, 1).astype(np.float32), image.mode == "P")


def _is_coded_as_rgb(data: bytes) -> bool:
    """Whether a HEIF or AVIF file skips the step to YCbCr, as only lossless ones do."""
    with suppress(IndexError):
        return any(
            kind == b"colr" and body[:4] == b"nclx" and body[8:10] == b"\0\0"
            for kind, body, _ in primary_properties(data)
        )
    return False


def stored_values(data: bytes) -> str:
    """A hash of a DICOM file's values in all frames, before any window and however they are compressed."""
    from .dicom.decoder import parse
    from .dicom.frames import read_frame

    hasher = xxhash.xxh3_128()
    try:
        with quietly():
            header, pixels = parse(data)
            for number in range(pixels.frames):
                frame = read_frame(header, pixels, number)[0]
                hasher.update(repr(frame.shape).encode())
                hasher.update(np.ascontiguousarray(frame, np.float64).data)
    except Exception:  # With a damaged frame, it equals only itself.
        return xxhash.xxh3_128_hexdigest(data)
    return hasher.hexdigest()
