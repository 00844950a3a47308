"""Whatever goes wrong, nothing committed is lost and no search returns a wrong file."""

import errno
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from helpers import labelled_folder, run, run_json, save, scene

import lookalike
from lookalike.indexing import batch
from lookalike.storage import stamp_at


@pytest.fixture
def images(tmp_path):
    for seed in range(150):
        save(tmp_path / f"images/{seed}.png", scene(seed, 48, 32))
    return tmp_path / "images"


def start(*arguments):
    command = [sys.executable, "-m", "lookalike", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    )


def size_of(folder):
    try:
        with lookalike.Index(folder) as index:
            return len(index)
    except lookalike.LookalikeError:
        return 0


def check_hits(folder):
    """Each hit's distance must be that of the picture really in its file. Returns their number."""
    query = scene(999, 48, 32)
    with lookalike.Index(folder) as index:
        hits = index.search(query, k=1000)
    assert not hits.notes or not hits
    for hit in hits:
        gap = lookalike.read_image(hit.path).mean(axis=(0, 1)) - query.mean(axis=(0, 1))
        assert hit.distance == pytest.approx(np.linalg.norm(gap), abs=1e-3)
    return len(hits)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_run_killed_at_random_moments_keeps_its_work(images, tmp_path, decodes):
    folder, rng, kept = tmp_path / "index", random.Random(0), 0
    command = "index", images, "--method", "spy(pause=0.02)", "--workers", 1, "--index", folder
    for attempt in range(5):
        process = start(*command)
        if attempt % 2:
            wait_until(lambda kept=kept: size_of(folder) > kept)
        time.sleep(rng.uniform(0, 0.6))
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        assert size_of(folder) >= kept
        if kept := size_of(folder):
            assert check_hits(folder) == kept
    assert 0 < kept < 150
    decodes()
    report = run_json(*command)
    assert (report["added"], report["unchanged"], decodes()) == (150 - kept, kept, 150 - kept)
    run("info", "--check", "--index", folder)
    assert check_hits(folder) == 150


def test_a_catalogue_whose_making_was_cut_short_is_made_again(images, index, decodes):
    index.folder.mkdir()
    with closing(sqlite3.connect(index.folder / "catalogue.sqlite")) as database:
        database.execute("PRAGMA journal_mode = WAL")
    run("index", images, "--method", "spy", "--index", index.folder)
    assert check_hits(index.folder) == 150


