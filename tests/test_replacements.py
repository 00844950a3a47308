"""Table values and corrections pass only to a verified copy of their picture."""

import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
from dicom_files import file as dicom_file
from helpers import burst, save, save_frames, scene
from PIL import Image, ImageEnhance, ImageOps

from lookalike.catalogue import sole_writer
from lookalike.metadata.tables.extending import extend_table

pytestmark = pytest.mark.usefixtures("inline_indexing")

PHOTO = scene(1, 360, 240)


def sql(index, statement):
    with closing(sqlite3.connect(index.folder / "catalogue.sqlite")) as database, database:
        return database.execute(statement).fetchall()


def describe(index, path, method="classic"):
    (table := path.parent.parent / "table.csv").write_text(f"file,diagnosis\n{path.name},cyst\n")
    index.add(path.parent, method, metadata=table)


def is_kept(index):
    assert index.add().updated == 1
    return "diagnosis" in index.browse()[0].metadata


def dated(date):
    tags = Image.Exif()
    tags.get_ifd(0x8769)[0x9003] = date
    return tags


EDITS = {
    "re-saved": lambda image: image,
    "halved": lambda image: image.resize((180, 120)),
    "enlarged": lambda image: image.resize((900, 600)),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "gamma": lambda image: image.point(lambda level: 255 * (level / 255) ** 0.8),
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.rotate(90, expand=True),
    "grey": lambda image: image.convert("L"),
}


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_keeps_its_values(index, tmp_path, name, edit):
    describe(index, path := save(tmp_path / "images" / name, PHOTO, quality=95), "cld")
    with Image.open(path) as image:
        EDITS[edit](image.copy()).save(path, quality=85, compress_level=1)
    assert is_kept(index)


