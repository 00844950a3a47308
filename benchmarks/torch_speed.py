"""The `index` command against transformers and torch at their quickest, with start-up in both or in neither.

python benchmarks/torch_speed.py FOLDER --torch-python PYTHON [--files 400] [--siglip] [--dtype float32]

PYTHON has torch, transformers and Pillow. For each type, torch first tries batch sizes and ways to share the cores.
Lookalike's start-up is the time that it takes to index two files.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import cost, distinct_copies, pictures_in, table

PEER = Path(__file__).with_name("torch_peer.py")


def ours(folder, few, arguments):
    """Seconds with start-up and without."""

    def seconds(images):
        with tempfile.TemporaryDirectory() as index:
            return cost(
                sys.executable, "-m", "lookalike", "index", images, *arguments, "--index", index
            ).seconds

    start_up = min(seconds(few) for _ in range(2))  # The first may build the graph.
    whole = seconds(folder)
    return whole, whole - start_up


def theirs(peer):
    """The set-up, and seconds with start-up and without."""
    best = json.loads(subprocess.check_output([*peer, "--tune"]))
    start = time.perf_counter()
    flags = [f"--{name}={value}" for name, value in best.items()]
    done = subprocess.check_output([*peer, *flags], env=os.environ | {"HF_HUB_OFFLINE": "1"})
    whole = time.perf_counter() - start
    return (
        "batches of {batch}, {workers} at a time".format(**best),
        whole,
        json.loads(done)["embedding_seconds"],
    )


def rows(options, work):
    sources = pictures_in(options.folder)
    sources = sources[:: max(1, len(sources) // options.files)]
    folder, few = (
        distinct_copies(sources, options.files, work / "all"),
        distinct_copies(sources, 2, work / "few"),
    )
    commands = [["--words"], ["--method", "siglip"]] if options.siglip else [[]]
    mine = [ours(folder, few, each) for each in commands]
    for arguments, (whole, running) in zip(commands, mine, strict=True):
        yield " ".join(["index", *arguments]), f"{1000 * running / options.files:.1f}", "", f"{whole:.1f}", ""
    for dtype in options.dtype or ["bfloat16", "float32"]:
        flags = ["--siglip"] * options.siglip + ["--bfloat16"] * (dtype == "bfloat16")
        set_up, whole, running = theirs([options.torch_python, PEER, folder, *flags])
        yield (
            f"torch, {dtype}, {set_up}",
            f"{1000 * running / options.files:.1f}",
            ", ".join(f"{running / each:.1f}" for _, each in mine),
            f"{whole:.1f}",
            ", ".join(f"{whole / each:.1f}" for each, _ in mine),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--torch-python", required=True)
    parser.add_argument("--files", type=int, default=400)
    parser.add_argument("--siglip", action="store_true", help="compare SigLIP, and not DINOv2")
    parser.add_argument("--dtype", action="append", choices=["bfloat16", "float32"], help="by default both")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        header = ["", "ms a picture, without start-up", "÷ ours", "whole command, s", "÷ ours"]
        table(header, rows(options, Path(scratch)))


if __name__ == "__main__":
    main()
