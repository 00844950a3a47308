"""Vectors that different versions of the decoders gave are never compared."""

import sqlite3
from contextlib import closing

import pytest
from helpers import labelled_folder, scene
from scans import body, ct, write_series

import lookalike

pytestmark = pytest.mark.usefixtures("inline_indexing")


def set_reader(index, reader, folder=""):
    """As if older decoders had read the files whose paths hold `folder`."""
    index.close()
    with closing(sqlite3.connect(index.folder / "catalogue.sqlite")) as database, database:
        for content, path in database.execute("SELECT content, path FROM files").fetchall():
            if folder in path.decode():
                database.execute("UPDATE contents SET reader = ? WHERE id = ?", [reader, content])
        database.execute("UPDATE revision SET token = random()")


@pytest.fixture
def slices(index, tmp_path):
    paths = write_series(tmp_path / "images/first", body(1), 1)
    paths += write_series(tmp_path / "images/second", body(2), 2)
    labelled_folder(tmp_path / "images", classes=1)
    index.add(tmp_path / "images", "classic")
    return paths


def test_a_new_scan_is_refused_until_the_old_ones_are_read_again(index, slices, tmp_path):
    query = ct(body(1)[2], series=9)
    vector = index.describe(query, "classic")
    write_series(tmp_path / "queries/first", body(1, 2), 9)
    index.learn()
    set_reader(index, 1)
    for ask in [
        lambda: index.search(query),
        lambda: index.search(scene(1), unlike=query),
        lambda: index.search(vector=vector, method="classic"),
        lambda: index.search(slices[0], region=(5, 5, 40, 40)),
        lambda: index.search(slices[0], any_orientation=True),
        lambda: index.evaluate("classic", queries=tmp_path / "queries"),
    ]:
        with pytest.raises(lookalike.LookalikeError, match=r"older version described 12 .* `lookalike index"):
            ask()
    assert "older version" in index.label(query).skipped[0].reason
    index.add()
    hits = index.search(query, method="classic")
    assert (hits[0].path, hits.notes) == (str(slices[2]), [])


def test_what_is_still_comparable_is_answered(index, slices):
    before = index.search(slices[3]), index.search(scene(1, kind=0))
    set_reader(index, 1)
    indexed, new = index.search(slices[3]), index.search(scene(1, kind=0))
    assert (indexed, new) == before
    assert indexed.notes == [] and "older version read 18 images" in new.notes[0]
    assert len(index.search(ct(body(1)[2], series=9), where="folder=kind0")) == 6


def test_an_older_readers_vectors_of_scans_are_not_handed_out(index, slices, caplog):
    set_reader(index, 1, "/first/")
    assert set(map(str, slices)) - set(index.vectors().paths) == set(map(str, slices[:6]))
    assert "6 slices get no vector" in caplog.text


def test_old_and_new_scans_of_one_index_are_not_compared(index, slices):
    set_reader(index, 1, "/first/")
    for query, folder in (slices[0], "first"), (slices[-1], "second"):
        with pytest.raises(lookalike.LookalikeError, match="older version described 6"):
            index.search(query)
        assert index.search(query, where=f"folder={folder}")[0].path == str(query)
