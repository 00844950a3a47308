"""The properties of an XMP packet. Safe on any bytes."""

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MAX_BYTES = 2**24

DC = "{http://purl.org/dc/elements/1.1/}"
EXIF = "{http://ns.adobe.com/exif/1.0/}"
LIGHTROOM = "{http://ns.adobe.com/lightroom/1.0/}"
PHOTOSHOP = "{http://ns.adobe.com/photoshop/1.0/}"
RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
TIFF = "{http://ns.adobe.com/tiff/1.0/}"
XMP = "{http://ns.adobe.com/xap/1.0/}"

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_ROOT = re.compile(rb"<((?:[\w.-]{1,64}:)?(?:x[am]pmeta|RDF))[\s>]")
_NOT_IN_XML = bytes(set(range(32)) - set(b"\t\n\r"))


class Property(NamedTuple):
    name: str
    """With its namespace in braces."""
    values: list[str]
    """Its items, the one in the default language first."""
    fields: list[tuple[str, str]]
    """Every text in it at any depth, with the name that it stands under."""


class Packet(NamedTuple):
    properties: list[Property]
    """The picture's own. Records nested in them, such as a pantry's, describe other files."""
    start: int = 0
    end: int = 0
    """Where they lie in the data; empty if no packet could be read."""


def read_packet(data: bytes) -> Packet:
    # From the root on: packets are padded, and a DOCTYPE could declare entities.
    start = _ROOT.search(data, 0, MAX_BYTES)
    end = start and re.compile(b"</%b\\s*>" % re.escape(start[1])).search(data, start.end(), MAX_BYTES)
    if not start or not end:
        return Packet([])
    from xml.etree import ElementTree

    try:
        text = data[start.start() : end.end()].translate(None, _NOT_IN_XML).decode(errors="replace")
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError:
        return Packet([])
    properties = []
    for description in next(root.iter(RDF + "RDF"), root):  # A property is an attribute or an element.
        properties += [Property(name, [value], [(name, value)]) for name, value in description.items()]
        properties += [Property(each.tag, _values(each), _fields(each)) for each in description]
    others = [each for each in root if each.tag != RDF + "RDF"] if root.tag != RDF + "RDF" else []
    properties += [Property(each.tag, [], _fields(each)) for each in others]
    return Packet(properties, start.start(), end.end())


def _values(element: "Element") -> list[str]:
    items = element.findall(f"*/{RDF}li") or [element]
    items.sort(key=lambda item: item.get(_LANGUAGE) != "x-default")
    # A value that has qualifiers stands one or two levels down.
    return [
        item.findtext(RDF + "value") or item.findtext(f"*/{RDF}value") or item.text or "" for item in items
    ]


def _fields(element: "Element") -> list[tuple[str, str]]:
    fields = []
    for each in element.iter():
        fields += [(each.tag, each.text or ""), *each.items(), (each.tag, each.tail or "")]
    return [
        (name, text) for name, text in fields if text.strip() and name not in (_LANGUAGE, RDF + "parseType")
    ]
