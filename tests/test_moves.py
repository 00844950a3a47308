"""Reorganising folders, with a table of captions that must stay with their pictures."""

import shutil
import sys

import pytest
from helpers import save, scene
from imitations import without_workers
from PIL import Image, ImageEnhance

import lookalike
from lookalike.catalogue import sole_writer
from lookalike.catalogue.files import State

NAMES = ["heron", "pony", "barge", "tulip", "cellar", "walrus"]


@pytest.fixture
def old(index, tmp_path, monkeypatch):
    without_workers(monkeypatch)
    for seed, name in enumerate(NAMES):
        save(tmp_path / f"old/{name}.png", scene(seed))
    save(tmp_path / "old/private/secret.png", scene(50))
    rows = [f"{name}.png,{name},Patient{name}" for name in NAMES]
    (tmp_path / "table.csv").write_text("\n".join(["file,caption,patient name", *rows]))
    index.add(tmp_path / "old", "cld", metadata=tmp_path / "table.csv", exclude="private")
    return tmp_path / "old"


def shown(index):
    """(path, offline) by caption, after checking that each is shown once and on its own picture."""
    hits = index.search(scene(99), k=99)
    assert len(hits) == len(index)
    captioned = {hit.metadata["caption"]: hit for hit in hits if "caption" in hit.metadata}
    for name, hit in captioned.items():
        assert index.search(scene(NAMES.index(name)), 1, where={"caption": name})[0].distance == 0
        assert hit.path in [each.path for each in index.search(text=name)]
    return {name: (hit.path, hit.offline) for name, hit in captioned.items()}


def at(folder, offline=False):
    return {name: (str(folder / f"{name}.png"), offline) for name in NAMES}


def test_a_folder_moves_there_and_back_with_its_exclusions(index, old, tmp_path):
    new = old.rename(tmp_path / "new")
    report = index.add(new)
    assert (report.added, report.updated, len(index), shown(index)) == (0, 6, 6, at(new))
    assert (index.add().missing, index.info()["missing"], len(index.info()["folders"])) == (0, 0, 1)
    new.rename(old)
    index.add(old)
    assert (len(index), shown(index)) == (6, at(old))
    index.add(prune=True)
    assert (len(index), shown(index)) == (6, at(old))


def test_a_move_that_is_interrupted_is_finished_by_the_next_run(index, old, tmp_path):
    def interrupt(step, done, total):
        if step == "Indexing" and done:
            raise KeyboardInterrupt

    new = old.rename(tmp_path / "new")
    with pytest.raises(KeyboardInterrupt):
        index.add(new, progress=interrupt)
    index.add(new)
    assert (len(index), shown(index)) == (6, at(new))


def test_files_that_take_each_others_names_keep_their_captions(index, old):
    (old / "heron.png").rename(old / "spare.png")
    (old / "pony.png").rename(old / "heron.png")
    (old / "barge.png").rename(old / "pony.png")
    index.add()
    renamed = {"heron": "spare", "pony": "heron", "barge": "pony"}
    assert shown(index) == {name: (str(old / f"{renamed.get(name, name)}.png"), False) for name in NAMES}
    assert index.info()["missing"] == 0


def test_an_unplugged_drive_is_searchable_again_when_its_copies_go(index, old, tmp_path):
    away = old.rename(tmp_path / "away")
    shutil.copytree(away, tmp_path / "copy")
    index.add(tmp_path / "copy")
    for name in NAMES[1:]:
        (tmp_path / f"copy/{name}.png").unlink()
    index.add()
    assert len([hit for hit in index.search(scene(99), k=99) if hit.offline]) == 6


def test_a_link_left_in_a_moved_folders_place_doubles_nothing(index, old, tmp_path):
    new = old.rename(tmp_path / "new")
    old.symlink_to(new)
    for folder in (old, None):
        assert index.add(folder).offline == []
        assert (len(index), shown(index)) == (6, at(new))


def test_a_linked_drive_goes_offline_and_is_listed_once(index, old, tmp_path):
    drive = save(tmp_path / "drive/far.png", scene(60)).parent
    (old / "link").symlink_to(drive)
    index.add()
    drive.rename(tmp_path / "unplugged")
    assert index.add(old, prune=True).offline == [str(old / "link")]
    assert index.search(scene(60))[0].offline
    (tmp_path / "unplugged").rename(drive)
    index.add(old / "link")
    index.add()
    assert (len(index), index.search(scene(60))[0].path) == (7, str(drive / "far.png"))


