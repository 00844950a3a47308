"""Every version must open the indexes of earlier ones. Never regenerate a fixture."""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from format_fixture import DATA, answers
from helpers import labelled_folder

import lookalike

pytestmark = pytest.mark.usefixtures("inline_indexing")

FIXTURE = DATA / "format-1"
QUERY = "/format-1/images/kind1/01.png"


@pytest.fixture
def old(tmp_path):
    """It holds `labelled_folder`'s pictures less one that went missing, a table, and imported vectors."""
    (tmp_path / "old").mkdir()
    (tmp_path / "old/catalogue.sqlite").write_bytes(
        gzip.decompress((FIXTURE / "catalogue.sqlite.gz").read_bytes())
    )
    return tmp_path / "old"


def rows(folder, sql):
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as database:
        return database.execute(sql).fetchall()


def dump(folder):
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as database:
        return list(database.iterdump()), database.execute("PRAGMA user_version").fetchone()


def test_an_index_of_format_1_opens_whole(old, tmp_path):
    tables = ["files", "cells", *(f"vectors_{id}" for (id,) in rows(old, "SELECT id FROM descriptors"))]
    columns = {"cells": "file, name, value, searched, source"}
    queries = [f"SELECT {columns.get(table, '*')} FROM {table}" for table in tables]
    before = [rows(old, sql) for sql in queries]
    with lookalike.Index(old) as index:
        assert [rows(old, sql) for sql in queries] == before
        index.check()
        info = index.info()
        assert (info["images"], info["missing"], info["folders"][0]["excludes"]) == (17, 1, ["drafts"])
        assert {each["name"]: each["lacking"] for each in info["methods"]} == {
            "classic": 0,
            "lfcbirm": 0,
            "line": 0,
        }
        for method, expected in json.loads((FIXTURE / "results.json").read_text()).items():
            hits = index.search(QUERY, k=5, method=method)
            if method == "classic":  # Format 1 fitted it to the missing picture too; see the next test.
                assert {hit.path for hit in hits} == {path for path, _ in expected}
            else:
                assert [[hit.path, pytest.approx(hit.distance, abs=1e-3)] for hit in hits] == expected
        assert [hit.metadata["caption"] for hit in index.search(text="herons", where="case=c1")] == [
            "red heron"
        ] * 2
        paths = labelled_folder(tmp_path / "images")
        assert index.search(lookalike.read_image(paths[7]))[0].path == QUERY
        index.add(tmp_path / "images")
        assert index.search(paths[7])[0].path == str(paths[7])


@pytest.mark.parametrize(
    "archive", sorted(DATA.glob("format-*/index.zip")), ids=lambda path: path.parent.name
)
def test_an_index_of_a_later_release_opens_whole(archive, index, tmp_path):
    shutil.unpack_archive(archive, tmp_path / "released")
    with lookalike.Index(tmp_path / "released") as released:
        assert answers(released) == json.loads(archive.with_name("answers.json").read_text())
        released.check()
    # A released format's step of the schema must never change.
    index.add(labelled_folder(tmp_path / "images", 1, 1)[0].parent, "rgb", workers=1)
    layout = "SELECT name, sql FROM sqlite_master WHERE name NOT GLOB 'vectors_*' ORDER BY name"
    assert rows(tmp_path / "released", layout) == rows(index.folder, layout)


def test_an_index_of_format_5_keeps_the_cells_that_a_later_table_hides(tmp_path):
    shutil.unpack_archive(DATA / "format-5/index.zip", tmp_path)
    with lookalike.Index(tmp_path) as released:
        [hit] = released.browse(where="caption=white egret")
        released.remove([table for table in released.info()["tables"] if table.endswith("later.csv")])
        assert released.browse(paths=hit.path)[0].metadata["caption"] == "red heron"


def test_it_answers_as_a_new_index_of_its_pictures_does(old, index, tmp_path):
    with lookalike.Index(old) as migrated:
        hits = migrated.search(QUERY, k=17, method="classic")
    shown = {hit.path.removeprefix("/format-1") for hit in hits}
    for path in labelled_folder(tmp_path / "images"):
        if str(path).removeprefix(str(tmp_path)) not in shown:
            path.unlink()
    index.add(tmp_path / "images", "classic")
    expected = index.search(tmp_path / "images/kind1/01.png", k=17)
    assert [hit.distance for hit in hits] == pytest.approx([hit.distance for hit in expected], abs=1e-3)


KILLED = """
import os, signal, sqlite3, sys
import lookalike

left, connect = int(sys.argv[2]), sqlite3.connect

def count(statement):
    global left
    if statement.lstrip().startswith(("ALTER", "PRAGMA user_version =", "COMMIT")):
        left -= 1
    if left == 0:
        os.kill(os.getpid(), signal.SIGKILL)

def tracing(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.execute("PRAGMA cache_size = 1")  # So that the changes reach the disk before the kill.
    connection.set_trace_callback(count)
    return connection

sqlite3.connect = tracing
lookalike.Index(sys.argv[1])
"""


def test_a_kill_in_mid_migration_leaves_format_1_whole(old):
    before = dump(old)
    for kills, statements in enumerate(range(1, 100, 3)):
        if subprocess.run([sys.executable, "-c", KILLED, old, str(statements)]).returncode == 0:
            break
        assert dump(old) == before
        assert kills < 20
    assert kills >= 3
    with lookalike.Index(old) as index:
        index.check()
        assert (index.info()["format"], len(index), index.search(QUERY)[0].path) == (6, 17, QUERY)


def test_processes_that_open_it_at_once_migrate_it_once(old):
    command = [sys.executable, "-m", "lookalike", "info", "--index", old]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert rows(old, "SELECT count(*) FROM frames") == [(18,)]


def test_a_migrated_index_gives_each_dicom_series_once_before_any_run(old):
    with closing(sqlite3.connect(old / "catalogue.sqlite")) as database, database:
        for content, path in database.execute("SELECT content, path FROM files").fetchall():
            fields = {"format": "DICOM", "series": path.decode().split("/")[-2]}
            database.execute("UPDATE contents SET metadata = ? WHERE id = ?", [json.dumps(fields), content])
    with lookalike.Index(old) as index:
        assert sorted(hit.path.split("/")[-2] for hit in index.search(QUERY)) == ["kind0", "kind1", "kind2"]
