"""The one batch function: read, hash, decode and describe. Local workers and Ray both run it."""

import os
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..catalogue.files import digest_of, stamp_of
from ..descriptors import Descriptor
from ..errors import LookalikeError, UnreadableImage
from ..images import HEAD_BYTES, MAX_FILE_BYTES, could_be_image, decode

_READ_ATTEMPTS = 3


class Task(NamedTuple):
    path: str
    wanted: tuple[int, ...]
    """The places, in the run's list of descriptors, of those to compute."""


@dataclass
class Outcome:
    """A described picture, a skip with its `reason`, or (with neither) a file that is no image at all."""

    path: str
    stamp: str | None = None
    """None when a skip may be passing, so that the next run tries again."""
    digest: bytes | None = None
    size: int = 0
    metadata: dict[str, Any] = field(default_factory=dict)
    vectors: dict[int, bytes] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    """Why a descriptor gave no vector, by its place."""
    reason: str | None = None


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


def describe_batch(descriptors: Sequence[Descriptor], tasks: Sequence[Task]) -> list[Outcome]:
    """The outcomes of the first tasks, in order: as many as a second allows, so that they are stored soon."""
    outcomes, deadline = [], time.monotonic() + 1
    for task in tasks:
        outcomes.append(_describe(descriptors, task))
        if time.monotonic() > deadline:
            break
    return outcomes


def _describe(descriptors: Sequence[Descriptor], task: Task) -> Outcome:
    outcome, data = read_file(task.path)
    if data is None:
        return outcome
    try:
        decoded = decode(data)
    except UnreadableImage as error:
        return Outcome(task.path, outcome.stamp, reason=str(error))
    outcome.metadata = decoded.metadata
    planes: dict[Hashable, Any] = {}
    for place in task.wanted:
        try:
            outcome.vectors[place] = descriptors[place](decoded.pixels, planes).tobytes()
        except LookalikeError as error:
            outcome.failures[place] = str(error)
    return outcome
