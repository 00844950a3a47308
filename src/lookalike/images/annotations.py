"""Keywords, captions, ratings and dates, as XMP and IPTC hold them. Both readers are safe on any bytes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .xmp import DC, EXIF, LIGHTROOM, MAX_BYTES, PHOTOSHOP, XMP, read_packet

_PROPERTIES = {
    DC + "subject": "keywords",
    DC + "description": "caption",
    LIGHTROOM + "hierarchicalSubject": "hierarchy",
    XMP + "Rating": "rating",
    EXIF + "DateTimeOriginal": "original",
    PHOTOSHOP + "DateCreated": "created",
    XMP + "CreateDate": "digitised",
    EXIF + "DateTimeDigitized": "digitised",
}

_IPTC_RESOURCE = b"8BIM\x04\x04"
_IPTC_TAG, _APPLICATION_RECORD = 0x1C, 2
_KEYWORDS, _CREATED, _DIGITISED, _CAPTION = 25, (55, 60), (62, 63), 120  # dates have a day and a time
_MAX_DATASETS = 100_000


class Annotations(NamedTuple):
    keywords: Sequence[str] = ()
    caption: str = ""
    rating: int | None = None
    created: Sequence[str] = ()
    digitised: Sequence[str] = ()


def read_xmp(data: bytes) -> Annotations:
    values: defaultdict[str | None, list[str]] = defaultdict(list)
    for each in read_packet(data).properties:
        values[_PROPERTIES.get(each.name)] += each.values
    rating = re.fullmatch(r"(-1|[0-5])(?:\.\d*)?", "".join(values["rating"][:1]).strip())
    levels = [level for path in values["hierarchy"] for level in path.split("|")]
    return Annotations(
        keywords=values["keywords"] + levels,
        caption=next(filter(str.strip, values["caption"]), ""),
        rating=int(rating[1]) if rating else None,
        created=values["original"] + values["created"],
        digitised=values["digitised"],
    )


def read_iptc(data: bytes) -> Annotations:
    """The annotations in IPTC's datasets, bare or among Photoshop's resources."""
    data, at, values = data[:MAX_BYTES], 0, defaultdict[int, list[str]](list)
    if data[:1] != bytes([_IPTC_TAG]) and (resource := data.find(_IPTC_RESOURCE)) >= 0:
        name_length = int.from_bytes(data[resource + 6 : resource + 7])
        at = resource + 6 + (name_length + 2) // 2 * 2 + 4  # a name padded to an even length, then a size
    for record, number, value, _ in iptc_datasets(data, at):
        if record == _APPLICATION_RECORD:
            values[number].append(iptc_text(value))

    def dates(day: int, time: int) -> list[str]:
        return [f"{date} {''.join(values[time][:1])}" for date in values[day]]

    caption = next(iter(values[_CAPTION]), "")
    return Annotations(values[_KEYWORDS], caption, None, dates(*_CREATED), dates(*_DIGITISED))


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
