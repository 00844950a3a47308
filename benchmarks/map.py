"""The map: how well it keeps neighbours, and how smooth it is in a large collection. It needs Chromium.

    python benchmarks/map.py FOLDER --work DIR [--size 100000]

FOLDER has a subfolder for each class. The large collection is that of `app.py`.
"""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
from app import OFFLINE, app, folder_of
from common import pictures_in, table
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors

import lookalike

# The milliseconds between frames, while a key moves or zooms the map in each.
FRAMES = """async (keys) => {
  const times = [];
  for (const key of keys) {
    document.querySelector("canvas").dispatchEvent(new KeyboardEvent("keydown", { key }));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, place) => time - times[place]);
}"""
PANNING = ["ArrowLeft", "ArrowRight"] * 100
MOVES = {
    "moving": PANNING,
    "zooming in and out": (["+"] * 10 + ["-"] * 10) * 10,
    "moving, zoomed in": ["+"] * 6 + PANNING,
}


def kept(points, classes):
    """The share of each picture's ten nearest that are of its class."""
    nearest = NearestNeighbors(n_neighbors=10).fit(points).kneighbors(return_distance=False)
    return f"{100 * np.mean(classes[nearest] == classes[:, None]):.1f}"


def layouts(folder, work):
    with lookalike.Index(work / folder.name) as index:
        index.add(folder)
        index.map(method="classic")  # Loads the compiled loop.
        start, found = time.perf_counter(), index.map()
        yield (
            "Lookalike",
            kept(found.points, classes_of(hit.path for hit in found.hits)),
            f"{time.perf_counter() - start:.2f}",
        )
        vectors = index.vectors()
    start, points = time.perf_counter(), TSNE(metric="cosine", random_state=0).fit_transform(vectors.array)
    yield (
        "scikit-learn's t-SNE",
        kept(points, classes_of(vectors.paths)),
        f"{time.perf_counter() - start:.2f}",
    )


def classes_of(paths):
    return np.array([Path(path).parent.name for path in paths])


def frames(index):
    with app(index) as address, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE.split())
        page, start = browser.new_page(viewport={"width": 1400, "height": 900}), time.perf_counter()
        page.goto(f"{address}#view=map&tint=folder")
        page.wait_for_selector("canvas[data-thumbnails]", timeout=600_000)
        print(f"The map shows after {time.perf_counter() - start:.1f} s.")
        for name, keys in MOVES.items():
            page.wait_for_timeout(3000)
            times = page.evaluate(FRAMES, keys)
            yield name, *(f"{each:.0f}" for each in np.quantile(times, [0.5, 0.95, 1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--size", type=int, default=100_000)
    options = parser.parse_args()
    work, size = options.work.resolve(), options.size
    table(["Layout", "Neighbours of the same class, %", "s"], layouts(options.folder, work))
    pictures = [Image.open(path).convert("RGB").reduce(2) for path in pictures_in(options.folder)]
    with lookalike.Index(work / f"classic-{size}") as index:
        index.add(folder_of(pictures, size, work / f"files-{size}", size), "classic")
    table(["While", "Median frame, ms", "95th percentile", "Longest"], list(frames(index.folder)))


if __name__ == "__main__":
    main()
