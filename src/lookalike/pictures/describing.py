"""One picture's vector or reduction."""

import os

import numpy as np

from ..images import WORKING_SIDE, Source, read_image
from ..methods import parse
from ..plots.spikes import plot_spikes
from . import quantize as reducing


def describe(image: Source, method: str) -> np.ndarray:
    """The vector of one descriptor, such as "cedd" or "csd(bins=32)".

    An array is described at the size given; anything else as an index would describe it.
    """
    descriptor = parse(method).lone("describe").descriptor
    return descriptor(read_image(image, None if isinstance(image, np.ndarray) else WORKING_SIDE))


def quantize(image: Source, method: str = "snn") -> reducing.Quantized:
    """The picture at full size, reduced by snn, otsu, kapur, cog, lbg or pbc, with the thresholds or means."""
    descriptor = parse(method).lone("quantize").descriptor
    return reducing.quantize(read_image(image), descriptor)


def plot_network(method: str, path: str | os.PathLike[str]) -> None:
    """Draw the membrane potentials, spike trains and staircase of "snn", with any parameters."""
    plot_spikes(parse(method).lone("The plot").descriptor, path)
