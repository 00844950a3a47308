"""What the benchmarks share: timing whole commands, and making many distinct files from a few."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import lookalike

LOOKALIKE = Path(sys.executable).with_name("lookalike")
IMPORT_FLOOR = [sys.executable, "-c", "import numba, cv2, PIL.Image"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """Peak resident memory of the largest process."""


_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
seconds = time.perf_counter() - start
if done.returncode:
    sys.exit(done.stderr)
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""


def cost(*command, repeats=1, **env):
    """The best of `repeats`. A small process starts the command, as a child inherits its parent's peak."""
    wrapped = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
    runs = [subprocess.check_output(wrapped, env=os.environ | env) for _ in range(repeats)]
    return min(Cost(*map(float, run.split())) for run in runs)


def median_ms(function, inputs):
    function(inputs[0])
    times = []
    for each in inputs:
        start = time.perf_counter()
        function(each)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def pictures_in(*folders):
    endings = {*Image.registered_extensions(), ".dcm", ".heic"}
    return [
        path
        for folder in folders
        for path in sorted(Path(folder).rglob("*"))
        if path.suffix.lower() in endings
    ]


def distinct_copies(paths, count, folder):
    """`count` files that decode as `paths` do, but that no hash can tell to be copies."""
    for number in range(count):
        source = paths[number % len(paths)]
        target = folder / f"{number // 1000:04}" / f"{number}{source.suffix}"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(source.read_bytes() + number.to_bytes(8) * (number >= len(paths)))
    return folder


def labelled_index(folder, work, method):
    """An index of one labelled folder, with its metadata.csv if it has one, and the column that names cases."""
    index, table = lookalike.Index(work / folder.name), folder / "metadata.csv"
    index.add(folder, method, metadata=table if table.exists() else None)
    return index, "case" if "case" in index.info()["fields"] else None


def table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
