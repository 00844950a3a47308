"""Taking the rows of dropped pictures out of a stored matrix."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from . import ivf
from .building import EXACT_UP_TO
from .storage import StoredMatrix, delete_files, new_rows_name


def erase_rows(folder: Path, frames: np.ndarray) -> None:
    """The rows go to a new file without these, since searches may still map the old. The caller holds the lock."""
    old = StoredMatrix.read(folder)
    if not old or not old.is_intact():
        delete_files(folder, keeping=set())
        return
    tiebreaks = old.arrays["tiebreaks"].copy()
    frames = frames[frames < len(tiebreaks)]
    frames = frames[tiebreaks[frames] > 0]
    if not len(frames):
        old.delete_others()
        return
    if np.count_nonzero(tiebreaks) <= EXACT_UP_TO and np.isin(old.arrays.get("sample", ()), frames).any():
        delete_files(folder, keeping=set())  # Its fit is partly made of them.
        return
    tiebreaks[frames] = 0
    manifest = replace(old.manifest, rows=new_rows_name(), stamp=[])
    new = StoredMatrix(folder, manifest, old.arrays | {"tiebreaks": tiebreaks})
    if "lists" in new.arrays:
        new.arrays["lists"] = ivf.lists_without(new.arrays["lists"], frames)
    size = manifest.width * np.dtype(manifest.dtype).itemsize
    with old.rows_file.open("rb") as source, new.open_rows() as file:
        shutil.copyfileobj(source, file, 2**20)
        for frame in frames.tolist():
            file.seek(frame * size)
            file.write(bytes(size))
    new.publish()
