"""The detector and the recogniser. Only their files are RapidOCR's; its code, which may download, is not run."""

import functools
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import ModelUnavailable
from ..runtime import start_session

_DETECTOR, _RECOGNISER = "PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx"
_ROWS_PER_FEATURE = 16


def model_folder() -> Path:
    spec = find_spec("rapidocr")
    folder = Path(spec.origin).with_name("models") if spec and spec.origin else None
    if not (folder and (folder / _DETECTOR).is_file() and (folder / _RECOGNISER).is_file()):
        raise ModelUnavailable(
            "Reading the words in pictures needs the ocr extra; "
            "install lookalike[ocr] (pip install '.[ocr]' in the clone)."
        )
    return folder


@functools.cache
def detector() -> Any:
    return start_session(model_folder() / _DETECTOR, is_fused=False)


@functools.cache
def recogniser(height: int) -> Any:
    """For lines of this height, a multiple of 16. The published graph takes only 48, because of one pooling."""
    import onnx

    model = onnx.load(model_folder() / _RECOGNISER)
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_value = height
    del model.graph.value_info[:]
    [pooling] = (node for node in model.graph.node if node.op_type == "AveragePool")
    for attribute in pooling.attribute:
        if attribute.name in ("kernel_shape", "strides"):
            attribute.ints[0] = height // _ROWS_PER_FEATURE
    return start_session(model.SerializeToString(), is_fused=False)


def run(session: Any, pixels: np.ndarray) -> np.ndarray:
    """Both networks take blue, green and red from −1 to 1."""
    planes = pixels.transpose(2, 0, 1)[None, ::-1].astype(np.float32, order="C")
    planes *= 2 / 255
    planes -= 1
    return session.run(None, {"x": planes})[0][0]