def test_links_to_one_file_are_no_duplicates(index, old, tmp_path):
    outside = save(tmp_path / "outside/a.png", scene(60))
    (old / "link").symlink_to(outside.parent)
    (old / "favourite.png").symlink_to(outside)
    (old / "hard.png").hardlink_to(old / "pony.png")
    assert index.add().added == 3
    assert index.duplicates() == []


def test_an_excluded_folder_cannot_be_added_by_the_back_door(index, old):
    with pytest.raises(lookalike.UsageError, match="excluded"):
        index.add(old / "private")


@pytest.mark.parametrize("how", ["remove", "prune"])
def test_dropped_entries_leave_no_words_on_disk(index, old, how):
    (old / "walrus.png").unlink()
    index.remove(old / "walrus.png") if how == "remove" else index.add(prune=True)
    index.close()
    held = b"".join(file.read_bytes() for file in index.folder.rglob("*") if file.is_file()).lower()
    assert b"patientheron" in held
    assert b"walru" not in held


def test_columns_that_were_left_out_stay_out(index, old, tmp_path):
    for options in ({"columns": ["caption"]}, {}):
        index.add(metadata=tmp_path / "table.csv", **options)
        assert "patient_name" not in index.info()["fields"]


def without(expected, *names):
    return {name: place for name, place in expected.items() if name not in names}


def test_a_picture_that_takes_a_moved_ones_name_gets_no_caption(index, old):
    (old / "heron.png").rename(old / "moved.png")
    save(old / "heron.png", scene(70))
    index.add()
    assert shown(index) == at(old) | {"heron": (str(old / "moved.png"), False)}
    assert "caption" not in index.search(scene(70), k=1)[0].metadata


@pytest.mark.parametrize("run_between", [False, True])
def test_a_picture_at_a_deleted_ones_name_gets_no_caption_and_the_caption_waits(
    index, old, tmp_path, run_between
):
    (old / "heron.png").rename(tmp_path / "bin.png")
    if run_between:
        index.add()
    save(old / "heron.png", scene(70))
    index.add()
    assert shown(index) == without(at(old), "heron")
    (tmp_path / "bin.png").rename(old / "back.png")
    index.add()
    assert shown(index) == at(old) | {"heron": (str(old / "back.png"), False)}


def test_a_table_that_is_loaded_again_replaces_the_values_that_wait(index, old, tmp_path, caplog):
    (old / "heron.png").rename(tmp_path / "bin.png")
    save(old / "heron.png", scene(70))
    index.add()
    assert f"taken the place of {old / 'heron.png'}" in caplog.text
    index.add(metadata=tmp_path / "table.csv")
    (tmp_path / "bin.png").rename(old / "back.png")
    index.add()
    assert [hit.path for hit in index.search(text="heron")] == [str(old / "heron.png")]


@pytest.mark.parametrize(
    "edit",
    [
        lambda image: image,
        lambda image: image.resize((64, 43)),
        lambda image: image.rotate(90, expand=True),
        lambda image: ImageEnhance.Brightness(image).enhance(1.1),
    ],
)
def test_a_picture_that_is_edited_in_place_keeps_its_caption(index, old, edit):
    edit(Image.fromarray(scene(0))).save(old / "heron.png", compress_level=1)
    assert index.add().updated == 1
    assert [hit.path for hit in index.search(text="heron")] == [str(old / "heron.png")]


@pytest.mark.parametrize("order", [[""], ["old", "new"], ["new", "old"]])
@pytest.mark.parametrize("prefix", ["", "renamed-"])
def test_all_files_move_to_another_indexed_folder(index, old, tmp_path, order, prefix):
    new = save(tmp_path / "new/other.png", scene(70)).parent
    index.add(new)
    for name in NAMES:
        (old / f"{name}.png").rename(new / f"{prefix}{name}.png")
    shutil.rmtree(old / "private")
    for folder in order:
        index.add(tmp_path / folder if folder else None)
    index.add(prune=True)
    assert shown(index) == {name: (str(new / f"{prefix}{name}.png"), False) for name in NAMES}
    assert len(index) == 7


@pytest.mark.parametrize("prune", [False, True])
def test_a_copy_takes_over_when_the_original_is_deleted(index, old, prune):
    shutil.copy(old / "heron.png", old / "copy.png")
    index.add()
    assert shown(index) == at(old)
    (old / "heron.png").unlink()
    for _ in range(2):
        index.add(prune=prune)
        assert shown(index) == at(old) | {"heron": (str(old / "copy.png"), False)}


