"""How long learning and `learned` take: python benchmarks/learning_speed.py FOLDER [--files N] [--method M]

The folder has one folder for each class. Its pictures are repeated into N distinct files, which are indexed and learnt.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from common import LOOKALIKE, cost, distinct_copies, median_ms, pictures_in, table

import lookalike


def measure(folder, files, method, work):
    paths = pictures_in(folder)
    for name in {path.parent for path in paths}:
        own = [path for path in paths if path.parent == name]
        distinct_copies(
            own, round(len(own) * (files or len(paths)) / len(paths)), work / "images" / name.name
        )
    where = "--index", work / "index"
    indexing = cost(LOOKALIKE, "index", work / "images", "--method", method, *where)
    learning = cost(LOOKALIKE, "learn", "--labels", "folder:2", *where)
    yield (
        f"`index --method {method}`, `learn`",
        *(f"{each.seconds:.1f} s, {each.megabytes:.0f} MB" for each in (indexing, learning)),
        f"{learning.seconds / indexing.seconds:.2f}",
    )
    indexed = paths[:: len(paths) // 100 or 1]
    new = [lookalike.read_image(path)[1:] for path in indexed]
    with lookalike.Index(work / "index") as index:
        for name, queries in (("warm search, indexed picture", indexed), ("warm search, new picture", new)):
            times = [
                [median_ms(partial(index.search, method=each), queries) for each in (method, "learned")]
                for _ in range(3)
            ]
            plain, learned = map(min, zip(*times, strict=True))
            yield name, f"{plain:.2f} ms", f"{learned:.2f} ms", f"{learned / plain:.2f}"
    plain, learned = (
        cost(LOOKALIKE, "search", paths[0], "--method", each, *where, repeats=3).seconds
        for each in (method, "learned")
    )
    yield "`search` command", f"{plain:.2f} s", f"{learned:.2f} s", f"{learned / plain:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int)
    parser.add_argument("--method", default="neural")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        table(
            ["", options.method, "learned", "ratio"],
            measure(options.folder, options.files, options.method, Path(temporary)),
        )
