"""What `remove` and `--prune` leave: other folders' pictures, other tables' values, and corrected labels."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from helpers import run, run_json, save, scene

from lookalike import UsageError

pytestmark = pytest.mark.usefixtures("inline_indexing")

NAMES = ["a.png", "birds/b.png", "birds/herons/c.png", "boats/d.png"]


@pytest.fixture
def photos(tmp_path):
    for seed, name in enumerate(NAMES):
        save(tmp_path / "photos" / name, scene(seed))
    return tmp_path / "photos"


def names(index):
    return sorted(os.path.basename(hit.path)[0] for hit in index.browse())


def folders(index):
    return [os.path.basename(each["path"]) for each in index.info()["folders"]]


def correct(index, path, label="right", labels="folder"):
    index.correct(index.browse(paths=path)[0].id, label, labels=labels)


def as_an_older_version_left_it(index):
    with closing(sqlite3.connect(index.folder / "catalogue.sqlite")) as database, database:
        database.execute("UPDATE roots SET named = NULL")


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("removed", "left", "roots"),
    [
        ([""], "bc", ["birds"]),
        (["birds"], "abcd", ["photos"]),
        (["birds/herons"], "abd", ["photos", "birds"]),
        (["boats"], "abc", ["photos", "birds"]),
        (["", "birds"], "", []),
        ([".."], "", []),
    ],
)
def test_what_another_indexed_folder_covers_stays(index, photos, older, order, removed, left, roots):
    for folder in [photos, photos / "birds"][::order]:
        index.add(folder, "cld")
    if older:
        as_an_older_version_left_it(index)
    if "b" in left:
        correct(index, photos / "birds/b.png")
    assert index.remove([photos / each for each in removed]) == 4 - len(left)
    assert (names(index), folders(index), len(index.corrections())) == (list(left), roots, "b" in left)


def test_an_indexed_folder_in_a_plain_subfolder_stays(index, photos):
    index.add([photos, photos / "birds/herons"], "cld")
    assert (index.remove(photos / "birds"), names(index)) == (1, ["a", "c", "d"])


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize(("removed", "left"), [("", ""), ("link", "abcd")])
def test_a_linked_subfolder_is_no_indexed_folder_of_its_own(index, photos, tmp_path, older, removed, left):
    (photos / "link").symlink_to(save(tmp_path / "drive/e.png", scene(9)).parent)
    index.add(photos, "cld")
    index.add()
    if older:
        as_an_older_version_left_it(index)
    index.remove(photos / removed)
    assert (names(index), "link" in folders(index)) == (list(left), False)


@pytest.mark.parametrize("inner", [".hidden", "deleted"])
def test_a_folder_that_the_outer_one_does_not_reach_goes(index, photos, inner):
    index.add([photos, save(photos / inner / "e.png", scene(9)).parent], "cld")
    shutil.rmtree(photos / "deleted", ignore_errors=True)
    assert (index.remove(photos / inner), names(index)) == (1, list("abcd"))


@pytest.mark.parametrize("pattern", ["private", "[p]rivate", "*vate/", "{inner}/*private"])
def test_what_a_removed_inner_folder_excluded_stays_out_and_no_more(index, photos, pattern):
    inner = photos / "Tax [2023]"
    for seed, name in enumerate(["e.png", "private/x.png", "deep/private/y.png", "../private/f.png"]):
        save(inner / name, scene(10 + seed))
    index.add(inner, "cld", exclude=pattern.format(inner=inner))
    index.add(photos)
    index.remove(inner)
    index.add()
    assert names(index) == list("abcdef")


@pytest.mark.parametrize("pattern", ["herons", "birds/herons", "{photos}/birds/herons"])
def test_what_a_removed_outer_folder_excluded_stays_out(index, photos, pattern):
    index.add(photos, "cld", exclude=pattern.format(photos=photos))
    index.add(photos / "birds")
    index.remove(photos)
    index.add()
    assert names(index) == ["b"]


@pytest.mark.parametrize(("target", "added"), [("", "e"), ("private", ""), ("private/x.png", "")])
def test_what_a_removed_folder_excluded_does_not_come_in_by_a_link(index, photos, tmp_path, target, added):
    drive = save(tmp_path / "drive/e.png", scene(10)).parent
    save(drive / "private/x.png", scene(11))
    (photos / "link").symlink_to(drive / target)
    index.add(drive, "cld", exclude="private")
    index.add(photos)
    index.remove(drive)
    index.add()
    assert names(index) == list("abcd" + added)


def load(index, path, text):
    path.write_text(text)
    index.add(metadata=path)


def captions(index):
    found = {os.path.basename(hit.path)[0]: hit.metadata.get("caption") for hit in index.browse()}
    for name, caption in found.items():
        if caption:
            hits = [*index.search(text=caption), *index.browse(where={"caption": caption})]
            assert [os.path.basename(hit.path)[0] for hit in hits] == [name] * 2
    return {name: caption for name, caption in found.items() if caption}


@pytest.fixture
def two_tables(index, photos, tmp_path):
    index.add(photos, "cld")
    load(index, tmp_path / "first.csv", "file,caption,age,sex\na,ant,1,f\nb,bee,2,m\nc,cat,3,f\n")
    load(index, tmp_path / "later.csv", "file,caption,grade,site\na,ape,1,x\nb,,2,y\n")
    assert captions(index) == {"a": "ape", "c": "cat"} and not index.search(text="ant bee")


@pytest.mark.usefixtures("two_tables")
@pytest.mark.parametrize("how", ["removed", "loaded again"])
@pytest.mark.parametrize("meanwhile", ["nothing", "renamed", "edited"])
def test_the_earlier_tables_value_comes_back(index, photos, tmp_path, how, meanwhile):
    if meanwhile == "renamed":
        (photos / "a.png").rename(photos / "boats/a2.png")
    elif meanwhile == "edited":
        save(photos / "a.png", scene(0), compress_level=1)
    index.add()
    assert captions(index) == {"a": "ape", "c": "cat"}
    if how == "removed":
        index.remove(tmp_path / "later.csv")
    else:
        load(index, tmp_path / "later.csv", "file,grade\nb,2\n")
    assert captions(index) == {"a": "ant", "b": "bee", "c": "cat"}


@pytest.mark.usefixtures("two_tables")
def test_hidden_values_go_with_their_table_and_leave_the_disk(index, tmp_path):
    index.remove(tmp_path / "first.csv")
    assert captions(index) == {"a": "ape"}
    index.remove(tmp_path / "later.csv")
    assert captions(index) == {}
    index.close()
    assert b"first.csv" not in (index.folder / "catalogue.sqlite").read_bytes()


def test_loading_a_table_again_does_not_replace_the_one_that_amends_it(index, photos, tmp_path):
    index.add(photos, "cld")
    load(index, tmp_path / "first.csv", "file,caption\na,ant\nb,bee\nc,cat\n")
    load(index, tmp_path / "later.csv", "file,caption\na,ape\n")
    index.add(metadata=tmp_path / "first.csv")
    assert captions(index)["a"] == "ant"
    index.remove(tmp_path / "first.csv")
    assert captions(index) == {"a": "ape"}


def test_no_table_overrides_a_correction(index, photos, tmp_path):
    index.add(photos, "cld")
    correct(index, photos / "a.png")
    load(index, tmp_path / "t.csv", "file,corrected_folder,note\na,wrong,x\n")
    assert index.values("corrected_folder") == {"right": 1}
    index.remove(tmp_path / "t.csv")
    assert index.values("corrected_folder") == {"right": 1}


def test_saved_corrections_come_back_as_they_were(index, photos, tmp_path):
    index.add(photos, "cld")
    load(index, tmp_path / "t.csv", "file,kind\na,x\n")
    for name, label in zip(NAMES, ["-ve", "birds", '1,5; "x"', "=01/02/2024"], strict=True):
        correct(index, photos / name, label)
    correct(index, photos / "a.png", "01/02/2024", "kind")
    saved = index.corrections(removing=photos)
    with pytest.raises(UsageError, match="5 corrected labels") as refusal:
        index.remove(photos)
    assert "--" not in str(refusal.value) and len(index) == 4
    (tmp_path / "saved.csv").write_bytes(saved.as_csv())
    assert index.remove(photos, drop_corrections=True) == 4 and not index.corrections()
    index.add(photos, metadata=tmp_path / "saved.csv")
    assert index.corrections() == saved
    correct(index, photos / "a.png", "newer")
    index.add(metadata=tmp_path / "saved.csv")
    assert index.corrections()[0].label == "newer"


@pytest.mark.parametrize("fate", ["deleted", "excluded", "replaced", "unplugged"])
def test_pruning_drops_no_correction_unasked(index, photos, tmp_path, fate):
    index.add(photos, "cld")
    correct(index, photos / "a.png")
    (photos / "boats/d.png").unlink()
    if fate == "unplugged":
        photos.rename(tmp_path / "away")
    elif fate == "deleted":
        (photos / "a.png").unlink()
    elif fate == "replaced":
        save(photos / "a.png", scene(50))
    report = index.add(photos, prune=True, exclude="a.png" if fate == "excluded" else None)
    assert report.pruned == (3 if fate == "unplugged" else 1)
    assert report.kept_corrections == index.corrections() == index.corrections(removing=photos)
    assert [(each.label, each.replaced) for each in index.corrections()] == [("right", fate == "replaced")]
    assert index.add(photos, prune=True, drop_corrections=True).kept_corrections is None
    assert (index.corrections(), index.info()["missing"]) == ([], 0)


def test_a_replaced_pictures_saved_label_does_not_reach_the_new_one(index, photos, tmp_path):
    index.add(photos, "cld")
    for name in NAMES[:2]:
        correct(index, photos / name)
    save(photos / "a.png", scene(50))
    index.add()
    (tmp_path / "saved.csv").write_bytes(index.corrections().as_csv())
    assert len(index.add(metadata=tmp_path / "saved.csv").table.unmatched) == 1
    assert index.values("corrected_folder") == {"right": 1}


@pytest.mark.parametrize("how", ["deleted", "moved as spare"])
def test_a_correction_that_has_passed_to_a_copy_is_counted_there(index, photos, tmp_path, how):
    os.utime(photos / "a.png", (1e9, 1e9))
    copy = shutil.copy(photos / "a.png", photos / "z.png")
    index.add(photos, "cld")
    correct(index, copy)
    if how == "deleted":
        copy.unlink()
    else:
        index.duplicates(move_to=tmp_path / "spare", choices={copy: photos / "a.png"})
    assert index.add(prune=True).pruned == 1
    assert [each.path for each in index.corrections(removing=photos)] == [str(photos / "a.png")]


@pytest.fixture
def corrected(index, photos, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_INDEX", str(index.folder))
    index.add(photos, "cld")
    for name in NAMES[1:3]:
        correct(index, photos / name)
    return index.corrections()


def test_the_command_says_how_many_and_saves_them(index, photos, tmp_path, corrected):
    assert "2 corrected labels would be lost" in run("remove", photos, status=2).stderr
    (tmp_path / "earlier.csv").write_text("mine")
    run("remove", photos, "--save-corrections", tmp_path / "earlier.csv", status=2)
    run("remove", photos, "--save-corrections", tmp_path / "absent/saved.csv", status=1)
    assert (len(index), (tmp_path / "earlier.csv").read_text()) == (4, "mine")
    assert run_json("remove", photos, "--save-corrections", tmp_path / "saved.csv") == {"removed": 4}
    index.add(photos, metadata=tmp_path / "saved.csv")
    assert index.corrections() == corrected
    assert "Dropping 2 corrected labels" in run("remove", photos, "--drop-corrections").stderr
    assert len(index) == 0


def test_the_command_prunes_them_once_they_are_saved(index, photos, tmp_path, corrected):
    shutil.rmtree(photos / "birds")
    done = run("index", "--prune")
    assert "2 corrected labels" in done.stderr and "--save-corrections" in done.stderr
    assert len(run_json("index", "--prune")["kept_corrections"]) == 2
    assert run_json("index", "--prune", "--save-corrections", tmp_path / "saved.csv")["pruned"] == 2
    assert ((tmp_path / "saved.csv").read_bytes(), index.corrections()) == (corrected.as_csv(), [])


@pytest.mark.parametrize(
    ("typed", "left", "saves"), [("\n", 4, False), ("d\n", 0, False), ("s\n\n", 0, True)]
)
def test_a_terminal_is_asked(index, photos, tmp_path, corrected, typed, left, saves):
    keyboard, terminal = pytest.importorskip("pty", exc_type=ImportError).openpty()
    os.write(keyboard, typed.encode())
    command = [sys.executable, "-m", "lookalike", "remove", photos]
    subprocess.run(command, stdin=terminal, stderr=terminal, cwd=tmp_path, timeout=120)
    assert b"2 corrected labels" in os.read(keyboard, 4096)
    for end in (keyboard, terminal):
        os.close(end)
    assert (len(index), (tmp_path / "corrections.csv").exists()) == (left, saves)
