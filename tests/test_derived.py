"""The arrays that follow the catalogue's edits, against the same facts read row by row."""

import math
import os
import random
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from helpers import scene
from test_tables import Shelf

from lookalike.catalogue import Catalogue, Snapshots, database, derived, postings
from lookalike.catalogue.files import State
from lookalike.catalogue.values import Values, folded, updated_values
from lookalike.descriptors import REGISTRY
from lookalike.disk import digest_of
from lookalike.errors import UsageError
from lookalike.metadata.filters import matching_files

KINDS = ["CT", "ct", "MR", "Ärger", "a; b", "b;ab", "x\ny", 7, "7", "2024-03-31"]
WORDS = ["owl", "owls", "hen", "fox", "no", "red"]


@pytest.fixture(autouse=True)
def _as_if_large(monkeypatch):
    monkeypatch.setattr(derived, "SAVED_FROM", 0)
    monkeypatch.setattr(derived, "FEW_CHANGES", 3)
    monkeypatch.setattr(postings, "COMMON", 2)


class Editor:
    """Makes every kind of change that reaches a file's fields."""

    def __init__(self, folder, seed):
        self.catalogue, self.random = Catalogue(folder, create=True), random.Random(seed)
        self.table = self.catalogue.vectors.prepare(REGISTRY["hsv"])

    def fields(self):
        given = {"kind": self.random.choice(KINDS), "caption": " ".join(self.random.choices(WORDS, k=4))}
        return {name: value for name, value in given.items() if self.random.random() < 0.7}

    def some(self):
        ids = self.catalogue.files.ids_within("/r").tolist()
        return self.random.sample(ids, min(len(ids), 2))

    def add(self, count=2):
        files = self.catalogue.files
        for _ in range(count):
            digest, path = digest_of(b"%d" % self.random.randrange(150)), self.random.randrange(150)
            content = files.add_contents([(digest, 1, self.fields())])[digest]
            files.put([(f"/r/{path % 3}/{path}", "1 0 0", content)])
            self.catalogue.fields.index_words(files.ids_within(f"/r/{path % 3}/{path}"))

    def set_state(self):
        self.catalogue.files.set_state(self.some(), self.random.choice(list(State)))

    def drop(self):
        self.catalogue.drop_files(np.array(self.some()[:1]))

    def read_again(self):
        contents = [file.content for file in self.catalogue.files.by_ids(self.some())]
        self.catalogue.files.update_contents((content, {"kind": "new", "other": 1}) for content in contents)

    def set_sidecars(self):
        stamps = [None, "1 0 0"]
        self.catalogue.fields.set_sidecars(
            (id, self.random.choice(stamps), self.fields()) for id in self.some()
        )

    def load_table(self):
        name = self.random.choice(["kind", "a<b"])
        cells = [(id, name, str(self.random.choice(KINDS)), True) for id in self.some()]
        self.catalogue.fields.load(f"/{self.random.randrange(2)}.csv", [name], cells)

    def describe(self):
        contents = [file.content for file in self.catalogue.files.by_ids(self.some())]
        self.catalogue.vectors.put(self.table, [(content, b"1234") for content in contents])

    def step(self):
        steps = self.add, self.set_state, self.drop, self.read_again, self.set_sidecars, self.load_table
        with self.catalogue.database.writing():
            self.random.choice([*steps, self.add, self.describe])()


def check(catalogue, table):
    files = list(catalogue.files.every())
    assert catalogue.files.shown().tolist() == [[file.id, file.content] for file in files]
    assert catalogue.files.counts() == (len(files), len(catalogue.files.ids_within("/r", State.MISSING)))
    for state in State:
        assert catalogue.files.count_beneath("/r/1", state) == len(catalogue.files.ids_within("/r/1", state))
    contents = sorted({file.content for file in files})
    described = catalogue.vectors.get(table, contents)[0]
    assert catalogue.vectors.lacking(table).tolist() == [each for each in contents if each not in described]
    assert catalogue.frames.tiebreaks()[1:].tolist() == catalogue.frames.tiebreaks_between(1, 10**6).tolist()

    fields = dict(sorted(catalogue.fields.metadata(file.id for file in files).items()))
    assert catalogue.fields.names() == sorted({name for each in fields.values() for name in each})
    kinds, spellings = {id: str(each["kind"]) for id, each in fields.items() if "kind" in each}, {}
    for id, kind in kinds.items():
        spellings.setdefault(folded(kind), fields[id]["kind"])
    column = catalogue.fields.column("kind")
    assert column.values == list(spellings.values())
    assert {id: column.of(id) for id in np.flatnonzero(column.codes >= 0)} == {
        id: spellings[folded(kind)] for id, kind in kinds.items()
    }
    for where, passing in {
        "kind=cT": [id for id, kind in kinds.items() if kind in ("CT", "ct")],
        "kind~äR": [id for id, kind in kinds.items() if kind == "Ärger"],
        "kind~b": [id for id, kind in kinds.items() if "b" in kind],
        "folder=/r/1": sorted(file.id for file in files if file.path.startswith("/r/1/")),
    }.items():
        assert np.flatnonzero(matching_files(catalogue, where)).tolist() == passing

    texts = catalogue.database.value("SELECT count(*) FROM words")
    for phrase in ("owl", "fox", "red hen", "owl owls", "¬fox", "absent"):
        sql = "SELECT rowid, -bm25(words) FROM words WHERE words MATCH ?"
        scores = dict(catalogue.database.query(sql, f'"{phrase}"'))
        idf = max(math.log((texts - len(scores) + 0.5) / (len(scores) + 0.5)), 1e-6)
        ids, prominences = catalogue.postings.match(phrase)
        assert dict(zip(ids.tolist(), prominences * idf, strict=True)) == pytest.approx(scores, rel=1e-5)


