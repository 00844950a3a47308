"""Paging through the collection without a query."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import storage
from ..arguments import listed_paths
from ..catalogue import Catalogue, File
from ..catalogue.lookups import Lookups
from ..disk import digest_of
from ..errors import UsageError, require
from ..search.files import FileResolver
from ..search.results import Hit


class Page(list[Hit]):
    """Some of the files that `Index.browse` was asked for. Their scores are 0.

    Attributes
    ----------
    total : int
        How many there are on all pages.
    next : int or None
        The offset of the next page, if there is one.
    after : str or None
        What to ask for the next page with, if the index may change meanwhile.
    edition : str
        See `Index.edition`.

    Examples
    --------
    >>> page = index.browse(where="folder=birds", limit=4)
    >>> len(page), page.total, page.next, len(index.browse(where="folder=birds", after=page.after))
    (4, 6, 4, 2)
    """

    def __init__(
        self, hits: Iterable[Hit], total: int, next: int | None, after: str | None, edition: str
    ) -> None:
        super().__init__(hits)
        self.total, self.next, self.after, self.edition = total, next, after, edition


def edition(catalogue: Catalogue) -> str:
    revision, away = catalogue.database.revision(), FileResolver(catalogue).offline_roots
    return digest_of(os.fsencode("\0".join([revision, *away]))).hex()[:16] if away else revision


def listed_ids(catalogue: Lookups, ids: Sequence[int] | None, paths: Any) -> list[int] | None:
    if paths is None:
        return None if ids is None else list(ids)
    found = (catalogue.files.by_paths([storage.absolute(path)]) for path in listed_paths(paths))
    return [*(ids or []), *(file.id for each in found for file in each.values())]


def browse(
    catalogue: Catalogue,
    allowed: np.ndarray | None,
    ids: Sequence[int] | None,
    order: str,
    after: str | None,
    offset: int,
    limit: int,
) -> Page:
    """A page is short by any files that have left the disk."""
    check_page(ids is not None, order, after, offset, limit)
    ordering = Ordering(catalogue, by_date=order == "date")
    listed, passed = ordering.allowed(allowed, after, ids)
    start, end = passed + offset, passed + offset + limit
    ordered = shown_files(catalogue, listed[start:end].tolist())
    following = end if end < len(listed) else None
    last = ordered[-1] if following and ordered and not ids else None
    cursor = cursor_at(ordering.date_of(last.id), last.path) if last else None
    hits = hits_of(catalogue, allowed, ordered, folded=ids is None)
    return Page(hits, len(listed), following, cursor, edition(catalogue))


def check_page(is_list: bool, order: str, after: str | None, offset: int, limit: int) -> None:
    require(offset >= 0 and limit >= 0, "The offset and the limit cannot be negative.")
    require(order in ("path", "date"), f"The order is path or date, not {order!r}.")
    require(not is_list or (order == "path" and not after), "A list of files keeps its own order.")


def shown_files(catalogue: Catalogue, ids: list[int]) -> list[File]:
    files = {file.id: file for file in catalogue.files.by_ids(ids) if not file.missing}
    return [files[id] for id in ids if id in files]


def hits_of(catalogue: Catalogue, allowed: np.ndarray | None, files: list[File], folded: bool) -> list[Hit]:
    """For those that are still there. If `folded`, a still stands for its RAW file and its clip."""
    resolver = FileResolver(catalogue, allowed)
    storage.look_ahead(file.path for file in files)
    if folded:
        ids = {file.id for file in files}  # The still may belong to another page.
        hits = [hit for hit in resolver.hits(files) if hit.id in ids]
    else:
        states = [(file, resolver.is_offline(file)) for file in files]
        hits = [resolver.bare_hit(file, offline) for file, offline in states if offline is not None]
    return resolver.with_metadata(hits)


def cursor_at(date: str, path: str) -> str:
    """It holds a file's date and path, so it outlasts the file."""
    return os.fsencode(f"{date}\0{path}").hex()


class Ordering:
    """The files by path, or by date with the newest first."""

    def __init__(self, catalogue: Catalogue, by_date: bool) -> None:
        self._catalogue = catalogue
        dated = by_date and "date" in catalogue.fields.names()
        self._dates = catalogue.fields.column("date") if dated else None

    def _date_texts(self) -> np.ndarray:
        """The last serves the code −1."""
        assert self._dates
        return np.array([*map(str, self._dates.values), ""])

    def ids(self) -> np.ndarray:
        by_path, dates = self._catalogue.files.shown()[:, 0], self._dates
        if not dates:
            return by_path

        def by_date() -> np.ndarray:
            ranks = np.unique(self._date_texts(), return_inverse=True)[1]
            return by_path[np.argsort(-ranks[dates.codes[by_path]], kind="stable")]

        return self._catalogue.database.remember("files by date", by_date)

    def allowed(
        self, allowed: np.ndarray | None, after: str | None, ids: Sequence[int] | None = None
    ) -> tuple[np.ndarray, int]:
        """The allowed files, of all or of these, and how many of them the cursor has passed."""
        listed = self.ids() if ids is None else np.array(ids, np.int64)
        passed = self.passed(after) if after else 0
        if allowed is None:
            return listed, passed
        kept = (listed >= 0) & (listed < len(allowed))
        kept[kept] = allowed[listed[kept]]
        return listed[kept], int(np.count_nonzero(kept[:passed]))

    def date_of(self, id: int) -> str:
        return str((self._dates and self._dates.of(id)) or "")

    def passed(self, cursor: str) -> int:
        """How many of `ids` come before the cursor, or at it."""
        try:
            date, path = os.fsdecode(bytes.fromhex(cursor)).rsplit("\0", 1)
        except ValueError:
            raise UsageError("`after` must be what an earlier page gave.") from None
        by_path, following = self._catalogue.files.shown()[:, 0], self._catalogue.files.first_after(path)
        passed = len(by_path) if following is None else int(np.argmax(by_path == following))
        if not self._dates:  # Files without a date follow every one that has.
            return 0 if date else passed
        texts, codes = self._date_texts(), self._dates.codes[by_path]
        return int(
            np.count_nonzero((texts > date)[codes]) + np.count_nonzero((texts == date)[codes[:passed]])
        )
