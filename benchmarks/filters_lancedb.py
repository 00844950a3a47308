"""Filtered search beside LanceDB's: python benchmarks/filters_lancedb.py FOLDER... --work DIR [--size N]

Both take query vectors, which LanceDB gets already fitted, and give ten hits with their fields. LanceDB has B-trees
on the fields and filters first. For each filter it gets the fastest of its indexes and settings that reaches the
recall, and every core. Its tables are built in DIR on the first run.
"""

import itertools
from functools import partial

import lancedb
import numpy as np
import pyarrow as pa
from common import median_ms, table
from filters import FIRST_STAGE, prepared, ranges, recall
from lancedb.index import BTree, IvfPq, IvfRq, IvfSq
from threadpoolctl import threadpool_limits

import lookalike
from lookalike.catalogue import Catalogue
from lookalike.methods import parse
from lookalike.search.spaces import open_space

RECALL = 0.98
KINDS = {"IVF_SQ": IvfSq, "IVF_RQ": IvfRq, "IVF_PQ": IvfPq}
PROBES = 8, 16, 32, 64, 128, 256, 512, 1024
REFINED = {"IVF_PQ": (5, 20), "IVF_RQ": (5, 20)}
FIELDS = "width", "source"


def tables(folder, catalogue, space):
    database = lancedb.connect(folder)
    for kind in KINDS:
        if not (done := folder / f"{kind}.done").exists():
            ids, contents = catalogue.files.shown().T
            rows = space.take(contents)
            columns = {"id": ids, "vector": pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])}
            for name in FIELDS:
                column = catalogue.fields.column(name)
                columns[name] = np.array(column.values)[column.codes[ids]]
            made = database.create_table(kind, pa.table(columns), mode="overwrite")
            made.create_index("vector", config=KINDS[kind](num_partitions=int(np.sqrt(len(ids)))))
            for name in FIELDS:
                made.create_index(name, config=BTree())
            done.touch()
        yield kind, database.open_table(kind)


def ask(lance, where, probes, refined, point):
    query = lance.search(point).select(["id", *FIELDS, "_distance"]).limit(10)
    query = query.where(where, prefilter=True) if where else query
    query = query.nprobes(probes) if probes else query.bypass_vector_index()
    return (query.refine_factor(refined) if refined else query).to_arrow()["id"].to_pylist()


def tuned(lances, where, points, right):
    """(ms, recall, setting) of the fastest. More probes only take longer, so each series ends at its first success."""
    best = np.inf, 0, ""
    series = [(kind, refined, PROBES) for kind in lances for refined in REFINED.get(kind, (None, 2))]
    for kind, refined, ladder in [*series, ("IVF_SQ", None, [None])]:
        for probes in ladder:
            search = partial(ask, lances[kind], where, probes, refined)
            if median_ms(search, points[:3]) > 1.5 * best[0]:
                break
            if (found := np.mean(list(map(recall, map(search, points), right)))) >= RECALL:
                setting = f"{kind}, {probes} probes, refined {refined or 0}" if probes else "no index"
                best = min(best, (median_ms(search, points), found, setting))
                break
    return best


def row(index, lances, vectors, points, where):
    def ours(vector, exact=False):
        return [hit.id for hit in index.search(vector=vector, method=FIRST_STAGE, where=where, exact=exact)]

    right = [ours(vector, exact=True) for vector in vectors]
    with threadpool_limits(1):
        found, own = np.mean(list(map(recall, map(ours, vectors), right))), median_ms(ours, vectors)
    theirs, their_recall, setting = tuned(lances, where, points, right)
    figures = f"{own:.1f}", f"{found:.3f}", f"{theirs:.1f}", f"{their_recall:.3f}"
    return where or "none", *figures, setting, f"{theirs / own:.1f}"


def main():
    paths, queries, folder = prepared(__doc__)
    catalogue = Catalogue(folder)
    space = open_space(catalogue, parse(FIRST_STAGE).first)
    lances = dict(tables(folder.with_name(f"lancedb-{folder.name}"), catalogue, space))
    filters = itertools.chain([None], (f"{field}<{bound}" for field, bound in ranges(paths)))
    with lookalike.Index(folder) as index:
        vectors = [index.describe(query, FIRST_STAGE) for query in queries]
        points = [index.describe(query, FIRST_STAGE, fitted=True) for query in queries]
        table(
            ["filter", "ours, ms", "recall", "LanceDB, ms", "recall", "its setting", "ratio"],
            (row(index, lances, vectors, points, where) for where in filters),
        )


if __name__ == "__main__":
    main()
