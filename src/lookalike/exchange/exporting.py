"""`export`: which pictures are chosen, and which writer gets them."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .. import storage
from ..catalogue import Catalogue, File
from ..catalogue.files import State
from ..disk import PathLike
from ..errors import LookalikeError, require
from ..indexing.names import as_indexed, real, through_roots
from ..metadata.filters import Where, matching_files
from ..metadata.tables import changed_label_sets
from ..progress import Progress
from . import parquet
from .coco import Coco
from .copies import without_copies
from .folders import Folders
from .layout import Layout
from .pictures import write_pictures
from .shards import Shards
from .target import check_target, drafted
from .yolo import Yolo

LAYOUTS: dict[str, type[Layout]] = {"yolo": Yolo, "coco": Coco, "folders": Folders, "webdataset": Shards}

_MOST_NAMED = 10
_log = logging.getLogger("lookalike")


class Request(NamedTuple):
    """See `Index.export`."""

    format: str | None
    methods: Sequence[str]
    fitted: bool
    where: Where | None
    paths: Sequence[str] | None
    without_copies: bool
    labels: str | None
    progress: Progress


def export(catalogue: Catalogue, target: PathLike, request: Request) -> int:
    require("://" not in os.fspath(target), f"Export to this machine, and then upload it to {target}.")
    write = _export_vectors if request.format is None else _export_pictures
    return write(catalogue, Path(target).expanduser(), request)


def _export_vectors(catalogue: Catalogue, target: Path, request: Request) -> int:
    require(
        target.suffix.lower() in (".parquet", ".pq"),
        f"The file will be Parquet, so {target} must end in .parquet. "
        f"For the pictures themselves, give a --format: {', '.join(LAYOUTS)}.",
    )
    require(not request.labels, "--labels needs a --format, as Parquet gets every field.")
    files = _chosen(catalogue, request)
    if request.without_copies:
        files = without_copies(catalogue, list(files), request.progress)
    return parquet.export(catalogue, target, files, request.methods, request.fitted)


def _export_pictures(catalogue: Catalogue, target: Path, request: Request) -> int:
    require(
        request.format in LAYOUTS, f"There is no format {request.format!r}; choose from {', '.join(LAYOUTS)}."
    )
    require(
        not (request.methods or request.fitted),
        "--method and --fitted choose vectors, and a --format writes pictures; leave out one or the other.",
    )
    check_target(catalogue, target)
    if changed := changed_label_sets(catalogue):
        raise LookalikeError(f"The labels of {changed[0]} have changed since loading; run `lookalike index`.")
    if not (files := list(_chosen(catalogue, request))):
        return 0
    layout = LAYOUTS[str(request.format)](catalogue, files, request.labels)
    files = layout.admitted(files)
    if request.without_copies and not (files := without_copies(catalogue, files, request.progress, layout)):
        return 0
    samples = layout.samples(files)
    with drafted(target) as draft:
        samples = write_pictures(catalogue, samples, draft, request.progress)
        layout.finish(samples, draft, request.progress)
    return len(samples)


def _chosen(catalogue: Catalogue, request: Request) -> Iterable[File]:
    """In the order of their paths."""
    allowed, shown = matching_files(catalogue, request.where), catalogue.files.shown()[:, 0]
    chosen = np.zeros(catalogue.files.last_id() + 1, bool)
    chosen[shown if request.paths is None else _listed(catalogue, request.paths)] = True
    if allowed is not None:
        chosen[shown] &= allowed[shown]
    if not chosen.any():
        is_empty = request.paths is not None and not request.paths
        _log.warning(f"{'The list is empty' if is_empty else 'No image is chosen'}, so nothing is exported.")
    return (file for file in catalogue.files.every() if chosen[file.id])


def _listed(catalogue: Catalogue, paths: Sequence[str]) -> list[int]:
    """The ids of the indexed files at or beneath these paths."""
    roots, ids, unknown = list(catalogue.files.roots()), [], []

    def spellings(path: str) -> Iterable[str]:
        yield path  # What our own commands print needs no look at the disk.
        if storage.exists(path):
            yield as_indexed(catalogue, path)
            yield from through_roots(real(path), roots)

    for path in dict.fromkeys(paths):
        found = (catalogue.files.ids_within(each, State.SHOWN) for each in spellings(storage.absolute(path)))
        if own := next((each.tolist() for each in found if len(each)), None):
            ids += own
        else:
            unknown.append(path)
    if unknown:
        named = ", ".join(unknown[:_MOST_NAMED]) + (", ..." if unknown[_MOST_NAMED:] else "")
        if not ids:
            raise LookalikeError(f"No path of the list is in the index: {named}")
        _log.warning(f"Left out {len(unknown):,} of the list's paths, which the index lacks: {named}")
    return ids
