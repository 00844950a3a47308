"""Corrected labels, as they are listed and saved."""

from dataclasses import dataclass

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

    Examples
    --------
    >>> index.correct(index.browse()[0].id, "boats")
    >>> index.corrections()[0].field
    'corrected_folder'
    """

    path: str
    field: str
    label: str


class Corrections(list[Correction]):
    """Corrected labels, in the order of their paths.

    Examples
    --------
    >>> index.corrections()
    []
    """

    def as_csv(self) -> bytes:
        """A table with a row for each picture, which `Index.add` takes as `metadata`.

        Examples
        --------
        >>> index.correct(index.browse()[0].id, "boats")
        >>> index.corrections().as_csv().decode("utf-8-sig").splitlines()[0]
        'path,corrected_folder'
        """
        fields, rows = sorted({each.field for each in self}), dict[str, dict[str, str]]()
        for each in self:
            rows.setdefault(each.path, {})[each.field] = each.label
        cells = ([path, *(labels.get(field, "") for field in fields)] for path, labels in rows.items())
        return csv_bytes([["path", *fields], *cells])
