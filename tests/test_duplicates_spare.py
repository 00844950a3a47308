"""What may be deleted, which copy is the original, and what keeps files apart."""

import io
import os
import shutil
import struct
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from dicom_files import file as dicom
from helpers import save
from PIL import ExifTags, Image, PngImagePlugin
from pydicom import uid
from test_duplicates import EDITS, photo

from lookalike.images.identity import Shot

pytestmark = pytest.mark.usefixtures("inline_indexing")

TAGS = ExifTags.Base


def jpeg(pixels, quality=90, **options):
    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, "JPEG", quality=quality, **options)
    return file.getvalue()


def shown(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def exif(time=None, fraction=None, zone=None, place=None, **main):
    tags = Image.Exif()
    tags.update({TAGS[name]: value for name, value in main.items()})
    stated = {TAGS.DateTimeOriginal: time, TAGS.SubsecTimeOriginal: fraction, TAGS.OffsetTimeOriginal: zone}
    tags.get_ifd(ExifTags.IFD.Exif).update({tag: value for tag, value in stated.items() if value})
    if place:
        tags.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: place})
    return tags


def xmp(*keywords, more=""):
    words = "".join(f"<rdf:li>{word}</rdf:li>" for word in keywords)
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/" {more}>
        <dc:subject><rdf:Bag>{words}</rdf:Bag></dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>""".encode()


def with_iptc_keyword(data, word):
    record = b"\x1c\x02\x19" + struct.pack(">H", len(word)) + word
    block = b"Photoshop 3.0\0" + b"8BIM\x04\x04\0\0" + struct.pack(">I", len(record)) + record + b"\0"
    return data[:2] + b"\xff\xed" + struct.pack(">H", len(block) + 2) + block + data[2:]


def write(folder, files):
    """Bytes or pixels by name, each file later than the one before."""
    for age, (name, content) in enumerate(files.items()):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            save(path, np.ascontiguousarray(content))
        os.utime(path, (1e9 + age, 1e9 + age))
    return folder


@pytest.fixture
def found(index, tmp_path):
    """Indexes the files, and gives {name: copy} for each group, the best first."""

    def groups(files):
        index.add(write(tmp_path / "images", files), "classic", workers=1)
        return [{Path(copy.path).name: copy for copy in group.copies} for group in index.duplicates()]

    return groups


def spare(group):
    return {name for name, copy in group.items() if copy.spare}


def test_only_plain_copies_are_spare(found):
    original = jpeg(photo(1), 92)
    pixels = shown(original)
    versions = {f"{kind}.png": edit(pixels) for kind, edit in EDITS.items() if kind != "resized"}
    versions["contrast.png"] = cv2.convertScaleAbs(pixels, alpha=1.1, beta=-11)
    plain = {
        "mailed.jpg": jpeg(pixels, 45),
        "finer.jpg": jpeg(pixels, 98),
        "web.webp": pixels,
        "lossless.png": pixels,
        "small.jpg": jpeg(EDITS["resized"](pixels), 80),
    }
    (group,) = found(versions | plain | {"original.jpg": original, "twin.jpg": original})
    assert next(iter(group)) == "original.jpg" and set(group) == {
        *versions,
        *plain,
        "original.jpg",
        "twin.jpg",
    }
    assert spare(group) == {*plain, "twin.jpg"}
    assert all(
        copy.reason and copy.kept == (group["original.jpg"].id if copy.spare else None)
        for copy in group.values()
    )


def test_one_of_a_versions_identical_files_stays(found):
    crop = jpeg(EDITS["cropped"](photo(1)))
    (group,) = found({"whole.png": photo(1), "crop.jpg": crop, "again.jpg": crop})
    assert spare(group) == {"again.jpg"} and group["again.jpg"].kept == group["crop.jpg"].id


def small(seed=1, **options):
    return jpeg(EDITS["resized"](photo(seed)), **options)


def png(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", **options)
    return file.getvalue()


def png_of_16_bits(pixels):
    return cv2.imencode(".png", pixels[..., ::-1].astype("u2") * 257)[1].tobytes()


def with_a_prompt():
    texts = PngImagePlugin.PngInfo()
    texts.add_text("parameters", "a heron at dusk")
    return png(EDITS["resized"](photo(1)), pnginfo=texts)


HOLDINGS = {
    "keywords": lambda: small(xmp=xmp("heron")),
    "keywords ": lambda: with_iptc_keyword(small(), b"heron"),
    "keywords  ": lambda: small(exif=exif(XPKeywords="heron\0".encode("utf-16-le"))),
    "a rating": lambda: small(xmp=xmp(more='xmp:Rating="4"')),
    "a caption": lambda: small(exif=exif(ImageDescription="Granny, 1961")),
    "a caption ": lambda: small(comment="Granny, 1961"),
    "other metadata": lambda: small(xmp=xmp(more='xmp:Label="Red"')),
    "other metadata ": with_a_prompt,
    "a GPS position": lambda: small(exif=exif(place=(51.0, 30.0, 2.0))),
    "a capture time": lambda: small(exif=exif("2024:03:01 10:00:00")),
    "camera data": lambda: small(exif=exif(Make="Acme")),
    "a clip": lambda: small() + b"\0\0\0\x18ftypmp42" + bytes(range(1, 200)),
    "transparency": lambda: png(np.dstack([EDITS["resized"](photo(1)), np.full((80, 120), 254, np.uint8)])),
    "extra bit depth": lambda: png_of_16_bits(EDITS["resized"](photo(1))),
}


def test_a_copy_that_holds_more_is_not_spare(found):
    copies = {f"{number}.jpg": make() for number, make in enumerate(HOLDINGS.values())}
    bookkeeping = small(exif=exif(Software="Editor"), xmp=xmp(more='xmp:Rating="0" xmp:CreatorTool="Editor"'))
    (group,) = found({"best.png": photo(1), "plain.jpg": bookkeeping} | copies)
    assert spare(group) == {"plain.jpg"}
    reasons = [f"has {label.strip()} that the best lacks" for label in HOLDINGS]
    assert [group[name].reason for name in copies] == reasons


def test_words_count_wherever_they_are_written_and_as_they_are_now(found, index, tmp_path):
    best, copy = jpeg(photo(1), xmp=xmp("Heron")), with_iptc_keyword(small(), b"heron")
    (group,) = found({"a.jpg": best, "b.jpg": copy, "b.xmp": xmp("heron"), "c.jpg": best})
    assert spare(group) == {"b.jpg", "c.jpg"}
    write(tmp_path / "images", {"b.jpg.XMP": xmp("dusk")})
    assert [copy.spare for copy in index.duplicates()[0].copies] == [False, True, False]
    write(tmp_path / "images", {"c.xmp": xmp("dusk")})
    (now,) = index.duplicates()
    assert [(Path(copy.path).name, copy.spare) for copy in now.copies] == [
        ("c.jpg", False),
        ("a.jpg", True),
        ("b.jpg", True),
    ]
    write(tmp_path / "images", {"a.xmp": b"<not closed"})
    assert not any(
        copy.spare for copy in index.duplicates()[0].copies if copy.path.endswith(("a.jpg", "c.jpg"))
    )


def test_a_copy_with_a_clip_or_raw_file_beside_it_is_not_spare(found):
    files = {
        "a.png": photo(1),
        "b.jpg": small(),
        "b.MOV": b"clip",
        "c.jpg": small(quality=80),
        "c.CR2": b"sensor",
    }
    (group,) = found(files)
    assert [copy.reason for copy in group.values()][1:] == [
        f"has {name} beside it, which the best lacks" for name in ("b.MOV", "c.CR2")
    ]


def test_the_original_is_best_though_it_is_newer_and_smaller(found):
    camera, heic = exif("2024:03:01 10:00:00", Make="Acme", Model="One"), io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(photo(1))).save(heic, quality=60, exif=camera.tobytes())
    originals = {
        "1.heic": heic.getvalue(),
        "2.jpg": jpeg(photo(2), 80, exif=camera),
        "3.png": photo(3),
        "4.jpg": jpeg(photo(4), 70),
    }
    exports = {
        "1 export.jpg": jpeg(np.asarray(pillow_heif.open_heif(heic)), 97),
        "2 export.png": shown(originals["2.jpg"]),
        "3 enlarged.jpg": jpeg(cv2.GaussianBlur(cv2.resize(photo(3), (600, 400)), (0, 0), 2)),
        "4 saved again.jpg": jpeg(shown(originals["4.jpg"]), 95),
    }
    groups = found(exports | originals)
    assert [list(group) for group in groups] == [list(pair) for pair in zip(originals, exports, strict=True)]
    assert [next(iter(group.values())).reason for group in groups] == [
        "has the camera's data",
        "has the camera's data",
        "the original; a larger copy adds no detail",
        "the others were saved from it",
    ]


def test_a_camera_file_beats_a_slightly_larger_export(found):
    original = jpeg(photo(1), 95, exif=exif(Make="Acme"))
    export = jpeg(cv2.resize(shown(original), (288, 192), interpolation=cv2.INTER_LANCZOS4), 95)
    (group,) = found({"export.jpg": export, "original.jpg": original})
    assert list(group) == ["original.jpg", "export.jpg"] and not spare(group)


def test_a_finer_copy_is_not_given_up_for_one_with_the_cameras_data(found):
    (group,) = found(
        {"coarse.jpg": jpeg(photo(1), 40, exif=exif(Make="Acme")), "fine.jpg": jpeg(photo(1), 95)}
    )
    assert not spare(group)


@pytest.mark.parametrize(
    ("one", "other", "apart"),
    [
        (Shot(50_000, 0.1), Shot(50_000, 0.3), True),
        (Shot(50_000, 0.1), Shot(50_000), False),
        (Shot(50_000, None, 7200), Shot(42_800, None, 0), False),
        (Shot(50_000, None, 7200), Shot(50_000, None, 0), False),
        (Shot(50_000, None, 7200), Shot(42_800, None, 7200), True),
        (Shot(50_000, None, 7200), Shot(42_800), False),
        (Shot(50_000, None, 7200), Shot(136_400), True),
        (Shot(50_000), Shot(42_800), True),
        (Shot(50_000), Shot(), False),
    ],
)
def test_times_are_instants(one, other, apart):
    assert one.is_apart_from(other) == other.is_apart_from(one) == apart


def test_times_in_files(found):
    noon, two = "2024:06:01 12:00:00", "2024:06:01 14:00:00"
    files = {f"burst{n}.jpg": jpeg(photo(1), exif=exif(noon, f"{n}0")) for n in (1, 3)}
    files |= {
        "zone.jpg": jpeg(photo(2), exif=exif(two, "5", "+02:00")),
        "utc.jpg": small(2, exif=exif(noon, "50", "+00:00")),
    }
    (group,) = found(files)
    assert list(group) == ["zone.jpg", "utc.jpg"] and spare(group) == {"utc.jpg"}


def test_a_file_without_a_date_does_not_join_the_shots_of_four_days(found):
    days = {f"day{n}.jpg": jpeg(photo(1), 80 + n, exif=exif(f"2024:06:0{n} 12:00:00")) for n in range(1, 5)}
    groups = found(days | {"undated.png": cv2.resize(photo(1), (480, 320))} | {"bare.png": photo(1)})
    assert groups and all(len(group.keys() & days.keys()) <= 1 for group in groups)


def test_a_reduced_frame_goes_with_its_own_original(found):
    rng = np.random.default_rng(0)
    frames = [(photo(1) + rng.normal(0, 3, (160, 240, 3))).clip(0, 255).astype(np.uint8) for _ in range(3)]
    files = {f"{n}.jpg": jpeg(frame, 95) for n, frame in enumerate(frames)}
    (group,) = found(files | {"small.png": EDITS["resized"](shown(files["1.jpg"]))})
    assert list(group) == ["1.jpg", "small.png"]


def pages(*seeds, kind="TIFF", **options):
    first, *others = (Image.fromarray(photo(seed)) for seed in seeds)
    file = io.BytesIO()
    first.save(file, kind, save_all=True, append_images=others, **options)
    return file.getvalue()


def test_every_page_and_frame_must_match(found):
    files = {
        "a.tif": pages(1, 2, 3),
        "packed.tif": pages(1, 2, 3, compression="tiff_lzw"),
        "other.tif": pages(1, 2, 4),
    }
    files |= {"short.tif": pages(1, 2), "still.png": photo(1), "moving.png": pages(1, 5, kind="PNG")}
    (group,) = found(files)
    assert list(group) == ["a.tif", "packed.tif"] and spare(group) == {"packed.tif"}


def test_pictures_that_differ_where_it_does_not_show_are_not_copies(found):
    logos = {f"{n}.png": np.dstack([np.full((160, 240, 3), 255, np.uint8), photo(n)[..., 0]]) for n in (1, 2)}
    deep = photo(3)[..., 0].astype(np.uint16) * 257
    assert found(logos | {"a.png": deep, "b.png": deep + (photo(4)[..., 0] > 128)}) == []


def test_dicom_is_compared_by_instance_and_stored_values(found):
    values = photo(1)[..., 0].astype(np.uint16) * 8
    hidden = values.copy()
    hidden[values > 1500] += 1  # beyond the window

    def instance(frame, number, **fields):
        return dicom(frame, SOPInstanceUID=f"1.2.3.{number}", WindowCenter=700, WindowWidth=1000, **fields)

    files = {
        "a.dcm": instance(values, 1, PatientID="7"),
        "implicit.dcm": instance(values, 1, PatientID="7", syntax=uid.ImplicitVRLittleEndian),
        "relabelled.dcm": instance(values, 1, PatientID="8"),
        "other values.dcm": instance(hidden, 1, PatientID="7"),
        "other instance.dcm": instance(values, 2, PatientID="7"),
    }
    assert (hidden != values).any()
    (group,) = found(files)
    assert set(group) == {"a.dcm", "implicit.dcm", "relabelled.dcm"} and spare(group) == {"implicit.dcm"}


def test_offline_and_changed_files_are_counted(index, tmp_path, caplog):
    for name in ("here", "away"):
        index.add(write(tmp_path / name, {f"{n}.png": photo(n) for n in range(3)}), "classic", workers=1)
    shutil.rmtree(tmp_path / "away")
    (tmp_path / "here" / "0.png").unlink()
    save(tmp_path / "here" / "1.png", photo(9))
    groups = index.duplicates()
    assert (groups, groups.unchecked) == ([], 4)
    assert (
        groups.notes
        == caplog.messages[-2:]
        == [
            "Could not check 3 files that are offline; connect their folders.",
            "Could not check 1 file that is changed since indexing; run `lookalike index`.",
        ]
    )


def test_where_chooses_groups_not_files(index, tmp_path):
    files = {"train/a.png": photo(1), "test/a.jpg": small(), "train/b.png": photo(2), "train/c.jpg": small(2)}
    index.add(write(tmp_path / "images", files), "classic", workers=1)
    (group,) = index.duplicates(where="folder=test")
    assert group.paths == [str(tmp_path / "images" / name) for name in ("train/a.png", "test/a.jpg")]


def test_files_without_numbers_are_told_apart_by_their_paths(found, index, monkeypatch):
    real = os.stat

    class Unnumbered:
        st_ino = 0

        def __init__(self, *arguments, **options):
            self.status = real(*arguments, **options)

        def __getattr__(self, name):
            return getattr(self.status, name)

    found({"a.jpg": small(), "b.jpg": small()})
    monkeypatch.setattr(os, "stat", Unnumbered)
    assert [len(group.copies) for group in index.duplicates()] == [2]
