"""What a file holds besides the picture that it shows, so that no file is given up for one that holds less.

Only what is known to be harmless is left out, and a file that cannot be walked to its end equals only itself.
"""

import re
from collections.abc import Callable, Iterable, Mapping

import xxhash

from ..identity import embedded_exif
from ..quiet import quietly
from ..reading import decode
from ..signatures import identify
from .annotations import xmp_parts
from .bitmaps import bmp_parts, netpbm_parts, qoi_parts, resaved_parts
from .chunks import gif_parts, png_parts, webp_parts
from .common import CAPTION, DATE, HARMLESS, KEYWORDS, RATING, SENSOR, UNKNOWN, Part, Parts
from .heif import heif_parts
from .jpeg import jpeg_parts
from .samples import sample_parts
from .tiff import tiff_parts

EmbeddedMetadata = dict[str, str]
"""For the hash of each part, plain words for its kind."""

_WALKS: dict[str, Callable[[bytes], Parts]] = {
    "AVIF": heif_parts,
    "BMP": bmp_parts,
    "DIB": bmp_parts,
    "GIF": gif_parts,
    "HEIF": heif_parts,
    "JPEG": jpeg_parts,
    "PCX": resaved_parts,
    "PNG": png_parts,
    "PPM": netpbm_parts,
    "QOI": qoi_parts,
    "TGA": resaved_parts,
    "TIFF": tiff_parts,
    "WEBP": webp_parts,
}
_ENCODERS = re.compile(
    r"CREATOR: gd-jpeg v[\d.]+ \(using IJG JPEG v\d+\)(, (default quality|quality = \d+))?|Lavc[\d.]+"
    r"|Created with (The )?GIMP( on a Mac)?|File written by Adobe Photoshop\S{0,2} [\d.]+|AppleMark"
    r'|\{"shape": \[[\d, ]+\]\}'
)
"""What encoders write as a comment."""
_BOOKKEEPING_ATTRIBUTES = re.compile(
    r"(security|system|trusted|btrfs)\..*|(user\.)?(DOSATTRIB|Zone\.Identifier|com\.dropbox\.(attrs|attributes)"
    r"|com\.apple\.(quarantine|provenance|macl|lastuseddate#PS|cscachefs|decmpfs|system\..*))"
)


def read_embedded(data: bytes) -> EmbeddedMetadata:
    kind, parts = identify(data) or "", list[Part]()
    try:
        with quietly():
            for part in _parts(data, kind):
                parts.append(part)
    except Exception:  # Libraries raise every kind.
        parts.append(("data that cannot be read", data))
    return _hashed(parts)


def _parts(data: bytes, kind: str) -> Parts:
    if kind == "RAW" or (kind == "TIFF" and decode(data, 32).metadata["format"] == "RAW"):
        yield SENSOR, data
        if exif := embedded_exif(data):
            yield from tiff_parts(exif)
    elif kind == "DICOM":
        from .dicom import dicom_parts  # pydicom is slow to load.

        yield from dicom_parts(data)
    elif kind in _WALKS:
        yield from _WALKS[kind](data)
        yield from sample_parts(data, kind)
    else:
        yield f"{kind} data", data


def sidecar_metadata(data: bytes) -> EmbeddedMetadata:
    """Of an XMP sidecar."""
    return _hashed(("a sidecar" if label == UNKNOWN else label, value) for label, value in xmp_parts(data))


def attribute_metadata(attributes: Mapping[str, bytes]) -> EmbeddedMetadata:
    """Of a file's extended attributes, where file managers keep tags, ratings and comments."""
    return _hashed(
        ("extended attributes", (name, value))
        for name, value in attributes.items()
        if value.strip(b"\0") and not _BOOKKEEPING_ATTRIBUTES.fullmatch(name)
    )


def _hashed(parts: Iterable[Part]) -> EmbeddedMetadata:
    embedded: EmbeddedMetadata = {}
    for label, value in parts:
        for each in _words(label, value) if isinstance(value, str) else [value]:
            hasher = xxhash.xxh3_128((DATE if label == HARMLESS else label).encode())
            for field in each if isinstance(each, tuple) else [each]:
                hasher.update(
                    xxhash.xxh3_128_digest(field if isinstance(field, bytes) else ascii(field).encode())
                )
            embedded[hasher.hexdigest()] = embedded.get(hasher.hexdigest()) or label
    return embedded


def _words(label: str, value: str) -> list[str]:
    """A rating of 0 is none, and an encoder's name is no caption."""
    text = " ".join(value.replace("\0", " ").split())
    if (label, text) == (RATING, "0") or (label == CAPTION and _ENCODERS.fullmatch(text)):
        return []
    return list(
        filter(None, map(str.strip, re.split("[;|]", text.casefold()) if label == KEYWORDS else [text]))
    )
