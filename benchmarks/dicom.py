"""The cost of reading DICOM, against pydicom's own read and decode: python benchmarks/dicom.py FOLDER

Both sides start from the path and run on one thread. Lookalike's side also windows the frame, reduces it to
the working size and takes its metadata. Files that pydicom cannot decode with its installed plug-ins are
left out of both. Files of several frames are then timed again, with every frame read.
"""

import argparse
import logging
import statistics
import time
import warnings
from collections import defaultdict
from pathlib import Path

import cv2
import pydicom

from lookalike.images import decode, decode_frames


def with_pydicom(path):
    dataset = pydicom.dcmread(path, force=True)
    return dataset.pixel_array, dataset.file_meta.TransferSyntaxUID.name


def every_frame(path):
    return sum(1 for _ in decode_frames(path.read_bytes(), repeats=True))


def best_time(read, path, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        read(path)
        times.append(time.process_time() - start)
    return min(times)


def row(name, pairs):
    ours, theirs = (1000 * statistics.mean(times) for times in zip(*pairs, strict=True))
    return f"{name[:48]:<48} {len(pairs):>5} {ours:>10.2f} {theirs:>10.2f} {ours / theirs:>6.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=5, help="the best of this many counts, for each file")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    warnings.simplefilter("ignore")
    logging.disable()

    by_syntax, whole_files, left_out = defaultdict(list), [], 0
    for path in sorted(path for path in options.folder.rglob("*") if path.is_file()):
        try:
            _, syntax = with_pydicom(path)
        except Exception:
            left_out += 1
            continue
        by_syntax[syntax].append([best_time(read, path, options.repeats) for read in (decode, with_pydicom)])
        if every_frame(path) > 1:
            whole_files.append(
                [best_time(read, path, options.repeats) for read in (every_frame, with_pydicom)]
            )
    if not by_syntax:
        raise SystemExit(f"pydicom can decode no file in {options.folder}")

    print(f"{'ms a file':<48} {'files':>5} {'lookalike':>10} {'pydicom':>10} {'ratio':>6}")
    for syntax, pairs in sorted(by_syntax.items()):
        print(row(syntax, pairs))
    pairs = [pair for pairs in by_syntax.values() for pair in pairs]
    print(row("all", pairs))
    if whole_files:
        print(row("every frame, of files that have several", whole_files))
    median = statistics.median(ours / theirs for ours, theirs in pairs)
    print(f"median ratio {median:.2f}; {left_out} files left out")


if __name__ == "__main__":
    main()
