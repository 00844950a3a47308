"""`index --watch`, with real files and events, and shorter waits."""

import io
import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from helpers import save, scene
from imitations import without_workers
from PIL import Image
from serving import eventually

import lookalike
from lookalike.catalogue import is_being_written
from lookalike.indexing import debounce, events, watch
from lookalike.indexing.unfinished import looks_unfinished

QUIET = 0.3


@pytest.fixture
def photos(tmp_path, monkeypatch):
    without_workers(monkeypatch)
    monkeypatch.setattr(debounce, "QUIET", QUIET)
    monkeypatch.setattr(events, "TICK_MS", 50)
    for seed, name in enumerate(["a.png", "b.png", "sub/c.png"]):
        save(tmp_path / "photos" / name, scene(seed))
    return tmp_path / "photos"


class Watcher:
    def __init__(self, index, photos):
        self.index, self.photos, self.reports, self._news = index, photos, [], queue.Queue()

    def follow(self, reports):
        try:
            for report in reports:
                self._news.put(report)
        except Exception as error:
            self._news.put(error)

    def next(self):
        if isinstance(news := self._news.get(timeout=30), Exception):
            raise news
        self.reports.append(news)
        return news

    def held(self, field="caption"):
        """What the catalogue lists, which a search would first check against the disk."""
        with self.index._reading() as catalogue:
            files = list(catalogue.files.every())
            fields = catalogue.fields.metadata(file.id for file in files)
        return {os.path.relpath(file.path, self.photos): fields[file.id].get(field) for file in files}

    def until(self, expected, field="caption"):
        if isinstance(expected, str):
            expected = dict.fromkeys(expected.split())
        self.next()
        while self.held(field) != expected:
            self.next()


@contextmanager
def watching(index, photos, **options):
    stop, watcher = threading.Event(), Watcher(index, photos)
    thread = threading.Thread(target=watcher.follow, args=[index.watch(photos, "cld", stop=stop, **options)])
    thread.start()
    try:
        watcher.next()
        yield watcher
    finally:
        stop.set()
        thread.join()


def test_files_arrive_change_move_and_go(index, photos, tmp_path):
    with watching(index, photos, exclude="private") as watcher:
        assert watcher.reports[0].added == 3
        for name in ("private/x.png", ".hidden/y.png", "new/deep/d.png"):
            save(photos / name, scene(len(name)))
        watcher.until("a.png b.png sub/c.png new/deep/d.png")
        (photos / "sub").rename(photos / "moved")
        (photos / "b.png").unlink()
        watcher.until("a.png moved/c.png new/deep/d.png")
        save(photos / "moved/c.png", scene(40))
        while not watcher.next().updated or index.search(scene(40), k=1)[0].distance:
            pass
        (photos / "link").symlink_to(save(tmp_path / "far/e.png", scene(41)).parent)
        watcher.until("a.png moved/c.png new/deep/d.png link/e.png")
        save(tmp_path / "far/f.png", scene(42))
        watcher.until("a.png moved/c.png new/deep/d.png link/e.png link/f.png")


def test_one_new_file_costs_no_walk_and_no_lock_is_held_between_runs(photos, monkeypatch):
    (photos / "again").symlink_to(photos / "sub")
    with lookalike.Index(photos / "index") as index, watching(index, photos) as watcher:
        assert not is_being_written(index.folder)
        assert index.add(exclude="b.png").missing == 1
        listed, scandir = set(), os.scandir
        monkeypatch.setattr(os, "scandir", lambda folder: listed.add(str(folder)) or scandir(folder))
        save(photos / "d.png", scene(9))
        assert watcher.next() == lookalike.Report(added=1)
        assert str(photos) in listed and str(photos / "sub") not in listed
        save(photos / "sub/e.png", scene(10))
        watcher.until("a.png d.png sub/c.png sub/e.png")


def test_a_sidecar_is_noticed_and_outlasts_a_change_to_its_picture(index, photos):
    from test_sidecars import write

    with watching(index, photos) as watcher:
        write(photos / "A.xmp", "heron")
        watcher.until({"a.png": "heron", "b.png": None, "sub/c.png": None}, "keywords")
        save(photos / "a.png", scene(9))
        watcher.until({"a.png": "heron", "b.png": None, "sub/c.png": None}, "keywords")
        (photos / "A.xmp").unlink()
        watcher.until("a.png b.png sub/c.png", "keywords")


def test_a_drive_goes_and_comes_back_and_even_prune_loses_nothing(index, photos, tmp_path):
    with watching(index, photos, prune=True) as watcher:
        drive = photos.rename(tmp_path / "drive")
        photos.mkdir()
        assert watcher.next().offline == [str(photos)]
        assert len(index) == 3
        save(drive / "d.png", scene(9))
        drive.rename(photos)
        watcher.until("a.png b.png d.png sub/c.png")
        save(photos / "sub/e.png", scene(10))
        watcher.until("a.png b.png d.png sub/c.png sub/e.png")


