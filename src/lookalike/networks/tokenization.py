"""SigLIP's tokenizer and calibration, read from the metadata of its text graph."""

import functools
import json
import string
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from .runtime import Network

END_TOKEN = 1
NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


@functools.cache
def tokenizer(encoder: Network) -> Any:
    loaded: Any = Tokenizer.from_str(encoder.session.get_modelmeta().custom_metadata_map["tokenizer"])
    # tokenizers 1.0 added this step; the 0.x line is still what transformers installs.
    return loaded.compile() if hasattr(loaded, "compile") else loaded


@functools.cache
def calibration(encoder: Network) -> tuple[float, float]:
    """The scale and the bias that the model was trained with."""
    scale, bias = json.loads(encoder.session.get_modelmeta().custom_metadata_map["calibration"])
    return scale, bias


def token_ids(encoder: Network, text: str) -> np.ndarray:
    """Token ids of shape (1, length): `text` truncated, or padded with the end token."""
    length = encoder.tower.size
    # Lone surrogates stand for undecodable bytes of a command line.
    words = text.encode(errors="ignore").decode().replace("▁", " ").translate(NO_PUNCTUATION).split()
    pieces = tokenizer(encoder).encode(" ".join(words), add_special_tokens=False).ids[: length - 1]
    return np.array([[*pieces, *[END_TOKEN] * (length - len(pieces))]], np.int64)
