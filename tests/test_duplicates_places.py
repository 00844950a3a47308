"""A file stays if anything depends on it, and a copy is given up only for one that will stay."""

import json
import os
import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import pytest
from helpers import run, run_json
from test_duplicates import photo
from test_duplicates_moving import tree
from test_duplicates_parts import mask, spare_among, verdicts
from test_duplicates_spare import jpeg, small, write, xmp
from videos import encoded, shots

import lookalike

pytestmark = pytest.mark.usefixtures("inline_indexing")

A, B = jpeg(photo(1)), jpeg(photo(2))
LONG = "Screenshot_20210605-183000_Some Gallery Program Name"


@pytest.fixture
def home(tmp_path):
    return tmp_path / "top" / "home"


@pytest.mark.parametrize(
    ("picture", "companion"),
    [
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a.jpg", "a.jpg.supplemental-me.json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a(1).jpg", "a.jpg(1).json"),
        (f"{LONG}.jpg", f"{LONG[:46]}.json"),
        ("IMG_1.jpg", "IMG_1_HEVC.MOV"),
        ("IMG_1.jpg", "IMG_O1.AAE"),
        ("PXL_2.MP.jpg", "PXL_2.MP"),
        ("x.jpg", "x_01.jpg.xmp"),
        ("x.jpg", "x.jpg.pp3"),
        ("x.jpg", "x.gt.txt"),
        ("x.jpg", "x_keypoints.json"),
        ("IM0001", "IM0001.json"),
    ],
)
def test_a_companion_under_any_usual_name_keeps_its_picture_and_goes_with_it(index, home, picture, companion):
    files = {"album/p.jpg": A, f"one/{picture}": A, f"one/{companion}": b"own", "one/a.jpg": B}
    files |= {f"one/{picture}": A, f"other/{picture}": A, f"other/{companion}": b"others"}
    assert spare_among(verdicts(index, write(home, files))) == {"album/p.jpg"}
    assert [each.status for each in index.lookup(home / "other" / picture)] == ["edited"]
    write(home, {f"twin/{picture}": A, f"twin/{companion}": b"own"})
    index.add(workers=1)
    moved = {Path(each.path) for each in index.duplicates(move_to=home.with_name("away")).moves.moved}
    assert len(moved) == 3 and {path.name for path in moved} == {"p.jpg", picture, companion}


def test_a_numbered_sidecar_is_not_its_namesakes(index, home):
    files = {"album/p.jpg": A, "t/a.jpg": A, "t/a(1).jpg": B, "t/a.jpg(1).json": b"{}", "t/ab.txt": b""}
    assert spare_among(verdicts(index, write(home, files))) == {"t/a.jpg"}


@pytest.mark.parametrize(("still", "clip"), [("IMG_1.jpg", "IMG_1_HEVC.MOV"), ("PXL_2.MP.jpg", "PXL_2.MP")])
def test_a_still_and_its_clip_are_one_hit(index, home, still, clip):
    index.add(write(home, {still: A, clip: encoded(shots([1], 25))}), "cld", workers=1)
    assert (len(index), [(hit.path, hit.clip) for hit in index.search(photo(1))]) == (
        2,
        [(str(home / still), str(home / clip))],
    )


COCO = json.dumps({"images": [{"file_name": "a.jpg"}, {"file_name": "train/b.jpg"}]}).encode()


@pytest.mark.parametrize(
    ("folder", "label"),
    [
        ("images", "labels/{}.txt"),
        ("images/train", "labels/train/{}.txt"),
        ("train/images", "train/labels/{}.txt"),
        ("JPEGImages", "Annotations/{}.xml"),
        ("JPEGImages", "SegmentationClass/{}.png"),
        ("images", "annotations/trimaps/{}.png"),
        ("train", "train_masks/{}_mask.gif"),
        ("scans", "ocr/{}.txt"),
        ("cells", "cells/{}_mask.png"),
        ("train2017", "annotations/instances.json"),
        ("train", "train/_annotations.coco.json"),
    ],
)
def test_a_labelled_picture_stays_and_so_does_its_mask(index, home, folder, label):
    content = COCO if label.endswith("json") else mask(0, (0, 1)) if label[-3:] in ("png", "gif") else b"0"
    files = {f"{folder}/{name}.jpg": A for name in ("loose", "a", "b")}
    files |= {label.format(name): content for name in "ab"}
    write(home, files)
    # The labels need not be indexed.
    assert spare_among(verdicts(index, home / folder)) == {"loose.jpg"}
    assert spare_among(verdicts(index, home)) == {f"{folder}/loose.jpg"}


