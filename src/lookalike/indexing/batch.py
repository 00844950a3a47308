"""The one batch function: read, hash, decode and describe. Local workers and Ray both run it."""

import os
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..catalogue.files import stamp_of
from ..descriptors import Descriptor
from ..disk import digest_of
from ..errors import LookalikeError, UnreadableImage
from ..images import HEAD_BYTES, MAX_FILE_BYTES, Decoded, NotAPicture, could_be_image, decode, decode_frames

_READ_ATTEMPTS = 3
_ENCODER_BATCH = 8


class Task(NamedTuple):
    path: str
    wanted: tuple[int, ...]
    """The places, in the run's list of descriptors, of those to compute."""
    frames: tuple[int, ...] | None = None
    """The numbers of the frames to describe. With none listed it is the cover, and by default all that differ."""


Vectors = dict[int, bytes]
"""By the descriptor's place."""


@dataclass
class Outcome:
    """A described file, a skip with its `reason`, or (with neither) a file that is no image at all."""

    path: str
    stamp: str | None = None
    """None when a skip may be passing, so that the next run tries again."""
    digest: bytes | None = None
    size: int = 0
    metadata: dict[str, Any] = field(default_factory=dict)
    frames: dict[int, Vectors] = field(default_factory=dict)
    """By number; the cover is first, if it was asked for."""
    failures: dict[int, str] = field(default_factory=dict)
    """Why a descriptor gave no vector, by its place."""
    reason: str | None = None
    warning: str | None = None
    """Why some of its frames cannot be searched."""


def read_file(path: str) -> tuple[Outcome, bytes | None]:
    """The file's identity and bytes, as they were at one moment; or why it is not to be decoded."""
    try:
        for _ in range(_READ_ATTEMPTS):
            with open(path, "rb", buffering=0) as file:
                status = os.fstat(file.fileno())
                stamp = stamp_of(status)
                if not could_be_image(os.path.basename(path), file.read(HEAD_BYTES)):
                    return Outcome(path, stamp), None
                if status.st_size > MAX_FILE_BYTES:
                    return Outcome(
                        path, stamp, reason=f"larger than the limit of {MAX_FILE_BYTES:,} bytes"
                    ), None
                file.seek(0)
                data = file.readall()
                if stamp_of(os.fstat(file.fileno())) == stamp:
                    return Outcome(path, stamp, digest_of(data), len(data)), data
        return Outcome(path, reason="it kept changing while it was read"), None
    except OSError as error:
        return Outcome(path, reason=f"it cannot be read: {error.strerror}"), None


def describe_batch(
    descriptors: Sequence[Descriptor], tasks: Sequence[Task], still_working: Callable[[], None]
) -> list[Outcome]:
    """The outcomes of the first tasks, in order: as many as a second allows, so that they are stored soon."""
    outcomes, deadline, describer = [], time.monotonic() + 1, _Describer(descriptors)
    for task in tasks:
        outcomes.append(_describe_file(task, describer, still_working))
        if time.monotonic() > deadline:
            break
    describer.flush()
    return outcomes


def _describe_file(task: Task, describer: "_Describer", still_working: Callable[[], None]) -> Outcome:
    outcome, data = read_file(task.path)
    if data is None:
        return outcome
    try:
        for decoded in [decode(data)] if task.frames == () else decode_frames(data, only=task.frames):
            if outcome.frames:
                still_working()
            else:
                outcome.metadata = decoded.metadata
            describer.add(outcome, decoded, task.wanted)
    except NotAPicture:
        return Outcome(task.path, outcome.stamp)
    except UnreadableImage as error:
        if not outcome.frames:
            return Outcome(task.path, outcome.stamp, reason=str(error))
        outcome.warning = str(error)
    return outcome


class _Describer:
    """Runs plain descriptors at once, while the picture is in the cache, and networks on a batch of pictures."""

    def __init__(self, descriptors: Sequence[Descriptor]) -> None:
        self._descriptors = descriptors
        self._batch: list[tuple[Outcome, Vectors, np.ndarray]] = []
        self._networks: list[int] = []

    def add(self, outcome: Outcome, decoded: Decoded, wanted: Sequence[int]) -> None:
        vectors = outcome.frames[decoded.frame] = {}
        networks = [place for place in wanted if self._descriptors[place].batched]
        planes: dict[Hashable, Any] = {}
        for place in wanted:
            if place not in networks:
                try:
                    vectors[place] = self._descriptors[place](decoded.pixels, planes).tobytes()
                except LookalikeError as error:
                    outcome.failures[place] = str(error)
        if networks:
            if networks != self._networks or len(self._batch) == _ENCODER_BATCH:
                self.flush()
            self._networks = networks
            self._batch.append((outcome, vectors, decoded.pixels))

    def flush(self) -> None:
        batch, self._batch = self._batch, []
        pictures, memo = tuple(pixels for _, _, pixels in batch), dict[Hashable, Any]()
        for place in self._networks if batch else []:
            try:
                rows = self._descriptors[place].batch(pictures, memo)
            except LookalikeError as error:
                for outcome, _, _ in batch:
                    outcome.failures[place] = str(error)
                continue
            for (_, vectors, _), row in zip(batch, rows, strict=True):
                vectors[place] = row.tobytes()
