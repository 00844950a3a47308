"""Descriptors from pretrained transformers. Nothing heavy is imported until one is used."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..errors import require
from ..networks.checkpoints import DINO, SIGLIP, needs_download
from ..networks.on_device import encode_on_device
from ..networks.preprocessing import DeviceBatch, DeviceInput, ResizeCrop
from ..networks.runtime import Finish, Network, Tower, finished, network
from .planes import shared
from .registry import descriptor
from .roles import DeviceEncoder, TextEncoder

DINO_SIDE = 210
DINO_PATCH = 14
SIGLIP_SIDE = 224
SIGLIP_TOKENS = 64
NETWORK = {"family": "network", "distance": "cosine", "dtype": "float16"}

Pictures = tuple[np.ndarray, ...]


def squashed(pixels: np.ndarray, side: int) -> np.ndarray:
    """The whole picture resized to a square, with the filter that both networks were trained with."""
    return np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BICUBIC))


def _begin(encoder: Network, pictures: Pictures) -> Finish:
    if isinstance(pictures, DeviceBatch):
        return finished(encode_on_device(encoder.tower, pictures))
    return encoder.begin([squashed(pixels, encoder.tower.size) for pixels in pictures])


def check_precision(precision: str) -> None:
    require(precision in ("int8", "float32"), f"precision is int8 or float32, not {precision}.")


def check_dino(side: int, precision: str) -> None:
    check_precision(precision)
    require(
        side % DINO_PATCH == 0 and 28 <= side <= 518,
        f"DINOv2's side is a multiple of {DINO_PATCH} from 28 to 518, not {side}.",
    )


def dino_network(side: int, precision: str) -> Network:
    return network(Tower(DINO, "dino_tokens", side, precision))


@shared
def _dino_pass(pictures: Pictures, side: int, precision: str) -> Finish:
    return _begin(dino_network(side, precision), pictures)


def dino_tokens(pictures: Pictures, side: int, precision: str, class_token: bool = False) -> np.ndarray:
    return _dino_pass(pictures, side, precision)(class_token)


@dataclass(frozen=True)
class Dino(DeviceEncoder):
    side: int
    precision: str

    def identity(self) -> str:
        return dino_network(self.side, self.precision).identity

    def needs_download(self) -> bool:
        return needs_download(DINO)

    def device_input(self) -> DeviceInput:
        return DeviceInput(ResizeCrop.square(self.side), rows=2)


DINO_FIELDS = {
    **NETWORK,
    "size": DINO.width,
    "check": check_dino,
    "model": Dino,
    "citation": "Oquab et al., DINOv2: Learning Robust Visual Features without Supervision, 2023",
}


@descriptor("dino", **DINO_FIELDS)
def dino(pictures: Pictures, side: int = DINO_SIDE, precision: str = "int8") -> np.ndarray:
    """What the picture shows: the class token of DINOv2-small.

    Parameters
    ----------
    pictures : tuple of uint8 arrays of shape (height, width, 3)
    side : int, 28 to 518
        The picture is squashed to a square of this side, a multiple of 14.
    precision : int8 or float32
        Of the matrix products.

    Returns
    -------
    float16 array of shape (384,) for each picture
        The class token after the last layer normalisation.

    Examples
    --------
    >>> lookalike.describe(np.zeros((20, 30, 3), np.uint8), "dino").shape
    (384,)
    """
    return dino_tokens(pictures, side, precision, class_token=True)[:, 0]


@descriptor("dino-patches", **DINO_FIELDS)
def dino_patches(pictures: Pictures, side: int = DINO_SIDE, precision: str = "int8") -> np.ndarray:
    """What the picture is made of: the mean patch token of DINOv2-small.

    Parameters
    ----------
    pictures : tuple of uint8 arrays of shape (height, width, 3)
    side : int, 28 to 518
        The picture is squashed to a square of this side, a multiple of 14.
    precision : int8 or float32
        Of the matrix products.

    Returns
    -------
    float16 array of shape (384,) for each picture
        The mean of the patch tokens, from the same forward pass as `dino`.

    Examples
    --------
    >>> lookalike.describe(np.zeros((20, 30, 3), np.uint8), "dino-patches").shape
    (384,)
    """
    return dino_tokens(pictures, side, precision)[:, 1]


def siglip_network(precision: str) -> Network:
    return network(Tower(SIGLIP, "siglip_image", SIGLIP_SIDE, precision))


def siglip_text_network(precision: str) -> Network:
    return network(Tower(SIGLIP, "siglip_words", SIGLIP_TOKENS, precision))


@dataclass(frozen=True)
class Siglip(DeviceEncoder, TextEncoder):
    precision: str

    def identity(self) -> str:
        return siglip_network(self.precision).identity

    def needs_download(self) -> bool:
        return needs_download(SIGLIP)

    def device_input(self) -> DeviceInput:
        return DeviceInput(ResizeCrop.square(SIGLIP_SIDE), rows=1)

    def encode_text(self, text: str) -> np.ndarray:
        from ..networks.tokenization import token_ids

        encoder = siglip_text_network(self.precision)
        return encoder.encode([token_ids(encoder, text)])[0, 0]

    def calibration(self) -> tuple[float, float]:
        from ..networks.tokenization import calibration

        return calibration(siglip_text_network(self.precision))


@descriptor(
    "siglip-image",
    **NETWORK,
    size=SIGLIP.width,
    check=check_precision,
    model=Siglip,
    citation="Zhai et al., Sigmoid Loss for Language Image Pre-Training, 2023",
)
def siglip_image(pictures: Pictures, precision: str = "int8") -> np.ndarray:
    """SigLIP's picture vector, which can also be compared with words.

    Parameters
    ----------
    pictures : tuple of uint8 arrays of shape (height, width, 3)
    precision : int8 or float32
        Of the matrix products.

    Returns
    -------
    float16 array of shape (768,) for each picture
        The pooled output, not scaled to unit length.

    Examples
    --------
    >>> lookalike.describe(np.zeros((20, 30, 3), np.uint8), "siglip-image").shape
    (768,)
    """
    return _begin(siglip_network(precision), pictures)(False)[:, 0]
