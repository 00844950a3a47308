"""The reduced picture that a thresholding or clustering descriptor counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..descriptors import Descriptor
from ..descriptors.planes import grey
from ..descriptors.reduction import (
    THRESHOLDING,
    channel_thresholds,
    codebook_labels,
    grey_clusters,
    recoloured,
)
from ..descriptors.thresholds import channel_histograms, class_means, class_table
from ..errors import UsageError

METHODS = (*THRESHOLDING, "lbg", "pbc")
_CHANNELS = ("red", "green", "blue")


@dataclass(frozen=True)
class Quantized:
    images: list[np.ndarray]
    """One uint8 RGB picture; for `pbc`, one for each cluster from the darkest, black outside it."""
    values: dict[str, Any]
    """Thresholds and means, ready for JSON. A value above a threshold belongs to the next level."""


def quantize(pixels: np.ndarray, descriptor: Descriptor) -> Quantized:
    """Reduce uint8 RGB `pixels` as `descriptor` does, drawing each level or colour as its pixels' mean."""
    parameters: dict[str, Any] = descriptor.parameters
    if descriptor.name in THRESHOLDING:
        return _by_channel(pixels, channel_thresholds(pixels, descriptor.name, **parameters))
    if descriptor.name == "lbg":
        return _by_codebook(pixels, codebook_labels(pixels, **parameters))
    if descriptor.name == "pbc":
        return _by_cluster(pixels, *grey_clusters(pixels, parameters["clusters"]))
    raise UsageError(f"{descriptor.name} does not reduce a picture; choose from {', '.join(METHODS)}.")


def _by_channel(pixels: np.ndarray, thresholds: np.ndarray) -> Quantized:
    means = np.array(list(map(class_means, channel_histograms(pixels), thresholds)))
    values = {
        "thresholds": dict(zip(_CHANNELS, thresholds.tolist(), strict=True)),
        "means": dict(zip(_CHANNELS, means.round(2).tolist(), strict=True)),
    }
    return Quantized([recoloured(pixels, thresholds, means.round())], values)


def _by_codebook(pixels: np.ndarray, labels: np.ndarray) -> Quantized:
    sizes = np.bincount(labels.ravel())
    sums = np.column_stack([np.bincount(labels.ravel(), channel) for channel in pixels.reshape(-1, 3).T])
    means = sums / sizes.clip(1)[:, None]
    return Quantized([means.round().astype(np.uint8)[labels]], {"means": means[sizes > 0].round(2).tolist()})


def _by_cluster(pixels: np.ndarray, thresholds: np.ndarray, means: np.ndarray) -> Quantized:
    labels = class_table(thresholds)[grey(pixels)][..., None]
    images = [pixels * (labels == cluster) for cluster in range(len(means))]
    return Quantized(images, {"thresholds": thresholds.tolist(), "means": means.round(2).tolist()})
