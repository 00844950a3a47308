"""Looking through the collection without a query: pages, single images, fields' values and thumbnails."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..catalogue import Catalogue, File, thumbnails
from ..errors import UnreadableImage, UsageError, require
from ..images import Source, Window, decode
from ..metadata.filters import Where, matching_files
from ..plots.jpeg import to_jpeg
from .examples import bytes_of
from .presenter import Presenter
from .results import Hit
from .series import in_order

SMALL_SIDE = 400
LARGE_SIDE = 2000
SEQUENCES = ("series", "case", "case_id", "study")
"""The fields whose images belong together."""


class Page(list[Hit]):
    """Some of the files that `Index.browse` was asked for. Their scores are 0.

    Attributes
    ----------
    total : int
        How many there are on all pages.
    next : int or None
        The offset of the next page, if there is one.
    edition : str
        A token that differs after any change to the index.

    Examples
    --------
    >>> page = index.browse(where="folder=birds", limit=4)
    >>> len(page), page.total, page.next
    (4, 6, 4)
    """

    def __init__(self, hits: Iterable[Hit], total: int, next: int | None, edition: str) -> None:
        super().__init__(hits)
        self.total, self.next, self.edition = total, next, edition


@dataclass
class Entry(Hit):
    """One indexed file, as `Index.image` gives it.

    Attributes
    ----------
    sequences : dict
        For its series, case and study: the ids of all their images, in order.

    Examples
    --------
    >>> len(index.image(index.browse()[0].id).sequences["case"])
    2
    """

    sequences: dict[str, list[int]] = field(default_factory=dict)


def browse(
    catalogue: Catalogue,
    *,
    where: Where | None = None,
    ids: Sequence[int] | None = None,
    offset: int = 0,
    limit: int = 100,
) -> Page:
    """Files in the order of their paths, or of `ids`. A page is short by any that have left the disk."""
    require(offset >= 0 and limit >= 0, "The offset and the limit cannot be negative.")
    edition = catalogue.database.revision()
    order = catalogue.files.shown()[:, 0] if ids is None else np.array(ids, np.int64)
    allowed = matching_files(catalogue, where)
    if allowed is not None:
        order = order[(order >= 0) & (order < len(allowed))]
        order = order[allowed[order]]
    chosen = order[offset : offset + limit].tolist()
    files = {file.id: file for file in catalogue.files.by_ids(chosen) if not file.missing}
    presenter, ordered = Presenter(catalogue, allowed), [files[id] for id in chosen if id in files]
    if ids is None:
        # A RAW file is folded into its JPEG, which may belong to another page.
        hits = [hit for hit in presenter.hits(ordered) if hit.id in files]
    else:
        states = [(file, presenter.is_offline(file)) for file in ordered]
        hits = [Hit(file.path, 0.0, {}, file.id, offline) for file, offline in states if offline is not None]
    following = offset + limit if offset + limit < len(order) else None
    return Page(presenter.with_metadata(hits), len(order), following, edition)


def image(catalogue: Catalogue, id: int, frame: int | None) -> Entry:
    """One indexed file, with its metadata and the images that belong with it."""
    file = _file(catalogue, id)
    offline = Presenter(catalogue).is_offline(file)
    if offline is None:
        raise UnreadableImage(f"{file.path} is gone or has changed since it was indexed.")
    metadata = catalogue.fields.metadata([id]).get(id, {})
    sequences = {name: _sequence(catalogue, id, name) for name in SEQUENCES if name in metadata}
    if frame is not None and not offline:  # Pages may differ in size.
        own = decode(bytes_of(file), SMALL_SIDE, frame).metadata
        metadata |= {side: own[side] for side in ("width", "height")}
    return Entry(file.path, 0.0, metadata, id, offline, frame=frame, sequences=sequences)


def metadata_of(catalogue: Catalogue, image: Source) -> dict[str, Any]:
    return catalogue.fields.with_keyed(decode(image).metadata)


def _sequence(catalogue: Catalogue, id: int, name: str) -> list[int]:
    codes = catalogue.fields.column(name).codes
    return in_order(catalogue, np.flatnonzero(codes == codes[id]).tolist())


def values(catalogue: Catalogue, field: str, *, containing: str = "", limit: int = 50) -> dict[Any, int]:
    """The commonest values of a field, or of `folder`, and how many files have each."""
    column, wanted = catalogue.fields.column(field), containing.casefold()
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.values))
    found: dict[Any, int] = {}
    for code in np.argsort(-counts, kind="stable"):
        if len(found) >= limit:
            break
        if wanted in str(column.values[code]).casefold():
            found[column.values[code]] = int(counts[code])
    return found


def thumbnail(
    catalogue: Catalogue, id: int | bytes, large: bool, frame: int | None, window: Window | None
) -> bytes:
    """Small ones of indexed files are kept, and stand in for others while the file is offline."""
    side = LARGE_SIDE if large else SMALL_SIDE
    if isinstance(id, bytes):
        return _jpeg(id, side, frame, window)
    file = _file(catalogue, id)
    window = window if window and catalogue.slices.get([file.content]) else None
    if large or window:
        with contextlib.suppress(UnreadableImage):
            return _jpeg(bytes_of(file), side, frame, window)
    picture = thumbnails.load(catalogue.folder, file.digest, frame)
    if picture is None:
        picture = _jpeg(bytes_of(file), SMALL_SIDE, frame, None)
        thumbnails.save(catalogue.folder, file.digest, frame, picture)
    return picture


def _file(catalogue: Catalogue, id: int) -> File:
    found = catalogue.files.by_ids([id] if 0 < id < 2**63 else [])
    if not found or found[0].missing:
        raise UsageError(f"No indexed image has the id {id}.")
    return found[0]


def _jpeg(data: Source, side: int, frame: int | None, window: Window | None) -> bytes:
    return to_jpeg(decode(data, side, frame, window).pixels, 85 if side == SMALL_SIDE else 92)
