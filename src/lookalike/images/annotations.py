"""What people have written about a picture, as XMP, IPTC and EXIF hold it. The readers are safe on any bytes."""

import re
from collections import defaultdict
from collections.abc import Iterator

from .exif import Exif
from .xmp import DC, EXIF, LIGHTROOM, MAX_BYTES, PHOTOSHOP, XMP, read_packet

Annotations = defaultdict[str, list[str]]
"""All that a file says for each subject, the most trusted first."""

_IPTC_EXTENSION = "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}"
_PROPERTIES = {
    DC + "title": "title",
    PHOTOSHOP + "Headline": "headline",
    DC + "description": "caption",
    DC + "subject": "keywords",
    LIGHTROOM + "hierarchicalSubject": "hierarchy",
    "{http://www.digikam.org/ns/1.0/}TagsList": "tag paths",
    "{http://ns.microsoft.com/photo/1.0/}LastKeywordXMP": "tag paths",
    _IPTC_EXTENSION + "PersonInImage": "people",
    PHOTOSHOP + "City": "city",
    PHOTOSHOP + "State": "state",
    PHOTOSHOP + "Country": "country",
    XMP + "Rating": "rating",
    EXIF + "DateTimeOriginal": "original",
    PHOTOSHOP + "DateCreated": "created",
    XMP + "CreateDate": "digitised",
    EXIF + "DateTimeDigitized": "digitised",
}
_REGIONS = "{http://www.metadataworkinggroup.com/schemas/regions/}"
_PLACE = {_IPTC_EXTENSION + "City": "city", _IPTC_EXTENSION + "ProvinceState": "state"}
_PLACE |= {_IPTC_EXTENSION + "CountryName": "country"}
_RECORDS = {
    _IPTC_EXTENSION + "LocationShown": _PLACE,
    _IPTC_EXTENSION + "LocationCreated": _PLACE,
    _REGIONS + "Regions": {_REGIONS + "Name": "people"},
    "{http://ns.microsoft.com/photo/1.2/}RegionInfo": {
        "{http://ns.microsoft.com/photo/1.2/t/Region#}PersonDisplayName": "people"
    },
}
"""The properties that hold records, with the fields that are read from them."""

_IPTC_RESOURCE = b"8BIM\x04\x04"
_IPTC_TAG, _APPLICATION_RECORD = 0x1C, 2
_DATASETS = {
    5: "title",
    25: "keywords",
    90: "city",
    95: "state",
    101: "country",
    105: "headline",
    120: "caption",
}
_DATES = {"created": (55, 60), "digitised": (62, 63)}
"""Each has a day and a time."""
_MAX_DATASETS = 100_000
_SETTINGS = re.compile(r"[={<]")
"""Microscopes, scanners and programs keep these in EXIF's description."""


def read_xmp(data: bytes) -> Annotations:
    found, properties = Annotations(list), read_packet(data).properties
    for each in properties:
        if each.name in _PROPERTIES:
            found[_PROPERTIES[each.name]] += each.values
    for record, subjects in _RECORDS.items():
        for name, text in (field for each in properties if each.name == record for field in each.fields):
            if name in subjects:
                found[subjects[name]].append(text)
    for subject, separator in ("hierarchy", "|"), ("tag paths", "/"):
        found["keywords"] += [level for path in found.pop(subject, ()) for level in path.split(separator)]
    found["created"] = found.pop("original", []) + found["created"]
    return found


def read_iptc(data: bytes) -> Annotations:
    """The annotations in IPTC's datasets, bare or among Photoshop's resources."""
    data, at, values = data[:MAX_BYTES], 0, defaultdict[int, list[str]](list)
    if data[:1] != bytes([_IPTC_TAG]) and (resource := data.find(_IPTC_RESOURCE)) >= 0:
        name_length = int.from_bytes(data[resource + 6 : resource + 7])
        at = resource + 6 + (name_length + 2) // 2 * 2 + 4  # a name padded to an even length, then a size
    for record, number, value, _ in iptc_datasets(data, at):
        if record == _APPLICATION_RECORD:
            values[number].append(iptc_text(value))
    found = Annotations(list, {subject: values[number] for number, subject in _DATASETS.items()})
    for subject, (day, time) in _DATES.items():
        found[subject] = [f"{date} {''.join(values[time][:1])}" for date in values[day]]
    return found


def of_exif(exif: Exif) -> Annotations:
    description, windows = iptc_text(exif.description.partition(b"\0")[0]), defaultdict(str, exif.windows)
    return Annotations(
        list,
        title=[windows["title"]],
        caption=[
            "" if _SETTINGS.search(description) else description,
            windows["subject"],
            windows["comment"],
        ],
        keywords=windows["keywords"].split(";"),
        rating=[str(exif.rating)],
    )


def iptc_datasets(data: bytes, at: int = 0) -> Iterator[tuple[int, int, bytes, int]]:
    """Each dataset's record, number and value, and the offset of its end."""
    for _ in range(_MAX_DATASETS):
        if at + 5 > len(data) or data[at] != _IPTC_TAG:
            break
        record, number, length = data[at + 1], data[at + 2], int.from_bytes(data[at + 3 : at + 5])
        at += 5
        if length & 0x8000:  # the length of the length
            digits = length & 0x7FFF
            length, at = int.from_bytes(data[at : at + digits]), at + digits
        at += length
        if at <= len(data):
            yield record, number, data[at - length : at], at


def iptc_text(value: bytes) -> str:
    """Text from UTF-8 or else Windows-1252, as many writers do not declare which they use."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("cp1252", errors="replace")
