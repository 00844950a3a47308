"""Spare copies are moved only when that is safe, and can always be brought back."""

import contextlib
import errno
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import run, run_json, save, scene
from PIL import Image

import lookalike
from lookalike.disk import digest_of

pytestmark = pytest.mark.usefixtures("inline_indexing")


def picture(seed):
    return scene(seed, 192, 128)


def tree(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def copy(source, target):
    """The copy is the younger file."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    os.utime(source, (1e9, 1e9))
    return target


@pytest.fixture
def photos(tmp_path):
    """Three pictures, two of which have an identical copy; and a mirror image, which is a version."""
    folder = tmp_path / "photos"
    for seed, name in enumerate("abc"):
        save(folder / f"{name}.png", picture(seed))
    for name in "ab":
        copy(folder / f"{name}.png", folder / f"old/{name}.png")
    save(folder / "old/mirrored.png", picture(2)[:, ::-1])
    return folder


@pytest.fixture
def away(tmp_path):
    return tmp_path / "away"


def names(records):
    return sorted("/".join(Path(each.path).parts[-2:]) for each in records)


def test_only_spare_copies_move_and_undo_brings_them_back(index, photos, away):
    index.add(photos, "classic")
    before, times = tree(photos), (photos / "old/a.png").stat().st_mtime_ns
    planned = index.duplicates(move_to=away, dry_run=True).moves
    assert (tree(photos), away.exists(), index.undo().moved) == (before, False, [])
    moves = index.duplicates(move_to=away).moves
    assert moves.moved == planned.moved
    assert [(each.to, each.kept) for each in moves.moved] == [
        (str(away / f"photos/old/{name}.png"), str(photos / f"{name}.png")) for name in "ab"
    ]
    assert sorted(tree(photos)) == ["a.png", "b.png", "c.png", "old/mirrored.png"]
    assert tree(photos) | tree(away / "photos") == before
    assert (len(index), index.duplicates(move_to=away).moves.moved) == (4, [])
    assert (names(index.undo(dry_run=True).moved), len(tree(photos))) == (["old/a.png", "old/b.png"], 4)
    assert names(index.undo().moved) == ["old/a.png", "old/b.png"]
    assert (tree(photos), list(away.iterdir()), len(index)) == (before, [], 6)
    assert (photos / "old/a.png").stat().st_mtime_ns == times
    assert (index.undo().moved, index.add().unchanged) == ([], 6)


def test_each_undo_takes_back_one_run_and_a_filter_limits_what_moves(index, photos, away):
    copy(photos / "a.png", photos / "new/a.png")
    index.add(photos, "classic")
    first = index.duplicates(where="folder=new", move_to=away).moves
    assert (names(first.moved), names(first.left)) == (["new/a.png"], ["old/a.png"])
    index.duplicates(move_to=away)
    assert [names(index.undo().moved) for _ in range(3)] == [["old/a.png", "old/b.png"], ["new/a.png"], []]


def test_nothing_is_overwritten_either_way(index, photos, away):
    (photos / "old/a.xmp").write_text("<x/>")
    index.add(photos, "classic")
    mine = save(away / "photos/old/a.png", picture(8)).read_bytes()
    index.duplicates(move_to=away)
    assert sorted(tree(away / "photos/old")) == ["a-2.png", "a-2.xmp", "a.png", "b.png"]
    newer = save(photos / "old/a.png", picture(9)).read_bytes()
    undone = index.undo()
    assert (names(undone.moved), names(undone.failed)) == (["old/b.png"], ["old/a.png"])
    assert (tree(photos)["old/a.png"], tree(away)["photos/old/a.png"]) == (newer, mine)
    (photos / "old/a.png").rename(photos / "old/d.png")
    assert names(index.undo().moved) == ["old/a.png", "old/a.xmp"]
    assert tree(away) == {"photos/old/a.png": mine}


def replace_by_link(photos):
    (photos / "a.png").unlink()
    (photos / "a.png").symlink_to(photos / "old/a.png")


MEDDLING = {
    "the kept file is deleted": lambda photos: (photos / "a.png").unlink(),
    "the kept file is edited": lambda photos: save(photos / "a.png", picture(7)),
    "the copy is edited": lambda photos: save(photos / "old/a.png", picture(7)),
    "the kept file becomes a link to the copy": replace_by_link,
    "the copy gets a clip": lambda photos: (photos / "old/a.mov").write_bytes(b"clip"),
    "the copy gets a rating": lambda photos: (photos / "old/a.xmp").write_text(
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="5"/></rdf:RDF></x:xmpmeta>'
    ),
}


@pytest.mark.parametrize("change", MEDDLING)
def test_a_change_after_the_comparison_stops_that_move(index, photos, away, change):
    def meddle(step, done, total):
        if (step, done) == ("Moving", 0):
            MEDDLING[change](photos)

    index.add(photos, "classic")
    moves = index.duplicates(move_to=away, progress=meddle).moves
    assert (names(moves.moved), names(moves.left)) == (["old/b.png"], ["old/a.png"])
    assert (photos / "old/a.png").is_file()


def test_two_names_of_one_file_that_no_number_gives_away_are_left(index, photos, away, monkeypatch):
    """As when one share is mounted twice."""

    def mount_twice(step, done, total):
        if (step, done) == ("Moving", 0):
            (photos / "old").rename(photos.with_name("unmounted"))
            (photos / "old").symlink_to(photos)

    index.add(photos, "classic")
    monkeypatch.setattr(os.path, "samestat", lambda *_: False)
    moves = index.duplicates(move_to=away, progress=mount_twice).moves
    assert names(moves.failed) == ["old/a.png", "old/b.png"]
    assert (photos / "a.png").is_file() and (photos / "b.png").is_file()


@pytest.mark.parametrize(
    ("beside_copy", "beside_kept", "moved"),
    [
        ({"a.xmp": b"<x/>", "A.PNG.XMP": b"<y/>"}, {}, ["A.PNG.XMP", "a.png", "a.xmp"]),
        ({"a.MOV": b"clip"}, {}, []),
        ({"a.MOV": b"clip"}, {"a.mov": b"other"}, []),
        ({"a.MOV": b"clip"}, {"a.mov": b"clip"}, ["a.MOV", "a.png"]),
        ({"a.nef": b"sensor"}, {}, []),
        ({"a.png.json": b"{}"}, {}, []),
        ({"a.mov": b"clip", "a.heic": b"its picture", "a.2.txt": b"", "ab.xmp": b""}, {}, ["a.png"]),
    ],
)
def test_no_companion_is_orphaned(index, photos, away, beside_copy, beside_kept, moved):
    for folder, files in ((photos / "old", beside_copy), (photos, beside_kept)):
        for name, data in files.items():
            (folder / name).write_bytes(data)
    index.add(photos, "classic")
    before = tree(photos)
    spare = {each.path for group in index.duplicates() for each in group.copies if each.spare}
    index.duplicates(move_to=away)
    assert sorted(tree(away / "photos/old")) == [*moved, "b.png"]
    assert (str(photos / "old/a.png") in spare) == bool(moved)
    index.undo()
    assert tree(photos) == before


def test_table_values_stay_with_the_kept_file_and_go_back_with_the_copy(index, photos, away, tmp_path):
    def values(name):
        found = index.search(photos / name, k=1)[0].metadata
        return found.get("caption"), found.get("owner")

    (tmp_path / "table.csv").write_text("file,caption,owner\nold/a.png,a heron,us\nphotos/a.png,,us\n")
    index.add(photos, "classic", metadata=tmp_path / "table.csv")
    assert index.duplicates(move_to=away).moves.notes == []
    assert values("a.png") == ("a heron", "us")
    index.undo()
    assert (values("a.png"), values("old/a.png")) == ((None, "us"), ("a heron", "us"))
    index.duplicates(move_to=away)
    index.add(photos, metadata=tmp_path / "table.csv")
    assert [hit.path for hit in index.search(text="heron")] == [str(photos / "a.png")]
    index.undo()
    assert (values("a.png")[0], values("old/a.png")[0]) == (None, "a heron")
    index.duplicates(move_to=away)
    index.add(photos, prune=True)
    assert values("a.png") == ("a heron", "us")
    index.add(photos, metadata=tmp_path / "table.csv", columns=["owner"])
    assert values("a.png") == (None, "us")


def test_a_target_in_or_above_an_indexed_folder_is_refused(index, photos, tmp_path):
    index.add(photos, "classic")
    (tmp_path / "link").symlink_to(photos)
    for target in (
        photos / "spare",
        tmp_path / "link/spare",
        tmp_path,
        index.folder / "x",
        photos / "a.png",
        "",
    ):
        with pytest.raises(lookalike.UsageError):
            index.duplicates(move_to=target)
    for options in ({"trash": True, "similar": True}, {"trash": True, "move_to": "x"}):
        with pytest.raises(lookalike.UsageError):
            index.duplicates(**options)


def test_the_command_trashes_and_undoes(index, photos, tmp_path):
    (tmp_path / "home").mkdir()
    env = os.environ | {"XDG_DATA_HOME": str(tmp_path / "home"), "HOME": str(tmp_path / "home")}
    index.add(photos, "classic")
    before, where = tree(photos), ("--index", index.folder)
    planned = run("duplicates", "--trash", "--dry-run", *where, env=env)
    assert (str(photos / "old/a.png") in planned.stdout, "Would move 2 files" in planned.stderr) == (
        True,
        True,
    )
    assert "lookalike undo" in run("duplicates", "--trash", *where, env=env).stderr
    assert tree(tmp_path / "home/Trash/files") == {name: before[name] for name in ("a.png", "b.png")}
    (tmp_path / "home/Trash/files/b.png").unlink()
    assert "no longer in the trash" in run("undo", *where, env=env, status=1).stderr
    assert tree(photos) == {name: data for name, data in before.items() if name != "old/b.png"}
    assert list(tree(tmp_path / "home/Trash")) == ["info/b.png.trashinfo"]
    assert len(run_json("duplicates", "--move-to", tmp_path / "away", *where)["moved"]) == 1


class Killed(BaseException):
    pass


@contextlib.contextmanager
def trouble(after, kind, drives, folder):
    """The file operation after so many others fails. A kill also stops every later one, clean-ups included."""
    calls = iter(range(after))

    def troubled(name, function):
        def call(*arguments, **options):
            if next(calls, None) is None:
                if kind == "kill":
                    raise Killed
                if name != "unlink":
                    raise OSError(errno.ENOSPC, "No space left on device")
            if name in ("link", "rename") and drives != "one":
                if len({str(each).startswith(str(folder)) for each in arguments}) > 1:
                    raise OSError(errno.EXDEV, "Invalid cross-device link")
                if name == "link" and drives == "cards":
                    raise OSError(errno.EPERM, "Operation not permitted")
            return function(*arguments, **options)

        return call

    def moving(step, done, total):
        if step in ("Moving", "Bringing back") and done == 0:
            for module, name in (
                (os, "link"),
                (os, "rename"),
                (os, "unlink"),
                (os, "fsync"),
                (shutil, "copyfileobj"),
            ):
                patch.setattr(module, name, troubled(name, getattr(module, name)))
        if done == total:
            patch.undo()

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed, lookalike.LookalikeError):
        yield moving


@pytest.mark.parametrize("drives", ["one", "two", "cards"])
@pytest.mark.parametrize("kind", ["kill", "full disk"])
def test_trouble_at_any_step_of_a_move_or_an_undo_loses_nothing(index, photos, away, kind, drives):
    (photos / "old/a.xmp").write_text("<x/>")
    index.add(photos, "classic")
    before, outcomes = tree(photos), set()
    for steps in range(30):
        for troubled_steps in ((steps, 1000), (1000, steps)):
            with trouble(troubled_steps[0], kind, drives, away) as progress:
                index.duplicates(move_to=away, progress=progress)
            outcomes.add(len(tree(photos)))
            with trouble(troubled_steps[1], kind, drives, away) as progress:
                index.undo(progress=progress)
            assert not index.undo().failed
            assert (tree(photos), len(index)) == (before, 6)
            shutil.rmtree(away, ignore_errors=True)
    assert outcomes >= {4, 5, 7}


def test_a_real_kill_in_mid_move_is_undone(index, photos, away):
    script = """
import os, sys, lookalike
def progress(step, done, total):
    if (step, done) == ("Moving", 1):
        os.kill(os.getpid(), 9)
lookalike.Index(sys.argv[1]).duplicates(move_to=sys.argv[2], progress=progress)
"""
    index.add(photos, "classic")
    before = tree(photos)
    assert subprocess.run([sys.executable, "-c", script, index.folder, away]).returncode == -9
    assert (len(tree(away)), len(index.undo().moved), tree(photos)) == (1, 1, before)


@pytest.mark.parametrize("seed", range(6))
def test_whatever_happens_every_picture_that_the_user_kept_still_exists(index, tmp_path, seed):
    """The user copies, edits and deletes, also while a move runs, and empties the folder of moved copies."""
    rng, photos, away = random.Random(seed), tmp_path / "photos", tmp_path / "away"
    for number in range(4):
        save(photos / f"0/{number}.png", picture(10 * seed + number))

    def pictures():
        return {lookalike.read_image(file).tobytes() for file in photos.rglob("*.png") if file.is_file()}

    def user_acts():
        files = sorted(file for file in photos.rglob("*.png") if file.is_file())
        old, new = rng.choice(files), photos / f"{rng.randrange(3)}/{rng.randrange(6)}.png"
        act, had, pixels = rng.randrange(8), pictures(), lookalike.read_image(old)
        if old == new or (act == 0 and len(files) < 4):
            return
        new.parent.mkdir(exist_ok=True)
        new.unlink(missing_ok=True)
        if act == 0:
            old.unlink()
        elif act == 1:
            save(new, pixels[:, ::-1])
        elif act == 2:
            save(new, pixels, compress_level=1)
        elif act == 3:
            (os.link if rng.random() < 0.5 else os.symlink)(old.resolve(), new)
        elif old.exists():
            shutil.copy(old, new)
        wanted.difference_update(had - pictures())
        wanted.update(pictures())

    wanted, moved = pictures(), 0
    for _ in range(6):
        for _ in range(4):
            user_acts()
        index.add(photos, "classic", workers=1)
        if rng.random() < 0.5:
            user_acts()
        with trouble(
            rng.choice([1000, rng.randrange(20)]), "kill", rng.choice(["one", "two"]), away
        ) as progress:
            if rng.random() < 0.5:
                progress = lambda step, *_: step == "Moving" and rng.random() < 0.5 and user_acts()  # noqa: E731
            index.duplicates(move_to=away, progress=progress)
        moved += len(tree(away))
        assert pictures() >= wanted
        if rng.random() < 0.3:
            index.undo()
        else:
            shutil.rmtree(away, ignore_errors=True)
        assert pictures() >= wanted
    assert moved


@pytest.mark.parametrize("zoom", [1.1, 1.2, 1.3])
def test_an_original_is_not_moved_for_its_slight_enlargement(index, tmp_path, away, zoom):
    for seed in range(4):
        original = Image.fromarray(scene(seed, 640, 480)).reduce(2)
        save(tmp_path / f"photos/{seed}.png", np.asarray(original))
        save(
            tmp_path / f"photos/{seed}-large.png",
            np.asarray(original.resize((round(320 * zoom), round(240 * zoom)))),
        )
    index.add(tmp_path / "photos", "cld")
    groups = index.duplicates(move_to=away)
    assert (len(groups), groups.moves.moved) == (4, [])


def test_a_removed_picture_leaves_no_fingerprint(index, photos):
    def digests_kept():
        data = b"".join(tree(index.folder / "derived/duplicates").values())
        return [digest_of((photos / name).read_bytes()) in data for name in ("a.png", "c.png")]

    index.add(photos, "cld")
    index.duplicates()
    assert digests_kept() == [True, True]
    index.remove(photos / "c.png")
    assert digests_kept() == [True, False]
