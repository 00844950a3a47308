"""Search at 10,000, 100,000 and 1,000,000 entries: python benchmarks/scale.py FOLDER... --work DIR

The entries are `classic`, `csd` and `snn` vectors of seeded crops and edits of the folders' pictures. They go
straight into the catalogue under a folder that does not exist, so no million files are written and the hits
come back marked offline. Building them takes 15 core-minutes and 8 GB in DIR, where they are kept.
"""

import argparse
import functools
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from common import LOOKALIKE, cost, median_ms, pictures_in, table
from PIL import Image

import lookalike
from lookalike.catalogue import Catalogue, sole_writer
from lookalike.catalogue.files import Root
from lookalike.disk import digest_of
from lookalike.distances import measure
from lookalike.images import decode
from lookalike.methods import parse
from lookalike.search.examples import Example
from lookalike.search.pipeline import rank
from lookalike.search.ranker import Ranker
from lookalike.search.retrieve import SHORTLIST
from lookalike.search.spaces import open_space
from lookalike.search.subquery import Subquery
from lookalike.vectors import derive, lowest

METHODS = ["classic", "csd", "snn"]
BATCH = 1000
VOCABULARY = 30_000
"""Captions have the name of their picture's class, and words whose frequencies follow Zipf's law."""
SMALL_SIDE = 64
"""csd and snn, which only fill matrices to scan, are taken from a reduced copy to save time."""


@functools.cache
def source(path):
    return decode(path).pixels


def variation(paths, number):
    rng = np.random.default_rng(number)
    pixels = source(paths[rng.integers(len(paths))])
    height, width = (max(1, int(side * rng.uniform(0.2, 1))) for side in pixels.shape[:2])
    top, left = rng.integers(pixels.shape[0] - height + 1), rng.integers(pixels.shape[1] - width + 1)
    part = pixels[top : top + height, left : left + width]
    part = cv2.flip(part, 1) if rng.random() < 0.5 else part
    part = cv2.transpose(part) if rng.random() < 0.25 else part
    return cv2.transform(part, np.diag(rng.uniform(0.7, 1.3) * rng.uniform(0.9, 1.1, 3)))


def fields(paths, id):
    """`width` has nothing to do with the picture; `source`, the place of the one it was cut from, has."""
    place = int(np.random.default_rng(id - 1).integers(len(paths)))
    rng = np.random.default_rng([id, 1])
    words = [f"w{rank}" for rank in (VOCABULARY ** rng.random(rng.integers(3, 12))).astype(int)]
    return {
        "format": "JPEG",
        "width": id % 1000,
        "date": str(np.datetime64("2005-01-01T00:00:00") + rng.integers(20 * 365 * 86400)),
        "source": place,
        "caption": " ".join([paths[place].parent.name, *words]),
    }


def describe(paths, start):
    cv2.setNumThreads(1)
    classic, *others = (parse(text).descriptors for text in METHODS)
    rows = []
    for number in range(start, start + BATCH):
        pixels, planes = variation(paths, number), {}
        small = cv2.resize(pixels, (SMALL_SIDE, SMALL_SIDE))
        vectors = [each(pixels, planes) for each in classic] + [each(small) for (each,) in others]
        rows.append([vector.tobytes() for vector in vectors])
    return rows