def test_a_backup_with_the_same_names_is_no_label(index, home):
    files = {"photos/a.jpg": A, "photos/a.txt": b"notes", "backup/a.jpg": A, "labels/b.txt": b""}
    assert spare_among(verdicts(index, write(home, files))) == {"backup/a.jpg"}


def test_a_yolo_set_and_a_takeout_export_are_cleared_and_come_back(index, home, tmp_path):
    files = {"loose/a.jpg": A, "loose/b.jpg": small(2), "yolo/images/train/stray.jpg": A}
    for name in "train/a", "val/a":
        files |= {f"yolo/images/{name}.jpg": A, f"yolo/labels/{name}.txt": b"0 .5 .5 .2 .2"}
    for album, words in ("2021", b"{}"), ("Trip", b"{}"), ("Best", b'{"description": "Rome"}'):
        files |= {
            f"Takeout/{album}/b(1).jpg": B,
            f"Takeout/{album}/b.jpg.supplemental-metadata(1).json": words,
        }
    index.add(write(home, files), "cld", workers=1)
    where = "--index", index.folder
    done = run("duplicates", "--move-to", tmp_path / "away", *where)
    assert files.keys() - tree(home).keys() == {
        "loose/a.jpg",
        "loose/b.jpg",
        "yolo/images/train/stray.jpg",
        "Takeout/Trip/b(1).jpg",
        "Takeout/Trip/b.jpg.supplemental-metadata(1).json",
    }
    assert f"2 files from {home / 'loose'}\n" in done.stderr
    assert run_json("undo", *where)["folders"][str(home / "yolo/images/train")] == 1
    assert (tree(home), os.listdir(tmp_path / "away")) == (files, [])


def tag(path, name, value):
    try:
        os.setxattr(path, name, value)
    except (OSError, AttributeError):
        pytest.skip("this file system has no extended attributes")


