"""The catalogue of real files."""

import csv
from collections import defaultdict

import cv2
import numpy as np
from helpers import SHARED, needs_shared

from lookalike.errors import UnreadableImage
from lookalike.images import could_be_image, decode
from lookalike.images.metadata import xmp_fields

pytestmark = needs_shared
FORMATS = SHARED / "data" / "formats"


def rows(name):
    return list(csv.DictReader((FORMATS / name).read_text("utf-8").splitlines()))


def test_each_file_is_read_or_refused_as_its_manifest_says(capfd, caplog):
    for row in rows("manifest.csv"):
        data = (FORMATS / row["file"]).read_bytes()
        assert could_be_image("nameless", data[:512]), row
        try:
            pixels = decode(data).pixels
        except UnreadableImage as error:
            assert row["expected"] != "picture", row
            assert ("holds no picture (" in str(error)) == (row["expected"] == "no picture"), row
        else:
            assert row["expected"] != "no picture", row
            assert pixels.dtype == np.uint8 and pixels.shape[2] == 3 and max(pixels.shape) <= 512, row
    assert capfd.readouterr() == ("", "") and not caplog.records


def test_each_group_reads_as_one_picture():
    groups = defaultdict(list)
    for row in rows("same-picture.csv"):
        small = cv2.resize(decode(FORMATS / row["file"]).pixels, (32, 32), interpolation=cv2.INTER_AREA)
        groups[row["picture"]].append(small.astype(int))
        allowed = 12 if row["picture"] == "ct693" else 5  # one copy is very lossy, in a narrow window
        assert np.abs(small - groups[row["picture"]][0]).mean() < allowed, row
    assert all(len(pictures) > 1 and pictures[0].std() > 10 for pictures in groups.values())


def test_faint_16_bit_data_are_not_black():
    for name in "12in16bit.tif", "16bit.cropped.tif", "earthlab.tif":
        assert decode(FORMATS / "tiff" / name).pixels.max() > 128, name


def test_the_cases_that_used_to_go_wrong():
    cases = SHARED / "data" / "cases"
    hdr, plain = (decode(cases / "hdr" / name).pixels for name in ("300-pq.heic", "300.jpg"))
    assert np.abs(hdr.astype(int) - plain).mean() < 3
    for name in "damaged-exif/bad-make.jpg", "no-end-marker/whole-picture.jpg":
        assert decode(cases / name).pixels.shape == (256, 384, 3)
    assert decode(cases / "jpeg-xl/8bit-sRGB.jxl").pixels.shape == (384, 512, 3)
    assert decode(cases / "ultrasound/without-jfif").pixels[:5, :5].max() < 5
    assert decode(cases / "keywords/a.jpg").metadata["keywords"] == "sunset; Animals; Birds; heron; lakeside"
    assert xmp_fields((cases / "sidecars/short.xmp").read_bytes()) == {"keywords": "heron"}


def test_an_avif_is_cropped_before_it_is_turned():
    names = "kimono.crop.avif", "kimono.mirror-vertical.rotate270.crop.avif"
    plain, turned = (decode(FORMATS / "avif" / name).pixels for name in names)
    assert plain.shape == (330, 385, 3) and np.abs(plain.astype(int) - turned).mean() < 3
