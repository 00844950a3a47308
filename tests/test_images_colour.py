"""Colour without a profile, HDR, AVIF's crop and JPEG XL."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps
from test_images import GREY, PICTURE, XMP, encoded, gap

from lookalike.images import decode, read_image
from lookalike.images.colour_spaces import ColourSpace
from lookalike.images.jpeg_xl_header import read_header

BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
SRGB_TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
LIGHT = np.where(PICTURE <= 10, PICTURE / 255 / 12.92, ((PICTURE / 255 + 0.055) / 1.055) ** 2.4)


def srgb(light):
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def pq(nits):
    power = (np.asarray(nits) / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(nits):
    luminance = (nits @ [0.2627, 0.6780, 0.0593] / 1000)[..., None] + 1e-9
    scene = nits / 1000 * luminance ** (-0.2 / 1.2)
    high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)


def whole(values, bits):
    return np.rint(np.asarray(values) * (2**bits - 1)).astype("u1" if bits == 8 else "u2")


def png(samples, **chunks):
    data = bytes(imagecodecs.png_encode(samples))
    added = (name.encode() + body for name, body in chunks.items())
    return (
        data[:33]
        + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in added)
        + data[33:]
    )


def coded(kind, values, primaries, transfer):
    if kind == "PNG":
        return png(whole(values, 16), cICP=bytes([primaries, transfer, 0, 1]))
    if kind == "AVIF":
        options = {"primaries": primaries, "transfer": transfer, "bitspersample": 10, "speed": 10}
        return bytes(imagecodecs.avif_encode(whole(values, 10), 98, **options))
    stream = io.BytesIO()
    options = {"color_primaries": primaries, "transfer_characteristics": transfer, "save_nclx_profile": True}
    pillow_heif.encode(
        "RGB;16", (96, 64), whole(values, 16).tobytes(), stream, quality=95, chroma=444, **options
    )
    return stream.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "AVIF", "HEIF"])
@pytest.mark.parametrize(
    ("values", "primaries", "transfer"),
    [
        (pq(203 * LIGHT @ BT709_TO_BT2020.T), 9, 16),
        (hlg(203 * LIGHT @ BT709_TO_BT2020.T), 9, 18),
        (srgb(LIGHT @ SRGB_TO_P3.T), 12, 13),
        (LIGHT, 1, 8),
        (PICTURE / 255, 2, 2),
    ],
    ids=["PQ", "HLG", "Display P3", "linear", "unspecified"],
)
def test_an_ordinary_picture_in_another_colour_space_looks_the_same(kind, values, primaries, transfer):
    data = coded(kind, values, primaries, transfer)
    assert gap(read_image(data), PICTURE) < (0.3 if kind == "PNG" else 2)
    assert gap(read_image(data, 40), read_image(PICTURE, 40)) < 2


def test_highlights_are_compressed_and_darker_tones_are_not():
    nits = np.repeat([[0, 20.3, 81.2, 203, 400, 1000]], 3).reshape(1, 6, 3)
    black, dark, middle, paper, bright, peak = read_image(coded("PNG", pq(nits), 9, 16))[0, :, 1].tolist()
    assert (black, dark, middle, peak) == (0, 89, 170, 255)  # a tenth and two fifths of white, in sRGB
    assert 215 < paper < bright < 250


def test_reference_white_is_at_the_levels_of_bt_2408():
    for level, transfer in (0.58, 16), (0.75, 18):
        assert (
            read_image(coded("PNG", np.array([[[level] * 3, [level - 0.02] * 3]]), 9, transfer))[0, 0, 0]
            >= 254
        )
        assert read_image(coded("PNG", np.full((1, 1, 3), level - 0.02), 9, transfer))[0, 0, 0] < 245


def test_transparency_in_hdr_is_white_and_darkens_nothing():
    rgba = np.dstack([pq(203 * LIGHT @ BT709_TO_BT2020.T), np.ones(GREY.shape)])
    rgba[:30, :, 3] = 0
    pixels = read_image(coded("PNG", rgba, 9, 16))
    assert pixels[:30].min() == 255 and gap(pixels[30:], PICTURE[30:]) < 2


def test_a_profile_that_names_an_hdr_space():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() + b"cicp\0\0\0\0\x09\x10\0\1"
    values = whole(pq(203 * LIGHT @ BT709_TO_BT2020.T), 8)
    assert gap(read_image(encoded(values, "PNG", icc_profile=profile)), PICTURE) < 2


def test_png_gamma_and_chromaticities():
    p3 = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
    usual = (45455).to_bytes(4)
    assert gap(read_image(png(whole(LIGHT ** (1 / 1.8), 8), gAMA=(55556).to_bytes(4))), PICTURE) < 1
    assert gap(read_image(png(whole(srgb(LIGHT @ SRGB_TO_P3.T), 8), gAMA=usual, cHRM=p3)), PICTURE) < 1
    for chunks in (
        {"gAMA": usual},
        {"gAMA": bytes(4)},
        {"gAMA": usual, "cHRM": bytes(32)},
        {"gAMA": (100_000).to_bytes(4), "sRGB": b"\0"},
    ):
        assert gap(read_image(png(PICTURE, **chunks)), PICTURE) == 0


@pytest.mark.parametrize("index", ["R03", "R98"])
def test_a_camera_marks_adobe_rgb_in_exif(index):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: index}}
    profile = imagecodecs.cms_profile("adobergb") if index == "R03" else None
    by_little_cms = read_image(encoded(PICTURE, "JPEG", icc_profile=profile))
    assert gap(read_image(encoded(PICTURE, "JPEG", exif=exif.tobytes())), by_little_cms) < 0.3


def box(kind, body):
    return (len(body) + 8).to_bytes(4) + kind + body


@pytest.mark.parametrize(
    ("aperture", "shown"),
    [
        ((40, 1, 20, 1, -18, 1, 4, 2), PICTURE[24:44, 10:50]),
        ((400, 1, 20, 1, 0, 1, 0, 1), PICTURE),
        ((40, 0, 20, 1, 0, 1, 0, 1), PICTURE),
    ],
)
def test_avif_crop(aperture, shown):
    # A profile of the right length holds the place, so that no offset in the file changes.
    data = encoded(PICTURE, "AVIF", quality=95, speed=10, icc_profile=b"#" * 28)
    data = bytearray(data.replace(b"colrprof" + b"#" * 28, b"clap" + struct.pack(">4IiIiI", *aperture)))
    links = data.index(b"ipma") + 15
    for at in range(links, links + data[links - 1]):
        data[at] |= 0x80  # essential, as a crop must be
    decoded = decode(bytes(data))
    assert gap(decoded.pixels, shown) < 3
    assert (decoded.metadata["height"], decoded.metadata["width"]) == shown.shape[:2]


def jpeg_xl(samples, **options):
    return bytes(imagecodecs.jpegxl_encode(samples, effort=2, **options))


def test_jpeg_xl_of_every_kind():
    assert gap(read_image(jpeg_xl(PICTURE, distance=1)), PICTURE) < 3
    assert gap(read_image(jpeg_xl(GREY, lossless=True)), GREY) == 0
    assert gap(read_image(jpeg_xl(np.stack([PICTURE, ~PICTURE]), lossless=True)), PICTURE) == 0
    rgba = np.array([[[0, 0, 0, 0], [200, 0, 100, 255], [0, 0, 0, 51]]], np.uint8)
    assert read_image(jpeg_xl(rgba, lossless=True)).tolist() == [[[255] * 3, [200, 0, 100], [204] * 3]]
    # This encoder marks deep samples as linear light.
    for samples, bits in (whole(LIGHT, 16), 16), (whole(LIGHT, 12), 12), (np.float32(LIGHT), 32):
        assert gap(read_image(jpeg_xl(samples, lossless=True, bitspersample=bits)), PICTURE) < 0.1


@pytest.mark.parametrize("size", [(8, 8), (256, 128), (12, 10), (1, 700), (9000, 3), (160, 90)])
def test_the_size_in_a_jpeg_xl_header(size):
    assert decode(jpeg_xl(np.zeros(size[::-1], np.uint8)), None).pixels.shape[1::-1] == size
    assert read_header(jpeg_xl(np.zeros(size[::-1], np.uint8))).size == size


def test_hdr_in_a_jpeg_xl_header():
    # As libjxl's own encoder wrote it, for 384 × 256 pixels of 16 bits in BT.2100 PQ.
    header = read_header(bytes.fromhex("ff0a3f05fc00e4d1230e07000000"))
    assert (header.size, header.bits) == ((384, 256), 16)
    assert header.colour == ColourSpace((0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046), "PQ")


def test_a_jpeg_that_was_repacked_as_jpeg_xl_reads_as_before():
    image = Image.fromarray(PICTURE)
    image.getexif()[0x0112] = 6
    profile = imagecodecs.cms_profile("adobergb")
    jpeg = encoded(image, "JPEG", exif=image.getexif().tobytes(), xmp=XMP, icc_profile=profile)
    before, after = decode(jpeg), decode(bytes(imagecodecs.jpegxl_encode_jpeg(jpeg)))
    assert np.array_equal(before.pixels, after.pixels) and after.metadata == before.metadata | {
        "format": "JXL"
    }
    assert after.pixels.shape[1::-1] == ImageOps.exif_transpose(image).size


def test_metadata_in_a_jpeg_xl_container():
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2020:05:17 08:09:10"
    stream = jpeg_xl(PICTURE, lossless=True)
    data = b"".join(
        [
            box(b"JXL ", b"\r\n\x87\n"),
            box(b"ftyp", b"jxl \0\0\0\0jxl "),
            box(b"jxlp", bytes(4) + stream[:3]),
            box(b"Exif", (6).to_bytes(4) + exif.tobytes()),
            box(b"brob", b"xml " + imagecodecs.brotli_encode(XMP)),
            box(b"jxlp", b"\x80\0\0\1" + stream[3:]),
        ]
    )
    decoded = decode(data)
    assert gap(decoded.pixels, PICTURE) == 0
    assert (decoded.metadata["date"], decoded.metadata["rating"]) == ("2020-05-17T08:09:10", 4)
