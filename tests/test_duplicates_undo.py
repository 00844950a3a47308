"""Moved copies come back from other drives, under other names and without a catalogue; and on Windows."""

import ctypes
import errno
import os
import shutil
import stat
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import run
from test_duplicates import photo
from test_duplicates_moving import tree, trouble
from test_duplicates_places import tag
from test_duplicates_spare import jpeg, write

pytestmark = pytest.mark.usefixtures("inline_indexing")

FILES = {"a.jpg": jpeg(photo(1)), "old/a.jpg": jpeg(photo(1))}


@pytest.fixture
def photos(index, tmp_path):
    index.add(write(tmp_path / "home/photos", FILES), "cld", workers=1)
    return tmp_path / "home/photos"


@pytest.fixture
def other_drive(tmp_path):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:
        pytest.skip("there is no second file system")
    trash = Path(f"/dev/shm/.Trash-{os.getuid()}")
    had_trash = trash.exists()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)
    if not had_trash:
        shutil.rmtree(trash, ignore_errors=True)


def test_a_file_trashed_through_a_linked_folder_comes_back(index, photos, other_drive, tmp_path):
    shutil.move(photos / "old", other_drive)
    (photos / "old").symlink_to(other_drive / "old")
    index.add(workers=1)
    env = os.environ | {"XDG_DATA_HOME": str(tmp_path), "HOME": str(tmp_path)}
    run("duplicates", "--trash", "--index", index.folder, env=env)
    assert tree(other_drive) == {}
    run("undo", "--index", index.folder, env=env)
    assert tree(other_drive) == {"old/a.jpg": FILES["a.jpg"]}


@pytest.mark.parametrize(
    ("old", "new", "now", "indexed"),
    [
        ("home/photos", "home/pictures", "home/pictures", None),
        ("home/photos", "home/pictures", "home/pictures", "home/pictures"),
        ("home", "house", "house/photos", None),
        ("home/photos", "archive/2020/all", "archive/2020/all", "archive"),
    ],
)
def test_copies_come_back_to_a_folder_that_was_renamed(index, photos, tmp_path, old, new, now, indexed):
    index.duplicates(move_to=tmp_path / "away")
    shutil.copytree(photos, tmp_path / "home/a backup")
    (tmp_path / new).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / old).rename(tmp_path / new)
    if indexed:
        index.add(tmp_path / indexed, workers=1)
    assert [each.path for each in index.undo().moved] == [str(tmp_path / now / "old/a.jpg")]
    assert (tree(tmp_path / now), photos.exists()) == (FILES, False)


def test_nothing_comes_back_to_an_empty_mount_point(index, photos, tmp_path):
    index.duplicates(move_to=tmp_path / "away")
    (tmp_path / "far/off").mkdir(parents=True)
    photos.rename(tmp_path / "far/off/drive")
    photos.mkdir()
    assert ("offline" in index.undo().failed[0].reason, tree(photos)) == (True, {})


@pytest.mark.parametrize("kept", [0, 20_000, 40_000, None])
def test_undo_needs_no_catalogue_and_no_advice_costs_the_journals(index, photos, tmp_path, kept):
    index.duplicates(move_to=tmp_path / "away")
    index.close()
    file = index.folder / "catalogue.sqlite"
    if kept is None:
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:kept].ljust(file.stat().st_size, b"?"))
        assert "delete only that file" in run("info", "--check", "--index", index.folder, status=1).stderr
    assert "Brought back 1 file" in run("undo", "--index", index.folder).stderr
    assert tree(photos) == FILES


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
def test_owner_mode_and_attributes_survive_another_drive(index, photos, other_drive):
    def status(path):
        return path.stat().st_uid, path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)

    for path in photos.rglob("*.jpg"):
        tag(path, "user.xdg.tags", b"red")
        os.chown(path, 1234, 5678)
        path.chmod(0o640)
    index.duplicates(move_to=other_drive)
    moved = other_drive / "photos/old/a.jpg"
    assert status(moved) == (1234, 5678, 0o640)
    data = moved.read_bytes()
    moved.unlink()
    moved.write_bytes(data)  # as a card or a share would hold it
    index.undo()
    back = photos / "old/a.jpg"
    assert (status(back), os.getxattr(back, "user.xdg.tags")) == ((1234, 5678, 0o640), b"red")


