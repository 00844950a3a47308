"""Copies are grouped and named; pictures that merely look alike are not."""

import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import SHARED, needs_shared, run, run_json, save, scene
from PIL import ExifTags, Image

import lookalike

pytestmark = pytest.mark.usefixtures("inline_indexing")


def photo(seed, width=240, height=160):
    """A scene with grain all over, as photographs have."""
    grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 60, (height, width)), (0, 0), 1.5)
    return (0.7 * scene(seed, width, height) + 35 + grain[..., None]).clip(0, 255).astype(np.uint8)


def written(pixels, words, corner=(20, 140), colour=(255, 255, 255)):
    return cv2.putText(pixels.copy(), words, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.7, colour, 2)


def groups_of(index, folder, pictures, method="classic"):
    """Saves the named pictures, each later than the one before, and gives {name: kind} for each group."""
    for age, (name, pixels) in enumerate(pictures.items()):
        path = save(
            folder / "images" / (name if "." in name else f"{name}.png"), np.ascontiguousarray(pixels)
        )
        os.utime(path, (1e9 + age, 1e9 + age))
    index.add(folder / "images", method)
    return [{Path(copy.path).stem: copy.kind for copy in group.copies} for group in index.duplicates()]


EDITS = {
    "stamped": lambda pixels: written(pixels, "SAMPLE"),
    "brightened": lambda pixels: cv2.convertScaleAbs(pixels, alpha=1.4),
    "framed": lambda pixels: np.pad(pixels, ((14, 14), (14, 14), (0, 0)), constant_values=255),
    "black-and-white": lambda pixels: cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY),
    "resized": lambda pixels: cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "cropped": lambda pixels: pixels[30:150, 50:225],
    "mirrored": np.fliplr,
    "turned": np.rot90,
    "cropped, mirrored": lambda pixels: np.fliplr(pixels[5:130, 20:200]),
}


@pytest.mark.parametrize("method", ["classic", "cedd + ehd"])
def test_every_edit_is_found_and_named(index, tmp_path, method):
    pictures = {"original": photo(1)} | {kind: edit(photo(1)) for kind, edit in EDITS.items()}
    pictures |= {"re-saved.jpg": photo(1)} | {f"other{seed}": photo(seed) for seed in range(2, 8)}
    expected = {"original": "best"} | {kind: kind for kind in (*EDITS, "re-saved")}
    assert groups_of(index, tmp_path, pictures, method) == [expected]


def test_the_best_copy_is_told_from_the_pixels_though_it_is_the_newest(index, tmp_path):
    kinds, pictures = list(EDITS)[:6], {}
    for seed, kind in enumerate(kinds):
        pictures |= {f"{seed} copy": EDITS[kind](photo(seed)), f"{seed} original": photo(seed)}
    pictures |= {"9 copy.jpg": photo(9), "9 original": photo(9)}
    expected = [
        {f"{n} original": "best", f"{n} copy": kind} for n, kind in (*enumerate(kinds), (9, "re-saved"))
    ]
    assert groups_of(index, tmp_path, pictures) == expected


def test_all_eight_turns_are_found(index, tmp_path):
    pictures = {f"other{seed}": photo(seed) for seed in range(8)}
    for turns in range(8):
        pictures[f"turn{turns}"] = np.rot90(np.fliplr(photo(turns)) if turns > 3 else photo(turns), turns)
    found = groups_of(index, tmp_path, pictures)
    assert [set(group) for group in found] == [{f"other{n}", f"turn{n}"} for n in range(8)]


def moving_subject():
    return [cv2.circle(photo(1), (x, 80), 12, (250, 240, 40), -1) for x in (60, 100)]


def moving_camera():
    return [photo(1, 280, 200)[y : y + 160, x : x + 240] for x, y in ((0, 0), (7, 4))]


def slices():
    volume = np.random.default_rng(0).normal(0, 300, (5, 160, 160))
    mask = cv2.circle(np.zeros((160, 160)), (80, 80), 70, 1, -1)
    planes = [cv2.GaussianBlur(volume[z : z + 4].mean(axis=0), (0, 0), 2) for z in (0, 1)]
    return [((plane + 120) * mask).clip(0, 255).astype(np.uint8) for plane in planes]


def invoices():
    form = np.full((300, 240, 3), 255, np.uint8)
    for line in range(7):
        form = written(form, f"Item {line} of the order", (10, 30 + 32 * line), (0, 0, 0))
    return [written(form, total, (120, 280), (0, 0, 0)) for total in ("417.20", "982.65")]


def colourways():
    shirts = np.full((2, 160, 240, 3), 240, np.uint8)
    shirts[0, 30:130, 60:150], shirts[1, 30:130, 60:150] = (200, 40, 40), (40, 40, 200)
    return shirts


def flat_colours():
    return [np.full((40, 60, 3), colour, np.uint8) for colour in (100, 115, (116, 92, 100))]


