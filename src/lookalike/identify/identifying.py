"""From photos to the pictures that they show: candidates, their verification, and one winner for each place."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..disk import PathLike
from ..images import NEUTRAL, decode
from ..indexing.report import Skip
from ..matching.transforms import Match, outline
from ..progress import Progress, log_notes
from ..search.batches import Batch
from ..search.files import FileResolver
from ..search.pixels import locations
from ..search.results import Hit
from ..search.threads import one_blas_thread
from . import verifying
from .candidates import find_candidates
from .preparing import prepare, references_of
from .results import Identification, Identifications, Sighting
from .verifying import Photo, examine, is_proof, winners

_PATIENCE = 6
"""After so many candidates in a row have failed, the rest are given up."""


Seen = tuple[Hit, Match, np.ndarray]
"""An indexed picture that a photo shows, with the evidence and its corners."""


def identify(catalogue: Catalogue, photos: Sequence[Any], progress: Progress) -> Identifications:
    identifier = Identifier(catalogue, progress)
    return identify_by(identifier.seen_in, identifier.prepared.unread, catalogue.folder, photos, progress)


@one_blas_thread
def identify_by(
    seen_in: Callable[[Photo], list[Seen]],
    unread: int,
    index: PathLike,
    photos: Sequence[Any],
    progress: Progress,
) -> Identifications:
    skipped, notes = list[Skip](), list[str]()
    if unread:
        notes.append(
            f"{unread:,} of the indexed pictures cannot be found, as their files are offline or changed."
        )
    log_notes(notes)
    answers = Batch(index, photos, skipped).run(partial(_identified, seen_in), "Identifying", progress)
    return Identifications([replace(each, path=name) for name, each in answers], skipped, notes)


def _identified(seen_in: Callable[[Photo], list[Seen]], image: Any) -> Identification:
    decoded = decode(image, verifying.SIDE, None, NEUTRAL)
    photo, size = Photo(decoded.pixels), [int(decoded.metadata[name]) for name in ("width", "height")]
    seen, sightings = sorted(seen_in(photo), key=lambda each: -each[1].correlation), []
    for place in winners([each[1:] for each in seen]):
        hit, match, corners = seen[place]
        hit.score = round(match.correlation, 3)
        points = [(x, y) for x, y in (corners * size / photo.size).round(1).tolist()]
        sightings.append(Sighting(hit, points, match.inliers, hit.score))
    return Identification("", sightings, size[0], size[1], image)


class Identifier:
    def __init__(self, catalogue: Catalogue, progress: Progress) -> None:
        with one_blas_thread:
            self.prepared = prepare(catalogue, progress)
        self._catalogue, self._shown = catalogue, catalogue.shown_frames()
        self._turn = threading.Lock()
        """The threads share the snapshot's connection."""

    def seen_in(self, photo: Photo) -> list[Seen]:
        return [
            (hit, match, corners)
            for frame, match, corners in self._proven(photo)
            if (hit := self._hit(frame))
        ]

    def _proven(self, photo: Photo) -> Iterator[tuple[int, Match, np.ndarray]]:
        """Each frame that the photo shows, with the evidence and its corners."""
        candidates, failures = (
            find_candidates(self.prepared.segments, photo.features, photo.margins, self._shown),
            0,
        )
        for start in range(0, len(candidates), 2 * _PATIENCE):
            some = candidates[start : start + 2 * _PATIENCE]
            with self._turn:
                references = references_of(self._catalogue, np.array([each.frame for each in some]))
            for frame, _, transform in some:
                failures += 1
                match = examine(photo, references[frame], transform) if frame in references else None
                if match and is_proof(match):
                    failures = 0
                    yield frame, match, outline(match.transform, references[frame].size)
                if failures == _PATIENCE:
                    return

    def _hit(self, frame: int) -> Hit | None:
        """The first file that still holds the frame."""
        with self._turn:
            resolver, frames = FileResolver(self._catalogue), np.array([frame])
            for file, number in locations(self._catalogue, frames)[frame]:
                for hit in resolver.with_metadata(list(resolver.hits([file]))):
                    if not hit.clip:
                        hit.frame, hit.time = number, self._catalogue.frames.times(frames).get(frame)
                    return hit
        return None
