"""Forms, screens, captions and bursts are not copies of each other; their own copies are still found."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import SHARED, needs_shared
from PIL import Image
from test_duplicates import photo
from test_duplicates_spare import jpeg, shown, write

pytestmark = pytest.mark.usefixtures("inline_indexing")

CASES = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "duplicates_cases.py"))


def grouped(index, folder):
    index.add(folder, "cld", workers=1)
    return [[(Path(copy.path).stem, copy.spare) for copy in group.copies] for group in index.duplicates()]


@pytest.mark.parametrize(("seed", "saving"), [(0, "PNG"), (1, "JPEG 60")])
@pytest.mark.parametrize("make", CASES["LOOKALIKES"], ids=lambda make: make.__name__)
def test_each_stays_apart_and_keeps_its_own_copy(index, tmp_path, make, seed, saving):
    ending, options = CASES["SAVINGS"][saving]
    images = make(np.random.default_rng(seed), photo(seed, 360, 240))[-4:]
    files = {f"{n}{ending}": CASES["encoded"](image, ending, **options) for n, image in enumerate(images)}
    files["copy.jpg"] = jpeg(shown(files[f"1{ending}"]), 90)
    assert grouped(index, write(tmp_path / "images", files)) == [[("1", False), ("copy", True)]]


def test_a_changed_digit_shows_in_a_reduced_page(index, tmp_path):
    one, other = CASES["pages"](np.random.default_rng(2), None)
    small = other.resize((827, 1169), Image.Resampling.BICUBIC)
    assert (
        grouped(index, write(tmp_path / "images", {"a.png": np.asarray(one), "b.jpg": jpeg(small, 80)})) == []
    )


def test_one_caption_is_a_version_however_often_it_is_saved(index, tmp_path):
    blank, captioned, *_ = map(np.asarray, CASES["captions"](np.random.default_rng(0), photo(1, 360, 240)))
    files = {"a.png": captioned, "b.jpg": jpeg(captioned), "blank.png": blank}
    assert grouped(index, write(tmp_path / "images", files)) == [
        [("blank", False), ("a", False), ("b", False)]
    ]


def test_copies_are_found_among_many_frames_of_one_scene(index, tmp_path):
    rng = np.random.default_rng(0)
    frames = ((photo(1, 120, 80) + rng.normal(0, 3, (80, 120, 3))).clip(0, 255) for _ in range(60))
    files = {f"{n}.jpg": jpeg(frame.astype(np.uint8)) for n, frame in enumerate(frames)}
    files["copy.png"] = shown(files["17.jpg"])
    assert grouped(index, write(tmp_path / "images", files)) == [[("17", False), ("copy", True)]]


def test_a_copy_is_found_among_many_filled_in_forms(index, tmp_path):
    rng = np.random.default_rng(0)
    blank = CASES["forms"](rng, None, 420)[0]
    forms = [CASES["write"](blank.copy(), (135, 57), CASES["words"](rng, 6), 8, "navy") for _ in range(30)]
    files = {f"{n}.png": np.asarray(form) for n, form in enumerate(forms)}
    files["copy.jpg"] = jpeg(files["17.png"])
    assert grouped(index, write(tmp_path / "images", files)) == [[("17", False), ("copy", True)]]


@needs_shared
@pytest.mark.parametrize("name", ["wallpapers", "chat", "captions", "burst", "pages", "../series/phantom-ct"])
def test_the_shared_lookalikes(index, name):
    assert grouped(index, SHARED / "data" / "cases" / name) == []


@needs_shared
def test_the_shared_time_zones(index):
    assert grouped(index, SHARED / "data" / "cases" / "time-zone") == [
        [(f"utc-{kind}-original", False), (f"utc-{kind}-copy", True)] for kind in ("halved", "recompressed")
    ]
