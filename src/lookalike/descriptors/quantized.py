"""The colour-reduced picture behind a thresholding or clustering descriptor, with each level drawn as its mean."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from .planes import grey
from .thresholds import channel_histograms, class_means, class_table

_CHANNELS = ("red", "green", "blue")


class Reduction(NamedTuple):
    images: list[np.ndarray]
    values: dict[str, Any]


def recoloured(pixels: np.ndarray, thresholds: np.ndarray, shades: np.ndarray) -> np.ndarray:
    """Each value replaced by `shades[channel, its class]`."""
    tables = [row[class_table(cuts)] for cuts, row in zip(thresholds, shades, strict=True)]
    return cv2.LUT(pixels, np.dstack(tables).astype(np.uint8))


def by_channel(pixels: np.ndarray, thresholds: np.ndarray) -> Reduction:
    means = np.array(list(map(class_means, channel_histograms(pixels), thresholds)))
    values = {
        "thresholds": dict(zip(_CHANNELS, thresholds.tolist(), strict=True)),
        "means": dict(zip(_CHANNELS, means.round(2).tolist(), strict=True)),
    }
    return Reduction([recoloured(pixels, thresholds, means.round())], values)


def by_codebook(pixels: np.ndarray, labels: np.ndarray) -> Reduction:
    sizes = np.bincount(labels.ravel())
    sums = np.column_stack([np.bincount(labels.ravel(), channel) for channel in pixels.reshape(-1, 3).T])
    means = sums / sizes.clip(1)[:, None]
    return Reduction([means.round().astype(np.uint8)[labels]], {"means": means[sizes > 0].round(2).tolist()})


def by_cluster(pixels: np.ndarray, thresholds: np.ndarray, means: np.ndarray) -> Reduction:
    labels = class_table(thresholds)[grey(pixels)][..., None]
    images = [pixels * (labels == cluster) for cluster in range(len(means))]
    return Reduction(images, {"thresholds": thresholds.tolist(), "means": means.round(2).tolist()})
