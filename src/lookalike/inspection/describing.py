"""One picture's vector or reduction."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..descriptors import REGISTRY, Descriptor
from ..disk import PathLike
from ..errors import UsageError
from ..images import NEUTRAL, WORKING_SIDE, Source, read_image
from ..methods import parse
from ..plots.spikes import plot_spikes


def describe(image: Source, method: str) -> np.ndarray:
    """The vector of one descriptor.

    Parameters
    ----------
    image : path, bytes, array or PIL image
        An array is described at the size given; anything else as an index would describe it.
    method : str
        A descriptor, such as "cedd" or "csd(bins=32)". `list_methods` has them all.

    Returns
    -------
    array of shape (size,)
        In the type that the descriptor is stored in.

    Examples
    --------
    >>> lookalike.describe("query.jpg", "csd(bins=32)").shape
    (32,)
    """
    return vector_by(parse(method).lone("describe").descriptor, image)


def vector_by(descriptor: Descriptor, image: Source) -> np.ndarray:
    return descriptor(
        read_image(image, None if isinstance(image, np.ndarray) else WORKING_SIDE, window=NEUTRAL)
    )


@dataclass(frozen=True)
class Quantized:
    """A picture reduced to a few levels or colours, each drawn as its pixels' mean.

    Attributes
    ----------
    images : list of uint8 arrays of shape (height, width, 3)
        One picture; for `pbc`, one for each cluster from the darkest, black outside it.
    values : dict
        Thresholds and means, ready for JSON. A value above a threshold belongs to the next level.

    Examples
    --------
    >>> len(lookalike.quantize("query.jpg", "otsu").values["thresholds"]["red"])
    3
    """

    images: list[np.ndarray]
    values: dict[str, Any]

    def files(self, path: PathLike) -> list[Path]:
        """The files that `save` would write.

        Parameters
        ----------
        path : path
            Several pictures get `-1`, `-2` and so on after its stem.

        Returns
        -------
        list of Path

        Examples
        --------
        >>> [file.name for file in lookalike.quantize("query.jpg", "pbc").files("out.png")]
        ['out-1.png', 'out-2.png', 'out-3.png']
        """
        path = Path(path)
        if len(self.images) == 1:
            return [path]
        return [path.with_stem(f"{path.stem}-{number}") for number in range(1, len(self.images) + 1)]

    def save(self, path: PathLike) -> None:
        """Write the pictures.

        Parameters
        ----------
        path : path
            See `files`.

        Examples
        --------
        >>> lookalike.quantize("query.jpg").save("reduced.png")
        """
        from ..plots.sheets import save_image

        for pixels, file in zip(self.images, self.files(path), strict=True):
            save_image(pixels, file)


def quantize(image: Source, method: str = "snn") -> Quantized:
    """Reduce a picture, at its full size, as a thresholding or clustering descriptor does.

    Parameters
    ----------
    image : path, bytes, array or PIL image
    method : str
        snn, otsu, kapur, cog, lbg or pbc, with any parameters.

    Returns
    -------
    Quantized

    Examples
    --------
    >>> reduced = lookalike.quantize("query.jpg", "otsu(levels=2)")
    >>> len(np.unique(reduced.images[0][..., 0]))
    2
    """
    descriptor = parse(method).lone("quantize").descriptor
    if not descriptor.quantize:
        able = ", ".join(name for name, each in REGISTRY.items() if each.quantize)
        raise UsageError(f"{descriptor.name} does not reduce a picture; choose from {able}.")
    return Quantized(*descriptor.quantize(read_image(image), **descriptor.parameters))


def plot_network(method: str, path: PathLike) -> None:
    """Draw the spiking network's membrane potentials, spike trains and staircase.

    Parameters
    ----------
    method : str
        "snn", with any parameters.
    path : path
        A PNG, SVG or PDF file.

    Examples
    --------
    >>> lookalike.plot_network("snn(levels=3)", "spikes.svg")
    """
    plot_spikes(parse(method).lone("The plot").descriptor, path)
