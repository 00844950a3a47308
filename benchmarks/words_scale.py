"""Search by words in a large index: python benchmarks/words_scale.py FOLDER... --work DIR [--size 500000]

SigLIP describes the folders' pictures. Each entry mixes two of those vectors, with noise along the directions in which
they vary. The queries are the folders' class names. Recall is that of the first 10, against `exact=True`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from common import median_ms, pictures_in, table

import lookalike
from lookalike.catalogue import sole_writer
from lookalike.catalogue.files import Root
from lookalike.descriptors import REGISTRY
from lookalike.disk import digest_of
from lookalike.vectors import derive

BATCH = 2000


def mixed(real, count, rng):
    first, second = real[rng.integers(len(real), size=(2, count))]
    share, noise = (
        rng.random((count, 1)) / 2,
        rng.normal(size=(count, len(real))) @ (real - real.mean(axis=0)),
    )
    return ((1 - share) * first + share * second + 0.5 * noise / len(real) ** 0.5).astype(np.float16)


def build(folder, real, size):
    descriptor, rng = REGISTRY["siglip-image"], np.random.default_rng(0)
    with sole_writer(folder, create=True) as catalogue:
        stored = catalogue.vectors.prepare(descriptor, descriptor.identity())
        for start in range(catalogue.files.last_id(), size, BATCH):
            ids = range(start + 1, start + BATCH + 1)
            with catalogue.database.writing():
                catalogue.vectors.keep_methods(["siglip-image"])
                catalogue.files.set_roots({"/absent": Root([], True)})
                catalogue.files.add_contents([(digest_of(b"%d" % id), 0, {"width": id % 1000}) for id in ids])
                catalogue.files.put((f"/absent/{id // 1000}/{id}.jpg", "0 0 0", id) for id in ids)
                catalogue.vectors.put(
                    stored, list(zip(ids, map(bytes, mixed(real, BATCH, rng)), strict=True))
                )
        start = time.perf_counter()
        derive(catalogue)
        print(f"The matrix and its codes took {time.perf_counter() - start:.1f} s.")
        catalogue.refresh_arrays()


def row(index, words, where):
    def search(text, exact):
        return {hit.id for hit in index.search(text=text, where=where, exact=exact)}

    recall = np.mean([len(search(text, False) & search(text, True)) / 10 for text in words])
    times = (median_ms(lambda text: search(text, exact), words[:20]) for exact in (False, True))  # noqa: B023
    return where or "none", *(f"{each:.0f}" for each in times), f"{recall:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--size", type=int, default=500_000)
    options = parser.parse_args()
    with lookalike.Index(options.work / "real") as index:
        index.add(options.folders, "siglip-image")
        real = index.vectors("siglip-image").array
    build(options.work / str(options.size), real, options.size)
    words = sorted({path.parent.name.replace("_", " ") for path in pictures_in(*options.folders)})
    encoder = REGISTRY["siglip-image"].text_encoder
    print(f"Each search includes {2 * median_ms(encoder.encode_text, words):.0f} ms of the network's.")
    with lookalike.Index(options.work / str(options.size)) as index:
        header = ["filter", "ms with FAISS", "ms of the exact scan", "recall at 10"]
        table(header, (row(index, words, where) for where in (None, "width<100")))


if __name__ == "__main__":
    main()