def form(name):
    page = np.full((700, 500, 3), 255, np.uint8)
    for line, text in enumerate(["Referral", f"Patient {name}", *["Finding: none"] * 8]):
        cv2.putText(
            page, text, (30, 60 + 60 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 1, cv2.LINE_AA
        )
    return page


def ct_slice(radius):
    pixels = np.zeros((256, 256, 3), np.uint8)
    cv2.circle(pixels, (128, 128), 100, (110,) * 3, -1)
    cv2.circle(pixels, (100, 120), radius, (135,) * 3, -1)
    return pixels


def mask(width, label=1):
    pixels = np.zeros((200, 300), np.uint8)
    pixels[50:150, 80 : 80 + width] = label
    return pixels


DIFFERENT = {
    "of its class": (scene(1, 360, 240, kind=1), scene(2, 360, 240, kind=1)),
    "in other colours": (
        PHOTO,
        cv2.cvtColor(cv2.cvtColor(PHOTO, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB),
    ),
    "form": (form("1041"), form("1047")),
    "slice": (ct_slice(12), ct_slice(13)),
    "mask": (mask(100), mask(102)),
    "mask of another class": (mask(100), mask(100, 2)),
    "bright mask of another class": (mask(100, 100), mask(100, 120)),
}


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("kind", DIFFERENT)
@pytest.mark.parametrize("older", [False, True])
def test_another_picture_gets_nothing(index, tmp_path, name, kind, older):
    first, second = DIFFERENT[kind]
    describe(index, path := save(tmp_path / "images" / name, first, quality=90))
    if older:
        sql(index, "DELETE FROM miniatures")
    save(path, second, quality=90)
    assert not is_kept(index)


def test_a_shot_of_the_same_second_gets_nothing(index, tmp_path):
    first, second, _ = sorted(burst(tmp_path / "card").iterdir())
    (tmp_path / "images").mkdir()
    describe(index, first := first.rename(tmp_path / "images/a.jpg"))
    second.replace(first)
    assert not is_kept(index)


@pytest.mark.parametrize("noise", [0, 2])
def test_another_date_is_believed_only_of_equal_pixels(index, tmp_path, noise):
    describe(index, path := save(tmp_path / "images/a.jpg", PHOTO, exif=dated("2024:04:01 10:00:00")))
    later = (PHOTO + np.random.default_rng(0).normal(0, noise, PHOTO.shape)).round().clip(0, 255)
    save(path, later.astype(np.uint8), exif=dated("2024:04:01 11:00:00"))
    assert is_kept(index) == (not noise)


@pytest.mark.parametrize(("radius", "kept"), [(12, True), (13, False)])
def test_an_anonymised_slice_keeps_its_values_and_the_next_gets_none(index, tmp_path, radius, kept):
    (path := tmp_path / "images/IM1").parent.mkdir()
    path.write_bytes(dicom_file(ct_slice(12)[..., 0].copy(), SeriesInstanceUID="1.2.3"))
    describe(index, path)
    path.write_bytes(dicom_file(ct_slice(radius)[..., 0].copy(), SeriesInstanceUID="1.2.4"))
    assert is_kept(index) == kept


@pytest.mark.parametrize(("last", "kept"), [(3, True), (4, False)])
def test_every_page_must_be_the_same(index, tmp_path, last, kept):
    describe(index, path := save_frames(tmp_path / "images/a.tif", [PHOTO, scene(2), scene(3)]))
    path.write_bytes(save_frames(path, [PHOTO, scene(2), scene(last)]).read_bytes() + b"tag")
    assert is_kept(index) == kept


@pytest.mark.parametrize(("method", "kept"), [("classic", True), ("cld", False)])
def test_with_no_miniature_only_equal_and_fine_vectors_are_proof(index, tmp_path, method, kept):
    describe(index, path := save(tmp_path / "images/a.png", PHOTO), method)
    sql(index, "DELETE FROM miniatures")
    save(path, PHOTO, compress_level=1)
    assert is_kept(index) == kept


@pytest.mark.parametrize("how", ["a later table", "a correction", "a run after an upgrade"])
def test_a_miniature_is_made_when_a_picture_comes_to_need_one(index, tmp_path, how):
    path = save(tmp_path / "images/a.jpg", PHOTO)
    index.add(save(tmp_path / "images/b.jpg", scene(2)).parent, "cld")
    assert not sql(index, "SELECT * FROM miniatures")
    if how == "a correction":
        index.correct(index.browse()[0].id, "cyst")
    else:
        describe(index, path, "cld")
    if how == "a run after an upgrade":
        sql(index, "DELETE FROM miniatures")
        index.add()
    assert len(sql(index, "SELECT * FROM miniatures")) == 1
    save(path, PHOTO, quality=90)
    index.add()
    assert "cyst" in index.browse()[0].metadata.values()


def test_a_run_with_a_table_decodes_each_picture_once(index, tmp_path, monkeypatch):
    monkeypatch.setattr("lookalike.indexing.overwrites.decode", lambda *_, **__: pytest.fail("decoded again"))
    save(tmp_path / "images/b.jpg", scene(2))
    describe(index, save(tmp_path / "images/a.jpg", PHOTO))
    assert len(sql(index, "SELECT * FROM miniatures")) == 1


@pytest.mark.parametrize("how", ["removed", "pruned", "replaced", "table removed"])
def test_a_miniature_is_erased_with_its_picture_or_its_values(index, tmp_path, how):
    save(tmp_path / "images/b.jpg", scene(2))
    describe(index, path := save(tmp_path / "images/a.jpg", PHOTO))
    [(miniature,)] = sql(index, "SELECT data FROM miniatures")
    if how.endswith("removed"):
        index.remove(path if how == "removed" else tmp_path / "table.csv")
    else:
        path.unlink() if how == "pruned" else save(path, scene(3))
        index.add(prune=how == "pruned")
    index.close()
    assert not any(miniature[1000:1100] in file.read_bytes() for file in index.folder.glob("catalogue*"))


@pytest.mark.parametrize("fate", ["renamed", "pruned", "replaced"])
@pytest.mark.parametrize("arrives", ["before", "after"])
def test_a_row_describes_one_picture_while_a_folder_is_watched(index, tmp_path, fate, arrives):
    def labels_after_a_run():
        index.add(prune=True)
        with sole_writer(index.folder) as catalogue:
            extend_table(catalogue, str(table), range(100))
        return {hit.path.removeprefix(f"{images}/"): hit.metadata.get("label") for hit in index.browse()}

    images, table = save(tmp_path / "images/case/b.png", scene(2)).parents[1], tmp_path / "table.csv"
    table.write_text("file,label\na.png,cyst\ncase,cyst\nlate.png,cyst\n")
    if arrives == "before":
        save(images / "a.png", scene(1))
    index.add(images, "cld", metadata=table)
    save(images / "a.png", scene(1))
    assert labels_after_a_run()["a.png"] == "cyst"
    if fate != "replaced":
        (images / "a.png").rename((images if fate == "renamed" else tmp_path) / "moved.png")
        labels_after_a_run()
    for seed, name in enumerate(["a.png", "late.png", "case/c.png"]):
        save(images / name, scene(10 + seed))
    labels = labels_after_a_run()
    assert [labels[name] for name in ("a.png", "late.png", "case/c.png")] == [None, "cyst", "cyst"]
