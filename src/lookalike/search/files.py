"""From indexed files to hits: those that are unchanged, with RAW files and clips folded into their stills."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..catalogue import Catalogue, File
from ..disk import is_within
from ..images import is_raw_name
from ..indexing.freshness import Freshness, freshness
from ..indexing.roots import is_offline
from ..metadata.companions import is_clip_name, is_clip_of, is_developed_name, shot_name, shot_stems
from ..storage import key_of
from .results import Hit


@dataclass
class FileResolver:
    """Makes hits of files, and leaves out those that were deleted or changed since they were indexed."""

    catalogue: Catalogue
    allowed: np.ndarray | None = None
    """By file id."""
    _shown: set[int] = field(default_factory=set)

    @cached_property
    def offline_roots(self) -> list[str]:
        return [path for path, root in self.catalogue.files.roots().items() if is_offline(path, root)]

    def is_offline(self, file: File) -> bool | None:
        """None for a file that has been deleted or changed since it was indexed."""
        if key_of(file.path) is not None:  # Only the index changes it, and this snapshot has it.
            return False
        state = freshness(file)
        if state is Freshness.UNCHANGED:
            return False
        if state is Freshness.MISSING:
            return is_within(file.path, *self.offline_roots) or None
        return True if state is Freshness.UNREACHABLE else None

    def bare_hit(self, file: File, offline: bool) -> Hit:
        return Hit(file.path, 0.0, {}, file.id, offline, content=self.catalogue.fields.token_of(file.content))

    def _admits(self, file: File) -> bool:
        return self.allowed is None or bool(self.allowed[file.id])

    def hits(self, files: Iterable[File]) -> Iterator[Hit]:
        """A hit, without score or metadata, for each file that is not shown already."""
        for file in files:
            if file.id in self._shown or not self._admits(file) or (offline := self.is_offline(file)) is None:
                continue
            self._shown.add(file.id)
            hit = self.bare_hit(file, offline)
            if hit.key is None and (is_developed_name(file.path) or may_have_a_still(file)):
                self._fold(hit, file)
            yield hit

    def slice_hits(self, files: Iterable[File]) -> list[Hit]:
        """As `hits`, but also for a file that is shown already, as it may be for another of its slices."""
        return list(FileResolver(self.catalogue, self.allowed).hits(files))

    def _fold(self, hit: Hit, file: File) -> None:
        """A JPEG or HEIC stands for the RAW file and the Live Photo's clip that have its name."""
        others = self.catalogue.files.with_stems(shot_stems(file.path))
        others = [other for other in others if shot_name(other.path) == shot_name(file.path)]
        others = [other for other in others if other.id not in self._shown and self._admits(other)]
        if not others:
            return
        still: File | None = file
        if not is_developed_name(file.path):
            still = self._take(
                other for other in others if is_developed_name(other.path) and self._serves(file, other)
            )
        if still is None:
            return
        parts = [part for part in (file, *others) if self._serves(part, still)]
        raw = self._take(part for part in parts if is_raw_name(part.path))
        clip = self._take(part for part in parts if not is_raw_name(part.path))
        hit.path, hit.id, hit.content = still.path, still.id, self.catalogue.fields.token_of(still.content)
        hit.raw, hit.clip = raw.path if raw else None, clip.path if clip else None

    def _serves(self, part: File, still: File) -> bool:
        if not is_clip_name(part.path):
            return is_raw_name(part.path)
        return is_clip_of(*(self.catalogue.files.own_metadata(each.content) for each in (part, still)))

    def _take(self, files: Iterable[File]) -> File | None:
        """The first that is still there, which then counts as shown."""
        file = next((file for file in files if self.is_offline(file) is not None), None)
        if file:
            self._shown.add(file.id)
        return file

    def with_metadata(self, hits: list[Hit]) -> list[Hit]:
        metadata = self.catalogue.fields.metadata(hit.id for hit in hits)
        for hit in hits:
            hit.metadata = metadata.get(hit.id, {})
        return hits


def may_have_a_still(file: File) -> bool:
    return key_of(file.path) is None and (is_raw_name(file.path) or is_clip_name(file.path))
