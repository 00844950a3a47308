"""Time Otsu, GLCM, LBP, Gabor and the mixture against scikit-image and scikit-learn.

    python benchmarks/libraries.py FOLDER

Both sides get the same decoded pictures and compute the same thing, on one thread. Each time is the best
of three passes of CPU time. The exit status is 1 if any of ours is less than twice as fast.
"""

import argparse
import functools
import time
from pathlib import Path

import cv2
import numpy as np
from skimage.feature import graycomatrix, graycoprops, local_binary_pattern
from skimage.filters import gabor, threshold_multiotsu, threshold_otsu
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from lookalike.descriptors import REGISTRY
from lookalike.descriptors.cooccurrence import ADDED_VARIANCE, STATISTICS, tile_correlations
from lookalike.descriptors.mixture import fit_mixture
from lookalike.descriptors.planes import grey
from lookalike.descriptors.texture import gabor_magnitudes
from lookalike.descriptors.thresholds import channel_histograms, otsu_thresholds
from lookalike.images import decode


def our_otsu(plane, classes):
    return otsu_thresholds(channel_histograms(plane)[0], classes)


def their_glcm(pixels):
    angles = np.arange(4) * np.pi / 4
    matrices = graycomatrix(grey(pixels) // 8, [1], angles, levels=32, symmetric=True, normed=True)
    return [graycoprops(matrices, statistic) for statistic in STATISTICS]


def their_lbp(pixels):
    return np.bincount(local_binary_pattern(grey(pixels), 8, 1).astype(np.uint8).ravel(), minlength=256)


def their_gabor(plane):
    return [np.hypot(*gabor(plane, 0.3, theta=k * np.pi / 6)) for k in range(6)]


def their_mixture(values):
    return GaussianMixture(3, reg_covar=ADDED_VARIANCE, random_state=0).fit(values[:, None])


def contests(pictures):
    """Name, inputs, ours and theirs."""
    planes = [grey(pixels) for pixels in pictures]
    return [
        ("Otsu, 2 classes", planes, functools.partial(our_otsu, classes=2), threshold_otsu),
        (
            "Otsu, 4 classes",
            planes,
            functools.partial(our_otsu, classes=4),
            functools.partial(threshold_multiotsu, classes=4),
        ),
        ("GLCM, 4 directions, 6 statistics", pictures, REGISTRY["glcm"], their_glcm),
        ("LBP histogram", pictures, REGISTRY["lbp"].using(scales=1, margin=0, side=0), their_lbp),
        (
            "Gabor, 6 orientations",
            [plane.astype(np.float32) for plane in planes],
            functools.partial(gabor_magnitudes, frequency=0.3, orientations=6),
            their_gabor,
        ),
        (
            "Mixture, 3 components",
            [tile_correlations(plane, 32, 16, 1) for plane in planes],
            functools.partial(fit_mixture, components=3, added_variance=ADDED_VARIANCE),
            their_mixture,
        ),
    ]


def milliseconds(function, inputs):
    function(inputs[0])
    passes = []
    for _ in range(3):
        start = time.process_time()
        for each in inputs:
            function(each)
        passes.append(time.process_time() - start)
    return 1000 * min(passes) / len(inputs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="searched for JPEG and PNG photographs")
    parser.add_argument("--images", type=int, default=50, help="how many to use, evenly spread")
    arguments = parser.parse_args()
    paths = sorted(p for p in arguments.folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg", ".png"))
    if not paths or arguments.images < 1:
        parser.error(f"no pictures to time in {arguments.folder}")
    paths = paths[:: max(1, len(paths) // arguments.images)][: arguments.images]

    cv2.setNumThreads(1)
    threadpool_limits(1)
    print(f"{f'ms an image, {len(paths)} images':34}{'ours':>8}{'theirs':>9}{'ratio':>8}")
    ratios = []
    for name, inputs, ours, theirs in contests([decode(path).pixels for path in paths]):
        our_time, their_time = milliseconds(ours, inputs), milliseconds(theirs, inputs)
        ratios.append(their_time / our_time)
        print(f"{name:34}{our_time:8.3f}{their_time:9.3f}{ratios[-1]:8.1f}", flush=True)
    return int(min(ratios) < 2)


if __name__ == "__main__":
    raise SystemExit(main())