def apple_double(name, value):
    entry = name + b"\0"
    table = struct.pack(">IIHB", 120 + (14 + len(entry)) // 4 * 4, len(value), 0, len(entry)) + entry
    header = struct.pack(">II16sH6I", 0x51607, 0x20000, b"Mac OS X", 2, 9, 50, 0, 2, 0, 0) + bytes(34)
    return header + b"ATTR" + bytes(30) + b"\0\1" + table + bytes(-len(table) % 4) + value


def test_tags_in_extended_attributes_count(index, home):
    files = {
        f"{name}.jpg": A for name in ("plain", "red", "blue", "red too", "downloaded", "finder", "opened")
    }
    files["._finder.jpg"] = apple_double(b"com.apple.metadata:_kMDItemUserTags", b"Green")
    files["._opened.jpg"] = apple_double(b"com.apple.lastuseddate#PS", b"today")
    write(home, files)
    for name, value in ("red", b"red"), ("blue", b"blue"), ("red too", b"red"):
        tag(home / f"{name}.jpg", "user.xdg.tags", value)
    tag(home / "downloaded.jpg", "user.com.apple.quarantine", b"0081")
    assert spare_among(verdicts(index, home)) == {"plain.jpg", "red too.jpg", "downloaded.jpg", "opened.jpg"}
    assert [each.status for each in index.lookup([home / "blue.jpg", home / "plain.jpg"])] == [
        "edited",
        "copy",
    ]


def test_a_file_that_a_link_points_to_stays_even_if_it_is_chosen(index, home, tmp_path):
    write(home, {"first.jpg": A, "one.jpg": A, "other.jpg": A, "best of/readme": b""})
    for name in "one", "other":
        (home / f"best of/{name}.jpg").symlink_to(f"../{name}.jpg")
    assert spare_among(verdicts(index, home)) == {"first.jpg"}
    moves = index.duplicates(move_to=tmp_path / "away", choices={home / "other.jpg": home / "one.jpg"}).moves
    assert (moves.moved, "the link" in moves.left[0].reason) == ([], True)


@pytest.mark.parametrize(
    "inside",
    [
        "Photos Library.photoslibrary/originals/A",
        "Old.aplibrary/Masters/2012",
        "Lightroom Library.lrlibrary/originals",
        "Catalog/2020",
        "Elsewhere",
    ],
)
def test_an_applications_library_is_left_whole(index, home, inside):
    write(home, {"loose.jpg": A, f"{inside}/a.jpg": A, f"{inside}/b.jpg": A, "Catalog/c.lrcat": b""})
    with closing(sqlite3.connect(home / "Catalog/c.lrcat")) as database:
        database.executescript(
            f"""CREATE TABLE AgLibraryRootFolder AS SELECT 1 AS id_local, '{home}/' AS absolutePath;
            CREATE TABLE AgLibraryFolder AS SELECT 2 AS id_local, 1 AS rootFolder, 'Elsewhere/' AS pathFromRoot;
            CREATE TABLE AgLibraryFile (folder, baseName, extension);
            INSERT INTO AgLibraryFile VALUES (2, 'a', 'jpg'), (2, 'b', 'jpg');"""
        )
    assert spare_among(verdicts(index, home)) == {"loose.jpg"}


def frames(name, held=(3, 4)):
    """A ball crosses a scene, and stands still for a moment."""
    pictures = [photo(1).copy() for _ in range(8)]
    for number, pixels in enumerate(pictures):
        x = 25 * (held[0] if number in held else number)
        pixels[60:90, x : x + 30] = 255
    return {name.format(number + 1): jpeg(pixels) for number, pixels in enumerate(pictures)}


@pytest.mark.parametrize("name", ["shot/{:04}.jpg", "shot/walk{}0.jpg", "shot/frame_{}.jpg"])
def test_a_sequence_of_frames_goes_whole_or_not_at_all(index, home, name):
    sequence = frames(name)
    files = {"poster.jpg": sequence[name.format(2)]} | sequence
    assert spare_among(verdicts(index, write(home, files))) == {"poster.jpg"}
    shutil.copytree(home / "shot", home / "backup", copy_function=shutil.copy)
    assert spare_among(verdicts(index, home)) == {"poster.jpg", *frames(name.replace("shot", "backup"))}


def test_numbered_photos_and_numbered_copies_are_no_sequence(index, home):
    files = {f"IMG_{number:04}.jpg": jpeg(photo(number)) for number in range(1, 9)} | {"IMG_0009.jpg": A}
    copies = {name.format(number): B for name in ("copy{}.jpg", "b ({}).jpg") for number in range(1, 6)}
    assert spare_among(verdicts(index, write(home, files | copies))) == {"IMG_0009.jpg", *copies}


def test_a_copy_whose_label_differs_stays(index, home, tmp_path):
    write(home, {f"{name}.jpg": A for name in "abcde"})
    (tmp_path / "table.csv").write_text(
        "file,finding\na.jpg,\nb.jpg,cyst\nc.jpg,tumour\nd.jpg,Cyst\ne.jpg,cyst\n"
    )
    index.add(home, "cld", metadata=tmp_path / "table.csv", workers=1)
    index.correct(index.browse(paths=home / "e.jpg")[0].id, "abscess", labels="finding")
    found = verdicts(index, home)
    assert (spare_among(found), found["c.jpg"].reason) == (
        {"b.jpg", "d.jpg"},
        "has another finding than the best",
    )


def test_folders_are_labels_where_they_are_known_to_be(index, home):
    files = {"train/cats/a.jpg": A, "train/dogs/b.jpg": A, "test/cats/c.jpg": A, "x/d.jpg": B, "y/e.jpg": B}
    assert spare_among(verdicts(index, write(home, files))) == {"test/cats/c.jpg", "y/e.jpg"}
    index.correct(index.browse(paths=home / "y/e.jpg")[0].id, "z")
    assert spare_among(verdicts(index, home)) == {"test/cats/c.jpg"}


@pytest.mark.parametrize("same_index", [True, False])
def test_moved_copies_never_take_their_originals_place(index, home, tmp_path, same_index):
    write(home, {"photos/old/a.jpg": A, "photos/a.jpg": A})
    index.add(home / "photos", "cld", workers=1)
    index.duplicates(move_to=home / "Duplicates", choices={home / "photos/old/a.jpg": home / "photos/a.jpg"})
    with lookalike.Index(index.folder if same_index else tmp_path / "another") as later:
        assert spare_among(verdicts(later, home)) == {"Duplicates/photos/old/a.jpg"}
        (home / "photos/a.jpg").write_bytes(small(1))
        assert spare_among(verdicts(later, home)) == set()
        assert [each.status for each in later.lookup(write(tmp_path / "card", {"a.jpg": A}))] == ["edited"]


@pytest.mark.parametrize(
    "trash", [".Trash-1000/files", "Trash/files", "$RECYCLE.BIN/S-1", "X Previews.lrdata/0"]
)
def test_neither_a_link_nor_a_trashed_file_is_the_one_that_stays(index, home, tmp_path, trash):
    write(tmp_path, {"outside/a.jpg": A, f"top/{trash}/b.jpg": B})
    (write(home, {"a.jpg": A, "b.jpg": B}) / "a link.jpg").symlink_to(tmp_path / "outside/a.jpg")
    for path in home.glob("?.jpg"):
        os.utime(path)
    index.add([home, home.parent / trash], "cld", workers=1)
    groups = index.duplicates(move_to=tmp_path / "away")
    assert ([group.best.path for group in groups], groups.moves.moved) == (
        [str(home / "a.jpg"), str(home / "b.jpg")],
        [],
    )


def test_files_in_a_folder_to_keep_never_move_and_win_ties(index, home, tmp_path):
    files = {"loose/a.jpg": A, "loose/b.jpg": B, "loose/c.jpg": jpeg(photo(3))}
    files |= {"one/a.jpg": A + bytes(2), "one/a again.jpg": A, "other/b.jpg": B, "other/c.jpg": small(3)}
    index.add(write(home, files), "cld", workers=1)
    (tmp_path / "link").symlink_to(home / "other")
    arguments = "duplicates", "--move-to", tmp_path / "away", "--index", index.folder
    assert "no folder" in run(*arguments, "--keep", home / "typo", status=2).stderr
    assert "whole index" in run(*arguments, home / "one", status=2).stderr
    assert run_json(*arguments, "--keep", home / "one", tmp_path / "link")["folders"] == {
        str(home / "loose"): 2
    }
    assert files.keys() - tree(home).keys() == {"loose/a.jpg", "loose/b.jpg"}
    assert "not indexed" in index.duplicates(keep=tmp_path / "away").notes[0]


def test_a_remembered_folder_is_always_kept_and_stops_all_moves_once_it_is_renamed(index, home, tmp_path):
    index.add(write(home, {"loose/a.jpg": A, "masters/a.jpg": A}), "cld", workers=1)
    index.keep(home / "masters")
    assert spare_among(verdicts(index, home)) == {"loose/a.jpg"}
    (home / "masters").rename(home / "originals")
    index.add(workers=1)
    with pytest.raises(lookalike.UsageError, match="masters, is gone"):
        index.duplicates(move_to=tmp_path / "away")
    index.keep([])
    assert spare_among(verdicts(index, home)) == {"originals/a.jpg"}


def test_a_sidecar_that_says_nothing_new_is_no_reason_to_stay(index, home):
    files = {"a/x.jpg": jpeg(photo(1), xmp=xmp("heron")), "b/x.jpg": small(1), "b/x_01.jpg.xmp": xmp("Heron")}
    assert spare_among(verdicts(index, write(home, files))) == {"b/x.jpg"}
