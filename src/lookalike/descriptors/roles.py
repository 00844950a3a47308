"""What some descriptors can do besides turning pixels into a vector.

A descriptor's `model` is a class that inherits the roles it plays, and whose fields are the descriptor's parameters.
Making one loads nothing.
"""

from abc import ABC, abstractmethod

import numpy as np

from ..networks.preprocessing import DeviceInput

Box = tuple[float, float, float, float]
"""x, y, width and height, as fractions of a picture's width and height."""


class ImageEncoder(ABC):
    """A neural network. Its descriptor's function takes a tuple of pictures, and returns a row for each."""

    @abstractmethod
    def identity(self) -> str:
        """A fingerprint of the weights now in use, which are first fetched and prepared if need be."""

    def needs_download(self) -> bool:
        return False


class DeviceEncoder(ImageEncoder):
    """A network that torch can run on a device, such as a GPU."""

    needs_torch = False
    """Whether only torch can run it, even on the CPU."""

    @abstractmethod
    def device_input(self) -> DeviceInput:
        """How workers preprocess the pictures that are sent to the device."""


class TextEncoder(ABC):
    """A network that embeds text in the space of its pictures."""

    @abstractmethod
    def encode_text(self, text: str) -> np.ndarray:
        """The vector of `text`, of shape (size,)."""

    @abstractmethod
    def calibration(self) -> tuple[float, float | None]:
        """The scale, and the bias if there is one, that turn a text-image cosine into log-odds."""

    def has_text_tower(self, identity: str) -> bool:
        """Whether the weights with this fingerprint can encode text. No model is opened."""
        return True


class RegionEncoder(ABC):
    """A descriptor whose vectors record where things are in the picture."""

    @abstractmethod
    def in_context(self, vector: np.ndarray, pixels: np.ndarray, box: Box) -> np.ndarray:
        """The `vector` of a crop, refined with the whole picture, in which the crop is `box`."""

    @abstractmethod
    def focused(self, query: np.ndarray, vector: np.ndarray) -> np.ndarray:
        """The `vector`, made to ask for that part of its picture which matches the `query` vector best."""

    @abstractmethod
    def locate(self, query: np.ndarray, vector: np.ndarray) -> Box:
        """Where the `query` vector matches best in the picture of `vector`."""
