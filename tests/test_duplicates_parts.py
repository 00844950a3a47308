"""A copy is spare only if every part of it, and every value, is accounted for."""

import io
import random
import re
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from dicom_files import dataset, written
from helpers import SHARED, needs_shared
from PIL import Image, ImageCms, ImageFile
from test_duplicates import EDITS, photo
from test_duplicates_spare import exif, jpeg, png, shown, write, xmp

from lookalike.duplicates.compare.resampling import averaged_rows, lanczos
from lookalike.images.parts import read_embedded

pytestmark = pytest.mark.usefixtures("inline_indexing")


def saved(pixels, kind, **options):
    file = io.BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(Image.fromarray(pixels)).save(file, **options)
    else:
        Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def letters(rng, count, alphabet="qvwxyz"):
    return "".join(rng.choices(alphabet, k=count)).encode()


def segment(marker, body):
    return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body


def with_segment(data, marker, body):
    return data[:2] + segment(marker, body) + data[2:]


def with_chunk(data, kind, body, at=33):
    chunk = struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
    return data[:at] + chunk + data[at:]


def box(kind, body):
    return struct.pack(">I", 8 + len(body)) + kind + body


def in_exif(rng, secret):
    tags = Image.Exif()
    tags[rng.randrange(60_000, 65_000)] = secret
    return tags.tobytes()


def in_riff(data, rng, secret):
    body = data[8:] + letters(rng, 4) + struct.pack("<I", len(secret)) + secret + bytes(len(secret) % 2)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def in_media_data(data, rng, secret):
    """The last box grows, but no item points to its end."""
    at = data.rindex(b"mdat") - 4
    return data[:at] + box(b"mdat", data[at + 8 :] + secret)


def before_bitmap(data, rng, secret):
    return data[:10] + struct.pack("<I", 54 + len(secret)) + data[14:54] + secret + data[54:]


def as_dicom(pixels, tag=None, secret=None, **fields):
    data = dataset(pixels, SOPInstanceUID=f"1.2.{zlib.crc32(pixels)}", **fields)
    if tag:
        data.add_new(tag, "OB", secret)
    return written(data)


def as_tiff(pixels, *extra, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, extratags=extra, **options)
    return file.getvalue()


def trailing(data, rng, secret):
    return data + secret


ISO = [
    trailing,
    in_media_data,
    lambda data, rng, secret: data + box(rng.choice([b"free", letters(rng, 4)]), secret),
]
TO_THE_FILE = {
    "JPEG": [
        trailing,
        lambda data, rng, secret: with_segment(data, rng.randrange(0xE1, 0xEC), secret),
        lambda data, rng, secret: with_segment(data, 0xE1, in_exif(rng, secret)),
        lambda data, rng, secret: with_segment(data, 0xE1, exif(Software="x").tobytes() + secret),
        lambda data, rng, secret: with_segment(
            data, 0xED, b"Photoshop 3.0\x008BIM" + struct.pack(">HHI", 5000, 0, len(secret)) + secret
        ),
        lambda data, rng, secret: with_segment(
            data,
            0xE1,
            b"http://ns.adobe.com/xap/1.0/\0" + xmp(more=f'xmp:{letters(rng, 5).decode()}="{secret.hex()}"'),
        ),
        lambda data, rng, secret: data[:-2] + segment(0xE5, secret) + data[-2:],
    ],
    "PNG": [
        trailing,
        lambda data, rng, secret: with_chunk(
            data, letters(rng, 2) + b"Xy", secret, rng.choice([33, len(data) - 12])
        ),
        lambda data, rng, secret: with_chunk(
            data, b"zTXt", letters(rng, 6) + b"\0\0" + zlib.compress(secret)
        ),
        lambda data, rng, secret: with_chunk(data, b"eXIf", in_exif(rng, secret)[6:]),
    ],
    "GIF": [
        trailing,
        lambda data, rng, secret: (
            data[:-1] + b"!\xff\x0b" + letters(rng, 11) + bytes([len(secret)]) + secret + b"\0;"
        ),
    ],
    "WEBP": [trailing, in_riff],
    "HEIF": ISO,
    "AVIF": ISO,
    "BMP": [trailing, before_bitmap],
    "PPM": [trailing, lambda data, rng, secret: data[:3] + b"#" + secret.hex().encode() + b"\n" + data[3:]],
    "TIFF": [trailing],
    "DICOM": [trailing, lambda data, rng, secret: secret[:128].rjust(128, b"\0") + data[128:]],
    **{kind: [trailing] for kind in ("QOI", "TGA", "PCX", "DIB")},
}
WHILE_SAVING = {
    "TIFF": [
        lambda pixels, rng, secret: as_tiff(
            pixels, (rng.randrange(60_000, 65_000), 7, len(secret), secret, True)
        ),
        lambda pixels, rng, secret: as_tiff(
            pixels, (65_001, 7, len(secret), secret, True), bigtiff=True, byteorder=">"
        ),
    ],
    "DICOM": [lambda pixels, rng, secret: as_dicom(pixels, rng.choice([0x00091001, 0x7FE11001]), secret)],
    "HEIF": [lambda pixels, rng, secret: saved(pixels, "HEIF", exif=in_exif(rng, secret))],
    "AVIF": [lambda pixels, rng, secret: saved(pixels, "AVIF", exif=in_exif(rng, secret))],
    "WEBP": [lambda pixels, rng, secret: saved(pixels, "WEBP", exif=in_exif(rng, secret))],
}