@pytest.mark.parametrize("make", [moving_subject, moving_camera, slices, invoices, colourways, flat_colours])
def test_lookalikes_are_not_copies(index, tmp_path, make):
    assert groups_of(index, tmp_path, {f"shot{n}": pixels for n, pixels in enumerate(make())}) == []


@pytest.mark.parametrize(("second", "groups"), [("01", 1), ("02", 0)])
def test_shots_from_a_tripod_are_told_apart_by_their_time(index, tmp_path, second, groups):
    for number, moment in enumerate(["01", second]):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2024:03:01 10:00:{moment}"
        save(tmp_path / "images" / f"{number}.jpg", photo(1), exif=exif, quality=80 + 10 * number)
    index.add(tmp_path / "images", "classic")
    assert len(index.duplicates()) == groups


def test_small_steps_do_not_chain_unlike_pictures(index, tmp_path):
    steps = {f"{n:02}": cv2.addWeighted(photo(1), 1 - n / 40, photo(2), n / 40, 0) for n in range(41)}
    spans = [np.ptp([int(name) for name in group]) for group in groups_of(index, tmp_path, steps)]
    assert spans and max(spans) < 12


def test_plain_and_tiny_pictures(index, tmp_path):
    ramp = np.dstack(
        [np.add.outer(np.arange(80), np.arange(120)), np.full((80, 120), 90), np.full((80, 120), 9)]
    )
    pictures = {
        "a": ramp.astype(np.uint8),
        "a half": ramp[::2, ::2].astype(np.uint8),
        "b": scene(1)[20:32, 30:42],
        "b again.bmp": scene(1)[20:32, 30:42],
        "c": np.full((1, 1, 3), 77, np.uint8),
        "c again.bmp": np.full((1, 1, 3), 77, np.uint8),
        "row": scene(2, 512, 64)[:1],
        "columns": scene(3, 64, 512)[:, :2],
    }
    found = sorted(sorted(group) for group in groups_of(index, tmp_path, pictures))
    assert found == [["a", "a half"], ["b", "b again"], ["c", "c again"]]


@pytest.fixture
def twins(index, tmp_path):
    """Three files with the same bytes, one of them in a folder of its own."""
    first = save(tmp_path / "images" / "a.png", photo(1))
    save(tmp_path / "images" / "far" / "other.png", photo(2))
    os.utime(first, (1e9, 1e9))
    paths = [first, *(Path(shutil.copy(first, first.parent / name)) for name in ("b.png", "far/c.png"))]
    index.add(first.parent, "classic")
    return paths


def test_identical_files_and_the_command_line(index, twins):
    before = [(path.read_bytes(), path.stat().st_mtime_ns) for path in twins]
    (group,) = run_json("duplicates", "--index", index.folder)
    assert (group["paths"], group["kind"], group["best"]) == (
        list(map(str, twins)),
        "identical",
        str(twins[0]),
    )
    facts = {
        "path": str(twins[1]),
        "kind": "identical",
        "width": 240,
        "height": 160,
        "bytes": len(before[0][0]),
    }
    assert facts.items() < group["copies"][1].items()
    done = run("duplicates", "--index", index.folder)
    assert "240 × 160" in done.stdout and "1 group, with 2 spare files" in done.stderr
    assert before == [(path.read_bytes(), path.stat().st_mtime_ns) for path in twins]


def test_files_that_are_gone_changed_or_offline_are_not_listed(index, twins):
    assert [len(group.copies) for group in index.duplicates(where="folder=far")] == [3]
    twins[0].unlink()
    assert [group.paths for group in index.duplicates()] == [[str(twins[1]), str(twins[2])]]
    save(twins[1], photo(3))
    assert index.duplicates() == []
    shutil.rmtree(twins[0].parent)
    assert index.duplicates() == []


def test_a_raw_file_and_its_jpeg_are_one_picture(index, tmp_path, monkeypatch):
    monkeypatch.setattr("lookalike.duplicates.inventory.is_raw_name", lambda name: name.endswith(".tif"))
    assert groups_of(index, tmp_path, {"shot.tif": photo(1), "shot.jpg": photo(1)}) == []
    found = groups_of(index, tmp_path, {"small": EDITS["resized"](photo(1))})
    assert found == [{"shot": "best", "small": "resized"}]


@needs_shared
def test_copies_of_a_camera_photograph(index, tmp_path):
    original = SHARED / "data" / "camera" / "FujiFilm FinePix F40fd.jpg"
    pixels = lookalike.read_image(original)
    height, width = pixels.shape[:2]
    (tmp_path / "images").mkdir()
    shutil.copy(original, tmp_path / "images" / "original.jpg")
    small = cv2.resize(pixels, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA)
    pictures = {"small.jpg": small, "part.jpg": pixels[height // 4 :, : 2 * width // 3]}
    assert groups_of(index, tmp_path, pictures) == [
        {"original": "best", "part": "cropped", "small": "resized"}
    ]
