"""Keywords, captions, ratings and dates from EXIF, XMP and IPTC, however they are written or damaged."""

import random
import struct

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from test_images import PICTURE, XMP, encoded, gap, tiff

from lookalike.images import decode
from lookalike.images.exif import read_exif
from lookalike.images.metadata import photo_fields, xmp_fields

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpMM": "http://ns.adobe.com/xap/1.0/mm/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
}


def xmp(*descriptions):
    declared = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMESPACES.items())
    body = "".join(f"<rdf:Description>{each}</rdf:Description>" for each in descriptions)
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {declared}>{body}</rdf:RDF></x:xmpmeta>'.encode()


def value(name, text):
    return f"<{name}>{text}</{name}>"


def bag(name, *items):
    return value(name, value("rdf:Bag", "".join(value("rdf:li", item) for item in items)))


def iptc(*datasets):
    return b"".join(struct.pack(">BBBH", 0x1C, 2, number, len(text)) + text for number, text in datasets)


def resource(data):
    return b"8BIM\x04\x04\0\0" + len(data).to_bytes(4) + data + bytes(len(data) % 2)


def jpeg(datasets=b"", **options):
    block = b"Photoshop 3.0\0" + resource(datasets)
    return encoded(PICTURE, "JPEG", extra=b"\xff\xed" + (len(block) + 2).to_bytes(2) + block, **options)


def fields(data):
    return {k: v for k, v in decode(data).metadata.items() if k not in ("width", "height", "format")}


DATASETS = iptc(
    (25, b"lake"), (25, "Tromsø".encode()), (25, b"caf\xe9"), (80, b"Somebody"), (120, b"A heron\r\nat dawn")
)
RICH = xmp(
    bag("dc:subject", "sunset", "Heron") + value("exif:GPSLatitude", "51,30N"),
    bag("lr:hierarchicalSubject", "Animals|Birds|heron", "Places| lake |") + value("xmp:Rating", " 3.0 "),
    """<dc:description><rdf:Alt><rdf:li xml:lang="de">Ein Reiher</rdf:li>
    <rdf:li xml:lang="x-default">A grey heron</rdf:li></rdf:Alt></dc:description>""",
)