@pytest.mark.parametrize("prefix", ["", "renamed-"])
def test_copies_take_over_when_the_originals_folder_is_deleted_and_pruned(index, old, tmp_path, prefix):
    (new := tmp_path / "new").mkdir()
    for name in NAMES:
        shutil.copy(old / f"{name}.png", new / f"{prefix}{name}.png")
    index.add(new)
    shutil.rmtree(old)
    assert index.add(old, prune=True).pruned == 6
    assert shown(index) == {name: (str(new / f"{prefix}{name}.png"), False) for name in NAMES}


def test_the_values_of_an_excluded_file_do_not_pass_to_its_copy(index, old):
    shutil.copy(old / "heron.png", old / "copy.png")
    index.add(old)
    index.add(old, exclude="heron.png", prune=True)
    assert shown(index) == without(at(old), "heron")


def test_identical_files_that_were_put_away_come_back_each_with_its_own_values(index, old, tmp_path):
    copies = [shutil.copy(old / "heron.png", old / f"{name}.png") for name in ("one", "two", "bare")]
    (tmp_path / "more.csv").write_text("file,note\none.png,first\ntwo.png,second\n")
    index.add(metadata=tmp_path / "more.csv")
    with sole_writer(index.folder) as catalogue, catalogue.database.writing():
        for copy in copies:
            copy.rename(tmp_path / copy.name)
            catalogue.files.set_state(catalogue.files.ids_within(str(copy)), State.MISSING)
    for copy, note in zip(copies[:2], ["first", "second"], strict=True):
        (tmp_path / copy.name).rename(copy)
        index.add()
        assert {hit.path: hit.metadata.get("note") for hit in index.search(scene(0), k=9)}[str(copy)] == note


@pytest.mark.parametrize("how", ["remove", "prune"])
def test_values_that_wait_leave_no_words_on_disk_either(index, old, how):
    save(old / "walrus.png", scene(70))
    index.add()
    index.remove(old / "walrus.png") if how == "remove" else index.add(prune=True)
    index.close()
    held = b"".join(file.read_bytes() for file in index.folder.rglob("*") if file.is_file()).lower()
    assert b"patientheron" in held and b"patientwalru" not in held


def test_identical_files_move_with_their_values_in_linear_work(index, old, tmp_path):
    def calls_to_follow(count):
        here, there, calls = old / f"here{count}", old / f"there{count}", []
        first = save(here / "0.png", scene(count, 16, 16))
        for number in range(1, count):
            shutil.copy(first, here / f"{number}.png")
        rows = [f"{here}/{number}.png,n{number}" for number in range(count)]
        (tmp_path / f"{count}.csv").write_text("\n".join(["file,note", *rows]))
        index.add(metadata=tmp_path / f"{count}.csv")
        here.rename(there)
        sys.setprofile(lambda *_: calls.append(None))
        try:
            assert index.add().updated == count
        finally:
            sys.setprofile(None)
        assert index.search(scene(0), where=f"note=n{count - 1}")[0].path == str(there / f"{count - 1}.png")
        return len(calls)

    assert calls_to_follow(60) * 5 > calls_to_follow(300)


def test_values_follow_a_move_out_of_a_folder_that_is_indexed_later(index, old, tmp_path):
    shutil.copy(old / "heron.png", old / "a copy.png")
    index.add()
    (new := tmp_path / "other").mkdir()
    (old / "heron.png").rename(new / "moved.png")
    save(old / "heron.png", scene(70))
    index.add(new)
    index.add(old)
    assert shown(index) == at(old) | {"heron": (str(new / "moved.png"), False)}


@pytest.mark.parametrize(("seed", "caption"), [(1, "a heron"), (2, None)])
def test_the_only_picture_keeps_its_values_when_saved_again_and_not_when_replaced(
    index, tmp_path, seed, caption
):
    path = save(tmp_path / "one/a.jpg", scene(1), quality=95)
    (tmp_path / "one.csv").write_text("file,caption\na.jpg,a heron\n")
    index.add(path.parent, "layout", metadata=tmp_path / "one.csv")
    save(path, scene(seed), quality=90)
    index.add()
    assert index.browse()[0].metadata.get("caption") == caption