def verdicts(index, folder):
    index.add(folder, "cld", workers=1)
    return {
        str(Path(copy.path).relative_to(folder)): copy
        for group in index.duplicates()
        for copy in group.copies
    }


def spare_among(found):
    return {name for name, copy in found.items() if copy.spare}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", TO_THE_FILE)
def test_a_copy_with_an_unknown_part_is_never_spare(index, tmp_path, kind, seed):
    """Two copies get one each, so that neither is saved by being the best. The plain one is the oldest."""
    rng, files = random.Random(f"{kind} {seed}"), {}
    for number, add in enumerate([*TO_THE_FILE[kind], *WHILE_SAVING.get(kind, ())]):
        pixels = photo(rng.randrange(10**6), 96, 64)
        plain = (
            as_dicom(pixels)
            if kind == "DICOM"
            else as_tiff(pixels)
            if kind == "TIFF"
            else saved(pixels, kind)
        )
        files[f"{number}/plain"] = plain
        for name in "one", "other":
            secret = b"\1" + rng.randbytes(2 * rng.choice([1, 3, 20, 100])) + b"\1"
            files[f"{number}/{name}"] = add(plain if add in TO_THE_FILE[kind] else pixels, rng, secret)
    found = verdicts(index, write(tmp_path / "images", files))
    assert found.keys() == files.keys()
    assert spare_among(found) == {name for name in files if name.endswith("plain")}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "PPM", "QOI"])
def test_padding_is_harmless_and_a_part_that_the_best_has_too_is_accounted_for(index, tmp_path, kind):
    data = saved(photo(1), kind) + b"the same secret"
    found = verdicts(index, write(tmp_path / "images", {"first": data, "padded": data + bytes(50)}))
    assert spare_among(found) == {"padded"}


