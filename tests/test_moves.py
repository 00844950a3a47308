"""Reorganising folders, with a table of captions that must stay with their pictures."""

import shutil

import pytest
from helpers import save, scene

import lookalike

NAMES = ["heron", "pony", "barge", "tulip", "cellar", "walrus"]


@pytest.fixture
def old(index, tmp_path):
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
