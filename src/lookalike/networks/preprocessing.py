"""Resizing pictures to a network's input size, which workers do for a network that runs on a device."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class ResizeCrop:
    """Resize, then crop the centre."""

    size: tuple[int, int]
    """The result's width and height."""
    scaled: int | tuple[int, int]
    """Before the crop: the shorter side, or the width and height."""
    filter: int = Image.Resampling.BICUBIC
    rounds: bool = False
    """Whether half of an odd margin is rounded to even, as torchvision does, or down."""

    @classmethod
    def square(cls, side: int) -> Self:
        return cls((side, side), (side, side))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        given = np.array(pixels.shape[1::-1])
        scaled = given * self.scaled // given.min() if isinstance(self.scaled, int) else np.array(self.scaled)
        margin = (scaled - self.size) / 2
        corner = np.rint(margin) if self.rounds else np.floor(margin)
        # Only the crop is resized, so a long strip never becomes a huge picture.
        left, top, right, bottom = (np.array([corner, corner + self.size]) * given / scaled).ravel().tolist()
        return np.asarray(Image.fromarray(pixels).resize(self.size, self.filter, (left, top, right, bottom)))


class DeviceInput(NamedTuple):
    """What workers send to a network on a device."""

    resize_crop: ResizeCrop | None
    """None if the network takes the pictures as they are."""
    rows: int | None = None
    """How many of the network's output rows the descriptor reads, if not all."""


class DeviceBatch(tuple[Any, ...]):
    """Preprocessed pictures, each `Spooled`, to be encoded on `device`. `rows` is as in `DeviceInput`."""

    device: str
    rows: int | None
