"""Groups of identical files and of edited copies."""

import contextlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..catalogue import Catalogue, File
from ..cores import available_cores
from ..errors import LookalikeError, UnreadableImage
from ..metadata.filters import Where
from ..progress import Progress, no_progress
from ..search.results import Hit
from ..search.selection import select
from .pairs import SKETCH_BYTES, Pictures
from .pixels import Edit

_BATCH = 256


@dataclass(frozen=True)
class Copy:
    id: int
    path: str
    kind: str
    """What was done to the best copy to get this one, such as "resized, mirrored"; "best" for that itself."""
    width: int
    height: int
    bytes: int


@dataclass(frozen=True)
class Group:
    copies: list[Copy]
    """The best first."""

    @property
    def best(self) -> Copy:
        return self.copies[0]

    @property
    def paths(self) -> list[str]:
        return [copy.path for copy in self.copies]

    @property
    def kind(self) -> str:
        """`identical` if all the files have the same bytes, or else `edited`."""
        return "identical" if all(copy.kind == "identical" for copy in self.copies[1:]) else "edited"

    def as_dict(self) -> dict[str, Any]:
        copies = [asdict(copy) for copy in self.copies]
        return {"paths": self.paths, "kind": self.kind, "best": self.best.path, "copies": copies}


def find_duplicates(
    catalogue: Catalogue,
    *,
    method: str | None = None,
    where: Where | None = None,
    progress: Progress | None = None,
) -> list[Group]:
    """The groups, in the order of their best copies' paths. `method` proposes the pairs to compare."""
    selection = select(catalogue, method, where)
    # A file that cannot be read can neither be verified nor be kept in place of another.
    online = [_distinct([hit for hit in hits if not hit.offline]) for hits in selection.files]
    if offline := sum(hit.offline for hits in selection.files for hit in hits):
        logging.getLogger("lookalike").warning(f"{offline:,} offline images are left out.")
    places = [place for place, hits in enumerate(online) if hits]
    if not places:
        return []
    records = {file.id: file for file in catalogue.files.by_ids(hit.id for hits in online for hit in hits)}
    shown = [sorted(online[place], key=lambda hit: _age(records[hit.id])) for place in places]
    with _scratch(catalogue.folder, len(shown) * SKETCH_BYTES) as scratch:
        pictures = Pictures([records[hits[0].id] for hits in shown], scratch)
        links = _link(pictures, selection.points[places], progress or no_progress)
        groups = [
            Group(
                [
                    copy
                    for number, kind in members.items()
                    for copy in _copies(pictures, number, shown[number], kind)
                ]
            )
            for members in _gather(pictures, links, {number for number, hits in enumerate(shown) if hits[1:]})
        ]
    return sorted((group for group in groups if group.copies[1:]), key=lambda group: group.best.path)


def _distinct(hits: list[Hit]) -> list[Hit]:
    """One name for each file on disk: a link is no copy, and deleting what it leads to would lose both."""
    files: dict[tuple[int, int], Hit] = {}
    for hit in sorted(hits, key=lambda hit: os.path.realpath(hit.path) != hit.path) if hits[1:] else []:
        with contextlib.suppress(OSError):
            status = os.stat(hit.path)
            files.setdefault((status.st_dev, status.st_ino), hit)
    return list(files.values()) or hits


def _scratch(folder: Path, size: int) -> IO[bytes]:
    """A nameless file. The room is checked first, as a full disk would kill the process that maps it."""
    if shutil.disk_usage(folder).free < size:
        raise LookalikeError(
            f"Finding duplicates needs {size / 1e6:,.0f} MB free in {folder}; make room, or use --where."
        )
    try:
        return tempfile.TemporaryFile(dir=folder)
    except OSError as error:
        raise LookalikeError(
            f"Cannot write in {folder}: {error.strerror}; use a copy of the index."
        ) from None


def _link(pictures: Pictures, points: np.ndarray, progress: Progress) -> dict[int, set[int]]:
    """For each picture that has copies, those that were found."""

    def each(step: str, work: Callable[[int], Any]) -> Iterator[tuple[int, Any]]:
        with ThreadPoolExecutor(available_cores()) as threads:
            for start in range(0, len(points), _BATCH):
                progress(step, start, len(points))
                numbers = range(start, min(start + _BATCH, len(points)))
                yield from zip(numbers, threads.map(work, numbers), strict=True)
        progress(step, len(points), len(points))

    for _ in each("Reading", pictures.sketch):
        pass
    candidates = pictures.candidates(points)
    links: dict[int, set[int]] = {}
    for number, copies in each("Comparing", lambda number: pictures.copies(number, candidates)):
        for other in copies:
            links.setdefault(number, set()).add(other)
            links.setdefault(other, set()).add(number)
    return links


def _gather(pictures: Pictures, links: dict[int, set[int]], repeated: set[int]) -> Iterator[dict[int, str]]:
    """Each group's pictures and their kinds. All are compared with its best, so no chain of steps drifts away."""
    free = repeated | set(links)

    def precedence(number: int) -> tuple[int, tuple[int, str]]:
        return -int(pictures.areas[number]), _age(pictures.files[number])

    def around(centre: int) -> Iterator[tuple[int, Edit]]:
        """The free pictures that are linked to `centre`, directly or through its copies, and are its copies."""
        seen, waiting = {centre}, [centre]
        while waiting:
            for other in sorted(links.get(waiting.pop(), set()) & free - seen):
                seen.add(other)
                if edit := pictures.edit(centre, other):
                    waiting.append(other)
                    yield other, edit

    for seed in sorted(free, key=precedence):
        while seed in free:
            best, tried = seed, {seed}
            edits = dict(around(best))
            while better := [n for n in edits if n not in tried and _is_better(pictures, best, n, edits[n])]:
                tried.add(best := min(better, key=precedence))
                edits = dict(around(best))
            free.difference_update([best, *edits])
            yield {best: "best"} | {n: ", ".join(edits[n].kinds) for n in sorted(edits, key=precedence)}


def _is_better(pictures: Pictures, best: int, other: int, edit: Edit) -> bool:
    # Saving again often adds some bytes and no detail; only a much larger file is likely to hold more.
    fuller = pictures.files[other].size > 1.5 * pictures.files[best].size
    return edit.improves or (edit.kinds == ("re-saved",) and fuller)


def _age(file: File) -> tuple[int, str]:
    """Sorts the file that was written first before the others."""
    return file.modified_ns, file.path


def _copies(pictures: Pictures, number: int, hits: list[Hit], kind: str) -> list[Copy]:
    try:
        facts = pictures.decoded(number).metadata
    except UnreadableImage:
        return []
    size = int(facts["width"]), int(facts["height"]), pictures.files[number].size
    kinds = [kind] + ["identical" if kind == "best" else kind] * (len(hits) - 1)
    return [Copy(hit.id, hit.path, each, *size) for hit, each in zip(hits, kinds, strict=True)]
