"""From photos to the pictures that they show: candidates, their verification, and one winner for each place."""

import logging
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..images import NEUTRAL, decode
from ..indexing.report import Skip
from ..matching.transforms import Match, outline
from ..progress import Progress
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


def identify(catalogue: Catalogue, photos: Sequence[Any], progress: Progress) -> Identifications:
    skipped, notes = list[Skip](), list[str]()
    batch = Batch(catalogue, photos, skipped)
    with one_blas_thread:
        identifier = _Identifier(catalogue, progress)
        if unread := identifier.prepared.unread:
            notes.append(
                f"{unread:,} of the indexed pictures cannot be found, as their files are offline or changed."
            )
            logging.getLogger("lookalike").warning(notes[0])
        found = [
            replace(each, path=name) for name, each in batch.run(identifier.answer, "Identifying", progress)
        ]
    return Identifications(found, skipped, notes)


class _Identifier:
    def __init__(self, catalogue: Catalogue, progress: Progress) -> None:
        self.prepared = prepare(catalogue, progress)
        self._catalogue, self._shown = catalogue, catalogue.shown_frames()
        self._turn = threading.Lock()
        """The threads share the snapshot's connection."""

    def answer(self, image: Any) -> Identification:
        decoded = decode(image, verifying.SIDE, None, NEUTRAL)
        photo, size = Photo(decoded.pixels), [int(decoded.metadata[name]) for name in ("width", "height")]
        proven = sorted(self._proven(photo), key=lambda each: -each[1].correlation)
        present = [(hit, match, corners) for frame, match, corners in proven if (hit := self._hit(frame))]
        sightings = []
        for place in winners([each[1:] for each in present]):
            hit, match, corners = present[place]
            hit.score = round(match.correlation, 3)
            points = [(x, y) for x, y in (corners * size / photo.size).round(1).tolist()]
            sightings.append(Sighting(hit, points, match.inliers, hit.score))
        return Identification("", sightings, size[0], size[1], image)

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
