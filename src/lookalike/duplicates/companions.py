"""The files that belong with a picture by name: sidecars, a RAW partner, a Live Photo's clip."""

import os
from collections import defaultdict
from collections.abc import Container
from pathlib import Path

from ..catalogue.fields import folded
from ..disk import same_bytes
from ..images import could_be_image, is_raw_name, is_video_name
from ..images.holdings import Holdings, sidecar_holdings


class Companions:
    """Lists each folder once. The videos and volumes in `independent` are nobody's companions."""

    def __init__(self, independent: Container[str] = ()) -> None:
        self.independent = independent
        self._folders: dict[str, dict[str, list[str]]] = {}
        self._in_sidecars: dict[str, Holdings] = {}

    def in_sidecars(self, path: str) -> Holdings:
        """What a file's XMP sidecars held when this was first asked."""
        if path not in self._in_sidecars:
            folder, name = os.path.split(path)
            wanted = {folded(f"{stem}.xmp") for stem in (name, os.path.splitext(name)[0])}
            holdings: Holdings = {}
            for other in self._by_first_part(folder).get(_first_part(name), []):
                if folded(other) in wanted and os.path.isfile(sidecar := os.path.join(folder, other)):
                    holdings |= sidecar_holdings(_content(sidecar))
            self._in_sidecars[path] = holdings
        return self._in_sidecars[path]

    def of(self, path: str, gone: Container[str] = ()) -> dict[str, str]:
        """The files that would be orphaned without `path`, by what follows its stem in their names.

        `a.jpg.xmp` is that picture's alone. `a.xmp`, `a.mov` and `a.cr2` also serve an `a.heic`, so while one of
        those stays they are not orphaned. The files in `gone` count as moved away.
        """
        folder, name = os.path.split(path)
        stem, ending = map(folded, split_name(name))
        own, shared, served = {}, {}, False
        for other in self._by_first_part(folder).get(_first_part(name), []):
            beside, rest = os.path.join(folder, other), folded(other).removeprefix(stem)
            if other == name or not rest.startswith(".") or beside in gone or not os.path.isfile(beside):
                continue
            is_picture = beside in self.independent or (
                could_be_image(other, b"") and not is_video_name(other)
            )
            are_partners = is_raw_name(other) != is_raw_name(name) and not any(
                each in self.independent for each in (path, beside)
            )
            if rest.startswith(f"{ending}.") and not is_picture:
                own[".*" + rest.removeprefix(ending)] = beside
            elif rest != folded(split_name(other)[1]):
                continue
            elif is_picture and not are_partners:
                served = True
            else:
                shared[rest] = beside
        return own if served else own | shared

    def unmatched(self, path: str, kept: str, gone: Container[str] = ()) -> str | None:
        """A companion of `path` that holds something of its own: `kept` has none with the same bytes.

        An XMP sidecar is none such, as a copy is spare only if the kept file has what that says.
        """
        folder, name = os.path.split(kept)
        beside_kept = [
            os.path.join(folder, each) for each in self._by_first_part(folder).get(_first_part(name), [])
        ]
        companions = self.of(path, gone)
        twins = [
            each
            for each in beside_kept
            if each != kept and each not in gone and each not in companions.values()
        ]
        for ending, companion in companions.items():
            if not ending.endswith(".xmp") and not any(_same(companion, twin) for twin in twins):
                return companion
        return None

    def _by_first_part(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._folders:
            names = defaultdict(list)
            for name in sorted(os.listdir(folder)):
                names[_first_part(name)].append(name)
            self._folders[folder] = names
        return self._folders[folder]


def split_name(name: str) -> tuple[str, str]:
    """The stem and the extension, of which `.nii.gz` is one."""
    return (name[:-7], name[-7:]) if name.lower().endswith(".nii.gz") else os.path.splitext(name)


def _content(path: str) -> bytes:
    """A file that cannot be read equals only itself."""
    try:
        with open(path, "rb") as file:
            return file.read(2**24)
    except OSError:
        return os.fsencode(path)


def _first_part(name: str) -> str:
    return folded(name).partition(".")[0]


def _same(first: str, second: str) -> bool:
    try:
        return os.path.isfile(second) and same_bytes(Path(first), Path(second))
    except OSError:
        return False
