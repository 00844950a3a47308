"""Descriptors from pretrained transformers. Nothing heavy is imported until one is used."""

import numpy as np
from PIL import Image

from ..errors import require
from ..networks.runtime import Network, Tower, network
from ..networks.sources import DINO, SIGLIP
from .planes import shared
from .registry import descriptor

DINO_SIDE = 210
DINO_PATCH = 14
SIGLIP_SIDE = 224
SIGLIP_TOKENS = 64
NETWORK = {"family": "network", "distance": "cosine", "dtype": "float16", "batched": True}

Pictures = tuple[np.ndarray, ...]


def squashed(pixels: np.ndarray, side: int) -> np.ndarray:
    """The whole picture as a square, through the filter that both networks were trained with."""
    return np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BICUBIC))


def check_precision(precision: str) -> None:
    require(precision in ("int8", "float32"), f"precision is int8 or float32, not {precision}.")


def check_dino(side: int, precision: str) -> None:
    check_precision(precision)
    require(
        side % DINO_PATCH == 0 and 28 <= side <= 518,
        f"DINOv2's side is a multiple of {DINO_PATCH} from 28 to 518, not {side}.",
    )


def dino_network(side: int, precision: str) -> Network:
    return network(Tower(DINO, "dino", side, precision))


@shared
def dino_tokens(pictures: Pictures, side: int, precision: str) -> np.ndarray:
    return dino_network(side, precision).encode([squashed(pixels, side) for pixels in pictures])


DINO_FACTS = {
    **NETWORK,
    "size": DINO.width,
    "check": check_dino,
    "weights": lambda side, precision: dino_network(side, precision).identity,
    "citation": "Oquab et al., DINOv2: Learning Robust Visual Features without Supervision, 2023",
}


@descriptor("dino", **DINO_FACTS)
def dino(pictures: Pictures, side: int = DINO_SIDE, precision: str = "int8") -> np.ndarray:
    """What the picture shows: the class token of DINOv2-small."""
    return dino_tokens(pictures, side, precision)[:, 0]


@descriptor("dino-patches", **DINO_FACTS)
def dino_patches(pictures: Pictures, side: int = DINO_SIDE, precision: str = "int8") -> np.ndarray:
    """What the picture is made of: the mean patch token of DINOv2-small."""
    return dino_tokens(pictures, side, precision)[:, 1]


def siglip_network(precision: str) -> Network:
    return network(Tower(SIGLIP, "siglip_image", SIGLIP_SIDE, precision))


def siglip_reader(precision: str) -> Network:
    return network(Tower(SIGLIP, "siglip_text", SIGLIP_TOKENS, precision))


def siglip_words(text: str, precision: str = "int8") -> np.ndarray:
    """The vector of `text`, in the space of `siglip_image`."""
    from ..networks.words import token_numbers

    reader = siglip_reader(precision)
    return reader.encode([token_numbers(reader, text)])[0, 0]


@descriptor(
    "siglip-image",
    **NETWORK,
    size=SIGLIP.width,
    check=check_precision,
    weights=lambda precision: siglip_network(precision).identity,
    words=siglip_words,
    citation="Zhai et al., Sigmoid Loss for Language Image Pre-Training, 2023",
)
def siglip_image(pictures: Pictures, precision: str = "int8") -> np.ndarray:
    """SigLIP's picture vector, which can also be compared with words."""
    return siglip_network(precision).encode([squashed(pixels, SIGLIP_SIDE) for pixels in pictures])[:, 0]
