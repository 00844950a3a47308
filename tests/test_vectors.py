"""Vectors out of an index and into a search; and results in a notebook."""

import base64
import re
import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import labelled_folder, run_json, save, scene
from scans import body, write_series
from scipy.spatial.distance import cdist

import lookalike
from lookalike.descriptors import REGISTRY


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


def test_fitted_rows_are_what_a_search_compares(collection):
    index, _ = collection
    options, query = {"method": "classic-embedding", "where": "folder!=kind0"}, scene(999)
    vectors = index.vectors(**options, fitted=True)
    expected = cdist([index.describe(query, "classic", fitted=True)], vectors, "cosine")[0]
    hits = index.search(query, k=36, **options)
    assert [hit.path for hit in hits] == [vectors.paths[row] for row in np.argsort(expected)]
    assert [hit.distance for hit in hits] == pytest.approx(np.sort(expected), abs=1e-5)
    with pytest.raises(lookalike.UsageError, match="fitted vectors"):
        index.search(vector=vectors[0])
    with pytest.raises(lookalike.UsageError, match="Only an embedding"):
        index.vectors("cedd", fitted=True)


def test_the_commands_give_fitted_vectors_only_when_asked(collection, tmp_path):
    index, paths = collection
    for fitted in False, True:
        options = ["--method", "classic", "--index", index.folder, *["--fitted"] * fitted]
        run_json("export", tmp_path / "out.parquet", *options)
        expected = index.vectors(fitted=fitted)[7].tolist()
        assert pq.read_table(tmp_path / "out.parquet")["classic"][7].as_py() == expected
        assert run_json("describe", paths[7], *options) == expected


def test_saved_vectors_outlast_a_change_of_the_collection(index, tmp_path, inline_indexing, tiny_models):
    paths = [str(save(tmp_path / f"images/{seed:03}.png", scene(seed, 48, 32))) for seed in range(140)]
    without_index = index.describe(paths[5], "classic")
    index.add(tmp_path / "images", "classic")
    saved, fitted = index.vectors().array, index.vectors(fitted=True).array
    index.export(tmp_path / "saved.parquet")
    assert np.array_equal(pq.read_table(tmp_path / "saved.parquet")["classic"].to_pylist(), saved)
    assert np.array_equal(without_index, saved[5])
    save(tmp_path / "images/new.png", scene(999))
    index.add()
    assert np.array_equal(index.vectors().array[:-1], saved)
    assert not np.allclose(index.vectors(fitted=True).array[:-1], fitted, atol=1e-3)
    index.add(method="neural")
    for row in range(0, 140, 10):
        for vector in saved[row], saved[row].astype(np.float16), 7 * saved[row]:
            hits = index.search(vector=vector, k=1)
            assert (hits.method, hits[0].path, hits[0].distance) == (
                "classic",
                paths[row],
                pytest.approx(0, abs=1e-4),
            )


def test_rows_are_unit_vectors_whose_cosines_find_the_same_kind(collection):
    rows = collection[0].vectors().array
    assert np.linalg.norm(rows, axis=1) == pytest.approx(1, abs=1e-6)
    nearest = np.argsort(-rows @ rows.T)[:, 1]
    assert np.array_equal(nearest // 12, np.arange(48) // 12)


def test_a_sum_of_rows_lies_between_their_pictures(collection):
    index, _ = collection
    rows, points = index.vectors(), index.vectors(fitted=True)
    hits = index.search(vector=rows[0] + rows[30], k=48, method="classic-embedding")
    distances = dict(zip(rows.paths, cdist([points[0] + points[30]], points, "cosine")[0], strict=True))
    assert {hit.path for hit in hits[:2]} == {rows.paths[0], rows.paths[30]}
    assert [hit.distance for hit in hits] == pytest.approx([distances[hit.path] for hit in hits], abs=0.1)


def test_a_vector_of_the_right_length_from_elsewhere_is_refused(collection):
    index, paths = collection
    rows = index.vectors("embed(cedd, ehd)")
    noise = np.random.default_rng(0).random(rows.shape[1])
    for vector in index.describe(paths[0], "embed(ehd, cedd)"), noise, 0 * noise, -rows[0]:
        with pytest.raises(lookalike.UsageError, match="neither one of"):
            index.search(vector=vector, method="embed(cedd, ehd)")
    with pytest.raises(lookalike.UsageError, match="neither one of"):
        index.search(vector=2 * index.vectors()[0] - index.vectors()[30])


def test_a_vector_of_another_version_of_a_descriptor_is_refused(
    index, tmp_path, inline_indexing, monkeypatch
):
    labelled_folder(tmp_path / "images", classes=1)
    index.add(tmp_path / "images", "embed(cld)")
    saved = index.vectors()[0]
    monkeypatch.setitem(REGISTRY, "cld", replace(REGISTRY["cld"], version=99))
    index.add()
    with pytest.raises(lookalike.UsageError, match="versions and weights"):
        index.search(vector=saved)


@pytest.mark.parametrize("runs", [[60], [30, 60]], ids=["whole", "in parts"])
def test_a_slice_never_gives_its_keys_vector_as_its_own(
    index, tmp_path, tiny_models, inline_indexing, caplog, runs
):
    for count in runs:
        paths = list(map(str, write_series(tmp_path / "scan", body(1, 60)[:count], 1)))
        index.add(tmp_path / "scan")
    own = {path: lookalike.describe(path, "dino").tolist() for path in paths}
    vectors = index.vectors("dino")
    assert 24 <= len(vectors) < 60 and f"{60 - len(vectors)} slices get no vector" in caplog.text
    assert vectors.array.tolist() == [own[path] for path in vectors.paths]
    assert index.vectors().paths == vectors.paths and len(index.vectors("classic")) == 60
    index.export(tmp_path / "out.parquet", ["dino", "neural"])
    for row in pq.read_table(tmp_path / "out.parquet").to_pylist():
        assert row["dino"] == (own[row["path"]] if row["path"] in vectors.paths else None)
        assert (row["neural"] is None) == (row["dino"] is None)
    assert {hit.path: index.describe(hit, "dino").tolist() for hit in index.browse()} == own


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
