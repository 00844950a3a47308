"""What a key and its fields may be."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..catalogue import Catalogue, File
from ..errors import UsageError, require
from ..metadata.records import Value, flattened
from ..storage.keyed import key_of, path_of

MAX_KEY_LENGTH = 1000
MAX_FIELDS_BYTES = 2**16


def checked_path(key: Any) -> str:
    require(isinstance(key, str), f"A key is text, not {type(key).__name__}; give str(key).")
    require(
        0 < len(key) <= MAX_KEY_LENGTH, f"A key has 1 to {MAX_KEY_LENGTH:,} characters, not {len(key):,}."
    )
    try:
        key.encode()
    except UnicodeEncodeError:
        raise UsageError(f"The key {key!a} has half a surrogate pair, and so is not Unicode text.") from None
    return path_of(key)


def file_of(catalogue: Catalogue, key: Any) -> File | None:
    return catalogue.files.by_paths([path := checked_path(key)]).get(path)


def located(catalogue: Catalogue | None, image: Any) -> Any:
    """A keyed picture's path, if typed as plain text, in the form that can be opened; any other image as it is."""
    if (
        catalogue
        and type(image) is str
        and key_of(image)
        and (file := catalogue.files.by_paths([image]).get(image))
    ):
        return file.path
    return image


def checked_fields(fields: Any) -> dict[str, Value]:
    if fields is None:
        return {}
    require(
        isinstance(fields, Mapping), f"Fields are a dict of names and values, not {type(fields).__name__}."
    )
    flat = flattened({name: _plain(name, value) for name, value in fields.items()})
    require(
        len(json.dumps(flat, ensure_ascii=False).encode()) <= MAX_FIELDS_BYTES,
        f"A picture's fields are larger than the limit of {MAX_FIELDS_BYTES:,} bytes.",
    )
    return flat


def _plain(name: Any, value: Any, depth: int = 0) -> Any:
    """As JSON would hold it. What `flattened` would leave out without a word is refused."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[s]")
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping) and depth < 3:
        return {inner: _plain(inner, each, depth + 1) for inner, each in value.items()}
    items = list(value) if isinstance(value, list | tuple | set | frozenset) else None
    for each in [value] if items is None else items:
        require(
            not isinstance(each, Mapping | list | tuple | bytes),
            f"The field {name!r} cannot hold {type(each).__name__} there; give text, a number, a date or a list.",
        )
    if items is not None:
        return [str(each) for each in items if each is not None]
    return value if flattened({"value": value}) or value is None or value != value else str(value)
