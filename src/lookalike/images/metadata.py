"""The allowed fields of EXIF, XMP and IPTC. Nothing that is not named here leaves the file."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from .annotations import Annotations, read_iptc, read_xmp
from .exif import Exif

Metadata = dict[str, str | int | float]

_DATE = re.compile(r"\s*(\d{4})[-:./]?(\d\d)[-:./]?(\d\d)(?:[T ]?(\d\d):?(\d\d)(?::?(\d\d))?)?", re.ASCII)
# XMP leaves out what is not known, and IPTC and EXIF write zeros.
_YEAR_OR_MONTH = re.compile(r"([12]\d{3})(?:[-:./]?(0\d|1[0-2])(?:[-:./]?00)?)?(?:[T\s\0]|$)", re.ASCII)
_SPACE = re.compile(r"[\s\0-\x1f\x7f-\x9f]+")
_MAX_TEXT = 2000  # characters: IPTC's limit for a caption
_MAX_KEYWORDS = 1000


def hash_identifier(text: str) -> str:
    """What is kept of a study UID, series UID or accession number. Padding and letter case are ignored."""
    plain = text.replace("\0", "").strip().casefold()
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:32]


def first_date(candidates: Iterable[object]) -> str | None:
    """The first real date among EXIF, XMP, IPTC or DICOM values, in ISO form, by the local clock."""
    for candidate in candidates:
        if match := _DATE.match(str(candidate)):
            year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
            with suppress(ValueError):  # a camera whose clock was never set writes zeros
                moment = datetime(year, month, day, hour, minute, second)
                return (moment if match[4] else moment.date()).isoformat()
        if match := _YEAR_OR_MONTH.match(str(candidate).strip()):
            return match[1] if match[2] in (None, "00") else f"{match[1]}-{match[2]}"
    return None


def with_values(**fields: str | int | float | None) -> Metadata:
    return {name: value for name, value in fields.items() if value is not None and value != ""}


def xmp_fields(data: bytes) -> Metadata:
    """Read the content of an XMP sidecar.

    Parameters
    ----------
    data : bytes
        Any bytes. What is not XMP has no fields.

    Returns
    -------
    fields : dict
        Those of `date`, `keywords`, `caption` and `rating` that have a value.

    Examples
    --------
    >>> xmp_fields(b'''<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
    ...     <rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"/></rdf:RDF>''')
    {'rating': 4}
    """
    # The day of a scan must not override the day of the shot, which the picture itself may give.
    return _fields(Exif(), read_xmp(data)._replace(digitised=()), Annotations())


def photo_fields(exif: Exif, xmp: object = None, iptc: object = None) -> Metadata:
    """The allowed fields of a photo. `xmp` and `iptc` are whatever a library found under those names."""
    if isinstance(xmp, str):
        xmp = xmp.encode(errors="replace")
    iptc = iptc or exif.iptc
    if not (xmp or iptc or exif.original or exif.digitised):
        return {}
    new = read_xmp(xmp) if xmp and isinstance(xmp, bytes) else Annotations()
    old = read_iptc(iptc) if iptc and isinstance(iptc, bytes) else Annotations()
    return _fields(exif, new, old)


def _fields(exif: Exif, new: Annotations, old: Annotations) -> Metadata:
    return with_values(
        date=_date_created(exif.original, [*new.created, *old.created])
        or first_date([exif.digitised, *new.digitised, *old.digitised]),
        keywords=_joined([*new.keywords, *old.keywords]),
        caption=_one_line(new.caption) or _one_line(old.caption),
        rating=new.rating,
    )


def _date_created(exif_original: str, stated: list[str]) -> str | None:
    """The date of the shot: EXIF's, unless an earlier month is stated, as scanners write the day of the scan."""
    original = first_date([exif_original])
    if original is None:
        return first_date(stated)
    dates = (first_date([date]) for date in stated)
    return next((date for date in dates if date and date[:7] < original[: min(7, len(date))]), original)


def _joined(keywords: list[str]) -> str:
    """The keywords as one text: each once, in its first spelling."""
    spellings: dict[str, str] = {}
    for keyword in filter(None, map(_one_line, dict.fromkeys(keywords))):
        spellings.setdefault(keyword.casefold(), keyword)
        if len(spellings) == _MAX_KEYWORDS:
            break
    return "; ".join(spellings.values())


def _one_line(text: str) -> str:
    return _SPACE.sub(" ", text).strip()[:_MAX_TEXT].rstrip()
