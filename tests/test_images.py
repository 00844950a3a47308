"""Pictures in every ordinary format and from every kind of source read as a viewer shows them."""

import io
import struct
import subprocess
import sys

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from helpers import save, scene
from PIL import Image, ImageCms, ImageOps

from lookalike.images import decode, hash_identifier, read_image, shrink

PICTURE = cv2.GaussianBlur(scene(1), (0, 0), 2)  # smooth, so that lossy formats keep it well
GREY = cv2.cvtColor(PICTURE, cv2.COLOR_RGB2GRAY)
XMP = """<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description xmp:Rating="4"
 xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/" xmp:CreateDate="2001-02-03">
<dc:creator>Somebody</dc:creator><dc:subject><rdf:Bag><rdf:li>café</rdf:li><rdf:li>black &amp; white</rdf:li>
</rdf:Bag></dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>  <?xpacket end="w"?>\0""".encode()


def encoded(image, kind, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    stream = io.BytesIO()
    if kind == "JXL":
        return bytes(imagecodecs.jpegxl_encode(np.asarray(image), lossless=True, effort=1))
    if kind == "HEIF":
        pillow_heif.encode(image.mode, image.size, image.tobytes(), stream, **options)
    else:
        image.save(stream, kind, **options)
    return stream.getvalue()


def tiff(samples, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, samples, **options)
    return stream.getvalue()


def gap(a, b):
    a, b = (np.dstack([x] * 3) if x.ndim == 2 else x for x in (a, b))
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize(
    "kind", ["PNG", "TIFF", "BMP", "DIB", "PPM", "QOI", "JPEG2000", "TGA", "PCX", "SGI", "DDS", "JXL"]
)
def test_lossless_formats_are_known_by_content(kind, tmp_path):
    (path := tmp_path / "misnamed.txt").write_bytes(encoded(PICTURE, kind))
    decoded = decode(path)
    assert np.array_equal(decoded.pixels, PICTURE)
    assert decoded.metadata == {"width": 96, "height": 64, "format": kind}


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF", "HEIF", "GIF"])
def test_lossy_formats(kind):
    decoded = decode(encoded(PICTURE, kind, quality=95))
    assert gap(decoded.pixels, PICTURE) < 5
    assert decoded.metadata["format"] == kind


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("ICO", "RGB"), ("XBM", "1"), ("MSP", "1"), ("PPM", "1"), ("PPM", "F"), ("SPIDER", "F"), ("BLP", "P")],
)
def test_rarer_formats(kind, mode):
    image = Image.fromarray(GREY[:, :64]).convert(mode)
    assert gap(read_image(encoded(image, kind)), np.asarray(image.convert("L"))) == 0


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_orientation_is_applied_once(kind, orientation):
    image = Image.fromarray(PICTURE)
    image.getexif()[0x0112] = orientation
    decoded = decode(encoded(image, kind, exif=image.getexif().tobytes()))
    upright = ImageOps.exif_transpose(image)
    assert gap(decoded.pixels, np.asarray(upright)) < 5
    assert (decoded.metadata["width"], decoded.metadata["height"]) == upright.size


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("size", [(2301, 1003), (700, 900), (5000, 3), (1, 3000)])
def test_every_source_gives_the_same_reduced_picture(kind, size, tmp_path):
    path = save(tmp_path / "big", cv2.resize(PICTURE, size), format=kind)
    whole, decoded = read_image(path), decode(path)
    assert whole.shape == (size[1], size[0], 3)
    assert (decoded.metadata["width"], decoded.metadata["height"]) == size
    assert max(decoded.pixels.shape) == 512
    assert gap(decoded.pixels, shrink(whole, 512)) < 2
    with Image.open(path) as opened:
        for source in path.read_bytes(), str(path), opened:
            assert np.array_equal(decode(source).pixels, decoded.pixels)
        assert np.array_equal(opened, whole)  # the caller's image still loads, at full size
        for source in whole, opened:
            assert gap(decode(source).pixels, decoded.pixels) < 2


def test_reducing_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (1500, 1500))
    for source in stripes, Image.fromarray(stripes), stripes[:1]:
        assert np.abs(decode(source).pixels - 127.5).max() < 30


def test_shrink_averages_and_never_enlarges():
    assert shrink(np.array([[0, 30, 60, 90, 90, 90]] * 3, np.uint8), 2).tolist() == [[30, 90]]
    assert shrink(PICTURE, 512) is PICTURE


