"""A run's containers. One that is as an earlier run left it is not listed again, as that may read all of it."""

import os
from collections.abc import Callable, Collection, Iterable
from functools import partial

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.containers import faults_if_read, set_read
from ..catalogue.files import State
from ..images import NEEDS_VIDEO_EXTRA
from ..storage import Container, Listing, version_of
from .member_fields import MemberFields
from .report import Skip


class Containers:
    def __init__(self, catalogue: Catalogue, settings: str, is_ready: Callable[[str], bool]) -> None:
        """`settings` is all else that decides what a run makes of a container."""
        self._catalogue, self._settings, self._is_ready = catalogue, settings, is_ready
        self.fields = MemberFields(catalogue)
        self.unlisted: list[np.ndarray] = []
        """The ids of the files in the containers that were not listed, which stay as they are."""
        self.unchanged = 0
        self._listed: dict[str, str] = {}

    def list(self, container: Container, folder: str, only: Collection[str] | None) -> Listing:
        """What the walk has to look at for `folder`, which is the container or lies in it."""
        asked = "\n".join([container.source.stamp, self._settings, *sorted(only or ())])
        shown = self._catalogue.files.ids_within(folder, State.SHOWN)
        faults = faults_if_read(self._catalogue.database, folder, _state(asked, len(shown)))
        if faults is None and self._is_ready(container.path):
            listing = container.list(partial(self.fields.note, container))
            self._listed[folder] = asked
            return listing
        self.unlisted.append(shown)
        self.unchanged += len(shown) if only is None else min(len(only), len(shown))
        return Listing(faults=faults or {})

    def remember(self, skipped: Iterable[Skip], unfinished: Iterable[str]) -> None:
        """At the end of a run, while `writing`. A container with an `unfinished` file will be listed again."""
        faults: dict[str | None, dict[str, str]] = {folder: {} for folder in (*self._listed, None)}
        again = set(map(self._folder_of, unfinished))
        for skip in skipped:
            faults[self._folder_of(skip.path)][skip.path] = skip.reason
        for folder, asked in self._listed.items():
            if folder not in again and NEEDS_VIDEO_EXTRA not in faults[folder].values():
                shown = len(self._catalogue.files.ids_within(folder, State.SHOWN))
                set_read(self._catalogue.database, folder, _state(asked, shown), faults[folder])

    def _folder_of(self, path: str) -> str | None:
        while path not in self._listed:
            if path == (path := os.path.dirname(path)):
                return None
        return path


def _state(asked: str, shown: int) -> str:
    """The count changes when members are removed from the index, or were missing for a while."""
    return f"{version_of(asked)} {shown}"
