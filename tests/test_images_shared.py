"""The catalogue of real files."""

import csv
from collections import defaultdict

import cv2
import numpy as np
from helpers import SHARED, needs_shared

from lookalike.errors import UnreadableImage
from lookalike.images import could_be_image, decode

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