def test_bookkeeping_is_harmless(index, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    half = EDITS["resized"](photo(1))
    camera = exif("2024:03:01 10:00:00", Make="Acme", DateTime="2024:03:01 10:00:00")
    files = {
        "best.jpg": jpeg(photo(1), 95, exif=camera, dpi=(300, 300)),
        "edited later.jpg": jpeg(half, exif=exif("2024:03:01 10:00:00", DateTime="2025:01:01 09:00:00")),
        "only that date.jpg": jpeg(half, exif=exif(DateTime="2024:03:01 10:00:00")),
        "gimp.jpg": jpeg(
            half, comment="Created with GIMP", icc_profile=profile, dpi=(72, 72), progressive=True
        ),
        "screen.png": png(half, dpi=(96, 96), icc_profile=profile),
        "print.png": png(half, dpi=(300, 300)),
        "plain.tif": saved(half, "TIFF", software="Editor", compression="tiff_lzw"),
        "plain.bmp": saved(half, "BMP"),
        "noted.jpg": jpeg(half, comment="Created with GIMP. Granny is on the left."),
        "scan.png": png(half, dpi=(1200, 1200)),
    }
    found = verdicts(index, write(tmp_path / "images", files))
    assert files.keys() - spare_among(found) == {"best.jpg", "noted.jpg", "scan.png"}


def test_a_makers_note_counts_by_its_content_wherever_an_editor_puts_it():
    def holdings(offset, content):
        tags = Image.Exif()
        entries = struct.pack(">HHHIIHHII", 2, 1, 4, 1, 7, 2, 7, len(content), offset)
        tags.get_ifd(0x8769)[0x927C] = b"ACME\0\0" + entries + content
        return read_embedded(jpeg(photo(1), exif=tags))

    assert holdings(100, b"focus at 3 m") == holdings(244, b"focus at 3 m") != holdings(100, b"focus at 9 m")


@pytest.mark.parametrize("kind", [kind for kind in TO_THE_FILE if kind != "DICOM"])
def test_no_damage_makes_the_walk_fail(kind):
    rng, data = random.Random(kind), saved(photo(1, 48, 32), kind)
    for _ in range(40):
        damaged = bytearray(data[: rng.choice([len(data), rng.randrange(40, len(data))])])
        damaged[rng.randrange(12, min(300, len(damaged)))] = rng.randrange(256)
        assert all(isinstance(label, str) for label in read_embedded(bytes(damaged)).values())


@pytest.mark.parametrize("quality", [90, 100])
@pytest.mark.parametrize(
    "master",
    [
        png,
        as_tiff,
        lambda pixels: saved(pixels, "WEBP", lossless=True),
        lambda pixels: saved(pixels, "HEIF", quality=-1, chroma=444, matrix_coefficients=0),
    ],
    ids=["PNG", "TIFF", "WebP", "HEIF"],
)
def test_a_lossless_master_is_not_given_up_for_its_jpeg(index, tmp_path, master, quality):
    smooth = cv2.GaussianBlur(photo(1), (0, 0), 2)
    files = {
        "export.jpg": jpeg(smooth, quality, subsampling=0, exif=exif(Make="Acme")),
        "master": master(smooth),
    }
    found = verdicts(index, write(tmp_path / "images", files))
    assert (found.keys(), spare_among(found)) == (files.keys(), set())


def mask(seed, values, size=(240, 160)):
    rng, labels = np.random.default_rng(seed), np.full(size[::-1], values[0], np.uint8)
    for value in values[1:]:
        corners = rng.integers(20, np.array(size) - 20, (5, 2))
        cv2.fillPoly(labels, [corners.astype(np.int32)], value)
    return labels


@pytest.mark.parametrize("values", [(0, 1), (0, 3), (1, 2, 3), (0, 1, 2, 255), (0, 255)])
def test_label_images_are_copies_only_if_their_values_are_equal(index, tmp_path, values):
    first = mask(0, values)
    touched, relabelled = first.copy(), np.where(first == values[1], np.uint8(values[1] ^ 4), first)
    touched[3, 3] = values[1]
    files = {f"{name}.png": mask(seed, values) for seed, name in enumerate("abcdefgh")}
    files |= {"touched.png": touched, "relabelled.png": relabelled, "again.bmp": first}
    found = verdicts(index, write(tmp_path / "images", files))
    assert (set(found), spare_among(found)) == ({"a.png", "again.bmp"}, {"again.bmp"})


def test_a_reduced_or_lossy_mask_is_not_spare(index, tmp_path):
    whole = mask(0, (0, 120, 255))
    half = cv2.resize(whole, (120, 80), interpolation=cv2.INTER_NEAREST_EXACT)
    found = verdicts(
        index, write(tmp_path / "images", {"a.png": whole, "half.png": half, "a.jpg": jpeg(whole)})
    )
    assert (len(found), spare_among(found)) == (3, set())


def test_noise_is_relative_to_a_pictures_own_range(index, tmp_path):
    files = {f"{name}.jpg": jpeg(mask(seed, (0, 3)), 98) for seed, name in enumerate("abcdefgh")}
    dusk = photo(1) // 6
    files |= {"dusk.jpg": jpeg(dusk, 95), "mailed.jpg": jpeg(shown(jpeg(dusk, 95)), 80)}
    found = verdicts(index, write(tmp_path / "images", files))
    assert (set(found), spare_among(found)) == ({"dusk.jpg", "mailed.jpg"}, {"mailed.jpg"})


def test_palette_indices_are_values_of_their_own(index, tmp_path):
    def indexed(labels, colours):
        image, file = Image.fromarray(labels), io.BytesIO()
        image.putpalette(colours)
        image.save(file, "PNG")
        return file.getvalue()

    labels = mask(0, (0, 1))
    one, other = indexed(labels, [0, 0, 0, 128, 0, 0]), indexed(2 * labels, [0, 0, 0, 0, 9, 0, 128, 0, 0])
    preview = np.asarray(Image.open(io.BytesIO(one)).convert("RGB"))
    found = verdicts(
        index, write(tmp_path / "images", {"rgb.png": preview, "one.png": one, "other.png": other})
    )
    assert (len(found), spare_among(found)) == (3, {"rgb.png"})


def test_files_with_one_compressed_picture_are_not_decoded_in_full(index, tmp_path, monkeypatch):
    data, sides, load = jpeg(photo(1, 1600, 1200)), [], ImageFile.ImageFile.load
    turned = with_segment(data, 0xE1, exif(Orientation=3).tobytes())
    index.add(write(tmp_path / "images", {"a.jpg": data, "b.jpg": data + bytes(9)}), "cld", workers=1)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda self: sides.append(self.width) or load(self))
    assert (spare_among(verdicts(index, tmp_path / "images")), max(sides)) == ({"b.jpg"}, 800)
    assert not verdicts(index, write(tmp_path / "images", {"c.jpg": turned}))["c.jpg"].spare


