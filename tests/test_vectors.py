"""Vectors out of an index and into a search; and results in a notebook."""

import base64
import re
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import labelled_folder, run_json, save, scene
from scipy.spatial.distance import cdist

import lookalike


@pytest.mark.parametrize("method", ["classic", "cedd", "ehd > diffusion", "lfcbirm", "embed(cedd, ehd)"])
def test_a_row_is_its_pictures_vector_and_searches_as_the_picture_does(collection, method):
    index, paths = collection
    vectors, query = index.vectors(method), scene(999, kind=2)
    assert (vectors.paths, np.asarray(vectors).dtype) == (list(map(str, paths)), np.float32)
    assert vectors[30] == pytest.approx(index.describe(lookalike.read_image(paths[30]), method), abs=1e-5)
    assert index.search(vector=index.describe(query, method), method=method) == index.search(
        query, method=method
    )
    both = index.search(vector=vectors[[3, 30]], method=method)
    assert [hit.path for hit in both] == [
        hit.path for hit in index.search([paths[3], paths[30]], method=method)
    ]


def test_a_search_by_any_vector_is_the_nearest_rows(collection):
    index, _ = collection
    vectors = index.vectors("classic-embedding", where="folder!=kind0")
    query = 7 * np.random.default_rng(0).standard_normal(vectors.shape[1])
    expected = cdist([query], vectors, "cosine")[0]
    hits = index.search(query, k=36, method="classic-embedding", where="folder!=kind0")
    assert [hit.path for hit in hits] == [vectors.paths[row] for row in np.argsort(expected)]
    assert [hit.distance for hit in hits] == pytest.approx(np.sort(expected), abs=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"vector": np.ones(5)}, "has 5 values"),
        ({"vector": np.ones(5), "method": "cedd"}, "have 144"),
        ({"vector": [1, np.nan]}, "finite"),
        ({"vector": "text"}, "finite"),
        ({"vector": np.full(144, 0.5), "method": "cedd"}, "whole number"),
        ({"vector": np.ones(144), "method": "cedd > ehd"}, "search with the picture"),
        ({"vector": np.ones(144), "method": "cedd", "any_orientation": True}, "search with the picture"),
    ],
)
def test_a_wrong_vector_is_refused(collection, options, cause):
    with pytest.raises(lookalike.LookalikeError, match=cause):
        collection[0].search(**options)


def test_imported_vectors_are_described_compared_and_searched(index, tmp_path):
    paths = labelled_folder(tmp_path / "images", classes=1, each=3)
    index.add(tmp_path / "images", "cld")
    table = {"path": list(map(str, paths)), "place": [[0.0, 0.0], [3.0, 4.0], [9.0, 9.0]]}
    pq.write_table(pa.table(table), tmp_path / "mine.parquet")
    index.import_vectors(tmp_path / "mine.parquet", "mine", distance="l2")
    options = "--method", "mine", "--index", index.folder
    assert run_json("describe", paths[1], *options) == [3, 4]
    assert run_json("compare", *paths[:2], *options)["distances"] == {"mine": 5}
    assert [hit.distance for hit in index.search(vector=[3, 0], k=2, method="mine")] == [3, 4]
    with pytest.raises(lookalike.LookalikeError, match="cannot be computed"):
        index.describe(scene(99), "mine")


def test_a_notebook_shows_thumbnails_and_names_stay_text(index, tmp_path):
    paths = [
        save(tmp_path / f"images/{name}.png", scene(seed))
        for seed, name in enumerate(['"><img onerror=x>', "b"])
    ]
    index.add(tmp_path / "images", "cld")
    hits = index.search(paths[0])
    index.close()
    page = hits._repr_html_()
    shown = [lookalike.read_image(base64.b64decode(data)) for data in re.findall(r'base64,([^"]+)', page)]
    assert cdist([each.ravel() for each in shown], [scene(0).ravel(), scene(1).ravel()]).argmin(
        1
    ).tolist() == [0, 1]
    assert "<img onerror" not in page and "&lt;img onerror" in page
    shutil.rmtree(tmp_path / "images")
    assert hits._repr_html_().count("offline") == 2
