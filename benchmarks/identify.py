"""`identify` beside OpenCV's SIFT with a FAISS index, on photos of paintings.

    python benchmarks/identify.py DATA [--others N] [--work DIR]

DATA has `museum` (catalogue, photos, truth.csv) and `scenes`. The N others are mosaics of four random warped
crops of its `corel1k`, `objects`, `named` and `textures`. Both sides read the same files, on all cores.
"""

import argparse
import csv
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cv2
import faiss
import numpy as np

import lookalike
from lookalike.cores import available_cores

METHOD = "cld"  # Any will do, as `identify` uses none.


@contextmanager
def timed(label, count):
    processor, wall = time.process_time(), time.perf_counter()
    yield
    processor, wall = (
        1000 * each / count for each in (time.process_time() - processor, time.perf_counter() - wall)
    )
    print(f"{label}: {processor:.1f} ms of processor time each, {wall:.1f} ms of wall time", flush=True)


def score(label, answers, truths):
    found = sum(len(answer & truth) for answer, truth in zip(answers, truths, strict=True))
    false = sum(len(answer - truth) for answer, truth in zip(answers, truths, strict=True))
    print(
        f"{label}: {found} of {sum(map(len, truths))} found, {false} false in {len(truths)} photos",
        flush=True,
    )


def root_sift(path, count):
    points, values = cv2.SIFT.create(count).detectAndCompute(
        cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None
    )
    if values is None:
        return np.zeros((0, 2), np.float32), np.zeros((0, 128), np.float32)
    return cv2.KeyPoint.convert(points), np.sqrt(values / (values.sum(axis=1, keepdims=True) + 1e-7))


class Baseline:
    """500 RootSIFT features a picture and 3,000 a photo. Votes choose 8 candidates, and 15 inliers accept one."""

    def __init__(self, files, threads):
        self.names = [file.name for file in files]
        self.features = list(threads.map(lambda file: root_sift(file, 500), files))
        values = np.concatenate([each for _, each in self.features])
        self.owners = np.repeat(np.arange(len(files)), [len(each) for each, _ in self.features])
        self.index = faiss.index_factory(128, "IVF256,Flat")
        self.index.train(values[:: max(1, len(values) // 12_000)])
        self.index.add(values)
        self.index.nprobe = 4

    def identify(self, path):
        points, values = root_sift(path, 3000)
        distances, rows = self.index.search(values, 2)
        votes, found = Counter(self.owners[rows[distances[:, 0] < 0.8 * distances[:, 1], 0]].tolist()), set()
        for owner, _ in votes.most_common(8):
            own_points, own_values = self.features[owner]
            distances, rows = faiss.knn(own_values, values, 2)
            good = distances[:, 0] < 0.8**2 * distances[:, 1]
            if good.sum() >= 15:
                targets = points[rows[good, 0]]
                matrix, fits = cv2.findHomography(own_points[good], targets, cv2.USAC_MAGSAC, 5)
                if matrix is not None and len(np.unique(targets[fits.ravel() > 0], axis=0)) >= 15:
                    found.add(self.names[owner])
        return found


def write_others(data, folder, count):
    files = [
        file for name in ("corel1k", "objects", "named", "textures") for file in (data / name).rglob("*.jpg")
    ]
    wanted = [number for number in range(count) if not (folder / f"{number // 1000}/{number}.jpg").exists()]
    sources = [cv2.imread(str(file)) for file in sorted(files)] if wanted else []
    for number in wanted:
        random, tiles = np.random.default_rng(number), []
        for source in (sources[each] for each in random.integers(len(sources), size=4)):
            centre, angle = random.uniform(0.3, 0.7, 2) * source.shape[1::-1], random.uniform(0, 2 * np.pi)
            turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
            linear = turn * random.uniform(0.5, 1.5, 2) * [random.choice([-1, 1]), 1]
            flags, matrix = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, np.c_[linear, centre - linear @ [75, 75]]
            tiles.append(
                cv2.warpAffine(source, matrix, (150, 150), flags=flags, borderMode=cv2.BORDER_REFLECT)
            )
        (folder / str(number // 1000)).mkdir(parents=True, exist_ok=True)
        mosaic = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])
        cv2.imwrite(str(folder / f"{number // 1000}/{number}.jpg"), mosaic, [cv2.IMWRITE_JPEG_QUALITY, 85])


def ask(label, identify_all, questions):
    for name, (photos, truths) in questions.items():
        with timed(f"{label}, asking of {name}", len(photos)):
            answers = identify_all(photos)
        score(f"{label}, {name}", answers, truths)


def run_ours(label, folder, pictures, questions):
    with lookalike.Index(folder) as index:
        count = index.add(pictures, METHOD).added
        with timed(f"{label}, preparing {count:,}", max(1, count)):
            index.identify([])
        index.identify(questions["museum"][0][0])

        def identify_all(photos):
            return [{Path(match.path).name for match in each.matches} for each in index.identify(photos)]

        ask(label, identify_all, questions)
        size = sum(file.stat().st_size for file in (folder / "derived").glob("[di]*/*"))
        print(f"{label}: {size / len(index) / 1000:.1f} kB a picture", flush=True)


def main(data, work, others):
    cv2.setNumThreads(1)  # Each core has a picture of its own.
    with (data / "museum/truth.csv").open() as file:
        rows = list(csv.DictReader(file))
    catalogue, scenes = data / "museum/catalogue", sorted((data / "scenes").rglob("*.jpg"))
    photos = [data / "museum/photos" / row["photo"] for row in rows]
    questions = {
        "museum": (photos, [set(row["paintings"].split()) for row in rows]),
        "scenes": (scenes, [set()] * len(scenes)),
    }
    with lookalike.Index(work / "warm") as index:  # Loads the compiled loops.
        index.add(paths=photos[:1], method=METHOD)
        index.identify(photos[0])
    run_ours("Lookalike", work / "alone", [catalogue], questions)
    with ThreadPoolExecutor(
        available_cores(), initializer=faiss.omp_set_num_threads, initargs=[1]
    ) as threads:
        files = sorted(catalogue.iterdir())
        with timed("Baseline, preparing", len(files)):
            baseline = Baseline(files, threads)
        ask("Baseline", lambda photos: list(threads.map(baseline.identify, photos)), questions)
    if others:
        write_others(data, work / "others", others)
        run_ours(f"Among {others:,} others", work / "among", [catalogue, work / "others"], questions)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--others", type=int, default=0)
    parser.add_argument("--work", type=Path, help="Keep the others and the indexes here.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(arguments.data, arguments.work or Path(temporary), arguments.others)
