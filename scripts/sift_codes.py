"""Write `matching/sift_codes.npy`, which turns RootSIFT descriptors into 128-bit codes.

It is fitted to drawn "dead leaves", whose statistics are close to those of photographs (Lee, Mumford and Huang,
2001). So it depends on no collection, and codes never have to be computed again.
"""

from pathlib import Path

import cv2
import numpy as np

from lookalike.matching import sift

SIDE, PICTURES, AXES = 640, 80, 52
random = np.random.default_rng(0)


def dead_leaves() -> np.ndarray:
    """Overlapping ellipses and polygons of all sizes, with some grain."""
    plane = np.full((SIDE, SIDE), 128, np.uint8)
    for radius in random.uniform(3, 9) / np.sqrt(random.uniform(2e-4, 1, random.integers(300, 4000))):
        centre, grey = random.uniform(0, SIDE, 2), int(random.integers(256))
        sides = 2 * radius, 2 * radius * random.uniform(0.1, 1)
        if random.random() < 0.5:
            cv2.ellipse(plane, (centre, sides, random.uniform(0, 180)), grey, -1)
        else:
            cv2.fillPoly(plane, [(centre + random.normal(0, radius, (4, 2))).astype(np.int32)], grey)
    grain = sum(cv2.resize(random.normal(0, 4, (side, side)), plane.shape) for side in (10, 20, 40, 80, 160))
    return cv2.resize((plane + grain).clip(0, 255).astype(np.uint8), None, None, 0.5, 0.5, cv2.INTER_AREA)


descriptors = np.concatenate([sift.keypoints(dead_leaves(), 300).descriptors for _ in range(PICTURES)])
mean = descriptors.mean(axis=0)
_, spreads, axes = np.linalg.svd(descriptors - mean, full_matrices=False)
# The key has the principal axes. The other bits are random directions among the half-whitened first axes.
rotations = np.hstack([np.linalg.qr(random.normal(size=(AXES, AXES)))[0] for _ in range(2)])
mixed = (axes[:AXES].T * np.sqrt(spreads[AXES] / spreads[:AXES])) @ rotations
keys = axes[: sift.KEY_BITS - 1].T * np.sqrt(spreads[AXES] / spreads[: sift.KEY_BITS - 1])
weights = np.hstack([np.zeros((128, 1)), keys, mixed])  # The first bit says whether the blob is dark.
table = np.vstack([weights, -np.median(descriptors @ weights, axis=0)])
np.save(Path(sift.__file__).with_name("sift_codes.npy"), table.astype(np.float16))
