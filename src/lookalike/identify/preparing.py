"""Bringing the references and the inverted index up to date with the catalogue."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..catalogue import Catalogue, File, inverted, verdicts
from ..catalogue.files import READER_VERSION
from ..catalogue.inverted import Segment
from ..catalogue.verdicts import Verdicts
from ..cores import in_order
from ..errors import LookalikeError, UnreadableImage
from ..images import NEUTRAL, decode_frames
from ..progress import Progress
from ..search.pixels import bytes_of, locations
from ..storage import reading_order
from . import segments
from .references import SIDE, VERSION, Reference

_STEP = "Preparing"
_SEGMENT, _SAVED_TOGETHER = 4096, 64
_GROWTH = 8
"""Segments are merged until each is so many times as large as all smaller ones, so that a photo probes few."""


class Prepared(NamedTuple):
    segments: list[Segment]
    unread: int
    """How many shown frames they lack."""


def references_of(catalogue: Catalogue, frames: np.ndarray) -> dict[int, Reference]:
    """By frame id. One that is no longer kept is made again."""
    return {frame: reference for frame, _, reference in _references(catalogue, frames)}


def prepare(catalogue: Catalogue, progress: Progress) -> Prepared:
    """A run that is stopped keeps its work. Nobody waits for another's run unless something is lacking."""
    found = _open(catalogue)
    if len(_lacking(catalogue, found)):
        try:
            with inverted.writers_lock(catalogue.folder):
                found = _complete(catalogue, progress)
        except OSError as error:
            raise LookalikeError(
                f"Cannot write the index at {catalogue.folder}: {error.strerror or error}."
            ) from error
    return Prepared(found, len(_lacking(catalogue, found)))


def _open(catalogue: Catalogue) -> list[Segment]:
    """The largest first. They stay mapped for as long as the catalogue does not change."""
    paths = [path for path in inverted.paths(catalogue.folder) if path.name.startswith(f"{VERSION}-")]
    mapped = catalogue.database.remember("segments", dict[Path, Segment])
    found = {path: segment for path in paths if (segment := mapped.get(path) or inverted.read(path))}
    catalogue.database.remembered()["segments"] = found
    return sorted(found.values(), key=lambda segment: -len(segment.frames))


def _lacking(catalogue: Catalogue, found: Sequence[Segment]) -> np.ndarray:
    wanted, tiebreaks = catalogue.shown_frames().copy(), catalogue.frames.tiebreaks()
    for segment in found:
        frames, own = segment.frames[segment.frames[:, 0].astype(np.uint64) < len(wanted)].T
        wanted[frames[tiebreaks[frames] == own]] = False
    return np.flatnonzero(wanted)


def _complete(catalogue: Catalogue, progress: Progress) -> list[Segment]:
    index, found = catalogue.folder, _open(catalogue)
    inverted.clear(index, keeping=found)
    lacking, tiebreaks, done = _lacking(catalogue, found), catalogue.frames.tiebreaks(), 0
    digests: dict[int, bytes] = {}
    try:
        for start in range(0, len(lacking), _SEGMENT):
            postings = {}
            for frame, file, reference in _references(catalogue, lacking[start : start + _SEGMENT]):
                postings[frame], digests[frame], done = (
                    segments.postings_of(frame, reference),
                    file.digest,
                    done + 1,
                )
                progress(_STEP, done, len(lacking))
            if postings:
                frames = np.array(list(postings))
                segments.write(
                    index, np.c_[frames, tiebreaks[frames]], [np.concatenate(list(postings.values()))]
                )
        _merge(catalogue)
    finally:
        if digests:
            _forget_dropped(catalogue, digests)
    return _open(catalogue)


def _merge(catalogue: Catalogue) -> None:
    merged = _open(catalogue)
    while merged and len(merged[0].frames) >= _GROWTH * sum(len(each.frames) for each in merged[1:]):
        del merged[0]
    if merged:
        frames = np.concatenate([each.frames for each in merged])
        segments.write(catalogue.folder, frames[frames[:, 0] > 0], [each.postings for each in merged])
        for each in merged:
            each.path.unlink(missing_ok=True)


def _forget_dropped(snapshot: Catalogue, digests: dict[int, bytes]) -> None:
    """What was deleted since the snapshot may have been written again after it was erased."""
    with closing(Catalogue(snapshot.folder)) as now:
        dropped = now.frames.dropped()
    inverted.forget(snapshot.folder, dropped)
    verdicts.forget(snapshot.folder, [digests[frame] for frame in dropped.tolist() if frame in digests])


def _references(catalogue: Catalogue, frames: np.ndarray) -> Iterator[tuple[int, File, Reference]]:
    """For those of the frames that were described before or can be read now."""
    where = {frame: places for frame, places in locations(catalogue, frames).items() if places}
    keys = {
        frame: (places[0][0].digest, f"reference {places[0][1]}".encode()) for frame, places in where.items()
    }
    with closing(Verdicts(catalogue.folder, f"identify {VERSION} {READER_VERSION}")) as store:
        kept, wanted = store.load(list(keys.values())), dict[tuple[File, ...], dict[int | None, int]]()
        for frame, places in where.items():
            if keys[frame] in kept:
                yield frame, places[0][0], Reference.from_bytes(kept[keys[frame]])
            else:
                wanted.setdefault(tuple(file for file, _ in places), {})[places[0][1]] = frame
        order = sorted(wanted, key=lambda files: reading_order(files[0].path))
        results, fresh = in_order(lambda files: _described(files, list(wanted[files])), order), {}
        for done, (files, future) in enumerate(results, 1):
            for number, reference in future.result().items():
                fresh[keys[wanted[files][number]]] = reference.to_bytes()
                yield wanted[files][number], files[0], reference
            if len(fresh) >= _SAVED_TOGETHER or done == len(order):
                store.save(fresh)
                fresh = {}


def _described(files: Sequence[File], numbers: list[int | None]) -> dict[int | None, Reference]:
    """From the first of these copies that can be read. The number of a file's only frame is None."""
    found: dict[int | None, Reference] = {}
    only = [number for number in numbers if number is not None] or None
    for file in files:
        with suppress(UnreadableImage, OSError):
            for decoded in decode_frames(bytes_of(file), SIDE, only=only, window=NEUTRAL):
                found[decoded.frame if only else None] = Reference.of(decoded.pixels)
                if len(found) == len(numbers):
                    return found
    return found