@pytest.mark.parametrize("size", [(120, 80), (97, 31), (239, 160), (1, 1)])
def test_reductions_agree_with_pillow_and_opencv(size):
    plane = photo(1)[..., 0].copy()
    expected = Image.fromarray(plane.astype(np.float32)).resize(size, Image.Resampling.LANCZOS)
    assert lanczos(plane, *size) == pytest.approx(np.asarray(expected), abs=0.01)
    rows = np.unique([0, size[1] // 2, size[1] - 1])
    averaged = cv2.resize(plane, (240, size[1]), interpolation=cv2.INTER_AREA)[rows]
    assert averaged_rows(plane, size[1], rows) == pytest.approx(averaged, abs=1)


@needs_shared
@pytest.mark.parametrize(
    ("case", "stays", "spare"),
    [
        ("holds-more", r"/b[^/]*$|new/", 10),
        ("motion-trailer", "^motion/", 3),
        ("takeout-names", "^takeout/", 5),
        ("live-hevc-name", "^(icloud|takeout)/", 2),
        ("masks", "", 0),
    ],
)
def test_the_shared_cases(index, tmp_path, case, stays, spare):
    top = SHARED / "data" / "cases" / case
    names = sorted(
        (str(path.relative_to(top)) for path in top.rglob("*.*")),
        key=lambda name: bool(re.search(stays, name)),
    )
    found = verdicts(index, write(tmp_path / "images", {name: (top / name).read_bytes() for name in names}))
    assert (len(found), len(spare_among(found))) == (2 * spare, spare)
    assert not any(re.search(stays, name) for name in spare_among(found))
