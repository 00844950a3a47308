"""`--metadata`: users' tables about their images."""

import csv
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import LookalikeError
from ...store import Store
from ...store.fields import field_name
from ..report import TableReport


@dataclass(frozen=True)
class TableOptions:
    path: Path
    key: str | None = None
    columns: Sequence[str] | None = None
    text_columns: Sequence[str] | None = None


@dataclass(frozen=True)
class Table:
    options: TableOptions
    names: list[str]
    rows: list[list[str]]


def read_table(options: TableOptions) -> Table:
    with open(options.path, encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return Table(options, [field_name(name) for name in header], rows)


def load_table(store: Store, table: Table) -> TableReport:
    options, source = table.options, os.path.realpath(table.options.path)
    key = field_name(options.key or table.names[0])
    columns = [field_name(name) for name in options.columns or table.names if field_name(name) != key]
    searched = [field_name(name) for name in options.text_columns or columns]
    bases = [os.path.dirname(source), *store.files.roots()]
    cells, images = [], set()
    unmatched: list[dict[str, int | str]] = []
    for number, values in enumerate(table.rows, 2):
        row = dict(zip(table.names, values, strict=False))
        paths = [os.path.normpath(os.path.join(base, row[key])) for base in bases]
        files = next(filter(None, (store.files.ids_within(path).tolist() for path in paths)), [])
        if not files:
            unmatched.append({"row": number, "value": row[key]})
        images.update(files)
        cells += [(file, name, row.get(name, ""), name in searched) for file in files for name in columns]
    if not images:
        raise LookalikeError(
            f"No row of {options.path} names an indexed image; choose its column with --key."
        )
    with store.database.writing():
        store.fields.load(source, cells)
    return TableReport(len(table.rows), len(images), key, columns, searched, unmatched, [])
