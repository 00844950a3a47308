"""How diverse `subset` is, and how long it and divisive clustering take on a large collection.

python benchmarks/subset.py FOLDER... [--work DIR]
python benchmarks/subset.py FOLDER... --entries 100000 [--work DIR]

The first form takes folders with a subfolder for each class, and cuts every second class to four pictures.
The second times whole commands on an index of blends of the folders' vectors, whose files are empty.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import cost, labelled_index, table

import lookalike
from lookalike.catalogue import Catalogue
from lookalike.catalogue.files import Root
from lookalike.clustering.subset import farthest_first
from lookalike.disk import digest_of
from lookalike.methods import parse
from lookalike.storage import stamp_at

COMMAND = [sys.executable, "-m", "lookalike"]


def diversity(folder, work):
    vectors, rng = labelled_index(folder, work, "neural")[0].vectors(fitted=True), np.random.default_rng(0)
    classes = np.unique([str(Path(path).parent) for path in vectors.paths], return_inverse=True)[1]
    count = classes.max() + 1
    members = [rng.permutation(np.flatnonzero(classes == each)) for each in range(count)]
    kept = np.concatenate([rows[: 4 if each % 2 else None] for each, rows in enumerate(members)])
    points, classes = vectors.array[kept], classes[kept]

    def figures(rows):
        cosines = points[rows] @ points[rows].T - 2 * np.eye(len(rows))
        return 100 * len(set(classes[rows])) / count, cosines.max()

    ours = figures(np.concatenate([rows for rows, _ in farthest_first(points)])[: 3 * count])
    chance = np.mean([figures(rng.permutation(len(points))[: 3 * count]) for _ in range(50)], axis=0)
    return folder.name, 3 * count, f"{ours[0]:.0f}", f"{chance[0]:.0f}", f"{ours[1]:.2f}", f"{chance[1]:.2f}"


def large_index(folders, entries, classes, work):
    """Each entry is mostly one picture's `classic` vectors, which also decides its folder."""
    place, root, rng = (
        work / f"{entries}-{classes}",
        work / f"files-{entries}-{classes}",
        np.random.default_rng(0),
    )
    if place.exists():
        return place
    descriptors = parse("classic").descriptors
    with lookalike.Index(work / "sources") as index:
        index.add(folders, "classic")
        sources = [index.vectors(each.key).array for each in descriptors]
    place.mkdir()
    catalogue = Catalogue(place, create=True)
    tables = [catalogue.vectors.prepare(each) for each in descriptors]
    for start in range(1, entries + 1, 1000):
        ids = range(start, min(start + 1000, entries + 1))
        parts, weights = rng.integers(len(sources[0]), size=(len(ids), 3)), rng.dirichlet([6, 2, 2], len(ids))
        paths = [root / f"{part % classes}/{id}.jpg" for id, part in zip(ids, parts[:, 0], strict=True)]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        with catalogue.database.writing():
            catalogue.vectors.keep_methods(["classic"])
            catalogue.files.set_roots({str(root): Root([], False)})
            catalogue.files.add_contents([(digest_of(b"%d" % id), 0, {}) for id in ids])
            catalogue.files.put((str(path), stamp_at(path), id) for path, id in zip(paths, ids, strict=True))
            for stored, source in zip(tables, sources, strict=True):
                blends = np.einsum("ij,ijk->ik", weights, source[parts]).astype(stored.dtype)
                catalogue.vectors.put(stored, list(zip(ids, map(np.ndarray.tobytes, blends), strict=True)))
    catalogue.close()
    cost(*COMMAND, "subset", 1, "--index", place)  # builds the matrix
    return place


def timings(index, entries):
    commands = [["subset", size, "--paths"] for size in (100, entries // 10, entries)]
    commands += [["cluster", "--algorithm", "divisive", "-k", count] for count in (100, entries // 10)]
    for command in commands:
        taken = cost(*COMMAND, *command, "--index", index)
        yield f"`{' '.join(map(str, command))}`", f"{taken.seconds:.1f}", f"{taken.megabytes:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--entries", type=int)
    parser.add_argument("--work", type=Path, help="keep the indexes here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        if options.entries:
            index = large_index(options.folders, options.entries, 100, work)
            table(["command", "seconds", "MB"], timings(index, options.entries))
        else:
            header = ["set", "size", "classes met, %", "by chance", "closest pair's cosine", "by chance"]
            table(header, (diversity(folder, work) for folder in options.folders))


if __name__ == "__main__":
    main()
