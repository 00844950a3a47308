"""The work that needs a file's content. It runs in worker processes too, so it imports nothing of the index."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from .. import storage
from ..disk import digest_of
from ..errors import UnreadableImage
from ..images import MAX_FILE_BYTES, decode
from ..images.parts import read_embedded
from .compare.edit import Edit
from .compare.fingerprints import Fingerprint, make_fingerprint
from .compare.judge import Miss, Picture, judge
from .compare.storyboards import Storyboard, storyboard_bytes
from .compare.videos import Video, judge_videos

_SHARPNESS_SIDE = 1024

Outcome = bytes | list[bytes]
"""What is to be kept, or the digests of the contents that could not be read."""


class _Gone(Exception):
    """No file holds the content with this digest any more."""


class Content(NamedTuple):
    digest: bytes
    paths: list[str]

    def read(self) -> bytes:
        for path in self.paths:
            with suppress(OSError):
                data = storage.read_bytes(path, MAX_FILE_BYTES)
                if data is not None and digest_of(data) == self.digest:
                    return data
        raise _Gone(self.digest)

    def locate(self, on_read: Callable[[], None]) -> str:
        """A path that still holds it, for a content that is too large to read at once."""
        for path in self.paths:
            with suppress(OSError), storage.open_file(path) as file:
                if digest_of(file, on_read) == self.digest:
                    return path
        raise _Gone(self.digest)


def study(work: Callable[[bytes], bytes], content: Content) -> Outcome:
    try:
        return work(content.read())
    except (_Gone, UnreadableImage, MemoryError):
        return [content.digest]


def storyboard_of(content: Content, on_read: Callable[[], None]) -> Outcome:
    try:
        return storyboard_bytes(content.locate(on_read), on_read)
    except (_Gone, UnreadableImage, MemoryError):
        return [content.digest]


def fingerprint_of(data: bytes) -> bytes:
    return make_fingerprint(data).to_bytes()


def embedded_of(data: bytes) -> bytes:
    return json.dumps(read_embedded(data)).encode()


def sharpness_of(data: bytes) -> bytes:
    """The strength of the edges in their weakest direction, which shake also lowers, over the contrast."""
    grey = cv2.cvtColor(decode(data, _SHARPNESS_SIDE).pixels, cv2.COLOR_RGB2GRAY)
    plane = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1.0)  # or noise would count as detail
    across, down = cv2.Sobel(plane, -1, 1, 0), cv2.Sobel(plane, -1, 0, 1)
    mixed = np.mean(across * down)
    weakest = np.linalg.eigvalsh([[np.mean(across**2), mixed], [mixed, np.mean(down**2)]])[0]
    return json.dumps(float(max(weakest, 0) ** 0.5 * max(plane.shape) / (plane.std() + 1))).encode()


def verdict_on(contents: list[Content], fingerprints: list[Fingerprint]) -> Outcome:
    pictures = map(Picture, fingerprints, [each.read for each in contents])
    return _outcome(partial(judge, *pictures), contents)


def verdict_on_videos(
    contents: list[Content], storyboards: list[Storyboard], on_read: Callable[[], None]
) -> Outcome:
    first, second = map(Video, storyboards, [partial(each.locate, on_read) for each in contents])
    return _outcome(partial(judge_videos, first, second), contents)


def _outcome(decide: Callable[[], Edit | Miss], contents: list[Content]) -> Outcome:
    try:
        verdict = decide()
    except _Gone as gone:
        return list(gone.args)
    except (UnreadableImage, MemoryError):  # a damaged frame, say
        return [each.digest for each in contents]
    return verdict_bytes(verdict)


def verdict_bytes(verdict: Edit | Miss) -> bytes:
    return json.dumps(
        verdict.value if isinstance(verdict, Miss) else verdict, default=np.generic.item
    ).encode()


def parse_verdict(data: bytes) -> Edit | Miss:
    value = json.loads(data)
    return Miss(value) if isinstance(value, str) else Edit(*value)
