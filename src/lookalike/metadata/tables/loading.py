"""`--metadata`: users' tables about their images."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...catalogue import Catalogue
from ...catalogue.fields import HASHED_FIELDS, field_name
from ...errors import LookalikeError, UsageError
from .keys import Key, NoKey, find_key
from .matching import Matcher, Target
from .merging import Mention, Statement, agreed
from .reading import Sheet, read_sheets
from .values import standardised

_log = logging.getLogger("lookalike")
_LISTED_ROWS = 10
_REMEMBERED = ("key", "columns", "text_columns")
_PERSONAL = re.compile(r"patient.?(name|id)|mrn|dob|.*birth.*")
_WORDLESS = re.compile(r"[-+.\d][-+.:\dTeE]*")


@dataclass(frozen=True)
class TableOptions:
    path: Path
    key: str | None = None
    columns: Sequence[str] | None = None
    text_columns: Sequence[str] | None = None


@dataclass(frozen=True)
class Table:
    path: Path
    sheets: list[Sheet]
    key: str | None
    columns: list[str] | None
    text_columns: list[str] | None


@dataclass
class TableReport:
    """How a metadata table met the images. Rows are numbered as a spreadsheet shows them."""

    rows: int
    images: int
    key: str
    columns: list[str]
    text_columns: list[str]
    unmatched: list[dict[str, int | str]]
    ambiguous: list[dict[str, int | str]]
    conflicting: list[dict[str, int | str]]
    """Rows that say different things about one image."""


def read_table(options: TableOptions) -> Table:
    """Read and check all that can be without the index."""
    sheets = read_sheets(options.path)
    known = dict.fromkeys(name for sheet in sheets for name in sheet.columns)

    def named(given: Sequence[str] | None) -> list[str] | None:
        if given is None:
            return None
        names = [field_name(name) for name in (given.split(",") if isinstance(given, str) else given)]
        if unknown := [name for name in names if name not in known]:
            raise UsageError(f"{options.path} has no column {unknown[0]!r}; it has {', '.join(known)}.")
        return names

    if options.key and field_name(options.key) not in known:
        named(options.key)
    columns, text_columns = named(options.columns), named(options.text_columns)
    return Table(options.path, sheets, options.key, columns, text_columns)


def load_table(catalogue: Catalogue, table: Table) -> TableReport:
    """Replace what the table said before. Nothing is written unless some row applies."""
    source = os.path.realpath(os.path.expanduser(table.path))
    table = _as_before(table, catalogue.fields.options(source))
    matcher = Matcher(catalogue, os.path.dirname(source))
    report = TableReport(0, 0, "", [], [], [], [], [])
    statements: dict[Target, list[Statement]] = defaultdict(list)
    offered = set()
    for sheet, key in _keyed_sheets(table, matcher):
        offered |= sheet.columns.keys() - {key.name}
        columns = _columns(catalogue, table, sheet, key, matcher, report)
        report.rows += len(sheet.numbers)
        report.key = report.key or key.name
        in_sheet: Mention = {"sheet": sheet.name} if sheet.name else {}
        for place, (value, files) in enumerate(zip(key.cells, key.targets, strict=True)):
            mention: Mention = {"row": sheet.numbers[place], "value": value, **in_sheet}
            if files:
                statements[files].append(Statement(mention, {name: cells[place] for name, cells in columns}))
            else:
                (report.ambiguous if value in key.matches else report.unmatched).append(mention)
    by_file = agreed(statements, report.conflicting)
    if not by_file:
        raise LookalikeError(
            f"The rows of {table.path} say different things about the same images, such as those with "
            f"{report.key} {report.conflicting[0]['value']!r}; keep one row for each, or choose another --key."
        )
    if not any(any(values.values()) for values in by_file.values()):
        raise LookalikeError(f"{table.path} has no values to load besides its key, {report.key}.")
    report.images = len(by_file)
    _report_conflicts(table, report.conflicting)
    searched = set(report.text_columns)
    cells = ((file, *cell, cell[0] in searched) for file in sorted(by_file) for cell in by_file[file].items())
    with catalogue.database.writing():
        earlier = _earlier_versions(catalogue, source, offered | set(report.columns), set(by_file))
        catalogue.fields.load(source, cells, replacing=earlier)
        catalogue.fields.set_options(source, {name: getattr(table, name) for name in _REMEMBERED})
    if personal := [name for name in report.columns if _PERSONAL.fullmatch(name)]:
        _log.warning(f"The index now holds {', '.join(personal)}; choose other --columns to keep them out.")
    return report


def _as_before(table: Table, earlier: dict[str, Any]) -> Table:
    """Columns that were left out, perhaps as they name patients, stay out until others are chosen."""
    names = {name for sheet in table.sheets for name in sheet.columns}
    kept = {
        name: value for name, value in earlier.items() if value is not None and getattr(table, name) is None
    }
    if "key" in kept and not names >= set(map(field_name, kept["key"].split(","))):
        del kept["key"]
    table = replace(table, **kept)
    if table.columns is None:
        return table
    return replace(table, columns=list(dict.fromkeys([*table.columns, *(table.text_columns or [])])))


def _keyed_sheets(table: Table, matcher: Matcher) -> list[tuple[Sheet, Key]]:
    keyed, failures = [], []
    for sheet in table.sheets:
        try:
            keyed.append((sheet, find_key(sheet, matcher, table.key)))
        except NoKey as error:
            failures.append((sheet, error))
    if not keyed:
        raise failures[0][1]
    for sheet, _ in failures:
        _log.warning(f"{sheet.title} names no image and is left out.")
    return keyed


def _columns(
    catalogue: Catalogue, table: Table, sheet: Sheet, key: Key, matcher: Matcher, report: TableReport
) -> list[tuple[str, list[str]]]:
    """The columns to store, under the names of their fields, which are added to the report."""
    columns = []
    for name, cells in sheet.columns.items():
        is_key = name == key.name
        if is_key:
            # A case's folder name is worth grouping by, which a file's name is not.
            if key.kind != "folder" or name == "folder" or _identifies(cells, key, matcher):
                continue
        elif table.columns is not None and name not in table.columns:
            continue
        elif _identifies(cells, key, matcher):
            _log.warning(f"Column {name} of {sheet.title} holds DICOM identifiers and is left out.")
            continue
        else:
            cells = standardised(sheet, name)
        if table.text_columns is None:
            worded = any(cell and not _WORDLESS.fullmatch(cell) for cell in cells)
            searched = worded and not is_key and name not in key.name.split(",")
        else:
            searched = name in table.text_columns
        if name in ("folder", "width", "height") or (
            name in HASHED_FIELDS and catalogue.fields.own_column(name).values
        ):
            _log.warning(f"Column {name} is loaded as table_{name}, as images have their own {name}.")
            name = f"table_{name}"
        columns.append((name, cells))
        report.columns += [name] * (name not in report.columns)
        report.text_columns += [name] * (searched and name not in report.text_columns)
    return columns


def _identifies(cells: list[str], key: Key, matcher: Matcher) -> bool:
    """Whether the column holds its images' own accession numbers or UIDs, which are only kept hashed."""
    found = matcher.identified(set(cells))
    pairs = {(cell, files) for cell, files in zip(cells, key.targets, strict=True) if files and cell in found}
    # A grade of 1 can equal the accession number 1 of an anonymised export.
    return any(
        not all(map(files.isdisjoint, found[cell]))
        for cell, files in pairs
        if cells is key.cells or not (cell.isdigit() and len(cell) < 3)
    )


def _report_conflicts(table: Table, rows: list[Mention]) -> None:
    if rows:
        listed = ", ".join(f"{row['row']} ({row['value']})" for row in rows[:_LISTED_ROWS])
        more = f" and {len(rows) - _LISTED_ROWS:,} more" if rows[_LISTED_ROWS:] else ""
        _log.warning(f"Rows {listed}{more} of {table.path} conflict; the images they share get no values.")


def _earlier_versions(catalogue: Catalogue, source: str, names: set[str], files: set[int]) -> list[str]:
    """The loaded tables that this one is a correction of, rather than an addition to."""
    earlier = []
    for path, (old_files, old_names) in catalogue.fields.sources().items():
        shared = len(names & old_names)
        trimmed = names <= old_names and 2 * shared >= len(old_names)
        alike = trimmed or old_names <= names or 2 * shared > len(names | old_names)
        if path == source or not shared or files.isdisjoint(old_files):
            continue
        if alike and 2 * len(files & old_files) >= len(old_files):
            earlier.append(path)
            _log.warning(f"This table replaces {path}, which had much the same images and columns.")
        else:
            _log.warning(f"This table adds to {path}; to replace that one, save it under that name.")
    return earlier
