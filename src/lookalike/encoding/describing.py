"""The descriptors' vectors of many pictures, in order, on all cores."""

import itertools
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from ..cores import available_cores, in_order
from ..descriptors import Descriptor
from ..errors import LookalikeError, UnreadableImage
from ..images import NEUTRAL, decode, detached
from ..indexing.batch import Outcome, Task
from ..indexing.device_pool import DevicePool, device_slots
from ..indexing.pool import LocalPool
from ..search.threads import one_blas_thread

_WORKERS_ABOVE = 1024
"""Threads start at once, but a third of a small picture's work holds the GIL. So more files go to processes."""
_TORCH_WORKERS_ABOVE = 64
"""Those also hand torch its pictures in batches."""

Described = list[np.ndarray]
"""One picture's vector of each descriptor."""


class Picture(NamedTuple):
    place: int
    source: Any

    @property
    def is_file(self) -> bool:
        return isinstance(self.source, str | os.PathLike)

    def __str__(self) -> str:
        return f"Picture {self.place}" + (f" ({os.fsdecode(self.source)})" if self.is_file else "")


def numbered(sources: Iterable[Any]) -> Iterator[Picture]:
    return itertools.starmap(Picture, enumerate(sources))


def describe_all(descriptors: Sequence[Descriptor], pictures: Iterator[Picture]) -> Iterator[Described]:
    """Only a few pictures are in memory at once."""
    files = []
    for picture in pictures:
        if not picture.is_file:
            pictures = itertools.chain([picture], pictures)
            break
        files.append(picture)
    if len(files) > (_TORCH_WORKERS_ABOVE if device_slots(descriptors, None) else _WORKERS_ABOVE):
        yield from _on_workers(descriptors, files)
        files = []
    ready = map(_detached, itertools.chain(files, pictures))
    with one_blas_thread:
        for _, future in in_order(lambda picture: describe(descriptors, picture), ready):
            yield future.result()


def _detached(picture: Picture) -> Picture:
    try:
        return Picture(picture.place, detached(picture.source))
    except UnreadableImage as error:
        raise type(error)(f"{picture}: {error}") from None


def describe(descriptors: Sequence[Descriptor], picture: Picture) -> Described:
    try:
        pixels, planes = decode(picture.source, window=NEUTRAL).pixels, dict[Hashable, Any]()
        return [descriptor(pixels, planes) for descriptor in descriptors]
    except LookalikeError as error:
        raise type(error)(f"{picture}: {error}") from None


def _on_workers(descriptors: Sequence[Descriptor], files: list[Picture]) -> Iterator[Described]:
    cores, wanted = available_cores(), tuple(range(len(descriptors)))
    on_torch = device_slots(descriptors, None)
    pool = DevicePool(descriptors, cores, None) if on_torch else LocalPool(descriptors, cores)
    tasks = (Task(os.fsdecode(file.source), wanted, frames=()) for file in files)
    outcomes = itertools.chain.from_iterable(pool.run(tasks, len(files)))
    early = defaultdict[str, list[Outcome]](list)
    with closing(pool):
        for file in files:
            path = os.fsdecode(file.source)
            while path not in early:
                outcome = next(outcomes)
                early[outcome.path].append(outcome)
            outcome = early[path].pop()
            if not early[path]:
                del early[path]
            yield _vectors_in(outcome, descriptors, file)


def _vectors_in(outcome: Outcome, descriptors: Sequence[Descriptor], file: Picture) -> Described:
    if not outcome.frames:
        raise UnreadableImage(f"{file}: {outcome.reason or 'it is not an image in a known format'}")
    for failure in outcome.failures.values():
        raise LookalikeError(f"{file}: {failure}")
    (vectors,) = outcome.frames.values()
    return [np.frombuffer(vectors[place], each.dtype) for place, each in enumerate(descriptors)]
