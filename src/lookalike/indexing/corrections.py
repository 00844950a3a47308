"""Corrected labels, as they are listed and saved."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..catalogue.cells import CorrectedCell
from ..spreadsheet import csv_bytes


@dataclass(frozen=True)
class Correction:
    """A label that was given with `Index.correct`.

    Attributes
    ----------
    path : str
    field : str
        Such as "corrected_folder".
    label : str
    replaced : bool
        Whether another picture has taken the place of the one that was labelled.

    Examples
    --------
    >>> index.correct(index.browse()[0].id, "boats")
    >>> index.corrections()[0].field
    'corrected_folder'
    """

    path: str
    field: str
    label: str
    replaced: bool = False


class Corrections(list[Correction]):
    """Corrected labels, in the order of their paths.

    Examples
    --------
    >>> index.corrections()
    []
    """

    def as_csv(self) -> bytes:
        """A table with a row for each picture, which `Index.add` takes as `metadata`.

        The path of a replaced picture ends in "(replaced)", so that its label does not reach the new one.

        Examples
        --------
        >>> index.correct(index.browse()[0].id, "boats")
        >>> index.corrections().as_csv().decode("utf-8-sig").splitlines()[0]
        'path,corrected_folder'
        """
        fields, rows = sorted({each.field for each in self}), list[tuple[str, dict[str, str]]]()
        for each in self:
            path = f"{each.path} (replaced)" if each.replaced else each.path
            if each.replaced or not rows or rows[-1][0] != path:
                rows.append((path, {}))
            rows[-1][1][each.field] = each.label
        cells = ([path, *(labels.get(field, "") for field in fields)] for path, labels in rows)
        return csv_bytes([["path", *fields], *cells])


def listed(cells: Iterable[CorrectedCell]) -> Corrections:
    return Corrections(Correction(cell.path, cell.name, cell.value, cell.file is None) for cell in cells)
