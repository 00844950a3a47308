"""What a sidecar says belongs to one file, above the picture's own values and below a table's."""

import json
import shutil
from contextlib import closing

import pyarrow.parquet as parquet
import pytest
from test_tables import Shelf

from lookalike.catalogue import Catalogue

pytestmark = pytest.mark.usefixtures("inline_indexing")

OWN = {"keywords": "gull; sea", "caption": "Evening flight", "rating": 1, "date": "2020-01-01"}


@pytest.fixture
def twins(index, tmp_path):
    """(shelf, its catalogue, the id of a.png), where copy.png has the same content."""
    shelf = Shelf(index, tmp_path).fill("a.png")
    shutil.copy(shelf.root / "a.png", shelf.root / "copy.png")
    shelf.update()
    ids = {name: hit.id for name, hit in shelf.hits().items()}
    with closing(Catalogue(index.folder)) as catalogue:
        with catalogue.database.writing():
            catalogue.database.query(
                "UPDATE contents SET metadata = json_patch(metadata, ?)", json.dumps(OWN)
            )
            catalogue.fields.index_words(ids.values())
            catalogue.fields.set_sidecars(
                [(ids["a.png"], "s1", {"keywords": "heron", "rating": 5, "label": "Red"})]
            )
        yield shelf, catalogue, ids["a.png"]


def found(shelf, text):
    return sorted(shelf.hits(images=None, text=text))


def test_a_sidecar_overrides_its_own_file_only(twins):
    shelf, catalogue, file = twins
    assert catalogue.fields.sidecar_stamps(range(10)) == {file: "s1"}
    assert shelf.field("rating") == {"a.png": 5, "copy.png": 1}
    assert shelf.index.values("rating") == {5: 1, 1: 1}
    assert "label" in shelf.index.info()["fields"]
    for where in ("rating>=4", "keywords=heron", "label=red", "keywords!=gull"):
        assert list(shelf.hits(where=[where, "date=2020"])) == ["a.png"]
    assert [found(shelf, text) for text in ("heron", "gull", "flights")] == [
        ["a.png"],
        ["copy.png"],
        ["a.png", "copy.png"],
    ]


def test_a_table_overrides_a_sidecar(twins):
    shelf = twins[0]
    shelf.load("file,rating\na.png,2\n")
    assert shelf.field("rating") == {"a.png": "2", "copy.png": 1}
    assert list(shelf.hits(where="rating>=4")) == []


def test_a_tables_text_that_equals_a_number_is_exported(twins):
    shelf, catalogue, file = twins
    shelf.load("file,rating\ncopy.png,5\n")
    with catalogue.database.writing():  # The run found no such sidecar on disk.
        catalogue.fields.set_sidecars([(file, "s1", {"rating": 5})])
    shelf.index.export(shelf.home / "out.parquet")
    assert list(map(str, parquet.read_table(shelf.home / "out.parquet")["rating"].to_pylist())) == ["5", "5"]


def test_without_its_sidecar_a_file_has_its_own_values_again(twins):
    shelf, catalogue, file = twins
    with catalogue.database.writing():
        catalogue.fields.set_sidecars([(file, None, {})])
    assert catalogue.fields.sidecar_stamps([file]) == {}
    assert (shelf.field("rating")["a.png"], found(shelf, "heron")) == (1, [])


def test_a_sidecar_is_hidden_and_dropped_with_its_file(twins):
    shelf, catalogue, file = twins
    (shelf.root / "a.png").unlink()
    shelf.update()
    assert "label" not in catalogue.fields.names()
    shelf.index.add(prune=True)
    assert catalogue.fields.sidecar_stamps([file]) == {}