def test_what_no_event_tells_of_is_found_by_a_walk(index, photos, monkeypatch):
    monkeypatch.setattr(watch, "RESCAN", QUIET)
    monkeypatch.setattr(watch, "RESCAN_SHARE", 1)
    monkeypatch.setattr(debounce.Debouncer, "note", lambda *_: None)
    with watching(index, photos) as watcher:
        save(photos / "d.png", scene(9))
        watcher.until("a.png b.png d.png sub/c.png")


def test_a_name_that_is_not_utf8_does_not_end_it(index, photos):
    name = os.fsdecode(b"caf\xe9.png")
    with watching(index, photos) as watcher:
        save(photos / name, scene(9))
        watcher.until(f"a.png b.png sub/c.png {name}")


def encoded(kind, frames=1):
    first, *others = (Image.fromarray(scene(50 + number)) for number in range(frames))
    first.save(file := io.BytesIO(), kind, **({"save_all": True, "append_images": others} if others else {}))
    return file.getvalue()


def halves():
    """By name, how a file looks part of the way, and whole."""
    found = {}
    for kind, frames in [
        ("jpeg", 1),
        ("png", 1),
        ("bmp", 1),
        ("tiff", 1),
        ("tiff", 3),
        ("gif", 3),
        ("webp", 1),
    ]:
        whole = encoded(kind, frames)
        for length in (0, len(whole) // 2, len(whole) - 200):
            found[f"cut{length}-{frames}.{kind}"] = whole[:length], whole
            found[f"sized{length}-{frames}.{kind}"] = whole[:length].ljust(len(whole), b"\0"), whole
    for kind in ("jpeg", "png"):
        found[f"nearly.{kind}"] = encoded(kind)[:-2], encoded(kind)
    return found


@pytest.mark.parametrize("kind", ["tiff", "avif", "webp", "png", "gif"])
def test_a_file_that_lacks_only_its_last_bytes_looks_unfinished(tmp_path, kind):
    # A compressed TIFF has its tags and their values after its pixels.
    file = save(tmp_path / f"a.{kind}", scene(0), compression="tiff_lzw", description="x" * 99)
    whole = file.read_bytes()
    assert not looks_unfinished(str(file))
    for lacking in range(2, 200, 7):
        file.write_bytes(whole[:-lacking])
        assert looks_unfinished(str(file))


@pytest.mark.parametrize("begun", ["before", "after"])
def test_a_copy_that_stalls_is_neither_indexed_nor_skipped(index, photos, begun):
    def write(stage):
        for name, stages in halves().items():
            (photos / name).write_bytes(stages[stage])

    if begun == "before":
        write(0)
    with watching(index, photos) as watcher:
        if begun == "after":
            write(0)
        time.sleep(QUIET)
        save(photos / "d.png", scene(9))
        watcher.until("a.png b.png d.png sub/c.png")
        write(1)
        watcher.until(f"a.png b.png d.png sub/c.png {' '.join(halves())}")
    assert [(report.skipped, report.updated) for report in watcher.reports] == [([], 0)] * len(
        watcher.reports
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells which files are open")
def test_a_file_waits_for_as_long_as_it_is_open_for_writing(index, photos, monkeypatch):
    monkeypatch.setattr(debounce, "PATIENCE", QUIET)
    with watching(index, photos) as watcher:
        with open(photos / "slow.bmp", "wb", buffering=0) as file:
            file.write(encoded("bmp")[:5000].ljust(len(encoded("bmp")), b"\x7f"))
            time.sleep(QUIET)
            save(photos / "d.png", scene(9))
            watcher.until("a.png b.png d.png sub/c.png")
        watcher.until("a.png b.png d.png slow.bmp sub/c.png")


def test_a_file_that_stays_odd_is_indexed_or_skipped_in_the_end(index, photos, monkeypatch):
    monkeypatch.setattr(debounce, "PATIENCE", 3 * QUIET)
    with watching(index, photos) as watcher:
        (photos / "bad.bmp").write_bytes(encoded("bmp")[:5000])
        assert [skip.path for skip in watcher.next().skipped] == [str(photos / "bad.bmp")]
        save(photos / "black.bmp", 0 * scene(9))
        watcher.until("a.png b.png black.bmp sub/c.png")


def test_a_file_that_changes_after_the_walk_is_not_recorded_as_it_was_read(index, photos):
    def meddle(step, done, total):
        if (step, done, total) == ("Indexing", 0, 3):
            (photos / "a.png").write_bytes(b"")

    with watching(index, photos, progress=meddle) as watcher:
        assert watcher.reports == [lookalike.Report(added=2)]


@pytest.mark.parametrize("loaded", ["earlier", "now"])
def test_a_table_reaches_new_images_and_values_stay_with_moved_ones(index, photos, tmp_path, loaded):
    table, options = tmp_path / "table.csv", {"prune": True}
    table.write_text("file,caption,secret\na.png,heron,x\nd.png,pony,x\n")
    if loaded == "earlier":
        index.add(photos, "cld", metadata=table, columns=["caption"])
    else:
        options |= {"metadata": table, "columns": ["caption"]}
    expected = {"b.png": None, "sub/c.png": None, "moved.png": "heron"}
    with watching(index, photos, **options) as watcher:
        (photos / "a.png").rename(photos / "moved.png")
        watcher.until(expected)
        for seed, name in enumerate(["a.png", "d.png", "e.png"]):
            save(photos / name, scene(20 + seed))
        watcher.until(expected := expected | {"a.png": None, "d.png": "pony", "e.png": None})
        table.write_text(table.read_text() + "e.png,barge,x\n")
        watcher.until(expected | {"e.png": "barge"})
    assert "secret" not in index.info()["fields"]


def test_a_table_may_come_before_any_of_its_images(index, photos, tmp_path):
    (tmp_path / "table.csv").write_text("file,caption\nd.png,pony\n")
    with watching(index, photos, metadata=tmp_path / "table.csv") as watcher:
        save(photos / "d.png", scene(9))
        watcher.until({"a.png": None, "b.png": None, "sub/c.png": None, "d.png": "pony"})


def test_a_wrong_call_is_refused_at_once(index, photos):
    for folder in (None, photos / "absent"):
        with pytest.raises(lookalike.LookalikeError, match="There is no"):
            next(index.watch(folder))
    assert not index.folder.exists()


def heed_ctrl_c():
    """A shell starts a background job with SIGINT ignored, and every program that the job starts inherits that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_the_command_prints_a_report_a_line_and_ends_on_ctrl_c(photos):
    command = [sys.executable, "-m", "lookalike", "index", photos, "--method", "cld", "--watch", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, preexec_fn=heed_ctrl_c) as process:
        try:
            assert json.loads(process.stdout.readline())["added"] == 3
            shutil.copy(photos / "a.png", photos / "copy.png")
            assert json.loads(process.stdout.readline())["added"] == 1
            process.send_signal(signal.SIGINT)
            output, messages = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (process.returncode, output) == (0, "")
    assert "Stopped watching" in messages and "Traceback" not in messages


def test_a_mended_label_file_is_loaded_again(index, photos):
    (photos / "data.yaml").write_text("train: sub\nnames: [bus, car]")
    (photos / "sub/c.txt").write_text("0 0.5 0.5 0.2 0.2")
    unlabelled = {"a.png": None, "b.png": None}
    with watching(index, photos, metadata=photos / "data.yaml") as watcher:
        assert watcher.held("objects") == {"sub/c.png": "bus"} | unlabelled
        (photos / "sub/c.txt").write_text("1 0.5 0.5 0.2 0.2")
        assert eventually(lambda: watcher.held("objects") == {"sub/c.png": "car"} | unlabelled)


def refusing(monkeypatch, refuses):
    """As the system's watcher, which fails as a whole. Root could read any real folder."""
    real = events.watchfiles.watch

    def watch_or_refuse(*folders, recursive, ignore_permission_denied, **options):
        assert not ignore_permission_denied
        if error := refuses(folders, recursive):
            raise error
        yield from real(*folders, recursive=recursive, **options)

    monkeypatch.setattr(events.watchfiles, "watch", watch_or_refuse)


def test_an_unreadable_folder_stops_the_watching_of_no_other(index, photos, monkeypatch):
    (locked := photos / "lost+found").mkdir()
    scandir = os.scandir

    def denying(path="."):
        if path == str(locked):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", denying)
    refusing(
        monkeypatch, lambda folders, recursive: (recursive or str(locked) in folders) and PermissionError()
    )
    with watching(index, photos) as watcher:
        save(photos / "sub/d.png", scene(4))
        watcher.until("a.png b.png sub/c.png sub/d.png")
        save(photos / "new/deep/e.png", scene(5))
        watcher.until("a.png b.png sub/c.png sub/d.png new/deep/e.png")
        save(photos / "new/deep/f.png", scene(6))
        watcher.until("a.png b.png sub/c.png sub/d.png new/deep/e.png new/deep/f.png")


def test_past_the_systems_limit_it_says_so_and_walks(index, photos, monkeypatch, caplog):
    refusing(monkeypatch, lambda *_: OSError("OS file watch limit reached"))
    monkeypatch.setattr(watch, "UNWATCHED_RESCAN", QUIET)
    with watching(index, photos) as watcher:
        save(photos / "sub/d.png", scene(4))
        watcher.until("a.png b.png sub/c.png sub/d.png")
    assert caplog.text.count("watch limit reached") == 1
