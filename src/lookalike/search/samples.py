"""Sampling the pictures of a query that is a folder, a file of several frames or a series."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from .. import storage
from ..catalogue.lookups import Lookups
from ..disk import digest_of
from ..errors import UnreadableImage
from ..images import (
    HEAD_BYTES,
    NEUTRAL,
    Decoded,
    NotAPicture,
    could_be_image,
    decode_frames,
    is_flat,
    series_number,
)
from ..indexing.walk import files_beneath
from .examples import Example
from .query import ImageSet, Query

Item = TypeVar("Item")

SAMPLED = 24
"""Each of them is searched with, so a query of any length costs no more than this many."""
_MAX_TRIED = 20 * SAMPLED
_PAGE = 512


@dataclass
class Sample:
    """The examples that are drawn from one of a query's images."""

    examples: list[Example]
    contents: set[int]
    """All of its contents that are indexed, sampled or not."""
    ancillary: bool = False
    """Whether it holds nothing but scouts, reports and blanks."""
    is_scan: bool = False
    notes: list[str] = field(default_factory=list)
    scenes: int = 0
    """For one video, how many of its frames are kept."""


def is_folder(image: Any) -> bool:
    """Or a set, which is matched as one is."""
    return isinstance(image, ImageSet) or (isinstance(image, str | os.PathLike) and storage.is_dir(image))


