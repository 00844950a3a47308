"""The allowed fields of EXIF and XMP. Nothing that is not named here leaves the file."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

from PIL import ExifTags, Image

Metadata = dict[str, str | int | float]

_DATE = re.compile(r"\s*(\d{4})[-:./]?(\d\d)[-:./]?(\d\d)(?:[T ]?(\d\d):?(\d\d)(?::?(\d\d))?)?")
_EXIF_DATES = ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized
_XMP_DATES = (
    "{http://ns.adobe.com/exif/1.0/}DateTimeOriginal",
    "{http://ns.adobe.com/photoshop/1.0/}DateCreated",
    "{http://ns.adobe.com/xap/1.0/}CreateDate",
)
_XMP_RATING = "{http://ns.adobe.com/xap/1.0/}Rating"
_XMP_KEYWORDS = ".//{http://purl.org/dc/elements/1.1/}subject"


def hash_identifier(text: str) -> str:
    """What is kept of a study UID, series UID or accession number. Padding and letter case are ignored."""
    plain = text.replace("\0", "").strip().casefold()
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:32]


def first_date(candidates: Iterable[object]) -> str | None:
    """The first real date among EXIF, XMP or DICOM values, in ISO form, by the local clock."""
    for candidate in candidates:
        if match := _DATE.match(str(candidate)):
            year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
            with suppress(ValueError):  # a camera whose clock was never set writes zeros
                moment = datetime(year, month, day, hour, minute, second)
                return (moment if match[4] else moment.date()).isoformat()
    return None


def with_values(**fields: str | int | float | None) -> Metadata:
    return {name: value for name, value in fields.items() if value is not None and value != ""}


def photo_fields(exif_dates: Iterable[object], xmp: bytes | str | None) -> Metadata:
    fields = _xmp_fields(xmp) if xmp else {}
    return fields | with_values(date=first_date(exif_dates))


def read_exif(image: Image.Image) -> tuple[Any, list[object]]:
    """The orientation, and the dates that may say when it was taken. Broken EXIF costs no picture."""
    orientation, dates = 1, []
    with suppress(Exception):
        exif = image.getexif()
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        tags = exif.get_ifd(ExifTags.IFD.Exif)
        dates = [date for tag in _EXIF_DATES if (date := tags.get(tag) or exif.get(tag))]
    return orientation, dates


def exif_dates(exif: bytes | None) -> list[object]:
    holder = Image.Image()
    holder.info["exif"] = exif
    return read_exif(holder)[1]


def _xmp_fields(xmp: bytes | str) -> Metadata:
    from xml.etree import ElementTree

    text = xmp.decode(errors="replace") if isinstance(xmp, bytes) else str(xmp)
    try:
        # From the root on: packets are padded, and a DOCTYPE could declare entities.
        start = re.search(r"<(\w+:(?:x[am]pmeta|RDF))\b", text)
        if not start:
            return {}
        end = f"</{start[1]}>"
        root = ElementTree.fromstring(text[start.start() : text.find(end, start.start()) + len(end)])
    except ElementTree.ParseError:
        return {}
    values: dict[str, str] = {}
    for element in root.iter():  # a property is written as an attribute or as an element
        values |= {element.tag: element.text or "", **element.attrib}
    words = (word.strip() for subject in root.iterfind(_XMP_KEYWORDS) for word in subject.itertext())
    rating = re.fullmatch(r"\s*(-1|[0-5])(?:\.\d*)?\s*", values.get(_XMP_RATING, ""))
    return with_values(
        date=first_date(values.get(name) for name in _XMP_DATES),
        keywords="; ".join(dict.fromkeys(filter(None, words))),
        rating=int(rating[1]) if rating else None,
    )
