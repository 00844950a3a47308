"""Time Otsu, GLCM, LBP, Gabor and the mixture against the libraries that people use for them.

    python benchmarks/libraries.py FOLDER

Both sides get the same decoded pictures, on one thread. Each time is the best of three passes of CPU time.
scikit-image's LBP interpolates four of its neighbours and ours does not, so ours is also timed against the
same codes in NumPy.
"""

import argparse
import functools
import time
from pathlib import Path

import cv2
import numpy as np
from common import table
from skimage.feature import graycomatrix, graycoprops, local_binary_pattern
from skimage.filters import gabor, gabor_kernel, threshold_multiotsu, threshold_otsu
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from lookalike.descriptors import REGISTRY
from lookalike.descriptors.cooccurrence import ADDED_VARIANCE, STATISTICS, tile_correlations
from lookalike.descriptors.mixture import fit_mixture
from lookalike.descriptors.planes import grey
from lookalike.descriptors.texture import gabor_magnitudes
from lookalike.descriptors.thresholds import channel_histograms, otsu_thresholds
from lookalike.images import decode

GABOR_KERNELS = [gabor_kernel(0.3, k * np.pi / 6) for k in range(6)]
GABOR_PARTS = [np.float32([kernel.real, kernel.imag]) for kernel in GABOR_KERNELS]


def our_otsu(plane, classes):
    return otsu_thresholds(channel_histograms(plane)[0], classes)


def their_glcm(pixels):
    angles = np.arange(4) * np.pi / 4
    matrices = graycomatrix(grey(pixels) // 8, [1], angles, levels=32, symmetric=True, normed=True)
    return [graycoprops(matrices, statistic) for statistic in STATISTICS]


def their_lbp(pixels):
    return np.bincount(local_binary_pattern(grey(pixels), 8, 1).astype(np.uint8).ravel(), minlength=256)


def numpy_lbp(pixels):
    plane = grey(pixels)
    centre = plane[1:-1, 1:-1]
    (high, wide), codes = centre.shape, np.zeros_like(centre)
    for bit, (y, x) in enumerate([(1, 2), (0, 2), (0, 1), (0, 0), (1, 0), (2, 0), (2, 1), (2, 2)]):
        codes += (plane[y : y + high, x : x + wide] >= centre) * np.uint8(1 << bit)
    return np.bincount(codes.ravel(), minlength=256) / codes.size


def opencv_otsu(plane):
    return cv2.threshold(plane, 0, 255, cv2.THRESH_OTSU)[0]


def opencv_gabor(plane):
    return [cv2.magnitude(*(cv2.filter2D(plane, -1, part) for part in parts)) for parts in GABOR_PARTS]


def their_gabor(plane):
    return [np.hypot(*gabor(plane, 0.3, theta=k * np.pi / 6)) for k in range(6)]


def their_mixture(values):
    return GaussianMixture(3, reg_covar=ADDED_VARIANCE, random_state=0).fit(values[:, None])


def contests(pictures):
    """Name, inputs, ours, and each library's."""
    planes = [grey(pixels) for pixels in pictures]
    otsu = {"scikit-image": threshold_otsu, "OpenCV": opencv_otsu}
    yield "Otsu, 2 classes", planes, functools.partial(our_otsu, classes=2), otsu
    multi_otsu = {"scikit-image": functools.partial(threshold_multiotsu, classes=4)}
    yield "Otsu, 4 classes", planes, functools.partial(our_otsu, classes=4), multi_otsu
    yield "GLCM, 4 directions, 6 statistics", pictures, REGISTRY["glcm"], {"scikit-image": their_glcm}

    our_lbp = REGISTRY["lbp"].using(scales=1, margin=0, side=0)
    np.testing.assert_allclose(our_lbp(pictures[0]), numpy_lbp(pictures[0]), atol=1e-3)
    yield "LBP histogram", pictures, our_lbp, {"scikit-image": their_lbp, "NumPy": numpy_lbp}

    floats = [plane.astype(np.float32) for plane in planes]
    our_gabor = functools.partial(gabor_magnitudes, frequency=0.3, orientations=6)
    yield "Gabor, 6 orientations", floats, our_gabor, {"scikit-image": their_gabor, "OpenCV": opencv_gabor}

    correlations = [tile_correlations(plane, 32, 16, 1) for plane in planes]
    our_mixture = functools.partial(fit_mixture, components=3, added_variance=ADDED_VARIANCE)
    yield "Mixture, 3 components", correlations, our_mixture, {"scikit-learn": their_mixture}


def rows(pictures):
    for name, inputs, ours, peers in contests(pictures):
        our_time = milliseconds(ours, inputs)
        for library, theirs in peers.items():
            their_time = milliseconds(theirs, inputs)
            yield name, f"{our_time:.3f}", library, f"{their_time:.3f}", f"{their_time / our_time:.1f}"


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
    table(["", "ours, ms", "library", "ms", "÷ ours"], rows([decode(path).pixels for path in paths]))


if __name__ == "__main__":
    main()