@pytest.mark.parametrize(
    "array",
    [
        PICTURE,
        np.asfortranarray(PICTURE),
        PICTURE[..., ::-1].copy()[..., ::-1],
        PICTURE.astype(np.int64),
        (PICTURE.astype(np.uint16) * 257).astype(">u2"),
        PICTURE / 255,
        PICTURE.astype(np.float16),
        np.dstack([PICTURE / 255, np.ones(GREY.shape)]),
        np.dstack([PICTURE, np.full(GREY.shape, 255.0)]),
    ],
)
def test_arrays_of_any_type_and_layout(array):
    pixels = read_image(array)
    assert np.array_equal(pixels, PICTURE)
    assert pixels.dtype == np.uint8 and pixels.flags.c_contiguous and pixels.flags.writeable
    assert not np.shares_memory(pixels, array)


@pytest.mark.parametrize(
    ("row", "shown"),
    [
        ([False, True], [0, 255]),
        ([0.0, np.nan, 0.2, np.inf, 1.0], [0, 0, 51, 255, 255]),
        ([-1000, 0, 1550], [0, 100, 255]),
        ([0.0, 0.0002, 0.001], [0, 51, 255]),
        ([0, 1, 5], [0, 51, 255]),
        ([0.2, 0.2], [51, 51]),
        ([np.nan], [0]),
    ],
)
def test_scale_of_unusual_values(row, shown):
    assert read_image(np.array([row]))[0, :, 0].tolist() == shown


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("picture", [GREY, PICTURE], ids=["grey", "colour"])
def test_deep_samples_in_16_bit_files(bits, picture):
    deep = np.rint(picture * ((2**bits - 1) / 255)).astype(np.uint16)
    for data in imagecodecs.png_encode(deep), tiff(deep), tiff(deep, byteorder=">"):
        assert gap(read_image(data), picture) == 0


def test_a_hot_pixel_does_not_blacken_12_bit_data():
    deep = GREY.astype(np.uint16) * 16
    deep[0, 0] = 65535
    assert gap(read_image(tiff(deep)), GREY) < 1


def test_transparency_is_shown_on_white():
    rgba = np.array([[[0, 0, 0, 0], [200, 0, 100, 255], [0, 0, 0, 51]]], np.uint8)
    premultiplied = tiff(rgba, photometric="rgb", extrasamples=["assocalpha"])
    deep = imagecodecs.png_encode(rgba.astype(np.uint16) * 257)
    for source in (
        rgba,
        Image.fromarray(rgba),
        encoded(rgba, "PNG"),
        encoded(rgba, "TIFF"),
        premultiplied,
        deep,
    ):
        assert read_image(source).tolist() == [[[255, 255, 255], [200, 0, 100], [204, 204, 204]]]
    grey = np.array([[0, 100]], np.uint8)
    for source in (
        encoded(Image.fromarray(grey).convert("P"), "GIF", transparency=0),
        encoded(grey, "PNG", transparency=0),
        encoded(grey.astype(np.uint16) * 257, "PNG", transparency=0),
        encoded(np.dstack([grey, np.uint8([[0, 255]])]), "PNG"),
    ):
        assert read_image(source)[0, :, 0].tolist() == [255, 100]


def test_hidden_colours_do_not_bleed_when_reduced():
    rgba = np.zeros((1200, 1200, 4), np.uint8)
    rgba[::2] = 255, 255, 0, 255
    for source in rgba, encoded(rgba, "PNG"):
        assert decode(source).pixels[..., :2].min() == 255


