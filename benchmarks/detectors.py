"""The matcher's three front ends on the same crops: how many each locates, and what it costs.

OPENBLAS_NUM_THREADS=1 python benchmarks/detectors.py FOLDER [--queries 60]

Each crop is saved as a poor JPEG and matched with its source. Times are processor time, and include detection.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
from common import pictures_in, table
from details import overlap
from edits import random_box, resaved

import lookalike
from lookalike.descriptors.planes import grey, scaled_to
from lookalike.matching import blobs, orb
from lookalike.matching.features import match_features
from lookalike.matching.template import Template
from lookalike.matching.transforms import bounding_box

CASES = {"40%": (0.4, False), "10%": (0.1, False), "4%": (0.04, False), "40%, grey": (0.4, True)}


def by_orb(crop, source):
    def features(pixels, halvings):
        plane = scaled_to(grey(pixels), orb.SIDE >> halvings)
        return orb.unpack(orb.detect(plane, 1024 >> halvings), max(pixels.shape))

    theirs = features(source, 0)
    matches = filter(None, (match_features(features(crop, halvings), theirs) for halvings in range(3)))
    return max(matches, key=lambda match: match.inliers, default=None)


def by_blobs(crop, source):
    def features(pixels):
        size = pixels.shape[1::-1]
        return blobs.unpack(blobs.detect(blobs.miniature(grey(pixels)), size), size)

    return match_features(features(crop), features(source))


FRONT_ENDS = {
    "ORB": by_orb,
    "blobs": by_blobs,
    "template": lambda crop, source: Template(crop).locate(source),
}


def row(name, pictures):
    rng, cells, seconds = np.random.default_rng(0), [], []
    for area, greyed in CASES.values():
        located = 0
        for source in pictures:
            x, y, width, height = box = random_box(source, rng, area)
            crop, size = resaved(source[y : y + height, x : x + width], rng), source.shape[1::-1]
            crop = np.dstack([grey(crop)] * 3) if greyed else crop
            start = time.process_time()
            match = FRONT_ENDS[name](crop, source)
            seconds.append(time.process_time() - start)
            if match:
                found = bounding_box((width, height), size, match.transform)
                located += overlap(np.multiply(found, size * 2), box) >= 0.8
        cells.append(f"{100 * located / len(pictures):.0f}")
    return name, *cells, f"{1000 * np.median(seconds):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=int, default=60)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    paths = np.random.default_rng(0).permutation(pictures_in(options.folder))[: options.queries]
    pictures = [lookalike.read_image(path) for path in paths]
    table(["front end", *CASES, "ms a pair"], (row(name, pictures) for name in FRONT_ENDS))


if __name__ == "__main__":
    main()
