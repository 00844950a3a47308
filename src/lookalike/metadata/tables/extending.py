"""Applying a loaded table to images that came later, and leaving the others' values as they are."""

import os
from collections import Counter
from collections.abc import Container
from pathlib import Path

from ...catalogue import Catalogue
from ...catalogue.cells import Cell
from .loading import (
    TableOptions,
    TableReport,
    agreed_values,
    columns_to_store,
    keyed_sheets,
    read_table,
    with_earlier_options,
)
from .matching import Matcher


def extend_table(catalogue: Catalogue, source: str, new: Container[int]) -> int:
    """Returns how many of the `new` files got values. Loading it again would undo what has followed a move."""
    table = with_earlier_options(read_table(TableOptions(Path(source))), catalogue.fields.options(source))
    matcher, report, origin = Matcher(catalogue, os.path.dirname(source)), TableReport(), os.fsencode(source)

    def cells_of(values: dict[str, str]) -> frozenset[Cell]:
        return frozenset(
            Cell(name, value, name in report.text_columns, origin) for name, value in values.items() if value
        )

    rows, named, offered = [], set[int](), Counter[frozenset[Cell]]()
    for sheet, key in keyed_sheets(table, matcher):
        columns = columns_to_store(table, sheet, key, matcher, report)
        for place, files in enumerate(key.targets):
            values = {name: cells[place] for name, cells in columns.items()}
            offered[cells_of(values)] += len(files or [0])
            if files:
                rows.append((files, values, dict[str, int | str]()))
                if key.kind == "file":
                    named |= files
    held = catalogue.cells.of_files(range(catalogue.files.last_id() + 1), origin)
    used = Counter(held.values())
    given = {}
    for file, values in agreed_values(rows)[0].items():
        cells = cells_of(values)
        # A row whose picture has gone under another name does not describe the next one to bear the old name.
        spent = file in named and 0 < offered[cells] <= used[cells]
        if cells and file in new and file not in held and not spent:
            given[file] = cells
    with catalogue.database.writing():
        catalogue.cells.give(given)
    return len(given)
