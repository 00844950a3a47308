"""Results are those of a new index, whatever came before; and no search waits for a writer."""

import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from helpers import SHARED, needs_shared, save, save_frames, scene

import lookalike

pytestmark = pytest.mark.usefixtures("inline_indexing")

QUERIES = [scene(9000 + kind, 32, 32, kind) for kind in range(3)]


def fill(folder, seeds, grey=False):
    for seed in seeds:
        pixels = scene(seed, 32, 32, seed % 7)
        save(folder / f"{seed}.bmp", pixels[..., 0] if grey else pixels)
    return folder


def answers(index):
    return [
        [(hit.path, pytest.approx(hit.distance, abs=1e-4)) for hit in index.search(query)]
        for query in QUERIES
    ]


def as_new(folders, tmp_path):
    shutil.rmtree(tmp_path / "new.index", ignore_errors=True)
    with lookalike.Index(tmp_path / "new.index") as new:
        new.add(folders, "classic", workers=1)
        return [[(hit.path, hit.distance) for hit in new.search(query)] for query in QUERIES]


@contextmanager
def without_settling(monkeypatch):
    """As a run that is killed after its last batch."""
    with monkeypatch.context() as patch:
        patch.setattr("lookalike.indexing.run.derive", lambda _: None)
        yield


def test_adding_removing_and_deleting_leave_no_trace(index, tmp_path, monkeypatch):
    greys, colours = (
        fill(tmp_path / "greys", range(200), grey=True),
        fill(tmp_path / "colours", range(200, 350)),
    )
    index.add(greys, "classic")
    before = answers(index)
    index.add(colours)
    assert answers(index) == as_new([colours, greys], tmp_path) != before
    for seed in range(190):
        (greys / f"{seed}.bmp").unlink()
    index.add()
    assert answers(index) == as_new([greys, colours], tmp_path)
    index.remove(greys)
    assert answers(index) == as_new(colours, tmp_path)
    save_frames(colours / "book.tif", [scene(seed, 32, 32) for seed in range(30)])
    with without_settling(monkeypatch):
        index.add(colours)
    assert answers(index) == as_new(colours, tmp_path)


def test_a_sample_is_chosen_by_content_and_not_by_the_order_of_indexing(index, tmp_path, monkeypatch):
    monkeypatch.setattr("lookalike.vectors.building.SAMPLE_SIZE", 130)
    first, second = fill(tmp_path / "a", range(100), grey=True), fill(tmp_path / "b", range(100, 200))
    index.add(second, "classic")
    index.add(first)
    assert answers(index) == as_new([first, second], tmp_path)


def test_a_long_file_does_not_take_over_the_fit(index, tmp_path):
    photos = fill(tmp_path / "photos", range(150))
    index.add(photos, "classic")
    before = index.vectors(fitted=True).array
    save_frames(photos / "z.tif", [scene(seed, 32, 32)[..., 0] for seed in range(600)])
    index.add()
    after = index.vectors(fitted=True).array[:-1]
    assert np.corrcoef((before @ before.T).ravel(), (after @ after.T).ravel())[0, 1] > 0.98


@needs_shared
def test_precision_after_another_kind_of_picture_is_a_new_indexs(index, tmp_path):
    corel = SHARED / "data/corel1k"
    index.add(SHARED / "data/shapes", "classic")
    index.add(corel)
    assert index.evaluate(folders=corel, sample=300)["classic"]["P@10"] > 0.8  # It was 0.67.
    index.remove(SHARED / "data/shapes")
    assert index.evaluate(sample=300)["classic"]["P@10"] > 0.85


@contextmanager
def a_writer_in_mid_stride(folder):
    """It holds every lock that a writer can."""
    with (
        FileLock(folder / "writer.lock"),
        FileLock(folder / "derived.lock"),
        closing(sqlite3.connect(folder / "catalogue.sqlite", isolation_level=None)) as database,
    ):
        database.execute("BEGIN IMMEDIATE")
        database.execute("UPDATE files SET missing = 1")
        yield


@pytest.mark.parametrize("matrices", ["stale", "absent"])
def test_a_search_does_not_wait_for_a_writer_and_finds_all_that_is_committed(
    index, tmp_path, monkeypatch, matrices
):
    index.add(fill(tmp_path / "images", range(140)), "classic")
    with without_settling(monkeypatch):
        index.add(fill(tmp_path / "images", range(140, 150)))
    if matrices == "absent":
        shutil.rmtree(index.folder / "derived")
    on_disk = set(index.folder.rglob("*.bin"))
    with ThreadPoolExecutor(1) as thread, a_writer_in_mid_stride(index.folder):
        hits = thread.submit(index.search, scene(145, 32, 32, 145 % 7), 1000).result(timeout=60)
    assert (len(hits), hits[0].path, hits.notes) == (150, str(tmp_path / "images/145.bmp"), [])
    assert set(index.folder.rglob("*.bin")) == on_disk
    assert answers(index) == as_new(tmp_path / "images", tmp_path)


def test_a_search_does_not_wait_for_another_threads_transaction(index, tmp_path):
    index.add(fill(tmp_path / "images", range(20)), "cld")
    with index._writing() as catalogue, ThreadPoolExecutor(1) as thread, catalogue.database.writing():
        catalogue.files.drop(range(1, 11))
        assert len(thread.submit(index.search, scene(0), 100).result(timeout=60)) == 20
    assert len(index.search(scene(0), 100)) == 10


def test_a_call_sees_the_index_as_it_was_at_one_moment(index, tmp_path):
    index.add(fill(tmp_path / "images", range(20)), "classic")
    with index.search_each([scene(0)] * 40, k=100, where="format=BMP") as stream:
        index.add(fill(tmp_path / "images", range(20, 200)))
        assert {len(answer.hits) for answer in stream} == {20}
    assert len(index.search(scene(0), k=100)) == 100


def test_searches_on_other_threads_stay_right_while_the_index_grows(index, tmp_path):
    index.add(fill(tmp_path / "images", range(20)), "classic")
    done = threading.Event()

    def keep_searching():
        while not done.is_set():
            hit = index.search(scene(7, 32, 32, 0), where="format=BMP")[0]
            assert (hit.path, hit.distance) == (str(tmp_path / "images/7.bmp"), pytest.approx(0, abs=1e-4))

    with ThreadPoolExecutor(2) as threads:
        searching = [threads.submit(keep_searching) for _ in range(2)]
        try:
            for end in (60, 140):
                index.add(fill(tmp_path / "images", range(end - 40, end)), workers=1)
        finally:
            done.set()
        assert [each.result() for each in searching] == [None, None]


def test_an_index_grows_where_mapped_files_cannot_be_deleted(index, tmp_path, monkeypatch):
    """As on Windows, while a server has the index open."""
    index.add(fill(tmp_path / "images", range(20)), "classic")
    answers(index)
    unlink = Path.unlink

    def refusing(path, **options):
        if path.name.startswith("rows"):
            raise PermissionError(13, "The process cannot access the file")
        unlink(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", refusing)
        index.add(fill(tmp_path / "images", range(20, 60)))
        index.check()
        assert answers(index) == as_new(tmp_path / "images", tmp_path)
    index.add(fill(tmp_path / "images", [60]))
    assert len(list(index.folder.rglob("rows-*"))) == 1