class Sampler:
    def __init__(self, catalogue: Lookups, usable: np.ndarray | None) -> None:
        """`usable` says, by frame id, what the method has vectors for."""
        self._catalogue, self._usable = catalogue, usable

    def of_images(self, images: Sequence[Any], whole_first: bool = True) -> list[Sample]:
        """One for each image. The slices of one series are one, as are more images than feedback can weigh."""
        if not whole_first:
            return [self.of_example(Example.of(self._catalogue, images[0]), 1), *self.of_images(images[1:])]
        if len(images) > Query.MAX_EXAMPLES:
            return [self._of_many(images, "The images")]
        samples = [self.of_image(image) for image in images]
        all_scans = len(samples) > 1 and all(each.is_scan for each in samples)
        if all_scans and len({self._series(each.examples[0]) for each in samples}) == 1:
            return [_joined(sorted(samples, key=self._position))]
        return samples

    def of_image(self, image: Any) -> Sample:
        if isinstance(image, ImageSet):
            return self._of_many(image.images, "The images")
        if is_folder(image):
            return self._of_many([image], os.fspath(image))
        return self.of_example(Example.of(self._catalogue, image), SAMPLED)

    def of_example(self, example: Example, limit: int) -> Sample:
        """Up to `limit` of its file's frames, unless it names one."""
        whole = example.number is None and limit > 1
        if example.frame:
            return self._indexed(example, limit if whole else 0)
        decoded = example.decoded
        if whole and "frames" in decoded.metadata:
            return self._decoded(example, limit)
        ancillary = bool(decoded.slice) and _is_ancillary(decoded)
        return Sample(
            [example], {example.content} if example.content else set(), ancillary, bool(decoded.slice)
        )

    def _indexed(self, example: Example, limit: int) -> Sample:
        assert example.content and example.frame
        frames = self._catalogue.frames.by_number(example.content) if limit else {}
        if self._usable is not None:
            frames = {number: frame for number, frame in frames.items() if self._usable[frame]}
        slices = self._catalogue.slices.get(frames.values() or [example.frame])
        idle = {frame for frame, each in slices.items() if each.ancillary}
        numbers = sorted(number for number, frame in frames.items() if frame not in idle) or sorted(frames)
        examples = [example.at_frame(number) for number in evenly(numbers, limit)] or [example]
        scenes = len(frames) if not slices and self._catalogue.frames.times(np.array([example.frame])) else 0
        return Sample(examples, {example.content}, examples[0].frame in idle, bool(slices), scenes=scenes)

    def _decoded(self, example: Example, limit: int) -> Sample:
        """Sample a file that is not indexed. It is decoded twice, so that only the chosen frames are held."""
        assert example.origin
        data, idle, notes = example.origin.fetch(), dict[int, bool](), []
        try:
            for decoded in decode_frames(data, window=NEUTRAL):
                idle[decoded.frame] = _is_ancillary(decoded)
        except UnreadableImage as error:
            if not idle:
                raise UnreadableImage(f"{example.origin.name}: {error}") from None
            notes.append(f"Part of {example.origin.name} is left out: {error}")
        numbers = evenly(sorted(number for number in idle if not idle[number]) or sorted(idle), limit)
        chosen = sorted(decode_frames(data, only=numbers, window=NEUTRAL), key=lambda each: each.frame)
        examples = [example.at_frame(each.frame, each) for each in chosen]
        scenes = len(idle) if chosen[0].time is not None and not chosen[0].slice else 0
        return Sample(examples, set(), all(idle.values()), bool(chosen[0].slice), notes, scenes)

    def _of_many(self, images: Sequence[Any], name: str) -> Sample:
        """Files are drawn by a hash of their first bytes: no name reaches the choice, and few need be read."""
        failures: dict[str, str] = {}
        paths = [storage.resolve(each) for each in images if isinstance(each, str | os.PathLike)]
        files = list(dict.fromkeys(self._files(paths, failures)))
        others = [each for each in images if not isinstance(each, str | os.PathLike)]
        # Spread over all of them first, as the drawing stops once it has enough.
        places = dict.fromkeys([*evenly(range(len(others)), SAMPLED), *range(len(others))])
        drawn = [*_drawn(files, set(paths), failures), *(others[place] for place in places)]
        limit, samples = min(SAMPLED, 2 + 2 * SAMPLED // max(1, len(drawn))), list[Sample]()
        for image in drawn[:_MAX_TRIED]:
            try:
                sample = self.of_example(Example.of(self._catalogue, image), limit)
                if not sample.is_scan and len(sample.examples) == 1:
                    sample.ancillary = is_flat(sample.examples[0].pixels)
            except NotAPicture:
                continue
            except UnreadableImage as error:
                name_given = image if isinstance(image, str) else "an image"
                failures[name_given] = str(error).removeprefix(f"{name_given}: ")
                continue
            samples.append(sample)
            if sum(not each.ancillary for each in samples) == SAMPLED:
                break
        skips = [f"Skipped {path}: {reason}" for path, reason in sorted(failures.items())]
        if not samples:
            raise UnreadableImage(" ".join([f"{name}: there is no picture to search with.", *skips[:1]]))
        whole = _joined(sorted(samples, key=self._position))
        for start in range(0, len(files), _PAGE):
            known = self._catalogue.files.by_paths(files[start : start + _PAGE]).values()
            whole.contents |= {file.content for file in known}
        whole.notes += skips
        return whole

    def _files(self, paths: list[str], failures: dict[str, str]) -> Iterator[str]:
        for path in paths:
            if storage.is_dir(path):
                files, failed = files_beneath(path, self._catalogue.folder)
                failures |= failed
                yield from files
            else:
                yield path

    def _series(self, example: Example) -> int:
        metadata = (
            self._catalogue.files.own_metadata(example.content)
            if example.content
            else example.decoded.metadata
        )
        return series_number(metadata, b"%d" % id(example))

    def _position(self, sample: Sample) -> float:
        first = sample.examples[0]
        if not sample.is_scan:
            return 0
        place = (
            self._catalogue.slices.get([first.frame]).get(first.frame) if first.frame else first.decoded.slice
        )
        return (place and place.position) or 0


def _drawn(files: Iterable[str], named: set[str], failures: dict[str, str]) -> list[str]:
    """The files that could be pictures, ordered by a hash of their size and first bytes."""
    lots = {}
    for path in files:
        try:
            head, size = storage.read_head(path, HEAD_BYTES)
            if path in named or could_be_image(os.path.basename(path), head):
                lots[path] = digest_of(b"%d %b" % (size, head))
        except OSError as error:
            failures[path] = f"it cannot be read: {error.strerror}"
    return sorted(lots, key=lots.__getitem__)


def _is_ancillary(decoded: Decoded) -> bool:
    return decoded.slice.showing(decoded.pixels).ancillary if decoded.slice else is_flat(decoded.pixels)


def _joined(samples: list[Sample]) -> Sample:
    telling = [each for each in samples if not each.ancillary]
    examples = evenly([example for each in telling or samples for example in each.examples], SAMPLED)
    return Sample(
        examples,
        set().union(*(each.contents for each in samples)),
        not telling,
        all(each.is_scan for each in samples),
        [note for each in samples for note in each.notes],
    )


def evenly(items: Sequence[Item], count: int) -> list[Item]:
    """All of them, or the middles of `count` equal parts."""
    return list(items) if len(items) <= count else stretched(items, count)


def stretched(items: Sequence[Item], count: int) -> list[Item]:
    return [items[(2 * part + 1) * len(items) // (2 * count)] for part in range(count)]
