"""Facets: the values of a field, counted among the files that match a filter and a text."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.fields import field_name, folded
from ..disk import PathLike, is_within
from ..metadata.filters import LISTS, Where, conditions, matching_files
from ..search.plan import Planner
from ..search.query import Query
from ..totals import Totals

Synonyms = PathLike | Sequence[str] | None


def files_in_force(
    catalogue: Catalogue,
    where: Where | None,
    text: str | None,
    synonyms: Synonyms,
    totals: Totals | None = None,
) -> np.ndarray | None:
    """By file id, whether a search with these could list it; None if it could list all."""
    if not (text and text.strip()):
        return matching_files(catalogue, where)
    return Planner(
        catalogue, Query(where=where, text=text, synonyms=synonyms), has_examples=False, totals=totals
    ).files


def values(
    catalogue: Catalogue,
    field: str,
    containing: str,
    limit: int,
    where: Where | None,
    text: str | None,
    synonyms: Synonyms,
    as_filters: bool,
    by_series: bool,
) -> dict[Any, int]:
    """See `Index.values`."""
    counted = value_counts(catalogue, field, where, text, synonyms, as_filters, by_series)
    return commonest(counted, field, containing, limit, as_filters, catalogue.files.roots())


def value_counts(
    catalogue: Catalogue,
    field: str,
    where: Where | None,
    text: str | None,
    synonyms: Synonyms,
    as_filters: bool,
    by_series: bool,
    totals: Totals | None = None,
) -> Iterable[tuple[Any, int]]:
    """Each value with its count, the commonest first."""
    name = field_name(field)
    column = catalogue.fields.column(name)
    # Equalities on one field are alternatives, so one more adds files that the others leave out.
    if as_filters:
        given = conditions(where, catalogue.fields.table_names)
        where = ["".join(parts) for parts in given if parts[:2] != (name, "=")]
    allowed = files_in_force(catalogue, where, text, synonyms, totals)
    files = np.arange(len(column.codes)) if allowed is None else np.flatnonzero(allowed)
    codes = column.codes[_one_of_each_series(catalogue, files, column.codes) if by_series else files]
    counts = np.bincount(codes[codes >= 0], minlength=len(column.values))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return ((column.values[code], int(counts[code])) for code in order)


def commonest(
    counted: Iterable[tuple[Any, int]],
    field: str,
    containing: str,
    limit: int,
    as_filters: bool,
    roots: Collection[str],
) -> dict[Any, int]:
    name, wanted = field_name(field), containing.casefold()
    if as_filters and name == "folder":
        counted = _folders(roots, dict(counted))
    elif as_filters and name in _FILTERS_MET:
        counted = _summed(counted, _FILTERS_MET[name])
    found: dict[Any, int] = {}
    for value, count in counted:
        if len(found) >= limit:
            break
        if wanted in str(value).casefold():
            found[value] = count
    # Ties would otherwise stand in the order in which the workers finished.
    return dict(sorted(found.items(), key=lambda pair: (-pair[1], str(pair[0]))))


def _one_of_each_series(catalogue: Catalogue, files: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Of the slices of a series that share a value, only one."""
    if not (series := catalogue.slices.series()):
        return files
    own = series.of[catalogue.files.contents()[files]]
    keys = np.where(own > 0, own * (codes.max() + 2) + codes[files], -2 - files)
    return files[np.unique(keys, return_index=True)[1]]


def _summed(
    counted: Iterable[tuple[Any, int]], filters_met: Callable[[str], Iterable[str]]
) -> list[tuple[str, int]]:
    totals, spellings = Counter[str](), dict[str, str]()
    for value, count in counted:
        for each in dict.fromkeys(spellings.setdefault(folded(met), met) for met in filters_met(str(value))):
            totals[each] += count
    return totals.most_common()


def _folders(roots: Collection[str], own: dict[str, int]) -> list[tuple[str, int]]:
    """Without those that say no more than another: they have every file, or just those of the folder above."""

    def lineage(folder: str) -> Iterable[str]:
        yield folder
        while (above := os.path.dirname(folder)) != folder and is_within(above, *roots):
            yield (folder := above)

    totals, everything = dict(_summed(own.items(), lineage)), sum(own.values())
    telling = [
        (folder, count)
        for folder, count in totals.items()
        if count not in (everything, totals.get(os.path.dirname(folder)))
    ]
    return telling or list(own.items())


def _periods(date: str) -> list[str]:
    match = re.match(r"([0-9]{4})(?:-[0-9]{2}|$)", date)
    return [match[1], match[0]] if match else [date]


_FILTERS_MET: dict[str, Callable[[str], Iterable[str]]] = {
    "date": _periods,
    **dict.fromkeys(LISTS, lambda items: filter(None, map(str.strip, items.split(";")))),
}
