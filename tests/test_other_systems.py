"""Windows, macOS and WebDAV, each by imitating one of its ways."""

import ntpath
import os
import sys
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.core
from helpers import run_json, save, scene
from imitations import ignore_case, no_inodes, record_opens, windows_statuses, without_workers

import lookalike
from lookalike import disk
from lookalike.catalogue import files
from lookalike.cli import entry_point as running
from lookalike.indexing import exclusions, names
from lookalike.storage import local

APART = unicodedata.normalize("NFD", "Été")


@pytest.fixture
def tree(tmp_path, monkeypatch):
    without_workers(monkeypatch)
    for seed, name in enumerate(["img1.png", "img2.png", f"{APART}/img3.png", "Sub/Deep/img4.png"]):
        save(tmp_path / "disk/Photos" / name, scene(seed))
    (tmp_path / "table.csv").write_text("file,caption\nimg1.png,heron\n")
    return tmp_path / "disk"


def shown(index, tree):
    return sorted(os.path.relpath(hit.path, tree) for hit in index.search(scene(0), k=99))


def test_a_folder_typed_in_another_case_or_form_is_indexed_once(index, tree, monkeypatch):
    ignore_case(monkeypatch, tree)
    assert index.add(tree / "photos", "cld").added == 4
    for typed in ("PHOTOS", "Photos", "photos/été", "photos/sub/DEEP"):
        assert index.add(tree / typed).added == 0
    assert len(index) == 4 and all(path.startswith("Photos/") for path in shown(index, tree))


def test_a_folder_that_was_stored_in_another_case_is_indexed_once(index, tree, monkeypatch):
    index.add(tree / "Photos", "cld", exclude="Deep")
    (tree / "Photos").rename(tree / "PHOTOS")
    ignore_case(monkeypatch, tree)
    for typed in ("photos/sub", "PHOTOS", ""):
        assert (index.add(tree / typed).added, len(index)) == (0, 3)


def test_a_file_renamed_to_another_case_has_moved(index, tree, monkeypatch):
    index.add(tree / "Photos", "cld", metadata=tree.parent / "table.csv")
    (tree / "Photos/img1.png").rename(tree / "Photos/IMG1.PNG")
    ignore_case(monkeypatch, tree)
    report = index.add()
    assert (report.added, report.updated, report.missing) == (0, 1, 0)
    assert [hit.path for hit in index.search(text="heron")] == [str(tree / "Photos/IMG1.PNG")]


def test_remove_and_prune_take_any_case(index, tree, monkeypatch):
    index.add(tree / "Photos", "cld")
    (tree / "Photos/img2.png").unlink()
    ignore_case(monkeypatch, tree)
    assert [index.remove(tree / name) for name in ("photos/IMG1.png", "photos/IMG2.png", "PHOTOS/été")] == [
        1
    ] * 3
    (tree / "Photos").rename(tree.parent / "unplugged")
    assert index.add(tree / "photos", prune=True).pruned == 1


def test_where_case_counts_two_names_are_two_things(index, tree):
    save(tree / "photos/img1.png", scene(9))
    assert [index.add(tree / name, "cld").added for name in ("Photos", "photos")] == [4, 1]
    index.check_output(tree / "Photos/IMG1.PNG", [tree / "Photos/img1.png"])
    with pytest.raises(lookalike.LookalikeError, match="Nothing at"):
        index.remove(tree / "Photos/IMG1.PNG")


@pytest.mark.parametrize(
    "name", ["photos/IMG1.PNG", "Photos/été/img3.png", "QUERY.png", "far/a.png", "b.png", "c.png"]
)
def test_no_result_is_written_over_a_picture_by_another_name(index, tree, monkeypatch, name):
    query = save(tree / "query.png", scene(20))
    (tree / "Photos/link").symlink_to(save(tree / "far/a.png", scene(21)).parent)
    (tree / "Photos/favourite.png").symlink_to(save(tree / "b.png", scene(22)))
    index.add(tree / "Photos", "cld")
    (tree / "c.png").hardlink_to(tree / "Photos/img2.png")
    save(tree / "Photos/img1.png", scene(23))
    (tree / "copy.png").write_bytes((tree / "b.png").read_bytes())
    ignore_case(monkeypatch, tree)
    index.check_output(tree / "copy.png", [query])
    with pytest.raises(lookalike.UsageError, match="would destroy"):
        index.check_output(tree / name, [query])