def test_iptc_in_every_format_that_holds_it():
    text = PngImagePlugin.PngInfo()
    text.add_text(
        "Raw profile type iptc", f"\niptc\n {len(DATASETS)}\n{resource(DATASETS).hex()}\n", zip=True
    )
    padded = DATASETS + bytes(-len(DATASETS) % 4)
    psd = b"8BPS" + struct.pack(">H6xHIIHHI", 1, 1, 1, 1, 8, 1, 0)
    for data in (
        jpeg(DATASETS),
        encoded(PICTURE, "PNG", pnginfo=text),
        encoded(PICTURE, "HEIF", metadata=[{"type": "iptc", "content_type": "", "data": DATASETS}]),
        tiff(PICTURE, extratags=[(33723, "B", len(DATASETS), DATASETS, True)]),
        tiff(
            PICTURE, extratags=[(33723, "I", len(padded) // 4, np.frombuffer(padded, "<u4").tolist(), True)]
        ),
        tiff(PICTURE, extratags=[(34377, "B", len(resource(DATASETS)), resource(DATASETS), True)]),
        psd + len(resource(DATASETS)).to_bytes(4) + resource(DATASETS) + bytes(7),
    ):
        assert fields(data) == {"keywords": "lake; Tromsø; café", "caption": "A heron at dawn"}


def test_keywords_join_and_xmps_caption_comes_first():
    own = {"keywords": "sunset; Heron; Animals; Birds; Places; lake", "caption": "A grey heron", "rating": 3}
    assert xmp_fields(RICH) == xmp_fields(b"\xef\xbb\xbf<?xml version='1.0'?>" + RICH) == own
    assert fields(jpeg(DATASETS, xmp=RICH)) == own | {"keywords": own["keywords"] + "; Tromsø; café"}


def test_nested_records_describe_other_files():
    other = bag("dc:subject", "logo") + value("xmp:Rating", 1) + value("photoshop:DateCreated", "1999-01-01")
    pantry = bag("xmpMM:Pantry", value("rdf:Description", other), '<rdf:Description xmp:Rating="2"/>')
    assert xmp_fields(xmp(pantry)) == {}
    for parts in [pantry, value("xmp:Rating", 5)], [value("xmp:Rating", 5), pantry]:
        assert xmp_fields(xmp(*parts)) == xmp_fields(xmp("".join(parts))) == {"rating": 5}


def test_a_value_with_qualifiers():
    qualified = value("rdf:Description", value("rdf:value", "heron") + value("dc:creator", "Somebody"))
    assert xmp_fields(xmp(bag("dc:subject", qualified))) == {"keywords": "heron"}


@pytest.mark.parametrize(
    ("written", "date"),
    [
        ("1965", "1965"),
        ("1965-07", "1965-07"),
        ("1965-07-00", "1965-07"),
        ("19650000", "1965"),
        ("1965:07:00 00:00:00", "1965-07"),
        ("1965-07-04", "1965-07-04"),
        ("1965-07-04T10:20+02:00", "1965-07-04T10:20:00"),
        ("1965-13", None),
        ("1965-02-30", None),
        ("0000", None),
        ("summer", None),
    ],
)
def test_dates_are_as_exact_as_they_were_written(written, date):
    assert xmp_fields(xmp(value("photoshop:DateCreated", written))).get("date") == date


def test_the_date_created_beats_the_date_scanned():
    def exif(**dates):
        result = Image.Exif()
        result[0x8769] = {
            {"original": 0x9003, "digitised": 0x9004}[name]: date for name, date in dates.items()
        }
        return result.tobytes()

    scan = "2020:05:17 08:09:10"
    created = xmp(value("xmp:CreateDate", "2020-05-17") + value("photoshop:DateCreated", "1965-07"))
    for tags in exif(digitised=scan), exif(original=scan, digitised=scan):
        assert fields(jpeg(exif=tags, xmp=created))["date"] == "1965-07"
        assert (
            fields(jpeg(iptc((55, b"19650704"), (60, b"102030+0100")), exif=tags))["date"]
            == "1965-07-04T10:20:30"
        )
    for vaguer in "2020", "2020-05", "2020-05-17":
        data = jpeg(exif=exif(original=scan), xmp=xmp(value("photoshop:DateCreated", vaguer)))
        assert fields(data)["date"] == "2020-05-17T08:09:10"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("damage", [(2, 20, 9000), (2, 2**31, 8), (99, 1, 0)])
def test_a_damaged_exif_entry_spoils_no_other(kind, order, damage):
    entries = struct.pack(order + "HHII HHIH2x HHII", 0x010F, *damage, 0x0112, 3, 1, 6, 0x8769, 4, 1, 50)
    private = struct.pack(order + "H HHII HHII I", 2, 0x829A, *damage, 0x9003, 2, 20, 80, 0)
    start = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, 3)
    exif = b"Exif\0\0" + start + entries + bytes(4) + private + b"2020:05:17 08:09:10\0"
    decoded = decode(encoded(PICTURE, kind, exif=exif, quality=95))
    assert gap(decoded.pixels, np.rot90(PICTURE, -1)) < 5
    assert decoded.metadata["date"] == "2020-05-17T08:09:10"


def test_odd_xmp():
    entity = b'<!DOCTYPE x [<!ENTITY a "heron">]>' + xmp(bag("dc:subject", "&a;"))
    deep = xmp("<a>" * 50_000 + "</a>" * 50_000)
    for data in b"", b"<rdf:RDF", b"<" * 10**6, entity, deep, XMP[:300], xmp(value("xmp:Rating", "9")):
        assert xmp_fields(data) == {}
    assert xmp_fields(xmp(bag("dc:subject", "a\0\x01b", "?")).replace(b"?", b"\xff")) == {
        "keywords": "ab; \ufffd"
    }
    many = xmp_fields(xmp(bag("dc:subject", *range(5000)), value("dc:description", "long " * 5000)))
    assert many["keywords"].count(";") == 999 and len(many["caption"]) == 1999


def test_odd_iptc():
    extended = b"\x1c\x02\x78\x80\x04" + (5).to_bytes(4) + b"heron"
    assert fields(jpeg(extended + iptc((25, b"lake"), (25, b"cut off"))[:-1])) == {
        "keywords": "lake",
        "caption": "heron",
    }
    assert fields(jpeg(b"\x1c\x02\x19\xff\xff" + b"\xff" * 40_000)) == {}


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at, other, length = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1), rng.randrange(40)
        data[at : at + rng.choice([0, 1, length])] = rng.choice(
            [rng.randbytes(1), data[other : other + length], b""]
        )
    return bytes(data)


def test_mutated_metadata_give_clean_fields_or_none():
    rng, exif = random.Random(0), Image.Exif()
    exif[0x0112], exif[0x8769] = 6, {0x9003: "2020:05:17 08:09:10", 0xA005: {1: "R03"}}
    seen = set()
    for _ in range(1500):
        found = photo_fields(
            read_exif(mutated(exif.tobytes(), rng)), mutated(RICH, rng), mutated(DATASETS, rng)
        )
        seen |= set(found)
        assert not any(control in str(text) for text in found.values() for control in "\0\r\n")
    assert seen == {"date", "keywords", "caption", "rating"}