def build(paths, sizes, work, workers):
    """One catalogue grows through the sizes, and is copied at each."""
    with ProcessPoolExecutor(workers, mp_context=get_context("spawn")) as pool:
        for size in sizes:
            if (work / str(size)).exists():
                continue
            (work / "growing").mkdir(parents=True, exist_ok=True)
            catalogue = Catalogue(work / "growing", create=True)
            tables = [catalogue.vectors.prepare(each) for text in METHODS for each in parse(text).descriptors]
            starts = range(catalogue.files.last_content(), size, BATCH)
            for start, rows in zip(starts, pool.map(functools.partial(describe, paths), starts), strict=True):
                ids = range(start + 1, start + BATCH + 1)
                with catalogue.database.writing():
                    catalogue.vectors.keep_methods(METHODS)
                    catalogue.files.set_roots({"/absent": Root([], True)})
                    catalogue.files.add_contents(
                        [(digest_of(b"%d" % id), 0, fields(paths, id)) for id in ids]
                    )
                    catalogue.files.put((f"/absent/{id // 1000}/{id}.jpg", "0 0 0", id) for id in ids)
                    catalogue.fields.index_words(ids)
                    for stored, column in zip(tables, zip(*rows, strict=True), strict=True):
                        catalogue.vectors.put(stored, list(zip(ids, column, strict=True)))
            catalogue.close()
            (os.rename if size == sizes[-1] else shutil.copytree)(work / "growing", work / str(size))
    for size in sizes:  # As an indexing run ends.
        with sole_writer(work / str(size)) as catalogue:
            derive(catalogue)
            catalogue.refresh_arrays()


def flat_scan(rows, metric, queries, count):
    import faiss

    faiss.omp_set_num_threads(1)
    flat = faiss.IndexFlat(rows.shape[1], getattr(faiss, metric))
    flat.add(rows.astype(np.float32))
    return median_ms(lambda query: flat.search(query.astype(np.float32)[None], count), queries)


def scans(catalogue):
    """Each exact scan, with the choice of its ten best, against FAISS's."""
    for text, distance, metric in (("csd", "l1", "METRIC_L1"), ("snn", "canberra", "METRIC_Canberra")):
        space = open_space(catalogue, parse(text).first)
        rows = space.take(slice(None))
        ours = median_ms(
            lambda query: lowest(measure(distance, query, rows), space.tiebreaks, 10),  # noqa: B023
            rows[1:16],
        )
        theirs = flat_scan(rows, metric, rows[1:16], 10)
        yield f"{ours:.2f} ms, {theirs / ours:.1f}×"


def candidates(catalogue, queries):
    ranker, examples = (
        Ranker(catalogue, parse("classic-embedding")),
        [Example.of(catalogue, query) for query in queries],
    )
    points = ranker.first.transform(examples)
    ours = median_ms(lambda example: rank(ranker, Subquery([example]), SHORTLIST), examples)
    theirs = flat_scan(ranker.first.take(slice(None)), "METRIC_INNER_PRODUCT", points[:15], SHORTLIST)
    tops = [
        [rank(ranker, Subquery([each], exact=exact), 10).frames for exact in (False, True)]
        for each in examples
    ]
    return f"{ours:.2f} ms, {theirs / ours:.1f}×", f"{np.mean([np.isin(*pair).mean() for pair in tops]):.3f}"


def measures(folder, queries, query_file):
    with lookalike.Index(folder) as index:
        catalogue = Catalogue(folder)
        exact = list(scans(catalogue))
        found = candidates(catalogue, queries)
        catalogue.close()
        warm = median_ms(index.search, queries)
    command = cost(LOOKALIKE, "search", query_file, "--index", folder, repeats=5)
    whole = f"{command.seconds:.2f} s, {command.megabytes:.0f} MB"
    return f"{int(folder.name):,}", *exact, *found, f"{warm:.1f} ms", whole


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000, 100_000, 1_000_000])
    parser.add_argument("--workers", type=int)
    parser.add_argument("--build-only", action="store_true")
    options = parser.parse_args()
    paths = pictures_in(*options.folders)
    build(paths, options.sizes, options.work, options.workers)
    if options.build_only:
        return
    from threadpoolctl import threadpool_limits

    queries = [variation(paths, 10**9 + number) for number in range(200)]
    Image.fromarray(queries[0]).save(options.work / "query.jpg")
    print("One thread; × is how many times as fast as FAISS's flat index on the same vectors.")
    header = ["entries", "L1 on 256 bytes", "Canberra on 64 floats", "classic's candidates", "recall at 10"]
    with threadpool_limits(1):
        table(
            [*header, "warm search", "search command"],
            (
                measures(options.work / str(size), queries, options.work / "query.jpg")
                for size in options.sizes
            ),
        )


if __name__ == "__main__":
    main()
