"""Copying hits into a folder, each with its RAW file, clip and sidecars, under names that keep them together."""

import itertools
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from .. import storage
from ..catalogue.fields import folded
from ..errors import UnreadableImage
from ..images import could_be_image, decode, is_raw_name
from ..metadata.companions import (
    SIDECAR_EXTENSIONS,
    Companions,
    is_clip_name,
    is_clip_of,
    is_developed_name,
    shot_name,
    split_name,
)


class Copies(list[Path]):
    """The copy of each hit's own file.

    Attributes
    ----------
    companions : list of Path
        The copies of their RAW files, clips and sidecars.
    written : int
        How many of all these files are new. The others were there already, with the same bytes.

    Examples
    --------
    >>> hits = index.search("photos/birds/0.png", k=2)
    >>> hits.copy_to("twice").written, hits.copy_to("twice").written
    (2, 0)
    """

    def __init__(self) -> None:
        super().__init__()
        self.companions, self.written = list[Path](), 0


class Copier:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._companions, self.copies = folder, Companions(), Copies()
        self._names, self._counted = defaultdict[str, set[str]](set), set[Path]()
        for name in os.listdir(folder):
            self._names[_family(name)].add(name)

    def companions_of(self, path: str) -> list[str]:
        """The folder tells, since the index may lack them, and a filter may have left them out."""
        if storage.key_of(path) is not None:
            return []
        clips = (each for each in self._companions.beside(path) if shot_name(each) == shot_name(path))
        return [*filter(_is_clip, clips if is_developed_name(path) else ()), *self._companions.of_shot(path)]

    def copy(self, path: str, companions: Sequence[str]) -> None:
        """Under the first number that suits all of them."""
        sources = [path, *companions]
        for number in itertools.count(1):
            names = _numbered(list(map(storage.file_name, sources)), number)
            targets = {self._folder / name: source for name, source in zip(names, sources, strict=True)}
            if self._is_free(targets) and self._write(targets):
                break
        own, *others = targets
        self.copies.append(own)
        self.copies.companions += [each for each in others if each not in self._counted]
        self._counted.update(others)

    def _is_free(self, targets: dict[Path, str]) -> bool:
        """Whether nothing would be overwritten, and no picture would seem to own another's companion."""
        names = [target.name for target in targets]
        strangers = self._names[_family(names[0])].difference(names)
        is_there = all(map(os.path.lexists, targets))
        if strangers and not is_there and not all(map(_stands_alone, [*strangers, *names])):
            return False
        taken = ((target, source) for target, source in targets.items() if os.path.lexists(target))
        return all(target.is_file() and storage.same_bytes(source, target) for target, source in taken)

    def _write(self, targets: dict[Path, str]) -> bool:
        """False if another program took one of the names just now."""
        for target, source in targets.items():
            try:
                storage.copy_new(source, target)
                self.copies.written += 1
            except FileExistsError:
                if not (target.is_file() and storage.same_bytes(source, target)):
                    return False
            self._names[_family(target.name)].add(target.name)
        return True


def _is_clip(path: str) -> bool:
    """If its length cannot be read, its name must do."""
    try:
        return is_clip_name(path) and is_clip_of(decode(path, 16, 0).metadata, {})
    except UnreadableImage:
        return True


def _family(name: str) -> str:
    """Equal for `a.1.jpg`, `a.1.mov` and `a.1.jpg.xmp`."""
    name = folded(name)
    ends = (place for place, letter in enumerate(name) if letter == ".")
    return next((shot_name(name[:end]) for end in ends if could_be_image(name[:end], b"")), shot_name(name))


def _stands_alone(name: str) -> bool:
    return not (is_raw_name(name) or is_clip_name(name) or name.lower().endswith(SIDECAR_EXTENSIONS))


def _numbered(names: list[str], number: int) -> list[str]:
    """For the picture `a.jpg` and its companions, `a-2.jpg`, `a-2.cr2` and `a-2.jpg.xmp`."""
    if number == 1:
        return names
    stem, extension = split_name(names[0])
    return [
        f"{stem}-{number}"
        + (name[len(stem) :] if folded(name).startswith(folded(stem)) else extension + split_name(name)[1])
        for name in names
    ]
