"""Mapping a function over many pictures, on all cores."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from .. import storage
from ..cores import in_order
from ..disk import PathLike
from ..errors import IndexAway, LookalikeError, ModelUnavailable, UnreadableImage
from ..images import HEAD_BYTES, NotAPicture, could_be_image
from ..indexing.report import Skip
from ..indexing.walk import files_beneath
from ..progress import Progress

Result = TypeVar("Result")


class _Item(NamedTuple):
    name: str | int
    image: Any
    in_folder: bool = False


class Batch:
    """Some images, with each folder's files in its place. Those that fail are added to `skipped`."""

    def __init__(self, index: PathLike, images: Sequence[Any], skipped: list[Skip]) -> None:
        self._items, self._skipped = list[_Item](), skipped
        for place, image in enumerate(images):
            if not isinstance(image, str | os.PathLike):
                self._items.append(_Item(place, image))
            elif not storage.is_dir(path := storage.absolute(image)):
                self._items.append(_Item(path, path))
            else:
                files, failures = files_beneath(path, index)
                self._items += [_Item(file, file, True) for file in files]
                for failure in failures.items():
                    self._skip(*failure)

    def _skip(self, name: object, reason: str) -> None:
        self._skipped.append(Skip(str(name), reason))
        logging.getLogger("lookalike").warning(f"Skipped {name}: {reason}")

    def run(
        self, work: Callable[[Any], Result], step: str, progress: Progress
    ) -> Iterator[tuple[str | int, Result]]:
        """Each image's absolute path, or else its place, with its result; in order, as soon as it is known."""
        for done, (item, future) in enumerate(in_order(partial(_result, work), self._items)):
            progress(step, done, len(self._items))
            try:
                result = future.result()
            except (ModelUnavailable, IndexAway):
                raise
            except LookalikeError as error:
                self._skip(item.name, str(error).removeprefix(f"{item.name}: "))
                continue
            if result is not None:
                yield item.name, result
        progress(step, len(self._items), len(self._items))


def _result(work: Callable[[Any], Result], item: _Item) -> Result | None:
    """None for a folder's file that is no picture at all."""
    if item.in_folder and not _could_be_image(item.image):
        return None
    try:
        return work(item.image)
    except NotAPicture:
        if item.in_folder:
            return None
        raise


def _could_be_image(path: str) -> bool:
    try:
        return could_be_image(os.path.basename(path), storage.read_head(path, HEAD_BYTES)[0])
    except OSError as error:
        raise UnreadableImage(f"it cannot be read: {error.strerror}") from None
