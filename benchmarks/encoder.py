"""`Encoder.transform` beside `lookalike index`, as whole commands on the same files.

python benchmarks/encoder.py FOLDER [--method M] [--files N ...]
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from common import LOOKALIKE, cost, distinct_copies, pictures_in, table

TRANSFORM = """
import sys, pathlib, lookalike
method, folder, given = sys.argv[1:]
paths = sorted(pathlib.Path(folder).glob("*/*"))
rows = lookalike.Encoder(method).transform(paths if given == "paths" else map(pathlib.Path.read_bytes, paths))
assert len(rows) == len(paths)
"""


def measure(pictures, count, method):
    with tempfile.TemporaryDirectory() as scratch:
        folder, index = distinct_copies(pictures, count, Path(scratch, "images")), Path(scratch, "index")
        runs = []
        for _ in range(2):  # The first may compile.
            shutil.rmtree(index, ignore_errors=True)
            runs.append(cost(LOOKALIKE, "index", folder, "--method", method, "--index", index))
        costs = [min(runs)]
        costs += [
            cost(sys.executable, "-P", "-c", TRANSFORM, method, folder, given, repeats=2)
            for given in ("paths", "bytes")
        ]
    return [f"{count:,}", *(f"{each.seconds:.2f} s, {each.megabytes:.0f} MB" for each in costs)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--method", default="classic")
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 10_000])
    options = parser.parse_args()
    table(
        ["Files", "`index`", "`transform` of paths", "`transform` of a generator of bytes"],
        (measure(pictures_in(options.folder), count, options.method) for count in options.files),
    )