@pytest.fixture
def editor(tmp_path, request):
    made = Editor(tmp_path, getattr(request, "param", 0))
    with made.catalogue.database.writing():
        made.add(60)
    yield made
    made.catalogue.close()


def check_anew(editor):
    with closing(Catalogue(editor.catalogue.folder)) as catalogue:
        check(catalogue, editor.table)


def saved(folder):
    return sorted(folder.glob("derived/arrays/*"))


@pytest.mark.parametrize("editor", range(2), indirect=True)
def test_every_kind_of_edit_is_followed(editor, monkeypatch):
    monkeypatch.setattr(database, "MAX_EDITS", 25)
    with closing(Snapshots(editor.catalogue.folder)) as snapshots:
        for _ in range(40):
            for _ in range(editor.random.choice([1, 1, 1, 2, 12])):
                editor.step()
            if editor.random.random() < 0.2:
                editor.catalogue.refresh_arrays()
            with snapshots.take() as catalogue:
                check(catalogue, editor.table)
            if editor.random.random() < 0.4:
                check_anew(editor)


def test_after_a_run_a_new_process_reads_only_the_changed_rows(editor, monkeypatch):
    editor.catalogue.refresh_arrays()
    with editor.catalogue.database.writing():
        editor.add(1)
    read, among = [], derived.Changes.among
    monkeypatch.setattr(derived.Changes, "among", lambda *given: read.append(given[0].files) or among(*given))
    check_anew(editor)
    assert read and max(map(len, read)) <= 2
    read.clear()
    check_anew(editor)
    assert not read


def test_a_write_that_is_rolled_back_leaves_no_trace(editor):
    with pytest.raises(KeyboardInterrupt), editor.catalogue.database.writing():
        editor.add(9)
        assert editor.catalogue.files.counts()[0] == len(list(editor.catalogue.files.every()))
        raise KeyboardInterrupt
    check(editor.catalogue, editor.table)
    check_anew(editor)


def test_a_restored_catalogue_is_not_taken_for_the_one_it_replaces(editor, tmp_path):
    (tmp_path / "other").mkdir()
    with closing(sqlite3.connect(tmp_path / "other" / database.FILE_NAME)) as backup:
        editor.catalogue.database._connection.backup(backup)
    other = Editor(tmp_path / "other", seed=1)
    for each, steps in ((editor, 5), (other, 20)):
        for _ in range(steps):
            each.step()
    check_anew(editor)
    shutil.copytree(tmp_path / "derived", tmp_path / "other/derived")
    check_anew(other)
    other.catalogue.close()


@pytest.mark.parametrize("damage", [lambda data: data[:-1] + bytes([data[-1] ^ 1]), lambda data: data[:5]])
def test_damaged_files_are_made_again(editor, damage):
    check_anew(editor)
    whole = {file: file.read_bytes() for file in saved(editor.catalogue.folder)}
    assert len(whole) > 8
    for file, data in whole.items():
        file.write_bytes(damage(data))
    check_anew(editor)
    assert {file: file.read_bytes() for file in saved(editor.catalogue.folder)} == whole


def test_a_name_that_no_image_has_takes_no_room(editor):
    check(editor.catalogue, editor.table)
    before = saved(editor.catalogue.folder), set(editor.catalogue.database.cache.versions)
    with pytest.raises(UsageError, match="No image has"):
        matching_files(editor.catalogue, "typo=1")
    assert (saved(editor.catalogue.folder), set(editor.catalogue.database.cache.versions)) == before


def test_removed_values_leave_the_disk_though_an_older_search_goes_on(index, tmp_path):
    shelf = Shelf(index, tmp_path).fill("a", "b")
    shelf.load("file,patient\na,Zorawar\nb,Quill\n")

    def on_disk():
        return b"".join(file.read_bytes() for file in saved(index.folder)).lower()

    assert b"zorawar" in on_disk()
    assert all(os.name == "nt" or file.stat().st_mode & 0o077 == 0 for file in saved(index.folder))
    with index._reading() as older:
        index.remove(shelf.hits(where="patient=zorawar")["a"].path)
        older.database.forget()
        assert "Zorawar" in older.fields.column("patient").values
    assert b"zorawar" not in on_disk() and b"quill" in on_disk()
    assert len(index.search(scene(0), where="patient!=")) == 1


def test_keywords_are_items_of_a_list(editor):
    texts = ["heron", "Heron ; lake", "grey heron;lake", "a;  heron  ;b", "herons", "lake;heron"]
    ids = editor.catalogue.files.shown()[: len(texts), 0].tolist()
    with editor.catalogue.database.writing():
        cells = [(id, "keywords", text, False) for id, text in zip(ids, texts, strict=True)]
        editor.catalogue.fields.load("/t.csv", ["keywords"], cells)
    for keyword, places in {"heron": [0, 1, 3, 5], "a": [3], "lake;heron": [5], "grey": []}.items():
        assert np.flatnonzero(matching_files(editor.catalogue, {"keywords": keyword})[ids]).tolist() == places


def test_a_part_is_found_wherever_it_stands():
    rng = random.Random(0)
    texts = list({"".join(rng.choices("abé ", k=rng.randrange(1, 200))) for _ in range(150)})
    values = Values(updated_values(derived.Changes({}, np.arange(len(texts)), len(texts)), texts))
    for part in ("".join(rng.choices("abé ", k=length)) for length in [*range(1, 8)] * 5):
        assert values.containing(part)[values.codes].tolist() == [part in text for text in texts]
    assert values.containing(texts[-1])[values.codes[-1]] and not values.containing("a" * 10**5).any()
