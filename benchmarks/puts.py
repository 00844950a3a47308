"""Pictures by key: python benchmarks/puts.py FOLDER... --work DIR [--sizes 2000 1000000]

The first table sets one put and a search for it against a search, in the indexes that `scale.py` builds in DIR,
which it adds to. The second streams the first folder's pictures into an empty index, a class at a time, and sets
its precision against that of a new index of the same files.
"""

import argparse
import io
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
from common import pictures_in, table
from PIL import Image
from scale import build, variation

import lookalike


def new_pictures(paths, kind):
    """Pictures that no index holds, of 384 × 256 pixels."""
    for number in itertools.count(time.time_ns()):
        image = Image.fromarray(variation(paths, number)).resize((384, 256))
        image.save(file := io.BytesIO(), "JPEG", quality=90)
        yield file.getvalue() if kind == "JPEG" else np.asarray(image)


def costs(folder, pictures, count, clock):
    with lookalike.Index(folder) as index:
        index.put("warm", next(pictures))
        index.search(next(pictures))
        searches, puts, both = [], [], []
        for picture in itertools.islice(pictures, 50):
            start = clock()
            index.search(picture)
            searches.append(clock() - start)
        keys = [f"shop/{number}" for number in range(count)]
        for key, picture in zip(keys, pictures, strict=False):
            start = clock()
            index.put(key, picture, {"price": len(puts), "title": "a new picture"})
            puts.append(clock() - start)
            assert index.search(picture)[0].key == key
            both.append(clock() - start)
        index.close()
        start = clock()
        index.delete([*keys, "warm"])
        deleting, search = clock() - start, np.median(searches)
        figures = search, np.median(puts), np.median(both), np.mean(both), np.quantile(both, 0.99), deleting
        ratio = f"{np.median(both) / search:.1f}"
        return f"{len(index):,}", *(f"{1000 * each:,.1f} ms" for each in figures), ratio


def precision(index):
    (scores,) = index.evaluate().values()
    return f"{100 * scores['P@10']:.1f}"


def stream(folder, method):
    paths = pictures_in(folder)
    with tempfile.TemporaryDirectory() as work:
        streamed, many, new = (lookalike.Index(Path(work, name)) for name in ("streamed", "many", "new"))
        for index in streamed, many:
            index.add(method=method)
        triples = [(path.relative_to(folder).as_posix(), path, None) for path in paths]
        steps = (
            (streamed, "put", lambda: [streamed.put(*each) for each in triples]),
            (many, "put_many", lambda: many.put_many(triples)),
            (new, "add", lambda: new.add(folder, method)),
        )
        for index, name, step in steps:
            start = time.perf_counter()
            step()
            with index:
                yield method, name, f"{len(paths) / (time.perf_counter() - start):,.0f}", precision(index)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sizes", type=int, nargs="*", default=[2000, 1_000_000])
    parser.add_argument("--methods", nargs="*", default=["classic", "neural"])
    parser.add_argument("--puts", type=int, default=600)
    parser.add_argument("--cpu", action="store_true", help="count this thread's processor time")
    options = parser.parse_args()
    paths, clock = pictures_in(*options.folders), time.thread_time if options.cpu else time.perf_counter
    build(paths, options.sizes, options.work, None)
    header = ["entries", "search", "put", "put and search", "their mean", "99th percentile", "delete all"]
    table(
        ["given as", *header, "in searches"],
        (
            (kind, *costs(options.work / str(size), new_pictures(paths, kind), options.puts, clock))
            for size in options.sizes
            for kind in ("JPEG", "array")
        ),
    )
    table(
        ["method", "filled by", "pictures a second", "precision at 10"],
        (row for method in options.methods for row in stream(options.folders[0], method)),
    )


if __name__ == "__main__":
    main()
