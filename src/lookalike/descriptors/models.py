"""Descriptors from a user's own model. At unit length, any model's vectors fit float16."""

import re
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..distances import unit
from ..errors import UsageError, require
from ..networks.hub_files import TEXT_TOWER_SUFFIX, hub_files
from ..networks.onnx_files import onnx_identity, onnx_model
from ..networks.preprocessing import DeviceBatch, DeviceInput, ResizeCrop
from .neural import NETWORK, Pictures
from .registry import Location, Setting, Text, descriptor
from .roles import DeviceEncoder, ImageEncoder, TextEncoder

_USUAL_SIDE = 224
_NOWHERE = Location("")
_AUTO, _MAIN = Text("auto"), Text("main")
_IMAGENET_MEAN, _IMAGENET_STD = Text("0.485,0.456,0.406"), Text("0.229,0.224,0.225")


def _numbers(name: str, text: str) -> np.ndarray:
    try:
        values = np.array(re.split(r"[,\s]+", text.strip()), float)
    except ValueError:
        values = np.array([])
    if len(values) not in (1, 3) or not np.isfinite(values).all():
        raise UsageError(f'onnx: {name} is one number or three, like "{_IMAGENET_MEAN}", not {text}.')
    return values


def _check_onnx(
    model: str, side: int, crop: float, mean: str, std: str, order: str, output: str, pool: str
) -> None:
    require(bool(model), "onnx takes a file, as in onnx(model.onnx).")
    require(0 <= side <= 2048, f"onnx: side lies between 0 and 2048, unlike {side}.")
    require(crop == 0 or 0.25 <= crop <= 1, f"onnx: crop is 0, or lies between 0.25 and 1, unlike {crop}.")
    _numbers("mean", mean)
    require(bool((_numbers("std", std) > 0).all()), "onnx: std must be above 0.")
    require(order in ("rgb", "bgr"), f"onnx: order is rgb or bgr, not {order}.")
    require(pool in ("auto", "first", "mean"), f"onnx: pool is auto, first or mean, not {pool}.")


class OnnxEncoder(ImageEncoder):
    def __init__(self, model: str, **_: Setting) -> None:
        self._path = model

    def identity(self) -> str:
        return onnx_identity(self._path)


@descriptor("onnx", **NETWORK, check=_check_onnx, model=OnnxEncoder, citation="Your model's authors")
def onnx(
    pictures: Pictures,
    model: str = _NOWHERE,
    side: int = 0,
    crop: float = 0.0,
    mean: str = _IMAGENET_MEAN,
    std: str = _IMAGENET_STD,
    order: str = "rgb",
    output: str = _AUTO,
    pool: str = "auto",
) -> np.ndarray:
    """Your own network, from an ONNX file: onnx(FILE).

    Parameters
    ----------
    pictures : tuple of uint8 arrays of shape (height, width, 3)
    model : path
        A graph that takes one batch of pictures, grey or in colour, with the channels first or last.
    side : int
        The pictures' side, where the graph leaves it open; by default 224.
    crop : float
        0 squashes the whole picture. 0.875 takes the middle, at that share of the shorter side.
    mean, std : one number, or three in quotes
        Of each channel, on a scale of 0 to 1; by default ImageNet's. A graph that takes uint8 gets the plain pixels.
    order : rgb or bgr
    output : str
        By default image_embeds, pooler_output or last_hidden_state, or else the first.
    pool : auto, first or mean
        How several rows become one. By default tokens give their first, and a feature map its mean.

    Returns
    -------
    float16 array of shape (size,) for each picture
        Of unit length.

    Examples
    --------
    >>> lookalike.describe(np.zeros((20, 30, 3), np.uint8), "onnx(absent.onnx)")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    lookalike.errors.ModelUnavailable: Cannot read the model in ...
    """
    network = onnx_model(model)
    output = network.output_named(output)
    size = network.width or side or _USUAL_SIDE, network.height or side or _USUAL_SIDE
    if side and size != (side, side):
        raise network.unusable(f"it takes {size[0]} × {size[1]} pixels; leave out side")
    resize_crop = ResizeCrop(size, int(max(size) / crop) if crop else size)
    centre, spread = _numbers("mean", mean), _numbers("std", std)
    vectors = []
    for pixels in map(resize_crop, pictures):
        if network.channels == 1:
            pixels = np.asarray(Image.fromarray(pixels).convert("L"))[..., None]
            centre, spread = centre.mean(keepdims=True), spread.mean(keepdims=True)
        pixels = pixels[..., ::-1] if order == "bgr" else pixels
        rows = network.run(pixels if network.dtype == np.uint8 else (pixels / 255 - centre) / spread, output)
        if rows.size < 2:
            raise network.unusable(f"its output {output} is one number; name another with output=")
        cells = rows.reshape(-1, rows.shape[-1])
        takes_first = pool == "first" or (pool == "auto" and rows.ndim == 2)
        vectors.append(cells[0] if takes_first else cells.mean(axis=0))
    return unit(np.array(vectors))


def _check_hub(model: str, revision: str) -> None:
    require(bool(model), "hub takes a model's name or folder, as in hub(timm/resnet18.a1_in1k).")


@dataclass(frozen=True)
class HubEncoder(DeviceEncoder, TextEncoder):
    model: str
    revision: str
    needs_torch = True

    def identity(self) -> str:
        return hub_files(self.model, self.revision).identity

    def device_input(self) -> DeviceInput:
        return DeviceInput(hub_files(self.model, self.revision).ask("resize_crop"))

    def encode_text(self, text: str) -> np.ndarray:
        return hub_files(self.model, self.revision).ask("encode_text", text)

    def calibration(self) -> tuple[float, float | None]:
        return hub_files(self.model, self.revision).ask("calibration")

    def has_text_tower(self, identity: str) -> bool:
        return identity.endswith(TEXT_TOWER_SUFFIX)


@descriptor("hub", **NETWORK, check=_check_hub, model=HubEncoder, citation="Your model's authors")
def hub(pictures: Pictures, model: str = _NOWHERE, revision: str = _MAIN) -> np.ndarray:
    """A timm or transformers model, with its own preprocessing: hub(NAME) or hub(FOLDER). Needs the torch extra.

    Parameters
    ----------
    pictures : tuple of uint8 arrays of shape (height, width, 3)
    model : str or path
        Its name on the Hugging Face hub, or its folder.
    revision : str
        For a name: a branch, tag or commit.

    Returns
    -------
    float16 array of shape (size,) for each picture
        The model's pooled features, of unit length. With a text tower, they can be compared with words.

    Examples
    --------
    >>> lookalike.describe(np.zeros((20, 30, 3), np.uint8), "hub(./absent)")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    lookalike.errors.ModelUnavailable: ...
    """
    files = hub_files(model, revision)
    if isinstance(pictures, DeviceBatch):
        return unit(files.ask("encode", list(pictures), pictures.device))
    resize_crop = files.ask("resize_crop")
    return unit(
        files.ask("encode", [resize_crop(pixels) if resize_crop else pixels for pixels in pictures], "cpu")
    )
