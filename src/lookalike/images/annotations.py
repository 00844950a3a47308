"""Keywords, captions, ratings and dates, as XMP and IPTC hold them. Both readers are safe on any bytes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MAX_BYTES = 2**24

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_PROPERTIES = {
    "{http://purl.org/dc/elements/1.1/}subject": "keywords",
    "{http://purl.org/dc/elements/1.1/}description": "caption",
    "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject": "hierarchy",
    "{http://ns.adobe.com/xap/1.0/}Rating": "rating",
    "{http://ns.adobe.com/exif/1.0/}DateTimeOriginal": "original",
    "{http://ns.adobe.com/photoshop/1.0/}DateCreated": "created",
    "{http://ns.adobe.com/xap/1.0/}CreateDate": "digitised",
    "{http://ns.adobe.com/exif/1.0/}DateTimeDigitized": "digitised",
}
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_XMP_ROOT = re.compile(rb"<((?:[\w.-]{1,64}:)?(?:x[am]pmeta|RDF))[\s>]")
_NOT_IN_XML = bytes(set(range(32)) - set(b"\t\n\r"))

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
    values = _xmp_properties(data)
    rating = re.fullmatch(r"(-1|[0-5])(?:\.\d*)?", "".join(values["rating"][:1]).strip())
    levels = [level for path in values["hierarchy"] for level in path.split("|")]
    return Annotations(
        keywords=values["keywords"] + levels,
        caption=next(filter(str.strip, values["caption"]), ""),
        rating=int(rating[1]) if rating else None,
        created=values["original"] + values["created"],
        digitised=values["digitised"],
    )


def _xmp_properties(data: bytes) -> defaultdict[str, list[str]]:
    """The picture's own properties. Records nested in them, such as a pantry's, describe other files."""
    from xml.etree import ElementTree

    values: defaultdict[str, list[str]] = defaultdict(list)
    # From the root on: packets are padded, and a DOCTYPE could declare entities.
    start = _XMP_ROOT.search(data, 0, MAX_BYTES)
    end = start and re.compile(b"</%b\\s*>" % re.escape(start[1])).search(data, start.end(), MAX_BYTES)
    if not start or not end:
        return values
    try:
        packet = data[start.start() : end.end()].translate(None, _NOT_IN_XML)
        root = ElementTree.fromstring(packet.decode(errors="replace"))
    except ElementTree.ParseError:
        return values
    for description in next(root.iter(_RDF + "RDF"), root):
        for name, value in description.attrib.items():  # a property is an attribute or an element
            if name in _PROPERTIES:
                values[_PROPERTIES[name]].append(value)
        for element in description:
            if element.tag in _PROPERTIES:
                items = element.findall(f"*/{_RDF}li") or [element]
                items.sort(key=lambda item: item.get(_LANGUAGE) != "x-default")
                values[_PROPERTIES[element.tag]] += map(_xmp_text, items)
    return values


def _xmp_text(item: "Element") -> str:
    """A value that has qualifiers stands one or two levels down."""
    return item.findtext(_RDF + "value") or item.findtext(f"*/{_RDF}value") or item.text or ""


def read_iptc(data: bytes) -> Annotations:
    """From IPTC's datasets, bare or among Photoshop's resources."""
    values = _iptc_datasets(data[:MAX_BYTES])

    def dates(day: int, time: int) -> list[str]:
        return [f"{date} {''.join(values[time][:1])}" for date in values[day]]

    caption = next(iter(values[_CAPTION]), "")
    return Annotations(values[_KEYWORDS], caption, None, dates(*_CREATED), dates(*_DIGITISED))


def _iptc_datasets(data: bytes) -> defaultdict[int, list[str]]:
    values: defaultdict[int, list[str]] = defaultdict(list)
    at = 0
    if data[:1] != bytes([_IPTC_TAG]) and (resource := data.find(_IPTC_RESOURCE)) >= 0:
        name_length = int.from_bytes(data[resource + 6 : resource + 7])
        at = resource + 6 + (name_length + 2) // 2 * 2 + 4  # a name padded to an even length, then a size
    for _ in range(_MAX_DATASETS):
        if at + 5 > len(data) or data[at] != _IPTC_TAG:
            break
        record, number, length = data[at + 1], data[at + 2], int.from_bytes(data[at + 3 : at + 5])
        at += 5
        if length & 0x8000:  # the length of the length
            digits = length & 0x7FFF
            length, at = int.from_bytes(data[at : at + digits]), at + digits
        if record == _APPLICATION_RECORD and at + length <= len(data):
            values[number].append(_iptc_text(data[at : at + length]))
        at += length
    return values


def _iptc_text(value: bytes) -> str:
    """Many writers do not declare UTF-8, and the older ones use Windows-1252."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("cp1252", errors="replace")
