"""Search by colours, swatches and paintings.

python benchmarks/colours.py FOLDER... --work DIR [--queries 100] [--seed 1]

Colours are judged from the pixels, by plain ranges of hue, saturation and value that the search does not use.
"""

import argparse
import logging
from pathlib import Path

import cv2
import numpy as np
from common import pictures_in, table
from PIL import ImageColor

import lookalike

HUES = {"red": (345, 15), "orange": (20, 45), "yellow": (45, 68), "green": (75, 160), "blue": (205, 255)}


def areas(pixels):
    """The share of the picture that has each of `HUES`."""
    hue, saturation, value = cv2.split(cv2.cvtColor(np.float32(pixels[::4, ::4] / 255), cv2.COLOR_RGB2HSV))
    vivid = (saturation > 0.45) & (value > 0.35)
    return [np.mean(vivid & ((hue - low) % 360 < (high - low) % 360)) for low, high in HUES.values()]


def painted(pixels, rng):
    """From memory: four flat colours, each a little wrong, in smoothed areas that are a little out of place."""
    blurred = cv2.GaussianBlur(cv2.resize(pixels, (96, 96), interpolation=cv2.INTER_AREA), (0, 0), 3)
    cv2.setRNGSeed(0)
    _, labels, colours = cv2.kmeans(
        np.float32(blurred.reshape(-1, 3)), 4, None, (3, 10, 1), 1, cv2.KMEANS_PP_CENTERS
    )
    greys = colours.mean(axis=1, keepdims=True)
    colours = (greys + 1.5 * (colours - greys)) * rng.uniform(0.9, 1.25, (4, 1)) + rng.normal(0, 10, (4, 3))
    labels = np.pad(cv2.medianBlur(np.uint8(labels.reshape(96, 96)), 9), 8, "edge")
    top, left = rng.integers(0, 17, 2)
    painting = np.uint8(colours.clip(0, 255))[labels[top : top + 96, left : left + 96]]
    return cv2.resize(painting, pixels.shape[1::-1])


def measures(index, paths, options):
    rng = np.random.default_rng(options.seed)
    held = np.array([areas(lookalike.read_image(path)) for path in paths])
    places = {str(path.resolve()): place for place, path in enumerate(paths)}

    def colour_found(search):
        """The area of the colour in the first ten, as a share of the most that any ten have."""
        found = [held[[places[hit.path] for hit in search(name)], n].sum() for n, name in enumerate(HUES)]
        most = np.sort(held, axis=0)[-10:].sum(axis=0)
        return (
            f"{100 * np.mean(np.array(found)[most > 0.5] / most[most > 0.5]):.0f}" if most.max() > 0.5 else ""
        )

    def swatch(name):
        return np.full((200, 200, 3), ImageColor.getrgb(name), np.uint8)

    yield colour_found(lambda name: index.search(colour=name))
    for method in "sketch", "neural":
        yield colour_found(lambda name, method=method: index.search(swatch(name), method=method))
    chosen = [paths[place].resolve() for place in rng.permutation(len(paths))[: options.queries]]
    paintings = [painted(lookalike.read_image(path), rng) for path in chosen]
    for method in "sketch", "neural":
        hits = [[hit.path for hit in index.search(each, method=method)] for each in paintings]
        yield f"{100 * np.mean([str(path) in found for path, found in zip(chosen, hits, strict=True)]):.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True, help="keeps the indexes")
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.getLogger("lookalike").setLevel(logging.ERROR)

    def row(folder):
        with lookalike.Index(options.work / folder.name) as index:
            index.add(folder, "neural")
            return [folder.name, *measures(index, pictures_in(folder), options)]

    header = [
        "",
        "--colour",
        "swatch",
        "swatch, neural",
        "painting",
        "painting, neural",
    ]
    table(header, map(row, options.folders))


if __name__ == "__main__":
    main()
