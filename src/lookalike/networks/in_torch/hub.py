"""What timm's and transformers' models share: reading weights, and preprocessing."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...errors import ModelUnavailable
from ..checkpoints import cause
from ..hub_files import HubFiles
from ..preprocessing import ResizeCrop
from .device_runner import MIN_COSINE, Pictures, Runner, cosines, loaded

_SAME_PIXELS = 0.75
"""Grey levels by which two libraries' resizing may differ, on average."""
_SAFE_WITH_PICKLES = "2.10"
"""CVE-2026-24747"""
_TRIAL_SHAPES = (301, 412), (389, 250), (256, 384), (97, 130)


class HubRunner(Runner):
    """Subclasses load a model, and give its `preprocess`, `scales` and `vectors`."""

    filter: int
    channels = 3

    def __init__(self, files: HubFiles) -> None:
        super().__init__()
        self.files = files
        self.resize_crop: ResizeCrop | None = None

    def preprocess(self, image: Image.Image) -> Mapping[str, Tensor]:
        """The model's inputs for a batch of this one picture, by its own library."""
        raise NotImplementedError

    def scales(self) -> Iterator[int | tuple[int, int]]:
        """Candidates for the size before the crop, from the model's settings; see `ResizeCrop.scaled`."""
        raise NotImplementedError

    def vectors(self, inputs: Mapping[str, Tensor]) -> Tensor:
        raise NotImplementedError

    @classmethod
    def of(cls, files: HubFiles) -> Self:
        try:
            return loaded((files.folder, files.stamp), lambda: cls(files).validated())
        except Exception as error:
            raise ModelUnavailable(f"Cannot use the model {files.name} ({cause(error)}).") from None

    def _own_inputs(self, pixels: np.ndarray) -> dict[str, Tensor]:
        image = Image.fromarray(pixels)
        inputs = self.preprocess(image.convert("L") if self.channels == 1 else image)
        tensors = {name: value for name, value in inputs.items() if isinstance(value, Tensor)}
        # Apple's GPUs have no float64.
        return {
            name: value.float() if value.is_floating_point() else value for name, value in tensors.items()
        }

    def _pixel_values(self, pixels: np.ndarray) -> np.ndarray | None:
        """The preprocessed picture, of shape (height, width, 3); None if the model takes other inputs."""
        inputs = self._own_inputs(pixels)
        if list(inputs) != ["pixel_values"] or inputs["pixel_values"].shape[:-2] != (1, 3):
            return None
        return inputs["pixel_values"][0].permute(1, 2, 0).numpy()

    def find_resize_crop(self, trials: Pictures) -> None:
        """Find a resize, crop and normalisation that reproduce the library's preprocessing on `trials`.

        Workers can then do the costly part without importing torch. If none does, the library's runs here.
        """
        plain = [np.full_like(trials[0], level) for level in (0, 255)]
        found = [each for each in map(self._pixel_values, [*plain, *trials]) if each is not None]
        if len(found) < 2 + len(trials) or len({each.shape for each in found}) > 1:
            return
        black, white, *expected = found
        offset, gain = black[0, 0], (white[0, 0] - black[0, 0]) / 255
        if not gain.all():
            return
        size = black.shape[1], black.shape[0]

        def error(resize_crop: ResizeCrop) -> float:
            pairs = zip(trials, expected, strict=True)
            return max(
                np.abs(resize_crop(pixels) - (wanted - offset) / gain).mean() for pixels, wanted in pairs
            )

        scales = [each for each in (size, *self.scales()) if np.greater_equal(each, size).all()]
        resize_crop = min(
            (ResizeCrop(size, each, self.filter, rounds) for each in scales for rounds in (False, True)),
            key=error,
        )
        if error(resize_crop) < _SAME_PIXELS:
            self.resize_crop = resize_crop
            self.register_buffer("gain", torch.tensor(gain, dtype=torch.float32))
            self.register_buffer("offset", torch.tensor(offset, dtype=torch.float32))

    def forward(self, pictures: Pictures) -> Tensor:
        """A vector for each picture. They have been through `resize_crop`, if there is one."""
        if self.resize_crop:
            values = self.stacked(pictures).float() * self.get_buffer("gain") + self.get_buffer("offset")
            return self.vectors({"pixel_values": values.permute(0, 3, 1, 2).contiguous()})
        # Padding to a common size would make a vector depend on its neighbours in the batch.
        runs = itertools.groupby(
            map(self._own_inputs, pictures), key=lambda inputs: [each.shape for each in inputs.values()]
        )
        return torch.cat([self.vectors(self._joined(list(run))) for _, run in runs])

    def _joined(self, batch: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
        return {name: torch.cat([each[name] for each in batch]).to(self.device) for name in batch[0]}

    def validated(self) -> Self:
        """Run the model on trial pictures, so that one that fails or gives noise is refused at once."""
        random = np.random.default_rng(0)
        coarse = [Image.fromarray(random.integers(0, 256, (24, 24, 3), np.uint8)) for _ in _TRIAL_SHAPES]
        trials = [np.asarray(each.resize(shape)) for each, shape in zip(coarse, _TRIAL_SHAPES, strict=True)]
        self.find_resize_crop(trials)
        twice = self.eval().encode(
            [self.resize_crop(trials[0]) if self.resize_crop else trials[0]] * 2, "cpu"
        )
        if twice.ndim != 2 or not cosines(*twice) >= MIN_COSINE:
            raise ValueError("it gives no steady vector for a picture")
        return self


def read_weights(files: HubFiles) -> dict[str, Tensor]:
    from safetensors.torch import load_file

    weights: dict[str, Tensor] = {}
    for path in files.weights:
        if path.suffix == ".safetensors":
            weights |= load_file(path)
            continue
        if torch.__version__ < _SAFE_WITH_PICKLES:
            raise ValueError(
                f"torch before {_SAFE_WITH_PICKLES} could run code from {path.name}; upgrade it, or save the model "
                "as safetensors"
            )
        try:
            weights |= torch.load(path, map_location="cpu", weights_only=True)
        except Exception:
            raise ValueError(
                f"{path.name} is damaged, or holds more than tensors and could run code"
            ) from None
    # A mapped file could be written over while the model is in use.
    return {name: tensor.clone() for name, tensor in weights.items()}
