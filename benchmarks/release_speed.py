"""The whole `index` command against that of another checkout, such as release 0.1.0.

python benchmarks/release_speed.py CHECKOUT SMALL_PICTURES CAMERA_PHOTOS [--method M] [--workers N]

The two take turns, after a run each that compiles and builds the graphs. A folder with too few pictures is
repeated into distinct files.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from common import cost, distinct_copies, pictures_in, table

import lookalike

HERE = Path(lookalike.__file__).parents[1]


def processor_seconds():
    times = os.times()
    return times.children_user + times.children_system


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="it has src/lookalike")
    parser.add_argument("folders", type=Path, nargs=2, metavar="FOLDER")
    parser.add_argument("--files", type=int, nargs=2, default=[1000, 300], help="of each folder")
    parser.add_argument("--method")
    parser.add_argument("--workers")
    parser.add_argument("--repeats", type=int, default=2, help="the best of this many counts")
    options = parser.parse_args()
    sources = options.checkout.resolve() / "src", HERE
    if not (sources[0] / "lookalike").is_dir():
        parser.error(f"{options.checkout} has no src/lookalike")
    given = [f"--{name}={value}" for name in ("method", "workers") if (value := getattr(options, name))]

    def index(folder, source):
        """Seconds on the clock, and of the processors."""
        with tempfile.TemporaryDirectory() as scratch:
            before = processor_seconds()
            command = sys.executable, "-m", "lookalike", "index", folder, "--index", scratch, *given
            return cost(*command, PYTHONPATH=str(source)).seconds, processor_seconds() - before

    def rows():
        for folder, count in zip(options.folders, options.files, strict=True):
            with tempfile.TemporaryDirectory() as scratch:
                few = distinct_copies(pictures_in(folder), 2, Path(scratch, "few"))
                many = distinct_copies(pictures_in(folder), count, Path(scratch, "many"))
                for source in sources:
                    index(few, source)
                turns = [[index(many, source) for source in sources] for _ in range(options.repeats)]
            (old, old_used), (new, new_used) = map(min, zip(*turns, strict=True))
            figures = old, new, old / new, old_used / new_used
            yield f"{count:,} of {folder.name}", *(f"{each:.2f}" for each in figures)

    table(["files", "the checkout, s", "this one, s", "times as fast", "by processor time"], rows())


if __name__ == "__main__":
    main()
