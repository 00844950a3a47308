"""Accession numbers and UIDs leave an index only keyed with its secret."""

import gzip
import sqlite3
from contextlib import closing

import pyarrow.parquet as parquet
import pytest
import xxhash
from helpers import run
from test_format import FIXTURE
from test_tables import ACCESSIONS, STUDIES, Shelf, pacs, shelf  # noqa: F401

import lookalike
from lookalike.catalogue import Catalogue
from lookalike.images import hash_identifier

pytestmark = pytest.mark.usefixtures("inline_indexing")

HASHES = [hash_identifier(each) for each in (*ACCESSIONS.values(), *STUDIES.values())]
ONE, TWO = {"one/IM0001", "one/IM0002"}, {"two/IM0001", "two/IM0002"}


@pytest.fixture
def cases(request):
    return request.getfixturevalue("pacs")


def test_no_output_holds_a_hash_that_trial_could_reverse(cases):
    index, query = cases.index, cases.root / "one/IM0001"
    index.export(cases.home / "out.parquet")
    exported = parquet.read_table(cases.home / "out.parquet").to_pylist()
    with pytest.raises(lookalike.LookalikeError) as error:
        index.search(query, where="accession>5")
    outputs = [
        run("search", query, "--vote", "accession", "--json", "--index", index.folder).stdout,
        exported,
        index.values("accession"),
        index.search(query).vote("accession"),
        index.evaluate(labels="accession"),
        error.value,
        index.metadata(query.read_bytes()),
    ]
    shown = cases.field("accession")["one/IM0001"]
    for output in map(str, outputs):
        assert shown in output
        assert not any(hashed in output for hashed in HASHES)
    digests = [row["digest"] for row in exported]
    assert len(set(digests)) == 4 and xxhash.xxh3_128_hexdigest(query.read_bytes()) not in digests


def test_each_index_has_its_own_secret_and_keeps_it(cases, tmp_path):
    shown = cases.field("study")
    with lookalike.Index(tmp_path / "other") as index:
        other = Shelf(index, tmp_path)
        other.update()
        assert set(other.field("study").values()).isdisjoint(shown.values())
    cases.update()
    with lookalike.Index(cases.index.folder) as index:
        assert Shelf(index, tmp_path).field("study") == shown


def test_filters_groups_and_tables_take_the_number_or_what_is_shown(cases):
    shown = cases.field("accession")["two/IM0001"]
    for spelling in (ACCESSIONS["two"], shown, shown.upper()):
        assert set(cases.hits(where={"accession": spelling})) == TWO
        assert set(cases.hits(where=f"accession!={spelling}")) == ONE
        assert cases.load(f"ref,note\n{spelling},by {len(spelling)}\n").columns == ["note"]
        assert cases.field("note") == dict.fromkeys(TWO, f"by {len(spelling)}")
    assert set(cases.hits(where={"accession": HASHES[1]})) == TWO
    assert len(cases.hits(group_by="study")) == 2
    assert set(cases.hits(images=cases.root / "one/IM0001", exclude_same="study")) == TWO


def test_a_tables_own_study_column_is_shown_as_typed(index, tmp_path):
    photos = Shelf(index, tmp_path).fill("a.png", "b.png")
    photos.load("file,study\na.png,herons\n")
    assert (photos.field("study"), index.values("study")) == ({"a.png": "herons"}, {"herons": 1})
    assert list(photos.hits(where="study=herons")) == ["a.png"]


def test_migration_makes_a_secret_for_each_copy(tmp_path):
    shown = set()
    for folder in (tmp_path / "a", tmp_path / "b"):
        folder.mkdir()
        (folder / "catalogue.sqlite").write_bytes(
            gzip.decompress((FIXTURE / "catalogue.sqlite.gz").read_bytes())
        )
        with closing(sqlite3.connect(folder / "catalogue.sqlite")) as old, old:
            old.execute("UPDATE contents SET metadata = json_set(metadata, '$.accession', ?)", HASHES[:1])
        with closing(Catalogue(folder)) as catalogue:
            shown.update(catalogue.fields.column("accession").values)
        with lookalike.Index(folder) as index:
            assert len(index.search(text="heron", where={"accession": ACCESSIONS["one"]})) > 1
    assert len(shown - set(HASHES)) == 2