def test_on_windows_a_second_run_opens_no_file(index, tree, monkeypatch):
    (tree / "Photos/empty.png").touch()
    windows_statuses(monkeypatch, tree)
    opened = record_opens(monkeypatch, tree)
    assert index.add(tree / "Photos", "cld").added == 4
    assert "img1.png" in opened
    opened.clear()
    report = index.add()
    assert (report.unchanged, len(report.skipped), len(shown(index, tree))) == (4, 1, 4)
    assert opened == []


def test_without_inodes_all_is_found_once_and_loops_end(tree, monkeypatch):
    outside = save(tree / "outside/o.png", scene(9)).parent
    (outside / "round").symlink_to(outside)
    (tree / "Photos/Sub/up").symlink_to(tree / "Photos")
    for name in ("one", "two"):
        (tree / "Photos" / name).symlink_to(outside)
    save(tree / "Photos/index/stray.png", scene(10))
    no_inodes(monkeypatch, tree)
    with lookalike.Index(tree / "Photos/index") as index:
        assert index.add(tree / "Photos", "cld").added == 5
        index.check_output(save(tree / "sheet.png", scene(11)), [tree / "Photos/img1.png"])


def test_on_windows_a_pattern_is_not_expanded(index, tree, monkeypatch):
    monkeypatch.chdir(tree / "Photos")
    save(tree / "Photos/kept.jpg", scene(9))
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(running, "gc", SimpleNamespace(set_threshold=int, freeze=int))
    monkeypatch.setattr(running, "show_messages", int)
    command = f"lookalike index . --method cld --exclude *.png --index {index.folder}"
    monkeypatch.setattr(sys, "argv", command.split())
    with pytest.raises(SystemExit, match="0"):
        running.main()
    assert (shown(index, tree), index.info()["folders"][0]["excludes"]) == (["Photos/kept.jpg"], ["*.png"])


def test_wildcards_work_in_a_shell_that_expands_nothing(index, tree):
    index.add(tree / "Photos", "cld")
    folder = (tree / "Photos").rename(tree / "Tax [2023]")
    answers = run_json("search", "--each", folder / "*.png", "-k", 1, "--index", index.folder)
    assert [Path(answer["query"]).name for answer in answers] == ["img1.png", "img2.png"]


@pytest.fixture
def drives(monkeypatch):
    """Windows's rules for paths, with D:\\ as the current folder and no disk behind them."""
    path = vars(ntpath) | {
        "abspath": lambda path: ntpath.normpath(ntpath.join("D:\\", path)),
        "realpath": lambda path: path,
    }
    windows = SimpleNamespace(**vars(os) | {"sep": "\\", "path": SimpleNamespace(**path)})
    for module in (disk, files, names, exclusions, local):
        monkeypatch.setattr(module, "os", windows)


@pytest.mark.parametrize(
    ("typed", "root", "covered", "spared"),
    [
        ("private", "C:\\", "C:\\private\\a.jpg", "D:\\private\\a.jpg"),
        ("2024\\private", "C:\\photos", "C:\\photos\\2024\\private", "C:\\photos\\private"),
        ("photos\\private", "D:\\photos", "D:\\photos\\private", "D:\\photos\\2024\\private"),
        ("C:/private", "C:\\", "C:\\Private\\a.jpg", "C:\\2024\\private"),
        ("\\\\nas\\share\\old\\", "\\\\nas\\share\\", "\\\\nas\\share\\old\\a.jpg", "\\\\nas\\share\\older"),
    ],
)
def test_patterns_on_two_drives_and_at_their_roots(drives, typed, root, covered, spared):
    rules = exclusions.Exclusions({root: exclusions.readings(typed, root)})
    assert (rules.covers(covered), rules.covers(spared)) == (True, False)


def test_a_drives_root_holds_its_own_files_and_can_move(drives):
    low, high = files.bounds("C:\\")
    assert [low <= path < high for path in (b"C:\\a.jpg", b"C:\\z\\a.jpg", b"D:\\a.jpg")] == [
        True,
        True,
        False,
    ]
    assert names.rebased("E:\\DCIM\\a.jpg", "E:\\", "C:\\card") == "C:\\card\\DCIM\\a.jpg"
    assert names.rebased("C:\\card\\a.jpg", "C:\\card", "E:\\") == "E:\\a.jpg"
    assert exclusions.carried({"E:\\": ["E:\\old", "*.gif"]}, "E:\\", "F:\\") == ["F:\\old", "*.gif"]
