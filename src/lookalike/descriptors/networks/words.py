"""Text to SigLIP's token numbers."""

import functools
import string

import numpy as np
from tokenizers import Tokenizer

from .runtime import Network

NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


@functools.cache
def tokenizer(reader: Network) -> Tokenizer:
    return Tokenizer.from_str(reader.session.get_modelmeta().custom_metadata_map["tokenizer"])


def token_numbers(reader: Network, text: str) -> np.ndarray:
    """One row of the tower's length: the first tokens of `text`, then end marks."""
    length = reader.tower.size
    # Lone surrogates stand for undecodable bytes of a command line.
    text = text.encode(errors="ignore").decode().translate(NO_PUNCTUATION)
    numbers = (
        tokenizer(reader).encode(" ".join(text.split()[:length]), add_special_tokens=False).ids[: length - 1]
    )
    return np.array([numbers + [tokenizer(reader).token_to_id("</s>")] * (length - len(numbers))], np.int64)
