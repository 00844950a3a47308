"""How fast `index --device` could feed a GPU: python benchmarks/device_feed.py FOLDER... [--files 6000]

The network is replaced by one that costs nothing, in the same process of its own, so no GPU or torch is needed. A
ceiling is the pictures a second that one kind of process allows, from its processor time, less that of a tiny run.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from common import distinct_copies, pictures_in, table

import lookalike
from lookalike.networks import torch_process
from lookalike.networks.spool import pixels_of

FEW = 16


def free_network(path, identity, pictures, device, rows):
    """In the device's process. It reads and stacks the pictures, as the real one does before it sends them."""
    return np.random.default_rng(0).random(
        (len(np.stack(list(map(pixels_of, pictures)))), rows, 384), np.float32
    )


def seconds_so_far():
    return time.process_time()


def run(folder, index, method):
    """Wall time, and the processor time of the driver, the device's process and the workers."""

    def now():
        workers = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        device = torch_process.call("device_feed", "seconds_so_far")
        return np.array([time.perf_counter(), time.process_time(), device, workers])

    with lookalike.Index(index) as opened:
        start, ends = now(), []
        opened.add(
            folder,
            method,
            device="cuda",
            progress=lambda *_: ends.append(now()[:3]) if _[1] == _[2] else None,
        )
        return np.r_[ends[-1], now()[3]] - start  # The fit comes after the feed, and is left out.


def row(folder, method, count):
    with tempfile.TemporaryDirectory() as scratch:
        sources = pictures_in(folder)
        few, many = (distinct_copies(sources, size, Path(scratch, str(size))) for size in (FEW, count))
        costs = [
            run(each, Path(scratch, f"index{place}"), method) for place, each in enumerate((few, few, many))
        ]
    wall, driver, device, workers = (count - FEW) / (costs[2] - costs[1])
    return folder.name, method, *(f"{rate:,.0f}" for rate in (wall, workers, driver, device))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--files", type=int, default=6000)
    parser.add_argument("--methods", nargs="+", default=["dino", "neural"])
    options = parser.parse_args()
    from lookalike.indexing import device_pool, job
    from lookalike.networks import on_device

    job.check_device, device_pool.release_device = lambda device: None, lambda: None
    on_device.call = lambda module, function, *arguments: torch_process.call(
        "device_feed", "free_network", *arguments
    )
    print(f"Pictures a second, on {os.cpu_count()} cores.")
    header = [
        "set",
        "method",
        "measured",
        "ceiling of each worker",
        "of the driver",
        "of the device's process",
    ]
    table(
        header, (row(each, method, options.files) for each in options.folders for method in options.methods)
    )


if __name__ == "__main__":
    main()
