"""The allowed fields of EXIF, XMP, IPTC and Google Takeout. Nothing that is not named here leaves the file."""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from .annotations import Annotations, of_exif, read_iptc, read_xmp
from .exif import Exif

Metadata = dict[str, str | int | float]

_DATE = re.compile(r"\s*(\d{4})[-:./]?(\d\d)[-:./]?(\d\d)(?:[T ]?(\d\d):?(\d\d)(?::?(\d\d))?)?", re.ASCII)
# XMP leaves out what is not known, and IPTC and EXIF write zeros.
_YEAR_OR_MONTH = re.compile(r"([12]\d{3})(?:[-:./]?(0\d|1[0-2])(?:[-:./]?00)?)?(?:[T\s\0]|$)", re.ASCII)
_SPACE = re.compile(r"[\s\0-\x1f\x7f-\x9f]+")
_MAX_TEXT = 2000  # characters: IPTC's limit for a caption
_MAX_KEYWORDS = 1000
_RATING = re.compile(r"(-1|[0-5])(?:\.\d*)?")
_BY_CAMERA = re.compile(r"[A-Z -]* (DIGITAL CAMERA|DSC)|default|\S*\.(?i:jpe?g|png|heic|tiff?|dng)")
"""What cameras and programs write where nobody has given a caption: their own name, or the file's."""

UTC_DATE = "utc date"
"""A sidecar's entry that `local_date` turns into the field `date`. No field's name holds a space."""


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
        Those that have a value, of `date`, `title`, `caption`, `keywords`, `people`, `city`, `state`,
        `country` and `rating`.

    Examples
    --------
    >>> xmp_fields(b'''<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
    ...     <rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"/></rdf:RDF>''')
    {'rating': 4}
    """
    said = read_xmp(data)
    said[
        "digitised"
    ] = []  # The day of a scan must not override that of the shot, which the picture may give.
    return _fields(Exif(), said)


def takeout_fields(data: bytes) -> Metadata | None:
    """From the JSON that Google Takeout puts beside a picture; None for any other. Its title is the file's name."""
    if b'"photoTakenTime"' not in data:
        return None
    said, fields = Annotations(list), Metadata()
    with suppress(ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        record = json.loads(data)
        said["caption"] = [str(record.get("description") or "")]
        said["people"] = [str(each.get("name") or "") for each in record.get("people") or ()]
        if seconds := int(record["photoTakenTime"]["timestamp"]):
            fields[UTC_DATE] = (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat()
    return _fields(Exif(), said) | fields


def local_date(utc: str, own: object) -> str:
    """The file's own date, which is by the local clock, unless someone has since set another day."""
    with suppress(ValueError):
        if abs(datetime.fromisoformat(str(own)) - datetime.fromisoformat(utc)) > timedelta(days=1):
            return utc
    return str(own or utc)


def photo_fields(exif: Exif, xmp: object = None, iptc: object = None) -> Metadata:
    """The allowed fields of a photo. `xmp` and `iptc` are whatever a library found under those names."""
    if isinstance(xmp, str):
        xmp = xmp.encode(errors="replace")
    iptc = iptc or exif.iptc
    if not (xmp or iptc) and exif == Exif():
        return {}
    said = read_xmp(xmp) if xmp and isinstance(xmp, bytes) else Annotations(list)
    for source in (read_iptc(iptc) if iptc and isinstance(iptc, bytes) else {}), of_exif(exif):
        for subject, values in source.items():
            said[subject] += values
    return _fields(exif, said)


def _fields(exif: Exif, said: Annotations) -> Metadata:
    title = _first(said["title"] + said["headline"])
    rating = next(filter(None, map(_RATING.fullmatch, map(str.strip, said["rating"]))), None)
    return with_values(
        date=_date_created(exif.original, said["created"])
        or first_date([exif.digitised, *said["digitised"]]),
        keywords=_joined(said["keywords"]),
        # Windows writes a title as the description too.
        caption=_first([each for each in said["caption"] if _one_line(each) != title])
        or _first(said["caption"]),
        rating=rating and int(rating[1]),
        title=title,
        people=_joined(said["people"]),
        **{place: _first(said[place]) for place in ("city", "state", "country")},
    )


def _first(texts: list[str]) -> str:
    return next((text for text in map(_one_line, texts) if text and not _BY_CAMERA.fullmatch(text)), "")


def _date_created(exif_original: str, stated: list[str]) -> str | None:
    """The date of the shot: EXIF's, unless an earlier month is stated, as scanners write the day of the scan."""
    original = first_date([exif_original])
    if original is None:
        return first_date(stated)
    dates = (first_date([date]) for date in stated)
    return next((date for date in dates if date and date[:7] < original[: min(7, len(date))]), original)


def _joined(keywords: list[str]) -> str:
    """The items as one text: each once, in its first spelling."""
    spellings: dict[str, str] = {}
    for keyword in filter(None, map(_one_line, dict.fromkeys(keywords))):
        spellings.setdefault(keyword.casefold(), keyword)
        if len(spellings) == _MAX_KEYWORDS:
            break
    return "; ".join(spellings.values())


def _one_line(text: str) -> str:
    return _SPACE.sub(" ", text).strip()[:_MAX_TEXT].rstrip()