@pytest.mark.parametrize("drives", ["one", "two", "cards"])
def test_on_windows_a_read_only_copy_moves_and_leaves_no_stray(index, photos, tmp_path, monkeypatch, drives):
    def as_on_windows(path, unlink=os.unlink):
        if not os.stat(path).st_mode & stat.S_IWRITE:
            raise PermissionError(errno.EACCES, "Access is denied")
        unlink(path)

    away = tmp_path / "away"
    (photos / "old/a.jpg").chmod(0o444)
    monkeypatch.setattr(os, "unlink", as_on_windows)
    with trouble(1000, "kill", drives, away) as progress:
        index.duplicates(move_to=away, progress=progress)
    assert (list(tree(photos)), list(tree(away))) == (["a.jpg"], ["photos/old/a.jpg"])
    with trouble(1000, "kill", drives, away) as progress:
        index.undo(progress=progress)
    assert (tree(photos), tree(away), (photos / "old/a.jpg").stat().st_mode & 0o777) == (FILES, {}, 0o444)


def imitate_windows(monkeypatch, drive_type=3, used=0, **settings):
    """Returns the files that were handed to the bin."""
    volume = r"Software\Microsoft\Windows\CurrentVersion\Explorer\BitBucket\Volume\{1234}"
    settings, binned = {"MaxCapacity": 100, "NukeOnDelete": 0} | settings, []

    def query(key, name):
        if settings.get(name) is None or (key == volume) != (name in ("MaxCapacity", "NukeOnDelete")):
            raise FileNotFoundError
        return settings[name], 4

    def answering(text):
        return lambda path, buffer, length: setattr(buffer, "value", text) or 1

    kernel = SimpleNamespace(
        GetVolumePathNameW=answering("C:\\"),
        GetVolumeNameForVolumeMountPointW=answering("\\\\?\\Volume{1234}\\"),
        GetDriveTypeW=lambda drive: drive_type,
    )
    shell = SimpleNamespace(
        SHQueryRecycleBinW=lambda drive, usage: setattr(usage.contents, "bytes", used) or 0
    )
    registry = SimpleNamespace(
        HKEY_CURRENT_USER=1,
        HKEY_LOCAL_MACHINE=2,
        OpenKey=lambda hive, key: nullcontext(key),
        QueryValueEx=query,
    )
    monkeypatch.setattr("send2trash.send2trash", binned.append)
    monkeypatch.setattr("lookalike.duplicates.moving.trash.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel, shell32=shell), raising=False)
    monkeypatch.setitem(sys.modules, "winreg", registry)
    return binned


@pytest.mark.parametrize(
    ("system", "cause"),
    [
        ({}, None),
        ({"drive_type": 4}, "no recycle bin"),
        ({"drive_type": 2}, "no recycle bin"),
        ({"NukeOnDelete": 1}, "no recycle bin"),
        ({"NoRecycleFiles": 1}, "no recycle bin"),
        ({"MaxCapacity": None}, "no recycle bin"),
        ({"used": 100 * 2**20 - 1000}, "too small or too full"),
    ],
)
def test_windows_is_not_asked_to_trash_where_it_might_erase(index, photos, monkeypatch, system, cause):
    binned = imitate_windows(monkeypatch, **system)
    failed = index.duplicates(trash=True).moves.failed
    assert binned == ([] if cause else [photos / "old/a.jpg"])
    assert [cause in each.reason for each in failed] == [True] * bool(cause)
