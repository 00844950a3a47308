"""Whether a file that was overwritten holds an edit of its picture. If that cannot be shown, it holds another.

The former file can no longer be read, so a miniature is kept of each picture that has values to lose.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import numpy as np

from ..catalogue import Catalogue, File
from ..cores import available_cores
from ..errors import UnreadableImage
from ..images import NEUTRAL, decode
from ..images.metadata import Metadata
from ..progress import Progress, no_progress
from ..storage import same_size_and_time, stamp_at
from .freshness import read_if_unchanged
from .miniature import EXACT, LOSSY, RESIZED, is_copy, miniature_of

Value = TypeVar("Value")

_PAGE = 256
_LOSSY_FORMATS = "JPEG", "WEBP", "AVIF", "HEIF", "JXL", "JPEG2000"
_DISTINCT_VALUES = 100
"""Coarser vectors than this may be equal for different pictures."""


def keep_miniatures(
    catalogue: Catalogue, progress: Progress = no_progress, files: Sequence[int] | None = None
) -> None:
    """After cells have changed: make the miniatures that these files, or all, lack; and drop the needless ones."""
    with catalogue.database.writing():
        catalogue.miniatures.settle()
    lacking = catalogue.miniatures.lacking(files)
    for start in range(0, len(lacking), _PAGE):
        page = catalogue.files.by_ids(lacking[start : start + _PAGE])
        page = [file for file in page if same_size_and_time(stamp_at(file.path), file.stamp)]
        made = list(_from_pixels(page, lambda _, pixels: miniature_of(pixels)))
        with catalogue.database.writing():
            catalogue.miniatures.put((file.content, data) for file, data in made)
        if made:
            progress("Keeping miniatures", min(start + _PAGE, len(lacking)), len(lacking))


def _from_pixels(
    files: Sequence[File], use: Callable[[File, np.ndarray], Value]
) -> Iterator[tuple[File, Value]]:
    """For those files that still hold their contents. A worker has decoded these bytes, so threads will do."""

    def read(file: File) -> tuple[File, Value] | None:
        if (data := read_if_unchanged(file.path, file.digest)) is not None:
            with suppress(UnreadableImage):
                return file, use(file, decode(data, window=NEUTRAL).pixels)
        return None

    with ThreadPoolExecutor(available_cores()) as threads:
        yield from filter(None, threads.map(read, files))


def edited(catalogue: Catalogue, formers: dict[File, int]) -> Iterator[File]:
    """Those of these files whose picture is a copy of their former content's."""
    files = list(formers)
    for start in range(0, len(files), _PAGE):
        yield from _edited(catalogue, {file: formers[file] for file in files[start : start + _PAGE]})


def _edited(catalogue: Catalogue, formers: dict[File, int]) -> list[File]:
    miniatures = catalogue.miniatures.get(formers.values())
    noises, proven = {}, []
    for file, former in formers.items():
        old, new = map(catalogue.files.own_metadata, (former, file.content))
        if any(old.get(name) != new.get(name) for name in ("frames", "duration")):
            continue
        if former in miniatures:
            noises[file] = _noise(old, new)
        elif _size(old) == _size(new) and _have_equal_vectors(catalogue, former, file.content):
            proven.append(file)
    verdicts = _from_pixels(
        list(noises), lambda file, pixels: is_copy(miniatures[formers[file]], pixels, noises[file])
    )
    return [*proven, *(file for file, verdict in verdicts if verdict)]


def _size(fields: Metadata) -> list[str]:
    """The two sides, in an order that turning the picture does not change."""
    return sorted(str(fields.get(side)) for side in ("width", "height"))


def _noise(old: Metadata, new: Metadata) -> float:
    # Two shots of a still scene differ by no more than noise, so another moment is believed only of equal pixels.
    if any(old[name] != new[name] for name in ("date", "series", "instance") if name in old and name in new):
        return EXACT
    if _size(old) != _size(new):
        return RESIZED
    return LOSSY if new.get("format") in _LOSSY_FORMATS else EXACT


def _have_equal_vectors(catalogue: Catalogue, former: int, content: int) -> bool:
    """In every frame, by each descriptor that has described both."""
    numbered = [catalogue.frames.by_number(each) or {0: each} for each in (former, content)]
    if numbered[0].keys() != numbered[1].keys():
        return False
    for number in numbered[0]:
        pair, distinct = [frames[number] for frames in numbered], 0
        for table in catalogue.vectors.tables().values():
            found, rows = catalogue.vectors.get(table, pair)
            if len(found) == 2:
                if not np.array_equal(*rows):
                    return False
                distinct += len(np.unique(rows[0]))
        if pair[0] == former and distinct < _DISTINCT_VALUES:
            return False
    return True