@pytest.mark.parametrize("hidden", [0, 255])
def test_a_white_shape_on_a_transparent_ground_is_shown_on_black(hidden):
    inside = np.zeros((30, 40), bool)
    inside[5:20, 10:30] = True
    shape = np.uint8(255 * inside)
    rgba = np.dstack([*[np.maximum(shape, hidden)] * 3, shape])
    for source in (
        rgba,
        encoded(rgba, "PNG"),
        encoded(rgba, "WEBP", lossless=True),
        encoded(rgba[..., 2:], "PNG"),
        encoded(Image.fromarray(shape).convert("P"), "GIF", transparency=0),
        encoded(shape.astype(np.uint16) * 257, "PNG", transparency=0),
        tiff(np.dstack([shape // 2] * 4), photometric="rgb", extrasamples=["assocalpha"]),
        imagecodecs.png_encode(rgba.astype(np.uint16) * 257),
    ):
        assert np.array_equal(read_image(source)[..., 0] > 100, inside)
    large = decode(encoded(rgba.repeat(40, axis=0).repeat(40, axis=1), "PNG")).pixels
    assert large.mean() == pytest.approx(shape.mean(), abs=1)
    rgba[5, 10:30, :3] = 0  # With a dark line, it shows on white.
    for source in rgba, encoded(rgba, "PNG"):
        assert np.count_nonzero(read_image(source)[..., 0] < 255) == 20
    for alpha in 0, 128:  # No shape at all.
        assert read_image(np.full((4, 4, 4), (255, 255, 255, alpha), np.uint8)).min() == 255


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk(kind):
    assert gap(read_image(encoded(Image.fromarray(PICTURE).convert("CMYK"), kind)), PICTURE) < 5


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_colour_profiles(kind):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # Still named sRGB, but with the red and blue primaries exchanged.
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    plain = read_image(encoded(PICTURE, kind))
    assert gap(read_image(encoded(PICTURE, kind, icc_profile=swapped)), plain[..., ::-1]) < 1
    for harmless in srgb, b"not a profile" * 20:
        assert gap(read_image(encoded(PICTURE, kind, icc_profile=harmless)), plain) == 0


@pytest.mark.parametrize(
    ("samples", "options", "shown"),
    [
        (np.moveaxis(PICTURE, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}, PICTURE),
        (PICTURE, {"bigtiff": True, "byteorder": ">", "tile": (32, 32), "compression": "zstd"}, PICTURE),
        (PICTURE.astype(np.uint16) * 257, {"compression": "lzw", "predictor": True}, PICTURE),
        (PICTURE, {"compression": "lzw", "tile": (32, 32)}, PICTURE),
        (np.float32(PICTURE / 255), {"photometric": "rgb", "compression": "zlib", "predictor": 3}, PICTURE),
        (GREY, {"photometric": "miniswhite", "compression": "lzw"}, ~GREY),
        (GREY > 128, {"photometric": "miniswhite"}, np.uint8(GREY <= 128) * 255),
        (GREY, {"photometric": "palette", "colormap": np.uint16([np.arange(256)[::-1] * 257] * 3)}, ~GREY),
        (np.stack([GREY, ~GREY]), {"photometric": "minisblack"}, GREY),
        (np.dstack([PICTURE, PICTURE]), {"photometric": "minisblack", "planarconfig": "contig"}, PICTURE),
    ],
)
def test_scientific_tiff(samples, options, shown):
    assert gap(read_image(tiff(samples, **options)), shown) == 0


def test_tiff_kinds_that_need_colour_conversion():
    assert gap(read_image(tiff(PICTURE, compression="jpeg")), PICTURE) < 5
    for mode in "LAB", "YCbCr":
        assert gap(read_image(encoded(Image.fromarray(PICTURE).convert(mode), "TIFF")), PICTURE) < 2


def test_a_tiff_preview_page_is_passed_over():
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as file:
        file.write(PICTURE[::8, ::8], subfiletype=1)
        file.write(PICTURE)
    assert gap(read_image(stream.getvalue()), PICTURE) == 0


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF", "HEIF"])
def test_only_allowed_fields_are_taken(kind):
    exif = Image.Exif()
    exif[0x013B] = "Somebody"
    exif.get_ifd(0x8769)[0x9003] = "2020:05:17 08:09:10"
    exif.get_ifd(0x8825).update({1: "N", 2: (51.0, 30.0, 0.0)})
    assert decode(encoded(PICTURE, kind, exif=exif.tobytes(), xmp=XMP)).metadata == {
        "width": 96,
        "height": 64,
        "format": kind,
        "date": "2020-05-17T08:09:10",
        "keywords": "café; black & white",
        "rating": 4,
    }


def test_xmp_date_serves_when_the_clock_was_unset():
    tags = [(700, "B", len(XMP), XMP, True), (0x9003, "s", 0, "0000:00:00 00:00:00", True)]
    assert decode(tiff(PICTURE, extratags=tags)).metadata["date"] == "2001-02-03"


@pytest.mark.parametrize(
    "exif", [b"Exif\0\0junk", b"Exif\0\0II*\0" + struct.pack("<IHHHII", 8, 9, 0x8769, 4, 1, 10**9)]
)
def test_broken_metadata_cost_no_picture(exif):
    decoded = decode(encoded(PICTURE, "JPEG", exif=exif, xmp=XMP[:300]))
    assert decoded.metadata == {"width": 96, "height": 64, "format": "JPEG"}


def test_identifiers_are_hashed_without_padding_or_case():
    assert hash_identifier(" acc-17\0") == hash_identifier("ACC-17") != hash_identifier("ACC-18")


def test_a_jpeg_loads_no_other_decoder(tmp_path):
    code = "import sys, lookalike.images as i; i.decode(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code, save(tmp_path / "a.jpg", PICTURE)], text=True
    )
    assert not {"pydicom", "tifffile", "imagecodecs", "pillow_heif", "rawpy"} & set(loaded.split())
