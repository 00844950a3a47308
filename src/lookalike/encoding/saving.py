"""An encoder's file: NumPy's npz, which has checksums and needs no pickle."""

import io
import json
import os
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..disk import PathLike, replacing
from ..errors import LookalikeError, require

_HEADER, _FORMAT = "lookalike-encoder", 1


class Space(NamedTuple):
    """What an encoder's rows depend on, besides the pictures."""

    stage: str
    descriptors: list[str]
    """Their names, settings, versions and weights."""
    arrays: dict[str, np.ndarray]
    """Those of the fitted projection, if there is one."""


def write(path: PathLike, method: str, space: Space) -> None:
    target = Path(path).expanduser()
    require(
        not os.path.lexists(target) or _is_encoder(target),
        f"{path} exists and is not a saved encoder; choose another name.",
    )
    header = {"format": _FORMAT, "method": method, "stage": space.stage, "descriptors": space.descriptors}
    try:
        with replacing(target, 0o666) as file:
            np.savez(file, **{_HEADER: json.dumps(header)}, **space.arrays)  # type: ignore[arg-type]
    except OSError as error:
        raise LookalikeError(f"Cannot write {path}: {error.strerror}.") from None


def _is_encoder(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{_HEADER}.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def read(path: PathLike) -> tuple[str, Space]:
    """The method, and its space."""
    try:
        data = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise LookalikeError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
        header = json.loads(arrays.pop(_HEADER).item())
        if header["format"] == _FORMAT:
            return header["method"], Space(header["stage"], header["descriptors"], arrays)
    except Exception:  # A damaged archive raises every kind.
        raise LookalikeError(f"{path} is not a saved encoder, or is damaged; copy it again.") from None
    raise LookalikeError(f"{path} was saved by a newer Lookalike; upgrade this one.")
