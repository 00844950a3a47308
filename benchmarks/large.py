"""One large index beside a tenth of it: python benchmarks/large.py FOLDER... --work DIR [--size 3000000]

Each entry mixes the `classic` vectors of two of 20,000 seeded crops and edits of the folders' pictures, and has a
date, a number and a caption. They go straight into the catalogue, so the time of describing is left out, and hits come
back marked offline. It takes 5.4 kB of disk an entry. Each step runs in a new process, whose memory is its own, without
the pages of mapped files.
"""

import argparse
import json
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
from common import median_ms, pictures_in, table
from scale import variation

import lookalike
from lookalike.catalogue import sole_writer
from lookalike.catalogue.files import Root
from lookalike.disk import digest_of
from lookalike.methods import parse
from lookalike.vectors import clear, derive

SOURCES, BATCH, VOCABULARY = 20_000, 1500, 30_000
DESCRIPTORS = parse("classic").descriptors


def described(paths, work):
    if not (file := work / "sources.npz").exists():
        rows = []
        for number in range(SOURCES):
            pixels, planes = variation(paths, number), {}
            rows.append([each(pixels, planes) for each in DESCRIPTORS])
        np.savez(file, *map(np.stack, zip(*rows, strict=True)))


def store(folder, size, paths):
    sources, rng = list(np.load(folder.parent / "sources.npz").values()), np.random.default_rng(0)
    with sole_writer(folder, create=True) as catalogue:
        tables = [catalogue.vectors.prepare(each) for each in DESCRIPTORS]
        for start in range(0, size, BATCH):
            ids = range(start + 1, min(start + BATCH, size) + 1)
            (first, second), share = (
                rng.integers(SOURCES, size=(2, len(ids))),
                rng.random((len(ids), 1), np.float32) / 2,
            )
            dates = np.datetime64("2005-01-01T00:00:00") + rng.integers(20 * 365 * 86400, size=len(ids))
            words = (VOCABULARY ** rng.random((len(ids), 5))).astype(int).tolist()
            fields = [
                {"width": id % 1000, "date": date, "caption": "w{} w{} w{} w{} w{}".format(*own)}
                for id, date, own in zip(ids, dates.astype(str).tolist(), words, strict=True)
            ]
            with catalogue.database.writing():
                catalogue.vectors.keep_methods(["classic"])
                catalogue.files.set_roots({"/absent": Root([], True)})
                catalogue.files.add_contents(
                    [(digest_of(b"%d" % id), 0, own) for id, own in zip(ids, fields, strict=True)]
                )
                catalogue.files.put((f"/absent/{id // 1000}/{id}.jpg", "0 0 0", id) for id in ids)
                catalogue.fields.index_words(ids)
                for stored, rows in zip(tables, sources, strict=True):
                    mixed = ((1 - share) * rows[first] + share * rows[second]).astype(rows.dtype)
                    catalogue.vectors.put(stored, list(zip(ids, map(bytes, mixed), strict=True)))


def arrays(folder, size, paths):
    with sole_writer(folder) as catalogue:
        catalogue.refresh_arrays()


def refit(folder, size, paths):
    with sole_writer(folder) as catalogue:
        clear(catalogue)
        derive(catalogue)


def queries(paths, start=10**9):
    return [variation(paths, start + number) for number in range(100)]


def first_search(folder, size, paths):
    query, start = queries(paths)[0], time.perf_counter()
    lookalike.Index(folder).search(query)
    return time.perf_counter() - start


def searching(**options):
    def step(folder, size, paths):
        index, given = lookalike.Index(folder), queries(paths)
        for query in given:  # So that the rows are read from memory.
            index.search(query, **options)
        return median_ms(lambda query: index.search(query, **options), given) / 1000

    return step


def put(folder, size, paths):
    with lookalike.Index(folder) as index:
        index.put("first", variation(paths, 0))
    with lookalike.Index(folder) as index:
        given = list(enumerate(queries(paths, time.time_ns())))
        return median_ms(lambda each: index.put(str(each[0]), each[1]) or index.search(each[1]), given) / 1000


STEPS = {
    "storing the entries": store,
    "arrays of fields and words": arrays,
    "the fit, its matrix and FAISS's lists; also a refit": refit,
    "opening, and the first search": first_search,
    "a search": searching(),
    "a search with a filter that keeps half": searching(where="date>=2015"),
    "a search with a common word": searching(text="w2"),
    "a put, and a search for it": put,
}


def measured(step, *arguments):
    """Print its seconds, and the most megabytes that the process had of its own."""
    peak = 0

    def watch():
        nonlocal peak
        while True:
            peak = max(peak, int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]))
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    print(json.dumps([STEPS[step](*arguments) or time.perf_counter() - start, peak / 1000]))


def row(step, options):
    command = [sys.executable, __file__, *options.folders, "--work", options.work, "--step", step, "--size"]
    small, large = (
        json.loads(subprocess.check_output([*command, str(size)]))
        for size in (options.size // 10, options.size)
    )
    cells = (
        f"{s:,.1f} s, {mb:,.0f} MB" if small[0] > 0.2 else f"{1000 * s:.1f} ms, {mb:,.0f} MB"
        for s, mb in (small, large)
    )
    return step, *cells, f"{large[0] / small[0]:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--size", type=int, default=3_000_000)
    parser.add_argument(
        "--skip", type=int, default=0, metavar="N", help="the first N steps, which have been done"
    )
    parser.add_argument("--step", help=argparse.SUPPRESS)
    options = parser.parse_args()
    paths, folders = (
        pictures_in(*options.folders),
        [options.work / str(options.size // each) for each in (10, 1)],
    )
    if options.step:
        measured(options.step, folders[1], options.size, paths)
        return
    options.work.mkdir(parents=True, exist_ok=True)
    described(paths, options.work)
    for folder in [] if options.skip else folders:
        shutil.rmtree(folder, ignore_errors=True)
    header = ["", *(f"{int(folder.name):,} entries" for folder in folders), "times as long"]
    table(header, (row(step, options) for step in list(STEPS)[options.skip :]))
    print("On disk, GB:", *(f"{lookalike.Index(folder).info()['bytes'] / 1e9:.2f}" for folder in folders))


if __name__ == "__main__":
    main()
