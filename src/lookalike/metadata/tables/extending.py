"""Applying a loaded table to images that came later, and leaving the others' values as they are."""

import os
from collections import Counter
from collections.abc import Container

from ...catalogue import Catalogue
from ...catalogue.cells import Cell
from .loading import (
    TableReport,
    agreed_values,
    columns_to_store,
    keyed_sheets,
    read_again,
)
from .matching import Matcher


def extend_table(catalogue: Catalogue, source: str, new: Container[int]) -> int:
    """Returns how many of the `new` files got values. Loading it again would undo what has followed a move.

    A row that names a file describes one picture. Once that has left, the next to bear the name gets nothing.
    """
    table = read_again(catalogue, source)
    matcher, report, origin = Matcher(catalogue, table.folder), TableReport(), os.fsencode(source)

    def cells_of(values: dict[str, str]) -> frozenset[Cell]:
        return frozenset(
            Cell(name, value, name in report.text_columns, origin) for name, value in values.items() if value
        )

    rows = []
    for sheet, key in keyed_sheets(table, matcher, new):
        columns = columns_to_store(table, sheet, key, matcher, report)
        for place, (name, files) in enumerate(zip(key.cells, key.targets, strict=True)):
            values = {column: cells[place] for column, cells in columns.items()}
            rows.append((files or frozenset(), values, None if name in key.groups else name))
    held = catalogue.cells.of_files(range(catalogue.files.last_id() + 1), origin)
    names = [name for _, _, name in rows if name]
    used = catalogue.used_names.among(source, names)
    if (
        used is None
    ):  # An older version loaded it. A row has been used if pictures hold all values like its own.
        offered = Counter(cells_of(values) for files, values, _ in rows for _ in files or [0])
        taken = Counter([*held.values(), *catalogue.loose_cells.of_table(origin)])
        used = {
            name for _, values, name in rows if name and offered[cells_of(values)] <= taken[cells_of(values)]
        }
        used |= {name for files, _, name in rows if name and not files.isdisjoint(held)}
    # A RAW file may arrive after its JPEG.
    rows = [row for row in rows if row[0] and (row[2] not in used or not row[0].isdisjoint(held))]
    agreed = agreed_values([(files, values, {}) for files, values, _ in rows])[0]
    given = {file: cells_of(values) for file, values in agreed.items() if file in new and file not in held}
    given = {file: cells for file, cells in given.items() if cells}
    used |= {name for files, _, name in rows if name and not files.isdisjoint(given)}
    with catalogue.database.writing():
        catalogue.cells.add(given)
        catalogue.used_names.add(source, used)
    return len(given)
