"""From ranked contents to the files that a user is shown."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..catalogue import Catalogue, File
from ..catalogue.files import stamp_of
from ..disk import is_within
from ..images import DEVELOPED_EXTENSIONS, is_raw_name
from ..indexing.batch import read_file
from ..indexing.roots import is_offline
from .results import Hit


@dataclass
class Presenter:
    """Looks at the disk for each file about to be shown, so that none is deleted or holds another picture."""

    catalogue: Catalogue
    allowed: np.ndarray | None = None
    """By file id."""
    _shown: set[int] = field(default_factory=set)

    @cached_property
    def _offline_roots(self) -> list[str]:
        return [path for path, root in self.catalogue.files.roots().items() if is_offline(path, root)]

    def is_offline(self, file: File) -> bool | None:
        """None for a file that has been deleted or changed since it was indexed."""
        try:
            stamp = stamp_of(os.stat(file.path))
        except (FileNotFoundError, NotADirectoryError):
            return is_within(file.path, *self._offline_roots) or None
        except OSError:
            return True
        return False if stamp == file.stamp or read_file(file.path)[0].digest == file.digest else None

    def _admits(self, file: File) -> bool:
        return self.allowed is None or bool(self.allowed[file.id])

    def hits(self, files: Iterable[File]) -> Iterator[Hit]:
        """A hit, without score or metadata, for each file that is not shown already."""
        for file in files:
            if file.id in self._shown or not self._admits(file) or (offline := self.is_offline(file)) is None:
                continue
            hit = Hit(file.path, 0.0, {}, file.id, offline)
            if twin := self._twin(file):
                self._shown.add(twin.id)
                if is_raw_name(file.path):
                    hit.path, hit.id, hit.raw = twin.path, twin.id, file.path
                else:
                    hit.raw = twin.path
            self._shown.add(file.id)
            yield hit

    def _twin(self, file: File) -> File | None:
        """The JPEG of a RAW file, or the RAW file of a JPEG."""
        stem, ending = os.path.splitext(file.path)
        raw = is_raw_name(file.path)
        if not raw and ending.lower() not in DEVELOPED_EXTENSIONS:
            return None
        for other in self.catalogue.files.with_stem(stem):
            pairs = other.path.lower().endswith(DEVELOPED_EXTENSIONS) if raw else is_raw_name(other.path)
            if (
                pairs
                and other.id not in self._shown
                and self._admits(other)
                and self.is_offline(other) is not None
            ):
                return other
        return None

    def with_metadata(self, hits: list[Hit]) -> list[Hit]:
        metadata = self.catalogue.fields.metadata(hit.id for hit in hits)
        for hit in hits:
            hit.metadata = metadata.get(hit.id, {})
        return hits
