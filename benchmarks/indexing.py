"""The whole `index` command against Pillow's bare decode of the same files: python benchmarks/indexing.py FOLDER

A folder with fewer than --files pictures is repeated, each copy with a few bytes after its end so that it must
be decoded too.
"""

import argparse
import contextlib
import shutil
import tempfile
import time
from pathlib import Path

from common import IMPORT_FLOOR, LOOKALIKE, cost, distinct_copies, pictures_in, table
from PIL import Image

FOUR = "cedd+fcth+ehd+cld"


def pillow_seconds(paths):
    start = time.perf_counter()
    for path in paths:
        with contextlib.suppress(OSError), Image.open(path) as image:
            image.load()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3, help="the best of this many counts")
    parser.add_argument("--grow", action="store_true", help="also index ten times as many files")
    options = parser.parse_args()
    sources = pictures_in(options.folder)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        folder = distinct_copies(sources, options.files, work / "images")

        def index(folder, method, workers, repeats=options.repeats, **env):
            costs = []
            for _ in range(repeats):
                shutil.rmtree(work / "index", ignore_errors=True)
                arguments = folder, "--method", method, "--workers", workers, "--index", work / "index"
                costs.append(cost(LOOKALIKE, "index", *arguments, **env))
            return min(costs)

        few = distinct_copies(sources, 2, work / "few")
        for method in (FOUR, "classic"):
            cold = index(few, method, 1, 1, NUMBA_CACHE_DIR=str(work / "compiled" / method))
            print(f"Compiling {method}: {cold.seconds - index(few, method, 1, 2).seconds:.1f} s")

        paths = pictures_in(folder)
        decode = min(pillow_seconds(paths) for _ in range(options.repeats))
        print(f"Pillow decodes {len(paths):,} files in {1000 * decode / len(paths):.3f} ms each")

        def rows():
            for method in (FOUR, "classic"):
                one, two = index(folder, method, 1), index(folder, method, 2)
                each, gain = 1000 * one.seconds / len(paths), one.seconds / two.seconds
                yield (
                    method,
                    f"{each:.3f}",
                    f"{one.seconds / decode:.2f}",
                    f"{gain:.2f}",
                    f"{one.megabytes:.0f}",
                )

        table(["method", "ms a file, one worker", "÷ Pillow", "two workers ÷ one", "peak MB"], rows())

        floor = cost(*IMPORT_FLOOR, repeats=7).seconds
        query = work / f"query{sources[0].suffix}"
        query.write_bytes(sources[0].read_bytes() + b"not indexed")
        commands = {"search": ["search", query], "index, nothing changed": ["index"], "--help": ["--help"]}
        print(f"\nImporting numba, cv2 and PIL.Image takes {floor:.2f} s")
        for name, arguments in commands.items():
            seconds = cost(LOOKALIKE, *arguments, repeats=7, LOOKALIKE_INDEX=str(work / "index")).seconds
            print(f"{name}: {seconds:.2f} s, {seconds / floor:.2f} times that")

        def growth():
            for count in (options.files, 10 * options.files):
                found = index(distinct_copies(sources, count, folder), "classic", 2, 1)
                size = sum(file.stat().st_size for file in (work / "index").rglob("*") if file.is_file())
                yield (
                    f"{count:,}",
                    f"{1000 * found.seconds / count:.3f}",
                    f"{found.megabytes:.0f}",
                    size // count,
                )

        if options.grow:
            table(["files", "classic, ms a file, two workers", "peak MB", "bytes on disk a file"], growth())


if __name__ == "__main__":
    main()