def test_a_full_disk_is_named_and_the_next_run_finishes(images, tmp_path):
    folder = tmp_path / "index"
    first = labelled_folder(tmp_path / "first")
    run("index", tmp_path / "first", "--method", "classic", "--index", folder)
    limit = (folder / "catalogue.sqlite").stat().st_size + 200_000
    stopped = run(
        *("index", images, "--index", folder),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "space" in stopped.stderr or "too large" in stopped.stderr
    assert 18 <= size_of(folder) < 168
    assert run_json("search", first[3], "--index", folder)[0]["path"] == str(first[3])
    run("index", "--index", folder)
    run("info", "--check", "--index", folder)
    assert size_of(folder) == 168


def test_a_disk_that_fills_while_matrices_are_written_leaves_none_half_done(
    images, index, decodes, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full)
        with pytest.raises(lookalike.LookalikeError, match="No space left"):
            index.add(images, "spy")
    assert check_hits(index.folder) == 150


def test_a_crash_or_hang_costs_only_the_file_at_fault(images, index, decodes, monkeypatch):
    monkeypatch.setattr("lookalike.indexing.pool.PATIENCE", 2.0)
    for name, width in (("crash", 41), ("hang", 42)):
        save(images / f"{name}.png", scene(0, width, 32))
    reasons = {Path(skip.path).stem: skip.reason for skip in index.add(images, "spy", workers=2).skipped}
    assert sorted(reasons) == ["crash", "hang"]
    assert "crashed" in reasons["crash"] and "hung" in reasons["hang"]
    assert check_hits(index.folder) == 150


def test_a_batch_of_slow_files_is_committed_in_parts(index, tmp_path, decodes):
    labelled_folder(tmp_path / "slow", classes=1, each=4)
    steps = []
    index.add(tmp_path / "slow", "spy(pause=0.6)", workers=1, progress=lambda *step: steps.append(step))
    done = [done for step, done, _ in steps if step == "Indexing"]
    assert (done[-1], decodes()) == (4, 4)
    assert max(np.diff(done)) <= 2


def test_two_runs_at_once_and_searches_meanwhile(images, tmp_path, decodes):
    folder = tmp_path / "index"
    labelled_folder(tmp_path / "more")
    options = "--method", "spy(pause=0.01)", "--workers", 1, "--index", folder
    runs = [start("index", images, *options), start("index", images, tmp_path / "more", *options)]
    wait_until(lambda: size_of(folder))
    sizes = [check_hits(folder)]
    while any(process.poll() is None for process in runs):
        sizes.append(check_hits(folder))
    assert [process.returncode for process in runs] == [0, 0]
    assert sizes == sorted(sizes) and sizes[0] < 168
    assert check_hits(folder) == 168


@pytest.mark.parametrize("changes", [1, 99])
def test_a_file_that_changes_while_it_is_read_is_read_again_or_skipped(tmp_path, monkeypatch, changes):
    file, seeds = save(tmp_path / "a.png", scene(0)), iter(range(1, 1 + changes))

    def meddle(name, head):
        if seed := next(seeds, None):
            save(file, scene(seed))
        return True

    monkeypatch.setattr(batch, "could_be_image", meddle)
    outcome, data = batch.read_file(str(file))
    if changes == 1:
        assert (data, outcome.stamp) == (file.read_bytes(), stamp_at(file))
    else:
        assert (data, outcome.stamp, outcome.reason) == (None, None, "it kept changing while it was read")


def zero_without_trace(file):
    before = file.stat()
    file.write_bytes(bytes(before.st_size))
    if not file.name.startswith("rows"):  # They are too large for a checksum; `check` mends those.
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGE = {
    "zeroed": zero_without_trace,
    "deleted": Path.unlink,
    "cut": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "scrambled": lambda file: file.write_bytes(random.Random(0).randbytes(file.stat().st_size)),
}


def derived(index):
    return sorted(file for file in (index.folder / "derived").rglob("*") if file.is_file())


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_derived_files_are_rebuilt(collection, tmp_path, damage):
    source, paths = collection
    expected = source.search(paths[5])
    shutil.copytree(source.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("derived"))
    with lookalike.Index(tmp_path / "copy") as index:
        assert index.search(paths[5]) == expected
        assert len(derived(index)) >= 4
        for place in range(len(derived(index))):
            time.sleep(0.01)  # The file system's clock must have moved on.
            DAMAGE[damage](derived(index)[place])
            assert index.search(paths[5]) == expected
            with lookalike.Index(index.folder) as fresh:
                assert fresh.search(paths[5]) == expected


def test_check_mends_damage_that_leaves_no_trace(images, index, decodes):
    index.add(images, "spy")
    (rows,) = index.folder.rglob("rows-*.bin")
    before = rows.stat()
    DAMAGE["scrambled"](rows)
    os.utime(rows, ns=(before.st_atime_ns, before.st_mtime_ns))
    index.check()
    assert check_hits(index.folder) == 150


def test_a_restored_catalogue_does_not_use_matrices_of_its_future(images, tmp_path, decodes):
    folder = tmp_path / "index"
    run("index", images, "--method", "spy", "--index", folder)
    shutil.copy(folder / "catalogue.sqlite", tmp_path / "backup")
    run("index", save(tmp_path / "one/a.png", scene(500)).parent, "--index", folder)
    shutil.copy(tmp_path / "backup", folder / "catalogue.sqlite")
    run("index", save(tmp_path / "two/a.png", scene(501)).parent, "--index", folder)
    assert check_hits(folder) == 151


def test_a_damaged_catalogue_is_named(images, tmp_path):
    folder = tmp_path / "index"
    run("index", images, "--method", "cld", "--index", folder)
    file = folder / "catalogue.sqlite"
    data = file.read_bytes()
    file.write_bytes(data[:40_000] + bytes(len(data) - 40_000))
    assert "backup" in run("info", "--check", "--index", folder, status=1).stderr


def test_an_index_from_a_newer_version_is_refused_untouched(images, tmp_path):
    folder = tmp_path / "index"
    run("index", images, "--method", "cld", "--index", folder)
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as database:
        database.execute("PRAGMA user_version = 999")

    def contents():
        return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    before = contents()
    for command in (("index", images), ("search", images / "0.png"), ("info", "--check"), ("remove", images)):
        assert "newer" in run(*command, "--index", folder, status=1).stderr
    assert contents() == before
