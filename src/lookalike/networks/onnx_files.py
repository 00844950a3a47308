"""A user's ONNX file: which files hold its weights, and how to run it on a picture."""

import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ModelUnavailable
from .checkpoints import cause
from .identities import Stamp, hash_of, stamp_of
from .runtime import start_session

_VECTORS = "image_embeds", "pooler_output", "last_hidden_state"
"""The outputs to prefer, as transformers' exports name them."""
_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}


class OnnxModel:
    """ONNX Runtime is given no library of custom operators, so the file can only do arithmetic."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.session = start_session(path, is_fused=False)
        except Exception as error:
            raise self.unusable(cause(error)) from None
        inputs = self.session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _TYPES:
            found = ", ".join(f"{each.name}: {each.type} {each.shape}" for each in inputs)
            raise self.unusable(f"it must take one batch of pictures, but takes {found or 'nothing'}")
        (self.input,) = inputs
        self.dtype = _TYPES[self.input.type]
        count, *shape = (each if isinstance(each, int) and each > 0 else 0 for each in self.input.shape)
        self.count = count or 1
        self.channels_last = shape[2] in (1, 3) and shape[0] not in (1, 3)
        self.channels = shape.pop(2 if self.channels_last else 0) or 3
        self.height, self.width = shape
        """0 where the model takes any size."""
        if self.channels not in (1, 3):
            raise self.unusable(f"it takes {self.channels} channels, and a picture has 1 or 3")

    def unusable(self, reason: str) -> ModelUnavailable:
        return _unusable(self.path, reason)

    def output_named(self, name: str) -> str:
        """The output called `name` or, for "auto", the one likeliest to be an embedding."""
        names = [each.name for each in self.session.get_outputs()]
        if name != "auto" and name not in names:
            raise self.unusable(f"it has no output {name}, but {', '.join(names)}")
        return next(each for each in (name, *_VECTORS, *names) if each in names)

    def run(self, values: np.ndarray, output: str) -> np.ndarray:
        """For one picture of (height, width, channels), its output with the channels last: a vector, tokens or a map.

        Each goes through alone, since a dynamically quantised graph scales by its whole input.
        """
        planes = values if self.channels_last else values.transpose(2, 0, 1)
        batch = np.repeat(planes[None].astype(self.dtype), self.count, axis=0)
        result = self.session.run([output], {self.input.name: batch})[0]
        result = result[0] if result.ndim > 1 else result
        if result.ndim == 3 and result.size:
            # A map has the picture's proportions. Only where both layouts do is it taken to be like the input.
            layouts = [result, result.transpose(1, 2, 0)][:: 1 if self.channels_last else -1]
            result = min(layouts, key=lambda each: abs(_log_aspect(each) - _log_aspect(values)))
        return result.astype(np.float32)


def _log_aspect(array: np.ndarray) -> float:
    return math.log(array.shape[0] / array.shape[1])


def _unusable(path: Path, reason: str) -> ModelUnavailable:
    return ModelUnavailable(f"Cannot use the ONNX file {path} ({reason}).")


def _locations(message: Any) -> Iterator[str]:
    """The external files of the tensors anywhere in a message: in subgraphs, functions and attributes too."""
    if message.DESCRIPTOR.name == "TensorProto":
        if message.data_location == message.EXTERNAL:
            yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _locations(part)


@functools.lru_cache(maxsize=32)
def _data_files(stamp: Stamp) -> list[Path]:
    import onnx

    path = stamp[0][0]
    try:
        names = sorted(set(_locations(onnx.load_model(path, "protobuf", load_external_data=False))))
    except OSError:
        raise
    except Exception:
        raise _unusable(path, "it is damaged, or not ONNX") from None
    for name in names:
        if "\0" in name or not Path(os.path.abspath(path.parent / name)).is_relative_to(path.parent):
            raise _unusable(path, f"it names a file outside its folder, {name!r}")
    return [path.parent / name for name in names]


def _stamp(path: Path) -> Stamp:
    """The stamp of the ONNX file and of its external data files."""

    def of_files(paths: list[Path]) -> Stamp:
        stamp = stamp_of(paths)
        if other := next((each for each in paths if not each.is_file()), None):
            raise _unusable(path, f"{other.name} is not a file")
        return stamp

    own = of_files([path])
    return own + of_files(_data_files(own))


def _unreadable(error: OSError) -> ModelUnavailable:
    return ModelUnavailable(
        f"Cannot read the model in {error.filename} ({error.strerror}); put the file there, or index with its new path."
    )


def onnx_identity(model: str) -> str:
    try:
        return f"onnx:{hash_of(_stamp(Path(os.path.abspath(model))))}"
    except OSError as error:
        raise _unreadable(error) from None


def onnx_model(model: str) -> OnnxModel:
    try:
        return _loaded(_stamp(Path(os.path.abspath(model))))
    except OSError as error:
        raise _unreadable(error) from None


@functools.lru_cache(maxsize=4)
def _loaded(stamp: Stamp) -> OnnxModel:
    return OnnxModel(stamp[0][0])
