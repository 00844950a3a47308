"""`list`: all the files that pass a filter and have some words, in the order of a field."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import storage
from ..catalogue import Catalogue
from ..catalogue.fields import field_name, folded
from ..catalogue.values import Values
from ..disk import PathLike
from ..errors import require
from ..images import GivenWindow
from ..metadata.filters import Where, matching_files
from ..plots.tiles import Tile
from ..progress import log_notes
from ..search.files import FileResolver
from ..search.ocr import locate_words
from ..search.results import Hit, Results
from ..search.text import search_texts
from .facets import Synonyms

_PAGE = 1024


class PictureList(Results):
    """Pictures that no query has ranked, as `Results`. Their scores are 0.

    Examples
    --------
    >>> len(index.list(where="species=birds"))
    6
    """

    _shows_scores = False

    @property
    def _what(self) -> str:
        return "pictures"

    @property
    def _heading(self) -> str:
        part = f"The first {len(self._drawn):,} of " if len(self) > len(self._drawn) else ""
        return f"{part}{len(self):,} {self._what}"

    @property
    def _drawn(self) -> Results:
        from ..plots.sheets import MAX_TILES

        return Results(self[:MAX_TILES])

    def _tiles(self, show: str | Sequence[str] = ()) -> list[Tile]:
        tiles = self._drawn._tiles(show)
        if self._shows_scores:
            return tiles
        titles = ("   ".join([f"{rank}.", *hit.remarks]) for rank, hit in enumerate(self, 1))
        return [replace(tile, title=title) for tile, title in zip(tiles, titles, strict=False)]

    def draw_sheet(self, path: PathLike, window: GivenWindow = None, show: str | Sequence[str] = ()) -> None:
        """Draw the pictures, or the first 1,000.

        Parameters
        ----------
        path : path
            The picture to write, such as a PNG or JPEG.
        window : str or (centre, width), optional
            For scans; see `read_image`.
        show : str or list of str
            Fields whose values are written under each picture.

        Examples
        --------
        >>> index.list().draw_sheet("all.png")
        """
        from ..plots.sheets import draw_sheet

        draw_sheet([(self._heading, self._tiles(show))], path, columns=8, window=window)


def listed_hits(
    catalogue: Catalogue,
    where: Where | None,
    text: str | None,
    synonyms: Synonyms,
    order: str,
    reverse: bool,
    k: int | None,
) -> list[Hit]:
    """See `Index.list`."""
    require(k is None or k >= 1, f"A list holds at least 1 picture, not {k}.")
    ids, allowed = _in_order(catalogue, order, reverse), matching_files(catalogue, where)
    if words := text and text.strip() and search_texts(catalogue, text, synonyms):
        ids = ids[np.isin(ids, words.files_with_all())]
    ids = ids if allowed is None else ids[allowed[ids]]
    resolver, hits = FileResolver(catalogue, allowed), list[Hit]()
    for start in range(0, len(ids), _PAGE):
        page = ids[start : start + _PAGE].tolist()
        files = {file.id: file for file in catalogue.files.by_ids(page)}
        storage.look_ahead(file.path for file in files.values())
        hits += resolver.with_metadata(list(resolver.hits(files[id] for id in page)))
        if k and len(hits) >= k:
            del hits[k:]
            break
    if words:
        matches = words.matches(hit.id for hit in hits)
        for hit in hits:
            hit.words = matches.get(hit.id)
            locate_words(catalogue, hit, leads=True)
    return hits


def picture_list(hits: list[Hit], text: str | None, notes: Sequence[str] = ()) -> PictureList:
    if not hits:
        notes = [
            *notes,
            "No picture has all of these words." if (text or "").strip() else "No picture passes the filter.",
        ]
    log_notes(notes)
    return PictureList(hits, notes=notes)


def _in_order(catalogue: Catalogue, order: str, reverse: bool) -> np.ndarray:
    """The ids of the shown files. Ties are in the order of their paths, and files without the field come last."""
    by_path, name = catalogue.files.shown()[:, 0], field_name(order)
    if name == "path" or (name == "date" and name not in catalogue.fields.names()):
        return by_path[::-1] if reverse else by_path
    return by_value(by_path, catalogue.fields.values(name), reverse)


def by_value(ids: np.ndarray, values: Values, reverse: bool) -> np.ndarray:
    """Ties keep their order, and those without a value come last."""
    keys = np.append(-_sort_keys(values) if reverse else _sort_keys(values), np.nan)
    return ids[np.argsort(keys[values.codes[ids]], kind="stable")]


def _sort_keys(values: Values) -> np.ndarray:
    """The newest date and the least number come first. What is neither, among those, has NaN."""
    if values.has_dates:
        return np.where(np.isnat(values.moments), np.nan, -values.moments.astype(float))
    if 2 * np.count_nonzero(np.isnan(values.numbers)) <= len(values):
        return values.numbers
    texts = [folded(str(each)) for each in values.as_list]
    ranks = {text: rank for rank, text in enumerate(sorted(set(texts)))}
    return np.array([ranks[text] for text in texts], float)
