"""What smoothing and the parameters of `diffusion` do to a search, on imported vectors."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import save, scene

import lookalike

CLASSES, EACH = 20, 10


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    """Gives the places of a picture's hits. Within every class, the vectors vary along the same few axes."""
    folder, random = tmp_path_factory.mktemp("diffusion"), np.random.default_rng(0)
    count = CLASSES * EACH
    classes = random.normal(size=(CLASSES, 30)).repeat(EACH, axis=0) + 0.5 * random.normal(size=(count, 30))
    vectors = np.hstack([classes, 2.5 * random.normal(size=(count, 6))])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    paths = [str(save(folder / f"images/{place}.bmp", scene(place, 8, 8))) for place in range(count)]
    pq.write_table(pa.table({"path": paths, "v": list(vectors)}), folder / "v.parquet")
    with lookalike.Index(folder / "index") as index:
        index.add(folder / "images", "moments", workers=1)
        index.import_vectors(folder / "v.parquet", "v")
        yield lambda place, method: [
            paths.index(hit.path) for hit in index.search(paths[place], k=EACH, method=method)
        ]


def precision(search, method):
    queries = range(0, CLASSES * EACH, 5)
    return np.mean([hit // EACH == query // EACH for query in queries for hit in search(query, method)])


def test_smoothing_discounts_the_axes_along_which_neighbours_differ(search):
    # With an alpha of 0 nothing diffuses, so the gain is that of smoothing alone.
    assert precision(search, "v > diffusion(alpha=0)") > precision(search, "v") + 0.1


@pytest.mark.parametrize("setting", ["neighbours=150", "alpha=0"])
def test_each_parameter_reaches_the_ranking(search, setting):
    assert search(0, f"v > diffusion({setting})") != search(0, "v > diffusion")
