"""The one batch function: read, hash, decode and describe. Local workers and Ray both run it."""

import os
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..catalogue.ocr import Lines
from ..descriptors import Descriptor
from ..disk import digest_of
from ..errors import LookalikeError, UnreadableImage
from ..images import (
    HEAD_BYTES,
    MAX_FILE_BYTES,
    MAX_STREAMED_BYTES,
    NEEDS_VIDEO_EXTRA,
    NEUTRAL,
    Content,
    Decoded,
    NotAPicture,
    Slice,
    can_read_video,
    could_be_image,
    decode,
    decode_frames,
    is_streamed,
    is_video,
)
from ..images.video.containers import lacks_video
from ..storage import patiently, read_each, same_size_and_time, stamp_at, storage_for
from .miniature import miniature_of

_READ_ATTEMPTS = 3
_ENCODER_BATCH = 8
_CHANGING = "it kept changing while it was read"


class Task(NamedTuple):
    path: str
    wanted: tuple[int, ...]
    """The places, in the run's list of descriptors, of those to compute."""
    frames: tuple[int, ...] | None = None
    """The numbers of the frames to describe. With none listed it is the cover, and by default all that differ."""
    miniature: bool = False
    """Whether to make one, if the file has a single frame."""
    ocr: bool = False
    """Whether to read the words in the listed frames, in place of describing them."""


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
    slices: dict[int, Slice] = field(default_factory=dict)
    times: dict[int, float] = field(default_factory=dict)
    """Both by number, for the frames that have one."""
    failures: dict[int, str] = field(default_factory=dict)
    """Why a descriptor gave no vector, by its place."""
    reason: str | None = None
    warning: str | None = None
    """Why some of its frames cannot be searched."""
    miniature: bytes | None = None
    pages: dict[int, Lines] = field(default_factory=dict)
    """The words that were read, by the frame's number."""


def read_file(
    path: str, on_read: Callable[[], None] | None = None, *, to_decode: bool = False
) -> tuple[Outcome, Content | None]:
    """A file's stamp, digest and content, all of one moment; or the reason to skip it.

    A video that is wanted only `to_decode` is not even hashed without the extra.
    """
    try:
        storage = storage_for(path)
        for _ in range(_READ_ATTEMPTS):
            with storage.open(path) as file:
                status, head = storage.fstat(file), file.read(HEAD_BYTES)
                stamp = status.stamp
                if not could_be_image(os.path.basename(path), head):
                    return Outcome(path, stamp), None
                limit = MAX_STREAMED_BYTES if (streamed := is_streamed(head)) else MAX_FILE_BYTES
                if streamed and lacks_video(file):
                    return Outcome(path, stamp), None
                if streamed and to_decode and is_video(head) and not can_read_video():
                    return Outcome(path, stamp, reason=NEEDS_VIDEO_EXTRA), None
                if status.size > limit:
                    return Outcome(path, stamp, reason=f"larger than the limit of {limit:,} bytes"), None
                file.seek(0)
                data = path if streamed else file.read()
                digest = digest_of(data if isinstance(data, bytes) else file, on_read)
                if storage.fstat(file).stamp == stamp:
                    return Outcome(path, stamp, digest, status.size), data
        return Outcome(path, reason=_CHANGING), None
    except OSError as error:
        return Outcome(path, reason=f"it cannot be read: {error.strerror}"), None


def describe_batch(
    descriptors: Sequence[Descriptor], tasks: Sequence[Task], still_working: Callable[[], None]
) -> list[Outcome]:
    """The outcomes of the first tasks, in order: as many as a second allows, so that they are stored soon."""
    outcomes, deadline, describer = [], time.monotonic() + 1, _Describer(descriptors)
    read = partial(read_file, on_read=still_working, to_decode=True)
    with patiently():
        for task, (outcome, data) in zip(tasks, read_each(read, [task.path for task in tasks]), strict=True):
            outcomes.append(_describe_file(task, outcome, data, describer, still_working))
            if time.monotonic() > deadline:
                break
    describer.flush()
    return outcomes


def describe_content(
    descriptors: Sequence[Descriptor], outcome: Outcome, data: Content, task: Task
) -> Outcome:
    """The outcome of one file that has been read."""
    describer = _Describer(descriptors)
    described = _describe_content(outcome, data, task, describer, lambda: None)
    describer.flush()
    return described


def _describe_file(
    task: Task,
    outcome: Outcome,
    data: Content | None,
    describer: "_Describer",
    still_working: Callable[[], None],
) -> Outcome:
    if data is None:
        return outcome
    described = _describe_content(outcome, data, task, describer, still_working)
    if isinstance(data, str) and not same_size_and_time(stamp_at(task.path), outcome.stamp or ""):
        return Outcome(task.path, reason=_CHANGING)
    return described


def _describe_content(
    outcome: Outcome, data: Content, task: Task, describer: "_Describer", still_working: Callable[[], None]
) -> Outcome:
    try:
        if task.ocr:
            from .ocr import read_pages

            outcome.pages = read_pages(data, task.frames or (), still_working)
            return outcome
        if task.frames == ():
            frames: Iterable[Decoded] = [decode(data, window=NEUTRAL)]
        else:
            frames = decode_frames(data, only=task.frames, window=NEUTRAL, on_read=still_working)
        for decoded in frames:
            if outcome.frames:
                still_working()
            else:
                outcome.metadata = decoded.metadata
                if task.miniature and "frames" not in decoded.metadata and decoded.time is None:
                    outcome.miniature = miniature_of(decoded.pixels)
            if decoded.slice:
                outcome.slices[decoded.frame] = decoded.slice.showing(decoded.pixels)
            if decoded.time is not None:
                outcome.times[decoded.frame] = decoded.time
            # Which slices need the networks is known only once their whole series has been read.
            describer.add(
                outcome, decoded, task.wanted, with_networks=not decoded.slice or task.frames is not None
            )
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

    def add(self, outcome: Outcome, decoded: Decoded, wanted: Sequence[int], with_networks: bool) -> None:
        vectors = outcome.frames[decoded.frame] = {}
        networks = [place for place in wanted if self._descriptors[place].network]
        planes: dict[Hashable, Any] = {}
        for place in wanted:
            if place not in networks:
                try:
                    vectors[place] = self._descriptors[place](decoded.pixels, planes).tobytes()
                except LookalikeError as error:
                    outcome.failures[place] = str(error)
        if networks and with_networks:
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
