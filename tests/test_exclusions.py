"""What was excluded stays out, however the pattern was written and whichever folder is indexed."""

import gzip
import json
import os
import sqlite3
import unicodedata
from contextlib import closing
from pathlib import Path

import pytest
from helpers import save, scene
from imitations import without_workers

import lookalike

APART = unicodedata.normalize("NFD", "Privé")
NAMES = [
    "a.png",
    "private/b.png",
    "2024/c.png",
    "2024/private/d.png",
    "Tax [2023]/e.png",
    "Tax [2023]/f.gif",
    f"{APART}/g.png",
    "Café/h.png",
]


@pytest.fixture
def photos(tmp_path, monkeypatch):
    without_workers(monkeypatch)
    folder = tmp_path / "home [1]/photos"
    for seed, name in enumerate(NAMES):
        save(folder / name, scene(seed))
    (tmp_path / "shortcut").symlink_to(folder.parent)
    monkeypatch.chdir(folder.parent)
    monkeypatch.setenv("HOME", str(folder.parent))
    return folder


def left_out(index):
    shown = {Path(hit.path).stem for hit in index.search(scene(0), k=99)}
    return "".join(sorted(set("abcdefgh") - shown))


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("private", "bd"),
        ("PRIVATE/", "bd"),
        ("/private", "bd"),
        ("2024/private", "d"),
        ("photos/private", "b"),
        ("./photos/private/", "b"),
        ("photos//private/*", "b"),
        ("../home [1]/photos/private", "b"),
        ("~/photos/private", "b"),
        ("{top}/home [1]/photos/private", "b"),
        ("{top}/shortcut/photos/private", "b"),
        ("{top}/shortcut/photos/2024/[cx].png", "c"),
        ("{top}/*/photos/2024/*.png", "cd"),
        ("Tax [2023]", "ef"),
        ("photos/Tax [2023]/*.gif", "f"),
        ("[ab].png", "ab"),
        ("Privé", "g"),
        ("photos/Privé", "g"),
        ("Caf?", "h"),
        (unicodedata.normalize("NFD", "café"), "h"),
    ],
)
def test_each_way_to_write_a_pattern(index, photos, tmp_path, monkeypatch, caplog, pattern, expected):
    index.add("photos", "cld", exclude=pattern.format(top=tmp_path))
    assert (left_out(index), caplog.text) == (expected, "")
    monkeypatch.chdir(photos / "2024")
    index.add()
    index.add(".")
    assert left_out(index) == expected


def test_a_folder_inherits_the_patterns_above_it_for_as_long_as_they_hold(index, photos):
    index.add(photos, "cld", exclude="private")
    for options in ({}, {"exclude": ""}):
        assert index.add(photos / "2024", **options).added == 0
    index.add(photos, exclude="")
    assert left_out(index) == ""


def test_a_folder_keeps_its_patterns_when_the_one_above_is_indexed(index, photos):
    index.add(photos / "2024", "cld", exclude="private")
    index.add(photos)
    assert left_out(index) == "d"


@pytest.mark.parametrize("pattern", ["private", "2024/private", "photos/2024/private"])
@pytest.mark.parametrize("moved", ["", "2024"])
def test_patterns_follow_a_folder_that_moves(index, photos, tmp_path, pattern, moved):
    index.add(photos, "cld", exclude=pattern)
    index.add(photos / "2024")
    index.add((photos / moved).rename(tmp_path / "elsewhere"))
    assert "d" in left_out(index) and "c" not in left_out(index)


@pytest.mark.parametrize("pattern", ["private", "link/private", "photos/link/private", "{top}/drive/private"])
def test_patterns_hold_behind_a_link(index, photos, tmp_path, pattern):
    (photos / "link").symlink_to((photos / "2024").rename(tmp_path / "drive"))
    index.add(photos, "cld", exclude=pattern.format(top=tmp_path))
    assert "d" in left_out(index)
    with pytest.raises(lookalike.UsageError, match="excluded"):
        index.add(photos / "link/private")
    index.add(photos / "link")
    assert "d" in left_out(index) and "c" not in left_out(index)


def test_only_a_new_pattern_that_matches_nothing_is_named(index, photos, caplog):
    index.add(photos, "cld", exclude=["privat", "*.gif", "photos/nowhere"])
    assert [message.split()[1] for message in caplog.messages] == ["'privat'", "'photos/nowhere'"]
    caplog.clear()
    save(photos / "nowhere/later.png", scene(30))
    assert (index.add(photos, exclude="privat").added, caplog.text) == (0, "")


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("{photos}/private", "bd"),
        ("./private", "bd"),
        ("**/private/", "bd"),
        ("Prive*", "g"),
        ("[2-3]024", "cd"),
    ],
)
def test_patterns_stored_in_format_1_exclude_what_they_did(photos, tmp_path, pattern, expected):
    file = tmp_path / "old/catalogue.sqlite"
    file.parent.mkdir()
    file.write_bytes(
        gzip.decompress((Path(__file__).parent / "data/format-1/catalogue.sqlite.gz").read_bytes())
    )
    with closing(sqlite3.connect(file)) as database, database:
        database.executescript("DELETE FROM files; DELETE FROM roots; DELETE FROM methods")
        row = os.fsencode(photos), json.dumps([pattern.format(photos=photos)])
        database.execute("INSERT INTO roots VALUES (?, ?, 0)", row)
    with lookalike.Index(file.parent) as index:
        index.add(method="cld")
        assert left_out(index) == expected


def test_another_folder_with_the_same_names_gets_no_patterns(index, photos, tmp_path):
    index.add(photos, "cld", exclude="private")
    for seed, name in enumerate(NAMES):
        save(tmp_path / "other" / name, scene(50 + seed))
    assert index.add(tmp_path / "other").added == len(NAMES)
